"""Exit statuses, options and printing that several commands share."""

from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INCONCLUSIVE = 4


CardName = Annotated[str, typer.Argument(metavar="CARD", help="A YAML file, or the name of a bundled card.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as systems.llm.repeats=5."),
]
AllowPaths = Annotated[
    list[Path] | None, typer.Option("--allow-path", metavar="DIR", help="Let the card read beneath this folder too.")
]


def split_commas(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]


def show(*views: Any) -> None:
    """Print tables and text. Nothing is read as markup."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 120)
    for view in views:
        console.print(view, soft_wrap=isinstance(view, str))
