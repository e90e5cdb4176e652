"""Where local models run, and at what precision."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from harness.core.errors import InputError, UnavailableError, require

Precision = Literal["auto", "fp32", "bf16"]


@dataclass(frozen=True)
class Device:
    name: Literal["cuda", "mps", "cpu"]
    precision: Literal["fp32", "bf16"]
    copies: int = 1
    """How many such devices share inference, each with its own copy of the model."""

    @property
    def places(self) -> list[str]:
        """Their names in torch."""
        return [f"{self.name}:{at}" for at in range(self.copies)] if self.copies > 1 else [self.name]

    @property
    def batch_tokens(self) -> int:
        """Tokens in one forward pass. On a CPU, more would not fit in its cache, and fewer refetch the weights."""
        return {"cuda": 16384, "mps": 4096, "cpu": 2048}[self.name]

    @property
    def chunk(self) -> int:
        """Texts computed between saves: enough to keep every device busy."""
        return (64 if self.name == "cpu" else 512) * self.copies


def check_device_name(name: str) -> None:
    if name not in ("auto", "cpu", "mps", "cuda"):
        hint = " To choose among GPUs, set CUDA_VISIBLE_DEVICES." if re.match(r"cuda:", name) else ""
        raise InputError(f"--device must be cpu, mps, cuda or auto.{hint}")


@cache
def pick_device(wanted: str = "auto", precision: Precision = "auto") -> Device:
    """The device asked for, or else the first of CUDA, MPS and the CPU that works; in bf16 where that is native."""
    require("torch", "torch", "transformers")
    import torch

    gpus = range(torch.cuda.device_count() if wanted in ("auto", "cuda") and torch.cuda.is_available() else 0)
    capabilities = [torch.cuda.get_device_capability(at) for at in gpus]
    unusable = [at for at in gpus if not _has_kernels(capabilities[at], torch.cuda.get_arch_list())]
    if unusable and (wanted == "cuda" or len(unusable) < len(gpus)):
        major, minor = capabilities[at := unusable[0]]
        raise InputError(
            f"This build of torch cannot run on GPU {at} ({torch.cuda.get_device_name(at)}, compute capability "
            f"{major}.{minor}). Install a build that supports it (https://pytorch.org/get-started/locally/), "
            "choose other GPUs with CUDA_VISIBLE_DEVICES, or use --device cpu."
        )
    here = {"cuda": bool(gpus) and not unusable, "mps": torch.backends.mps.is_available(), "cpu": True}
    name = next(name for name in here if here[name]) if wanted == "auto" else wanted
    if not here[name]:
        raise InputError(f"--device {name}: torch finds no such device on this machine. Leave the option out.")
    if name == "cuda":
        device = Device("cuda", "bf16" if min(capabilities) >= (8, 0) else "fp32", len(gpus))
    elif name == "mps":
        device = Device("mps", "fp32")
    else:
        able = torch.cpu.get_capabilities()
        device = Device("cpu", "bf16" if able.get("avx512_bf16") or able.get("amx_bf16") else "fp32")
    return device if precision == "auto" else replace(device, precision=precision)


def _has_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """CUDA's `sm_86` runs on 8.6 and later 8.x, and `compute_86` on anything later. A build for AMD names neither."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not built or any(
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built
    )


def smaller(size: int, error: RuntimeError, least: int = 1) -> int:
    """Half the size of a piece of work that ran out of memory. Any other error is raised again."""
    if not re.search(r"out of memory|can't allocate memory|not enough memory|ALLOC_FAILED", str(error), re.I):
        raise error
    if size <= least:
        raise UnavailableError(
            "The device ran out of memory even for the smallest batch. Close other programs that use it, lower "
            "max_tokens, or use --device cpu. What was finished is kept."
        ) from None
    return max(least, size // 2)
