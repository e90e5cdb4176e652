"""An LLM that writes an explanation: of its own conclusion, or of another system's label. It never sees the gold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from harness.core.errors import InputError, Problem
from harness.core.files import digest
from harness.core.items import Item, Output, Shape
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.messages import Reply, Request
from harness.systems.asking import Asking, as_upstream, class_question, fixed_length, unanswered
from harness.systems.base import Artefact, SystemName, Upstream, repeats_of
from harness.systems.context import Context
from harness.systems.replies import UnreadableError, without_thinking


class Writer(Asking):
    GIVES: ClassVar[Shape] = "text"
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
        if self.explains and context.peer and context.peer(self.explains).system.GIVES != "label":
            raise InputError.under("explains", message=f"{self.explains} gives no labels. Name a classifier.")
        identity = context.chat.transport(self.address).identity
        self._like(data.test[0].item, 0, context)  # A prompt that cannot be rendered fails here.
        told = digest(context.question, dict(context.definitions))
        return identity | {"prompt": self.template.hash, "instructions": told}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        fixed = fixed_length(batch[0], lambda item, at: self._like(item, at, context)) if batch else 0

        async def answer(job: tuple[Item, int, Output | None]) -> Output:
            item, repeat, shown = job
            if shown and shown.status != "ok":
                return unanswered(item, repeat, shown, f"{self.explains} gave no answer to explain", context)

            def build(read: Item, most: int | None) -> Request:
                return replace(self._request(read, shown, repeat, context, most), fixed=fixed)

            return await self.answer(item, repeat, build, _read, context)

        jobs = [
            (item, repeat, shown[0] if shown else None)
            for item in batch
            for repeat, shown in enumerate(repeats_of(upstream, item, self.repeats))
        ]
        return context.chat.map(answer, jobs)

    def _like(self, item: Item, at: int, context: Context) -> Request:
        """A request about a made-up answer."""
        shown = Output(item.id, label=context.task.classes[-at], score=at) if self.explains else None
        return self._request(item, shown, 0, context)

    def _request(
        self, item: Item, shown: Output | None, repeat: int, context: Context, most: int | None = None
    ) -> Request:
        variables: dict[str, Any] = {**self.variables(item, context, most), "upstream": {}}
        if context.task.classes and not context.question:
            variables["question"] = class_question(context)
        if shown and self.explains:
            variables["upstream"] = as_upstream(shown, context.readers[self.explains](item)[:most], context)
        return self.request(self.template.render(variables), None, repeat)


def _read(reply: Reply, output: Output) -> None:
    if not (text := without_thinking(reply.text)):
        raise UnreadableError("the reply is empty")
    output.text = text.encode(errors="replace").decode()
