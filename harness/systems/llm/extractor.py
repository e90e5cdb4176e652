"""An LLM that extracts the card's fields."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, Literal

from harness.core.errors import Problem
from harness.core.field_values import as_stated
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output, Shape
from harness.core.labels import closed_object, label_key
from harness.core.settings import distinct_labels
from harness.core.yaml import read_yaml
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.chat.api import LOCAL
from harness.models.chat.messages import Json, Message, Reply, Request
from harness.systems.asking import Asking
from harness.systems.base import Upstream
from harness.systems.context import Artefact, Context
from harness.systems.llm.prompt import bundled_prompt
from harness.systems.llm.replies import read_fields

_SWITCHES = ("persona", "chain_of_thought")
_TEXT: Json = {"type": "string"}
# A small model that begins a bare number, and is then forced to open a quote, goes on with nonsense. This is for local
# models only, since some servers take just one type. The bound is there because such a model may never close a string.
_TEXT_OR_NUMBER: Json = {"type": ["string", "number"], "maxLength": 400}


class Extractor(Asking):
    """A language model that extracts fields."""

    output_type: ClassVar[Shape] = "fields"
    LACKS: ClassVar[set[str]] = {"examples", "criteria", "document", "upstream"}

    kind: Literal["extractor"] = "extractor"
    persona: bool = False
    """Tell the model that it is an expert in data extraction."""
    chain_of_thought: bool = False
    """Ask for reasoning before the fields."""

    @property
    def bundled(self) -> str:
        return "extract.md"

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        for switch in _SWITCHES:
            if getattr(self, switch) and switch not in self.template.uses:
                message = f"{self.template.written} never reads this. Add {{% if {switch} %}} to it, or remove this."
                yield Problem(message, key=(switch,))
        try:
            distinct_labels(dataset.extract)
        except ValueError as error:
            yield Problem(f"in dataset.extract, {error}")

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        provenance = super().preflight(data, splits, context)
        # A prompt that cannot be rendered fails here.
        request = self.trial_request(data.test[0].item, partial(self._request, [], context), context)
        formats = [
            _reply_format(context.task.fields, reasons, self.bundled_folder)
            for reasons in (self.chain_of_thought, False)
        ]
        told = digest(
            context.question,
            dict(context.definitions),
            _definitions(context, self.bundled_folder),
            request.schema,
            formats,
        )
        return provenance | {"instructions": told}

    def as_example(self, example: Labelled) -> Json:
        answer = {name: as_stated(gold) for name, gold in example.extract.items()}
        return {"text": example.item.text, "fields": dict(example.item.fields), "answer": answer}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        turns = [turn for example in self.examples_in(artefact) for turn in self._exchange(example, context)]

        def read(reply: Reply, shown: Output | None, output: Output) -> None:
            read_fields(reply.text, context.task.fields, output)

        return self.answer_all(batch, upstream, partial(self._request, turns, context), read, context)

    # Against the cache alone, it sends and computes nothing.
    dry_run = predict  # type: ignore[pydantic-field]

    def _exchange(self, example: Json, context: Context) -> list[Message]:
        """An example as an earlier question and its answer. The gold has no reasoning, so none is asked for."""
        variables = self.variables(Item("", "", example["fields"]), context) | {"text": example["text"]}
        question = self._messages(variables, False, context)[-1]
        return [question, {"role": "assistant", "content": json.dumps(example["answer"], ensure_ascii=False)}]

    def _request(
        self, turns: list[Message], context: Context, item: Item, shown: Output | None, repeat: int, most: int | None
    ) -> Request:
        *opening, question = self._messages(self.variables(item, context, most), self.chain_of_thought, context)
        reasoning = {_reasoning_key(context.task.fields): _TEXT} if self.chain_of_thought else {}
        value = _TEXT_OR_NUMBER if self.address.startswith(f"{LOCAL}/") else _TEXT
        schema = closed_object(reasoning | dict.fromkeys(context.task.fields, value))
        return self.request([*opening, *turns, question], schema, repeat)

    def _messages(self, variables: Json, reasons: bool, context: Context) -> list[Message]:
        own = {
            "extract": _definitions(context, self.bundled_folder),
            "persona": self.persona,
            "chain_of_thought": reasons,
            "reply_format": _reply_format(context.task.fields, reasons, self.bundled_folder),
        }
        return self.template.render(variables | own)


def _reasoning_key(fields: Sequence[str]) -> str:
    key = "reasoning"
    while label_key(key) in map(label_key, fields):
        key = f"own {key}"
    return key


@cache
def _reply_format(fields: tuple[str, ...], reasons: bool, folder: Path) -> str:
    variables = {"extract": fields, "chain_of_thought": _reasoning_key(fields) if reasons else ""}
    return bundled_prompt("extraction/reply-format.md", folder).piece(variables)


@cache
def _bundled_definitions(folder: Path) -> dict[str, str]:
    written = read_yaml(folder / "prompts" / "extraction" / "fields.yaml", [])
    return {label_key(name): str(definition) for name, definition in written.items()}


def _definitions(context: Context, folder: Path) -> dict[str, str]:
    known = _bundled_definitions(folder) | {label_key(name): text for name, text in context.definitions.items()}
    return {name: known.get(label_key(name), "") for name in context.task.fields}
