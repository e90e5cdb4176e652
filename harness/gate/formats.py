"""A check in words: for the terminal, as Markdown for a pull request, and as JUnit XML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rich.console import Group, RenderableType
from rich.text import Text

from harness.core.errors import count, some
from harness.core.markdown import as_plain_markdown
from harness.core.tables import number, table
from harness.core.terminal import escaped
from harness.gate.findings import interval, level, measured, movement
from harness.gate.outcome import CardCheck, Check, Flip, ItemChanges, SystemCheck
from harness.metrics import find_metric

SIGNATURE = "<!-- harness check -->"
"""Opens each file. A bot can find its earlier comment by it."""
METRIC_HEADERS = ("metric", "before", "now", "change", "confidence interval", "margin", "verdict")
FLIP_HEADERS = ("id", "label", "before", "now", "text")
_COLOURS = {"pass": "green", "inconclusive": "yellow", "regression": "red", "broken": "red", "+": "green", "-": "red"}
_EXCERPT = 60  # Characters.
_WAYS_OUT = (
    "Any one of these would settle it. Merge your choice by itself first, because a change cannot alter its own gate."
)
MOST = 60_000
"""Characters. GitHub refuses a comment of more than 65,536."""
# CI servers count a skipped case as a pass, so only a warning is one.
_TAGS = {"regression": "failure", "inconclusive": "failure", "broken": "error"}


def is_own_output(path: Path) -> bool:
    """Whether a file is empty or starts as ours do, and so may be replaced."""
    with path.open("rb") as file:
        start = file.read(100)
    return not start or SIGNATURE.encode() in start


def _headline(check: Check) -> str:
    systems = [(name, system) for card in check.cards for name, system in card.systems.items()]
    changed = sum(system.changed for _, system in systems)
    worst = [(name, system) for name, system in systems if system.verdict == check.verdict]
    outcome = {
        "pass": f"{count(changed, 'changed system')} met the gate." if changed else "no checked system changed.",
        "regression": f"{count(len(worst), 'system')} failed the gate.",
        "inconclusive": f"{count(len(worst), 'system')} could be neither passed nor failed.",
        "broken": f"{count(len(worst), 'system')} did not finish, so there is no verdict.",
    }[check.verdict]
    changes = [
        f"{find_metric(metric).heading} of {name} {movement(test)}. "
        for name, system in worst
        for metric, test in system.metrics.items()
        if test.difference is not None and test.verdict == check.verdict
    ]
    warning = " The gate lets that through with a warning." if check.passed and check.verdict != "pass" else ""
    return f"{check.verdict.capitalize()}: {''.join(changes[:1])}{outcome}{warning}"


def _about_items(items: ItemChanges | None) -> list[str]:
    edits = [f"{len(ids):,} {how} ({some(ids, 20)})" for how, ids in items or () if ids]
    decided = "The baseline's items decide this check, and the new ones take effect once merged."
    return [f"The change edits the test items: {'; '.join(edits)}. {decided}"] if edits else []


def _system_notes(system: SystemCheck) -> list[str]:
    lead = "On the probabilities, which show more than labels do, but do not decide the verdict:"
    tests = [measured(name, test) for name, test in system.probabilities.items()]
    return [" ".join([lead, *tests]), *system.notes] if tests else system.notes


def _ways_out(system: SystemCheck) -> Iterator[str]:
    """As plain text."""
    if system.ways_out:
        yield _WAYS_OUT
    for at, way in enumerate(system.ways_out, 1):
        yield f"{at}. {way.text}"
        yield from (f"     {line}" for line in way.lines.splitlines())


def _extent(system: SystemCheck) -> str:
    """The verdict, and what it rests on."""
    items = f" on {count(system.n, 'item')}" if system.n else ""
    return f"{system.verdict}{items}{', stopped early' if system.stopped_early else ''}"


def _card_notes(card: CardCheck) -> list[str]:
    """All that is said of a card, other than of its changed systems."""
    same = {name: system for name, system in card.systems.items() if not system.changed}
    notes = [f"{name}: {note}" for name, system in same.items() for note in system.notes]
    if alike := [name for name, system in same.items() if system.n]:
        notes.insert(
            0, f"These were run in case they read a changed file, and gave the same answers: {', '.join(alike)}."
        )
    if skipped := [name for name in same if name not in alike]:
        notes.insert(0, f"Unchanged, so not run: {', '.join(skipped)}.")
    tested = map(find_metric, dict.fromkeys(name for system in card.systems.values() for name in system.metrics))
    return [
        *_about_items(card.items),
        *notes,
        *card.notes,
        *(f"{metric.heading}: {metric.explanation}" for metric in tested),
    ]


def _metric_rows(system: SystemCheck) -> list[list[str]]:
    return [
        [
            find_metric(name).heading,
            number(test.baseline),
            number(test.candidate),
            number(test.difference, "+"),
            f"{interval(test)} ({level(test)})" if test.level else "n/a",
            f"{test.margin:g}",
            test.verdict,
        ]
        for name, test in system.metrics.items()
    ]


def _flip_lists(system: SystemCheck, most: int) -> list[tuple[str, Sequence[Flip]]]:
    """A heading and the first few items, for each way that items flipped."""
    return [
        (f"{count(len(flips), 'item')} got {way}{f'; the first {most}' if len(flips) > most else ''}", flips[:most])
        for way, flips in (("worse", system.worse), ("better", system.better))
        if flips
    ]


def _flip_row(flip: Flip) -> list[str]:
    if flip.id is None:
        return [f"row {flip.row}"]
    return [cell or "" for cell in (flip.id, flip.gold, flip.baseline, flip.candidate, flip.text)]


def _diff_lines(system: SystemCheck, most: int) -> list[str]:
    lines = escaped(system.diff).splitlines()
    return lines if len(lines) <= most else [*lines[:most], f"… and {count(len(lines) - most, 'more line')}"]


def view(check: Check) -> Group:
    cards = (part for card in check.cards for part in _card_view(card, check.against))
    verdict = Text(_headline(check), f"bold {_COLOURS[check.verdict]}")
    return Group(*cards, *(Text(f"- {note}") for note in check.notes), verdict)


def _card_view(card: CardCheck, against: str) -> Iterator[RenderableType]:
    yield Text(f"{card.path} against {against}, with {count(card.requests, 'new request')}\n", "bold")
    for name, system in card.systems.items():
        if system.changed:
            yield Text(f"{name}: {_extent(system)}", f"bold {_COLOURS[system.verdict]}")
            yield from _system_view(system)
            yield Text()
    yield from (Text(f"- {note}") for note in _card_notes(card))
    yield Text()


def _system_view(system: SystemCheck) -> Iterator[RenderableType]:
    for finding in system.findings:
        yield Text.assemble(Text(f"[{finding.verdict}] ", _COLOURS[finding.verdict]), Text(finding.message))
    yield from map(Text, (*_system_notes(system), *_ways_out(system)))
    if system.diff:
        yield Text()
        yield from (Text(line, _COLOURS.get(line[:1], "dim")) for line in _diff_lines(system, 60))
    by_row = any(flip.id is None for flip in (*system.worse, *system.better))
    for heading, flips in _flip_lists(system, 50 if by_row else 5):
        yield Text(f"\n{heading}:")
        rows = [_flip_row(flip) for flip in flips]
        if by_row:
            yield Text(", ".join(row for (row,) in rows))
        else:
            yield table(FLIP_HEADERS, ([*cells, _truncated(text)] for *cells, text in rows))


def _truncated(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT - 1]}…"


def as_markdown(check: Check) -> str:
    """Lists of items, and then diffs, are shortened until it fits in a comment."""
    for flips, lines in ((25, 200), (5, 200), (5, 20), (1, 0)):
        cards = (block for card in check.cards for block in _card_blocks(card, check.against, flips, lines))
        blocks = [SIGNATURE, f"## {_plain(_headline(check))}", *cards, _bullets(check.notes)]
        page = "\n\n".join(filter(None, blocks)) + "\n"
        if len(page) <= MOST:
            break
    return page


def _plain(text: str) -> str:
    return as_plain_markdown(escaped(text))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_plain(line)}" for line in lines)


def _markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *([*map(_plain, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _card_blocks(card: CardCheck, against: str, flips: int, lines: int) -> Iterator[str]:
    yield f"### {_plain(card.path)} against {_plain(against)}"
    for name, system in card.systems.items():
        if system.changed:
            yield f"#### {_plain(name)}: {_extent(system)}"
            yield from _system_blocks(system, flips, lines)
    yield _bullets(_card_notes(card))


def _system_blocks(system: SystemCheck, most_flips: int, most_lines: int) -> Iterator[str]:
    if system.metrics:
        yield _markdown_table(METRIC_HEADERS, _metric_rows(system))
    yield "\n".join(f"- **{finding.verdict}**: {_plain(finding.message)}" for finding in system.findings)
    yield from map(_plain, _system_notes(system))
    if system.ways_out:
        yield _WAYS_OUT
    for at, way in enumerate(system.ways_out, 1):
        yield f"{at}. {_plain(way.text)}"
        yield "\n".join(f"       {line}" for line in escaped(way.lines).splitlines())
    if system.diff:
        text = "\n".join(_diff_lines(system, most_lines))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        yield f"{fence}diff\n{text}\n{fence}"
    for heading, flips in _flip_lists(system, most_flips):
        table = _markdown_table(["item"] if flips[0].id is None else FLIP_HEADERS, map(_flip_row, flips))
        yield f"<details><summary>{heading}</summary>\n\n{table}\n\n</details>"


def as_junit(check: Check) -> str:
    """A suite for each card, and a case for each rule of each system."""
    root = Element("testsuites", name="harness check")
    for card in check.cards:
        suite = SubElement(root, "testsuite", name=escaped(card.path))
        for name, system in card.systems.items():
            # By path, since cards can share a name and GitLab keeps only the first of two cases that do.
            owner = escaped(f"{card.path}: {name}")
            for finding in system.findings:
                case = SubElement(suite, "testcase", classname=owner, name=escaped(finding.rule))
                message = escaped(finding.message)
                if tag := "skipped" if finding.warning else _TAGS.get(finding.verdict):
                    SubElement(case, tag, type=finding.verdict, message=message).text = _details(message, system)
                else:
                    SubElement(case, "system-out").text = message
        SubElement(suite, "system-out").text = escaped("\n".join(_card_notes(card)))
    if not check.cards:  # Jenkins fails a build whose report has no case.
        suite = SubElement(root, "testsuite", name="harness check")
        case = SubElement(suite, "testcase", classname="harness check", name="no card is affected")
        SubElement(case, "system-out").text = escaped("\n".join(check.notes))
    for counted in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            counted.set(name, str(len(counted.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{SIGNATURE}\n{tostring(root, encoding="unicode")}\n'


def _details(message: str, system: SystemCheck) -> str:
    flipped = (
        "\n".join([f"{heading}:", *(" | ".join(_flip_row(flip)) for flip in flips)])
        for heading, flips in _flip_lists(system, 200)
    )
    return escaped(
        "\n\n".join(
            filter(None, [message, *_system_notes(system), "\n".join(_ways_out(system)), system.diff, *flipped])
        )
    )
