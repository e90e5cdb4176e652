from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli.common import (
    AllowPaths,
    AsJson,
    CardName,
    Concurrency,
    Exit,
    Overrides,
    run_options,
    show,
    split_commas,
)


def run(
    card: CardName,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only these systems and those they read. Repeat, or use commas."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME/MODEL", help="The model for the card's LLM systems.")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Use a seeded sample of this many test items.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: runs/CARD.")] = None,
    as_json: AsJson = False,
    concurrency: Concurrency = None,
    allow_path: AllowPaths = None,
) -> None:
    """Run a card's systems on the same items, and compare them."""
    loaded = harness.load(card, overrides or [], model=model, allow_paths=allow_path or [])
    result = harness.run(
        loaded, systems=split_commas(system), limit=limit, out=out, options=run_options(concurrency=concurrency)
    )
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        show(result.view(), f"\nWritten to {result.folder}")
    if not result.complete:
        if as_json:
            for name, own in result.systems.items():
                if not own.complete:
                    typer.echo(f"{name}: {' '.join(own.warnings)}", err=True)
        raise typer.Exit(Exit.INCOMPLETE)
