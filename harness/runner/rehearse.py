"""Goes through a plan without training, computing or sending anything, to find what it would ask for."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from harness.core.items import Output
from harness.core.progress import Progress
from harness.core.result import Usage
from harness.models.messages import Request
from harness.runner.execute import Execution
from harness.runner.plan import Fit, Job, Predict, Tune
from harness.systems.context import NotCachedError

Listener = Callable[[str, str, Request], None]
"""Is told the system, the cache key and the request."""
_UNKNOWN = "not computed yet"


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
                context, progress=self._progress, rehearsal=True, usage=self.usage[name], counted=set()
            )

    def run(self) -> None:
        needed = _feeding_requests(self)
        for job in self.plan.jobs:
            if job.system in needed and job not in self._done:
                with self.chat.rehearsing(partial(self._listener, job.system)):
                    self._run_job(job)
        for name in needed:
            self._hand_over(name)

    def _hand_over(self, name: str) -> None:
        """Only whole systems, so that no stand-in can reach a result."""
        real, jobs = self._real, [job for job in self.plan.jobs if job.system == name]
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
        if isinstance(job, Tune) and not all(map(self._is_settled, self.card.systems[job.system].upstream)):
            self._untuned[job.system, job.fold] = _UNKNOWN
            return
        with suppress(NotCachedError):
            if job.system in self.provenance and (not isinstance(job, Predict) or job.fit in (None, *self._artefacts)):
                super()._run_job(job)
                return
        if isinstance(job, Predict):
            self._outputs[job] = [Output(e.item.id, "failed", reason=_UNKNOWN) for e in self._examples(job)]
        elif isinstance(job, Tune):
            self._untuned[job.system, job.fold] = _UNKNOWN

    def _blocked(self, job: Predict) -> str | None:
        return None if self.card.systems[job.system].asks else super()._blocked(job)

    def _shown(self, job: Predict, other: Predict) -> list[Output]:
        outputs = self._decided(other)
        if not (self._guessing and self.card.systems[job.system].asks):
            return outputs
        # No real label is "unknown", so that a stand-in's request is never mistaken for one in the cache.
        return [Output(o.item, label="unknown", score=0.123) if o.status == "failed" else o for o in outputs]


def _feeding_requests(execution: Execution) -> Collection[str]:
    """The systems that ask a chat model, and those whose outputs they read."""
    systems = execution.card.systems
    names = [name for name in execution.plan.tests if systems[name].asks]
    for name in names:
        names += [other for other in systems[name].upstream if other not in names]
    return names
