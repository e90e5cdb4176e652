"""Counts the words and word pairs of many texts. Pairing numbers is three times as fast as pairing strings."""

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

_WORD = re.compile(r"\w+")
_SPACES = {code: code if _WORD.match(chr(code)) else ord(" ") for code in range(128)}


def words_of(text: str) -> list[str]:
    """The runs of letters, digits and underscores, in lower case."""
    lower = text.lower()
    return lower.translate(_SPACES).split() if lower.isascii() else _WORD.findall(lower)


def numbered(texts: Iterable[Iterable[int]]) -> tuple[Any, Any]:
    """The texts' word numbers in one array, with a 0 after each text so that no pair spans two; and their offsets."""
    numbers, offsets = array("i"), [0]
    for text in texts:
        numbers.fromlist([*text, 0])
        offsets.append(len(numbers))
    return np.frombuffer(numbers, np.intc), np.array(offsets)


def term_counts(columns: Any, offsets: Any, width: int) -> Any:
    """A sparse matrix of texts by terms, from two arrays: each word's column, and its pair's. -1 is no column."""
    from scipy.sparse import csr_array

    terms = np.ravel(columns, order="F")
    known = terms >= 0
    starts = np.searchsorted(np.flatnonzero(known), 2 * offsets).astype(np.intc)
    counts = csr_array((np.ones(starts[-1], np.float32), terms[known], starts), shape=(len(offsets) - 1, width))
    counts.sum_duplicates()
    return counts


class Vocabulary:
    """Terms that are one word, or two with a space between them. Each is a column."""

    def __init__(self, terms: Sequence[str]) -> None:
        from scipy.sparse import csr_array

        numbers = {"": 0}
        parts = [numbers.setdefault(word, len(numbers)) for term in terms for word in term.partition(" ")[::2]]
        self._numbers: Mapping[str, int] = numbers
        self._size = len(terms)
        # By a term's first and second word, its column plus one. A single word has the second word 0.
        self._columns = csr_array(
            (np.arange(1, len(terms) + 1, dtype=np.intc), (parts[::2], parts[1::2])), shape=(len(numbers), len(numbers))
        )
        self._single = self._columns[:, [0]].toarray().ravel()

    def counts(self, texts: Iterable[Sequence[str]]) -> Any:
        """How often each term occurs in each text, which is given as its words."""
        words, offsets = numbered(map(self._numbers.get, text, repeat(0)) for text in texts)
        following = np.roll(words, -1)
        pairs = np.where(following, self._columns[words, following], 0)
        return term_counts([self._single[words] - 1, pairs - 1], offsets, self._size).astype(float)
