from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import harness
from harness.cli.common import (
    READING,
    AllowPaths,
    CardName,
    Overrides,
    read_options,
    show,
    show_json,
    takes,
)
from harness.core.errors import InputError, count, some

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

app = typer.Typer(help="Download a card's data, or see how a file is read.", no_args_is_help=True)
_CELL = 60  # Characters of a cell in the preview.
_DISTINCT = 100_000  # Values of a column that are told apart.


@app.command()
def fetch(card: CardName, overrides: Overrides = None, allow_path: AllowPaths = None) -> None:
    """Download and check a card's data and imported predictions, so that it can run without a network."""
    loaded = harness.load(card, overrides or [], allow_paths=allow_path or [])
    for system in loaded.systems.values():
        for split, sources in system.sources():
            for source in sources:
                source.fetch(split)
    describe(loaded.data())


@app.command("show")
@takes(*READING)
def show_file(
    file: Annotated[Path, typer.Argument(help="A data file, or a folder of data files.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every record as a line of JSON.")] = False,
    **shared: Any,
) -> None:
    """Show the records and columns that the harness reads from a file."""
    from harness.data.readers import open_records
    from harness.data.table import READ_ERROR

    records = open_records(file, options=read_options(shared))
    total = failed = 0
    filled: dict[str, _Filled] = {column: _Filled() for column in records.columns}
    for _, row in records:
        total, failed = total + 1, failed + bool(row.get(READ_ERROR))
        if as_json:
            show_json(row, indent=None)
        else:
            for column, values in filled.items():
                values.add(row[column])
    if failed == total and failed and records.notices:
        raise InputError(*records.notices)
    show(*records.notices, err=True)
    if not as_json:
        from harness.core.tables import table

        rows = [[column, *values.summary()] for column, values in filled.items()]
        unread = f", of which {failed:,} could not be read" if failed else ""
        show(f"{file}: {count(total, 'record')}{unread}", table(["column", "filled", "distinct", "first value"], rows))


class _Filled:
    """The cells of one column that are not blank, without keeping them."""

    def __init__(self) -> None:
        self.cells, self.first, self.hashes = 0, "", set[int]()

    def add(self, cell: str) -> None:
        if cell:
            self.cells, self.first = self.cells + 1, self.first or cell
            if len(self.hashes) <= _DISTINCT:
                self.hashes.add(hash(cell))

    def summary(self) -> list[str]:
        distinct = f"over {_DISTINCT:,}" if len(self.hashes) > _DISTINCT else f"{len(self.hashes):,}"
        start = repr(self.first[:_CELL])[1:-1]
        return [f"{self.cells:,}", distinct, f"{start}…" if len(self.first) > _CELL else start]


def describe(dataset: "Dataset") -> None:
    """Print the items by split and class, and what is amiss with them."""
    from harness.core.labels import NEGATIVE
    from harness.core.tables import table

    first = dataset.partitions[0]
    parts = {"train": first.train, "validation": first.validation, "test": first.test}
    if dataset.settings.folds:
        parts = {f"test, over {len(dataset.partitions)} folds": dataset.test}
    parts |= {name: other.test for name, other in dataset.other_tests.items()}
    counts = {name: Counter(example.gold for example in part) for name, part in parts.items() if part}
    rows = [[name, *(f"{part[name]:,}" for part in counts.values())] for name in dataset.task.classes]
    for name in dataset.task.named if dataset.task.several else ():
        rows.append([name, *(f"{sum(name in one.answers for one in part):,}" for part in parts.values() if part)])
    rows.append(["all", *(f"{part.total():,}" for part in counts.values())])
    labels = sum((part.labels() for part in dataset.rows.values()), Counter[str]())
    others = [f"{label} ({n:,})" for label, n in labels.most_common() if dataset.task.match(label) == NEGATIVE]
    negatives = [f"Counted as false: {some(others, 30)}."] if dataset.task.binary else []
    notices = [*dataset.notices, *(notice for other in dataset.other_tests.values() for notice in other.notices)]
    heading = "class" if dataset.task.classes else "items"
    show(table([heading, *counts], rows), *negatives, *dict.fromkeys(notices))
