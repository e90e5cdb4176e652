import hashlib
from pathlib import Path

import torch

import harness
from harness.models.adapter import save_adapter
from tests.docs.examples import indented
from tests.support.project import documents


def test_the_examples_work(manual, here, tiny_bert):
    tiny = tiny_bert(Path("tiny"), ["other", "rct"])
    here.card({"mine": {"kind": "encoder", "model": tiny}})
    rows = documents(10)
    said = [int(row["design"] == "rct") ^ (at == 0) for at, row in enumerate(rows)]
    theirs = [
        {"true_label": row["design"], "prediction": answer, "probability": 0.1 + 0.8 * answer}
        for row, answer in zip(rows, said, strict=True)
    ]
    here.csv("theirs.csv", theirs)
    head = {"classifier.weight": torch.eye(2, 32), "classifier.bias": torch.zeros(2)}
    save_adapter(adapter := Path("adapter.safetensors"), head, ["other", "rct"])
    with manual("docs/reference/systems.md") as page:
        adapted = page.block("yaml", "adapter:").replace("HASH", hashlib.sha256(adapter.read_bytes()).hexdigest())
        focused = page.block("yaml", "focus:").replace(", entities: {spacy: en_core_med7_lg}", "")  # Not on PyPI.
        card = "extends: card.yaml\n" + page.block("yaml", "imported") + indented(adapted + focused)
    changes = [f"systems.minilm-2.model={tiny}", "systems.focused.calls=20", "metrics=[accuracy, model-calls]"]
    systems = harness.run(harness.load(here.write("more.yaml", card), changes), quiet=True).systems
    assert systems["published"].metrics["accuracy"].value == 0.9
    assert (systems["minilm-2"].status["ok"], systems["focused"].status["ok"]) == (10, 10)
