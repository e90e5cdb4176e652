"""`compare` gives DataFrames the numbers that it gives results."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import matthews_corrcoef, roc_auc_score

import harness
from harness import InputError
from tests.notebook.test_evaluate import evaluate, pipeline
from tests.support.project import documents

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(documents(60), index=RANDOM.permutation(60))
FRAME["trial"] = FRAME.design == "rct"
FRAME["old p"], FRAME["new p"] = (1 / (1 + np.exp(RANDOM.normal(gap * (0.5 - FRAME.trial)))) for gap in (1, 3))
FRAME["old"], FRAME["patient"] = FRAME["old p"] >= 0.5, np.arange(60) // 3
FRAME["new"] = np.where(FRAME["new p"] >= 0.5, "rct", "other")


def imported(**settings):
    return {"kind": "imported", "source": FRAME, "join": "row", **settings}


def test_columns_of_labels_or_probabilities_get_the_values_of_scikit_learn(tmp_path):
    labels = harness.compare("new", "old", frame=FRAME, label="design", positive="rct")
    assert (labels.a, labels.b, labels.n, list(labels.metrics)) == ("new", "old", 60, ["mcc", "accuracy"])
    assert labels.metrics["mcc"].b == pytest.approx(matthews_corrcoef(FRAME.trial, FRAME.old))
    scores = harness.compare("new p", {"label": "old", "score": "old p"}, frame=FRAME, label="trial", threshold=0.7)
    assert scores.metrics["mcc"].a == pytest.approx(matthews_corrcoef(FRAME.trial, FRAME["new p"] >= 0.7))
    auroc = [roc_auc_score(FRAME.trial, FRAME[name]) for name in ("new p", "old p")]
    assert scores.to_pandas().set_index("metric").loc["auroc", ["a", "b"]].tolist() == pytest.approx(auroc)
    assert list((tmp_path / "cwd").iterdir()) == []


@pytest.mark.parametrize("dtype", [int, float, "Int64"])
def test_ones_and_zeros_are_compared_with_a_gold_column_of_booleans(dtype):
    frame = FRAME.assign(digits=FRAME.old.astype(dtype)).set_axis([0] * 60)
    found = harness.compare("digits", "old", frame=frame, label="trial").metrics["mcc"]
    assert found.a == found.b == pytest.approx(matthews_corrcoef(FRAME.trial, FRAME.old))


def test_weights_and_repeats_are_those_of_the_run():
    frame = FRAME.assign(chance=np.where(FRAME.old, 1, 0.25))
    repeats = imported(label="old") | {"source": [FRAME, FRAME.assign(old=FRAME["old p"] > 0.4)]}
    result = evaluate({"new": imported(label="new"), "old": repeats}, frame, review={"probability": "chance"})
    expected = harness.compare("new", "old", ["mcc"], run=result)
    assert harness.compare("new", "old", ["mcc"], frame=harness.outputs(result)) == expected
    weighted = matthews_corrcoef(FRAME.trial, FRAME.new == "rct", sample_weight=1 / frame.chance)
    assert expected.metrics["mcc"].a == pytest.approx(weighted)


def test_groups_of_columns_are_resampled_as_in_a_run():
    result = evaluate({"new": imported(label="new"), "old": imported(label="old")}, FRAME, group="patient")
    columns = harness.compare("new", "old", frame=FRAME, label="design", positive="rct", group="patient")
    assert columns == harness.compare("new", "old", run=result)


@pytest.mark.parametrize("positive", ["rct", None])
def test_the_rows_of_outputs_compare_as_their_run_does_with_its_folds_and_groups(positive):
    noisy = FRAME.assign(design=FRAME.design.where(FRAME.patient % 4 > 0, FRAME.new))
    systems = {
        "fitted": pipeline(),
        "short": lambda text: {"scores": {"rct": (p := len(text) % 7 / 7), "other": 1 - p}},
    }
    result = evaluate(systems, noisy, positive=positive, group="patient", folds={"k": 2, "repeats": 2})
    metrics, answers = ["mcc", "auroc"], harness.outputs(result).sample(frac=1, random_state=0)
    expected = harness.compare("fitted", "short", metrics, run=result)
    assert harness.compare("fitted", "short", metrics, frame=answers) == expected
    assert harness.compare(*(rows for _, rows in answers.groupby("system")), metrics) == expected
    assert harness.compare("fitted", "short", frame=answers[answers.group.astype(int) < 10]).n == 30


def test_rows_that_cannot_be_paired_are_refused():
    answers = harness.outputs(evaluate({"new": imported(label="new"), "old": imported(label="old")}, FRAME))
    new, old = (rows for _, rows in answers.groupby("system"))
    for a, b, cause in [
        (new, old[1:], "such as 1"),
        (new, old.assign(gold=~old.gold), "gold labels"),
        (new, pd.concat([old, old]), "one finished row"),
        (new, old.assign(status="failed"), "unfinished"),
        (answers, old, "new, old"),
        (FRAME, FRAME, "frame=frame"),
        (FRAME.old, FRAME.new, "frame=frame"),
    ]:
        with pytest.raises(InputError, match=cause):
            harness.compare(a, b)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"a": "neww"}, "Did you mean 'new'"),
        ({"a": "design"}, "gold column"),
        ({"a": "new p", "positive": None}, "`positive`"),
        ({"frame": FRAME.assign(new=FRAME.new.where(FRAME.patient > 0))}, "3 rows"),
        ({"frame": FRAME.assign(new=FRAME["new p"] * 5)}, "not a probability"),
        ({"frame": FRAME.assign(design=FRAME.design.where(FRAME.patient > 0))}, "'design' is blank in 3 rows"),
        ({"label": None}, "frame=frame"),
    ],
)
def test_a_mistake_in_the_columns_is_named(changed, cause):
    with pytest.raises(InputError, match=cause):
        harness.compare(**{"a": "new", "b": "old", "frame": FRAME, "label": "design", "positive": "rct"} | changed)
