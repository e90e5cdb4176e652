"""What a system is: its settings, `fit` and `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from harness.core.description import Description
from harness.core.errors import Problem, suggest
from harness.core.items import Item, Labelled, Output, Shape, Split
from harness.core.labels import Task
from harness.core.result import RunningCost
from harness.core.settings import Settings, Texts
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.data.sources import Sources
from harness.models.runtime import Runtime
from harness.systems.context import Artefact, Context, NotCachedError
from harness.systems.settings.distil import Distil
from harness.systems.settings.reading import Reader, Sections, queries_for
from harness.systems.settings.sweep import Sweep, with_first_values
from harness.systems.settings.threshold import ThresholdSetting
from harness.systems.settings.too_long import Window
from harness.systems.settings.train_on import TrainOn

Upstream = Mapping[str, Mapping[str, Sequence[Output]]]
"""Other systems' outputs, by system and item id, in order of repeat."""
DECIDING = {"threshold", "calibrate", "combine", "too_long"}
"""Settings that change a system's final outputs, but nothing that it stores."""
_REMARKS = {"optional", "description", "cell", "per_1000"}
_DESCRIBED_APART = {*_REMARKS, "kind", "model", "repeats", "threshold", "combine", "sweep"}


def names_a_system(name: str, info: ValidationInfo) -> str:
    if info.context is not None and name not in info.context.systems:
        raise ValueError(f"there is no system '{name}'. {suggest(name, info.context.systems)}")
    return name


SystemName = Annotated[str, AfterValidator(names_a_system)]


class Cell(Settings):
    """Where in a matrix a system stands."""

    of: str
    levels: dict[str, str]


