"""Which reader a file gets, and many files as one run of records, in which an unreadable file is a record too."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name

from harness.core.errors import InputError
from harness.core.files import reading_text
from harness.data import limits
from harness.data.file import DETECT, DataFile, ReadOptions, Records, condensed
from harness.data.formats.columns import STANDARD, with_standard
from harness.data.formats.delimited import read_delimited
from harness.data.table import FILE, READ_ERROR, Numbered, Table, tidy

_HEAD = 200_000  # Characters in which a record must start. A long search strategy may stand above it.
_BIBTEX = re.compile(r"(?:\s*+(?:%|Scopus|EXPORT DATE).*\n)*+\s*@[A-Za-z]+\s*\{")
_FOR_PEOPLE = re.compile(
    r"\A\s*1[.:] (?s:(?>.*?\bPMID:\s+\d)(?>.*?\n\n2[.:] ).*?\bPMID:)"  # PubMed's summaries and abstracts.
    r"|^(?:Scopus\s+EXPORT DATE:|RECORD 1\s+TITLE|_{20,}\s+Document 1 of|Record: 1\s+Title:|RT Journal Article)",
    re.M,
)
"""Lists of references that no reader takes apart: also those of Scopus, Embase, ProQuest, EBSCO and RefWorks."""


def _read_references(file: DataFile) -> Records:
    if not (records := _references_in(file)):
        message = "has no records. RIS starts each with 'TY  - ', and MEDLINE with 'PMID- '. Export it again as RIS."
        raise InputError.at(file.name, None, message)
    return records


def _read_txt(file: DataFile) -> Records:
    return _references_in(file) or read_delimited(file)


def _references_in(file: DataFile) -> Records | None:
    """By what is in the file: PubMed's exports are often named .ris, and most databases' .txt."""
    from harness.data.formats.bibtex import read_bibtex
    from harness.data.formats.tagged import dialect_of, read_tagged

    with reading_text(file.path, file.encoding) as text:
        head = text.read(_HEAD)
    if dialect := dialect_of(head):
        return read_tagged(file, dialect)
    if _BIBTEX.match(head):
        return read_bibtex(file)
    if _FOR_PEOPLE.search(head) and not _is_table(file):
        remedy = "Go back to the search, and export it as RIS or in the format PubMed."
        raise InputError.at(file.name, None, f"is a list of references whose fields cannot be told apart. {remedy}")
    return None


_SUFFIXES = {
    "formats.delimited:read_delimited": ("csv", "tsv"),
    "readers:_read_txt": ("txt",),
    "formats.objects:read_json_lines": ("jsonl", "ndjson"),
    "formats.objects:read_json": ("json",),
    "formats.objects:read_parquet": ("parquet",),
    "readers:_read_references": ("ris", "nbib", "ciw", "enw", "ovd"),
    "formats.bibtex:read_bibtex": ("bib",),
    "formats.xml:read_xml": ("xml", "xml.gz", "nxml"),
    "formats.excel:read_excel": ("xlsx", "xlsm", "xls", "ods"),
    "formats.pdf:read_pdf": ("pdf",),
    "formats.word:read_word": ("docx",),
    "readers:_read_plain": ("text",),
}
READERS = {suffix: f"harness.data.{reader}" for reader, suffixes in _SUFFIXES.items() for suffix in suffixes}
"""By name, so that a run imports only the readers of its own files. Each takes a DataFile and gives Records."""


def format_of(name: str) -> str:
    """A file name's suffix, as READERS has it."""
    return "xml.gz" if name.lower().endswith("xml.gz") else Path(name).suffix.lower().lstrip(".")


def open_records(path: Path, name: str | None = None, options: ReadOptions = DETECT) -> Records:
    """A file or a folder, to be read a row at a time, with every sheet of records. Messages call it `name`."""
    return _open(DataFile(path, name or str(path), replace(options, all_sheets=True)))


def read_table(path: Path, name: str | None = None, options: ReadOptions = DETECT) -> Table:
    """One table, all in memory."""
    if path.is_file():
        limits.check_file(path, name or str(path))
    return _open(DataFile(path, name or str(path), options)).table()


def open_member(path: Path, name: str, options: ReadOptions) -> Records:
    """One of many files, where a .txt file that is neither references nor a table is a document."""
    file = DataFile(path, name, options)
    if not options.format and format_of(name) == "txt" and path.is_file():
        return _references_in(file) or (read_delimited(file) if _is_table(file) else _read_plain(file))
    return _open_file(file, options.format or format_of(name))


