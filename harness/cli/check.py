import os
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli.common import (
    RUNNING,
    AllowPaths,
    AsJson,
    Exit,
    Limit,
    Overrides,
    run_options,
    show,
    show_json,
    split_commas,
    takes,
)
from harness.core.errors import InputError
from harness.core.files import writing

_EXITS = {"regression": Exit.FAILED, "broken": Exit.INCOMPLETE, "inconclusive": Exit.INCONCLUSIVE}


@takes(*RUNNING, without=["ray"])
def check(
    against: Annotated[str, typer.Option(metavar="REF", help="The baseline: a git revision, or a run folder.")],
    card: Annotated[
        str | None,
        typer.Argument(metavar="[CARD]", help="The card to check. Default: every card that the change affects."),
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Check only these systems. Separate several with commas.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME/MODEL", help="Use this model for the LLM systems, before and after the change."),
    ] = None,
    limit: Limit = None,
    early_stop: Annotated[
        bool, typer.Option("--early-stop", help="Test growing samples in sequence, and stop once the verdict is clear.")
    ] = False,
    overrides: Overrides = None,
    as_json: AsJson = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the result as JUnit XML.")] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the result as Markdown, for a pull request.")
    ] = None,
    allow_path: AllowPaths = None,
    **shared: Any,
) -> None:
    """Test whether a change made a card's systems worse.

    Exit status: 0 pass, 1 regression, 2 bad input, 3 incomplete, 4 inconclusive.
    """
    from harness import gate
    from harness.gate.formats import as_junit, as_markdown, view

    files = [(path, written) for path, written in ((junit, as_junit), (markdown, as_markdown)) if path]
    _check_places([path for path, _ in files])
    for path, _ in files:  # If this check cannot be made, CI must not publish an earlier one's verdict.
        path.unlink(missing_ok=True)
    options = run_options(shared)
    found = gate.check(
        card,
        against=against,
        systems=split_commas(system),
        model=model,
        limit=limit,
        early_stop=early_stop,
        overrides=overrides or [],
        allow_paths=allow_path or [],
        options=options,
    )
    for path, written in files:
        with writing(path) as file:
            file.write(written(found))
    if as_json:
        show_json(found)
    else:
        show(view(found))
    raise typer.Exit(Exit.DONE if found.passed else _EXITS[found.verdict])


def _check_places(paths: list[Path]) -> None:
    """Refuse, before any request, a file that cannot be written or that holds something else, such as a prompt."""
    from harness.gate.formats import is_own_output

    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--junit and --markdown name the same file. Give each its own.")
    for path in paths:
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise InputError.at(
                path.parent, None, "is not a folder that can be written to. Create it, or choose another."
            )
        if path.exists() and not (path.is_file() and is_own_output(path)):
            raise InputError.at(
                path, None, "exists, and is not from an earlier check. Move it, or choose another name."
            )
