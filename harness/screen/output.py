"""What `predict` and `screen` give: the columns added to a record, the file or DataFrame, and PRISMA's counts."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness.card.model import Card
from harness.core import sheets
from harness.core.errors import InputError, count
from harness.core.files import private_folder, writing
from harness.core.findings import quoted
from harness.core.labels import NEGATIVE, POSITIVE
from harness.core.sheets import Cell
from harness.data.formats.ris import write_ris
from harness.data.frame import named_levels
from harness.data.readers import files_in
from harness.screen.triage import REVIEW, WRITTEN, Judgement, Verdict

DUPLICATE_OF, NUMBER, PLACE, BY = ABOUT = ("duplicate_of", "record_number", "found_in", "screened_by")


@dataclass(frozen=True)
class Layout:
    systems: Sequence[str]
    texts: Sequence[str]
    """What a system that gives no label writes: an extractor's fields, or one answer."""
    quoted: Sequence[str] = ()
    """The fields for which the first system cites the document. The label's name is empty."""

    @classmethod
    def of(cls, card: Card, systems: Sequence[str]) -> "Layout":
        shapes = {card.systems[name].output_type for name in systems}
        quotes = any(getattr(one, "quotes", False) for one in card.systems[systems[0]].candidates)
        if shapes == {"label"}:
            return cls(systems, [], [""] if quotes else [])
        if len(systems) > 1:
            raise InputError("--system: only systems that give labels can be compared. Name one at a time.")
        fields = list(card.dataset.extract) if shapes == {"fields"} else []
        return cls(systems, fields or [WRITTEN], fields if quotes else [])

    @property
    def judged(self) -> list[str]:
        """The columns that `cells` fills."""
        quotes = [f"{name}_quote" if name else "quote" for name in self.quoted]
        if self.texts:
            taken = ("decision", "reason", *ABOUT, *map(str.casefold, quotes))
            texts = (f"extracted_{name}" if name.casefold() in taken else name for name in self.texts)
            return ["decision", "reason", *texts, *quotes]
        each = [f"{name}_{what}" for name in self._compared for what in ("label", "score")]
        return ["decision", "label", "score", "reason", *each, *quotes]

    @property
    def _compared(self) -> Sequence[str]:
        return self.systems if len(self.systems) > 1 else []

    def cells(self, verdict: Verdict) -> list[Cell]:
        """A record that is left to a person has no label or score, so that no one takes it for a negative."""
        answer = Judgement() if verdict.decision == REVIEW else verdict.first
        outputs = verdict.first.outputs
        quotes = [quoted(outputs[0], name) if outputs else "" for name in self.quoted]
        if self.texts:
            texts = (verdict.first.texts.get(name, "") for name in self.texts)
            return [verdict.decision, verdict.reason, *texts, *quotes]
        each = [verdict.judgements.get(name, Judgement()) for name in self._compared]
        own = (cell for one in each for cell in (one.label, one.score))
        return [verdict.decision, answer.label, answer.score, verdict.reason, *own, *quotes]


Rows = Iterable[Mapping[str, Cell]]
ColumnWidths = Mapping[str, int]
"""Each column's name, and the length of its longest cell."""


def _write_csv(path: Path, columns: ColumnWidths, rows: Rows) -> None:
    sheets.write_sheet(path, list(columns), ([row.get(name, "") for name in columns] for row in rows))


def _write_json_lines(path: Path, columns: ColumnWidths, rows: Rows) -> None:
    with writing(path) as file:  # In ASCII, since some readers end a line at U+2028.
        file.writelines(json.dumps({name: row.get(name, "") for name in columns}) + "\n" for row in rows)


def _write_ris(path: Path, columns: ColumnWidths, rows: Rows) -> None:
    with writing(path) as file:
        write_ris(rows, file)


def _write_excel(path: Path, columns: ColumnWidths, rows: Rows) -> None:
    parts = _parts(columns)
    header = [f"{name} (part {part + 1})" if part else name for name, part in parts]
    cells = ([_piece(row.get(name), part) for name, part in parts] for row in rows)
    sheets.write_workbook(path, header, cells, wrapped=("title", "abstract"))


