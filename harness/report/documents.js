// The run's texts and answers, by item. Texts stay unparsed in their blocks until they are needed.
"use strict";
const DOCUMENTS = (() => {
  const remembered = (make) => {
    const made = new Map();
    return (key) => made.get(key) ?? made.set(key, make(key)).get(key);
  };
  const { ids, gold, block: size } = RUN.items, block = remembered(H.data);
  const row = (file, at) => block(`${file}:${Math.floor(at / size)}`)[at % size];

  // By item, the numbers of the system's outputs: one for each repeat and round of folds.
  const outputsOf = remembered((name) => {
    const own = ids.map(() => []);
    RUN.systems[name].item.forEach((item, at) => own[item].push(at));
    return own;
  });
  // By item, the system's answers. A request that failed is no answer, right or wrong.
  const answers = remembered((name) =>
    outputsOf(name).map((own) => own.map((at) => RUN.systems[name].said[at]).filter((said) => said !== FAILED)));

  const item = (at) => row("items.jsonl", at), output = (name, at) => row(`${name}/outputs.jsonl`, at);
  const reply = (output) => output.reply ?? output.details?.reply;
  const text = (at, columns = RUN.text) => columns.map((column) => item(at).fields[column]).filter(Boolean).join("\n\n");
  const prompt = (name, at, { prompt }) => {
    const read = Object.hasOwn(item(at).read ?? {}, name) ? item(at).read[name] : text(at, RUN.systems[name].input ?? undefined);
    return row(`${name}/prompts.jsonl`, prompt).messages.map(([role, pieces]) => [role, pieces.join(read)]);
  };
  const share = (name, at, said = gold[at]) => d3.mean(answers(name)[at], (each) => each === said) ?? NaN;

  const columns = (at, pattern) => Object.entries(item(at).fields).map(([column, value]) => [
    H.el("p", { class: "eyebrow" }, column),
    H.el("p", { class: "text document" }, value ? marked(value, pattern) : H.el("em", {}, "empty"))]);
  const exchange = (name, at, output, pattern) => [
    output.prompt != null && later("Prompt", () => prompt(name, at, output).map(([role, content]) => [
      H.el("p", { class: "eyebrow" }, role), H.el("pre", {}, content)]), { class: "prompt" }),
    reply(output) != null && later("Reply", () => H.el("pre", {}, marked(reply(output), pattern)), { class: "reply" })];
  return { outputsOf, answers, item, output, reply, text, share, columns, exchange };
})();
