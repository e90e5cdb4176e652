"""A card's data, read, checked and divided."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from harness.core.errors import InputError, Problem, some, suggest
from harness.core.files import digest
from harness.core.items import Item, Labelled, Split
from harness.core.labels import Task, label_key
from harness.data.classes import build_questions, build_task, doubtful_labels, left_out
from harness.data.file import condensed
from harness.data.rows import Rows, raise_if_any
from harness.data.settings import DatasetSettings, Folds, Shares
from harness.data.sources import Source, Sources
from harness.data.splitting import Copies, Identity, deal, inspect, sample_order, without_overlap
from harness.data.table import Table

CARVED_SHARE = 0.15
_Divide = Callable[..., list[list[Labelled]]]


@dataclass(frozen=True)
class Partition:
    """What one fitted model may learn from, and what it is tested on."""

    fold: int | None
    train: list[Labelled]
    validation: list[Labelled]
    test: list[Labelled]
    carved: bool
    """The validation items were taken from the training items, so a system with no use for them trains on both."""


@dataclass(frozen=True)
class Dataset:
    settings: DatasetSettings
    task: Task
    test: list[Labelled]
    """In the files' order."""
    partitions: list[Partition]
    """One, or one for each fold of each round."""
    rows: dict[Split, Rows]
    notices: list[str]
    whole: "Dataset | None" = None
    """The dataset that this one is a limited sample of."""
    other_tests: dict[str, "Dataset"] = field(default_factory=dict)
    """The same training and validation items, with each further test set."""
    _last_read: list[Any] = field(default_factory=list, compare=False, repr=False)

    def read_beside(self, source: Source, split: Split, offline: bool) -> list[Table]:
        """A system's own file. The last is kept, since published predictions often share one."""
        if self._last_read[:2] != [source, split]:
            self._last_read[:] = source, split, source.read(split, offline)
        return list(self._last_read[2])

    def limited(self, limit: int | None) -> "Dataset":
        """With only a sample of the test items."""
        whole = self.whole or self
        if limit is None or limit >= len(whole.test):
            return whole
        return whole.only({example.item.id for example in self.sample(whole.test, limit)})

    def only(self, ids: Collection[str]) -> "Dataset":
        """With only these test items."""

        def cut(examples: list[Labelled]) -> list[Labelled]:
            return [example for example in examples if example.item.id in ids]

        partitions = [replace(partition, test=cut(partition.test)) for partition in self.partitions]
        return replace(self, test=cut(self.test), partitions=partitions, whole=self.whole or self)

    def for_deployment(self) -> "Dataset":
        """In place of folds, one partition that learns from every item. Its test items are not to be scored."""
        if not self.settings.folds:
            return self
        divide = partial(deal, identity=_identity(self.settings), copies=Copies())
        return replace(self, partitions=[_carve(None, self.test, self.test, self.settings.folds.seed, divide)])

    def sample(self, examples: list[Labelled], size: int | None) -> list[Labelled]:
        """The start of one seeded order, so that a larger sample includes a smaller one."""
        return examples if size is None else sample_order(examples, _identity(self.settings))[:size]

    @cached_property
    def heaviest(self) -> float:
        """The largest weight of a test item, before any limit."""
        return max(example.weight for example in (self.whole or self).test)

    @cached_property
    def folds(self) -> dict[str, list[int]]:
        """For each test item, the fold that holds it out in each round. Empty without folds."""
        folds: dict[str, list[int]] = {}
        for partition in self.partitions:
            if partition.fold is not None:
                for example in partition.test:
                    folds.setdefault(example.item.id, []).append(partition.fold)
        return folds

    @cached_property
    def test_hash(self) -> str:
        if self.whole:
            return self.whole.test_hash
        rows = sorted((e.item.id, e.gold, e.group, self.folds.get(e.item.id), *_further(e)) for e in self.test)
        # A row number says nothing of which document it is.
        texts = [] if self.settings.id else [digest(example.item.text) for example in self.test]
        asked = sorted((one.name, one.kind, [head.classes for head in one.heads]) for one in self.task.questions)
        return digest(asked if self.task.several else sorted(self.task.classes), rows, texts)

    @cached_property
    def hash(self) -> str:
        """Of what is measured and what may be learned from; not of how the files were saved or ordered."""
        if self.whole:
            return self.whole.hash
        given = self.partitions[0]
        parts = [self.test] if self.settings.folds else [given.train, given.validation, self.test]
        shown = [*self.settings.fields, *self.settings.option_columns]
        contents = (
            sorted(digest(e.item.id, e.item.text, e.gold, *map(e.item.fields.get, shown), *_further(e)) for e in part)
            for part in parts
        )
        return digest(self.test_hash, list(contents))


