"""`harness audit`: a command for each step."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from harness.cli.common import (
    BUDGET,
    READING,
    AsJson,
    Exit,
    read_options,
    run_options,
    show,
    show_json,
    split_commas,
    takes,
)
from harness.core.errors import InputError, count

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The audit's folder.")]
IdColumn = Annotated[
    str | None,
    typer.Option(
        "--id",
        metavar="COLUMN",
        help="The column of document ids, or `none` to identify documents by their text. Default: id.",
    ),
]
Question = Annotated[str | None, typer.Option(help="The question that reviewers are asked.")]
Seed = Annotated[int, typer.Option(help="The random seed for the sample and its order.")]
Twice = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The share of documents that two reviewers read. Default: 0.1.")
]
Reviewer = Annotated[str | None, typer.Option(metavar="NAME", help="The reviewer whose sheet this is.")]
Adjudicator = Annotated[
    str | None, typer.Option(metavar="NAME", help="The adjudicator whose sheet of disputed documents this is.")
]
_EXITS = {"pass": Exit.DONE, "fail": Exit.FAILED, "continue": Exit.INCONCLUSIVE, "inconclusive": Exit.INCONCLUSIVE}
Pairs = Annotated[Path, typer.Argument(help="A table with one pair in each row.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the study.")]
Beside = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Show reviewers this column too, such as the note.")
]
Size = Annotated[int | None, typer.Option(min=1, help="Use a reproducible random sample of this many rows.")]


def plan(
    accuracy: Annotated[float, typer.Option(help="The accuracy that you expect of the model.")] = 0.98,
    margin: Annotated[
        float, typer.Option(help="The non-inferiority margin: the shortfall that would be unacceptable.")
    ] = 0.02,
    alpha: Annotated[
        float,
        typer.Option(help="The two-sided significance level. A model at the margin passes with half this chance."),
    ] = 0.05,
    beta: Annotated[
        float, typer.Option(help="The type II error rate in the sample size formula. The actual power is printed.")
    ] = 0.025,
    looks: Annotated[
        int, typer.Option(help="The number of looks (interim analyses and the final one) that can give a verdict.")
    ] = 12,
    size: Annotated[
        int | None, typer.Option(min=1, help="Review this many documents, instead of the calculated sample size.")
    ] = None,
    minutes: Annotated[float, typer.Option(help="The minutes that it takes to review one document.")] = 1,
    twice: Twice = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Start the audit, by freezing its plan in this new folder.")
    ] = None,
    reading: Annotated[
        Literal["agreement", "paired"] | None,
        typer.Option(help="Test the model's agreement with reviewers, or compare it with a single reviewer (paired)."),
    ] = None,
    audited: Annotated[str | None, typer.Option("--class", metavar="LABEL", help="Audit only this class.")] = None,
    prevalence: Annotated[float, typer.Option(help="The expected prevalence of the audited class.")] = 1,
    all_classes: Annotated[bool, typer.Option("--all-classes", help="Audit all documents together.")] = False,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name and version of the deployed model.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The labels that reviewers choose from.")
    ] = None,
    labels_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file that lists those labels, one on each line.")
    ] = None,
    question: Question = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Calculate an audit's sample size, power, looks and hours of work. With --out, freeze its plan."""
    from harness.audit.display import plan_view
    from harness.audit.plan import Choices, Design, audit_plan, share_read_twice
    from harness.audit.store import freeze
    from harness.core.files import read_text

    design = Design(accuracy, margin, alpha, beta, looks, size, reading, prevalence)
    share = share_read_twice(design, twice)
    figures = design.figures(share, minutes)
    after = "Nothing was written. To start the audit, add --out DIR."
    if out:
        if labels and labels_file:
            raise InputError("Give --labels or --labels-file, not both.")
        lines = read_text(labels_file).splitlines() if labels_file else split_commas(labels)
        names = [line.strip() for line in lines if line.strip()]
        choices = Choices(model, names, audited, all_classes, question or Choices.question, seed)
        figures["hash"] = freeze(out, audit_plan(design, share, choices))
        after = f"Frozen in {out} with the hash {figures['hash']}.\nNext: harness audit sample {out} FILE"
        if share:
            after = f"Two reviewers read {share:.0%} of the documents, so it takes two, and an adjudicator.\n{after}"
    if as_json:
        show_json(figures)
    else:
        show(*plan_view(design, figures), f"\n{after}")


