"""Which cached reply a run may use: one from the model version that gave its other replies, to the whole prompt.

The first reply to a request is stored under the request's key, and another version's under that key and the version.
So a change of model discards nothing, and a model that comes back finds its replies.
"""

import asyncio
import math
from typing import NamedTuple

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.progress import Progress, printable
from harness.models.chat.faults import FaultError
from harness.models.chat.messages import Json, Reply, Request, TransportError, dated
from harness.models.chat.policy import VersionInUse
from harness.models.chat.remote import RemoteTransport

PROBE = Request(
    "",
    [{"role": "user", "content": "Write ten random words."}],
    defaults={"temperature": 0.0, "logprobs": True, "max_tokens": 8},
)
_NOISE = 0.05  # How far a token's probability may move between two replies from the same weights.


class Version(NamedTuple):
    name: str
    """As the reply gives it. An error gives none."""
    weights: int = 0
    """Which of the models that a server has served under that name, in the order in which they were seen."""

    @classmethod
    def of(cls, body: Json) -> "Version":
        return cls(str(body.get("model") or ""), body.get("weights", 0))

    def agrees(self, other: "Version") -> bool:
        return self.weights == other.weights and (self.name == other.name or not (self.name and other.name))

    def __str__(self) -> str:
        return printable(self.name)[:100] + (f" (weights {self.weights + 1})" if self.weights else "")


