"""Which systems run, in which folds, and on which items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from harness.card.model import Card
from harness.card.sweeps import choosing_metric
from harness.core.errors import InputError, count, suggest
from harness.core.items import Labelled
from harness.core.result import measure_name
from harness.data.dataset import Dataset
from harness.data.rows import join_text
from harness.measures.base import Measure
from harness.metrics.questions import misfit
from harness.runner.identity import Variant, Variants, is_plugin, measure_hash
from harness.systems.base import System
from harness.systems.settings.sweep import Trial
from harness.systems.settings.threshold import Threshold

Split = Literal["validation", "test", "new"]
_REMEDY = "Add items of each class; those that are also in a later split are left out."


@dataclass(frozen=True)
class Job:
    """A system as it is fitted to answer on one split of one fold."""

    system: str
    fold: int | None = None
    split: Split = "test"
    """New items are unlabelled ones, which pass through once and are answered as test items are."""
    trial: Trial | None = None
    """Without one, a system with a sweep has the settings that were chosen in this fold."""

    @property
    def where(self) -> str:
        return "" if self.fold is None else f", fold {self.fold}"


def measures_for(card: Card, name: str) -> dict[str, Measure]:
    """Those that a system's metrics need, and the one that its sweep chooses by."""
    system, measures = card.systems[name], card.measures_of(name)
    if system.sweep and (called := choosing_metric(system, card.metrics).measure):
        return {called: card.measure(called)} | measures
    return measures


def select(card: Card, wanted: Sequence[str]) -> tuple[list[str], list[str]]:
    """The systems to score, in the card's order, and notices about those that are skipped."""

    def beside(name: str) -> list[str]:
        """Those that its measures read, if they can run."""
        read = (other for measure in measures_for(card, name).values() for other in measure.reads)
        return card.read_in_full(*(other for other in read if not obstacle(other)))

    def obstacle(name: str) -> str | None:
        for needed in card.with_upstream(name):
            system = card.systems[needed]
            unasked = system.optional and not wanted and needed in card.read_in_full(name)
            if reason := system.not_ready or ("optional; name it with --system" if unasked else None):
                return reason if needed == name else f"needs {needed} ({reason})"
        return None

    wanted = [cell for name in wanted for cell in _cells(card, name) or [name]]
    for name in wanted:
        if name not in card.systems:
            raise InputError(f"--system: the card has no system '{name}'. {suggest(name, card.systems)}")
        if reason := obstacle(name):
            raise InputError(f"--system: {name} cannot run: {reason}.")
    asked = wanted or [name for name, system in card.systems.items() if not system.optional]
    skipped: dict[str, list[str]] = {}
    for name in asked:
        if reason := obstacle(name):
            skipped.setdefault(reason, []).append(name)
    notices = [f"Skipped {', '.join(names)}: {reason}." for reason, names in skipped.items()]
    chosen = set(card.read_in_full(*(name for name in asked if not obstacle(name))))
    chosen |= {other for name in chosen for other in beside(name)}
    unready = {name: one.not_ready for system in sorted(chosen) for name, one in card.measures_of(system).items()}
    notices += [f"Skipped the measure {name}: {reason}." for name, reason in unready.items() if reason]
    if not chosen:
        raise InputError(*notices, f"No system is left to run. Name one with --system: {', '.join(card.systems)}.")
    return [name for name in card.systems if name in chosen], notices


def _cells(card: Card, matrix: str) -> list[str]:
    return [name for name, system in card.systems.items() if system.cell and system.cell.of == matrix]


