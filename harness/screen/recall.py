"""What labelled items show of a fitted system's recall, and so which records it may exclude."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, nextafter

from pydantic import BaseModel

from harness.core.errors import count
from harness.core.items import Labelled
from harness.core.labels import NEGATIVE, POSITIVE
from harness.runner.fitted import FittedSystem
from harness.screen.evidence import Evidence, Placed, taken_on_trust
from harness.screen.triage import FAILED, Judgement, judgements, scoring_systems
from harness.systems.cascade import Cascade
from harness.systems.settings.threshold import CONFIDENCE, allowed_misses, lower_bound, positives_needed, rounded_down


class Recall(BaseModel):
    threshold: float | None = None
    """The score from which a record is labelled positive. None if the system has no threshold."""
    target: float | None = None
    """The recall that its threshold or its rule was fitted for, if for any."""
    positives: int = 0
    """The labelled positives that the next three rest on. A group counts once."""
    flagged: float | None = None
    """The share of them that it labels positive."""
    found: float | None = None
    """The share of them that it does not exclude. If it may exclude nothing, the same as `flagged`."""
    at_least: float | None = None
    """A one-sided lower bound on that share, for records like the labelled ones."""
    confidence: float = CONFIDENCE
    not_excluding: str = ""
    """Why no record may be excluded. Empty if some may."""
    exclude_below: float | None = None
    """Only a record that scores less than this may be excluded. None if its label is enough."""
    statement: str = ""


class Tested:
    """A system's judgements of the labelled items, each from a fit that did not learn from it."""

    def __init__(self, fitted: FittedSystem, evidence: Evidence) -> None:
        self._fitted = fitted
        partitions = range(len(evidence.data.partitions) if evidence.testing else 0)
        outputs = [fitted.test_outputs(at) for at in partitions]
        self.scoring = scoring_systems(outputs)
        """It and the systems that it reads, if their answers come with scores."""
        if fitted.artefact.threshold is not None:
            self.scoring.add(fitted.name)
        self._judged = [judgements(fitted.name, own, self.scoring) for own in outputs]
        self.failure = next((one.detail for own in self._judged for one in own.values() if one.doubt == FAILED), None)
        """Why the first request that failed did."""
        anchors = [example.item.id for example in evidence.anchors]
        anchors = [item for item in anchors if all(own[item].score is not None for own in self._judged)]
        self._scales = [[0, *sorted(own[item].score or 0 for item in anchors), 1] for own in self._judged]

    def of(self, placed: Sequence[Placed]) -> list[tuple[Labelled, Judgement]]:
        """Without the items that would go to a person whatever their score."""
        found = ((example, at, self._judged[at][example.item.id]) for at, example in placed)
        return [(example, self._on_first_scale(one, at)) for example, at, one in found if not one.doubt]

    def _on_first_scale(self, judgement: Judgement, partition: int) -> Judgement:
        if not partition or judgement.score is None:
            return judgement
        score = equated(judgement.score, self._scales[partition], self._scales[0])
        if (least := self._fitted.artefact.threshold) is None:
            return replace(judgement, score=score)
        least = nextafter(least, inf) if self._fitted.system.strict_threshold else least
        return replace(judgement, score=score, label=POSITIVE if score >= least else NEGATIVE)


def equated(score: float, own: Sequence[float], other: Sequence[float]) -> float:
    """The score that has the same rank on another scale (equipercentile equating).

    `own` and `other` are two models' sorted scores for the same items, from 0 to 1. A tie takes its lowest rank,
    but certainty stays certainty: a cascade gives it to every positive answer that came without a score.
    """
    if score == 1:
        return 1
    at = bisect_left(own, score)
    if own[at] == score:
        return other[at]
    return other[at - 1] + (other[at] - other[at - 1]) * (score - own[at - 1]) / (own[at] - own[at - 1])


