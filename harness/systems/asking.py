"""What every system that asks a chat model shares: its settings, its requests, and the examples that it shows."""

import json
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator, ValidationInfo

from harness.core.description import Description
from harness.core.errors import InputError, Problem, UnreadableError, suggest
from harness.core.items import Item, Labelled, Output, Status, pack_prompt
from harness.core.progress import printable
from harness.core.settings import Settings, Text, Texts
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.data.splitting import lot
from harness.models.chat.api import LOCAL
from harness.models.chat.messages import Json, Message, Reply, Request, TransportError
from harness.models.device import Precision
from harness.systems.base import System, Upstream, repeats_of
from harness.systems.context import Artefact, Context
from harness.systems.llm.prompt import EXTRACTORS_VARIABLES, Prompt, PromptFile, UsesBundledPrompts
from harness.systems.settings.model_name import ModelName, as_written, find_model
from harness.systems.settings.too_long import Fallback, TooLong, fallback_problems

_TOO_LONG: tuple[Status, str] = ("too-long", "the prompt does not fit in the model's context")
_SHOWN_FIELDS = "shown fields"
_SHORTEST = 100  # Characters. If no more than this fits, the instructions are what is too long.

Build = Callable[[Item, Output | None, int, int | None], Request]
"""From an item, the upstream answer to show, the repeat, and how many characters of the item to show."""
Read = Callable[[Reply, Output | None, Output], None]
"""Fills in an output from a reply and the upstream answer that was shown, or raises UnreadableError."""


def find_chat_model(written: Any, info: ValidationInfo) -> ModelName:
    if isinstance(written, ModelName):
        return written
    provider, _, name = written.partition("/") if isinstance(written, str) else ("", "", "")
    if not name or not provider.replace("-", "").replace("_", "").isalnum():
        raise ValueError("write NAME/model, such as openai/gpt-5.5, or hf/OWNER/NAME for a model in this process.")
    return find_model(written, info, skip=len(LOCAL) + 1) if provider == LOCAL else ModelName(str(written))


ChatModel = Annotated[ModelName, PlainValidator(find_chat_model, json_schema_input_type=str), as_written]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


def is_local(address: str) -> bool:
    """Whether the model runs in this process."""
    return address.startswith(f"{LOCAL}/")


def address_of(model: ModelName, precision: Precision | None = None) -> str:
    """The name by which `Chat` knows a card's model."""
    address = f"{LOCAL}/{model.folder}" if model.folder else model.written
    return f"{address}#{precision}" if precision not in (None, "auto") and is_local(address) else address


def fault_in(reply: Reply) -> tuple[Status, str] | None:
    """Why a reply holds no answer, if that shows before it is read."""
    if reply.refusal:
        return "refused", printable(str(reply.refusal))[:200]
    if reply.finish == "too_long":
        return _TOO_LONG
    return ("cut-off", "the reply reached its length limit") if reply.finish == "length" else None


class Sampling(Settings):
    """Settings that go to a server as they are written. None is sent unless the card gives it."""

    top_p: float | None = Field(None, ge=0, le=1)
    """Nucleus sampling: sample from the most likely tokens, up to this total probability."""
    top_k: int | None = Field(None, ge=-1)
    """Sample from this many of the most likely tokens, where the server has the setting."""
    min_p: float | None = Field(None, ge=0, le=1)
    """Leave out tokens below this share of the likeliest one's probability, where the server has the setting."""
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    """Lowers a token's probability for each time that it has occurred."""
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    """Lowers a token's probability once it has occurred."""
    repetition_penalty: float | None = Field(None, gt=0)
    """vLLM's and OpenRouter's penalty on repeated tokens."""
    repeat_penalty: float | None = Field(None, gt=0)
    """llama.cpp's name for repetition_penalty."""
    logit_bias: dict[Text, Annotated[int, Field(ge=-100, le=100)]] | None = None
    """What to add to the logit of each of these token ids."""
    stop: Texts | None = None
    """The reply ends before any of these texts."""
    verbosity: Literal["low", "medium", "high"] | None = None
    """How much a model that has this setting writes."""

    @property
    def sampling(self) -> dict[str, Any]:
        return {name: value for name in Sampling.model_fields if (value := getattr(self, name)) is not None}


