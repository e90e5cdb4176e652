"""A metric on a task of several questions: `METRIC` is the mean of theirs, and `METRIC/QUESTION` is one's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from harness.core.errors import some, suggest
from harness.core.labels import Question, Task, label_key
from harness.core.result import Difference, Estimate, Method
from harness.metrics import find_metric
from harness.metrics.answers import AnswerMetric, QuoteMetric
from harness.metrics.base import BIAS_CORRECTED, NO_SCORES, Design, Metric, finite
from harness.metrics.means import per_field
from harness.stats.answers import Floats, Part, Predictions
from harness.stats.counts import mean_defined
from harness.stats.resample import PSEUDO_COUNTS, draw_documents, percentiles, with_bias_correction


class Piece(NamedTuple):
    """One score in the mean: that of a question, or of one of its heads."""

    question: Question
    head: int | None
    metric: Metric


def for_task(metric: Metric, task: Task) -> Metric:
    """The metric as it scores this task's outputs."""
    if not task.several or not metric.fits("answers"):
        return metric
    if isinstance(metric, QuoteMetric):
        return replace(metric, questions=tuple(task.named))
    if isinstance(metric, AnswerMetric) and metric.by_document:
        return replace(metric, questions=task.questions)
    asked, of_class = _named(metric, task)
    own = replace(metric, of_class=of_class)
    averaged = " It is the mean over the questions that it applies to." if len(asked) > 1 else ""
    return OverQuestions(
        name=metric.name,
        title=metric.title,
        meaning=f"{metric.meaning}{averaged}",
        reads="answers",
        higher_is_better=metric.higher_is_better,
        ranks=metric.ranks,
        needs_scores=metric.needs_scores,
        undefined=metric.undefined,
        smoothing=metric.smoothing,
        pieces=tuple(piece for question in asked for piece in _pieces(own, question)),
    )


def _named(metric: Metric, task: Task) -> tuple[Sequence[Question], str | None]:
    """The questions and the class that follow the slash, as in f1/QUESTION, f1/CLASS or f1/QUESTION/CLASS."""
    name, _, of_class = (metric.of_class or "").partition("/")
    return ([task.named[name]], of_class or None) if name in task.named else (task.questions, metric.of_class)


def _pieces(metric: Metric, question: Question) -> Iterator[Piece]:
    heads = question.heads
    if metric.reads != "label":
        if metric.of_class is None and metric.applies_to(question):
            bound = replace(metric, questions=(question,)) if isinstance(metric, AnswerMetric) else metric
            yield Piece(question, None, bound)
    elif metric.whole_answers and metric.of_class is None and (not heads or heads[0].name != question.name):
        yield Piece(question, None, AnswerMetric(questions=(question,)))
    else:
        for at, head in enumerate(heads):
            own = metric
            if head.name != question.name:  # A yes or no for one of several classes.
                if label_key(metric.of_class or head.positive[0]) != label_key(head.positive[0]):
                    continue
                own = replace(metric.for_one_class(), of_class=None)
            if own.applies_to(head) and not own.misfit(head.classes, head.binary):
                yield Piece(question, at, own)