def _further(example: Labelled) -> list[object]:
    """What else is known of an item, for those that have more than a label."""
    weight = [] if example.weight == 1 else [example.weight]
    return [*sorted(example.answers.items()), *weight, *sorted(example.evidence.items())]


def load_dataset(settings: DatasetSettings, inputs: Sequence[Sequence[str]] = (), offline: bool = False) -> Dataset:
    """Read the data. `inputs` are the sets of columns that systems read in place of the dataset's text."""
    if not settings.splits and not settings.source:
        remedy = "Give yours with --set dataset.source=FILE, or as dataset.source or dataset.splits in a card."
        raise InputError.under("dataset", message=f"this card names no data. {remedy}")
    rows, others = _read(settings, [column for columns in inputs for column in columns], offline)
    task = _task(settings, [*rows.values(), *others.values()])
    given = {split: part.labelled(task) for split, part in rows.items()}
    further = {name: part.labelled(task) for name, part in others.items()}
    notices = condensed(notice for part in rows.values() for table in part.tables for notice in table.notices)
    notices += [*_unused_values(settings, rows.values()), *_weighting(rows["test"], given["test"])]
    notices += left_out(task, given["test"])
    copies = Copies([columns for columns in inputs if list(columns) != settings.text])
    for split, examples in given.items():
        notices += inspect("source" if settings.source else split, examples, copies)
    divide = partial(deal, identity=_identity(settings), copies=copies)
    if settings.folds:
        return Dataset(settings, task, given["test"], _folds(settings.folds, given["test"], divide), rows, notices)
    if settings.source:
        partition = _split(settings.split or Shares(), given["test"], divide)
    else:
        clean = partial(without_overlap, by_id=bool(settings.id), copies=copies, notices=notices)
        for name, examples in further.items():
            given |= {split: clean(split, given[split], name, examples) for split in given if split != "test"}
        partition = _given(given, clean, divide)
    seen = {example.gold for example in partition.train + partition.validation}
    if partition.train and (unseen := sorted({example.gold for example in partition.test} - seen)):
        notices.append(f"No training item has the label {some(unseen)}, so fitted systems cannot learn it.")
    data = Dataset(settings, task, partition.test, [partition], rows, notices)
    for name, test in further.items():
        own = condensed(notice for table in others[name].tables for notice in table.notices)
        own += [*inspect(name, test, copies), *_weighting(others[name], test), *left_out(task, test)]
        partitions = [replace(partition, test=test)]
        data.other_tests[name] = Dataset(settings, task, test, partitions, rows | {"test": others[name]}, own)
    return data


def without_labels(settings: DatasetSettings, inputs: Iterable[Sequence[str]]) -> Dataset | None:
    """For systems that learn nothing, if the card names no data and its task is known without any.

    Its one item is made up, for checking prompts, and is never sent or scored.
    """
    labels = Counter([*(settings.classes or ()), *(settings.positive or ())])
    if settings.splits or settings.source or not (labels if settings.label else settings.extract or settings.questions):
        return None
    fields = dict.fromkeys([*settings.text, *settings.fields, *(name for own in inputs for name in own)], "An example.")
    task = build_questions(settings.questions, []) if settings.questions else build_task(settings, labels)
    test = [Labelled(Item("example", "An example.", fields), task.classes[0] if task.classes else "")]
    return Dataset(settings, task, test, [Partition(None, [], [], test, carved=False)], {}, [])


def _task(settings: DatasetSettings, parts: Sequence[Rows]) -> Task:
    if settings.questions:
        return build_questions(settings.questions, [cells for part in parts for cells in part.cells()])
    labels = sum((part.labels() for part in parts), Counter[str]())
    doubts = doubtful_labels(settings, labels) if settings.label else {}
    raise_if_any([problem for part in parts for problem in part.with_labels(doubts)])
    return build_task(settings, labels)


def _read(settings: DatasetSettings, inputs: Sequence[str], offline: bool) -> tuple[dict[Split, Rows], dict[str, Rows]]:
    """The given splits, and the further test sets."""
    problems: list[Problem] = []

    def read(split: Split, sources: Sources) -> Iterator[Rows]:
        try:
            yield Rows(split, [table for source in sources for table in source.read(split, offline)], settings, inputs)
        except InputError as error:
            problems.extend(error.problems)

    rows = {split: found for split, sources in settings.sources() for found in read(split, sources)}
    others = {name: found for name, sources in settings.other_tests.items() for found in read("test", sources)}
    if problems:
        raise InputError(*problems)
    if settings.review and not any(part.review for part in (rows["test"], *others.values())):
        known = suggest(settings.review.column, rows["test"].tables[0].columns)
        raise InputError.under("dataset", "review", message=f"no test set has '{settings.review.column}'. {known}")
    if settings.review and settings.review.sampled_within:
        tests = [
            source
            for given in (settings.splits and settings.splits.test, *settings.other_tests.values())
            for source in given or ()
        ]
        if any(source.join and source.join.missing == "drop" for source in tests):
            message = "`missing: drop` would lose unreviewed rows, which the weights are counted from. Use `blank`."
            raise InputError.under("dataset", "review", message=message)
        if not any(part.unreviewed for part in (rows["test"], *others.values())):
            message = "every row has a label. Keep the unreviewed rows, with a blank one, or give `probability`."
            raise InputError.under("dataset", "review", message=message)
    return rows, others


def _weighting(rows: Rows, test: Sequence[Labelled]) -> Iterator[str]:
    if rows.review:
        total = sum(example.weight for example in test)
        yield f"Scores are weighted by the chance of review: {len(test):,} reviewed items stand for {total:,.0f}."


def _identity(settings: DatasetSettings) -> Identity:
    """What a seeded order is drawn on. A row number would change when the file is sorted."""
    return (lambda example: example.item.id) if settings.id else (lambda example: example.item.text + example.gold)


def _unused_values(settings: DatasetSettings, splits: Iterable[Rows]) -> list[str]:
    """A misspelt value in a filter or renaming would otherwise do nothing, unseen."""
    named = [("labels", settings.label or "", list(settings.labels))]
    named += [("where", column, [*(c.one_of or []), *(c.none_of or [])]) for column, c in settings.where.items()]
    parts, notices = list(splits), []
    for key, column, values in named:
        present = {label_key(value) for part in parts for value in set(part.column(column))} if values else set()
        if unused := [value for value in values if value and label_key(value) not in present]:
            notices.append(f"dataset.{key} names {some(map(repr, unused))}, which no row has in '{column}'.")
    return notices


def _given(given: dict[Split, list[Labelled]], clean: Callable[..., list[Labelled]], divide: _Divide) -> Partition:
    test = given["test"]
    validation = clean("validation", given.get("validation", []), "test", test)
    train = clean("train", clean("train", given.get("train", []), "test", test), "validation", validation)
    if "validation" in given:
        return Partition(None, train, validation, test, carved=False)
    return _carve(None, train, test, 0, divide)


def _carve(fold: int | None, train: list[Labelled], test: list[Labelled], seed: int, divide: _Divide) -> Partition:
    train, validation = divide(train, [1 - CARVED_SHARE, CARVED_SHARE], seed=(seed, fold, "validation"))
    return Partition(fold, train, validation, test, carved=True)


def _split(shares: Shares, examples: list[Labelled], divide: _Divide) -> Partition:
    sizes = [1 - shares.validation - shares.test, shares.validation, shares.test]
    train, validation, test = divide(examples, sizes, seed=shares.seed)
    if not test:
        message = f"{len(examples):,} items are too few for a test split. Add items or groups, or raise split.test."
        raise InputError.under("dataset", "split", message=message)
    return Partition(None, train, validation, test, carved=True)


def _folds(folds: Folds, examples: list[Labelled], divide: _Divide) -> list[Partition]:
    k, partitions = folds.k, []
    for round_ in range(folds.repeats):
        parts = divide(examples, [1 / k] * k, seed=(folds.seed, round_))
        if not all(parts):
            message = f"there are too few items or groups for {k} folds. Lower k."
            raise InputError.under("dataset", "folds", message=message)
        for at, test in enumerate(parts):
            rest = [example for part in parts if part is not test for example in part]
            partitions.append(_carve(round_ * k + at, rest, test, folds.seed, divide))
    return partitions
