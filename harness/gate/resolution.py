"""The smallest margin that a test set can resolve, known before any system has run."""

from dataclasses import replace
from math import ceil, isfinite
from statistics import NormalDist

import numpy as np

from harness.card.gate import MARGIN
from harness.data.dataset import Dataset
from harness.gate.rule import ALPHA, Paired
from harness.metrics import find_metric
from harness.stats.answers import Answers

RIGHT, CHURN = 0.8, 0.1
"""The system that is assumed: the share of each class that it gets right, and of answers that flip by chance."""
POWER = 0.8
ENOUGH = 200
"""Items in the rarer class."""
_POPULATION = 20_000  # The items are copied up to this many, so that a small class can hold those shares.


def resolvable_margin(data: Dataset, metric: str = "mcc") -> float | None:
    """The smallest margin at which a harmless change passes about 80% of the time, if items are independent.

    None for a metric that needs scores, or is undefined on these items; and for weighted items.
    """
    classes, copies, found = data.task.classes, ceil(_POPULATION / len(data.test)), find_metric(metric)
    labels = np.sort([classes.index(example.gold) for example in data.test])
    if labels[0] == labels[-1] or data.heaviest != 1:
        return None
    gold, rng = np.repeat(labels, copies), np.random.default_rng(0)
    wrong, place = np.zeros_like(gold), np.zeros(len(gold))
    for label in np.unique(labels):
        own = gold == label
        wrong[own], place[own] = rng.choice(labels[labels != label], own.sum()), np.linspace(0, 1, own.sum())
    sides = (
        Answers(len(classes), data.task.binary, gold, np.where(right, gold, wrong)[None])
        for right in (place < RIGHT, (place >= CHURN / 2) & (place < RIGHT + CHURN / 2))
    )
    pair = Paired(replace(found, smoothing=found.smoothing * copies), *(found.prepare(s, classes) for s in sides))
    if None in pair.values:
        return None
    low, high = pair.bounds(ALPHA, ALPHA)
    z = NormalDist().inv_cdf
    margin = (high - low) / 2 * copies**0.5 * (1 + z(POWER) / z(1 - ALPHA))
    return margin if isfinite(margin) else None


def resolution_note(data: Dataset, metric: str = "mcc", margin: float = MARGIN) -> str | None:
    """`resolvable_margin` in words, with advice if it is wider than the gate's margin."""
    if (found := resolvable_margin(data, metric)) is None:
        return None
    note = (
        f"On {metric}, these test items can resolve a margin of about {found:.2g} "
        f"(for a system that is {RIGHT:.0%} right, and a change that flips {CHURN:.0%} of its answers)."
    )
    if found > margin:
        note += (
            f" At {margin:g}, `harness check` will often be inconclusive. "
            f"Add items, above all of the rarer class, which should have {ENOUGH} or more."
        )
    return note
