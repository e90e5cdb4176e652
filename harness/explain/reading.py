"""A text as an encoder read it: its token ids, which of them can be masked, and the words that they spell."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any


@dataclass(frozen=True)
class Reading:
    text: str
    """Up to the cut, if there was one."""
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
    cut: bool = False


def read(encoder: Any, text: str) -> Reading:
    """`encoder` is a `harness.models.encoder.Encoder`."""
    (ids,), (cut,) = encoder.tokenize([text])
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
        return Reading(text, ids, places, pieces, [[at] for at in range(len(places))], pieces, cut)

    word_of, spans = encoded.word_ids(), [encoded["offset_mapping"][at] for at in places]
    words = [list(word) for _, word in groupby(range(len(places)), key=lambda at: word_of[places[at]])]
    starts, tokens, done = {word[0] for word in words}, [], 0
    for at, (piece, (start, end)) in enumerate(zip(pieces, spans, strict=True)):
        # An unknown token, or some bytes of a character, say nothing by themselves.
        written, done = text[max(start, done) : end].strip(), end
        tokens.append("##" * (at not in starts) + (piece if piece.casefold() == written.casefold() else written))
    spellings = [text[spans[word[0]][0] : spans[word[-1]][1]].strip() for word in words]
    return Reading(text[:done] if cut else text, ids, places, tokens, words, spellings, cut)
