"""Changes to a card's data. New test items could move the scores by themselves, or drop those that a change fails."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from harness.core.errors import InputError, some
from harness.core.items import Labelled
from harness.data.dataset import Dataset
from harness.gate.changes import Quotable
from harness.gate.outcome import ItemChanges
from harness.gate.sides import Baseline, Live, Stored
from harness.scoring.folder import ITEMS

WHICH_ITEMS = ("source", "splits", "split", "folds", "where")
"""The settings that say which items there are."""
_CORRECTIONS = ("labels", "group", "slices", "other_tests")


def same_files(baseline: Baseline, candidate: Live) -> bool:
    """Whether the baseline names no data that the candidate does not."""
    if isinstance(baseline, Stored):
        return True
    then, now = (
        side.card.dataset.model_dump(mode="json", include={"source", "splits"}) for side in (baseline, candidate)
    )
    return then == now


def differences(baseline: Baseline, data: Dataset) -> str | None:
    """What differs between the baseline's data and this, if anything."""
    now = _fields(data)
    if isinstance(baseline, Stored):
        hashes = baseline.run.result.test_hash, baseline.run.result.data_hash
        then = {("test", row["id"]): row["fields"] for row in baseline.run.rows(ITEMS)}
    else:
        hashes, then = (baseline.data.test_hash, baseline.data.hash), _fields(baseline.data)
    # The hashes leave out the columns that only a system's `input` reads.
    columns = {
        column
        for key, fields in then.items()
        for column, value in fields.items()
        if now.get(key, {}).get(column, value) != value and column not in data.settings.text
    }
    if hashes[0] != data.test_hash:
        return "the test items, their labels, groups or folds"
    if columns:
        return f"the values of {', '.join(sorted(columns))}"
    return "the texts, or the training or validation items" if hashes[1] != data.hash else None


def _fields(data: Dataset) -> dict[tuple[str, str], Mapping[str, str]]:
    examples = (*data.partitions[0].train, *data.partitions[0].validation, *data.test)
    return {(example.item.origin, example.item.id): example.item.fields for example in examples}


def on_the_baselines_items(
    baseline: Baseline, candidate: Live, names: Sequence[str], against: str, quotable: Quotable
) -> Live:
    """The candidate with the baseline's data. Raises InputError if that would hide a change to a system."""
    if isinstance(baseline, Stored):
        moved, remedy = (
            replace(candidate, requests=0),
            "Run the baseline again on the new data, and check against that run.",
        )
        moved.data = replace(candidate.data.only({item.id for item in baseline.run.gold.items}), whole=None)
        what = differences(baseline, moved.data)
    else:
        remedy = "Commit the change of data by itself, and check the rest against that commit."
        if not (what := _part_of_a_system(baseline, candidate, names)):
            with quotable.reading_data():
                moved = candidate.with_data_of(baseline, names)
            what = differences(baseline, moved.data)  # A `sample` may have chosen others.
    if what:
        raise InputError(f"The two sides have different data: {what} differ from those of {against}. {remedy}")
    return moved


def _part_of_a_system(baseline: Live, candidate: Live, names: Sequence[str]) -> str | None:
    """A difference of data that changes what the systems read, are asked or learn."""
    then, now = (side.card.dataset.model_dump(mode="json") for side in (baseline, candidate))
    if keys := [f"dataset.{key}" for key in now if then[key] != now[key] and key not in (*WHICH_ITEMS, *_CORRECTIONS)]:
        return f"the settings {some(keys)}"
    systems = [
        (name, side.card.systems[name]) for side in (baseline, candidate) for name in side.card.with_upstream(*names)
    ]
    if by_row := {name for name, system in systems if getattr(system, "join", None) == "row"}:
        return f"the rows to which the predictions of {some(sorted(by_row))} are joined"
    learners = {name for name, system in systems if system.trains or system.tunes_threshold or system.sweep}
    before, after = (
        [part for p in side.data.partitions for part in (p.train, p.validation)] for side in (baseline, candidate)
    )
    if learners and (
        len(before) != len(after)
        or any(any(_compared(*parts, baseline.data)) for parts in zip(before, after, strict=True))
    ):
        return f"the training or validation items of {some(sorted(learners))}"
    return None


def item_changes(baseline: Baseline, data: Dataset, quote: bool) -> ItemChanges:
    if isinstance(baseline, Stored):
        known = {item.id for item in baseline.run.gold.items}
        before = [example for example in data.test if example.item.id in known]
    else:
        before = baseline.data.test
    added, corrected, removed = (
        [example.item.id if quote and data.settings.id else f"row {example.item.row + 1}" for example in examples]
        for examples in _compared(before, data.test, data)
    )
    return ItemChanges(added=added, corrected=corrected, removed=removed)


def _compared(
    before: Iterable[Labelled], after: Iterable[Labelled], data: Dataset
) -> tuple[list[Labelled], list[Labelled], list[Labelled]]:
    """Those that are added, corrected and removed. Without ids, an item is known by its text."""

    def by_key(examples: Iterable[Labelled]) -> dict[tuple[str, int], Labelled]:
        found, seen = dict[tuple[str, int], Labelled](), Counter[str]()
        for example in examples:
            seen[key := example.item.id if data.settings.id else example.item.text] += 1
            found[key, seen[key]] = example
        return found

    def differ(old: Labelled, new: Labelled) -> bool:
        was, now = ((one.item.text, one.gold, one.answers, one.group, one.weight) for one in (old, new))
        return was != now or any(new.item.fields.get(name, value) != value for name, value in old.item.fields.items())

    then, now = by_key(before), by_key(after)
    return (
        [example for key, example in now.items() if key not in then],
        [example for key, example in now.items() if key in then and differ(then[key], example)],
        [example for key, example in then.items() if key not in now],
    )
