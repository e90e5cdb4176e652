"""Which labelled items a system is tested on first, what they show of its recall, and so which records it may exclude.

The system that judges new records is fitted as in `run`. Items that it did not learn from are scored by it. The rest
are divided into folds, and scored by the same recipe fitted without their fold.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import inf, nextafter

from pydantic import BaseModel

from harness.card.model import Card
from harness.core.errors import InputError, count, some
from harness.core.items import Item, Labelled
from harness.core.labels import NEGATIVE, POSITIVE
from harness.data.dataset import Dataset, Partition
from harness.data.splitting import Copies, deal, lot
from harness.runner.fitted import FittedSystem
from harness.runner.plan import select
from harness.screen.triage import FAILED, Judgement, judgements, scoring_systems
from harness.systems.base import System
from harness.systems.cascade import Cascade
from harness.systems.settings.threshold import (
    CONFIDENCE,
    allowed_misses,
    independent_positives,
    lower_bound,
    positives_needed,
    rounded_down,
)

MIN_RECALL = 0.95
FOLDS = 5
MOST_ITEMS = 2000
"""The most positives that are scored, and the size of the sample that new scores are compared with."""
SLOW_SAMPLE = 200
"""The size of that sample for an encoder or an LLM."""
PLENTY = 300
"""With this many held-out positives, the bound gains too little from folds to be worth their fits."""

Placed = tuple[int, Labelled]
"""A labelled item, after the partition whose fit scores it."""


@dataclass(frozen=True)
class Evidence:
    data: Dataset
    """The partition that is applied to new records, then any folds."""
    min_recall: float
    labelled_positives: int = 0
    """All that could count towards a bound, a group as one."""
    positives: list[Placed] = field(default_factory=list)
    """Those that are scored."""
    sample: list[Placed] = field(default_factory=list)
    """A fair sample of both classes, to compare new scores with."""
    anchors: list[Labelled] = field(default_factory=list)
    """Items that every fit scores and none has learned from. They put the folds' scores on the first fit's scale."""
    notices: list[str] = field(default_factory=list)
    """What the test costs."""

    @property
    def testing(self) -> bool:
        return bool(self.positives or self.sample)


def chosen(card: Card, wanted: str | Sequence[str]) -> list[str]:
    """The systems named; or, if none is, the only one that the card could apply unasked."""

    def imported(name: str) -> list[str]:
        return [other for other in card.with_upstream(name) if any(card.systems[other].sources())]

    usable = [
        name for name, system in card.systems.items() if not imported(name) and system.output_type != "attributions"
    ]
    names = list(dict.fromkeys([wanted] if isinstance(wanted, str) else wanted))
    if not names and len(names := [name for name in select(card, [])[0] if name in usable]) != 1:
        raise InputError(f"Say which system to use, with --system. This card can apply: {some(usable, 30) or 'none'}.")
    cells = select(card, names)[0]
    for name in names:
        if name not in card.systems:
            raise InputError(f"--system: {name} is a matrix. Name one of its systems: {some(cells, 30)}.")
        if name not in usable:
            why = f"{imported(name)[0]} holds only imported predictions" if imported(name) else "it is an explainer"
            raise InputError(f"--system: {name} cannot judge new documents: {why}. Use: {some(usable, 30) or 'none'}.")
    return names


def taken_on_trust(system: System, min_recall: float) -> bool:
    """Whether the user has said that its label decides what is excluded, whatever its recall."""
    return not min_recall or (system.threshold is not None and system.threshold.at is not None)


def plan_evidence(
    card: Card, data: Dataset, names: Sequence[str], min_recall: float, new: Iterable[Item] = ()
) -> Evidence:
    """Requests and fine-tunes are spent only where they could let a record be excluded.

    The first of the `new` items are the anchors, if the system trains on every labelled one.
    """
    if not 0 <= min_recall <= 1:
        raise InputError(f"--min-recall must be a proportion from 0 to 1, such as 0.95. It cannot be {min_recall:g}.")
    if not data.rows or data.task.several or any(card.systems[name].output_type != "label" for name in names):
        return Evidence(data, min_recall)
    systems = [card.systems[name] for name in card.with_upstream(*names)]
    candidates = [one for system in systems for one in system.candidates]
    asks = any(one.asks for one in candidates)
    slow = asks or any(one.window for one in candidates)
    unlearned, learned = _by_learning(card, data, names)
    # Test items may have had unequal chances of review. Thinning gives them all the smallest (rejection sampling).
    held = [e for e in unlearned if e.item.origin != "test" or lot("fair", e.item.id) * data.heaviest < e.weight]

    available = independent_positives([*held, *learned]) if data.task.binary else 0
    trusted = [taken_on_trust(card.systems[name], min_recall) for name in names]
    provable = 0 < min_recall < 1 and not all(trusted) and available >= positives_needed(min_recall, CONFIDENCE)
    if asks and not (provable or (data.task.binary and all(trusted))):
        return Evidence(data, min_recall, available)
    plenty = max(PLENTY, positives_needed(min_recall, CONFIDENCE)) if provable else PLENTY
    worthwhile = provable or not slow or (all(trusted) and not held)
    wanted = worthwhile and learned and available and independent_positives(held) < plenty
    folds = _folds(data, learned, systems) if wanted else []
    known = [*held, *learned] if folds else held
    fold_of = {id(example): at for at, fold in enumerate(folds, 1) for example in fold.test}

    size = SLOW_SAMPLE if slow else MOST_ITEMS
    untrained = unlearned or _untrained_validation(card, data, names)
    anchors = [_renamed(example) for example in data.sample(untrained, size)] if folds else []
    if folds and not anchors and (provable or all(trusted)):
        anchors = [Labelled(replace(item, id=f"new/{item.id}"), "") for item in islice(new, SLOW_SAMPLE)]
    sample = data.sample(held if len(held) >= size else known, size)
    positives = [example for example in (known if provable or not asks else sample) if example.gold == POSITIVE]
    placed = [
        [(fold_of.get(id(example), 0), _renamed(example)) for example in part]
        for part in (data.sample(positives, MOST_ITEMS) if data.task.binary else [], sample)
    ]
    if not any(placed):
        return Evidence(data, min_recall, available)
    tested = _with_tests(data, folds, [*placed[0], *placed[1]], anchors)
    notices = []
    if slow:
        notices.append(f"To check recall and drift, it first scores {count(len(tested.test), 'item')}.")
    if slow and folds:
        notices.append(
            f"To bound recall, each system that learns is fitted {FOLDS} more times, once for each fold. "
            "With --min-recall 1 there are no folds, and nothing is excluded."
        )
    return Evidence(tested, min_recall, available, placed[0], placed[1], anchors, notices)


def _by_learning(card: Card, data: Dataset, names: Sequence[str]) -> tuple[list[Labelled], list[Labelled]]:
    """The labelled items that played no part in making the systems' scores, and those that did."""
    partition, systems = data.partitions[0], [card.systems[name] for name in card.with_upstream(*names)]
    trains = any(one.trains for system in systems for one in system.candidates)
    # A system's own threshold changes none of its scores, but it changes what a reader of its labels is shown.
    tuned = any(card.systems[other].tunes_threshold for system in systems for other in system.dependencies)
    tuned |= any(system.sweep or system.calibrate or system.tuned_on for system in systems)
    test = [] if data.settings.folds else partition.test
    parts = [(test, False), (partition.train, trains)]
    parts.append((partition.validation, tuned or not _untrained_validation(card, data, names)))
    unlearned, learned = ([e for part, used in parts if used is side for e in part] for side in (False, True))
    return unlearned, learned


