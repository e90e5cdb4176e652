"""Metrics that are a share of some items, and so have an exact interval."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from harness.metrics.base import Design, Metric
from harness.metrics.diagnostic import at_prevalence, sensitivity, specificity
from harness.metrics.labels import LabelMetric
from harness.metrics.work_saved import specificity_at
from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.counts import ConfusionCounts, mean_defined, ratio
from harness.stats.exact import share_interval


@dataclass(frozen=True, kw_only=True)
class Proportion(LabelMetric):
    among: Callable[[Ints, Ints], np.ndarray]
    """From gold and answers, the items of a binary task of which the metric is the share that is right."""

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        if (self.macro and not answers.binary) or (answers.weights is not None and answers.groups is not None):
            return None
        counted = np.broadcast_to(self.among(answers.gold, answers.labels), answers.labels.shape)
        right = counted & (answers.labels == answers.gold)
        return share_interval(right.sum(axis=0), counted.sum(axis=0), answers, level)

    def exact_method(self, design: Design) -> str | None:
        if self.macro and not design.binary and self.of_class is None:
            return None
        if design.weighted:
            return None if design.grouped else "Fay and Feuer's bounds for weighted counts"
        return "the Clopper–Pearson method, at the effective sample size where answers were repeated or grouped"


@dataclass(frozen=True, kw_only=True)
class _Specificity(Proportion):
    def at(self, setting: str) -> Metric:
        return specificity_at(setting, self.meaning)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        """A class that no test item has would add a free 1 to the mean."""
        return mean_defined(np.where(true > 0, values, np.nan))


@dataclass(frozen=True, kw_only=True)
class _PredictiveValue(Proportion):
    positive: bool = True

    def at(self, setting: str) -> Metric:
        return at_prevalence(setting, self.positive)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        """A class that is never answered counts as 0, or leaving out the hard ones would pay."""
        values = np.where(np.isnan(values) & (true > 0), 0, values)
        return mean_defined(values if self.positive else np.where(true > 0, values, np.nan))


@dataclass(frozen=True, kw_only=True)
class _NumberNeededToRead(Proportion):
    """The reciprocal of precision."""

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return 1 / super().score(answers, weights)

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        bounds = super().exact_interval(answers, level)
        return bounds and (1 / bounds[1], 1 / bounds[0] if bounds[0] else np.inf)


def _precision(counts: ConfusionCounts) -> Floats:
    return ratio(counts.correct, counts.predicted)


_SENSITIVITY = Proportion(formula=sensitivity, among=lambda gold, predicted: gold == 1, macro=True)
_FOUND = "The share of positive items that are found."
_PPV = _PredictiveValue(
    formula=_precision,
    among=lambda gold, predicted: predicted == 1,
    macro=True,
    undefined="undefined: nothing was called positive.",
)
_CONFIRMED = "Of the items called positive, the share that are"

METRICS = {
    "accuracy": Proportion(
        title="accuracy",
        meaning="The share of items answered rightly.",
        formula=lambda t: ratio(t.correct.sum(axis=0), t.total),
        among=lambda gold, predicted: gold >= 0,
        whole_answers=True,
    ),
    "sensitivity": replace(_SENSITIVITY, title="sensitivity", meaning=f"{_FOUND} It is also called recall."),
    "recall": replace(_SENSITIVITY, title="recall", meaning=f"{_FOUND} It is also called sensitivity."),
    "specificity": _Specificity(
        title="specificity",
        meaning="The share of negative items that are cleared.",
        formula=specificity,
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
}
