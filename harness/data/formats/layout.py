"""The blocks of text on a PDF's pages, in the order in which a person reads them.

pdfminer finds the blocks. Its own ordering breaks ties by memory address, so it would give a data set two hashes.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data import limits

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
