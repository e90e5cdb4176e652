"""What a server's error means, and whether to try again. Providers agree on little here, so most goes by wording."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple, TypeVar

from harness.core.progress import Progress, printable
from harness.models.chat.messages import TransportError
from harness.models.chat.pacing import seconds
from harness.models.chat.providers import Endpoint, variable

Kind = Literal["passing", "throttled", "unreachable", "lost", "late", "quota", "key", "model", "rejected"]
RETRIED = ("passing", "throttled", "unreachable", "lost", "late")
LONGEST_WAIT = 300.0
T = TypeVar("T")
_NEVER_ANSWERED = 5  # Attempts on an address at which nothing has ever listened.
_MOST_TIMEOUTS = 2  # Each one is billed, and a reply that is too slow twice will be so again.
_NOTE_EVERY = 10  # Seconds
TOO_LONG = (
    r"context_length_exceeded|exceed_context_size|maximum context length|context length is only|input token count"
    r"|prompt (is )?too long|exceeds? (the )?(available )?context|longer than the (maximum model|context) length"
    r"|string_above_max_length|when context (the )?overflows"
)
NO_SYSTEM_ROLE = (
    r"system.{0,3} ?(role|message|prompt|instruction)s?\W{0,3} (is |are )?(not|unsupported)|roles must alternate"
    r"|(not support|unsupported|invalid) (the |a )?(role:? )?\W{0,2}system\b|only user and assistant roles"
    r"|developer instruction is not enabled"
)

# The first row that fits wins: statuses (or any), wording (or any), meaning.
_MEANINGS: list[tuple[tuple[int, ...], str, Kind]] = [
    ((400, 403, 429), r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded|billing_hard_limit", "quota"),
    ((400,), r"API usage limits", "quota"),
    ((429,), r"PerDay|per.day", "quota"),
    ((402,), "", "quota"),
    ((400,), r"API_KEY_INVALID|API key not valid|pass a valid API key|API key expired", "key"),
    ((403,), r"flagged|logprobs|(bio|cyber)_policy", "rejected"),
    ((401, 403), "", "key"),
    ((404,), r"requested parameters|support tool use", "rejected"),
    ((500,), rf"tools param requires --jinja|{NO_SYSTEM_ROLE}|{TOO_LONG}", "rejected"),
    ((500,), r"Unexpected endpoint or method", "model"),  # LM Studio's 404, which has the status 200.
    ((404, 405, 301, 302, 307, 308), "", "model"),
    ((400,), r"model_not_found|not a valid model", "model"),
    ((429,), r"Request too large", "rejected"),
    ((429,), "", "throttled"),
    ((500,), r"Context size has been exceeded", "throttled"),  # llama.cpp's requests share one context.
    ((408, 409), "", "passing"),
    ((504, 524), "", "lost"),
]


@dataclass
class FaultError(TransportError):
    """A "lost" request may have been answered and billed, though no answer came. A "late" one passed the timeout."""

    kind: Kind
    summary: str
    """Without the server's own words, which may quote the document."""
    said: str = ""
    wait: float | None = None

    @property
    def words(self) -> str:
        return _own_words(self.said)

    @property
    def busy(self) -> bool:
        """Whether the server is up, and will answer later."""
        return self.kind == "throttled" or (self.kind == "passing" and "loading" in self.words.lower())

    def __str__(self) -> str:
        return f"{self.summary}: {printable(self.said)[:300]}" if self.said else self.summary


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    text: str
    """With no key in it."""

    def fault(self, host: str) -> FaultError | None:
        return None if self.status // 100 == 2 else fault_of(host, self.status, self.text, self.headers)

    def checked(self, host: str) -> str:
        if fault := self.fault(host):
            raise fault
        return self.text


def _own_words(said: str) -> str:
    """Some servers go on to quote the request, and a document's words must not decide what an error means."""
    return re.split(r"""\\?["'](?:input|messages)\\?["']\s*:""", said)[0]


