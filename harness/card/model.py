"""A card: a dataset, systems and metrics."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails

from harness.card.gate import GateSettings, MetricName
from harness.card.sweeps import sweep_problems
from harness.card.track import Track
from harness.core.errors import InputError, Problem, suggest
from harness.core.items import Labelled, Output
from harness.core.labels import POSITIVE
from harness.core.result import Method
from harness.core.settings import Settings, Text, problems_in
from harness.core.yaml import locate
from harness.data.dataset import Dataset, load_dataset
from harness.data.settings import DatasetSettings
from harness.data.splitting import lot
from harness.measures import MEASURES
from harness.measures.base import Measure
from harness.metrics import find_metric
from harness.metrics.questions import misfit
from harness.systems import KINDS
from harness.systems.base import System, SystemName

RUN_FILES = ("result.json", "items.jsonl", "report.html")
ARTICLE = ["title", "abstract"]


class Sample(Settings):
    by: SystemName
    """The system whose answers choose the items."""
    per_tenth: int | None = Field(None, ge=1)
    """Take up to this many items from each tenth of the probability scale, for the positive or predicted class."""
    true_positives: int | None = Field(None, ge=1)
    """Take up to this many of that system's true positives."""
    seed: int = 0

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if bool(self.per_tenth) == bool(self.true_positives):
            raise ValueError("give exactly one of per_tenth and true_positives.")
        return self

    @property
    def most(self) -> int:
        return self.true_positives or 10 * (self.per_tenth or 0)

    def problems(self, dataset: DatasetSettings, systems: Mapping[str, System]) -> Iterator[Problem]:
        if self.by in systems and systems[self.by].gives(dataset) != "label":
            yield Problem(f"{self.by} gives no labels to choose by. Name a classifier.", key=("sample", "by"))
        if self.true_positives and not dataset.positive:
            yield Problem("this needs a binary task. Set dataset.positive.", key=("sample", "true_positives"))

    def choose(self, test: Sequence[Labelled], outputs: Sequence[Output]) -> tuple[set[str], str]:
        """The chosen ids, by each item's first answer, and a sentence that says what they are."""
        first = {output.item: output for output in reversed(outputs)}
        bins: dict[int, list[str]] = defaultdict(list)
        for example in sorted(test, key=lambda example: lot(self.seed, "sample", example.item.text)):
            output = first[example.item.id]
            if self.true_positives and output.label == example.gold == POSITIVE:
                bins[0].append(output.item)
            elif self.per_tenth and output.scored:
                probability = max((output.scores or {}).values(), default=output.score or 0)
                bins[min(int(10 * probability), 9)].append(output.item)
        chosen = {item for ids in bins.values() for item in ids[: self.per_tenth or self.true_positives]}
        if not chosen:
            why = "gives no probabilities" if self.per_tenth else "finds no positive"
            raise InputError.under("sample", message=f"{self.by} {why}, so nothing can be chosen. Name another system.")
        what = f"true positives of {self.by}"
        if self.per_tenth:
            sizes = ", ".join(str(min(len(bins[tenth]), self.per_tenth)) for tenth in range(10))
            what = f"items, up to {self.per_tenth} from each tenth of {self.by}'s probability ({sizes})"
        warning = f", and do not describe the {len(test):,} test items" if len(chosen) < len(test) else ""
        return chosen, f"Scores are on {len(chosen):,} {what}{warning}."


def _with_yes_or_no(dataset: Any) -> Any:
    """A dataset that names only what to read."""
    if isinstance(dataset, dict) and dataset.keys() <= {"text", "fields"}:
        return {"text": ARTICLE, "label": "label", "positive": [POSITIVE]} | dataset
    return dataset


def _is_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.+-]{0,98}[A-Za-z0-9_+-])?", name) or name.lower() in RUN_FILES:
        raise ValueError(f"'{name}' cannot name a folder. Use letters and digits, with - _ + or . between them.")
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


