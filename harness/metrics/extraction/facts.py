"""What word overlap misses: a changed number, unit, sign or negation.

A change is a conflict between two texts. What one of them merely leaves out is for the overlap to count.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import takewhile

from harness.data.quantities import TIMES, plain, quantities, without_numbers

_CODE = re.compile(r"(?<![a-z])([a-z]{1,20})(\d+(?:[a-d]\b)?)")  # T2, N1a and HER2; "pT2N1" holds two.
_GREEK = {unicodedata.name(letter).split()[-1].lower(): letter for letter in "αβγδεκ"}
_ORDINAL = "(?:first|second|third|fourth)"
_ONE_OF = {
    "letter": re.compile("[αβγδεκ]"),
    "rank": re.compile(rf"\b{_ORDINAL}(?=(?:-?(?:/| or | and ){_ORDINAL})?[- ](?:line|degree|trimester|generation))"),
    "substage": re.compile(r"(?<=\b\d)[abc]\b"),
}
_TIMES_OVER = {"once": 1, "twice": 2, "thrice": 3}
_A_DAY = {"qd": 1, "bid": 2, "tid": 3, "qid": 4}
_PERIODS = {"hourly": "h", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annually": "year"}
_PER = re.compile(r"(?:/ ?|\b(?:per|a|every|each) )(hour|day|week|month|year|hr?|d|wk)\b")
_CLAUSE = re.compile(r"[;,] | (?:and|or|plus|vs\.?|versus|then) ")
_SIGNED = re.compile(
    r"\b([a-z]\w{0,40})\)?(?: ?\(([+-])\)|(\+|-(?=$|[,;.)/]| (?!and |or |to )))|(?: is| are| was| were|:)?[ -](pos|neg)"
    r"(?:itive|ative)\b)"
)
_POLE = re.compile(r"\b(pos)itive|\b(neg)ative|^([+-])(?:ve)?$")
_TOKEN = re.compile(r"[^\W_]+|[,;:.()]")
_BEFORE = {"no", "not", "without", "never", "neither", "nor", "none", "absence", "lack", "denies", "denied"}
_AFTER = {"absent", "free", "none"}
_STOPS = {*",;:.()", "but", "and", "with", "who", "which", "however", "although", "versus", "vs", "than"}
_VERBS = {"is", "are", "was", "were", "has", "have", "had", "do", "does", "did", "be", "been", "can", "could"}
_FILLER = {*_VERBS, *_BEFORE, *_AFTER, "of", "or", "for", "the", "a", "an", "any", "in", "to", "evidence", "history"}
_PREFIXED = re.compile(r"(?:un|non)(\w{4,})|in(\w{2,}(?:able|ible|ive|cant))")


def changes(reference: str, candidate: str) -> list[str]:
    """Which of number, unit, sign and negation the candidate changes."""
    first, second = plain(reference), plain(candidate)
    return [] if first == second else [name for name, changed in _CHECKS.items() if changed(first, second)]


def _replaced(first: Iterable[tuple[Hashable, Hashable]], second: Iterable[tuple[Hashable, Hashable]]) -> bool:
    """Whether under some key each side has a value that the other lacks."""
    ours, theirs = set(first), set(second)
    return bool({key for key, _ in ours - theirs} & {key for key, _ in theirs - ours})


def _numbers(text: str) -> Iterator[tuple[Hashable, Hashable]]:
    for quantity in quantities(text):
        yield from ((key, quantity.size) for key in ("", quantity.unit[:1]) if key != ())
    for clause in _CLAUSE.split(text):  # An amount belongs to the words beside it, such as its drug's name.
        words = _content(filter(str.isalpha, _TOKEN.findall(clause)))
        yield from (((word, one.unit[0]), one.size) for one in quantities(clause) if one.unit for word in words)
    yield from _schedule(text)
    yield from _CODE.findall(text)
    text = re.sub(rf"\b({'|'.join(_GREEK)})\b", lambda name: _GREEK[name[0]], text)
    yield from ((name, word) for name, pattern in _ONE_OF.items() for word in pattern.findall(text))


def _schedule(text: str) -> Iterator[tuple[Hashable, Hashable]]:
    """How many times, and in what period, however that is written."""
    words = _TOKEN.findall(text)
    yield from (("times", times) for word in words if (times := _TIMES_OVER.get(word) or _A_DAY.get(word)))
    yield from (("times", int(times)) for times in re.findall(r"\b(\d{1,2}) times\b", text))
    yield from (("period", _PERIODS.get(word, "day")) for word in words if word in _PERIODS or word in _A_DAY)
    yield from (("period", TIMES[word]) for word in _PER.findall(text))


def _number(first: str, second: str) -> bool:
    frame = without_numbers(first)
    # The same words around other numbers: two arms' figures may have changed places. A bare list has no order.
    in_place = frame == without_numbers(second) and bool(frame.replace("and", "").strip("#;, "))
    moved = in_place and [one.size for one in quantities(first)] != [one.size for one in quantities(second)]
    return moved or _replaced(_numbers(first), _numbers(second))


def _unit(first: str, second: str) -> bool:
    def parts(text: str) -> Iterator[tuple[Hashable, Hashable]]:
        """Leaving out "per day" is no change, but leaving out "per kg" is."""
        for size, _, _, unit in quantities(text):
            if unit:
                yield (size, "of"), (unit[0], *(part for part in unit[1:] if part not in TIMES))
                yield from (((size, "per"), part) for part in unit[1:] if part in TIMES)

    return _replaced(parts(first), parts(second))


def _signs(text: str) -> Iterator[tuple[Hashable, Hashable]]:
    for quantity in quantities(text):
        yield quantity.size, (quantity.negative, quantity.comparator)
    for word, *marks in _SIGNED.findall(text):
        yield word, "".join(marks) in ("+", "pos")
    for marks in _POLE.findall(text):
        yield "", "".join(marks) in ("+", "pos")


def _sign(first: str, second: str) -> bool:
    return _replaced(_signs(first), _signs(second))


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|is|e|s)$", "", word)


def _content(words: Iterable[str]) -> set[str]:
    return {_stem(word) for word in words if word not in _FILLER}


def _denials(words: list[str]) -> Iterator[set[str]]:
    """The words that each negation covers."""

    def clause(some: Iterable[str]) -> list[str]:
        return list(takewhile(lambda word: word not in _STOPS, some))

    for at, word in enumerate(words):
        before, after = words[max(0, at - 8) : at][::-1], clause(words[at + 1 : at + 9])
        if word in ("free", "negative") and after[:1] in (["of"], ["from"], ["for"]):
            yield _content(after)
        elif word == "non":
            yield _content(after[:1])
        elif word == "free":
            yield _content(clause(before)[:1])
        elif word in _BEFORE | _AFTER:
            # "Metastasis was not found" and "metastasis: absent" deny what comes before.
            backwards = not after or (word in ("not", "absent") and bool(set(before[:1]) & _VERBS))
            earlier = clause(before[1:] if before[:1] == [":"] else before)
            yield _content(after + earlier if backwards else after)
        elif prefixed := _PREFIXED.fullmatch(word):
            yield _content([prefixed[1] or prefixed[2]])


def _wholly_denied(words: list[str]) -> list[set[str]]:
    """Without the words that the same text also states, as in "responders and non-responders"."""
    denials, stated = list(_denials(words)), Counter(map(_stem, words))
    stated.subtract(word for covered in denials for word in covered)
    return [{word for word in covered if stated[word] <= 0} for covered in denials]


def _negation(first: str, second: str) -> bool:
    sides = [_TOKEN.findall(re.sub(r"n't\b|(?<=\bcan)not\b", " not", text)) for text in (first, second)]
    denials = list(map(_wholly_denied, sides))
    disputed = 0
    for own, others, words in zip(denials, denials[::-1], sides[::-1], strict=True):
        # "Node-negative" agrees with "no nodes", but whether it conflicts with anything is a matter of sign.
        negative = (word for word, *marks in _SIGNED.findall(" ".join(words)) if "neg" in marks)
        denied, said = _content(negative).union(*others), _content(words)
        if any(covered & said and not covered & denied for covered in own):
            return True
        disputed += any(covered & said - denied for covered in own)
    # Each denies something that the other states, as when the same words are denied of two different organs.
    return disputed == 2


_CHECKS: dict[str, Callable[[str, str], bool]] = {
    "number": _number,
    "unit": _unit,
    "sign": _sign,
    "negation": _negation,
}
