"""An LLM that writes an explanation: of its own conclusion, or of another system's label. It never sees the gold."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal

from harness.core.errors import InputError, Problem, UnreadableError
from harness.core.files import digest
from harness.core.items import Item, Output, Shape
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.chat.messages import Json, Reply, Request
from harness.systems.asking import Asking, Build, Read, SingleTurn, class_question
from harness.systems.base import SystemName
from harness.systems.context import Context
from harness.systems.llm.replies import without_thinking


class Writer(SingleTurn):
    """A language model that writes an explanation."""

    output_type: ClassVar[Shape] = "text"
    LACKS: ClassVar[set[str]] = Asking.LACKS | {"examples", "criteria", "document", "reply_format"}

    kind: Literal["writer"] = "writer"
    explains: SystemName | None = None
    """The system whose label it is shown. Default: none, and it reasons to a conclusion of its own."""

    @property
    def bundled(self) -> str:
        return "reason.md"

    @property
    def upstream(self) -> list[str]:
        return [self.explains] if self.explains else []

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if self.explains and "upstream.label" not in self.template.uses:
            message = f"{self.template.written} never shows the label. Add {{{{ upstream.label }}}}, or remove this."
            yield Problem(message, key=("explains",))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        if self.explains and context.peer and context.peer(self.explains).system.output_type != "label":
            raise InputError.under("explains", message=f"{self.explains} gives no labels. Name a classifier.")
        provenance = super().preflight(data, splits, context)
        # A prompt that cannot be rendered fails here.
        self.trial_request(data.test[0].item, self.request_builder([], context), context)
        return provenance | {"instructions": digest(context.question, dict(context.definitions))}

    def request_builder(self, examples: list[Json], context: Context) -> Build:
        def build(item: Item, shown: Output | None, repeat: int, most: int | None) -> Request:
            variables = self.variables(item, context, most)
            variables["upstream"] = self.upstream_variable(shown, item, context, most)
            if context.task.classes and not context.question:
                variables["question"] = class_question(context)
            return self.request(self.template.render(variables), None, repeat)

        return build

    def reply_reader(self, batch: Sequence[Item], context: Context) -> Read:
        return _read


def _read(reply: Reply, shown: Output | None, output: Output) -> None:
    if not (text := without_thinking(reply.text)):
        raise UnreadableError("the reply is empty")
    output.text = text.encode(errors="replace").decode()
