import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import matthews_corrcoef

from harness.systems.threshold import Threshold


@given(st.integers(0, 2**32), st.sampled_from([0.55, 0.9, 1.0]))
def test_a_fitted_threshold_is_the_best_that_meets_its_rule(seed, target):
    rng = np.random.default_rng(seed)
    positive = np.array([True, False, *(rng.random(40) < 0.4)])
    scores = rng.integers(0, 8, 42) / 10 + 0.2 * positive
    cuts = [scores >= cut for cut in [*np.unique(scores), 2]]

    def rates(called):
        return called[positive].mean(), (~called[~positive]).mean()

    found = rates(scores >= Threshold(sensitivity=target).fit(scores, positive))
    assert found[0] >= target
    assert found[1] == max(rates(called)[1] for called in cuts if rates(called)[0] >= target)
    found = rates(scores >= Threshold(specificity=target).fit(scores, positive))
    assert found[1] >= target
    assert found[0] == max(rates(called)[0] for called in cuts if rates(called)[1] >= target)
    best = scores >= Threshold(maximise="mcc").fit(scores, positive)
    assert matthews_corrcoef(positive, best) == approx(max(np.nan_to_num(phi(positive, called)) for called in cuts))


def phi(a, b):
    return np.corrcoef(a, b)[0, 1] if b.any() and not b.all() else 0
