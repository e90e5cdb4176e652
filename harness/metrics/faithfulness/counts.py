"""What to read a faithfulness score with: the tokens on each side, and the model calls spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from harness.core.items import Output, Shape
from harness.core.result import Estimate, Method
from harness.metrics.means import MeanMetric
from harness.stats.answers import Answers


@dataclass(frozen=True, kw_only=True)
class Count(MeanMetric):
    reads: Shape = "attributions"
    bounds: tuple[float, float] = (0, inf)
    of: Callable[[Output], float | None]

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        return [self.of(output)] if output.status == "ok" else []

    def estimate(self, answers: Answers | None, method: Method = "default", level: float = 0.95) -> Estimate:
        """A count that is the same for every text is so by design."""
        found = super().estimate(answers, method, level)
        fixed = found.high is None and not found.note
        return Estimate(value=found.value, low=found.value, high=found.value) if fixed else found


POSITIVE_TOKENS = Count(of=lambda output: sum(value > 0 for value in output.attributions or ()))
NEGATIVE_TOKENS = Count(of=lambda output: sum(value < 0 for value in output.attributions or ()))
MODEL_CALLS = Count(of=lambda output: output.details.get("calls"), higher_is_better=False)