@takes(*READING)
def sample(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="A table of production documents, with the model's answers.")],
    chunk: Annotated[bool, typer.Option("--chunk", help="Draw only enough documents for the next look.")] = False,
    size: Annotated[
        int | None, typer.Option(min=1, help="Draw this many documents. Default: all that the plan needs.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that gave these answers.")] = None,
    model_column: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column that names the model in each row, or `none`. Default: model."),
    ] = None,
    id_column: IdColumn = None,
    text: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The columns that reviewers read. Default: text.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of the model's answers. Default: label.")
    ] = None,
    reply: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of raw LLM replies, to use instead of --label.")
    ] = None,
    key: Annotated[str, typer.Option(help="The JSON key that holds the answer in raw replies.")] = "label",
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A separate table that holds the model's answers.")
    ] = None,
    join: Annotated[
        str | None,
        typer.Option(metavar="row|COLUMN", help="Match the --answers table by row order, or by this column of ids."),
    ] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="THEIRS=LABEL", help="Map one of the model's labels to a label in the plan."),
    ] = None,
    unknown_is_wrong: Annotated[
        bool, typer.Option("--unknown-is-wrong", help="Count an unknown label as a wrong answer, instead of stopping.")
    ] = False,
    stratify: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Stratify the sample by this column, with proportional allocation."),
    ] = None,
    weight: Annotated[
        list[str] | None, typer.Option(metavar="VALUE=TIMES", help="Oversample a stratum by this factor.")
    ] = None,
    as_json: AsJson = False,
    **shared: Any,
) -> None:
    """Draw a reproducible random sample of production documents. No document is drawn twice."""
    from harness.audit.sample import ProductionColumns, draw_sample

    try:
        weights = {name: float(times) for name, times in _assignments("--weight", weight).items()}
    except ValueError:
        raise InputError("--weight: write a stratum and a number, such as --weight paediatric=3.") from None
    shown, renames = split_commas(text) or ["text"], _assignments("--rename", rename)
    columns = ProductionColumns(
        shown, id_column, label, reply, key, join, renames, unknown_is_wrong, stratify, model_column
    )
    options = read_options(shared)
    drawn = draw_sample(
        folder, file, columns, answers=answers, model=model, size=size, chunk=chunk, weights=weights, options=options
    )
    if as_json:
        show_json(asdict(drawn))
    else:
        show(
            *drawn.notices,
            f"Drew {drawn.size:,} of {count(drawn.population, 'document')}. "
            f"The audit has {drawn.total:,} of the {drawn.planned:,} planned.",
            f"Next: harness audit serve {folder}",
        )


def _assignments(option: str, values: list[str] | None) -> dict[str, str]:
    for value in values or []:
        if "=" not in value:
            raise InputError(f"{option}: '{value}' has no equals sign. Write NAME=VALUE.")
    return {name: value for name, _, value in (one.rpartition("=") for one in values or [])}


def serve(
    folder: Folder,
    reviewer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add a reviewer. Separate several with commas. Existing links keep working."),
    ] = None,
    adjudicator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add an adjudicator, who decides disputed and uncertain documents."),
    ] = None,
    revoke: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Replace this person's link at once, and release the documents assigned to them."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The network interface to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on, or 0 for any free port.")] = 8765,
    url: Annotated[
        str | None, typer.Option(help="The address that reviewers open, such as that of an HTTPS proxy.")
    ] = None,
) -> None:
    """Start the review app, and print each reviewer's link."""
    from harness.audit.server import serve as serve_reviews

    serve_reviews(
        folder,
        show,
        reviewers=split_commas(reviewer),
        adjudicators=split_commas(adjudicator),
        revoke=split_commas(revoke),
        host=host,
        port=port,
        url=url,
    )


def export_sheet(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .tsv file.")],
    reviewer: Reviewer = None,
    adjudicator: Adjudicator = None,
    size: Annotated[
        int | None, typer.Option(min=1, help="The number of documents. Default: all that this person can review.")
    ] = None,
) -> None:
    """Write a blinded sheet for a reviewer who prefers a spreadsheet, and reserve its documents for them."""
    from harness.audit import sheets

    rows, plan = sheets.export_sheet(folder, out, _one_of(reviewer, adjudicator), adjudicator is not None, size)
    show(
        f"Wrote {count(rows, 'document')} to {out}. {plan.question}",
        f"Under {' and '.join(map(repr, plan.asks))}, write one of: {'; '.join([*plan.labels, 'unsure', 'skip'])}.",
    )


