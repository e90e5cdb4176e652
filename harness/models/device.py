"""Where local models run, and at what precision."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from harness.core.errors import require

Precision = Literal["auto", "fp32", "bf16"]


@dataclass(frozen=True)
class Device:
    name: Literal["cuda", "mps", "cpu"]
    precision: Literal["fp32", "bf16"]

    @property
    def batch_tokens(self) -> int:
        """Tokens in one forward pass. A CPU is fastest while the activations fit in its cache."""
        return {"cuda": 16384, "mps": 4096, "cpu": 1536}[self.name]


@cache
def pick_device(precision: Precision = "auto") -> Device:
    """CUDA, MPS or the CPU, with bf16 where the hardware computes it natively."""
    require("torch", "torch", "transformers")
    import torch

    if torch.cuda.is_available():
        device = Device("cuda", "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32")
    elif torch.backends.mps.is_available():
        device = Device("mps", "fp32")
    else:
        able = torch.cpu.get_capabilities()
        device = Device("cpu", "bf16" if able.get("avx512_bf16") or able.get("amx_bf16") else "fp32")
    return device if precision == "auto" else Device(device.name, precision)
