"""From a system's raw answers to its final labels: one scale for the scores, votes, calibration and thresholds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nextafter
from statistics import fmean
from typing import Any

from harness.core.errors import InputError
from harness.core.items import FOR_A_PERSON, NO_SCORE, Labelled, Output, by_item
from harness.core.labels import NEGATIVE, POSITIVE, Task
from harness.systems.settings.calibration import Calibration
from harness.systems.settings.sweep import Trial
from harness.systems.settings.threshold import Threshold


@dataclass(frozen=True)
class Choice:
    """Which of a sweep's trials a system runs as."""

    trial: Trial | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """For the result."""
    failure: str | None = None
    """Why none could be made, in which case `trial` is only a stand-in."""


@dataclass(frozen=True)
class Cutoff:
    """Where a system's scores are cut, if anywhere."""

    threshold: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    failure: str | None = None
    """Why it could not be fitted."""


@dataclass(frozen=True)
class Calibrated:
    """How a system's scores are mapped, if at all."""

    mapping: Calibration | None = None
    failure: str | None = None
    """Why it could not be fitted."""


def gives_probabilities(answers: Sequence[Output]) -> bool:
    scored = [output.scored for output in answers if output.status == "ok"]
    return 2 * sum(scored) > len(scored)


def on_one_scale(answers: list[Output], probabilities: bool, task: Task) -> list[Output]:
    """Either every readable answer has a probability, or repeats have vote shares. The two are never mixed."""
    if probabilities and not all(output.scored for output in answers if output.status == "ok"):
        return [output for repeats in by_item(answers).values() for output in _with_gaps_filled(repeats, task)]
    if not probabilities and any(output.repeat for output in answers):
        return [output for repeats in by_item(answers).values() for output in _with_vote_shares(repeats, task)]
    return answers


def by_majority(answers: list[Output], task: Task) -> list[Output]:
    """One output for each item."""
    repeated = any(output.repeat for output in answers)
    return [_majority(repeats, task) for repeats in by_item(answers).values()] if repeated else answers


def fit_calibration(outputs: list[Output], examples: Sequence[Labelled], task: Task) -> Calibrated:
    if failed := [output for output in outputs if output.status == "failed"]:
        return Calibrated(failure=f"its calibration could not be fitted: {failed[0].reason}")
    return Calibrated(Calibration.fit(outputs, examples, task))


def answer_for_a_person(outputs: Iterable[Output], examples: Sequence[Labelled], task: Task) -> None:
    """Give the gold label to each output that was left to a person."""
    left = [output for output in outputs if FOR_A_PERSON in output.flags and output.status == "refused"]
    gold = {example.item.id: example.gold for example in examples} if left else {}
    for output in (output for output in left if gold.get(output.item)):
        output.status, output.reason, output.label = "ok", None, gold[output.item]
        output.set_probabilities(task, [float(name == output.label) for name in task.classes])


def fit_threshold(rule: Threshold, outputs: list[Output], examples: Sequence[Labelled]) -> Cutoff:
    if failed := [output for output in outputs if output.status == "failed"]:
        return Cutoff(failure=f"its threshold could not be fitted: {failed[0].reason}")
    threshold = rule.tune(cut_at(outputs, 0.5), examples)  # cut_at refuses answers without scores.
    return Cutoff(threshold, rule.facts(threshold, outputs, examples))


def cut_at(outputs: list[Output], threshold: float | None, strict: bool = False) -> list[Output]:
    """An item is positive from the threshold up; with `strict`, only above it."""
    if threshold is None:
        return outputs
    if any(output.status == "ok" and output.score is None for output in outputs):
        remedy = "Remove the threshold, or get scores: from `repeats` for an LLM, or `score` for imported predictions."
        raise InputError.under("threshold", message=f"this system's answers came without scores. {remedy}")
    least = nextafter(threshold, inf) if strict else threshold
    labelled = ((output, POSITIVE if (output.score or 0) >= least else NEGATIVE) for output in outputs)
    return [replace(one, label=label) if one.status == "ok" and one.label != label else one for one, label in labelled]


def _with_gaps_filled(repeats: Sequence[Output], task: Task) -> list[Output]:
    """An answer without a score takes the mean of the item's other repeats, or else counts as certain of its label."""
    known = [output.probabilities(task) for output in repeats if output.status == "ok" and output.scored]

    def filled(output: Output) -> Output:
        output = replace(output, flags=sorted({*output.flags, NO_SCORE}))
        rows = known or [[float(name == output.label) for name in task.classes]]
        output.set_probabilities(task, [fmean(column) for column in zip(*rows, strict=True)])
        return output

    return [filled(output) if output.status == "ok" and not output.scored else output for output in repeats]


def _with_vote_shares(repeats: Sequence[Output], task: Task) -> list[Output]:
    copies = [replace(output) for output in repeats]
    readable = [output for output in copies if output.status == "ok"]
    labels = Counter(output.label for output in readable)
    for output in readable:
        output.set_probabilities(task, [labels[name] / len(readable) for name in task.classes])
    return copies


def _majority(repeats: Sequence[Output], task: Task) -> Output:
    from harness.systems.ensemble import vote

    first, details = repeats[0], dict[str, Any](votes=[output.label for output in repeats])
    if any(output.details for output in repeats):  # Or a vote would hide a criterion that could not be determined.
        details["repeats"] = [output.details for output in repeats]
    begun = Output(first.item, fold=first.fold, details=details, call=first.call, prompt=first.prompt)
    return vote(replace(begun, consulted=first.consulted, evidence=first.evidence), repeats, task)
