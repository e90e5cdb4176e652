"""A system's `distil` setting: it reads a text's keywords, or a control of the same size, in place of the text."""

import math
import random
import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeVar
from weakref import WeakKeyDictionary

from pydantic import Field

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.settings import Settings
from harness.models.loading import load_tokenizer
from harness.models.runtime import Runtime
from harness.models.weights import Weights
from harness.systems.settings.too_long import Window

WORD = re.compile(r"\w+")
"""A token of TF-IDF. One character is enough for a word: "grade 3" and "hepatitis B" depend on it."""
VERSION = 1
"""Raise it when a change here changes any text. The ranking has a version of its own."""
DEFAULT_KEYWORDS = 512
# A word with the space before it. A long run is split, or a script without spaces would be all or nothing.
_WORD = re.compile(r"\s*\S{1,30}")
_T = TypeVar("_T")


class Words:
    """For a system without a tokenizer here."""

    identity: object = "words"

    def count(self, text: str) -> int:
        return len(WORD.findall(text))

    def count_piece(self, piece: str) -> int:
        return self.count(piece)

    def room(self, tokens: int | None) -> float:
        """How many of its own a text may have, under a budget of `tokens`."""
        return tokens or math.inf


class Tokens(Words):
    """An encoder's. As in `max_tokens`, those that it adds to a text count against a budget."""

    def __init__(self, window: Window, weights: Weights) -> None:
        self._window, self._weights = window, weights
        self.identity = [weights.revision, window.max_tokens, window.beside]
        self._cached_count = lru_cache(maxsize=2**17)(self.count)

    def count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))

    def count_piece(self, piece: str) -> int:
        return self._cached_count(piece)

    def room(self, tokens: int | None) -> float:
        return min(super().room(tokens) - int(self._tokenizer.num_special_tokens_to_add()), self._most)

    @cached_property
    def _most(self) -> int:
        window, tokenizer = self._window, self._tokenizer
        positions = self._weights.config.get("max_position_embeddings") or window.max_tokens
        added = tokenizer.num_special_tokens_to_add(pair=bool(window.beside))
        limit = min(window.max_tokens, tokenizer.model_max_length, positions)
        return int(limit - added - max(map(self.count, window.beside), default=0))

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._weights.folder)


_COUNTERS: WeakKeyDictionary[Cache, dict[Window, Tokens]] = WeakKeyDictionary()
"""Kept as long as a run's cache is, since a model's folder may change between runs."""


def counter_for(window: Window | None, runtime: Runtime | None) -> Words:
    if window is None:
        return Words()
    assert runtime
    known = _COUNTERS.setdefault(runtime.cache, {})
    if window not in known:
        known[window] = Tokens(window, window.model.weights(runtime))
    return known[window]


class Distil(Settings):
    keywords: int | None = Field(None, ge=1)
    """How many keyphrases to keep. A control gets as many tokens. Default: 512, unless `tokens` is given."""
    tokens: int | None = Field(None, ge=3)
    """The token budget, in an encoder's own tokens or else in words. An encoder's max_tokens applies if lower."""
    method: Literal["keywords", "head", "head-and-tail", "random"] = "keywords"
    """The last three are controls: the text's start, its start and end, and words drawn from all of it."""
    with_note: bool = False
    """Put the whole text after the keywords, outside the budget."""
    paper: bool = False
    """As Miok and others did, drop negations and numbers, so that "no metastasis" becomes "metastasis"."""
    merge_threshold: float = Field(1.1, ge=0)
    """Adjacent words form a phrase if less than this share of their uses are apart. From 1 up, all do."""
    alpha: float = Field(0.3, ge=0, le=0.99)
    """PageRank's damping factor."""
    min_length: int = Field(3, ge=0)
    """Only words of more characters than this form phrases."""
    seed: int = 0
    """The random seed of the `random` control."""

    @property
    def version(self) -> str:
        """Of the algorithm. It belongs to the system's provenance."""
        from harness.data import keywords

        return f"{keywords.VERSION}.{VERSION}"

    def apply(self, text: str, runtime: Runtime | None = None, window: Window | None = None) -> str:
        counter, cache = counter_for(window, runtime), runtime.cache if runtime else None
        settings = self.model_dump(exclude={"with_note"}, exclude_defaults=True)
        identity = ["distilled", self.version, settings, counter.identity, text]
        short = cached(cache, identity, lambda: self._shortened(text, cache, counter))
        if not self.with_note:
            return short
        return f"Keywords: {short}\n\nNote: {text}" if short else text

    def _shortened(self, text: str, cache: Cache | None, counter: Words) -> str:
        room = counter.room(self.tokens)
        top = self.keywords or (None if self.tokens else DEFAULT_KEYWORDS)
        if self.method == "keywords" or top:
            # A mark between phrases keeps a negation from running on into the next one.
            keywords = _packed(self._ranked(text, cache)[:top], " " if self.paper else "; ", room, counter)
            if self.method == "keywords":
                return keywords
            room = counter.count(keywords)
        words = _WORD.findall(text)
        return _excerpt(words, self._order(text, len(words)), room, counter)

    def _ranked(self, text: str, cache: Cache | None) -> list[str]:
        """Once for all budgets."""
        from harness.data.keywords import Ranking, keyphrases

        ranking = Ranking(self.paper, self.merge_threshold, self.alpha, self.min_length)
        identity = ["keyphrases", self.version, vars(ranking), text]
        return cached(cache, identity, lambda: keyphrases(text, len(text), ranking))

    def _order(self, text: str, size: int) -> list[int]:
        """The words' positions, in the order in which a control takes them."""
        if self.method == "head":
            return list(range(size))
        if self.method == "head-and-tail":
            return sorted(range(size), key=lambda at: min(at, size - at - 0.5))
        draw = random.Random(digest(self.seed, text)).random  # The one method whose results Python keeps the same.
        return sorted(range(size), key=lambda _: draw())


def _packed(phrases: Sequence[str], separator: str, room: float, counter: Words) -> str:
    """A phrase that does not fit is passed over. Cutting it could cut off its "not"."""
    if room == math.inf:
        return separator.join(phrases)
    kept: list[str] = []
    left = room
    for phrase in phrases:
        piece = separator + phrase if kept else phrase
        if left > 0 and (size := counter.count_piece(piece)) <= left:
            kept.append(piece)
            left -= size
    return _within(lambda number: "".join(kept[:number]), len(kept), room, counter)


def _excerpt(words: Sequence[str], order: Sequence[int], room: float, counter: Words) -> str:
    """As many words as fit, in the text's order."""
    taken, left = 0, room
    while taken < len(order) and (left := left - counter.count_piece(words[order[taken]])) >= 0:
        taken += 1
    return _within(lambda number: "".join(words[at] for at in sorted(order[:number])).lstrip(), taken, room, counter)


def _within(text_of: Callable[[int], str], pieces: int, room: float, counter: Words) -> str:
    """A tokenizer may make a few more tokens of a text than of its pieces."""
    while pieces and counter.count(text_of(pieces)) > room:
        pieces -= 1
    return text_of(pieces)


def cached(cache: Cache | None, identity: object, compute: Callable[[], _T]) -> _T:
    if cache is None:
        return compute()
    key = digest(identity)
    value: _T | None = cache.get(key)
    if value is None:
        cache.put("prediction", [(key, value := compute())])
    return value
