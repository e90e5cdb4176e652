"""A pandas DataFrame as records, with the cells that it would have in a CSV file. It is read in memory."""

import csv
import io
import sys
from dataclasses import dataclass, field
from typing import Any, Self

from harness.core.errors import InputError
from harness.core.files import digest
from harness.data import limits
from harness.data.file import Records
from harness.data.formats.delimited import column_names
from harness.data.table import Numbered, tidy

NAME = "DataFrame"


def is_frame(value: object) -> bool:
    """Whoever has one has imported pandas already."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def named_levels(frame: Any) -> list[Any]:
    """The levels of its index that count as columns."""
    return [name for name in dict.fromkeys(frame.index.names) if name is not None and name not in frame.columns]


@dataclass(frozen=True)
class Frame:
    """A copy, which later edits to the DataFrame do not reach."""

    columns: list[str]
    cells: list[list[str]] = field(repr=False)

    @classmethod
    def of(cls, frame: Any) -> Self:
        if frame.empty:
            raise InputError.at(NAME, None, "is empty. It needs at least one row and one column.")
        levels = [at for at, name in enumerate(frame.index.names) if name in named_levels(frame)]
        whole = frame.reset_index(level=levels, allow_duplicates=True) if levels else frame
        written = whole.to_csv(index=False, header=False, quoting=csv.QUOTE_ALL).encode(errors="replace").decode()
        csv.field_size_limit(limits.MAX_CELL)
        try:
            cells = [list(map(tidy, row)) for row in csv.reader(io.StringIO(written, newline=""))]
        except csv.Error:
            raise InputError.at(NAME, None, f"a cell is longer than {limits.MAX_CELL:,} characters.") from None
        return cls(column_names([column_name(name) for name in whole.columns]), cells)

    def __str__(self) -> str:
        return f"{NAME} {digest(self.columns, self.cells)[:16]}"

    def records(self, keep_blank: bool = False) -> Records:
        """A row's line is its position, from 1. As in a file, a row with nothing in it is no record."""

        def rows() -> Numbered:
            numbered = ((at, row) for at, row in enumerate(self.cells, 1) if keep_blank or any(row))
            return ((at, dict(zip(self.columns, row, strict=True))) for at, row in numbered)

        return Records(NAME, rows, self.columns)


def column_name(name: object) -> str:
    """The levels of a MultiIndex are joined by dots, as the keys of nested JSON are."""
    return ".".join(filter(None, map(column_name, name))) if isinstance(name, tuple) else str(name).strip()
