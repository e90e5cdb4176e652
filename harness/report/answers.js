// Systems that give fields, text or attributions.
"use strict";

// Violin plots of the items' scores.
if (byId("spreads")) {
  const host = card(byId("spreads")), box = controls(host), systems = Object.entries(RUN.graded), STEPS = 80;
  const offered = Object.entries(RUN.metrics).filter(([name]) => systems.some(([, own]) => own.values[name]));
  const metric = choice(box, "Metric", offered.map(([name, words]) => [name, words.label]));
  const field = choice(box, "Field", [["", "All fields"], ...(RUN.fields.length > 1 ? RUN.fields : [])]);

  // A Gaussian kernel, cut at the lowest and highest score so that no violin shows a score that no item had.
  const outline = (values, span) => {
    const least = values[0], most = values.at(-1), reach = span / 25, edge = span / 200;
    const points = d3.range(STEPS + 1).map((step) => least - edge + ((most - least + 2 * edge) * step) / STEPS)
      .map((x) => ({ x, density: d3.sum(values, (value) => Math.exp(-(((x - value) / reach) ** 2) / 2)) }));
    const tallest = d3.max(points, (point) => point.density);
    return points.map(({ x, density }) => ({ x, half: (0.42 * density) / tallest }));
  };

  const violins = (width) => {
    const part = `${metric.value}/${field.value}`;
    const rows = systems.map(([name, own]) => ({ name, values: own.values[part] ?? own.values[metric.value] }))
      .filter((row) => row.values?.length).map((row, at) => ({ ...row, at }));
    const [least = 0, most = 1] = d3.extent(rows.flatMap((row) => row.values)), span = most - least || 1;
    const names = H.labels(rows.map((row) => row.name), width * 0.34), quantile = (p) => (row) => d3.quantileSorted(row.values, p);
    return H.plot({
      width, height: 60 + Math.max(54, names.height + 8) * rows.length, marginTop: 4, marginLeft: names.width,
      ariaDescription: rows.map((row) => `${row.name}: median ${H.number(quantile(0.5)(row))}`).join("; "),
      x: { domain: [least - span / 30, least + span * (1 + 1 / 30)], grid: true, labelAnchor: "center", labelArrow: "none",
        label: RUN.metrics[metric.value]?.label },
      y: { domain: [rows.length - 0.5, -0.5], ticks: d3.range(rows.length), tickFormat: names.text, tickSize: 0, label: null },
      marks: [
        rows.map((row) => Plot.areaY(outline(row.values, span), {
          x: "x", y1: (point) => row.at - point.half, y2: (point) => row.at + point.half, fill: H.colour(0), fillOpacity: 0.4,
          className: "violin",
        })),
        Plot.ruleY(rows, { y: "at", x1: quantile(0.25), x2: quantile(0.75), stroke: "var(--ink)", strokeWidth: 4 }),
        Plot.dot(rows, { y: "at", x: quantile(0.5), r: 4, fill: "var(--surface)", stroke: "var(--ink)" }),
      ],
    });
  };
  box.addEventListener("change", H.figure(host, "spread", violins, () => (
    { title: `The items' scores${field.value && ` for ${field.value}`}. The bar spans the middle half, and the dot is the median.` })));
}

