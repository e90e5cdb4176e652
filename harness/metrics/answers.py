"""Metrics of whole answers to questions: whether each is right, how far two sets agree, and what an answer cites."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.core.errors import suggest
from harness.core.items import Citation, Marks, Output, Shape
from harness.core.labels import Answer, Choice, Question, Task, Value
from harness.core.questions import Classes, Entities, Number, Rows, Several
from harness.metrics.means import MeanMetric


def is_right(question: Question, gold: Value, answer: Answer) -> bool:
    return answer.status == "ok" and question.right(gold, answer.value)


@dataclass(frozen=True, kw_only=True)
class AnswerMetric(MeanMetric):
    reads: Shape = "answers"
    kinds: tuple[type[Question], ...] = (Question,)
    """Those that it applies to."""
    of_answer: Callable[[Any, Value, Answer], Sequence[float]] = lambda *given: [is_right(*given)]
    """The terms of one answer, from its question and gold."""
    by_document: bool = False
    """It takes a document's answers together, and so is no mean over questions."""
    questions: tuple[Question, ...] = ()
    """Those that it scores, once it is given a task."""

    def applies_to(self, question: Question) -> bool:
        return isinstance(question, self.kinds)

    def terms(self, output: Output, gold: dict[str, Value]) -> Sequence[float]:
        judged = (question for question in self.questions if question.name in gold and self.applies_to(question))
        return [float(term) for one in judged for term in self.of_answer(one, gold[one.name], output.answer(one.name))]


class _AllRight(AnswerMetric):
    def terms(self, output: Output, gold: dict[str, Value]) -> Sequence[float]:
        each = super().terms(output, gold)
        return [min(each)] if each else []


def _f1_terms(matched: int, wanted: int, given: int) -> list[float]:
    """A 1 or 0 for each member of either set, by whether it has a partner. Their mean is 2 TP / (2 TP + FP + FN)."""
    return [1.0] * (2 * matched) + [0.0] * (wanted + given - 2 * matched)


def _unreadable(wanted: int) -> list[float]:
    """As if it had missed every member, and made up as many."""
    return _f1_terms(0, wanted, max(wanted, 1))


def _exactly(question: Question, gold: Value, answer: Answer) -> list[float]:
    if not isinstance(question, Several):
        return _f1_terms(is_right(question, gold, answer), 1, 1)
    if answer.status != "ok":
        return _unreadable(len(gold))
    wanted, given = (set(map(question.member_key, members)) for members in (gold, answer.value))
    return _f1_terms(len(wanted & given), len(wanted), len(given))


def _by_overlap(question: Several, gold: Value, answer: Answer) -> list[float]:
    """Each member has at most one partner, so that one long answer cannot stand for them all."""
    from scipy.optimize import linear_sum_assignment

    if answer.status != "ok":
        return _unreadable(len(gold))
    near = np.array([question.members_overlap(wanted, given) for wanted in gold for given in answer.value], dtype=int)
    near = near.reshape(len(gold), len(answer.value))
    return _f1_terms(int(near[linear_sum_assignment(near, maximize=True)].sum()), *near.shape)


_NOTHING = "undefined: neither the gold nor the system names any."


@dataclass(frozen=True, kw_only=True)
class QuoteMetric(MeanMetric):
    """It takes the answers to all questions together, whether or not they have gold.

    It reads only offsets and the results of the check, so a leaderboard entry needs no text.
    """

    reads: Shape = "answers"
    of_citation: Callable[[Citation, Marks], Sequence[float]]
    """The terms of one answer, from what it cites and the gold evidence."""
    needs_evidence: bool = False
    questions: tuple[str, ...] = ()
    """Those of its task."""
    undefined: str = "undefined: there is no quotation to score."

    @property
    def unavailable(self) -> str:
        return "unavailable without quotations."

    def fits(self, gives: Shape) -> bool:
        return gives in ("label", "answers")

    def misfit(self, classes: Sequence[str], binary: bool, fields: Sequence[str] = ()) -> str | None:
        if self.needs_evidence:
            return f"'{self.name}' needs gold spans. Use dataset.questions, and give a question `evidence: COLUMN`."
        return super().misfit(classes, binary, fields)

    def misfit_on(self, task: Task) -> str | None:
        if not task.several:
            return self.misfit(task.classes, task.binary)
        if self.of_class is None or self.of_class in task.named:
            return None
        return f"'{self.of_class}' is no question. {suggest(self.of_class, task.named)}"

    def terms(self, output: Output, gold: dict[str, Any]) -> Sequence[float]:
        """`gold` is the evidence of each question."""
        cited = output.citations or {}
        names = [self.of_class] if self.of_class else self.questions or list(cited) or [""]
        return [term for name in names for term in self.of_citation(cited.get(name, Citation()), gold.get(name, ()))]


