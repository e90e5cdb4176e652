import json
from pathlib import Path

import pytest

from harness.data.readers import read_table
from tests.support.server import prompt_of

RATINGS = {"score": 0.9, "clarity": 4, "relevance": 2}
ROWS = [
    {"title": f"Trial {n}", "abstract": f"{n} took aspirin.", "n": n, "drug": "aspirin", "funder": "not reported"}
    for n in range(10, 16)
]


def answer(body):
    """Aspirin is always the intervention, and nothing else is ever found."""
    if "response_format" not in body:
        return "The tumour is small."
    keys = body["response_format"]["json_schema"]["schema"]["properties"]
    return json.dumps({key: (RATINGS | {"intervention": "aspirin"}).get(key, "") for key in keys})


def values(done, system):
    return {name: found["value"] for name, found in done.json["systems"][system]["metrics"].items()}


def test_the_examples_work(manual, mirror, here, server, cli, tiny_bert):
    server.answer = answer
    here.csv("train.csv", ROWS[:4])
    here.csv("test.csv", ROWS[4:])
    with manual("docs/extraction.md", **{"20": "2"}) as page:
        Path("extract.yaml").write_text(card := page.block("yaml"))
        found = values(page.run("harness run extract.yaml", "--json"), "few-shot")
        assert (found["rouge1"], found["presence-sensitivity"], found["hallucination-rate"]) == (0.5, 0.5, 0)
        here.write("articles.ris", "TY  - JOUR\nTI  - Gout\nAB  - They took aspirin.\nER  -\n")
        page.run("harness predict")
        assert read_table(Path("extracted.xlsx")).rows[0]["intervention"] == "aspirin"
        assert page.run("harness run pico-extraction", "--json").json["systems"]["plain"]["status"]["ok"] == 2

        less = ["--limit", 2, "--set", "metrics=[rouge1, judge]", "--set", "systems.llm.repeats=1"]
        assert page.run("harness run seven-fields", *less, "--json").json["requests"] > 2 * 2 * 8

        done = page.run("harness run keyword-reasoning", "--limit", 1, "--json")
        assert values(done, "keywords-and-note") == {"rubric": 3, "clarity": 4, "relevance": 2}

        Path("extract.yaml").write_text(card.partition("metrics:")[0] + page.block("yaml", "measures:"))
        small = f"measures.bertscore.model={tiny_bert(Path('small'))}"
        found = values(cli("run", "extract.yaml", "--set", small, "--json"), "plain")
        assert (found["judge@0.8"], found["bertscore"]) == pytest.approx((0.5, 0.5))

        said = {"match": "aspirin", "mismatch": "saline"}
        rows = [
            {"pmid": at, "field": "drug", "gold": f"aspirin {at}", "extracted": f"{drug} {at}", "rating": rating}
            for at in range(20)
            for rating, drug in said.items()
        ]
        here.csv("rated.csv", rows)
        server.answer = lambda body: json.dumps({"score": 0.2 if "saline" in prompt_of(body) else 0.9})
        Path("calibrate.yaml").write_text(page.block("yaml", "similarity"))
        assert "0.55" in page.run("harness run calibrate.yaml").out  # The judge's threshold.
