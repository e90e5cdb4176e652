"""What metrics of attributions share: one term for each text, and the worst for one that an explainer failed on."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.items import Output, Shape
from harness.explain import NOTHING
from harness.metrics.means import MeanMetric


@dataclass(frozen=True, kw_only=True)
class AttributionMetric(MeanMetric):
    reads: Shape = "attributions"

    @abstractmethod
    def explained(self, output: Output) -> Sequence[float | None]:
        """The terms of a readable output."""

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        if output.status == "ok":
            return self.explained(output)
        return [] if NOTHING in output.flags else [self.bounds[not self.higher_is_better]]
