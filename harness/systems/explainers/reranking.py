"""Our explainer, which ranks again as it masks."""

from typing import Any, Literal

from harness.explain.engine import Engine
from harness.systems.context import Context
from harness.systems.explainers.base import finish
from harness.systems.explainers.classic import Budgeted


class Reranking(Budgeted):
    kind: Literal["reranking"] = "reranking"

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        from harness.explain.reranking import reranking

        return finish(engine, reranking(engine, self.calls))
