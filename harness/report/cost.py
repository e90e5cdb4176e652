"""The table of cost and speed."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.core.result import SystemResult

Cell = tuple[float | None, str]
"""A value to sort and export, and its text."""
_NONE: Cell = (None, "–")


@dataclass(frozen=True)
class CostTable:
    heads: list[str]
    rows: dict[str, list[Cell]]
    remark: str


def cost_table(systems: Mapping[str, SystemResult]) -> CostTable:
    cells = {name: _cells(system) for name, system in systems.items()}
    heads = list(max(cells.values(), key=len))
    remark = (
        "Requests, tokens and cost are those behind the answers, whenever they were made."
        if any(system.usage for system in systems.values())
        else "No system made a request to a language model, so there are no tokens to pay for."
    )
    remark += " Time in this run includes fitting and leaves out whatever was cached, so it is not a model's speed."
    return CostTable(heads, {name: [own.get(head, _NONE) for head in heads] for name, own in cells.items()}, remark)


def _cells(system: SystemResult) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    if usage := system.usage:
        counts = {
            "Requests": usage.requests,
            "From the cache": usage.cached,
            "Tokens in": usage.input_tokens,
            "Tokens out": usage.output_tokens,
        }
        cells = {head: (number, f"{number:,}") for head, number in counts.items()}
        cells["Cost (USD)"] = _dollars(usage.cost)
    return cells | {"Time in this run (s)": (system.seconds, f"{system.seconds:,.1f}")}


def _dollars(amount: float | None) -> Cell:
    return amount, "unknown" if amount is None else f"{amount:.2g}" if 0 < amount < 0.1 else f"{amount:,.2f}"
