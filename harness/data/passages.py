"""Finds the sentences of a text that best match a question, by Okapi BM25 (Robertson and Zaragoza, 2009).

A word's rarity is counted within the text, so that no document's passages depend on any other document.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from harness.data.phrases import STOP_WORDS
from harness.data.words import words_of

VERSION = 1
"""Raise it when any text would be split or ranked otherwise."""
LONGEST = 600
"""Characters. A longer sentence, such as a table, is several passages."""
STEM = 6
"""Words match by this many first letters, so that "randomly" finds "randomisation"."""
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75  # The usual k1 and b.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # In Japanese and Chinese, each character counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ABBREVIATIONS = ("al", "vs", "e.g", "i.e", "cf", "approx", "Fig", "Dr", "No", "St")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS)
# A single line break ends a sentence only before a list's mark or a "Heading:", since text is often wrapped.
_END = re.compile(
    rf"""[.!?]{_NOT_ABBREVIATED}["”’)\]]?(?:(?<=[a-z]\.)\[?\d{{1,3}}(?:[,–-]\d{{1,3}})*\]?)?(?=\s++[^a-z])"""
    r"|[。！？]|\n(?=[ \t\r]*+(?:\n|[-•*] |[A-Z][\w ]{0,40}:))"
)
_PIECE = re.compile(rf"\S(?:.{{0,{LONGEST - 2}}}\S(?!\S)|(?!\S)|\S{{1,{LONGEST - 1}}})", re.S)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each. Between them lies only white space."""
    start = 0
    for end in (*(found.end() for found in _END.finditer(text)), len(text)):
        yield from (piece.span() for piece in _PIECE.finditer(text, start, end))
        start = end


def stems(text: str) -> list[str]:
    words = words_of(text.replace("_", " ")) if text.isascii() else _WORD.findall(text.casefold())
    return [word[:STEM] for word in words if word not in STOP_WORDS]


def bm25(passages: Iterable[str], queries: Iterable[str]) -> list[list[float]]:
    """For each query, the score of each passage. One that shares no word with the query has 0."""
    asked = list(map(_distinct_stems, queries))
    wanted, lengths = set().union(*asked), []
    uses: dict[str, dict[int, int]] = defaultdict(dict)
    for at, own in enumerate(map(stems, passages)):
        lengths.append(len(own))
        for stem in wanted.intersection(own):
            uses[stem][at] = own.count(stem)
    mean_length = sum(lengths) / max(len(lengths), 1)

    def scores(query: Sequence[str]) -> list[float]:
        found = [0.0] * len(lengths)
        for stem in query:
            rarity = math.log(1 + (len(lengths) - len(uses[stem]) + 0.5) / (len(uses[stem]) + 0.5))
            for at, times in uses[stem].items():
                length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[at] / mean_length
                found[at] += rarity * times * (_SATURATION + 1) / (times + _SATURATION * length)
        return found

    return list(map(scores, asked))


@lru_cache(maxsize=1024)
def _distinct_stems(query: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(stems(query)))
