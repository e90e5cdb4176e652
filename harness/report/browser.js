// The item browser. Only one page of items is ever in the document.
"use strict";

// One item: a line to scan, which opens to its text and to each system's answers.
const ITEM = (() => {
  const { ids, gold } = RUN.items;
  const named = (said) => RUN.classes[said] ?? (said === FAILED ? "no answer yet" : "unreadable");

  const tally = (name, at) => {
    const answers = DOCUMENTS.answers(name)[at], counts = d3.rollups(answers, (same) => same.length, (said) => said);
    return answers.length ? counts.map(([said, n]) => [said, named(said) + (answers.length > 1 ? ` ×${n}` : "")])
      : [[FAILED, named(FAILED)]];
  };
  const badge = (said, at, text = named(said)) => (said === FAILED ? H.el("span", { class: "badge" }, text)
    : H.el("span", { class: `badge ${said === gold[at] ? "good" : "bad"}` }, said === gold[at] ? "✓ " : "✗ ", text));
  const badges = (name, at) => tally(name, at).map(([said, text]) => badge(said, at, text));

  // What the reply gives as its reasons. This is for reading only: the answer was parsed when the run was scored.
  const fold = (key) => key.toLowerCase().replace(/[\s_-]/g, "");
  const entry = (object, ...keys) => Object.entries(object ?? {}).find(([key]) => keys.includes(fold(key)))?.[1];
  const reason = (object) => {
    const found = entry(object, "justification", "rationale", "reason", "reasoning", "explanation");
    return typeof found === "string" ? found : null;
  };
  const parsed = (reply) => {
    const after = reply.split(/<\/(?:think|thinking|reasoning)>/i).at(-1);
    try {
      return JSON.parse(after.slice(after.indexOf("{"), after.lastIndexOf("}") + 1));
    } catch {
      return null;
    }
  };

  const answer = (source, name, at, number, several, pattern) => {
    const output = DOCUMENTS.output(name, number), reply = DOCUMENTS.reply(output), json = reply && parsed(reply);
    const { ratings = {}, verdict, votes } = output.details ?? {}, system = RUN.systems[name];
    const remarks = [
      output.fold != null && `fold ${output.fold}`,
      several && `repeat ${(output.repeat ?? 0) + 1}`,
      output.score != null && `score ${score(output.score)}`,
      ...(output.scores ?? []).map(([label, value]) => `${label} ${score(value)}`),
      output.status && `${output.status}: ${output.reason}`,
      votes && `votes: ${votes.map((label) => named(RUN.labels.indexOf(label))).join(", ")}`,
      output.flags && `flags: ${output.flags.join(", ")}`,
      system.contradicts.includes(number) && `its verdict, ${named(RUN.labels.indexOf(verdict))}, contradicts its ratings`,
    ];
    const tone = { met: "good", unmet: "bad" }, criteria = entry(json, "criteria");
    return H.el("div", { class: "output" },
      H.el("p", {}, H.el("strong", {}, name), " ", badge(system.said[number], at), " ",
        H.el("small", {}, remarks.filter(Boolean).join(" · "))),
      reason(json) && H.el("blockquote", { class: "text" }, marked(reason(json), pattern)),
      source.cite(output, "", name),
      Object.keys(ratings).length > 0 && H.el("dl", { class: "facts" }, Object.entries(ratings).map(([key, rating]) => [
        H.el("dt", {}, key),
        H.el("dd", {}, H.el("span", { class: `badge ${tone[rating] ?? ""}` }, rating), " ",
          reason(entry(criteria, fold(key))), source.cite(output, key, name))])),
      DOCUMENTS.exchange(name, at, output, pattern));
  };

  const body = (at, first, pattern) => {
    const { slices = {}, group } = DOCUMENTS.item(at), source = DOCUMENTS.source(at, pattern);
    const about = () => facts.length > 0 && H.el("p", { class: "muted" }, facts.join(" · "));
    const facts = [...Object.entries(slices), ...(group ? [["group", group]] : [])].map((pair) => pair.join(": "));
    const answers = (name) => {
      const own = DOCUMENTS.outputsOf(name)[at], several = DOCUMENTS.outputs(name, at).some((output) => output.repeat);
      const [one, ...rest] = own.map((number) => () => answer(source, name, at, number, several, pattern));
      return [one(), rest.length > 0 && later(`${rest.length} more from ${name}`, () => {
        const made = rest.map((make) => make());
        source.draw(about());
        return made;
      })];
    };
    const given = H.el("div", {}, [...new Set([...first, ...RUN.classifiers])].map(answers));
    return H.el("div", { class: "opened sourced" }, source.draw(about()), given);
  };

  const line = (at, systems, pattern) => {
    const text = DOCUMENTS.text(at), start = pattern ? Math.max(0, text.search(pattern) - 60) : 0;
    const snippet = (start ? "…" : "") + text.slice(start, start + 260).replaceAll("\n\n", " — ");
    const column = (name, content) => H.el("span", {}, H.el("small", {}, name), content);
    return later([
      H.el("span", { class: "snippet" }, H.el("code", {}, ids[at]), " ", marked(snippet, pattern)),
      column("True label", H.el("span", { class: "badge" }, named(gold[at]))),
      systems.map((name) => column(name, badges(name, at))),
    ], () => body(at, systems, pattern), { class: "item", "data-id": ids[at] });
  };
  return { line, named, tally };
})();

