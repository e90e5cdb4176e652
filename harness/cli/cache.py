"""`harness cache`."""

from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import AsJson, run_options, show, show_json, split_commas
from harness.core.errors import InputError, count, suggest

if TYPE_CHECKING:
    from harness.core.prune import Amount

app = typer.Typer(no_args_is_help=True, help="Inspect the cache, or remove entries from it.")


@app.command()
def info(as_json: AsJson = False) -> None:
    """Show where the cache is and what it holds."""
    from harness.core.cache import FORMAT, Cache
    from harness.core.prune import Selection, measure
    from harness.models.chat.batches import pending

    with closing(Cache()) as cache:
        held, folder = measure(cache, Selection()), cache.path.parent
    batches = [{"batch": one.batch, **one.identity, "requests": len(one.lines)} for one in pending()]
    if as_json:
        kinds = {name: asdict(amount) for name, amount in held.items()}
        show_json({"folder": str(folder), "format": FORMAT, **kinds, "batches": batches})
    else:
        show(f"{folder} (format {FORMAT})\n")
        _show_amounts(held)
        show(
            *(f"Batch {b['batch']} of {count(b['requests'], 'request')} for {b['model']} is pending." for b in batches)
        )


@app.command()
def prune(
    kind: Annotated[
        list[str] | None,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="What to remove: replies, predictions, fitted or downloads. Separate several with commas.",
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove entries of every kind.")] = False,
    older_than: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS", min=0, help="Remove only entries this old. Replies stay unless another option selects them."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME/MODEL", help="Remove only the replies of this model on a server.")
    ] = None,
    too_long: Annotated[
        bool,
        typer.Option(
            "--too-long", help="Remove only replies to prompts that a server rejected as too long, or truncated."
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be removed, but remove nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Remove replies without asking for confirmation.")] = False,
) -> None:
    """Remove the entries that the options select. Without options, only reclaim unused disk space."""
    from harness.core.cache import Cache
    from harness.core.prune import FREE_TO_REMAKE, KINDS, Selection, measure, remove

    kinds = list(KINDS) if everything else list(dict.fromkeys(split_commas(kind)))
    for name in kinds:
        if name not in KINDS:
            raise InputError(f"--kind: there is no kind '{name}'. {suggest(name, KINDS)}")
    if not kinds:
        kinds = ["replies"] if model or too_long else [] if older_than is None else list(FREE_TO_REMAKE)
    selection = Selection(kinds, older_than or 0, model, too_long)
    with closing(Cache()) as cache:
        chosen = measure(cache, selection)
    if dry_run:
        return _show_amounts(chosen, "Nothing was removed.")
    if "replies" in chosen and chosen["replies"].count and not yes:
        warning = f"This removes {chosen['replies'].count:,} of the replies, and asking again may cost money."
        if not ((confirm := run_options({}).confirm) and confirm(f"{warning} Continue?")):
            raise InputError(f"{warning} To do it, add --yes.")
    removed = remove(selection)
    return _show_amounts(removed, "Removed." if kinds else "Compacted. To remove things, see `cache prune --help`.")


def _show_amounts(amounts: dict[str, "Amount"], *after: str) -> None:
    from rich.filesize import decimal

    from harness.core.tables import table
    from harness.models.chat.policy import dollars

    rows = [[k, f"{a.count:,}", decimal(a.bytes), dollars(a.cost) if a.cost else ""] for k, a in amounts.items()]
    if rows:
        show(table(["kind", "count", "size", "known cost"], rows))
    show(*after)
