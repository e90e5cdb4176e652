"""Confusion matrices: arithmetic on many at once, and one with an interval on each count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harness.core.result import Confusion
from harness.stats.answers import UNREADABLE, Floats, Predictions
from harness.stats.exact import share_interval


class ConfusionCounts(NamedTuple):
    """All that metrics need of a confusion matrix, each by class and draw."""

    correct: Floats
    true: Floats
    predicted: Floats

    @property
    def total(self) -> Floats:
        return np.asarray(self.true.sum(axis=0))


def mcc(counts: ConfusionCounts) -> Floats:
    """Gorodkin's form. It is 0 when all answers are one class, and undefined when all labels are."""
    n = counts.total
    covariance = counts.correct.sum(axis=0) * n - (counts.predicted * counts.true).sum(axis=0)
    predicted, true = ((side * (side.sum(axis=0) - side)).sum(axis=0) for side in (counts.predicted, counts.true))
    return np.where(true > 0, np.clip(ratio(covariance, np.sqrt(predicted * true), otherwise=0), -1, 1), np.nan)


def f1(counts: ConfusionCounts) -> Floats:
    return ratio(2 * counts.correct, counts.true + counts.predicted)


def ratio(top: Floats, bottom: Floats, otherwise: float = np.nan) -> Floats:
    """Division that gives `otherwise` for a zero denominator."""
    top, bottom = np.broadcast_arrays(top, bottom)
    quotient = np.full(top.shape, otherwise, dtype=float)
    np.divide(top, bottom, out=quotient, where=bottom > 0)
    return quotient


def mean_defined(values: Floats | Sequence[Floats], axis: int = 0) -> Floats:
    """The mean of the values that are not NaN."""
    array = np.asarray(values)
    return ratio(np.nansum(array, axis=axis), np.sum(~np.isnan(array), axis=axis))


def confusion(answers: Predictions, classes: Sequence[str]) -> Confusion:
    """Each interval is that of the cell's share of its row, times the row's size."""
    runs = len(answers.labels)
    counts, low, high = np.zeros((3, len(classes), len(classes)))
    unreadable = np.zeros(len(classes))
    for gold in np.unique(answers.gold):
        row = answers.take(np.flatnonzero(answers.gold == gold))
        size, trials = row.stands_for.sum(), np.full(len(row.gold), runs)
        unreadable[gold] = np.sum(row.labels == UNREADABLE, axis=0) @ row.stands_for / runs
        low[gold], high[gold] = np.multiply(share_interval(0 * trials, trials, row), size).round(2)  # For empty cells.
        for predicted in np.unique(row.labels[row.labels != UNREADABLE]):
            times = np.sum(row.labels == predicted, axis=0)
            counts[gold, predicted] = times @ row.stands_for / runs
            low[gold, predicted], high[gold, predicted] = np.multiply(share_interval(times, trials, row), size).round(2)
    return Confusion(
        classes=list(classes),
        counts=counts.tolist(),
        low=low.tolist(),
        high=high.tolist(),
        unreadable=unreadable.tolist(),
    )
