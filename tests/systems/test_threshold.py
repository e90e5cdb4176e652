import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import matthews_corrcoef

from harness.core.errors import InputError
from harness.core.items import Item, Labelled, Output
from harness.systems.settings.threshold import Threshold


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


def validation(positives, negatives, groups=None):
    """Outputs with these scores, where None is an unreadable answer, and their items."""
    golds = ["true"] * len(positives) + ["false"] * len(negatives)
    examples = [Labelled(Item(str(at), "", {}), gold, groups and str(at % groups)) for at, gold in enumerate(golds)]
    scores = enumerate([*positives, *negatives])
    return [Output(str(at), "refused" if score is None else "ok", score=score) for at, score in scores], examples


def tuned(rule, *given):
    threshold = rule.tune(*given)
    return threshold, rule.facts(threshold, *given)


def test_the_bound_without_a_miss_is_the_nth_root():
    _, facts = tuned(Threshold(sensitivity=0.99), *validation(np.linspace(0.5, 1, 44), [0.1]))
    assert facts["sensitivity_lower_bound"] == approx(0.05 ** (1 / 44))
    bound, few = Threshold(sensitivity=0.99).notices([facts])
    assert "at least 0.934 with 95% confidence" in bound
    assert "44 validation positives" in few
    assert "299 or more" in few


@pytest.mark.parametrize(("positives", "missed"), [(299, 0), (472, 0), (473, 1), (628, 2)])
def test_confidence_allows_the_misses_of_the_tolerance_tables(positives, missed):
    scores = np.linspace(0.2, 1, positives)
    threshold, facts = tuned(Threshold(sensitivity=0.99, confidence=0.95), *validation(scores, [0.1]))
    assert (scores < threshold).sum() == missed
    assert facts["sensitivity_lower_bound"] >= 0.99


def test_too_few_positives_for_the_confidence_is_an_error_that_says_how_many():
    rule = Threshold(sensitivity=0.99, confidence=0.95)
    with pytest.raises(InputError, match=r"299 .*298\b.*0\.989 "):
        rule.tune(*validation([0.9] * 298, [0.1]))
    with pytest.raises(InputError, match="there are 30, counting each group once"):
        rule.tune(*validation([0.9] * 400, [0.1], groups=30))
    with pytest.raises(InputError, match=r"1 of the 300 .*unreadable"):
        rule.tune(*validation([0.9] * 299 + [None], [0.1]))


def test_repeats_do_not_narrow_the_bound():
    outputs, examples = validation(np.linspace(0.5, 1, 20), [0.1])
    rule = Threshold(sensitivity=0.9)
    assert tuned(rule, outputs * 5, examples) == tuned(rule, outputs, examples)


@pytest.mark.parametrize("rule", [{"confidence": 0.9, "specificity": 0.9}, {"confidence": 0.9, "sensitivity": 1}])
def test_confidence_needs_a_sensitivity_below_one(rule):
    with pytest.raises(ValueError, match="sensitivity"):
        Threshold(**rule)


@pytest.mark.parametrize(
    "rule", [{"sensitivity": 0.9}, {"sensitivity": 0.9, "confidence": 0.9}, {"maximise": "mcc"}], ids=str
)
def test_the_bound_holds_as_often_as_it_says(rule):
    rng, rule, held = np.random.default_rng(0), Threshold(**rule), []
    for _ in range(600):  # Uniform scores, so that the true sensitivity is 1 − threshold.
        threshold, facts = tuned(rule, *validation(rng.random(50), rng.random(50) * 0.6))
        held.append(1 - threshold >= facts["sensitivity_lower_bound"])
    assert np.mean(held) >= facts["confidence"] - 0.02


def test_the_bound_of_a_sweeps_winner_allows_for_its_luck():
    rule, given = Threshold(sensitivity=0.99), validation(np.linspace(0.5, 1, 44), [0.1])
    threshold, facts = tuned(rule.among(5), *given)
    assert (threshold, facts["confidence"]) == (rule.tune(*given), 0.95)
    assert facts["sensitivity_lower_bound"] == approx(0.01 ** (1 / 44))
    assert "459 or more when they also choose among 5 trials" in list(rule.notices([facts]))[-1]
