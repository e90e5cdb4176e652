// Quality against cost and time, the number of labels, the share that a cascade passed on, and the length that was read.
"use strict";
if (RUN.deployment) {
  const { costs, frontier, metric, curves } = RUN.deployment;
  const UNITS = { dollars: "US dollars", seconds: "Seconds" };
  const across = { inset: 20, labelAnchor: "center", labelArrow: "none" };
  const upwards = (name) => ({ label: RUN.metrics[name].label, nice: true, grid: true, labelArrow: "none" });
  const bars = (points, options) => Plot.ruleX(points, { y1: "low", y2: "high", strokeOpacity: 0.4, strokeWidth: 2, ...options });

  const costPlot = (points, unit, width) => {
    const names = H.labels(points.map((point) => point.name), width * 0.3), height = Math.max(320, 70 + names.height * points.length);
    const x = d3.scaleLinear([0, d3.max(points, (point) => point[unit])], [68, width - names.width - 20]);
    const y = d3.scaleLinear(d3.extent(points.flatMap(({ value, low, high }) => [value, low, high])), [height - 44, 28]).nice();
    // A name moves down until it is clear of those above it.
    const rows = [];
    for (const point of d3.sort(points.map((own, at) => ({ ...own, text: names.text(at) })), (own) => -own.value)) {
      const near = rows.filter((row) => Math.abs(x(row[unit]) - x(point[unit])) < names.width);
      const top = d3.max([y(point.value) - 8, ...near.map((row) => row.top + names.height)]);
      rows.push({ ...point, top, colour: frontier[unit].includes(point.name) ? H.colour(0) : "var(--muted)" });
    }
    return H.plot({
      width, height, marginLeft: 48, marginTop: 28, marginRight: names.width,
      x: { ...across, domain: x.domain(), ticks: 4, label: `${UNITS[unit]} per 1,000 documents` },
      y: { ...upwards(metric), domain: y.domain(), nice: false },
      color: { type: "identity" },
      marks: [
        Plot.line(frontier[unit].map((name) => rows.find((row) => row.name === name)),
          { x: unit, y: "value", curve: "step-after", stroke: H.colour(0), strokeWidth: 1.5 }),
        bars(rows, { x: unit, stroke: "colour" }),
        Plot.dot(rows, { x: unit, y: "value", r: 4.5, fill: "colour", title: (row) => `${row.name}: ${H.number(row.value)}` }),
        Plot.text(rows, { x: unit, y: (row) => y.invert(row.top), text: "text", fill: "colour", stroke: "var(--surface)", textAnchor: "start", dx: 8 }),
      ],
    });
  };

  if (byId("frontier")) {
    const grid = add(byId("frontier"), "div", { class: "grid" });
    for (const unit of Object.keys(UNITS)) {
      const points = costs.filter((point) => point[unit] != null);
      if (!points.some((point) => point[unit])) continue;
      H.figure(add(grid, "div"), `quality-by-${unit}`, (width) => costPlot(points, unit, width), () => ({
        title: `${RUN.metrics[metric].label} against ${unit}, with 95% confidence intervals`,
        key: [["on the frontier", H.colour(0)], ["outscored by a cheaper system", "var(--muted)"]],
      }));
    }
    const amount = (value) => H.cell(value, value == null ? "unknown" : d3.format(",.3~r")(value));
    add(byId("frontier"), "details", {}, H.el("summary", {}, "As a table"),
      H.table("running-cost", ["System"], [RUN.metrics[metric].label, ...Object.values(UNITS).map((unit) => `${unit} per 1,000`)],
        costs.map((point) => [point.name, H.estimate(point), amount(point.dollars), amount(point.seconds)])));
  }

  for (const host of document.querySelectorAll("[data-curve]")) {
    const curve = curves[host.dataset.curve], points = curve.points.map(({ at, mean }) => ({ at, ...mean }));
    const scale = curve.against === "training labels"
      ? { type: "log", ticks: points.map((point) => point.at), tickFormat: H.count } : { tickFormat: "%" };
    const rivals = curve.crossings.map((crossing, at) => ({ ...crossing, colour: H.colour(at + 1) }));
    H.figure(host, `${curve.name}-curve`, (width) => H.plot({
      width, height: 320, marginLeft: 48, marginTop: 28,
      x: { ...across, ...scale, label: curve.against[0].toUpperCase() + curve.against.slice(1) },
      y: upwards(curve.metric),
      color: { type: "identity" },
      marks: [
        Plot.ruleY(rivals, { y: "value", stroke: "colour", strokeDasharray: "4 3", strokeWidth: 1.5 }),
        bars(points, { x: "at", stroke: H.colour(0) }),
        Plot.line(points, { x: "at", y: "value", stroke: H.colour(0), strokeWidth: 2 }),
        Plot.dot(points, { x: "at", y: "value", r: 4, fill: H.colour(0), title: (point) => H.number(point.value) }),
      ],
    }), () => ({
      title: `${RUN.metrics[curve.metric].label} of ${curve.name} by ${curve.against}, with 95% confidence intervals`,
      key: [[curve.name, H.colour(0)], ...rivals.map(({ rival, colour }) => [rival, colour])],
    }));
  }
}

if (RUN.lengths.length) {
  const grid = add(byId("lengths"), "div", { class: "grid" }), label = RUN.metrics[RUN.primary].label;
  const lines = [...new Set(RUN.lengths.map((point) => point.line))], colour = (point) => H.colour(lines.indexOf(point.line));
  const domain = d3.extent(RUN.lengths.flatMap(({ value, low, high }) => [value, low, high]));
  for (const [panel, points] of d3.group(d3.sort(RUN.lengths, (point) => point.length), (point) => point.panel)) {
    const host = card(grid, panel), own = lines.filter((line) => points.some((point) => point.line === line));
    // Lines are set a little apart, so that their intervals do not hide one another.
    const x = (point) => point.length * 1.04 ** (own.indexOf(point.line) - (own.length - 1) / 2);
    H.figure(host, `${panel}-by-length`, (width) => H.plot({
      width, height: 320, marginLeft: 48, marginTop: 28,
      x: { type: "log", label: points[0].unit, ticks: [...new Set(points.map((point) => point.length))], tickFormat: H.count,
        inset: 16, labelAnchor: "center", labelArrow: "none" },
      y: { label, domain, nice: true, grid: true, labelArrow: "none" },
      color: { type: "identity" },
      marks: [
        Plot.ruleX(points, { x, y1: "low", y2: "high", stroke: colour, strokeOpacity: 0.45, strokeWidth: 2 }),
        Plot.line(points, { x, y: "value", z: "line", stroke: colour, strokeWidth: 2 }),
        Plot.dot(points, { x, y: "value", r: 4, fill: colour, title: (point) => `${point.line}: ${H.number(point.value)}` }),
      ],
    }), () => ({ title: `${panel}: ${label} against length, with 95% confidence intervals`, key: own.map((line) => [line, colour({ line })]) }));
  }
}
