"""Agreement between explainers: `NAME@SYSTEM` with that one, and `NAME` with all in measures.agreement.with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.items import Output
from harness.metrics.faithfulness.base import AttributionMetric


@dataclass(frozen=True, kw_only=True)
class Agreement(AttributionMetric):
    measure: str | None = "agreement"
    bounds: tuple[float, float] = (-1, 1)
    undefined: str = "undefined: no other explainer of these tokens is both named and in measures.agreement.with."
    statistic: str
    other: str | None = None

    def at(self, setting: str) -> "Agreement":
        return replace(self, other=setting)

    def explained(self, output: Output) -> Sequence[float | None]:
        pairs = output.measures["agreement"]
        return [found[self.statistic] for name, found in pairs.items() if self.other in (None, name)]


PEARSON = Agreement(statistic="pearson")
SPEARMAN = Agreement(statistic="spearman")
KENDALL = Agreement(statistic="kendall")
WASSERSTEIN = Agreement(statistic="wasserstein", bounds=(0, 2), higher_is_better=False)
