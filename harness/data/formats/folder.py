"""Many files as one run of records, in which a file that cannot be read is a record too."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from harness.core.errors import InputError
from harness.data.formats.citation import STANDARD, with_standard
from harness.data.table import FILE, READ_ERROR, Numbered, Records, Row, Stream

Openers = Mapping[str, Callable[[], Records]]
"""By the names that the column `file` is to give."""
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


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


def read_files(files: Openers, name: str) -> Records:
    spelling = {column: column for column in (FILE, *STANDARD, "full_text", READ_ERROR)}
    columns = {FILE: None}
    failed: dict[str, InputError] = {}
    for file, opened in files.items():
        try:
            columns |= dict.fromkeys(_renaming(opened(), spelling).values())
        except InputError as error:
            failed[file] = error

    def unreadable(file: str, error: InputError) -> tuple[int, Row]:
        stream.notices[str(error)] = None
        line, reason = error.problems[0].line, error.problems[0].message
        return line or 1, {FILE: file, READ_ERROR: f"line {line}: {reason}" if line else reason}

    def rows() -> Numbered:
        for file, opened in files.items():
            if file in failed:
                yield unreadable(file, failed[file])
                continue
            try:
                records, line = opened(), 0
                names = _renaming(records, spelling)
                for line, row in records:
                    standard = {column: row[column] for column in STANDARD if column in row}
                    yield line, {shared: row[column] for column, shared in names.items()} | standard | {FILE: file}
                stream.notices |= dict.fromkeys(records.notices)
                if not line:
                    stream.notices[f"{records.name}: has a header but no rows of data."] = None
            except InputError as error:
                yield unreadable(file, error)

    stream = Stream(rows, list(columns | {READ_ERROR: None}), names_file=True)
    return Records(name, stream, with_standard)


def _renaming(records: Records, spelling: dict[str, str]) -> dict[str, str]:
    """`Label` in one file and `label` in the next are one column."""
    names = {}
    for column in records.columns:
        shared = spelling.setdefault(column.casefold(), column)
        if shared == FILE and not records.stream.names_file:
            names[column] = f"{column} (in the file)"
        else:
            names[column] = column if shared in records.columns else shared
    return names
