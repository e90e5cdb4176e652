"""Runs a plan's jobs in this process."""

import functools
import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.cache import Cache, fitted_folder, is_fitted
from harness.core.errors import InputError, Problem, UnavailableError, count
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output, by_item
from harness.core.network import offline
from harness.core.progress import Progress
from harness.core.result import Fitted
from harness.data.dataset import Dataset, Partition
from harness.models.chat import Chat
from harness.runner.measuring import cases_of, measurer, with_measures
from harness.runner.plan import Fit, Job, Measuring, Plan, Predict, Tune, with_upstream
from harness.runner.settle import cut_at, settle_repeats
from harness.systems.base import Artefact, Upstream
from harness.systems.context import Context, NotCachedError, Peer

BATCH = 2000
"""Items given to a system at once."""


class Execution:
    def __init__(self, card: Card, data: Dataset, plan: Plan, cache: Cache, chat: Chat, progress: Progress) -> None:
        self.card, self.data, self.plan, self.cache, self._progress = card, data, plan, cache, progress
        self.chat = chat
        definitions = {
            label if data.task.binary else data.task.match(label) or label: text
            for label, text in card.definitions.items()
        }
        self.readers = {
            name: partial(one.text_of, columns=card.dataset.text, cache=cache) for name, one in card.systems.items()
        }
        self.measures = {
            job.measure: card.measures_of(job.system)[job.measure] for job in plan.jobs if isinstance(job, Measuring)
        }
        self.contexts = {
            name: Context(name, data.task, card.question, definitions, self.readers, cache, chat, progress, self._peer)
            for name in (*plan.tests, *map(measurer, self.measures))
        }
        """Each system's, and each measure's."""
        self.provenance: dict[str, dict[str, Any]] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self._artefacts: dict[Fit, Artefact] = {}
        self._outputs: dict[Predict, list[Output]] = {}
        self._measured: dict[Measuring, list[Any]] = {}
        self._current: Predict | None = None
        self._tuned: dict[tuple[str, int | None], Fitted] = {}
        self._untuned: dict[tuple[str, int | None], str] = {}
        """Why a threshold could not be fitted."""
        self._done: set[Job] = set()

    def preflight(self, downloading: bool = True) -> None:
        """Find every system's mistakes before any of them trains or spends.

        Without `downloading`, a system whose files are not here yet is passed over, and has no provenance.
        """
        problems: list[Problem] = []
        checks = {name: partial(self._check_system, name) for name in self.plan.tests}
        for name, check in (checks | {measurer(name): one.preflight for name, one in self.measures.items()}).items():
            try:
                with self._working_on(name), offline(not downloading):
                    self.provenance[name] = check(self.contexts[name])
            except InputError as error:
                problems += error.problems
            except UnavailableError:
                if downloading:
                    raise
        if problems:
            raise InputError(*problems)

    def _check_system(self, name: str, context: Context) -> dict[str, Any]:
        jobs = [job for job in self.plan.jobs if job.system == name]
        for job in jobs:
            self._check_items(job)
        splits: set[str] = {job.split for job in jobs if isinstance(job, Predict)}
        system = self.card.systems[name]
        distilling = {"distil": system.distil.version} if system.distil else {}
        return system.preflight(self.data, splits, context) | distilling

    def run(self) -> None:
        for job in self.plan.jobs:
            if job not in self._done:
                self._run_job(job)

    def fit_only(self) -> None:
        """Fit the systems and their thresholds, for `apply`."""
        self.plan = self.plan.for_fitting()
        self.run()

    def apply(self, name: str, items: Sequence[Item]) -> list[Output]:
        """A fitted system's outputs for a bounded batch of any items. Its model stays loaded for the next batch."""

        @functools.cache
        def answer(job: Predict) -> list[Output]:
            upstream = {other.system: self._shown(job, answer(other)) for other in job.upstream}
            self.contexts[job.system].applying = True
            with self._placing(job.system):
                outputs = self._answer(job, [self._read_by(job.system, item) for item in items], upstream)
            self.contexts[job.system].counted.clear()
            return self._decide(job, outputs)

        return answer(self.plan.tests[name][0])

    def artefact(self, name: str) -> Artefact:
        """What `apply` predicts with."""
        return self._artefact(self.plan.tests[name][0])

    def held_out(self, name: str) -> list[Labelled]:
        """The validation items, unless the system or one that it reads has trained on them."""
        fits = (job.fit for job in with_upstream(self.plan.tests[name][0]) if job.fit)
        return [] if any(fit.with_validation for fit in fits) else self.data.partitions[0].validation

    def asks(self, job: Job) -> bool:
        """Whether a job asks a chat model."""
        if isinstance(job, Measuring):
            return self.measures[job.measure].asks
        return isinstance(job, Predict) and self.card.systems[job.system].asks

    def _run_job(self, job: Job) -> None:
        with self._working_on(measurer(job.measure) if isinstance(job, Measuring) else job.system):
            if isinstance(job, Fit):
                self._artefacts[job] = self._fit(job)
            elif isinstance(job, Predict):
                self._outputs[job] = self._predict(job)
            elif isinstance(job, Measuring):
                self._measured[job] = self._measure(job)
            else:
                self._tune(job)
        self._done.add(job)

    def outputs(self, name: str) -> list[Output]:
        """A system's outputs on the test items."""
        found = []
        for job in self.plan.tests[name]:
            taken = {other.measure: values for other, values in self._measured.items() if other.on == job}
            found += with_measures(self._decided(job), taken)
        return found

    def fitted(self, name: str) -> list[Fitted]:
        learned = []
        for job in self.plan.tests[name]:
            artefact = self._artefacts[job.fit] if job.fit else Artefact()
            tuned = self._tuned.get((name, job.fold), Fitted(fold=job.fold))
            if job.fit or tuned.threshold is not None:
                learned.append(
                    tuned.model_copy(
                        update={"hash": artefact.hash or None, "details": artefact.details | tuned.details}
                    )
                )
        return learned

    def system_hash(self, name: str) -> str:
        """Of all that can change a system's outputs, other than the data."""
        system = self.card.systems[name]
        deciding = system.model_dump(mode="json", include={"threshold", "combine", "too_long"}, exclude_defaults=True)
        return digest(self._identity(name), deciding, [self.system_hash(other) for other in system.upstream])

    def measure_hash(self, name: str) -> str:
        measure = self.measures[name]
        settings = measure.model_dump(mode="json", exclude=measure.AFTERWARDS, exclude_defaults=True)
        return digest(json.dumps([name, measure.VERSION, settings, self.provenance[measurer(name)]], sort_keys=True))

    def _identity(self, name: str) -> str:
        # Defaults are left out, so that a setting added by a later version does not empty the cache.
        system = self.card.systems[name]
        settings = system.model_dump(mode="json", exclude=system.AFTERWARDS, exclude_defaults=True)
        described = [system.kind, system.VERSION, settings, self.provenance[name], self.card.inputs[name]]
        return digest(json.dumps(described, sort_keys=True))

    @contextmanager
    def _working_on(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            with self._placing(name):
                yield
        finally:
            self._progress.stop()
            self.contexts[name].scratch.clear()
            self.seconds[name] += time.perf_counter() - started

    @contextmanager
    def _placing(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            place = ("systems", name) if name in self.card.systems else ("measures", name.split()[0])
            raise self.card.placed(error, *place) from None

    def _partition(self, fold: int | None) -> Partition:
        return self.data.partitions[fold or 0]

    def _examples(self, job: Predict) -> list[Labelled]:
        if job.split == "validation":
            return self.data.sample(self._partition(job.fold).validation, job.sample)
        return self.data.test if job.fold is None else self._partition(job.fold).test

    def _training(self, job: Fit) -> tuple[list[Labelled], list[Labelled]]:
        partition = self._partition(job.fold)
        if job.with_validation:
            return partition.train + partition.validation, []
        return partition.train, partition.validation if self.card.systems[job.system].needs_validation else []

    def _read_by(self, name: str, item: Item) -> Item:
        text = self.readers[name](item)
        return item if text == item.text else replace(item, text=text)

    def _check_items(self, job: Job) -> None:
        where = "" if job.fold is None else f" of fold {job.fold}"
        remedy = "Add items of each class; those that are also in a later split are left out."
        if isinstance(job, Fit):
            train, validation = self._training(job)
            if not train and not self.data.task.classes:
                raise InputError(f"the training split{where} is empty. Add items that are in no later split.")
            if self.data.task.classes and len({example.gold for example in train}) < 2:
                raise InputError(
                    f"the training split{where} has {count(len(train), 'item')} and lacks two classes. {remedy}"
                )
            if self.card.systems[job.system].needs_validation and not validation:
                raise InputError(f"the validation split{where} is empty. {remedy}")
        elif isinstance(job, Tune) and (rule := self.card.systems[job.system].threshold):
            if len({example.gold for example in self._examples(job.on)}) < 2:
                message = f"the validation items{where} lack one of the classes. {remedy}"
                raise InputError.under("threshold", message=message)
            rule.check(self._examples(job.on))

    def _fit(self, job: Fit) -> Artefact:
        system, context = self.card.systems[job.system], self.contexts[job.system]
        # In an order that depends on content alone, so that sorting the file does not change the model.
        train, validation = (
            sorted((replace(e, item=self._read_by(job.system, e.item)) for e in part), key=_content)
            for part in self._training(job)
        )
        contents = [list(map(_content, part)) for part in (train, validation)]
        key = digest("fit", self._identity(job.system), self.data.task.classes, contents)

        def build(folder: Path) -> None:
            self._progress.note(f"Fitting {job.system}{_in_fold(job.fold)} on {count(len(train), 'item')}.")
            (folder / "fit.json").write_text(json.dumps(system.fit(train, validation, folder, context)))

        if context.rehearsal and not system.asks and not is_fitted(key):  # Choosing a prompt's examples takes no time.
            raise NotCachedError
        folder = fitted_folder(key, build)
        return Artefact(key, folder, json.loads((folder / "fit.json").read_text()))

    def _blocked(self, job: Predict) -> str | None:
        """Why its outputs could not be used, so that they are not worth asking for."""
        return self._untuned.get((job.system, job.fold)) if job.split == "test" else None

    def _shown(self, job: Job, outputs: list[Output]) -> list[Output]:
        """What a job is shown of the outputs that it reads."""
        return outputs

    def _artefact(self, job: Predict) -> Artefact:
        return replace(self._artefacts[job.fit] if job.fit else Artefact(), threshold=self._threshold(job))

    def _peer(self, name: str) -> Peer:
        reachable = with_upstream(self._current) if self._current else ()
        fitted = (job for job in reachable if job.system == name and job.fit in (None, *self._artefacts))
        return Peer(self.card.systems[name], next(map(self._artefact, fitted), Artefact()))

    def _predict(self, job: Predict) -> list[Output]:
        items = [self._read_by(job.system, example.item) for example in self._examples(job)]
        upstream = {other.system: self._shown(job, self._decided(other)) for other in job.upstream}
        self._progress.start(f"{job.system}: {job.split}{_in_fold(job.fold)}", len(items))
        return self._answer(job, items, upstream)

    def _answer(self, job: Predict, items: Sequence[Item], shown: Mapping[str, list[Output]]) -> list[Output]:
        """A system's outputs for items as it reads them, before any threshold."""
        if reason := self._blocked(job):
            return [Output(item.id, "failed", fold=job.fold, reason=reason) for item in items]
        system, self._current = self.card.systems[job.system], job
        outputs = self._call(job, items, {name: by_item(outputs) for name, outputs in shown.items()})
        answered = Counter(output.item for output in outputs)
        if answered.keys() != {item.id for item in items} or len(set(answered.values())) > 1:
            raise RuntimeError(f"the kind '{system.kind}' did not give one output for every item and repeat")
        empty = {item.id for item in items if not item.text}
        outputs = settle_repeats(outputs, system.combine, self.data.task) if system.GIVES == "label" else outputs
        return [replace(o, fold=job.fold, flags=sorted({*o.flags, *["empty"] * (o.item in empty)})) for o in outputs]

    def _call(self, job: Predict, items: Sequence[Item], upstream: Upstream) -> list[Output]:
        system, artefact, context = self.card.systems[job.system], self._artefact(job), self.contexts[job.system]
        batches = (items[start : start + BATCH] for start in range(0, len(items), BATCH))
        return [output for batch in batches for output in system.predict(artefact, batch, upstream, context)]

    def _measure(self, job: Measuring) -> list[Any]:
        """A value for each output, and None for those that are unreadable."""
        outputs, self._current = self._shown(job, self._decided(job.on)), job.on
        cases = cases_of(self._examples(job.on), outputs, {other.system: self._decided(other) for other in job.others})
        measure, context = self.measures[job.measure], self.contexts[measurer(job.measure)]
        self._progress.start(f"{job.system}: {job.measure}{_in_fold(job.fold)}", len(cases))
        batches = (cases[start : start + BATCH] for start in range(0, len(cases), BATCH))
        values = (
            value for batch in batches for value in measure.measure(self.card.systems[job.system], batch, context)
        )
        return [next(values) if output.status == "ok" else None for output in outputs]

    def _threshold(self, job: Predict) -> float | None:
        rule, tuned = self.card.systems[job.system].threshold, self._tuned.get((job.system, job.fold))
        return tuned.threshold if tuned else rule.at if rule else None

    def _decided(self, job: Predict) -> list[Output]:
        return self._decide(job, self._outputs[job])

    def _decide(self, job: Predict, outputs: list[Output]) -> list[Output]:
        if reason := self._untuned.get((job.system, job.fold)):
            return [Output(o.item, "failed", repeat=o.repeat, fold=o.fold, reason=reason) for o in outputs]
        with self._placing(job.system):
            return cut_at(outputs, self._threshold(job), self.card.systems[job.system].ABOVE)

    def _tune(self, job: Tune) -> None:
        rule, outputs = self.card.systems[job.system].threshold, self._outputs[job.on]
        assert rule
        if failed := [output for output in outputs if output.status == "failed"]:
            self._untuned[job.system, job.fold] = f"its threshold could not be fitted: {failed[0].reason}"
            return
        examples = self._examples(job.on)
        threshold = rule.tune(cut_at(outputs, 0.5), examples)  # cut_at refuses answers without scores.
        details = rule.facts(threshold, outputs, examples)
        self._tuned[job.system, job.fold] = Fitted(fold=job.fold, threshold=threshold, details=details)


def _content(example: Labelled) -> str:
    return digest(example.item.text, example.gold, *example.extract.items())


def _in_fold(fold: int | None) -> str:
    return "" if fold is None else f", fold {fold}"
