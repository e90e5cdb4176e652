"""BibTeX, an entry at a time."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from harness.core.errors import InputError
from harness.data.file import DataFile, Records
from harness.data.formats.columns import SEPARATOR, STANDARD, doi_in, pmid_in, year_in
from harness.data.table import Numbered, Row

_START = re.compile(r"[\s\ufeff]*@[A-Za-z]+\s*[{(]")
_COLUMNS = {"author": "authors", "number": "issue", "journaltitle": "journal", "pubmed_id": "pmid"}
_FIELD = re.compile(r"^(?!\s*%).*\b(title|abstract)\s*=", re.I | re.M)
_PMID_NOTE = re.compile(r"\bPMID:\s*(\d{1,8})\b")
# Exports leave %, &, $ and ~ bare. A LaTeX parser would drop them, or the rest of the line, so it gets only commands.
_COMMAND = re.compile(r"""\\(?:['"`^~=.]|[uvHcrk][ {])\{?\\?[A-Za-z]|\\[A-Za-z]+|\\[%&$#_]""")
_MATHS = re.compile(r"(?<!\\)\$([\\^_<>{][^$]{0,40}|[^$\s]*[\\^][^$\s]*)(?<!\\)\$")
_FRACTION = re.compile(r"\\frac\{(\w+)\}\{(\w+)\}")
_SYMBOLS = {r"\textless": "<", r"\textgreater": ">", r"\textbar": "|", r"\textsuperscript": "^"}
"""Those that pylatexenc lacks."""
_STYLE = re.compile(r"\\(text(it|bf|sc|rm|tt|sf|subscript)?|math(rm|it|bf)|emph|em|it|bf|mbox|url|ensuremath)")


def read_bibtex(file: DataFile) -> Records:
    def rows() -> Numbered:
        from bibtexparser import model

        strings: Row = {}
        found = False
        for line, block in _blocks(file):
            if isinstance(block, model.String):
                strings[block.key] = block.value
            elif isinstance(block, model.Entry):
                found = True
                yield line, _row(block, strings)
            elif isinstance(block, model.ParsingFailedBlock) or (
                isinstance(block, model.ImplicitComment) and _FIELD.search(block.comment)
            ):
                message = "this entry is not valid BibTeX. Check its @, braces and commas, or export it as RIS."
                raise InputError.at(file.name, line, message)
        if not found:
            raise InputError.at(file.name, None, "has no records. BibTeX starts each with a line such as '@article{'.")

    return Records(file.name, rows, notices=file.notices)


def _blocks(file: DataFile) -> Iterator[tuple[int, Any]]:
    from bibtexparser.entrypoint import parse_string

    logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)  # Its lines are counted from the entry.
    for start, text in _entries(file):
        for block in parse_string(text, parse_stack=[]).blocks:
            # A key or field that is used twice is an error to LaTeX, and usual in exports.
            while (inner := getattr(block, "ignore_error_block", None)) is not None:
                block = inner
            yield start + (block.start_line or 0), block


def _entries(file: DataFile) -> Iterator[tuple[int, str]]:
    start, lines = 1, list[str]()
    for at, line in enumerate(file.lines(), 1):
        if _START.match(line):
            yield start, "".join(lines)
            start, lines = at, []
        lines.append(line)
    yield start, "".join(lines)


def _row(entry: Any, strings: Row) -> Row:
    row = dict.fromkeys(STANDARD, "") | {"bibtex.key": entry.key, "bibtex.type": entry.entry_type}
    for field in entry.fields:
        name, value = field.key.casefold(), strings.get(field.value, field.value)
        column, text = _COLUMNS.get(name, name), _plain(value[1:-1] if value.startswith('"') else value)
        row[column] = SEPARATOR.join(filter(None, [row.get(column), text]))
    noted = _PMID_NOTE.search(row.get("note", ""))
    return row | {
        "doi": doi_in(row["doi"]),
        "pmid": pmid_in(row["pmid"]) or (noted[1] if noted else ""),
        "authors": row.get("authors", "").replace(" and ", SEPARATOR),
        "year": year_in(row.get("year") or row.get("date", "")),
    }


def _plain(value: str) -> str:
    text = _COMMAND.sub(lambda found: _character(found[0]), _FRACTION.sub(r" \1/\2", _MATHS.sub(r"\1", value)))
    return " ".join(text.replace("{", "").replace("}", "").split())


@lru_cache(1000)
def _character(command: str) -> str:
    """A command that stands for no character stays as it was written, unless it only sets a style."""
    from pylatexenc.latex2text import LatexNodes2Text

    if _STYLE.fullmatch(command):
        return ""
    if command in _SYMBOLS:
        return _SYMBOLS[command]
    decoded: str = LatexNodes2Text().latex_to_text(command + "}" if "{" in command else command + "{}{}")
    return decoded if len(decoded.strip()) == 1 and command != r"\frac" else f"{command} "
