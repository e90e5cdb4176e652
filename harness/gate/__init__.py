"""The regression gate: `check` says whether a change made a card's systems worse."""

from harness.gate.api import check

__all__ = ["check"]
