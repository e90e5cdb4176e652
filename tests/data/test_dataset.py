import hashlib
import random
import re
import unicodedata
from collections import Counter

import pytest
from ruamel.yaml import YAML

import harness
from harness import InputError
from harness.data.splitting import fingerprint
from tests.support import LLM
from tests.support.project import documents

ONLY_TEST = {"splits": {"test": "test.csv"}}


def load(project, dataset=None, rows=None):
    if rows:
        project.csv("test.csv", rows)
    return harness.load(project.card({"llm": LLM}, dataset)).data()


def ids(examples):
    return {example.item.id for example in examples}


def with_labels(*labels):
    return [row | {"design": label} for row, label in zip(documents(len(labels)), labels, strict=True)]


def test_a_split_is_stratified_seeded_and_blind_to_the_order_of_rows(project):
    rows, dataset = documents(200, every=10), {"splits": None, "source": "test.csv"}
    (first,) = load(project, dataset, rows).partitions
    assert [Counter(e.gold for e in part)["true"] for part in (first.train, first.validation, first.test)] == [13, 3, 4]
    assert [len(part) for part in (first.train, first.validation, first.test)] == [130, 30, 40]
    random.Random(0).shuffle(rows)
    assert ids(load(project, dataset, rows).test) == ids(first.test)
    assert ids(load(project, dataset | {"split": {"seed": 1}}).test) != ids(first.test)


