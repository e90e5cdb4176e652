"""The step-down maximum test (Westfall and Young 1993; Romano and Wolf 2005), for differences between systems.

Holm's correction allows for any dependence between the tests. Systems that read the same items are correlated, and
every difference shares its systems with others, so the largest of them is smaller than Holm's bound allows. This test
takes that correlation from draws that all systems share.
"""

from collections.abc import Sequence

import numpy as np

from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.exact import holm
from harness.stats.resample import Statistic, Units, moments

ALLOWANCE = 1.25
"""Widens each adjusted p-value. The test is exact only in large samples, and without this errs about 5% to 6% of the
time on a few hundred items."""
_DRAWS = 1000
_EFFORT = 10_000_000
"""Simulations times tests, up to which more simulations are made."""
_AT_ONCE = 256  # Tests.


def joint_errors(statistic: Statistic, systems: Sequence[Predictions]) -> Floats:
    """By system, simulated normal errors whose covariance is that of the statistic when the items are resampled."""
    units = Units.designs(systems[0], "default")[0]
    blocks = (drawn[:, units.of_item] * systems[0].stands_for for drawn in units.weights(_DRAWS, "default"))
    values = np.concatenate([[statistic(system, weights) for system in systems] for weights in blocks], axis=1)
    centred = np.where(np.isfinite(values), values - moments(values)[0][:, None], 0)
    root = np.linalg.qr(centred.T).R.T
    simulations = int(np.clip(2 * _EFFORT // len(systems) ** 2, 2000, 50_000))
    return np.asarray(root @ np.random.default_rng(0).standard_normal((root.shape[1], simulations)))


def step_down(p: Floats, first: Ints, second: Ints, errors: Floats) -> Floats:
    """Adjusted p-values for a family of two-sided tests, each of a `first` system against a `second`."""
    from scipy.special import ndtri

    # From the weakest test up, each is held against the largest error among itself and the weaker ones.
    order, adjusted, largest = np.argsort(-p, kind="stable"), np.empty(len(p)), np.zeros(errors.shape[1])
    for start in range(0, len(p), _AT_ONCE):
        tests = order[start : start + _AT_ONCE]
        gaps = errors[first[tests]] - errors[second[tests]]
        spread = np.sqrt(np.mean(gaps**2, axis=1, keepdims=True))
        sizes = np.abs(gaps) / np.where(spread > 1e-9, spread, np.inf)
        running = np.maximum(np.maximum.accumulate(sizes), largest)
        adjusted[tests], largest = np.mean(running >= -ndtri(p[tests, None] / 2), axis=1), running[-1]
    adjusted = np.maximum(ALLOWANCE * adjusted, p)
    adjusted[order[::-1]] = np.maximum.accumulate(adjusted[order[::-1]])
    return np.minimum(adjusted, holm(p.tolist()))  # Holm's bound needs no allowance.
