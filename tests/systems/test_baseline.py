from pytest import approx

from tests.support.project import documents


def test_tfidf_learns_and_the_majority_class_is_flagged(project):
    project.csv("train.csv", documents(40, 1000, every=4))
    systems = project.run(
        {"tfidf": {"kind": "baseline"}, "majority": {"kind": "baseline", "method": "majority"}}
    ).systems
    assert (systems["tfidf"].metrics["mcc"].value, systems["majority"].metrics["mcc"].value) == (1, 0)
    assert project.outputs("majority")[0]["score"] == 0.25
    assert "the answer is the same, 'false', for every item." in systems["majority"].warnings


def test_a_class_that_training_lacks_gets_no_probability(project):
    project.csv("test.csv", [*documents(9), {"id": "x", "text": "Mice.", "design": "animal"}])
    result = project.run({"tfidf": {"kind": "baseline"}}, {"positive": None}, metrics=["accuracy", "brier"])
    assert result.systems["tfidf"].metrics["accuracy"].value == 0.9
    assert all(o["scores"]["animal"] == 0 and sum(o["scores"].values()) == approx(1) for o in project.outputs("tfidf"))
    assert any("No training item has the label animal" in warning for warning in result.warnings)
