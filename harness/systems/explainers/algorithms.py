"""SHAP, occlusion, integrated gradients, reranking and the random control, as systems.

Their arithmetic is in `harness.explain`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from harness.core.errors import Problem, require
from harness.core.items import Item, Output
from harness.data.dataset import Dataset
from harness.explain.curves import control
from harness.explain.engine import Engine, generator
from harness.explain.perturbation import occlusion, owen_values
from harness.systems.base import System, SystemName, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.explainers.base import Algorithm, Explainer, engine_for, filled, finish

UNCONVERGED = "not-converged"


class Budgeted(Algorithm):
    calls: int = Field(1000, ge=4, le=1_000_000)
    """The most model calls for one text."""


class Shap(Budgeted):
    """An explainer that uses SHAP's partition algorithm."""

    kind: Literal["shap"] = "shap"
    seed: int = Field(0, ge=0, lt=2**32)

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        require("explain", "shap")
        return super().preflight(data, splits, context)

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        return finish(engine, owen_values(engine, self.calls, self.seed))


class Occlusion(Budgeted):
    """An explainer that masks one part of the text at a time."""

    NEEDS_FP32: ClassVar[bool] = True

    kind: Literal["occlusion"] = "occlusion"

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        return finish(engine, occlusion(engine, self.calls))


class IntegratedGradients(Algorithm):
    """An explainer that uses integrated gradients."""

    UNHASHED: ClassVar[set[str]] = Algorithm.UNHASHED | {"tolerance"}
    TAKES_GRADIENTS: ClassVar[bool] = True

    kind: Literal["integrated-gradients"] = "integrated-gradients"
    steps: int = Field(30, ge=2, le=10_000)
    baseline: Literal["pad", "mask"] = "pad"
    """The baseline text, from which the path starts, is filled with this token."""
    tolerance: float = Field(0.05, gt=0)
    """A text is flagged if its attributions miss the change in log odds by more than this share of it."""

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        require("explain", "captum")
        return super().preflight(data, splits, context) | {"layer": "word embeddings"}

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        from harness.explain.gradients import integrated_gradients

        values, change = integrated_gradients(engine, self.steps, self.baseline)
        return finish(engine, values, change=round(change, 6), gap=round(float(values.sum()) - change, 6))

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        def missed(details: Mapping[str, float]) -> bool:
            return "gap" in details and abs(details["gap"]) > self.tolerance * abs(details["change"])

        outputs = super().predict(artefact, batch, upstream, context)
        return [replace(o, flags=[*o.flags, UNCONVERGED]) if missed(o.details) else o for o in outputs]


class Reranking(Budgeted):
    """An explainer that ranks tokens by gradients, and ranks them again as parts of the text are masked."""

    VERSION: ClassVar[int] = 2
    TAKES_GRADIENTS: ClassVar[bool] = True

    kind: Literal["reranking"] = "reranking"
    calls: int = Field(100, ge=4, le=1_000_000)
    """The most model calls for one text. Each gradient counts as two."""

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        from harness.explain.gradients import reranking

        return finish(engine, reranking(engine, self.calls))


class Control(Explainer):
    """A control that gives random attributions."""

    kind: Literal["random-attribution"] = "random-attribution"
    matches: SystemName | None = None
    """It has as many positive and negative tokens as this explainer. By default, each sign is random."""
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
                engine = engine_for(self.subject(context), self.text_read(item, output, context), output.label, context)
                tossed = generator(engine.tokenized, "signs", self.seed).choice([-1.0, 1.0], engine.size)
                matched = upstream[self.matches][item.id][0].attributions if self.matches else None
                output = filled(output, finish(engine, control(engine.tokenized, matched or tossed, self.seed)))
            outputs.append(output)
            context.progress.advance(1)
        return outputs
