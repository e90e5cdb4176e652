import json

import pytest

from harness import InputError
from harness.data.sources import Source
from tests.support.project import documents

THEIRS = {"kind": "imported", "source": "theirs.csv", "join": "row", "label": "said"}


def right(**more):
    return [{"id": row["id"], "said": row["design"], "truth": row["design"], "p": 0.5, **more} for row in documents(10)]


def score(project, rows, dataset=None, **settings):
    project.csv("theirs.csv", rows)
    return project.run({"theirs": THEIRS | settings}, dataset, metrics=["accuracy", "auroc"]).systems["theirs"]


def test_rows_are_joined_before_any_filter(project):
    dataset = {"splits": {"test": "test.csv"}, "where": {"id": {"not": ["d0", "d3"]}}}
    result = score(project, right(), dataset, check={"truth": "design"})
    assert (result.n, result.metrics["accuracy"].value) == (8, 1)
    assert (result.metrics["auroc"].value, result.metrics["auroc"].note) == (None, "unavailable without scores.")


def test_rows_are_joined_by_id_in_any_order(project):
    assert score(project, right()[::-1], join="id").metrics["accuracy"].value == 1


def test_answers_are_renamed_and_those_that_are_no_label_count_as_wrong(project):
    rows = [row | {"said": {"rct": "1", "other": "0"}[row["said"]]} for row in right()]
    rows[0]["said"], rows[1]["said"], rows[2]["said"] = "", "-1", "unsure"
    result = score(project, rows, labels={"0": "other", "1": "rct", "-1": None})
    assert (result.status, result.metrics["accuracy"].value) == ({"ok": 7, "unparsable": 3}, 0.7)


def test_raw_replies_are_parsed_and_each_file_is_a_repeat(project):
    project.csv("second.csv", [{"raw": '{"rct"}' if row["id"] == "d0" else row["said"]} for row in right()])
    rows = [{"raw": f'```json\n{{"Design": "{row["said"]}"}}\n```'} for row in right()]
    result = score(project, rows, source=["theirs.csv", "second.csv"], label=None, reply="raw", key="design")
    assert (result.n, result.status, result.metrics["accuracy"].value) == (10, {"ok": 19, "unparsable": 1}, 0.95)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (right()[1:], {}, "has 9 rows, but .* has 10"),
        (right()[1:], {"join": "id"}, "is missing 1 item: d0"),
        (right() + right()[:1], {"join": "id"}, "theirs.csv:12: the id 'd0' is repeated"),
        (right() + right(id="x")[:1], {"join": "id"}, "theirs.csv:12: the id 'x' is not in the dataset"),
        (right()[::-1], {"check": {"truth": "design"}}, "theirs.csv:2: .*do not line up"),
        (right(p=87), {"score": "p"}, "theirs.csv:2: the score '87' is not a probability"),
        (right(p="nan"), {"score": "p"}, "not a probability"),
        (
            [row | {"p": 0.6 + at / 50} for at, row in enumerate(right())],
            {"score": "p"},
            "whichever class was predicted",
        ),
        ([row | {"p": at % 2} for at, row in enumerate(right())], {"score": "p"}, "the other class"),
        (right(design="rct")[:1] + right(design="x")[1:], {"label": "design"}, "not the card's labels"),
        ([row | {"Design": row["said"]} for row in right()], {"label": "Design"}, "dataset's gold column"),
        (right(said="1"), {}, "such as '1' are not the card's labels"),
        (right(said="randomised")[:1] + right(said="other")[1:], {}, "theirs.csv:2: .*'randomised'"),
        (right(), {"threshold": 0.4}, "came without scores"),
        (right(), {"score": "p", "threshold": {"maximise": "mcc"}}, "predictions on dataset.splits.validation"),
    ],
)
def test_a_doubtful_file_is_refused(project, rows, settings, message):
    with pytest.raises(InputError, match=message):
        score(project, rows, **settings)


def confident(positives, score_of):
    """The first items are predicted positive. `score_of` takes the probability of the positive class."""
    chances = [0.6 + at / 30 if at < positives else at / 30 for at in range(10)]
    return [{"said": "rct" if p > 0.5 else "other", "p": score_of(p)} for p in chances]


@pytest.mark.parametrize("positives", [0, 1, 4, 9])
@pytest.mark.parametrize("score_of", [lambda p: max(p, 1 - p), lambda p: 1 - p], ids=["confidence", "other class"])
def test_another_probability_is_refused_however_few_the_positives(project, positives, score_of):
    with pytest.raises(InputError, match=r"`score` .*positive class"):
        score(project, confident(positives, score_of), score="p")


@pytest.mark.parametrize(
    ("positives", "score_of"), [(0, float), (1, float), (10, float), (1, lambda p: p / 5), (5, lambda p: 0.6 + p / 3)]
)
def test_the_probability_of_the_positive_class_is_taken_at_any_threshold(project, positives, score_of):
    assert score(project, confident(positives, score_of), score="p").metrics["auroc"].value is not None


def test_predictions_may_share_the_golds_name_if_they_differ(project):
    rows = [{"design": "rct" if row["id"] == "d1" else row["said"]} for row in right()]
    assert score(project, rows, label="design").metrics["accuracy"].value == 0.9


