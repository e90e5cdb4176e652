"""Metrics of extracted fields and of written explanations.

What an empty or unreadable answer counts as is settled here, for every evaluator.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from harness.core.errors import suggest
from harness.core.field_values import as_stated, may_mean_nothing
from harness.core.items import Output, Shape
from harness.metrics.extraction.facts import changes
from harness.metrics.extraction.text_scores import PAIR_SCORES, numbers_in
from harness.metrics.means import MeanMetric

_MEASURED = ("bertscore", "judge")


class _Answer(NamedTuple):
    field: str
    gold: str
    given: str | None
    """None in an unreadable output."""


def _answers(output: Output, gold: dict[str, str]) -> Iterator[_Answer]:
    for field, written in gold.items():
        wanted, given = as_stated(written), as_stated((output.fields or {}).get(field))
        given = "" if not wanted and may_mean_nothing(given) else given
        yield _Answer(field, wanted, given if output.status == "ok" else None)


def _threshold(setting: str, example: str) -> float:
    if not re.fullmatch(r"0|0?\.[0-9]+", setting):
        raise ValueError(f"a score must be above the threshold, so give one from 0 to below 1, as in {example}.")
    return float(setting)


@dataclass(frozen=True, kw_only=True)
class FieldScore(MeanMetric):
    """An evaluator's score; with a threshold, the share of answers above it.

    A field that is missed, or reported where the gold has none, scores 0. One that is rightly left empty is not
    counted, or an extractor that returns nothing would score as high as fields are rare.
    """

    reads: Shape = "fields"
    evaluator: str
    threshold: float | None = None
    undefined: str = "undefined: neither the gold nor the system states it for any item."

    def at(self, setting: str) -> Self:
        meaning = f"The share of answers whose {self.title} is above {setting}."
        return replace(self, meaning=meaning, threshold=_threshold(setting, f"{self.evaluator}@0.8"))

    def counts(self, answer: _Answer) -> bool:
        return bool(answer.gold) or answer.given != ""

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        return [self.term(answer, output) for answer in _answers(output, gold) if self.counts(answer)]

    def term(self, answer: _Answer, output: Output) -> float | None:
        if not answer.gold or not answer.given:
            return 0.0
        score: float | None
        if self.measure:
            score = (output.measures[self.measure] or {}).get(answer.field)
        else:
            score = PAIR_SCORES[self.evaluator](answer.gold, answer.given)
        return score if score is None or self.threshold is None else float(score > self.threshold)


@dataclass(frozen=True, kw_only=True)
class NumericMatch(FieldScore):
    undefined: str = "undefined: the gold holds no numbers."

    def counts(self, answer: _Answer) -> bool:
        """Where the gold has a number, or one is made up."""
        return (answer.given is None and not answer.gold) or bool(numbers_in(answer.gold or answer.given or ""))


@dataclass(frozen=True, kw_only=True)
class PresenceSensitivity(FieldScore):
    """Of the fields that the gold states, the share that was extracted correctly (Tang 2024)."""

    undefined: str = "undefined: the gold states it for no item."

    def at(self, setting: str) -> Self:
        if setting == "any":
            return replace(self, threshold=None)
        evaluator, _, threshold = setting.partition(":")
        if evaluator not in (known := [*PAIR_SCORES, *_MEASURED]):
            remedy = "Write @EVALUATOR:THRESHOLD, or @any to accept any answer."
            raise ValueError(f"'{evaluator}' is not an evaluator. {suggest(evaluator, known)} {remedy}")
        return replace(
            self,
            evaluator=evaluator,
            threshold=_threshold(threshold, f"presence-sensitivity@{evaluator}:0.8"),
            measure=evaluator if evaluator in _MEASURED else None,
        )

    def counts(self, answer: _Answer) -> bool:
        return bool(answer.gold)

    def term(self, answer: _Answer, output: Output) -> float | None:
        return float(bool(answer.given)) if self.threshold is None else super().term(answer, output)


@dataclass(frozen=True, kw_only=True)
class Absence(MeanMetric):
    """Of the fields that the gold does not state, the share left empty; or, where lower is better, the rest."""

    reads: Shape = "fields"
    undefined: str = "undefined: the gold states it for every item."

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        absent = (answer for answer in _answers(output, gold) if not answer.gold)
        return [float((answer.given == "") == self.higher_is_better) for answer in absent]


@dataclass(frozen=True, kw_only=True)
class ChangedFacts(MeanMetric):
    """Of the answers to fields that the gold states, the share that changes a number, unit, sign or negation."""

    reads: Shape = "fields"
    higher_is_better: bool = False
    undefined: str = "undefined: no field that the gold states was extracted."

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        answered = (answer for answer in _answers(output, gold) if answer.gold and answer.given != "")
        return [float(answer.given is None or bool(changes(answer.gold, answer.given))) for answer in answered]


@dataclass(frozen=True, kw_only=True)
class Rubric(MeanMetric):
    """A judge's ratings of a written explanation."""

    reads: Shape = "text"
    measure: str | None = "rubric"
    bounds: tuple[float, float] = (1, 5)
    aspects: tuple[str, ...]

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        if output.status != "ok":
            return [self.bounds[0]] * len(self.aspects)
        return [(output.measures["rubric"] or {}).get(aspect) for aspect in self.aspects]


