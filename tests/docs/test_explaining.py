import json
from pathlib import Path

from tests.docs.examples import indented
from tests.support.explaining import occluder


def test_the_examples_work(manual, mirror, tutorial, server, tiny_bert):
    tutorial(30)
    server.answer = occluder
    changes = (f"model={tiny_bert(Path('tiny'))}", "train.epochs=1", "max_tokens=12", "too_long=cut")
    small = [f"--set=systems.mine.{change}" for change in changes]
    with manual("docs/explaining.md") as page:
        Path("explain.yaml").write_text(card := page.block("yaml", "shap"))
        page.run("harness run explain.yaml", *small)
        outputs = list(map(json.loads, Path("explained/shap/outputs.jsonl").read_text().splitlines()))
        assert [(one["label"], len(one["tokens"]) - len(one["attributions"])) for one in outputs] == [("true", 0)] * 5
        assert "Side by side" in Path("explained/report.html").read_text()

        Path("explain.yaml").write_text(
            card.replace("metrics:", indented(page.block("yaml", "llm-token")) + "metrics:")
        )
        fewer = [*small, "--set", "systems.llm-token.rounds=1", "--system", "llm-token,llm-index"]
        assert "llm-index" in page.run("harness run explain.yaml --limit 5 --dry-run", *fewer).out
        assert server.requests == []
        systems = page.run("harness run explain.yaml --limit 5 --budget", *fewer, "--json").json["systems"]
        assert [systems[name]["status"]["ok"] for name in ("llm-token", "llm-index")] == [5, 5]

        done = page.run("harness run faithfulness", "--set", "systems.minilm-2.max_tokens=16", "--json")
        assert done.json["systems"]["occlusion"]["metrics"]["model-calls"]["value"] == 15