def misfit(metric: Metric, task: Task) -> str | None:
    """Why a metric cannot be used on a task, if it cannot."""
    if isinstance(metric, QuoteMetric):
        return metric.misfit_on(task)
    if not task.several:
        if metric.reads == "answers":
            return f"'{metric.name}' scores the answers to dataset.questions, and this card has none."
        if metric.reads == "label" and task.classes and not metric.applies_to(task.label):
            return f"'{metric.name}' needs ordered classes. List dataset.classes in order, and add `ordered: true`."
        return metric.misfit(task.classes, task.binary, task.fields)
    if metric.measure:
        return f"'{metric.name}' needs a model, and scores only the fields of dataset.extract. Remove it."
    bound = for_task(metric, task)
    if isinstance(bound, AnswerMetric) and not any(map(bound.applies_to, task.questions)):
        return f"'{metric.name}' applies to none of the questions. Remove it."
    if not isinstance(bound, OverQuestions):
        return f"'{metric.name}' has no parts. Remove '/{metric.of_class}'." if metric.of_class else None
    if bound.pieces:
        return None
    asked, of_class = _named(metric, task)
    if of_class and of_class == metric.of_class:
        return f"'{of_class}' is no question, and no class that this metric can score. {suggest(of_class, task.named)}"
    kinds = some(f"{question.name} ({question.kind})" for question in asked)
    remedy = (
        "For weighted kappa add `ordered: true`, and for a metric of yes or no name a class: METRIC/QUESTION/CLASS."
    )
    return f"'{metric.name}' does not apply to {kinds}. {remedy if metric.reads == 'label' else 'Remove it.'}"


def parts_of(name: str, task: Task) -> list[str]:
    """The names of a metric for each field or question that it applies to."""
    metric = find_metric(name)
    if not task.several:
        return per_field(metric, task.fields)
    if isinstance(metric, QuoteMetric):
        return [] if metric.of_class else [f"{name}/{question}" for question in task.named]
    bound, (_, of_class) = for_task(metric, task), _named(metric, task)
    if not isinstance(bound, OverQuestions) or of_class != metric.of_class:
        return []
    questions = dict.fromkeys(piece.question.name for piece in bound.pieces)
    return ["/".join(filter(None, (name.partition("/")[0], question, of_class))) for question in questions]


