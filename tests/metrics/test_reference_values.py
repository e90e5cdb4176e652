from fractions import Fraction

import numpy as np
import pytest
from pytest import approx

from harness.stats.exact import clopper_pearson, holm, quantile_ranks
from tests.support import REFERENCE, answers, difference, estimate, from_counts, value

ZHOU, INTERVALS = REFERENCE["zhou_table_2_2"]["rows"], REFERENCE["intervals"]


def bounds(found):
    return [found.low, found.high]


def paired(cells):
    gold = np.repeat([1, 1, 1, 1, 0, 0, 0, 0], cells)
    baseline, candidate = np.repeat([1, 1, 0, 0] * 2, cells), np.repeat([1, 0, 1, 0] * 2, cells)
    return [answers(gold, np.where(right, gold, 1 - gold)) for right in (candidate, baseline)]


@pytest.mark.parametrize("row", ZHOU + REFERENCE["lokker_tables_5_6"]["rows"])
def test_published_tables(row):
    for name, expected in row["computed"].items():
        if name != "wss_minus_0_01":
            assert value(name, from_counts(**row["counts"])) == approx(expected, abs=1e-6), name


@pytest.mark.parametrize("row", ZHOU)
def test_the_plain_bootstrap_gives_the_published_intervals(row):
    for name, expected in row["bootstrap_ci_95"].items():
        assert bounds(estimate(name, from_counts(**row["counts"]), method="bootstrap")) == approx(expected, abs=0.01)


@pytest.mark.parametrize("case", INTERVALS["mcc"]["cases"])
def test_mcc_intervals(case):
    found = estimate("mcc", from_counts(**case["counts"]))
    assert found.value == approx(case["mcc"], abs=1e-6)
    assert bounds(found) == approx(case["interval_95"], abs=0.005)


@pytest.mark.parametrize("case", INTERVALS["proportion"]["cases"])
def test_proportions_get_clopper_pearson(case):
    x, rest, expected = case["x"], case["n"] - case["x"], approx(case["clopper_pearson"], abs=1e-6)
    assert list(clopper_pearson(x, case["n"])) == expected
    assert bounds(estimate("sensitivity", from_counts(x, 3, rest, 7))) == expected
    assert bounds(estimate("specificity", from_counts(3, rest, 7, x))) == expected
    assert bounds(estimate("precision", from_counts(x, rest, 3, 7))) == expected
    assert bounds(estimate("accuracy", from_counts(x, rest, 0, 0))) == expected


def test_number_needed_to_read_inverts_the_interval_of_precision():
    assert bounds(estimate("nnr", from_counts(11, 1, 3, 7))) == approx([1 / 0.997892, 1 / 0.615204], abs=1e-5)


def test_repeats_count_for_what_they_are_worth():
    case = INTERVALS["repeats"]["case"]
    labels = [[int(run < round(mean * 5)) for mean in case["item_means"]] for run in range(5)]
    found = estimate("sensitivity", answers([1] * 10, labels))
    assert [found.value, *bounds(found)] == approx([case["p"], *case["interval_95"]], abs=1e-6)


@pytest.mark.parametrize("case", REFERENCE["wss_ties"]["cases"])
def test_wss_with_ties(case):
    found = estimate(f"wss@{case['recall'] * 100:.0f}", answers(case["labels"], scores=case["scores"]))
    assert (found.value, found.worst_case) == approx((case["wss"], case["wss_worst"]), abs=1e-6)


def test_wss_counts_the_positives_needed_exactly():
    trap = REFERENCE["wss_ties"]["ceiling_trap"]
    ranked = answers([1] * trap["positives"] + [0] * 100, scores=np.linspace(1, 0, 200))
    assert value("wss@55", ranked) == approx(float(Fraction("0.55") - Fraction(trap["k"], 200)))


@pytest.mark.parametrize("row", INTERVALS["wss_at_95"]["coverage"]["rows"])
def test_wss_bounds_are_order_statistics(row):
    assert quantile_ranks(row["positives"], 0.05) == (row["l"], row["u"])
    rng = np.random.default_rng(0)
    gold = np.arange(2000) < row["positives"]
    scores = 1 / (1 + np.exp(-rng.normal(2 * gold)))
    positives = np.sort(scores[gold])
    low = np.mean(scores < positives[row["l"] - 1]) if row["l"] else 0
    expected = [low - 0.05, np.mean(scores < positives[row["u"] - 1]) - 0.05]
    assert bounds(estimate("wss@95", answers(gold.astype(int), scores=scores))) == approx(expected)


@pytest.mark.parametrize(("positives", "warned"), [(71, True), (72, False)])
def test_wss_warns_when_it_has_no_lower_bound(positives, warned):
    found = estimate("wss@95", answers([0] * 200 + [1] * positives, scores=np.linspace(0, 1, 200 + positives)))
    assert (found.low == approx(-0.05), "72 positives" in (found.note or "")) == (warned, warned)


@pytest.mark.parametrize("case", REFERENCE["gate"]["cases"])
def test_paired_mcc(case):
    found = difference("mcc", *paired(case["cells"]), level=0.9)
    assert found.difference == approx(case["delta_mcc"], abs=1e-6)
    assert bounds(found) == approx(case["interval_90"], abs=0.005)


def test_paired_plain_bootstrap():
    case = REFERENCE["gate"]["paired_multinomial_bootstrap"]
    assert bounds(difference("mcc", *paired(case["cells"]), method="bootstrap")) == approx(
        case["interval_95"], abs=0.005
    )


def test_refusals_count_as_wrong():
    gold = np.repeat([1, 0, 1, 0, 0, 1, 0], [40, 2, 8, 38, 8, 2, 2])
    said = np.repeat([1, 1, 0, 0, -1, -1, -1], [40, 2, 8, 38, 8, 2, 2])
    assert value("mcc", answers(gold, said)) == approx(
        REFERENCE["refusals"]["example"]["mcc_if_counted_wrong"], abs=1e-6
    )


def test_holm():
    assert holm(REFERENCE["holm"]["p"]) == approx(REFERENCE["holm"]["adjusted"])
