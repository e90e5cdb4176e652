"""PubMed, JATS or EndNote records in XML, gzipped or not. No DTD, entity or other file that they name is loaded."""

import codecs
import gzip
import html.entities
import re
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import UTF_8, reading
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.columns import SEPARATOR, doi_in, year_in
from harness.data.formats.ris import endnote_row
from harness.data.table import FILE, Numbered, Row

_VALID = "[not(@ValidYN='N')]"  # PubMed keeps what an erratum corrected, and marks it so.
# Paths start at the record, so that the identifiers in its reference list are never taken for its own.
_PUBMED_ONE = {
    "title": ["*/Article/ArticleTitle", "*/ArticleTitle", "*/Book/BookTitle", "*/Article/VernacularTitle"],
    "doi": ["*/ArticleIdList/ArticleId[@IdType='doi']", f"*/Article/ELocationID[@EIdType='doi']{_VALID}"],
    "pmid": ["*/PMID"],
    "year": ["*/Article/Journal/JournalIssue/PubDate", "*/Book/PubDate"],
    "journal": ["*/Article/Journal/Title", "*/Book/BookTitle"],
    "volume": ["*/Article/Journal/JournalIssue/Volume"],
    "issue": ["*/Article/Journal/JournalIssue/Issue"],
    "pages": ["*/Article/Pagination/MedlinePgn", "*/Pagination/MedlinePgn"],
    "pmcid": ["*/ArticleIdList/ArticleId[@IdType='pmc']"],
}
_PUBMED_MANY = {
    "keywords": "*/KeywordList/Keyword",
    "mesh": "*/MeshHeadingList/MeshHeading/DescriptorName",
    "publication_types": "*/Article/PublicationTypeList/PublicationType | */PublicationType",
    "language": "*/Article/Language | */Language",
}
_AUTHORS = f"(*/Article/AuthorList | */AuthorList)[not(@Type='editors')]/Author{_VALID}"
_PAGE_RANGE = "(*/Article/Pagination | */Pagination)/*"
_ABSTRACTS = ["*/Article/Abstract", "*/Abstract", "*/OtherAbstract"]
_COLUMNS = dict.fromkeys(["title", "abstract", "doi", "pmid", "authors"], "")

_META = "front/article-meta/"
_JATS_ONE = {
    "title": [_META + "title-group/article-title"],
    "doi": [_META + "article-id[@pub-id-type='doi']"],
    "pmid": [_META + "article-id[@pub-id-type='pmid']"],
    "pmcid": [_META + "article-id[@pub-id-type='pmc']", _META + "article-id[@pub-id-type='pmcid']"],
    "year": [_META + "pub-date/year"],
    "journal": ["front/journal-meta//journal-title"],
    "volume": [_META + "volume"],
    "issue": [_META + "issue"],
}
_ENDNOTE = {
    "%T": "titles/title",
    "%X": "abstract",
    "%R": "electronic-resource-num",
    "%A": "contributors/authors/author",
    "%D": "dates/year",
    "%B": "titles/secondary-title",
    "%J": "periodical/full-title",
    "%V": "volume",
    "%N": "number",
    "%P": "pages",
    "%K": "keywords/keyword",
    "%U": "urls/related-urls/url",
    "%M": "accession-num",
    "%~": "remote-database-name",
    "%W": "remote-database-provider",
    "%Z": "notes",
}
"""By the tags of EndNote's text format."""
_PARAGRAPHS = {"p", "title", "label", "term", "td", "th", "disp-formula", "preformat", "attrib"}
_SET_APART = ("table-wrap", "fig", "list", "boxed-text", "supplementary-material")
_LEFT_OUT = {"ref-list", "object-id", "graphic"}

Element = Any
_CHUNK = 1 << 16
# Elements within a line. Any other is set off by spaces, so that the words on either side stay apart.
_INLINE = {"b", "i", "u", "sub", "sup", "bold", "italic", "underline", "sc", "monospace", "roman", "xref", "ext-link"}
_INLINE |= {
    "named-content",
    "styled-content",
    "abbrev",
    "email",
    "uri",
    "inline-formula",
    "style",
    "strong",
    "em",
    "s",
    "a",
}
_UNREAD = {"object-id", "tex-math", "annotation", "{http://www.w3.org/1998/Math/MathML}annotation"}
# Run together, 10<sup>9</sup> would be 109, and a number with a citation after it another number.
_OPEN, _CLOSE = "\0", "\1"  # XML cannot hold these characters.
_AROUND = {"sup": (_OPEN, _CLOSE), "xref": (_OPEN, _CLOSE), "sub": ("", _CLOSE)}
_AFTER_A_DIGIT = re.compile(r"(?<=\d)\x01*\0+(?=[-‐‑−–+]?\.?\d)")
_BEFORE_A_DIGIT = re.compile(r"(?<=\d)\x01+(?=\d)")