def _build_measures(value: Any, info: ValidationInfo) -> dict[str, Measure]:
    if not isinstance(value, dict):
        raise ValueError("this must be a mapping, such as {judge: {model: NAME/model}}.")
    built, errors = {}, []
    for name, settings in value.items():
        try:
            built[name] = MEASURES.load(name).model_validate(settings, context=info.context)
        except ValidationError as failure:
            errors += [(name, problem.key, problem.message) for problem in problems_in(failure)]
        except ValueError as error:
            errors.append((name, (), str(error)))
    details = [
        InitErrorDetails(type="value_error", loc=(name, *key), input=value, ctx={"error": ValueError(message)})
        for name, key, message in errors
    ]
    if details:
        raise ValidationError.from_exception_data("Measures", details)
    return built


def _with_companions(metrics: list[str]) -> list[str]:
    listed: list[str] = []
    for name in metrics:
        listed += [name, *(other for other in find_metric(name).beside if other not in (*metrics, *listed))]
    return listed


Name = Annotated[str, AfterValidator(_is_name)]
AnySystem = Annotated[SerializeAsAny[System], PlainValidator(build_system, json_schema_input_type=dict[str, Any])]
Measures = Annotated[dict[str, SerializeAsAny[Measure]], BeforeValidator(_build_measures)]
Metrics = Annotated[list[MetricName], AfterValidator(_with_companions)]


class Card(Settings):
    name: Name
    """Default: the file's name."""
    version: int = Field(1, ge=0)
    """Increase it whenever a change makes the card measure something else."""
    description: str | None = None
    ranked: bool = True
    """false for a card whose scores say nothing about real use, such as one on synthetic data."""
    restricted: bool = False
    """The text is sensitive: only local models and approved addresses may read it, and no shared output shows it."""
    question: str | None = None
    """What the bundled prompts ask. In a binary task, true must mean positive."""
    definitions: dict[Text, str] = {}
    """What each class or field means, for the bundled prompts."""
    dataset: Annotated[DatasetSettings, BeforeValidator(_with_yes_or_no)] = Field({}, validate_default=True)
    """Without one, the card asks yes or no of titles and abstracts, for `predict` and `screen`."""
    systems: dict[Name, AnySystem] = Field(min_length=1)
    metrics: Metrics = Field(["mcc", "accuracy"], min_length=1)
    """The first is the primary one. Each applies to the systems whose outputs it fits."""
    measures: Measures = {}
    """Settings for what metrics need from a model, such as {judge: {model: NAME/model}}."""
    sample: Sample | None = None
    """Score only test items that are chosen by one system's answers."""
    anova: bool = False
    """Also give a two-way ANOVA for each matrix, beside the paired tests."""
    intervals: Method = "default"
    """`bootstrap` gives percentile confidence intervals from 1,000 resamples, as many papers report."""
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
    def folders(self) -> list[Path]:
        """Where a relative path in a plug-in's settings may start."""
        return [self._path.parent, Path.cwd()]

    @property
    def files(self) -> set[Path]:
        """Every local file that the card is made from or reads."""
        return self._files

    @property
    def inputs(self) -> dict[str, list[str]]:
        """The columns that each system reads."""
        return {name: system.input or self.dataset.text for name, system in self.systems.items()}

    @property
    def gate_or_default(self) -> GateSettings:
        return self.gate or GateSettings()

    @property
    def all_metrics(self) -> list[str]:
        """Its own, and those of its gate."""
        gate = self.gate_or_default
        return [*self.metrics, *(gate.metrics or ()), *gate.floors, *gate.ceilings]

    def with_upstream(self, *systems: str) -> list[str]:
        """These systems and all whose outputs reach them, each once."""
        found = (
            name for system in systems for name in (system, *self.with_upstream(*self.systems[system].dependencies))
        )
        return list(dict.fromkeys(found))

    def read_in_full(self, *systems: str) -> list[str]:
        """These systems and those that have to answer every item for them, which can therefore be scored too."""
        return [name for one in systems for name in (one, *self.read_in_full(*self.systems[one].upstream))]

    def metrics_of(self, system: str) -> list[str]:
        return [name for name in self.metrics if find_metric(name).fits(self.systems[system].gives(self.dataset))]

    def measures_of(self, system: str) -> dict[str, Measure]:
        """Those that its metrics need, the gate's included."""
        metrics = map(find_metric, self.all_metrics)
        names = [
            metric.measure for metric in metrics if metric.measure and metric.reads == self.systems[system].output_type
        ]
        return {name: self.measure(name) for name in names}

    def measure(self, name: str) -> Measure:
        return self.measures[name] if name in self.measures else MEASURES.load(name)()

    def problems(self) -> Iterator[Problem]:
        """Mistakes between its parts."""
        yield from problems_between(self.dataset, self.systems, self.metrics)
        shapes = {system.gives(self.dataset) for system in self.systems.values()}
        for at, metric in enumerate(map(find_metric, self.metrics)):
            if not any(map(metric.fits, shapes)):
                what = {"label": "labels", "answers": "answers to dataset.questions"}.get(metric.reads, metric.reads)
                message = f"'{metric.name}' scores {what}, and no system gives those. List metrics that fit."
                yield Problem(message, key=("metrics", at) if "metrics" in self.model_fields_set else ("systems",))
        measures = {name: one for system in self.systems for name, one in self.measures_of(system).items()}
        for name, measure in (measures | self.measures).items():
            for problem in measure.problems(self.dataset, self.systems):
                yield problem if problem.file else Problem(problem.message, key=("measures", name, *problem.key))
        yield from sweep_problems(self.dataset, self.systems, self.metrics)
        if self.sample:
            yield from self.sample.problems(self.dataset, self.systems)

    def placed(self, error: InputError, *under: str) -> InputError:
        """The error with this card's file and line on each problem that has none."""
        keyed = (p if p.file else Problem(p.message, key=under + p.key) for p in error.problems)
        return InputError(*(locate(self._tree, problem) for problem in keyed))

    def data(self, systems: list[str] | None = None, offline: bool = False) -> Dataset:
        """Read and check the data, with the columns that these systems (by default, all) read."""
        inputs = self.inputs
        try:
            links = [[column] for system in self.systems.values() for column in system.linking_columns]
            data = load_dataset(self.dataset, [*(inputs[name] for name in systems or inputs), *links], offline)
            if problems := list(self._problems_with(data)):
                raise InputError(*problems)
        except InputError as error:
            raise self.placed(error) from None
        return data

    def _problems_with(self, data: Dataset) -> Iterator[Problem]:
        for at, name in enumerate(self.metrics):
            if why := misfit(find_metric(name), data.task):
                yield Problem(why, key=("metrics", at))
        yield from self.gate.misfits(data.task) if self.gate else ()
        for label in () if data.task.several else self.definitions:
            if data.task.match(label) is None and label not in data.task.fields:
                what, known = "field" if data.task.fields else "class", (*data.task.classes, *data.task.fields)
                yield Problem(f"'{label}' is not a {what}. {suggest(label, known)}", key=("definitions", label))


