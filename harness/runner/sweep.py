"""A sweep: which trials it makes, how each scores on validation items, and which is chosen."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from harness.card.sweeps import choosing_metric
from harness.core.errors import InputError, count
from harness.core.files import digest
from harness.core.items import Labelled, Output, Shape
from harness.core.labels import Task
from harness.core.result import Fitted
from harness.metrics import find_metric
from harness.metrics.base import Metric, finite
from harness.runner.decide import Choice
from harness.runner.execute import Executor
from harness.runner.identity import in_words
from harness.runner.measure import measured
from harness.runner.plan import Job
from harness.runner.preflight import check
from harness.runner.workers import together
from harness.scoring.score import Gold, GoldItem
from harness.systems.settings.sweep import Range, Sweep, Trial

_DIVERGED = ("train", "learning_rate")
_INSISTENT, _HOPELESS = 10, 500  # Repeated suggestions after which we draw at random, and after which we stop.


@dataclass(frozen=True)
class TrialScore:
    value: float | None
    note: str | None = None
    """Why it has no value."""
    unfinished: bool = False
    """Some of its requests failed, so no choice can be made yet."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Its settings and hashes, for the result."""


def choose(executor: Executor, job: Job) -> Choice:
    """Run the trials of a system's sweep on a job's validation items, and take the best; of equals, the first."""
    plan, contexts, dry_run = executor.plan, executor.contexts, executor.contexts.dry_run
    system = plan.card.systems[job.system]
    assert system.sweep

    def score(trial: Trial) -> TrialScore:
        return executor.once(("score", job, trial), partial(_try, executor, replace(job, trial=trial)))

    def cost(trial: Trial) -> float:
        name = plan.variants.get(job.system, trial).name
        return ((dry_run and dry_run.cost(name)) or 0) + (contexts.usage[name].cost or 0)

    metric = choosing_metric(system, plan.card.metrics)
    whole = [key for key, value in plan.variants.known(job.system)[0].values.items() if isinstance(value, int)]
    with contexts.placing(job.system):
        scores = _search(system.sweep, metric, whole, score, to_the_end=bool(dry_run))
        if not (reason := next((one.note for one in scores.values() if one.unfinished), None)):
            return _best(metric, scores, len(plan.examples(job, system.sweep.items)))
    if dry_run and plan.variants.asks(job.system):
        dry_run.note(f"{job.system} is priced as if its sweep chose the most expensive trial.")
    return Choice(max(scores, key=cost), failure=f"its sweep could not finish: {reason}")


def _try(executor: Executor, job: Job) -> TrialScore:
    plan, cache, variant = executor.plan, executor.contexts.runtime.cache, executor.variant(job)
    system = plan.card.systems[job.system]
    assert system.sweep
    if variant.provenance is None and plan.variants.ready(job.system):  # A Bayesian search has picked it.
        check(executor.contexts, job.system, job.trial)
    metric, most, artefact = choosing_metric(system, plan.card.metrics), system.sweep.items, None
    # A search may well reach a learning rate that is too high. That ends the trial only, and is cached.
    diverged = digest("diverged", variant.identity, plan.data.hash, job.fold)
    try:
        if reason := cache.get(diverged):
            score = TrialScore(None, reason)
        else:
            outputs, artefact = measured(executor, job, plan.sweep_measures(job.system), most), executor.artefact(job)
            score = _score(metric, outputs, plan.examples(job, most), plan.data.task, system.output_type)
    except InputError as error:
        if error.problems[0].key[-2:] != _DIVERGED:
            raise
        cache.put("prediction", [(diverged, error.problems[0].message)])
        score = TrialScore(None, error.problems[0].message)
    said = score.note if score.value is None else f"{metric.title} {score.value:z.3f}"
    executor.workers.progress.note(f"{variant.name}{job.where}: {said}")
    return replace(score, facts=plan.variants.trial_facts(job.system, variant, artefact.hash if artefact else None))


def _score(
    metric: Metric, outputs: Sequence[Output], examples: Sequence[Labelled], task: Task, gives: Shape
) -> TrialScore:
    if failed := [output for output in outputs if output.status == "failed"]:
        return TrialScore(None, failed[0].reason, unfinished=True)
    golds = (GoldItem(e.item.id, e.gold, e.group, answers=e.answers, evidence=e.evidence) for e in examples)
    items = sorted(golds, key=lambda one: one.id)
    scored = Gold(items, task.classes, task.binary, task=task).mark(
        [replace(output, fold=None) for output in outputs], gives
    )
    if (answers := scored.prepared(metric.name)) is None:
        return TrialScore(None, metric.unavailable)
    value = finite(scored.gold.metric(metric.name).value(answers))
    return TrialScore(value, metric.undefined if value is None else None)