class Plan:
    """What follows from a card, its data and the systems to score, before anything runs."""

    def __init__(self, card: Card, data: Dataset, scored: Sequence[str]) -> None:
        self.card, self.data, self.scored, self.variants = card, data, list(scored), Variants(card)
        self.systems = list(dict.fromkeys(self._dependencies_first(scored)))
        """Those that are scored, and all that they read or consult."""
        self.measures = {called: one for name in self.systems for called, one in self._measures(name).items()}
        self.provenance: dict[str, dict[str, Any]] = {}
        """Of each system and measure that has passed its preflight."""
        self.run_state: dict[str, dict[str, Any]] = defaultdict(dict)
        """Each measure's own."""
        self._per_fold = {name: any(map(self._is_fitted, card.with_upstream(name))) for name in self.systems}

    def _dependencies_first(self, names: Sequence[str]) -> Iterator[str]:
        for name in names:
            yield from self._dependencies_first(self.card.systems[name].dependencies)
            yield name

    def _is_fitted(self, name: str) -> bool:
        system = self.card.systems[name]
        return bool(system.trains or system.needs_validation or system.sweep or system.answers_by_fold)

    def job(self, name: str, fold: int | None, split: Split) -> Job:
        """A system that learns nothing answers on the test items of all folds at once."""
        return Job(name, fold if split == "validation" or self._per_fold[name] else None, split)

    def can_run(self, job: Job) -> bool:
        """A system that is fitted in each fold cannot answer for all of them at once."""
        return job.split == "validation" or job in self.tests(job.system)

    def tests(self, name: str) -> list[Job]:
        """The jobs whose outputs are a system's result."""
        folds = (partition.fold for partition in self.data.partitions if partition.test)
        return list(dict.fromkeys(self.job(name, fold, "test") for fold in folds))

    def examples(self, job: Job, most: int | None = None) -> list[Labelled]:
        """The items of a job's split. `most` takes a seeded sample of the validation items."""
        partition = self.data.partitions[job.fold or 0]
        if job.split == "validation":
            return self.data.sample(partition.validation, most)
        return self.data.test if job.fold is None else partition.test

    def trains_on_validation(self, job: Job) -> bool:
        """Whether it learns from the carved validation items too, because nothing will be measured on them."""
        return job.split != "validation" and self.data.partitions[0].carved and job.system not in self._validated

    @cached_property
    def _validated(self) -> set[str]:
        """What is tuned on a system's validation answers holds only for the model that gave them."""
        systems = self.card.systems
        tuned = (name for name, system in systems.items() if any(one.needs_validation for one in system.candidates))
        return set(self.card.with_upstream(*tuned))

    def training(self, job: Job, variant: Variant) -> tuple[list[Labelled], list[Labelled]]:
        """The items to learn from, and those to stop training by."""
        partition, system, both = self.data.partitions[job.fold or 0], variant.system, self.trains_on_validation(job)
        train = partition.train + partition.validation if both else partition.train
        if system.train_on:  # Words are counted before any distilling, which would make every text short.
            train = system.train_on.take(train, lambda item: join_text(item.fields, variant.columns))
        return train, partition.validation if system.needs_validation and not both else []

    def threshold_rule(self, name: str) -> Threshold | None:
        system = self.card.systems[name]
        return system.threshold.among(system.sweep.size) if system.threshold and system.sweep else system.threshold

    def fits_threshold(self, job: Job) -> bool:
        """A trial that is judged by its scores needs none."""
        system = self.card.systems[job.system]
        by_scores = job.trial is not None and choosing_metric(system, self.card.metrics).needs_scores
        return system.tunes_threshold and not by_scores

    def stores_outputs(self, job: Job, system: System) -> bool:
        """They are stored if they can be used again, or if a dry run could not tell its requests without them."""
        feeds = job.system in self.feeding_requests
        return is_plugin(system) or (not system.asks and (feeds or (system.cache_outputs and job.split != "new")))

    def measure_hash(self, name: str) -> str:
        return measure_hash(name, self.measures[name], self.provenance[measure_name(name)])

    def test_measures(self, name: str) -> list[str]:
        """Those that are taken of a system's test outputs."""
        wanted = self.card.measures_of(name) if name in self.scored else {}
        return [called for called, one in wanted.items() if not one.not_ready and set(one.reads) <= set(self.scored)]

    def sweep_measures(self, name: str) -> list[str]:
        """The one that its sweep chooses by, if any."""
        system = self.card.systems[name]
        called = system.sweep and choosing_metric(system, self.card.metrics).measure
        return [called] if called else []

    def _measures(self, name: str) -> dict[str, Measure]:
        return {called: self.card.measure(called) for called in (*self.test_measures(name), *self.sweep_measures(name))}

    @cached_property
    def feeding_requests(self) -> set[str]:
        """The systems that ask a chat model, consult one or are measured by one, and all that those depend on."""

        def asks(name: str) -> bool:
            consulted = self.card.with_upstream(*self.card.systems[name].consults)
            return any(map(self.variants.asks, (name, *consulted))) or any(
                m.asks for m in self._measures(name).values()
            )

        return set(self.card.with_upstream(*filter(asks, self.systems)))

    def splits(self, name: str) -> set[str]:
        """Those on which a system has to answer."""
        return {"test", "validation"} if name in self._asked_on_validation else {"test"}

    @cached_property
    def _asked_on_validation(self) -> set[str]:
        systems = {name: self.card.systems[name] for name in self.systems}
        tuned = [name for name, one in systems.items() if one.tunes_threshold or one.calibrate or one.sweep]
        beside = [
            other for one in tuned for called in self.sweep_measures(one) for other in self.measures[called].reads
        ]
        return set(self.card.with_upstream(*tuned, *beside, *(n for one in systems.values() for n in one.tuned_on)))

    def check(self, name: str, variant: Variant) -> None:
        """Raise InputError unless there are items enough to fit, tune and choose this variant of a system."""
        written, task = self.card.systems[name], self.data.task
        for called in self.sweep_measures(name):
            if name in (beside := self.measures[called].reads) or not set(beside) <= set(self.scored):
                message = f"this compares trials with {', '.join(beside)}, so those must be other systems that can run."
                raise InputError.under("sweep", "metric", message=message)
        metric = written.sweep and choosing_metric(written, self.card.metrics)
        if metric and (why := misfit(metric, task)):
            raise InputError.under("sweep", "metric", message=why)
        for test in self.tests(name):
            validation = Job(name, test.fold, "validation")
            if written.sweep:
                self._check_validation("sweep", validation, written.sweep.items)
            for job in (test, validation) if "validation" in self.splits(name) else (test,):
                self._check_training(job, variant)
            if written.calibrate or written.tuned_on:
                self._check_validation("calibrate" if written.calibrate else "kind", validation, None)
            if (rule := self.threshold_rule(name)) and written.tunes_threshold:
                rule.check(self._check_validation("threshold", validation, rule.items))

    def _check_training(self, job: Job, variant: Variant) -> None:
        if not variant.system.trains:
            return
        (train, validation), where = self.training(job, variant), _of_fold(job)
        if not train and not self.data.task.classes:
            raise InputError(f"the training split{where} is empty. Add items that are in no later split.")
        if self.data.task.classes and len({example.gold for example in train}) < 2:
            size = count(len(train), "item")
            raise InputError(f"the training split{where} has {size} and lacks two classes. {_REMEDY}")
        if variant.system.needs_validation and not validation:
            raise InputError(f"the validation split{where} is empty. {_REMEDY}")

    def _check_validation(self, key: str, job: Job, most: int | None) -> list[Labelled]:
        examples, classes = self.examples(job, most), self.data.task.classes
        if len({example.gold for example in examples}) < (2 if classes else 1):
            fault = "lack one of the classes" if classes else "are too few"
            raise InputError.under(key, message=f"the validation items{_of_fold(job)} {fault}. {_REMEDY}")
        return examples


def _of_fold(job: Job) -> str:
    return "" if job.fold is None else f" of fold {job.fold}"
