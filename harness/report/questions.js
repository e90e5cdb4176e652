// Several questions: each one's scores, the judgements as figures, and each article beside the answers that cite it.
"use strict";
const showItems = (() => {
  const { asked, commonest, usual, figures } = RUN.questions, NAMES = Object.keys(asked), { ids } = RUN.items;
  const COMMONEST = "commonest answer", own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

  const byQuestion = (host) => {
    const scores = [...RUN.shown.map((name) => [name, RUN.systems[name].metrics]), [COMMONEST, commonest?.metrics ?? {}]];
    const part = (metric, question) => metric.replace(/\/|$/, (slash) => `/${question}${slash}`);
    const fitting = (metric) => NAMES.filter((question) => scores.some(([, all]) => all[part(metric, question)]));
    const offered = Object.entries(RUN.metrics).filter(([metric]) => fitting(metric).length);
    if (!offered.length) return add(host, "p", { class: "lede" }, "None of the card's metrics has a score for each question.");
    const box = controls(host), view = add(host, "div"), metric = choice(box, "Metric", offered.map(([name, words]) => [name, words.label]));
    watch(box, () => {
      const of = (all, question) => all[part(metric.value, question)], questions = fitting(metric.value);
      const scored = scores.filter(([, all]) => questions.some((question) => of(all, question)));
      view.replaceChildren(H.table(`${metric.value}-by-question`, ["Question", "Its commonest answer"], scored.map(([name]) => name),
        questions.map((question) => [H.el("span", { title: asked[question] }, question), own(usual, question) ?? "–",
          ...scored.map(([, all]) => H.estimate(of(all, question) ?? {}))])));
      for (const [name, all] of scored) {
        for (const [note, which] of d3.group(questions, (question) => of(all, question)?.note)) {
          if (note) add(view, "p", { class: "lede" }, `${name}, on ${which.join(", ")}: ${note}`);
        }
      }
    });
  };

  const judgements = (host) => {
    const grid = add(host, "div", { class: "beside" });
    for (const [name, { summary, lights }] of Object.entries(figures)) {
      const save = (file, svg) => () => H.download(`${file}-${name}.svg`, svg, "image/svg+xml");
      add(grid, "div", {}, H.el("h4", {}, name),
        H.el("img", { src: `data:image/svg+xml,${encodeURIComponent(summary)}`, alt: `The share of studies with each judgement, by ${name}` }),
        H.exports(`the judgements of ${name}`, { Summary: save("summary", summary), "Traffic lights": save("traffic-lights", lights) }));
    }
  };

  const { outputs } = DOCUMENTS;
  const stated = (text) => text || H.el("em", {}, "none");

  const answers = (source, at, name, question) => {
    const all = outputs(name, at), key = (output) => JSON.stringify([output.answers[question], own(output.citations, question)]);
    return d3.groups(all, key).map(([, [output, ...more]]) => {
      const { said, right, fault, rationale } = output.answers[question];
      const [tone, sign] = right == null ? ["", ""] : right ? ["good", "✓ "] : ["bad", "✗ "];
      return H.el("div", { class: "answered" }, H.el("strong", {}, name), " ",
        H.el("span", { class: `badge ${tone}` }, sign, fault ?? stated(said)), all.length > 1 && H.el("small", {}, ` ×${more.length + 1}`),
        source.cite(output, question, name), rationale && H.el("p", { class: "text muted" }, rationale));
    });
  };

  const body = (at, systems, questions, pattern) => {
    const source = DOCUMENTS.source(at, pattern), gold = DOCUMENTS.item(at).answers ?? {};
    const given = questions.map((question) => [
      H.el("h4", {}, question, " ", H.el("small", {}, asked[question])),
      H.el("div", { class: "answered" }, H.el("strong", {}, "Reviewers"), " ",
        Object.hasOwn(gold, question) ? H.el("span", { class: "badge" }, stated(gold[question])) : H.el("em", { class: "muted" }, "left out")),
      systems.map((name) => answers(source, at, name, question))]);
    const exchanges = systems.map((name) => DOCUMENTS.exchanges(name, at, pattern));
    return H.el("div", { class: "beside sourced" }, source.draw(), H.el("div", {}, given, exchanges));
  };

  const articles = (host) => {
    const box = controls(host), search = searchBox(box, "Find", () => update()), view = H.el("div");
    const system = choice(box, "System", RUN.shown[1] ? [["", "All"], ...RUN.shown] : [""]);
    const question = choice(box, "Question", NAMES[1] ? [["", "All"], ...NAMES] : [""]);
    const tests = {
      "": ["Every item", () => true],
      wrong: ["Disagreements", (output, name) => output.answers[name].right === false],
      missing: ["Not in the text", (output, name) => own(output.citations, name)?.missing.length > 0],
      unreadable: ["Unreadable answers", (output, name) => output.answers[name].fault],
    };
    const show = choice(box, "Show", Object.entries(tests).map(([value, [text]]) => [value, text]));
    // A cell of a confusion matrix: the reviewers' answer and the system's.
    const cell = add(box, "input", { type: "hidden", "aria-label": "Cell" });
    const clear = add(box, "button", { type: "button", onclick: () => { cell.value = ""; cell.dispatchEvent(new Event("change", { bubbles: true })); } });
    const chosen = () => [system.value ? [system.value] : RUN.shown, question.value ? [question.value] : NAMES];
    let found = [];
    const restart = pager(host, (page) => {
      const at = found[page];
      view.replaceChildren(...(at == null ? [] : [body(at, ...chosen(), search.pattern)]));
      return at == null ? "No item matches" : `${ids[at]} (${H.count(page + 1)} of ${H.count(found.length)})`;
    });
    host.append(view);
    const update = () => {
      const [systems, questions] = chosen(), [gold, said] = cell.value.split("\n"), test = tests[show.value][1];
      const inCell = (at, { answers }, name) => !cell.value
        || (own(DOCUMENTS.item(at).answers, name) === gold && answers[name].right != null && (answers[name].said ?? "") === said);
      const wanted = (at) => (!show.value && !cell.value) || systems.some((name) =>
        outputs(name, at).some((output) => questions.some((one) => test(output, one) && inCell(at, output, one))));
      Object.assign(clear, { hidden: !cell.value, textContent: `Reviewers ${gold}, system ${said || "unreadable"} ✕` });
      found = d3.range(ids.length).filter((at) => wanted(at) && search.finds(() => DOCUMENTS.searchable(at)));
      restart(found.length);
    };
    watch(box, update);
    return (event, wanted) => {
      event.preventDefault();
      [system.value, question.value, show.value] = [RUN.shown[1] ? wanted.system : "", NAMES[1] ? wanted.question : "", ""];
      cell.value = wanted.whole ? `${wanted.classes[wanted.gold]}\n${wanted.classes[wanted.said] ?? ""}` : "";
      search.set("");
      VIEW.go("articles");
    };
  };

  byQuestion(byId("by-question"));
  if (byId("judgements")) judgements(byId("judgements"));
  return articles(card(byId("articles")));
})();
