"""Scores within each value of the columns that a card names as slices."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from harness.core.cache import Cache
from harness.core.errors import count
from harness.core.labels import POSITIVE
from harness.core.result import Result
from harness.metrics import find_metric
from harness.metrics.labels import Proportion
from harness.report.documents import Items
from harness.scoring.estimates import estimates
from harness.scoring.score import ScoredOutputs
from harness.stats.answers import Ints

MOST = 12
"""Values of one column that get a row each."""
RANGES = 4
MISSING = "(missing)"
_NUMBER = re.compile(r"[+-]?(\d{1,15}(\.\d{0,20})?|\.\d{1,20})([eE][+-]?\d\d?)?")
_NO_NUMBER = re.compile(r"#?n/?a|<na>|nan|nr|null|none|missing|unknown|[-–.?]", re.IGNORECASE)
_COUNTED = {
    (1, 1, 0, 0): "positive",
    (0, 0, 1, 1): "negative",
    (1, 0, 1, 0): "called positive",
    (0, 1, 0, 1): "called negative",
}
"""A proportion's denominator, by which it counts of a true positive, a miss, a false alarm and a true negative."""


def slice_scores(result: Result, items: Items, scored: Mapping[str, ScoredOutputs]) -> list[dict[str, Any]]:
    """For each column: its parts, the part of each item, and estimates by system, part and metric."""
    by_id = sorted(range(len(items.rows)), key=lambda at: items.rows[at].id)  # The order of the answer key.
    columns = []
    with closing(Cache()) as cache:
        for column, values in items.slices.items():
            names, part = divide(values)
            members = [np.flatnonzero(part[by_id] == at) for at in range(len(names))]
            scores = {name: [_scores(one.take(own), result, cache) for own in members] for name, one in scored.items()}
            sizes = [len(own) for own in members]
            found = {"column": column, "names": names, "sizes": sizes, "part": part.tolist(), "scores": scores}
            if result.positive:
                positive = np.array([item.gold == POSITIVE for item in items.gold.items])
                found["positives"] = [int(positive[own].sum()) for own in members]
            columns.append(found)
    return columns


def _scores(part: ScoredOutputs, result: Result, cache: Cache) -> dict[str, Any]:
    found = estimates(part, list(filter(part.fits, result.metrics)), cache)
    return {metric: estimate.model_dump() | {"basis": _basis(part, metric)} for metric, estimate in found.items()}


def _basis(part: ScoredOutputs, name: str) -> tuple[float, str]:
    """How many items a score rests on, and of what kind: a proportion's denominator, or else the rarer class."""
    metric, answers = find_metric(name), part.prepared(name)
    if answers is None or part.gives != "label" or not answers.binary:
        return len(part.gold.items), ""
    if isinstance(metric, Proportion):
        kind = _COUNTED.get(tuple(metric.among(np.array([1, 1, 0, 0]), np.array([1, 0, 1, 0]))), "")
        return float(metric.among(answers.gold, answers.labels).sum(axis=-1).mean()), kind
    return min((int((answers.gold == 1).sum()), "positive"), (int((answers.gold == 0).sum()), "negative"))


def divide(values: Sequence[str]) -> tuple[list[str], Ints]:
    """The parts' names, and each item's part. Many numbers fall into ranges; many words share one part for the rare."""
    sizes = Counter(value.strip() for value in values)
    numbers = sorted(filter(_NUMBER.fullmatch, sizes), key=float)
    words = sizes.keys() - {"", *numbers}
    missing = set(filter(_NO_NUMBER.fullmatch, words))
    if len(numbers) <= len(words - missing):  # Among words, NA may be North America.
        numbers, words, missing = [], sizes.keys() - {""}, set()
    common = sorted(words - missing, key=lambda value: (-sizes[value], value))
    parts = _ranges(numbers, sizes) if len(numbers) > MOST else [(value, [value]) for value in numbers]
    parts += [(value, [value]) for value in common[:MOST]]
    if rare := common[MOST:]:
        parts.append((f"({count(len(rare), 'other value')})", rare))
    if missing := missing | (sizes.keys() & {""}):
        parts.append((MISSING, list(missing)))
    part = {value: at for at, (_, own) in enumerate(parts) for value in own}
    return [name for name, _ in parts], np.array([part[value.strip()] for value in values])


def _ranges(rising: Sequence[str], sizes: Mapping[str, int]) -> list[tuple[str, list[str]]]:
    """Ranges that hold about equally many items."""
    numbers = [float(value) for value in rising]
    edges = np.quantile(np.repeat(numbers, [sizes[value] for value in rising]), np.arange(1, RANGES) / RANGES)
    ranges: dict[int, list[str]] = {}
    for value, at in zip(rising, np.searchsorted(edges, numbers), strict=True):
        ranges.setdefault(int(at), []).append(value)
    return [(own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}", own) for own in ranges.values()]