def _piece(cell: Cell, part: int) -> Cell:
    if isinstance(cell, str):
        return cell[part * sheets.LONGEST_CELL : (part + 1) * sheets.LONGEST_CELL]
    return None if part else cell


def _parts(columns: ColumnWidths) -> list[tuple[str, int]]:
    """A text that is too long for an Excel cell goes on in further columns."""
    return [
        (name, part) for name, longest in columns.items() for part in range(ceil(longest / sheets.LONGEST_CELL) or 1)
    ]


WRITERS: dict[str, Callable[[Path, ColumnWidths, Rows], None]] = {
    ".csv": _write_csv,
    ".tsv": _write_csv,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".xlsx": _write_excel,
    ".ris": _write_ris,
}


def check_output(out: Path, inputs: Sequence[Path], cards_own: Iterable[Path]) -> None:
    """Raise InputError unless `out` can be written without harm to anything that is read."""
    if out.suffix.lower() not in WRITERS:
        raise InputError.at(out, None, f"is not in a format that can be written. Use {', '.join(WRITERS)}.")
    check_place(out, inputs, cards_own)


def check_place(out: Path, inputs: Sequence[Path], cards_own: Iterable[Path]) -> None:
    if out.is_dir():
        raise InputError.at(out, None, "is a folder. Name a file.")
    for path in (*inputs, *cards_own):
        if out.exists() and path.exists() and out.samefile(path):
            raise InputError.at(out, None, "is one of the inputs, and would be overwritten. Give --out another name.")
    for folder in filter(Path.is_dir, inputs):
        linked = out.exists() and any(path.exists() and out.samefile(path) for path in files_in(folder).values())
        if linked or out.parent.resolve().is_relative_to(folder.resolve()):
            raise InputError.at(out, None, f"is in {folder}, all of which is input. Write it somewhere else.")
    try:
        writable = os.access(private_folder(out.parent), os.W_OK | os.X_OK)
    except OSError:
        writable = False
    if not writable:
        raise InputError.at(out, None, "its folder cannot be written to. Choose another.")


def check_size(out: Path, records: int, columns: ColumnWidths) -> None:
    if out.suffix.lower() == ".xlsx" and (records >= sheets.MOST_ROWS or len(_parts(columns)) > sheets.MOST_COLUMNS):
        limits = f"{sheets.MOST_ROWS - 1:,} records and {sheets.MOST_COLUMNS:,} columns"
        raise InputError.at(out, None, f"an Excel sheet holds {limits}, which is too few. Write .csv or .jsonl.")


def as_frame(columns: ColumnWidths, rows: Rows, given: Any, binary: bool) -> Any:
    """The rows of a `given` DataFrame keep its index, so that a column can be assigned back to it."""
    import pandas

    names = list(columns)
    table = pandas.DataFrame([[row.get(name, "") for name in names] for row in rows], columns=names)
    for name in names[: names.index(DUPLICATE_OF)] if binary else ():
        if name.endswith("label"):
            table[name] = table[name].map({POSITIVE: True, NEGATIVE: False}).astype("boolean")
    if given is None:
        return table
    return table.set_axis(given.index[table[NUMBER] - 1]).drop(columns=named_levels(given), errors="ignore")


class Prisma(BaseModel):
    """The records found are the duplicates, those screened and those left unread."""

    found: int
    duplicates: int
    screened: int
    """By a person. After `predict`, those that a person still has to screen."""
    left_unread: int
    included: int
    """Of those screened. After `predict`, those that it flagged."""

    def __str__(self) -> str:
        return (
            f"For PRISMA: {self.found:,} found, {count(self.duplicates, 'duplicate')}, {self.screened:,} screened, "
            f"{self.left_unread:,} left unread, {self.included:,} included."
        )

    @property
    def opening(self) -> str:
        """Of a methods paragraph."""
        return (
            f"The searches found {count(self.found, 'record')}. After the removal of "
            f"{count(self.duplicates, 'duplicate')}, {self.found - self.duplicates:,} remained."
        )
