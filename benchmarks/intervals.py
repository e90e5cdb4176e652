"""How often the 95% intervals hold the true value, and how often two equal systems are told apart.

python benchmarks/intervals.py [RUNS] [SETTING...]
"""

import sys
from functools import partial

import numpy as np
from scipy.special import expit

from harness.metrics import find_metric
from harness.stats import resample
from harness.stats.answers import Predictions

METRICS = ["mcc", "f1", "wss", "auroc", "average-precision", "brier", "wss@95"]
UNEVEN = np.array([49, 20, 16, 12, 10, 8, 8, 6, 6, 5] + [4] * 10 + [2] * 40 + [1] * 40)
SETTINGS = {
    # items, prevalence, distance between the classes' scores, group sizes
    "50 items, 42% positive": (50, 0.42, 1.5, None),
    "300 items, 8% positive, strong model": (300, 0.08, 3.0, None),
    "300 items in 100 uneven groups": (300, 0.5, 1.0, UNEVEN),
    "300 items in 15 groups": (300, 0.5, 1.0, np.full(15, 20)),
}
CLASS_METRICS = ["mcc", "macro-f1", "balanced-accuracy"]
CLASS_SETTINGS = {
    # items, each class's relative size, share of wrong answers
    "100 items in 3 classes, 10% wrong": (100, np.ones(3), 0.1),
    "300 items in 14 classes, 1% wrong": (300, np.ones(14), 0.01),
    "150 items in 14 classes, 20% wrong": (150, np.ones(14), 0.2),
    "500 items in 14 uneven classes, 20% wrong": (500, 1 / np.arange(1, 15), 0.2),
}


def simulate(n, prevalence, distance, sizes, rng, times):
    """Two equally good systems whose errors are correlated. Groups differ in prevalence and in difficulty."""
    n, sizes = n * times, None if sizes is None else np.tile(sizes, times)
    groups = None if sizes is None else np.repeat(np.arange(len(sizes)), sizes)

    def by_group(spread):
        return 0 if groups is None else rng.normal(0, spread, len(sizes))[groups]

    gold = (rng.random(n) < expit(np.log(prevalence / (1 - prevalence)) + by_group(0.7))).astype(int)
    shared, systems = rng.normal(size=n), []
    for _ in range(2):
        scores = expit((distance + by_group(0.5)) * (gold - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=n))
        both = np.stack([1 - scores, scores], axis=-1)[None]
        systems.append(Predictions(2, True, gold, (scores >= 0.5).astype(int)[None], both, groups=groups))
    return systems


def simulate_classes(n, sizes, wrong, rng, times):
    """Two equally good systems whose errors are independent, and fall on any other class."""
    classes, n = len(sizes), n * times
    gold = rng.choice(classes, n, p=sizes / sizes.sum())
    shifts = (rng.random((2, n)) < wrong) * rng.integers(1, classes, (2, n))
    return [Predictions(classes, False, gold, labels[None], None) for labels in (gold + shifts) % classes]


def measure(name, systems, runs):
    rng, metric = np.random.default_rng(0), find_metric(name)
    truth, held, apart = metric.value(metric.prepare(systems(rng, 2000)[0], [])), [], []
    for _ in range(runs):
        a, b = (metric.prepare(system, []) for system in systems(rng, 1))
        found = metric.estimate(a)
        held.append(found.low <= truth <= found.high)
        apart.append(metric.compare(a, b).p < 0.05)
    return f"{np.mean(held):.0%} / {np.mean(apart):.0%}"


if __name__ == "__main__":
    resample._BLOCK = 100_000  # Fewer draws on small tables, and never under the product's least.
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    for metrics, settings, make in ((METRICS, SETTINGS, simulate), (CLASS_METRICS, CLASS_SETTINGS, simulate_classes)):
        print(f"\n| Test set | {' | '.join(metrics)} |\n|---|{'---|' * len(metrics)}")
        for label, setting in settings.items():
            if len(sys.argv) < 3 or any(part in label for part in sys.argv[2:]):
                cells = (measure(name, partial(make, *setting), runs) for name in metrics)
                print(f"| {label} | {' | '.join(cells)} |", flush=True)
