"""Specificity at a required sensitivity (`specificity@99`): the most that any threshold reaching it gives."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import hypot

import numpy as np

from harness.core.result import Estimate, Method
from harness.metrics.base import Metric
from harness.metrics.scores import RankingMetric, rankings
from harness.metrics.work_saved import as_recall, threshold_bounds, too_few_positives
from harness.stats.answers import Answers, Floats
from harness.stats.tally import ratio


def _cleared(positives: Floats, negatives: Floats, recall: Fraction) -> Floats:
    """The share of negatives below the ceil(rP)-th positive. No threshold parts a tie, so those level with it fail."""
    found = positives.cumsum(axis=1)
    last = np.argmax(found * recall.denominator >= found[:, -1:] * recall.numerator, axis=1, keepdims=True)
    return 1 - ratio(np.take_along_axis(negatives.cumsum(axis=1), last, axis=1)[:, 0], negatives.sum(axis=1))


@dataclass(frozen=True, kw_only=True)
class _AtSensitivity(RankingMetric):
    recall: Fraction

    def exact_interval(self, answers: Answers, level: float) -> tuple[float, float] | None:
        """Two independent errors, added as squares: where the threshold lies, and which negatives were drawn."""
        from harness.stats.exact import clopper_pearson

        if answers.weights is not None:
            return None
        bounds = []
        for items, positive, scores in rankings(answers):
            if 0 < positive.sum() < len(positive):
                negatives, others = scores[positive == 0], items[positive == 0]
                units = len(others) if answers.groups is None else len(np.unique(answers.groups[others]))
                cuts = threshold_bounds(answers, items, positive, scores, self.recall, level)
                bounds.append([*(np.mean(negatives < cut) for cut in cuts), units])
        (low, high, units), value = np.mean(bounds, axis=0), self.value(answers)
        least, most = clopper_pearson(value * units, units, level)
        return max(0, value - hypot(value - low, value - least)), min(1, value + hypot(high - value, most - value))

    def estimate(self, answers: Answers | None, method: Method = "default", level: float = 0.95) -> Estimate:
        estimate = super().estimate(answers, method, level)
        if answers is not None and estimate.value is not None:
            estimate.note = too_few_positives(answers, self.recall, level)
            if estimate.note and method == "default":
                estimate.low = 0
        return estimate


def specificity_at(setting: str) -> Metric:
    recall = as_recall(setting, "specificity@99")
    return _AtSensitivity(formula=partial(_cleared, recall=recall), recall=recall, binary_only=True)