def _open(file: DataFile) -> Records:
    if not file.path.is_dir():
        return _open_file(file, file.options.format)
    members = files_in(file.path).items()
    openers = {own: partial(open_member, path, f"{file.name}/{own}", file.options) for own, path in members}
    return read_files(openers, file.name)


def _open_file(file: DataFile, file_format: str | None) -> Records:
    if not file.path.is_file():
        raise InputError.at(file.name, None, "cannot be read as a file." if file.path.exists() else "no such file.")
    reader = READERS.get(file_format or format_of(file.path.name))
    if reader is None:
        known = ", ".join(f".{suffix}" for suffix in READERS)
        raise InputError.at(file.name, None, f"is not in a format that can be read. Save it as one of {known}.")
    records: Records = resolve_name(reader)(file)
    return records


_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}

_HEADERS = {*STANDARD, "id", "text", "full_text", "label"}


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths within it, in order, without hidden files and those that Windows, macOS and Office leave."""
    try:
        files = {path.relative_to(folder).as_posix(): path for path in _walk(folder, {folder.resolve()})}
    except OSError as error:
        raise InputError.at(folder, None, f"cannot be read: {error.strerror}.") from None
    if not files:
        raise InputError.at(folder, None, "is an empty folder. Put the files in it, or name another.")
    # A name that is not in the system's encoding would fail wherever it was written.
    return {name.encode(errors="backslashreplace").decode(): path for name, path in files.items()}


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name.casefold() in _CLUTTER:
            continue
        if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            yield path
        elif path.resolve() not in seen:  # A link may lead back to a folder above it.
            seen.add(path.resolve())
            yield from _walk(path, seen)


def read_files(files: Mapping[str, Callable[[], Records]], name: str) -> Records:
    """`files` opens each one, by the name that the column `file` is to give."""
    spelling = {column: column for column in (FILE, *STANDARD, "full_text", READ_ERROR)}
    notices: dict[str, None] = {}

    def rows_of(file: str, records: Records, seen: list[str]) -> Numbered:
        line, names = 0, records.shared_names(spelling, "" if records.names_file else FILE)
        for line, row in records:
            cells = {shared: row[column] for column, shared in names.items()}
            standard = {column: row[column] for column in STANDARD if column in row}
            yield line, {FILE: file} | cells | standard | {FILE: file, READ_ERROR: cells.get(READ_ERROR, "")}
        seen += records.notices
        if not line:
            seen.append(f"{records.name}: has a header but no rows of data.")

    def rows() -> Numbered:
        seen: list[str] = []
        for file, opened in files.items():
            try:
                yield from rows_of(file, opened(), seen)
            except InputError as error:
                seen.append(str(error))
                line, reason = error.problems[0].line, error.problems[0].message
                yield line or 1, {FILE: file, READ_ERROR: f"line {line}: {reason}" if line else reason}
        notices.update(dict.fromkeys(condensed(seen)))

    return Records(name, rows, None, notices, names_file=True)


def _read_plain(file: DataFile) -> Records:
    def rows() -> Numbered:
        limits.check_file(file.path, file.name)
        if not (text := tidy(file.text())):
            raise InputError.at(file.name, None, "is empty.")
        yield 1, {"full_text": text, FILE: Path(file.name).name}

    return Records(file.name, rows, ["full_text", FILE], file.notices, names_file=True)


def _is_table(file: DataFile) -> bool:
    """Whether its first lines have tabs alike, or it has a header with a well-known column."""
    lines = list(islice(file.lines(), 3))
    tabs = [line.strip().count("\t") for line in lines]
    names = with_standard([name.strip('" \n') for name in re.split("[\t,;]", "".join(lines[:1]))])[0]
    # With such a header it is an export, whose broken row is an error and does not make it a document.
    if (len(tabs) > 1 and min(tabs) == max(tabs) > 0) or len({*map(str.casefold, names)} & {*STANDARD}) > 1:
        return True
    with suppress(InputError):
        columns = read_delimited(replace(file, notices={})).header
        return columns is None or (len(columns) > 1 and not _HEADERS.isdisjoint(map(str.casefold, columns)))
    return False
