"""From what an executor found to a Result."""

import platform
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from harness.card.gate import MARGIN
from harness.core.description import Description
from harness.core.files import digest
from harness.core.items import Output
from harness.core.labels import Task
from harness.core.result import Commonest, Confusion, Estimate, Fitted, Measured, Result, SystemResult, measure_name
from harness.core.version import __version__
from harness.metrics import find_metric
from harness.metrics.base import VERSION
from harness.metrics.questions import parts_of
from harness.runner import wording
from harness.runner.execute import Executor
from harness.runner.running_cost import per_1000
from harness.scoring.anova import factor_effects
from harness.scoring.deployment import Families, deployment
from harness.scoring.estimates import confusion_of, estimates
from harness.scoring.score import Gold, ScoredOutputs, all_pairs, over_folds
from harness.scoring.yardsticks import agreement, always, commonest_answers
from harness.stats.counts import confusion
from harness.systems.context import Artefact
from harness.systems.settings.sweep import value_at, with_value

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "genai-prices", "torch", "transformers")
_OF_CALIBRATION = ("brier", "ece", "calibration-slope")


def assemble(executor: Executor, outputs: Mapping[str, Sequence[Output]], notices: Sequence[str]) -> Result:
    card, data = executor.plan.card, executor.plan.data
    gold = Gold.of(data, card.intervals)
    finished = {name: own for name, own in outputs.items() if all(output.status != "failed" for output in own)}
    scored = {name: gold.mark(own, card.systems[name].output_type) for name, own in finished.items()}
    systems = {name: _system(executor, name, own, scored.get(name)) for name, own in outputs.items()}
    unscored = (name for name in executor.plan.systems if name not in systems)
    consulted = {name: executor.finish(partial(_consulted, executor, name)) for name in unscored}
    leading = {first for name in systems for first in card.metrics_of(name)[:1]}
    pairs = {metric: all_pairs(scored, metric) for metric in card.metrics if metric in leading}
    for name in scored if len(scored) > 1 else ():
        systems[name].per_1000 = per_1000(executor, name)
    families = [Families.of(systems, metric, own) for metric, own in pairs.items() if len(scored) == len(systems)]
    margins = defaultdict(lambda: MARGIN, (card.gate and card.gate.metrics) or {})
    validation = {
        name: max(len(partition.validation) for partition in data.partitions)
        for name in systems
        if card.systems[name].needs_validation or card.systems[name].sweep
    }
    unrated = [
        f"{find_metric(metric).heading} of {name} is {why}"
        for name, own in scored.items()
        for metric in card.metrics_of(name)
        if (why := gold.metric(metric).too_few_rated(own.prepared(metric)))
    ]
    synthetic = [] if card.ranked else ["This card is a demonstration, and is never ranked."]
    remarks = list(notices)
    anova = factor_effects(card, scored, remarks) if card.anova else []
    commonest = _commonest(gold, card.metrics, scored) if data.task.several else None
    doubts = wording.about_the_run(data, systems, pairs.get(card.metrics[0], []))
    return Result(
        card=card.name,
        version=card.version,
        description=card.description,
        question=card.question,
        definitions=card.definitions,
        gate=card.gate and card.gate.model_dump(mode="json"),
        sample=card.sample and card.sample.model_dump(mode="json", exclude_none=True),
        card_file=str(card.path),
        ranked=card.ranked,
        restricted=card.restricted,
        dataset=card.dataset.model_dump(mode="json", by_alias=True, exclude_none=True),
        card_hash=digest(card.model_dump(mode="json", exclude_defaults=True)),
        data_hash=data.hash,
        test_hash=data.test_hash,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_versions(),
        n=len(data.test),
        heaviest_weight=data.heaviest,
        limited=data.whole is not None,
        complete=len(scored) == len(systems) and not unrated,
        classes=list(data.task.classes),
        positive=list(data.task.positive),
        fields=list(data.task.fields),
        questions=list(data.task.questions) if data.task.several else [],
        commonest=commonest,
        metrics=card.metrics,
        intervals=card.intervals,
        systems=systems,
        consulted=consulted,
        measures={name: _measured(executor, name) for name in executor.plan.measures},
        pairs=pairs.get(card.metrics[0], []),
        other_pairs={metric: own for metric, own in pairs.items() if metric != card.metrics[0]},
        anova=anova,
        spreads=[spread for one in families for spread in one.spreads(scored)],
        curves=[curve for one in families for curve in one.curves(margins[one.metric], validation)],
        deployment=next((deployment(one.automatic(), scored, margins[one.metric]) for one in families), None),
        summary=f"The run is incomplete. {unrated[0]}" if unrated else wording.summary(systems, pairs),
        warnings=[*synthetic, *remarks, *doubts, *wording.about_the_commonest(commonest, card.metrics[0])],
    )


def _with_parts(metrics: Sequence[str], task: Task) -> list[str]:
    return list(dict.fromkeys([*metrics, *(part for metric in metrics for part in parts_of(metric, task))]))


def _confusions(scored: ScoredOutputs) -> dict[str, Confusion]:
    heads = {name: scored.heads(name) for name, question in scored.gold.task.named.items() if len(question.heads) == 1}
    return {name: confusion(own[0].answers, own[0].gold.classes) for name, own in heads.items() if own}


def _commonest(gold: Gold, metrics: Sequence[str], systems: Mapping[str, ScoredOutputs]) -> Commonest:
    answers = commonest_answers(gold)
    scored, classes = always(answers, gold), (one for one in gold.task.questions if one.heads)
    return Commonest(
        answers={one.name: one.show(answer.value) for one in classes if (answer := answers[one.name]).status == "ok"},
        metrics={metric: scored.estimate(metric) for metric in _with_parts(metrics, gold.task)},
        leads={name: own.minus(scored, metrics[0]) for name, own in systems.items()},
    )


