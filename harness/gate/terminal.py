"""A check, for the terminal."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from harness.core.errors import count
from harness.core.tables import table
from harness.gate import words
from harness.gate.outcome import CardCheck, Check, SystemCheck

_COLOURS = {"pass": "green", "inconclusive": "yellow", "regression": "red", "broken": "red", "+": "green", "-": "red"}
_FLIPS, _DIFF_LINES, _EXCERPT = 5, 60, 60


def view(check: Check) -> Group:
    cards = (part for card in check.cards for part in _card(card, check.against))
    headline = _text(words.headline(check), f"bold {_COLOURS[check.verdict]}")
    return Group(*cards, *(_text(f"- {note}") for note in check.notes), headline)


def _text(text: str, style: str = "") -> Text:
    return Text(words.printable(text), style)


def _card(card: CardCheck, against: str) -> Iterator[RenderableType]:
    yield _text(f"{card.path} against {against}, with {count(card.requests, 'new request')}\n", "bold")
    for name, system in card.systems.items():
        if system.changed:
            yield _text(f"{name}: {words.extent(system)}", f"bold {_COLOURS[system.verdict]}")
            yield from _system(system, card.restricted)
            yield Text()
    yield from (_text(f"- {note}") for note in words.card_notes(card))
    yield Text()


def _system(system: SystemCheck, restricted: bool) -> Iterator[RenderableType]:
    for finding in system.findings:
        yield Text.assemble(_text(f"[{finding.verdict}] ", _COLOURS[finding.verdict]), _text(finding.message))
    yield from map(_text, system.notes)
    if system.diff:
        yield Text()
        yield from (_text(line, _COLOURS.get(line[:1], "dim")) for line in words.diff_lines(system, _DIFF_LINES))
    for heading, flips in words.flip_lists(system, 10 * _FLIPS if restricted else _FLIPS):
        yield Text(f"\n{heading}:")
        if restricted:
            yield _text(", ".join(flip.id for flip in flips))
        else:
            rows = (words.flip_row(flip) for flip in flips)
            yield table(words.FLIP_HEADERS, ([*map(_text, cells), _cut(text)] for *cells, text in rows))


def _cut(text: str) -> Text:
    cut = _text(text)
    cut.truncate(_EXCERPT, overflow="ellipsis")
    return cut
