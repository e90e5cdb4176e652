"""Exit statuses, options and printing that several commands share."""

import json
import re
import sys
from collections.abc import Callable, Collection, Mapping
from enum import IntEnum
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from harness.data.file import ReadOptions
    from harness.runner.options import Options

F = TypeVar("F", bound=Callable[..., None])


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INCONCLUSIVE = 4


CardName = Annotated[str, typer.Argument(metavar="CARD", help="A card's YAML file, or the name of a bundled card.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a setting of the card, such as systems.llm.repeats=5."),
]
AllowPaths = Annotated[
    list[Path] | None,
    typer.Option("--allow-path", metavar="DIR", help="Let the card read files in this folder outside its repository."),
]
Model = Annotated[str | None, typer.Option(metavar="NAME/MODEL", help="Use this model for the card's LLM systems.")]
Limit = Annotated[int | None, typer.Option(min=1, help="Use a reproducible random sample of this many test items.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate the new requests, tokens and cost, but send and train nothing.")
]


def _option(name: str, kind: type, help: str, **more: Any) -> Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=help, **more)
    if kind is bool:
        return Parameter(name, Parameter.KEYWORD_ONLY, default=False, annotation=Annotated[bool, option])
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


BUDGET = _option("budget", float, "Spend at most this many US dollars.", metavar="USD")
RUNNING = [
    BUDGET,
    _option("batch", bool, "Use the provider's Batch API, which costs half as much and may take a day."),
    _option("offline", bool, "Use only what is cached. Nothing is sent or downloaded."),
    _option("concurrency", int, "Send at most this many requests at once. Default: 16.", min=1),
    _option("attempts", int, "Give up on a request after it has failed this many times. Default: 10.", min=1),
    _option("timeout", float, "Wait this long for each reply. Default: 600.", metavar="SECONDS"),
    _option("device", str, "Run local models on cpu, mps or cuda. Default: the fastest available.", metavar="NAME"),
    _option("ray", str, "Train and predict on a Ray cluster. Without an address, start one here.", metavar="[ADDRESS]"),
    _option("approve", list[str], "Allow a restricted card's text to be sent to this host.", metavar="HOST"),
    _option("allow_code", bool, "Run the card's python and command systems. The budget does not apply to them."),
    _option("quiet", bool, "Do not show progress."),
]
"""The options of `run_options`."""
READING = [
    _option("sheet", str, "Read only this sheet of a workbook.", metavar="NAME"),
    _option("encoding", str, "The file's text encoding, such as gbk. Default: detected.", metavar="NAME"),
    _option("delimiter", str, "The character between cells, or tab. Default: detected.", metavar="CHARACTER"),
]
"""The options of `read_options`."""


def takes(*options: Parameter, only: Collection[str] = (), without: Collection[str] = ()) -> Callable[[F], F]:
    """Give a command these options after its own. Their values arrive in its `**shared`."""
    added = [option for option in options if option.name not in without and (not only or option.name in only)]

    def decorate(command: F) -> F:
        *own, _ = signature(command).parameters.values()
        command.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def with_ray_address(arguments: list[str]) -> list[str]:
    """Typer's options always take a value or never do, so a --ray that no address follows is given one here."""
    address = re.compile(r"local|auto|\w+://.*|[^/]*:\d+|[\d.]+")
    return [
        "--ray=local" if argument == "--ray" and not address.fullmatch(following) else argument
        for argument, following in zip(arguments, [*arguments[1:], ""], strict=False)
    ]


def run_options(shared: Mapping[str, Any]) -> "Options":
    """At a terminal, they let a run ask the user questions."""
    from harness.runner.options import Options

    interactive = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    return Options(**_given(RUNNING, shared), confirm=_confirm if interactive else None)


def read_options(shared: Mapping[str, Any]) -> "ReadOptions":
    from harness.data.file import ReadOptions

    return ReadOptions(**_given(READING, shared))


def _given(options: list[Parameter], shared: Mapping[str, Any]) -> dict[str, Any]:
    return {option.name: shared[option.name] for option in options if shared.get(option.name) is not None}


def _confirm(question: str) -> bool:
    from harness.core.terminal import escaped

    return typer.confirm(escaped(question), err=True)


def split_commas(values: list[str] | None) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]


def show(*views: Any, err: bool = False) -> None:
    """Print tables and text, with `err` to standard error. Nothing in them is read as markup or as an escape code."""
    from harness.core.terminal import Terminal

    terminal = Terminal(stderr=err)
    if not terminal.is_terminal:
        terminal.width = max(terminal.width, 120)
    for view in views:
        terminal.print(view, soft_wrap=isinstance(view, str))


def show_result(result: Any, as_json: bool, *after: str) -> None:
    if as_json:
        show_json(result)
    else:
        show(result.view(), *after)


def written_to(*paths: object, spent: float = 0) -> str:
    from harness.models.chat.policy import dollars

    cost = f"New replies cost about {dollars(spent)}. " if spent else ""
    return f"\n{cost}Written to {', '.join(map(str, paths))}"


def show_json(value: Any, indent: int | None = 1) -> None:
    """Print a pydantic model or a plain value."""
    from harness.core.terminal import escaped

    text = value.model_dump_json(indent=indent) if hasattr(value, "model_dump") else json.dumps(value, indent=indent)
    sys.stdout.write(f"{escaped(text)}\n")