def read_xml(file: DataFile) -> Records:
    name = file.name

    def rows() -> Numbered:
        first = None
        for element in _elements(file, ("PubmedArticle", "PubmedBookArticle", "article", "record")):
            if element.tag == "record" and not _found_at(element, "parent::records/parent::xml"):
                continue  # Not EndNote's: PubMed Central's harvesting service wraps each article in one.
            row_of = {"article": _jats_row, "record": _endnote_row}.get(element.tag, _pubmed_row)
            if (row_of is _jats_row and element.find("front") is None) or first not in (None, row_of):
                message = "this is neither a JATS article nor a PubMed record like those before it. Export it again."
                raise InputError.at(name, element.sourceline, message)
            first, row = row_of, row_of(element)
            yield element.sourceline, row | {FILE: Path(name).name} if row_of is _jats_row else row
        if first is None:
            raise InputError.at(
                name, None, "holds neither PubMed records nor JATS articles nor EndNote records. Export it as RIS."
            )

    columns = list(next(rows())[1])
    return Records(name, rows, None if "TY" in columns else columns, file.notices, names_file=True)


def _endnote_row(record: Element) -> Row:
    for raised in _found_at(record, ".//style[contains(@face, 'superscript')]"):
        raised.tag = "sup"
    known = {path.partition("/")[0] for path in _ENDNOTE.values()}
    others = {field.tag: [_text_of(field)] for field in record.iterchildren("*") if field.tag not in known}
    tags = {tag: _texts(record, path) for tag, path in _ENDNOTE.items()}
    return endnote_row({"%0": record.xpath("ref-type/@name")} | tags | others)


def _pubmed_row(record: Element) -> Row:
    row = _COLUMNS | {column: _first(record, *paths) for column, paths in _PUBMED_ONE.items()}
    row |= {column: SEPARATOR.join(_texts(record, path)) for column, path in _PUBMED_MANY.items()}
    names = (author.iterchildren("LastName", "ForeName", "CollectiveName") for author in _found_at(record, _AUTHORS))
    return row | {
        "abstract": _pubmed_abstract(record),
        "doi": doi_in(row["doi"]),
        "authors": SEPARATOR.join(", ".join(map(_text_of, name)) for name in names),
        "year": year_in(row["year"]),
        "pages": row["pages"] or "-".join(_texts(record, _PAGE_RANGE)),
    }


def _pubmed_abstract(record: Element) -> str:
    """With its headings, as the MEDLINE format writes it."""
    parts: list[Element] = next((one.findall("AbstractText") for at in _ABSTRACTS for one in _found_at(record, at)), [])
    labelled = ((part.get("Label", "UNLABELLED"), _text_of(part)) for part in parts)
    return " ".join(text if label == "UNLABELLED" else f"{label}: {text}" for label, text in labelled).strip()


def _jats_row(article: Element) -> Row:
    """`full_text` is the title, the abstract, the body with its tables and captions, and all but the references."""
    found = {column: _first(article, *paths) for column, paths in _JATS_ONE.items()}
    # One with a type is a summary for lay readers, a teaser or the like.
    abstracts = sorted(article.iterfind(_META + "abstract"), key=lambda one: "abstract-type" in one.attrib)
    abstract = _jats_abstract(abstracts[0]) if abstracts else ""
    parts = article.iterchildren("body", "back", "floats-group") if article.find("body") is not None else ()
    body = [block for part in parts for block in text_blocks(part)]
    names = article.iterfind(_META + "contrib-group/contrib[@contrib-type='author']/name")
    return (
        {"title": "", "abstract": abstract}
        | found
        | {
            "doi": doi_in(found["doi"]),
            "pmcid": found["pmcid"] and "PMC" + found["pmcid"].removeprefix("PMC"),
            "authors": SEPARATOR.join(
                ", ".join(_texts(name, "surname") + _texts(name, "given-names")) for name in names
            ),
            "keywords": SEPARATOR.join(_texts(article, _META + "kwd-group/kwd")),
            "full_text": "\n\n".join(filter(None, [found["title"], abstract, *body])) if any(body) else "",
        }
    )


