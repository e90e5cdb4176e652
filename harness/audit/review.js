// The review app: choose with a key or a click, and save with Enter. It moves on only when the server has the answer.
"use strict";
{
  const { labels, asks } = H.data();
  const $ = (id) => document.getElementById(id);
  const KEYS = 9;
  let state = { document: null, last: null }, chosen = [], active = 0, busy = false;

  const matching = () => {
    const words = $("find").value.toLowerCase().split(/\s+/);
    const whole = (label) => label.toLowerCase() === words.join(" ").trim();
    const found = labels.filter((label) => words.every((word) => label.toLowerCase().includes(word)));
    return found.sort((a, b) => whole(b) - whole(a));
  };
  const undecided = () => ["unsure", "skipped"].includes(chosen[0]);
  const complete = () => state.document !== null && asks.every((_, at) => chosen[at] !== undefined);

  // Buttons are made only when the list changes, so that one which has the focus keeps it.
  const listLabels = () => $("asks").replaceChildren(...asks.map((ask, at) => H.el("div", { role: "group", "aria-label": ask },
    asks.length > 1 && H.el("h3", {}, ask),
    H.el("div", { class: "labels" }, matching().map((label, place) => H.el(
      "button", { type: "button", value: label, onclick: () => choose(label, at) },
      place < KEYS && [H.el("kbd", { "aria-hidden": "true" }, String(place + 1)), " "], label))))));

  const mark = () => {
    [...$("asks").children].forEach((group, at) => {
      group.classList.toggle("active", at === active);
      for (const button of group.querySelectorAll("button")) button.ariaPressed = button.value === chosen[at];
    });
    for (const word of ["unsure", "skipped"]) $(word).ariaPressed = chosen[0] === word;
    $("save").disabled = busy || !complete();
    $("undo").disabled = busy || state.last === null;
  };

  const choose = (label, at = active) => {
    if (undecided()) chosen = [];
    chosen[at] = label;
    active = (at + 1) % asks.length;
    mark();
    const pressed = $("asks").querySelector("[aria-pressed=true]"), list = pressed?.parentElement;
    if (pressed) list.scrollTop = pressed.offsetTop - list.offsetTop - list.clientHeight / 2;
  };

  const show = (next) => {
    state = next;
    const shown = state.document, undone = state.undone?.document === shown?.number ? state.undone : null;
    [chosen, active, $("note").value, $("find").value] = [undone?.labels ?? [], 0, undone?.note ?? "", ""];
    $("number").textContent = shown ? `Document ${shown.number}` : "";
    $("panes").replaceChildren(...(shown?.panes ?? []).map(([heading, text]) =>
      H.el("section", {}, heading ? H.el("h3", {}, heading) : null, H.el("p", { class: "text" }, text))));
    $("readings").hidden = !shown?.readings.length;
    $("readings").lastChild.replaceChildren(...(shown?.readings ?? []).map((reading) => H.el("li", {}, reading)));
    [$("form").hidden, $("finished").hidden] = [!shown, Boolean(shown)];
    [$("progress").max, $("progress").value] = [state.done + state.left || 1, state.done];
    $("tally").textContent = `${H.count(state.done)} done, ${H.count(state.left)} left`;
    listLabels();
    document.activeElement?.blur();
    scrollTo(0, 0);
  };

  const send = async (path, body, confirmation = "") => {
    if (busy) return;
    busy = true;
    mark();
    try {
      const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
      const response = await fetch(path, options).catch(() => {
        throw new Error("The server does not answer. Try again when it is back; your earlier answers are safe.");
      });
      if (!response.ok) throw new Error(await response.text());
      show(await response.json());
      [$("trouble").hidden, $("saved").textContent] = [true, confirmation];
    } catch (error) {
      [$("trouble").hidden, $("saved").textContent] = [false, ""];
      $("trouble").textContent = (body ? "Not saved. " : "") + error.message;
    }
    busy = false;
    mark();
  };

  const save = () => complete() && send(
    "answer", { document: state.document.number, labels: chosen, note: $("note").value.toWellFormed?.() ?? $("note").value },
    `Saved document ${state.document.number}: ${undecided() ? chosen[0] : chosen.join(" and ")}.`);
  const undo = () => state.last !== null && send("undo", { document: state.last }, `Took back your answer to document ${state.last}.`);
  const leave = (word) => () => {
    [chosen, active] = [asks.map(() => word), 0];
    mark();
  };
  const move = (step) => () => {
    const found = matching(), at = found.indexOf(chosen[0]);
    if (found.length) choose(found.at(at < 0 ? Math.min(step, 0) : (at + step) % found.length), 0);
  };
  const focus = (id) => () => $(id).focus();

  const ANYWHERE = { enter: save, escape: () => document.activeElement.blur() };
  const IN_FINDER = { ...ANYWHERE, arrowdown: move(1), arrowup: move(-1) };
  const ON_PAGE = { ...ANYWHERE, u: leave("unsure"), s: leave("skipped"), z: undo, n: focus("note"), f: focus("find"), "/": focus("find") };
  for (let place = 0; place < KEYS; place++) ON_PAGE[place + 1] = () => place < matching().length && choose(matching()[place]);

  addEventListener("keydown", (event) => {
    const { target } = event, key = event.key.toLowerCase();
    const action = (target === $("note") ? ANYWHERE : target === $("find") ? IN_FINDER : ON_PAGE)[key];
    const presses = key === "enter" && (event.shiftKey || (target.matches("button, a") && target.ariaPressed !== "true"));
    if (!action || presses || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat && !busy) action();
  });
  // After a click, Enter has to save, and not press that button again.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  $("find").addEventListener("input", () => {
    listLabels();
    chosen = $("find").value.trim() ? matching().slice(0, 1) : [];
    mark();
  });
  for (const [id, action] of Object.entries({ save, undo, unsure: ON_PAGE.u, skipped: ON_PAGE.s })) $(id).onclick = action;
  $("finder").hidden = labels.length <= KEYS;
  send("state");
}
