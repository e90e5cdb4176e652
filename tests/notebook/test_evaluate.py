import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import harness
from harness import InputError
from tests.support import LLM
from tests.support.project import documents

FRAME = pd.DataFrame(documents(40))
TRIAL = FRAME.design == "rct"
WORD = "randomly"


def rule(text):
    return WORD in text


def pipeline(last=None):
    return make_pipeline(TfidfVectorizer(), last or LogisticRegression())


def evaluate(systems, frame=FRAME, **more):
    usual = {"text": "text", "label": "design", "positive": "rct", "quiet": True}
    return harness.evaluate(frame, systems=systems, **{k: v for k, v in (usual | more).items() if v is not None})


def value(result, system, metric="accuracy"):
    return result.systems[system].metrics[metric].value


class Rule(ClassifierMixin, BaseEstimator):
    """It lists its classes in falling order."""

    def fit(self, texts, labels):
        self.classes_ = np.unique(labels)[::-1]
        self.found_ = next(label for text, label in zip(texts, labels, strict=True) if "randomly" in text)
        return self

    def predict_proba(self, texts):
        return np.array([[0.9 if (one == self.found_) == rule(t) else 0.1 for one in self.classes_] for t in texts])

    def predict(self, texts):
        return self.classes_[self.predict_proba(texts).argmax(axis=1)]


def test_a_pipeline_a_function_and_an_llm_are_compared_on_every_row(server):
    result = evaluate({"pipeline": pipeline(), "rule": rule, "llm": LLM})
    assert (result.n, len(server.take()), len(result.pairs)) == (40, 40, 3)
    assert [value(result, name) for name in result.systems] == [1, 1, 1]
    assert len(result.systems["pipeline"].fitted) == 5


def test_each_fold_has_a_fresh_copy_that_gives_scikit_learns_own_scores(tmp_path):
    noisy = FRAME.assign(design=random.Random(0).sample(list(FRAME.design), 40))
    given = pipeline(LogisticRegression(class_weight={"rct": 3}))
    table = harness.outputs(evaluate([given], noisy))
    assert not hasattr(given[-1], "coef_")
    for _, held in table.groupby("fold"):
        train = noisy[~noisy.text.isin(held.text)]
        own = given.fit(train.text, train.design)
        assert list(held.score) == pytest.approx(own.predict_proba(held.text)[:, 1])
        assert list(held.label) == list(own.predict(held.text) == "rct")
    assert {path.name for path in (tmp_path / "home/fitted").glob("*/*")} == {"fit.json"}


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(FRAME.design, "rct"), (FRAME.design, "other"), (TRIAL, None), (TRIAL * 1.0, None), (TRIAL * 1, 0)],
)
def test_scores_are_those_of_the_positive_class(labels, positive):
    result = evaluate([Rule(), pipeline()], FRAME.assign(design=labels), positive=positive, folds=2)
    table = harness.outputs(result)
    assert list(table.gold[:40]) == list(labels == (positive if positive is not None else 1))
    assert list(table.score > 0.5) == list(table.gold) == list(table.label)


def test_several_classes_each_get_their_own_score():
    frame = FRAME.assign(
        design=["b", "c", "a", "c"] * 10, text=[f"{w} {n}" for n in range(10) for w in ("bb", "cc", "aa", "cc")]
    )
    table = harness.outputs(
        evaluate([pipeline(LogisticRegression(C=100))], frame, positive=None, classes=["c", "a", "b"])
    )
    assert list(table[["score.a", "score.b", "score.c"]].idxmax(axis=1).str[-1]) == list(frame.design)


def test_an_edit_or_a_changed_global_is_never_served_old_outputs(monkeypatch):
    systems = {"function": rule, "estimator": Rule(), "kept": {"kind": "python", "function": rule, "cache": True}}
    systems["both"] = {"kind": "ensemble", "of": ["function", "estimator"]}
    first = evaluate(systems, folds=2)
    monkeypatch.setitem(globals(), "WORD", "cohort")
    second = evaluate(systems, folds=2)
    assert [(value(first, name), value(second, name)) for name in systems] == [(1, 0)] * 4
    assert harness.outputs(first).correct.all()


def test_an_estimator_without_a_seed_gives_the_same_scores_again():
    systems = [pipeline(SGDClassifier(loss="log_loss"))]
    assert harness.outputs(evaluate(systems, folds=2)).equals(harness.outputs(evaluate(systems, folds=2)))


def test_an_estimator_without_probabilities_gives_only_labels():
    result = evaluate({"svm": pipeline(LinearSVC())}, metrics=["accuracy", "auroc"], folds=2)
    assert (value(result, "svm"), value(result, "svm", "auroc")) == (1, None)


def test_a_training_frame_replaces_the_folds_and_a_threshold_can_be_fitted():
    system = {"kind": "estimator", "estimator": pipeline(), "threshold": {"sensitivity": 0.5}}
    result = evaluate({"tuned": system}, train=pd.DataFrame(documents(100, 1000)))
    (fitted,) = result.systems["tuned"].fitted
    assert (result.n, fitted.details["training_items"]) == (40, 85)
    assert 0.5 < fitted.threshold < 1


def test_systems_that_learn_nothing_need_no_folds():
    result = evaluate([rule, lambda text: True, lambda text: False], FRAME[:3])
    assert (list(result.systems), "folds" in result.dataset) == (["rule", "lambda", "lambda-2"], False)


