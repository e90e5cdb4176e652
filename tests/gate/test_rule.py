import numpy as np
import pytest

import harness
from benchmarks.gate_errors import simulate
from harness.gate.rule import ALPHA, Look, advise, judge, looks, resolution_note, resolvable_margin
from harness.metrics import find_metric
from harness.scoring.paired import Paired
from harness.stats import resample
from tests.support import OF_LABELS, answers, prepared
from tests.support.project import documents


def sides(cells):
    """Positives and then negatives: both right, only the baseline, only the candidate, neither."""
    gold = np.repeat([1, 1, 1, 1, 0, 0, 0, 0], cells)
    rights = (np.repeat(pattern * 2, cells) for pattern in ([1, 1, 0, 0], [1, 0, 1, 0]))
    return [answers(gold, np.where(right, gold, 1 - gold)) for right in rights]


def pair(name, before, after):
    return Paired(find_metric(name), prepared(name, before), prepared(name, after))


def verdict_on(name, before, after, margin=0.05):
    return judge({name: pair(name, before, after)}, {name: margin}, Look(len(before.gold), ALPHA, True))[name]


@pytest.mark.parametrize(
    ("cells", "interval", "verdict"),
    [
        ([310, 15, 15, 82, 390, 15, 15, 158], (-0.026, 0.026), "pass"),
        ([288, 35, 10, 87, 370, 35, 10, 165], (-0.133, -0.070), "regression"),
        ([60, 5, 4, 15, 77, 5, 4, 30], (-0.095, 0.054), "inconclusive"),
        ([10, 0, 0, 3, 12, 0, 0, 5], (-0.143, 0.143), "inconclusive"),
        ([65, 0, 0, 19, 81, 0, 0, 35], (-0.023, 0.023), "pass"),
    ],
)
def test_verdicts_and_intervals_match_the_reference_cases(cells, interval, verdict):
    test = verdict_on("mcc", *sides(cells))
    assert (test.verdict, test.level) == (verdict, 0.9)
    assert test.high == pytest.approx(interval[1], abs=0.003)
    if cells[2] or cells[6]:
        assert test.low == pytest.approx(interval[0], abs=0.003)
    else:  # Nothing got better, so the lower bound is the more cautious one.
        assert 1.4 * interval[0] < test.low < interval[0]


def test_identical_answers_follow_the_rule_of_three():
    """A loss of 0.05 leaves 100 answers unchanged 8% of the time."""
    verdicts = [verdict_on("mcc", *sides(np.multiply([8, 0, 0, 2, 11, 0, 0, 4], times))).verdict for times in (4, 6)]
    assert verdicts == ["inconclusive", "pass"]


def test_a_clear_loss_that_is_clearly_within_the_margin_passes():
    test = verdict_on("mcc", *sides([4000, 60, 10, 900, 4000, 60, 10, 900]))
    assert test.high < 0
    assert test.verdict == "pass"


@pytest.mark.parametrize("name", OF_LABELS)
def test_every_metric_fails_a_worse_system_and_passes_a_better_one(name):
    rng, gold = np.random.default_rng(0), np.arange(400) % 2
    # The good one is calibrated, and the bad one is too sure of itself.
    logits = (4 * (apart * (gold - 0.5) - rng.normal(size=400)) for apart in (4, 0.5))
    good, bad = (answers(gold, scores=1 / (1 + np.exp(-logit))) for logit in logits)
    worse, better = verdict_on(name, good, bad), verdict_on(name, bad, good)
    assert (worse.verdict, better.verdict) == ("regression", "pass")
    assert worse.low < worse.difference < worse.high
    assert (worse.difference < 0) == find_metric(name).higher_is_better


def test_a_change_cannot_escape_a_metric_by_making_it_undefined():
    gold = np.arange(100) % 2
    scored = answers(gold, scores=gold * 0.8 + 0.1)
    assert verdict_on("precision", scored, answers(gold, gold * 0)).verdict == "regression"
    assert verdict_on("auroc", scored, answers(gold, gold)).verdict == "regression"
    assert verdict_on("auroc", answers(gold, gold), scored).verdict == "inconclusive"


def test_several_metrics_share_the_chance_of_an_alarm():
    given, names = sides([60, 9, 3, 15, 77, 8, 4, 30]), ["mcc", "accuracy", "f1", "sensitivity"]
    alone = verdict_on("mcc", *given)
    among = judge({name: pair(name, *given) for name in names}, dict.fromkeys(names, 0.05), looks(206, False)[0])["mcc"]
    assert (alone.verdict, among.verdict) == ("regression", "inconclusive")
    assert among.low == alone.low


