"""What a dry run hears of the requests that the cache lacks, and what it shows in place of unknown answers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from harness.core.files import digest
from harness.core.items import Labelled, Output
from harness.core.result import Record
from harness.models.chat.api import Chat
from harness.models.chat.batches import pending
from harness.models.chat.messages import Request
from harness.models.chat.prices import likely_read, likely_written
from harness.models.chat.remote import RemoteTransport

_WRITTEN = 1000  # Characters that a system is guessed to write.


class Need(Record):
    """One system's new requests. One that an earlier system also makes is counted there."""

    model: str | None = None
    host: str | None = None
    """None for a model in this process."""
    requests: int = 0
    cached: int = 0
    submitted: int = 0
    """In a batch that an earlier run submitted, and not counted in `requests`."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """In US dollars. None means unknown, not free."""


class DryRun:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self.needs: dict[str, Need] = defaultdict(Need)
        """Their costs are those of the prompts alone."""
        self.reply_rates: dict[str, float] = defaultdict(float)
        """What a token more in each of a system's replies would cost."""
        self.notices: dict[str, None] = {}
        self._seen: set[str] = set()

    @cached_property
    def _submitted(self) -> set[str]:
        return {key for record in pending() if record.batch for key in record.lines}

    def note(self, notice: str) -> None:
        self.notices[notice] = None

    def count(self, system: str, key: str, request: Request) -> None:
        if key in self._seen:
            return
        self._seen.add(key)
        need, transport = self.needs[system], self._chat.transport(request.model)
        need.model, need.host = request.model, transport.destination
        if key in self._submitted:
            need.submitted += 1
            return
        read = likely_read(request)
        need.requests += 1
        need.input_tokens += read
        need.output_tokens += likely_written(request)
        if isinstance(transport, RemoteTransport) and transport.price is None:
            need.cost = None
            self.note(transport.budget.unknown)
        elif transport.price and need.cost is not None:
            rates = transport.price.rates(read, self._chat.batching)
            need.cost += read * rates[0]
            self.reply_rates[system] += rates[1]

    def cost(self, system: str) -> float | None:
        """Of a system's new requests, replies included."""
        need = self.needs.get(system, Need())
        if need.cost is None or not need.requests:
            return need.cost
        return need.cost + self.reply_rates[system] * need.output_tokens / need.requests


def unknown(item: str, repeat: int = 0) -> Output:
    return Output(item, "failed", repeat=repeat, reason="not computed yet")


def labels_standing_in(system: str, outputs: Sequence[Output]) -> list[Output]:
    """A request about a stand-in matches none in the cache, and none about another system or fold."""
    return [
        Output(o.item, label=f"unknown {digest(system, o.fold)[:6]}", score=0.123) if o.status == "failed" else o
        for o in outputs
    ]


def texts_standing_in(source: object, outputs: Sequence[Output], examples: Sequence[Labelled]) -> list[Output]:
    """About as long as real answers, and unlike those from any other `source`, so that a judge prices each one."""
    by_id = {example.item.id: example for example in examples}

    def stand_in(output: Output) -> Output:
        example, mark = by_id[output.item], digest(source, output.repeat)[:6]
        fields = {name: f"{gold} {mark}" for name, gold in example.extract.items()}
        return Output(output.item, fields=fields, text=f"{example.item.text[:_WRITTEN]} {mark}", repeat=output.repeat)

    return [stand_in(output) if output.status == "failed" else output for output in outputs]
