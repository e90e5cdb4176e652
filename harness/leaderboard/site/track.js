// A track's plots, and the comparison of any two entries. Every test was made when the site was built.
"use strict";
{
  const { metric, reference, standings, pairs, right } = H.data();
  const score = (row) => row.metrics[metric];
  const scored = standings.filter((row) => score(row).value != null);
  const colour = (row) => H.colour(row.name === reference ? 1 : 0);
  const signed = (value) => (value > 0 ? "+" : "") + H.number(value);

  const intervals = (host) => {
    const rows = standings.map((row) => ({ name: row.name, ...score(row), colour: colour(row) }));
    const line = rows.find((row) => row.name === reference)?.value;
    const label = `${metric}, with 95% interval${reference ? `; the line is ${reference}` : ""}`;
    H.figure(host, `${metric} by entry`, (width) => H.intervals(rows, { width, label, reference: line }));
  };

  // Work done on one's own machine has no bill. A bill that nobody recorded is unknown, and is not drawn as zero.
  const cost = (host) => {
    const known = scored.filter((row) => row.cost != null), unknown = scored.filter((row) => row.cost == null);
    const most = d3.max(known, (row) => row.cost) || 1;
    const bounded = known.filter((row) => score(row).high != null);
    if (known.length) H.figure(host, `${metric} against cost`, (width) => H.plot({
      width, height: 280, marginLeft: 48, marginRight: 16, marginTop: 28,
      x: { label: "API cost of the run, in US dollars", domain: [0, most * 1.5], inset: 12, labelAnchor: "center", labelArrow: "none" },
      y: { label: metric, grid: true, nice: true, labelArrow: "none" },
      color: { type: "identity" },
      marks: [
        Plot.ruleX(bounded, { x: "cost", y1: (row) => score(row).low, y2: (row) => score(row).high, stroke: colour, strokeOpacity: 0.4, strokeWidth: 3 }),
        Plot.dot(known, { x: "cost", y: (row) => score(row).value, r: 5, fill: colour, title: "name" }),
        Plot.text(known, { x: "cost", y: (row) => score(row).value, text: (row) => H.shorten(row.name, 24), dx: 10, textAnchor: "start" }),
      ],
    }));
    host.append(H.el("p", { class: "muted" }, "A system run on one's own machine costs 0 here. ",
      unknown.length > 0 && `Not drawn, because their cost is unknown: ${unknown.map((row) => row.name).join(", ")}.`));
  };

  const headToHead = (host) => {
    if (scored.length < 2) return host.append(H.el("p", {}, "This needs two entries."));
    const answer = H.el("div", { "aria-live": "polite" });
    const other = scored.find((row, at) => at && row.name === reference) ?? scored[1];
    const [first, second] = [scored[0], other].map((chosen) => H.el("select", { onchange: () => show() },
      scored.map((row) => H.el("option", { selected: row === chosen }, row.name))));
    const show = () => {
      const [a, b] = [first, second].map((select) => scored[select.selectedIndex]);
      if (a === b) return answer.replaceChildren(H.el("p", {}, "Choose two different entries."));
      const pair = pairs.find(({ systems }) => systems.includes(a.name) && systems.includes(b.name));
      const flip = (value) => (value == null ? null : -value);
      const [difference, low, high] = pair.systems[0] === a.name ? [pair.difference, pair.low, pair.high]
        : [pair.difference, pair.high, pair.low].map(flip);
      const verdict = pair.better == null ? `${a.name} and ${b.name} cannot be told apart.`
        : `${a.name} is clearly ${pair.better === a.name ? "better" : "worse"} than ${b.name}.`;
      const tile = (name, figure, remark) => H.el("div", {}, H.el("dt", {}, name), H.el("dd", {}, figure, H.el("small", {}, remark)));
      answer.replaceChildren(
        H.el("p", { class: "verdict" }, verdict),
        H.el("dl", { class: "tiles" },
          tile(`${metric}, A minus B`, signed(difference), H.span(low, high)),
          tile("p", pair.adjusted_p < 0.001 ? "<0.001" : H.number(pair.adjusted_p), `corrected for ${pairs.length} ${pairs.length > 1 ? "tests" : "test"}`)),
        H.el("p", {}, `A does better on ${H.count(right[a.name][b.name])} items, and B on ${H.count(right[b.name][a.name])}.`),
        H.table("head to head", ["Metric"], ["A", "B"], Object.keys(a.metrics).map((name) =>
          [name, H.estimate(a.metrics[name]), H.estimate(b.metrics[name])])));
    };
    host.append(H.el("div", { class: "controls" }, H.el("label", {}, "Entry A", first), H.el("label", {}, "Entry B", second)), answer);
    show();
  };

  for (const [id, draw] of Object.entries({ intervals, cost, "head-to-head": headToHead })) {
    const host = document.getElementById(id);
    if (host) draw(host);
  }
}