def _measured(executor: Executor, name: str) -> Measured:
    usage = executor.contexts.usage[measure_name(name)]
    return Measured(
        hash=executor.plan.measure_hash(name),
        settings=executor.plan.measures[name].model_dump(mode="json", exclude_none=True),
        provenance=executor.plan.provenance[measure_name(name)],
        usage=usage if usage.requests else None,
    )


def _system(executor: Executor, name: str, outputs: Sequence[Output], scored: ScoredOutputs | None) -> SystemResult:
    card, usage = executor.plan.card, executor.contexts.usage[name]
    system, cache = card.systems[name], executor.contexts.runtime.cache
    metrics = _with_parts(card.metrics_of(name), executor.plan.data.task)
    result = SystemResult(
        kind=system.kind,
        about=_described(executor, name, outputs),
        gives=system.gives(card.dataset),
        hash=executor.plan.variants.hash(name),
        settings=_settings(executor, name),
        provenance=executor.plan.provenance[name],
        n=len({output.item for output in outputs}),
        complete=scored is not None,
        status={"ok": 0} | dict(Counter[str](output.status for output in outputs)),
        flags=Counter(flag for output in outputs for flag in output.flags),
        metrics=estimates(scored, metrics, cache) if scored else {},
        over_folds={metric: found for metric in metrics if scored and (found := over_folds(scored, metric))},
        confusion=confusion_of(scored, cache) if scored and scored.gives == "label" else None,
        confusions=_confusions(scored) if scored and scored.gives == "answers" else {},
        agreement=agreement(scored, executor.plan.data.test) if scored and scored.gives == "answers" else {},
        details=system.summarise(outputs),
        fitted=_fitted(executor, name),
        calibration=_before_and_after(executor, name, scored) if scored and system.calibrate else {},
        usage=usage if usage.requests else None,
        seconds=round(executor.workers.seconds[name], 3),
    )
    mcc = estimates(scored, ["mcc"], cache)["mcc"] if scored and scored.gives == "label" and metrics else None
    result.warnings = list(wording.about_a_system(system, result, outputs, mcc, card.restricted))
    return result


def _before_and_after(executor: Executor, name: str, after: ScoredOutputs) -> dict[str, tuple[Estimate, Estimate]]:
    """A fitted threshold would undo what calibration does to the labels, so then only the scores are compared."""
    plan = executor.plan
    raw = [o for job in plan.tests(name) for o in executor.uncalibrated(job, [e.item for e in plan.examples(job)])]
    before, cut = after.gold.mark(raw), plan.card.systems[name].tunes_threshold
    metrics = [metric for metric in plan.card.metrics_of(name) if not cut or find_metric(metric).needs_scores]
    return {one: (before.estimate(one), after.estimate(one)) for one in dict.fromkeys([*_OF_CALIBRATION, *metrics])}


def _consulted(executor: Executor, name: str) -> SystemResult:
    plan, outputs = executor.plan, list[Output]()
    for job in plan.tests(name):
        outputs += executor.outputs(job, executor.answered(job, [example.item for example in plan.examples(job)]))
    found = _system(executor, name, outputs, None)
    return found.model_copy(update={"complete": "failed" not in found.status})


def _described(executor: Executor, name: str, outputs: Sequence[Output]) -> Description:
    """As it ran. A swept setting is left out if the folds chose differently."""
    written, settings = executor.plan.card.systems[name], _settings(executor, name)
    about = executor.variant(executor.plan.tests(name)[0]).system.describe()
    about.repeats = max((len(o.details.get("votes", ())) or o.repeat + 1 for o in outputs), default=1)
    if written.sweep:
        about.swept = list(written.sweep.over)
        for key in (key for key in about.swept if value_at(settings, key) is None):
            about.reported = with_value(about.reported, key, None)
            about.model = None if key == "model" else about.model
    return about


def _fitted(executor: Executor, name: str) -> list[Fitted]:
    """What a system learned in each fold."""
    learned = []
    for job in executor.plan.tests(name):
        artefact, cutoff, choice = executor.artefact(job) or Artefact(), executor.cutoff(job), executor.choice(job)
        details = artefact.details | cutoff.facts | ({"sweep": choice.record} if choice.record else {})
        if mapping := executor.calibration(job).mapping:
            details["calibration"] = asdict(mapping)
        if artefact.hash or details:
            threshold = cutoff.threshold if cutoff.facts else None
            learned.append(Fitted(fold=job.fold, hash=artefact.hash or None, threshold=threshold, details=details))
    return learned


def _settings(executor: Executor, name: str) -> dict[str, Any]:
    """As they ran. A swept setting has the chosen value, or none if the folds chose differently."""
    system, jobs = executor.plan.card.systems[name], executor.plan.tests(name)
    written = system.model_dump(mode="json", exclude_none=True)
    if not system.sweep:
        return written
    first, *others = map(executor.variant, jobs)
    settings = first.system.model_dump(mode="json", exclude_none=True) | {"sweep": written["sweep"]}
    for key, value in first.values.items():
        if any(other.values[key] != value for other in others) or any(executor.choice(job).failure for job in jobs):
            settings = with_value(settings, key, None)
    return settings


def _versions() -> dict[str, str]:
    versions = {"clinical-harness": __version__, "metrics": str(VERSION), "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions
