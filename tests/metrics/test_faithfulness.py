import json
from itertools import permutations, product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import harness
from harness.core.items import Output
from harness.explain import NOTHING
from harness.explain.curves import control, curves, sides
from harness.leaderboard.board import SHIPPED, read_outputs
from harness.leaderboard.records import Entry, TrackRecord
from harness.measures.agreement import agreement
from harness.measures.masking import Masking
from harness.metrics import find_metric
from harness.runner.identity import measure_hash
from tests.support.toy import toy

REFERENCE = json.loads((Path(__file__).parents[1] / "support/faithfulness-values.json").read_text())
WEIGHTS = [1, -1.5, 0, 2, 0.5]


def measured(engine, attributions, top=20, words=10):
    whole = engine.probabilities(engine.masks([[]]))[0]
    masking = {"whole": whole, "own": curves(engine, np.array(attributions), top, words)}
    return Output("a", attributions=list(attributions), measures={"masking": masking})


def terms(name, output):
    return list(find_metric(name).terms(output, {}))


@pytest.mark.parametrize("case", REFERENCE["modified_aopc"], ids=lambda case: case["case"])
def test_the_worked_examples_of_modified_aopc(case):
    output = measured(toy(case["weights"], case["bias"]), case["attribution"])
    for name, key in {"modified": "overall", "positive": "positive_only", "negative": "negative_only"}.items():
        assert terms(f"{name}-aopc", output) == pytest.approx([] if case[key] is None else [case[key]], abs=1e-6)


@pytest.mark.parametrize("case", REFERENCE["deletion"])
def test_the_worked_examples_of_deletion(case):
    output = measured(toy(WEIGHTS, -1), WEIGHTS, words=case["words"])
    assert output.measures["masking"]["own"]["deleted"] == pytest.approx(case["curve"][1:], abs=1e-6)
    assert terms("deletion-auc", output) == pytest.approx([case["auc"]], abs=1e-6)


def test_aopc_comprehensiveness_sufficiency_and_counts_by_hand():
    output, whole = measured(toy(WEIGHTS, -1), WEIGHTS, top=2), expit(1)
    assert terms("aopc", output) == pytest.approx([whole - (expit(-1) + expit(-2)) / 2])
    # 1, 5, 10 and 20% of five tokens are one token, and 50% is three.
    assert terms("comprehensiveness", output) == pytest.approx([whole - (4 * expit(-1) + expit(-2.5)) / 5])
    assert terms("sufficiency", output) == pytest.approx([whole - (4 * expit(1) + expit(2.5)) / 5], abs=1e-6)
    assert (terms("positive-tokens", output), terms("negative-tokens", output)) == ([3], [1])


def test_a_long_curve_is_measured_at_fewer_points_and_its_mean_is_within_the_stated_error():
    weights = np.random.default_rng(0).normal(size=120) ** 3 / 4
    exact, engine = sides(toy(weights.tolist()), weights), toy(weights.tolist())
    rough = sides(engine, weights, points=8)
    assert engine.calls == 1 + 2 * 8
    for name, error in zip(("positive", "negative"), rough["errors"], strict=True):
        assert (len(rough[name]), rough[name][-1]) == (len(exact[name]), exact[name][-1])
        assert 0 < abs(np.mean(rough[name]) - np.mean(exact[name])) <= error < 0.02


def test_a_curve_no_longer_than_its_points_is_exact():
    assert sides(toy(WEIGHTS), np.array(WEIGHTS), points=3) == sides(toy(WEIGHTS), np.array(WEIGHTS))


def test_only_curves_measured_in_full_are_ranked_with_the_shipped_entries():
    pinned = TrackRecord.read(SHIPPED / "faithfulness/v2/track.json").measures["masking"].hash
    measures = harness.load("faithfulness").measure("masking"), Masking()
    assert [measure_hash("masking", one, one.preflight(None)) == pinned for one in measures] == [True, False]


def test_faithfulness_by_hand():
    kept, masked = (4 * expit(1) + expit(2.5)) / 5, (4 * expit(-1) + expit(-2.5)) / 5
    assert terms("faithfulness", measured(toy(WEIGHTS, -1), WEIGHTS)) == pytest.approx([kept - masked], abs=1e-6)


