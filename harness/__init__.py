"""Evaluate models that read clinical text: `load` a card, `run` it, `compare` two systems, `predict` with one.

In a notebook, `evaluate` scores systems on a DataFrame, and `outputs` gives their answers as one.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.core.errors import InputError
from harness.core.version import __version__

if TYPE_CHECKING:
    from harness.api import run
    from harness.card.load import load
    from harness.notebook.compare import compare
    from harness.notebook.evaluate import evaluate
    from harness.notebook.results import outputs
    from harness.screen.export import export
    from harness.screen.predict import predict

__all__ = ["InputError", "__version__", "compare", "evaluate", "export", "load", "outputs", "predict", "run"]

_LAZY = {
    "load": "harness.card.load",
    "run": "harness.api",
    "evaluate": "harness.notebook.evaluate",
    "outputs": "harness.notebook.results",
    "compare": "harness.notebook.compare",
    "predict": "harness.screen.predict",
    "export": "harness.screen.export",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `harness --help` loads neither numpy nor pydantic.
    if name not in _LAZY:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    found = getattr(import_module(_LAZY[name]), name)
    return import_module("harness.notebook.arguments").checked(found) if name in ("run", "predict") else found
