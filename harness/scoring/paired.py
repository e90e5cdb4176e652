"""Bounds on what one system gains over another, for showing that it loses less than a margin."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from harness.metrics.base import Metric, finite
from harness.stats.answers import Floats, Predictions
from harness.stats.resample import percentiles


@dataclass(frozen=True)
class Paired:
    """Both sides' answers to the same items, prepared for one metric. None stands for answers without scores."""

    metric: Metric
    baseline: Predictions | None
    candidate: Predictions | None

    @classmethod
    def of(cls, metric: Metric, baseline: Predictions | None, candidate: Predictions | None) -> "Paired":
        if baseline and candidate:
            baseline, candidate = metric.comparable(baseline, candidate)
        return cls(metric, baseline, candidate)

    @cached_property
    def values(self) -> tuple[float | None, float | None]:
        before, after = (
            np.nan if side is None else self.metric.value(side) for side in (self.baseline, self.candidate)
        )
        return finite(before), finite(after)

    @property
    def sign(self) -> int:
        return 1 if self.metric.higher_is_better else -1

    @property
    def gain(self) -> float:
        """The change, positive when it is for the better."""
        before, after = self.values
        assert before is not None and after is not None
        return self.sign * (after - before)

    def _draw(self, doubt: bool) -> Floats:
        # Always smoothed, whatever the card's `intervals`: the plain bootstrap passes too much at small n.
        assert self.baseline and self.candidate
        return self.sign * self.metric.differences(self.candidate, self.baseline, doubt=doubt)

    @cached_property
    def _gains(self) -> Floats:
        return self._draw(doubt=False)

    @cached_property
    def _cautious_gains(self) -> Floats:
        """If no label got better, a pseudo-count for one would pass a loss at the margin too often on few items."""
        assert self.baseline and self.candidate
        before, after = map(self.metric.merit, (self.baseline, self.candidate))
        return self._gains if self.metric.needs_scores or (after > before).any() else self._draw(doubt=True)

    def bounds(self, below: float, above: float) -> tuple[float, float]:
        """The interval of the gain that leaves out these shares of the draws."""
        return self._interval(self._cautious_gains, below)[0], self._interval(self._gains, above)[1]

    def _interval(self, gains: Floats, tail: float) -> tuple[float, float]:
        low, high = percentiles(gains, self.gain, 1 - 2 * tail)
        usable = gains[np.isfinite(gains)]
        if 0 < tail * len(usable) < 5:  # Too few draws lie that far out to place it, so a normal tail may widen it.
            reach = NormalDist().inv_cdf(1 - tail) * float(usable.std())
            return min(low, self.gain - reach), max(high, self.gain + reach)
        return low, high
