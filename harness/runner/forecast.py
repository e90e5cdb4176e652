"""What a run would ask for and cost, beyond what the cache holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, computed_field

from harness.core.errors import count
from harness.core.items import Item
from harness.core.result import Shown
from harness.models.batch_record import pending
from harness.models.ledger import dollars
from harness.models.messages import Request
from harness.models.remote import RemoteTransport
from harness.models.sizes import likely_read, likely_written
from harness.runner.execute import Execution
from harness.runner.measuring import measurer
from harness.runner.rehearse import Rehearsal

if TYPE_CHECKING:
    from rich.console import RenderableType

_ENOUGH = 5  # Cached replies whose mean length is trusted over a guess.


class Need(BaseModel):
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


class Forecast(Shown):
    card: str
    n: int
    systems: dict[str, Need]
    notices: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def requests(self) -> int:
        return sum(need.requests for need in self.systems.values())

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> float | None:
        return None if any(need.cost is None for need in self.systems.values()) else self.known_cost

    @property
    def known_cost(self) -> float:
        return sum(need.cost or 0 for need in self.systems.values())

    @property
    def summary(self) -> str:
        cost = f"about {dollars(self.known_cost)}"
        if self.cost is None:
            cost = f"{cost} plus an unknown amount" if self.known_cost else "an unknown cost"
        return f"{count(self.requests, 'new request')}, at {cost}." if self.requests else "No new requests."

    def view(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        from harness.core.tables import table

        headers = ["system", "host", "cached", "new", "tokens in", "tokens out", "cost"]
        rows = [
            [
                name,
                need.host or ("this machine" if need.requests else ""),
                *(f"{number:,}" for number in (need.cached, need.requests, need.input_tokens, need.output_tokens)),
                "unknown" if need.cost is None else dollars(need.cost),
            ]
            for name, need in self.systems.items()
        ]
        grid: list[RenderableType] = [table(headers, rows), Text()] if rows else []
        return Group(
            Text(f"{self.card}: an estimate for {count(self.n, 'item')}. Nothing was sent or trained.\n", "bold"),
            *grid,
            Text(self.summary, "bold"),
            *(Text(f"- {notice}") for notice in self.notices),
        )


def together(name: str, parts: Sequence[Forecast]) -> Forecast:
    """Several cards' forecasts as one, with systems named CARD/SYSTEM."""
    systems = {f"{part.card}/{system}": need for part in parts for system, need in part.systems.items()}
    notices = list(dict.fromkeys(notice for part in parts for notice in part.notices))
    return Forecast(card=name, n=sum(part.n for part in parts), systems=systems, notices=notices)


def forecast(execution: Execution, batch: bool, new: Iterable[Sequence[Item]] = ()) -> Forecast:
    """`new` are batches of further items that the systems will be applied to."""
    asking = [name for name in execution.plan.tests if execution.variants.asks(name)]
    needs = {name: Need() for name in (*asking, *(measurer(m) for m, one in execution.measures.items() if one.asks))}
    seen: set[str] = set()
    submitted = {key for record in pending() if record.batch for key in record.lines} if needs else set()
    writing: dict[str, float] = defaultdict(float)  # What a token more in each of a system's replies would cost.
    notices: dict[str, None] = {}

    def listen(system: str, key: str, request: Request) -> None:
        if key in seen:
            return
        seen.add(key)
        need, transport = needs.setdefault(system, Need()), execution.chat.transport(request.model)
        need.model, need.host = request.model, transport.destination
        if key in submitted:
            need.submitted += 1
            return
        read = likely_read(request)
        need.requests += 1
        need.input_tokens += read
        need.output_tokens += likely_written(request)
        if isinstance(transport, RemoteTransport) and transport.price is None:
            need.cost, notices[transport.purse.unknown] = None, None
        elif transport.price and need.cost is not None:
            rates = transport.price.rates(read, batch)
            need.cost += read * rates[0]
            writing[system] += rates[1]

    rehearsal = Rehearsal(execution, listen, guessing=True)
    rehearsal.run()
    for items in new if asking else ():
        for name in asking:
            rehearsal.apply(name, items)
    # Each trial of a sweep has a context, and so a row, of its own.
    needs |= {name: Need() for name, own in rehearsal.contexts.items() if own.usage.requests and name not in needs}
    notices |= dict.fromkeys(rehearsal.guesses)
    for name, need in needs.items():
        found = rehearsal.contexts[name].usage
        need.cached = found.requests
        if found.requests >= _ENOUGH and found.output_tokens:
            need.output_tokens = round(need.requests * found.output_tokens / found.requests)
        if need.cost is not None and need.requests:
            need.cost += writing[name] * need.output_tokens / need.requests
        if need.submitted:
            notices[f"{name}: {count(need.submitted, 'request')} in a batch that is already submitted."] = None
        if name in execution.contexts and name not in execution.provenance and not need.requests:
            notices[f"{name} is not counted: its model has yet to be downloaded, and runs here at no cost."] = None
    return Forecast(card=execution.card.name, n=len(execution.data.test), systems=needs, notices=list(notices))
