from typing import TYPE_CHECKING, Annotated

import typer

import harness
from harness.cli.common import AllowPaths, Overrides, show
from harness.core.errors import InputError, Problem

if TYPE_CHECKING:
    from harness.card.model import Card


def validate(
    cards: Annotated[list[str], typer.Argument(metavar="CARD...", help="YAML files, or names of bundled cards.")],
    data: Annotated[
        bool, typer.Option("--data", help="Also read and check the data and imported predictions.")
    ] = False,
    overrides: Overrides = None,
    allow_path: AllowPaths = None,
) -> None:
    """Report every mistake in cards, with its file and line. No model is called."""
    problems: list[Problem] = []
    for name in cards:
        try:
            card = harness.load(name, overrides or [], allow_paths=allow_path or [])
            if data:
                _check_data(card)
        except InputError as error:
            problems += error.problems
        else:
            has_data = card.dataset.splits or card.dataset.source
            show(f"{name}: valid" + ("" if has_data else ", but it names no data; give yours as dataset.source"))
    if problems:
        raise InputError(*problems)


def _check_data(card: "Card") -> None:
    from harness.cli.data import describe
    from harness.core.progress import Progress
    from harness.runner.api import executing

    dataset = card.data()
    describe(dataset)
    with executing(
        card, dataset, [name for name, system in card.systems.items() if system.kind == "imported"], Progress()
    ):
        pass
