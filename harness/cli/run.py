"""`harness run`, and the commands that read what it writes: `compare`, `size`, `report` and `figure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import harness
from harness.cli.common import (
    RUNNING,
    AllowPaths,
    AsJson,
    CardName,
    DryRun,
    Exit,
    Limit,
    Overrides,
    run_options,
    show,
    show_result,
    split_commas,
    takes,
    written_to,
)
from harness.core.errors import InputError

if TYPE_CHECKING:
    from harness.card.model import Card
    from harness.card.suite import Suite
    from harness.runner.cost import CostEstimate
    from harness.runner.options import Options


@takes(*RUNNING)
def run(
    card: CardName,
    system: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Run only these systems and those they depend on. Separate several with commas."
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME/MODEL", help="Use this model for the LLM systems. A suite can take several."),
    ] = None,
    limit: Limit = None,
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder to write. Default: runs/CARD.")
    ] = None,
    as_json: AsJson = False,
    dry_run: DryRun = False,
    allow_path: AllowPaths = None,
    **shared: Any,
) -> None:
    """Run a card's systems on the same items, and compare them."""
    from harness.card.suite import load_any
    from harness.core.result import Result

    options = run_options(shared)
    loaded = load_any(card, overrides or [], model=model, allow_paths=allow_path or [])
    if dry_run:
        expected = _estimate(loaded, split_commas(system), limit, options)
        show_result(expected, as_json)
        return
    result = harness.run(loaded, systems=split_commas(system), limit=limit, out=out, options=options)
    show_result(result, as_json, written_to(result.folder, spent=options.ledger.spent))
    if not result.complete:
        if as_json:
            runs = [result] if isinstance(result, Result) else [r for p in result.tracks.values() for r in p.results]
            for name, own in (pair for one in runs for pair in one.systems.items()):
                if not own.complete:
                    show(f"{name}: {' '.join(own.warnings)}", err=True)
        raise typer.Exit(Exit.INCOMPLETE)


def _estimate(card: "Card | Suite", systems: list[str], limit: int | None, options: "Options") -> "CostEstimate":
    from harness.card.suite import Suite
    from harness.runner.api import estimate
    from harness.runner.cost import combined

    if not isinstance(card, Suite):
        return estimate(card, systems=systems, limit=limit, options=options)

    from harness.leaderboard.suite import legs

    parts = [
        estimate(leg.card, systems=leg.systems, limit=limit, options=options).model_copy(update={"card": leg.folder})
        for leg in legs(card, systems)
    ]
    return combined(card.name, parts)


def compare(
    a: Annotated[
        Path, typer.Argument(help="A system's folder in a run, a leaderboard entry (TRACK/NAME), or a suite's folder.")
    ],
    b: Annotated[Path, typer.Argument(help="A second one, which was run on the same test items.")],
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A metric to compare on. Default: the card's metrics.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show A minus B on the same items, with paired confidence intervals and McNemar's test."""
    show_result(harness.compare(a, b, metric or []), as_json)


def size(
    difference: Annotated[float, typer.Option(help="The smallest difference that you want to detect, such as 0.05.")],
    a: Annotated[Path | None, typer.Argument(help="A system's folder in a pilot run, such as runs/demo/tfidf.")] = None,
    b: Annotated[Path | None, typer.Argument(help="The system to compare it with.")] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The metric of that difference. Default: the pilot's first, or mcc."),
    ] = None,
    power: Annotated[float, typer.Option(help="The statistical power: the chance of detecting that difference.")] = 0.8,
    prevalence: Annotated[float | None, typer.Option(help="Without a pilot, the prevalence of positives.")] = None,
    sensitivity: Annotated[float | None, typer.Option(help="Without a pilot, the systems' mean sensitivity.")] = None,
    specificity: Annotated[float | None, typer.Option(help="Without a pilot, the systems' mean specificity.")] = None,
    disagreement: Annotated[
        float | None, typer.Option(help="Without a pilot, the share of items on which the systems disagree.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Calculate the sample size that is needed to detect a difference between two systems."""
    from harness.scoring.size import size_from_pilot, size_from_rates

    if a and b and {prevalence, sensitivity, specificity, disagreement} == {None}:
        found = size_from_pilot(a, b, difference, metric, power)
    elif a or prevalence is None or sensitivity is None or specificity is None or disagreement is None:
        rates = "--prevalence, --sensitivity, --specificity and --disagreement"
        raise InputError(f"Give either two systems of a pilot run, or all of {rates}.")
    else:
        found = size_from_rates(
            difference,
            prevalence=prevalence,
            sensitivity=sensitivity,
            specificity=specificity,
            disagreement=disagreement,
            metric=metric or "mcc",
            power=power,
        )
    show_result(found, as_json)


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a run or suite, or a leaderboard entry (TRACK/NAME).")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The file to write. An .xlsx or .csv file lists the disagreements. Default: DIR/report.html.",
        ),
    ] = None,
) -> None:
    """Write a run's report as one HTML page that works offline."""
    from harness.api import report as write_report

    show(f"Written to {write_report(folder, out)}")


def figure(
    source: Annotated[Path, typer.Argument(metavar="DIR|SHEET", help="A run's folder, or a sheet from `predict`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .svg file to write. The summary plot goes beside it.")],
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a run, draw this system's judgements.")
    ] = None,
    reviewers: Annotated[
        bool, typer.Option("--reviewers", help="For a run, draw the reviewers' own judgements.")
    ] = False,
    card: Annotated[
        str | None, typer.Option("--card", metavar="CARD", help="For a sheet, the card that produced it.")
    ] = None,
    allow_path: AllowPaths = None,
) -> None:
    """Draw a traffic-light plot of each study's judgement in each domain, and a summary bar plot."""
    from harness.report.questions import write_run_figures
    from harness.scoring.folder import RunFolder
    from harness.screen.answers import write_sheet_figures

    if not source.is_file():
        written = write_run_figures(RunFolder.open(source), out, system, reviewers)
    elif card and not (system or reviewers):
        written = write_sheet_figures(harness.load(card, allow_paths=allow_path or []), source, out)
    else:
        raise InputError("To draw a sheet, name the card that made it with --card, and no --system or --reviewers.")
    show(f"Written to {' and '.join(map(str, written))}")
