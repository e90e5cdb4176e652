"""Runs a plan's jobs in this process."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.cache import Cache, fitted_folder, is_fitted
from harness.core.errors import InputError, Problem, UnavailableError, count
from harness.core.files import digest
from harness.core.items import Labelled, Output
from harness.core.labels import POSITIVE
from harness.core.network import offline
from harness.core.progress import Progress
from harness.core.result import Fitted
from harness.data.dataset import Dataset, Partition
from harness.models.chat import Chat
from harness.runner.plan import Fit, Job, Plan, Predict, Tune
from harness.runner.settle import cut_at, settle_repeats
from harness.systems.base import Artefact
from harness.systems.context import Context, NotCachedError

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
        self.contexts = {
            name: Context(name, data.task, card.question, definitions, self.readers, cache, chat, progress)
            for name in plan.tests
        }
        self.provenance: dict[str, dict[str, Any]] = {}
        self.seconds: dict[str, float] = defaultdict(float)
        self._artefacts: dict[Fit, Artefact] = {}
        self._outputs: dict[Predict, list[Output]] = {}
        self._tuned: dict[tuple[str, int | None], Fitted] = {}
        self._untuned: dict[tuple[str, int | None], str] = {}
        """Why a threshold could not be fitted."""
        self._done: set[Job] = set()

    def preflight(self, downloading: bool = True) -> None:
        """Find every system's mistakes before any of them trains or spends.

        Without `downloading`, a system whose files are not here yet is passed over, and has no provenance.
        """
        problems: list[Problem] = []
        for name, context in self.contexts.items():
            jobs = [job for job in self.plan.jobs if job.system == name]
            try:
                with self._working_on(name), offline(not downloading):
                    for job in jobs:
                        self._check_items(job)
                    splits: set[str] = {job.split for job in jobs if isinstance(job, Predict)}
                    self.provenance[name] = self.card.systems[name].preflight(self.data, splits, context)
            except InputError as error:
                problems += error.problems
            except UnavailableError:
                if downloading:
                    raise
        if problems:
            raise InputError(*problems)

    def run(self) -> None:
        for job in self.plan.jobs:
            if job not in self._done:
                self._run_job(job)

    def _run_job(self, job: Job) -> None:
        with self._working_on(job.system):
            if isinstance(job, Fit):
                self._artefacts[job] = self._fit(job)
            elif isinstance(job, Predict):
                self._outputs[job] = self._predict(job)
            else:
                self._tune(job)
        self._done.add(job)

    def outputs(self, name: str) -> list[Output]:
        """A system's outputs on the test items."""
        return [output for job in self.plan.tests[name] for output in self._decided(job)]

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
            yield
        except InputError as error:
            raise self.card.placed(error, "systems", name) from None
        finally:
            self._progress.stop()
            self.contexts[name].scratch.clear()
            self.seconds[name] += time.perf_counter() - started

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

    def _as_read_by(self, name: str, examples: Sequence[Labelled]) -> list[Labelled]:
        texts = (self.readers[name](example.item) for example in examples)
        pairs = zip(examples, texts, strict=True)
        return [e if text == e.item.text else replace(e, item=replace(e.item, text=text)) for e, text in pairs]

    def _check_items(self, job: Fit | Predict | Tune) -> None:
        where = "" if job.fold is None else f" of fold {job.fold}"
        remedy = "Add items of each class; those that are also in a later split are left out."
        if isinstance(job, Fit):
            train, validation = self._training(job)
            if len({example.gold for example in train}) < 2:
                raise InputError(
                    f"the training split{where} has {count(len(train), 'item')} and lacks two classes. {remedy}"
                )
            if self.card.systems[job.system].needs_validation and not validation:
                raise InputError(f"the validation split{where} is empty. {remedy}")
        elif isinstance(job, Tune) and len({example.gold for example in self._examples(job.on)}) < 2:
            raise InputError.under(
                "threshold", message=f"the validation items{where} lack one of the classes. {remedy}"
            )

    def _fit(self, job: Fit) -> Artefact:
        system, context = self.card.systems[job.system], self.contexts[job.system]
        # In an order that depends on content alone, so that sorting the file does not change the model.
        train, validation = (
            sorted(self._as_read_by(job.system, part), key=lambda e: digest(e.item.text, e.gold))
            for part in self._training(job)
        )
        contents = [[digest(e.item.text, e.gold) for e in part] for part in (train, validation)]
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

    def _shown(self, job: Predict, other: Predict) -> list[Output]:
        """What a job is shown of one that it reads."""
        return self._decided(other)

    def _predict(self, job: Predict) -> list[Output]:
        system, context = self.card.systems[job.system], self.contexts[job.system]
        items = [example.item for example in self._as_read_by(job.system, self._examples(job))]
        if reason := self._blocked(job):
            return [Output(item.id, "failed", fold=job.fold, reason=reason) for item in items]
        artefact = replace(self._artefacts[job.fit] if job.fit else Artefact(), threshold=self._threshold(job))
        upstream: dict[str, dict[str, list[Output]]] = {other.system: defaultdict(list) for other in job.upstream}
        for other in job.upstream:
            for output in self._shown(job, other):
                upstream[other.system][output.item].append(output)

        self._progress.start(f"{job.system}: {job.split}{_in_fold(job.fold)}", len(items))
        outputs: list[Output] = []
        for start in range(0, len(items), BATCH):
            outputs += system.predict(artefact, items[start : start + BATCH], upstream, context)
        answered = Counter(output.item for output in outputs)
        if answered.keys() != {item.id for item in items} or len(set(answered.values())) > 1:
            raise RuntimeError(f"the kind '{system.kind}' did not give one output for every item and repeat")
        empty = {item.id for item in items if not item.text}
        outputs = settle_repeats(outputs, system.combine, self.data.task)
        return [replace(o, fold=job.fold, flags=sorted({*o.flags, *["empty"] * (o.item in empty)})) for o in outputs]

    def _threshold(self, job: Predict) -> float | None:
        rule, tuned = self.card.systems[job.system].threshold, self._tuned.get((job.system, job.fold))
        return tuned.threshold if tuned else rule.at if rule else None

    def _decided(self, job: Predict) -> list[Output]:
        if reason := self._untuned.get((job.system, job.fold)):
            return [Output(o.item, "failed", repeat=o.repeat, fold=o.fold, reason=reason) for o in self._outputs[job]]
        try:
            return cut_at(self._outputs[job], self._threshold(job))
        except InputError as error:
            raise self.card.placed(error, "systems", job.system) from None

    def _tune(self, job: Tune) -> None:
        rule, outputs = self.card.systems[job.system].threshold, self._outputs[job.on]
        assert rule
        if failed := [output for output in outputs if output.status == "failed"]:
            self._untuned[job.system, job.fold] = f"its threshold could not be fitted: {failed[0].reason}"
            return
        positive = {example.item.id: example.gold == POSITIVE for example in self._examples(job.on)}
        readable = [output for output in cut_at(outputs, 0.5) if output.status == "ok"]
        labels = [positive[output.item] for output in readable]
        if len(set(labels)) < 2:
            message = "no validation item of one class got a readable answer, so there is nothing to fit it to."
            raise InputError.under("threshold", message=message)
        threshold = rule.fit([output.score or 0 for output in readable], labels)
        right = Counter(
            positive[o.item] for o in cut_at(readable, threshold) if (o.label == POSITIVE) == positive[o.item]
        )
        total = Counter(positive[output.item] for output in outputs)
        details = {
            "validation_items": len(positive),
            "validation_positives": sum(positive.values()),
            "validation_sensitivity": right[True] / total[True],
            "validation_specificity": right[False] / total[False],
        }
        self._tuned[job.system, job.fold] = Fitted(fold=job.fold, threshold=threshold, details=details)


def _in_fold(fold: int | None) -> str:
    return "" if fold is None else f", fold {fold}"
