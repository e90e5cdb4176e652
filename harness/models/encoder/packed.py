"""A faster forward pass through the modules of BERT and its close relatives, for inference and training alike.

A CPU computes no padding, and a classifier's last layer is computed for the first token only.
"""

from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import dropout, relu, scaled_dot_product_attention

from harness.models.kernels import attention_by_head, autocast_type, outruns_fused_attention

Inputs = dict[str, Tensor]
"""What the stock pass takes, padded on the right."""
_SHORTEST = 192  # Tokens. In a shorter text, a call for each head costs more than it saves.
_LONGEST = 1024  # Tokens. The scores of a longer text take too much memory to hold at once.


class Layer(NamedTuple):
    query: Any
    key: Any
    value: Any
    attention_dropout: Any
    mix: Any
    mix_dropout: Any
    mix_norm: Any
    up: Any
    down: Any
    down_dropout: Any
    down_norm: Any


class Family(NamedTuple):
    layers: str
    parts: str
    """Where a layer keeps each field of `Layer`; "-" for one that it lacks."""
    head: Callable[[Any, Tensor], Any]
    """A classifier's logits, from hidden states of one token each."""


_BERT = """attention.self.query attention.self.key attention.self.value attention.self.dropout
    attention.output.dense attention.output.dropout attention.output.LayerNorm
    intermediate.dense output.dense output.dropout output.LayerNorm"""
_DISTILBERT = """attention.q_lin attention.k_lin attention.v_lin attention.dropout attention.out_lin - sa_layer_norm
    ffn.lin1 ffn.lin2 ffn.dropout output_layer_norm"""