def test_outputs_have_a_row_for_each_item_in_the_frames_order():
    def partly(text):
        return "unsure" if text.startswith("Study 3.") else {"label": rule(text), "score": 0.25}

    table = harness.outputs(evaluate([partly], FRAME.rename(columns={"text": "label"})[::-1], text="label", id="id"))
    assert list(table.id) == list(FRAME.id[::-1]) and list(table.input_label) == list(FRAME.text[::-1])
    (wrong,) = table[~table.correct].itertuples()
    assert (wrong.id, wrong.status, wrong.gold, wrong.label) == ("d3", "unparsable", False, pd.NA)


def test_outputs_keep_their_columns_when_no_answer_fills_them():
    table = harness.outputs(evaluate([rule]))
    assert table[["score", "reason"]].isna().all(axis=None) and "fold" not in table


def test_an_estimator_is_calibrated_and_passes_items_on_in_a_cascade():
    first = {"kind": "estimator", "estimator": pipeline(), "calibrate": True}
    systems = {
        "first": first,
        "rule": rule,
        "both": {"kind": "cascade", "first": "first", "then": "rule", "share": 0.2},
    }
    assert value(evaluate(systems, train=pd.DataFrame(documents(200, 1000))), "both") == 1


def test_results_and_predictions_in_a_frame_are_compared():
    vendor = pd.DataFrame({"answer": TRIAL & (FRAME.index > 9)})
    result = evaluate(
        {"rule": rule, "vendor": {"kind": "imported", "source": vendor, "join": "row", "label": "answer"}}
    )
    assert harness.compare("rule", "vendor", "accuracy", run=result).metrics["accuracy"].difference == 5 / 40
    assert harness.compare(evaluate([rule]), result.folder / "vendor").mcnemar.only_a == 5
    with pytest.raises(InputError, match="Did you mean 'vendor'"):
        harness.compare("rule", "vendr", run=result)


def test_a_result_whose_folder_was_written_again_does_not_give_the_new_outputs():
    first = evaluate({"it": rule}, out="same")
    evaluate({"it": lambda text: True}, out="same")
    with pytest.raises(InputError, match="replaced by a later run"):
        harness.outputs(first)


@pytest.mark.parametrize(
    ("systems", "more", "words"),
    [
        ([rule], {"frame": "data.csv"}, "frame: give a pandas DataFrame, not a value of type str"),
        ([rule], {"text": FRAME.text}, "text: give the name of a column"),
        ([rule], {"label": "desing"}, "Did you mean 'design'"),
        ([rule], {"postive": "rct"}, "no argument 'postive'. Did you mean 'positive'"),
        ([rule], {"metrics": "acuracy"}, "Did you mean 'accuracy'"),
        ([rule], {"positive": None}, "never returned a label.*`positive`"),
        ([rule], {"folds": 1}, "dataset.folds.k"),
        ([rule], {"limit": "5"}, "limit: give a whole number"),
        ([LLM], {"model": ["mock/a", "mock/b"]}, "a card takes one"),
        ([], {}, "systems"),
        ({"a": "openai/gpt-5.5"}, {}, "systems.a: a value of type str is not a system"),
        ({"my rule": rule}, {}, "cannot name a folder"),
        ([LogisticRegression], {}, r"this is a class. Give an instance, as in LogisticRegression\(\)"),
        ([LogisticRegression()], {}, "(?s)could not be fitted.*TfidfVectorizer"),
        ([pipeline(LinearRegression())], {}, "not a scikit-learn classifier"),
    ],
)
def test_a_wrong_argument_is_named(systems, more, words):
    with pytest.raises(InputError, match=words):
        evaluate(systems, **more)


def test_a_card_file_cannot_name_an_estimator(project):
    with pytest.raises(InputError, match="cannot be written in a file"):
        project.run({"it": {"kind": "estimator", "estimator": "model.pickle"}})


def test_a_result_and_a_comparison_are_frames_and_tables():
    def broken(text):
        raise ValueError("<script>$1 to $2")

    result = evaluate({"rule": rule, "yes": lambda text: True, "broken": broken}, metrics=["accuracy", "mcc"])
    table = result.to_pandas()
    assert list(table) == ["system", "metric", "value", "low", "high"]
    assert list(table.value[:3]) == [1, 1, 0.5] and table.value[4:].isna().tolist() == [True, True]
    assert table.low[2] == result.systems["yes"].metrics["accuracy"].low
    page = result._repr_html_()
    assert page.count("<tr>") == 4 and "&lt;script&gt;" in page and "<script" not in page
    comparison = harness.compare("rule", "yes", run=result)
    assert comparison.to_pandas().iloc[0, :4].tolist() == ["accuracy", 1, 0.5, 0.5]
    assert comparison._repr_html_().count("<tr>") == 3


def test_outputs_have_the_gold_and_the_answer_for_each_field_or_question(server):
    server.answer = lambda body: '{"kind": "rct"}'
    questions = {"kind": {"ask": "Which design?", "label": "design"}}
    tasks = [
        ({"questions": questions}, LLM, "kappa"),
        ({"extract": {"kind": "design"}}, LLM | {"kind": "extractor"}, "rouge1"),
    ]
    for dataset, system, metric in tasks:
        table = harness.outputs(evaluate([system], label=None, positive=None, metrics=metric, **dataset))
        assert (list(table["gold.kind"]), set(table["answer.kind"])) == (list(FRAME.design), {"rct"})
        assert "correct" not in table
