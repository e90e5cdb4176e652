"""PubMed's MEDLINE format. A record gives the usual columns of a citation, and a column for each other tag."""

import re
from collections.abc import Iterator

from harness.core.errors import InputError
from harness.data.formats import ris
from harness.data.formats.citation import SEPARATOR, STANDARD, doi_in
from harness.data.formats.lines import Lines
from harness.data.table import Numbered, Row, Stream

START = re.compile(r"\ufeff?PMID- ")
PREFIX = "medline."
"""Of the columns for other tags, which mean something else in RIS: IS is an ISSN here, and an issue there."""
_TAG = re.compile(r"[A-Z][A-Z0-9][A-Z0-9 ]{2}-(?: |$)")
_TAGS = {
    "title": ["TI", "BTI", "TT"],
    "abstract": ["AB", "OAB"],
    "pmid": ["PMID"],
    "authors": ["FAU", "AU", "CN"],
    "journal": ["JT", "TA"],
    "volume": ["VI"],
    "issue": ["IP"],
    "pages": ["PG"],
    "keywords": ["OT"],
    "mesh": ["MH"],
    "publication_types": ["PT"],
    "language": ["LA"],
    "pmcid": ["PMC"],
}


def read_medline(lines: Lines, name: str) -> Stream:
    from Bio import Medline

    def rows() -> Numbered:
        return ((line, _row(Medline.read(fields))) for line, fields in _records(lines, name))

    return Stream(rows)


def _records(lines: Lines, name: str) -> Iterator[tuple[int, list[str]]]:
    """Each field on one line, because Biopython splits a wrapped author and takes a bare `METHODS:` for a tag."""
    start = 0
    fields: list[str] = []
    for at, line in enumerate(lines, 1):
        if ris.START.match(line):
            raise InputError.at(name, at, ris.MIXED)
        if not _TAG.match(line := line.lstrip("\ufeff").rstrip()):
            if fields and line:
                fields[-1] += " " + line.lstrip()
        elif line.startswith("PMID"):
            if fields:
                yield start, fields
            start, fields = at, [line]
        elif fields:
            fields.append(line)
    if fields:
        yield start, fields


def _row(record: dict[str, str | list[str]]) -> Row:
    tags = {tag: (value if isinstance(value, str) else SEPARATOR.join(value)).strip() for tag, value in record.items()}
    row = dict.fromkeys(STANDARD, "")
    for column, places in _TAGS.items():
        row[column] = next((tags.pop(tag) for tag in places if tags.get(tag)), "")
    doi = re.search(r"(\S+) \[doi\]", f"{tags.get('LID', '')} {tags.get('AID', '')}")
    row |= {"doi": doi_in(doi[1]) if doi else "", "year": tags.get("DP", "")[:4]}
    return row | {PREFIX + tag: value for tag, value in tags.items()}
