"""Estimates kept in the cache under a hash of all that they depend on, so that a rerun needs no resampling or scipy."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from pathlib import Path

import numpy as np

from harness.core.cache import Cache
from harness.core.files import digest, file_digest
from harness.core.result import Confusion, Estimate
from harness.core.version import __version__
from harness.metrics import METRICS
from harness.scoring.score import ScoredOutputs
from harness.stats.counts import confusion


def estimates(scored: ScoredOutputs, metrics: Sequence[str], cache: Cache, afresh: bool = False) -> dict[str, Estimate]:
    """With `afresh`, they are stored but never looked up."""
    if scored.gives != "label" or scored.outputs:  # The arrays do not hold all that these depend on.
        return {metric: scored.estimate(metric) for metric in metrics}
    found, new, basis = {}, [], _basis(scored)
    for metric in metrics:
        name = digest("estimate", basis, metric)
        stored = None if afresh else cache.get(name)
        found[metric] = Estimate(**stored) if stored else scored.estimate(metric)
        if not stored and re.split("[@/]", metric)[0] in METRICS.built_in:  # Another package's could change unseen.
            new.append((name, found[metric].model_dump()))
    cache.put("estimate", new)
    return found


def confusion_of(scored: ScoredOutputs, cache: Cache) -> Confusion:
    if stored := cache.get(name := digest("confusion", _basis(scored))):
        return Confusion(**stored)
    found = confusion(scored.answers, scored.gold.classes)
    cache.put("estimate", [(name, found.model_dump())])
    return found


def _basis(scored: ScoredOutputs) -> str:
    arrays = [getattr(scored.answers, field.name) for field in fields(scored.answers)]
    contents = [(np.shape(x), x is None or hashlib.sha256(np.asarray(x).tobytes()).hexdigest()) for x in arrays]
    return digest(_code(), scored.gold.method, scored.gold.classes, contents)


@lru_cache(maxsize=1)
def _code() -> str:
    """Of the code that makes estimates, so that no change to it is hidden by the cache."""
    package = Path(__file__).parent.parent
    files = [file for folder in ("metrics", "scoring", "stats") for file in sorted((package / folder).glob("*.py"))]
    return digest(__version__, np.__version__, *map(file_digest, files))
