// ROC, precision–recall, calibration and recall-against-work curves, and the threshold slider.
"use strict";
if (byId("curves")) {
  const section = byId("curves"), scored = RUN.classifiers.filter((name) => RUN.systems[name].curves);
  const DASHES = [null, "7 3", "2 3"], DIAGONAL = [[0, 0], [1, 1]];
  const style = (name) => {
    const at = scored.indexOf(name);
    return { stroke: H.colour(at), strokeWidth: 2, strokeDasharray: DASHES[Math.floor(at / 7) % 3] };
  };
  const share = (label) => ({ domain: [0, 1], label, ticks: 5, grid: true, labelAnchor: "center", labelArrow: "none" });
  const recall = (values) => values.map((value, at) => [value, (at + 1) / values.length]);

  const CURVES = {
    roc: {
      heading: "ROC curve", x: "1 − specificity", y: "Sensitivity", metric: "auroc", diagonal: true,
      lede: "Positives found against false alarms, over every threshold. Nearer the top left is better.",
      points: (view) => view.false_positives && [[0, 0], ...recall(view.false_positives), [1, 1]],
    },
    "precision-recall": {
      heading: "Precision and recall", x: "Sensitivity (recall)", y: "Precision",
      metric: "average-precision", curve: "step-before",
      lede: "How many of the items called positive are so, as more positives are found. Higher is better.",
      points: (view) => view.precision && [[0, view.precision[0]], ...recall(view.precision).map(([y, x]) => [x, y])],
    },
    "recall-work": {
      heading: "Recall against work", x: "Share of items read, highest score first", y: "Sensitivity (recall)",
      metric: "wss@95", diagonal: true,
      lede: "How much must be read to find the positives. The diagonal is reading in random order.",
      points: (view) => view.read && [[0, 0], ...recall(view.read), [1, 1]],
    },
    calibration: {
      heading: "Calibration", x: "Score", y: "Observed share", metric: "brier", diagonal: true,
      lede: "Whether a score of 0.8 means 80%. Scores are in ten bins, with 95% confidence intervals; the diagonal is ideal.",
      manyClasses: " The mean over classes uses each item's highest score.",
      points: (view) => view.calibration.map((bin) => [bin.score, bin.value]),
      more: (view, { stroke }) => [
        Plot.ruleX(view.calibration, { x: "score", y1: "low", y2: "high", stroke, strokeOpacity: 0.35, strokeWidth: 2 }),
        Plot.dot(view.calibration, { x: "score", y: "value", fill: stroke, r: 3.5, title: (bin) => `${H.count(bin.n)} items` }),
      ],
    },
  };

  // The legend is drawn in the figure, because it shows dashes as well as colours.
  const draw = ({ x, y, points, more, curve, diagonal, metric }, views, width) => {
    const drawn = views.filter(([, view]) => points(view));
    const legend = H.labels(drawn.map(([name, view]) =>
      name + (metric in view ? `, ${view.titles[metric]} ${H.number(view[metric])}` : "")), width - 80);
    const step = legend.height + 4, marginBottom = 54 + step * drawn.length;
    const entry = (at) => ({ frameAnchor: "bottom-left", lineAnchor: "top", dy: 54 + step * at });
    return H.plot({
      width, height: Math.min(width * 0.8, 340) + marginBottom, marginBottom: marginBottom + 6, marginLeft: 52, marginTop: 10,
      x: { ...share(x), labelOffset: 38 }, y: share(y),
      marks: [
        diagonal ? Plot.line(DIAGONAL, { stroke: "var(--quiet)", strokeDasharray: "4 3", strokeWidth: 1 }) : null,
        drawn.map(([name, view], at) => [
          more?.(view, style(name)),
          Plot.line(points(view), { ...style(name), curve, ariaDescription: name }),
          Plot.text([at < 7 ? "━━" : "╍╍"], { ...entry(at), fill: style(name).stroke }),
          Plot.text([legend.text(at)], { ...entry(at), dx: 24 }),
        ]),
      ],
    });
  };

  const box = controls(section), grid = add(section, "div", { class: "grid" });
  const classes = RUN.systems[scored[0]].curves.map((view, at) => [at, RUN.classes[view.class] ?? "Mean over classes"]);
  const ofClass = choice(box, "One class against the rest", classes);
  const ticks = scored.map((name, at) => H.el("input", { type: "checkbox", value: name, "aria-label": name, checked: at < 4 }));
  add(box, "fieldset", { hidden: scored.length < 2 }, H.el("legend", {}, "Systems"),
    ticks.map((tick) => H.el("label", {}, tick, ` ${tick.value}`)));
  const views = () => ticks.filter((tick) => tick.checked).map(({ value }) => [value, RUN.systems[value].curves[ofClass.value]]);
  for (const [name, kind] of Object.entries(CURVES)) {
    const lede = kind.lede + ((!RUN.binary && kind.manyClasses) || "");
    box.addEventListener("change", H.figure(card(grid, kind.heading, lede), name, (width) => draw(kind, views(), width),
      () => ({ title: kind.heading + (RUN.binary ? "" : `: ${classes[ofClass.value][1]}`) })));
  }

  if (RUN.binary) {
    const strict = scored.filter((name) => RUN.systems[name].thresholds.above);
    const host = card(section, "Try a threshold", `An item is called positive if its score reaches the threshold${
      strict.length ? ` (for ${strict.join(", ")}, exceeds it)` : ""}. `
      + "A threshold picked here flatters itself, because these are the test items: fit the one you use on validation items.");
    host.id = "threshold";
    const box = controls(host), system = choice(box, "System", scored), shown = H.el("output");
    const slider = H.el("input", { type: "range", min: 0, "aria-label": "Threshold" });
    const target = H.el("input", { type: "number", min: 0, max: 100, step: "any", "aria-label": "Target sensitivity" });
    add(box, "label", { class: "target" }, "Target sensitivity, %", target);
    add(box, "label", { class: "wide" }, H.el("span", {}, "Threshold: ", shown), slider);
    const remark = add(host, "p", { class: "lede", role: "status" });
    const tiles = add(host, "dl", { class: "tiles", "aria-live": "polite" });
    const stops = () => RUN.systems[system.value].thresholds;
    const redraw = H.figure(host, "threshold", (width) => {
      const { at, sensitivity, read } = stops(), line = (values, colour) => Plot.line(values.map((y, i) => [i, y]),
        { stroke: H.colour(colour), strokeWidth: 2, strokeDasharray: DASHES[colour] });
      return H.plot({
        width, height: 230, marginLeft: 44, marginTop: 10, marginRight: 24, y: { ...share(null), tickFormat: "%" },
        x: {
          ...share("Threshold, in the slider's steps"), domain: [0, at.length - 1], tickFormat: (i) => (at[i] == null ? "own" : score(at[i])),
          ticks: d3.quantize(d3.interpolateRound(0, at.length - 1), width < 560 ? 3 : 7),
        },
        marks: [line(sensitivity, 0), line(read.map((value) => 1 - value), 1), Plot.ruleX([slider.valueAsNumber])],
      });
    }, () => ({
      title: `${system.value} at each threshold. The upright line is at ${shown.value}.`,
      key: [["sensitivity", H.colour(0)], ["need no reading (dashed)", H.colour(1)]],
    }));
    const move = (to, said = "") => {
      const all = stops(), of = (name) => all[name]?.[to], { negatives } = all;
      slider.value = to;
      shown.value = slider.ariaValueText = `${of("at") ?? "its own answers"}${to === all.start ? ", as in this run" : ""}`;
      remark.textContent = said || (of("at") == null ? "No single threshold gives this run's answers, as when each fold fits its own." : "");
      tiles.replaceChildren(
        H.tile("Sensitivity", H.percent(of("sensitivity")), [H.interval(of("low"), of("high"), H.percent), H.el("br"),
          `${H.count(all.positives - of("found"))} of ${H.count(all.positives)} positives missed`]),
        H.tile("Need no reading", H.percent(1 - of("read")), "of all items are called negative"),
        H.tile("Work saved (WSS)", H.percent(of("wss")), "beyond reading in random order"),
        H.tile("Specificity", H.percent(of("specificity")), `${H.count(of("alarms"))} of ${H.count(negatives)} negatives flagged`),
        H.tile("Precision", H.percent(of("precision")), "of flagged items are positive"));
      redraw();
    };
    // The highest threshold that reaches the target, which leaves the least to read.
    const aim = () => {
      const { at, sensitivity, start } = stops();
      const to = at.findLastIndex((cut, i) => cut != null && 100 * sensitivity[i] >= target.valueAsNumber - 1e-9);
      move(to < 0 ? start : to, to < 0 && target.value && `No threshold reaches a sensitivity of ${target.value}%.`);
    };
    target.addEventListener("input", aim);
    slider.addEventListener("input", () => {
      target.value = "";
      move(slider.valueAsNumber);
    });
    watch(system, () => {
      slider.max = stops().at.length - 1;
      aim();
    });
  }
}