def test_giving_every_token_the_sign_of_the_prediction_raises_modified_aopc_but_not_faithfulness():
    weights = np.array([3, 2, 1, 0.3, 0.2, 0.1, -0.1, -0.2, -0.3, -0.4])
    honest, shifted = (measured(toy(weights.tolist(), -2), values) for values in (weights, weights + 1))
    assert terms("modified-aopc", shifted)[0] > terms("modified-aopc", honest)[0] + 0.2
    assert terms("faithfulness", shifted) == terms("faithfulness", honest)


def test_the_track_ranks_its_stored_curves_by_faithfulness():
    track, found = SHIPPED / "faithfulness/v2", {}
    assert TrackRecord.read(track / "track.json").metrics[:3] == [
        "faithfulness",
        "faithfulness@control",
        "modified-aopc",
    ]
    expected = {"reranking": 0.751, "shap": 0.707, "lime": 0.665, "integrated-gradients": 0.611, "occlusion": 0.533}
    expected |= {"focused-lime": 0.299, "control": -0.251, "reranking-100": 0.793}
    for name in expected:
        outputs, _ = read_outputs(track / name, gives="attributions")
        found[name] = np.mean([terms("faithfulness", output) for output in outputs])
        assert Entry.read(track / name / "entry.json").metrics["faithfulness"].value == pytest.approx(found[name])
    assert found == pytest.approx(expected, abs=5e-4)


def test_random_signs_score_zero_over_all_orders():
    engine = toy([1, -1.5, 2], -1)
    signed = [np.multiply(order, signs) for order in permutations([1, 2, 3]) for signs in product([1, -1], repeat=3)]
    assert np.mean([terms("modified-aopc", measured(engine, one)) for one in signed]) == pytest.approx(0, abs=1e-6)


def test_deletion_takes_out_whole_words_by_the_sum_of_their_pieces():
    engine = toy({"dex": 1.0, "##tro": 1.0, "pain": 1.5}, text="pain dextro")
    assert measured(engine, [1.5, 1, 1], words=1).measures["masking"]["own"]["deleted"] == [pytest.approx(expit(1.5))]
    assert [2, 7, 3] in engine.subject.load().rows


def test_the_control_matches_the_signs_and_shares_its_masks_with_other_controls():
    engine = toy(np.linspace(-1, 1, 30).tolist())
    few, many = (control(engine.tokenized, signs) for signs in ([1] * 5 + [0] * 15 + [-1] * 10, [1] * 12 + [-1] * 18))
    assert [(few > 0).sum(), (few == 0).sum(), (few < 0).sum()] == [5, 15, 10]
    assert list(np.flatnonzero(few > 0)) != list(range(5))
    first, second = curves(engine, few, 5, 5), curves(engine, many, 5, 5)
    assert (first["positive"], first["negative"]) == (second["positive"][:5], second["negative"][:10])


def test_failing_never_pays_but_a_text_with_nothing_to_explain_is_left_out():
    failed, empty = Output("a", "unparsable"), Output("a", "refused", flags=[NOTHING])
    assert [terms(name, failed) for name in ("modified-aopc", "sufficiency", "deletion-auc")] == [[-1], [1], [1]]
    assert terms("faithfulness", failed) == [-1]
    assert terms("modified-aopc@control", failed) == terms("modified-aopc", empty) == []
    assert terms("modified-aopc", measured(toy(WEIGHTS), [0] * 5)) == [0]


def test_a_setting_other_than_control_is_refused():
    with pytest.raises(ValueError, match="@control"):
        find_metric("aopc@5")


def test_agreement_by_hand():
    found = agreement(Output("a", attributions=[1, 2, 4]), Output("a", attributions=[10, 40, 20]))
    assert found == pytest.approx({"pearson": 1 / 7, "spearman": 0.5, "kendall": 1 / 3, "wasserstein": 0}, abs=1e-6)
    flat = agreement(Output("a", attributions=[0, 0]), Output("a", attributions=[-2, 1]))
    assert flat == {"pearson": None, "spearman": None, "kendall": None, "wasserstein": 0.75}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_constant_attribution_scores_what_its_control_does(sign):
    engine = toy([3 * sign, 2 * sign, *[0] * 10])
    constant = np.full(12, sign * 0.5)
    own, random = (curves(engine, values, 20, 10) for values in (constant, control(engine.tokenized, constant)))
    assert (own["positive"], own["negative"]) == (random["positive"], random["negative"])
