"""The methods text: what a paper must say about a run, written from the run alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from harness.core.description import in_pairs
from harness.core.errors import count, some
from harness.core.result import Result, SystemResult
from harness.metrics import find_metric
from harness.metrics.base import BIAS_CORRECTED, Design
from harness.metrics.questions import for_task
from harness.scoring.score import Gold

_HASHES = {"revision": "revision", "prompt": "prompt hash", "code": "code hash"}
_PINS = {"sha256": "SHA-256", "revision": "revision"}


def methods(result: Result, gold: Gold) -> list[str]:
    """Paragraphs on the data, the systems and the statistics."""
    systems = (sentence for name, system in result.all_systems.items() for sentence in _system(name, system, result))
    return [" ".join(part) for part in (_data(result, gold), systems, _statistics(result, gold.weights is not None))]


def _data(result: Result, gold: Gold) -> Iterator[str]:
    dataset, sizes = result.dataset, Counter(item.gold for item in gold.items)
    sample = "a seeded, stratified sample of " if result.limited else ""
    yield (
        f"We evaluated {count(len(result.systems), 'system')} on the task {result.card} (version {result.version}), "
        f"using {sample}{count(result.n, 'test item')}."
    )
    if result.positive:
        yield (
            f"An item was positive if its {dataset['label']} was {' or '.join(result.positive)}; "
            f"{sizes[result.classes[1]]:,} were positive and {sizes[result.classes[0]]:,} negative."
        )
    elif result.classes:
        yield f"The label, {dataset['label']}, had {len(result.classes)} classes."
    if result.fields:
        yield f"The fields to extract were {', '.join(result.fields)}."
    if result.questions:
        asked = (f"{one.name} ({count(int(gold.judged(one.name).sum()), 'item')})" for one in result.questions)
        yield f"Each question was scored on the items that had its gold answer: {', '.join(asked)}."
    if gold.weights is not None:
        yield f"Items were weighted by the inverse of their chance of review, and stood for {gold.weights.sum():,.0f}."
    if result.sample:
        yield f"The test items were chosen by a system's answers ({in_pairs(result.sample)})."
    yield f"Each document was its {' and '.join(dataset['text'])}."
    splits = dict(dataset.get("splits") or {"": dataset.get("source", [])})
    others = splits.pop("other_tests", {})
    yield _files(splits | others)
    if dataset.get("where"):
        yield f"Rows were filtered by {', '.join(dataset['where'])}."
    if folds := dataset.get("folds"):
        yield (
            f"We used {folds['k']}-fold stratified cross-validation in {count(folds['repeats'], 'round')} "
            f"(seed {folds['seed']}). Labels were pooled over folds; scores were ranked within each fold."
        )
    elif dataset.get("source"):
        stratified = ", stratified by label" if result.classes else ""
        shares = f" ({in_pairs(dataset['split'])})" if dataset.get("split") else ""
        yield f"The items were split at random{stratified}{shares}."
    if group := dataset.get("group"):
        groups = count(len({item.group for item in gold.items}), "group")
        yield f"The test items fell into {groups} by {group}, and groups were the unit of resampling."
    yield f"The data's hash is {result.data_hash[:12]}."


def _files(splits: Mapping[str, list[dict[str, Any]]]) -> str:
    """An address that all the files share is given once."""

    def place(source: Mapping[str, Any]) -> str:
        return str(source.get("path") or source.get("url") or source.get("hub"))

    def named(split: str, source: Mapping[str, Any]) -> str:
        pins = [f"{label} {source[key][:12]}" for key, label in _PINS.items() if key in source]
        about = ", ".join(filter(None, [split, *pins]))
        return place(source).removeprefix(shared) + (f" ({about})" if about else "")

    files = [(split, source) for split, sources in splits.items() for source in sources]
    folders = {place(source).rpartition("/")[0] if "url" in source else "" for _, source in files}
    shared = f"{folders.pop()}/" if len(files) > 1 and len(folders) == 1 and any(folders) else ""
    return f"The data were read from {some((named(*file) for file in files), 9)}{shared and f', at {shared}'}."


def _system(name: str, system: SystemResult, result: Result) -> Iterator[str]:
    about, provenance, usage = system.about, system.provenance, system.usage
    facts = dict.fromkeys(usage.omitted if usage else (), "not accepted by the model")
    facts |= {label: str(provenance[key])[:12] for key, label in _HASHES.items() if provenance.get(key)}
    facts |= {key: provenance[key] for key in ("device", "precision") if key in provenance}
    yield f"{name} {about.model_copy(update={'reported': about.reported | facts}).sentence}"
    if name in result.consulted:
        yield f"It was asked about only the {count(system.n, 'item')} that were passed on to it."
    if about.swept:
        yield f"Its {' and '.join(about.swept)} came from a sweep, by the scores on validation items."
    if usage and usage.answered_by:
        yield f"Its replies came from {some(usage.answered_by)}."
    if sizes := sorted({one.details["training_items"] for one in system.fitted if "training_items" in one.details}):
        yield f"It was fitted on {_range(f'{size:,}' for size in sizes)} training items."
    if about.repeats > 1:
        combined = "the majority answer was scored" if about.votes else "metrics were averaged"
        yield f"It answered each item {about.repeats} times, and {combined}."
    rule = about.threshold
    if cuts := sorted({one.threshold for one in system.fitted if one.threshold is not None}):
        yield f"Its threshold, {_range(map(_cut, cuts))}, was fitted on validation items ({in_pairs(rule)})."
    elif "at" in rule:
        yield f"Its threshold was set at {rule['at']}."
    if not system.complete:
        yield "It did not finish, and was not scored."
    elif unreadable := sum(system.status.values()) - system.status["ok"]:
        yield f"Of its {sum(system.status.values()):,} answers, {unreadable:,} could not be read."


def _statistics(result: Result, weighted: bool) -> Iterator[str]:
    metrics = [for_task(find_metric(name), result.task) for name in result.metrics]
    design = Design(result.intervals, bool(result.positive), weighted, grouped="group" in result.dataset)
    yield f"The primary metric was {metrics[0].title}."
    yield "Refused, truncated and unparsable answers counted as wrong, and took the worst score."
    for name, taken in result.measures.items():
        yield f"The measure {name} had the hash {taken.hash[:12]} ({in_pairs(taken.settings)})."
    by_method: dict[str, list[str]] = {}
    for metric in metrics:
        method = metric.interval_method(design)
        if result.format == 1:  # Its stored intervals have no such correction.
            method = method.removesuffix(BIAS_CORRECTED)
        by_method.setdefault(method, []).append(metric.title)
    for method, names in by_method.items():
        yield f"The 95% confidence intervals for {' and '.join(names)} came from {method}."
    if result.pairs:
        test = metrics[0].paired_test(design)
        yield (
            f"Systems were compared on the same items with a paired {test}. Two-sided p-values were "
            f"adjusted by Holm's method for {count(len(result.pairs), 'comparison')}; the intervals were not adjusted."
        )
    software = ", ".join(f"{name} {version}" for name, version in result.versions.items() if name != "metrics")
    if days := sorted({day for system in result.all_systems.values() if system.usage for day in system.usage.dates}):
        yield f"Requests were made {f'on {days[0]}' if len(days) == 1 else f'from {days[0]} to {days[-1]}'}."
    yield f"The run was scored on {result.created[:10]} with {software}."


def _cut(threshold: float) -> str:
    """An LLM's threshold can be so near 1 that rounding would make it 1."""
    return f"{threshold:.4g}" if threshold < 0.99 else repr(threshold)


def _range(rising: Iterable[str]) -> str:
    first, *rest = rising
    return f"{first} to {rest[-1]}" if rest else first
