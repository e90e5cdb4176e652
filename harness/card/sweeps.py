"""Mistakes in a sweep that show only when its trials are made, or beside the rest of the card."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import ValidationError

from harness.core.errors import Key, Problem
from harness.core.settings import problems_in
from harness.data.settings import DatasetSettings
from harness.metrics import find_metric
from harness.metrics.base import Metric
from harness.systems.base import System
from harness.systems.settings.sweep import Sweep, Trial


def choosing_metric(system: System, metrics: Sequence[str]) -> Metric:
    """What a system's sweep chooses by. Raises ValueError if no metric fits."""
    assert system.sweep
    for metric in map(find_metric, [system.sweep.metric] if system.sweep.metric else metrics):
        if metric.reads == system.output_type or (metric.reads == "answers" and system.answers_questions):
            return metric
    raise ValueError(f"name a metric that scores what this system gives: {system.output_type}.")


def sweep_problems(
    dataset: DatasetSettings, systems: Mapping[str, System], metrics: Sequence[str]
) -> Iterator[Problem]:
    for name, system in systems.items():
        for problem in _problems(system, system.sweep, dataset, metrics) if system.sweep else ():
            yield problem if problem.file else Problem(problem.message, key=("systems", name, *problem.key))


def _problems(system: System, sweep: Sweep, dataset: DatasetSettings, metrics: Sequence[str]) -> Iterator[Problem]:
    if not dataset.has_validation:
        yield Problem("a sweep never chooses on test items. Add dataset.splits.validation, or folds.", key=("sweep",))
    try:
        metric = choosing_metric(system, metrics)
        classes = dataset.classes or [metric.of_class or ""]
        if not dataset.questions and (misfit := metric.misfit(classes, bool(dataset.positive), list(dataset.extract))):
            raise ValueError(misfit)
    except ValueError as error:
        yield Problem(str(error), key=("sweep", "metric"))
    for key in sweep.over:
        if system.cell and key in system.cell.levels:
            yield Problem("the matrix varies this too. Keep it in one of the two.", key=("sweep", "over", key))
        if dataset.folds and key in ("repeats", "combine"):
            yield Problem("every fold must have the same. Compare them in a matrix.", key=("sweep", "over", key))
    own = set(system.problems(dataset))
    found = (problem for trial in sweep.known_trials() for problem in trial_problems(system, trial, dataset))
    yield from (problem for problem in dict.fromkeys(found) if problem not in own)


def trial_problems(system: System, trial: Trial, dataset: DatasetSettings) -> list[Problem]:
    assert system.sweep
    try:
        varied = system.sweep.applied(system, trial)
        problems = list(varied.problems(dataset))
        if varied.dependencies != system.dependencies:
            problems.append(Problem("every trial must read the same systems. Use a matrix.", key=("sweep", "over")))
        if varied.not_ready and not system.not_ready:
            problems.append(Problem(f"one of its trials cannot run: {varied.not_ready}.", key=("sweep", "over")))
    except ValidationError as failure:
        problems = problems_in(failure)
    return [p if p.file else Problem(p.message, key=_where(p.key, system.sweep)) for p in problems]


def _where(key: Key, sweep: Sweep) -> Key:
    """A mistake in a swept setting is where the sweep lists it."""
    written = ".".join(map(str, key)) + "."
    return next((("sweep", "over", one) for one in sweep.over if written.startswith(f"{one}.")), key)
