"""Goes through a plan without training, computing or sending anything, to find what it would ask for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.core.files import digest
from harness.core.items import Item, Labelled, Output
from harness.core.progress import Progress
from harness.core.result import Usage
from harness.models.messages import Request
from harness.runner.execute import Execution
from harness.runner.measuring import measurer
from harness.runner.plan import Fit, Job, Measuring, Predict, Tune
from harness.systems.base import Upstream
from harness.systems.context import NotCachedError

Listener = Callable[[str, str, Request], None]
"""Is told the system, the cache key and the request."""
_UNKNOWN = "not computed yet"
_WRITTEN = 1000  # Characters that a system is guessed to write.


class Rehearsal(Execution):
    """What the cache can finish is finished for the real execution too, so a cached run does its work once."""

    def __init__(self, real: Execution, listener: Listener, guessing: bool) -> None:
        """With `guessing`, a stand-in takes the place of each upstream answer that is not known yet."""
        super().__init__(real.card, real.data, real.plan, real.cache, real.chat, Progress(quiet=True))
        self._real, self._listener, self._guessing = real, listener, guessing
        self.provenance, self.seconds = real.provenance, real.seconds
        self._artefacts, self._outputs = dict(real._artefacts), dict(real._outputs)
        self._tuned, self._untuned, self._done = dict(real._tuned), dict(real._untuned), set(real._done)
        self.usage: dict[str, Usage] = defaultdict(Usage)
        """What each system found in the cache."""
        for name, context in real.contexts.items():
            self.contexts[name] = replace(
                context, progress=self._progress, peer=self._peer, rehearsal=True, usage=self.usage[name], counted=set()
            )

    def run(self) -> None:
        needed = _feeding_requests(self)
        for job in self.plan.jobs:
            if job.system in needed and job not in self._done and (self.asks(job) or not isinstance(job, Measuring)):
                self._run_job(job)
        for name in needed:
            self._hand_over(name)

    def _hand_over(self, name: str) -> None:
        """Only whole systems, so that no stand-in can reach a result."""
        real, jobs = self._real, [job for job in self.plan.jobs if job.system == name]
        jobs = [job for job in jobs if not isinstance(job, Measuring)]
        if any(job in real._done for job in jobs) or not self._is_settled(name):
            return
        for job in jobs:
            if isinstance(job, Fit):
                real._artefacts[job] = self._artefacts[job]
            elif isinstance(job, Predict):
                real._outputs[job] = self._outputs[job]
            else:
                real._tuned[name, job.fold] = self._tuned[name, job.fold]
        real._done.update(jobs)
        real.contexts[name].usage = self.usage[name]

    def _is_settled(self, name: str) -> bool:
        own = (outputs for job, outputs in self._outputs.items() if job.system == name)
        answered = all(output.status != "failed" for outputs in own for output in outputs)
        return answered and all(map(self._is_settled, self.card.systems[name].upstream))

    def _run_job(self, job: Job) -> None:
        if isinstance(job, Predict):
            super()._run_job(job)
        elif isinstance(job, Tune):
            if job.system in self.provenance and all(map(self._is_settled, self.card.systems[job.system].upstream)):
                super()._run_job(job)
            else:
                self._untuned[job.system, job.fold] = _UNKNOWN
        elif (name := measurer(job.measure) if isinstance(job, Measuring) else job.system) in self.provenance:
            with suppress(NotCachedError), self.chat.rehearsing(partial(self._listener, name)):
                super()._run_job(job)

    def _call(self, job: Predict, items: Sequence[Item], upstream: Upstream) -> list[Output]:
        if job.system in self.provenance and job.fit in (None, *self._artefacts):
            with suppress(NotCachedError), self.chat.rehearsing(partial(self._listener, job.system)):
                return super()._call(job, items, upstream)
        return [Output(item.id, "failed", reason=_UNKNOWN) for item in items]

    def _blocked(self, job: Predict) -> str | None:
        return None if self.asks(job) else super()._blocked(job)

    def _shown(self, job: Job, outputs: list[Output]) -> list[Output]:
        if not (self._guessing and self.asks(job)):
            return outputs
        if not isinstance(job, Measuring):
            # No real label is "unknown", so that a stand-in's request is never mistaken for one in the cache.
            return [Output(o.item, label="unknown", score=0.123) if o.status == "failed" else o for o in outputs]
        examples = {example.item.id: example for example in self._examples(job.on)}
        return [_stand_in(job.system, o, examples[o.item]) if o.status == "failed" else o for o in outputs]


def _stand_in(system: str, output: Output, example: Labelled) -> Output:
    """About as long as a real answer, and unlike any other, so that each one is priced."""
    mark = digest(system, output.fold, output.repeat)[:6]
    fields = {name: f"{gold} {mark}" for name, gold in example.extract.items()}
    return Output(output.item, fields=fields, text=f"{example.item.text[:_WRITTEN]} {mark}", repeat=output.repeat)


def _feeding_requests(execution: Execution) -> Collection[str]:
    """The systems that ask a chat model or are measured by one, and those whose outputs they read."""
    systems = execution.card.systems
    names = [name for name in execution.plan.tests if systems[name].asks]
    names += {job.system for job in execution.plan.jobs if execution.asks(job)} - set(names)
    for name in names:
        names += [other for other in systems[name].upstream if other not in names]
    return names
