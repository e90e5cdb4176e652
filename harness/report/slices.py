"""Scores within each value of the columns that a card names as slices."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.cache import Cache
from harness.core.errors import count
from harness.core.files import digest, file_digest
from harness.core.result import Result
from harness.core.version import __version__
from harness.metrics import METRICS
from harness.report.documents import Items
from harness.runner.scoring import Marked
from harness.stats.answers import Ints

MOST = 12
"""Values of one column that get a row each."""
RANGES = 4
BLANK = "(blank)"
_NUMBER = re.compile(r"[+-]?\d{1,15}(\.\d{1,20})?")


def slice_scores(result: Result, items: Items, marked: Mapping[str, Marked]) -> list[dict[str, Any]]:
    """For each column: its parts, the part of each item, and estimates by system, part and metric."""
    if not items.slices:
        return []
    by_id = sorted(range(len(items.gold)), key=lambda at: items.gold[at].id)  # The order of the answer key.
    columns = []
    with closing(Cache()) as cache:
        for column, values in items.slices.items():
            names, part = divide(values)
            members = [np.flatnonzero(part[by_id] == at) for at in range(len(names))]
            scores = {
                name: [_estimates(one.take(own), [m for m in result.metrics if one.fits(m)], cache) for own in members]
                for name, one in marked.items()
            }
            sizes = [len(own) for own in members]
            columns.append({"column": column, "names": names, "sizes": sizes, "part": part.tolist(), "scores": scores})
    return columns


def divide(values: Sequence[str]) -> tuple[list[str], Ints]:
    """The parts' names, and each item's part. Many numbers fall into ranges; many words share one part for the rare."""
    sizes = Counter(value.strip() for value in values)
    filled = [value for value in sizes if value]
    parts: list[tuple[str, list[str]]]
    if filled and all(map(_NUMBER.fullmatch, filled)):
        filled.sort(key=float)
        parts = _ranges(filled, sizes) if len(filled) > MOST else [(value, [value]) for value in filled]
    else:
        filled.sort(key=lambda value: (-sizes[value], value))
        parts = [(value, [value]) for value in filled[:MOST]]
        parts += [(f"({count(len(filled) - MOST, 'other value')})", filled[MOST:])] if filled[MOST:] else []
    parts += [(BLANK, [""])] if "" in sizes else []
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


def _estimates(marked: Marked, metrics: Sequence[str], cache: Cache) -> dict[str, Any]:
    """Resampling is most of a report's work, so each estimate is kept under a hash of all that it depends on."""
    if marked.gives != "label":
        return {metric: marked.estimate(metric).model_dump() for metric in metrics}
    key, arrays = marked.key, [getattr(marked.answers, field.name) for field in fields(marked.answers)]
    contents = [(np.shape(x), x is None or hashlib.sha256(np.asarray(x).tobytes()).hexdigest()) for x in arrays]
    estimates = {}
    for metric in metrics:
        name = digest("estimate", _code(), metric, key.method, key.classes, contents)
        if (estimate := cache.get(name)) is None:
            estimate = marked.estimate(metric).model_dump()
            if re.split("[@/]", metric)[0] in METRICS.built_in:  # Another package's code could change unseen.
                cache.put("estimate", [(name, estimate)])
        estimates[metric] = estimate
    return estimates


@lru_cache(maxsize=1)
def _code() -> str:
    """Of the code that makes estimates, so that no change to it is hidden by the cache."""
    package = Path(__file__).parent.parent
    files = [file for folder in ("metrics", "stats") for file in sorted((package / folder).glob("*.py"))]
    return digest(__version__, np.__version__, *map(file_digest, files))