@dataclass(frozen=True, kw_only=True)
class OverQuestions(Metric):
    """Its prepared answers have a `Part` for each piece. A question with several heads counts once, as their mean.

    A piece is left out if the gold gives it no value. If only the answers do, there is no mean: dropping a hard
    question must not pay.
    """

    pieces: tuple[Piece, ...]

    @property
    def unavailable(self) -> str:
        return NO_SCORES

    def _counted(self, answers: Predictions) -> list[int]:
        """The pieces that have a value; none if the answers are why one has not."""
        counted = [at for at, part in enumerate(answers.parts) if isfinite(self._value(at, part.answers))]
        others = ((at, part.answers) for at, part in enumerate(answers.parts) if at not in counted)
        perfect = (self._value(at, replace(own, labels=own.gold[None])) for at, own in others if own.scores is None)
        return [] if any(map(isfinite, perfect)) else counted

    def _value(self, at: int, answers: Predictions) -> float:
        return self.pieces[at].metric.value(answers) if len(answers.gold) else nan

    def _mean(self, values: dict[int, Floats], draws: int) -> Floats:
        by_question: dict[str, list[Floats]] = {}
        for at, own in values.items():
            by_question.setdefault(self.pieces[at].question.name, []).append(own)
        return mean_defined(list(map(mean_defined, by_question.values()))) if values else np.full(draws, nan)

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        parts = {at: answers.parts[at] for at in answers.cached("counted", self._counted)}
        values = {at: self.pieces[at].metric.score(one.answers, weights[:, one.judged]) for at, one in parts.items()}
        return self._mean(values, len(weights))

    def _alone(self, *sides: Predictions | None) -> list[Predictions]:
        """With one piece, its own answers, so that it is scored exactly as a task of one label is."""
        own = [side.parts[0].answers for side in sides if side is not None and len(self.pieces) == 1]
        return own if len(own) == len(sides) and len(own[0].gold) else []

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        if own := self._alone(answers):
            return self.pieces[0].metric.estimate(own[0], method, level)
        if answers is None or not isfinite(value := self.value(answers)):
            return Estimate(value=None, note=self.why_no_value(answers))
        draws = self._draws([answers], method, np.full(2, 1 / 4))[0]
        low, high = (percentiles if method == "bootstrap" else with_bias_correction)(draws, value, level)
        counted = {self.pieces[at].question.name for at in answers.cached("counted", self._counted)}
        lacking = dict.fromkeys(piece.question.name for piece in self.pieces if piece.question.name not in counted)
        note = f"leaves out {some(lacking)}, where it is undefined." if lacking else None
        return Estimate(value=value, low=finite(low), high=finite(high), note=note)

    def compare(
        self, a: Predictions | None, b: Predictions | None, method: Method = "default", level: float = 0.95
    ) -> Difference:
        if own := self._alone(a, b):
            return self.pieces[0].metric.compare(own[0], own[1], method, level)
        return super().compare(a, b, method, level)

    def differences(self, a: Predictions, b: Predictions, method: Method = "default", doubt: bool = False) -> Floats:
        if own := self._alone(a, b):
            return self.pieces[0].metric.differences(own[0], own[1], method, doubt)
        if not doubt and self.value(a) < self.value(b):  # So that B − A mirrors A − B exactly.
            return -self.differences(b, a, method)
        # A pseudo-document differs by as much as real ones do. For a one-sided bound, it differs on every question.
        apart = np.nan_to_num(abs(self.merit(a) - self.merit(b)))
        size = 1 if doubt or not apart.any() else min(float(apart @ apart / apart.sum()), 1)
        first, second = self._draws([a, b], method, np.array([not doubt, 1]) / 2, size)
        with np.errstate(invalid="ignore"):
            return np.asarray(first - second)

    def _draws(self, systems: Sequence[Predictions], method: Method, shares: Floats, size: float = 1) -> Floats:
        """By system and draw. All of a document's answers have one weight, and so have all pseudo-counts of a kind.

        They make up two pseudo-documents, one for the first system and one against it, since questions may all fail
        together. `shares` are their parts of the usual pseudo-counts.
        """
        counted, grown = [system.cached("counted", self._counted) for system in systems], {}
        for at in sorted(set().union(*counted)):
            sides, spread = [system.parts[at].answers for system in systems], np.zeros((2, 0))
            if method != "bootstrap":
                sides, favours = self.pieces[at].metric.with_pseudo_counts(sides)
                spread = np.stack([kind / max(kind.sum(), 1) for kind in (favours, ~favours)])
            grown[at] = sides, spread

        def statistic(weights: Floats, pseudo: Floats) -> Floats:
            values: list[dict[int, Floats]] = [{} for _ in systems]
            for at, (sides, spread) in grown.items():
                own = np.hstack([weights[:, systems[0].parts[at].judged], size * pseudo @ spread])
                for found, side, wanted in zip(values, sides, counted, strict=True):
                    if at in wanted:
                        found[at] = self.pieces[at].metric.score(side, own)
            return np.stack([self._mean(found, len(weights)) for found in values])

        return draw_documents(statistic, systems[0], method, shares * PSEUDO_COUNTS * self.smoothing)

    def merit(self, answers: Predictions) -> Floats:
        merits = np.full((len(self.pieces), len(answers.gold)), nan)
        for row, piece, part in zip(merits, self.pieces, answers.parts, strict=True):
            row[part.judged] = piece.metric.merit(part.answers)
        return self._mean(dict(enumerate(merits)), len(answers.gold))

    def interval_method(self, design: Design) -> str:
        if len(self.pieces) == 1:
            return self.pieces[0].metric.interval_method(design)
        return f"a {self.paired_test(design)}{BIAS_CORRECTED if design.method == 'default' else ''}"

    def paired_test(self, design: Design) -> str:
        if len(self.pieces) == 1:
            return self.pieces[0].metric.paired_test(design)
        return f"{design.bootstrap}, with each document's answers resampled together"


def with_parts(documents: Predictions, parts: Sequence[tuple[np.ndarray, Predictions | None]]) -> Predictions | None:
    """Prepared answers for `OverQuestions`; None if a part lacks what the metric needs."""
    found = tuple(Part(judged, answers) for judged, answers in parts if answers is not None)
    return replace(documents, parts=found) if len(found) == len(parts) else None
