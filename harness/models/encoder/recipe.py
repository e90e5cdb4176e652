"""The `train` section of an encoder."""

from typing import Literal

from pydantic import Field

from harness.core.settings import Settings


class Recipe(Settings):
    """AdamW with a linear warm-up and decay, keeping the epoch with the lowest validation loss."""

    epochs: int = Field(3, ge=1, le=1000)
    learning_rate: float = Field(3e-5, gt=0)
    batch_size: int = Field(16, ge=1)
    """The number of items in each update. Any size fits in memory, because gradients are accumulated."""
    seed: int = Field(0, ge=0, lt=2**63)
    class_weights: Literal["balanced", "none"] = "balanced"
    patience: int = Field(2, ge=1)
    """Stop after this many epochs without a lower validation loss."""
    warmup: float = Field(0.1, ge=0, lt=1)
    """The share of updates over which the learning rate rises."""
    weight_decay: float = Field(0.01, ge=0)
    attention_dropout: float | None = Field(None, ge=0, lt=1)
    """The dropout rate of the attention weights. The default is the model's own."""
