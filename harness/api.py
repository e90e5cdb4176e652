"""The Python API's `run`: the runner, and then what is made of its result."""

from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.result import Result
from harness.runner import api as runner


def run(card: Card | str | Path, **options: Any) -> Result:
    return runner.run(card, **options)
