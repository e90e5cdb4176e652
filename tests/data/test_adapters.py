import hashlib
import json

import pytest

import harness
from harness import InputError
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
    with pytest.raises(InputError, match="has no column 'risk_of_bias'"):
        card(project, monkeypatch, {"1.json": record("1", "A")}, fields=["risk_of_bias"]).data()


def test_a_file_of_another_shape_is_named(project, monkeypatch):
    with pytest.raises(InputError, match="records/:2: this file is not a cochrane-rob1 record"):
        card(project, monkeypatch, {"1.json": record("1", "A"), "2.json": {"pmid": 2}}).data()


def test_the_real_tracks_keep_every_review_in_one_fold(mirror):
    data = harness.load("rob-allocation-concealment").data()
    assert len(data.test) == 337
    assert len({(e.group, *data.folds[e.item.id]) for e in data.test}) == len({e.group for e in data.test})
