import pytest

from harness.core.errors import InputError
from harness.systems.baseline import Baseline
from tests.support import LLM
from tests.support.project import documents

ROWS = documents(100, 1000, every=10)
POSITIVES = {row["id"] for row in ROWS if row["design"] == "rct"}
NEGATIVES = {row["id"] for row in ROWS} - POSITIVES


@pytest.fixture
def learned(project, monkeypatch):
    """The ids that each system was given to learn from."""
    seen, fit = {}, Baseline.fit

    def watched(self, train, validation, folder, context):
        seen[context.name] = {example.item.id for example in train}
        return fit(self, train, validation, folder, context)

    monkeypatch.setattr(Baseline, "fit", watched)
    project.csv("train.csv", ROWS)
    return seen


def trained_on(train_on, **more):
    return {"kind": "baseline", "train_on": train_on, **more}


def test_parts_have_every_positive_and_share_out_the_negatives(project, learned):
    parts = {f"p{part}": trained_on({"balanced": {"part": part, "of": 4}}) for part in range(1, 5)}
    result = project.run(parts | {"vote": {"kind": "ensemble", "of": list(parts), "votes": 2}})
    assert all(ids > POSITIVES for ids in learned.values())
    assert sorted(one for ids in learned.values() for one in ids - POSITIVES) == sorted(NEGATIVES)
    assert sorted(len(ids - POSITIVES) for ids in learned.values()) == [22, 22, 23, 23]
    assert len({system.hash for system in result.systems.values()}) == 5
    said = zip(*([output["label"] for output in project.outputs(name)] for name in parts), strict=True)
    assert [output["label"] == "true" for output in project.outputs("vote")] == [one.count("true") >= 2 for one in said]


def test_without_a_number_of_parts_the_classes_are_equal(project, learned):
    project.run({"a": trained_on({"balanced": True}), "b": trained_on({"balanced": {"part": 9}})})
    assert [len(ids) for ids in learned.values()] == [20, 20]
    assert learned["a"] & learned["b"] == POSITIVES


def test_the_order_of_the_file_does_not_change_a_part(project, learned):
    first = project.run({"a": trained_on({"balanced": True})})
    project.csv("train.csv", ROWS[::-1])
    assert project.run({"a": trained_on({"balanced": True})}).systems["a"].fitted == first.systems["a"].fitted


def test_short_texts_are_left_out_of_training_only(project, learned):
    result = project.run({"a": trained_on({"min_words": 14}, threshold={"sensitivity": 0.9})})
    assert learned["a"] == {row["id"] for row in ROWS if len(row["text"].split()) >= 14} != POSITIVES | NEGATIVES
    assert (result.systems["a"].fitted[0].details["validation_items"], len(project.outputs("a"))) == (20, 10)


@pytest.mark.parametrize(
    ("system", "dataset", "said"),
    [
        (trained_on({"min_words": 128}), {}, "no training text has 128 words"),
        (trained_on({"balanced": {"part": 10}}), {}, "too few for part 10"),
        (trained_on({"balanced": {"part": 5, "of": 4}}), {}, "no part 5 of 4"),
        (trained_on({"balanced": True}), {"positive": None}, "needs a binary task"),
        (LLM | {"train_on": {"min_words": 5}}, {}, "learns nothing"),
    ],
)
def test_a_training_set_that_cannot_be_made_is_an_error_before_any_training(project, learned, system, dataset, said):
    with pytest.raises(InputError, match=rf"card\.yaml:\d+: systems\.a\.train_on.*{said}"):
        project.run({"first": {"kind": "baseline"}, "a": system}, dataset)
    assert learned == {}


def test_samples_are_nested_seeded_and_in_proportion(project, learned):
    rules = {"small": {"items": 20}, "large": {"items": 50}, "other": {"items": 20, "seed": 1}}
    project.run({name: {"kind": "baseline", "train_on": rule} for name, rule in rules.items()})
    assert learned["small"] < learned["large"] and learned["small"] != learned["other"]
    assert [(len(learned[name]), len(learned[name] & POSITIVES)) for name in rules] == [(20, 2), (50, 5), (20, 2)]


def test_a_sample_larger_than_the_training_set_is_refused(project, learned):
    with pytest.raises(InputError, match=r"100 .*101"):
        project.run({"it": {"kind": "baseline", "train_on": {"items": 101}}})
    assert not learned
