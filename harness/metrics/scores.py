"""Metrics of scores rather than labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.metrics.base import Metric
from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.counts import mean_defined, ratio


def rankings(answers: Predictions) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Each ranking in the answers: the items, whether each is positive, and their scores.

    Scores from different folds' models are not comparable, so every run and fold is a ranking of its own.
    """
    assert answers.scores is not None
    for run, scores in enumerate(answers.scores):
        folds = np.zeros_like(answers.gold) if answers.folds is None else answers.folds[run]
        for fold in np.unique(folds):
            items = np.flatnonzero(folds == fold)
            for positive in [1] if answers.binary else np.unique(answers.gold):
                yield items, (answers.gold[items] == positive).astype(np.int64), scores[items, positive]


def steps(items: Ints, positive: Ints, scores: Floats, among: int) -> Any:
    """A sparse matrix that sums the weights of `among` items into each step's positives, then each step's negatives.

    A step is a score that some positive has, or all the negatives between two of those: their order cannot matter.
    """
    from scipy.sparse import csr_array

    marks = np.unique(-scores[positive == 1])
    place = np.searchsorted(marks, -scores) + np.searchsorted(marks, -scores, side="right")
    taken, step = np.unique(place, return_inverse=True)
    return csr_array((np.ones(len(items)), (step + len(taken) * (1 - positive), items)), (2 * len(taken), among))


@dataclass(frozen=True, kw_only=True)
class RankingMetric(Metric):
    formula: Callable[[Floats, Floats], Floats]
    """From the weights of positives and of negatives, by draw and step of the ranking (highest first), to values."""
    needs_scores: bool = True

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        values, by_item = [], np.ascontiguousarray(weights.T)
        if __name__ not in answers.memo:
            answers.memo[__name__] = [steps(*ranking, len(answers.gold)) for ranking in rankings(answers)]
        for to_steps in answers.memo[__name__]:
            positives, negatives = np.hsplit(np.ascontiguousarray((to_steps @ by_item).T), 2)
            both = (positives.sum(axis=1) > 0) & (negatives.sum(axis=1) > 0)
            values.append(np.where(both, self.formula(positives, negatives), np.nan))
        return mean_defined(values)


def _auroc(positives: Floats, negatives: Floats) -> Floats:
    above = positives.cumsum(axis=1) - positives / 2
    return ratio(np.vecdot(above, negatives), positives.sum(axis=1) * negatives.sum(axis=1))


def _average_precision(positives: Floats, negatives: Floats) -> Floats:
    precision = ratio(positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1), otherwise=0)
    return ratio(np.vecdot(precision, positives), positives.sum(axis=1))


class _Brier(Metric):
    """The squared error of the positive class's probability; with more classes, summed over all of them."""

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        assert answers.scores is not None
        errors = (answers.scores - np.eye(answers.classes)[answers.gold]) ** 2
        # An unreadable answer's scores do not sum to 1, and cost no more than a certain, wrong answer.
        losses = errors[..., 1] if answers.binary else np.minimum(errors.sum(axis=-1), 2)
        return ratio(weights @ losses.mean(axis=0), weights.sum(axis=1))


METRICS = {
    "auroc": RankingMetric(
        title="AUROC",
        meaning="The chance that a positive item outscores a negative one: 1 is perfect, and 0.5 is chance.",
        formula=_auroc,
        macro=True,
        smoothing=0.5,
    ),
    "average-precision": RankingMetric(
        title="average precision",
        meaning="Precision, averaged over each positive item in order of score.",
        formula=_average_precision,
        macro=True,
        smoothing=0.5,
    ),
    "brier": _Brier(
        title="Brier score",
        meaning="The mean squared error of the probabilities: 0 is perfect.",
        needs_scores=True,
        higher_is_better=False,
        smoothing=0.5,
    ),
}
