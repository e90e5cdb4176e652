"""The reading that screening saves at a chosen recall: `wss@95` and `specificity@99`."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import ceil, hypot, log

import numpy as np

from harness.core.result import Estimate, Method
from harness.metrics.base import Design, Metric
from harness.metrics.scores import RankingMetric, rankings
from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.counts import ratio
from harness.stats.exact import clopper_pearson, quantile_ranks


def _saved(positives: Floats, negatives: Floats, recall: Fraction, worst_ties: bool = False) -> Floats:
    """r − read/N, reading down to the ceil(rP)-th positive. Tied items are read in random order, in expectation."""
    found, sizes = positives.cumsum(axis=1), positives + negatives
    # Scaled by the denominator, counts compare exactly; in floating point, ceil(0.55 × 100) is 56.
    needed = found[:, -1:] * recall.numerator
    block = np.argmax(found * recall.denominator >= needed, axis=1, keepdims=True)
    q, m, found, read = (np.take_along_axis(x, block, axis=1) for x in (positives, sizes, found, sizes.cumsum(axis=1)))
    j = np.minimum(np.ceil((needed - (found - q) * recall.denominator) / recall.denominator), q)
    within = m - q + j if worst_ties else j * (m + 1) / (q + 1)
    return float(recall) - ratio((read - m + within)[:, 0], sizes.sum(axis=1))


def _independent(answers: Predictions, items: Ints, positive: Ints) -> int:
    """How many positives there are, counting each group once, and weighted ones as if all were reviewed as seldom."""
    units = int(positive.sum()) if answers.groups is None else len(np.unique(answers.groups[items[positive == 1]]))
    if answers.weights is None:
        return units
    return min(units, int(answers.weights[items] @ positive / max(answers.heaviest, answers.weights.max())))


def _as_recall(setting: str, example: str) -> Fraction:
    if not re.fullmatch(r"\d{1,3}(\.\d{1,4})?", setting) or not 1 < Fraction(setting) <= 100:
        raise ValueError(f"'{setting}' is not a recall in percent. Write, for example, {example}.")
    return Fraction(setting) / 100


def _threshold_bounds(
    answers: Predictions, items: Ints, positive: Ints, scores: Floats, recall: Fraction, level: float
) -> Floats:
    """The positives' scores between which lies the threshold that truly reaches this recall."""
    ranked = np.concatenate([[-np.inf], np.sort(scores[positive == 1]), [np.inf]])
    found, units = positive.sum(), _independent(answers, items, positive)
    below, above = quantile_ranks(units, float(1 - recall), level)
    return ranked[[below * found // units, min(ceil(above * found / units), found + 1)]]


def _too_few_positives(answers: Predictions, recall: Fraction, level: float) -> str | None:
    if recall == 1:
        return "no sample can show that recall is 100%, so the lower bound is uninformative."
    enough = ceil(log((1 - level) / 2) / log(recall))
    if min(_independent(answers, items, positive) for items, positive, _ in rankings(answers)) >= enough:
        return None
    grouped = "" if answers.groups is None else ", from different groups"
    folded = "" if answers.folds is None else " in each fold"
    return f"a useful lower bound needs at least {enough} positives{grouped}{folded}."


@dataclass(frozen=True, kw_only=True)
class _AtRecall(RankingMetric):
    recall: Fraction
    binary_only: bool = True

    def exact_method(self, design: Design) -> str | None:
        return None if design.weighted else "binomial order statistics of the positive items' scores"


class _WorkSavedAtRecall(_AtRecall):
    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        """Binomial order statistics of the positives' scores bound the threshold. Folds' bounds are averaged."""
        if answers.weights is not None:
            return None
        missed, bounds = float(1 - self.recall), []
        for items, positive, scores in rankings(answers):
            if 0 < positive.sum() < len(positive):
                low, high = _threshold_bounds(answers, items, positive, scores, self.recall, level)
                # Items tied with the bounding positive may be read before or after it.
                tied = np.sum(scores == high) - 1 if np.isfinite(high) else 0
                bounds.append([np.mean(scores < low), (np.sum(scores < high) + tied) / len(scores)])
        low, high = np.mean(bounds, axis=0) - missed
        return float(low), float(high)

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        estimate = super().estimate(answers, method, level)
        if answers is not None and estimate.value is not None:
            worst = RankingMetric(formula=partial(_saved, recall=self.recall, worst_ties=True))
            estimate.worst_case = worst.value(answers)
            estimate.note = _too_few_positives(answers, self.recall, level)
            if estimate.note and answers.weights is not None and method == "default":
                estimate.low = min(float(self.recall - 1), estimate.value)
        return estimate


def _cleared(positives: Floats, negatives: Floats, recall: Fraction) -> Floats:
    """The share of negatives below the ceil(rP)-th positive. No threshold parts a tie, so those level with it fail."""
    found = positives.cumsum(axis=1)
    last = np.argmax(found * recall.denominator >= found[:, -1:] * recall.numerator, axis=1, keepdims=True)
    return 1 - ratio(np.take_along_axis(negatives.cumsum(axis=1), last, axis=1)[:, 0], negatives.sum(axis=1))


class _SpecificityAtRecall(_AtRecall):
    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        """Two independent errors, added as squares: where the threshold lies, and which negatives were drawn."""
        if answers.weights is not None:
            return None
        bounds = []
        for items, positive, scores in rankings(answers):
            if 0 < positive.sum() < len(positive):
                negatives, others = scores[positive == 0], items[positive == 0]
                units = len(others) if answers.groups is None else len(np.unique(answers.groups[others]))
                cuts = _threshold_bounds(answers, items, positive, scores, self.recall, level)
                bounds.append([*(np.mean(negatives < cut) for cut in cuts), units])
        (low, high, units), value = np.mean(bounds, axis=0), self.value(answers)
        least, most = clopper_pearson(value * units, units, level)
        return max(0, value - hypot(value - low, value - least)), min(1, value + hypot(high - value, most - value))

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        estimate = super().estimate(answers, method, level)
        if answers is not None and estimate.value is not None:
            estimate.note = _too_few_positives(answers, self.recall, level)
            if estimate.note and method == "default":
                estimate.low = 0
        return estimate


def specificity_at(setting: str, meaning: str) -> Metric:
    recall = _as_recall(setting, "specificity@99")
    meaning = f"{meaning} The threshold is the highest that finds {setting}% of the positives."
    return _SpecificityAtRecall(meaning=meaning, formula=partial(_cleared, recall=recall), recall=recall)


def work_saved_at(setting: str, meaning: str) -> Metric:
    recall = _as_recall(setting, "wss@95")
    meaning = f"{meaning} Items are read in order of score until {setting}% of the positives are found."
    return _WorkSavedAtRecall(meaning=meaning, formula=partial(_saved, recall=recall), recall=recall)
