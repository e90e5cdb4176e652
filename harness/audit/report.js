// The chart over the looks, or that of the ratings.
"use strict";
{
  const { title, design, looks, ratings } = H.data();
  const COLOURS = { pass: "var(--good)", fail: "var(--bad)", continue: "var(--muted)", inconclusive: "var(--warn)" };
  const colour = (look) => COLOURS[look.verdict];

  if (looks.length) H.figure(document.getElementById("looks-chart"), "looks", (width) => {
    const { sizes, threshold, paired } = design;
    const unit = paired ? (share) => `${H.fixed(100 * share, 1)} points` : H.percent;
    const [least, most] = d3.extent([threshold, paired ? 0 : 1, ...looks.flatMap((look) => [look.low, look.high])]);
    const pad = (most - least) * 0.1, every = Math.ceil(sizes.length / (width / 60));
    return H.plot({
      width, height: 320, marginLeft: paired ? 84 : 56, marginTop: 44, marginRight: 32,
      ariaDescription: looks.map((look) => `Look ${look.look}: ${H.span(look.low, look.high, unit)}, ${look.verdict}`).join("; "),
      x: {
        type: "point", domain: sizes, ticks: sizes.filter((_, at) => (sizes.length - 1 - at) % every === 0), tickFormat: H.count,
        label: "Documents at each planned look", labelOffset: 38,
      },
      y: {
        domain: [least - pad, paired ? most + pad : 1], grid: true, tickFormat: unit, labelArrow: "none",
        label: paired ? "Model minus a single reviewer" : "Agreement with the reviewers",
      },
      marks: [
        Plot.ruleY([threshold], { strokeDasharray: "5 4" }),
        Plot.text([threshold], { x: null, y: null, text: (y) => `Dashed line: pass above ${unit(y)}`, frameAnchor: "bottom-right", dy: -2 }),
        Plot.line(looks, { x: "n", y: "value", stroke: "var(--line)" }),
        Plot.ruleX(looks, { x: "n", y1: "low", y2: "high", stroke: colour, strokeWidth: 3, strokeLinecap: "round" }),
        Plot.dot(looks, { x: "n", y: "value", r: 5.5, fill: colour, stroke: "var(--surface)" }),
        Plot.text(looks.filter((look) => look.verdict !== "continue"), {
          x: "n", y: "high", text: "verdict", fill: colour, fontWeight: 700, dy: -12,
        }),
      ],
      color: { type: "identity" },
    });
  }, () => ({ title: `${title}: the interval at each look` }));

  if (ratings.length) H.figure(document.getElementById("ratings-chart"), "ratings", (width) => H.intervals(
    ratings.map((one) => ({ name: one.rater ?? "All raters", ...one.difference })),
    { width, reference: 0, label: H.data().methods.join(" minus ") },
  ), () => ({ title: `${title}: mean differences, with 95% confidence intervals` }));
}