_ROBERTA = Family("encoder.layer", _BERT, lambda model, first: model.classifier(first))
FAMILIES = {
    "bert": Family("encoder.layer", _BERT, lambda m, first: m.classifier(m.dropout(m.bert.pooler(first)))),
    "distilbert": Family(
        "transformer.layer", _DISTILBERT, lambda m, first: m.classifier(m.dropout(relu(m.pre_classifier(first[:, 0]))))
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
}


def covers(model: Any) -> bool:
    config = model.config
    activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
    return config.model_type in FAMILIES and activation == "gelu" and not getattr(config, "is_decoder", False)


class Block(NamedTuple):
    """Neighbouring rows that attend in one call."""

    rows: int
    width: int
    real: Tensor | None
    """Which tokens are not padding, if there is any."""


class Packed:
    """It uses the model's own weights, and so its gradients are the model's."""

    def __init__(self, model: Any) -> None:
        self._model, self._family = model, FAMILIES[model.config.model_type]
        self._heads: int = model.config.num_attention_heads
        self._layers = [
            Layer(*(None if path == "-" else attrgetter(path)(layer) for path in self._family.parts.split()))
            for layer in attrgetter(self._family.layers)(model.base_model)
        ]

    def logits(self, inputs: Inputs) -> Tensor:
        states, blocks = self._through(inputs, len(self._layers) - 1)
        logits: Tensor = self._family.head(self._model, self._first_token(states, blocks)[:, None])
        return logits

    def summed_states(self, inputs: Inputs) -> Tensor:
        """The sum of each row's last hidden states."""
        states, blocks = self._through(inputs, len(self._layers))
        parts = zip(_unpacked(states.float(), blocks), blocks, strict=True)
        return torch.cat([(part if at.real is None else part * at.real[..., None]).sum(dim=1) for part, at in parts])

    def _through(self, inputs: Inputs, depth: int) -> tuple[Tensor, list[Block]]:
        given = {name: value for name, value in inputs.items() if name != "attention_mask"}
        states, blocks = _pack(self._model.base_model.embeddings(**given), inputs.get("attention_mask"))
        for layer in self._layers[:depth]:
            # One fused product for the three is no faster on a CPU, and joining their weights has a cost.
            rows = autocast_type(states)
            three = [_unpacked(project(rows), blocks) for project in (layer.query, layer.key, layer.value)]
            attended = [self._attend(layer, block, *parts) for block, *parts in zip(blocks, *three, strict=True)]
            states = _after_attention(layer, states, _joined(attended))
        return states, blocks

    def _attend(self, layer: Layer, block: Block, *projected: Tensor) -> Tensor:
        query, key, value = (part.unflatten(-1, (self._heads, -1)).transpose(1, 2) for part in projected)
        real = None if block.real is None else block.real[:, None, None]
        attended = attention(query, key, value, real, _rate(layer.attention_dropout))
        return attended.transpose(1, 2).reshape(block.rows * block.width, -1)

    def _first_token(self, states: Tensor, blocks: list[Block]) -> Tensor:
        """The last layer, with no token's key or value computed: q·(Wx + b) is (qW)·x plus a constant, which softmax
        ignores, and a weighted sum of Wx + b is W times the weighted sum of x, plus b times the sum of the weights."""
        layer, parts, by_head = self._layers[-1], _unpacked(states, blocks), (self._heads, -1)
        first = _joined([part[:, 0] for part in parts])
        query = layer.query(first).unflatten(-1, by_head)
        query = query.float() * query.shape[-1] ** -0.5
        keys, values = (projection.weight.unflatten(0, by_head) for projection in (layer.key, layer.value))
        with torch.autocast(states.device.type, enabled=False):  # These products are too small to gain from bf16.
            folded = torch.einsum("rhd,hdx->rhx", query, keys)
            sums, totals = [], []
            for queries, part, block in zip(folded.split([block.rows for block in blocks]), parts, blocks, strict=True):
                scores = queries @ part.mT
                if block.real is not None:
                    scores = scores.masked_fill(~block.real[:, None], -torch.inf)
                weights = layer.attention_dropout(scores.softmax(dim=-1))
                sums.append(weights @ part)
                totals.append(weights.sum(dim=-1, keepdim=True))
            attended = torch.einsum("rhx,hdx->rhd", _joined(sums), values)
            attended = attended + _joined(totals) * layer.value.bias.unflatten(0, by_head)
        return _after_attention(layer, first, attended.flatten(1))


def _pack(embedded: Tensor, mask: Tensor | None) -> tuple[Tensor, list[Block]]:
    """The rows end to end. A GPU keeps its padding, which costs it less than a call for every length would."""
    rows, width, _ = embedded.shape
    if mask is None or bool(mask.all()):
        return embedded.flatten(0, 1), [Block(rows, width, None)]
    if _keeps_padding(embedded):
        return embedded.flatten(0, 1), [Block(rows, width, mask.bool())]
    lengths = groupby(mask.sum(dim=1).tolist())
    return embedded[mask.bool()], [Block(len(list(alike)), length, None) for length, alike in lengths]


def _keeps_padding(states: Tensor) -> bool:
    return not states.is_cpu


def _unpacked(states: Tensor, blocks: list[Block]) -> list[Tensor]:
    parts = states.split([block.rows * block.width for block in blocks]) if len(blocks) > 1 else [states]
    return [part.unflatten(0, (block.rows, block.width)) for part, block in zip(parts, blocks, strict=True)]


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _after_attention(layer: Layer, states: Tensor, attended: Tensor) -> Tensor:
    states = layer.mix_norm(dropout(layer.mix(attended), _rate(layer.mix_dropout)).float().add_(states))
    fed = layer.down(layer.up(states, gelu=True))
    normed: Tensor = layer.down_norm(layer.down_dropout(fed).float().add_(states))
    return normed


def _rate(module: Any) -> float:
    return float(module.p) if module is not None and module.training else 0.0


def attention(query: Tensor, key: Tensor, value: Tensor, real: Tensor | None, rate: float) -> Tensor:
    """Scaled dot-product attention. torch's fused kernel for a CPU has no dropout, and its substitute is slow."""
    width, scale = query.shape[-2], query.shape[-1] ** -0.5
    if query.is_cpu and real is None and width <= _LONGEST:
        faster = outruns_fused_attention(query)
        if rate or (faster and query.dtype == torch.bfloat16):
            scores = (query.contiguous() * scale) @ key.contiguous().mT
            return dropout(torch.softmax(scores, -1, out=None if scores.requires_grad else scores), rate) @ value
        if faster and width >= _SHORTEST and not query.requires_grad:
            heads = (part.flatten(0, 1).contiguous() for part in (query * scale, key, value))
            return attention_by_head(*heads).view(query.shape)
    return scaled_dot_product_attention(query, key, value, real, rate)
