"""What the item browser reads: small columns to filter by, and texts in blocks that it parses only when asked."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import IO, Any

from markupsafe import Markup

from harness.core.items import Item, Output
from harness.core.labels import POSITIVE, Choice, Question, Value
from harness.core.result import SystemResult
from harness.metrics.answers import is_right
from harness.scoring.folder import ITEMS, OUTPUTS, PROMPTS, RunFolder
from harness.scoring.score import Gold, GoldItem
from harness.stats.answers import UNREADABLE
from harness.systems.llm.forms import implied_verdict
from harness.systems.settings.distil import Distil
from harness.systems.settings.reading import Reader, Sections
from harness.web import json_script

ROOM = 200_000_000
"""About how many bytes of documents, prompts and replies a page may hold and still open."""
BLOCK = 100
"""Rows in a block."""
_NO_LABEL = {"failed": UNREADABLE - 1}  # FAILED in report.js.
_SHORTEST = 300
_LIKELIEST = 3
_LEFT_OUT = {"item", "status", "label", "repeat", "call"}


@dataclass(frozen=True)
class Items:
    """In the order of items.jsonl."""

    rows: list[GoldItem]
    slices: dict[str, list[str]]
    gold: Gold

    def columns(self) -> dict[str, Any]:
        number = {name: at for at, name in enumerate(self.gold.classes)}
        return {
            "ids": [one.id for one in self.rows],
            "gold": [number.get(one.gold) for one in self.rows],
            "block": BLOCK,
        }


class Documents:
    """Reads each of a run's files once, and holds no more than a block of its text at a time."""

    def __init__(self, run: RunFolder, spool: IO[str]) -> None:
        self._run, self._spool, self._result = run, spool, run.result
        self._number = {name: at for at, name in enumerate(run.result.classes)}
        self._place: dict[str, int] = {}
        self._gold: list[GoldItem] = []
        self._shares = _shares(run)
        self.shortened = False

    def add_items(self) -> Items:
        result = self._result
        gold, asked = self._gold, result.task.named
        slices: dict[str, list[str]] = {column: [] for column in result.dataset.get("slices", ())}
        readers = {
            name: reader
            for name, system in result.systems.items()
            if f"{name}/{PROMPTS}" in result.files and (reader := _reader(system, result.dataset["text"]))
        }

        def rows() -> Iterator[dict[str, Any]]:
            for row in self._run.rows(ITEMS):
                gold.append(GoldItem.read(row))
                for column, values in slices.items():
                    values.append(row["slices"][column])
                row = {name: value for name, value in row.items() if name not in ("id", "gold", "folds")}
                if "answers" in row:
                    row["answers"] = {name: shown(asked[name], one) for name, one in row["answers"].items()}
                if ITEMS in self._shares:  # Offsets do not hold in a text that is shortened.
                    row["lengths"] = {column: len(text) for column, text in row["fields"].items()}
                if readers:
                    row["read"] = {name: read(row["fields"]) for name, read in readers.items()}
                yield row

        self._add(ITEMS, rows())
        self._place = {one.id: at for at, one in enumerate(gold)}
        return Items(gold, slices, Gold.stored(gold, result))

    def add_outputs(self, name: str) -> tuple[list[Output], dict[str, Any]]:
        """A system's outputs without their text; and by output, its item and answer, and which ones stand out."""
        outputs: list[Output] = []
        columns: dict[str, Any] = {"item": [], "said": [], "flagged": [], "contradicts": [], "replies": False}
        gives = self._result.systems[name].gives

        def rows() -> Iterator[dict[str, Any]]:
            for at, (output, row) in enumerate(self._run.stored_outputs(name)):
                status, repeat = output.status, output.repeat
                row = {key: value for key, value in row.items() if key not in _LEFT_OUT}
                columns["item"].append(self._place[output.item])
                columns["said"].append(
                    self._number.get(output.label or "", 0) if status == "ok" else _NO_LABEL.get(status, UNREADABLE)
                )
                if gives == "label":
                    output.details, output.reason = {}, None
                elif gives == "answers":
                    gold = self._gold[self._place[output.item]].answers
                    row |= _answers_for_reading(output, self._result.questions, gold)
                else:
                    row |= _for_reading(output)
                outputs.append(output)
                if "flags" in row:
                    columns["flagged"].append(at)
                if "reply" in row or "reply" in row.get("details", ()):
                    columns["replies"] = True
                if "details" in row and _contradicts(row["details"]):
                    columns["contradicts"].append(at)
                if output.scores:
                    row["scores"] = heapq.nlargest(_LIKELIEST, output.scores.items(), key=itemgetter(1))
                if repeat:
                    row["repeat"] = repeat
                if status != "ok":
                    row["status"] = status
                yield row

        self._add(f"{name}/{OUTPUTS}", rows())
        if (prompts := f"{name}/{PROMPTS}") in self._result.files:
            self._add(prompts, self._run.rows(prompts))
        return outputs, columns

    def blocks(self) -> Iterator[Markup]:
        self._spool.seek(0)
        return map(Markup, self._spool)

    def _add(self, file: str, rows: Iterable[Any]) -> None:
        if file in self._shares:
            with (self._run.path / file).open("rb") as lines:
                most = max(_SHORTEST, self._shares[file] // sum(1 for _ in lines))
            rows = (self._shorten(row, most, file) for row in rows)
        rows, at = iter(rows), 0
        while block := list(islice(rows, BLOCK)):
            self._spool.write(f"{json_script(block, f'{file}:{at}')}\n")
            at += 1

    def _shorten(self, value: Any, most: int, file: str) -> Any:
        """Each long text keeps its start and its end, where a reply's verdict is."""
        if isinstance(value, dict):
            return {key: self._shorten(each, most, file) for key, each in value.items()}
        if isinstance(value, list):
            return [self._shorten(each, most, file) for each in value]
        if not isinstance(value, str) or len(value) <= most:
            return value
        self.shortened, half = True, most // 2
        return f"{value[:half]}\n[{len(value) - 2 * half:,} characters left out here are in {file}]\n{value[-half:]}"


def _reader(system: SystemResult, columns: list[str]) -> Callable[[Mapping[str, str]], str] | None:
    """What an LLM system read of an item, if that is not its columns as they are."""
    about = system.about
    sections, distil = about.sections and Sections(**about.sections), about.distil and Distil(**about.distil)
    queries = system.provenance.get("passages", {}).get("queries", {})
    reader = Reader(about.input or columns, sections or None, about.passages, queries, distil or None)
    return (lambda fields: reader.text(Item("", "", fields))) if sections or about.passages or distil else None


def shown(question: Question, value: Value) -> str:
    if isinstance(question, Choice) and question.binary:
        return "yes" if value == POSITIVE else "no"
    return question.show(value)


def _answers_for_reading(output: Output, questions: Sequence[Question], gold: Mapping[str, Value]) -> dict[str, Any]:
    """An output's answers as the page shows them. `right` is None where there is no gold, or no answer yet."""
    answers = {}
    for question in questions:
        answer, judged = output.answer(question.name), question.name in gold and output.status != "failed"
        answers[question.name] = {
            "said": shown(question, answer.value) if answer.status == "ok" else None,
            "right": is_right(question, gold[question.name], answer) if judged else None,
            "fault": None if answer.status == "ok" else ": ".join(filter(None, (answer.status, answer.reason))),
            "rationale": answer.rationale,
        }
    return {"answers": answers}


def _for_reading(output: Output) -> dict[str, Any]:
    """Without the masking curves, which the page shows only as means."""
    measures = {name: value for name, value in output.measures.items() if name != "masking"}
    shown = {"measures": measures, "explained": output.label, "whole": output.measures.get("masking", {}).get("whole")}
    return shown | {"attributions": output.attributions and [float(f"{value:.3g}") for value in output.attributions]}


def _shares(run: RunFolder) -> dict[str, int]:
    """The bytes allowed to each file that does not fit whole. The smaller files take what they need first."""
    sizes = {name: path.stat().st_size for name in run.result.files if (path := run.path / name).is_file()}
    shares, left = {}, ROOM
    for at, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        if sizes[name] > (share := left // (len(sizes) - at)):
            shares[name] = share
        left -= min(share, sizes[name])
    return shares


def _contradicts(details: Mapping[str, Any]) -> bool:
    return "verdict" in details and implied_verdict(details["ratings"]) not in (None, details["verdict"])
