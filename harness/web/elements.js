// Elements, numbers and downloads. Nothing here or in any page parses a string as HTML.
"use strict";
const H = {};

H.data = (id = "page-data") => JSON.parse(document.getElementById(id).textContent);

H.el = (tag, attributes = {}, ...children) => {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, each] of Object.entries(value)) node.style.setProperty(key, each);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
};

// Halves go to the even digit and zero has no sign, as in Python, so that a page and the terminal agree.
H.fixed = (value, digits) => {
  const half = Math.abs(value) * 2 ** (digits + 1) % 2 === 1;
  return (half ? 2 * Math.round(value * 10 ** digits / 2) / 10 ** digits : value).toFixed(digits).replace(/^-(?=[0.]+$)/, "");
};
H.number = (value) => {
  if (!Number.isFinite(value)) return "n/a";
  const size = Math.abs(value);
  return size >= 100 ? Number(H.fixed(value, 0)).toLocaleString("en") : H.fixed(value, size >= 10 ? 1 : 3);
};
H.percent = (value) => (Number.isFinite(value) ? `${H.fixed(100 * value, 1)}%` : "n/a");
H.count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1, signDisplay: "negative" });
H.span = (low, high, format = H.number) => (low == null ? "" : `${format(low)} to ${high == null ? "∞" : format(high)}`);
H.interval = (low, high, format) => (low == null ? "" : `95% CI ${H.span(low, high, format)}`);
H.colour = (index) => `var(--series-${index % 7})`;

H.tile = (name, figure, remark) => H.el("div", {}, H.el("dt", {}, name), H.el("dd", {}, figure, H.el("small", {}, remark)));

// What each colour means, from [text, colour] pairs.
H.key = (entries) => H.el("p", { class: "key" }, entries.map(([text, colour]) => H.el("span", { style: { "--key": colour } }, text)));

H.download = (name, text, type) => {
  const href = URL.createObjectURL(new Blob([text], { type }));
  H.el("a", { href, download: name.replace(/[^\p{L}\p{N}.@-]+/gu, "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
};

// A Copy button, and the line that says how it went.
H.copy = (text) => {
  const said = H.el("span", { role: "status" }), onclick = async () => {
    try {
      await navigator.clipboard.writeText(text());
      said.textContent = "Copied.";
    } catch {
      said.textContent = "The browser did not allow copying. Select the text and copy it by hand.";
    }
  };
  return [H.el("button", { type: "button", onclick }, "Copy"), said];
};

// A row of download buttons, from {label: action}.
H.exports = (name, actions) =>
  H.el("div", { class: "exports" }, "Download", Object.entries(actions).map(([label, onclick]) =>
    H.el("button", { type: "button", "aria-label": `Download ${name} as ${label}`, onclick }, label)));