def fault_of(host: str, status: int, said: str, headers: Mapping[str, str]) -> FaultError:
    own = _own_words(said := said[:10_000])
    fitting = (kind for statuses, words, kind in _MEANINGS if status in statuses and re.search(words, own, re.I))
    kind: Kind = next(fitting, "passing" if status >= 500 else "rejected")
    summary, wait = f"{host} answered {status}", _wait(headers, said)
    if kind in RETRIED and wait and wait > LONGEST_WAIT:
        return FaultError("quota", f"{summary} and asks for a wait of {wait / 60:,.0f} minutes", said)
    return FaultError(kind, summary, said, wait)


def _wait(headers: Mapping[str, str], said: str) -> float | None:
    if (milliseconds := seconds(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    if (given := seconds(headers.get("retry-after"))) is not None:
        return given
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    found = re.search(r'"retryDelay":\s*"([\d.]+s)"', said)  # Gemini's
    return seconds(found[1]) if found else None


class Retries:
    """The only place where a request is tried again, or a provider given up, whichever of its models is asked."""

    def __init__(self, endpoint: Endpoint, attempts: int, progress: Progress, restricted: bool = False) -> None:
        self._restricted = restricted
        self._endpoint, self._attempts, self._progress = endpoint, attempts, progress
        self.answers, self._noted = 0, -float("inf")
        self._stopped, self._reason = asyncio.Event(), ""
        self.on_stop: list[Callable[[], None]] = []
        self.outages = 0
        """How often the connection has failed, as it does when a server is restarted."""

    async def run(self, attempt: Callable[[], Awaitable[T]]) -> T:
        failures, timeouts, answers = 0, 0, self.answers
        while True:
            self.check()
            try:
                value = await attempt()
            except FaultError as fault:
                # While others get through, a 429 only means that it is not this request's turn.
                failures += not (fault.kind == "throttled" and self.answers > answers)
                answers = self.answers
                timeouts += fault.kind == "late"
                self.outages += fault.kind in ("unreachable", "lost") or fault.summary.endswith((" 502", " 503"))
                if timeouts >= _MOST_TIMEOUTS:
                    raise FaultError("late", f"{fault}. Raise --timeout, or lower --concurrency.") from None
                await self._wait_or_raise(fault, failures)
            else:
                self.answers += 1
                return value

    async def _wait_or_raise(self, fault: FaultError, failures: int) -> None:
        name = self._endpoint.name
        address = variable(name, "BASE_URL")
        remedy = None
        if fault.kind == "quota":
            remedy = "The quota is spent. Run again when there is more."
        elif fault.kind == "key":
            remedy = f"Check {self._endpoint.credentials} and {address}."
        elif fault.kind == "unreachable" and failures >= min(
            self._attempts, self._attempts if self.answers else _NEVER_ANSWERED
        ):
            remedy = f"Check that the server is running, and {address}."
        if remedy and not self._reason:  # A server's own words may quote the document, and a log may be public.
            self._progress.note(f"Stopped sending requests to {name}: {fault.summary}. {remedy}")
            self.stop(f"{fault if fault.said and not self._restricted else fault.summary + '.'} {remedy}")
        self.check()
        if fault.kind not in RETRIED or failures >= self._attempts:
            raise fault
        backoff = min(0.25 * 2.0 ** min(failures - 1, 10), 30 if fault.kind == "throttled" else 8)
        # Jitter spreads out requests that were turned away together. It never shortens a wait that was asked for.
        wait = max(backoff * random.uniform(0.75, 1.25), (fault.wait or 0) + backoff * random.uniform(0, 0.5))
        self.note(f"{fault.summary}. Waiting {wait:.1f} s before trying again.")
        with suppress(TimeoutError):
            async with asyncio.timeout(wait):
                await self._stopped.wait()

    def note(self, message: str) -> None:
        if time.monotonic() - self._noted > _NOTE_EVERY:
            self._noted = time.monotonic()
            self._progress.note(message)

    def check(self) -> None:
        if self._reason:
            raise TransportError(self._reason)

    def stop(self, reason: str) -> None:
        if not self._reason:
            self._reason = reason
            self._stopped.set()
            for callback in self.on_stop:
                callback()
