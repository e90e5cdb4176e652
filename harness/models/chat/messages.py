"""A request to a chat model, its reply, and what carries one to the other."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

Message = dict[str, Any]
Json = dict[str, Any]
_LEAST_WINDOW = 128  # Tokens. A server that says it read fewer has miscounted, or counts only what it had not cached.


@dataclass(frozen=True, slots=True)
class Request:
    """All of it but `fixed`, `expected` and `may_overflow` is in the cache key, beside the transport's identity."""

    model: str
    """NAME/model."""
    messages: list[Message]
    schema: Json | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the card asked for. A model that refuses one of these is an error."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What we would like. One that a model refuses is left out, and that is recorded."""
    repeat: int = 0
    fixed: int = 0
    """How many characters, from the start of the first message, are the same for every item."""
    tools: list[Json] | None = None
    """Functions that the model may call. If it turns out to have no tool calls, the reply's `finish` is "no_tools"."""
    expected: tuple[int, int] | None = None
    """The tokens likely to be read and written, from an asker that knows better than the rule for prose."""
    may_overflow: bool = False
    """The card says what to do with a long text. Otherwise a prompt fails if it is truncated or refused."""


class Token(NamedTuple):
    text: str
    logprob: float
    alternatives: list[tuple[str, float]]


@dataclass(frozen=True, slots=True)
class Reply:
    """A view of a stored chat completion."""

    key: str
    body: Json
    cached: bool = False

    @property
    def choice(self) -> Json:
        first: Json = self.body["choices"][0]
        return first

    @property
    def text(self) -> str:
        """A server that waits for the end of the reasoning files the whole reply under it, if the model did none."""
        message = self.choice["message"]
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part.get("text", "") for part in content if part.get("type") == "text")
        if str(content).strip() or self.finish != "stop" or self.tool_calls:
            return str(content)
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        return reasoning if isinstance(reasoning, str) and _is_final(reasoning.strip()) else ""

    @property
    def refusal(self) -> str | None:
        filtered = "blocked by the provider's content filter" if self.finish == "content_filter" else None
        return self.choice["message"].get("refusal") or filtered

    @property
    def finish(self) -> str:
        """Why the reply ended, as the server said; or "too_long" for a prompt that did not fit."""
        return str(self.choice.get("finish_reason"))

    @property
    def tool_calls(self) -> list[Json]:
        """As the server wrote them, since some want them back with fields of their own."""
        calls = self.choice["message"].get("tool_calls")
        return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []

    @property
    def tokens(self) -> list[Token]:
        return [Token(*token) for token in self.choice.get("tokens") or []]

    @property
    def options(self) -> list[tuple[Any, float]] | None:
        """From a local model asked for a single choice: the probability of each possible value."""
        return self.choice.get("options")

    @property
    def omitted(self) -> list[str]:
        return list(self.body.get("omitted") or [])

    @property
    def usage(self) -> tuple[int, int]:
        """Tokens read and written. Some providers count thinking only in the total."""
        usage = self.body.get("usage")
        read = _count(usage, "prompt_tokens")
        return read, max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - read)

    @property
    def prompt_cache(self) -> tuple[int, int]:
        """How many of the tokens read came from the provider's prompt cache, and how many went into it."""
        usage, read = self.body.get("usage"), self.usage[0]
        details = usage.get("prompt_tokens_details") if isinstance(usage, dict) else None
        cached = min(read, _count(details, "cached_tokens"))
        return cached, min(read - cached, _count(details, "cache_write_tokens"))

    @property
    def cost(self) -> float | None:
        """In US dollars, as it was worked out when the reply came."""
        return self.body.get("cost")

    @property
    def charged(self) -> float | None:
        """What OpenRouter says that it took. With a key of the user's own, the host's bill is apart from its fee."""
        usage = self.body.get("usage")
        if not isinstance(usage, dict) or usage.get("cost") is None:
            return None
        host = _number(usage.get("cost_details"), "upstream_inference_cost") if usage.get("is_byok") else 0
        return _number(usage, "cost") + host

    @property
    def prompt_cut(self) -> bool:
        """Whether the server read only part of the prompt, without saying so."""
        return bool(self.body.get("prompt_cut")) and self.usage[0] >= _LEAST_WINDOW

    @property
    def overflowed(self) -> bool:
        """Whether the prompt was turned away for its length, or cut."""
        return self.finish == "too_long" or self.prompt_cut

    @property
    def limit(self) -> str | None:
        """What turned a long prompt away, if that is known: the model's "context", or a limit on a request's "size"."""
        return self.body.get("limit", "context" if self.fits else None)

    @property
    def fits(self) -> float | None:
        """For a prompt that was too long: the share of it that would fit, if the server's error showed that."""
        return self.body.get("fits")


def _is_final(reasoning: str) -> bool:
    """Whether it is a bare label, is one JSON object, or marks where it ends. In any other, an answer is a draft."""
    if "</think>" in reasoning or re.fullmatch(r"[\w-]+( [\w-]+){0,2}", reasoning):
        return True
    try:
        return isinstance(json.loads(re.sub(r"^```(json)?|```$", "", reasoning), strict=False), dict)
    except (ValueError, RecursionError):
        return False


def _number(numbers: Any, name: str) -> float:
    number = numbers.get(name) if isinstance(numbers, dict) else None
    return number if isinstance(number, (int, float)) and 0 <= number < 1e12 else 0


def _count(counts: Any, name: str) -> int:
    return int(_number(counts, name))


def completion(text: str | None, finish: str, **choice: Any) -> Json:
    """A chat completion for an outcome that no server put in that form."""
    return {"choices": [{"message": {"content": text}, "finish_reason": finish, **choice}]}


def dated(body: Json) -> Json:
    """A reply with the day on which it came, which a paper has to report."""
    return body | {"day": datetime.now(UTC).date().isoformat()}


class TransportError(Exception):
    """The request failed. It is not the model's doing, so it is never cached or scored."""
