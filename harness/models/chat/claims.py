"""Runs that share a cache claim each request before they send it, so that one asks and the others wait."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property

from filelock import FileLock, Timeout

from harness.core.cache import Cache
from harness.core.files import home
from harness.core.progress import Progress

_FIRST_POLL, _SLOWEST_POLL = 0.005, 0.5
_NOTE_AFTER = 5.0  # Seconds


class Claims:
    """A run holds a lock on a file of its own, which the system frees if the run is killed. Its claims then lapse."""

    def __init__(self, cache: Cache, progress: Progress, patience: float) -> None:
        """A run that keeps one claim for `patience` seconds is taken to be suspended, and its claims lapse too."""
        self._cache, self._progress, self._patience, self._noted = cache, progress, patience, False
        self._folder = home("claims")
        self._locks: list[FileLock] = []
        self.held: set[str] = set()
        """The keys that this run has claimed. For any other, it has sent nothing."""

    @cached_property
    def _name(self) -> str:
        for (other,) in self._cache.query("SELECT DISTINCT run FROM claims"):
            if not self._is_running(other):
                self._drop(other)
        name = secrets.token_hex(8)
        self._locks.append(lock := FileLock(self._folder / name, mode=0o600, thread_local=False))
        lock.acquire()
        return name

    @asynccontextmanager
    async def holding(self, key: str) -> AsyncIterator[None]:
        """Look in the cache again within this, since another run may just have stored the reply."""
        while not self._cache.claim(key, self._name):
            await self._wait_for(key)
        self.held.add(key)
        try:
            yield
        finally:
            self.held.discard(key)
            self._cache.query("DELETE FROM claims WHERE key = ? AND run = ?", (key, self._name))

    async def _wait_for(self, key: str) -> None:
        holder, started, pause = self._holder(key), time.monotonic(), _FIRST_POLL
        while holder and holder == self._holder(key):
            waited = time.monotonic() - started
            if waited > self._patience or not self._is_running(holder):
                self._drop(holder)
                return
            if waited > _NOTE_AFTER and not self._noted:
                self._noted = True
                self._progress.note("Waiting for replies that another run has already asked for.")
            await asyncio.sleep(pause)
            pause = min(1.3 * pause, _SLOWEST_POLL)

    def _holder(self, key: str) -> str | None:
        return next((run for (run,) in self._cache.query("SELECT run FROM claims WHERE key = ?", (key,))), None)

    def _is_running(self, run: str) -> bool:
        with suppress(Timeout):
            with FileLock(self._folder / run, timeout=0, mode=0o600):
                pass
            (self._folder / run).unlink(missing_ok=True)
            return False
        return True

    def _drop(self, run: str) -> None:
        self._cache.query("DELETE FROM claims WHERE run = ?", (run,))

    def close(self) -> None:
        for lock in self._locks:
            lock.release()
            (self._folder / self._name).unlink(missing_ok=True)
