"""A classifier made of public weights and a small trained part, written out as an ordinary model folder.

An adapter is one safetensors file. `NAME.down` and `NAME.up` add `up @ down` to the parameter NAME, and any other
tensor replaces the parameter of its name. Its metadata holds `adapter`: JSON with the format and the head's labels.
"""

import json
from pathlib import Path
from typing import Any

from harness.core.cache import fitted_folder
from harness.core.errors import InputError, some
from harness.core.files import digest
from harness.models.weights import Weights

FORMAT = 1


def save_adapter(path: Path, tensors: dict[str, Any], labels: list[str]) -> None:
    """Write a trained part. `labels` names the head's outputs, in order."""
    from safetensors.torch import save_file

    plain = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
    save_file(plain, path, {"adapter": json.dumps({"format": FORMAT, "labels": labels})})


def adapted(base: Weights, layers: int | None, adapter: Path | None, sha256: str | None) -> Weights:
    """The first `layers` of a model, with an adapter whose hash the caller has checked."""
    if layers is None and adapter is None:
        return base
    key = digest("adapted", FORMAT, base.revision, layers, sha256)
    return Weights(fitted_folder(key, lambda folder: _write(base, layers, adapter, folder)), key)


def _write(base: Weights, layers: int | None, adapter: Path | None, folder: Path) -> None:
    from harness.models.loading import load_pretrained

    tensors, labels = _read(adapter) if adapter else ({}, [])
    options = _first_layers(base.config, layers) if layers else {}
    if labels:
        options |= {"id2label": dict(enumerate(labels)), "ignore_mismatched_sizes": True}
    had_head = any(name.endswith("ForSequenceClassification") for name in base.config.get("architectures") or [])
    auto_class = "AutoModelForSequenceClassification" if adapter or had_head else "AutoModel"
    tokenizer, model, missing = load_pretrained(auto_class, base.folder, **options)
    # What the checkpoint lacks was drawn at random, and must stay missing so that it is noticed.
    state = {name: tensor for name, tensor in model.state_dict().items() if name not in missing}
    if adapter:
        if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
            raise InputError.at(adapter, None, f"{some(broken)} holds values that are not numbers. Train it again.")
        shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
        state |= _changed(state, shapes, tensors, adapter)
        new_head = len(labels) != len(base.config.get("id2label") or "01")
        head = {name for name in shapes if new_head and shapes[name][:1] == (len(labels),)}
        if lacking := (missing | head) - set(tensors):
            raise InputError.at(adapter, None, f"lacks {some(sorted(lacking))}, so the model would answer at random.")
    model.save_pretrained(folder, state_dict=state)
    tokenizer.save_pretrained(folder)


def _first_layers(config: dict[str, Any], layers: int) -> dict[str, Any]:
    name = next((name for name in ("num_hidden_layers", "n_layers") if name in config), None)
    if name is None or layers > config[name]:
        has = f"has {config[name]} layers" if name else "does not say how many layers it has"
        raise InputError.under("layers", message=f"the model {has}. Lower this, or remove it.")
    return {name: layers} | ({"layer_types": config["layer_types"][:layers]} if config.get("layer_types") else {})


def _read(path: Path) -> tuple[dict[str, Any], list[str]]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["adapter"])
            if about["format"] > FORMAT:
                raise InputError.at(path, None, "was written by a newer clinical-harness. Upgrade to use it.")
            return {name: file.get_tensor(name).float() for name in file.keys()}, list(map(str, about["labels"]))  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        message = "is not an adapter. Write one with harness.models.adapter.save_adapter."
        raise InputError.at(path, None, message) from None


def _changed(state: dict[str, Any], shapes: dict[str, Any], tensors: dict[str, Any], path: Path) -> dict[str, Any]:
    changed = {}
    for key, tensor in tensors.items():
        name, _, part = key.rpartition(".")
        if part in ("up", "down") and name in state and len(shapes[name]) == 2:
            (rows, columns), up, down = shapes[name], tensors.get(f"{name}.up"), tensors.get(f"{name}.down")
            paired = up is not None and down is not None and up.ndim == 2
            if paired and (up.shape[0], *down.shape) == (rows, up.shape[1], columns):  # type: ignore[union-attr]
                changed[name] = state[name].float() + up @ down  # type: ignore[operator]
                continue
        elif shapes.get(key) == tensor.shape:
            changed[key] = tensor
            continue
        remedy = "Name the model and layers that it was trained with."
        raise InputError.at(path, None, f"its tensor {key} does not fit the model. {remedy}")
    return changed
