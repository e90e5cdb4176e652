"""What RIS's tags mean, and how rows are written so that reference managers import them and they read back the same.

A record gives the usual columns of a citation, and a column for each other tag.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TextIO

from harness.data.formats.columns import HEADERS, RAYYAN, SEPARATOR, STANDARD, doi_in, pmid_in, rayyan_decision, year_in
from harness.data.table import Row, tidy

Tags = dict[str, list[str]]

TAGS = {
    "title": ["TI", "T1", "CT", "BT"],
    "abstract": ["AB", "N2"],
    "doi": ["DO", "DI"],
    "authors": ["AU", "A1"],
    "year": ["PY", "Y1", "DA"],
    "journal": ["T2", "JF", "JO", "JA", "J2"],
    "volume": ["VL"],
    "issue": ["IS"],
    "pages": ["SP"],
    "keywords": ["KW"],
    "url": ["UR"],
}
"""Where each column is looked for. The first is the tag that we write."""
MEDLINE_PREFIX = "medline."
LISTS = {"authors", "keywords"}
NOTE, BLANKS = "harness ", "harness leaves blank: "
"""The starts of the notes in which we write further columns."""

_NOTE = re.compile(NOTE + r'("(?:[^"\\]|\\.)*"|[\w.-]+): (.*)', re.S)
_PMID_TAGS = {"scopus": "C2", "pubmed": "AN", "medline": "AN", "nlm": "AN"}
# A link, a note, CINAHL's run of notes, or Cochrane CENTRAL's list of accession numbers.
_PMID_TEXT = re.compile(
    r"(?:pubmed\.ncbi\.nlm\.nih\.gov/|ncbi\.nlm\.nih\.gov/pubmed/|^(?:<p>)?PMID: ?|\bPMID: NLM"
    r"|(?:^|,)PUBMED (?=\d+(?:,|$)))(\d{1,8})\b"
)
_ENDNOTE_TAGS = {
    "%T": "TI",
    "%X": "AB",
    "%R": "DO",
    "%A": "AU",
    "%D": "PY",
    "%J": "JF",
    "%B": "T2",
    "%V": "VL",
    "%N": "IS",
    "%P": "SP",
    "%K": "KW",
    "%U": "UR",
    "%M": "AN",
    "%~": "DB",
    "%W": "DP",
    "%Z": "N1",
}
_ENDNOTE_TYPES = {"Journal Article": "JOUR", "Book": "BOOK", "Book Section": "CHAP", "Thesis": "THES", "Report": "RPRT"}


def endnote_row(tags: Tags) -> Row:
    """EndNote's fields are those of RIS under other names."""
    kind = _ENDNOTE_TYPES.get("".join(tags["%0"]), "GEN")
    return row_of({"TY": [kind]} | {_ENDNOTE_TAGS.get(tag, f"endnote.{tag}"): values for tag, values in tags.items()})


def row_of(written: Tags) -> Row:
    tags = {tag: kept for tag, values in written.items() if (kept := [*filter(None, map(str.strip, values))])}
    further: Row = {}
    if notes := [note for note in tags.pop("N1", []) if not note.startswith(NOTE) or not _take_note(note, further)]:
        tags["N1"] = notes
        if decision := rayyan_decision(" ".join(notes)):
            further[RAYYAN] = decision
    row = citation(tags)
    for column, (usual, *others) in TAGS.items():
        # A tag that the writer would make again from its column is not shown twice.
        if usual in tags and tags[usual] == tag_values(column, row[column]) and tags.keys().isdisjoint(others):
            del tags[usual]
    return row | {"TY": "GEN"} | {tag: "\n".join(values) for tag, values in tags.items()} | further


def _take_note(note: str, further: Row) -> bool:
    """Whether a note is one of ours. If so, its columns are added to `further`."""
    with suppress(ValueError, TypeError, RecursionError):
        if note.startswith(BLANKS):
            further.update(dict.fromkeys(map(str, json.loads(note.removeprefix(BLANKS))), ""))
            return True
        if found := _NOTE.fullmatch(note):
            further[json.loads(found[1]) if found[1].startswith('"') else found[1]] = found[2]
            return True
    return False


def citation(tags: Tags) -> Row:
    """The standard columns, and such of the other usual ones as the tags give."""
    row = dict.fromkeys(STANDARD, "")
    for column, places in TAGS.items():
        for tag in places:
            if tag in tags:
                row[column] = (SEPARATOR if column in LISTS else "\n").join(tags[tag])
                break
    links = [link for tag in ("UR", "L2", "L3", "M3") for link in tags.get(tag, ())]
    row["doi"] = doi_in(row["doi"]) or doi_in(" ".join(v for v in links if "doi.org/" in v or v.startswith("10.")))
    row["pmid"] = _pmid(tags)
    if year := year_in(row.get("year", "")):
        row["year"] = year
    if "SP" in tags and "EP" in tags:
        row["pages"] += f"-{tags['EP'][0]}"
    return row


