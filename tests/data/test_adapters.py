import hashlib
import json

import pytest

import harness
from harness import InputError
from harness.data.adapters import cochrane_rob1_domains, neurotrialner
from tests.support import LLM


def record(pmid, review, sequence="Low risk", concealment="Unclear risk"):
    judged = {
        "Random sequence generation (selection bias)": sequence,
        "Allocation concealment (selection bias)": concealment,
    }
    return {
        "pmid": pmid,
        "cd_number": review,
        "risk_of_bias": [{"domain": d, "judgement": j, "support_text": "GIVEAWAY"} for d, j in judged.items() if j],
        "characteristics": {"notes": "GIVEAWAY"},
        "xml_content": {
            "sections": [{"section": "Front", "text": f"Trial {pmid}."}, {"section": "Methods", "text": "Lots."}]
        },
    }


def card(project, monkeypatch, files, **dataset):
    sums = ""
    for name, content in files.items():
        path = project.write(f"mirror/{name}", json.dumps(content))
        sums += f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {name}\r\n"
    project.write("files.sha256", sums)
    monkeypatch.setenv("HARNESS_DATA_MIRROR", str(project.folder / "mirror"))
    source = {"url": "http://127.0.0.1:9/records/", "checksums": "files.sha256", "adapter": "cochrane-rob1"}
    columns = {"id": "pmid", "text": "full_text", "label": "sequence_generation", "positive": "Low risk"}
    return harness.load(project.card({"llm": LLM}, {"splits": {"test": source}} | columns | dataset))


def test_cochrane_records_become_one_row_for_each_article(project, monkeypatch):
    files = {
        "1.json": record("1", "A"),
        "2.json": [record("2", "B"), record("2", "C", concealment="High risk")],
        "3.json": record("3", "C", sequence="High risk", concealment=None),
    }
    (table,) = card(project, monkeypatch, files).data().rows["test"].tables
    assert [list(row.values()) for row in table.rows] == [
        ["1", "A", "Trial 1.\n\nMethods\n\nLots.", "Low risk", "Unclear risk"],
        ["2", "B+C", "Trial 2.\n\nMethods\n\nLots.", "Low risk", "conflicting"],
        ["3", "B+C", "Trial 3.\n\nMethods\n\nLots.", "High risk", ""],
    ]


def test_no_card_can_show_a_system_the_support_text(project, monkeypatch):
    with pytest.raises(InputError, match="'risk_of_bias'"):
        card(project, monkeypatch, {"1.json": record("1", "A")}, fields=["risk_of_bias"]).data()


def test_a_file_of_another_shape_is_named(project, monkeypatch):
    with pytest.raises(InputError, match=r"records/:2: .*cochrane-rob1"):
        card(project, monkeypatch, {"1.json": record("1", "A"), "2.json": {"pmid": 2}}).data()


def test_the_real_tracks_keep_every_review_in_one_fold(mirror):
    data = harness.load("rob-allocation-concealment").data()
    assert len(data.test) == 337
    assert len({(e.group, *data.folds[e.item.id]) for e in data.test}) == len({e.group for e in data.test})


def test_five_domains_are_tested_as_they_were_scored_and_trained_on_other_reviews(project):
    twice = record("1", "A")
    twice["risk_of_bias"] += [
        {"domain": f"Blinding (performance bias and detection bias): {outcome}", "judgement": judgement}
        for outcome, judgement in (("pain", "High risk"), ("death", "Low risk"))
    ]
    records = [[twice, record("1", "B", sequence="High risk")], record("2", "B"), record("3", "C")]
    files = {f"{at}.json": project.write(f"{at}.json", json.dumps(one)) for at, one in enumerate(records)}
    scored = [
        "1,0,blinding_outcome,High risk",
        "1,0,allocation_concealment,Missing",
        "1,1,random_sequence_generation,x",
    ]
    files["scored.csv"] = project.write("scored.csv", "\n".join(["pmid,gt_record_idx,slot_id,gt", *scored]))
    rows = cochrane_rob1_domains(files, "records").rows
    assert [[cell for column, cell in row.items() if column != "full_text"] for row in rows] == [
        ["1-0", "1", "A+B", "test", "", "", "", "High risk", ""],
        ["1-1", "1", "A+B", "test", "High risk", "", "", "", ""],
        ["2-0", "2", "A+B", "", "Low risk", "Unclear risk", "", "", ""],
        ["3-0", "3", "C", "train", "Low risk", "Unclear risk", "", "", ""],
    ]


def test_annotated_spans_become_a_list_for_each_kind_of_entity(project):
    spans = "[(0, 3, 'DRUG', 'ASA'), (9, 12, 'DRUG', 'asa'), (4, 8, 'CONDITION', 'Pain')]"
    trial = {"nct_id": "N1", "text": "ASA Pain asa", "ner_manual_ct_target": spans}
    (row,) = neurotrialner({"a": project.csv("a.csv", [trial])}, "a.csv").rows
    assert [row[f"unique_{kind}_target"] for kind in ("drug", "condition", "other")] == ['["asa"]', '["pain"]', "[]"]
    with pytest.raises(InputError, match=r"a.csv:2: .*spans"):
        neurotrialner({"a": project.csv("a.csv", [trial | {"ner_manual_ct_target": "[1]"}])}, "a.csv")
