"""ROUGE F1 by rouge-score, without stemming."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_LATIN = ("LATIN", "MICRO", "MODIFIER", "MASCULINE", "FEMININE", "SUPERSCRIPT", "OHM", "ANGSTROM", "KELVIN", "SCRIPT")


def _script(character: str) -> str:
    return unicodedata.name(character, "").replace("-", " ").partition(" ")[0]


def _is_ordinary(text: str) -> bool:
    """Whether the library's words, of a-z and 0-9, can stand for it. A Greek letter or two is a symbol."""
    if text.isascii():
        return True
    runs = groupby(_script(character) if character.isalpha() else "LATIN" for character in text)
    return all(script in _LATIN or (script == "GREEK" and len(list(run)) < 3) for script, run in runs)


class _AnyScript:
    """Words of any script; where a script has no spaces, each character."""

    def tokenize(self, text: str) -> list[str]:
        return "".join(self._spaced(unicodedata.normalize("NFKC", text).casefold())).split()

    def _spaced(self, text: str) -> Iterator[str]:
        for character in text:
            if unicodedata.category(character)[0] not in "LMN":
                yield " "
            else:
                yield f" {character} " if _script(character) in _UNSPACED else character


@cache
def _scorer(kind: str, standard: bool) -> Any:
    from rouge_score import rouge_scorer, tokenizers

    # Left to choose its tokenizer, the library logs that it did, which sets up logging for the whole process.
    return rouge_scorer.RougeScorer([kind], tokenizer=tokenizers.DefaultTokenizer() if standard else _AnyScript())


def rouge(kind: str, reference: str, candidate: str) -> float:
    both = f"{reference} {candidate}"
    if not any(map(str.isalnum, both)):
        return float(reference.split() == candidate.split())
    standard = _is_ordinary(both) and any(character.isascii() and character.isalnum() for character in both)
    # Rounded, or four words in five would be 0.8000000000000002, which is above a threshold of 0.8.
    return round(float(_scorer(kind, standard).score(reference, candidate)[kind].fmeasure), 14)
