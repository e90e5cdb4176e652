"""Rows of cells under a header: CSV and TSV files, and what workbooks have in common with them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, islice
from typing import Any

from harness.core.errors import InputError, count
from harness.core.files import reading_text
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.columns import STANDARD
from harness.data.table import Numbered, Row, repeated_name

SAMPLE = 50  # Rows that decide the separator and the header.
EMPTY = "is empty. It needs a header row and at least one row of data."
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_EMBASE_FIELDS = {"TITLE", "AUTHOR NAMES", "SOURCE"}
_SCOPUS = "Scopus gave some rows more or fewer funding texts than the header has. Their cells were put back in line."

Cells = Iterator[tuple[int, list[str]]]
"""The rows that are not blank, each with its line."""


def from_grid(cells: Callable[[], Cells], name: str, notices: dict[str, None], remedy: str) -> Records:
    """`remedy` is for a row that is wider or narrower than the header."""
    sample = list(islice(cells(), SAMPLE))
    if not sample:
        raise InputError.at(name, None, EMPTY)
    if {row[0] for _, row in sample} >= _EMBASE_FIELDS:
        return Records(name, lambda: _fields_by_row(cells()), None, notices)

    start = _header_at([row for _, row in sample])
    header_line, header = sample[start]
    if start:
        notices[f"{name}: the header is taken to be line {header_line}; the lines above it are ignored."] = None
    width, named = len(header), max(at for at, cell in enumerate(header, 1) if cell)
    names = [cell.casefold() for cell in header[:named]]
    if is_scopus := "eid" in names:
        remedy = f"If Scopus wrote it so, export the search as RIS. {remedy}"

    def body() -> Cells:
        for line, row in islice(cells(), start + 1, None):
            if is_scopus and (mended := _mend_scopus(names, row)):
                notices[f"{name}: {_SCOPUS}"], row = None, mended
            if len(row) != width and (len(row) < named or any(row[width:])):
                sizes = f"this row has {count(len(row), 'cell')}, but the header on line {header_line} has {width}."
                raise InputError.at(name, line, f"{sizes} {remedy}; remove rows that are not data.")
            if row != header:  # Files that were joined end to end repeat it.
                yield line, row

    kept = _used(header, body())
    columns = list(compress(column_names(header), kept))

    def rows() -> Numbered:
        return ((line, dict(zip(columns, compress(row, kept), strict=False))) for line, row in body())

    return Records(name, rows, columns, notices)


def _mend_scopus(header: list[str], row: list[str]) -> list[str] | None:
    """Scopus writes a cell for each funding text. The last cell and the year show that no other cell has moved."""
    row = row[: max(at for at, cell in enumerate(row, 1) if cell)]  # A spreadsheet pads every row to the longest.
    if len(row) == len(header) or header[-1] != "eid" or not row[-1].startswith("2-s2.0-"):
        return None
    if not (funding := [at for at, name in enumerate(header) if name.startswith("funding text")]):
        return None
    start, end = funding[0], funding[-1] + 1 + len(row) - len(header)
    if end < start or not dict(zip(header, row[:start], strict=False)).get("year", "0").isdigit():
        return None
    texts, last = row[start:end] + [""] * len(funding), len(funding) - 1
    return [*row[:start], *texts[:last], " ".join(filter(None, texts[last:])), *row[end:]]


def _used(header: list[str], body: Cells) -> list[bool]:
    """For each column, whether it has a name or a value."""
    unused = {at for at, cell in enumerate(header) if not cell}
    while unused and (found := next(body, None)):
        unused = {at for at in unused if not any(found[1][at : at + 1])}
    return [at not in unused for at in range(len(header))]


def _fields_by_row(cells: Cells) -> Numbered:
    """Embase's other layout: a row for each field, with its name and then its values. TITLE starts a record."""
    start = 0
    record: Row = {}
    for line, (field, *values) in cells:
        if field == "TITLE" or (field in ("AUTHOR NAMES", "SOURCE") and field in record):  # One may have no title.
            if start:
                yield start, record
            start, record = line, {}
        record[field] = "; ".join(filter(None, [record.get(field), *values]))
    yield start, record


