"""What a run lends to each system and measure, and the account of their time and requests."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from harness.core.errors import InputError
from harness.core.items import Item
from harness.core.result import Usage
from harness.models.chat.api import Chat
from harness.models.chat.messages import Request
from harness.models.runtime import Runtime
from harness.runner.dry_run import DryRun
from harness.runner.identity import Variant
from harness.runner.plan import Job, Plan
from harness.runner.workers import PendingError, Workers
from harness.systems.base import System
from harness.systems.context import Artefact, Context, NotCachedError, Peer
from harness.systems.settings.reading import Reader

T = TypeVar("T")


class Contexts:
    def __init__(
        self, plan: Plan, runtime: Runtime, chat: Chat, workers: Workers, dry_run: DryRun | None = None
    ) -> None:
        self.plan, self.runtime, self.chat, self.workers, self.dry_run = plan, runtime, chat, workers, dry_run
        self.cached_only = bool(dry_run or plan.feeding_requests)
        """Until the cost is agreed to, whatever the cache lacks raises NotCachedError."""
        self.usage: dict[str, Usage] = defaultdict(Usage)
        """Of each system, measure and trial."""
        self.counted: dict[str, set[str]] = defaultdict(set)
        self._job_state: dict[str, dict[str, Any]] = defaultdict(dict)
        self._queued: dict[str, Request] = {}
        task, written = plan.data.task, plan.card.definitions
        definitions = {key if task.binary else task.match(key) or key: text for key, text in written.items()}
        self.asked = task, plan.card.question, definitions

    def reader(self, system: System) -> Reader:
        return system.text_reader(self.plan.card.dataset.text, self.runtime, *self.asked)

    def of(self, owner: str, variant: Variant | None = None, peers: Mapping[str, Peer] | None = None) -> Context:
        """For a measure, or for a variant of a system. `peers` are the fitted systems whose outputs reach it."""
        card, name = self.plan.card, variant.name if variant else owner

        def peer(other: str) -> Peer:
            return (peers or {}).get(other) or Peer(card.systems[other], Artefact())

        def text_of(other: str, item: Item) -> str:
            return self.reader(peer(other).system).text(item)

        return Context(
            name,
            *self.asked,
            {other: partial(text_of, other) for other in card.systems},
            self.workers.runtime_for(variant.system, self.runtime) if variant else self.runtime,
            self.chat,
            self.workers.progress,
            peer,
            run_state=variant.run_state if variant else self.plan.run_state[owner],
            job_state=self._job_state[owner],
            usage=self.usage[name],
            counted=self.counted[name],
            cached_only=self.cached_only,
        )

    def asking(self, context: Context, work: Callable[[Context], T]) -> T:
        """Work that asks a chat model. A request that the cache lacks is counted, refused, queued or sent."""
        missing: dict[str, Request] = {}

        def hear(key: str, request: Request) -> None:
            if self.dry_run:
                self.dry_run.count(context.name, key, request)
            elif self.cached_only:
                raise NotCachedError
            else:
                missing[key] = request

        if self.cached_only or (self.chat.batching and not self.chat.offline):
            with self.chat.deferring(hear):
                result = work(context)
            if not missing:
                return result
            remote = {key: one for key, one in missing.items() if self.chat.transport(one.model).destination}
            if queued := {key: one for key, one in remote.items() if key not in self.chat.batch_failures}:
                self._queued |= queued
                raise PendingError
        return work(context)

    def wait(self) -> None:
        """For the queued requests, as one batch for each model; or else for some step on a worker."""
        queued, self._queued = self._queued, {}
        if queued:
            self.chat.fill_by_batch(queued)
        else:
            self.workers.wait()

    @contextmanager
    def on_job(self, owner: str, job: Job, title: str, items: int) -> Iterator[None]:
        """Shows the progress, and afterwards frees the models that were loaded, unless more new items may follow."""
        self.workers.progress.start(f"{title}{job.where}", items)
        try:
            with self.working_on(owner):
                yield
        finally:
            self.workers.progress.stop()
            if job.split != "new":
                self._job_state[owner].clear()

    @contextmanager
    def working_on(self, owner: str) -> Iterator[None]:
        """Counts its time, without that of any system that it consults."""
        seconds, started = self.workers.seconds, time.perf_counter()
        before = sum(seconds.copy().values())
        try:
            with self.placing(owner):
                yield
        finally:
            others = sum(seconds.copy().values()) - before
            seconds[owner] += max(0, time.perf_counter() - started - others)

    @contextmanager
    def placing(self, owner: str) -> Iterator[None]:
        """Gives a mistake the file and line of the system or measure."""
        card = self.plan.card
        try:
            yield
        except InputError as error:
            place = ("systems", owner) if owner in card.systems else ("measures", owner.split()[0])
            raise card.placed(error, *place) from None