class System(Settings, ABC):
    # A kind adds its settings and `predict`. Every other member has a default that suits a plain classifier.

    VERSION: ClassVar[int] = 1
    """Raise it when a change to the code changes the outputs, so that the cache is not reused."""
    output_type: ClassVar[Shape] = "label"
    answers_questions: ClassVar[bool] = False
    """In a task of several questions, it gives `answers` in place of a label."""
    reads_text: ClassVar[bool] = True
    """False for one that only gathers answers, so that no passage could be its evidence."""
    strict_threshold: ClassVar[bool] = False
    """An item is positive strictly above the threshold, rather than from it up."""
    runs_remotely: ClassVar[bool] = False
    """It may fit and predict on a Ray worker, where its context has no `chat` and an empty `run_state`."""
    answers_by_fold: ClassVar[bool] = False
    """It learns nothing here, but its answers may depend on `context.fold`."""
    UNHASHED: ClassVar[set[str]] = _REMARKS | DECIDING
    """Settings that change nothing that `fit` or `predict` stores."""

    REPORTED: ClassVar[set[str]] = set()
    """Settings that the methods give even at their defaults. Any that differs from its default is given too."""

    kind: str
    description: str | None = None
    """Notes about the system, for the report."""
    optional: bool = False
    """Run only when --system names it."""
    cell: Cell | None = None
    """Filled in for each system that a `matrix` makes."""
    input: Texts | None = None
    """The columns to read in place of dataset.text."""
    sections: Sections | None = None
    """Read only these sections of the text."""
    passages: int | None = Field(None, ge=1)
    """Read only this many sentences for each question: those that best match it. They are kept as its evidence."""
    distil: Distil | None = None
    """Read the text's keywords, or an excerpt of the same length as a control, in place of the text."""
    calibrate: bool = False
    """Calibrate its scores on the validation items (Platt or temperature scaling), before any threshold."""
    threshold: ThresholdSetting | None = None
    """The score from which an item is positive: a number, or a rule to fit on validation. Default: its own label."""
    combine: Literal["mean", "vote"] = "mean"
    """With repeats: `mean` averages each metric over them, and `vote` scores the majority answer."""
    train_on: TrainOn | None = None
    """Learn from only some of the training items. Validation and test items are never left out."""
    sweep: Sweep | None = None
    """Try several values of its settings, and keep those that score best on the validation items."""
    per_1000: RunningCost | None = None
    """What 1,000 documents cost, in place of what is measured: {dollars: 1.5, seconds: 600}."""

    @model_validator(mode="before")
    @classmethod
    def _start_from_the_first_trial(cls, written: Any) -> Any:
        return with_first_values(written)

    @property
    def candidates(self) -> list[Self]:
        """What it may turn out to be: itself, or the trials of its sweep that are known beforehand."""
        return [self.sweep.applied(self, trial) for trial in self.sweep.known_trials()] if self.sweep else [self]

    @property
    def upstream(self) -> list[str]:
        """The systems whose outputs it reads for every item."""
        return []

    @property
    def consults(self) -> list[str]:
        """The systems that it may ask about items of its choice, through `context.outputs`."""
        return []

    @property
    def dependencies(self) -> list[str]:
        return [*self.upstream, *self.consults]

    @property
    def cache_outputs(self) -> bool:
        """Whether an item's output may be used again while the item, the settings and the code are the same.

        Those of a chat model are read from its cached replies instead, so that a new parser costs nothing.
        """
        return not self.asks

    @property
    def linking_columns(self) -> list[str]:
        """Items that share a long text in one of these columns stay on one side of a split."""
        swept = self.candidates if self.sweep and "input" in self.sweep.over else []
        return list(dict.fromkeys(column for system in swept for column in system.input or []))

    @property
    def trains(self) -> bool:
        """Whether it has a `fit`."""
        return False

    @property
    def asks(self) -> bool:
        """Whether it asks a chat model. If so, its `dry_run` counts the cost beforehand."""
        return False

    @property
    def tunes_threshold(self) -> bool:
        return self.threshold is not None and self.threshold.at is None

    @property
    def tuned_on(self) -> list[str]:
        """The systems whose validation outputs its `tune` reads. A kind has that or a `fit`, but not both."""
        return []

    @property
    def needs_validation(self) -> bool:
        return self.tunes_threshold or self.calibrate or bool(self.tuned_on)

    @property
    def may_give_scores(self) -> bool:
        """False if the card alone shows that its answers have no probabilities."""
        return True

    @property
    def not_ready(self) -> str | None:
        """Why it is skipped, if the card leaves something for the user to give."""
        return None

    @property
    def window(self) -> Window | None:
        """The encoder that reads the text, if one does. `distil` then counts that encoder's tokens."""
        return None

    def gives(self, dataset: DatasetSettings) -> Shape:
        """What its outputs hold on this dataset."""
        return "answers" if dataset.questions else self.output_type

    def text_reader(
        self, text: Sequence[str], runtime: Runtime, task: Task, question: str | None, definitions: Mapping[str, str]
    ) -> Reader:
        """What it reads of each item, given the dataset's `text` columns and what the card asks."""
        queries = queries_for(self.output_type, task, question, definitions) if self.passages else {}
        return Reader(self.input or text, self.sections, self.passages, queries, self.distil, self.window, runtime)

    def sources(self) -> Iterator[tuple[Split, Sources]]:
        """Files of its own, for `data fetch`."""
        yield from ()

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        """Mistakes that show beside the rest of the card, with keys relative to the system."""
        if dataset.questions and not self.answers_questions:
            remedy = "Use another kind, or a card with dataset.label or dataset.extract."
            yield Problem(f"this kind cannot answer dataset.questions. {remedy}", key=("kind",))
        if self.output_type == "label" and not dataset.label and not dataset.questions:
            yield Problem("this system gives labels, and the dataset has none. Set dataset.label.", key=("kind",))
        if self.output_type == "fields" and not dataset.extract and not dataset.questions:
            yield Problem("there is nothing to extract. Map fields to columns in dataset.extract.", key=("kind",))
        if self.passages and not self.reads_text:
            yield Problem("this kind reads no text. Give it to the systems that do, or remove it.", key=("passages",))
        if self.output_type != "label" and (self.threshold or self.combine == "vote"):
            message = f"this applies to labels, and the system gives {self.output_type}. Remove it."
            yield Problem(message, key=("threshold" if self.threshold else "combine",))
        if self.trains and not dataset.trainable:
            remedy = "Add dataset.splits.train, or dataset.folds."
            yield Problem(f"this system learns from a training split, and the dataset has only a test split. {remedy}")
        elif self.tunes_threshold and not dataset.has_validation:
            remedy = "Add dataset.splits.validation, or give a number."
            yield Problem(f"a threshold is never fitted on test items. {remedy}", key=("threshold",))
        elif (self.calibrate or self.tuned_on) and not dataset.has_validation:
            what, key = ("calibration", "calibrate") if self.calibrate else ("its rule", "kind")
            remedy = "Add dataset.splits.validation, or dataset.folds."
            yield Problem(f"{what} is never fitted on test items. {remedy}", key=(key,))
        if self.calibrate and (dataset.questions or self.output_type != "label" or not self.may_give_scores):
            yield Problem("this needs dataset.label, and a system with scores. Remove it.", key=("calibrate",))
        if self.threshold and not dataset.positive:
            yield Problem("a threshold needs a binary task. Set dataset.positive, or remove it.", key=("threshold",))
        if self.train_on and not self.trains and not self.sweep:
            yield Problem("this system learns nothing from training items. Remove it.", key=("train_on",))
        if self.train_on and self.train_on.balanced and not dataset.positive:
            message = "balancing needs a binary task. Set dataset.positive, or remove it."
            yield Problem(message, key=("train_on", "balanced"))
        for column in filter(dataset.is_label, self.input or []):
            yield Problem(f"'{column}' is the label, so systems cannot read it. Remove it.", key=("input",))

    def problems_among(self, systems: Mapping[str, "System"]) -> Iterator[Problem]:
        """Mistakes that show beside the card's other systems."""
        yield from ()

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        """Raise InputError now, before any training or request, for whatever would stop it from answering on `splits`.

        Returns its provenance: all but the settings that can change an output, such as hashes of prompts and weights.
        """
        return {}

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        """Learn, and save what `predict` needs in `folder`. Returns facts for the result, without document text."""
        raise NotImplementedError(f"{type(self).__name__} says that it trains, but has no fit")

    def tune(self, validation: Sequence[Labelled], context: Context) -> dict[str, Any]:
        """Fit a rule to other systems' `context.outputs` on these items. `predict` gets it as `artefact.details`."""
        raise NotImplementedError(f"{type(self).__name__} says that it is tuned, but has no tune")

    def passes_on(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Item]:
        """For a dry run, every item about which it may consult. An upstream answer that is unknown has failed."""
        return list(batch)

    @abstractmethod
    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        """One output for every item and repeat, and a call of `context.progress.advance` for every item."""

    def dry_run(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        """Make its requests, which are only counted, and give the outputs that cost nothing to find.

        A kind whose `predict` does nothing but ask, or look answers up, may give that function here too.
        """
        raise NotCachedError

    def describe(self) -> Description:
        """What a result says of it. Unless a kind says otherwise, the first line of its docstring says what it is."""
        line = (type(self).__doc__ or "").strip().partition("\n")[0].removesuffix(".")
        settings, changed = self.model_dump(mode="json", exclude_none=True), self.model_dump(exclude_defaults=True)
        shown = (changed.keys() | self.REPORTED) - _DESCRIBED_APART
        return Description(
            what=line[0].lower() + line[1:] if line else f"a system of kind {self.kind}",
            model=settings["model"] if isinstance(settings.get("model"), str) else None,
            reported={key: value for key, value in settings.items() if key in shown},
            asks_llm=self.asks,
            input=self.input,
            sections=settings.get("sections"),
            passages=self.passages,
            distil=settings.get("distil"),
            upstream=self.upstream,
            consults=self.consults,
            votes=self.combine == "vote",
            threshold=settings.get("threshold", {}),
            strict_threshold=self.strict_threshold,
            matrix=self.cell.of if self.cell else None,
            levels=self.cell.levels if self.cell else {},
            notes=self.description,
        )

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        """Facts about its test outputs for the result."""
        return {}

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        """What a reader of the scores should know of those facts."""
        yield from ()

    def fitted_notices(self, fitted: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """The same, of what was fitted in each fold."""
        if self.threshold and self.tunes_threshold:
            yield from self.threshold.notices([facts for facts in fitted if "validation_sensitivity" in facts])


def repeats_of(upstream: Upstream, item: Item, own: int = 1) -> list[list[Output]]:
    """For each repeat, one output from each upstream system. Systems with fewer repeats are used again in turn."""
    answers = [outputs[item.id] for outputs in upstream.values()]
    return [[outputs[at % len(outputs)] for outputs in answers] for at in range(max([own, *map(len, answers)]))]
