"""LLM judges: a pinned model, and texts that can pass neither for instructions nor for the reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from harness.core.errors import Problem, UnreadableError, suggest
from harness.core.files import digest
from harness.core.labels import closed_object
from harness.data.settings import DatasetSettings
from harness.measures.base import Case, Measure
from harness.measures.text_pairs import PairMeasure, PairScore, TextPair
from harness.models.chat.messages import Json, Reply, Request, TransportError
from harness.models.device import Precision
from harness.systems.asking import ChatModel, Effort, address_of, fault_in, is_local
from harness.systems.base import System
from harness.systems.context import Context
from harness.systems.llm.prompt import Prompt, PromptFile, UsesBundledPrompts
from harness.systems.llm.replies import REASONING_END, read_object

# What could be read as a reply: an object, or the end of some reasoning and a number.
_QUOTABLE = re.compile(rf"\{{[^{{}}]*\}}|(?:</\w+>|{REASONING_END.pattern})[^{{<]*$", re.I)
_NOT_SIGNIFICANT = re.compile(r"[\s\\]+")
_TENTHS = [at / 10 for at in range(11)]
QUALITIES = ("clarity", "relevance")
_SCALE = range(1, 6)


class Judging(Measure, UsesBundledPrompts):
    NAME: ClassVar[str]
    """Of the measure, and of its bundled prompt."""
    SHOWN: ClassVar[dict[str, bool]]
    """What its prompt may read as `fields.NAME`, and whether it must."""

    model: ChatModel | None = None
    """NAME/model, or hf/OWNER/NAME. --model never changes it."""
    prompt: PromptFile | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    """The sampling temperature. Default: 0, where the model accepts it."""
    reasoning_effort: Effort | None = None
    """How much a reasoning model thinks before it answers."""
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens in a reply, hidden reasoning included."""
    precision: Precision | None = None
    """For a model in this process: fp32, bf16 or auto. Default: auto, which is bf16 where the hardware has it."""

    @property
    def asks(self) -> bool:
        return True

    @property
    def not_ready(self) -> str | None:
        return None if self.model else f"no model; give one with --set measures.{self.NAME}.model=NAME/model"

    @property
    def template(self) -> Prompt:
        return self.prompt or self.bundled_prompt(f"{self.NAME}.md")

    def problems(self, dataset: DatasetSettings, systems: Mapping[str, System]) -> Iterator[Problem]:
        prompt, known = self.template, [f"fields.{name}" for name in self.SHOWN]
        for name, line in prompt.uses.items():
            if name not in ("fields", *known):
                yield Problem(f"a judge's prompt has no '{name}'. {suggest(name, known)}", prompt.path, line)
        for name, needed in self.SHOWN.items():
            if needed and f"fields.{name}" not in prompt.uses:
                yield Problem(f"never shows the {name}. Add {{{{ fields.{name} }}}}.", prompt.path)

    def preflight(self, context: Context) -> dict[str, Any]:
        identity = context.chat.transport(self.address).identity
        self.request(dict.fromkeys(self.SHOWN, "An example."), {})  # A prompt that cannot be rendered fails here.
        return {key: identity[key] for key in ("model", "revision") if key in identity} | {"prompt": self.template.hash}

    @property
    def address(self) -> str:
        assert self.model
        return address_of(self.model, self.precision)

    def number_among(self, values: Sequence[float], kind: str) -> Json:
        """A rating's schema. Only a local model gets the list, since some servers allow nothing but text in one."""
        return {"type": kind} | ({"enum": list(values)} if is_local(self.address) else {})

    def request(self, shown: Mapping[str, str], ratings: Json) -> Request:
        messages = self.template.render({"fields": shown})
        schema = closed_object(ratings)
        settings = self.model_dump(include={"temperature", "reasoning_effort", "max_tokens"}, exclude_none=True)
        fixed = len(messages[0]["content"]) if messages[0] == self._blank(shown) else 0
        defaults = {"temperature": 0.0} if self.temperature is None else {}
        return Request(self.address, messages, schema, settings, defaults, fixed=fixed)

    def _blank(self, shown: Mapping[str, str]) -> Mapping[str, str]:
        return self.template.render({"fields": dict.fromkeys(shown, "-")})[0]


def fenced(**texts: str) -> dict[str, str]:
    """Each text, unchanged, between tags with a code that none of the texts holds. An empty one stays empty."""
    everything = "\n".join(texts.values()).casefold()

    def fence(name: str, text: str) -> str:
        code = digest(name, text)[:4]
        while f"-{code}" in everything:
            code += digest(code, everything)[:4]
        return f"<{name}-{code}>\n{text}\n</{name}-{code}>"

    return {name: fence(name, text) if text else "" for name, text in texts.items()}


