"""The columns that databases and labelling tools each write in their own way, and the standard ones that we add."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from harness.data.table import Row, as_exported

RAYYAN = "rayyan.decision"
LABEL_STUDIO = "annotations."
"""With the name of a question, the column of its answers."""
DISAGREED = "Reviewers disagree"

_RAYYAN_DECISIONS = re.compile(r'RAYYAN-INCLUSION:\s*\{((?:"[^"]*"|[^"}])*)')
_RAYYAN_DECISION = re.compile(r'=>\s*"([^"]+)"')


def rayyan_decision(notes: str) -> str:
    """From a note such as `RAYYAN-INCLUSION: {"Ann"=>"Included", "Bo"=>"Maybe"}`."""
    return _agreed(_RAYYAN_DECISION.findall(" ".join(_RAYYAN_DECISIONS.findall(notes))))


def label_studio_answers(task: dict[str, Any]) -> dict[str, str]:
    """A column for each question of choices or ratings. Skipped annotations and a model's predictions do not count."""
    answers: dict[str, list[str]] = {}
    with suppress(AttributeError, KeyError, TypeError):  # Another program's `annotations`.
        done = [one for one in task["annotations"] if not one.get("was_cancelled")]
        for annotation in [one for one in done if one.get("ground_truth")] or done:
            for result in annotation["result"]:
                value = result.get("value", {})
                if "start" not in value and (given := value.get("choices", value.get("rating"))):
                    chosen = sorted(given) if isinstance(given, list) else [given]
                    answer = str(chosen[0]) if len(chosen) == 1 else json.dumps(chosen, ensure_ascii=False)
                    answers.setdefault(LABEL_STUDIO + result["from_name"], []).append(answer)
    return {column: _agreed(given) for column, given in answers.items()}


def labels_in(cell: str) -> list[str]:
    """A list in JSON, Label Studio's `{"choices": […]}`, or doccano's `pilot#rct`."""
    with suppress(ValueError, KeyError, RecursionError):
        value = json.loads(cell)
        value = value["choices"] if isinstance(value, dict) else value
        if isinstance(value, list) and all(isinstance(label, str) for label in value):
            return value
    parts = cell.split("#")
    return parts if all(part and part == part.strip() for part in parts) else [cell]  # Not "C#", or "Ward #2".


def _agreed(answers: Iterable[str]) -> str:
    distinct = set(answers)
    return DISAGREED if len(distinct) > 1 else "".join(distinct)


STANDARD = ("title", "abstract", "doi", "pmid")
HEADERS = {
    "title": ["title", "article title", "primary title", "document title", "study title", "brief title"],
    "abstract": ["abstract", "abstract note", "brief summary"],
    "doi": ["doi"],
    "pmid": ["pmid", "pubmed id", "medline pmid"],
    "authors": ["authors", "author names", "author"],
    "year": ["year", "publication year", "published year"],
    "journal": ["journal", "source title", "journal/book"],
    "volume": ["volume"],
    "issue": ["issue"],
    "pages": ["pages"],
    "keywords": ["keywords", "author keywords"],
    "url": ["url", "link", "embase link"],
}
"""In PubMed, Embase, Scopus, Rayyan, Covidence, Web of Science, Zotero, IEEE Xplore and ClinicalTrials.gov."""
_TAGS = {"title": ["ti"], "abstract": ["ab"], "doi": ["di", "do"], "pmid": ["pm"]}
"""The headers in the tables of Web of Science and Ovid."""
SEPARATOR = "; "
"""Between authors, keywords and the like."""

_DOI = re.compile(r"10\.\d{4,9}(?:\.\d+)*/\S+")
# A column with gaps leaves pandas as decimals, and Ovid adds a link in brackets.
_PMID = re.compile(r"(?:pmid:?|pubmed|nlm)?\s*([1-9]\d{0,7})(?:\.0| \[http.*)?", re.I)
_YEAR = re.compile(r"\d{4}")


def doi_in(text: str) -> str:
    """The first DOI in a text or an address, or a blank."""
    found = _DOI.search(unquote(text) if "%" in text else text)
    return found[0].rstrip(".,;") if found else ""


def pmid_in(text: str) -> str:
    found = _PMID.fullmatch(text)
    return found[1] if found else ""


def year_in(text: str) -> str:
    found = _YEAR.search(text)
    return found[0] if found else ""


_TIDY: dict[str, Callable[[str], str]] = {
    "title": str,
    "abstract": lambda text: "" if text == "[No abstract available]" else text,
    "doi": doi_in,
    "pmid": pmid_in,
}


def with_standard(own: list[str]) -> tuple[list[str], Callable[[Row], Row]]:
    """Give a table the standard columns that it has under other headers, and keep its own."""
    spelt = {name.casefold().replace("_", " "): name for name in reversed(own)}
    # Covidence keeps a PubMed record's PMID as its accession number.
    headers = HEADERS | {"pmid": [*HEADERS["pmid"], "accession number"]} if "covidence #" in spelt else HEADERS
    if "TI" in own and not {"AB", "PT", "UT"}.isdisjoint(own):
        headers = {name: [*headers[name], *tags] for name, tags in _TAGS.items()}
    found = {name: next((spelt[h] for h in headers[name] if h in spelt), "") for name in STANDARD if name not in own}
    copies = [(name, source, _TIDY[name]) for name, source in found.items() if source]
    # Rayyan runs the RIS tags that it does not know into the DOI.
    if {"key", "pubmed id", "pmc id"} <= spelt.keys() and "doi" in own and as_exported("doi") not in own:
        copies += [(as_exported("doi"), "doi", str), ("doi", "doi", doi_in)]
    if {"key", "title", "notes"} <= spelt.keys() and spelt.keys().isdisjoint({RAYYAN, "item type"}):  # Not Zotero's.
        copies.append((RAYYAN, spelt["notes"], rayyan_decision))

    def finish(row: Row) -> Row:
        for name, source, tidied in copies:
            row[name] = tidied(row[source])
        return row

    return own + [name for name, *_ in copies if name not in spelt], finish