def recall_of(fitted: FittedSystem, evidence: Evidence, tested: Tested) -> Recall:
    name, rule, wanted = fitted.name, fitted.system.threshold, evidence.min_recall
    aiming = fitted.system if isinstance(fitted.system, Cascade) else rule
    recall = Recall(threshold=fitted.artefact.threshold, target=aiming.sensitivity if aiming else None)
    if rule and recall.threshold is None:
        reason = "its threshold could not be fitted, because requests for validation items failed"
        return Recall(not_excluding=reason, statement=f"{name} judges no record: {reason}.")
    groups: dict[str, list[Judgement]] = {}
    for example, judgement in tested.of(evidence.positives):  # A group's items may all be missed together.
        groups.setdefault(example.group or example.item.text, []).append(judgement)
    recall.positives = n = len(groups)
    flagged = sum(all(one.label == POSITIVE for one in group) for group in groups.values())
    # Where these positives' own scores chose the threshold's rank, the bound has to hold at every rank (Bonferroni).
    low = lower_bound(flagged, n, 1 - (1 - CONFIDENCE) / n if n and rule and rule.maximise else CONFIDENCE)
    if n:
        recall.flagged, recall.found, recall.at_least = flagged / n, flagged / n, low
    if taken_on_trust(fitted.system, wanted):
        pass
    elif (misses := allowed_misses(n, wanted)) is None:
        recall.not_excluding = _too_few(n if evidence.positives else evidence.labelled_positives, evidence)
    elif name in tested.scoring:
        scores = sorted(min(one.score or 0 for one in group) for group in groups.values())
        recall.exclude_below = scores[misses]
        recall.found = max(flagged, n - bisect_left(scores, scores[misses])) / n
        # Without a threshold of its own, a fold's label need not follow from its score.
        recall.at_least = max(lower_bound(n - misses, n), low if rule else 0)
    elif low < wanted:
        recall.not_excluding = f"its recall is shown to be at least {rounded_down(low):.1%}, not {_percent(wanted)}"
    recall.statement = " ".join(_sentences(name, recall, taken_on_trust(fitted.system, wanted)))
    return recall


def _too_few(positives: int, evidence: Evidence) -> str:
    if (wanted := evidence.min_recall) == 1:
        return "no number of labelled positives can show 100% recall"
    needed = positives_needed(wanted, CONFIDENCE)
    usable = positives if positives < needed else 0
    have = f"there are {usable:,}" if usable == evidence.labelled_positives else f"{usable:,} could be used"
    return f"showing {_percent(wanted)} recall takes {count(needed, 'labelled positive')}, and {have}"


def _sentences(name: str, recall: Recall, trusted: bool) -> Iterator[str]:
    if recall.target and recall.threshold is None:
        yield f"{name} was fitted for {_percent(recall.target)} recall."
    elif recall.target:
        yield f"The threshold of {name}, {recall.threshold:.3g}, was fitted for {_percent(recall.target)} recall."
    elif recall.threshold is not None:
        yield f"The threshold of {name}, {recall.threshold:.3g}, was not fitted for any recall."
    else:
        yield f"{name} has no threshold, so it was not fitted for any recall."
    if recall.flagged is None:
        yield "How many positives it misses was not measured."
    else:
        positives = count(recall.positives, "labelled positive")
        yield f"It flags {rounded_down(recall.flagged):.1%} of {positives}, scored without training on them."
    if recall.exclude_below == 0:
        yield "Too many of them have the lowest score there is, so it excludes no record."
    elif recall.exclude_below is not None:
        yield f"A record that it does not flag may be excluded if it scores below {recall.exclude_below:.3g}."
    elif not recall.not_excluding:
        yield f"{'As you asked, any' if trusted else 'Any'} record that it does not flag may be excluded."
    if recall.at_least is not None:
        yield (
            f"On records like the labelled ones, that keeps at least {rounded_down(recall.at_least):.1%} of the "
            f"positives, with {_percent(recall.confidence)} confidence."
        )
    if recall.not_excluding:
        yield f"No record may be excluded: {recall.not_excluding}."


def _percent(share: float) -> str:
    return f"{share * 100:g}%"
