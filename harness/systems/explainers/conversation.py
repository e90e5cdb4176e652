"""The conversation in which an LLM masks a text's tokens, and then says how much each one matters.

Each request follows from the replies before it, so a second run replays it from the cache, up to where it stopped.
An index that is wrong, missing or repeated is counted, and never guessed at.
"""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple

from harness.core.errors import UnreadableError
from harness.core.items import Status
from harness.core.labels import closed_object
from harness.models.chat.messages import Json, Message, Reply
from harness.systems.asking import fault_in
from harness.systems.llm.replies import read_object

TOOL = "mask_and_predict"
_DEFINITION = closed_object({"definition": {"type": "string"}})
_LIKELY_DEFINITION = {"definition": "the change in probability " * 15}
_LOCAL_MASK = 8  # Indices in one list from a local model.
_LOCAL_SCALE = [at / 100 for at in range(-100, 101)]
Mask = tuple[int, ...]
FAULTS = ("wrong", "missing", "repeated", "excess", "short", "unreadable", "unrated")


class Turn(NamedTuple):
    messages: list[Message]
    schema: Json | None
    tools: list[Json] | None
    likely: Json
    """A reply of the usual size, by which the rest of the conversation is priced."""


Send = Callable[[Turn], Awaitable[Reply]]


