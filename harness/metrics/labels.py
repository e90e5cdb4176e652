"""Metrics of the confusion matrix."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.core.labels import Choice, Question
from harness.metrics.base import Design, Metric
from harness.stats.answers import UNREADABLE, Floats, Ints, Predictions
from harness.stats.counts import ConfusionCounts, f1, mcc, mean_defined, ratio
from harness.stats.exact import share_interval

_MOST_DENSE = 24  # Classes. With more, sparse matrices are faster.


@dataclass(frozen=True, kw_only=True)
class LabelMetric(Metric):
    formula: Callable[[ConfusionCounts], Floats]
    """Gives a value by draw, or with `macro`, by class and draw."""
    all_classes: bool = False
    """Average over both classes of a binary task too."""

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        (gold, by_run), by_item, runs = answers.cached("members", _members), weights.T, []
        true = gold @ by_item
        for correct, predicted in by_run:
            value = self.formula(ConfusionCounts(correct @ by_item, true, predicted @ by_item))
            if value.ndim == 2:
                value = value[1] if answers.binary and not self.all_classes else self.over_classes(value, true)
            runs.append(value)
        return mean_defined(runs)

    def averages_classes(self, binary: bool) -> bool:
        return (self.macro or self.all_classes) and not binary and self.of_class is None

    def for_one_class(self) -> Metric:
        return replace(self, all_classes=False)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        return mean_defined(values)


def _members(answers: Predictions) -> tuple[Any, list[tuple[Any, Any]]]:
    """Matrices of 0 and 1 by class and item: of the gold, and for each run of its correct answers and all of them."""

    def matrix(labels: Ints) -> Any:
        if answers.classes <= _MOST_DENSE:
            return (labels == np.arange(answers.classes)[:, None]).astype(float)
        from scipy.sparse import csr_array

        items = np.flatnonzero(labels >= 0)
        return csr_array((np.ones(len(items)), (labels[items], items)), (answers.classes, len(labels)))

    return matrix(answers.gold), [
        (matrix(np.where(run == answers.gold, run, -1)), matrix(run)) for run in answers.labels
    ]


@dataclass(frozen=True, kw_only=True)
class Proportion(LabelMetric):
    """A share of some items, which has an exact interval."""

    among: Callable[[Ints, Ints], np.ndarray]
    """From gold and answers, the items of a binary task of which the metric is the share that is right."""

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        if (self.macro and not answers.binary) or (answers.weights is not None and answers.groups is not None):
            return None
        counted = np.broadcast_to(self.among(answers.gold, answers.labels), answers.labels.shape)
        right = counted & (answers.labels == answers.gold)
        return share_interval(right.sum(axis=0), counted.sum(axis=0), answers, level)

    def exact_method(self, design: Design) -> str | None:
        if self.averages_classes(design.binary):
            return None
        if design.weighted:
            return None if design.grouped else "Fay and Feuer's bounds for weighted counts"
        return "the Clopper–Pearson method, at the effective sample size where answers were repeated or grouped"


class _Specificity(Proportion):
    def at(self, setting: str) -> Metric:
        from harness.metrics.work_saved import specificity_at

        return specificity_at(setting, self.meaning)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        """A class that no test item has would add a free 1 to the mean."""
        return mean_defined(np.where(true > 0, values, np.nan))


@dataclass(frozen=True, kw_only=True)
class _PredictiveValue(Proportion):
    positive: bool = True

    def at(self, setting: str) -> Metric:
        return _at_prevalence(setting, self.positive)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        """A class that is never answered counts as 0, or leaving out the hard ones would pay."""
        values = np.where(np.isnan(values) & (true > 0), 0, values)
        return mean_defined(values if self.positive else np.where(true > 0, values, np.nan))


class _NumberNeededToRead(Proportion):
    """The reciprocal of precision."""

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / super().score(answers, weights)

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        bounds = super().exact_interval(answers, level)
        return bounds and (1 / bounds[1], 1 / bounds[0] if bounds[0] else np.inf)


class _WorkSaved(LabelMetric):
    def at(self, setting: str) -> Metric:
        from harness.metrics.work_saved import work_saved_at

        return work_saved_at(setting, self.meaning)


class _WeightedKappa(Metric):
    """Cohen's, with linear weights: 1 less the mean distance between answer and gold over that expected by chance."""

    def applies_to(self, question: Question) -> bool:
        return isinstance(question, Choice) and (question.ordered or len(question.classes) == 2)

    def prepare(self, answers: Predictions, classes: Sequence[str]) -> Predictions | None:
        """An unreadable answer is as far from the gold as can be."""
        if self.of_class is not None:
            return super().prepare(answers, classes)
        farthest = np.where(2 * answers.gold < answers.classes - 1, answers.classes - 1, 0)
        labels = np.where(answers.labels == UNREADABLE, farthest, answers.labels)
        return replace(answers, labels=labels, scores=None, folds=None)

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        one_hot, steps = np.eye(answers.classes), np.arange(answers.classes)
        true, runs = weights @ one_hot[answers.gold], []
        for labels in answers.labels:
            by_chance = np.vecdot(true @ abs(steps[:, None] - steps), weights @ one_hot[labels])
            runs.append(1 - ratio(weights @ abs(labels - answers.gold) * true.sum(axis=1), by_chance))
        return np.where((true > 0).sum(axis=1) > 1, mean_defined(runs), np.nan)


