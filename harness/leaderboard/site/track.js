// A track's plots, and the comparison of any two entries. Every test was made when the site was built.
"use strict";
{
  const { metric, headings, reference, standings, pairs } = H.data();
  const heading = headings[metric];
  const score = (row) => row.metrics[metric];
  const scored = standings.filter((row) => score(row).value != null);
  const colour = (row) => H.colour(row.name === reference ? 1 : 0);
  const signed = (value) => (value > 0 ? "+" : "") + H.number(value);

  const MOST = 25; // Entries that a plot or a sentence names.

  const intervals = (host) => {
    const rows = standings.filter((row, at) => at < MOST || row.name === reference).map((row) => ({ name: row.label + (row.chosen_on_test ? " †" : ""), ...score(row), colour: colour(row) }));
    const base = scored.find((row) => row.name === reference), line = base && score(base).value;
    const label = `${heading}, with 95% confidence interval`;
    const key = base ? [[`${base.label}, the reference`, colour(base)]] : [];
    H.figure(host, `${heading} by entry`, (width) => H.intervals(rows, { width, label, reference: line }), () => ({ key }));
    if (rows.length < standings.length) host.append(H.el("p", { class: "muted" }, `The first ${MOST} of ${standings.length} entries. The table has them all.`));
  };

  // Work done on one's own machine has no bill. A bill that nobody recorded is unknown, and is not drawn as zero.
  const cost = (host) => {
    const known = scored.filter((row) => row.cost != null), unknown = scored.filter((row) => row.cost == null);
    const most = d3.max(known, (row) => row.cost) || 1, y = (row) => score(row).value;
    const bounded = known.length > MOST ? [] : known.filter((row) => score(row).high != null);
    const draw = (width, named) => H.plot({
      width, height: 280, marginLeft: 48, marginRight: 16, marginTop: 28,
      x: { label: "API cost of the run, in US dollars", domain: [0, most * 1.5], inset: 12, labelAnchor: "center", labelArrow: "none" },
      y: { label: heading, grid: true, nice: true, labelArrow: "none" },
      color: { type: "identity" },
      marks: [
        Plot.ruleX(bounded, { x: "cost", y1: (row) => score(row).low, y2: (row) => score(row).high, stroke: colour, strokeOpacity: 0.4, strokeWidth: 3 }),
        Plot.dot(known, { x: "cost", y, r: known.length > MOST ? 2.5 : 5, fill: colour, fillOpacity: known.length > MOST ? 0.4 : 1, title: "label" }),
        Plot.text(named, { x: "cost", y, text: (row) => H.shorten(row.label, 24), dx: 10, textAnchor: "start" }),
      ],
    });
    // From the best down, an entry is named if its line is free. In a crowd it must also be the cheapest so far.
    const withNames = (width) => {
      const { apply } = draw(width, []).scale("y"), named = [];
      known.forEach((row, at) => {
        const stands = known.length <= MOST || known.slice(0, at).every((other) => other.cost > row.cost);
        if (stands && named.every((other) => Math.abs(apply(y(other)) - apply(y(row))) > 15)) named.push(row);
      });
      return draw(width, named);
    };
    if (known.length) H.figure(host, `${heading} against cost`, withNames);
    const names = unknown.length > MOST ? `${unknown.length} entries` : unknown.map((row) => row.label).join(", ");
    host.append(H.el("p", { class: "muted" },
      known.length > 1 && "Point at a dot for its name. ",
      "A system run on one's own machine costs 0 here. ", names && `The cost is unknown for ${names}.`));
  };

  const headToHead = (host) => {
    if (scored.length < 2) return host.append(H.el("p", {}, "This needs two entries."));
    const answer = H.el("div", { "aria-live": "polite" });
    const other = scored.find((row, at) => at && row.name === reference) ?? scored[1];
    // Without autocomplete, a browser does not put back a menu's old choice after the verdict has been written.
    const onchange = () => {
      Site.remember({ a: first.value, b: second.value });
      show();
    };
    const [first, second] = [0, 1].map(() => H.el("select", { onchange, autocomplete: "off" },
      scored.map((row) => H.el("option", { value: row.name }, row.label))));
    const show = () => {
      const [a, b] = [first, second].map((select) => scored[select.selectedIndex]);
      if (a === b) return answer.replaceChildren(H.el("p", {}, "Choose two different entries."));
      const [i, j] = [first.selectedIndex, second.selectedIndex], tests = (scored.length * (scored.length - 1)) / 2;
      const pair = i < j ? pairs[i][j - i - 1] : pairs[j][i - j - 1];
      const [lead, least, most, p] = pair.slice(0, 4).map((value) => (value == null ? null : value / 1000));
      if (p == null) return answer.replaceChildren(H.el("p", {}, "No item was measured for both."));
      const flip = (value) => (value == null ? null : -value), [beats, won, lost] = pair.slice(4);
      const [difference, low, high, ahead, ours, theirs] = i < j ? [lead, least, most, beats, won, lost]
        : [...[lead, most, least, beats].map(flip), lost, won];
      const verdict = ahead ? `${a.label} is clearly ${ahead > 0 ? "better" : "worse"} than ${b.label}.`
        : `${a.label} and ${b.label} cannot be told apart.`;
      answer.replaceChildren(
        H.el("p", { class: "verdict" }, verdict),
        H.el("dl", { class: "tiles" },
          H.tile(`Difference in ${heading}`, signed(difference), low == null ? "" : `${H.interval(low, high)}, not corrected`),
          H.tile("p", p ? H.number(p) : "<0.001", `corrected for ${H.count(tests)} ${tests > 1 ? "tests" : "test"}`)),
        H.el("p", {}, `${a.label} does better on ${H.count(ours)} items, and ${b.label} on ${H.count(theirs)}.`),
        H.table("head to head", ["Metric"], [a.label, b.label], Object.keys(a.metrics).map((name) =>
          [headings[name], H.estimate(a.metrics[name]), H.estimate(b.metrics[name])])));
    };
    host.append(H.el("div", { class: "controls" }, H.el("label", {}, "Entry A", first), H.el("label", {}, "Entry B", second)), answer);
    Site.follow((state) => {
      const named = (key, otherwise) => (scored.find((row) => row.name === state.get(key)) ?? otherwise).name;
      [first.value, second.value] = [named("a", scored[0]), named("b", other)];
      show();
    });
  };

  const table = (host) => {
    if (standings.length <= MOST) return;
    const oninput = ({ target }) => {
      for (const row of host.querySelectorAll("tbody tr")) row.hidden = !row.cells[0].textContent.toLowerCase().includes(target.value.toLowerCase());
    };
    host.querySelector(".card").prepend(H.el("div", { class: "controls" }, H.el("label", {}, "Find an entry or a model", H.el("input", { type: "search", oninput }))));
  };

  for (const [id, draw] of Object.entries({ intervals, table, cost, "head-to-head": headToHead })) {
    const host = document.getElementById(id);
    if (host) draw(host);
  }
}
