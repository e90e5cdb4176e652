"""Reads the files into the spool, so that every mistake in them shows before anything is trained or sent."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError, some, suggest
from harness.core.items import Item
from harness.data.dataset import Dataset
from harness.data.file import ReadOptions, Records
from harness.data.formats.columns import doi_in, pmid_in
from harness.data.readers import open_records
from harness.data.rows import join_text
from harness.data.table import FILE, READ_ERROR, Row
from harness.screen.spool import Spool, SpooledRecord
from harness.screen.triage import NO_TEXT, UNREADABLE, Verdict, unjudged

# What databases and spreadsheets put where there is nothing.
_PLACEHOLDER = re.compile(
    r"\W*((no abstract( is| was)?( available| provided| found)?"
    r"|(an? |the )?(abstract |figure )?(is )?(not |un)available)"
    r"( for this \w+|\W+see full ?text)?|n/?a|nan|none|null)?\W*",
    re.I,
)
_LONGEST_PLACEHOLDER = 80
Renames = Mapping[str, str | Sequence[str]]
Files = str | Path | Sequence[str | Path]


def paths_of(files: Files) -> list[Path]:
    named = [files] if isinstance(files, str | os.PathLike) or not isinstance(files, Iterable) else list(files)
    if wrong := [type(file).__name__ for file in named if not isinstance(file, str | os.PathLike)]:
        raise InputError(f"Name files or folders, or give one DataFrame, not a value of type {wrong[0]}.")
    paths = list(map(Path, named))
    if not paths:
        raise InputError("There is nothing to screen. Name a file or a folder.")
    if absent := [path for path in paths if not path.exists()]:
        raise InputError.at(absent[0], None, "no such file.")
    return paths


@dataclass(frozen=True)
class InputColumns:
    """Which columns of a new record the systems read, and whether it holds enough for them."""

    text: Sequence[str]
    """The dataset's text columns."""
    inputs: Mapping[str, Sequence[str]]
    """The columns that each system reads."""
    visible: Sequence[str]
    """All that a system or its prompt can reach."""
    bulk: Sequence[str]
    """Of each system that reads several columns, the one that holds most of the text in the card's data."""

    @classmethod
    def of(cls, data: Dataset, inputs: Mapping[str, Sequence[str]]) -> "InputColumns":
        def size(column: str) -> tuple[int, bool]:
            return sum(len(example.item.fields.get(column, "")) for example in data.test), column.casefold() != "title"

        visible = [*data.settings.text, *data.settings.fields, *(c for columns in inputs.values() for c in columns)]
        bulk = [max(columns, key=size) for columns in inputs.values() if len(columns) > 1]
        return cls(data.settings.text, inputs, list(dict.fromkeys(visible)), list(dict.fromkeys(bulk)))

    def item(self, number: int, fields: Mapping[str, str]) -> Item:
        return Item(str(number), join_text(fields, self.text), fields, row=number - 1)

    def is_empty(self, fields: Mapping[str, str]) -> bool:
        """Whether some system would have nothing to read."""
        return any(all(is_blank(fields[column]) for column in columns) for columns in self.inputs.values())

    def lacking(self, fields: Mapping[str, str]) -> str:
        """The column, such as the abstract, that should hold most of the text and is blank."""
        return next((column for column in self.bulk if is_blank(fields[column])), "")


def is_blank(cell: str) -> bool:
    return len(cell) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(cell) is not None


_NOT_WORD = re.compile(r"\W+")
_PUNCTUATION = re.compile(r"""[.,;:!?"'()\[\]{}](?!\d)""")  # Before a digit, it may be a decimal point.


def marks(row: Row, others: Sequence[str]) -> list[bytes]:
    """Records that share any of these are copies. `others` are the cells read besides the title and abstract.

    Text alone shows nothing: many articles are called "Editorial", and two patients can have one templated report.
    Nor does an article's id, where its rows ask about different passages or outcomes.
    """
    title, abstract = row.get("title", ""), row.get("abstract", "")
    text = "" if is_blank(title) or is_blank(abstract) else _plain(f"{title} {abstract}")
    names = {"doi": doi_in(row.get("doi", "")).casefold(), "pmid": pmid_in(row.get("pmid", "")), "text": text}
    rest = [_plain(cell) for cell in others]
    return [hashlib.sha256("\0".join([*pair, *rest]).encode()).digest()[:16] for pair in names.items() if pair[1]]


