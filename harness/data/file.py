"""A data file, what the user has said about how to read it, and the records that the reader of its format gives."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.core.errors import InputError, Problem, some
from harness.core.files import encoding_of, read_text, reading_text
from harness.data import limits
from harness.data.formats.columns import with_standard
from harness.data.table import TOO_LARGE, Numbered, Row, Table, Tabular, check_size

_ASSUMED = "is not Unicode, and is read as"
_NAMES = {
    "cp1250": "Windows-1250 (Central European)",
    "cp1251": "Windows-1251 (Cyrillic)",
    "cp1252": "Windows-1252 (Western)",
    "cp1253": "Windows-1253 (Greek)",
    "cp932": "cp932 (Japanese)",
    "cp949": "cp949 (Korean)",
    "gb18030": "gb18030 (Chinese, which includes GBK)",
}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is not given is found from the file."""

    format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    all_sheets: bool = False
    """Read several sheets of records as one. Otherwise they are an error, since they may be splits or copies."""

    def __post_init__(self) -> None:
        try:
            if self.encoding is not None:
                "a".encode(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"'{self.encoding}' is not an encoding. Write one such as utf-8, cp1252 or gbk.") from None
        if self.delimiter is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"{self.delimiter!r} cannot be a delimiter. Write one character, such as ';', or tab.")

    @property
    def separator(self) -> str:
        """The character that `delimiter` names."""
        return "\t" if self.delimiter in ("tab", r"\t") else self.delimiter or ""


DETECT = ReadOptions()


@dataclass
class DataFile:
    path: Path
    name: str
    """Its path or address, for messages."""
    options: ReadOptions = DETECT
    notices: dict[str, None] = field(default_factory=dict)
    """Keys, so that reading twice says nothing twice."""

    @cached_property
    def encoding(self) -> str:
        encoding = encoding_of(self.path, self.options.encoding)
        if not self.options.encoding and not encoding.startswith("utf"):
            remedy = "If its letters look wrong, save it as UTF-8, or give `encoding` in a card, or --encoding."
            self.notice(f"{_ASSUMED} {_NAMES.get(encoding, encoding)}. {remedy}")
        return encoding

    def lines(self, newline: str | None = None) -> Iterator[str]:
        """From the start, each time. Each line ends in a line feed, however it was saved."""
        with reading_text(self.path, self.encoding, newline) as text:
            yield from text

    def text(self) -> str:
        return read_text(self.path, self.encoding)

    def notice(self, message: str, line: int | None = None) -> None:
        self.notices[str(Problem(message, self.name, line))] = None


def condensed(notices: Iterable[str]) -> list[str]:
    """With one notice for all the files that were read in one encoding, since a folder may hold thousands."""
    files: dict[str, list[str]] = {}
    others = []
    for notice in notices:
        name, assumed, rest = notice.partition(f": {_ASSUMED}")
        if assumed:
            files.setdefault(assumed + rest, []).append(name)
        else:
            others.append(notice)
    return [*(some(names, 3) + rest for rest, names in files.items()), *others]


@dataclass
class Records(Tabular):
    name: str
    read: Callable[[], Numbered]
    """Parses the file from its start. A row may leave out its blank cells."""
    header: list[str] | None = None
    """The file's own columns; None if only the rows can tell."""
    notices: dict[str, None] = field(default_factory=dict)
    """Whole only once the last row has been read. Keys, so that reading twice says nothing twice."""
    names_file: bool = False
    """Its column `file` is the file's own name. In a table, it could mean anything."""

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return with_standard(self._surveyed[0])[0]

    def __iter__(self) -> Numbered:
        """From the start, each time. One pass must end before the next begins."""
        own, rows = self._surveyed
        yield from _filled(own, rows())

    def table(self) -> Table:
        """Every row, unless they are more than memory should hold."""
        read, size = Table(self.name, []), 0
        for line, row in self.read():
            read.add(line, row)
            check_size(self.name, len(read.rows), len(row))
            if (size := size + sum(map(len, row.values()))) > limits.MAX_FILE:
                raise InputError.at(self.name, None, TOO_LARGE)
        own = self.header or self._union(read.rows)
        check_size(self.name, len(read.rows), len(own))
        rows = [row for _, row in _filled(own, read)]
        return Table(self.name, with_standard(own)[0], rows, read.lines, list(self.notices))

    def shared_names(self, spelling: dict[str, str], reserved: str) -> dict[str, str]:
        """`Label` in one file and `label` in the next are one column. `reserved` is a column that the caller adds."""
        names = {}
        for column in self.columns:
            shared = spelling.setdefault(column.casefold(), column)
            if shared == reserved:
                names[column] = f"{column} (in the file)"
            else:
                names[column] = column if shared in self.columns else shared
        return names

    @cached_property
    def _surveyed(self) -> tuple[list[str], Callable[[], Numbered]]:
        """The file's own columns, and its rows.

        Without a header, finding the columns takes a whole pass. Its rows wait in a private file that has no name,
        since parsing them again would take several times as long.
        """
        if self.header:
            return self.header, self.read
        kept = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, kept.close)

        def keeping() -> Iterable[Row]:
            for line, row in self.read():
                pickle.dump((line, row), kept)
                yield row

        def again() -> Numbered:
            kept.seek(0)
            while kept.peek(1):
                yield pickle.load(kept)

        return self._union(keeping()), again

    def _union(self, rows: Iterable[Row]) -> list[str]:
        seen: Row = {}
        for row in rows:
            seen |= row
            if len(seen) > limits.MAX_COLUMNS:
                raise InputError.at(self.name, None, f"has more than {limits.MAX_COLUMNS:,} columns. Remove some.")
        return list(seen)


def _filled(own: list[str], rows: Iterable[tuple[int, Row]]) -> Numbered:
    blank, finish = dict.fromkeys(own, ""), with_standard(own)[1]
    return ((line, finish(row if row.keys() >= blank.keys() else blank | row)) for line, row in rows)
