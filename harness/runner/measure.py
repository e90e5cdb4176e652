"""Outputs with the measures that their metrics need, such as a judge's ratings."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.core.items import Labelled, Output, by_item
from harness.core.result import measure_name
from harness.measures.base import Case
from harness.models.chat.messages import TransportError
from harness.runner.dry_run import texts_standing_in, unknown
from harness.runner.execute import Executor
from harness.runner.plan import Job
from harness.runner.running_cost import with_routes
from harness.runner.workers import Workers, together
from harness.systems.context import NotCachedError


def measured_test_outputs(executor: Executor) -> dict[str, list[Output]]:
    """Those of each system that is scored. A dry run leaves out the systems that lead to no request."""
    plan = executor.plan

    def of(name: str) -> list[Output]:
        parts = together(partial(measured, executor, job, plan.test_measures(name)) for job in plan.tests(name))
        outputs = [output for part in parts for output in part]
        routed = plan.card.systems[name].consults and not executor.contexts.dry_run
        return with_routes(executor, name, outputs) if routed else outputs

    names = [name for name in plan.systems if name in plan.scored]
    if executor.contexts.dry_run:
        names = [name for name in names if plan.feeding_requests.intersection(plan.card.with_upstream(name))]
    found = executor.finish(lambda: together(partial(of, name) for name in names))
    return {name: found[names.index(name)] for name in plan.scored if name in names}


def measured(executor: Executor, job: Job, measures: Sequence[str], most: int | None = None) -> list[Output]:
    """A job's outputs on its own split, or on a sample of it."""
    plan = executor.plan
    examples = plan.examples(job, most)
    outputs = executor.outputs(job, [example.item for example in examples])
    if executor.contexts.dry_run and job.trial is None:
        measures = [name for name in measures if plan.measures[name].asks]
    values = together(partial(_measure, executor, job, name, examples, outputs) for name in measures)
    if None in values:
        return [unknown(output.item, output.repeat) for output in outputs]
    return _with_measures(outputs, dict(zip(measures, values, strict=True)))


def _measure(
    executor: Executor, job: Job, name: str, examples: list[Labelled], outputs: list[Output]
) -> list[Any] | None:
    """A value for each output, and None for those that are unreadable. None for all if a dry run cannot tell."""
    plan, contexts, owner = executor.plan, executor.contexts, measure_name(name)
    measure, system, items = plan.measures[name], executor.variant(job).system, [e.item for e in examples]
    if owner not in plan.provenance:
        return None
    if contexts.dry_run and measure.asks:
        outputs = texts_standing_in((job.system, job.fold, job.trial), outputs, examples)
    beside = (plan.job(other, job.fold, job.split) for other in measure.reads)
    cases = _cases(examples, outputs, {one.system: executor.outputs(one, items) for one in beside if plan.can_run(one)})
    context = contexts.of(owner, peers=executor.peers(job))
    # Measuring attributions runs the explained encoder again, so it is done where the explaining was.
    workers = (
        executor.workers if system.output_type == "attributions" and not measure.asks else Workers(context.progress)
    )
    context = replace(context, runtime=workers.runtime_for(system, context.runtime))

    def take(step: Hashable, batch: Sequence[Case]) -> list[Any]:
        call = partial(workers.call, step, system, partial(measure.measure, system, batch))
        return contexts.asking(context, call) if measure.asks else call(context)

    steps = [((job, name, at), batch) for at, batch in enumerate(workers.batches(system, cases))]
    try:
        with contexts.on_job(owner, job, f"{job.system}: {name}", len(cases)):
            parts = together(partial(executor.once, step, partial(take, step, batch)) for step, batch in steps)
    except NotCachedError:
        if contexts.dry_run:
            return None
        raise
    values = (value for part in parts for value in part)
    return [next(values) if output.status == "ok" else None for output in outputs]


def _cases(
    examples: Sequence[Labelled], outputs: Sequence[Output], others: Mapping[str, Sequence[Output]]
) -> list[Case]:
    """One for each readable output. Systems with fewer repeats are used again in turn."""
    by_id = {example.item.id: example for example in examples}
    theirs = {name: by_item(own) for name, own in others.items()}
    return [
        Case(by_id[o.item], o, {name: own[o.item][o.repeat % len(own[o.item])] for name, own in theirs.items()})
        for o in outputs
        if o.status == "ok"
    ]


def _with_measures(outputs: list[Output], taken: Mapping[str, Sequence[Any]]) -> list[Output]:
    """An output fails with its measure, so that the run is incomplete."""

    def joined(at: int, output: Output) -> Output:
        values = {name: own[at] for name, own in taken.items()}
        for name, value in values.items():
            if isinstance(value, TransportError):
                return replace(output, status="failed", reason=f"the request to the {name} failed: {value}")
        return replace(output, measures=values, flags=sorted(set(output.flags))) if output.status == "ok" else output

    return [joined(at, output) for at, output in enumerate(outputs)] if taken else outputs
