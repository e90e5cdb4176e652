"""BERTScore F1, through bert-score's own functions."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from harness.core.errors import InputError, require
from harness.measures.text_pairs import PairMeasure, PairScore, TextPair
from harness.systems.context import Context
from harness.systems.settings.model_name import HubModel, ModelName


class BERTScore(PairMeasure):
    model: HubModel = ModelName("sentence-transformers/all-MiniLM-L6-v2")
    """A Hub name or a folder."""
    layer: int | None = Field(None, ge=1)
    """The layer whose vectors are compared. Default: bert-score's choice for the model, or else the last."""
    max_tokens: int = Field(512, ge=3)
    """A longer text is truncated, and the run says how many were."""

    def preflight(self, context: Context) -> dict[str, Any]:
        require("torch", "torch", "transformers", "bert_score")
        weights = self.model.weights(context.runtime)
        keys = ("num_hidden_layers", "n_layers", "n_layer", "encoder_layers", "num_layers")
        layers = next((weights.config[key] for key in keys if key in weights.config), None)
        if self.layer and layers and self.layer > layers:
            raise InputError.under("layer", message=f"{self.model.written} has only {layers} layers. Name one of them.")
        return {"revision": weights.revision}

    def compare(self, pairs: Sequence[TextPair], context: Context) -> list[PairScore]:
        weights = self.model.weights(context.runtime)
        # The name is part of it, because it chooses the default layer.
        identity = ("bertscore", self.VERSION, weights.revision, self.layer or self.model.written, self.max_tokens)

        def compute(packed: list[str]) -> list[tuple[float, bool]]:
            from harness.measures.token_matching import Matcher

            if (key := repr(identity)) not in context.run_state:
                context.run_state[key] = Matcher(
                    weights.folder, self.model.written, self.layer, self.max_tokens, context.runtime.device("fp32")
                )
            return list(context.run_state[key].f1([json.loads(pair) for pair in packed]))

        packed = [json.dumps([pair.reference, pair.candidate]) for pair in pairs]
        found = context.cached(identity, packed, compute, chunk=max(1, len(packed)))
        return [PairScore(score, flags=("bertscore-cut",) if cut else ()) for score, cut in found]
