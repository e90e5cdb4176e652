"""Commands that put a system to use on unlabelled documents: `predict`, `screen` and `export`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import harness
from harness.cli.common import (
    READING,
    RUNNING,
    AllowPaths,
    AsJson,
    CardName,
    DryRun,
    Exit,
    Model,
    Overrides,
    read_options,
    run_options,
    show,
    show_json,
    show_result,
    split_commas,
    takes,
    written_to,
)
from harness.core.errors import InputError

if TYPE_CHECKING:
    from harness.screen.predict import Screening
    from harness.screen.rounds import ScreeningRound


MinRecall = Annotated[
    float,
    typer.Option(
        metavar="SHARE", help="Exclude records only if the lower 95% confidence bound on recall reaches this."
    ),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=THEIRS", help="Map a column of the card to those of the files, as in text=title,abstract."
    ),
]


@takes(*READING, *RUNNING)
def predict(
    card: CardName,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Search exports, tables, articles or folders.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write: .csv, .tsv, .jsonl, .xlsx or .ris.")],
    figure: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For several questions, also draw a traffic-light plot in this .svg file."),
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="The system to apply. If you name two, a person decides where they disagree."
        ),
    ] = None,
    sort: Annotated[
        bool, typer.Option("--sort", help="Put the records that need reading first, highest score first.")
    ] = False,
    column: Columns = None,
    min_recall: MinRecall = 0.95,
    model: Model = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
    dry_run: DryRun = False,
    allow_path: AllowPaths = None,
    **shared: Any,
) -> None:
    """Apply a system to unlabelled documents, training it first if necessary. No record is dropped."""
    from harness.screen.predict import estimate

    options = run_options(shared)
    loaded = harness.load(card, overrides or [], model=model, allow_paths=allow_path or [])
    systems, columns = split_commas(system), _columns(column)
    reading = read_options(shared)
    if dry_run:
        expected = estimate(loaded, files, systems, columns, min_recall, reading, options)
        show_result(expected, as_json)
        return
    result = harness.predict(
        loaded,
        files,
        out=out,
        figure=figure,
        systems=systems,
        sort=sort,
        columns=columns,
        min_recall=min_recall,
        read_options=reading,
        options=options,
    )
    _show_written(result, as_json, "are left to a person", result.figures)


def _show_written(
    result: "Screening | ScreeningRound", as_json: bool, if_failed: str, figures: Sequence[Path] = ()
) -> None:
    show_result(result, as_json, written_to(result.out, *figures, spent=result.spent))
    if not result.complete:
        show(f"Some requests failed, so their records {if_failed}. Run it again.", err=True)
        raise typer.Exit(Exit.INCOMPLETE)


def _columns(assignments: list[str] | None) -> dict[str, list[str]]:
    columns = {}
    for assignment in assignments or []:
        ours, _, theirs = assignment.partition("=")
        if not (names := split_commas([theirs])):
            raise InputError(f"--column {assignment}: write the card's column and then the file's, as in text=Summary.")
        columns[ours.strip()] = names
    return columns


@takes(*READING, *RUNNING, without=["ray"])
def screen(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Your search exports, or the sheet from the last round.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="SHEET", help="The .xlsx, .csv or .tsv file to write. Default: the sheet that you gave."),
    ] = None,
    recall: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="The target recall of relevant records. Default: the last round's, or 0.95."
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="The confidence level for that recall. Default: the last round's, or 0.95."),
    ] = None,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Confirm that you changed more than ten earlier decisions.")
    ] = False,
    card: Annotated[
        str | None, typer.Option("--card", metavar="CARD", help="A card whose scores help to order the records.")
    ] = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="The card's system to use, if it has several.")
    ] = None,
    model: Model = None,
    column: Columns = None,
    as_json: AsJson = False,
    allow_path: AllowPaths = None,
    **shared: Any,
) -> None:
    """Put a review's unread records in reading order, and say whether reading may stop."""
    from harness.screen import rounds

    result = rounds.screen(
        files,
        out=out,
        recall=recall,
        confidence=confidence,
        card=harness.load(card, model=model, allow_paths=allow_path or []) if card else None,
        system=system,
        model=None if card else model,
        accept_changes=accept_changes,
        columns=_columns(column),
        read_options=read_options(shared),
        options=run_options(shared),
    )
    _show_written(result, as_json, "have no score")


@takes(*RUNNING, only=["offline", "device", "ray", "quiet"])
def export(
    card: CardName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="The encoder to export. Default: the card's only fine-tuned one.")
    ] = None,
    min_recall: MinRecall = 0.95,
    overrides: Overrides = None,
    as_json: AsJson = False,
    allow_path: AllowPaths = None,
    **shared: Any,
) -> None:
    """Save a fine-tuned encoder as a Hugging Face folder, with its threshold and a model card."""
    loaded = harness.load(card, overrides or [], allow_paths=allow_path or [])
    options = run_options(shared)
    exported = harness.export(loaded, out=out, system=system, min_recall=min_recall, options=options)
    if as_json:
        show_json(exported)
    else:
        said = [exported.recall.statement] if exported.recall else []
        show(*said, *(f"- {warning}" for warning in exported.warnings), f"Written to {out}")
