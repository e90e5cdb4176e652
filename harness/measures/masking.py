"""The curves from which faithfulness is scored, for an explanation and for its random control."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.core.errors import InputError
from harness.explain.curves import control, curves
from harness.explain.engine import Engine, NotFiniteError
from harness.measures.base import Case, Measure
from harness.systems.base import System
from harness.systems.context import Context
from harness.systems.explainers.base import Explainer, engine_for


class Masking(Measure):
    VERSION: ClassVar[int] = 2
    UNHASHED: ClassVar[set[str]] = {"points"}  # It is hashed as provenance, which curves measured in full do not have.

    top: int = Field(20, ge=1)
    """How many tokens `aopc` masks."""
    words: int = Field(10, ge=1)
    """How many words `deletion-auc` deletes."""
    points: Annotated[int, Field(ge=2)] | Literal["all"] = 16
    """A longer curve of the modified AOPC is measured at this many steps, and interpolated between them."""

    def preflight(self, context: Context) -> dict[str, Any]:
        return {} if self.points == "all" else {"points": self.points}

    def measure(self, system: System, cases: Sequence[Case], context: Context) -> list[Any]:
        if not isinstance(system, Explainer):
            raise InputError(f"the kind '{system.kind}' is not an Explainer, so its encoder is not known.")

        def take(question: str) -> dict[str, Any]:
            text, label, attributions = json.loads(question)
            return self.of(engine_for(subject, text, label, context), attributions)

        subject = system.subject(context, scoring=True)
        under = ("masking", self.VERSION, self.top, self.words, subject.identity, subject.classes, context.task.classes)
        questions = [
            json.dumps([system.text_read(c.example.item, c.output, context), c.output.label, c.output.attributions])
            for c in cases
        ]
        return context.cached(
            (*under, *self.preflight(context).values()), questions, lambda some: list(map(take, some)), chunk=1
        )

    def of(self, engine: Engine, attributions: Sequence[float]) -> dict[str, Any]:
        """For one text. It is empty if the encoder gives something that is not a number."""
        sides = {"own": np.array(attributions), "control": control(engine.tokenized, attributions)}
        depths = self.top, self.words, None if self.points == "all" else self.points
        try:
            whole = round(float(engine.probabilities(engine.masks([[]]))[0]), 7)
            return {"whole": whole} | {side: curves(engine, one, *depths) for side, one in sides.items()}
        except NotFiniteError:
            return {}
