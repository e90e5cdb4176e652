"""A file as rows of text. Nothing is converted, so `007` and `NA` stay as they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from harness.core.errors import InputError, suggest
from harness.data import limits

Row = dict[str, str]
Numbered = Iterator[tuple[int, Row]]
"""Rows, each with the line, or in a format without lines the record, at which it starts."""

FILE = "file"
"""The column that names the file, for an article and for every record in a folder."""
READ_ERROR = "read_error"
"""The column that says why a file gave no text. Such a file is still a record, so that it is never lost."""
TOO_LARGE = "is too large once unpacked. Split it, and list the parts."


class _Columns:
    name: str
    """The path or address to name in messages."""
    columns: list[str]
    """Where the file writes `Title`, rows also have the key `title`, which is not listed here."""

    def column(self, wanted: str) -> str:
        """The table's own spelling of a column's name. Case is ignored unless it tells two columns apart."""
        alike = [name for name in self.columns if name.casefold() == wanted.strip().casefold()]
        matches = [wanted] if wanted in alike else alike
        if not matches:
            raise InputError.at(self.name, None, f"has no column '{wanted}'. {suggest(wanted, self.columns)}")
        if len(matches) > 1 or repeated_name(matches[0], 2) in self.columns:
            raise InputError.at(self.name, None, f"has more than one column named '{wanted}'. Rename all but one.")
        # A card's data hash rests on the file's own cells, not on our tidying of them.
        return as_exported(matches[0]) if as_exported(matches[0]) in self.columns else matches[0]


@dataclass
class Table(_Columns):
    """A whole file, in memory."""

    name: str
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def __iter__(self) -> Numbered:
        return zip(self.lines, self.rows, strict=True)

    def add(self, line: int, row: Row) -> None:
        self.lines.append(line)
        self.rows.append(row)


@dataclass
class Stream:
    """What the reader of a format gives."""

    rows: Callable[[], Numbered]
    """Reads from the start. A row may leave out its blank cells."""
    columns: list[str] | None = None
    """None if only the rows can tell."""
    notices: dict[str, None] = field(default_factory=dict)
    """Keys, so that reading twice says nothing twice."""
    names_file: bool = False
    """Its column `file` is the file's own name. In a table, it could mean anything."""


Finish = Callable[[list[str]], tuple[list[str], Callable[[Row], Row]]]
"""From a file's own columns to those that we give, and what to do to each row."""


class Records(_Columns):
    """A file or folder, read a row at a time. It can be read any number of times."""

    def __init__(self, name: str, stream: Stream, finish: Finish) -> None:
        self.name, self.stream, self._finish = name, stream, finish

    @cached_property
    def _own(self) -> list[str]:
        return self.stream.columns or self._union(row for _, row in self.stream.rows())

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return self._finish(self._own)[0]

    @property
    def notices(self) -> list[str]:
        """Whole only once the last row has been read."""
        return list(self.stream.notices)

    def __iter__(self) -> Numbered:
        return self._filled(self._own, self.stream.rows())

    def table(self) -> Table:
        """Every row, in one pass over the file, unless they are more than memory should hold."""
        read, size = Table(self.name, []), 0
        for line, row in self.stream.rows():
            read.add(line, row)
            check_size(self.name, len(read.rows), len(row))
            if (size := size + sum(map(len, row.values()))) > limits.MAX_FILE:
                raise InputError.at(self.name, None, TOO_LARGE)
        own = self.stream.columns or self._union(read.rows)
        check_size(self.name, len(read.rows), len(own))
        rows = [row for _, row in self._filled(own, read)]
        return Table(self.name, self._finish(own)[0], rows, read.lines, self.notices)

    def _union(self, rows: Iterable[Row]) -> list[str]:
        seen: Row = {}
        for row in rows:
            seen |= row
            if len(seen) > limits.MAX_COLUMNS:
                raise InputError.at(self.name, None, f"has more than {limits.MAX_COLUMNS:,} columns. Remove some.")
        return list(seen)

    def _filled(self, own: list[str], rows: Iterable[tuple[int, Row]]) -> Numbered:
        blank, finish = dict.fromkeys(own, ""), self._finish(own)[1]
        return ((line, finish(row if row.keys() >= blank.keys() else blank | row)) for line, row in rows)


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > limits.MAX_CELLS:
        message = f"has more than {limits.MAX_CELLS:,} cells. Split it, or remove the columns that are not needed."
        raise InputError.at(name, None, message)


def repeated_name(name: str, occurrence: int) -> str:
    return name if occurrence == 1 else f"{name} (repeat {occurrence})"


def as_exported(name: str) -> str:
    return f"{name} (as exported)"


def tidy(cell: str) -> str:
    """A cell with the line ends and outer spaces that depend on how it was saved made uniform."""
    return (cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell).strip()
