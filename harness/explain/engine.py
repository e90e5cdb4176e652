"""The masking engine: what an encoder gives when some of a text's tokens are hidden.

Every explainer and every faithfulness curve asks here. It works on token ids and keeps each answer in the cache,
so no input is computed twice, whoever asks and in whichever run.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.cache import Cache
from harness.stats.answers import Floats

Masks = NDArray[np.bool_]
"""A row for each question and a column for each token. True hides the token."""
GRADIENT = 2
"""The calls that a gradient counts as: one pass forward and one back."""
_SAVE_EVERY = 512


@dataclass(frozen=True)
class TokenizedText:
    """A text as an encoder read it: its token ids, which of them can be masked, and the words that they spell."""

    text: str
    """As far as it was read."""
    ids: list[int]
    """All that the model is given, with its special tokens."""
    places: list[int]
    """Where in `ids` the text's own tokens are. Everywhere else, a token's index counts only these."""
    tokens: list[str]
    """With "##" before each that continues a word, whatever the tokenizer's own convention."""
    words: list[list[int]]
    """The tokens of each word, in order."""
    spellings: list[str]
    """Each word as the text has it."""
    truncated: bool = False


def tokenize_text(encoder: Any, text: str) -> TokenizedText:
    """`encoder` is a `harness.models.encoder.inference.Encoder`."""
    (ids,), (truncated,) = encoder.tokenize([text])
    tokenizer = encoder.tokenizer
    how = {
        "split_special_tokens": True,
        "return_special_tokens_mask": True,
        "return_offsets_mapping": tokenizer.is_fast,
    }
    encoded = tokenizer(text, truncation=True, max_length=encoder.max_tokens, **how)
    places = [at for at, special in enumerate(encoded["special_tokens_mask"]) if not special]
    pieces = [tokenizer.decode([ids[at]]).strip().removeprefix("##") for at in places]
    if not tokenizer.is_fast:  # It does not say where its tokens came from, so each counts as a word.
        return TokenizedText(text, ids, places, pieces, [[at] for at in range(len(places))], pieces, truncated)

    word_of, spans = encoded.word_ids(), [encoded["offset_mapping"][at] for at in places]
    words = [list(word) for _, word in groupby(range(len(places)), key=lambda at: word_of[places[at]])]
    starts, tokens, done = {word[0] for word in words}, [], 0
    for at, (piece, (start, end)) in enumerate(zip(pieces, spans, strict=True)):
        # An unknown token, or some bytes of a character, say nothing by themselves.
        written, done = text[max(start, done) : end].strip(), end
        token = piece if piece.casefold() == written.casefold() else written
        tokens.append(token if at in starts else f"##{token}")
    spellings = [text[spans[word[0]][0] : spans[word[-1]][1]].strip() for word in words]
    return TokenizedText(text[:done] if truncated else text, ids, places, tokens, words, spellings, truncated)


class NotFiniteError(Exception):
    """The encoder answered with something that is not a number."""


@dataclass(frozen=True)
class Subject:
    """The encoder under study."""

    identity: str
    """The hash of all that can change its logits."""
    load: Callable[[], Any]
    """Gives the `harness.models.encoder.inference.Encoder`, loaded on first use."""
    classes: Sequence[int]
    """The task's class for each of its outputs. A model with one logit has two outputs, the first being 0."""
    exact: bool = True
    """Compute in fp32, whatever the precision of its device."""


class Engine:
    """One text, one class, and one asker, whose calls it counts."""

    def __init__(
        self,
        subject: Subject,
        tokenized: TokenizedText,
        target: int,
        cache: Cache,
        before_computing: Callable[[], None] = lambda: None,
    ) -> None:
        self.subject, self.tokenized, self.size = subject, tokenized, len(tokenized.places)
        self.in_class = np.array(subject.classes) == target
        """Which of the model's outputs are the class explained."""
        self.gradients = 0
        self._cache, self._before_computing = cache, before_computing
        self._asked: dict[str, list[float]] = {}

    @property
    def calls(self) -> int:
        """The distinct inputs that it was asked about, even if the cache knew them, and its gradients."""
        return len(self._asked) + GRADIENT * self.gradients

    def masks(self, hidden: Iterable[Iterable[int]]) -> Masks:
        """A mask for each list of token indices."""
        lists = [list(indices) for indices in hidden]
        masks = np.zeros((len(lists), self.size), dtype=bool)
        for mask, indices in zip(masks, lists, strict=True):
            mask[indices] = True
        return masks

    def logits(self, masks: Masks, delete: bool = False) -> Floats:
        """The model's own logits, with the mask token in each hidden token's place, or with it deleted."""
        ids, places = np.array(self.tokenized.ids, dtype="<i4"), np.array(self.tokenized.places, dtype=int)
        mask_id, keys, missing = self.subject.load().tokenizer.mask_token_id, [], {}
        for mask in masks:
            row = ids.copy()
            row[places[mask]] = mask_id
            row = np.delete(row, places[mask]) if delete else row
            keys.append(key := hashlib.sha256(self.subject.identity.encode() + row.tobytes()).hexdigest())
            if key not in self._asked and key not in missing:
                if (known := self._cache.get(key)) is None:
                    missing[key] = row.tolist()
                else:
                    self._asked[key] = known
        self._compute(missing)
        return np.array([self._asked[key] for key in keys]).reshape(len(keys), len(self.in_class))

    def log_odds(self, masks: Masks, delete: bool = False) -> Floats:
        """The logit of the explained class's probability."""
        logits = self.logits(masks, delete)
        inside, outside = (np.logaddexp.reduce(logits[:, side], axis=1) for side in (self.in_class, ~self.in_class))
        return np.asarray(inside - outside)

    def probabilities(self, masks: Masks, delete: bool = False) -> Floats:
        """Of the explained class."""
        return np.asarray(np.exp(-np.logaddexp(0, -self.log_odds(masks, delete))))

    def _compute(self, missing: dict[str, list[int]]) -> None:
        keys, encoder = list(missing), self.subject.load()
        # The last digits depend on which inputs share a pass, and so on what the cache held. A CPU gains little from
        # batches, so there each input goes alone, and has one answer whoever asks first.
        most = 1 if encoder.device.name == "cpu" else None
        for start in range(0, len(keys), _SAVE_EVERY):
            self._before_computing()
            some = keys[start : start + _SAVE_EVERY]
            logits = encoder.logits([missing[key] for key in some], most, exact=self.subject.exact)
            if not logits.isfinite().all():
                raise NotFiniteError
            found = {key: row if len(row) > 1 else [0.0, *row] for key, row in zip(some, logits.tolist(), strict=True)}
            if self._cache.put("prediction", found.items()) < len(found):  # Another process was first: agree with it.
                found = {key: self._cache.get(key) for key in some}
            self._asked |= found


def generator(tokenized: TokenizedText, purpose: str, seed: int = 0) -> np.random.Generator:
    """Random numbers that depend on the text, and not on which texts came before it."""
    return np.random.default_rng([*f"{purpose} {seed}".encode(), *tokenized.ids])
