from pathlib import Path

import harness


def test_the_examples_work(manual, here, tiny_bert):
    row = {"text": "A computer made the list.", "marked": "A computer"}
    here.csv("judged.csv", [row | {"Sequence generation": "adequate", "Allocation concealment": "High risk"}])
    explainers = {name: {"kind": name, "explains": "mine", "calls": 16} for name in ("shap", "reranking")}
    here.card({"mine": {"kind": "encoder", "model": tiny_bert(Path("tiny"), ["other", "rct"])}} | explainers)
    with manual("docs/reference/metrics.md") as page:
        card = here.write("bias.yaml", page.block("yaml", "cochrane") + "systems: {llm: {kind: llm}}\n")
        assert harness.load(card).data().test[0].answers == {"sequence": "low", "concealment": "high"}

        card = here.write("explain.yaml", "extends: card.yaml\n" + page.block("yaml", "sample:"))
        reranking = harness.run(card, limit=2, quiet=True).systems["reranking"]
        assert -1 <= reranking.metrics["spearman@shap"].value <= 1
