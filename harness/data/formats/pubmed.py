"""A record in PubMed XML."""

import re

from harness.data.formats.citation import SEPARATOR, doi_in
from harness.data.formats.markup import Element, first, text_of, texts
from harness.data.table import Row

# Paths start at the record, so that the identifiers in its reference list are never taken for its own.
_ONE = {
    "title": ["*/Article/ArticleTitle", "*/ArticleTitle", "*/Book/BookTitle", "*/Article/VernacularTitle"],
    "doi": ["*/ArticleIdList/ArticleId[@IdType='doi']", "*/Article/ELocationID[@EIdType='doi']"],
    "pmid": ["*/PMID"],
    "year": ["*/Article/Journal/JournalIssue/PubDate", "*/Book/PubDate"],
    "journal": ["*/Article/Journal/Title", "*/Book/BookTitle"],
    "volume": ["*/Article/Journal/JournalIssue/Volume"],
    "issue": ["*/Article/Journal/JournalIssue/Issue"],
    "pages": ["*/Article/Pagination/MedlinePgn"],
    "pmcid": ["*/ArticleIdList/ArticleId[@IdType='pmc']"],
}
_MANY = {
    "keywords": "*/KeywordList/Keyword",
    "mesh": "*/MeshHeadingList/MeshHeading/DescriptorName",
    "publication_types": "*/Article/PublicationTypeList/PublicationType",
    "language": "*/Article/Language",
}
COLUMNS = list(dict.fromkeys(["title", "abstract", "doi", "pmid", "authors", *_ONE, *_MANY]))


def pubmed_row(record: Element) -> Row:
    row = dict.fromkeys(COLUMNS, "") | {column: first(record, *paths) for column, paths in _ONE.items()}
    row |= {column: SEPARATOR.join(texts(record, path)) for column, path in _MANY.items()}
    authors = record.findall("*/Article/AuthorList/Author") or record.findall("*/AuthorList/Author")
    year = re.search(r"\d{4}", row["year"])
    return row | {
        "abstract": _abstract(record),
        "doi": doi_in(row["doi"]),
        "authors": SEPARATOR.join(
            ", ".join(map(text_of, a.iterchildren("LastName", "ForeName", "CollectiveName"))) for a in authors
        ),
        "year": year[0] if year else "",
    }


def _abstract(record: Element) -> str:
    """With its headings, as the MEDLINE format writes it, so that a model reads the same text from either."""
    found = (record.find(path) for path in ("*/Article/Abstract", "*/Abstract", "*/OtherAbstract"))
    parts: list[Element] = next((abstract.findall("AbstractText") for abstract in found if abstract is not None), [])
    labelled = ((part.get("Label", "UNLABELLED"), text_of(part)) for part in parts)
    return " ".join(text if label == "UNLABELLED" else f"{label}: {text}" for label, text in labelled).strip()
