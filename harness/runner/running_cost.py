"""What it costs to answer an item, in money and time, with every system that was asked on the way. Fitting is apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from harness.core.items import Output
from harness.core.result import RunningCost
from harness.models.chat.messages import Reply
from harness.runner.execute import Executor
from harness.runner.identity import is_plugin
from harness.runner.plan import Job
from harness.systems import own_code

_Cost = tuple[float | None, float | None]
"""Dollars and seconds. None is unknown."""


def with_routes(executor: Executor, name: str, outputs: Sequence[Output]) -> list[Output]:
    """Each output with the systems that answered its item, and their cost in dollars."""
    routes = _routes(executor, name)

    def noted(output: Output) -> Output:
        route = routes.get((output.fold, output.item), {})
        cost = _total(dollars for dollars, _ in route.values())
        return replace(output, details=output.details | {"route": list(route), "cost": cost}) if route else output

    return list(map(noted, outputs))


def per_1000(executor: Executor, name: str) -> RunningCost:
    routes, weights = _routes(executor, name), {example.item.id: example.weight for example in executor.plan.data.test}
    documents = sum(weights[item] for _, item in routes)

    def mean(part: int) -> float | None:
        costs = ((cost[part], weights[item]) for (_, item), route in routes.items() for cost in route.values())
        total = _total(cost and cost * weight for cost, weight in costs)
        return total and 1000 * total / documents

    return RunningCost(dollars=mean(0), seconds=mean(1))


def _routes(executor: Executor, name: str) -> dict[tuple[int | None, str], dict[str, _Cost]]:
    """By fold and test item, each system's own cost. One that two others read is counted once."""
    plan = executor.plan

    @cache
    def router(job: Job) -> Callable[[str], dict[str, _Cost]]:
        system, answers, own = plan.card.systems[job.system], executor.answers(job), _own_cost(executor, job)
        others = {other: router(plan.job(other, job.fold, job.split)) for other in system.dependencies}

        def route(item: str) -> dict[str, _Cost]:
            asked = (*system.upstream, *answers[item][0].consulted)
            found = {stage: cost for other in asked for stage, cost in others[other](item).items()}
            return found | {job.system: own(answers[item])} if own else found

        return lambda item: route(item) if item in answers else {}

    def every_route() -> dict[tuple[int | None, str], dict[str, _Cost]]:
        stages = ((job, router(job)) for job in plan.tests(name))
        return {(job.fold, item): route(item) for job, route in stages for item in executor.answers(job)}

    return executor.once(("routes", name), every_route)


def _own_cost(executor: Executor, job: Job) -> Callable[[Sequence[Output]], _Cost] | None:
    """From an item's answers to their cost. None for a vote or a cascade, which only passes answers on."""
    variant = executor.variant(job)
    system, stated = variant.system, variant.system.per_1000 or RunningCost()
    theirs = is_plugin(system) or system.kind in own_code.KINDS  # It may call a paid service unseen.
    if system.dependencies and not (system.cache_outputs or system.asks or system.per_1000 or theirs):
        return None
    elsewhere = system.describe().role in ("imported", "stored")  # So what its answers cost is unknown.
    # The time of a system that consults another includes that other's.
    pace = None if elsewhere else 0 if system.consults else executor.pace(job)
    pays = system.asks and "address" in (variant.provenance or {})
    otherwise = None if elsewhere or theirs else 0

    def cost(answers: Sequence[Output]) -> _Cost:
        """Repeats are all paid for if they vote. Otherwise they only measure the system, which would answer once."""
        runs = 1 if system.combine == "vote" else len(answers)
        dollars = _total(_reply_cost(executor, output) for output in answers) if pays else otherwise
        return (
            dollars and dollars / runs if stated.dollars is None else stated.dollars / 1000,
            pace and pace / runs if stated.seconds is None else stated.seconds / 1000,
        )

    return cost


def _reply_cost(executor: Executor, output: Output) -> float | None:
    if not output.call:
        return 0 if output.status == "too-long" else None
    return Reply(output.call, executor.contexts.runtime.cache.get(output.call) or {}).cost


def _total(parts: Iterable[float | None]) -> float | None:
    values = list(parts)
    return None if not values or None in values else sum(filter(None, values))
