"""CSV and TSV files, as spreadsheets and databases save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, count
from harness.core.files import read_text
from harness.data import limits
from harness.data.table import Table, check_size, repeated_name, tidy

_SAMPLE = 50  # Rows that decide the separator and the header.
_QUOTED = re.compile(r'"([^"]|"")*+"\s*')
_LINE = re.compile(r"[^\r\n]+(?:\r\n|\r|\n)?|\r\n|\r|\n")
_NUMBER = re.compile(r"[+-]?[\d.,]+")

Record = tuple[int, list[str]]


def read_delimited(path: Path, name: str) -> Table:
    text = read_text(path)
    csv.field_size_limit(limits.MAX_CELL)
    separator = max("\t,;|", key=lambda candidate: _regularity(text, candidate))
    records = list(_records(text, separator, name, quoted=not _is_plain_tabs(text, separator)))
    if not records:
        raise InputError.at(name, None, "is empty. It needs a header row and at least one row of data.")

    start = _header_at([cells for _, cells in records[:_SAMPLE]])
    header_line, header = records[start]
    table = Table(name, _names(header))
    if start:
        table.notices.append(f"{name}: the header is taken to be line {header_line}; the lines above it are ignored.")
    check_size(name, len(records), len(header))
    width, named = len(header), max(at for at, cell in enumerate(header, 1) if cell)
    for line, cells in records[start + 1 :]:
        if len(cells) < named or any(cells[width:]):
            raise InputError.at(
                name,
                line,
                f"this row has {count(len(cells), 'cell')}, but the header on line {header_line} has {width}. "
                f"Put quotes around cells that hold {separator!r} or a line break; remove rows that are not data.",
            )
        if cells != header:  # Files that were joined end to end repeat it.
            table.add(line, dict(zip(table.columns, cells + [""] * (width - len(cells)), strict=False)))
    _drop_blank_columns(table, header)
    table.notices += _merged_rows(name, records, separator)
    return table


def _records(text: str, separator: str, name: str, strict: bool = True, quoted: bool = True) -> Iterator[Record]:
    lines = (match[0] for match in _LINE.finditer(text))  # A StringIO would hold four bytes for every character.
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, line = csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True, quoting=quoting), 1
    try:
        for cells in reader:
            if any(cells := [tidy(cell) for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if not strict:
            return
        problem = (
            f"a cell here is longer than {limits.MAX_CELL:,} characters."
            if "field limit" in str(error)
            else (
                'a quote in this row is not closed where its cell ends. Put the whole cell in quotes, and write "" for '
                "each quote inside it."
            )
        )
        raise InputError.at(name, line, problem) from None


def _is_plain_tabs(text: str, separator: str) -> bool:
    """Whether each line is a whole row, and some cell starts with a quote that is part of its text."""
    if separator != "\t" or '"' not in text:
        return False
    rows = [line.split("\t") for line in re.split(r"[\r\n]+", text) if line.strip()]
    literal = (cell for cells in rows for cell in cells if cell.startswith('"') and not _QUOTED.fullmatch(cell))
    return len(rows[0]) > 1 and len(set(map(len, rows))) == 1 and any(literal)


def _merged_rows(name: str, records: list[Record], separator: str) -> list[str]:
    """Two stray quotes can enclose whole rows and still be valid. That shows as a cell whose lines look like rows."""
    for line, cells in records:
        lines = separator.join(cells).split("\n")
        if len(lines) > 2 and all(part.count(separator) == len(cells) - 1 > 0 for part in lines):
            return [f"{name}:{line}: a quoted cell holds {len(lines)} lines that look like rows. Is a quote missing?"]
    return []


def _regularity(text: str, separator: str) -> tuple[float, int]:
    """The share of the first rows that the separator cuts into one same number of cells, and that number."""
    widths = Counter(len(cells) for _, cells in islice(_records(text, separator, "", strict=False), _SAMPLE))
    return max(((rows / widths.total(), width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _header_at(rows: list[list[str]]) -> int:
    """The first row that fills as many cells as most do. A title or note above the header fills fewer."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    # An index column that pandas or R wrote has no name.
    at = next(at for at, cells in enumerate(rows) if filled[at] + (not cells[0] and all(cells[1:])) >= usual)
    named = [cell for cell in rows[at] if cell]
    if at and (
        any(map(_NUMBER.fullmatch, named)) or len(set(named)) < len(named) or filled[at - 1] > max(2, usual / 2)
    ):
        return max(reversed(range(at)), key=filled.__getitem__)  # That was data, under a header with unnamed columns.
    return at


def _names(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for at, cell in enumerate(header, 1):
        seen[cell] += 1
        names.append(repeated_name(cell, seen[cell]) if cell else f"column {at}")
    return names


def _drop_blank_columns(table: Table, header: list[str]) -> None:
    for column, cell in zip(list(table.columns), header, strict=True):
        if not cell and not any(row[column] for row in table.rows):
            table.columns.remove(column)
            for row in table.rows:
                del row[column]
