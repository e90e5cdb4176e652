"""What a run would ask for and cost beyond what the cache holds, and whether it may spend that."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pydantic import computed_field

from harness.core.errors import InputError, count, some
from harness.core.files import home
from harness.core.progress import Progress
from harness.core.result import Shown, measure_name
from harness.models.chat.policy import dollars
from harness.models.chat.remote import RemoteTransport
from harness.runner.contexts import Contexts
from harness.runner.dry_run import DryRun, Need
from harness.runner.execute import Executor
from harness.runner.measure import measured_test_outputs
from harness.runner.options import Options
from harness.runner.sweep import choose
from harness.runner.workers import Workers
from harness.systems import own_code

if TYPE_CHECKING:
    from rich.console import RenderableType

_ENOUGH = 5  # Cached replies whose mean length is trusted over a guess.


class CostEstimate(Shown):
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


def combined(name: str, parts: Sequence[CostEstimate]) -> CostEstimate:
    """Several cards' estimates as one, with systems named CARD/SYSTEM."""
    systems = {f"{part.card}/{system}": need for part in parts for system, need in part.systems.items()}
    notices = list(dict.fromkeys(notice for part in parts for notice in part.notices))
    return CostEstimate(card=name, n=sum(part.n for part in parts), systems=systems, notices=notices)


def estimate_cost(real: Executor, work: Callable[[Executor], object] = measured_test_outputs) -> CostEstimate:
    """Does the `work` as a dry run, which trains, computes and sends nothing."""
    plan, runtime, chat = real.plan, real.contexts.runtime, real.contexts.chat
    executor = Executor(Contexts(plan, runtime, chat, Workers(Progress(quiet=True)), dry := DryRun(chat)), choose)
    if plan.feeding_requests:
        work(executor)
    asking = list(filter(plan.variants.asks, plan.systems))
    asking += [measure_name(name) for name, measure in plan.measures.items() if measure.asks]
    # Each trial of a sweep has a row of its own.
    names = [*asking, *dry.needs, *(name for name, usage in executor.contexts.usage.items() if usage.requests)]
    needs = {}
    for name in dict.fromkeys(names):
        need, cached = dry.needs[name], executor.contexts.usage[name]
        if cached.requests >= _ENOUGH and cached.output_tokens:
            need.output_tokens = round(need.requests * cached.output_tokens / cached.requests)
        needs[name] = need.model_copy(update={"cached": cached.requests, "cost": dry.cost(name)})
        if need.submitted:
            dry.note(f"{name}: {count(need.submitted, 'request')} in a batch that is already submitted.")
        if name in asking and name not in plan.provenance and not need.requests:
            dry.note(f"{name} is not counted: its model has yet to be downloaded, and runs here at no cost.")
    if code := [name for name in plan.systems if plan.card.systems[name].kind in own_code.KINDS]:
        dry.note(
            f"The estimate does not run your own code ({some(code, 20)}), and omits whatever that sends or spends."
        )
    return CostEstimate(card=plan.card.name, n=len(plan.data.test), systems=needs, notices=list(dry.notices))


def authorise(executor: Executor, expected: CostEstimate, options: Options, smaller: str = "--limit") -> None:
    """Let the executor train and ask, or raise InputError. `smaller` is what the user could make smaller."""
    chat = executor.contexts.chat
    remote = [need for need in expected.systems.values() if need.host and need.model and not chat.offline]
    for need in remote:
        transport = chat.transport(need.model or "")
        assert isinstance(transport, RemoteTransport)
        transport.require_ready()
        if need.submitted and not options.batch:
            raise InputError(
                "Some of these requests are in a batch that is already submitted. Add --batch to pick it up. "
                f"To pay for them again instead, delete its record in {home('batches')}."
            )
    if any(need.requests for need in remote):
        for line in (expected.summary, *expected.notices):
            executor.workers.progress.note(line)
        if options.budget is None:
            options.ledger.accept(expected.known_cost, options.confirm, smaller)
        elif expected.known_cost > options.ledger.left(options.budget):
            executor.workers.progress.note(f"The budget of {dollars(options.budget)} may run out first.")
    executor.contexts.cached_only = False
