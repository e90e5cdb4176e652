"""Runs a plan, and gives what it found."""

import functools
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from harness.core.errors import InputError, Problem, UnavailableError
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output
from harness.core.network import offline
from harness.core.result import Fitted
from harness.runner.measuring import measurer
from harness.runner.plan import Choose, Job, Measuring, Predict, with_upstream
from harness.runner.sweeping import Sweeping
from harness.runner.variants import Variant
from harness.runner.workers import PendingError
from harness.systems.base import Artefact
from harness.systems.sweep import with_value

T = TypeVar("T")


class Execution(Sweeping):
    def preflight(self, downloading: bool = True) -> None:
        """Find every system's mistakes before any of them trains or spends.

        Without `downloading`, a system whose files are not here yet is passed over, and has no provenance.
        """
        problems: list[Problem] = []
        systems = self.plan.tests
        checks = [
            (name, partial(self._check, name, one)) for name in systems for one in self.variants.known_trials(name)
        ]
        for name, check in (*checks, *((measurer(name), partial(self._check_measure, name)) for name in self.measures)):
            try:
                with self._working_on(name), offline(not downloading):
                    check()
            except InputError as error:
                problems += error.problems
            except UnavailableError:
                if downloading:
                    raise
        if problems:
            raise InputError(*problems)
        self.provenance |= {name: self.variants.settle(name) for name in systems if self.variants.ready(name)}

    def _check_measure(self, name: str) -> None:
        self.provenance[measurer(name)] = self.measures[name].preflight(self.contexts[measurer(name)])

    def run(self) -> None:
        self._patiently(partial(self._run_all, self.plan.jobs))

    def _patiently(self, work: Callable[[], T]) -> T:
        while True:
            try:
                return work()
            except PendingError:
                self.workers.wait()

    def fit_only(self) -> None:
        """Fit the systems and their thresholds, for `apply`."""
        self.plan = self.plan.for_fitting()
        self.run()

    @property
    def slots(self) -> int:
        """How many batches of `jobs.BATCH` items `apply` can work on at once."""
        return max((self.workers.slots(self.chosen(name).system) for name in self.plan.tests), default=1)

    def apply(self, name: str, items: Sequence[Item]) -> list[Output]:
        """A fitted system's outputs for a bounded batch of any items. Its model stays loaded for the next batch."""

        @functools.cache
        def answer(job: Predict) -> list[Output]:
            upstream = {other.system: self._shown(job, answer(other)) for other in job.upstream}
            self.contexts[job.system].applying = True
            with self._placing(job.system):
                outputs = self._patiently(partial(self._answer, job, items, upstream))
            self.contexts[job.system].counted.clear()
            return self._decide(job, outputs)

        return answer(self.plan.tests[name][0])

    def chosen(self, name: str) -> Variant:
        """The system that `apply` runs: with a sweep, its best trial."""
        return self._variant(self.plan.tests[name][0])

    def artefact(self, name: str) -> Artefact:
        """What `apply` predicts with."""
        return self._artefact(self.plan.tests[name][0])

    def held_out(self, name: str) -> list[Labelled]:
        """The validation items, unless the system or one that it reads has trained on them."""
        fits = (job.fit for job in with_upstream(self.plan.tests[name][0]) if job.fit)
        return [] if any(fit.with_validation for fit in fits) else self.data.partitions[0].validation

    def asks(self, job: Job) -> bool:
        """Whether a job asks a chat model, or may."""
        if isinstance(job, Measuring | Choose) and job.measure and self.measures[job.measure].asks:
            return True
        return isinstance(job, Predict | Choose) and self.variants.asks(job.system)

    def outputs(self, name: str) -> list[Output]:
        """A system's outputs on the test items."""
        return [output for job in self.plan.tests[name] for output in self._measured(job)]

    def fitted(self, name: str) -> list[Fitted]:
        learned = []
        for job in self.plan.tests[name]:
            artefact, choice = self._artefact(job), self._found.choices.get(job.lane)
            tuned = self._found.tuned.get(job.lane, Fitted(fold=job.fold))
            details = artefact.details | tuned.details | ({"sweep": choice.record} if choice and choice.record else {})
            if job.fit or details:
                learned.append(tuned.model_copy(update={"hash": artefact.hash or None, "details": details}))
        return learned

    def settings(self, name: str) -> dict[str, Any]:
        """As they ran. A swept setting has the chosen value, or none if the folds chose differently."""
        system, jobs = self.card.systems[name], self.plan.tests[name]
        written = system.model_dump(mode="json", exclude_none=True)
        if not system.sweep:
            return written
        first, *others = (self._variant(job) for job in jobs)
        settings = first.system.model_dump(mode="json", exclude_none=True) | {"sweep": written["sweep"]}
        for key, value in first.values.items():
            if any(other.values[key] != value for other in others) or any(map(self._unchosen, jobs)):
                settings = with_value(settings, key, None)
        return settings

    def system_hash(self, name: str) -> str:
        """Of all that can change a system's outputs, other than the data."""
        return self.variants.hash(name)

    def measure_hash(self, name: str) -> str:
        measure = self.measures[name]
        settings = measure.model_dump(mode="json", exclude=measure.AFTERWARDS, exclude_defaults=True)
        return digest(json.dumps([name, measure.VERSION, settings, self.provenance[measurer(name)]], sort_keys=True))
