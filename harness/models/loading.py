"""Loads a Hugging Face model from a folder, running none of its code."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, require
from harness.core.network import switch_off_telemetry
from harness.models.device import smaller
from harness.models.weights import cased_without_saying, read_config

_SAFELY = {"local_files_only": True, "trust_remote_code": False}
_FETCH_KERNELS = ("mra", "rwkv", "yoso", "eetq", "fbgemm_fp8", "metal", "mxfp4")
"""The architectures and quantisations that download kernels from the Hub even under USE_HUB_KERNELS=0."""


def moved(model: Any, place: str) -> Any:
    if place.startswith("cuda"):
        import torch

        # From the H100 on, torch prefers cuDNN's attention, which makes a new plan for every length of text.
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        return model.to(place)
    except RuntimeError as error:
        smaller(1, error)  # There is nothing to make smaller, so it raises.


def load_tokenizer(folder: Path) -> Any:
    with _transformers(folder, "has no tokenizer that can be loaded") as transformers:
        casing = {"do_lower_case": False} if cased_without_saying(folder) else {}
        config = _config(transformers, folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, config=config, **_SAFELY, **casing)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError.at(folder, None, "has no tokenizer. Save one beside the model with save_pretrained.")
    return tokenizer


def load_pretrained(auto_class: str, folder: Path, **options: Any) -> tuple[Any, Any, set[str]]:
    """The tokenizer, the model, and the names of the parameters that the checkpoint lacks."""
    written = read_config(folder)
    for name in (written.get("model_type"), (written.get("quantization_config") or {}).get("quant_method")):
        if name in _FETCH_KERNELS:
            remedy = "Choose another model, or run this one on a server and give that server's address."
            raise InputError.at(folder, None, f"uses {name}, for which transformers downloads code to run. {remedy}")
    with _transformers(folder, f"cannot be loaded with {auto_class}") as transformers:
        auto, config = getattr(transformers, auto_class), _config(transformers, folder)
        architecture = auto._model_mapping[type(config)]
        model, report = (architecture if config.model_type == "bert" else auto).from_pretrained(
            folder,
            weights_only=True,
            output_loading_info=True,
            # Naming the attention keeps a checkpoint's config from naming a kernel to download and run.
            attn_implementation="sdpa" if architecture._supports_sdpa else "eager",
            **_SAFELY,
            **options,
        )
    return load_tokenizer(folder), model.eval(), set(report["missing_keys"])


def _config(transformers: Any, folder: Path) -> Any:
    """The Auto classes go by the model type in the file, which an old BERT lacks, so BERT's own classes load it."""
    is_bert = read_config(folder).get("model_type") == "bert"
    return (transformers.BertConfig if is_bert else transformers.AutoConfig).from_pretrained(folder, **_SAFELY)


@contextmanager
def _transformers(folder: Path, fault: str) -> Iterator[Any]:
    """The library, quiet and off the network. What it raises about the folder becomes an InputError."""
    require("torch", "transformers")
    switch_off_telemetry()
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, KeyError, RuntimeError, ImportError, SafetensorError, pickle.UnpicklingError) as error:
        raise InputError.at(folder, None, f"{fault}: {str(error).strip().splitlines()[0]}") from None
