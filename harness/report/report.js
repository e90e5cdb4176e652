// What the report's scripts share: the run, and the controls that choose from it.
"use strict";
const RUN = H.data();
const UNREADABLE = -1, FAILED = -2;
const FINISHED = RUN.classifiers.filter((name) => RUN.systems[name].confusion);
const byId = (id) => document.getElementById(id);

// Runs now, and again whenever a control in `box` changes.
const watch = (box, update) => {
  box.addEventListener("change", update);
  update();
};

// A labelled list, from names or from [value, text] pairs. With one choice there is nothing to show.
const choice = (box, label, options) => {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const select = H.el("select", { "aria-label": label }, pairs.map(([value, text]) => H.el("option", { value }, text)));
  box.append(H.el("label", { hidden: pairs.length < 2 }, label, select));
  return select;
};

const add = (host, tag, attributes, ...children) => host.appendChild(H.el(tag, attributes, ...children));
const controls = (host) => add(host, "div", { class: "controls" });
const card = (host, heading, lede) =>
  add(host, "div", { class: "card" }, heading && H.el("h3", {}, heading), lede && H.el("p", { class: "lede" }, lede));

const marked = (text, pattern) => (pattern
  ? text.split(pattern).map((piece, at) => (at % 2 ? H.el("mark", {}, piece) : piece)) : text);

// Its content is made when it is first opened.
const later = (summary, fill, attributes = {}) => {
  const box = H.el("details", attributes, H.el("summary", {}, summary));
  box.addEventListener("toggle", () => box.append(...[fill()].flat(Infinity).filter(Boolean)), { once: true });
  return box;
};

// The address holds the section and each control that the reader has changed, so that Back, a reload and a link keep the view.
// They follow the "#", which is sent to no server.
const VIEW = (() => {
  const kept = new Map(), property = (control) => (control.type === "checkbox" ? "checked" : "value");
  const parts = () => location.hash.slice(1).split("?");
  let following = true;
  const address = (section) => {
    const now = [...kept].map(([name, { control }]) => [name, String(control[property(control)])]);
    const changed = String(new URLSearchParams(now.filter(([name, value]) => value !== kept.get(name).first)));
    return `#${section}${changed && `?${changed}`}`;
  };
  const save = () => following || history.replaceState(null, "", address(parts()[0]));
  const go = (section) => {
    history.pushState(null, "", address(section));
    byId(section).scrollIntoView();
    Object.assign(byId(section), { tabIndex: -1 }).focus({ preventScroll: true });
  };
  // Controls are set in the page's order, because one may reset those after it.
  const follow = () => {
    const wanted = new URLSearchParams(parts()[1]);
    following = true;
    for (const [name, { control, first }] of kept) {
      const asked = wanted.get(name) ?? first;
      const value = control.options && ![...control.options].some((option) => option.value === asked) ? first : asked;
      if (value === String(control[property(control)])) continue;
      control[property(control)] = control.type === "checkbox" ? value === "true" : value;
      for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
    }
    following = false;
  };
  addEventListener("DOMContentLoaded", () => {
    for (const control of document.querySelectorAll("main select, main input")) {
      const name = `${control.closest("[id]").id}.${control.ariaLabel}`.toLowerCase().replaceAll(" ", "-");
      kept.set(kept.has(name) ? `${name}-${kept.size}` : name, { control, first: String(control[property(control)]) });
    }
    follow();
    byId(parts()[0])?.scrollIntoView();
  });
  addEventListener("popstate", follow);
  addEventListener("change", save);
  document.querySelector("nav").addEventListener("click", (event) => {
    if (!event.target.hash) return;
    event.preventDefault();
    go(event.target.hash.slice(1));
  });
  return { save, go };
})();

// A search's words as patterns. Words in quotes must be there together, and signs that look alike match one another.
const termsOf = (query) => (query.replace(/[“”„‟«»]/g, '"').match(/"[^"]+"|[^\s"]+/g) ?? [])
  .map((term) => term.replaceAll('"', "").trim()).filter(Boolean)
  .map((term) => [/\s+/g, /['‘’‚‛‹›ʼ′`´"“”„‟«»″]/g, /[-‐‑‒–—−]/g]
    .reduce((source, alike) => source.replace(alike, alike.source), term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")));

// A search box. `pattern` marks the words, and `finds` says whether the texts hold them all.
const searchBox = (box, label, update) => {
  const input = H.el("input", { type: "search", "aria-label": label, placeholder: "Words, or an id" });
  let typing, query = "", terms = [];
  const search = {
    pattern: null,
    finds: (texts) => terms.every((term) => texts().some((text) => term.test(text))),
    set: (text) => {
      const sources = termsOf((query = input.value = text));
      terms = sources.map((source) => new RegExp(source, "i"));
      search.pattern = terms.length ? new RegExp(`(${sources.join("|")})`, "i") : null;
      update();
    },
  };
  const changed = () => input.value !== query && search.set(input.value);
  input.addEventListener("change", changed);
  input.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(changed, 150);
  });
  add(box, "label", { class: "wide" }, label, input);
  return search;
};

// Previous and Next. `draw` shows a page and returns the words for it. The result starts again with so many pages.
const pager = (host, draw) => {
  const status = H.el("span", { role: "status" });
  const page = H.el("input", { type: "hidden", "aria-label": "Page", onchange: () => turn(parseInt(page.value) || 1) });
  const [previous, next] = [["Previous", -1], ["Next", 1]].map(([text, step]) =>
    H.el("button", { type: "button", onclick: () => turn(Number(page.value) + step) }, text));
  let pages = 0;
  const turn = (to) => {
    const number = (page.value = Math.max(1, Math.min(to, pages)));
    status.textContent = draw(number - 1);
    [previous.disabled, next.disabled] = [number === 1, number >= pages];
    VIEW.save();
  };
  add(host, "div", { class: "pager" }, status, previous, next, page);
  return (count) => {
    pages = count;
    turn(1);
  };
};

// Three figures, or as many as tell a score from 0 and 1.
const score = (value) => {
  if (value === 0 || value === 1 || (value >= 0.001 && value <= 0.999)) return H.number(value);
  return value < 0.5 ? value.toExponential(1) : value.toFixed(Math.ceil(-Math.log10(1 - value)) + 1);
};

{
  // A line never breaks at the hyphen in a system's name.
  const answer = document.querySelector(".answer");
  answer.replaceChildren(...answer.textContent.split(/( )/).map((word) =>
    (word.includes("-") ? H.el("span", { class: "word" }, word) : word)));

  const text = byId("methods-text"), plain = [...text.children].map((p) => p.textContent).join("\n\n") + "\n";
  add(text, "div", { class: "actions" }, H.copy(() => plain),
    H.exports("methods", { Text: () => H.download("methods.txt", plain, "text/plain") }));
}
