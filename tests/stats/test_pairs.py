from itertools import combinations

import numpy as np
import pytest
from pytest import approx

from harness.metrics.scores import steps
from harness.scoring import score as scoring
from harness.scoring.score import Gold, Pairs, ScoredOutputs
from harness.stats import resample
from tests.support import answers


def systems(skills, items=120, classes=None, method="default", **design):
    rng = np.random.default_rng(1)
    gold, found = rng.integers(classes or 2, size=items), {}
    key = Gold([], [str(at) for at in range(classes or 2)], not classes, method)
    for at, skill in enumerate(skills):
        odds = np.exp(rng.normal(size=(items, classes or 2)) + skill * np.eye(classes or 2)[gold])
        scores = odds / odds.sum(axis=1, keepdims=True)
        found[f"s{at}"] = ScoredOutputs(
            key, answers(gold, None, scores if classes else scores[:, 1], classes, **design)
        )
    return found


@pytest.mark.parametrize(
    ("metric", "design"),
    [
        ("mcc", {"items": 30}),  # Here the pseudo-counts make much of the width.
        ("mcc", {"classes": 5}),
        ("mcc", {"method": "bootstrap"}),
        ("mcc", {"groups": np.arange(120) % 6}),
        ("f1", {"weights": np.arange(120) % 3 * 4 + 1.0}),
        ("auroc", {"folds": np.arange(120)[None] % 2}),
        ("wss@95", {}),
        ("brier", {}),
    ],
)
def test_shared_draws_give_each_pair_what_compare_gives_it(metric, design, monkeypatch):
    monkeypatch.setattr(resample, "_BLOCK", 100_000)
    marked = systems([0.5, 1.5, 1.6, 3, 9], **design)
    pairs = Pairs.of(marked, metric)
    for a, b in [(0, 3), (2, 1), (3, 4), (4, 0)]:
        shared, alone = pairs.pair(a, b), marked[f"s{a}"].minus(marked[f"s{b}"], metric)
        assert (shared.difference, shared.a, shared.b) == (alone.difference, alone.a, alone.b)
        assert (shared.low, shared.high) == approx((alone.low, alone.high), abs=0.08 * (alone.high - alone.low))
        assert shared.p == approx(alone.p, rel=0.3, abs=0.01)
    assert pairs.pair(0, 4).better == (None if metric == "wss@95" else "s4")  # Too few positives for that one.


def test_a_few_systems_get_the_very_numbers_of_compare():
    marked = systems([1, 2, 3])
    pairs = Pairs.of(marked, "mcc")
    for a, b in combinations(range(3), 2):
        for first, second in ((a, b), (b, a)):
            alone = marked[f"s{first}"].minus(marked[f"s{second}"], "mcc").model_dump()
            assert pairs.pair(first, second).model_dump(include=set(alone)) == approx(alone, abs=1e-4)


@pytest.mark.parametrize("method", ["default", "bootstrap"])
def test_a_correction_for_more_pairs_than_there_are_draws_still_tells_systems_apart(method):
    beats = Pairs.of(systems([-3, *[0.5] * 59, *[3] * 59, 30], items=300, method=method), "mcc").beats
    assert beats[60:, :60].all() and beats[-1, 0]
    assert not beats[1:60, 1:60].any() and not beats[:60, 60:].any()


def test_draws_that_are_all_equal_give_no_smaller_a_p_value_than_their_number_can_show():
    assert resample.p_values(np.full((1, 1000), 0.1), np.array([0.1])) == approx(0.002)


def test_a_pair_that_a_few_draws_would_decide_gets_the_draws_of_compare(monkeypatch):
    marked = systems([5, 3, 2, 1, 0])
    few = np.ones((4, 1000))
    few[0, :2] = -1
    monkeypatch.setattr(scoring, "shared_differences", lambda *_: [few, few[1:], few[2:], few[3:]])
    pairs = Pairs.of(marked, "mcc")
    assert pairs.pair(0, 1).p == marked["s0"].minus(marked["s1"], "mcc").p != 0.004
    assert pairs.pair(0, 2).p == 0.002


def test_a_system_without_the_metric_is_in_no_pair():
    marked = systems([1, 2, 3, 4, 5, 6])
    marked["s1"] = ScoredOutputs(marked["s1"].gold, answers(marked["s1"].answers.gold, marked["s1"].answers.gold))
    pairs = Pairs.of(marked, "auroc")
    assert [pairs.pair(0, b) is None for b in range(6)] == [True, True, False, False, False, False]


def test_intervals_of_many_rows_are_numpys_quantiles_of_the_defined_draws():
    draws = np.random.default_rng(0).normal(size=(40, 1000))
    for at, row in enumerate(draws):
        row[: 7 * at] = np.nan
    expected = np.nanquantile(draws, [0.125, 0.875], axis=1, method="inverted_cdf")
    assert np.array_equal(resample.intervals(draws, np.zeros(40), 0.75), expected)
    assert np.isnan(resample.percentiles(np.full(5, np.nan), 0)).all()


def test_only_negatives_with_no_positive_between_or_beside_them_share_a_step():
    scores, positive = np.array([0.9, 0.8, 0.7, 0.6, 0.6, 0.2, 0.1]), np.array([1, 0, 0, 1, 0, 0, 0])
    found = steps(np.arange(7), positive, scores, 7) @ np.ones(7)
    assert found.reshape(2, -1).tolist() == [[1, 0, 1, 0], [0, 2, 1, 2]]


@pytest.mark.parametrize("metric", ["mcc", "macro-f1", "precision"])
def test_with_many_classes_a_sample_of_the_pseudo_counts_gives_the_same_intervals(metric, monkeypatch):
    def bounds():
        a, b = systems([4, 3.5], items=100, classes=60).values()
        return [bound for found in (a.estimate(metric), a.minus(b, metric)) for bound in (found.low, found.high)]

    monkeypatch.setattr(resample, "_MOST_CELLS", 180)  # A twentieth of the cells, as with 200 classes.
    sampled = bounds()
    monkeypatch.setattr(resample, "_MOST_CELLS", 60**2)
    assert sampled == approx(bounds(), abs=0.012)


def test_the_pseudo_counts_do_not_grow_with_the_square_of_the_classes():
    many = answers(np.arange(200), np.arange(200), None, 200)
    assert resample.with_pseudo_counts([many])[1] < 200**2 / 10
