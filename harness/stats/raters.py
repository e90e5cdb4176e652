"""How far raters agree, and what their ratings average."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev

from harness.core.result import Estimate
from harness.stats.exact import clopper_pearson, student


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
