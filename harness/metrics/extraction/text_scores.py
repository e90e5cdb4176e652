"""Evaluators that need no model. Each scores a reference and a candidate from 0 to 1."""

import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache, lru_cache, partial
from itertools import groupby
from typing import Any

from harness.core.labels import label_key
from harness.data.quantities import plain, quantities
from harness.metrics.extraction.facts import changes

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_LATIN = ("LATIN", "MICRO", "MODIFIER", "MASCULINE", "FEMININE", "SUPERSCRIPT", "OHM", "ANGSTROM", "KELVIN", "SCRIPT")
PairScore = Callable[[str, str], float]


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
    """ROUGE F1 by rouge-score, without stemming."""
    both = f"{reference} {candidate}"
    if not any(map(str.isalnum, both)):
        return float(reference.split() == candidate.split())
    standard = _is_ordinary(both) and any(character.isascii() and character.isalnum() for character in both)
    # Rounded, or four words in five would be 0.8000000000000002, which is above a threshold of 0.8.
    return round(float(_scorer(kind, standard).score(reference, candidate)[kind].fmeasure), 14)


def exact_match(reference: str, candidate: str) -> float:
    """As labels match, and ignoring a last full stop."""
    return float(label_key(reference.removesuffix(".")) == label_key(candidate.removesuffix(".")))


def numbers_in(text: str) -> set[Decimal]:
    return {quantity.value for quantity in quantities(plain(text))}


def numeric_match(reference: str, candidate: str) -> float:
    """The same numbers by value, with no unit or sign changed. A reference without numbers must match exactly."""
    if not (numbers := numbers_in(reference)):
        return exact_match(reference, candidate)
    return float(numbers == numbers_in(candidate) and set(changes(reference, candidate)) <= {"negation"})


def checked_rouge1(reference: str, candidate: str) -> float:
    return 0.0 if changes(reference, candidate) else PAIR_SCORES["rouge1"](reference, candidate)


def _for_any_pair(score: PairScore) -> PairScore:
    """Two empty texts agree, and one alone does not. Scores are kept, since each is needed by field and overall."""

    @lru_cache(maxsize=2**16)
    def scored(reference: str, candidate: str) -> float:
        reference, candidate = reference.strip(), candidate.strip()
        return score(reference, candidate) if reference and candidate else float(reference == candidate)

    return scored


PAIR_SCORES: dict[str, PairScore] = {
    **{name: _for_any_pair(partial(rouge, name)) for name in ("rouge1", "rouge2", "rougeL")},
    "checked-rouge1": _for_any_pair(checked_rouge1),
    "exact-match": _for_any_pair(exact_match),
    "numeric-match": _for_any_pair(numeric_match),
}