def _pmid(tags: Tags) -> str:
    """RIS has no tag for it, so each database uses another, in which the rest put other numbers."""
    origin = " ".join(tags.get("DB", []) + tags.get("DP", [])).casefold()
    places = ["PM", *(tag for database, tag in _PMID_TAGS.items() if database in origin)]
    links = " ".join(tags.get("UR", []))
    if "pubmed central" in origin:  # It has accession numbers of its own.
        places = ["PM"]
    elif "embase" in origin or "embase.com" in links:  # Its accession numbers are its own, even for MEDLINE's records.
        places = ["PM", "C5", "AN"] if "nlm" in origin else ["PM", "C5"]
    elif "medline" in origin and "ovid" in origin + links:
        places.append("ID")
    for tag in places:
        if tag in tags and (pmid := pmid_in(tags[tag][0])):
            return pmid
    found = (_PMID_TEXT.search(value) for tag in ("UR", "L2", "AN", "N1", "C3") for value in tags.get(tag, ()))
    return next((match[1] for match in found if match), "")


def tag_values(column: str, value: str) -> list[str]:
    """What is written for a column, one to a tag."""
    if column in LISTS:
        return [part for part in map(str.strip, value.split(";")) if part]
    return value.split("\n") if column == "url" else [value]


_TAG = re.compile(r"(?!ER)[A-Z][A-Z0-9]")
_LIKE_A_TAG = r"[\s\ufeff]*[A-Za-z][A-Za-z0-9]\s*-"
_NEEDS_BACKSLASH = re.compile(rf"\\|{_LIKE_A_TAG}")
_OTHER_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # Some programs end a line at these too.
_OTHER_BREAK = re.compile(f"[{_OTHER_BREAKS}](?={_LIKE_A_TAG})")
_PLAIN_NAME = re.compile(r"[\w.-]+")
_INITIALS = re.compile(r"(.+) ([A-Z]{1,3}|(?:-?\w\.)+)\.?")


def write_ris(rows: Iterable[Mapping[str, object]], file: TextIO) -> None:
    """One record for each row. A column that has no tag becomes a note: `N1  - harness score: 0.93`."""
    for at, given in enumerate(rows):
        row = {name: "" if value is None else tidy(str(value)) for name, value in given.items()}
        tags, further = _tagged(row)
        names = sorted(further, key=lambda name: name.startswith(MEDLINE_PREFIX))  # PubMed's bookkeeping goes last.
        notes = [f"{NOTE}{_quoted(name)}: {further[name]}" for name in names if further[name]]
        # Said once, so that a column that is blank throughout is not lost.
        if not at and (blanks := [name for name, value in further.items() if not value]):
            notes.append(BLANKS + json.dumps(blanks))
        tags["N1"] = tags.get("N1", []) + notes
        file.write("".join(_line(tag, value) for tag, values in tags.items() for value in values) + "ER  - \r\n\r\n")


def _tagged(row: Row) -> tuple[Tags, Row]:
    """A row's tags, and the columns that they would not give back."""
    # Only a row that came from RIS has tags for columns. In another table, ID or PT means something else.
    own = {name for name in row if _TAG.fullmatch(name)} if row.get("TY") else set()
    tags = {"TY": [row["TY"].split("\n")[0] if own else "JOUR"]}
    tags |= {name: value.split("\n") for name, value in row.items() if value and name in own and name != "TY"}
    read = citation(tags)
    usual = {name.casefold(): value for name, value in row.items() if value} | row
    made: Tags = {}
    for column, headers in HEADERS.items():
        value = next((usual[header] for header in headers if usual.get(header)), "")
        if value and value != read.get(column):
            made |= _tags_for(column, value, from_ris=bool(own))
    tags = {"TY": tags["TY"]} | made | tags
    read = citation(tags)
    further = {name: value for name, value in row.items() if name not in own and read.get(name.casefold()) != value}
    return tags, further


def _tags_for(column: str, value: str, from_ris: bool) -> Tags:
    if column == "pmid":  # As EndNote files a record from PubMed.
        return {"AN": [value], "DP": ["NLM"]} if pmid_in(value) else {}
    if column == "authors" and not from_ris:
        value = _authors(value)
    return {TAGS[column][0]: list(filter(None, map(str.strip, tag_values(column, value))))}


def _authors(written: str) -> str:
    """From "Ames A, Bell BC." or "Ames, A. and Bell, B.C." to the surname, comma and initials that RIS wants."""
    names = written.split(";") if ";" in written else written.split(", ")
    found = [_INITIALS.fullmatch(name.strip()) for name in names]
    if all(found) and not any("," in name for name in names):
        return SEPARATOR.join(f"{name[1]}, {name[2]}" for name in found if name)
    if ";" not in written and all("," in name for name in written.split(" and ")):
        return written.replace(" and ", SEPARATOR)
    return SEPARATOR.join(names) if len(names) > 2 else written


@lru_cache(1000)
def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=not name.isprintable())


def _line(tag: str, value: str) -> str:
    """A value's further lines start with a tab, and also a backslash where they could be taken for a tag."""
    if value.isprintable():
        return f"{tag}  - {value}\r\n"
    first, *rest = _OTHER_BREAK.sub("\n", value).split("\n")
    indented = [("\t\\" if _NEEDS_BACKSLASH.match(line) else "\t") + line for line in rest]
    return "\r\n".join([f"{tag}  - {first}", *indented, ""])
