"""How each sort of job is done."""

import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.cache import Cache, is_fitted
from harness.core.errors import InputError, count
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output, by_item
from harness.core.result import Fitted, Usage
from harness.data.dataset import Dataset
from harness.models.chat import Chat
from harness.runner.examples import content, examples_of, in_fold, training_of
from harness.runner.findings import Findings
from harness.runner.measuring import cases_of, measurer, with_measures
from harness.runner.plan import (
    Choose,
    Fit,
    Job,
    Lane,
    Measuring,
    Plan,
    Predict,
    Tune,
    lanes_read,
    measures_for,
    with_upstream,
)
from harness.runner.settle import cut_at, settle_repeats
from harness.runner.variants import Variant, Variants
from harness.runner.workers import PendingError, Workers
from harness.systems.base import Artefact, System, Upstream
from harness.systems.context import Context, NotCachedError, Peer
from harness.systems.threshold import Threshold

BATCH = 2000
"""Items given to a system at once."""


class Jobs:
    def __init__(self, card: Card, data: Dataset, plan: Plan, cache: Cache, chat: Chat, workers: Workers) -> None:
        self.card, self.data, self.plan, self.cache, self.chat, self.workers = card, data, plan, cache, chat, workers
        self.variants, self._found, self._progress = Variants(card), Findings(), workers.progress
        measured = ((job.system, job.measure) for job in plan.jobs if isinstance(job, Measuring | Choose))
        self.measures = {name: measures_for(card, system)[name] for system, name in measured if name}
        self.readers = {name: partial(self._text, name) for name in card.systems}
        task = data.task
        definitions = {k if task.binary else task.match(k) or k: text for k, text in card.definitions.items()}
        self.contexts = {
            name: Context(name, task, card.question, definitions, self.readers, cache, chat, self._progress, self._peer)
            for name in (*plan.tests, *map(measurer, self.measures))
        }
        """Each system's, each measure's, and each trial's once it has run."""
        self.provenance: dict[str, dict[str, Any]] = {}
        self.seconds = workers.seconds
        self._current: Predict | None = None

    def _run_all(self, jobs: Iterable[Job]) -> None:
        """Raises PendingError, once it has started all that can start, if some are under way elsewhere."""
        waiting: set[Lane] = set()
        for job in jobs:
            if job in self._found.done:
                continue
            try:
                if self.workers.busy(job) or waiting & lanes_read(job):
                    raise PendingError
                self._run_job(job)
            except PendingError:
                waiting.add(job.lane)
        if waiting:
            raise PendingError

    def _run_job(self, job: Job) -> None:
        with self._working_on(measurer(job.measure) if isinstance(job, Measuring) else job.system):
            if isinstance(job, Fit):
                self._found.artefacts[job] = self._fit(job)
            elif isinstance(job, Predict):
                self._found.outputs[job] = self._predict(job)
            elif isinstance(job, Measuring):
                self._found.measured[job] = self._measure(job)
            elif isinstance(job, Tune):
                self._tune(job)
        self._found.done.add(job)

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

    def _variant(self, job: Job) -> Variant:
        choice = self._found.choices.get(job.lane)
        return self.variants.get(job.system, choice.trial if choice else job.trial)

    def _context(self, job: Job) -> Context:
        """A trial's requests are counted apart from those behind the system's own outputs."""
        variant = self._variant(job)
        if job.trial is not None and variant.name not in self.contexts:
            own = replace(self.contexts[job.system], name=variant.name, usage=Usage(), counted=set())
            self.contexts[variant.name] = own
        return self._context_of(job.system if job.trial is None else variant.name, variant)

    def _context_of(self, name: str, variant: Variant) -> Context:
        return replace(self.contexts[name], memo=variant.memo)

    def _peer(self, name: str) -> Peer:
        reachable = with_upstream(self._current) if self._current else ()
        job = next((job for job in reachable if job.system == name), None)
        if job is None:
            return Peer(self.card.systems[name], Artefact())
        fitted = job.fit is None or job.fit in self._found.artefacts
        return Peer(self._variant(job).system, self._artefact(job) if fitted else Artefact())

    def _text(self, name: str, item: Item) -> str:
        return self._peer(name).system.text_of(item, self.card.dataset.text, self.cache)

    def _read_by(self, system: System, item: Item) -> Item:
        text = system.text_of(item, self.card.dataset.text, self.cache)
        return item if text == item.text else replace(item, text=text)

    def _fit(self, job: Fit) -> Artefact:
        variant, context = self._variant(job), self._context(job)
        if not variant.system.trains or self._unchosen(job):
            return Artefact()
        # In an order that depends on content alone, so that sorting the file does not change the model.
        train, validation = (
            sorted((replace(e, item=self._read_by(variant.system, e.item)) for e in part), key=content)
            for part in training_of(job, variant, self.data)
        )
        contents = [list(map(content, part)) for part in (train, validation)]
        key = digest("fit", variant.identity, self.data.task.classes, contents)
        # Choosing a prompt's examples takes no time.
        if context.rehearsal and not variant.system.asks and not is_fitted(key):
            raise NotCachedError
        build = partial(_build, variant.system, train, validation, in_fold(job.fold))
        folder = self.workers.fit(job, variant.system, key, build, context)
        return Artefact(key, folder, json.loads((folder / "fit.json").read_text()))

    def _unchosen(self, job: Job) -> str | None:
        """Why its sweep could not choose its settings."""
        choice = self._found.choices.get(job.lane)
        return choice.failure if choice else None

    def _blocked(self, job: Predict) -> str | None:
        """Why its outputs could not be used, so that they are not worth asking for."""
        return self._unchosen(job) or (self._found.untuned.get(job.lane) if job.split == "test" else None)

    def _shown(self, job: Job, outputs: list[Output]) -> list[Output]:
        """What a job is shown of the outputs that it reads."""
        return outputs

    def _artefact(self, job: Predict) -> Artefact:
        return replace(self._found.artefacts[job.fit] if job.fit else Artefact(), threshold=self._threshold(job))

    def _predict(self, job: Predict) -> list[Output]:
        items = [example.item for example in examples_of(job, self.data)]
        upstream = {other.system: self._shown(job, self._decided(other)) for other in job.upstream}
        self._progress.start(f"{self._context(job).name}: {job.split}{in_fold(job.fold)}", len(items))
        return self._answer(job, items, upstream)

    def _answer(self, job: Predict, items: Sequence[Item], shown: Mapping[str, list[Output]]) -> list[Output]:
        """A system's outputs, before any threshold."""
        if reason := self._blocked(job):
            return [Output(item.id, "failed", fold=job.fold, reason=reason) for item in items]
        system, self._current = self._variant(job).system, job
        items = [self._read_by(system, item) for item in items]
        outputs = self._call(job, items, {name: by_item(outputs) for name, outputs in shown.items()})
        answered = Counter(output.item for output in outputs)
        if answered.keys() != {item.id for item in items} or len(set(answered.values())) > 1:
            raise RuntimeError(f"the kind '{system.kind}' did not give one output for every item and repeat")
        empty = {item.id for item in items if not item.text}
        outputs = settle_repeats(outputs, system.combine, self.data.task) if system.GIVES == "label" else outputs
        return [replace(o, fold=job.fold, flags=sorted({*o.flags, *["empty"] * (o.item in empty)})) for o in outputs]

    def _call(self, job: Predict, items: Sequence[Item], upstream: Upstream) -> list[Output]:
        def read_for(batch: Sequence[Item]) -> Upstream:
            return {name: {item.id: theirs[item.id] for item in batch} for name, theirs in upstream.items()}

        system, artefact = self._variant(job).system, self._artefact(job)
        shards = [partial(system.predict, artefact, batch, read_for(batch)) for batch in self._batches(system, items)]
        return self.workers.map(job, system, shards, self._context(job))

    def _batches(self, system: System, values: Sequence[Any]) -> list[Sequence[Any]]:
        size = self.workers.shard_size(system, BATCH)
        return [values[start : start + size] for start in range(0, len(values), size)]

    def _measure(self, job: Measuring) -> list[Any]:
        """A value for each output, and None for those that are unreadable."""
        outputs, self._current = self._shown(job, self._decided(job.on)), job.on
        others = {other.system: self._decided(other) for other in job.others}
        cases = cases_of(examples_of(job.on, self.data), outputs, others)
        measure, context = self.measures[job.measure], self.contexts[measurer(job.measure)]
        system = self._variant(job).system
        self._progress.start(f"{job.system}: {job.measure}{in_fold(job.fold)}", len(cases))
        shards = [partial(measure.measure, system, batch) for batch in self._batches(system, cases)]
        # Measuring attributions runs the explained encoder again, so it is done where the explaining was.
        workers = self.workers if system.GIVES == "attributions" and not measure.asks else Workers(self._progress)
        values = iter(workers.map(job, system, shards, context))
        return [next(values) if output.status == "ok" else None for output in outputs]

    def _measured(self, job: Predict) -> list[Output]:
        taken = {other.measure: values for other, values in self._found.measured.items() if other.on == job}
        return with_measures(self._decided(job), taken)

    def _threshold(self, job: Predict) -> float | None:
        rule, tuned = self.card.systems[job.system].threshold, self._found.tuned.get(job.lane)
        return tuned.threshold if tuned else rule.at if rule else None

    def _decided(self, job: Predict) -> list[Output]:
        return self._decide(job, self._found.outputs[job])

    def _decide(self, job: Predict, outputs: list[Output]) -> list[Output]:
        if reason := self._unchosen(job) or self._found.untuned.get(job.lane):
            return [Output(o.item, "failed", repeat=o.repeat, fold=o.fold, reason=reason) for o in outputs]
        with self._placing(job.system):
            return cut_at(outputs, self._threshold(job), self.card.systems[job.system].ABOVE)

    def _rule(self, name: str) -> Threshold | None:
        system = self.card.systems[name]
        return system.threshold.among(system.sweep.size) if system.threshold and system.sweep else system.threshold

    def _tune(self, job: Tune) -> None:
        rule, outputs = self._rule(job.system), self._found.outputs[job.on]
        assert rule
        if failed := [output for output in outputs if output.status == "failed"]:
            self._found.untuned[job.lane] = f"its threshold could not be fitted: {failed[0].reason}"
            return
        examples = examples_of(job.on, self.data)
        threshold = rule.tune(cut_at(outputs, 0.5), examples)  # cut_at refuses answers without scores.
        details = rule.facts(threshold, outputs, examples)
        self._found.tuned[job.lane] = Fitted(fold=job.fold, threshold=threshold, details=details)


def _build(
    system: System,
    train: Sequence[Labelled],
    validation: Sequence[Labelled],
    where: str,
    folder: Path,
    context: Context,
) -> None:
    context.progress.note(f"Fitting {context.name}{where} on {count(len(train), 'item')}.")
    (folder / "fit.json").write_text(json.dumps(system.fit(train, validation, folder, context)))