// One item at a time: its text and gold fields, beside what each system gave.
if (byId("answers")) {
  const { ids, gold } = RUN.items, giving = (shape) => RUN.others.filter((name) => RUN.systems[name].gives === shape);
  const { outputs } = DOCUMENTS;
  const scoreOf = (name, at, field) => {
    const own = RUN.graded[name];
    return own?.items?.[field ? `${own.first}/${field}` : own.first]?.[at];
  };
  const scored = (name, at, field) => scoreOf(name, at, field) != null
    && `${RUN.metrics[RUN.graded[name].first].label} ${H.number(scoreOf(name, at, field))}`;
  const fault = (output) => output.status && H.el("span", { class: "badge bad" }, `${output.status}: ${output.reason}`);
  const stated = (text, pattern) => (text ? marked(text, pattern) : H.el("em", { class: "muted" }, "not stated"));
  const heading = (name, ...remarks) => H.el("h4", {}, name, " ", H.el("small", {}, remarks.filter(Boolean).join(" · ")));

  const fields = (source, at, pattern) => RUN.fields.map((field) => [
    H.el("h4", {}, field),
    H.el("dl", { class: "facts" },
      H.el("dt", { class: "gold" }, "gold"), H.el("dd", { class: "gold" }, stated(DOCUMENTS.item(at).extract[field], pattern)),
      giving("fields").map((name) => {
        const same = d3.groups(outputs(name, at), (output) => output.status ?? `=${output.fields[field] ?? ""}`);
        return [H.el("dt", {}, name), H.el("dd", {}, same.map(([, [output, ...more]]) => H.el("div", {},
          fault(output) || stated(output.fields[field], pattern), more.length > 0 && H.el("small", {}, ` ×${more.length + 1}`),
          source.cite(output, field, name))),
        H.el("small", {}, scored(name, at, field)))];
      }))]);

  const written = (name, at, pattern) => H.el("div", {}, heading(name, scored(name, at)), outputs(name, at).map((output) =>
    H.el("div", { class: "output" }, fault(output) || H.el("p", { class: "text" }, marked(output.text ?? "", pattern)),
      DOCUMENTS.exchange(name, at, output, pattern))));

  // A word's pieces are joined, and their attributions summed.
  const words = ({ tokens = [], attributions }) => tokens.reduce((found, token, at) => {
    const last = found.at(-1);
    if (last && token.startsWith("##") && token.length > 2) [last.word, last.value] = [last.word + token.slice(2), last.value + attributions[at]];
    else found.push({ word: token, value: attributions[at] });
    return found;
  }, []);

  const attributed = (name, at) => {
    const [output] = outputs(name, at), own = words(output), most = d3.max(own, ({ value }) => Math.abs(value)) || 1;
    const explains = output.explained != null && `explains ${RUN.classes[RUN.labels.indexOf(output.explained)]}`
      + (output.whole == null ? "" : ` (probability ${score(output.whole)})`);
    return H.el("div", {}, heading(name, explains, scored(name, at), output.flags && `flags: ${output.flags.join(", ")}`),
      fault(output) || H.el("p", { class: "attributed" }, own.map(({ word, value }) => [H.el("span", {
        title: value.toPrecision(3), class: value < -most / 10 && "against",
        style: { "--hue": H.colour(value < 0 ? 1 : 0), "--depth": `${Math.round(65 * Math.sqrt(Math.abs(value) / most))}%` },
      }, word), " "])));
  };

  const body = (at, pattern) => {
    const source = DOCUMENTS.source(at, pattern);
    const extracted = giving("fields").length > 0 && H.el("div", {}, fields(source, at, pattern),
      giving("fields").map((name) => DOCUMENTS.exchanges(name, at, pattern)));
    const prose = giving("text").length > 0 && H.el("div", {}, giving("text").map((name) => written(name, at, pattern)));
    return [
      (extracted || prose) ? H.el("div", { class: "beside sourced" }, source.draw(), H.el("div", {}, extracted, prose))
        : later("The whole text", () => source.draw()),
      giving("attributions").length > 0 && [
        H.key([["counts for the class", H.colour(0)], ["counts against it, and is underlined if strongly", H.colour(1)]]),
        H.el("div", { class: "beside" }, giving("attributions").map((name) => attributed(name, at)))],
    ].flat().filter(Boolean);
  };

  const host = card(byId("answers")), box = controls(host);
  const search = searchBox(box, "Find", () => update());
  const ranked = Object.keys(RUN.graded).filter((name) => RUN.graded[name].items);
  const order = choice(box, "Order", [["", "As in the file"], ...ranked.map((name) => [name, `Worst first for ${name}`])]);
  const view = H.el("div");
  let found = [];
  const restart = pager(host, (page) => {
    const at = found[page];
    view.replaceChildren(...(at == null ? [] : body(at, search.pattern)));
    return at == null ? "No item has those words"
      : `${ids[at]}${gold[at] == null ? "" : `, labelled ${RUN.classes[gold[at]]}`} (${H.count(page + 1)} of ${H.count(found.length)})`;
  });
  host.append(view);

  const update = () => {
    const name = order.value;
    found = d3.range(ids.length).filter((at) => search.finds(() => DOCUMENTS.searchable(at)));
    const sign = name && RUN.metrics[RUN.graded[name].first].higher ? 1 : -1;
    if (name) found = d3.sort(found, (at) => sign * (scoreOf(name, at) ?? NaN));
    restart(found.length);
  };
  watch(order, update);
}
