"""Matches the rows of two tables by id: full texts to their labels, and a model's answers to their documents."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath
from typing import Literal

from harness.core.errors import InputError, count, some
from harness.data.formats.columns import doi_in
from harness.data.table import FILE, READ_ERROR, Row, Table

Missing = Literal["error", "blank", "drop"]
_SHOWN = 30  # Names in one message.


def join_texts(tables: list[Table], texts: Table, id_column: str, missing: Missing) -> list[Table]:
    """The tables, with the columns of the texts that they lack. The notices are the first table's."""
    key, name = _key_for(id_column), tables[0].name
    ids = [row[own] for table in tables for own in [table.column(id_column)] for row in table.rows]
    wanted = Counter(map(key, ids))
    found, extra = _by_id(texts, id_column, key, wanted.keys() - {""})
    absent = [one or "(a blank id)" for one in dict.fromkeys(ids) if key(one) not in found]
    blank = [one for one in dict.fromkeys(ids) if key(one) in found and found[key(one)].get(READ_ERROR)]
    unused = f"{texts.name}: not used, because no row of {name} has the id: {_listed(extra, 'text')}."
    if absent and (missing == "error" or not found):
        remedy = "Add them, named by id; or under `join`, say `missing: drop` or `missing: blank`."
        message = f"{name}: {texts.name} has no text for {_listed(absent, 'id')}. {remedy}"
        raise InputError(message, *([unused] if extra else []), *texts.notices)
    if blank and missing == "error":
        remedy = "Replace those files; or under `join`, say `missing: drop` or `missing: blank`."
        raise InputError(f"{name}: the text cannot be read for {_listed(blank, 'id')}. {remedy}", *texts.notices)

    fate = "left out" if missing == "drop" else "kept, with a blank text"
    repeated = [one for one in dict.fromkeys(ids) if wanted[key(one)] > 1 and key(one) in found]
    notices = [
        (absent, f"{name}: {fate}, because {texts.name} has none: {_listed(absent, 'id')}."),
        (blank, f"{name}: {fate}, because the file cannot be read: {_listed(blank, 'id')}."),
        (repeated, f"{name}: in several rows, which get the same text: {_listed(repeated, 'id')}."),
        (extra, unused),
    ]
    joined = [_joined(table, texts.columns, id_column, lambda one: found.get(key(one)), missing) for table in tables]
    joined[0].notices += texts.notices + [notice for names, notice in notices if names]
    return joined


def _key_for(id_column: str) -> Callable[[str], str]:
    """Ids match exactly, but for the ways in which one DOI or PMCID is written."""
    prefix = "PMC" if "pmc" in id_column.casefold() else ""

    def key(written: str) -> str:
        doi = doi_in(re.sub(r"^(10\.\d{4,9})_", r"\1/", written))  # A file's name cannot hold a slash.
        return doi.casefold().replace("/", "_") or (written.upper().removeprefix(prefix) if prefix else written)

    return key


def _by_id(
    texts: Table, id_column: str, key: Callable[[str], str], wanted: Collection[str]
) -> tuple[dict[str, Row], list[str]]:
    """The text for each id that has one, and the names of the rest."""
    own = next((column for column in texts.columns if column.casefold() == id_column.casefold()), FILE)
    in_file = Counter(row[FILE] for row in texts.rows)
    found: dict[str, Row] = {}
    places: dict[str, list[str]] = {}
    extra = []
    for line, row in texts:
        file, alone = PurePosixPath(row[FILE]), in_file[row[FILE]] == 1
        # The name comes first: someone chose it, while an id on a PDF's first page may be of an article that it cites.
        names = [row[FILE], file.name, file.stem, row[own]] if alone else [row[own]]
        place = row[FILE] if alone else f"{row[FILE]}:{line}"
        if (match := next((one for one in map(key, names) if one in wanted), None)) is None:
            extra.append(place if alone else f"{row[own]} ({place})")
        else:
            found[match] = row
            places.setdefault(match, []).append(place)
    if repeats := [f"{one} ({some(where)})" for one, where in places.items() if len(where) > 1]:
        raise InputError.at(texts.name, None, f"has several texts for {_listed(repeats, 'id')}. Keep one of each.")
    return found, extra


def _joined(
    table: Table, columns: list[str], id_column: str, text_for: Callable[[str], Row | None], missing: Missing
) -> Table:
    held = {column.casefold() for column in table.columns}
    if "full_text" in held and "full_text" in columns:
        raise InputError.at(table.name, None, "has a column full_text, which would hide the joined one. Rename it.")
    added, own = [column for column in columns if column.casefold() not in held], table.column(id_column)
    joined = Table(table.name, table.columns + added, notices=list(table.notices))
    for line, row in table:
        text = text_for(row[own]) or {READ_ERROR: "has no text."}
        if missing != "drop" or not text.get(READ_ERROR):
            joined.add(line, row | {column: text.get(column, "") for column in added})
    return joined


def _listed(names: list[str], noun: str) -> str:
    return f"{count(len(names), noun)} ({some(names, _SHOWN)})"


def rows_by_id(table: Table, column: str) -> dict[str, int]:
    """Each id's place among the rows."""
    places: dict[str, int] = {}
    for at, (line, row) in enumerate(table):
        if not row[column]:
            raise InputError.at(table.name, line, f"'{column}' is blank. Give every document an id.")
        if (first := places.setdefault(row[column], at)) != at:
            message = f"the id '{row[column]}' is repeated from line {table.lines[first]}. Keep one row for each."
            raise InputError.at(table.name, line, message)
    return places


def align(answers: Table, join: str, name: str, ids: Sequence[str], needed: Collection[int]) -> dict[int, int]:
    """The row of answers for each of the documents, whose file is `name`. `join` is "row", or their column of ids."""
    if join == "row":
        if len(answers.rows) != len(ids):
            message = (
                f"has {count(len(answers.rows), 'row')}, but {name} has {len(ids):,} before any filter. "
                "Joining by row needs one for each, in the same order; or join by an id column."
            )
            raise InputError.at(answers.name, None, message)
        return {row: row for row in range(len(ids))}
    theirs, known = rows_by_id(answers, answers.column(join)), set(ids)
    if extra := [one for one in theirs if one not in known]:
        message = f"the id '{extra[0]}' is not in the dataset, {name}. Remove this row, or add its document."
        raise InputError.at(answers.name, answers.lines[theirs[extra[0]]], message)
    if missing := [ids[row] for row in sorted(needed) if ids[row] not in theirs]:
        message = f"is missing {count(len(missing), 'item')}: {some(missing)}."
        raise InputError.at(answers.name, None, f"{message} Add rows; a blank answer counts as wrong.")
    return {row: theirs[ids[row]] for row in needed}
