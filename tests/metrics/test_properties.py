import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sk

from harness.metrics import find_metric
from harness.stats.counts import confusion
from tests.support import OF_LABELS, answers, difference, estimate, from_counts, prepared, value

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
INFINITE_IF_PERFECT = ("positive-lr", "calibration-slope")
seeds = st.integers(0, 2**32)


def sample(seed, classes=2, n=None):
    """Gold with every class, labels, and scores that are often tied."""
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(classes + 2, 80))
    gold = np.concatenate([np.arange(classes), rng.integers(0, classes, n - classes)])
    scores = rng.integers(1, rng.choice([3, 1000]), (n, classes)) * (1 + np.eye(classes)[gold])
    return gold, np.where(rng.random(n) < 0.5, gold, rng.integers(0, classes, n)), scores / scores.sum(1, keepdims=True)


@given(seeds)
def test_binary_metrics_agree_with_scikit_learn_under_any_weights(seed):
    gold, said, scores = sample(seed)
    said[0], score = 1, scores[:, 1]
    weights = np.random.default_rng(seed).integers(1, 4, len(gold)).astype(float)
    by = {"sample_weight": weights}
    expected = {
        "mcc": sk.matthews_corrcoef(gold, said, **by),
        "sensitivity": sk.recall_score(gold, said, **by),
        "specificity": sk.recall_score(gold, said, pos_label=0, **by),
        "accuracy": sk.accuracy_score(gold, said, **by),
        "precision": sk.precision_score(gold, said, **by),
        "f1": sk.f1_score(gold, said, **by),
        "macro-f1": sk.f1_score(gold, said, average="macro", **by),
        "auroc": sk.roc_auc_score(gold, score, **by),
        "average-precision": sk.average_precision_score(gold, score, **by),
        "brier": sk.brier_score_loss(gold, score, **by),
    }
    found = {
        name: find_metric(name).score(prepared(name, answers(gold, said, score)), weights[None])[0] for name in expected
    }
    assert found == approx(expected, abs=1e-9)


@given(seeds, st.integers(3, 7))
def test_multi_class_metrics_agree_with_scikit_learn(seed, classes):
    gold, said, scores = sample(seed, classes)
    cells = sk.multilabel_confusion_matrix(gold, said)
    expected = {
        "mcc": sk.matthews_corrcoef(gold, said),
        "accuracy": sk.accuracy_score(gold, said),
        "sensitivity": sk.recall_score(gold, said, average="macro"),
        "specificity": np.mean(cells[:, 0, 0] / cells[:, 0].sum(axis=1)),
        "precision": sk.precision_score(gold, said, average="macro", zero_division=0),
        "macro-f1": sk.f1_score(gold, said, average="macro"),
        "auroc": sk.roc_auc_score(gold, scores, multi_class="ovr"),
        "average-precision": sk.average_precision_score(np.eye(classes)[gold], scores),
        "brier": sk.brier_score_loss(gold, scores),
        "sensitivity/1": sk.recall_score(gold == 1, said == 1),
        "auroc/2": sk.roc_auc_score(gold == 2, scores[:, 2]),
    }
    given_answers = answers(gold, said, scores, classes)
    assert {name: value(name, given_answers) for name in expected} == approx(expected, abs=1e-9)
    assert confusion(given_answers, list("abcdefg")[:classes]).counts == sk.confusion_matrix(gold, said).tolist()


@given(seeds)
def test_wss_with_ties_is_the_mean_over_orders_of_reading(seed):
    from itertools import permutations

    rng = np.random.default_rng(seed)
    gold, scores = np.array([1, 0, *rng.integers(0, 2, 4)]), rng.integers(0, 3, 6) / 2
    needed = int(np.ceil(0.75 * gold.sum()))
    orders = (sorted(order, key=lambda at: -scores[at]) for order in permutations(range(6)))
    read = [np.searchsorted(gold[order].cumsum(), needed) + 1 for order in orders]
    found = estimate("wss@75", answers(gold, scores=scores))
    assert (found.value, found.worst_case) == approx((0.75 - np.mean(read) / 6, 0.75 - max(read) / 6))


