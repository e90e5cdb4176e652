"""The executor. `outputs(job, items)` computes on demand, after whatever has to be chosen, fitted or read first.

Every step is kept once it is done. So work that has to wait, for a Ray worker or a provider's batch, just raises
PendingError and is asked for again.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from harness.core.cache import is_fitted
from harness.core.errors import count
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output, by_item
from harness.runner.contexts import Contexts
from harness.runner.decide import (
    Calibrated,
    Choice,
    Cutoff,
    answer_for_a_person,
    by_majority,
    cut_at,
    fit_calibration,
    fit_threshold,
    gives_probabilities,
    on_one_scale,
)
from harness.runner.dry_run import labels_standing_in, unknown
from harness.runner.identity import Variant, is_plugin
from harness.runner.plan import Job
from harness.runner.store import Store, StoredOutputs, fingerprint
from harness.runner.workers import PendingError, together
from harness.systems.base import System, Upstream, repeats_of
from harness.systems.citations import check_citations
from harness.systems.context import Artefact, Context, NotCachedError, Peer

T = TypeVar("T")
_VALUES = attrgetter(*Output.__slots__)  # A copy through `replace` takes five times as long.


class Executor:
    def __init__(self, contexts: Contexts, choose: Callable[["Executor", Job], Choice]) -> None:
        """`choose` runs a system's sweep on a job's validation items."""
        self.contexts, self.plan, self.workers = contexts, contexts.plan, contexts.workers
        self._card, self._task, self._dry_run = self.plan.card, self.plan.data.task, contexts.dry_run
        self._choose = choose
        self._done: dict[Hashable, object] = {}
        self._answers: dict[Job, dict[str, list[Output]]] = defaultdict(dict)

    def finish(self, work: Callable[[], T]) -> T:
        """Do the work, waiting for whatever part of it is under way elsewhere."""
        while True:
            with suppress(PendingError):
                return work()
            self.contexts.wait()

    def once(self, step: Hashable, compute: Callable[[], T]) -> T:
        if step not in self._done:
            if self.workers.busy(step):
                raise PendingError
            self._done[step] = compute()
        return self._done[step]  # type: ignore[return-value]

    def outputs(self, job: Job, items: Sequence[Item]) -> list[Output]:
        """A system's final outputs for these items. Only those that it has not answered yet are computed."""
        system = self._card.systems[job.system]
        if self.contexts.chat.batching and system.asks:  # So that these requests wait beside those for its threshold.
            together([lambda: (self.calibration(job), self.cutoff(job)), lambda: self._raw(job, items, None)])
        cutoff = self.cutoff(job)
        if failure := self.choice(job).failure or self.calibration(job).failure or cutoff.failure:
            answers = self._raw(job, items, None) if self._dry_run else [Output(item.id) for item in items]
            return [Output(o.item, "failed", repeat=o.repeat, fold=job.fold, reason=failure) for o in answers]
        with self.contexts.placing(job.system):
            return cut_at(self._calibrated(job, items, cutoff.threshold), cutoff.threshold, system.strict_threshold)

    def uncalibrated(self, job: Job, items: Sequence[Item]) -> list[Output]:
        """What its outputs would be without `calibrate`, and without a fitted threshold."""
        system = self._card.systems[job.system]
        threshold = system.threshold.at if system.threshold else None
        return cut_at(self._combined(job, items, threshold), threshold, system.strict_threshold)

    def answers(self, job: Job) -> Mapping[str, list[Output]]:
        """By item, the raw answers that a job has given so far."""
        return self._answers[job]

    def pace(self, job: Job) -> float | None:
        """Seconds for each item, from the largest batch that it has computed here with nothing from the cache."""
        timed = self.contexts.runtime.cache.get(self._pace_key(job))
        return timed["seconds"] / timed["items"] if timed else None

    def answered(self, job: Job, items: Sequence[Item]) -> list[Item]:
        """Those of the items that a job has been asked about."""
        return [item for item in items if item.id in self._answers[job]]

    def forget_new_items(self) -> None:
        """So that memory does not grow with their number."""
        for job in [job for job in self._answers if job.split == "new"]:
            del self._answers[job]
        self.contexts.counted.clear()

    def choice(self, job: Job) -> Choice:
        if job.trial is not None or not self._card.systems[job.system].sweep:
            return Choice(job.trial)
        validation = replace(job, split="validation")
        return self.once(("choice", validation), partial(self._choose, self, validation))

    def variant(self, job: Job) -> Variant:
        """The system as it runs. A trial's requests are counted apart from those behind the system's own outputs."""
        variant = self.plan.variants.get(job.system, self.choice(job).trial)
        return variant if job.trial is not None or variant.name == job.system else replace(variant, name=job.system)

    def artefact(self, job: Job) -> Artefact | None:
        """What a system has learned. None in a dry run, if the cache lacks it."""
        step = "fit", job.system, job.fold, job.trial, self.plan.trains_on_validation(job)
        return self.once(step, partial(self._fit, job, step))

    def cutoff(self, job: Job) -> Cutoff:
        if not self.plan.fits_threshold(job):
            rule = self._card.systems[job.system].threshold
            return Cutoff(rule.at if rule else None)
        validation = replace(job, split="validation")
        return self.once(("threshold", validation), partial(self._fit_threshold, validation))

    def calibration(self, job: Job) -> Calibrated:
        if not self._card.systems[job.system].calibrate:
            return Calibrated()
        validation = replace(job, split="validation")
        return self.once(("calibration", validation), partial(self._fit_calibration, validation))

    def peers(self, job: Job) -> dict[str, Peer]:
        """A job's system and those whose outputs reach it, as they are fitted for that job."""
        variant = self.variant(job)
        own = Peer(variant.system, self.artefact(job) or Artefact(), variant.identity)
        return self._upstream_peers(job) | {job.system: own}

    def _upstream_peers(self, job: Job) -> dict[str, Peer]:
        peers = dict[str, Peer]()
        for name in self.variant(job).system.upstream:
            peers |= self.peers(other := self.plan.job(name, job.fold, job.split))
            peers[name] = replace(peers[name], threshold=self.cutoff(other).threshold)
        return peers

    def _fit(self, job: Job, step: Hashable) -> Artefact | None:
        variant = self.variant(job)
        system = variant.system
        if variant.provenance is None:
            return None
        if system.tuned_on:
            return self._tune(replace(job, split="validation"), variant)
        if not system.trains or (self.choice(job).failure and not self._dry_run):
            return Artefact()
        reader = self.contexts.reader(system)
        with self.contexts.working_on(job.system):
            # In an order that depends on content alone, so that sorting the file does not change the model.
            train, validation = (
                sorted((replace(e, item=reader.read(e.item)[0]) for e in part), key=_content)
                for part in self.plan.training(job, variant)
            )
            contents = [list(map(_content, part)) for part in (train, validation)]
            if is_plugin(system) or (system.asks and self._card.dataset.fields):  # These may read more than the text.
                contents.append([digest(dict(example.item.fields)) for example in (*train, *validation)])
            if is_plugin(system):
                about = [(e.item.id, e.group, e.weight, dict(e.slices)) for e in (*train, *validation)]
                contents.append([digest(self._asked(), about)])
            key = digest("fit", variant.identity, self._task.classes, contents, *self._task.identity)
            quick = system.asks and not is_plugin(system)  # It only chooses a prompt's examples.
            if self.contexts.cached_only and not quick and not is_fitted(key):
                if self._dry_run:
                    return None
                raise NotCachedError
            context = replace(self.contexts.of(job.system, variant), job_state={})
            folder = self.workers.fit(step, system, key, partial(_build, system, train, validation, job.where), context)
        return Artefact(key, folder, json.loads((folder / "fit.json").read_text()))

    def _tune(self, job: Job, variant: Variant) -> Artefact | None:
        """It is quick once the outputs that it reads are cached, so it is not stored."""
        failed: list[Output] = []

        def consult(name: str, items: Sequence[Item]) -> Mapping[str, list[Output]]:
            found = self._read(job, name, items)
            failed.extend(output for theirs in found.values() for output in theirs if output.status == "failed")
            return deepcopy(found) if is_plugin(variant.system) else found

        context = replace(self.contexts.of(job.system, variant, self._upstream_peers(job)), outputs=consult)
        with self.contexts.working_on(job.system):
            rule = variant.system.tune(self.plan.examples(job), context)
        if failed:
            return None if self._dry_run else Artefact(failure=f"its rule could not be fitted: {failed[0].reason}")
        return Artefact(digest("tuned", variant.identity, rule), details=rule)

    def _fit_calibration(self, job: Job) -> Calibrated:
        if (failure := self.choice(job).failure) and not self._dry_run:
            return Calibrated(failure=failure)
        sweep = self._card.systems[job.system].sweep
        examples = self.plan.examples(job, sweep.items if sweep and job.trial is not None else None)
        outputs = self._combined(job, [example.item for example in examples], None)
        with self.contexts.placing(job.system):
            return fit_calibration(outputs, examples, self._task)

    def _fit_threshold(self, job: Job) -> Cutoff:
        rule, sweep = self.plan.threshold_rule(job.system), self._card.systems[job.system].sweep
        assert rule
        if (failure := self.choice(job).failure or self.calibration(job).failure) and not self._dry_run:
            return Cutoff(failure=failure)
        examples = self.plan.examples(job, sweep.items if sweep and job.trial is not None else rule.items)
        outputs = self._calibrated(job, [example.item for example in examples], None)
        with self.contexts.placing(job.system):
            return fit_threshold(rule, outputs, examples)

    def _calibrated(self, job: Job, items: Sequence[Item], threshold: float | None) -> list[Output]:
        if not (mapping := self.calibration(job).mapping):
            return self._combined(job, items, threshold)
        stated = mapping.stated(0.5 if threshold is None else threshold) if self._task.binary else None
        return mapping.apply(self._combined(job, items, stated), self._task)

    def _combined(self, job: Job, items: Sequence[Item], threshold: float | None) -> list[Output]:
        """Its answers after any vote, on the scale that the first of them settled."""
        answers, system = self._raw(job, items, threshold), self.variant(job).system
        if system.gives(self._card.dataset) == "label" and any(output.status == "ok" for output in answers):
            step = "scale", job.system, self.choice(job).trial
            answers = on_one_scale(answers, self.once(step, partial(gives_probabilities, answers)), self._task)
        return by_majority(answers, self._task) if system.combine == "vote" else answers

    def _raw(self, job: Job, items: Sequence[Item], threshold: float | None) -> list[Output]:
        """Its answers, before any vote or threshold."""
        known, variant = self._answers[job], self.variant(job)
        if self.choice(job).failure and not self._dry_run:
            return []
        if missing := [item for item in items if item.id not in known]:
            names = variant.system.upstream
            _, *read = together([lambda: self.artefact(job), *(partial(self._read, job, n, missing) for n in names)])
            answer = partial(self._answer, job, dict(zip(names, read, strict=True)), threshold)
            with self.contexts.on_job(job.system, job, f"{variant.name}: {job.split}", len(missing)):
                together(partial(answer, batch) for batch in self.workers.batches(variant.system, missing))
        return [output for item in items for output in known[item.id]]

    def _read(self, job: Job, name: str, items: Sequence[Item]) -> dict[str, list[Output]]:
        """Another system's outputs, by item, as this job's system sees them."""
        outputs = self.outputs(other := self.plan.job(name, job.fold, job.split), items)
        if not (self._dry_run and name in self._card.systems[job.system].upstream and self.variant(job).system.asks):
            return by_item(outputs)
        if any(output.status == "failed" for output in outputs) and (self.artefact(other) or Artefact()).hash:
            self._dry_run.note(
                f"The estimate for {job.system} is an upper bound: some answers of {name} are not cached, so replies "
                "about them cannot be looked up yet. A cached reply is never paid for again."
            )
        return by_item(labels_standing_in(name, outputs))

    def _answer(self, job: Job, upstream: Upstream, threshold: float | None, batch: Sequence[Item]) -> None:
        """Take a batch's answers from the store, or else from the system."""
        system, artefact, step = self.variant(job).system, self.artefact(job), (job, batch[0].id, len(batch))
        if self.workers.busy(step):
            raise PendingError
        chosen = list(map(self.contexts.reader(system).read, batch))
        read, entries, store = [item for item, _ in chosen], dict[str, StoredOutputs](), None
        if artefact and system.window:  # An encoder takes more care over scores near the threshold.
            artefact = replace(artefact, threshold=threshold)
        if artefact and self.plan.stores_outputs(job, system):
            store = Store(self.contexts.runtime.cache, self._identity(job, artefact), read, upstream)
            entries = self._still_true(job, batch, store.load()) if system.cache_outputs or self._dry_run else {}
            self.workers.progress.advance(len(entries))
        if new := [item for item in read if item.id not in entries]:
            shown = {name: {item.id: theirs[item.id] for item in new} for name, theirs in upstream.items()}
            entries |= (made := self._predict(job, step, artefact or Artefact(), new, shown))
            if store and not self._dry_run:
                store.save(made)
        # An ensemble or a cascade passes on quotations of whatever its members read.
        readers = (system, *(self._card.systems[name] for name in self._card.with_upstream(*system.dependencies)))
        columns = [column for one in readers for column in one.input or ()]
        columns += [*self._card.dataset.text, *self._card.dataset.fields]
        for item, passages in chosen:
            entry, empty = entries[item.id], () if item.text else ("empty",)
            self._answers[job][item.id] = copies = [Output(*_VALUES(output)) for output in entry.outputs]
            for one in copies:
                one.fold, one.flags, one.consulted = job.fold, sorted({*one.flags, *empty}), list(entry.consulted)
                one.evidence = None
                if passages and "fallback" not in one.flags:
                    one.evidence, one.flags = passages.evidence, sorted({*one.flags, *passages.flags})
            check_citations(copies, item, columns, self._task)
        if system.upstream and job.split != "new":
            answers = (output for item in read for output in self._answers[job][item.id])
            answer_for_a_person(answers, self.plan.examples(job), self._task)

    def _identity(self, job: Job, artefact: Artefact) -> str:
        """Of all that a job's answers depend on, other than the item and other systems' answers."""
        fitted = [(peer.identity, peer.artefact.hash) for peer in self.peers(job).values()]
        too_long = self.variant(job).system.model_dump(mode="json", include={"too_long"})
        fold = [job.fold] if self.variant(job).system.answers_by_fold else []
        return digest("outputs", fitted, self._asked(), too_long, artefact.threshold, *fold)

    def _asked(self) -> object:
        """What a context tells a system of its task."""
        task = self._task
        return task.classes, task.positive, task.fields, self._card.question, self._card.definitions, *task.identity

    def _still_true(
        self, job: Job, batch: Sequence[Item], entries: dict[str, StoredOutputs]
    ) -> dict[str, StoredOutputs]:
        """Without those that rest on an answer that a consulted system no longer gives, or on a pruned reply."""
        if self.variant(job).system.asks:
            has = self.contexts.runtime.cache.has
            entries = {item: one for item, one in entries.items() if all(has(o.call) for o in one.outputs if o.call)}
        for name in self._card.systems[job.system].consults:
            asked = [item for item in batch if item.id in entries and name in entries[item.id].consulted]
            for item, theirs in self._read(job, name, asked).items():
                if self._dry_run and any(output.status == "failed" for output in theirs):
                    entries[item] = replace(
                        entries[item], outputs=[unknown(item, o.repeat) for o in entries[item].outputs]
                    )
                elif fingerprint(theirs) != entries[item].consulted[name]:
                    del entries[item]
        return entries

    def _predict(
        self, job: Job, step: Hashable, artefact: Artefact, batch: list[Item], upstream: Upstream
    ) -> dict[str, StoredOutputs]:
        variant, consulted = self.variant(job), {item.id: dict[str, list[Output]]() for item in batch}
        system = variant.system

        def consult(name: str, items: Sequence[Item]) -> Mapping[str, list[Output]]:
            if name not in system.consults or not consulted.keys() >= {item.id for item in items}:
                raise ValueError(f"the kind '{system.kind}' may ask only the systems that it `consults`, on its batch")
            found = self._read(job, name, items)
            for item, theirs in found.items():
                consulted[item][name] = theirs
            return deepcopy(found) if is_plugin(variant.system) else found

        context = replace(self.contexts.of(job.system, variant, self.peers(job)), outputs=consult, fold=job.fold)
        if self._dry_run:
            outputs = [unknown(item.id, at) for item in batch for at in range(len(repeats_of(upstream, item)))]
            for name in system.consults:
                consult(name, passed := system.passes_on(artefact, batch, upstream, context))
                if len(passed) == len(batch) or _has_failures(upstream):
                    self._dry_run.note(
                        f"The estimate for {name} is an upper bound: it counts every item that {job.system} may yet "
                        "pass on. Only those that it does pass on are paid for."
                    )
            if variant.provenance is not None and (system.asks or not system.trains):
                with suppress(NotCachedError):
                    outputs = self.contexts.asking(context, partial(system.dry_run, artefact, batch, upstream))
        elif artefact.failure:
            outputs = [Output(item.id, "failed", reason=artefact.failure) for item in batch]
        elif self.contexts.cached_only and is_plugin(system) and not system.asks:
            raise NotCachedError
        else:
            shown = deepcopy(upstream) if is_plugin(system) else upstream  # It may edit what it is shown.
            call = partial(self.workers.call, step, system, partial(system.predict, artefact, batch, shown))
            outputs = self.contexts.asking(context, call) if system.asks else call(context)
            self._keep_pace(job, context, outputs)
        answered = by_item(outputs)
        if answered.keys() != consulted.keys() or len(set(map(len, answered.values()))) > 1:
            raise RuntimeError(f"the kind '{system.kind}' did not give one output for every item and repeat")
        for item, own in answered.items() if is_plugin(system) else ():
            _fail_with(own, [*(theirs[item] for theirs in upstream.values()), *consulted[item].values()])
        return {
            item: StoredOutputs(own, {name: fingerprint(theirs) for name, theirs in consulted[item].items()})
            for item, own in answered.items()
        }

    def _keep_pace(self, job: Job, context: Context, outputs: Sequence[Output]) -> None:
        if job.split == "new" or context.reused or not context.seconds or any(o.status == "failed" for o in outputs):
            return
        cache, key, items = self.contexts.runtime.cache, self._pace_key(job), len({o.item for o in outputs})
        if items > (cache.get(key) or {"items": 0})["items"]:
            cache.put("prediction", [(key, {"items": items, "seconds": context.seconds})], replace=True)

    def _pace_key(self, job: Job) -> str:
        return digest("pace", self.variant(job).identity, self.plan.data.hash)


def _content(example: Labelled) -> str:
    return digest(example.item.text, example.gold, *example.answers.items(), *example.item.passages.values())


def _has_failures(upstream: Upstream) -> bool:
    return any(o.status == "failed" for theirs in upstream.values() for own in theirs.values() for o in own)


def _fail_with(own: list[Output], read: Sequence[Sequence[Output]]) -> None:
    """Whatever a plug-in made of a request that failed, that is not its answer."""
    if failed := [output for theirs in read for output in theirs if output.status == "failed"]:
        own[:] = [Output(o.item, "failed", repeat=o.repeat, reason=failed[0].reason) for o in own]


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
