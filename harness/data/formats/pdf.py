"""A PDF as one record, with its title and abstract. One that gives no text is still a record, with the reason.

pdfminer finds the blocks of text, and we put them in reading order. Its own ordering breaks ties by memory address,
so it would give a dataset two hashes.
"""

import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby, takewhile
from pathlib import Path
from statistics import median
from typing import Any

from harness.core.errors import InputError, some
from harness.core.files import digest, file_digest, home, writing
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.columns import STANDARD, doi_in
from harness.data.table import FILE, READ_ERROR, Numbered, Row

_STAMP = 200  # Characters that a library or scanner may add to a page that is only a picture.


@dataclass
class Block:
    """A paragraph, heading, caption or part of a table."""

    left: float
    bottom: float
    right: float
    top: float
    lines: list[tuple[str, float]]
    """The text of each, and its font size."""
    font: tuple[str, float]
    """The name and size that most of its characters have."""

    @property
    def text(self) -> str:
        return "\n".join(text for text, _ in self.lines)


@dataclass
class Page:
    height: float
    blocks: list[Block]
    scanned: bool


def pages_of(path: Path) -> list[Page]:
    """One more than the limit, at most."""
    from pdfminer.high_level import extract_pages
    from pdfminer.layout import LAParams

    layout = LAParams(boxes_flow=None, all_texts=True)  # Some programs put a whole page inside a figure.
    return [_page(page) for page in extract_pages(path, laparams=layout, maxpages=limits.MAX_PAGES + 1)]


def _page(page: Any) -> Page:
    from pdfminer.layout import LTImage, LTTextBox

    parts = list(_parts(page))
    boxes = [part for part in parts if isinstance(part, LTTextBox) and part.get_text().strip()]
    blocks = _in_order([_block(lines) for lines in _mended(boxes)])
    pictured = sum(part.width * part.height for part in parts if isinstance(part, LTImage))
    scanned = pictured > page.width * page.height / 2 and sum(len(block.text) for block in blocks) < _STAMP
    return Page(page.height, blocks, scanned)


def _parts(container: Any) -> Iterator[Any]:
    from pdfminer.layout import LTFigure

    for part in container:
        yield from _parts(part) if isinstance(part, LTFigure) else [part]


def _mended(boxes: list[Any]) -> Iterator[list[Any]]:
    """Each box's lines. The wide spaces of a justified line cut words off into a box that lies within their own."""
    kept: list[tuple[Any, list[Any]]] = []
    for box in sorted(boxes, key=lambda box: (-box.width * box.height, box.bbox)):
        middle = (box.y0 + box.y1) / 2
        around = (lines for k, lines in kept if k.x0 - 1 <= box.x0 and box.x1 <= k.x1 + 1 and k.y0 < middle < k.y1)
        if (lines := next(around, None)) is None:
            kept.append((box, list(box)))
        else:
            lines.extend(box)
    return (lines for _, lines in kept)


def _block(pieces: list[Any]) -> Block:
    rows: list[list[Any]] = []
    for piece in sorted(pieces, key=lambda piece: (-piece.y0 - piece.y1, piece.x0)):
        if rows and (piece.y0 + piece.y1) / 2 > rows[-1][0].y0:
            rows[-1].append(piece)
        else:
            rows.append([piece])
    lines, fonts = [], Counter[tuple[str, float]]()
    for row in rows:
        used = Counter((str(c.fontname), round(c.size, 1)) for piece in row for c in piece if hasattr(c, "fontname"))
        words = " ".join(piece.get_text() for piece in sorted(row, key=lambda piece: piece.x0)).split()
        lines.append((" ".join(words), used.most_common(1)[0][0][1]))
        fonts += used
    left, bottom, right, top = zip(*(piece.bbox for piece in pieces), strict=True)
    return Block(min(left), min(bottom), max(right), max(top), lines, fonts.most_common(1)[0][0])