class ReplyStore:
    """One remote model's replies. All that a command's runs are handed come from one version."""

    def __init__(
        self, transport: RemoteTransport, cache: Cache, progress: Progress, online: bool, in_use: VersionInUse
    ) -> None:
        self._transport, self._cache, self._progress, self._in_use = transport, cache, progress, in_use
        self._version: Version | None = None
        self._used = False
        self._day: str | None = None
        """When that version answered, if nothing but a cached reply speaks for it."""
        self._started = False
        self._changed: str | None = None
        """Why no more is asked in this run."""
        self._unusable: str | None = None
        """Why not even the cache is trusted."""
        self._asked_again: set[str] = set()
        self._probes = online and not transport.hosted
        self._fingerprints_key = digest("fingerprints", transport.identity)
        self._fingerprints: list[Json] = cache.get(self._fingerprints_key) or []
        self._served: Version | None = None
        self._probing = asyncio.Lock()
        self._probed_at: int | None = None
        """How many outages the server had had when it was last asked what it serves."""

    async def get(self, key: str, request: Request) -> Reply | None:
        """None if it has to be asked. Raises TransportError if asking would not help in this run."""
        if not self._started:
            self._start(digest("version", key))
        body = self._cache.get(key)
        if self._probes and self._probed_at is None and (body or self._fingerprints):
            await self._identify()
        if self._unusable:
            raise TransportError(self._unusable)
        if body and self._version and not self._version.agrees(other := Version.of(body)):
            newer = self._day is not None and body.get("day", "") > self._day
            key = digest(key, self._version)
            if not (body := self._cache.get(key)) and newer:
                self._meet(other)
        if body and (key in self._asked_again or not self._is_stale(Reply(key, body), request)):
            if self._version is None:
                self._day = body.get("day", "")
            if not (self._version and self._version.name):
                self._version = Version.of(body)
            self._use()
            return self.hand_out(Reply(key, body, cached=True), request)
        if self._changed:
            raise TransportError(self._changed)
        return None

    async def put(self, key: str, body: Json) -> Reply:
        """Store a new reply, and return the one that is kept. Raises TransportError if it is another version's."""
        if self._probes and self._probed_at != self._transport.retries.outages:  # A restart may bring other weights.
            await self._identify(Version.of(body))
        if self._served and Version.of(body).name in ("", self._served.name):
            body = body | {"model": self._served.name, "weights": self._served.weights}
        reply = self._keep(key, body)
        self._meet(Version.of(reply.body))
        if self._changed:
            raise TransportError(self._changed)
        self._use()
        return reply

    def _start(self, note: str) -> None:
        """With the version of the command's earlier runs, or else the one noted for a run with this first request."""
        self._started, self._used, self._day = True, bool(self._in_use.version), self._in_use.day
        self._in_use.notes.add(note)
        self._version = Version(*known) if (known := self._in_use.version or self._cache.get(note)) else None

    def _use(self) -> None:
        self._used = True
        if not self._changed:
            self._in_use.version, self._in_use.day = self._version, self._day

    def holds(self, key: str, body: Json) -> bool:
        """Whether this very completion has been stored."""
        stored = self._cache.get(key) or {}
        return bool(body.get("id")) and all(stored.get(part) == body.get(part) for part in ("id", "model", "usage"))

    def _keep(self, key: str, body: Json) -> Reply:
        """Another process may have stored its own reply first, and the score must rest on the one that is kept."""
        body, version = dated(body), Version.of(body)
        if not version.name and self._version:
            version = version._replace(name=self._version.name)
        for place in (key, digest(key, version)):
            if self._cache.put("reply", [(place, body)]):
                break
            if version.agrees(Version.of(stored := self._cache.get(place))):
                if Reply(place, stored).overflowed:
                    self._cache.put("reply", [(place, body)], replace=True)
                    break
                return Reply(place, stored)
        if (reply := Reply(place, body)).overflowed:
            self._asked_again.add(place)
        return reply

    def _is_stale(self, reply: Reply, request: Request) -> bool:
        """A proxy's limit or a server's context may have been raised since. A prompt that is turned away is free."""
        if request.may_overflow or not reply.overflowed:
            return False
        return reply.limit != "context" or self._served is not None

    def hand_out(self, reply: Reply, request: Request) -> Reply:
        """Raises TransportError for a prompt that a proxy refused or a server truncated, unless the card allows it."""
        if reply.overflowed and reply.limit != "context" and not request.may_overflow:
            raise TransportError(self._transport.explain_overflow(reply))
        return reply

    def _meet(self, version: Version) -> None:
        """Take note of the version that the server has now."""
        self._day = None
        if self._changed:
            return
        if self._version and self._version.agrees(version):
            self._version = version if version.name else self._version
            return
        self._cache.put("version", [(note, version) for note in self._in_use.notes], replace=True)
        if self._used:
            self._in_use.version, self._in_use.day = version, None
            self._changed = (
                f"the model changed from {self._version} to {version}, and a score must not mix them. Run again to "
                "have the new one answer every item; the replies of both are kept."
            )
        else:
            self._version = version

    async def _identify(self, answering: Version | None = None) -> None:
        """Learn what a server of the user's own serves. `answering` is the version in a reply that it just gave."""
        transport = self._transport
        async with self._probing:
            outages = transport.retries.outages
            if self._probed_at == outages or (self._probed_at is not None and not answering):
                return
            try:
                listed = await transport.listed()
                names_itself = answering and answering.name not in ("", transport.model)
                if listed or self._fingerprints or not names_itself:
                    self._served = await self._recognise(listed)
                    self._meet(self._served)
            except TransportError as error:
                if isinstance(error, FaultError) and error.busy:
                    self._unusable = f"{error}, so it is not known which model it serves. Run again, or add --offline."
                elif not answering:
                    self._progress.note(f"{transport.destination} does not answer. Its last known model is assumed.")
                    outages = -1
            self._probed_at = outages

    async def _recognise(self, listed: Json) -> Version:
        """Many servers only echo the name that was asked for, so a model is known by how it answers, too."""
        found = _fingerprint(await self._transport.probe(PROBE), listed)
        named = [known for known in self._fingerprints if known["name"] == found["name"]]
        candidates = [at for at, known in enumerate(named) if not listed or known["listed"] in (listed, {})]
        if distances := {at: _distance(named[at], found) for at in candidates}:
            nearest, allowed = min(reversed(distances), key=distances.__getitem__), _NOISE
            if distances[nearest] > allowed:  # Some servers' answers vary by themselves.
                allowed += 3 * _distance(found, _fingerprint(await self._transport.probe(PROBE), listed))
            if distances[nearest] <= allowed:
                return Version(found["name"], nearest)
        if self._fingerprints:
            self._progress.note(f"{self._transport.destination} now serves another model as {self._transport.model}.")
        self._fingerprints.append(found)
        self._cache.put("version", [(self._fingerprints_key, self._fingerprints)], replace=True)
        return Version(found["name"], len(named))


def _fingerprint(reply: Reply, listed: Json) -> Json:
    tokens = [
        (token.text, {text: math.exp(logprob) for text, logprob in [*token.alternatives, token[:2]]})
        for token in reply.tokens
    ]
    return {"name": Version.of(reply.body).name, "listed": listed, "text": reply.text, "tokens": tokens}


def _distance(first: Json, second: Json) -> float:
    """The largest difference in a token's probability, up to where the two replies part."""
    if not (first["tokens"] and second["tokens"]):
        return float(first["text"] != second["text"])
    largest = 0.0
    for (one, chances), (other, others) in zip(first["tokens"], second["tokens"], strict=False):
        largest = max(largest, *(abs(chances.get(text, 0) - others.get(text, 0)) for text in chances | others))
        if one != other:
            break
    return largest
