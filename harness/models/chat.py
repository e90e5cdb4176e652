"""The one way to ask a chat model anything. It owns the cache; transports sit beneath it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TypeVar

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.progress import Progress
from harness.models.messages import Json, Reply, Request, Transport

T = TypeVar("T")
R = TypeVar("R")
LOCAL = "hf"


class Chat:
    def __init__(self, cache: Cache, progress: Progress, concurrency: int = 16, attempts: int = 6) -> None:
        self._cache, self._progress, self._concurrency, self._attempts = cache, progress, concurrency, attempts
        self._transports: dict[str, Transport] = {}
        self._in_flight: dict[str, asyncio.Task[Json]] = {}
        self._announced: set[str | None] = {None}
        # A loop of our own, in a thread, serves the CLI and a notebook (whose loop is already running) alike.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def transport(self, model: str) -> Transport:
        """Raises InputError if the model cannot be reached as things are set up. `hf/NAME@REVISION` pins a revision."""
        if model not in self._transports:
            provider, _, name = model.partition("/")
            if provider == LOCAL:
                from harness.models.local import LocalTransport

                hub_name, _, revision = name.partition("@")
                where = Path(name) if Path(name).is_absolute() else hub_name
                self._transports[model] = LocalTransport(where, revision or None, self._cache)
            else:
                from harness.models.remote import RemoteTransport

                self._transports[model] = RemoteTransport(provider, name, self._attempts, self._progress)
        return self._transports[model]

    def key(self, request: Request) -> str:
        settings = [sorted(request.settings.items()), sorted(request.defaults.items())]
        identity = self.transport(request.model).identity
        return digest("chat", identity, request.messages, request.schema, settings, request.repeat)

    async def chat(self, request: Request) -> Reply:
        """The model's reply, from the cache if it is there. Raises TransportError if none can be had."""
        key = self.key(request)
        if (body := self._cache.get(key)) is not None:
            return Reply(key, body, cached=True)
        if key in self._in_flight:  # Two items with one text get one answer, as they will from the cache.
            return Reply(key, await self._in_flight[key], cached=True)
        self._in_flight[key] = asyncio.create_task(self._ask(request, key))
        return Reply(key, await self._in_flight[key])

    async def _ask(self, request: Request, key: str) -> Json:
        transport = self.transport(request.model)
        if transport.destination not in self._announced:
            self._announced.add(transport.destination)
            self._progress.note(f"Sending text to {transport.destination}.")
        try:
            body = await transport.send(request, key)
            self._cache.put("reply", [(key, body)])
            return body
        finally:
            del self._in_flight[key]

    def map(self, work: Callable[[T], Awaitable[R]], inputs: Sequence[T]) -> list[R]:
        """Run `work`, which may await `chat`, on every input, several at a time. Results keep the inputs' order."""
        results: dict[int, R] = {}
        queue = enumerate(inputs)

        async def worker() -> None:
            for at, value in queue:
                results[at] = await work(value)

        async def run() -> None:
            await asyncio.gather(*(worker() for _ in range(min(self._concurrency, len(inputs)))))

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()
        return [results[at] for at in range(len(inputs))]

    def close(self) -> None:
        async def wind_down() -> None:
            pending = asyncio.all_tasks() - {asyncio.current_task()}
            for task in pending:
                task.cancel()
            await asyncio.gather(*pending, return_exceptions=True)
            for transport in self._transports.values():
                await transport.close()

        asyncio.run_coroutine_threadsafe(wind_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
