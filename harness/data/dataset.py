"""A card's data, read, checked and divided."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.core.errors import InputError, Problem, count, some
from harness.core.files import digest
from harness.core.items import Labelled, Split
from harness.core.labels import Task, label_key
from harness.data.classes import build_task
from harness.data.hygiene import inspect, without_overlap
from harness.data.rows import Rows
from harness.data.settings import DatasetSettings, Shares
from harness.data.splitting import Identity, deal, sample_order

CARVED_SHARE = 0.15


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

    def limited(self, limit: int | None) -> "Dataset":
        """With only a sample of the test items."""
        whole = self.whole or self
        if limit is None or limit >= len(whole.test):
            return whole
        chosen = {example.item.id for example in self.sample(whole.test, limit)}

        def cut(examples: list[Labelled]) -> list[Labelled]:
            return [example for example in examples if example.item.id in chosen]

        partitions = [replace(partition, test=cut(partition.test)) for partition in whole.partitions]
        return replace(whole, test=cut(whole.test), partitions=partitions, whole=whole)

    def sample(self, examples: list[Labelled], size: int | None) -> list[Labelled]:
        """The start of one seeded order, so that a larger sample includes a smaller one."""
        return examples if size is None else sample_order(examples, _identity(self.settings))[:size]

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
        rows = sorted((e.item.id, e.gold, e.group, self.folds.get(e.item.id)) for e in self.test)
        return digest(sorted(self.task.classes), rows)

    @cached_property
    def hash(self) -> str:
        """Of what is measured and what may be learned from; not of how the files were saved or ordered."""
        if self.whole:
            return self.whole.hash
        given = self.partitions[0]
        parts = [self.test] if self.settings.folds else [given.train, given.validation, self.test]
        return digest(self.test_hash, [sorted(digest(e.item.id, e.item.text, e.gold) for e in part) for part in parts])


def load_dataset(settings: DatasetSettings, inputs: Sequence[str] = ()) -> Dataset:
    """Read the data. `inputs` are the columns that systems read in place of the dataset's text."""
    if not settings.splits and not settings.source:
        remedy = "Give yours with --set dataset.source=FILE, or as dataset.source or dataset.splits in a card."
        raise InputError.under("dataset", message=f"this card names no data. {remedy}")
    rows: dict[Split, Rows] = {}
    problems: list[Problem] = []
    for split, sources in settings.sources():
        try:
            tables = [table for source in sources for table in source.read(split)]
            rows[split] = Rows(split, tables, settings, inputs)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)

    task = build_task(settings, sum((part.labels() for part in rows.values()), Counter()))
    given = {split: part.labelled(task) for split, part in rows.items()}
    notices = [notice for part in rows.values() for table in part.tables for notice in table.notices]
    notices += _unused_values(settings, rows.values())
    for split, examples in given.items():
        notices += inspect("source" if settings.source else split, examples)
    if settings.folds:
        return Dataset(settings, task, given["test"], _folds(settings, given["test"]), rows, notices)
    partition = _split(settings, given["test"]) if settings.source else _given(settings, given, notices)
    seen = {example.gold for example in partition.train + partition.validation}
    if partition.train and (unseen := sorted({example.gold for example in partition.test} - seen)):
        notices.append(f"No training item has the label {some(unseen)}, so fitted systems cannot learn it.")
    return Dataset(settings, task, partition.test, [partition], rows, notices)


def _identity(settings: DatasetSettings) -> Identity:
    """What a seeded order is drawn on. A row number would change when the file is sorted."""
    return (lambda example: example.item.id) if settings.id else (lambda example: example.item.text + example.gold)


def _unused_values(settings: DatasetSettings, splits: Iterable[Rows]) -> list[str]:
    """A misspelt value in a filter or renaming would otherwise do nothing, unseen."""
    named = [("labels", settings.label, list(settings.labels))]
    named += [("where", column, [*(c.one_of or []), *(c.none_of or [])]) for column, c in settings.where.items()]
    parts, notices = list(splits), []
    for key, column, values in named:
        present = {label_key(value) for part in parts for value in set(part.column(column))} if values else set()
        if unused := [value for value in values if value and label_key(value) not in present]:
            notices.append(f"dataset.{key} names {some(map(repr, unused))}, which no row has in '{column}'.")
    return notices


def _given(settings: DatasetSettings, given: dict[Split, list[Labelled]], notices: list[str]) -> Partition:
    test, by_id = given["test"], settings.id is not None
    validation = without_overlap("validation", given.get("validation", []), "test", test, by_id, notices)
    train = without_overlap("train", given.get("train", []), "test", test, by_id, notices)
    train = without_overlap("train", train, "validation", validation, by_id, notices)
    if "validation" in given:
        return Partition(None, train, validation, test, carved=False)
    return _carve(settings, None, train, test, seed=0)


def _carve(
    settings: DatasetSettings, fold: int | None, train: list[Labelled], test: list[Labelled], seed: int
) -> Partition:
    train, validation = deal(train, [1 - CARVED_SHARE, CARVED_SHARE], _identity(settings), (seed, fold, "validation"))
    return Partition(fold, train, validation, test, carved=True)


def _split(settings: DatasetSettings, examples: list[Labelled]) -> Partition:
    shares = settings.split or Shares()
    sizes = [1 - shares.validation - shares.test, shares.validation, shares.test]
    train, validation, test = deal(examples, sizes, _identity(settings), shares.seed)
    if not test:
        message = (
            f"{count(len(examples), 'item')} leave none for the test split. Add items or groups, or raise split.test."
        )
        raise InputError.under("dataset", "split", message=message)
    return Partition(None, train, validation, test, carved=True)


def _folds(settings: DatasetSettings, examples: list[Labelled]) -> list[Partition]:
    assert settings.folds
    k, seed, partitions = settings.folds.k, settings.folds.seed, []
    for round_ in range(settings.folds.repeats):
        parts = deal(examples, [1 / k] * k, _identity(settings), (seed, round_))
        if not all(parts):
            raise InputError.under(
                "dataset", "folds", message=f"there are too few items or groups for {k} folds. Lower k."
            )
        for at, test in enumerate(parts):
            rest = [example for part in parts if part is not test for example in part]
            partitions.append(_carve(settings, round_ * k + at, rest, test, seed))
    return partitions
