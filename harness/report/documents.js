// The run's texts and answers, by item. Texts stay unparsed in their blocks until they are needed.
"use strict";
const DOCUMENTS = (() => {
  const cached = (make) => {
    const made = new Map();
    return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
  };
  const { ids, gold, block: size } = RUN.items, block = cached(H.data);
  const row = (file, at) => block(`${file}:${Math.floor(at / size)}`)[at % size];

  // By item, the numbers of the system's outputs: one for each repeat and round of folds.
  const outputsOf = cached((name) => {
    const own = ids.map(() => []);
    RUN.systems[name].item.forEach((item, at) => own[item].push(at));
    return own;
  });
  // By item, the system's answers. A request that failed is no answer, right or wrong.
  const answers = cached((name) =>
    outputsOf(name).map((own) => own.map((at) => RUN.systems[name].said[at]).filter((said) => said !== FAILED)));

  const item = (at) => row("items.jsonl", at), output = (name, at) => row(`${name}/outputs.jsonl`, at);
  const outputs = (name, at) => outputsOf(name)[at].map((number) => output(name, number));
  const searchable = (at) => [ids[at], ...Object.values(item(at).fields)];
  const reply = (output) => output.reply ?? output.details?.reply;
  const text = (at, columns = RUN.text) => columns.map((column) => item(at).fields[column]).filter(Boolean).join("\n\n");
  const prompt = (name, at, { prompt }) => {
    const read = Object.hasOwn(item(at).read ?? {}, name) ? item(at).read[name] : text(at, RUN.systems[name].input ?? undefined);
    return row(`${name}/prompts.jsonl`, prompt).messages.map(([role, pieces]) => [role, pieces.join(read)]);
  };
  const share = (name, at, said = gold[at]) => d3.mean(answers(name)[at], (each) => each === said) ?? NaN;

  // An item's columns. `cite` shows what an answer rests on, and `draw` then marks each such place in the text.
  const source = (at, pattern) => {
    const { fields, lengths } = item(at), places = [], box = H.el("div", { class: "source" });
    const letters = cached((column) => [...fields[column]]); // Offsets count code points.
    const place = ([column, start, end], kind, label, text) => {
      if (lengths && lengths[column] !== letters(column).length) return null;
      const own = { column, start, end, kind, label, nodes: [] }, onclick = () => {
        for (const node of box.querySelectorAll(".current")) node.classList.remove("current");
        for (const node of own.nodes) node.classList.add("current");
        box.scrollTop += own.nodes[0].getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
      };
      places.push(own);
      return H.el("button", { type: "button", class: "place", onclick }, text);
    };
    const cite = ({ citations = {}, evidence = {} }, question, system) => {
      const { quote, spans = [], missing = [] } = Object.hasOwn(citations, question) ? citations[question] : {};
      const label = [system, question].filter(Boolean).join(": "), read = Object.hasOwn(evidence, question) ? evidence[question] : [];
      const links = [...spans.map((span, n) => place(span, "quoted", label, spans[1] ? `Quotation ${n + 1}` : "Show in the text")),
        ...read.map((span, n) => place(span, "read", label, `Passage ${n + 1}`))].filter(Boolean);
      return [quote && H.el("blockquote", { class: "text" }, marked(quote, pattern)),
        missing.map((words) => H.el("p", { class: "missing" }, H.el("span", { class: "badge warn" }, "Not in the text"), " ", words)),
        links.length > 0 && H.el("p", { class: "places" }, links)];
    };
    // Places may overlap, so the text is cut at every edge.
    const pieces = (column) => {
      const own = places.filter((one) => one.column === column);
      if (!own.length) return marked(fields[column], pattern);
      const edges = d3.sort(new Set([0, letters(column).length, ...own.flatMap(({ start, end }) => [start, end])]));
      return d3.pairs(edges, (from, to) => {
        const over = own.filter(({ start, end }) => start <= from && to <= end), words = marked(letters(column).slice(from, to).join(""), pattern);
        if (!over.length) return words;
        const each = (key, between) => [...new Set(over.map((one) => one[key]))].join(between);
        const node = H.el("span", { class: each("kind", " "), title: each("label", "\n") }, words);
        for (const one of over) one.nodes.push(node);
        return node;
      });
    };
    const draw = (...before) => {
      for (const one of places) one.nodes = [];
      const columns = Object.entries(fields).flatMap(([column, value]) => [H.el("p", { class: "eyebrow" }, column),
        H.el("p", { class: "text document" }, value ? pieces(column) : H.el("em", {}, "empty"))]);
      box.replaceChildren(...before.filter(Boolean), ...columns);
      return box;
    };
    return { cite, draw };
  };
  const exchange = (name, at, output, pattern) => [
    output.prompt != null && later("Prompt", () => prompt(name, at, output).map(([role, content]) => [
      H.el("p", { class: "eyebrow" }, role), H.el("pre", {}, content)]), { class: "prompt" }),
    reply(output) != null && later("Reply", () => H.el("pre", {}, marked(reply(output), pattern)), { class: "reply" })];
  const exchanges = (name, at, pattern) => {
    const found = outputs(name, at).flatMap((output) => exchange(name, at, output, pattern)).filter(Boolean);
    return found.length > 0 && later(`What ${name} was sent, and replied`, () => found);
  };
  return { outputsOf, answers, item, output, outputs, searchable, reply, text, share, source, exchange, exchanges };
})();
