import numpy as np
import pytest
from scipy.stats import ks_2samp

from harness.screen.watch import Drift


def drift(old, new):
    found = Drift(old)
    for part in np.array_split(new, 3):
        found.add(part)
    return found


@pytest.mark.parametrize("digits", [1, 9])
def test_the_distance_is_kolmogorov_and_smirnovs(digits):
    old, new = np.random.default_rng(0).random((2, 200)).round(digits)
    assert drift(old, new**2).gap == pytest.approx(-ks_2samp(old, new**2, method="asymp").statistic)


@pytest.mark.parametrize(("known", "new"), [(20, 3), (20, 5000), (500, 1), (500, 40), (2000, 5000)])
def test_like_scores_seldom_raise_it_at_any_size(known, new):
    rng = np.random.default_rng(0)
    assert np.mean([drift(rng.random(known), rng.random(new)).unlike for _ in range(300)]) <= 0.02


def test_a_trifle_is_no_warning_however_many_the_records_but_a_real_shift_is():
    rng = np.random.default_rng(0)
    assert not drift(rng.normal(size=2000), rng.normal(0.15, size=100_000)).unlike
    assert drift(rng.normal(size=500), rng.normal(1, size=50)).unlike
