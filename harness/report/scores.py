"""What the report says from the result alone: the answer and its warnings, scores against length, and cost."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.core.description import as_text
from harness.core.errors import InputError
from harness.core.items import FOR_A_PERSON
from harness.core.labels import NEGATIVE, POSITIVE, Task
from harness.core.result import Confusion, Measured, Result, SystemResult, Usage, measure_name
from harness.metrics import find_metric
from harness.metrics.questions import for_task

Cell = tuple[float | None, str]
"""A value to sort and export, and its text."""
_NONE: Cell = (None, "–")
_LENGTHS = {"distil.tokens": "Tokens", "max_tokens": "Tokens", "distil.keywords": "Keywords"}
_ADVICE = re.compile(r"[.;] (?:(?![.;] ).)*?(?:(?<!\S)--[a-z]|`\w|\bharness [a-z]).*?(?=[.;] |\)?\.?$)")
"""A clause, after a warning's first, that names a command, an option or a card's setting."""


def metric_words(name: str, task: Task | None = None) -> dict[str, Any]:
    """A metric as the template and the scripts get it."""
    try:
        metric = find_metric(name)
    except ValueError:
        raise InputError(f"This run used the metric '{name}'. Install the package that supplies it.") from None
    about = {"label": metric.heading, "meaning": (for_task(metric, task) if task else metric).explanation}
    return about | {"higher": metric.higher_is_better, "ranks": metric.ranks}


def context(result: Result) -> dict[str, Any]:
    """What the template needs of the result alone."""
    metrics = {name: metric_words(name, result.task) for name in result.metrics}
    ranked = {name: _ranked(result, name, words["higher"]) for name, words in metrics.items()}
    leaders = ranked[result.metrics[0]]
    systems = {name: result.systems[name] for name in (*leaders, *result.systems)}
    plain = {NEGATIVE: "negative", POSITIVE: "positive"} if result.positive else {}
    about_metrics = (
        (name, f"{metrics[metric]['label']}: {estimate.note}")
        for name, system in systems.items()
        for metric, estimate in system.metrics.items()
        if estimate.note and metric in metrics
    )
    about_systems = ((name, line) for name, system in systems.items() for line in system.warnings)
    lucky = {name for spread in result.spreads for name in spread.values if name != spread.typical}
    fair = (name for name in leaders if name not in lucky and FOR_A_PERSON not in systems[name].flags)
    leader = next(fair, None) if result.complete else None
    matrix = systems[leader].confusion if leader else None
    warnings = [*result.warnings, *_grouped(about_systems)]
    notes = _grouped(about_metrics)
    return {
        "title": f"{result.card}: evaluation report",
        "result": result,
        "systems": systems,
        "leader": leader,
        "in_numbers": _in_numbers(matrix, bool(result.positive)) if matrix else [],
        "best": {
            name: systems[own[0]].metrics[name].value if own[1:] and metrics[name]["ranks"] else None
            for name, own in ranked.items()
        },
        "metrics": metrics,
        "headings": {one.metric: metric_words(one.metric)["label"] for one in result.anova},
        "classes": [plain.get(name, name) for name in result.classes],
        "summary": _ADVICE.sub("", result.summary),
        "warnings": [_ADVICE.sub("", line) for line in warnings],
        "metric_notes": [_ADVICE.sub("", line) for line in notes],
        "advice": list(filter(_ADVICE.search, [result.summary, *warnings, *notes])),
        "facts": {name: _facts(system) for name, system in systems.items()},
    }


def what_to_deploy(result: Result) -> dict[str, Any] | None:
    if not result.deployment and not any(result.deployment_tables()):
        return None
    view: dict[str, Any] = {"curves": [curve.model_dump() for curve in result.curves], "costs": []}
    if choice := result.deployment:
        view |= choice.model_dump() | {"sentence": _ADVICE.sub("", choice.sentence)}
        for name in choice.candidates:
            system = result.systems[name]
            cost = system.per_1000.model_dump() if system.per_1000 else {}
            view["costs"].append({"name": name} | system.metrics[choice.metric].model_dump() | cost)
    return view


def _ranked(result: Result, metric: str, higher: bool) -> list[str]:
    estimates = {name: system.metrics.get(metric) for name, system in result.systems.items()}
    values = {name: one.value for name, one in estimates.items() if one and one.value is not None}
    return sorted(values, key=values.__getitem__, reverse=higher)


def _in_numbers(matrix: Confusion, binary: bool) -> list[tuple[str, float, float, str]]:
    """A heading, so many of so many, and a remark."""
    right = [row[at] for at, row in enumerate(matrix.counts)]
    sizes = [round(sum(row) + lost) for row, lost in zip(matrix.counts, matrix.unreadable, strict=True)]

    def tile(heading: str, part: float, whole: float, rest: str) -> tuple[str, float, float, str]:
        return heading, part, whole, f"{round(whole - part, 1):,.10g} {rest}"

    if binary:
        return [
            tile("Positive items found", right[1], sizes[1], "missed"),
            tile("Negative items cleared", right[0], sizes[0], "not cleared"),
        ]
    worst = max(range(len(sizes)), key=lambda at: sizes[at] - right[at])
    tiles = [tile("Items answered correctly", sum(right), sum(sizes), "wrong")]
    if right[worst] < sizes[worst]:
        tiles.append(
            tile(f"Right on {matrix.classes[worst]}", right[worst], sizes[worst], "wrong, the most of any class")
        )
    return tiles


def _grouped(notes: Iterable[tuple[str, str]]) -> list[str]:
    """Each note once, after all the systems that it is about."""
    names: dict[str, list[str]] = {}
    for name, note in notes:
        names.setdefault(note, []).append(name)
    return [f"{', '.join(own)}: {note}" for note, own in names.items()]


def _facts(system: SystemResult) -> list[tuple[str, str]]:
    fitted = [
        ("fitted" if one.fold is None else f"fitted in fold {one.fold}", one.model_dump(exclude_none=True))
        for one in system.fitted
    ]
    facts = [*system.settings.items(), *((f"provenance: {k}", v) for k, v in system.provenance.items()), *fitted]
    return [(name, as_text(value)) for name, value in (*facts, ("system hash", system.hash)) if value not in ({}, [])]


def against_length(result: Result) -> list[dict[str, Any]]:
    """A point for each system of such a matrix. Its other settings name its line."""
    points = []
    for system in result.systems.values():
        matrix, estimate = system.about.matrix, system.metrics.get(result.metrics[0])
        levels = dict(system.about.levels)
        if system.about.asks_llm:  # An LLM's max_tokens is the length of its reply.
            levels = {"reply" if name == "max_tokens" else name: value for name, value in levels.items()}
        setting = next((name for name in _LENGTHS if levels.get(name, "").isdecimal()), None)
        if matrix and setting and estimate and estimate.value is not None:
            length = int(levels.pop(setting))
            line = ", ".join(levels.values()) or matrix
            point = {"panel": matrix, "unit": _LENGTHS[setting], "length": length, "line": line}
            points.append(point | estimate.model_dump(include={"value", "low", "high"}))
    return points


@dataclass(frozen=True)
class CostTable:
    heads: list[str]
    rows: dict[str, list[Cell]]
    remark: str


def cost_table(systems: Mapping[str, SystemResult], measures: Mapping[str, Measured]) -> CostTable:
    made_here = {name: system for name, system in systems.items() if system.about.role != "imported"}
    cells = {name: _cells(system.usage, system.seconds) for name, system in made_here.items()}
    cells |= {measure_name(name): _cells(taken.usage, None) for name, taken in measures.items() if taken.usage}
    heads = list(max(cells.values(), key=len, default=()))
    remarks = {
        "Requests, tokens and cost are those behind the answers, whenever they were made.": "Requests" in heads,
        "Requests a second are measured only in a run that takes none from the cache.": "Requests" in heads,
        "Time in this run includes fitting and leaves out whatever was cached, so it is not a model's speed.": heads,
        "Imported predictions were made elsewhere, at a cost and speed that are unknown.": made_here != systems,
    }
    rows = {name: [own.get(head, _NONE) for head in heads] for name, own in cells.items()}
    return CostTable(heads, rows, " ".join(remark for remark, applies in remarks.items() if applies))


def _cells(usage: Usage | None, seconds: float | None) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    if usage:
        counts = {
            "Requests": usage.requests,
            "From the cache": usage.cached,
            "Tokens in": usage.input_tokens,
            "Tokens out": usage.output_tokens,
        }
        cells = {head: (number, f"{number:,}") for head, number in counts.items()}
        cells["Cost (USD)"] = _dollars(usage.cost)
        cells["Per 1,000 requests (USD)"] = _dollars(usage.cost and 1000 * usage.cost / usage.requests)
        pace = usage.requests / seconds if seconds and not usage.cached else None
        cells["Requests a second"] = (pace, "not measured" if pace is None else f"{pace:,.2f}")
    return cells | {"Time in this run (s)": _NONE if seconds is None else (seconds, f"{seconds:,.1f}")}


def _dollars(amount: float | None) -> Cell:
    return amount, "unknown" if amount is None else f"{amount:.2g}" if 0 < amount < 0.1 else f"{amount:,.2f}"
