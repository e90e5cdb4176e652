"""Cuts a note into the pieces that are ranked, so that no piece says the opposite of what the note says.

A negation stays with all that it may cover, and a value with what it measures. Such a piece is quoted with its
punctuation, so taking too much costs only room, whereas taking too little could reverse the meaning.
"""

import re
from dataclasses import dataclass, field

from harness.data.word_classes import FORWARD, NEGATION, TOKEN, WORD, class_of

REACH = 60
"""The most words and marks that a negation covers on each side."""

# These run over word classes: see word_classes.py.
_CUE = re.compile(r"[FN]|(?<=\()o(?=\))|(?<=:)o(?=[.l;,]|$)")  # Also a minus sign as an answer.
_STOP = re.compile(r"[.;l]+")
_HEADING = re.compile(r"w?[oj]?[jf]?w?:")  # After a negation: "for the following:".
_WRAP = re.compile(r"(?<=[ovjF,:])(?<![:l]F)l|l(?=[ud])")
_AMOUNT = r"(?:c[jo]?){0,3}[ntd](?:o{0,2}[nt]|[.l]?[ud]|cn)*"
_MEASURED = rf"(?:w[vo]{{0,2}})?w(?:(?::l|[:ov]{{0,2}})(?:{_AMOUNT}|r)|\((?:{_AMOUNT}|o?r)\))"
_VALUE = re.compile(rf"(?:{_MEASURED}|{_AMOUNT})(?:(?<!r)o?w{{1,2}}(?![ntd:]))?(?:[v:]?r)?")
_OPEN_END = re.compile(r"(?:ic|lar|al|ous|ant|sive|ite|evidence)$", re.I)
"""An adjective, mostly, after which a sentence is unlikely to be over."""
_FINDS = {"show", "shows", "showed", "showing", "reveals", "revealed", "demonstrates", "demonstrated", "patient"}


@dataclass
class Pieces:
    terms: list[str] = field(default_factory=list)
    """In the text's order, marks included."""
    words: set[str] = field(default_factory=set)
    """The plain words among them, which may be joined in pairs."""
    whole: set[str] = field(default_factory=set)
    """The negations and values among them."""
    vital: set[str] = field(default_factory=set)
    """Of those, the negations, doses and stages."""


def pieces_of(text: str) -> Pieces:
    tokens: list[str] = TOKEN.findall("\n".join(" ".join(line.split()) for line in text.splitlines()))
    classes = "".join(map(class_of, tokens))
    spans, rest = _negations(tokens, classes), list(classes)
    for start, end in spans:
        rest[start:end] = "*" * (end - start)
    spans += [value.span() for value in _VALUE.finditer("".join(rest))]

    bare = list(map(str.lstrip, tokens))
    pieces, done = Pieces(words={word for word, kind in zip(bare, rest, strict=True) if kind == WORD}), 0
    for start, end in sorted(spans):
        phrase = _quoted(tokens, classes, start, end)
        pieces.terms += bare[done:start]
        pieces.terms.append(phrase)
        pieces.whole.add(phrase)
        if rest[start] == "*" or "d" in classes[start:end] or "t" in classes[start:end]:
            pieces.vital.add(phrase)
        done = max(done, end)
    pieces.terms += bare[done:]
    return pieces


def _quoted(tokens: list[str], classes: str, start: int, end: int) -> str:
    phrase = "".join(tokens[start:end])
    if "l" in classes[start:end]:  # A line break stays only where it may part two statements.
        wraps = {found.start() for found in _WRAP.finditer(classes, start, end)}
        phrase = "".join(" " if at in wraps else tokens[at] for at in range(start, end))
    return phrase.strip()


def _negations(tokens: list[str], classes: str) -> list[tuple[int, int]]:
    """From each negation to its sentence's end, and back to its start unless the negation looks only forward."""
    spans: list[tuple[int, int]] = []
    for cue in (found.start() for found in _CUE.finditer(classes)):
        forward = _looks_forward(tokens, classes, cue)
        start, end = cue if forward else _start(tokens, classes, cue), _end(tokens, classes, cue)
        if forward and spans and spans[-1][1] > cue:
            spans[-1] = (spans[-1][0], cue)
        # Without a limit, a text with no punctuation would become one phrase. Beyond it, the phrases overlap.
        while spans and spans[-1][1] > start and end - spans[-1][0] <= 3 * REACH:
            start = min(start, spans.pop()[0])
        spans.append((start, end))
    return [_trimmed(classes, *span) for span in spans]


def _trimmed(classes: str, start: int, end: int) -> tuple[int, int]:
    own = classes[start:end]
    return end - len(own.lstrip("ovjf.;l,:)*")), start + len(own.rstrip("vjf.;l,:(*"))


def _looks_forward(tokens: list[str], classes: str, cue: int) -> bool:
    """True of "with no invasion"; false of "invasion: no" and "invasion is no longer seen"."""
    if classes[cue] != FORWARD or classes[cue + 1 : cue + 2] not in (WORD, "j"):
        return False
    if tokens[cue + 1].strip().lower() in ("longer", "evidence") and classes[cue + 2 : cue + 3] != "o":
        return False
    return cue > 0 and (classes[cue - 1] in "vj," or tokens[cue - 1].strip().lower() in _FINDS)


def _start(tokens: list[str], classes: str, cue: int) -> int:
    earliest = max(0, cue - REACH)
    stops = reversed(list(_STOP.finditer(classes, earliest, cue)))
    return next((stop.end() for stop in stops if _parts(tokens, classes, *stop.span())), earliest)


def _end(tokens: list[str], classes: str, cue: int) -> int:
    latest = min(len(classes), cue + 1 + REACH)
    answers = classes[cue - 1 : cue] == ":"
    heads_list = _HEADING.match(classes, cue + 1)
    for stop in _STOP.finditer(classes, cue, latest):
        separates = stop[0] in (";", ";l") or (heads_list and stop[0] == "l")
        in_list = separates and not answers and classes[stop.end() : stop.end() + 1] != FORWARD
        if not in_list and _parts(tokens, classes, *stop.span()):
            return stop.start()
    return latest


def _parts(tokens: list[str], classes: str, start: int, end: int) -> bool:
    """Whether these marks end a sentence. Wrapped lines do not, and scanners write a full stop for each of those."""
    if start == 0 or end == len(classes):
        return True
    before, after, marks = classes[start - 1], classes[end], classes[start:end]
    answered = before == FORWARD and start > 1 and (classes[start - 2] in ":l" or tokens[start - 2] == "?")
    last = tokens[start - 1].strip().lower()
    if (before in "ovj,:" and last != "out") or (before == FORWARD and not answered) or last == "not":
        return False
    if after == NEGATION and classes[end + 1 : end + 2] not in ("j", "o"):  # "Invasion. Not identified."
        return False
    if classes[end : end + 2] in ("F", "F.", "Fl", "F;", "(N"):  # "Invasion? No." and "Metastasis. (0/3)"
        return False
    if answered or ";" in marks or "ll" in marks or after == FORWARD:
        return True
    if after in "ov" and tokens[end].strip().isalpha():
        return False
    # A small letter goes on with the sentence, unless the writer uses no capitals at all.
    goes_on = tokens[end].islower() and (marks == "l" or not "".join(tokens[max(0, start - REACH) : start]).islower())
    return not (goes_on or _OPEN_END.search(tokens[start - 1]))
