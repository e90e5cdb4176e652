"""An LLM as an explainer: it masks tokens of its choice, sees what the encoder gives, and rates every token."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.core.errors import InputError, Problem, count
from harness.core.files import digest
from harness.core.items import Item, Output, pack_prompt
from harness.core.progress import Progress
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.data.splitting import lot
from harness.explain.engine import Engine, NotFiniteError
from harness.models.chat.messages import Message, Reply, Request, TransportError, completion
from harness.models.chat.prices import tokens_in_figures
from harness.systems.asking import Asking
from harness.systems.base import Upstream
from harness.systems.context import Artefact, Context, NotCachedError
from harness.systems.explainers.base import NO_TOKENS, NOT_FINITE, Explainer, engine_for, filled
from harness.systems.explainers.conversation import FAULTS, TOOL, Conversation, EndedError, Mask, Protocol, Send, Turn
from harness.systems.llm.forms import CriteriaFile

_AT_ONCE = 64  # Masks computed between chances to stop.
_Lists = Annotated[int, Field(ge=1, le=1000)]
_PIECE = re.compile(r"\w{1,7}|[^\w\s]")  # About one of an encoder's tokens.
_NOTICES = {
    "wrong": "{:,} of the model's token indices or importances were invalid, and were left out.",
    "repeated": "{:,} of the model's token indices or masks were repeats, and were left out.",
    "missing": "the model omitted {:,} token indices, which were masked anyway or asked for again.",
    "unreadable": "{:,} of the model's replies or tool calls could not be read.",
    "short": "in {:,} of its rounds, the model gave fewer new masks than were asked for.",
}


@dataclass
class Probe:
    """What the LLM gets to see of the encoder. Each answer is cached whole, so a replay loads no model."""

    identity: object | None
    """Of the encoder, the text and the class. None in a dry run that does not have the encoder yet."""
    make_engine: Callable[[], Engine]
    stand_in: list[str]
    """About as many tokens as the encoder would read, for a dry run."""
    context: Context
    turn: asyncio.Lock
    """Shared by all conversations, which have one encoder."""
    guessed: bool = False
    """Whether a dry run has made anything up."""

    @cached_property
    def _engine(self) -> Engine:
        return self.make_engine()

    async def tokens(self) -> list[str]:
        return await self._cached("tokens", lambda: self._engine.tokenized.tokens, self.stand_in)

    async def look(self, masks: Sequence[Mask]) -> list[str]:
        """The logits, that of the explained class first, and its probability, under each mask."""
        # Unlike another text's, so that the two conversations are not priced as one.
        made_up = _line([lot(self.stand_in, 0), -lot(self.stand_in, 1)], lot(self.stand_in, 2))
        lines: list[str] = []
        for start in range(0, len(masks), _AT_ONCE):
            some = masks[start : start + _AT_ONCE]
            lines += await self._cached(json.dumps(some), partial(self._lines, some), [made_up] * len(some))
        return lines

    def _lines(self, masks: Sequence[Mask]) -> list[str]:
        engine = self._engine
        hidden, order = engine.masks(masks), np.argsort(~engine.in_class, kind="stable")
        return list(map(_line, engine.logits(hidden)[:, order].tolist(), engine.probabilities(hidden).tolist()))

    async def _cached(self, question: str, compute: Callable[[], list[str]], otherwise: list[str]) -> list[str]:
        quiet = replace(self.context, progress=Progress(quiet=True))
        try:
            if self.identity is None:
                raise NotCachedError
            async with self.turn:  # In a thread, so that replies to other conversations do not time out meanwhile.
                found: list[Any] = await asyncio.to_thread(
                    quiet.cached, ("probe", self.identity), [question], lambda _: [compute()]
                )
        except NotCachedError:
            self.guessed = True
            return otherwise
        return list(found[0])


def _line(logits: Sequence[float], probability: float) -> str:
    return f"logits {' '.join(f'{logit:.3f}' for logit in logits)} p {probability:.4f}"


class LLMExplainer(Explainer, Asking):
    """A language model that explains an encoder by masking tokens."""

    SHOWS_DOCUMENT: ClassVar[bool] = False
    NEEDS_FP32: ClassVar[bool] = True

    kind: Literal["llm-explainer"] = "llm-explainer"
    variant: Literal["token", "index"] = "token"
    """With `index` the model sees only numbers. With `token` it also sees the tokens, the question and the criteria."""
    criteria: CriteriaFile | None = None
    rounds: int = Field(10, ge=0, le=100)
    """Rounds of masks that the model chooses, after it has masked each token alone."""
    masks_per_round: tuple[_Lists, _Lists] = (10, 30)
    """The fewest and the most masks that the model may choose in one round."""
    tokens_per_request: int = Field(20, ge=1, le=1000)
    """How many tokens the model rates in one request."""
    protocol: Literal["auto", "tools", "structured"] = "auto"
    """How the model asks for masks. Default: by tool calls, or by structured replies if it turns out to make none."""

    @property
    def bundled(self) -> str:
        return "explain.md"

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        for key in ("too_long", "max_characters"):
            if getattr(self, key):
                yield Problem(f"it explains all that '{self.explains}' read. Lower that one's max_tokens.", key=(key,))
        if self.masks_per_round[0] > self.masks_per_round[1]:
            yield Problem("give the fewest and then the most, as in [10, 30].", key=("masks_per_round",))
        for name in sorted({"text", "fields"} & set(self.template.uses)):
            message = f"an explainer's prompt has no '{name}'. The token variant has upstream.tokens."
            yield Problem(message, self.template.path, self.template.uses[name])

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        provenance, transport = super().preflight(data, splits, context), context.chat.transport(self.address)
        if transport.destination and context.chat.batching:
            raise InputError("--batch: each step of this conversation needs the last one's reply. Run without it.")
        if self.protocol == "tools" and not transport.destination:
            raise InputError.under("protocol", message="a local model cannot make tool calls. Remove this setting.")
        # Rendering it also finds a prompt that cannot be rendered.
        opening = self._opening(["example"], context.task.classes[0], "", context)
        told = digest(opening, self.bundled_prompt("parts/explain-steps.md").hash)
        return provenance | transport.identity | {"prompt": self.template.hash, "instructions": told}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        turn = asyncio.Lock()

        async def explain(job: tuple[Item, int]) -> Output:
            item, repeat = job
            output = self.begin(item, upstream, context)
            if output.status == "ok":
                known = upstream[self.explains][item.id][0].label in context.task.classes
                output = await self._explain(output, self._probe(item, output, known, turn, context), repeat, context)
            context.progress.advance(repeat == 0)
            return replace(output, repeat=repeat)

        jobs = [(item, repeat) for item in batch for repeat in range(self.repeats)]
        if context.chat.transport(self.address).destination:
            return context.chat.map(explain, jobs)
        # A local model keeps what it has read of one conversation, and would lose that by taking turns.
        return [output for job in jobs for output in context.chat.map(explain, [job])]

    # Against the cache alone, it sends and computes nothing.
    dry_run = predict  # type: ignore[pydantic-field]

    def _probe(self, item: Item, begun: Output, known: bool, turn: asyncio.Lock, context: Context) -> Probe:
        text, identity = self.text_read(item, begun, context), None
        if known:
            subject = self.subject(context)
            identity = [self.VERSION, subject.identity, subject.classes, context.task.classes, text, begun.label]
        stand_in = _PIECE.findall(text)[: self._encoder(context)[0].max_tokens - 2]
        return Probe(
            identity, lambda: engine_for(self.subject(context), text, begun.label, context), stand_in, context, turn
        )

    async def _explain(self, begun: Output, probe: Probe, repeat: int, context: Context) -> Output:
        async def send(turn: Turn) -> Reply:
            try:
                return await context.ask(self._request(turn, repeat))
            except TransportError:
                if not context.cached_only:
                    raise
                probe.guessed = True  # Go on with a likely reply, so that all the later requests are priced too.
                return _likely_reply(turn)

        try:
            fields = await self._converse(begun.label or "", probe, send, context)
        except NotFiniteError:
            fields = NOT_FINITE
        except TransportError as error:
            fields = {"status": "failed", "reason": str(error)}
        return filled(begun, {"status": "failed", "reason": "it has not been asked yet"} if probe.guessed else fields)

    async def _converse(self, label: str, probe: Probe, send: Send, context: Context) -> dict[str, Any]:
        """The fields of the output."""
        if not (tokens := await probe.tokens()):
            return NO_TOKENS
        opening = self._opening(tokens, label, (await probe.look([()]))[0], context)
        local = not context.chat.transport(self.address).destination
        tools = False if local else {"auto": None, "tools": True, "structured": False}[self.protocol]
        protocol = Protocol(self.rounds, *self.masks_per_round, self.tokens_per_request, tools, bounded=local)
        talk = Conversation(protocol, len(tokens), opening, send, probe.look, self.part)
        try:
            fields: dict[str, Any] = {"attributions": await talk.explain(), "tokens": tokens}
        except EndedError as ended:
            fields = {"status": ended.status, "reason": ended.reason}
        details = {"calls": len(talk.masked) + 1, "protocol": "tools" if talk.uses_tools else "structured"}
        return fields | {
            "details": details | {"faults": {name: talk.faults[name] for name in FAULTS if talk.faults[name]}},
            "flags": ["unrated-tokens"] if talk.faults["unrated"] else [],
            "call": talk.definition and talk.definition.key,
            "prompt": pack_prompt(opening, ""),
        }

    def _opening(self, tokens: Sequence[str], label: str, output: str, context: Context) -> list[Message]:
        """The index variant's prompt is given nothing of the text or the task, whatever it asks for."""
        seen: dict[str, Any] = {"size": len(tokens), "output": output, "tokens": "", "label": ""}
        task: dict[str, Any] = {"question": "", "criteria": {}, "definitions": {}, "classes": []}
        if self.variant == "token":
            listed = (f"{at} {json.dumps(token, ensure_ascii=False)}" for at, token in enumerate(tokens))
            seen |= {"tokens": "\n".join(listed), "label": label}
            task = {
                "question": context.question or "",
                "criteria": dict(self.criteria.wording) if self.criteria else {},
                "definitions": dict(context.definitions),
                "classes": context.task.classes,
            }
        return self.template.render(task | {"upstream": seen, "binary": context.task.binary})

    def _request(self, turn: Turn, repeat: int) -> Request:
        # The tool stays declared once it has been called, as some servers require, but its time is over.
        request = self.request(
            turn.messages, turn.schema, repeat, **{"tool_choice": "none"} if turn.schema and turn.tools else {}
        )
        expected = tokens_in_figures([turn.messages, turn.schema, turn.tools]), tokens_in_figures(turn.likely)
        return replace(request, tools=turn.tools, expected=expected)

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        faults = sum((Counter(output.details.get("faults", {})) for output in outputs), Counter[str]())
        protocols = Counter(output.details["protocol"] for output in outputs if "protocol" in output.details)
        rated = (output.attributions for output in outputs if output.attributions)
        return super().summarise(outputs) | {
            "faults": {name: faults[name] for name in FAULTS},
            "protocols": protocols,
            "constant": sum(len(values) > 1 and len(set(values)) == 1 for values in rated),
        }

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        yield from super().notices(details)
        if number := details.get("constant"):
            yield f"in {count(number, 'text')} all tokens are equally important, so a random order is scored."
        faults = details.get("faults", {})
        yield from (words.format(faults[name]) for name, words in _NOTICES.items() if faults.get(name))


def _likely_reply(turn: Turn) -> Reply:
    written = json.dumps(turn.likely)
    body = completion(written if turn.schema else None, "stop")
    if not turn.schema:
        body["choices"][0]["message"]["tool_calls"] = [{"function": {"name": TOOL, "arguments": written}}]
    return Reply("", body)
