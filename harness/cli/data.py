import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import harness
from harness.cli.common import AllowPaths, CardName, Overrides, show
from harness.core.errors import some

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

app = typer.Typer(help="Download a card's data, or see how a file is read.", no_args_is_help=True)
_CELL = 60  # Characters of a cell in the preview.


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
def show_file(
    file: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print every record, one to a line.")] = False,
) -> None:
    """Show a file as it is read."""
    from harness.core.tables import table
    from harness.data.readers import read_table

    read = read_table(file)
    for notice in read.notices:
        typer.echo(notice, err=True)
    if as_json:
        for row in read.rows:
            print(json.dumps(row))
        return
    rows = []
    for column in read.columns:
        filled = [row[column] for row in read.rows if row[column]]
        first = repr(filled[0][:_CELL])[1:-1] + "…" * (len(filled[0]) > _CELL) if filled else ""
        rows.append([column, f"{len(filled):,}", f"{len(set(filled)):,}", first])
    show(f"{file}: {len(read.rows):,} records", table(["column", "filled", "distinct", "first value"], rows))


def describe(dataset: "Dataset") -> None:
    """Print the items by split and class, and what is amiss with them."""
    from harness.core.labels import NEGATIVE
    from harness.core.tables import table

    first = dataset.partitions[0]
    parts = {"train": first.train, "validation": first.validation, "test": first.test}
    if dataset.settings.folds:
        parts = {f"test, over {len(dataset.partitions)} folds": dataset.test}
    counts = {name: Counter(example.gold for example in part) for name, part in parts.items() if part}
    rows = [[name, *(f"{part[name]:,}" for part in counts.values())] for name in dataset.task.classes]
    rows.append(["all", *(f"{part.total():,}" for part in counts.values())])
    labels = sum((part.labels() for part in dataset.rows.values()), Counter[str]())
    others = [f"{label} ({n:,})" for label, n in labels.most_common() if dataset.task.match(label) == NEGATIVE]
    negatives = [f"Counted as false: {some(others, 30)}."] if dataset.task.binary else []
    show(table(["class", *counts], rows), *negatives, *dataset.notices)