def test_true_is_not_guessed_at_when_the_positive_label_is_0(project):
    project.csv("test.csv", [row | {"design": at % 2} for at, row in enumerate(documents(10))])
    with pytest.raises(InputError, match="`labels: "):
        score(project, [{"said": bool(at % 2)} for at in range(10)], {"splits": {"test": "test.csv"}, "positive": 0})


def test_systems_share_a_file_only_if_it_is_the_same_one(project, monkeypatch):
    gold = [row["design"] for row in documents(10)]
    project.csv("a.csv", [{"one": label, "two": "rct"} for label in gold])
    project.csv("b.csv", [{"one": label} for label in reversed(gold)])
    reads, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda source, *how: reads.append(source.path) or read(source, *how))
    given = {"x": ("a.csv", "one"), "y": ("a.csv", "two"), "z": ("b.csv", "one")}
    systems = {n: {"kind": "imported", "source": file, "join": "row", "label": at} for n, (file, at) in given.items()}
    assert [one.metrics["accuracy"].value for one in project.run(systems).systems.values()] == [1, 0.5, 0]
    assert reads.count("a.csv") == 1


def probabilities():
    return [{"id": row["id"], "p": 0.3 if row["design"] == "rct" else 0.1} for row in documents(10)]


def test_a_score_and_a_threshold_need_no_label(project):
    assert score(project, probabilities(), label=None, score="p", threshold=0.3).metrics["accuracy"].value == 1
    with pytest.raises(InputError, match=r"`score`.*`threshold`"):
        score(project, probabilities(), label=None, score="p")


def test_a_missing_answer_is_an_error_until_it_is_declared_unanswered(project):
    rows, settings = probabilities()[1:], {"label": None, "score": "p", "threshold": 0.3, "join": "id"}
    with pytest.raises(InputError, match="is missing 1 item"):
        score(project, rows, **settings)
    rows[0]["p"] = ""
    with pytest.raises(InputError, match="missing: unanswered"):
        score(project, [probabilities()[0], *rows], **settings)
    result = score(project, rows, **settings, missing="unanswered")
    assert (result.status, result.metrics["accuracy"].value) == ({"ok": 8, "unparsable": 2}, 0.8)
    with pytest.raises(InputError, match=r"6 of 10.*`join`"):
        score(project, rows[:4], **settings, missing="unanswered")


@pytest.mark.parametrize(
    ("cell", "unpack", "label"),
    [
        ('{"a": {"b": "SAID"}}', "note", "note.a.b"),
        ("{'a': 'SAID', 'b': None}", ["note"], "note.a"),
        ('[{"on": "x", "is": "?"}, {"on": "y", "is": "SAID"}]', {"note": "on"}, "note.y.is"),
    ],
)
def test_json_inside_a_cell_becomes_columns(project, cell, unpack, label):
    rows, source = [{"note": cell.replace("SAID", row["said"])} for row in right()], {"path": "theirs.csv"}
    assert score(project, rows, source=source | {"unpack": unpack}, label=label).metrics["accuracy"].value == 1
    rows[3]["note"] = "print(1)"
    with pytest.raises(InputError, match=r"theirs.csv:5: 'note' does not hold"):
        score(project, rows, source=source | {"unpack": unpack}, label=label)


@pytest.mark.parametrize("join", ["id", "file"])
def test_a_file_for_each_item_is_one_run(project, join):
    folder = project.csv("theirs.csv", right()).with_name("each")
    folder.mkdir()
    for row in right():
        (folder / f"{row['id']}.json").write_text(json.dumps(row))
    result = score(project, right(), source="each", join=join)
    assert (result.status, result.metrics["accuracy"].value) == ({"ok": 10}, 1)


def test_records_are_read_from_inside_an_object_and_chosen_by_its_values(project):
    wrong = [row | {"said": ""} for row in right()]
    runs = [{"model": "old", "data": {"results": wrong}}, {"model": "new", "data": {"results": right()}}]
    project.write("runs.json", json.dumps(runs))
    source = {"path": "runs.json", "records": "data.results", "where": {"model": {"not": "old"}}}
    assert score(project, right(), source=source, join="id").metrics["accuracy"].value == 1
    with pytest.raises(InputError, match=r"runs.json:1: 'model' does not hold a JSON list of objects"):
        score(project, right(), source=source | {"records": "model"})
    with pytest.raises(InputError, match="has no row that meets the source's `where`"):
        score(project, right(), source=source | {"where": {"model": "newer"}})


def test_items_that_share_a_column_can_share_an_answer(project):
    items = [("a", "1", "rct"), ("b", "2", "other"), ("c", "1", "other"), ("d", "3", "rct")]
    project.csv("twice.csv", [{"id": name, "pmid": pmid, "text": name, "design": gold} for name, pmid, gold in items])
    rows, dataset = (
        [{"article": "2", "said": "other"}, {"article": "1", "said": "rct"}],
        {"splits": {"test": "twice.csv"}},
    )
    score(project, rows, dataset, join="article", join_to="pmid", missing="unanswered")
    labels = {output["item"]: output.get("label") for output in project.outputs("theirs")}
    assert labels == {"a": "true", "b": "false", "c": "true", "d": None}
    with pytest.raises(InputError, match="is missing 1 item: 3"):
        score(project, rows, dataset, join="article", join_to="pmid")
    with pytest.raises(InputError, match=r"\.join_to: .*`join`"):
        score(project, rows, dataset, join_to="pmid")
