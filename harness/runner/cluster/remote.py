"""Sends the fits and shards that the cache lacks to workers, and stores what comes back."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from harness.core.cache import Cache, fitted_folder, is_fitted
from harness.core.progress import Progress
from harness.models.device import Device, using_device
from harness.runner.cluster.link import Link
from harness.runner.cluster.parcel import write_files
from harness.runner.cluster.worker import Done, Work
from harness.runner.options import Options
from harness.runner.plan import Job
from harness.runner.workers import Build, PendingError, Shard, Workers
from harness.systems.base import System
from harness.systems.context import Context, NotCachedError
from harness.systems.model_name import ModelName

EXPLAINED_AT_ONCE = 16
"""Each text is explained by itself, and slowly, so small shards change nothing and keep more workers busy."""
_MOST_IN_FLIGHT = 256


class _Watched:
    """A cache that remembers what was found in it."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self.put = cache, cache.put
        self.found: dict[str, Any] = {}

    def get(self, key: str) -> Any:
        if (value := self._cache.get(key)) is not None:
            self.found[key] = value
        return value


class RayWorkers(Workers):
    def __init__(self, progress: Progress, options: Options, restricted: bool, columns: list[str]) -> None:
        super().__init__(progress)
        self._link, self._columns = Link(progress, options, restricted), columns
        self._away: dict[Job, list[Future[Any]]] = {}
        self._news = threading.Event()

    def _device(self, system: System) -> Device | None:
        uses_torch = isinstance(getattr(system, "model", None), ModelName) or system.GIVES == "attributions"
        return self._link.device if system.TRAVELS and uses_torch else None

    def _threads(self, system: System) -> int:
        if (device := self._device(system)) is None or device.name != "cpu":
            return 1
        import torch

        return torch.get_num_threads()

    def device_for(self, system: System) -> AbstractContextManager[object]:
        return using_device(device) if (device := self._device(system)) else nullcontext()

    def slots(self, system: System) -> int:
        if not system.TRAVELS:
            return 1
        needs = self._link.needs(self._device(system), self._threads(system))
        return max(1, self._link.total("GPU") if "num_gpus" in needs else self._link.total("CPU") // needs["num_cpus"])

    def shard_size(self, system: System, usual: int) -> int:
        """Otherwise just as here: which texts share a forward pass can change the last digit."""
        return EXPLAINED_AT_ONCE if system.TRAVELS and system.GIVES == "attributions" else usual

    def fit(self, job: Job, system: System, key: str, build: Build, context: Context) -> Path:
        if job not in self._away:
            if not system.TRAVELS or is_fitted(key):
                return super().fit(job, system, key, build, context)
            send = self._sender(job, system, build, context, None)

            def receive(folder: Path) -> None:
                write_files(send().files, folder)

            self._expect(job, [self._pool.submit(fitted_folder, key, receive)])
        folder: Path = self._collect(job)[0]
        return folder

    def map(self, job: Job, system: System, shards: Sequence[Shard], context: Context) -> list[Any]:
        if not system.TRAVELS:
            return super().map(job, system, shards, context)
        if job not in self._away:
            self._expect(job, [self._start(job, system, shard, context) for shard in shards])
        values = [value for part in self._collect(job) for value in part]
        context.progress.advance(len(values))
        return values

    def _start(self, job: Job, system: System, shard: Shard, context: Context) -> Future[Any]:
        """A shard that the cache can finish stays here."""
        watched, here = _Watched(context.cache), Future[Any]()
        # Without `applying`, which would have a cheap system do its work here.
        trying = replace(context, cache=cast(Cache, watched), progress=Progress(quiet=True), applying=False)
        with suppress(NotCachedError), self.device_for(system):
            here.set_result(shard(replace(trying, rehearsal=True)))
            return here
        send = self._sender(job, system, shard, context, watched.found)
        return self._pool.submit(lambda: send().value)

    def _sender(
        self, job: Job, system: System, call: Callable[..., Any], context: Context, known: dict[str, Any] | None
    ) -> Callable[[], Done]:
        """`known` is None for a fit."""
        assert context.peer
        peers = {name: context.peer(name) for name in system.upstream}
        about = context.name, context.task, context.question, context.definitions, self._columns, peers
        how = context.applying, self._device(system), self._threads(system)
        return partial(self._send, job, Work(call, known is None, *about, known or {}, *how), context.cache)

    def _send(self, job: Job, work: Work, cache: Cache) -> Done:
        done = self._link.send(work, cache)
        cache.put("prediction", done.entries)
        self.seconds[job.system] += done.seconds
        for note in done.notes:
            self.progress.note(note)
        if done.error:
            raise done.error
        return done

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """A thread for each job in flight. A few more than fit, so that a cluster that can grow sees the demand."""
        return ThreadPoolExecutor(min(self._link.total("CPU") + 4, _MOST_IN_FLIGHT))

    def _expect(self, job: Job, futures: list[Future[Any]]) -> None:
        self._away[job] = futures
        for future in futures:
            future.add_done_callback(lambda _: None if self.busy(job) else self._news.set())

    def _collect(self, job: Job) -> list[Any]:
        if self.busy(job):
            raise PendingError
        return [future.result() for future in self._away.pop(job)]

    def busy(self, job: Job) -> bool:
        return not all(future.done() for future in self._away.get(job, ()))

    def wait(self) -> None:
        self._news.wait()
        self._news.clear()

    def close(self) -> None:
        self._link.closed.set()
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)
