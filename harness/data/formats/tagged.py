"""Exports with a tag before each field: RIS, MEDLINE, Web of Science, EndNote, Cochrane and Ovid.

One reader serves them all. rispy would lose repeated tags and a record without its end, and Biopython would split a
wrapped author in two.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from harness.core.errors import InputError
from harness.data.file import DataFile, Records
from harness.data.formats import ris
from harness.data.formats.columns import SEPARATOR, STANDARD, doi_in, pmid_in, year_in
from harness.data.formats.ris import MEDLINE_PREFIX, Tags
from harness.data.table import Numbered, Row

_MEDLINE_DOI = re.compile(r"(\S+) \[doi\]")


@dataclass(frozen=True)
class Dialect:
    name: str
    opening: str
    """The pattern of a record's first lines, by which the format is known."""
    tag: str
    """The pattern of a line up to its value. Group 1 is the tag. In RIS, group 2 is a lone space before the dash."""
    first: str
    """The tag that starts a record. Ovid's number has none."""
    title: str
    sign: str
    """The pattern of a line that shows one of its records in a file where none should start."""
    row: Callable[[Tags], Row]
    end: str = ""
    """Without a last tag, a record runs up to the next."""
    lists: Collection[str] = ()
    """The tags whose further lines are further values. Any other's are wrapped text."""


def _columns(
    prefix: str, places: Mapping[str, list[str]], mend: Callable[[Row], Row], run_on: Collection[str] = ()
) -> Callable[[Tags], Row]:
    """How a record becomes a row. Each column takes the first of its `places` that is filled, and `mend` gives more.

    Other tags get the `prefix`, since they mean something else in RIS. Repeats of a `run_on` tag are one text.
    """
    blank = dict.fromkeys((*STANDARD, *places), "")

    def row_of(record: Tags) -> Row:
        tags = {tag: (" " if tag in run_on else SEPARATOR).join(values).strip() for tag, values in record.items()}
        row, mended = blank.copy(), mend(tags)
        for column, candidates in places.items():
            for tag in candidates:
                if tags.get(tag):
                    row[column] = tags.pop(tag)
                    break
        return row | mended | {prefix + tag: value for tag, value in tags.items() if tag}

    return row_of


def _medline(tags: Row) -> Row:
    doi = _MEDLINE_DOI.search(f"{tags.get('LID', '')} {tags.get('AID', '')}")
    return {"doi": doi_in(doi[1]) if doi else "", "year": tags.get("DP", "")[:4]}


def _web_of_science(tags: Row) -> Row:
    return {"doi": doi_in(tags.get("DI", "")), "pages": "-".join(tags[tag] for tag in ("BP", "EP") if tag in tags)}


def _cochrane(tags: Row) -> Row:
    return {"doi": doi_in(tags.get("DOI", "")), "pmid": pmid_in(tags.get("PM", ""))}


def _ovid(tags: Row) -> Row:
    def given(*names: str) -> str:
        return next((tags[name] for name in names if name in tags), "")

    # In Embase and the rest, the identifier is the database's own.
    is_medline = "medline" in given("DB", "Database").casefold() or "NLM Journal Name" in tags
    return {
        "doi": doi_in(given("DO", "DI", "DOI", "Digital Object Identifier")),
        "pmid": pmid_in(given("UI", "Unique Identifier") if is_medline else given("PM", "PMID", "PubMed ID")),
        "year": year_in(given("YR", "Year of Publication", "DP")),
    }