class EndedError(Exception):
    """The model gave no explanation."""

    def __init__(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, reason


@dataclass(frozen=True)
class Protocol:
    rounds: int
    fewest: int
    most: int
    tokens_per_request: int
    tools: bool | None
    """None is to find out."""
    bounded: bool
    """Limit lists and numbers in the schemas. A small local model may never end one, and servers may refuse limits."""


@dataclass
class Conversation:
    protocol: Protocol
    size: int
    messages: list[Message]
    """At first, the opening ones."""
    send: Send
    look: Callable[[Sequence[Mask]], Awaitable[list[str]]]
    """The encoder's output under each mask, in words."""
    part: Callable[[str, Mapping[str, Any]], str]
    """Gives a bundled piece of wording."""
    uses_tools: bool = False
    masked: set[Mask] = field(default_factory=set)
    faults: Counter[str] = field(default_factory=Counter)
    definition: Reply | None = None
    """The model's last definition of importance."""

    async def explain(self) -> list[float]:
        """Raises EndedError, or TransportError."""
        protocol = self.protocol
        await self._define(self.messages)
        self.uses_tools = protocol.tools is not False
        await self._singles()
        for at in range(protocol.rounds):
            await self._round(at)
        await self._define(self._and_then("revise"))
        step = protocol.tokens_per_request
        found: dict[int, float] = {}
        batches = (range(start, min(start + step, self.size)) for start in range(0, self.size, step))
        # All are waited for, so that none is left spending after the text has failed.
        for some in await asyncio.gather(*map(self._rate, batches), return_exceptions=True):
            if isinstance(some, BaseException):
                raise some
            found |= some
        if not found:
            raise EndedError("unparsable", "no token was given an importance")
        self.faults["unrated"] = self.size - len(found)
        return [found.get(index, 0.0) for index in range(self.size)]

    async def _define(self, messages: list[Message]) -> None:
        self.definition = await self._ask(messages, _DEFINITION, _LIKELY_DEFINITION)
        self.messages = [*messages, _said(self.definition)]

    async def _singles(self) -> None:
        singles = [(index,) for index in range(self.size)]
        schema = self._masks(self.size, self.size, 1)
        reply = await self._ask_for_masks(schema, singles, "singles")
        if self.uses_tools and not reply.tool_calls and self.protocol.tools is None:
            self.uses_tools = False  # The server refused the tool, or took it and ignored it.
            reply = await self._ask_for_masks(schema, singles, "singles")
        elif reply.finish == "no_tools":
            raise EndedError("refused", "the model has no tool calls. Remove `protocol`.")
        faults: Counter[str] = Counter()
        masks = self._masks_in(reply, faults)
        given = sum(len(mask) == 1 for mask in masks)
        faults.update(missing=self.size - given, excess=len(masks) - given)
        await self._answer(reply, singles, faults, "singles")

    async def _round(self, at: int) -> None:
        fewest, most = self.protocol.fewest, self.protocol.most
        about = {"round": at + 1, "rounds": self.protocol.rounds, "fewest": fewest, "most": most}
        usual = range((fewest + most) // 2)
        likely = [tuple(index % self.size for index in (n, n + at + 1, n + at + 2, 2 * n + at + 3)) for n in usual]
        reply = await self._ask_for_masks(self._masks(fewest, most, _LOCAL_MASK), likely, "round", **about)
        faults: Counter[str] = Counter()
        masks = self._masks_in(reply, faults)
        faults.update(excess=len(masks[most:]), short=int(len(masks) < fewest))
        await self._answer(reply, masks[:most], faults, "round", **about)

    async def _ask_for_masks(self, schema: Json, likely: Sequence[Mask], step: str, **about: int) -> Reply:
        return await self._ask(self._and_then(step, **about), None if self.uses_tools else schema, {"masks": likely})

    def _masks_in(self, reply: Reply, faults: Counter[str]) -> list[Mask]:
        texts = [_arguments(call) for call in self._calls(reply)] or [reply.text]
        given = [mask for text in texts for mask in list_in(text, "masks", faults)]
        return new_masks(given, self.size, self.masked, faults)

    async def _answer(self, reply: Reply, masks: Sequence[Mask], faults: Counter[str], step: str, **about: int) -> None:
        lines = [f"{list(mask)} {output}" for mask, output in zip(masks, await self.look(masks), strict=True)]
        results = self._words("results", lines=lines, faults={name: faults[name] for name in FAULTS})
        messages = self._and_then(step, **about)
        self.masked.update(masks)
        self.faults.update(faults)
        if not (calls := self._calls(reply)):
            self.messages = [*messages, _said(reply), {"role": "user", "content": results}]
            return
        # Servers want their own extra fields back, every call answered, and no arguments that they cannot parse.
        own = {name: value for name, value in reply.choice["message"].items() if value}
        calls = [_well_formed(call, f"call{len(messages):03}{at:02}") for at, call in enumerate(calls)]
        self.messages = [*messages, {"role": "assistant", "content": None} | own | {"tool_calls": calls}]
        for call in calls:
            content = results if call is calls[-1] else self._words("later")
            self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})

    async def _rate(self, batch: Sequence[int]) -> dict[int, float]:
        """Those that the model passes over are asked for once more, alone."""
        found: dict[int, float] = {}
        for again in (False, True):
            if not (wanted := [index for index in batch if index not in found]):
                break
            entry = closed_object({"index": self._one_of(wanted, "integer"), "importance": self._one_of(_LOCAL_SCALE)})
            schema = closed_object({"importances": self._list(entry, len(wanted), len(wanted))})
            likely = {"importances": [{"index": index, "importance": -0.012} for index in wanted]}
            reply = await self._ask(self._and_then("rate", indices=wanted, again=again), schema, likely)
            found |= importances(list_in(reply.text, "importances", self.faults), wanted, self.faults)
        return found

    async def _ask(self, messages: list[Message], schema: Json | None, likely: Json) -> Reply:
        tool = {"name": TOOL, "description": self._words("tool"), "parameters": self._masks(1, self.size, self.size)}
        reply = await self.send(Turn(messages, schema, [tool] if self.uses_tools else None, likely))
        # A model that was never shown the tool may ramble on, and then gets its turn without one.
        trying = self.protocol.tools is None and schema is None and not self.masked and not reply.tool_calls
        if (fault := fault_in(reply)) and not (trying and fault[0] == "cut-off"):
            raise EndedError(*fault)
        return reply

    def _calls(self, reply: Reply) -> list[Json]:
        return reply.tool_calls if self.uses_tools else []

    def _and_then(self, step: str, **about: Any) -> list[Message]:
        """The conversation with the next instruction. Some chat templates refuse two user messages in a row."""
        *before, last = self.messages
        words = self._words(step, **about)
        if last["role"] == "user":
            return [*before, {"role": "user", "content": f"{last['content']}\n\n{words}"}]
        return [*before, last, {"role": "user", "content": words}]

    def _words(self, step: str, **about: Any) -> str:
        return self.part(
            "explain-steps.md", {"fields": {"step": step, "size": self.size, "tools": self.uses_tools} | about}
        )

    def _masks(self, fewest: int, most: int, longest: int) -> Json:
        index = self._one_of(range(self.size), "integer")
        return closed_object({"masks": self._list(self._list(index, 1, longest), fewest, most)})

    def _list(self, members: Json, fewest: int, most: int) -> Json:
        limits = {"minItems": fewest, "maxItems": most} if self.protocol.bounded else {}
        return {"type": "array", "items": members} | limits

    def _one_of(self, values: Sequence[float], kind: str = "number") -> Json:
        return {"type": kind} | ({"enum": list(values)} if self.protocol.bounded else {})


