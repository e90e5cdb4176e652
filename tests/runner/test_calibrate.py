import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, softmax

import harness
from harness.core.errors import InputError
from harness.core.items import Item, Labelled, Output
from harness.core.labels import Choice, Task
from harness.runner.api import estimate
from harness.systems.settings.calibration import Calibration
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import oracle

THEIRS = {"kind": "imported", "source": "test.csv", "validation": "validation.csv", "join": "id"}
THEIRS |= {"score": "p", "label": "said"}


def overconfident(n, seed, flip=False):
    """The true log odds are a third of those stated, less 1."""
    rng = np.random.default_rng(seed)
    stated = rng.normal(1, 4, n)
    truth = (rng.random(n) < expit(stated / 3 - 1)) != flip
    return [
        {
            "id": f"{seed}-{at}",
            "text": f"{seed} {at}",
            "design": "rct" if gold else "other",
            "p": expit(x),
            "said": x > 0,
        }
        for at, (x, gold) in enumerate(zip(stated, truth, strict=True))
    ]


@pytest.fixture
def stated(project):
    project.csv("validation.csv", overconfident(1000, 1))
    project.csv("test.csv", overconfident(600, 2))
    return project


def test_calibration_mends_the_probabilities_and_keeps_their_order(stated):
    result = stated.run({"raw": THEIRS, "it": THEIRS | {"calibrate": True}}, metrics=["auroc", "mcc"])
    raw, it = result.systems["raw"], result.systems["it"]
    before, after = ({name: both[side].value for name, both in it.calibration.items()} for side in (0, 1))
    assert after["brier"] < before["brier"] - 0.05 and after["ece"] < 0.06 < 0.2 < before["ece"]
    assert (before["calibration-slope"], after["calibration-slope"]) == approx((1 / 3, 1), rel=0.25)
    assert it.calibration["mcc"] == (raw.metrics["mcc"], it.metrics["mcc"])
    assert it.metrics["auroc"].value == approx(raw.metrics["auroc"].value) and it.hash != raw.hash
    assert all((output["label"] == "true") == (output["score"] >= 0.5) for output in stated.outputs("it"))
    assert "before calibration" in str(result)


def test_the_test_labels_play_no_part(stated):
    systems = {"it": THEIRS | {"calibrate": True, "threshold": {"sensitivity": 0.9}}}
    first, outputs = stated.run(systems).systems["it"], stated.outputs("it")
    stated.csv("test.csv", overconfident(600, 2, flip=True))
    assert (stated.run(systems).systems["it"].fitted, stated.outputs("it")) == (first.fitted, outputs)


def test_a_threshold_is_on_the_calibrated_scale(stated):
    rule = {"threshold": {"sensitivity": 0.9}}
    result = stated.run({"raw": THEIRS | rule, "it": THEIRS | rule | {"calibrate": True}})
    (raw,), (it,) = (result.systems[name].fitted for name in ("raw", "it"))
    assert Calibration(**it.details["calibration"]).stated(it.threshold) == approx(raw.threshold, rel=0.02)
    assert result.systems["it"].metrics == result.systems["raw"].metrics


def test_with_more_classes_it_recovers_a_temperature():
    rng, task = np.random.default_rng(0), Task.of(Choice(tuple("abcd")))
    logits = rng.normal(0, 1, (3000, 4))
    truth, sharp = softmax(logits, axis=1), softmax(3 * logits, axis=1)
    examples = [Labelled(Item(str(at), "", {}), rng.choice(task.classes, p=row)) for at, row in enumerate(truth)]
    outputs = [Output(str(at), label="a", scores=dict(zip("abcd", row, strict=True))) for at, row in enumerate(sharp)]
    mapped = Calibration.fit(outputs, examples, task).apply([*outputs, Output("x", "refused")], task)
    assert abs(np.array([output.probabilities(task) for output in mapped[:-1]]) - truth).mean() < 0.02
    assert mapped[-1] == Output("x", "refused")


def test_a_model_is_calibrated_on_items_that_it_did_not_learn_from(project):
    dataset = {"splits": {"train": "train.csv", "test": "test.csv"}}
    result = project.run({"raw": {"kind": "baseline"}, "it": {"kind": "baseline", "calibrate": True}}, dataset)
    assert [result.systems[name].fitted[0].details["training_items"] for name in ("raw", "it")] == [40, 34]


def test_it_needs_validation_items_and_scores(stated):
    with pytest.raises(InputError, match=r"calibration is never fitted on test items\. Add dataset"):
        harness.load(stated.card({"it": THEIRS | {"calibrate": True}}, {"splits": {"test": "test.csv"}}))
    with pytest.raises(InputError, match="and a system with scores"):
        harness.load(stated.card({"it": {k: v for k, v in THEIRS.items() if k != "score"} | {"calibrate": True}}))


def test_an_llms_validation_requests_are_priced_and_a_failure_there_scores_nothing(project, server):
    systems = {"it": LLM | {"calibrate": True, "repeats": 2, "temperature": 1}}
    assert estimate(project.card(systems), quiet=True).requests == 2 * (20 + 10)
    server.answer = lambda body: 500 if "Study 2003." in str(body) else oracle(body)
    assert project.run(systems, attempts=1).systems["it"].status == {"ok": 0, "failed": 10}
    server.answer = oracle
    assert project.run(systems).systems["it"].metrics["mcc"].value == 1


def test_predict_names_a_system_anew_when_its_calibration_changes(project, server):
    server.answer = oracle
    card = project.card({"it": LLM | {"calibrate": True, "repeats": 2, "temperature": 1}})

    def named(validation):
        project.csv("validation.csv", documents(validation, 2000))
        return harness.predict(card, project.folder / "test.csv", quiet=True).systems["it"].hash

    assert named(6) != named(10)
