"""An LLM that extracts the card's fields."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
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
from harness.models.chat.messages import Json, Message, Request
from harness.systems.asking import Build, Read, SingleTurn, is_local
from harness.systems.context import Context
from harness.systems.llm.prompt import bundled_prompt
from harness.systems.llm.replies import read_fields

_SWITCHES = ("persona", "chain_of_thought")
_TEXT: Json = {"type": "string"}
# A small model that begins a bare number, and is then forced to open a quote, goes on with nonsense. This is for local
# models only, since some servers take just one type. The bound is there because such a model may never close a string.
_TEXT_OR_NUMBER: Json = {"type": ["string", "number"], "maxLength": 400}


class Extractor(SingleTurn):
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
        request = self.trial_request(data.test[0].item, self.request_builder([], context), context)
        fields, folder = context.task.fields, self.bundled_folder
        formats = [_reply_format(fields, reasons, folder) for reasons in (self.chain_of_thought, False)]
        told = context.question, dict(context.definitions), _definitions(context, folder), request.schema, formats
        return provenance | {"instructions": digest(*told)}

    def as_example(self, example: Labelled) -> Json:
        answer = {name: as_stated(gold) for name, gold in example.extract.items()}
        return {"text": example.item.text, "fields": dict(example.item.fields), "answer": answer}

    def request_builder(self, examples: list[Json], context: Context) -> Build:
        fields, definitions = context.task.fields, _definitions(context, self.bundled_folder)
        reasoning = {_reasoning_key(fields): _TEXT} if self.chain_of_thought else {}
        schema = closed_object(reasoning | dict.fromkeys(fields, _TEXT_OR_NUMBER if is_local(self.address) else _TEXT))

        def messages(variables: Json, reasons: bool) -> list[Message]:
            own = {"extract": definitions, "persona": self.persona, "chain_of_thought": reasons}
            return self.template.render(
                variables | own | {"reply_format": _reply_format(fields, reasons, self.bundled_folder)}
            )

        # Each example is an earlier question and its answer. The gold has no reasoning, so none is asked for.
        turns = []
        for example in examples:
            variables = self.variables(Item("", "", example["fields"]), context) | {"text": example["text"]}
            answer = json.dumps(example["answer"], ensure_ascii=False)
            turns += [messages(variables, False)[-1], {"role": "assistant", "content": answer}]

        def build(item: Item, shown: Output | None, repeat: int, most: int | None) -> Request:
            *opening, question = messages(self.variables(item, context, most), self.chain_of_thought)
            return self.request([*opening, *turns, question], schema, repeat)

        return build

    def reply_reader(self, batch: Sequence[Item], context: Context) -> Read:
        return lambda reply, shown, output: read_fields(reply.text, context.task.fields, output)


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
