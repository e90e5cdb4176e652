"""Metrics of scores rather than labels: how well they rank the items, and how well they are calibrated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from harness.metrics.base import Design, Metric
from harness.stats.answers import UNREADABLE, Floats, Ints, Predictions
from harness.stats.counts import mean_defined, ratio
from harness.stats.exact import few_groups
from harness.stats.resample import draw

BINS = 10
_SUREST = 0.999  # Beyond this, one stated probability of 0 or 1 would decide the slope.
_STEPS = 30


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
        for to_steps in answers.cached("steps", lambda own: [steps(*one, len(own.gold)) for one in rankings(own)]):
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


def claims(answers: Predictions) -> tuple[Floats, Floats]:
    """By run and item: a probability, and whether it came true. With many classes, that of the likeliest class."""
    assert answers.scores is not None
    if answers.binary:
        return answers.scores[..., 1], np.broadcast_to(answers.gold, answers.labels.shape).astype(float)
    return answers.scores.max(axis=-1), (answers.scores.argmax(axis=-1) == answers.gold).astype(float)


def _gaps_by_item(answers: Predictions) -> Floats:
    """Unreadable answers have a last bin to themselves. In any other, their errors could cancel those of the rest."""
    claimed, happened = claims(answers)
    bins, lost = np.minimum((claimed * BINS + 1e-9).astype(int), BINS - 1), answers.labels == UNREADABLE
    in_bin, gaps = np.eye(BINS + 1)[np.where(lost, BINS, bins)], np.where(lost, 1, happened - claimed)
    return np.asarray((in_bin * gaps[..., None]).mean(axis=0))


def _gaps(answers: Predictions, weights: Floats) -> Floats:
    """By draw and bin: what came true there beyond what was claimed, as a share of all answers."""
    return ratio(weights @ answers.cached("gaps", _gaps_by_item), weights.sum(axis=1, keepdims=True))


class _CalibrationError(Metric):
    def prepare(self, answers: Predictions, classes: Sequence[str]) -> Predictions | None:
        prepared = super().prepare(answers, classes)
        return prepared and replace(prepared, labels=np.where(answers.labels == UNREADABLE, UNREADABLE, 0))

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        return np.asarray(abs(_gaps(answers, weights)).sum(axis=1))

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float]:
        """Noise only adds to a sum of absolute gaps, so its percentiles would never reach a true value of 0.

        By the triangle inequality, the true value is at least the observed one less the bins' summed noise.
        """
        seen = _gaps(answers, answers.stands_for[None])
        noise = draw(lambda own, weights: abs(_gaps(own, weights) - seen).sum(axis=1), [answers], smoothing=0.5)
        values = draw(self.score, [answers], smoothing=0.5)
        low = abs(seen).sum() - np.quantile(noise, level)
        return max(0, float(low)), float(np.quantile(values, (1 + level) / 2))

    def exact_method(self, design: Design) -> str:
        return f"a {design.bootstrap}, with the lower bound allowing for the noise in every bin"


def _regression(answers: Predictions) -> tuple[Floats, Floats]:
    """The design matrix and the outcomes, with the runs end to end."""
    claimed, happened = claims(answers)
    claimed = np.clip(claimed.ravel(), 1 - _SUREST, _SUREST)
    return np.column_stack([np.ones_like(claimed), np.log(claimed / (1 - claimed))]), happened.ravel()


def _fit(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A logistic regression for each row of weights, by Newton's method: its coefficients, and their covariance.

    They are NaN where the scores are all the same, or separate the outcomes.
    """
    from scipy.special import expit

    coefficients, squares = np.zeros((len(weights), 2)), (x[:, :, None] * x[:, None, :]).reshape(-1, 4)
    for _ in range(_STEPS):
        p = expit(coefficients @ x.T)
        information = ((weights * p * (1 - p)) @ squares).reshape(-1, 2, 2)
        covariance = np.linalg.pinv(information, hermitian=True)
        step = np.einsum("dij,dj->di", covariance, (weights * (y - p)) @ x)
        coefficients += step
        if (settled := abs(step).max(axis=1) < 1e-6).all():
            break
    coefficients[~settled | (np.linalg.det(information) < 1e-9)] = np.nan
    return coefficients, covariance


class _CalibrationSlope(Metric):
    def score(self, answers: Predictions, weights: Floats) -> Floats:
        runs = len(answers.labels)
        return _fit(*_regression(answers), np.tile(weights, runs) / runs)[0][:, 1]

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float]:
        from scipy.special import expit

        (x, y), runs = _regression(answers), len(answers.labels)
        weights = np.tile(answers.stands_for, runs) / runs
        (coefficients,), (covariance,) = _fit(x, y, weights[None])
        influence = weights * (y - expit(x @ coefficients)) * (x @ covariance[1])
        units = np.arange(len(answers.gold)) if answers.groups is None else answers.groups
        robust = np.sum(np.bincount(np.tile(units, runs), influence) ** 2) * few_groups(np.bincount(units), level)[1]
        reach = NormalDist().inv_cdf((1 + level) / 2) * max(robust, covariance[1, 1]) ** 0.5
        return coefficients[1] - reach, coefficients[1] + reach

    def exact_method(self, design: Design) -> str:
        return "Wald's method, with the larger of the model's and the cluster-robust standard error"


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
    "ece": _CalibrationError(
        title="ECE",
        meaning="The expected calibration error: the mean gap between the stated probability and the share that came "
        "true, over ten bins of equal width.",
        needs_scores=True,
        higher_is_better=False,
        smoothing=0.5,
    ),
    "calibration-slope": _CalibrationSlope(
        title="calibration slope",
        meaning="The slope of the outcome on the stated log odds: 1 is right, and less means that it is overconfident.",
        needs_scores=True,
        ranks=False,
        smoothing=0,
        undefined="undefined: the scores are all the same, or they separate the outcomes perfectly.",
    ),
}