def _plain(text: str) -> str:
    return " ".join(_PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold()).split())


def title_key(title: str) -> str:
    """Its first letters and digits, since databases add to a title's end."""
    return _NOT_WORD.sub("", title[:80].casefold())[:24]


KEPT = "input_"
"""Goes before the name of an input's column that would be taken for one of ours."""


@dataclass(frozen=True)
class _File:
    name: str
    own: list[str]
    kept: list[str]
    """The output's name for each of its own columns."""
    places: dict[str, list[int]]
    """Where its cells hold each column that the systems can read."""
    abstract: int | None
    """Where they hold the abstract, if --column joins it to other columns."""
    folder: bool
    titles_only: bool
    """--column has put its titles in the place of a longer text."""

    def fields(self, cells: Sequence[str]) -> Row:
        return {name: "\n\n".join(filter(None, map(cells.__getitem__, at))) for name, at in self.places.items()}

    def cell(self, cells: Sequence[str], column: str) -> str:
        return cells[self.own.index(column)] if column in self.own else ""


class Intake:
    def __init__(self, spool: Spool, input_columns: InputColumns, ours: Collection[str], renames: Renames | None):
        """`ours` are the columns that the output adds. `renames` has the file's columns for any of the card's."""
        self._spool, self.input_columns, self._ours = spool, input_columns, {name.casefold() for name in ours}
        self._renames: dict[str, Sequence[str]] = {}
        for name, theirs in (renames or {}).items():
            self._renames[name.casefold()] = [theirs] if isinstance(theirs, str) else theirs
            if name.casefold() not in map(str.casefold, input_columns.visible):
                raise InputError(f"--column: no system reads '{name}'. {suggest(name, input_columns.visible)}")
        self._files: list[_File] = []
        self.longest: dict[str, int] = {}
        """The inputs' columns, as the output names them, with the length of each one's longest cell."""
        self._contents: set[int] = set()
        """For each file of several records, a hash of them that does not depend on their order."""
        self.repeats: list[tuple[str, range]] = []
        """The files that hold the same records as an earlier one, each with its records' numbers."""
        self.n = 0
        self.notices: list[str] = []

    def add_known(self, row: Row) -> None:
        """Number a record that was read in an earlier round, so that its copies are found. Call it before `read`."""
        self.n += 1
        self._name(row, [])

    def _name(self, row: Row, others: Sequence[str]) -> None:
        self._spool.name(self.n, marks(row, others), pmid_in(row.get("pmid", "")), title_key(row.get("title", "")))

    def read(self, paths: Sequence[Path | Records], options: ReadOptions) -> None:
        for path in paths:
            if isinstance(path, Records):
                self._read(path, folder=False)
                continue
            name = str(path).encode(errors="replace").decode()  # It may not be UTF-8.
            self._read(open_records(path, name, options), path.is_dir())
        if not self.n:
            raise InputError(f"There is nothing to screen: no records are in {some(paths)}. Export them again.")
        self._spool.find_copies()

    def _read(self, records: Records, folder: bool) -> None:
        file = self._described(records, folder)
        self._files.append(file)
        before, longest, contents = self.n, [0] * len(file.own), 0
        read = (at for places in file.places.values() for at in places)
        others = [at for at in read if file.own[at].casefold() not in ("title", "abstract")]
        for line, row in records:
            self.n += 1
            record = SpooledRecord(self.n, len(self._files) - 1, line, [row[column] for column in file.own])
            longest = list(map(max, longest, map(len, record.cells)))
            contents += hash(frozenset(record.cells))
            self._spool.add(record)
            self._name(row, [record.cells[at] for at in others])
        for name, length in zip(file.kept, longest, strict=True):
            self.longest[name] = max(length, self.longest.get(name, 0))
        self.notices += records.notices
        if contents in self._contents:
            self.repeats.append((file.name, range(before + 1, self.n + 1)))
        elif self.n > before + 1:
            self._contents.add(contents)
        if self.n == before:
            self.notices.append(f"{file.name} has no records.")

    def _described(self, records: Records, folder: bool) -> _File:
        own, places = records.columns, self._places(records)
        joined = (at for parts in places.values() if len(parts) > 1 for at in parts)
        abstract = next((at for at in joined if own[at].casefold() == "abstract"), None)
        longer = {
            name for columns in self.input_columns.inputs.values() for name in columns if name.casefold() != "title"
        }
        if titles_only := {own[at].casefold() for name in longer for at in places[name]} == {"title"}:
            self.notices.append(f"Only the titles of {records.name} are read, so none of its records is excluded.")
        return _File(records.name, own, self._kept(records), places, abstract, folder, titles_only)

    def batches(self, times: int = 1) -> Iterator[list[tuple[SpooledRecord, Item | Verdict]]]:
        """Each record with its item, or with its verdict if no system is to see it."""
        return ([(record, self._item(record)) for record in batch] for batch in self._spool.batches(times))

    def items(self) -> Iterator[list[Item]]:
        return ([item for _, item in batch if isinstance(item, Item)] for batch in self.batches())

    def lacking(self, record: SpooledRecord, fields: Mapping[str, str]) -> str:
        """The column that should hold most of the record's text and is blank."""
        file = self._files[record.file]
        if file.titles_only or (file.abstract is not None and is_blank(record.cells[file.abstract])):
            return "abstract"
        return self.input_columns.lacking(fields)

    def cells(self, record: SpooledRecord) -> Row:
        return dict(zip(self._files[record.file].kept, record.cells, strict=True))

    def fields(self, record: SpooledRecord) -> Row:
        return self._files[record.file].fields(record.cells)

    def place(self, record: SpooledRecord) -> str:
        file = self._files[record.file]
        name = f"{file.name}/{file.cell(record.cells, FILE)}" if file.folder else file.name
        return f"{name}:{record.line}"

    def _item(self, record: SpooledRecord) -> Item | Verdict:
        file = self._files[record.file]
        if problem := file.cell(record.cells, READ_ERROR):
            return unjudged(UNREADABLE, problem)
        fields = file.fields(record.cells)
        return (
            unjudged(NO_TEXT) if self.input_columns.is_empty(fields) else self.input_columns.item(record.number, fields)
        )

    def _kept(self, records: Records) -> list[str]:
        """`Title` in one file and `title` in the next are one column, unless a file has both."""
        own = {name.casefold() for name in records.columns}
        spelling = {name.casefold(): name for name in reversed(self.longest)}
        kept: list[str] = []
        for column in records.columns:
            name = column
            while name.casefold() in (self._ours if name == column else self._ours | own):
                name = KEPT + name
            shared = spelling.get(name.casefold(), name)
            kept.append(name if shared in (*kept, *records.columns) else shared)
            if name != column:
                own.add(name.casefold())
                self.notices.append(f"{records.name}: its own column '{column}' is kept as '{kept[-1]}'.")
        return kept

    def _places(self, records: Records) -> dict[str, list[int]]:
        present, places = {name.casefold() for name in records.columns}, {}
        for name in self.input_columns.visible:
            theirs = self._renames.get(name.casefold(), [name] * (name.casefold() in present))
            places[name] = [records.columns.index(records.column(column)) for column in theirs]
        if present <= {FILE, READ_ERROR}:  # None of a folder's files could be read.
            return places
        for system, columns in self.input_columns.inputs.items():
            if not any(places[column] for column in columns):
                theirs = ",".join(name for name in ("title", "abstract") if name in present) or "COLUMN"
                message = (
                    f"has none of the columns that {system} reads: {some(columns)}. Its own are "
                    f"{some(records.columns, 30)}. Say which to read, as in --column {columns[-1]}={theirs}."
                )
                raise InputError.at(records.name, None, message)
        for name in (name for name, at in places.items() if not at):
            so = ", so none of its records is excluded" if name in self.input_columns.bulk else ""
            remedy = f"Export it with one, or name its column with --column {name}=COLUMN."
            self.notices.append(f"{records.name} has no column '{name}'{so}. {remedy}")
        return places