_MEDLINE_COLUMNS = {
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
_WEB_OF_SCIENCE_COLUMNS = {
    "title": ["TI"],
    "abstract": ["AB"],
    "pmid": ["PM"],
    "authors": ["AF", "AU", "CA"],
    "year": ["PY"],
    "journal": ["SO"],
    "volume": ["VL"],
    "issue": ["IS"],
    "keywords": ["DE"],
}
_COCHRANE_COLUMNS = {
    "title": ["TI"],
    "abstract": ["AB"],
    "authors": ["AU"],
    "year": ["YR"],
    "journal": ["SO"],
    "volume": ["VL"],
    "issue": ["NO"],
    "pages": ["PG"],
    "keywords": ["KY"],
    "url": ["US"],
}
_OVID_COLUMNS = {
    "title": ["TI", "Chapter Title", "Title"],
    "abstract": ["AB", "Abstract"],
    "authors": ["FA", "AU", "Authors Full Name", "Authors", "Author"],
    "keywords": ["KW", "Keyword Heading", "Keyword"],
}
_OVID_ROW = _columns("ovid.", _OVID_COLUMNS, _ovid, {"AB"})
_OVID_NUMBER = r"<\d+\.? ?>"
_RIS = Dialect(
    "RIS",
    opening=r"TY[ \xa0]{1,2}[-–].*\s+[A-Z][A-Z0-9][ \xa0]{1,2}[-–]",
    # A web page or word processor changes spaces and dashes.
    tag=r"([A-Z][A-Z0-9])(?:  -|[ \xa0]{2}[-–](?=\s|$)|([ \xa0])[-–](?=\s|$))",
    first="TY",
    end="ER",
    title="TI",
    sign=r"TY[ \xa0]{1,2}[-–]",
    row=ris.row_of,
    lists={"A1", "A2", "A3", "A4", "AU", "DB", "KW", "L1", "N1", "SN", "UR"},  # EndNote tags only the first.
)
DIALECTS = (
    _RIS,
    Dialect(
        "MEDLINE",
        opening=r"PMID[-–]\s.*\s+[A-Z][A-Z0-9][A-Z0-9 \xa0]{2}[-–]",
        tag=r"([A-Z][A-Z0-9][A-Z0-9 \xa0]{2})[-–](?:\s|$)",
        first="PMID",
        title="TI",
        sign=r"PMID[-–]\s|\W*PMID\s*[-–]\s*\d+\s*$",
        row=_columns(MEDLINE_PREFIX, _MEDLINE_COLUMNS, _medline, {"AB", "IS", "LID", "SB", "TI", "TT"}),
    ),
    Dialect(
        "Web of Science",
        opening=r"FN .*\s+VR \d|PT\s[A-Z]\s*\n(?:AU|TI|AN|CA|GP|BE)\s",
        tag=r"(?!FN |VR |EF\s*$)([A-Z][A-Z0-9])(?:[ \xa0]|$)",
        first="PT",
        end="ER",
        title="TI",
        sign=r"PT [A-Z]\s*$",
        row=_columns("wos.", _WEB_OF_SCIENCE_COLUMNS, _web_of_science),
        lists={"AU", "AF", "BE", "CA", "C1", "CR"},
    ),
    Dialect(
        "EndNote",
        opening=r"%0(?:[ \xa0].*)?\s+%\S\s",
        tag=r"(%\S)(?:\s|$)",
        first="%0",
        title="%T",
        sign=r"\W*%0\s+[A-Z]",
        row=ris.endnote_row,
        lists={"%A", "%K", "%U"},
    ),
    Dialect(
        "Cochrane",
        opening=r"Record #\d+ of \d+\s+[A-Z]{2}:\s",
        # Only its own tags, since a line of an abstract may start with "CI: " or "AIM: ".
        tag=r"(Record(?= #\d+ of \d)|(?:ID|A[BNU]|TI|SO|YR|VL|NO|P[BGMT]|XR|CC|KY|DOI|US|SN)(?=:)):?\s?",
        first="Record",
        title="TI",
        sign=r"TI: ",
        row=_columns("cochrane.", _COCHRANE_COLUMNS, _cochrane, {"AB"}),
    ),
    Dialect(
        "Ovid",
        opening=_OVID_NUMBER + r"\s+(?!TY)[A-Z][A-Z0-9][ \xa0]{1,2}[-–]",
        tag=rf"((?={_OVID_NUMBER})|[A-Z][A-Z0-9](?=[ \xa0]{{1,2}}[-–]))(?:[ \xa0]+[-–]\s?)?",
        first="",
        title="TI",
        sign=r"VN  - Ovid",
        row=_OVID_ROW,
    ),
    Dialect(
        "Ovid",  # With each field's name in full, and its value on the lines below.
        opening=_OVID_NUMBER + r"\s+[A-Z][a-z].*\n+[ \t\xa0]+\S",
        tag=rf"((?={_OVID_NUMBER})|(?![A-Z]{{2}}\s|PMID-)[A-Z][\w &/(),'-]{{1,50}}(?=\s*$))",
        first="",
        title="Title",
        sign=r"Title\s*$",
        row=_OVID_ROW,
    ),
)
_OPENINGS = re.compile("(?m)^\ufeff*(?:" + "|".join(f"({dialect.opening})" for dialect in DIALECTS) + ")")
_SIGNS = re.compile("\ufeff*(?:" + "|".join(f"({dialect.sign})" for dialect in DIALECTS) + ")")


def dialect_of(text: str) -> Dialect | None:
    """That of the first record, whatever stands above it."""
    found = _OPENINGS.search(text)
    return DIALECTS[found.lastindex - 1] if found and found.lastindex else None


def read_tagged(file: DataFile, dialect: Dialect) -> Records:
    def rows() -> Numbered:
        whole = True
        for line, tags, ended in _records(file, dialect):
            row = dialect.row(tags)
            if dialect.end and not ended:
                # Such as the search strategy, which Ovid puts behind a tag of its own.
                if dialect.first not in tags and not any(row.get(column) for column in (*STANDARD, "authors")):
                    file.notice("the text here is not a record, and is skipped.", line)
                    continue
                if whole:
                    file.notice(f"this record has no {dialect.end} line. The file may be truncated.", line)
                whole = False
            yield line, row

    return Records(file.name, rows, notices=file.notices)


def _records(file: DataFile, dialect: Dialect) -> Iterator[tuple[int, Tags, bool]]:
    """Each one's line and tags, and whether it has its last tag."""
    match = re.compile("\ufeff*" + dialect.tag).match  # Files that were joined end to end repeat the byte order mark.
    first, end, title, is_ris = dialect.first, dialect.end or None, dialect.title, dialect is _RIS
    notable = {first, end, title, "TY", "PMID"}
    tags: Tags = {}
    values: list[str] = []
    start, tagged_at, tag, loose = 0, 0, "", False
    for at, line in enumerate(file.lines(), 1):
        found = match(line) if line[0] != " " else None
        # "CI - 1 to 2" is text, unless the record's first tag has only one space too.
        if not found or (is_ris and found[2] and not loose and found[1] != first):
            if line[0] != " " and not (end and first in tags):
                _refuse_other_record(file, dialect, at, line)
            if tags and is_ris and line[0] == "\t":  # How we write a line break.
                values[-1] += "\n" + line[1:].rstrip("\n").removeprefix("\\")
            elif tags and (text := line.strip()):
                if tag in dialect.lists:
                    values.append(text)
                else:
                    values[-1] = f"{values[-1].rstrip()} {text}"
            continue
        if (tag := found[1].rstrip()) in notable:
            if tag == end:
                if tags:
                    yield start, tags, True
                tags = {}
                continue
            if tag == first:
                # Some programs put a tag or two directly above it.
                if tags and (first in tags or at > tagged_at + 1):
                    yield start, tags, False
                    tags = {}
                loose = is_ris and bool(found[2])
            elif tag != title:
                _refuse_other_record(file, dialect, at, line)
            elif (title in tags and "TY" not in tags) or not (end or tags):  # RIS may add a translated title.
                raise InputError.at(file.name, at, f"this title's record {_damaged(dialect)}")
        if not tags:
            if not end and tag != first:
                continue
            start = at
        tagged_at, values = at, tags.setdefault(tag, [])
        values.append(line[found.end() :].rstrip("\n") if is_ris else line[found.end() :].strip())
    if tags:
        yield start, tags, False


def _refuse_other_record(file: DataFile, dialect: Dialect, at: int, line: str) -> None:
    """Or it would be lost, or run into the last."""
    if (found := _SIGNS.match(line)) and found.lastindex:
        if (other := DIALECTS[found.lastindex - 1]) is dialect:
            raise InputError.at(file.name, at, f"this record {_damaged(dialect)}")
        names = " and ".join(one.name for one in DIALECTS if one is dialect or one is other)
        message = f"{names} records meet here. Keep each format in a file of its own, and name both files."
        raise InputError.at(file.name, at, message)


def _damaged(dialect: Dialect) -> str:
    return f"does not start as {dialect.name} records do. Export it again."
