"""Options that several of the audit's commands share."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The audit's folder.")]
IdColumn = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="Default: id, if there is one. With `none`, the text identifies it."),
]
Question = Annotated[str | None, typer.Option(help="What reviewers are asked.")]
Seed = Annotated[int, typer.Option(help="Decides the sample and its order.")]
Twice = Annotated[float | None, typer.Option(metavar="SHARE", help="The share that two reviewers read. Default: 0.1.")]
