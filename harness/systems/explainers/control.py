"""Random attributions: what an explainer has to beat."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from harness.core.errors import Problem
from harness.core.items import Item, Output
from harness.explain.curves import control
from harness.explain.engine import generator
from harness.systems.base import Artefact, System, SystemName, Upstream
from harness.systems.context import Context
from harness.systems.explainers.base import Explainer, filled, finish


class Control(Explainer):
    kind: Literal["random-attribution"] = "random-attribution"
    matches: SystemName | None = None
    """An explainer whose numbers of positive and negative tokens it takes. Default: each sign is a coin toss."""
    seed: int = 0

    @property
    def upstream(self) -> list[str]:
        return list(dict.fromkeys([self.explains, self.matches or self.explains]))

    def problems_among(self, systems: Mapping[str, System]) -> Iterator[Problem]:
        yield from super().problems_among(systems)
        other = systems.get(self.matches or "", self)
        if not isinstance(other, Explainer) or (other.explains, other.target) != (self.explains, self.target):
            yield Problem(f"name an explainer of '{self.explains}' with the same target.", key=("matches",))

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        outputs = []
        for item in batch:
            output = self.begin(item, upstream, context)
            if output.status == "ok":
                engine = self.engine(self.text_read(item, output.flags, context), output.label, context)
                tossed = generator(engine.reading, "signs", self.seed).choice([-1.0, 1.0], engine.size)
                matched = upstream[self.matches][item.id][0].attributions if self.matches else None
                output = filled(output, finish(engine, control(engine.reading, matched or tossed, self.seed)))
            outputs.append(output)
            context.progress.advance(1)
        return outputs