def test_folds_hold_each_item_out_once_a_round_and_keep_groups_and_copies_together(project):
    rows = [row | {"patient": f"p{at // 4}"} for at, row in enumerate(documents(120))]
    rows[0]["text"] = rows[100]["text"].upper()
    data = load(project, ONLY_TEST | {"folds": {"k": 3, "repeats": 2}, "group": "patient"}, rows)
    assert len(data.partitions) == 6
    assert all([fold // 3 for fold in folds] == [0, 1] for folds in data.folds.values())
    assert data.folds["d0"] == data.folds["d100"]
    assert any(first != second - 3 for first, second in data.folds.values())
    for fold in data.partitions:
        groups = [{e.group for e in part} for part in (fold.train, fold.validation, fold.test)]
        assert all(groups)
        assert sum(map(len, groups)) == len(set.union(*groups)) == 30


def test_a_limit_is_a_nested_sample_with_both_classes_even_from_a_sorted_file(project):
    data = load(project, rows=sorted(documents(500, every=10), key=lambda row: row["design"]))
    assert Counter(example.gold for example in data.limited(50).test) == {"true": 5, "false": 45}
    assert ids(data.limited(20).test) < ids(data.limited(50).test)
    assert data.limited(50).partitions[0].train == data.partitions[0].train
    assert data.limited(500).whole is None


def test_overlap_is_reported_and_never_trained_on(project):
    test = documents(10)
    leaks = [test[0] | {"id": "x", "text": f" {test[0]['text'].upper()} "}, test[1] | {"text": "Another text."}]
    project.csv("train.csv", documents(40, 1000) + leaks)
    data = load(project)
    assert len(data.partitions[0].train) == 40
    assert any("Overlap: 2 train items" in notice and "x, d1" in notice for notice in data.notices)


def test_a_patient_in_two_given_splits_is_left_out_of_the_earlier_one(project):
    patients = {"train": ["a", "a", "b", "007", "c", "d", "e"], "validation": ["A", "c", "f"], "test": ["a", "7"]}
    for at, (name, own) in enumerate((patients | {"later": ["d"]}).items()):
        rows = documents(len(own), 100 * at)
        project.csv(f"{name}.csv", [row | {"patient": one} for row, one in zip(rows, own, strict=True)])
    splits = {name: f"{name}.csv" for name in patients} | {"other_tests": {"later": "later.csv"}}
    data = load(project, {"splits": splits, "group": "patient"})
    (kept,) = data.partitions
    groups = [[example.group for example in part] for part in (kept.train, kept.validation, kept.test)]
    assert groups == [["b", "e"], ["c", "f"], ["a", "7"]]
    assert any("2 groups in both the train and test splits, so 3 items left out" in one for one in data.notices)


def test_ids_that_are_numbered_within_each_file_are_not_overlap(project):
    project.csv("train.csv", [row | {"id": f"d{at}"} for at, row in enumerate(documents(40, 1000))])
    data = load(project)
    assert len(data.partitions[0].train) == 40
    assert "numbered within each file" in data.notices[0]


def test_other_ids_are_overlap_even_if_every_test_item_has_one(project):
    patients = [{"id": f"MRN{7000 + at}"} for at in range(40)]
    project.csv("train.csv", [row | own for row, own in zip(documents(40, 1000), patients, strict=True)])
    data = load(project, rows=[row | own for row, own in zip(documents(10), patients, strict=False)])
    assert ids(data.partitions[0].train) == {own["id"] for own in patients[10:]}


def test_duplicates_and_empty_texts_are_reported_and_stay_in_the_test_set(project):
    rows = documents(10)
    rows[1]["text"], rows[4]["text"], rows[5]["text"] = rows[0]["text"], "", " "
    data = load(project, rows=rows)
    assert len(data.test) == 10
    assert data.notices == [
        "Empty text in 2 test items: d4, d5.",
        "Duplicate text in 1 test item: d1. The copies of 1 text have different labels.",
    ]


def test_filters_and_renaming_apply_before_positive(project):
    rows = with_labels("RCT", "cluster", "cohort", "", "letter")
    dataset = ONLY_TEST | {"where": {"design": {"not": ["", "letter"]}}, "labels": {"Cluster": "rct", "cas": "other"}}
    data = load(project, dataset, rows)
    assert [example.gold for example in data.test] == ["true", "true", "false"]
    assert "'cas', which no row has" in data.notices[0]


def test_the_ways_of_writing_yes_agree(project):
    data = load(project, ONLY_TEST | {"positive": 1}, with_labels("1", "1.0", "Yes", "TRUE", "0", "no"))
    assert [example.gold for example in data.test] == ["true"] * 4 + ["false"] * 2


def test_labels_that_look_like_other_things_stay_text(project):
    project.csv("test.csv", with_labels("yes", "no", "007", "[1, 2]", "NA"))
    card = "dataset: {splits: {test: test.csv}, text: text, label: design, %s}\nsystems: {a: {kind: llm}}"
    assert harness.load(project.write("a.yaml", card % "")).data().task.classes == ("007", "NA", "[1, 2]", "no", "yes")
    assert harness.load(project.write("a.yaml", card % "positive: [no, 007]")).dataset.positive == ["no", "007"]


def test_a_system_sees_no_column_that_the_card_does_not_name(project):
    rows = [row | {"journal": "BMJ", "reviewer_note": "clearly an RCT"} for row in documents(4)]
    assert set(load(project, ONLY_TEST | {"fields": ["journal"]}, rows).test[0].item.fields) == {"text", "journal"}


def test_the_hash_follows_labels_and_texts_but_not_order(project):
    rows = documents(10)
    original = load(project, rows=rows).hash
    assert load(project, rows=rows[::-1]).hash == original
    assert load(project, rows=[rows[0] | {"design": "other"}, *rows[1:]]).hash != original
    assert load(project, rows=[rows[0] | {"text": "edited"}, *rows[1:]]).hash != original


@pytest.mark.parametrize(
    ("dataset", "rows", "message"),
    [
        ({}, with_labels("rct", "", "other"), r"test.csv:3: the label is blank.*where"),
        ({}, [*documents(3), documents(1)[0]], r"test.csv:5: the id 'd0' is also at .*test.csv:2"),
        ({"text": "txt"}, None, r"no column 'txt'. Did you mean 'text'"),
        ({"text": "id, text"}, None, r"card.yaml:\d+: dataset: 'id, text' is read as one column. Write a list"),
        ({"positive": "rtc"}, None, r"card.yaml:\d+: dataset.positive: no item has the label 'rtc'"),
        ({"where": {"design": "cohort"}}, None, r"card.yaml:\d+: dataset.where: this filter selects none"),
        ({"classes": ["rct", "other"]}, with_labels("rct", "othr"), r"test.csv:3: .*Did you mean 'other'"),
        ({"positive": None}, with_labels("7", "007"), "would match the same answers"),
        ({"positive": "false"}, with_labels("true", "false"), "true means positive"),
        ({"positive": "yes"}, with_labels("yes", "no", "no", "no", "NA"), "test.csv:6: the label 'NA' usually marks"),
        ({"positive": "yes"}, with_labels("yes", "no", "None", "None"), "test.csv:4: the label 'None' is not how"),
        ({"positive": "a b"}, with_labels("a b", "ab", "c"), "would match the same answers"),
        ({"folds": {"k": 20}}, None, "too few items or groups for 20 folds"),
    ],
)
def test_mistakes_in_the_data_name_the_place_and_the_remedy(project, dataset, rows, message):
    with pytest.raises(InputError, match=message):
        load(project, ONLY_TEST | dataset, rows)


def test_a_copy_in_a_column_that_a_system_reads_is_overlap_too(project):
    for name, start in [("train", 1000), ("validation", 2000), ("test", 0)]:
        rows = [row | {"full": f"{row['text']} " * 5, "journal": "BMJ"} for row in documents(10, start)]
        project.csv(f"{name}.csv", [rows[0] | {"full": "The same article. " * 9}, *rows[1:]])
    systems = {"full": LLM | {"input": "full"}, "journal": LLM | {"input": "journal"}}
    (partition,) = harness.load(project.card(systems)).data().partitions
    assert (len(partition.train), len(partition.validation)) == (9, 9)


def test_hashes_follow_further_fields_and_without_ids_the_order(project):
    rows, dataset = [row | {"note": "a"} for row in documents(10)], ONLY_TEST | {"fields": ["note"]}
    assert load(project, dataset, rows).hash != load(project, dataset, [rows[0] | {"note": "b"}, *rows[1:]]).hash
    swapped = [rows[2], rows[1], rows[0], *rows[3:]]
    assert load(project, {"id": None}, rows).test_hash != load(project, {"id": None}, swapped).test_hash


@pytest.mark.parametrize(
    ("positive", "labels", "stray"),
    [
        ("Y", ["Y", "N", "Yes", "No"], "Yes"),
        ("yes", ["Y", "N", "Yes", "No"], "Y"),
        ("1", ["1", "0", "y"], "y"),
        ("Y", ["Y", "N", "N", "N", "U"], "U"),
        (["yes", "Y"], ["yes", "no", "no", "Y", "unsure"], "unsure"),
    ],
)
def test_another_way_of_writing_yes_never_counts_as_no(project, positive, labels, stray):
    with pytest.raises(InputError, match=rf"test.csv:\d+: the label '{stray}' is not how this column writes"):
        load(project, ONLY_TEST | {"positive": positive}, with_labels(*labels * 2))
    both = load(project, ONLY_TEST | {"positive": ["Y", "Yes"]}, with_labels("Y", "N", "Yes", "No"))
    assert [example.gold for example in both.test] == ["true", "false"] * 2


def test_a_negative_label_that_looks_like_a_positive_one_is_an_error(project):
    labels = ["include", "exclude", "Included", "inlcude", "not included", "clude in"]
    with pytest.raises(InputError, match=r"negative.*'include'") as caught:
        load(project, ONLY_TEST | {"positive": "include"}, with_labels(*labels))
    assert [problem.message.split("'")[1] for problem in caught.value.problems] == ["Included", "inlcude"]
    assert load(project, ONLY_TEST | {"positive": "include", "classes": labels}).notices == []


@pytest.mark.parametrize(
    ("positive", "labels"),
    [
        ("1", ["1", "0", "-1"]),
        ("1", ["1", "0", "-1.0"]),
        ("1", ["1", "-1"]),
        ("1", ["1", "0", "2", "-999"]),
        (None, ["1", "0", "-1"]),
        (None, ["rct", "review", "Unlabeled"]),
        ("include", ["include", "exclude", "N/A"]),
        ("Y", ["Y", "N", "?"]),
        ('["rct"]', ['["rct"]', '["other"]', "[]"]),
    ],
)
def test_a_mark_of_no_label_is_never_scored_however_common_it_is(project, positive, labels):
    dataset, rows = ONLY_TEST | {"positive": positive}, with_labels(*labels, *labels[-1:] * 9)
    with pytest.raises(InputError, match=rf"test.csv:{len(labels) + 1}: .*nobody has labelled") as caught:
        load(project, dataset, rows)
    remedy = re.search("`(where: .*)`", str(caught.value))[1]
    assert len(load(project, dataset | YAML(typ="safe").load(remedy)).test) == len(labels) - 1
    assert len(load(project, dataset | {"classes": labels}).test) == len(rows)


def test_a_test_split_whose_labels_are_withheld_is_not_scored(project):
    project.csv("train.csv", [row | {"design": at % 2} for at, row in enumerate(documents(40, 1000))])
    with pytest.raises(InputError, match=r"test.csv:2: .*'-1'.*where"):
        load(project, {"splits": {"train": "train.csv", "test": "test.csv"}, "positive": 1}, with_labels(*["-1"] * 9))


@pytest.mark.parametrize(
    ("positive", "labels", "cause"),
    [
        ("rct", ["rct", "other", "pilot#rct"], "it holds 'rct'"),
        ("rct", ["rct", "other", "RCT, pilot"], "it holds 'rct'"),
        ("rct", ["other", '["rct"]'], "it holds 'rct'"),
        ('["rct"]', ['["rct"]', '["other"]', '["rct", "pilot"]'], "it holds"),
        ("['rct']", ["['rct']", "['other']", "['pilot' 'rct']"], "it holds"),
        (None, ["rct", "other", "pilot|rct"], "holds several labels"),
        (None, ["[0]", "[1]", "[2, 3]"], "holds several labels"),
    ],
)
def test_several_labels_in_one_cell_are_an_error(project, positive, labels, cause):
    with pytest.raises(InputError, match=rf"test.csv:{len(labels) + 1}: .*{cause}"):
        load(project, ONLY_TEST | {"positive": positive}, with_labels(*labels))


@pytest.mark.parametrize(
    ("positive", "labels", "gold"),
    [
        (["rct", "pilot#rct"], ["rct", "pilot#rct", "pilot#other"], ["true", "true", "false"]),
        ("-1", ["-1", "1"], ["true", "false"]),
        ("1", ["1", "0", "2"], ["true", "false", "false"]),
        ("stage IV", ["stage IV", "stage VI", "stage I"], ["true", "false", "false"]),
        ("severe", ["severe", "mild", "none"], ["true", "false", "false"]),
        (None, ["-2", "-1", "0", "1"], None),
        (None, ["Carcinoma", "Carcinoma, NOS", "Type #1", "Type #2", "?", "-"], None),
    ],
)
def test_labels_that_only_resemble_those_mistakes_are_classes(project, positive, labels, gold):
    data = load(project, ONLY_TEST | {"positive": positive}, with_labels(*labels))
    assert [example.gold for example in data.test] == (gold or labels)


def test_a_fingerprint_drops_every_kind_of_space_and_only_sentence_punctuation():
    for text in [*(f"A{chr(code)}b" for code in range(0x3100)), " .\u2028"]:
        plain = re.sub(r"[\s.,;:!?\"'()\[\]{}]", "", unicodedata.normalize("NFKC", text).casefold())
        assert fingerprint(text) == (hashlib.sha256(plain.encode()).digest() if plain else b"")
