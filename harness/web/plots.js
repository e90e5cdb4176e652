// Figures in the house style, drawn by Observable Plot.
"use strict";
{
  const LETTER = 7; // Pixels that a character of a label takes, roughly.
  H.shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

  H.plot = (options) => {
    const svg = Plot.plot({ marginBottom: 44, ...options, className: "plot", figure: false });
    // The page's policy refuses the style element that Plot adds; style.css has its rules.
    svg.querySelector("style")?.remove();
    svg.setAttribute("role", "img");
    return svg;
  };

  // A file that looks the same anywhere: light colours, written on each element in place of the stylesheet's.
  const standalone = (svg) => {
    const copy = svg.cloneNode(true), stage = H.el("div", { class: "light", hidden: true }, copy);
    document.body.append(stage);
    for (const node of [copy, ...copy.querySelectorAll("*")]) {
      for (const paint of ["fill", "stroke"]) {
        if (node.hasAttribute(paint)) node.setAttribute(paint, getComputedStyle(node)[paint]);
      }
    }
    copy.setAttribute("font-size", getComputedStyle(copy).fontSize);
    copy.setAttribute("font-family", "Helvetica, Arial, sans-serif");
    stage.remove();
    // XML cannot hold most control characters, even escaped.
    return new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  };

  H.figure = (host, name, draw) => {
    const canvas = H.el("div");
    let width = 0;
    const redraw = () => {
      if (!(width = canvas.clientWidth)) return;
      canvas.replaceChildren(draw(width));
      if (!canvas.firstChild.ariaLabel) canvas.firstChild.ariaLabel = name;
    };
    const SVG = () => H.download(`${name}.svg`, standalone(canvas.querySelector("svg")), "image/svg+xml");
    host.append(H.el("figure", { "data-name": name }, canvas, H.exports(name, { SVG })));
    new ResizeObserver(() => requestAnimationFrame(() => canvas.clientWidth !== width && redraw())).observe(canvas);
    redraw();
    return redraw;
  };

  // One row for each estimate, in the order given. An interval without an upper end runs to the edge.
  H.intervals = (estimates, { width, label, reference, domain, format = H.number } = {}) => {
    const rows = estimates.map((row, at) => ({ ...row, at })), known = rows.filter((row) => row.value != null);
    const ends = [...known.flatMap((row) => [row.value, row.low, row.high]), reference];
    const [least = 0, most = 1] = d3.extent(ends), pad = (most - least) * 0.04 || 0.05;
    domain ??= [least - pad, most + pad];
    const wide = width >= 560, room = Math.floor((width * (wide ? 0.34 : 0.4)) / LETTER);
    const names = rows.map((row) => H.shorten(row.name, room));
    const colour = (row) => row.colour ?? H.colour(0);
    const figures = (row) => format(row.value) + (wide && row.low != null ? `  (${H.span(row.low, row.high, format)})` : "");
    const marginLeft = 16 + LETTER * d3.max([0, ...names.map((name) => name.length)]);
    const marginRight = 20 + (LETTER - 0.5) * d3.max([0, ...rows.map((row) => figures(row).length)]);
    const ticks = Math.max(2, (width - marginLeft - marginRight) / 90);
    return H.plot({
      width, height: 54 + 30 * rows.length, marginTop: 6, marginBottom: 48, marginLeft, marginRight,
      ariaDescription: rows.map((row) => `${row.name}: ${figures(row)}`).join("; "),
      x: { domain, label, ticks, grid: true, labelAnchor: "center", labelArrow: "none", labelOffset: 40, tickSize: 0 },
      y: { type: "band", domain: rows.map((row) => row.at), label: null, tickSize: 0, tickFormat: (at) => names[at] },
      marks: [
        reference == null ? null : Plot.ruleX([reference], { stroke: "var(--muted)", strokeDasharray: "4 3" }),
        Plot.ruleY(known.filter((row) => row.low != null), {
          y: "at", x1: "low", x2: (row) => row.high ?? domain[1], stroke: colour, strokeWidth: 3, strokeLinecap: "round",
        }),
        Plot.dot(known, { y: "at", x: "value", r: 5.5, fill: colour, stroke: "var(--surface)", title: "name" }),
        Plot.text(rows, { y: "at", text: figures, frameAnchor: "right", textAnchor: "start", dx: 14 }),
      ],
      color: { type: "identity" },
    });
  };
}