def _header_at(rows: list[list[str]]) -> int:
    """The first row that fills as many cells as most do. A title or note above the header fills fewer."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(filled[_preamble(rows, filled) :]).most_common(1)[0][0]
    # An index column that pandas or R wrote has no name.
    at = next(at for at, cells in enumerate(rows) if filled[at] + (not cells[0] and all(cells[1:])) >= usual)
    named = [cell for cell in rows[at] if cell]
    if at and (
        any(map(_NUMBER.fullmatch, named)) or len(set(named)) < len(named) or filled[at - 1] > max(2, usual / 2)
    ):
        return max(reversed(range(at)), key=filled.__getitem__)  # That was data, under a header with unnamed columns.
    return at


def _preamble(rows: list[list[str]], filled: list[int]) -> int:
    """How many rows stand above a table that is plainly one. In a short file they could outvote it."""
    at = next((at for at, cells in enumerate(filled) if cells > 2), 0)
    known = {cell.casefold() for cell in rows[at]} & set(STANDARD)
    return at if len(known) > 1 or (filled[at] > 4 and min(filled[at:]) > 2 and at < len(rows) - 1) else 0


def column_names(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for at, cell in enumerate(header, 1):
        seen[cell] += 1
        names.append(repeated_name(cell, seen[cell]) if cell else f"column {at}")
    return names


_QUOTED = re.compile(r'"([^"]|"")*+"\s*')
_QUOTING = 'Put the whole cell in quotes, and write "" for each quote inside it.'
_SEPARATORS = "\t;|,"
_CELL_TEXT = re.compile(r' *"(?:[^"]++|"")*+(?:" *(?=[\t;|,\n])|"?\Z)|[^\t;|,\n]+')
_SNIFFED = 1_000_000  # Characters.


def read_delimited(file: DataFile) -> Records:
    csv.field_size_limit(limits.MAX_CELL)
    separator = file.options.separator or _sniff(file)
    quoted = separator != "\t" or not _is_plain_tabs(file.lines())

    def cells() -> Cells:
        noticed = False
        for line, spanned, row in _records(file, separator, quoted):
            if spanned > 1 and _looks_merged(row, separator):
                cause = f"a quoted cell holds {spanned} lines that look like rows."
                # Prose has a space after its commas, and a note may hold a small table with tabs.
                if len(row) > 2 and separator != "\t" and f"{separator} " not in separator.join(row):
                    remedy = f"{_QUOTING} If those lines are one cell, save the file as a workbook."
                    raise InputError.at(file.name, line, f"{cause} {remedy}")
                if spanned > 2 and not noticed:
                    file.notice(f"{cause} Is a quote missing?", line)
                    noticed = True
            yield line, row

    remedy = f"Put quotes around cells that hold {separator!r} or a line break"
    if file.name.lower().endswith(".txt"):  # As PubMed names its summaries and abstracts, which are prose.
        remedy = f"If it is not a table, export it as RIS or in the format PubMed. {remedy}"
    return from_grid(cells, file.name, file.notices, remedy)


def _records(file: DataFile, separator: str, quoted: bool) -> Iterator[tuple[int, int, list[str]]]:
    """Each row that is not blank: its first line, how many lines it takes, and its cells."""
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(file.lines(), delimiter=separator, strict=True, skipinitialspace=True, quoting=quoting)
    line = 1
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                yield line, reader.line_num + 1 - line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        problem = (
            f"a cell here is longer than {limits.MAX_CELL:,} characters."
            if "field limit" in str(error)
            else f"a quote in this row is not closed where its cell ends. {_QUOTING}"
        )
        raise InputError.at(file.name, line, problem) from None


def _is_plain_tabs(lines: Iterator[str]) -> bool:
    """Whether each line is a whole row, and some cell starts with a quote that is part of its text."""
    tabs, literal = 0, False
    for line in filter(str.strip, lines):
        tabs = tabs or line.count("\t")
        # Web of Science ends each row, but not the header, with a tab.
        if not tabs or tabs not in (line.count("\t"), line.rstrip(" \n").removesuffix("\t").count("\t")):
            return False
        if not literal and '"' in line:
            literal = any(cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in line.split("\t"))
    return literal


def _looks_merged(cells: list[str], separator: str) -> bool:
    """Two stray quotes can enclose whole rows and still be valid. That shows as a cell whose lines look like rows."""
    lines = separator.join(cells).split("\n")
    return len(lines) > 1 and all(part.count(separator) == len(cells) - 1 > 0 for part in lines)


def _sniff(file: DataFile) -> str:
    """The separator. The sniffer sees only the marks between cells, since quotes and prose mislead it."""
    with reading_text(file.path, file.encoding) as text:
        sample = text.read(_SNIFFED)
    rows = _CELL_TEXT.sub("", sample).split("\n")
    rows = list(filter(None, rows if len(sample) < _SNIFFED else rows[:-1] or rows))[:SAMPLE]
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=lambda mark: -sum(mark in row for row in rows))
    for start in range(len(rows)):  # Titles may stand above the table.
        with suppress(csv.Error):
            return sniffer.sniff("\n".join(rows[start:]), _SEPARATORS).delimiter
    return ","