def _said(reply: Reply) -> Message:
    return {"role": "assistant", "content": reply.text.strip() or "{}"}  # Some servers refuse an empty message.


def _arguments(call: Json) -> str | None:
    """A call's arguments as JSON text, unless it is of another function."""
    function = call.get("function")
    if not isinstance(function, dict) or function.get("name") != TOOL:
        return None
    given = function.get("arguments")
    return given if isinstance(given, str) else json.dumps(given)


def _well_formed(call: Json, spare_id: str) -> Json:
    arguments = _arguments(call) or ""
    try:
        arguments = arguments if isinstance(json.loads(arguments), dict) else "{}"
    except (ValueError, RecursionError):
        arguments = "{}"
    function = {"name": TOOL, "arguments": arguments}
    return call | {"id": call.get("id") or spare_id, "type": "function", "function": function}


def list_in(text: Any, key: str, faults: Counter[str]) -> list[Any]:
    """The list under a key of a reply, or of a tool call's arguments."""
    with suppress(UnreadableError):
        if isinstance(text, str) and isinstance(found := read_object(text, key)[key], list):
            return found
    faults["unreadable"] += 1
    return []


def _index(value: Any, allowed: Collection[int]) -> int | None:
    """Numbers are read from replies as text. -1 is wrong, and not the last token."""
    whole = re.fullmatch(r"([0-9]{1,9})(\.0*)?", value) if isinstance(value, str) else None
    return int(whole[1]) if whole and int(whole[1]) in allowed else None


def new_masks(given: Sequence[Any], size: int, done: Collection[Mask], faults: Counter[str]) -> list[Mask]:
    """The lists that have not been masked yet, each in order and without its wrong and repeated indices."""
    masks: dict[Mask, None] = {}
    for written in given:
        indices = [_index(value, range(size)) for value in (written if isinstance(written, list) else [written])]
        valid = [index for index in indices if index is not None]
        mask = tuple(sorted(set(valid)))
        faults["wrong"] += len(indices) - len(valid) + (not indices)
        faults["repeated"] += len(valid) - len(mask) + (mask in done or mask in masks)
        if mask and mask not in done:
            masks[mask] = None
    return list(masks)


def importances(given: Sequence[Any], wanted: Collection[int], faults: Counter[str]) -> dict[int, float]:
    """The importance of those wanted indices that were given one. An index that was given two has none."""
    found: dict[int, set[float]] = {}
    for entry in given:
        parts = entry if isinstance(entry, dict) else {}
        index, value = _index(parts.get("index"), wanted), _number(parts.get("importance"))
        if index is None or value is None:
            faults["wrong"] += 1
        else:
            faults["repeated"] += index in found
            found.setdefault(index, set()).add(value)
    faults["missing"] += len(wanted) - len(found)
    return {index: values.pop() for index, values in found.items() if len(values) == 1}


def _number(value: Any) -> float | None:
    with suppress(ValueError):
        if isinstance(value, str) and isfinite(number := float(value)):
            return number
    return None
