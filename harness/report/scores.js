// Figures of scores and counts: the overview, differences, confusion matrices, slices and criteria.
"use strict";
{
  const primary = RUN.metrics[RUN.primary], QUIET = "var(--quiet)", FEW = 30;
  const SCORED = RUN.shown.filter((name) => Object.keys(RUN.systems[name].metrics).length);
  const RANKED = SCORED.filter((name) => RUN.systems[name].metrics[RUN.primary]);

  const overview = (host) => {
    const leader = RANKED[0];
    const behind = new Set(RUN.pairs.filter((pair) => pair.better === leader).flatMap((pair) => pair.systems));
    behind.delete(leader);
    const rows = RANKED.map((name) => (
      { name, ...RUN.systems[name].metrics[RUN.primary], colour: behind.has(name) ? QUIET : H.colour(0) }));
    const usual = RUN.questions?.commonest?.metrics[RUN.primary];
    if (usual) rows.push({ name: "commonest answer", ...usual, colour: "var(--ink)" });
    H.figure(host, "overview", (width) => H.intervals(rows, { width, label: primary.label, reference: usual?.value }), () => ({
      title: `${primary.label} by system, with 95% confidence intervals`,
      key: behind.size ? [["best, or cannot be told apart from the best", H.colour(0)], [`clearly behind ${leader}`, QUIET]] : [],
    }));
  };

  const differences = (host) => {
    const box = controls(host), paired = RUN.shown.filter((name) => RUN.pairs.some((p) => p.systems.includes(name)));
    const chosen = choice(box, "Compare with", paired);
    const minus = (name, other) => {
      const pair = RUN.pairs.find(({ systems }) => systems.includes(name) && systems.includes(other));
      const flip = (value) => (value == null ? null : 0 - value), { difference, low, high } = pair;
      const estimate = pair.systems[0] === name ? { value: difference, low, high }
        : { value: flip(difference), low: flip(high), high: flip(low) };
      return { name, ...estimate, colour: pair.better ? H.colour(pair.better === name ? 0 : 1) : QUIET };
    };
    const redraw = H.figure(host, "differences", (width) => H.intervals(
      paired.filter((name) => name !== chosen.value).map((name) => minus(name, chosen.value)),
      { width, reference: 0, label: `Difference in ${primary.label}` }), () => ({
      title: `${primary.label} of each system minus that of ${chosen.value}, with 95% confidence intervals`,
      key: [["clearly better", H.colour(0)], ["clearly worse", H.colour(1)], ["cannot be told apart", QUIET]],
    }));
    box.addEventListener("change", redraw);
  };

  const matrixCells = ({ counts, low, high, unreadable }) => counts.flatMap((row, gold) => {
    const size = d3.sum(row) + unreadable[gold];
    const cells = row.map((n, said) => ({ gold, said, n, size, low: low[gold][said], high: high[gold][said] }));
    return unreadable.some(Boolean) ? [...cells, { gold, said: UNREADABLE, n: unreadable[gold], size }] : cells;
  });
  const itemsLink = (filter, text) => H.el("a", { href: "#items", onclick: (event) => showItems(event, filter) }, text);
  const nameIn = (classes) => (said) => classes[said] ?? "unreadable";

  // `filter` says whose matrix it is, and for which of several questions.
  const matrix = (filter, classes, cells, available) => {
    const answerName = nameIn(classes);
    const columns = [...new Set(cells.map((cell) => cell.said))], few = classes.length <= 4;
    const down = H.labels(classes, available * 0.34), marginLeft = 20 + down.width;
    const fitting = Math.min(few ? 130 : 46, (available - marginLeft - 4) / columns.length), upright = fitting < 56;
    const across = H.labels(columns.map(answerName), upright ? 170 : fitting - 4);
    const side = upright ? Math.max(26, across.height + 2, fitting) : fitting, marginTop = 34 + (upright ? across.width : across.height);
    const paint = (cell) => H.colour(cell.gold === cell.said ? 0 : 1), filled = cells.filter((cell) => cell.n);
    const place = { x: "said", y: "gold" }, axis = { type: "band", tickSize: 0, padding: 0.05 };
    const title = (cell) => `${answerName(cell.gold)}, answered ${answerName(cell.said)}: ${H.count(cell.n)}`
      + (cell.low == null ? "" : ` (${H.interval(cell.low, cell.high, H.count)})`);
    const svg = H.plot({
      width: marginLeft + side * columns.length, marginLeft, marginTop, marginRight: 0, marginBottom: 0,
      height: marginTop + Math.max(few ? 76 : Math.min(side, 32), down.height + 4) * classes.length,
      x: { ...axis, domain: columns, axis: "top", label: "Answer", tickRotate: upright ? -90 : 0, tickFormat: (_, at) => across.text(at) },
      y: { ...axis, domain: d3.range(classes.length), label: "True label", tickFormat: down.text },
      color: { type: "identity" }, opacity: { type: "identity" },
      marks: [
        Plot.cell(cells, { ...place, fill: "var(--raised)", fillOpacity: 0.6, rx: 3 }),
        Plot.cell(filled, { ...place, fill: paint, fillOpacity: (c) => 0.12 + 0.42 * Math.sqrt(c.n / c.size), rx: 3 }),
        Plot.text(few ? cells : filled, {
          ...place, text: (cell) => H.count(cell.n), fontSize: few ? 20 : 11, fontWeight: 600, dy: few ? -7 : 0,
        }),
        few ? Plot.text(cells, { ...place, text: (cell) => H.percent(cell.n / cell.size), dy: 14 }) : null,
        Plot.cell(filled, { ...place, fill: "transparent", title, className: "pick" }),
      ],
    });
    d3.select(svg).selectAll(".pick rect").on("click", (event, at) => showItems(event, { ...filter, ...filled[at] }));
    // The true labels stay in view while a wide matrix scrolls under them.
    const pinned = d3.select(svg).append("g").attr("class", "pinned");
    pinned.append("rect").attr("width", marginLeft).attr("height", "100%").attr("fill", "var(--surface)");
    pinned.node().append(...svg.querySelectorAll("[aria-label^=y-axis]"));
    return svg;
  };

  const mistakes = (section) => {
    const host = card(section), box = controls(host), matrices = RUN.questions?.matrices;
    const chosen = choice(box, "System", matrices ? Object.keys(matrices) : FINISHED), view = add(host, "div");
    const asked = matrices && choice(box, "Question", matrices[chosen.value].map(({ name }) => name));
    watch(box, () => {
      const system = chosen.value, own = asked ? matrices[system][asked.selectedIndex] : RUN.systems[system].confusion;
      const classes = asked ? own.classes : RUN.classes, cells = matrixCells(own), answerName = nameIn(classes);
      const filter = asked ? { system, classes, question: own.question, whole: own.whole } : { system };
      const name = `confusion-${system}${asked ? `-${own.name}` : ""}`, on = asked ? ` on ${own.name}` : "";
      const link = (cell) => itemsLink({ ...filter, ...cell }, answerName(cell.said));
      const listed = cells.filter((cell) => cell.n || RUN.binary);
      listed.sort((a, b) => (a.gold === a.said) - (b.gold === b.said) || b.n - a.n);
      const table = H.table(name, ["True label", "Answer"], ["Items", "Share"],
        listed.map((cell) => [answerName(cell.gold), link(cell),
          H.cell(cell.n, H.count(cell.n), cell.low, cell.high, H.count), H.estimate({ value: cell.n / cell.size }, H.percent)]));
      const figure = H.el("div", { class: "matrix" });
      figure.addEventListener("scroll", ({ target }) => figure.style.setProperty("--scrolled", `${target.scrollLeft}px`), true);
      view.className = RUN.binary ? "grid" : "";
      view.replaceChildren(figure, RUN.binary ? table
        : H.el("details", {}, H.el("summary", {}, "As a table, commonest mistakes first, with intervals"), table));
      H.figure(figure, name, (width) => matrix(filter, classes, cells, width), () => ({
        title: `Confusion matrix of ${system}${on}${RUN.averaged.includes(system) ? ", as means over its repeated answers" : ""}`,
        key: [["right", H.colour(0)], ["wrong", H.colour(1)]],
      }));
    });
  };

  const slices = (section) => {
    const box = controls(section), view = add(section, "div"), metrics = Object.entries(RUN.metrics);
    const system = choice(box, "System", SCORED);
    const metric = choice(box, "Metric", metrics.map(([name, words]) => [name, words.label]));
    watch(box, () => {
      view.replaceChildren();
      const fitting = metrics.filter(([name]) => RUN.systems[system.value].metrics[name]);
      if (!fitting.some(([name]) => name === metric.value)) metric.value = fitting[0][0];
      for (const { column, names, sizes, positives, scores } of RUN.slices) {
        const own = scores[system.value], name = `${system.value}-by-${column}`;
        const { label } = RUN.metrics[metric.value], dashed = `The dashed line is ${system.value} on all items.`;
        const host = card(view, column, dashed), rows = names.map((part, at) => {
          const { basis: [n, kind], ...estimate } = own[at][metric.value];
          const size = `${H.count(sizes[at])} ${sizes[at] === 1 ? "item" : "items"}${kind && `, ${H.count(n)} ${kind}`}`;
          return { name: `${part} (${size})`, ...estimate, colour: n < FEW ? QUIET : H.colour(0) };
        });
        const reference = RUN.systems[system.value].metrics[metric.value].value;
        H.figure(host, name, (width) => H.intervals(rows, { width, reference, label }), () => ({
          title: `${label} of ${system.value} by ${column}, with 95% confidence intervals. ${dashed}`,
          key: rows.some((row) => row.colour === QUIET) ? [[`rests on fewer than ${FEW} items, too few to judge by`, QUIET]] : [],
        }));
        const link = (at) => (FINISHED.includes(system.value) ? itemsLink({ system: system.value, slice: [column, at] }, names[at]) : names[at]);
        const counts = Object.entries({ Items: sizes, Positive: positives }).filter(([, numbers]) => numbers);
        add(host, "details", {}, H.el("summary", {}, "Every metric, as a table"),
          H.table(name, [column], [...counts.map(([head]) => head), ...fitting.map(([, words]) => words.label)], names.map((_, at) => [
            link(at), ...counts.map(([, numbers]) => H.cell(numbers[at], H.count(numbers[at]))),
            ...fitting.map(([each]) => H.estimate(own[at][each]))])));
        for (const [note, parts] of d3.group(names.keys(), (at) => own[at][metric.value].note)) {
          const which = parts.length < names.length ? parts.map((at) => names[at]).join(", ") : "Every part";
          if (note) add(host, "p", { class: "lede" }, `${which}: ${note}`);
        }
      }
    });
  };

  const criteria = (host) => {
    const counts = RUN.systems[host.dataset.criteria].criteria, names = Object.keys(counts);
    const ratings = Object.keys(counts[names[0]]), range = [H.colour(0), H.colour(1), QUIET];
    const rows = names.flatMap((name) => ratings.map((rating) => ({ name, rating, n: counts[name][rating] })));
    H.figure(host, `criteria-${host.dataset.criteria}`, (width) => {
      const labels = H.labels(names, width * 0.3);
      return H.plot({
        width, height: 48 + (12 + labels.height) * names.length, marginTop: 4, marginLeft: labels.width,
        x: { label: "Share of rated replies", tickFormat: "%", ticks: 4, labelAnchor: "center", labelArrow: "none" },
        y: { domain: names, label: null, tickSize: 0, tickFormat: (_, at) => labels.text(at), padding: 0.25 },
        color: { domain: ratings, range },
        marks: [Plot.barX(rows, { y: "name", x: "n", fill: "rating", offset: "normalize", order: ratings, insetRight: 1 })],
      });
    }, () => ({ title: `How ${host.dataset.criteria} rated each criterion`, key: d3.zip(["met", "unmet", "undetermined"], range) }));
  };

  const byField = (host) => {
    const of = (name, metric, field) => RUN.systems[name].metrics[`${metric}/${field}`];
    const offered = Object.entries(RUN.metrics).filter(([metric]) => SCORED.some((name) => of(name, metric, RUN.fields[0])));
    const box = controls(host), view = add(host, "div");
    const metric = choice(box, "Metric", offered.map(([name, words]) => [name, words.label]));
    watch(box, () => view.replaceChildren(H.table(`${metric.value}-by-field`, ["System"], RUN.fields,
      SCORED.filter((name) => of(name, metric.value, RUN.fields[0]))
        .map((name) => [name, ...RUN.fields.map((field) => H.estimate(of(name, metric.value, field)))]))));
  };

  for (const [id, draw] of Object.entries({ overview, "by-field": byField, "differences-plot": differences, mistakes, slices })) {
    if (byId(id)) draw(byId(id));
  }
  document.querySelectorAll("[data-criteria]").forEach(criteria);
}