def _overlap(citation: Citation, marks: Marks) -> tuple[int, int, int]:
    """How many characters are in both, cited and marked. A mark that occurs more than once is where it fits best."""

    def characters(column: str, start: int, end: int) -> set[tuple[str, int]]:
        return {(column, at) for at in range(start, end)}

    cited = set[tuple[str, int]]().union(*(characters(*span) for span in citation.spans))
    best = (max((characters(*span) for span in places), key=lambda own: len(own & cited)) for places in marks if places)
    marked = set[tuple[str, int]]().union(*best)
    return len(cited & marked), len(cited), len(marked)


def _f1(citation: Citation, marks: Marks) -> list[float]:
    both, cited, marked = _overlap(citation, marks)
    return [2 * both / (cited + marked)] if marked else []


_NO_EVIDENCE = "undefined: no evidence is marked. Give a question `evidence: COLUMN`."

METRICS = {
    "pooled-accuracy": AnswerMetric(
        title="pooled accuracy",
        meaning="The share of all answers that are right, whichever question they belong to.",
        by_document=True,
    ),
    "all-right": _AllRight(
        title="share of documents all right",
        meaning="The share of documents with every answer right.",
        by_document=True,
    ),
    "number-accuracy": AnswerMetric(
        title="number accuracy",
        meaning="The share of numbers that equal the gold in value, or are correctly left empty.",
        kinds=(Number,),
    ),
    "micro-f1": AnswerMetric(
        title="micro F1",
        meaning="F1 over all classes together, so that common classes count most.",
        kinds=(Classes, Choice),
        of_answer=_exactly,
        undefined=_NOTHING,
    ),
    "set-f1": AnswerMetric(
        title="set F1",
        meaning="F1 of the entities, classes or rows that equal the gold's, in any order.",
        kinds=(Several,),
        of_answer=_exactly,
        undefined=_NOTHING,
    ),
    "pooled-set-f1": AnswerMetric(
        title="pooled set F1",
        meaning="Set F1 over the members of all lists together, so that a rare kind of entity counts little.",
        kinds=(Several,),
        of_answer=_exactly,
        undefined=_NOTHING,
        by_document=True,
    ),
    "overlap-f1": AnswerMetric(
        title="overlap F1",
        meaning="Set F1, in which two texts also match if they share a word.",
        kinds=(Entities, Rows),
        of_answer=_by_overlap,
        undefined=_NOTHING,
    ),
    "quotes-found": QuoteMetric(
        title="share of quotations found",
        meaning="The share of quotations that are in the document. An extracted number that is not there counts too.",
        of_citation=lambda citation, marks: citation.found,
        beside=("answers-quoted",),
    ),
    "answers-quoted": QuoteMetric(
        title="share of answers quoted",
        meaning="The share of answers with a quotation that is in the document.",
        of_citation=lambda citation, marks: [any(citation.found)],
    ),
    "quote-overlap": QuoteMetric(
        title="quotation overlap",
        meaning="F1 of the characters that an answer quotes against those that were marked, averaged over answers.",
        of_citation=_f1,
        needs_evidence=True,
        undefined=_NO_EVIDENCE,
    ),
    "quote-hits": QuoteMetric(
        title="share of quotations on marked evidence",
        meaning="Among answers for which reviewers marked evidence, the share that quote some of it.",
        of_citation=lambda citation, marks: [_overlap(citation, marks)[0] > 0] if marks else [],
        needs_evidence=True,
        undefined=_NO_EVIDENCE,
    ),
}