class Asking(Sampling, System, UsesBundledPrompts):
    """A kind gives `bundled`, and a `predict` that calls `answer_all`, or maps `answer` over its items and repeats."""

    SHOWS_DOCUMENT: ClassVar[bool] = True
    """Whether its prompt has to show the text."""
    LACKS: ClassVar[set[str]] = EXTRACTORS_VARIABLES
    """The variables that only other kinds give their prompts."""

    model: ChatModel | None = None
    """NAME/model, or hf/OWNER/NAME. Without one, and without --model, the system is skipped."""
    prompt: PromptFile | None = None
    """A prompt file. Default: the bundled one for this kind and task."""
    examples: int = Field(0, ge=0, le=1000)
    """How many training items to show as few-shot examples."""
    repeats: int = Field(1, ge=1, le=1000)
    """How many times to ask about each item."""
    temperature: float | None = Field(None, ge=0, le=2)
    """The sampling temperature. Default: 0, where the model accepts it."""
    seed: int | None = None
    """The random seed of the model (each repeat adds 1), and of the choice of examples."""
    reasoning_effort: Effort | None = None
    """How much a reasoning model thinks before it answers."""
    max_tokens: int | None = Field(None, ge=1)
    """The most tokens in a reply, hidden reasoning included."""
    too_long: TooLong | None = None
    """What to do with a text that does not fit: `cut` (truncate it), `fail`, or {fallback: COLUMNS}. Default: fail."""
    max_characters: int | None = Field(None, ge=1)
    """Treat a text of more characters than this as too long. Default: the model's context window decides."""
    precision: Precision | None = None
    """For a model in this process: fp32, bf16 or auto. Default: auto, which is bf16 where the hardware has it."""

    @property
    @abstractmethod
    def bundled(self) -> str:
        """The name of its default prompt."""

    @property
    def template(self) -> Prompt:
        return self.prompt or self.bundled_prompt(self.bundled)

    @property
    def address(self) -> str:
        assert self.model
        return address_of(self.model, self.precision)

    @property
    def asks(self) -> bool:
        return True

    @property
    def trains(self) -> bool:
        return self.examples > 0

    @property
    def not_ready(self) -> str | None:
        return None if self.model else "no model; give one with --model NAME/model"

    def describe(self) -> Description:
        about = super().describe()
        own = {
            "prompt": self.prompt.written if self.prompt else None,
            "reported": about.reported | {"temperature": self.temperature or 0},
        }
        return about.model_copy(update=own)

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        prompt, columns = self.template, [*dataset.text, *dataset.fields, *(self.input or [])]
        if self.SHOWS_DOCUMENT and not {"text", "fields"} & set(prompt.uses):
            yield Problem("never shows the document. Add {{ text }}, or in plain text {text}.", prompt.path)
        for name, line in prompt.uses.items():
            owner, _, column = name.partition(".")
            if name in self.LACKS:
                yield Problem(f"a prompt for `kind: {self.kind}` has no '{name}'. Remove it.", prompt.path, line)
            if owner == "fields" and column not in ("", "items", *columns):
                remedy = "" if dataset.is_label(column) else f"{suggest(column, columns)} Add others to dataset.fields."
                yield Problem(f"a prompt cannot read the column '{column}'. {remedy}", prompt.path, line)
        yield from fallback_problems(self.too_long, columns)
        for name in self.sampling if self.model and is_local(self.address) else ():
            message = "a model in this process does not take this. Remove it, or serve the model, as with llama.cpp."
            yield Problem(message, key=(name,))
        if isinstance(self.too_long, Fallback) and "text" not in prompt.uses:
            yield Problem("a fallback replaces {{ text }}, which the prompt does not use.", key=("too_long",))
        if self.passages and "text" not in prompt.uses:
            yield Problem("passages replace {{ text }}, which the prompt does not use.", key=("passages",))
        if self.examples and type(self).as_example is Asking.as_example:
            yield Problem("this kind has no right answers to show as examples. Remove it.", key=("examples",))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        provenance = context.chat.transport(self.address).identity | {"prompt": self.template.hash}
        if self.SHOWS_DOCUMENT and self.template.bundled and (shown := self._fields_to_show(data.settings, context)):
            provenance["fields"] = context.run_state[_SHOWN_FIELDS] = shown
        return provenance

    def _fields_to_show(self, dataset: DatasetSettings, context: Context) -> list[str]:
        """Those of dataset.fields that are not in its text, and that no system reads in place of the text."""
        hidden = _column_keys(self.input or dataset.text)
        systems = [context.peer(name).system for name in context.readers] if context.peer and dataset.fields else []
        for system in (self, *(trial for one in systems for trial in one.candidates)):
            if isinstance(rule := getattr(system, "too_long", None), Fallback):
                hidden |= _column_keys(rule.fallback)
            read = _column_keys(system.input or [])
            # Beside the text, or beside a column that only `input` names, a field is still a field.
            if read <= _column_keys([*dataset.text, *dataset.fields]) and not read >= _column_keys(dataset.text):
                hidden |= read
        return list({key: name for name in dataset.fields if (key := _column_key(name)) not in hidden}.values())

    def shown_text(self, item: Item, context: Context, most: int | None = None) -> str:
        """The item's text. In a bundled prompt, a line follows for each of dataset.fields that is not blank."""
        names = context.run_state.get(_SHOWN_FIELDS, ())
        lines = "\n".join(f"{name}: {value[:most]}" for name in names if (value := item.fields.get(name)))
        return "\n\n".join(filter(None, (item.text[:most], lines)))

    def as_example(self, example: Labelled) -> Json:
        """What a prompt gets of a training item. A kind that does not override this takes no examples."""
        raise NotImplementedError

    def best_first(self, shuffled: list[Labelled], context: Context) -> list[Labelled]:
        """Training items in the order in which they are taken as examples."""
        return shuffled

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        usable = sorted((e for e in train if e.item.text), key=lambda e: lot(self.seed, e.item.text))
        if len(usable) < self.examples:
            raise InputError.under(
                "examples", message=f"the training split has only {len(usable)} items. Ask for fewer."
            )
        chosen = self.best_first(usable, context)[: self.examples]
        chosen.sort(key=lambda example: lot(self.seed, "order", example.item.text))
        shown = [replace(one, item=replace(one.item, text=self.shown_text(one.item, context))) for one in chosen]
        (folder / "examples.json").write_text(json.dumps([self.as_example(example) for example in shown]))
        return {"examples": [example.item.id for example in chosen]}

    def examples_in(self, artefact: Artefact) -> list[Json]:
        return json.loads((artefact.folder / "examples.json").read_text()) if self.examples else []

    def variables(self, item: Item, context: Context, most: int | None = None) -> dict[str, Any]:
        """What any prompt may read. `most` is how many characters to show of the text and of each column."""
        return {
            "text": self.shown_text(item, context, most),
            "fields": {name: value[:most] for name, value in item.fields.items()},
            "question": context.question or "",
            "binary": context.task.binary,
            "classes": context.task.classes,
            "definitions": dict(context.definitions),
        }

    def upstream_variable(self, shown: Output | None, item: Item, context: Context, most: int | None) -> Json:
        """Another system's answer, and the text that it read, as a prompt gets them."""
        if shown is None:
            return {}
        score = shown.score if context.task.binary else (shown.scores or {}).get(shown.label or "")
        read = context.readers[self.upstream[0]](item)[:most]
        # A prompt repeats what the other system read only if that differs from `text`.
        text = self.shown_text(item, context, most) if read == item.text[:most] else read
        return {"label": shown.label, "score": score and round(score, 3), "text": text}

    def request(self, messages: list[Message], schema: Json | None, repeat: int, **defaults: Any) -> Request:
        """`defaults` are settings to leave out where the model refuses them."""
        given = {
            "temperature": self.temperature,
            "seed": None if self.seed is None else self.seed + repeat,
            "reasoning_effort": self.reasoning_effort,
            "max_tokens": self.max_tokens,
        }
        settings = {name: value for name, value in given.items() if value is not None} | self.sampling
        cold = {"temperature": 0.0} if self.temperature is None else {}
        return Request(
            self.address, messages, schema, settings, cold | defaults, repeat, may_overflow=bool(self.too_long)
        )

    def trial_request(self, item: Item, build: Build, context: Context, variant: int = 0) -> Request:
        """A request that is never sent, about one of two made-up upstream answers."""
        shown = Output(item.id, label=context.task.classes[-variant], score=variant) if self.upstream else None
        return build(item, shown, 0, None)

    def _fixed_length(self, like: Item, build: Build, context: Context) -> int:
        """The length of the prompt's start, up to a line's end, that two wholly different items share."""
        items = [replace(like, text=text, fields=dict.fromkeys(like.fields, text)) for text in "AB"]
        try:
            prompts = [self.trial_request(item, build, context, at).messages for at, item in enumerate(items)]
        except InputError:  # A template may expect more of a column than these have.
            return 0
        shared = 0
        for first, second in zip(*([message["content"] for message in own] for own in prompts), strict=False):
            if first != second:
                lines = zip(first.splitlines(keepends=True), second.splitlines(keepends=True), strict=False)
                return shared + sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
            shared += len(first)
        return 0

    def answer_all(
        self, batch: Sequence[Item], upstream: Upstream, build: Build, read: Read, context: Context
    ) -> list[Output]:
        """An output for every item and repeat."""
        fixed = self._fixed_length(batch[0], build, context) if batch else 0

        async def answer(job: tuple[Item, int, Output | None]) -> Output:
            item, repeat, shown = job
            if shown and shown.status != "ok":
                context.progress.advance(repeat == 0)
                reason = f"{self.upstream[0]} gave no answer to show: {shown.reason}"
                return Output(item.id, shown.status, repeat=repeat, reason=reason)

            def request(fitted: Item, most: int | None) -> Request:
                return replace(build(fitted, shown, repeat, most), fixed=fixed)

            return await self.answer(item, repeat, request, lambda reply, to: read(reply, shown, to), context)

        jobs = [
            (item, repeat, shown[0] if shown else None)
            for item in batch
            for repeat, shown in enumerate(repeats_of(upstream, item, self.repeats))
        ]
        return context.chat.map(answer, jobs)

    def dry_run(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        """A guess, since a kind's requests are known only to its `predict`: one for each item and repeat."""

        def build(item: Item, shown: Output | None, repeat: int, most: int | None) -> Request:
            return self.request([{"role": "user", "content": f"{self.template.source}{item.text}"}], None, repeat)

        return self.answer_all(batch, {}, build, lambda reply, shown, output: None, context)

    async def answer(
        self,
        item: Item,
        repeat: int,
        build: Callable[[Item, int | None], Request],
        read: Callable[[Reply, Output], None],
        context: Context,
    ) -> Output:
        """One output, whatever happens; it advances the progress.

        `build` takes the item and how many characters of it to show. `read` fills in the output from a reply that
        was neither refused nor cut off, or raises UnreadableError.
        """
        output = Output(item.id, repeat=repeat)

        async def ask(shown: Item, most: int | None) -> Reply:
            request = build(shown, most)
            output.prompt = pack_prompt(request.messages, item.text)
            return await context.ask(request)

        try:
            reply, output.flags = await _ask_to_fit(item, self.too_long, self.max_characters, ask)
            output.call = reply.key if reply else None
            if fault := fault_in(reply) if reply else _TOO_LONG:
                output.status, output.reason = fault
            elif reply:
                read(reply, output)
        except UnreadableError as error:
            output.status, output.reason = "unparsable", printable(str(error))
        except TransportError as error:
            output.status, output.reason = "failed", str(error)
        context.progress.advance(repeat == 0)
        return output


class SingleTurn(Asking):
    """A kind that makes one request for each item and repeat. A dry run counts those very requests."""

    @abstractmethod
    def request_builder(self, examples: list[Json], context: Context) -> Build:
        """How it asks about an item, given what `as_example` made of its examples."""

    @abstractmethod
    def reply_reader(self, batch: Sequence[Item], context: Context) -> Read:
        """How it reads the reply about one of these items."""

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        return self._ask(artefact, batch, upstream, context)

    def dry_run(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        """The context's `chat` answers from the cache alone, and counts the requests that it lacks."""
        return self._ask(artefact, batch, upstream, context)

    def _ask(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        build = self.request_builder(self.examples_in(artefact), context)
        return self.answer_all(batch, upstream, build, self.reply_reader(batch, context), context)


def class_question(context: Context) -> str:
    """For a card that asks none."""
    if not context.task.binary:
        return "Which class does this text belong to?"
    return f"Does this text belong to the class {' or '.join(context.task.positive)}?"


def _column_key(name: str) -> str:
    return name.strip().casefold()


def _column_keys(names: Iterable[str]) -> set[str]:
    return set(map(_column_key, names))


async def _ask_to_fit(
    item: Item, rule: TooLong | None, most: int | None, ask: Callable[[Item, int | None], Awaitable[Reply]]
) -> tuple[Reply | None, list[str]]:
    """A chat model's reply and its flags, or None if the text cannot be made to fit.

    Only the server knows its tokenizer and its window, so it is asked with less and less. It does not bill a prompt
    that it turns away, and every step is cached. `ask` takes the item, and how many characters of it to show.
    """

    def fitted(reply: Reply | None) -> bool:
        return reply is not None and not reply.overflowed

    async def whole(read: Item) -> Reply | None:
        return None if most and len(read.text) > most else await ask(read, most)

    reply, flags = await whole(item), []
    if not fitted(reply) and isinstance(rule, Fallback) and (other := rule.of(item)):
        reply, flags = await whole(other), ["fallback"]
    length = len(item.text)
    while not fitted(reply) and rule == "cut" and (reply is None or length > _SHORTEST):
        length = int(length * min(0.9, 0.97 * (reply.fits or 0.75))) if reply else most or 0
        reply, flags = await ask(item, length), ["cut"]
    if reply is None or not fitted(reply):
        return None, []
    return reply, flags