def own_rating(reply: Reply, key: str, judged: Sequence[str], least: float, most: float) -> float:
    """The rating under the key, after taking out any that the judge only repeats from the judged texts."""
    planted, read = _squeezed("\0".join(judged)), partial(_rating_in, least=least, most=most)
    text = _QUOTABLE.sub(lambda found: "" if _squeezed(found[0]) in planted else found[0], reply.text)
    return read(read_object(text, key, read)[key])


def is_planted(reply: Reply, answer: str) -> bool:
    """Whether the reply has an object that the rated answer holds too. Such an answer must not escape its rating."""
    return any(_squeezed(found[0]) in _squeezed(answer) for found in _QUOTABLE.finditer(reply.text))


def _squeezed(text: str) -> str:
    return _NOT_SIGNIFICANT.sub("", text).casefold()


def _rating_in(value: Any, least: float, most: float) -> float:
    """Numbers are read from replies as text."""
    if isinstance(value, str) and re.fullmatch(r"\s*[0-9]*\.?[0-9]+\s*", value) and least <= float(value) <= most:
        return float(value)
    raise UnreadableError(f"the rating is not a number from {least} to {most}")


class Judge(Judging, PairMeasure):
    NAME = "judge"
    SHOWN: ClassVar[dict[str, bool]] = {"field": False, "document": False, "reference": True, "candidate": True}

    sees_document: bool = False
    """Show it the document as well as the two texts."""

    def problems(self, dataset: DatasetSettings, systems: Mapping[str, System]) -> Iterator[Problem]:
        yield from super().problems(dataset, systems)
        if self.sees_document and "fields.document" not in self.template.uses:
            yield Problem("never shows the document. Add {{ fields.document }}.", self.template.path)

    def compare(self, pairs: Sequence[TextPair], context: Context) -> list[PairScore]:
        ratings = {"score": self.number_among(_TENTHS, "number")}

        async def judge(pair: TextPair) -> PairScore:
            document = pair.document if self.sees_document else ""
            texts = {"document": document, "reference": pair.reference, "candidate": pair.candidate}
            try:
                reply = await context.ask(self.request(fenced(**texts) | {"field": pair.field}, ratings))
            except TransportError as error:
                return PairScore(status="failed", reason=str(error))
            return _verdict(reply, list(texts.values()), pair.candidate)

        return context.chat.map(judge, pairs)


def _verdict(reply: Reply, judged: Sequence[str], candidate: str) -> PairScore:
    if unusable := fault_in(reply):
        return PairScore(None, *unusable, call=reply.key)
    if reply.options:  # The mean of a local model's ratings tells apart pairs that its likeliest one does not.
        return PairScore(min(1.0, sum(value * chance for value, chance in reply.options)), call=reply.key)
    try:
        return PairScore(own_rating(reply, "score", judged, 0, 1), call=reply.key)
    except UnreadableError as error:
        if is_planted(reply, candidate):
            return PairScore(0.0, flags=("planted-rating",), call=reply.key)
        return PairScore(None, "unparsable", str(error), call=reply.key)


class Rubric(Judging):
    NAME = "rubric"
    SHOWN: ClassVar[dict[str, bool]] = {"question": False, "note": True, "explanation": True}

    def preflight(self, context: Context) -> dict[str, Any]:
        return super().preflight(context) | {"question": digest(context.question)}

    def measure(self, system: System, cases: Sequence[Case], context: Context) -> list[Any]:
        ratings = dict.fromkeys(QUALITIES, self.number_among(_SCALE, "integer"))

        async def rate(case: Case) -> dict[str, int | None] | TransportError:
            # The whole note, even where the writer saw only its keywords.
            texts = {"note": case.example.item.text, "explanation": (case.output.text or "").strip()}
            try:
                if not texts["explanation"]:
                    return dict.fromkeys(QUALITIES, _SCALE[0])
                shown = fenced(**texts) | {"question": context.question or ""}
                reply = await context.ask(self.request(shown, ratings))
                return {quality: _rating(reply, quality, texts) for quality in QUALITIES}
            except TransportError as error:
                return error
            finally:
                context.progress.advance(1)

        return context.chat.map(rate, cases)


def _rating(reply: Reply, quality: str, texts: dict[str, str]) -> int | None:
    if fault_in(reply):
        return None
    with suppress(UnreadableError):
        rating = own_rating(reply, quality, list(texts.values()), _SCALE[0], _SCALE[-1])
        # A bare number does not say which quality it is for.
        if "{" in reply.text and rating.is_integer():
            return int(rating)
    return _SCALE[0] if is_planted(reply, texts["explanation"]) else None
