"""What the runner lends a system. No gold label is reachable from here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.items import Item, Output
from harness.core.labels import Task
from harness.core.progress import Progress
from harness.core.result import Usage
from harness.models.chat.api import Chat
from harness.models.chat.messages import Reply, Request
from harness.models.chat.versions import Version
from harness.models.runtime import Runtime
from harness.systems.llm.replies import breaks

_CHUNK = 64  # Texts computed between saves and progress reports.


class NotCachedError(BaseException):
    """A dry run, or a run whose cost is not agreed to yet, has come to work that it must not do."""


@dataclass(frozen=True)
class Artefact:
    """What `fit` made, stored under the hash of all that made it. Empty for a system with nothing to fit."""

    hash: str = ""
    folder: Path = Path()
    details: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    """The score at which the runner will cut the outputs, once it is known."""
    failure: str | None = None
    """Why it could not be made, in which case the system is not asked."""


@dataclass(frozen=True)
class Peer:
    system: Any
    """A System. That class builds on this module, so it cannot be named here."""
    artefact: Artefact
    """Empty before it has been fitted, as during `preflight`."""
    identity: str = ""
    threshold: float | None = None
    """For a system upstream: the score from which its outputs are positive, if it has a threshold."""


def _no_outputs(name: str, items: Sequence[Item]) -> Mapping[str, list[Output]]:
    raise ValueError("other systems can be consulted only from `predict`")


@dataclass
class Context:
    name: str
    task: Task
    question: str | None
    definitions: Mapping[str, str]
    readers: Mapping[str, Callable[[Item], str]]
    """What each of the card's systems reads of an item."""
    runtime: Runtime
    chat: Chat
    progress: Progress
    peer: Callable[[str], "Peer"] | None = None
    """Another system of the card, fitted as it is for the current job. That job must have it upstream."""
    run_state: dict[str, Any] = field(default_factory=dict)
    """The system's own, for the whole run."""
    job_state: dict[str, Any] = field(default_factory=dict)
    """The system's own, until the job ends. Loaded models go here."""
    usage: Usage = field(default_factory=Usage)
    counted: set[str] = field(default_factory=set)
    cached_only: bool = False
    """Nothing slow may be done: `cached` raises NotCachedError instead."""
    outputs: Callable[[str, Sequence[Item]], Mapping[str, list[Output]]] = field(default=_no_outputs)
    """The outputs, by item id, of a system that this one `consults`, for those items of the batch that it chooses."""
    fold: int | None = None
    """For a system that answers fold by fold, the one that it is asked about."""
    seconds: float | None = None
    """How long the work took, if it was done in this process."""
    reused: bool = False
    """Some of the work came from the cache."""

    @property
    def cache(self) -> Cache:
        return self.runtime.cache

    async def ask(self, request: Request) -> Reply:
        """`chat`, with the reply counted once in the system's usage."""
        reply, usage = await self.chat.chat(request), self.usage
        self.reused |= reply.cached
        if reply.key not in self.counted:
            self.counted.add(reply.key)
            (read, written), remote = reply.usage, self.chat.transport(request.model).destination
            cost, so_far = reply.cost if remote else 0, usage.cost if usage.requests else 0
            usage.cost = None if cost is None or so_far is None else so_far + cost
            usage.requests += 1
            usage.cached += reply.cached
            usage.input_tokens += read
            usage.output_tokens += written
            if cached := reply.prompt_cache[0]:
                usage.cached_input_tokens += cached
            if (day := reply.body.get("day")) and day not in usage.dates:
                usage.dates = sorted([*usage.dates, day])
            if reply.omitted:
                usage.omitted = sorted({*usage.omitted, *reply.omitted})
            if remote and request.schema and "schema" not in reply.omitted and breaks(reply, request.schema):
                usage.off_schema += 1
            if version := str(Version.of(reply.body)):
                usage.answered_by[version] = usage.answered_by.get(version, 0) + 1
        return reply

    def cached(
        self, under: object, texts: Sequence[str], compute: Callable[[list[str]], Sequence[Any]], chunk: int = _CHUNK
    ) -> list[Any]:
        """A JSON value for each text, computed only for those that are not in the cache under this identity."""
        identity = digest(under)
        keys = {text: digest(identity, text) for text in texts}
        values = {text: self.cache.get(key) for text, key in keys.items()}
        missing = sorted((text for text, value in values.items() if value is None), key=lambda text: (len(text), text))
        if missing and self.cached_only:
            raise NotCachedError
        self.progress.advance(len(texts) - len(missing))
        self.reused |= len(missing) < len(keys)
        for start in range(0, len(missing), chunk):
            some = missing[start : start + chunk]
            values.update(zip(some, compute(some), strict=True))
            self.cache.put("prediction", ((keys[text], values[text]) for text in some))
            self.progress.advance(len(some))
        return [values[text] for text in texts]
