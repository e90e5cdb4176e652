"""Whether probabilities can be taken at face value. With more than two classes, those of the likeliest class."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from harness.metrics.base import Design, Metric
from harness.stats.answers import UNREADABLE, Floats, Predictions
from harness.stats.counts import ratio
from harness.stats.exact import few_groups
from harness.stats.resample import draw

BINS = 10
_SUREST = 0.999  # Beyond this, one stated probability of 0 or 1 would decide the slope.
_STEPS = 30


def _claims(answers: Predictions) -> tuple[Floats, Floats]:
    """By run and item: a probability, and whether the thing came true."""
    assert answers.scores is not None
    if answers.binary:
        return answers.scores[..., 1], np.broadcast_to(answers.gold, answers.labels.shape).astype(float)
    return answers.scores.max(axis=-1), (answers.scores.argmax(axis=-1) == answers.gold).astype(float)


def _gaps(answers: Predictions, weights: Floats) -> Floats:
    """By draw and bin: what came true there beyond what was claimed, as a share of all answers.

    Unreadable answers have a last bin to themselves. In any other, their errors could cancel those of the rest.
    """
    if __name__ not in answers.memo:
        claimed, happened = _claims(answers)
        bins, lost = np.minimum((claimed * BINS + 1e-9).astype(int), BINS - 1), answers.labels == UNREADABLE
        in_bin, gaps = np.eye(BINS + 1)[np.where(lost, BINS, bins)], np.where(lost, 1, happened - claimed)
        answers.memo[__name__] = (in_bin * gaps[..., None]).mean(axis=0)
    return ratio(weights @ answers.memo[__name__], weights.sum(axis=1, keepdims=True))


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
    claimed, happened = _claims(answers)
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
