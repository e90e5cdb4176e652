"""What a system reads of an item: the `input`, `sections` and `passages` settings, and then any `distil`."""

import heapq
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator

from harness.core.cache import Cache
from harness.core.items import Item, Shape
from harness.core.labels import Question, Task
from harness.core.questions import Classes, Rows
from harness.core.settings import Settings, Texts
from harness.data.rows import join_text
from harness.data.text import LocatedText, join_columns
from harness.models.runtime import Runtime
from harness.systems.settings.distil import Distil, cached
from harness.systems.settings.too_long import Window

USUAL_HEADINGS = (
    "addendum", "amendment", "clinical data", "clinical diagnosis", "clinical history", "clinical information",
    "comment", "comments", "comparison", "conclusion", "diagnosis", "final diagnosis", "findings",
    "frozen section diagnosis", "gross", "gross description", "gross examination", "history", "impression",
    "indication", "intraoperative consultation", "macroscopic description", "microscopic", "microscopic description",
    "microscopic examination", "patient history", "post-operative diagnosis", "pre-operative diagnosis",
    "specimen description", "specimens submitted", "summary of sections", "synoptic report", "technique",
)  # fmt: skip
"""Those of pathology and radiology reports. A list, because "Tumor size:" looks like a heading and is not one."""


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\s:.-]+", heading.lower())


def _have_words(headings: list[str]) -> list[str]:
    if not all(map(_words, headings)):
        raise ValueError("a heading is blank. Write its words, such as final diagnosis.")
    return headings


Headings = Annotated[Texts, AfterValidator(_have_words)]


class Sections(Settings):
    keep: Headings
    """The headings of the sections to read. Case is ignored."""
    others: Headings | None = None
    """The report's other headings, each of which ends a section. Default: the usual ones in pathology and radiology."""
    missing: Literal["empty", "whole"] = "empty"
    """What is read of a report with none of those sections: nothing, which the result counts, or all of it."""

    def select(self, report: LocatedText) -> LocatedText:
        """The chosen sections with their headings, in the report's order."""
        text = str(report)
        found = list(_headings(tuple(self.keep), tuple(self.others or USUAL_HEADINGS)).finditer(text))
        ends = [*(heading.start() for heading in found[1:]), len(text)]
        kept = []
        for heading, end in zip(found, ends, strict=False):
            if heading["keep"]:
                start = heading.start("keep")
                kept.append(report.slice(start, start + len(text[start:end].rstrip())))
        return report if not kept and self.missing == "whole" else LocatedText.join("\n", kept)


@lru_cache
def _headings(keep: tuple[str, ...], others: tuple[str, ...]) -> re.Pattern[str]:
    """A heading starts a line or a sentence and ends at a colon, a full stop or the line's end.

    Sentences count because OCR often turns each line break into a full stop.
    """

    def any_of(headings: tuple[str, ...]) -> str:
        return "|".join(r"[\s.-]{0,3}".join(map(re.escape, _words(heading))) for heading in headings)

    start = r"(?:^[ \t]*|(?<=[.:] )|(?<=[.:]  ))"
    return re.compile(rf"{start}(?:(?P<keep>{any_of(keep)})|{any_of(others)})(?=[ \t]*(?:[:.]|$))", re.I | re.M)


Queries = Mapping[str, str]
"""The words to look for, by the name of the question. That of `dataset.label` has the empty name."""
UNMATCHED = "unmatched"


def queries_for(gives: Shape, task: Task, question: str | None, definitions: Mapping[str, str]) -> Queries:
    """From a card's `question` and `definitions`, for a system whose outputs hold `gives`."""
    if task.several:
        return {name: _words_of(one) for name, one in task.named.items()}
    if gives == "fields":
        return {name: f"{name} {definitions.get(name, '')}".strip() for name in task.fields}
    return {"": " ".join([question or "", *definitions.values()]).strip()}


def _words_of(question: Question) -> str:
    """Classes such as "low" and "high" would match anything, but those of several are what the text is about."""
    parts = [question.ask or question.name, *question.definitions.values()]
    if isinstance(question, Classes):
        parts += question.classes
    if isinstance(question, Rows):
        parts += map(_words_of, question.columns)
    return " ".join(parts)


@dataclass(frozen=True)
class Passages:
    """Those chosen from one text."""

    source: LocatedText
    places: Mapping[str, list[list[int]]]
    """For each question, the start and end of its passages, best first."""
    whole: bool
    """The text has no more passages than were asked for."""
    matched: bool
    """Every question shares a word with some passage."""

    @classmethod
    def choose(cls, source: LocatedText, queries: Queries, most: int, cache: Cache | None = None) -> Self:
        """A tie goes to the earlier passage."""
        from harness.data.passages import VERSION, bm25, sentences

        text = str(source)

        def rank() -> tuple[dict[str, list[list[int]]], bool, bool]:
            spans = list(sentences(text))
            scores = dict(zip(queries, bm25((text[start:end] for start, end in spans), queries.values()), strict=True))
            best = {name: heapq.nlargest(most, range(len(own)), own.__getitem__) for name, own in scores.items()}
            places = {name: [list(spans[at]) for at in own] for name, own in best.items()}
            return places, len(spans) <= most, all(map(any, scores.values()))

        return cls(source, *cached(cache, ["passages", VERSION, dict(queries), most, text], rank))

    def text(self, question: str | None = None) -> str:
        """One question's passages, or those of all, in the text's order and with a blank line between them."""
        text, chosen = str(self.source), self.places.values() if question is None else [self.places[question]]
        if self.whole:
            return text
        return "\n\n".join(text[start:end] for start, end in sorted({tuple(place) for own in chosen for place in own}))

    @property
    def evidence(self) -> dict[str, list[list[Any]]]:
        locate = self.source.locate
        return {name: [list(span) for place in own for span in locate(*place)] for name, own in self.places.items()}

    @property
    def flags(self) -> list[str]:
        return [] if self.matched or self.whole else [UNMATCHED]


@dataclass(frozen=True)
class Reader:
    """Joins an item's columns, keeps the chosen sections, then the best passages of those, and distils the rest."""

    columns: Sequence[str]
    sections: Sections | None
    passages: int | None
    queries: Queries
    distil: Distil | None
    window: Window | None = None
    runtime: Runtime | None = None

    def read(self, item: Item) -> tuple[Item, Passages | None]:
        """The item as a system gets it, and the passages that were chosen for that."""
        if self.passages and self.queries:
            cache = self.runtime.cache if self.runtime else None
            chosen = Passages.choose(self._located(item), self.queries, self.passages, cache)
            apart = {name: self._distilled(chosen.text(name)) for name in self.queries if len(self.queries) > 1}
            return replace(item, text=self._distilled(chosen.text()), passages=apart), chosen
        text = self._distilled(str(self._located(item)) if self.sections else join_text(item.fields, self.columns))
        return item if text == item.text and not item.passages else replace(item, text=text, passages={}), None

    def text(self, item: Item) -> str:
        return self.read(item)[0].text

    def _located(self, item: Item) -> LocatedText:
        text = join_columns(item.fields, self.columns)
        return self.sections.select(text) if self.sections else text

    def _distilled(self, text: str) -> str:
        return self.distil.apply(text, self.runtime, self.window) if self.distil else text