@takes(*READING)
def import_sheet(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="The completed sheet. Rows without an answer are left for later.")],
    reviewer: Reviewer = None,
    adjudicator: Adjudicator = None,
    **shared: Any,
) -> None:
    """Import the answers from a completed sheet. If any row has a mistake, none is imported."""
    from harness.audit import sheets

    options = read_options(shared)
    tally = sheets.import_sheet(folder, file, _one_of(reviewer, adjudicator), options)
    show(f"Imported {file}: {', '.join(f'{number:,} {kind}' for kind, number in tally.items())}.")


def notes(folder: Folder, out: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv or .tsv file.")]) -> None:
    """Write the reviewers' notes to a sheet, each with its answer and its document's id."""
    from harness.audit.sheets import export_notes

    show(f"Wrote {count(export_notes(folder, out), 'note')} to {out}.")


def _one_of(reviewer: str | None, adjudicator: str | None) -> str:
    if (reviewer is None) == (adjudicator is None):
        raise InputError("Say whose sheet it is, with one of --reviewer and --adjudicator.")
    return reviewer or adjudicator or ""


def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML page to write. Default: DIR/report.html.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the audit's verdict (pass, fail or continue), and write its report.

    Exit status: 0 pass, 1 fail, 3 no verdict between looks, 4 continue or inconclusive.
    """
    from harness.audit.display import report_view, write_page
    from harness.audit.report import make_report

    made, page = make_report(folder), out or folder / "report.html"
    write_page(made, page)
    if as_json:
        show_json(made)
    else:
        show(*report_view(made), f"Written to {page}")
    raise typer.Exit(_EXITS[made.verdict] if made.verdict else Exit.DONE if made.finished else Exit.INCOMPLETE)


def dataset(
    folder: Folder, out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the dataset and its card.")]
) -> None:
    """Write the reviewed documents as a dataset, with a card that runs on it."""
    from harness.audit.dataset import CARD, DATA, export_dataset

    rows, notices = export_dataset(folder, out)
    show(*notices, f"Wrote {count(rows, 'document')} to {out / DATA}.", f"Next: harness run {out / CARD}")


@takes(*READING, BUDGET)
def rate(
    file: Pairs,
    out: Out,
    explanation: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="The column of one method's explanations. Give two columns.")
    ],
    text: Beside = None,
    id_column: IdColumn = None,
    shorten: Annotated[
        str | None,
        typer.Option(metavar="NAME/MODEL", help="Have this LLM shorten each explanation to at most three points."),
    ] = None,
    question: Question = None,
    size: Size = None,
    seed: Seed = 0,
    **shared: Any,
) -> None:
    """Start a study in which people rate pairs of explanations from 1 to 5, blind to the method."""
    from harness.audit.pairs import start_rating

    started = start_rating(
        out,
        file,
        split_commas(explanation),
        text=split_commas(text),
        id_column=id_column,
        question=question,
        shorten=shorten,
        budget=shared["budget"],
        confirm=run_options({}).confirm,
        size=size,
        seed=seed,
        options=read_options(shared),
    )
    _announce(out, *started)


@takes(*READING)
def match(
    file: Pairs,
    out: Out,
    candidate: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of texts that a model extracted.")
    ] = "candidate",
    reference: Annotated[str, typer.Option(metavar="COLUMN", help="The column of reference texts.")] = "reference",
    text: Beside = None,
    id_column: IdColumn = None,
    question: Question = None,
    twice: Twice = None,
    size: Size = None,
    seed: Seed = 0,
    **shared: Any,
) -> None:
    """Start a study in which people say whether two texts match, in order to validate an LLM judge."""
    from harness.audit.pairs import start_matching

    started = start_matching(
        out,
        file,
        candidate,
        reference,
        text=split_commas(text),
        id_column=id_column,
        question=question,
        twice=twice,
        size=size,
        seed=seed,
        options=read_options(shared),
    )
    _announce(out, *started)


def _announce(out: Path, pairs: int, notices: list[str]) -> None:
    show(*notices, f"Put {count(pairs, 'pair')} in {out}.", f"Next: harness audit serve {out}")


app = typer.Typer(help="Audit a deployed model with reviewers who cannot see its answers.", no_args_is_help=True)
app.command()(plan)
app.command()(sample)
app.command()(serve)
app.command()(report)
app.command("export")(export_sheet)
app.command("import")(import_sheet)
app.command()(notes)
app.command()(dataset)
app.command()(rate)
app.command()(match)