// The search, the filters and the pages.
const showItems = (() => {
  const PAGE = 20, { ids, gold } = RUN.items, { answers, share } = DOCUMENTS;
  const among = (name, kind) => {
    const items = new Set(RUN.systems[name][kind].map((output) => RUN.systems[name].item[output]));
    return (at) => items.has(at);
  };
  const any = (kind) => RUN.classifiers.some((name) => RUN.systems[name][kind].length), several = RUN.classifiers.length > 1;
  // With repeats, two systems disagree if they give any answer in different shares.
  const disagree = (a, b) => (at) => answers(a)[at].some((said) => Math.abs(share(a, at, said) - share(b, at, said)) > 1e-9);
  // Each has its text, whether this run offers it, and from the two systems, its test of an item.
  const FILTERS = {
    all: ["All items", true, () => () => true],
    errors: ["Its errors", true, (a) => (at) => share(a, at) < 1],
    unreadable: ["Its unreadable answers", true, (a) => (at) => answers(a)[at].includes(UNREADABLE)],
    disagree: ["The two disagree", several, disagree],
    better: ["It is right, the other wrong", several, (a, b) => (at) => share(a, at) > share(b, at)],
    worse: ["It is wrong, the other right", several, (a, b) => (at) => share(a, at) < share(b, at)],
    hard: ["Every system is wrong", several, () => (at) => RUN.classifiers.every((name) => share(name, at) === 0)],
    contradicts: ["Its verdict contradicts its ratings", RUN.classifiers.some((name) => RUN.systems[name].criteria),
      (a) => among(a, "contradicts")],
    flagged: ["Flagged, such as truncated or empty", any("flagged"), (a) => among(a, "flagged")],
  };

  const host = card(byId("items")), form = add(host, "div", { role: "search" }), top = controls(form), more = controls(form);
  const search = searchBox(top, "Search", () => update());
  const replies = RUN.classifiers.some((name) => RUN.systems[name].replies), classes = [...RUN.classes.entries()];
  const parts = RUN.slices.flatMap(({ column, names }) =>
    names.map((name, at) => [JSON.stringify([column, at]), `${column}: ${name}`]));
  const chosen = {
    where: choice(top, "In", [["documents", "Documents"], ...(replies ? [["replies", "Its replies"]] : [])]),
    system: choice(top, "System", RUN.classifiers),
    other: choice(top, "Other system", several ? RUN.classifiers : []),
    show: choice(more, "Show", Object.entries(FILTERS).filter(([, [, offered]]) => offered).map(([key, [text]]) => [key, text])),
    gold: choice(more, "True label", [["", "Any"], ...classes]),
    said: choice(more, "Its answer", [["", "Any"], ...classes, [UNREADABLE, "unreadable"]]),
    slice: choice(more, "Slice", [["", "Any"], ...parts]),
  };
  const list = H.el("div", { class: "items" }), remark = H.el("p", { class: "lede repeats" });
  let found = [];
  const pair = () => (several ? [chosen.system.value, chosen.other.value] : [chosen.system.value]);

  const restart = pager(host, (page) => {
    const first = page * PAGE, shown = found.slice(first, first + PAGE);
    list.replaceChildren(...shown.map((at) => ITEM.line(at, pair(), search.pattern)));
    return `${H.count(found.length)} of ${H.count(ids.length)} items`
      + (found.length > PAGE ? `, showing ${H.count(first + 1)} to ${H.count(first + shown.length)}` : "");
  });

  // Why a list can be longer than the count that led to it.
  const repeats = (name, said) => {
    const times = d3.max(answers(name), (own) => own.length);
    if (times < 2 || (Number.isNaN(said) && chosen.show.value === "all")) return "";
    const mean = Number.isNaN(said) ? "" : `, here ${H.count(d3.sum(found, (at) => share(name, at, said)))}${RUN.weighted ? " before weighting" : ""}`;
    return `${name} answered each item ${times} times. An item is listed if even one answer fits, but tables count the mean${mean}.`;
  };

  const searched = (at) => (chosen.where.value === "replies"
    ? DOCUMENTS.outputs(chosen.system.value, at).map((output) => DOCUMENTS.reply(output) ?? "")
    : DOCUMENTS.searchable(at));

  const update = () => {
    if (several && chosen.other.value === chosen.system.value) {
      chosen.other.value = RUN.systems[chosen.system.value].verifies ?? RUN.classifiers.find((name) => name !== chosen.system.value);
    }
    for (const option of chosen.other.options) option.disabled = option.value === chosen.system.value;
    const [a, b] = pair(), tests = [FILTERS[chosen.show.value][2](a, b)];
    const [label, said] = [chosen.gold.value, chosen.said.value].map(parseFloat);
    if (label >= 0) tests.push((at) => gold[at] === label);
    if (chosen.said.value) tests.push((at) => answers(a)[at].includes(said));
    if (chosen.slice.value) {
      const [column, part] = JSON.parse(chosen.slice.value), slice = RUN.slices.find((each) => each.column === column);
      tests.push((at) => slice.part[at] === part);
    }
    found = d3.range(ids.length).filter((at) => tests.every((test) => test(at)) && search.finds(() => searched(at)));
    remark.textContent = repeats(a, said);
    restart(Math.ceil(found.length / PAGE));
  };

  const record = (at) => [ids[at], ITEM.named(gold[at]),
    ...RUN.classifiers.map((name) => ITEM.tally(name, at).map(([, text]) => text).join(", "))];
  const CSV = () =>
    H.download(`${RUN.card}-items.csv`, H.csv([["id", "true label", ...RUN.classifiers], ...found.map(record)]), "text/csv");
  host.append(remark, list, H.exports("these items", { CSV }));

  for (const select of Object.values(chosen)) select.addEventListener("change", update);
  update();

  // Other sections lead here with a filter of their own, which replaces the reader's.
  const show = (event, { system, other = chosen.other.value, show = "all", gold = "", said = "", slice }) => {
    event.preventDefault();
    VIEW.go("items");
    const values = { system, other, show, gold, said, slice: slice ? JSON.stringify(slice) : "" };
    for (const [name, value] of Object.entries(values)) chosen[name].value = value;
    search.set("");
  };
  for (const link of document.querySelectorAll("a[data-show]")) link.addEventListener("click", (event) => show(event, link.dataset));
  return show;
})();
