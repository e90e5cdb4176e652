"""Matrix products on a CPU through oneDNN, which ships with torch.

torch gives products in fp32, and those inside its attention kernel, to MKL, which runs at half speed or less on AMD
processors. In bf16 it does use oneDNN, but converts and rearranges the weights at every call. The operators used here
are the ones that `torch.compile` emits, and they need no compiler.
"""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

_TYPICAL_ROWS = 256  # oneDNN chooses the layout of weights for inputs of about this many rows. Any number works.


def has_onednn(tensor: Tensor) -> bool:
    """Whether `product` can take a tensor of this type on this device."""
    return tensor.is_cpu and tensor.dtype in _types()


@cache
def _types() -> list[torch.dtype]:
    if not (torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")):
        return []
    return [torch.float32, torch.bfloat16] if torch.ops.mkldnn._is_mkldnn_bf16_supported() else [torch.float32]


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    """`rows @ weight.T + bias`, or the GELU of that, without gradients."""
    found: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        rows, weight, bias, "gelu" if gelu else "none", [], "none"
    )
    return found


def outruns_fused_attention(values: Tensor) -> bool:
    """Whether attention from oneDNN's products is faster. With AMX, torch's own kernel uses oneDNN too."""
    return has_onednn(values) and not _has_amx()


@cache
def _has_amx() -> bool:
    return bool(torch.cpu.get_capabilities().get("amx_bf16"))


def attention_by_head(query: Tensor, key: Tensor, value: Tensor, causal_mask: Tensor | None = None) -> Tensor:
    """Attention with scores in fp32, without gradients. Each part has heads first, and the queries are already scaled.

    `causal_mask` is added to the scores of the last keys.
    """
    attended = []
    for queries, keys, values in zip(query.float(), key.float(), value, strict=True):
        scores = product(queries, keys)
        if causal_mask is not None:
            scores[:, -causal_mask.shape[1] :] += causal_mask
        attended.append(product(torch.softmax(scores, -1, out=scores).to(values.dtype), values.T))
    return torch.stack(attended)


def autocast_type(values: Tensor) -> Tensor:
    """The values as a matrix product would take them."""
    device = values.device.type
    return values.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else values


def prepare_linear_layers(model: torch.nn.Module) -> None:
    """Freeze the model, and have its linear layers keep their weights in the layout that oneDNN computes with."""
    for module in model.requires_grad_(False).modules():
        if type(module) is torch.nn.Linear:
            module.__class__ = PreparedLinear
    # glibc gives freed memory back to the system, so that every pass has to fault its pages in again. But it keeps
    # twice the largest block, up to 32 MB, that it has seen freed (M_MMAP_THRESHOLD in `man mallopt`).
    torch.empty(31 * 2**20, dtype=torch.uint8)


class PreparedLinear(torch.nn.Linear):
    """Once it is unfrozen for training, or where there is no oneDNN, it is an ordinary linear layer."""

    def forward(self, rows: Tensor, gelu: bool = False) -> Tensor:
        rows = autocast_type(rows)
        if self.weight.requires_grad or not has_onednn(rows):
            found = super().forward(rows)
        elif rows.requires_grad:
            # For more dimensions oneDNN returns a view, which a model such as Longformer could not change in place.
            found = _WithGradient.apply(rows.reshape(-1, self.in_features), self).view(*rows.shape[:-1], -1)
        else:
            return product(rows, self.prepared(rows.dtype), self.bias, gelu)
        return torch.nn.functional.gelu(found) if gelu else found

    def discard_original(self) -> None:
        """Halves the memory of a layer that will only run forwards, in the type of its weights."""
        if has_onednn(self.weight):
            self.prepared(self.weight.dtype)
            self.weight = torch.nn.Parameter(self.weight.new_empty(0), requires_grad=False)

    def prepared(self, dtype: torch.dtype, transposed: bool = False) -> Tensor:
        made = _PREPARED.setdefault(self, {})
        if (dtype, transposed) not in made:
            weight = (self.weight.T if transposed else self.weight).to(dtype).contiguous()
            made[dtype, transposed] = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
        return made[dtype, transposed]


_PREPARED = WeakKeyDictionary[PreparedLinear, dict[tuple[torch.dtype, bool], Tensor]]()
"""Kept outside the layers, because these tensors cannot be copied or saved with a model."""


class _WithGradient(torch.autograd.Function):
    """A frozen layer's output, with the gradient for its input that an explainer needs."""

    @staticmethod
    def forward(context: Any, rows: Tensor, layer: PreparedLinear) -> Tensor:
        context.layer = layer
        return product(rows, layer.prepared(rows.dtype), layer.bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return product(gradient, context.layer.prepared(gradient.dtype, transposed=True)), None
