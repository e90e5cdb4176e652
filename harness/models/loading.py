"""Loads a Hugging Face model from a folder, running none of its code."""

import pickle
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.telemetry import switch_off_telemetry
from harness.models.device import smaller


def moved(model: Any, place: str) -> Any:
    try:
        return model.to(place)
    except RuntimeError as error:
        smaller(1, error)  # There is nothing to make smaller, so it raises.


def load_pretrained(auto_class: str, folder: Path, **options: Any) -> tuple[Any, Any, set[str]]:
    """The tokenizer, the model, and the names of the parameters that the checkpoint lacks."""
    switch_off_telemetry()
    import transformers
    from safetensors import SafetensorError

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"local_files_only": True, "trust_remote_code": False}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safely)
        # Naming the attention keeps a checkpoint's config from naming a kernel to download and run.
        config = transformers.AutoConfig.from_pretrained(folder, **safely)
        architecture = getattr(transformers, auto_class)
        fast = architecture._model_mapping[type(config)]._supports_sdpa
        model, report = architecture.from_pretrained(
            folder,
            weights_only=True,
            output_loading_info=True,
            attn_implementation="sdpa" if fast else "eager",
            **safely,
            **options,
        )
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
        raise InputError.at(folder, None, f"cannot be loaded with {auto_class}: {str(error).splitlines()[0]}") from None
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError.at(folder, None, "has no tokenizer. Save one beside the model with save_pretrained.")
    return tokenizer, model.eval(), set(report["missing_keys"])
