"""The one way to ask a chat model anything. It owns the cache and says who may be asked; transports sit beneath it."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from harness.core.cache import Cache
from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.network import is_offline
from harness.core.progress import Progress
from harness.models.chat.batches import Batches, remove_leftovers
from harness.models.chat.claims import Claims
from harness.models.chat.faults import Retries
from harness.models.chat.messages import Json, Reply, Request, TransportError, dated
from harness.models.chat.policy import Policy, VersionInUse
from harness.models.chat.prices import Price
from harness.models.chat.providers import find_endpoint
from harness.models.chat.remote import RemoteTransport
from harness.models.chat.versions import ReplyStore
from harness.models.runtime import Runtime

T = TypeVar("T")
R = TypeVar("R")
LOCAL = "hf"
GRACE = 10.0
"""Seconds for which an interrupted run waits for the replies that it has already paid for."""


class Transport(Protocol):
    identity: Json
    """All but the request that can change an answer: the address and model, or the weights and precision."""
    destination: str | None
    """The host that gets the text, or None if it stays in this process."""

    @property
    def price(self) -> Price | None: ...

    async def send(self, request: Request, key: str) -> Json: ...

    async def close(self) -> None: ...


class Chat:
    def __init__(
        self,
        cache: Cache,
        progress: Progress,
        policy: Policy | None = None,
        restricted: bool = False,
        dry_run: bool = False,
    ) -> None:
        """A dry run contacts no server, not even to learn which model it serves."""
        self._cache, self._progress, self._policy, self._restricted = cache, progress, policy or Policy(), restricted
        self.offline = is_offline(self._policy.offline)
        self.batching = self._policy.batch
        self._online, self._started = not (self.offline or dry_run), time.time()
        self._claims = Claims(cache, progress, self._policy.timeout)
        self._stores: dict[str, ReplyStore] = {}
        self._transports: dict[str, Transport] = {}
        self._retries: dict[str, Retries] = {}
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}
        self._announced: set[str | None] = {None}
        self._instead: Callable[[str, Request], None] | None = None
        self._batched: set[str] = set()
        self.batch_failures: dict[str, str] = {}
        # A loop of our own, in a thread, serves the CLI and a notebook (whose loop is already running) alike.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def transport(self, model: str) -> Transport:
        """Raises InputError if the model cannot be reached as things are set up. `hf/NAME@REVISION` pins a revision."""
        if model not in self._transports:
            provider, _, name = model.partition("/")
            self._transports[model] = self._local(name) if provider == LOCAL else self._remote(provider, name)
        return self._transports[model]

    def _local(self, name: str) -> Transport:
        from harness.models.chat.local import LocalTransport

        return LocalTransport.at(name, Runtime(self._cache, not self._online, self._policy.device))

    def _remote(self, provider: str, model: str) -> Transport:
        endpoint, policy = find_endpoint(provider), self._policy
        allowed = self.offline or endpoint.keeps_text_here(model) or endpoint.is_approved(policy.approve)
        if self._restricted and not allowed:
            raise InputError(
                f"the card is restricted, and {provider}/{model} would send its text to {endpoint.host}. Use a local "
                f"model or, if that host may have the text, pass --approve {endpoint.host}."
            )
        if policy.batch and not endpoint.provider.batch_endpoint:
            raise InputError(f"--batch: '{provider}' has no Batch API in OpenAI's form. Run without it.")
        if endpoint.name not in self._retries:
            self._retries[endpoint.name] = Retries(endpoint, policy.attempts, self._progress, self._restricted)
        transport = RemoteTransport(endpoint, model, policy, self._retries[endpoint.name])
        in_use = policy.versions.setdefault(digest(transport.identity), VersionInUse())
        self._stores[f"{provider}/{model}"] = ReplyStore(transport, self._cache, self._progress, self._online, in_use)
        return transport

    def key(self, request: Request) -> str:
        settings = [sorted(request.settings.items()), sorted(request.defaults.items())]
        identity = self.transport(request.model).identity
        tools = [request.tools] if request.tools else []  # Other requests keep the keys that they had before tools.
        return digest("chat", identity, request.messages, request.schema, settings, request.repeat, *tools)

    async def chat(self, request: Request) -> Reply:
        """The model's reply, from the cache if it is there. Raises TransportError if the request fails."""
        key = self.key(request)
        if reply := await self._stored(key, request):
            return replace(reply, cached=False) if key in self._batched else reply
        if self._instead:
            self._instead(key, request)
            raise TransportError("it has not been asked yet")
        if self.transport(request.model).destination:
            if self.offline:
                raise TransportError("the reply is not in the cache, and the run is offline")
            if self._policy.batch:
                raise TransportError(self.batch_failures.get(key, "the request was in no batch. Run without --batch."))
        asked = key in self._in_flight  # Two items with one text get one answer, as they will from the cache.
        if not asked:
            self._in_flight[key] = asyncio.create_task(self._ask(request, key))
            # If the run has stopped by the time it fails, no one is left to hear of that.
            self._in_flight[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        reply = await asyncio.shield(self._in_flight[key])
        reply, store = replace(reply, cached=True) if asked else reply, self._stores.get(request.model)
        return store.hand_out(reply, request) if store else reply

    async def _stored(self, key: str, request: Request) -> Reply | None:
        if store := self._stores.get(request.model):
            return await store.get(key, request)
        return None if (body := self._cache.get(key)) is None else Reply(key, body, cached=True)

    async def _ask(self, request: Request, key: str) -> Reply:
        try:
            async with self._claims.holding(key):
                if reply := await self._stored(key, request):
                    return reply
                body = await self._announce(request.model).send(request, key)
                if store := self._stores.get(request.model):
                    return await store.put(key, body)
                self._cache.put("reply", [(key, dated(body))])
                return Reply(key, self._cache.get(key))  # A run that took this one for suspended may have come first.
        finally:
            del self._in_flight[key]

    def _announce(self, model: str) -> Transport:
        transport = self.transport(model)
        if isinstance(transport, RemoteTransport) and transport.destination not in self._announced:
            self._announced.add(transport.destination)
            plain = transport.endpoint.public_address.startswith("http://") and not transport.endpoint.loopback
            self._progress.note(f"Sending text to {transport.destination}{', unencrypted' if plain else ''}.")
        return transport

    @contextmanager
    def deferring(self, instead: Callable[[str, Request], None]) -> Iterator[None]:
        """Within this, a request that the cache lacks is not sent: it is handed to `instead`, and fails."""
        outer, self._instead = self._instead, instead
        try:
            yield
        finally:
            self._instead = outer

    def fill_by_batch(self, requests: Mapping[str, Request]) -> None:
        """Get these remote requests' replies into the cache, or else the reason into `batch_failures`."""

        async def fill(model: str) -> None:
            transport = self._announce(model)
            assert isinstance(transport, RemoteTransport)
            own = {key: request for key, request in requests.items() if request.model == model}
            batches = Batches(transport, own, self._stores[model], self._cache, self._progress)
            await batches.fill()
            self.batch_failures |= batches.failures

        self._batched.update(requests)
        models = list(dict.fromkeys(request.model for request in requests.values()))
        # Under a budget they take turns, since one model's batch may hold all of the money.
        self._wait(self._each(fill, models, len(models) if self._policy.budget is None else 1))

    def map(self, work: Callable[[T], Awaitable[R]], inputs: Sequence[T]) -> list[R]:
        """Run `work`, which may await `chat`, on every input, several at a time. Results keep the inputs' order."""
        return self._wait(self._each(work, inputs, self._policy.concurrency))

    async def _each(self, work: Callable[[T], Awaitable[R]], inputs: Sequence[T], at_once: int) -> list[R]:
        results: dict[int, R] = {}
        queue = enumerate(inputs)

        async def worker() -> None:
            for at, value in queue:
                results[at] = await work(value)

        workers = [asyncio.create_task(worker()) for _ in range(min(at_once, len(inputs)))]
        try:
            await asyncio.gather(*workers)
        finally:
            for task in workers:  # After an error, such as a full disk, no more may be asked.
                task.cancel()
        return [results[at] for at in range(len(inputs))]

    def _wait(self, work: Coroutine[Any, Any, R]) -> R:
        if threading.current_thread() is self._thread:
            work.close()
            raise RuntimeError("another system cannot be asked from within `chat.map`, which would wait for itself")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        try:
            self._wait(self._keep_what_is_paid_for())
        finally:
            self._wait(self._wind_down())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._claims.close()

    async def _keep_what_is_paid_for(self) -> None:
        for retries in self._retries.values():
            retries.stop("the run was stopped")
        asked = [self._in_flight[key] for key in self._claims.held] if self._retries else []
        if asked and (late := (await asyncio.wait(asked, timeout=0.2))[1]):
            self._progress.note(f"Waiting up to {GRACE:.0f} s for replies on their way. Ctrl-C abandons them.")
            await asyncio.wait(late, timeout=GRACE)

    async def _wind_down(self) -> None:
        pending = asyncio.all_tasks() - {asyncio.current_task()}
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        for transport in self._transports.values():
            if self._online and isinstance(transport, RemoteTransport):
                with suppress(TimeoutError):
                    async with asyncio.timeout(GRACE):
                        await remove_leftovers(transport, self._cache, self._progress, self._started)
            await transport.close()
