import pytest
from pytest import approx
from scipy.stats import binomtest

import harness
from harness import InputError
from tests.support.project import documents


def imported(project, name, wrong, n=100):
    flip = {"rct": "other", "other": "rct"}
    project.csv(
        f"{name}.csv",
        [{"said": flip[row["design"]] if at in wrong else row["design"]} for at, row in enumerate(documents(n))],
    )
    return {"kind": "imported", "source": f"{name}.csv", "join": "row", "label": "said"}


@pytest.fixture
def systems(project):
    project.csv("test.csv", documents(100))
    return {"a": imported(project, "a", range(4)), "b": imported(project, "b", range(2, 24))}


def test_compare_gives_a_minus_b_and_mcnemars_test(project, systems, cli):
    result = project.run(systems)
    found = cli("compare", project.out / "a", project.out / "b", "--json").json
    assert found["metrics"]["accuracy"]["difference"] == approx(0.18)
    assert 0 < found["metrics"]["mcc"]["low"] == result.pairs[0].low
    assert found["mcnemar"] == {"only_a": 20, "only_b": 2, "p": approx(binomtest(2, 22).pvalue), "unit": "item"}
    assert "b is clearly worse than a" in cli("compare", project.out / "b", project.out / "a").out


def test_systems_from_two_runs_pair_only_on_the_same_items(project, systems, tmp_path):
    project.run(systems)
    project.run({"b": systems["b"]}, out=tmp_path / "again")
    assert "cannot be told apart" in harness.compare(project.out / "b", tmp_path / "again", ["f1"]).summary
    project.run(systems, out=tmp_path / "limited", limit=50)
    with pytest.raises(InputError, match="different limits"):
        harness.compare(project.out / "a", tmp_path / "limited/a")
    project.run(systems, {"positive": "other"}, out=tmp_path / "opposite")
    with pytest.raises(InputError, match="different test items"):
        harness.compare(project.out / "a", tmp_path / "opposite/a")


def test_a_missing_or_edited_folder_is_named(project, systems):
    project.run(systems)
    with pytest.raises(InputError, match="no system 'c'"):
        harness.compare(project.out / "a", project.out / "c")
    with pytest.raises(InputError, match="is not a system's folder"):
        harness.compare(project.out / "a", "nowhere/b")
    path = project.out / "b/outputs.jsonl"
    path.write_text(path.read_text().replace("false", "true"))
    with pytest.raises(InputError, match="is not the file"):
        harness.compare(project.out / "a", project.out / "b")
