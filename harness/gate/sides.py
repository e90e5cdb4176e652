"""The two sides of a check. A card is run; a run folder is read."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from harness.card.gate import GateSettings
from harness.card.model import Card
from harness.core.errors import InputError, suggest
from harness.core.items import Output, Shape
from harness.core.progress import Progress
from harness.core.result import Usage, measure_name
from harness.data.dataset import Dataset
from harness.gate.changes import wording_of
from harness.gate.code import CodeEdits
from harness.runner.api import executing, read_data, run_all
from harness.runner.options import Options
from harness.runner.plan import select
from harness.scoring.folder import RESULT, RunFolder


@dataclass(frozen=True)
class Identity:
    hash: str
    provenance: Mapping[str, Any]
    gives: Shape
    measures: Mapping[str, str]
    """The hash of each measure that is taken."""
    model: str | None


@dataclass(frozen=True)
class Answered:
    """One system's outputs on a sample."""

    outputs: Sequence[Output]
    usage: Usage | None
    share: float
    """Of the test items, the share that `usage` covers."""
    prompt: str | None
    """What it was sent about the first item, as `pack_prompt` stores it."""
    model: str | None = None


@dataclass
class Live:
    card: Card
    options: Options
    reading: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered whenever the card's files are in use."""
    untracked: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By system, its files that the revision lacks, which were read as they are now."""
    edits: CodeEdits = field(default_factory=CodeEdits)
    requests: int = 0
    judged_by: dict[str, set[str]] = field(default_factory=dict)
    """The model versions that have answered for each measure."""
    data: Dataset = field(init=False)

    @property
    def gate(self) -> GateSettings:
        return self.card.gate_or_default

    @property
    def metrics(self) -> list[str]:
        return self.card.metrics

    @property
    def restricted(self) -> bool:
        return self.card.restricted

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        return {name: system.model_dump(mode="json", exclude_none=True) for name, system in self.card.systems.items()}

    def wording(self, name: str) -> dict[str, str]:
        with self.reading():
            return wording_of(self.card, name)

    def with_upstream(self, name: str) -> list[str]:
        return self.card.with_upstream(name)

    def obstacle(self, name: str) -> str | None:
        reasons = (self.card.systems[needed].not_ready for needed in self.with_upstream(name))
        return next(filter(None, reasons), None)

    def read_data(self, names: Sequence[str]) -> None:
        with self.reading():
            self.data = read_data(self.card, select(self.card, names)[0], self.options)

    def with_data_of(self, other: "Live", names: Sequence[str]) -> "Live":
        card = self.card.model_copy(update={"dataset": other.card.dataset})
        moved = replace(self, card=card, requests=0, judged_by={})
        with other.reading():
            moved.read_data(names)
        return moved

    def identities(self, names: Sequence[str]) -> dict[str, Identity]:
        """Of these systems and all that they read. No model is asked."""
        needed, _ = select(self.card, names)
        with self.reading(), executing(self.card, self.data, needed, self._progress, self.options) as executor:
            plan = executor.plan
            measures = {name: plan.measure_hash(name) for name in plan.measures}
            identities = {}
            for name in plan.systems:
                system, own = plan.card.systems[name], plan.variants.hash(name)
                identities[name] = Identity(
                    own, plan.provenance[name], system.gives(plan.card.dataset), measures, system.describe().model
                )
            return identities

    def answers(self, names: Sequence[str], ids: Collection[str]) -> dict[str, Answered]:
        """Of these systems and all that they read."""
        needed, _ = select(self.card, names)
        with (
            self.reading(),
            executing(self.card, self.data.only(ids), needed, self._progress, self.options) as executor,
        ):
            found, answered = run_all(executor, self.options), {}
            self.requests += sum(usage.requests - usage.cached for usage in executor.contexts.usage.values())
            for name in executor.plan.measures:
                self.judged_by[name] = set(executor.contexts.usage[measure_name(name)].answered_by)
            for name in executor.plan.systems:
                outputs, usage = found.get(name, []), executor.contexts.usage[name]
                first = min(outputs, key=lambda output: output.item).prompt if outputs else None
                share, model = len(ids) / len(self.data.test), self.card.systems[name].describe().model
                answered[name] = Answered(outputs, usage if usage.requests else None, share, first, model)
            return answered

    @property
    def _progress(self) -> Progress:
        return Progress(self.options.quiet)


@dataclass
class Stored:
    run: RunFolder
    gate: GateSettings
    test_items: int = 0
    """Before any limit."""

    @classmethod
    def open(cls, path: str) -> "Stored":
        run = RunFolder.open(path)
        try:
            return cls(run, GateSettings.model_validate(run.result.gate or {}))
        except ValidationError:
            raise InputError.at(run.path / RESULT, None, "has a damaged `gate`. Run the baseline again.") from None

    @property
    def metrics(self) -> list[str]:
        return self.run.result.metrics

    @property
    def restricted(self) -> bool:
        return self.run.result.restricted

    @property
    def judged_by(self) -> dict[str, set[str]]:
        return {name: set(one.usage.answered_by) for name, one in self.run.result.measures.items() if one.usage}

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        return {name: system.settings for name, system in self.run.result.all_systems.items()}

    def wording(self, name: str) -> dict[str, str]:
        """A run keeps no template, only what was sent."""
        return {}

    def with_upstream(self, name: str) -> list[str]:
        return self.run.result.with_upstream(name)

    def identities(self, names: Sequence[str]) -> dict[str, Identity]:
        result = self.run.result
        measures = {name: taken.hash for name, taken in result.measures.items()}
        systems = result.all_systems.items()
        return {name: Identity(one.hash, one.provenance, one.gives, measures, one.about.model) for name, one in systems}

    def answers(self, names: Sequence[str], ids: Collection[str]) -> dict[str, Answered]:
        """Of every system, with outputs for those that are named."""
        result, answered = self.run.result, {}
        for name, system in result.all_systems.items():
            outputs = [output for output in self.run.outputs(name) if output.item in ids] if name in names else []
            prompt = min(outputs, key=lambda output: output.item).prompt if outputs else None
            answered[name] = Answered(outputs, system.usage, result.n / self.test_items, prompt, system.about.model)
        return answered


Baseline = Live | Stored


def require_system(baseline: Baseline, name: str, against: str) -> None:
    if name not in baseline.settings:
        known = suggest(name, baseline.settings)
        raise InputError(f"{against} has no system '{name}', so there is no baseline to check it against. {known}")
