"""Dropout for training on a CPU, where torch draws each element's fate ten times more slowly than this does."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import dropout, scaled_dot_product_attention

_LEVELS = 2**16  # Each element gets 16 random bits, so a rate is met to within 1 in 131,072.


def dropped(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    if not values.is_cpu or rate == 1:
        return dropout(values, rate)
    return values * _kept(values, rate)


def attention(query: Tensor, key: Tensor, value: Tensor, real: Tensor | None, rate: float) -> Tensor:
    """Scaled dot-product attention. torch's fused kernel for a CPU has no dropout, and its substitute is slow."""
    if not rate or not query.is_cpu or real is not None:
        return scaled_dot_product_attention(query, key, value, real, rate)
    # Row by row, the weights stay in the cache.
    rows = zip(query * query.shape[-1] ** -0.5, key, value, strict=True)
    return torch.stack([dropped((q @ k.mT).softmax(dim=-1), rate) @ v for q, k, v in rows])


def _kept(like: Tensor, rate: float) -> Tensor:
    # Seeded from torch's generator, which is the one that a recipe seeds and a checkpoint stores.
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(like.numel() // 4 + 1).view(np.uint16)[: like.numel()]
    kept = (draws >= round(rate * _LEVELS)).astype(np.float32)
    return torch.from_numpy(kept).mul_(1 / (1 - rate)).view(like.shape).to(like.dtype)