def _search(
    sweep: Sweep, metric: Metric, whole: Collection[str], score: Callable[[Trial], TrialScore], to_the_end: bool
) -> dict[Trial, TrialScore]:
    """Every combination, or those that optuna picks. The same scores always lead to the same trials.

    `whole` are the settings that take whole numbers. Without `to_the_end`, a trial that cannot finish ends the search.
    """
    scores: dict[Trial, TrialScore] = {}

    def run(trials: Sequence[Trial]) -> None:
        scores.update(zip(trials, together(partial(score, trial) for trial in trials), strict=True))

    if sweep.search == "grid":
        run(list(sweep.known_trials()))
        return scores
    with _quiet_optuna() as optuna:
        # The "constant liar" keeps the trials of one round apart.
        opening = max(sweep.at_once, sweep.size // 4)
        guided = optuna.samplers.TPESampler(seed=sweep.seed, n_startup_trials=opening, constant_liar=True)
        samplers, study = (guided, optuna.samplers.RandomSampler(sweep.seed)), optuna.create_study(direction="maximize")
        tried: dict[Trial, Any] = {}

        def fresh() -> Trial | None:
            for attempt in range(_HOPELESS):
                study.sampler = samplers[attempt >= _INSISTENT]
                asked = study.ask()
                trial = tuple(_suggested(asked, key, values, key in whole) for key, values in sweep.over.items())
                if tried.setdefault(trial, asked) is asked:
                    return trial
                study.tell(asked, state=optuna.trial.TrialState.FAIL)  # Samplers take no notice of these.
            return None

        while trials := [trial for _ in range(min(sweep.at_once, sweep.size - len(tried))) if (trial := fresh())]:
            run(trials)
            if not to_the_end and any(one.unfinished for one in scores.values()):
                break
            for trial in trials:
                study.tell(tried[trial], _merit(metric, scores[trial]))
    return scores


def _best(metric: Metric, scores: dict[Trial, TrialScore], items: int) -> Choice:
    best = max(scores, key=lambda trial: _merit(metric, scores[trial]))
    if scores[best].value is None:
        raise InputError.under("sweep", message=f"no trial has a value for {metric.name}: {scores[best].note}")
    trials = [{"value": one.value} | ({"note": one.note} if one.note else {}) | one.facts for one in scores.values()]
    record = {"metric": metric.name, "validation_items": items, "chosen": scores[best].facts["settings"]}
    return Choice(best, record | {"value": scores[best].value, "trials": trials})


def _merit(metric: Metric, score: TrialScore) -> float:
    if score.value is None:
        return -math.inf
    return score.value if metric.higher_is_better else -score.value


def _suggested(asked: Any, key: str, values: list[Any] | Range, whole: bool) -> float:
    if not isinstance(values, Range):
        return int(asked.suggest_categorical(key, list(range(len(values)))))
    if whole:
        return int(asked.suggest_int(key, int(values.low), int(values.high), log=values.log))
    # Three figures can be copied into a card, and leave no room for machines to round differently.
    exact = asked.suggest_float(key, values.low, values.high, log=values.log)
    return min(max(float(f"{exact:.3g}"), values.low), values.high)


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(before)


def sweep_notices(fitted: Sequence[Fitted]) -> Iterator[str]:
    if not (sweeps := [one.details["sweep"] for one in fitted if "sweep" in one.details]):
        return
    first, chosen = sweeps[0], Counter(in_words(sweep["chosen"]) for sweep in sweeps)
    (settings, times), among = chosen.most_common(1)[0], count(len(first["trials"]), "trial")
    title = find_metric(first["metric"]).title
    if len(sweeps) > 1:
        yield f"each fold chose among {among} by {title}; {times} of {len(sweeps)} chose {settings}."
    else:
        yield f"its sweep chose {settings} among {among}, for {title} of {first['value']:z.3f} on validation."
    if len(sweeps) == 1 and (level := sum(trial["value"] == first["value"] for trial in first["trials"])) > 1:
        yield f"{level} trials tied for best, and the first was taken."
    if notes := [trial["note"] for sweep in sweeps for trial in sweep["trials"] if trial["value"] is None]:
        yield f"{count(len(notes), 'trial')} had no score, and could not be chosen: {notes[0]}"