def _kappa(counts: ConfusionCounts) -> Floats:
    """Cohen's: (observed - chance agreement) / (1 - chance agreement), with both multiplied by n squared."""
    chance = (counts.predicted * counts.true).sum(axis=0)
    value = ratio(counts.correct.sum(axis=0) * counts.total - chance, counts.total**2 - chance)
    return np.where((counts.true > 0).sum(axis=0) > 1, value, np.nan)


def _sensitivity(counts: ConfusionCounts) -> Floats:
    return ratio(counts.correct, counts.true)


def _specificity(counts: ConfusionCounts) -> Floats:
    return 1 - ratio(counts.predicted - counts.correct, counts.total - counts.true)


def _likelihood_ratio(counts: ConfusionCounts, positive: bool) -> Floats:
    cleared, found = _sensitivity(counts)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(found / (1 - cleared) if positive else (1 - found) / cleared)


def _at_prevalence(setting: str, positive: bool) -> LabelMetric:
    """PPV or NPV by Bayes' theorem. A bare 2 is refused, since beside 0.5 no reader could tell its scale."""
    written = re.fullmatch(r"(\d*\.?\d+)(%?)", setting)
    prevalence = float(written[1]) / (100 if written[2] else 1) if written else 0
    if not 0 < prevalence < 1:
        raise ValueError(f"'{setting}' is not a prevalence. Write two in a hundred as @2% or @0.02.")

    def formula(counts: ConfusionCounts) -> Floats:
        cleared, found = _sensitivity(counts)
        if positive:
            return ratio(prevalence * found, prevalence * found + (1 - prevalence) * (1 - cleared))
        return ratio((1 - prevalence) * cleared, (1 - prevalence) * cleared + prevalence * (1 - found))

    side = "positive" if positive else "negative"
    return LabelMetric(
        meaning=f"Of the items called {side}, the share that would be if {prevalence * 100:g}% of all were positive.",
        formula=formula,
        binary_only=True,
        undefined=f"undefined: nothing was called {side}, or the test items lack a class.",
    )


def _precision(counts: ConfusionCounts) -> Floats:
    return ratio(counts.correct, counts.predicted)


_SENSITIVITY = Proportion(formula=_sensitivity, among=lambda gold, predicted: gold == 1, macro=True)
_FOUND = "The share of positive items that are found."
_PPV = _PredictiveValue(
    formula=_precision,
    among=lambda gold, predicted: predicted == 1,
    macro=True,
    undefined="undefined: nothing was called positive.",
)
_CONFIRMED = "Of the items called positive, the share that are"

