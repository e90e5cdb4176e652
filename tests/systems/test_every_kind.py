"""What every registered kind must do. A new kind fails here until it has an example."""

import pytest

from harness.systems import KINDS
from tests.support import LLM
from tests.support.project import documents

OTHERS = {"tfidf": {"kind": "baseline"}, "majority": {"kind": "baseline", "method": "majority"}}
EXAMPLES = {
    "baseline": {"model": "base"},
    "encoder": {"model": "base", "train": {"epochs": 1}},
    "llm": LLM | {"examples": 2, "repeats": 2, "verifies": "tfidf"},
    "imported": {"source": "test.csv", "join": "id", "label": "design"},
    "ensemble": {"of": list(OTHERS)},
    "entailment": {"model": "nli", "statements": ["Patients were randomly assigned."], "trees": 5},
}


@pytest.mark.parametrize("folds", [False, True], ids=["splits", "folds"])
@pytest.mark.parametrize("kind", KINDS.names())
def test_a_kind_answers_every_item_and_a_second_run_does_no_work(project, server, tiny_bert, monkeypatch, kind, folds):
    tiny_bert(project.folder / "base")
    tiny_bert(project.folder / "nli", ["contradiction", "neutral", "entailment"])
    project.csv("test.csv", [*documents(39), {"id": "blank", "text": "", "design": "other"}])
    systems = OTHERS | {"it": EXAMPLES[kind] | {"kind": kind}}
    dataset = {"splits": {"test": "test.csv"}, "folds": {"k": 2, "repeats": 2}} if folds else None
    first = project.run(systems, dataset).systems["it"]
    outputs = project.outputs("it")
    assert (first.n, set(first.status)) == (40, {"ok"})
    assert len({(o["item"], o.get("fold"), o["repeat"]) for o in outputs}) == len(outputs)
    assert all("empty" in o["flags"] for o in outputs if o["item"] == "blank")

    server.take()
    monkeypatch.setattr(KINDS.load(kind), "fit", None)
    monkeypatch.setattr("harness.models.encoder.Encoder", None)
    second = project.run(systems, dataset).systems["it"]
    assert (second.hash, second.metrics, project.outputs("it"), server.requests) == (
        first.hash,
        first.metrics,
        outputs,
        [],
    )
