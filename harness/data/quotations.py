"""Finds quotations in a document, and reads them out of a cell. A model's own offsets are never used."""

import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import accumulate, pairwise

from harness.core.errors import UnreadableError
from harness.core.field_values import SEPARATOR, as_stated, may_mean_nothing
from harness.data.text import LocatedText, Span, join_columns

Place = tuple[int, int]
_QUOTE_MARKS = "\"'`´‘’‚‛“”„‟«»‹›′″「」"
_DASHES = "-‐‑‒–—−"
_HYPHEN = re.compile(rf"[{_DASHES}](?!\s*\d)")
"""Not a minus sign or a range. A PDF breaks words with these."""
_OMISSION = re.compile(r"[\[(]?(?:(?:\. ?){2,}\.|…)[\])]?|\n\s*\n")
_LEADING = re.compile(r"^(?:[,;:]|\.(?!\d))+")
_MOST_PARTS = 50  # More is a model repeating itself.
_IN_A_NUMBER = re.compile(r"(?<=\d)(?=\.?\d|,\d{3}(?!\d))|(?<=\d\.)(?=\d)|(?<=\d,)(?=\d{3}(?!\d))")
_AFTER_A_NEGATION = re.compile(rf"(?:(?<=\bun)|(?<=\bnon)|(?<=\bnon[{_DASHES}]))(?=[^\W\d])", re.I)
_DISTINCTIVE, _NEAR = 20, 500
"""In characters. A shorter part of a quotation could be anywhere by chance, so it must be near its neighbours."""
_SUPPORT = re.compile(r"\b(quotes?|comment|summary)\s*:", re.I)


@cache
def _folded(character: str) -> str:
    if character in _DASHES:
        return "-"
    ignored = character in _QUOTE_MARKS or character.isspace() or not character.isprintable()
    return "" if ignored else unicodedata.normalize("NFKD", character).casefold().replace(" ", "")


def _fold(text: str) -> list[str]:
    """What each character is compared as."""
    return list(map(_folded, _HYPHEN.sub(" ", text)))


def _needle(words: str) -> str:
    return _LEADING.sub("", "".join(_fold(words))).rstrip(".,;:")


class Document:
    """An item's columns, searched without regard to white space, case, quote marks and hyphens."""

    def __init__(self, fields: Mapping[str, str], columns: Sequence[str]) -> None:
        self.located: LocatedText = join_columns(fields, [name for name in dict.fromkeys(columns) if name in fields])
        self.text = str(self.located)

    @cached_property
    def _index(self) -> tuple[str, list[int]]:
        """The folded text, and where in it each character ends."""
        folded = _fold(self.text)
        return "".join(folded), list(accumulate(map(len, folded)))

    def places(self, words: str) -> Iterator[Place]:
        """Wherever the words occur. "20 patients" is not in "120 patients", nor "blinded" in "unblinded"."""
        (text, ends), needle, at = self._index, _needle(words), -1
        while needle and (at := text.find(needle, at + 1)) >= 0:
            start, end = bisect_right(ends, at), bisect_right(ends, at + len(needle) - 1) + 1
            cuts_a_number = _IN_A_NUMBER.match(self.text, start) or _IN_A_NUMBER.match(self.text, end)
            if not cuts_a_number and not _AFTER_A_NEGATION.match(self.text, start):
                yield start, end + (words.rstrip().endswith(".") and self.text.startswith(".", end))

    def find(self, quotation: str) -> list[Span]:
        """Where a quotation is; nowhere if it is not in the text. Around an ellipsis, its parts must be in order."""
        whole = next(self.places(quotation), None)
        places = [whole] if whole else self._in_order([part for part in _OMISSION.split(quotation) if _needle(part)])
        return [span for place in places for span in self.located.locate(*place)]

    def _in_order(self, parts: Sequence[str]) -> list[Place]:
        """The places of the parts that lie closest together."""
        chains = [[place] for part in parts[:1] for place in self.places(part) if len(parts) <= _MOST_PARTS]
        for before, part in pairwise(parts):
            reach = len(self.text) if min(len(_needle(before)), len(_needle(part))) >= _DISTINCTIVE else _NEAR
            ends, longer = [chain[-1][1] for chain in chains], []
            for place in self.places(part) if chains else ():
                if (at := bisect_right(ends, place[0])) and place[0] - ends[at - 1] <= reach:
                    longer.append([*chains[at - 1], place])
            chains = longer
        return min(chains, key=lambda chain: chain[-1][1] - chain[0][0], default=[])

    def marked(self, cell: str) -> list[list[Span]]:
        """For each piece of evidence that a reviewer marked, by its offsets or its words, every place it may be."""
        marks, listed = [], _json_list(cell)
        for mark in cell.split(SEPARATOR) if listed is None else listed:
            match mark:
                case [int(start), int(end)] if 0 <= start < end <= len(self.text):
                    places = [(start, end)]
                case str() if not _says_something(mark):
                    continue
                case str():
                    places = list(self.places(mark))
                case _:
                    raise UnreadableError(f"{str(mark)[:80]} is not a valid span", "Write [START, END], or words.")
            if not places:
                raise UnreadableError(f"'{str(mark)[:80]}' is not in the text", "Copy the words exactly.")
            marks.append([span for place in places for span in self.located.locate(*place)])
        return marks


def quotations_in(written: str) -> list[str]:
    """One quotation, a JSON list of them, or Cochrane's form: `Quote: "…" and "…" Comment: …`."""
    text = written.strip()
    if (listed := _json_list(text)) is not None and all(isinstance(one, str) for one in listed):
        found = [str(one) for one in listed]
    elif _SUPPORT.match(text):
        parts = _SUPPORT.split(text)[1:]
        quoted = (part for heading, part in zip(parts[::2], parts[1::2], strict=True) if heading[0] in "qQ")
        found = [one for part in quoted for one in _in_marks(part) or [part]]
    else:
        found = _in_marks(text) if re.fullmatch(r'(?:["“][^"“”]+["”](?:[\s.,;]|and)*)+', text) else [text]
    return [one.strip() for one in found if _says_something(one)]


def _in_marks(text: str) -> list[str]:
    """What lies within the outermost double quote marks. A straight one opens if it follows a space or a bracket."""
    found, depth, start = [], 0, 0
    for mark in re.finditer(r'["“”]', text):
        before, after = text[mark.start() - 1 : mark.start()], text[mark.end() : mark.end() + 1]
        if not depth or mark[0] == "“" or (mark[0] == '"' and before in " (" and after.isalnum()):
            depth, start = depth + 1, start if depth else mark.end()
        elif not (depth := depth - 1):
            found.append(text[start : mark.start()])
    return [*found, text[start:]] if depth else found


def _says_something(words: str) -> bool:
    return bool(_needle(words)) and not may_mean_nothing(as_stated(words))


def _json_list(text: str) -> list[object] | None:
    with suppress(ValueError, RecursionError):
        return listed if isinstance(listed := json.loads(text), list) else None
    return None
