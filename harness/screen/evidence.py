"""Which systems are applied, and which labelled items they are tested on first.

The system that judges new records is fitted as in `run`. Items that it did not learn from are scored by it. The rest
are dealt into folds, and scored by the same recipe fitted without their fold.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from harness.card.model import Card
from harness.core.errors import InputError, count, some
from harness.core.items import Item, Labelled
from harness.core.labels import POSITIVE
from harness.data.dataset import Dataset, Partition
from harness.data.splitting import copy_finder, deal, lot
from harness.runner.plan import select
from harness.systems.base import System
from harness.systems.settings.threshold import CONFIDENCE, independent_positives, positives_needed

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
            why = f"{imported(name)[0]} only holds answers that were imported" if imported(name) else "it explains"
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
        raise InputError(f"--min-recall is a share from 0 to 1, such as 0.95. It cannot be {min_recall:g}.")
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
    parts = deal(learned, [1 / FOLDS] * FOLDS, lambda e: e.item.text + e.gold, copy_finder(inputs), seed="recall")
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
