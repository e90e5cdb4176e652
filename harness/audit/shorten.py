"""Has an LLM shorten explanations to three points, so that neither length nor style gives their method away."""

from collections.abc import Callable, Sequence
from contextlib import closing

from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError, UnreadableError, count
from harness.core.progress import Progress
from harness.models.chat.api import Chat
from harness.models.chat.messages import Request, TransportError
from harness.models.chat.policy import Policy, dollars
from harness.models.chat.remote import RemoteTransport
from harness.systems.llm.prompt import bundled_prompt
from harness.systems.llm.replies import read_object

_POINTS = {"type": "array", "items": {"type": "string"}, "minItems": 1, "maxItems": 3}
_SCHEMA = {"type": "object", "properties": {"points": _POINTS}, "required": ["points"], "additionalProperties": False}
Confirm = Callable[[str], bool] | None


def three_points(texts: Sequence[str], model: str, budget: float | None, confirm: Confirm) -> dict[str, str]:
    """Each text as at most three points, if the model's reply can be read. Replies are cached."""
    if "/" not in model.strip("/"):
        raise InputError(f"--shorten: '{model}' is not a model. Write NAME/MODEL, as in a card.")
    prompt, progress, policy = bundled_prompt("three-points.md"), Progress(), Policy(budget=budget)
    requests = {
        text: Request(model, prompt.render({"text": text}), _SCHEMA, defaults={"temperature": 0.0})
        for text in filter(None, texts)
    }
    with closing(Cache()) as cache, closing(Chat(cache, progress, policy)) as chat:

        async def shorten(request: Request) -> str | None:
            reply = await chat.chat(request)
            progress.advance()
            return _points(reply.text)

        transport = chat.transport(model)
        new = [request for request in requests.values() if cache.get(chat.key(request)) is None]
        if new and isinstance(transport, RemoteTransport) and not chat.offline:
            _authorise(new, transport, policy, progress, confirm)
        progress.start("Shortening", len(requests))
        try:
            shortened = chat.map(shorten, list(requests.values()))
        except TransportError as error:
            raise UnavailableError(f"{model} did not answer: {error} The replies so far are kept.") from None
        finally:
            progress.stop()
    return {"": ""} | {text: short for text, short in zip(requests, shortened, strict=True) if short}


def _authorise(
    requests: Sequence[Request], transport: RemoteTransport, policy: Policy, progress: Progress, confirm: Confirm
) -> None:
    """The rule that runs follow: say the estimate first, and above USD 5 need a budget or a yes."""
    transport.require_ready()
    number = count(len(requests), "new request")
    if transport.price is None:
        progress.note(f"{number}, at an unknown cost. {transport.budget.unknown}")
        return
    cost = sum(map(transport.price.likely, requests))
    progress.note(f"{number}, at about {dollars(cost)}.")
    if policy.budget is None:
        policy.ledger.accept(cost, confirm, "--size")


def _points(reply: str) -> str | None:
    try:
        points = read_object(reply, "points")["points"]
    except UnreadableError:
        return None
    if not isinstance(points, list) or not all(isinstance(point, str) for point in points):
        return None
    return "\n".join([f"• {' '.join(point.split())}" for point in points if point.strip()][:3])
