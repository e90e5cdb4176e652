"""A request to a chat model, its reply, and what carries one to the other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

Message = dict[str, str]
Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    """All of it is in the cache key, beside the transport's identity."""

    model: str
    """NAME/model."""
    messages: list[Message]
    schema: Json | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What the card asked for. A model that refuses one of these is an error."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What we would like. One that a model refuses is left out, and that is recorded."""
    repeat: int = 0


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
        return dict(self.body["choices"][0])

    @property
    def text(self) -> str:
        content = self.choice["message"].get("content") or ""
        if isinstance(content, list):
            return "".join(part.get("text", "") for part in content if part.get("type") == "text")
        return str(content)

    @property
    def refusal(self) -> str | None:
        filtered = "blocked by the provider's content filter" if self.finish == "content_filter" else None
        return self.choice["message"].get("refusal") or filtered

    @property
    def finish(self) -> str:
        """Why the reply ended, as the server said; or "too_long" for a prompt that did not fit."""
        return str(self.choice.get("finish_reason"))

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
        usage = self.body.get("usage") or {}
        read = usage.get("prompt_tokens") or 0
        return read, max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - read)


def completion(text: str | None, finish: str, **choice: Any) -> Json:
    """A chat completion for an outcome that no server put in that form."""
    return {"choices": [{"message": {"content": text}, "finish_reason": finish, **choice}]}


class TransportError(Exception):
    """No answer was had. It is not the model's doing, so it is never cached or scored."""


class Transport(Protocol):
    identity: Json
    """All but the request that can change an answer: the address and model, or the weights and precision."""
    destination: str | None
    """The host that gets the text, or None if it stays in this process."""

    async def send(self, request: Request, key: str) -> Json: ...

    async def close(self) -> None: ...
