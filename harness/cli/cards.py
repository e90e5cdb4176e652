"""Commands that write, check and list cards: `init`, `validate`, `list` and `schema`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import harness
from harness.cli.common import (
    READING,
    AllowPaths,
    AsJson,
    Model,
    Overrides,
    read_options,
    show,
    show_json,
    split_commas,
    takes,
)
from harness.cli.data import describe
from harness.core.errors import InputError, Problem, count, some

if TYPE_CHECKING:
    from harness.card.model import Card
    from harness.data.file import ReadOptions


@takes(*READING)
def init(
    file: Annotated[Path, typer.Argument(help="A table of labelled documents. With --criteria, a search export.")],
    out: Annotated[
        Path | None, typer.Option(metavar="CARD", help="The card to write. Default: NAME.yaml, beside the file.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The columns that systems read.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="The column of reference labels, or one column for each question."),
    ] = None,
    positive: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label that counts as positive.")
    ] = None,
    id_column: Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="A column of unique ids.")] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A column, such as the patient, whose rows stay in the same split."),
    ] = None,
    criteria: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A file of inclusion and exclusion criteria, for records without labels."),
    ] = None,
    gate: Annotated[
        bool, typer.Option("--gate", help="Write a card for `harness check` that tests on every row, and a CI job.")
    ] = False,
    model: Model = None,
    **shared: Any,
) -> None:
    """Write a working card for a data file. Columns that you do not name are guessed."""
    from harness.card.starter import ColumnRoles, starter_card

    if not file.is_file():
        raise InputError.at(file, None, "is not a file. Name a table, such as a CSV file or an Excel workbook.")
    path = out or file.with_suffix(".yaml")
    if path.exists():
        raise InputError.at(path, None, "already exists. Edit it, delete it, or choose another name with --out.")
    options = read_options(shared)
    if criteria:
        if gate or model:
            raise InputError("--criteria is for records without labels. Leave out --gate and --model.")
        if label or positive or id_column or group:
            raise InputError(
                "--criteria is for records without labels. Leave out --label, --positive, --id and --group."
            )
        _from_criteria(file, path, criteria, split_commas(text), options)
        return
    roles = ColumnRoles(text or [], label or [], positive or [], id_column, group)
    source, chosen = starter_card(file, path, roles, options, gate, model)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source, encoding="utf-8")
    try:
        dataset = harness.load(path, allow_paths=[file.parent]).data()
    except InputError:
        show(f"Wrote {path}, but it cannot run until this is put right:", err=True)
        raise
    command = ["harness", "check", str(path), "--against", "HEAD"] if gate else ["harness", "run", str(path)]
    try:
        harness.load(path)
    except InputError:
        command += ["--allow-path", str(file.parent)]
    used = {"positive": ", ".join(chosen.positive), "grouped by": chosen.group}
    more = "".join(f"; {key}: {value}" for key, value in used.items() if value)
    show(f"Wrote {path}. Text: {', '.join(chosen.text)}; label: {', '.join(chosen.labels)}{more}.")
    if chosen.other_labels:
        show(f"The label could also be {some(chosen.other_labels)}. If so, delete the card and name it with --label.")
    if chosen.left_out:
        rows = (f"{count(n, 'row')} with {repr(value) if value else 'a blank'}" for value, n in chosen.left_out.items())
        show(f"Left out, as they have no settled label: {', '.join(rows)}. Once you label them, they are used too.")
    if chosen.merged:
        merged = (f"{value} as {label}" for value, label in chosen.merged.items())
        show(f"A row with several labels counts as one: {some(merged)}. To look for another, name it with --positive.")
    if chosen.identifiers:
        show(
            f"The card is restricted, because a column looks like a patient's identifier: {some(chosen.identifiers)}. "
            "Its text goes only to models on this machine, and to hosts that you name with --approve."
        )
    describe(dataset)
    if not gate:
        show(f"Check those and the card's question, then run: {shlex.join(command)}")
        return
    from harness.gate.setup import add_gate, add_workflow

    show(add_gate(path, dataset), add_workflow(path, model))
    if chosen.identifiers:
        show(f"Do not commit {file}. Give the job a runner of your own that holds it.")
    missing = "Check the card's question" if model else "Name your model in the card, check its question"
    show(f"{missing}, and commit these files. After your next edit, run: {shlex.join(command)}")


def _from_criteria(file: Path, path: Path, criteria: Path, text: list[str], options: "ReadOptions") -> None:
    from harness.card.starter import unlabelled_card

    source, wording = unlabelled_card(file, path, criteria, text, options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source, encoding="utf-8")
    command = ["predict", str(path), str(file)] if text else ["screen", str(file), "--card", str(path)]
    command += ["--model", "NAME/model", "--out", "review.xlsx"]
    try:
        harness.load(path)
    except InputError:
        command += ["--allow-path", str(criteria.parent)]
    show(f"Wrote {path}. A record is included only if all of these hold:", *(f"- {one}" for one in wording.values()))
    show(f"To change them, edit {criteria}. Then choose a model, and run: harness {shlex.join(command)}")


def validate(
    cards: Annotated[list[str], typer.Argument(metavar="CARD...", help="YAML files, or names of bundled cards.")],
    data: Annotated[bool, typer.Option("--data", help="Also check the data and imported predictions.")] = False,
    track: Annotated[
        bool, typer.Option("--track", help="Also check a public track's licence, checksums, data leakage and size.")
    ] = False,
    overrides: Overrides = None,
    allow_path: AllowPaths = None,
) -> None:
    """Report every mistake in cards, with its file and line. No model is called."""
    from harness.card.suite import Suite, load_any
    from harness.leaderboard.tracks import check_version

    problems: list[Problem] = []
    for name in cards:
        try:
            loaded = load_any(name, overrides or [], allow_paths=allow_path or [])
            has_data = True
            for card in loaded.cards if isinstance(loaded, Suite) else [loaded]:
                has_data = bool(card.dataset.splits or card.dataset.source)
                if not overrides:
                    check_version(card)
                if data or (track and has_data):
                    _check_data(card, as_track=track and card.ranked)
        except InputError as error:
            problems += error.problems
        else:
            show(f"{name}: valid" + ("" if has_data else ", but it names no data; give yours as dataset.source"))
    if problems:
        raise InputError(*problems)


def _check_data(card: "Card", as_track: bool) -> None:
    from harness.core.progress import Progress
    from harness.gate.rule import resolution_note
    from harness.leaderboard.tracks import admission_problems
    from harness.runner.api import executing

    dataset = card.data()
    describe(dataset)
    for metric, margin in list(card.gate_or_default.margins(card.metrics).items())[:1]:
        show(*filter(None, [resolution_note(dataset, metric, margin)]))
    imported = [name for name, system in card.systems.items() if any(system.sources())]
    with executing(card, dataset, imported, Progress()):
        if as_track and (problems := list(admission_problems(card, dataset))):
            raise card.placed(InputError(*problems))


def list_cards(as_json: AsJson = False) -> None:
    """List the bundled cards and suites, the kinds of system and the metrics."""
    from harness.card.bundled import bundled_cards, bundled_suites
    from harness.core.tables import table
    from harness.core.yaml import read_yaml
    from harness.metrics import METRICS
    from harness.systems import KINDS

    cards, suites = (
        {name: read_yaml(path, []).get("description", "") for name, path in found.items()}
        for found in (bundled_cards(), bundled_suites())
    )
    if as_json:
        show_json({"cards": cards, "suites": suites, "kinds": KINDS.names(), "metrics": METRICS.names()})
    else:
        kinds, metrics = ", ".join(KINDS.names()), ", ".join(METRICS.names())
        show(table(["card", "description"], cards.items()), "", table(["suite", "description"], suites.items()))
        show(f"\nKinds: {kinds}", f"Metrics: {metrics}")
        show("Some metrics take a setting, as in wss@95, specificity@99 and judge@0.8.")


def schema() -> None:
    """Print the JSON Schema of a card, which editors use for completion and validation."""
    from harness.card.schema import card_schema

    show_json(card_schema())
