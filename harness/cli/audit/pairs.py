from pathlib import Path
from typing import Annotated

import typer

from harness.cli.audit.options import IdColumn, Question, Seed, Twice
from harness.cli.common import Budget, run_options, show, split_commas
from harness.core.errors import count

Pairs = Annotated[Path, typer.Argument(help="A table with one pair in each row.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the study.")]
Beside = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Also show this, such as the note.")]
Size = Annotated[int | None, typer.Option(min=1, help="Take a seeded sample of this many rows.")]


def rate(
    file: Pairs,
    out: Out,
    explanation: Annotated[list[str], typer.Option(metavar="COLUMN", help="One method's explanations. Give two.")],
    text: Beside = None,
    id_column: IdColumn = None,
    shorten: Annotated[
        str | None, typer.Option(metavar="NAME/MODEL", help="Have this LLM cut each one to at most three points.")
    ] = None,
    budget: Budget = None,
    question: Question = None,
    size: Size = None,
    seed: Seed = 0,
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
        budget=budget,
        confirm=run_options().confirm,
        size=size,
        seed=seed,
    )
    _announce(out, *started)


def match(
    file: Pairs,
    out: Out,
    candidate: Annotated[str, typer.Option(metavar="COLUMN", help="What a model extracted.")] = "candidate",
    reference: Annotated[str, typer.Option(metavar="COLUMN", help="What it should say.")] = "reference",
    text: Beside = None,
    id_column: IdColumn = None,
    question: Question = None,
    twice: Twice = None,
    size: Size = None,
    seed: Seed = 0,
) -> None:
    """Start a study in which people say whether two texts match, to calibrate a judge against."""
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
    )
    _announce(out, *started)


def _announce(out: Path, pairs: int, notices: list[str]) -> None:
    show(*notices, f"Put {count(pairs, 'pair')} in {out}.", f"Next: harness audit serve {out}")
