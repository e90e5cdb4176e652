"""An article's title, abstract, identifiers and full text, from the blocks on its pages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile
from statistics import median

from harness.data.formats.citation import doi_in
from harness.data.formats.layout import Block, Page
from harness.data.table import Row

_MARGIN = 0.1  # Of a page's height, where running heads and page numbers are.
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)} | {0: None}
_BROKEN_WORD = re.compile(r"\b(\w+)([-‐\xad])\n(\w+)")
_PREFIXES = {"double", "single", "triple", "open", "placebo", "self", "non", "quasi", "follow", "well", "long"}
_ABSTRACT = re.compile(r"(?:a ?b ?s ?t ?r ?a ?c ?t|summary)(?:[:.—] *|\n|$)", re.I)
_AFTER_ABSTRACT = re.compile(r"^(?:key ?words?\b|(?:1\.? )?introduction$)", re.I | re.M)
_REFERENCES = re.compile(r"^(?:references|bibliography)$", re.I | re.M)
_LONGEST_ABSTRACT = 6000


def article_row(pages: list[Page], about: dict[str, str]) -> Row:
    """`about` is the PDF's own description of itself, by keys in lower case."""
    blocks = list(_without_running_heads(pages))
    whole = "".join(_paragraphs([block for _, block in blocks])).translate(_LIGATURES)
    words = set(re.findall(r"\w+(?:-\w+)*", _BROKEN_WORD.sub(" ", whole).casefold()))
    front = _REFERENCES.split("\n".join(block.text for block in pages[0].blocks))[0]
    cited = re.search(r"(doi:\s*\S+)\s+Cite this article", whole)
    pmid = re.search(r"\bPMID:? ?(\d{1,8})\b", front)
    places = [about.get("doi", ""), about.get("subject", ""), cited[1] if cited else "", front]
    return {
        "title": _title(pages[0], about.get("title", ""), words),
        "abstract": " ".join(_flowing(_abstract([block for page, block in blocks if page < 2]), words).split()),
        "doi": next((_unbracketed(doi) for doi in map(doi_in, places) if doi), ""),
        "pmid": pmid[1] if pmid else "",
        "full_text": _flowing(whole, words),
    }


def _without_running_heads(pages: list[Page]) -> Iterator[tuple[int, Block]]:
    """What is in the margin of many pages is kept once, so that it does not split a sentence on each."""

    def head(page: Page, block: Block) -> str | None:
        outer = block.bottom > page.height * (1 - _MARGIN) or block.top < page.height * _MARGIN
        return re.sub(r"\d+", "0", block.text) if outer else None

    times = Counter(text for page in pages for text in {head(page, block) for block in page.blocks})
    running = {text for text, n in times.items() if text and n >= max(3, len(pages) / 3)}
    seen = set()
    for at, page in enumerate(pages):
        for block in page.blocks:
            if (text := head(page, block)) not in running or text not in seen:
                yield at, block
            seen.add(text)


def _paragraphs(blocks: list[Block]) -> Iterator[str]:
    """A sentence that runs on into the next column or page stays in its paragraph."""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        unfinished = len(block.lines) > 1 and block.text[-1] not in ".:?!"
        runs_on = following and unfinished and following.font == block.font and following.text[0].islower()
        yield block.text + ("\n" if runs_on else "\n\n")


def _flowing(text: str, words: set[str]) -> str:
    """Paragraphs on one line each. The article's other words tell "random-ised" from "double-blind"."""

    def mend(broken: re.Match[str]) -> str:
        before, hyphen, after = broken.groups()
        start, end = before.casefold(), after.casefold()
        compound = not (before.isalpha() and after.isalpha() and after[0].islower()) or f"{start}-{end}" in words
        compound |= start in _PREFIXES or (len(start) > 2 and len(end) > 2 and {start, end} <= words)
        joined = hyphen == "\xad" or (after.isalpha() and start + end in words) or not compound
        return before + after if joined else f"{before}-{after}"

    text = _BROKEN_WORD.sub(mend, text.translate(_LIGATURES))
    return re.sub(r"(?<!\n)\n(?!\n)", " ", text).replace("\xad", "").strip()


def _title(page: Page, described: str, words: set[str]) -> str:
    """The description's, if the page bears it out: often it is a file name. Otherwise the largest run of words."""
    described = " ".join(described.split())
    if len(described.split()) > 2 and _letters(described) in _letters("".join(block.text for block in page.blocks)):
        return described
    lines = (line for block in page.blocks for line in block.lines)
    runs = [(size, "\n".join(text for text, _ in run)) for size, run in groupby(lines, key=lambda line: line[1])]
    usual = median([size for size, text in runs for _ in text] or [0])
    # OCR gives every line of the body a slightly different size.
    worded = [(size, text) for size, text in runs if size > 1.2 * usual and len(re.findall(r"\w\w+", text)) > 2]
    if not worded:
        return ""
    largest = max(worded, key=lambda run: run[0])[1]
    return _flowing(largest, words) if len(largest) < 500 else ""


def _abstract(blocks: list[Block]) -> str:
    """From its heading to the keywords or introduction, less the side bars in between, which have other fonts."""
    start = next((at for at, block in enumerate(blocks) if _ABSTRACT.match(block.text)), None)
    if start is None:
        return ""
    texts = [_ABSTRACT.sub("", blocks[start].text, count=1), *(block.text for block in blocks[start + 1 :])]
    after = list(zip(texts, (block.font for block in blocks[start:]), strict=True))
    font = next((font for text, font in after if len(text) > 60), None)
    end = next((at for at, (text, _) in enumerate(after) if _AFTER_ABSTRACT.search(text)), None)
    if end is not None:
        last = _AFTER_ABSTRACT.split(after[end][0])[0]
        abstract = "\n".join([*(text for text, its in after[:end] if its == font), last])
        if len(abstract) < _LONGEST_ABSTRACT:
            return abstract
    abstract = "\n".join(text for text, _ in takewhile(lambda part: not part[0] or part[1] == font, after))
    return abstract if len(abstract) < _LONGEST_ABSTRACT else ""


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.translate(_LIGATURES).casefold()))


def _unbracketed(doi: str) -> str:
    """A DOI may hold brackets, but in pairs."""
    return doi[:-1] if doi.count(")") > doi.count("(") and doi.endswith(")") else doi