@pytest.mark.parametrize("n", [1, 59, 60, 534, 50_000])
def test_looks_grow_to_every_item_and_spend_alpha_once(n):
    planned = looks(n, early=True)
    sizes = [look.size for look in planned]
    assert sizes == sorted(set(sizes))
    assert sizes[-1] == n
    assert sizes[0] >= min(n, 30)
    assert sum(look.alpha for look in planned) == pytest.approx(ALPHA)


def test_a_loss_within_the_margin_does_not_stop_a_check_early():
    given = pair("mcc", *sides([400, 10, 0, 90, 400, 10, 0, 90]))
    early = judge({"mcc": given}, {"mcc": 0.05}, Look(1000, 0.005, last=False))["mcc"]
    assert early.low < -0.05 < early.difference < early.high < 0
    assert early.verdict == "inconclusive"


def advised(cells, resolvable, margin=0.05):
    advise(test := verdict_on("mcc", *sides(cells), margin), sum(cells), resolvable)
    return test


def test_the_advice_does_not_depend_on_which_items_an_edit_happens_to_flip():
    flips = [(1, 0), (2, 2), (3, 1), (4, 2), (5, 4), (2, 0), (6, 5)]
    tests = [advised([60 - lost, lost, won, 15 - won, 60, 0, 0, 15], 0.135) for lost, won in flips]
    assert {(test.verdict, test.more_items, test.wider_margin) for test in tests} == {("inconclusive", 950, 0.15)}


@pytest.mark.parametrize("resolvable", [None, 0.1])
def test_the_items_advised_let_a_harmless_change_pass_and_a_quarter_of_them_do_not(resolvable):
    cells = np.array([45, 12, 12, 6, 45, 12, 12, 6])
    times = (150 + advised(cells, resolvable).more_items) / 150
    assert verdict_on("mcc", *sides(cells * round(times))).verdict == "pass"
    assert verdict_on("mcc", *sides(cells * round(times / 4))).verdict == "inconclusive"
    assert verdict_on("mcc", *sides(cells), advised(cells, resolvable).wider_margin).verdict == "pass"


def test_no_number_of_items_settles_no_change_at_no_margin():
    assert advised([10, 0, 0, 3, 12, 0, 0, 5], 0.3, margin=0).more_items is None


@pytest.mark.parametrize(("lost", "won", "verdict"), [(5, 0, "regression"), (3, 0, "pass"), (8, 4, "pass")])
def test_a_clear_loss_fails_within_a_wider_margin(lost, won, verdict):
    given = {"mcc": pair("mcc", *sides([60 - lost, lost, won, 15 - won, 60, 0, 0, 15]))}
    last, early = Look(150, ALPHA, True), Look(150, ALPHA, False)
    assert judge(given, {"mcc": 0.2}, last)["mcc"].verdict == "pass"
    assert judge(given, {"mcc": 0.2}, last, clear_loss=0.05)["mcc"].verdict == verdict
    assert judge(given, {"mcc": 0.2}, early, clear_loss=0.05)["mcc"].verdict == "inconclusive"


@pytest.mark.parametrize("scenario", ["binary-5", "four-5"])
def test_simulated_errors_stay_within_seven_percent(scenario, monkeypatch):
    monkeypatch.setattr(resample, "_BLOCK", 24_000)
    same, worse = (simulate(scenario, loss, runs=200, sizes=(100,)) for loss in (0, 0.05))
    assert (same == "regression").mean(axis=0).max() <= 0.07
    assert (worse == "pass").mean(axis=0).max() <= 0.07
    assert (same == "pass").mean() > 0.15
    assert (worse == "regression").mean() > 0.15


def test_the_resolvable_margin_follows_the_rarer_class_and_is_one_that_passes(project):
    def data(n, every):
        project.csv("test.csv", documents(n, 5000, every))
        return harness.load(project.card({"tfidf": {"kind": "baseline"}})).data()

    even, skewed = data(400, 2), data(400, 20)
    margin = resolvable_margin(even, "sensitivity")
    assert resolvable_margin(skewed, "sensitivity") > 3 * margin
    # 200 positives of which a tenth flip: the standard error is √(0.1/200), and 80% power takes 2.49 of them.
    assert margin == pytest.approx(2.49 * (0.1 / 200) ** 0.5, rel=0.1)
    assert resolvable_margin(even, "auroc") is None
    assert "inconclusive" in resolution_note(even)
    assert "inconclusive" not in resolution_note(data(4000, 2))
