"""Metrics that are a mean of something scored item by item, such as an overlap or a judge's rating."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.items import Output
from harness.metrics.base import Metric


@dataclass(frozen=True, kw_only=True)
class MeanMetric(Metric):
    bounds: tuple[float, float] = (0, 1)
    """The least and the most that one term can be."""

    @abstractmethod
    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        """What one output adds to the mean, which is over all terms of all items and repeats.

        `gold` is the item's gold fields: only the one that `METRIC/FIELD` names, or else all. Give no term where the
        metric does not apply, and None for one that could not be measured. It is called for unreadable outputs too,
        which have no `measures`; their terms must be the worst, so that refusing never pays.
        """
