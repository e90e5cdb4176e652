"""A folder of files as one run of records, in which a file that cannot be read is a record too."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.core.errors import InputError
from harness.data.formats.citation import STANDARD
from harness.data.table import FILE, READ_ERROR, Numbered, Records, Row, Stream

Open = Callable[[Path, str], Records]
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


def files_in(folder: Path) -> list[Path]:
    """At any depth, in order of name, without hidden files and those that Windows, macOS and Office leave behind."""
    return list(_walk(folder, {folder.resolve()}))


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name.casefold() in _CLUTTER:
            continue
        if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
            yield path
        elif path.resolve() not in seen:  # A link may lead back to a folder above it.
            seen.add(path.resolve())
            yield from _walk(path, seen)


def read_files(files: dict[str, Path], name: str, open_file: Open) -> Stream:
    """`files` are by the names that the column `file` is to give."""
    if not files:
        raise InputError.at(name, None, "is an empty folder. Put the files in it, or name another.")
    spelling = {column: column for column in (FILE, *STANDARD, "full_text", READ_ERROR)}
    columns = {FILE: None}
    failed: dict[str, InputError] = {}
    for file, path in files.items():
        try:
            columns |= dict.fromkeys(_renaming(open_file(path, f"{name}/{file}"), spelling).values())
        except InputError as error:
            failed[file] = error

    def rows() -> Numbered:
        for file, path in files.items():
            try:
                if file in failed:
                    raise failed[file]
                records = open_file(path, f"{name}/{file}")
                names = _renaming(records, spelling)
                for line, row in records:
                    yield line, _renamed(row, names, file)
                stream.notices |= dict.fromkeys(records.notices)
            except InputError as error:
                problem = error.problems[0]
                stream.notices[str(error)] = None
                reason = f"line {problem.line}: {problem.message}" if problem.line else problem.message
                yield problem.line or 1, {FILE: file, READ_ERROR: reason}

    stream = Stream(rows, list(columns | {READ_ERROR: None}))
    return stream


def _renaming(records: Records, spelling: dict[str, str]) -> dict[str, str]:
    """`Label` in one file and `label` in the next are one column."""
    own = records.columns
    names = {column: spelling.setdefault(column.casefold(), column) for column in own}
    names = {column: column if shared in own else shared for column, shared in names.items()}
    if not ({"full_text", FILE} <= set(own)):  # An article names its own file; a table may mean anything by it.
        names |= {column: f"{column} (in the file)" for column, shared in names.items() if shared == FILE}
    return names


def _renamed(row: Row, names: dict[str, str], file: str) -> Row:
    standard = {column: row[column] for column in STANDARD if column in row}
    return {shared: row[column] for column, shared in names.items()} | standard | {FILE: file}