def _jats_abstract(abstract: Element) -> str:
    headings = set(_texts(abstract, ".//sec/title"))
    blocks = (block for part in abstract if part.tag != "title" for block in text_blocks(part))
    return " ".join(block.rstrip(":.") + ":" if block in headings else block for block in blocks if block)


def text_blocks(element: Element) -> Iterator[str]:
    """Headings and paragraphs. A table is one block, with a line for each row."""
    if element.tag == "table":
        yield "\n".join(" | ".join(map(_text_of, row)) for row in element.iter("tr"))
    elif element.tag in _PARAGRAPHS:
        inset = list(element.iterchildren(*_SET_APART))
        after = [block for part in inset for block in text_blocks(part)]
        for part in inset:
            part.clear(keep_tail=True)
        yield from (_text_of(element), *after)
    elif element.tag not in _LEFT_OUT:
        for child in element:
            yield from text_blocks(child)


def _elements(file: DataFile, tags: tuple[str, ...]) -> Iterator[Element]:
    """Each element with one of these names, which is dropped from memory when the next is asked for."""
    from lxml import etree

    name, encoding, chunks = file.name, _undeclared_encoding(file), _chunks(file.path)
    if encoding:
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding))
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{tag}" for tag in tags],
        encoding="utf-8" if encoding else None,
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    held = 0
    try:
        for chunk in chunks:
            parser.feed(chunk)
            # After an undefined entity lxml raises nothing, and would take the next chunk for a new document.
            for fatal in parser.feed_error_log.filter_from_fatals():
                raise etree.XMLSyntaxError(fatal.message, fatal.type, fatal.line, fatal.column)
            if (held := held + len(chunk)) > limits.MAX_CELL:
                raise InputError.at(name, None, f"has a record of more than {limits.MAX_CELL:,} bytes. Remove it.")
            for _, element in parser.read_events():
                held = 0
                yield _without_namespace(element)
                element.clear()
                while element.getprevious() is not None and element.getparent() is not None:
                    del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        raise InputError.at(name, error.lineno, f"this is not valid XML ({error.msg}). Export it again.") from None
    except UnicodeError:
        raise InputError.at(name, None, f"is not {encoding} text. Export it again.") from None
    except (EOFError, zlib.error) as error:
        raise InputError.at(name, None, f"cannot be unpacked ({error}). Download it again.") from None


def _undeclared_encoding(file: DataFile) -> str | None:
    """An editor that saves a file in another encoding leaves its declaration of UTF-8 as it was."""
    with reading(file.path) as source:
        start = source.read(200).lstrip()
    declared = not start.startswith(b"<") or re.search(rb"encoding\s*=\s*.(?!utf-8)\w", start, re.I)
    if declared and not file.options.encoding:
        return None
    return None if file.encoding == UTF_8 else file.encoding


def _chunks(path: Path) -> Iterator[bytes]:
    with reading(path) as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        source = gzip.GzipFile(fileobj=file) if packed else file
        yield source.read(_CHUNK).lstrip()  # XML allows nothing before its declaration.
        while chunk := source.read(_CHUNK):
            yield chunk


def _without_namespace(record: Element) -> Element:
    """PubMed Central's harvesting service puts JATS in a namespace."""
    if record.tag.startswith("{"):
        for element in record.iter("{*}*"):
            element.tag = element.tag.rpartition("}")[2]
    return record


def _text_of(element: Element) -> str:
    """All the text in an element, on one line."""
    text = element.text
    if len(element):
        text = _BEFORE_A_DIGIT.sub(" ", _AFTER_A_DIGIT.sub("^", "".join(_pieces(element))))
        text = text.replace(_OPEN, "").replace(_CLOSE, "")
    return " ".join(text.split()) if text else ""


def _found_at(element: Element, path: str) -> list[Element]:
    return list(_compiled(path)(element))


def _texts(element: Element, path: str) -> list[str]:
    return list(filter(None, map(_text_of, _found_at(element, path))))


def _first(element: Element, *paths: str) -> str:
    """The text at the first of the paths that has any."""
    return next((text for path in paths for text in _texts(element, path)), "")


@cache
def _compiled(path: str) -> Any:
    from lxml import etree

    return etree.XPath(path)


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if not isinstance(child.tag, str):  # An entity: a named character, or else it stays as it was written.
            yield html.unescape(child.text) if child.text[1:] in html.entities.html5 else child.text
        elif child.tag not in _UNREAD:
            before, after = _AROUND.get(child.tag) or (("", "") if child.tag in _INLINE else (" ", " "))
            yield from (before, *_pieces(child), after)
        yield child.tail or ""