def _in_order(blocks: list[Block]) -> list[Block]:
    """Cut the page into columns, or failing that into bands, and each part likewise (the XY-cut of Nagy and Seth)."""
    parts = _columns(blocks)
    if len(parts) == 1:
        parts = []
        for band in _cut(blocks, lambda block: (-block.top, -block.bottom)):
            # Paragraphs that happen to end level in two columns do not end the columns.
            if parts and len(_columns(parts[-1])) > 1 and len(_columns(parts[-1] + band)) > 1:
                parts[-1] += band
            else:
                parts.append(band)
    if len(parts) > 1:
        return [block for part in parts for block in _in_order(part)]
    # Blocks overlap, so no cut is clean. Without the widest, such as a title or footnote, the rest may be columns.
    if len(blocks) < 2:
        return blocks
    widest = max(blocks, key=lambda block: block.right - block.left)
    above = [block for block in blocks if block.top > widest.top]
    below = [block for block in blocks if block.top <= widest.top and block is not widest]
    return [*_in_order(above), widest, *_in_order(below)]


def _columns(blocks: list[Block]) -> list[list[Block]]:
    return _cut(blocks, lambda block: (block.left, block.right))


def _cut(blocks: list[Block], span: Callable[[Block], tuple[float, float]]) -> list[list[Block]]:
    """Groups with clear space between them along one axis."""
    groups: list[list[Block]] = []
    reach = float("-inf")
    for block in sorted(blocks, key=span):
        start, end = span(block)
        if start >= reach:
            groups.append([])
        groups[-1].append(block)
        reach = max(reach, end)
    return groups


_VERSION = 1  # Of the stored text. Raise it when a PDF would be read otherwise.
_COLUMNS = [*STANDARD, "full_text", FILE, READ_ERROR]
_INSTALL = "Install ocrmypdf (https://ocrmypdf.readthedocs.io), and scans are read too."

_MARGIN = 0.1  # Of a page's height, where running heads and page numbers are.
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)} | {0: None}
_BROKEN_WORD = re.compile(r"\b(\w+)([-‐\xad])\n(\w+)")
_PREFIXES = {"double", "single", "triple", "open", "placebo", "self", "non", "quasi", "follow", "well", "long"}
_ABSTRACT = re.compile(r"(?:a ?b ?s ?t ?r ?a ?c ?t|summary)(?:[:.—] *|\n|$)", re.I)
_AFTER_ABSTRACT = re.compile(r"^(?:key ?words?\b|(?:1\.? )?introduction$)", re.I | re.M)
_REFERENCES = re.compile(r"^(?:references|bibliography)$", re.I | re.M)
_LONGEST_ABSTRACT = 6000


class _UnreadableError(Exception):
    pass


def read_pdf(file: DataFile) -> Records:
    def rows() -> Numbered:
        try:
            row, notice = _cached(file.path)
        except _UnreadableError as error:
            row, notice = {READ_ERROR: str(error)}, str(error)
        if notice:
            file.notice(notice)
        yield 1, dict.fromkeys(_COLUMNS, "") | row | {FILE: Path(file.name).name}

    return Records(file.name, rows, _COLUMNS, file.notices, names_file=True)


def _cached(path: Path) -> tuple[Row, str]:
    """An article takes a second or two and a scan a minute, and a card reads its files for every command."""
    ocr = shutil.which("ocrmypdf")
    try:
        limits.check_file(path, "")
        key = digest(_VERSION, file_digest(path), version("pdfminer.six"), bool(ocr))
    except (InputError, OSError) as error:
        raise _UnreadableError(str(error)) from None
    stored = home("articles") / f"{key}.json"
    with suppress(OSError, ValueError):
        row, notice = json.loads(stored.read_text(encoding="utf-8"))
        return row, notice
    read = _read(path, ocr)
    with writing(stored) as file:
        json.dump(read, file)
    return read


