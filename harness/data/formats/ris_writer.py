"""Writing RIS that reference managers import, and that reads back as the rows that were written."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TextIO

from harness.data.formats.columns import HEADERS, SEPARATOR, pmid_in
from harness.data.formats.ris import BLANKS, NOTE, TAGS, Tags, citation, tag_values
from harness.data.formats.tagged import MEDLINE_PREFIX
from harness.data.table import Row, tidy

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
