"""Intervals and tests with a closed form: for proportions, means and the agreement of raters.

scipy.special takes a tenth of a second to import, so each function imports it only when called. scipy.stats would take
several times as long.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

import numpy as np

from harness.core.result import Estimate
from harness.stats.answers import Floats, Ints, Predictions


def student(freedom: float, level: float = 0.95) -> float:
    """The critical value of Student's t for a two-sided confidence interval."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def clopper_pearson(successes: float, trials: float, level: float = 0.95) -> tuple[float, float]:
    from scipy.special import betaincinv

    tail, failures = (1 - level) / 2, trials - successes
    low = betaincinv(successes, failures + 1, tail) if successes > 0 else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures > 0 else 1.0
    return float(low), float(high)


def proportion_interval(
    successes: Floats, trials: Floats, groups: Ints | None = None, level: float = 0.95
) -> tuple[float, float]:
    """Clopper–Pearson on counts by item, at the sample size that repeats and groups are really worth.

    That size is p(1 − p) over the squared standard error between items (or groups), kept between their number
    and the number of trials. For groups it shrinks further with their number.
    """
    if groups is not None:
        successes, trials = (np.bincount(groups, counts).astype(float) for counts in (successes, trials))
    successes, trials = successes[trials > 0], trials[trials > 0]
    units, total = len(trials), trials.sum()
    p = successes.sum() / total
    variance = units / max(units - 1, 1) * np.sum((successes - p * trials) ** 2) / total**2
    if groups is not None:
        variance *= few_groups(trials, level)[1]
    effective = float(np.clip(p * (1 - p) / variance, units, total)) if variance > 1e-18 else units
    return clopper_pearson(p * effective, effective, level)


def weighted_interval(
    successes: Floats, trials: Floats, weights: Floats, heaviest: float = 1, level: float = 0.95
) -> tuple[float, float]:
    """Clopper–Pearson for weighted items, to which it reduces when all weights are equal.

    Weighted successes and failures are each taken as a gamma variable, and each bound adds one item of the largest
    weight against itself (Fay and Feuer, 1997). An item's repeats count as one trial.
    """
    from scipy.special import betaincinv

    share = np.divide(successes, trials, out=np.zeros(len(trials)), where=trials > 0)
    counted, heaviest = trials / trials.max(), max(heaviest, weights.max())

    def gamma(part: Floats, more: float) -> tuple[float, float]:
        mean, variance = (part * counted) @ weights + more, (part * counted) @ weights**2 + more**2
        return (mean**2 / variance, variance / mean) if mean else (0, 1)

    def lowest(part: Floats) -> float:
        (a, scale_a), (b, scale_b) = gamma(part, 0), gamma(1 - part, heaviest)
        x = betaincinv(a, b, (1 - level) / 2) if a else 0
        return float(scale_a * x / (scale_a * x + scale_b * (1 - x)))

    return lowest(share), 1 - lowest(1 - share)


def share_interval(successes: Floats, trials: Floats, answers: Predictions, level: float = 0.95) -> tuple[float, float]:
    """From counts for each item of `answers`, which say whether the items are weighted or grouped."""
    if answers.weights is None:
        return proportion_interval(successes, trials, answers.groups, level)
    return weighted_interval(successes, trials, answers.weights, answers.heaviest, level)


def few_groups(sizes: Floats | Ints, level: float = 0.95) -> tuple[float, float]:
    """Kish's effective number of groups, and the factor on a variance that turns a normal interval into Student's."""
    effective = max(float(sizes.sum() ** 2 / np.sum(sizes**2)), 2)
    return effective, (student(effective - 1, level) / NormalDist().inv_cdf((1 + level) / 2)) ** 2


def sign_test(only_a: int, only_b: int) -> float:
    """The two-sided exact p-value; on discordant pairs this is McNemar's test."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5))) if only_a + only_b else 1.0


def quantile_ranks(n: int, share: float, level: float = 0.95) -> tuple[int, int]:
    """The order statistics, from 1, that bound a quantile. 0 or n + 1 means that the sample sets no bound."""
    from scipy.special import bdtr

    tail = (1 - level) / 2
    at_most = bdtr(np.arange(n + 1), n, share)
    return int(np.sum(at_most <= tail)), int(np.sum(1 - at_most > tail)) + 1


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    stepped = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(stepped, 1)[np.argsort(order)]]


@dataclass(frozen=True)
class Spread:
    """Student's t for a mean, or for the difference between two means over the same items."""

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


def kappa(pairs: Sequence[tuple[str, str]]) -> Estimate:
    """Cohen's kappa. Its interval is that of the raw agreement, rescaled, so it keeps a width when all agree."""
    first, second, n = Counter(a for a, _ in pairs), Counter(b for _, b in pairs), len(pairs)
    if len(first | second) < 2:
        return Estimate(value=None, note="fewer than two labels were used")
    chance, agreed = sum(first[label] * second[label] for label in first) / n**2, sum(a == b for a, b in pairs)
    value, low, high = (max(-1.0, (p - chance) / (1 - chance)) for p in (agreed / n, *clopper_pearson(agreed, n)))
    return Estimate(value=value, low=low, high=high)


def bounded_mean(values: Sequence[float], least: float, most: float) -> Estimate:
    """The mean of independent values on a bounded scale, with a t interval."""
    if not values:
        return Estimate(value=None)
    mean, n = fmean(values), len(values)
    if n == 1:
        return Estimate(value=mean, low=least, high=most)
    if spread := stdev(values):
        reach = student(n - 1) * spread / n**0.5
        return Estimate(value=mean, low=max(least, mean - reach), high=min(most, mean + reach))
    # Equal values give t no width. Bound the share that could be unlike them, and put it at the ends of the scale.
    unlike = clopper_pearson(0, n)[1]
    return Estimate(value=mean, low=mean + unlike * (least - mean), high=mean + unlike * (most - mean))