@given(seeds, st.integers(2, 6))
def test_refusing_never_raises_mcc(seed, classes):
    gold, said, _ = sample(seed, classes, n=60)
    refused = np.where(np.random.default_rng(seed).random(60) < 0.3, -1, said)
    kind = None if classes == 2 else classes
    assert value("mcc", answers(gold, refused, classes=kind)) <= value("mcc", answers(gold, said, classes=kind)) + 1e-12
    assert value("accuracy", answers(gold, refused, classes=kind)) == approx(np.mean(gold == refused))


def test_an_unreadable_answer_takes_the_worst_score():
    given_answers = answers([1, 1, 0, 0], [1, -1, 0, -1], [0.9, 0.9, 0.1, 0.1])
    assert value("auroc", given_answers) == 0.25
    assert value("brier", given_answers) == approx((0.01 + 1 + 0.01 + 1) / 4)


def test_scores_are_ranked_within_each_fold_and_labels_are_pooled():
    given_answers = answers([1, 0, 1, 0], scores=[0.2, 0.1, 0.9, 0.8], folds=np.array([[0, 0, 1, 1]]))
    assert (value("auroc", given_answers), value("accuracy", given_answers)) == (1, 0.5)


def test_repeats_are_averaged_and_identical_ones_add_no_certainty():
    gold, said, _ = sample(1, n=200)
    once, five = estimate("mcc", answers(gold, said)), estimate("mcc", answers(gold, [said] * 5))
    assert (five.low, five.high) == approx((once.low, once.high))
    assert value("mcc", answers(gold, [said, gold])) == approx((once.value + 1) / 2)


@pytest.mark.parametrize("name", ["mcc", "accuracy", "auroc"])
def test_copies_within_a_group_add_no_certainty(name):
    gold, said, scores = sample(2, n=100)
    once = estimate(name, answers(gold, said, scores[:, 1]))
    copies = [np.repeat(part, 10) for part in (gold, said, scores[:, 1])]
    grouped = estimate(name, answers(*copies, groups=np.repeat(np.arange(100), 10)))
    assert grouped.high - grouped.low == approx(once.high - once.low, rel=0.25)


@pytest.mark.parametrize("name", [name for name in OF_LABELS if name not in INFINITE_IF_PERFECT])
def test_a_perfect_score_on_few_items_is_still_uncertain(name):
    found = estimate(name, answers([0, 1] * 6, scores=[0.0, 1.0] * 6))
    assert found.low <= found.value <= found.high
    assert found.high - found.low > 0.05


@pytest.mark.parametrize("name", OF_LABELS)
def test_differences_mirror_and_ignore_the_order_of_items(name):
    gold, said, scores = sample(3, n=120)
    a, b = answers(gold, said, scores[:, 1]), answers(gold, np.roll(said, 1), np.roll(scores[:, 1], 1))
    forward, backward = difference(name, a, b), difference(name, b, a)
    assert (forward.difference, forward.low, forward.p) == approx(
        (-backward.difference, -backward.high, backward.p), abs=2e-3
    )
    order = np.random.default_rng(0).permutation(120)
    shuffled = estimate(name, a.take(order))
    assert (shuffled.low, shuffled.high) == approx((estimate(name, a).low, estimate(name, a).high))
    assert difference(name, a, a).p == 1


def test_what_cannot_be_computed_is_none_with_a_reason():
    for name, given_answers, reason in [
        ("mcc", from_counts(5, 0, 5, 0), "one label"),
        ("precision", from_counts(0, 0, 5, 5), "nothing was called positive"),
        ("nnr", from_counts(0, 2, 5, 5), "no positive was found"),
        ("auroc", from_counts(5, 1, 1, 5), "without scores"),
    ]:
        found = estimate(name, given_answers)
        assert (found.value, found.low, found.high) == (None, None, None)
        assert reason in found.note


def test_the_bounds_on_wss_count_a_group_of_copies_once():
    gold, scores = np.repeat(np.arange(40) % 2, 20), np.repeat(np.linspace(0, 0.5, 40) + np.arange(40) % 2 / 3, 20)
    found = estimate("wss@95", answers(gold, scores=scores, groups=np.repeat(np.arange(40), 20)))
    assert (found.low, "72 positives, from different groups" in found.note) == (approx(-0.05), True)
