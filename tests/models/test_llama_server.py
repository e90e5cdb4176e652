import json

import pytest

import harness
from tests.support.llama import PROGRAM, llama_server
from tests.support.project import documents

pytestmark = [
    pytest.mark.models,
    pytest.mark.skipif(not PROGRAM, reason="needs llama-server: run `make llama`, which needs micromamba"),
]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(folder))
        with llama_server(folder, context=1024) as running:
            yield running


@pytest.fixture(autouse=True)
def served(isolated, address, monkeypatch):
    monkeypatch.setenv("LLAMACPP_BASE_URL", address)


def test_rct_detection_is_scored_from_log_probabilities(mirror, tmp_path):
    card = harness.load("rct-detection", ["systems.smollm2.threshold=null"], model="llamacpp/smollm2")
    result = harness.run(card, systems=["smollm2"], limit=3, out=tmp_path / "out", quiet=True).systems["smollm2"]
    outputs = [json.loads(line) for line in (tmp_path / "out/smollm2/outputs.jsonl").read_text().splitlines()]
    assert (result.status, result.flags, result.usage.omitted, result.usage.off_schema) == ({"ok": 3}, {}, [], 0)
    assert len({output["score"] for output in outputs}) == 3
    assert all((output["score"] > 0.5) == (output["label"] == "true") for output in outputs)


def test_a_real_overflow_is_recognised_and_the_fallback_is_scored(project):
    project.csv("test.csv", [documents(1)[0] | {"text": "pain " * 3000, "title": "A randomised trial."}])
    llm = {"kind": "llm", "model": "llamacpp/smollm2"}
    systems = {"plain": llm, "other": llm | {"too_long": {"fallback": "title"}}}
    found = project.run(systems, {"splits": {"test": "test.csv"}, "fields": ["title"]}).systems
    assert (found["plain"].status, found["other"].flags) == ({"ok": 0, "too-long": 1}, {"fallback": 1})
    assert 0 < project.outputs("other")[0]["score"] < 1
