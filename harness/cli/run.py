from pathlib import Path
from typing import Annotated

import typer

import harness
from harness.cli import common
from harness.cli.common import (
    AllowPaths,
    AsJson,
    CardName,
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
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the new requests, tokens and cost. Send and train nothing.")
    ] = False,
    budget: common.Budget = None,
    batch: common.Batch = False,
    offline: common.Offline = False,
    concurrency: common.Concurrency = None,
    attempts: common.Attempts = None,
    timeout: common.Timeout = None,
    device: common.Device = None,
    approve: common.Approve = None,
    allow_path: AllowPaths = None,
    quiet: common.Quiet = False,
) -> None:
    """Run a card's systems on the same items, and compare them."""
    from harness.models.ledger import dollars
    from harness.runner.api import estimate

    sending = {"concurrency": concurrency, "attempts": attempts, "timeout": timeout, "approve": approve}
    options = run_options(**sending, budget=budget, batch=batch, offline=offline, device=device, quiet=quiet)
    loaded = harness.load(card, overrides or [], model=model, allow_paths=allow_path or [])
    if dry_run:
        expected = estimate(loaded, systems=split_commas(system), limit=limit, options=options)
        print(expected.model_dump_json(indent=1)) if as_json else show(expected.view())
        return
    result = harness.run(loaded, systems=split_commas(system), limit=limit, out=out, options=options)
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        spent = f"New replies cost about {dollars(result.spent)}. " * bool(result.spent)
        show(result.view(), f"\n{spent}Written to {result.folder}")
    if not result.complete:
        if as_json:
            for name, own in result.systems.items():
                if not own.complete:
                    typer.echo(f"{name}: {' '.join(own.warnings)}", err=True)
        raise typer.Exit(Exit.INCOMPLETE)
