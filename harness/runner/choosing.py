"""A sweep's trials as they are scored on validation items, the choice among them, and what is said of it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.core.errors import InputError, count
from harness.core.items import Labelled, Output, Shape
from harness.core.labels import Task
from harness.core.result import Fitted
from harness.metrics.base import Metric, finite
from harness.runner.scoring import Gold, Key
from harness.runner.variants import in_words
from harness.systems.sweep import Trial


@dataclass(frozen=True)
class Scored:
    value: float | None
    note: str | None = None
    """Why it has no value."""
    unfinished: bool = False
    """Some of its answers could not be had, so no choice can be made yet."""


@dataclass(frozen=True)
class Choice:
    trial: Trial
    record: dict[str, Any] = field(default_factory=dict)
    """For the result."""
    failure: str | None = None
    """Why none could be made, in which case `trial` is only a stand-in."""


def score(metric: Metric, outputs: Sequence[Output], examples: Sequence[Labelled], task: Task, gives: Shape) -> Scored:
    if failed := [output for output in outputs if output.status == "failed"]:
        return Scored(None, failed[0].reason, unfinished=True)
    gold = sorted((Gold(e.item.id, e.gold, e.group, extract=e.extract) for e in examples), key=lambda one: one.id)
    marked = Key(gold, task.classes, task.binary).mark([replace(output, fold=None) for output in outputs], gives)
    if (answers := marked.prepared(metric.name)) is None:
        return Scored(None, metric.unavailable)
    value = finite(metric.value(answers))
    return Scored(value, metric.undefined if value is None else None)


def merit(metric: Metric, scored: Scored) -> float | None:
    return scored.value if scored.value is None or metric.higher_is_better else -scored.value


def choose(metric: Metric, scores: Mapping[Trial, Scored], facts: Mapping[Trial, dict[str, Any]], n: int) -> Choice:
    """The best trial; of equals, the first."""
    merits = {trial: found for trial, scored in scores.items() if (found := merit(metric, scored)) is not None}
    if not merits:
        reason = next(iter(scores.values())).note
        raise InputError.under("sweep", message=f"no trial has a value for {metric.name}: {reason}")
    best = max(merits, key=merits.__getitem__)
    trials = [
        {"value": scored.value} | ({"note": scored.note} if scored.note else {}) | facts[trial]
        for trial, scored in scores.items()
    ]
    record = {"metric": metric.name, "validation_items": n, "chosen": facts[best]["settings"]}
    return Choice(best, record | {"value": scores[best].value, "trials": trials})


def sweep_notices(fitted: Sequence[Fitted]) -> Iterator[str]:
    if not (sweeps := [one.details["sweep"] for one in fitted if "sweep" in one.details]):
        return
    first, chosen = sweeps[0], Counter(in_words(sweep["chosen"]) for sweep in sweeps)
    (settings, times), among = chosen.most_common(1)[0], count(len(first["trials"]), "trial")
    if len(sweeps) > 1:
        yield f"each fold chose among {among} by {first['metric']}; {times} of {len(sweeps)} chose {settings}."
    else:
        yield f"its sweep chose {settings} among {among}, for {first['metric']} of {first['value']:.3f} on validation."
    if len(sweeps) == 1 and (level := sum(trial["value"] == first["value"] for trial in first["trials"])) > 1:
        yield f"{level} trials tied for best, and the first was taken."
    if notes := [trial["note"] for sweep in sweeps for trial in sweep["trials"] if trial["value"] is None]:
        yield f"{count(len(notes), 'trial')} had no score, and could not be chosen: {notes[0]}"