def _read(path: Path, ocr: str | None) -> tuple[Row, str]:
    pages, about = _parse(path)
    legible = any(map(_is_legible, pages))
    scans = [at for at, page in enumerate(pages, 1) if page.scanned or not legible]
    notice = ""
    if scans and ocr:
        pages = _recognised(path, ocr, scans)
        notice = f"the text of these pages was read by OCR, which makes mistakes: {some(scans)}."
        if not any(map(_is_legible, pages)):
            reason = "has no text, and OCR found none. Get another copy."
            return {READ_ERROR: reason}, reason  # Not raised, so that it is stored and OCR is not run again.
    elif len(scans) == len(pages):
        raise _UnreadableError(f"has no text that can be read, so it is probably a scan. {_INSTALL}")
    elif scans:
        notice = f"these pages are pictures, so any text on them is missing: {some(scans)}. {_INSTALL}"
    # A font may map a character to half of a surrogate pair, which nothing downstream can encode.
    return {name: text.encode(errors="replace").decode() for name, text in _article_row(pages, about).items()}, notice


def _is_legible(page: Page) -> bool:
    """pdfminer writes (cid:12) for a character that its font does not name."""
    text, unnamed = re.subn(r"\(cid:\d+\)", "", "".join(block.text for block in page.blocks))
    return sum(map(str.isalnum, text)) > unnamed


def _parse(path: Path) -> tuple[list[Page], dict[str, str]]:
    from pdfminer.pdfdocument import PDFEncryptionError

    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # It remarks on every flaw that it works around.
    try:
        about, pages = _description(path), pages_of(path)
    except PDFEncryptionError:
        raise _UnreadableError("is encrypted and needs a password. Save a copy without one.") from None
    except Exception as error:  # A damaged file can fail anywhere in the parser, with any kind of error.
        raise _UnreadableError(f"is broken, or is not a PDF ({type(error).__name__}). Get another copy.") from None
    if not pages:
        raise _UnreadableError("is broken: it has no pages. Get another copy.")
    if len(pages) > limits.MAX_PAGES:
        raise _UnreadableError(f"has more than {limits.MAX_PAGES:,} pages. Split it.")
    return pages, about


def _description(path: Path) -> dict[str, str]:
    from pdfminer.pdfdocument import PDFDocument
    from pdfminer.pdfparser import PDFParser
    from pdfminer.pdftypes import resolve1
    from pdfminer.utils import decode_text

    with path.open("rb") as file:
        found = {key: resolve1(value) for info in PDFDocument(PDFParser(file)).info for key, value in info.items()}
    return {key.casefold(): decode_text(value) for key, value in found.items() if isinstance(value, bytes)}


def _recognised(path: Path, ocr: str, scans: list[int]) -> list[Page]:
    """The pages of a copy in which those that were pictures have text."""
    options = ["--force-ocr", "--output-type=pdf", "--optimize=0", f"--pages={','.join(map(str, scans))}"]
    # On a busy machine, its own limit of three minutes leaves a page blank and reports success.
    options += ["--quiet", f"--tesseract-timeout={2 * limits.OCR_SECONDS}"]
    environment = {"OMP_THREAD_LIMIT": "1", **os.environ}  # Tesseract's threads spin while they wait for each other.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "read.pdf")
        try:
            command = [ocr, *options, str(path.absolute()), str(copy)]  # An absolute path never looks like an option.
            done = subprocess.run(command, capture_output=True, env=environment, timeout=limits.OCR_SECONDS)
        except (subprocess.TimeoutExpired, OSError) as error:
            raise _UnreadableError(f"is a scan, and ocrmypdf did not finish ({type(error).__name__}).") from None
        if done.returncode:
            said = " ".join(done.stderr.decode(errors="replace").split())[-200:]
            raise _UnreadableError(f"is a scan, and ocrmypdf failed with status {done.returncode}: {said}")
        return _parse(copy)[0]


def _article_row(pages: list[Page], about: dict[str, str]) -> Row:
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
