"""Tango's (1998) score interval for the difference between two proportions measured on the same items."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri


def _excess(only_a: Any, only_b: Any, n: float, difference: float, z: float) -> tuple[Any, Any]:
    """How far the counts lie above a supposed difference, and how far chance allows."""
    w = (2 * n - only_a + only_b) * difference - only_a - only_b
    q = (np.sqrt(np.maximum(w**2 + 8 * n * only_b * difference * (1 - difference), 0)) - w) / (4 * n)
    return only_a - only_b - n * difference, z * np.sqrt(np.maximum(n * (2 * q + difference * (1 - difference)), 0))


def tango(only_a: float, only_b: float, n: float, level: float = 0.95) -> tuple[float, float]:
    """For A minus B, from the items that only A and that only B got right."""
    z = -float(ndtri((1 - level) / 2))

    def end(outside: float) -> float:
        inside = (only_a - only_b) / n
        for _ in range(60):
            middle = (inside + outside) / 2
            excess, allowed = _excess(only_a, only_b, n, middle, z)
            inside, outside = (middle, outside) if abs(excess) <= allowed else (inside, middle)
        return inside

    return end(-1.0), end(1.0)


def paired_chances(
    only_a: float, only_b: float, margin: float, sizes: Sequence[int], alphas: Sequence[float], runs: int = 100_000
) -> tuple[float, float]:
    """Given the chance that only A, and that only B, is right on an item: the share of seeded simulated audits
    in which some look's interval lies above −margin, and the share in which one lies inside ±margin."""
    steps = np.diff([0, *sizes])
    cells = [only_a, only_b, max(0.0, 1 - only_a - only_b)]
    counts = np.random.default_rng(0).multinomial(steps, cells, (runs, len(steps))).cumsum(axis=1)
    passed, equivalent, failed = np.zeros((3, runs), dtype=bool)
    for look, (n, alpha) in enumerate(zip(sizes, alphas, strict=True)):
        a, b, z = counts[:, look, 0], counts[:, look, 1], -float(ndtri(alpha / 2))
        (above, allowed), (below, allowed_below) = _excess(a, b, n, -margin, z), _excess(a, b, n, margin, z)
        passed |= ~failed & (above > allowed)
        equivalent |= ~failed & (above > allowed) & (-below > allowed_below)
        failed |= -above > allowed
    return float(passed.mean()), float(equivalent.mean())
