import json
import re
from pathlib import Path

import pytest

import harness
from harness.core.errors import InputError
from harness.data.readers import read_table
from tests.support.project import documents

SHORT = {"id": "y", "text": "Study 1. We followed a cohort", "design": ""}
TRAIN = {"epochs": 2, "learning_rate": 0.01, "batch_size": 8}


def card_with(project, tiny_bert, dataset=None, more=None, **settings):
    bert = {"kind": "encoder", "model": tiny_bert(project.folder / "base"), "train": TRAIN, "max_tokens": 12}
    return project.card(
        {"bert": bert | {"precision": "fp32"} | settings, "tfidf": {"kind": "baseline"}}, dataset, **more or {}
    )


@pytest.mark.parametrize("too_long", ["windows", "cut"])
def test_the_model_cards_own_code_gives_the_scores_and_labels_of_predict(
    project, tiny_bert, cli, too_long, monkeypatch
):
    monkeypatch.setattr("harness.screen.watch.FEWEST", 0)
    card = card_with(project, tiny_bert, threshold={"sensitivity": 0.9}, too_long=too_long)
    done = cli("export", card, "--out", "model", "--json", "--min-recall", 0.9)
    assert done.code == 0, done.err
    assert done.json == json.loads(Path("model/threshold.json").read_text())
    new = project.csv("new.csv", [*documents(3), {"id": "x", "text": "gout [SEP] pain", "design": ""}, SHORT])
    result = harness.predict(card, new, out="out.csv", systems="bert", min_recall=0.9, quiet=True)
    assert done.json["recall"] == result.systems["bert"].recall.model_dump()
    assert done.json["recall"]["positives"] == 35
    assert result.decisions["exclude"] > 0
    assert bool(result.unlikely.get("only the start of its text was read")) == (too_long == "cut")
    code = re.search(r"```python\n(.*?)```", Path("model/README.md").read_text(), re.S)[1]
    for row in read_table(result.out).rows:
        exec(code, names := {"FOLDER": "model", "text": row["text"]})
        assert names["scores"]["true"] == pytest.approx(float(row["score"]), abs=1e-5)
        assert names["positive"] == (row["label"] == "true")
        assert names["excluded"] == (row["decision"] == "exclude")


def test_with_too_few_positives_the_model_card_excludes_nothing_and_says_why(project, tiny_bert):
    harness.export(card_with(project, tiny_bert), out="model", quiet=True)
    assert json.loads(Path("model/config.json").read_text())["exclude_below"] == 0
    assert "No record may be excluded" in Path("model/README.md").read_text()


def test_the_folder_is_private_and_holds_no_training_text_or_path(project, tiny_bert):
    more = {"description": "<img src=x> [a](b)", "restricted": True}
    harness.export(card_with(project, tiny_bert, {"positive": None}, more), out="model", quiet=True)
    for path in Path("model").iterdir():
        assert not re.search(rb"randomly assigned|d1000|<img|\[a\]|" + bytes(project.folder.parent), path.read_bytes())
        assert path.stat().st_mode & 0o077 == 0
    assert "restricted" in Path("model/README.md").read_text()


def test_it_overwrites_nothing_and_takes_only_a_fine_tuned_encoder(project, tiny_bert):
    card = card_with(project, tiny_bert)
    with pytest.raises(InputError, match="already there"):
        harness.export(card, out=project.folder)
    with pytest.raises(InputError, match="--system: bert"):
        harness.export(card, out="model", system="tfidf")
