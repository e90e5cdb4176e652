"""Further test sets, test sets that were reviewed in part, and samples chosen by a system."""

import numpy as np
import pytest

import harness
from harness.runner.api import estimate
from harness.stats.exact import clopper_pearson, weighted_interval
from tests.support import LLM
from tests.support.project import documents

TFIDF = {"tfidf": {"kind": "baseline"}}
SCREENER = {"screener": {"kind": "imported", "source": "test.csv", "join": "row", "label": "flagged"}}
SPLITS = {split: f"{split}.csv" for split in ("train", "validation", "test")}


def screened(project, cells, column):
    """From counts by (the screener's answer, the reviewers' label, the value of a further column)."""
    rows = [
        {"flagged": flagged, "design": design, column: value}
        for (flagged, design, value), times in cells.items()
        for _ in range(times)
    ]
    project.csv("test.csv", [{"id": at, "text": f"Study {at}"} | row for at, row in enumerate(rows)])


@pytest.mark.parametrize("given", ["probability", "sampled_within"])
def test_weights_give_the_prospective_sensitivity_of_lokker_2023(project, given):
    read, drawn = (1, 1771 / 7206) if given == "probability" else ("all", "sampled")
    cells = {("rct", "rct", read): 1372, ("rct", "other", read): 2696}
    cells |= {("other", "rct", drawn): 4, ("other", "other", drawn): 1767}
    screened(project, cells | ({("other", "", drawn): 5435} if given == "sampled_within" else {}), "review")
    dataset = {"splits": {"test": "test.csv"}, "review": {given: "review"}}
    result = project.run(SCREENER, dataset, ["sensitivity", "specificity", "mcc", "wss"])
    found = result.systems["screener"].metrics
    assert [one.value for one in found.values()] == pytest.approx([0.988276, 0.727284, 0.48961, 0.627446], abs=1e-6)
    assert (found["sensitivity"].low, found["sensitivity"].high) == pytest.approx((0.9706, 0.9968), abs=5e-4)
    assert found["mcc"].low < 0.48961 < found["mcc"].high < 0.51
    assert result.systems["screener"].confusion.counts[1] == pytest.approx([16.275551, 1372])
    assert any("5,839 reviewed items stand for 11,274" in warning for warning in result.warnings)
    stored = harness.compare(project.out / "screener", project.out / "screener")
    assert stored.metrics["sensitivity"].a == pytest.approx(0.988276, abs=1e-6) and stored.mcnemar is None


def test_the_weighted_interval_is_clopper_pearsons_for_equal_weights_and_covers_for_unequal_ones():
    right = np.arange(40) < 37
    assert weighted_interval(right, np.ones(40), np.full(40, 3.0)) == pytest.approx(clopper_pearson(37, 40))
    rng, covered = np.random.default_rng(0), []
    for _ in range(500):
        missed = rng.binomial(200, 0.03)
        found, seen = 200 - missed, rng.binomial(missed, 0.1)
        right = np.arange(found + seen) < found
        counted = np.append(np.ones(len(right)), 0)  # A negative that was sampled.
        low, high = weighted_interval(np.append(right, 0), counted, np.append(np.where(right, 1.0, 10), 10))
        covered.append(low <= 0.97 <= high)
    assert np.mean(covered) >= 0.95


@pytest.mark.parametrize(
    ("review", "message"),
    [
        ({"probability": "chanse"}, "no test set has 'chanse'"),
        ({"probability": "chance"}, r"test.csv:4.*'25'"),
    ],
)
def test_a_mistake_in_the_weights_is_an_error(project, review, message):
    screened(project, {("rct", "rct", 1): 2, ("other", "other", 25): 1}, "chance")
    with pytest.raises(harness.InputError, match=message):
        project.run(SCREENER, {"splits": {"test": "test.csv"}, "review": review})


def test_a_group_that_no_one_reviewed_is_an_error(project):
    screened(project, {("rct", "rct", "a"): 2, ("rct", "other", "a"): 2, ("other", "", "b"): 5}, "part")
    with pytest.raises(harness.InputError, match="no row with 'b'"):
        project.run(SCREENER, {"splits": {"test": "test.csv"}, "review": {"sampled_within": "part"}})