METRICS = {
    "rouge1": FieldScore(
        title="ROUGE-1",
        meaning="The overlap of words between extraction and gold, as F1. A missed or made-up field is 0.",
        evaluator="rouge1",
    ),
    "rouge2": FieldScore(
        title="ROUGE-2", meaning="The overlap of word pairs between extraction and gold.", evaluator="rouge2"
    ),
    "rougeL": FieldScore(
        title="ROUGE-L",
        meaning="The longest common subsequence of words between extraction and gold, as F1.",
        evaluator="rougeL",
    ),
    "checked-rouge1": FieldScore(
        title="checked ROUGE-1",
        meaning="ROUGE-1, but 0 where a number, unit, sign or negation has changed.",
        evaluator="checked-rouge1",
    ),
    "exact-match": FieldScore(
        title="exact match", meaning="The share of fields that equal the gold.", evaluator="exact-match"
    ),
    "numeric-match": NumericMatch(
        title="numeric match",
        meaning="The share of fields with numbers whose numbers equal the gold's.",
        evaluator="numeric-match",
    ),
    "bertscore": FieldScore(
        title="BERTScore",
        meaning="The similarity of extraction and gold in an encoder's embeddings. It barely detects contradictions.",
        evaluator="bertscore",
        measure="bertscore",
    ),
    "judge": FieldScore(
        title="judge score",
        meaning="An LLM's rating, from 0 to 1, of how far the extraction says what the gold says.",
        evaluator="judge",
        measure="judge",
    ),
    "presence-sensitivity": PresenceSensitivity(
        title="presence sensitivity",
        meaning="Of the fields that the gold states, the share that was extracted correctly.",
        evaluator="checked-rouge1",
        threshold=0.5,
    ),
    # Saying nothing is perfect on the next three, so they never stand alone.
    "changed-facts": ChangedFacts(
        title="changed facts",
        meaning="The share of extractions that change a number, unit, sign or negation.",
        beside=("presence-sensitivity",),
    ),
    "presence-specificity": Absence(
        title="presence specificity",
        meaning="Of the fields that the gold lacks, the share left empty.",
        beside=("presence-sensitivity",),
    ),
    "hallucination-rate": Absence(
        title="hallucination rate",
        meaning="Of the fields that the gold lacks, the share reported anyway.",
        higher_is_better=False,
        beside=("presence-sensitivity",),
    ),
    "rubric": Rubric(
        title="rubric score",
        meaning="An LLM's mean rating of a written explanation's clarity and relevance, from 1 to 5.",
        aspects=("clarity", "relevance"),
    ),
    "clarity": Rubric(
        title="clarity",
        meaning="An LLM's rating of how clear a written explanation is, from 1 to 5.",
        aspects=("clarity",),
    ),
    "relevance": Rubric(
        title="relevance",
        meaning="An LLM's rating of a written explanation's clinical relevance, from 1 to 5.",
        aspects=("relevance",),
    ),
}
