from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binom

from harness.audit.looks import Case, accuracy, take_looks
from harness.audit.plan import Design, Plan
from harness.stats.exact import bounded_mean, clopper_pearson, kappa
from harness.stats.sequential import agreement_chances, paired_chances, tango, verdict
from tests.support import REFERENCE, answers, estimate

AUDIT = REFERENCE["audit"]
SEQUENTIAL, DESIGN = AUDIT["sequential"], Design()


def plan_of(design, audited=None):
    return Plan(mode="audit", question="?", labels=["a", "b"], design=design, audited=audited)


def test_the_looks_are_those_of_the_reference():
    assert DESIGN.sizes == SEQUENTIAL["cumulative_n"]
    assert DESIGN.alphas == approx([SEQUENTIAL["alpha_interim"]] * 11 + [SEQUENTIAL["alpha_final"]])


@pytest.mark.parametrize("case", SEQUENTIAL["cases"], ids=lambda case: f"{case['agree']}/{case['n']}")
def test_the_sequential_examples_are_reproduced(case):
    # Errors come early enough that no earlier look passes, and evenly enough that none fails.
    wrong = set(np.linspace(0, case["n"] // 2, case["n"] - case["agree"], dtype=int))
    cases = [Case(at, "b" if at in wrong else "a", "a", "a") for at in range(case["n"])]
    last = take_looks(plan_of(Design(reading="agreement")), cases)[-1]
    if case["look"] == 12:  # Any audit that gets this far with 30 errors has passed already.
        assert last.verdict == "pass"
        low, high = clopper_pearson(case["agree"], case["n"], 1 - DESIGN.alphas[-1])
        assert ([low, high], verdict(low, high, DESIGN.threshold)) == (approx(case["interval"], abs=1e-6), "pass")
    else:
        assert (last.look, last.verdict) == (case["look"], case["verdict"])
        assert [last.low, last.high] == approx(case["interval"], abs=1e-6)


@pytest.mark.parametrize("case", AUDIT["tango"]["cases"], ids=lambda case: f"{case['b']}-{case['c']}")
def test_the_paired_examples_are_reproduced(case):
    b, c, n = case["b"], case["c"], case["n"]
    cases = [Case(0, "a", "a", "b")] * b + [Case(0, "b", "a", "a")] * c + [Case(0, "a", "a", "a")] * (n - b - c)
    (look,) = take_looks(plan_of(Design(margin=0.5, looks=1, size=n, reading="paired")), cases)
    assert [look.value, look.low, look.high] == approx([case["difference"], *case["interval_95"]], abs=1e-6)
    assert tango(c, b, n) == approx((-look.high, -look.low))


def test_exact_power_and_false_passes_match_the_reference():
    expected, looks = SEQUENTIAL["operating_characteristics"], (DESIGN.sizes, DESIGN.alphas)
    paid = expected["spending_exact"]
    assert agreement_chances(0.96, 0.96, *looks) == approx(
        (paid["false_pass_at_0_96"], paid["false_fail_at_0_96"]), abs=2e-5
    )
    assert agreement_chances(0.98, 0.96, *looks)[0] == approx(paid["power_at_0_98"], abs=2e-5)
    for row in AUDIT["expert_as_gold"]["pass_probability"]:
        assert agreement_chances(row["true_agreement"], 0.96, [1506], [0.05])[0] == approx(row["exact"], abs=1e-6)


@pytest.mark.parametrize("row", AUDIT["paired"]["pass_probability"][::3], ids=["equal", "boundary"])
def test_simulated_paired_equivalence_matches_the_reference(row):
    chances = row["p_model_only_right"], row["p_expert_only_right"], 0.02
    assert paired_chances(*chances, [1506], [0.05])[1] == approx(row["tango_final"], abs=0.003)
    assert paired_chances(*chances, DESIGN.sizes, DESIGN.alphas)[1] == approx(row["tango_spending"], abs=0.003)


def test_false_passes_over_twelve_looks_stay_under_two_and_a_half_percent():
    right = np.random.default_rng(0).binomial(np.diff([0, *DESIGN.sizes]), 0.96, (50_000, 12)).cumsum(axis=1)

    def passes(alphas):
        passed = np.zeros(len(right), dtype=bool)
        for counts, n, alpha in zip(right.T, DESIGN.sizes, alphas, strict=True):
            enough = [x for x in np.unique(counts) if verdict(*clopper_pearson(x, n, 1 - alpha), 0.96) == "pass"]
            passed |= np.isin(counts, enough)
        return passed.mean()

    assert 0.01 < passes(DESIGN.alphas) < 0.025 < passes([0.05] * 12)
    assert DESIGN.chances("paired")["false_pass"] < 0.025


@pytest.mark.parametrize(("errors", "thin_errors"), [(0, 0.1), (0.3, 0.02), (0.1, 0.5)])
def test_a_weighted_audit_has_the_interval_of_a_weighted_run_and_it_covers(errors, thin_errors):
    """Two strata of 30 documents, weighing 1 and 10. The chance of each outcome is exact."""
    truth, weights, missed = 1 - (errors + 10 * thin_errors) / 11, np.repeat([1.0, 10.0], 30), np.zeros(2)
    for wrong in product(range(31), repeat=2):
        if (chance := binom.pmf(wrong, 30, [errors, thin_errors]).prod()) > 1e-6:
            right = np.concatenate([np.arange(30) >= count for count in wrong])
            cases = [Case(0, "ba"[int(r)], "a", "a", w, 10) for r, w in zip(right, weights, strict=True)]
            audit = accuracy(cases, 10)
            run = estimate("accuracy", answers(np.ones(60, int), right.astype(int), weights=weights, heaviest=10))
            assert (audit.value, audit.low, audit.high) == approx((run.value, run.low, run.high))
            missed += chance * np.array([audit.low > truth, audit.high < truth])
    assert missed.max() < 0.025


def test_weights_do_not_add_false_passes_when_every_error_is_in_the_thin_stratum():
    """Half of the population is drawn at a ninth of the density, and the model is at the bar: 90%."""
    plan, random = plan_of(Design(0.95, 0.05, looks=1, size=400, reading="agreement")), np.random.default_rng(0)
    dense, thin, wrong = (Case(0, said, "a", "a", weight, 5) for said, weight in [("a", 5 / 9), ("a", 5), ("b", 5)])
    errors = np.bincount(random.binomial(40, 0.2, 20_000))
    looks = [take_looks(plan, [dense] * 360 + [thin] * (40 - k) + [wrong] * k)[0] for k in range(len(errors))]
    assert np.average([look.value for look in looks], weights=errors) == approx(0.9, abs=0.001)
    assert np.average([look.verdict == "pass" for look in looks], weights=errors) < 0.025


@pytest.mark.parametrize("audited", [None, "a"])
@pytest.mark.parametrize("reading", ["agreement", "paired"])
def test_doubt_is_never_better_for_the_model_than_any_answer(reading, audited):
    plan = plan_of(Design(reading=reading), audited)
    for said in ("a", "b", None):
        for label, first in ("aa", "ab", "ba", "bb"):
            answered = Case(0, said, label, first).merit(plan)
            assert Case(0, said, None, first).merit(plan) <= answered
            assert Case(0, said, label, "unsure").merit(plan) <= answered


def test_kappa_is_cohens():
    from sklearn.metrics import cohen_kappa_score

    pairs = [("a", "a")] * 20 + [("a", "b")] * 5 + [("b", "a")] * 10 + [("b", "b")] * 15 + [("c", "a")]
    found = kappa(pairs)
    assert found.low < found.value == approx(cohen_kappa_score(*zip(*pairs, strict=True)))
    assert kappa([("a", "a"), ("b", "b")]).low < 0 and kappa([("a", "a")] * 9).value is None


def test_a_mean_has_students_interval_and_equal_ratings_do_not_give_certainty():
    from scipy.stats import ttest_1samp

    ratings = [2, 3, 3, 4, 5, 3]
    found = bounded_mean(ratings, 1, 5)
    assert (found.low, found.high) == approx(tuple(ttest_1samp(ratings, 0).confidence_interval()))
    assert bounded_mean([1, 1, 1], -4, 4).low < 0 < bounded_mean([1] * 30, -4, 4).low