def _untrained_validation(card: Card, data: Dataset, names: Sequence[str]) -> list[Labelled]:
    """The validation items, unless they were carved from the training items and a system may train on both."""

    def spares_them(name: str) -> bool:
        system = card.systems[name]
        if any(one.needs_validation for one in system.candidates):
            return True
        return not any(one.trains for one in system.candidates) and all(map(spares_them, system.dependencies))

    partition = data.partitions[0]
    return partition.validation if not partition.carved or all(map(spares_them, names)) else []


def _folds(data: Dataset, learned: list[Labelled], systems: Sequence[System]) -> list[Partition]:
    """The first partition without each fold in turn; or none, if one of those could not be fitted."""
    whole, inputs = data.partitions[0], [one.input for system in systems for one in system.candidates if one.input]
    parts = deal(learned, [1 / FOLDS] * FOLDS, lambda e: e.item.text + e.gold, Copies(inputs), seed="recall")
    folds = []
    for part in filter(None, parts):
        out = {id(example) for example in part}
        train, validation = ([e for e in own if id(e) not in out] for own in (whole.train, whole.validation))
        folds.append(replace(whole, train=train, validation=validation, test=part))
    return folds if all(_can_fit(system, fold, data) for system in systems for fold in folds) else []


def _can_fit(system: System, fold: Partition, data: Dataset) -> bool:
    needed = []
    if any(one.trains for one in system.candidates):
        needed.append(fold.train)
    if system.sweep or system.needs_validation:
        needed.append(fold.validation)
    if rule := system.threshold:
        try:
            rule.among(system.sweep.size if system.sweep else 1).check(data.sample(fold.validation, rule.items))
        except InputError:
            return False
    return all(len({example.gold for example in part}) == 2 for part in needed)


def _renamed(example: Labelled) -> Labelled:
    """Without dataset.id, each split numbers its items from the start."""
    return replace(example, item=replace(example.item, id=f"{example.item.origin}/{example.item.id}"))


def _with_tests(data: Dataset, folds: list[Partition], placed: list[Placed], anchors: list[Labelled]) -> Dataset:
    partitions = []
    for at, partition in enumerate([data.partitions[0], *folds]):
        own = {e.item.id: e for e in (*anchors, *(example for fold, example in placed if fold == at))}
        # A partition is fitted only if it has something to be tested on.
        partitions.append(replace(partition, fold=at if folds else None, test=[*own.values()] or [placed[0][1]]))
    test = {example.item.id: example for partition in partitions for example in partition.test}
    return replace(data, partitions=partitions, test=list(test.values()))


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
        yield f"{name} was not fitted for any recall."
    if recall.flagged is None:
        yield "How many positives it misses was not measured."
    else:
        positives = count(recall.positives, "labelled positive")
        flags = "It falls short of that, and flags" if recall.flagged < (recall.target or 0) else "It flags"
        yield f"{flags} {rounded_down(recall.flagged):.1%} of {positives}, scored without training on them."
    if recall.exclude_below == 0:
        yield "Too many of them have a score of 0, so it excludes no record."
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
