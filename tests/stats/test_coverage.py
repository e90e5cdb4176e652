"""How often an interval holds the true value."""

import numpy as np
import pytest
from scipy.stats import binom

from harness.metrics import find_metric
from harness.stats.answers import Predictions

CLASSES, ITEMS = 14, 280


@pytest.mark.parametrize("name", ["mcc", "kappa", "macro-f1", "balanced-accuracy"])
def test_with_many_classes_the_interval_of_a_strong_system_holds_its_true_score(name):
    metric, gold = find_metric(name), np.arange(ITEMS) % CLASSES
    intervals = []
    for errors in range(22):
        labels = np.where(np.arange(ITEMS) < errors, (gold + 1) % CLASSES, gold)
        intervals.append(metric.estimate(metric.prepare(Predictions(CLASSES, False, gold, labels[None], None), [])))

    def coverage(rate):
        truth = 1 - rate * (CLASSES / (CLASSES - 1) if name in ("mcc", "kappa") else 1)
        return sum(
            binom.pmf(errors, ITEMS, rate) for errors, one in enumerate(intervals) if one.low <= truth <= one.high
        )

    assert np.mean([coverage(rate) for rate in np.linspace(0.005, 0.03, 50)]) == pytest.approx(0.95, abs=0.01)


def test_with_many_small_classes_the_interval_of_macro_f1_holds_its_true_score():
    rng, metric, items, wrong = np.random.default_rng(0), find_metric("macro-f1"), 150, 0.2
    held = []
    for _ in range(200):
        gold = rng.integers(CLASSES, size=items)
        labels = (gold + (rng.random(items) < wrong) * rng.integers(1, CLASSES, items)) % CLASSES
        found = metric.estimate(metric.prepare(Predictions(CLASSES, False, gold, labels[None], None), []))
        held.append(found.low <= 1 - wrong <= found.high)

    assert np.mean(held) == pytest.approx(0.95, abs=0.04)
