"""The `harness` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from harness.cli import audit, cache, cards, check, data, leaderboard, predict, run
from harness.cli.command import Command
from harness.cli.common import show, with_ray_address
from harness.core.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run.run)
app.command()(run.compare)
app.command()(run.size)
app.command()(check.check)
app.command()(run.report)
app.command()(run.figure)
app.command()(predict.predict)
app.command()(predict.screen)
app.command()(predict.export)
app.command()(cards.init)
app.command()(cards.validate)
app.command("list")(cards.list_cards)
app.command()(cards.schema)
app.add_typer(data.app, name="data")
app.add_typer(leaderboard.app, name="leaderboard")
app.add_typer(audit.app, name="audit")
app.add_typer(cache.app, name="cache")
for _group in (app, data.app, leaderboard.app, audit.app, cache.app):
    for _command in _group.registered_commands:
        _command.cls = Command


def _show_version(asked: bool) -> None:
    if asked:
        show(f"clinical-harness {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Evaluate models that read clinical text.

    Exit status: 0 done, 1 a regression or a failed verification, 2 bad input, 3 incomplete, 4 inconclusive.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Its encoding may lack a character, as on Windows.
    os.umask(0o077)  # What libraries write on our behalf is private too.
    # Most of the collector's passes, the one at exit included, would be over imported modules, which never go.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    app(with_ray_address(sys.argv[1:]), prog_name="harness")
