"""CSV files for people to open in a spreadsheet, in which no text can act as a formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.core.files import writing

Cell = str | int | float | None
# Spreadsheets skip spaces before a formula, and East Asian ones accept the full-width signs.
_FORMULA = re.compile(r"['\s]*[=+\-@\t\r＝＋－＠]")


def guarded(cell: Cell) -> Cell:
    """Text that a spreadsheet would evaluate gets an apostrophe in front. Numbers stay numbers."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """A private file that appears whole or not at all, with the byte order mark that tells Excel it is UTF-8."""
    with writing(path) as file:
        file.write("\ufeff")
        writer = csv.writer(
            file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",", quoting=csv.QUOTE_NONNUMERIC
        )
        writer.writerow(map(guarded, header))
        writer.writerows(map(guarded, row) for row in rows)
