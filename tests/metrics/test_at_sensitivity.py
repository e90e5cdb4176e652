import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn.metrics import roc_curve

from harness.metrics import find_metric
from tests.support import answers, estimate, value


@pytest.mark.parametrize("percent", [50, 90, 99, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_is_the_best_point_of_the_roc_curve_that_reaches_the_sensitivity(percent, weighted):
    random = np.random.default_rng(percent)
    gold = random.integers(0, 2, 600)
    scores = np.round(norm.cdf(random.normal(2 * gold - 1)), 2)  # With many ties.
    weights = random.integers(1, 5, 600).astype(float) if weighted else None
    false, true, _ = roc_curve(gold, scores, sample_weight=weights, drop_intermediate=False)
    best = 1 - false[true >= percent / 100 - 1e-12].min()
    assert value(f"specificity@{percent}", answers(gold, scores=scores, weights=weights)) == approx(best)


def test_a_system_that_gives_every_item_one_score_clears_none():
    assert value("specificity@99", answers([0, 0, 1, 1], scores=[0.5] * 4)) == 0


def test_too_few_positives_give_no_lower_bound():
    found = estimate("specificity@99", answers([0] * 500 + [1] * 60, scores=[0.1] * 500 + [0.9] * 60))
    assert (found.value, found.low, found.note) == (1, 0, "a useful lower bound needs at least 368 positives.")


@pytest.mark.parametrize(("positives", "negatives", "percent"), [(400, 2000, 99), (1000, 60, 95), (100, 100, 95)])
def test_the_interval_covers_the_truth(positives, negatives, percent):
    random, gold = np.random.default_rng(0), np.repeat([1, 0], [positives, negatives])
    truth = norm.cdf(2.5 + norm.ppf(1 - percent / 100))
    found = [
        estimate(f"specificity@{percent}", answers(gold, scores=norm.cdf(random.normal(2.5 * gold) - 1)))
        for _ in range(200)
    ]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.93
    assert np.mean([one.high - one.low for one in found]) < 0.6


def test_a_share_in_place_of_a_percentage_is_refused():
    with pytest.raises(ValueError, match="for example, specificity@99"):
        find_metric("specificity@0.99")
