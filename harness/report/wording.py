"""The report's first screen in plain words: what each metric means, and which warnings go with the answer."""

import json
from collections.abc import Iterable
from typing import Any

from harness.core.errors import InputError
from harness.core.labels import NEGATIVE, POSITIVE
from harness.core.result import Confusion, Result, SystemResult
from harness.metrics import find_metric

GLOSSARY = {
    "mcc": (
        "MCC",
        "The Matthews correlation between answers and labels: 1 is perfect, and 0 is no better than chance.",
    ),
    "accuracy": ("Accuracy", "The share of items answered rightly."),
    "sensitivity": ("Sensitivity", "The share of positive items that are found. It is also called recall."),
    "specificity": ("Specificity", "The share of negative items that are cleared."),
    "precision": ("Precision", "Of the items called positive, the share that are: the positive predictive value."),
    "nnr": ("NNR", "The number needed to read: items called positive for each one that is."),
    "f1": ("F1", "The harmonic mean of sensitivity and precision: 1 is perfect."),
    "macro-f1": ("Macro F1", "The mean of each class's F1, so that rare classes count as much as common ones."),
    "wss": ("WSS", "Work saved over sampling: the reading saved, against finding as many positives in random order."),
    "auroc": ("AUROC", "The chance that a positive item outscores a negative one: 1 is perfect, and 0.5 is chance."),
    "average-precision": ("Average precision", "Precision, averaged over each positive item in order of score."),
    "brier": ("Brier score", "The mean squared error of the probabilities: 0 is perfect."),
}


def metric_words(name: str) -> dict[str, Any]:
    """A metric's label and meaning. One from another package has only its name."""
    whole, _, of_class = name.partition("/")
    base, at, setting = whole.partition("@")
    label, meaning = GLOSSARY.get(base, (base, ""))
    if base == "wss" and setting:
        meaning += f" Items are read in order of score until {setting}% of the positives are found."
    if of_class:
        meaning += f" Here {of_class} is positive, and every other class negative."
    try:
        higher = find_metric(name).higher_is_better
    except ValueError:
        raise InputError(f"This run used the metric '{name}'. Install the package that supplies it.") from None
    return {
        "label": f"{label}{at}{setting}" + (f" for {of_class}" if of_class else ""),
        "meaning": f"{meaning} {'Higher' if higher else 'Lower'} is better.".strip(),
        "higher": higher,
    }


def context(result: Result) -> dict[str, Any]:
    """What the template needs of the result alone."""
    metrics = {name: metric_words(name) for name in result.metrics}
    ranked = {name: _ranked(result, name, words["higher"]) for name, words in metrics.items()}
    leaders = ranked[result.metrics[0]]
    systems = {name: result.systems[name] for name in (*leaders, *result.systems)}
    plain = {NEGATIVE: "negative", POSITIVE: "positive"} if result.positive else {}
    about_metrics = (
        (name, f"{metrics[metric]['label']}: {estimate.note}")
        for name, system in systems.items()
        for metric, estimate in system.metrics.items()
        if estimate.note
    )
    about_systems = ((name, line) for name, system in systems.items() for line in system.warnings)
    leader = leaders[0] if leaders and result.complete else None
    matrix = systems[leader].confusion if leader else None
    return {
        "title": f"{result.card}: evaluation report",
        "result": result,
        "systems": systems,
        "leader": leader,
        "in_numbers": _in_numbers(matrix, bool(result.positive)) if matrix else [],
        "best": {name: systems[own[0]].metrics[name].value if own[1:] else None for name, own in ranked.items()},
        "metrics": metrics,
        "classes": [plain.get(name, name) for name in result.classes],
        "warnings": [*result.warnings, *_grouped(about_systems)],
        "metric_notes": _grouped(about_metrics),
        "facts": {name: _facts(system) for name, system in systems.items()},
    }


def threshold(system: SystemResult) -> float | None:
    """The one threshold that a system used, if it was given or fitted one."""
    fitted = {one.threshold for one in system.fitted} - {None}
    return fitted.pop() if len(fitted) == 1 else system.settings.get("threshold", {}).get("at")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _ranked(result: Result, metric: str, higher: bool) -> list[str]:
    estimates = {name: system.metrics.get(metric) for name, system in result.systems.items()}
    values = {name: one.value for name, one in estimates.items() if one and one.value is not None}
    return sorted(values, key=values.__getitem__, reverse=higher)


def _in_numbers(matrix: Confusion, binary: bool) -> list[tuple[str, float, float, str]]:
    """A heading, so many of so many, and a remark."""
    right = [row[at] for at, row in enumerate(matrix.counts)]
    sizes = [round(sum(row) + lost) for row, lost in zip(matrix.counts, matrix.unreadable, strict=True)]

    def tile(heading: str, part: float, whole: float, rest: str) -> tuple[str, float, float, str]:
        return heading, part, whole, f"{round(whole - part, 1):,.10g} {rest}"

    if binary:
        return [
            tile("Positive items found", right[1], sizes[1], "missed"),
            tile("Negative items cleared", right[0], sizes[0], "not cleared"),
        ]
    worst = max(range(len(sizes)), key=lambda at: sizes[at] - right[at])
    tiles = [tile("Items answered rightly", sum(right), sum(sizes), "wrong")]
    if right[worst] < sizes[worst]:
        tiles.append(
            tile(f"Right on {matrix.classes[worst]}", right[worst], sizes[worst], "wrong, the most of any class")
        )
    return tiles


def _grouped(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Each note once, after all the systems that it is about."""
    names: dict[str, list[str]] = {}
    for name, note in notes:
        names.setdefault(note, []).append(name)
    return [f"{', '.join(own)}: {note}" for note, own in names.items()]


def _facts(system: SystemResult) -> list[tuple[str, str]]:
    fitted = [
        ("fitted" if one.fold is None else f"fitted in fold {one.fold}", one.model_dump(exclude_none=True))
        for one in system.fitted
    ]
    facts = [*system.settings.items(), *((f"provenance: {k}", v) for k, v in system.provenance.items()), *fitted]
    return [(name, as_text(value)) for name, value in (*facts, ("system hash", system.hash)) if value not in ({}, [])]
