"""An article in JATS, the XML of PubMed Central."""

from collections.abc import Iterator

from harness.data.formats.citation import SEPARATOR, doi_in
from harness.data.formats.markup import Element, first, text_of, texts
from harness.data.table import Row

_META = "front/article-meta/"
_ONE = {
    "title": [_META + "title-group/article-title"],
    "doi": [_META + "article-id[@pub-id-type='doi']"],
    "pmid": [_META + "article-id[@pub-id-type='pmid']"],
    "pmcid": [_META + "article-id[@pub-id-type='pmc']", _META + "article-id[@pub-id-type='pmcid']"],
    "year": [_META + "pub-date/year"],
    "journal": ["front/journal-meta//journal-title"],
    "volume": [_META + "volume"],
    "issue": [_META + "issue"],
}
_PARAGRAPHS = {"p", "title", "label", "term", "td", "th", "disp-formula", "preformat", "attrib"}
_SET_APART = ("table-wrap", "fig", "list", "boxed-text", "supplementary-material")
_LEFT_OUT = {"ref-list", "object-id", "graphic"}


def jats_row(article: Element) -> Row:
    """`full_text` is the title, the abstract, the body with its tables and captions, and all but the references."""
    found = {column: first(article, *paths) for column, paths in _ONE.items()}
    # One with a type is a summary for lay readers, a teaser or the like.
    abstracts = sorted(article.iterfind(_META + "abstract"), key=lambda one: "abstract-type" in one.attrib)
    abstract = _abstract(abstracts[0]) if abstracts else ""
    parts = article.iterchildren("body", "back", "floats-group") if article.find("body") is not None else ()
    body = [block for part in parts for block in _blocks(part)]
    names = article.iterfind(_META + "contrib-group/contrib[@contrib-type='author']/name")
    return (
        {"title": "", "abstract": abstract}
        | found
        | {
            "doi": doi_in(found["doi"]),
            "pmcid": found["pmcid"] and "PMC" + found["pmcid"].removeprefix("PMC"),
            "authors": SEPARATOR.join(", ".join(texts(name, "surname") + texts(name, "given-names")) for name in names),
            "keywords": SEPARATOR.join(texts(article, _META + "kwd-group/kwd")),
            "full_text": "\n\n".join(filter(None, [found["title"], abstract, *body])) if any(body) else "",
        }
    )


def _abstract(abstract: Element) -> str:
    headings = set(texts(abstract, ".//sec/title"))
    blocks = (block for part in abstract if part.tag != "title" for block in _blocks(part))
    return " ".join(block.rstrip(":.") + ":" if block in headings else block for block in blocks if block)


def _blocks(element: Element) -> Iterator[str]:
    """Headings and paragraphs. A table is one block, with a line for each row."""
    if element.tag == "table":
        yield "\n".join(" | ".join(map(text_of, row)) for row in element.iter("tr"))
    elif element.tag in _PARAGRAPHS:
        inset = list(element.iterchildren(*_SET_APART))
        after = [block for part in inset for block in _blocks(part)]
        for part in inset:
            part.clear(keep_tail=True)
        yield from (text_of(element), *after)
    elif element.tag not in _LEFT_OUT:
        for child in element:
            yield from _blocks(child)