METRICS = {
    "mcc": LabelMetric(
        title="MCC",
        meaning="The Matthews correlation between answers and labels: 1 is perfect, and 0 is no better than chance.",
        formula=mcc,
        undefined="undefined: all test items have one label.",
    ),
    "kappa": LabelMetric(
        title="kappa",
        meaning="Cohen's agreement with the labels beyond chance: 1 is perfect.",
        formula=_kappa,
        undefined="undefined: all test items have one label.",
    ),
    "f1": LabelMetric(
        title="F1", meaning="The harmonic mean of sensitivity and precision: 1 is perfect.", formula=f1, macro=True
    ),
    "macro-f1": LabelMetric(
        title="macro F1",
        meaning="The mean of each class's F1, so that rare classes count as much as common ones.",
        formula=f1,
        all_classes=True,
    ),
    "weighted-kappa": _WeightedKappa(
        title="weighted kappa",
        meaning="Agreement beyond chance on a scale, where a miss counts by its number of steps: 1 is perfect.",
        undefined="undefined: all test items have one label.",
    ),
    "accuracy": Proportion(
        title="accuracy",
        meaning="The share of items answered correctly.",
        formula=lambda t: ratio(t.correct.sum(axis=0), t.total),
        among=lambda gold, predicted: gold >= 0,
        whole_answers=True,
    ),
    "sensitivity": replace(_SENSITIVITY, title="sensitivity", meaning=f"{_FOUND} It is also called recall."),
    "recall": replace(_SENSITIVITY, title="recall", meaning=f"{_FOUND} It is also called sensitivity."),
    "specificity": _Specificity(
        title="specificity",
        meaning="The share of negative items that are correctly called negative.",
        formula=_specificity,
        among=lambda gold, predicted: gold == 0,
        macro=True,
    ),
    "precision": replace(_PPV, title="precision", meaning=f"{_CONFIRMED}: the positive predictive value."),
    "ppv": replace(_PPV, title="PPV", meaning=f"{_CONFIRMED}: the positive predictive value, or precision."),
    "npv": _PredictiveValue(
        title="NPV",
        meaning="Of the items called negative, the share that are: the negative predictive value.",
        formula=lambda t: 1 - ratio(t.true - t.correct, t.total - t.predicted),
        among=lambda gold, predicted: predicted == 0,
        positive=False,
        macro=True,
        undefined="undefined: nothing was called negative.",
    ),
    "nnr": _NumberNeededToRead(
        title="NNR",
        meaning="The number needed to read: items called positive for each one that is.",
        formula=_precision,
        among=lambda gold, predicted: predicted == 1,
        binary_only=True,
        higher_is_better=False,
        undefined="undefined: no positive was found.",
    ),
    "balanced-accuracy": LabelMetric(
        title="balanced accuracy",
        meaning="The mean of each class's sensitivity; with two classes, of sensitivity and specificity.",
        formula=lambda counts: np.where((counts.true > 0).sum(axis=0) > 1, _sensitivity(counts), np.nan),
        all_classes=True,
    ),
    "positive-lr": LabelMetric(
        title="positive likelihood ratio",
        meaning="How many times a positive answer multiplies the odds that the item is positive.",
        formula=lambda counts: _likelihood_ratio(counts, positive=True),
        binary_only=True,
        undefined="undefined: there is no false positive, or the test items lack a class.",
    ),
    "negative-lr": LabelMetric(
        title="negative likelihood ratio",
        meaning="How many times a negative answer multiplies the odds that the item is positive: 0 rules it out.",
        formula=lambda counts: _likelihood_ratio(counts, positive=False),
        binary_only=True,
        higher_is_better=False,
        undefined="undefined: there is no true negative, or the test items lack a class.",
    ),
    "wss": _WorkSaved(
        title="WSS",
        meaning="Work saved over sampling: the reading saved, against finding as many positives in random order.",
        # (TN + FN)/N − (1 − recall), which is recall less the share that is read.
        formula=lambda t: ratio(t.correct, t.true) - ratio(t.predicted, t.total),
        binary_only=True,
    ),
}
