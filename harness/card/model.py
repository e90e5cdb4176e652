"""A card: a dataset, systems and metrics."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, PrivateAttr, SerializeAsAny, ValidationError, ValidationInfo
from pydantic_core import InitErrorDetails

from harness.card.gate import GateSettings
from harness.card.track import Track
from harness.core.errors import InputError, Problem, suggest
from harness.core.result import Method
from harness.core.settings import Settings, Text
from harness.core.yaml import locate
from harness.data.dataset import Dataset, load_dataset
from harness.data.settings import DatasetSettings
from harness.metrics import find_metric
from harness.systems import KINDS
from harness.systems.base import System

RUN_FILES = ("result.json", "items.jsonl", "report.html")


def _is_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.+-]{0,98}[A-Za-z0-9_+-])?", name) or name.lower() in RUN_FILES:
        raise ValueError(f"'{name}' cannot name a folder. Use letters and digits, with - _ + or . between them.")
    return name


def _is_metric(name: str) -> str:
    find_metric(name)
    return name


def build_system(value: Any, info: ValidationInfo) -> System:
    if isinstance(value, System):
        return value
    if not isinstance(value, dict):
        raise ValueError("a system is a mapping, such as {kind: baseline}.")
    try:
        if not isinstance(value.get("kind"), str):
            raise ValueError(f"this is required. {suggest('', KINDS.names())}")
        kind: type[System] = KINDS.load(value["kind"])
    except ValueError as error:
        details = InitErrorDetails(type="value_error", loc=("kind",), input=value, ctx={"error": error})
        raise ValidationError.from_exception_data("System", [details]) from None
    return kind.model_validate(value, context=info.context)


Name = Annotated[str, AfterValidator(_is_name)]
AnySystem = Annotated[SerializeAsAny[System], PlainValidator(build_system, json_schema_input_type=dict[str, Any])]


class Card(Settings):
    name: Name
    """Default: the file's name."""
    version: int = Field(1, ge=0)
    """Raise it when the card comes to measure something else."""
    description: str | None = None
    ranked: bool = True
    """false for a card whose scores say nothing about real use, such as one on synthetic data."""
    restricted: bool = False
    """The text is sensitive: only local models and approved addresses may read it, and no shared output shows it."""
    question: str | None = None
    """What the bundled prompts ask. In a binary task, true must mean positive."""
    definitions: dict[Text, str] = {}
    """What each class means, for the bundled prompts."""
    dataset: DatasetSettings
    systems: dict[Name, AnySystem] = Field(min_length=1)
    metrics: list[Annotated[str, AfterValidator(_is_metric)]] = Field(["mcc", "accuracy"], min_length=1)
    """The first is the primary one."""
    intervals: Method = "default"
    """`bootstrap` gives plain percentile intervals from 1,000 draws, as many papers report."""
    gate: GateSettings | None = None
    track: Track | None = None
    """For a card on the public leaderboard. Like the name, it is not inherited."""

    _path: Path = PrivateAttr(Path())
    _tree: Any = PrivateAttr(None)
    _files: set[Path] = PrivateAttr(set())

    @property
    def path(self) -> Path:
        return self._path

    @property
    def files(self) -> set[Path]:
        """Every local file that the card is made from or reads."""
        return self._files

    @property
    def inputs(self) -> dict[str, list[str]]:
        """The columns that each system reads."""
        return {name: system.input or self.dataset.text for name, system in self.systems.items()}

    def placed(self, error: InputError, *under: str) -> InputError:
        """The error with this card's file and line on each problem that has none."""
        keyed = (p if p.file else Problem(p.message, key=under + p.key) for p in error.problems)
        return InputError(*(locate(self._tree, problem) for problem in keyed))

    def data(self, systems: list[str] | None = None) -> Dataset:
        """Read and check the data, with the columns that these systems (by default, all) read."""
        inputs = self.inputs
        try:
            data = load_dataset(self.dataset, [inputs[name] for name in systems or inputs])
            if problems := list(self._problems_with(data)):
                raise InputError(*problems)
        except InputError as error:
            raise self.placed(error) from None
        return data

    def _problems_with(self, data: Dataset) -> Iterator[Problem]:
        for at, name in enumerate(self.metrics):
            if misfit := find_metric(name).misfit(data.task.classes, data.task.binary):
                yield Problem(misfit, key=("metrics", at))
        yield from self.gate.misfits(data.task.classes, data.task.binary) if self.gate else ()
        for label in self.definitions:
            if data.task.match(label) is None:
                yield Problem(
                    f"'{label}' is not a class. {suggest(label, data.task.classes)}", key=("definitions", label)
                )


def problems_between(
    dataset: DatasetSettings | None, systems: Mapping[str, System], metrics: list[str]
) -> Iterator[Problem]:
    """Mistakes that show only when parts of a card, each valid alone, are put together."""
    for at, name in enumerate(metrics):
        if name and name in metrics[:at]:
            yield Problem(f"'{name}' is listed twice. Keep one.", key=("metrics", at))
        elif name and dataset:
            metric = find_metric(name)
            if misfit := metric.misfit(dataset.classes or [metric.of_class or ""], bool(dataset.positive)):
                yield Problem(misfit, key=("metrics", at))
    folders: dict[str, str] = {}
    for name, system in systems.items():
        if (twin := folders.setdefault(name.lower(), name)) != name:
            yield Problem(
                f"this and '{twin}' would share a folder on some computers. Rename one.", key=("systems", name)
            )
        for problem in system.problems(dataset) if dataset else ():
            yield problem if problem.file else Problem(problem.message, key=("systems", name, *problem.key))
    try:
        TopologicalSorter({name: system.upstream for name, system in systems.items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        yield Problem(
            f"systems read each other in a circle: {' → '.join(circle)}. Break it.", key=("systems", circle[0])
        )