def problems_between(
    dataset: DatasetSettings | None, systems: Mapping[str, System], metrics: list[str]
) -> Iterator[Problem]:
    """Mistakes that show only when parts of a card, each valid alone, are put together."""
    for at, name in enumerate(metrics):
        if name and name in metrics[:at]:
            yield Problem(f"'{name}' is listed twice. Keep one.", key=("metrics", at))
        elif name and dataset and not dataset.questions:
            metric = find_metric(name)
            classes = dataset.classes or [metric.of_class or ""]
            if why := metric.misfit(classes, bool(dataset.positive), list(dataset.extract)):
                yield Problem(why, key=("metrics", at))
    folders: dict[str, str] = {}
    for name, system in systems.items():
        if (twin := folders.setdefault(name.lower(), name)) != name:
            yield Problem(
                f"this and '{twin}' would share a folder on some computers. Rename one.", key=("systems", name)
            )
        for problem in (*(system.problems(dataset) if dataset else ()), *system.problems_among(systems)):
            yield problem if problem.file else Problem(problem.message, key=("systems", name, *problem.key))
    try:
        TopologicalSorter({name: system.dependencies for name, system in systems.items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        yield Problem(
            f"systems read each other in a circle: {' → '.join(circle)}. Break it.", key=("systems", circle[0])
        )
