"""The confusion matrix, with an interval on each count."""

from collections.abc import Sequence

import numpy as np

from harness.core.result import Confusion
from harness.stats.answers import UNREADABLE, Predictions
from harness.stats.exact import share_interval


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
