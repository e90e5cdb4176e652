"""Student's t for means of terms. Repeats are summed within their item, and items within their group."""

from dataclasses import dataclass

import numpy as np

from harness.stats.answers import Floats, Predictions
from harness.stats.exact import few_groups, sign_test, student


@dataclass(frozen=True)
class Spread:
    """Of a mean, or of the difference between two means over the same items."""

    error: float
    freedom: float
    units: int

    def reach(self, level: float, width: float) -> float:
        """Half the interval. Where no unit differs, it allows for those that so small a sample could have missed."""
        if self.error < 1e-12:
            return float((1 - ((1 - level) / 2) ** (1 / self.units)) * width)
        return student(self.freedom, level) * self.error

    def p(self, difference: float) -> float:
        from scipy.special import stdtr

        if abs(difference) < 1e-12:
            return 1.0
        if self.error < 1e-12:
            return sign_test(self.units, 0)
        return 2 * float(stdtr(self.freedom, -abs(difference) / self.error))


def by_unit(answers: Predictions) -> tuple[Floats, Floats]:
    """The sum and the number of terms in each group, or else in each item."""
    assert answers.terms is not None
    sums, counts = (side * answers.stands_for for side in (answers.terms.sums, answers.terms.counts))
    if answers.groups is None:
        return sums, counts
    return np.bincount(answers.groups, sums).astype(float), np.bincount(answers.groups, counts).astype(float)


def spread(first: Predictions, second: Predictions | None = None) -> Spread:
    """By linearising each ratio. With as many terms in every item, this is the one-sample or the paired t-test."""
    sides = [by_unit(side) for side in (first, second) if side is not None]
    residuals = [(sums - counts * sums.sum() / counts.sum()) / counts.sum() for sums, counts in sides]
    sizes = np.sum([counts for _, counts in sides], axis=0)
    units = int(np.sum(sizes > 0))
    squares = np.sum((residuals[0] - sum(residuals[1:])) ** 2)
    effective = units if first.groups is None and first.weights is None else few_groups(sizes[sizes > 0])[0]
    return Spread(float(np.sqrt(squares * units / max(units - 1, 1))), max(effective - 1, 1), units)
