"""Edits SmolLM2-360M's prompt in two ways, in a scratch git repository, and runs the gate on each.

    python benchmarks/gate_prompt_edit.py [OPTIONS FOR harness check]

To need few and cheap requests, the items are rct-detection's shortest test abstracts, with as many trials as other
studies. The threshold is fitted with the first prompt on a sample of the validation split, and then fixed in the card.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
from harness.core.files import BUNDLED

VALIDATION, TEST = 15, 20  # Items of each class.
CARD = """\
question: Does this abstract report a randomised controlled trial in humans?
dataset:
  splits: {validation: validation.csv, test: test.csv}
  id: pmid
  text: text
  label: trial
  positive: [true]
systems:
  smollm2:
    kind: llm
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
    prompt: prompt.md
    threshold: {maximise: mcc}
"""
TEXT, QUESTION = "Text:\n{{ text }}\n", "Question: {{ question }}\n{{ reply_format }}\n"
EDITS = {
    "The question comes first": lambda prompt: prompt.replace(f"{TEXT}\n{QUESTION}", f"{QUESTION}\n{TEXT}"),
    "The request is reworded": lambda prompt: (
        'Read this clinical text.\n\n{{ text }}\n\n{{ question }} Answer true or false, as JSON with the key "label".\n'
    ),
}


def write_data(folder: Path) -> None:
    data = harness.load("rct-detection").data()
    splits = {"validation": [], "test": []}
    for gold in data.task.classes:
        splits["validation"] += data.sample([e for e in data.partitions[0].validation if e.gold == gold], VALIDATION)
        splits["test"] += sorted((e for e in data.test if e.gold == gold), key=lambda e: len(e.item.text))[:TEST]
    for split, chosen in splits.items():
        with (folder / f"{split}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("pmid", "text", "trial"), *((e.item.id, e.item.text, e.gold) for e in chosen)])


def main() -> None:
    prompt = (BUNDLED / "prompts" / "classify.md").read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_data(folder)
        (folder / "card.yaml").write_text(CARD)
        (folder / "prompt.md").write_text(prompt)
        with tempfile.TemporaryDirectory() as out:
            threshold = harness.run(folder / "card.yaml", out=out).systems["smollm2"].fitted[0].threshold
        print(f"Threshold {threshold}", flush=True)
        (folder / "card.yaml").write_text(CARD.replace("{maximise: mcc}", str(threshold)))
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Baseline"]):
            git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
            subprocess.run([*git, *command], cwd=folder, check=True)
        for title, edit in EDITS.items():
            assert edit(prompt) != prompt
            (folder / "prompt.md").write_text(edit(prompt))
            check = [sys.executable, "-m", "harness", "check", "card.yaml", "--against", "HEAD", *sys.argv[1:]]
            print(f"{title}: exit status {subprocess.run(check, cwd=folder).returncode}", flush=True)


if __name__ == "__main__":
    main()
