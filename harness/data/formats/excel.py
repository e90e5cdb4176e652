"""Excel and OpenDocument workbooks. A formula gives the value that was saved with it."""

import datetime
import zipfile
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from harness.core.errors import InputError, some, suggest
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.columns import STANDARD
from harness.data.formats.delimited import EMPTY, SAMPLE, Cells, from_grid
from harness.data.table import TOO_LARGE, Numbered, check_size, tidy

SHEET = "sheet"
"""The column that names each record's sheet, where several are read."""
_PROSE = 200  # Characters in a row, above which a sheet is more than a note or a codebook.


def read_excel(file: DataFile) -> Records:
    """The sheet that is named; or else the largest, and any other that may hold records too."""
    from python_calamine import CalamineError, PasswordError

    limits.check_file(file.path, file.name)
    try:
        _check_unpacked(file.path, file.name)
        found = _sheets(file)
    except PasswordError:
        raise InputError.at(file.name, None, "needs a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError.at(file.name, None, f"is not a workbook that can be read ({error}). Save it again.") from None
    if not found:
        raise InputError.at(file.name, None, EMPTY)
    sheets = {sheet.name: _records(sheet, file.name) for sheet in found}
    largest = sheets[max(found, key=lambda sheet: (found[sheet], sheet.height * sheet.width)).name]
    read = {name: one for name, one in sheets.items() if one is largest or _holds_records(one, largest)}
    names = some(map(repr, read), 30)
    if len(read) > 1 and not file.options.all_sheets:
        remedy = (
            "Name one with `sheet` in a card, or with --sheet, or save it as a file of its own. "
            "For several, a card can list the file once for each sheet."
        )
        raise InputError.at(file.name, None, f"has several sheets of records: {names}. {remedy}")
    if others := [repr(name) for name in sheets if name not in read]:
        file.notice(f"sheets that hold notes and no records are not read: {some(others, 30)}.")
    for one in read.values():
        file.notices |= one.notices
    if len(read) == 1:
        return replace(largest, notices=file.notices)
    file.notice(f"the records of {len(read)} sheets are read: {names}.")
    return _combined(read, file)


def _sheets(file: DataFile) -> dict[Any, bool]:
    """Those that are not blank, and whether each is visible. A hidden sheet can hold records too."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    wanted = file.options.sheet
    # From an open file, the library goes by content and not by suffix, which a download does not have.
    with file.path.open("rb") as source, CalamineWorkbook.from_filelike(source) as book:
        names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        if wanted is not None and not (names := [name for name in names if name.casefold() == wanted.casefold()]):
            raise InputError.at(file.name, None, f"has no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")
        visible = {one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible}
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    for sheet in sheets:
        check_size(file.name, sheet.height, sheet.width)
    return {sheet: sheet.name in visible for sheet in sheets if sheet.height and any(_cells(sheet))}


def _cells(sheet: Any) -> Cells:
    for line, values in enumerate(sheet.iter_rows(preserve_errors=True), 1):
        if any(row := list(map(_as_text, values))):
            yield line, row


def _records(sheet: Any, name: str) -> Records:
    return from_grid(lambda: _cells(sheet), name, {}, "Give every column a name")


def _holds_records(sheet: Records, largest: Records) -> bool:
    """It has rows, and a column of the largest sheet's, a well-known column, or prose."""
    lengths = [sum(map(len, row.values())) for _, row in islice(sheet.read(), SAMPLE)]
    known = {*STANDARD, *map(str.casefold, largest.columns)}
    return bool(lengths) and (not known.isdisjoint(map(str.casefold, sheet.columns)) or median(lengths) > _PROSE)


def _combined(sheets: dict[str, Records], file: DataFile) -> Records:
    spelling = {SHEET: SHEET}
    names = {sheet: records.shared_names(spelling, SHEET) for sheet, records in sheets.items()}

    def rows() -> Numbered:
        for sheet, records in sheets.items():
            for line, row in records:
                yield line, {SHEET: sheet} | {shared: row[column] for column, shared in names[sheet].items()}

    columns = dict.fromkeys(shared for own in names.values() for shared in own.values())
    return Records(file.name, rows, [*columns, SHEET], file.notices)


def _check_unpacked(path: Path, name: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.MAX_FILE:
                raise InputError.at(name, None, TOO_LARGE)


def _as_text(value: Any) -> str:
    """As a CSV saved from the sheet would have it, but with dates in ISO form."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):  # A sheet has no whole numbers, and shows 15 digits.
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, int | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return str(value.value)  # An error, such as #N/A.
