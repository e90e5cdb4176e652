"""Sends the fits and shards that the cache lacks to workers, and stores what comes back."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from harness.core.cache import Cache, fitted_folder, is_fitted
from harness.core.progress import Progress
from harness.models.device import Device
from harness.models.runtime import Runtime
from harness.runner.options import Options
from harness.runner.ray.link import Link
from harness.runner.ray.remote_call import write_files
from harness.runner.ray.worker import Done, Work
from harness.runner.workers import Build, Call, PendingError, Workers
from harness.systems.base import System
from harness.systems.context import Context, NotCachedError
from harness.systems.settings.model_name import ModelName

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
        self._away: dict[Hashable, Future[Any]] = {}
        self._news = threading.Event()

    def _device(self, system: System) -> Device | None:
        uses_torch = isinstance(getattr(system, "model", None), ModelName) or system.output_type == "attributions"
        return self._link.device if system.runs_remotely and uses_torch else None

    def _threads(self, system: System) -> int:
        if (device := self._device(system)) is None or device.name != "cpu":
            return 1
        import torch

        return torch.get_num_threads()

    def runtime_for(self, system: System, here: Runtime) -> Runtime:
        return replace(here, wanted=device) if (device := self._device(system)) else here

    def slots(self, system: System) -> int:
        if not system.runs_remotely:
            return 1
        needs = self._link.needs(self._device(system), self._threads(system))
        return max(1, self._link.total("GPU") if "num_gpus" in needs else self._link.total("CPU") // needs["num_cpus"])

    def batch_size(self, system: System) -> int:
        """Otherwise just as here: which texts share a forward pass can change the last digit."""
        return (
            EXPLAINED_AT_ONCE
            if system.runs_remotely and system.output_type == "attributions"
            else super().batch_size(system)
        )

    def fit(self, step: Hashable, system: System, key: str, build: Build, context: Context) -> Path:
        if step not in self._away:
            if not system.runs_remotely or is_fitted(key):
                return super().fit(step, system, key, build, context)
            send = self._sender(system, build, context, None)

            def receive(folder: Path) -> None:
                write_files(send().files, folder)

            self._expect(step, self._pool.submit(fitted_folder, key, receive))
        folder: Path = self._collect(step)
        return folder

    def call(self, step: Hashable, system: System, call: Call, context: Context) -> list[Any]:
        if not system.runs_remotely or system.consults:
            return call(context)
        if step not in self._away:
            watched = _Watched(context.cache)
            if self._device(system):  # What a model computes is cached text by text, and may all be here already.
                runtime = replace(context.runtime, cache=cast(Cache, watched))
                with suppress(NotCachedError):
                    return call(replace(context, runtime=runtime, progress=Progress(quiet=True), cached_only=True))
            if context.cached_only:
                raise NotCachedError
            send = self._sender(system, call, context, watched.found)
            self._expect(step, self._pool.submit(lambda: send().value))
        values: list[Any] = self._collect(step)
        context.progress.advance(len(values))
        return values

    def _sender(
        self, system: System, call: Callable[..., Any], context: Context, known: dict[str, Any] | None
    ) -> Callable[[], Done]:
        """`known` is None for a fit."""
        assert context.peer
        peers = {name: context.peer(name) for name in system.upstream}
        about = context.name, context.task, context.question, context.definitions, self._columns, peers
        how = self._device(system), self._threads(system)
        return partial(self._send, Work(call, known is None, *about, known or {}, *how), context.runtime)

    def _send(self, work: Work, runtime: Runtime) -> Done:
        done = self._link.send(work, runtime)
        runtime.cache.put("prediction", done.entries)
        for note in done.notes:
            self.progress.note(note)
        self.seconds[work.name.split()[0]] += done.seconds  # A trial's name goes on with its settings.
        if done.error:
            raise done.error
        return done

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """A thread for each job in flight. A few more than fit, so that a cluster that can grow sees the demand."""
        return ThreadPoolExecutor(min(self._link.total("CPU") + 4, _MOST_IN_FLIGHT))

    def _expect(self, step: Hashable, future: Future[Any]) -> None:
        self._away[step] = future
        future.add_done_callback(lambda _: self._news.set())

    def _collect(self, step: Hashable) -> Any:
        if self.busy(step):
            raise PendingError
        return self._away.pop(step).result()

    def busy(self, step: Hashable) -> bool:
        return step in self._away and not self._away[step].done()

    def wait(self) -> None:
        self._news.wait()
        self._news.clear()

    def close(self) -> None:
        self._link.closed.set()
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)