def test_each_further_test_set_is_scored_by_itself_with_the_same_model(project):
    flip = {"rct": "other", "other": "rct"}
    project.csv("later.csv", [row | {"design": flip[row["design"]]} for row in documents(12, 3000)])
    project.csv("leaky.csv", documents(6, 1000))
    project.csv("theirs.csv", [{"said": row["design"]} for row in documents(10)])
    theirs = {"theirs": {"kind": "imported", "source": "theirs.csv", "join": "row", "label": "said"}}
    result = project.run(
        TFIDF | theirs, {"splits": SPLITS | {"other_tests": {"later": "later.csv", "leaky": "leaky.csv"}}}
    )
    later = result.test_sets["later"]
    assert [one.systems["tfidf"].metrics["accuracy"].value for one in (result, later)] == [1, 0]
    assert (result.n, later.n, list(later.systems)) == (10, 12, ["tfidf"])
    assert later.systems["tfidf"].fitted[0].hash == result.systems["tfidf"].fitted[0].hash
    assert any("6 train items also in the leaky split" in warning for warning in result.warnings)
    assert (project.out / "@later/report.html").is_file() and "Test set later" in str(result)
    assert harness.compare(project.out / "@later/tfidf", project.out / "@later/tfidf").n == 12


def test_a_dry_run_counts_every_test_set(project, server):
    project.csv("later.csv", documents(12, 3000))
    card = project.card({"llm": LLM}, {"splits": SPLITS | {"other_tests": {"later": "later.csv"}}})
    assert estimate(card).requests == 22 and server.requests == []


@pytest.mark.parametrize(
    ("rule", "tenths", "says"),
    [
        ({"per_tenth": 2}, [at // 2 for at in range(20)], "from each tenth"),
        ({"true_positives": 5}, None, "true positives"),
    ],
)
def test_a_sample_is_chosen_by_a_systems_answers_and_says_so(project, server, rule, tenths, says):
    rows = [row | {"p": at / 100, "said": "rct" if at >= 50 else "other"} for at, row in enumerate(documents(100))]
    project.csv("test.csv", rows)
    scorer = {"kind": "imported", "source": "test.csv", "join": "id", "label": "said", "score": "p"}
    card = project.card({"scorer": scorer, "llm": LLM}, sample={"by": "scorer"} | rule)
    result = harness.run(card, out=project.out, quiet=True)
    chosen = sorted(int(output["item"][1:]) for output in project.outputs("llm"))
    if tenths:
        assert [at // 10 for at in chosen] == tenths
    else:
        assert len(chosen) == 5 and all(at >= 50 and at % 2 == 0 for at in chosen)
    assert len(server.requests) == len(chosen) and says in result.warnings[0]


def test_a_filter_on_the_label_keeps_the_weights_and_a_file_without_unreviewed_rows_is_an_error(project):
    cells = {("rct", "rct", "a"): 6, ("other", "rct", "b"): 1, ("other", "other", "b"): 1}
    dataset = {"splits": {"test": "test.csv"}, "review": {"sampled_within": "part"}, "where": {"design": {"not": ""}}}
    screened(project, cells | {("other", "", "b"): 6}, "part")
    assert project.run(SCREENER, dataset, ["sensitivity"]).systems["screener"].metrics["sensitivity"].value == 0.6
    screened(project, cells, "part")
    with pytest.raises(harness.InputError, match="every row has a label"):
        project.run(SCREENER, dataset)


def test_a_sample_without_the_heavy_items_still_allows_for_them(project):
    screened(project, {("rct", "rct", 1): 100, ("rct", "other", 1): 99, ("other", "other", 0.01): 1}, "chance")
    dataset = {"splits": {"test": "test.csv"}, "review": {"probability": "chance"}}
    found = project.run(SCREENER, dataset, ["sensitivity"], limit=40).systems["screener"]
    assert found.confusion.counts[0][0] == 0 and found.metrics["sensitivity"].low < 0.2
    assert harness.compare(project.out / "screener", project.out / "screener").metrics["sensitivity"].low < -0.2


def test_a_validation_split_that_was_reviewed_in_part_is_an_error(project):
    for split in ("validation", "test"):
        project.csv(f"{split}.csv", [row | {"chance": 0.5} for row in documents(10, 100 * len(split))])
    with pytest.raises(harness.InputError, match=r"validation.csv:2.*reviewed only in part"):
        project.run(TFIDF, {"review": {"probability": "chance"}})


def test_a_dry_run_prices_the_system_that_chooses_a_sample_on_every_item(project, server):
    card = project.card({"llm": LLM} | TFIDF, sample={"by": "llm", "true_positives": 2})
    assert estimate(card, systems=["tfidf"]).requests == 10


def test_a_threshold_is_fitted_on_the_very_models_that_are_tested(project):
    vote = {"vote": {"kind": "ensemble", "of": ["tfidf", "other"], "threshold": {"sensitivity": 0.9}}}
    systems = TFIDF | {"other": {"kind": "baseline", "c": 1}} | vote
    result = project.run(systems, {"splits": {"train": "train.csv", "test": "test.csv"}})
    assert result.systems["tfidf"].fitted[0].details["training_items"] == 34
