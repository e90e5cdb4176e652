"""The time and memory that writing a report takes, and how quickly Chromium opens and searches it.

python benchmarks/report.py ITEMS [REPLY_BYTES]

The run has two systems, one with scores and one with replies, on synthetic documents of 1.4 kB.
"""

import csv
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness.core.files import file_digest
from harness.runner.api import run

WORDS = ["asthma", "stroke", "sepsis", "gout", "adults", "pain", "survival", "dose", "the", "of", "and", "with"]
# In a process of its own, with what a run has already imported.
WRITE = """
import sys, time, pathlib, scipy.special, harness.runner.api
started = time.process_time()
from harness.report import write_report
size = write_report(pathlib.Path(sys.argv[1])).stat().st_size
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(f"write: {time.process_time() - started:.2f} s of CPU, {peak / 1e3:.0f} MB at peak; page: {size / 1e6:.0f} MB")
"""
SEARCH = """(words) => {
  document.querySelector("[type=search]").value = words;
  const started = performance.now();
  document.querySelector("[role=search] select").dispatchEvent(new Event("change"));
  return (performance.now() - started) / 1000;
}"""


def make_run(folder, items, reply_bytes):
    chance = random.Random(0)
    with (folder / "data.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["text", "label", "said", "score"])
        for at in range(items):
            score = min(1, max(0, chance.gauss(0.7 if at % 4 == 0 else 0.3, 0.2)))
            rows.writerow([" ".join(chance.choices(WORDS, k=250)), at % 4 == 0, score >= 0.5, score])
    plain = {"kind": "imported", "source": "data.csv", "join": "row", "label": "said"}
    dataset = {"splits": {"test": "data.csv"}, "text": "text", "label": "label", "positive": "True"}
    card = folder / "card.yaml"
    card.write_text(json.dumps({"dataset": dataset, "systems": {"a": plain | {"score": "score"}, "b": plain}}))
    out = run(card, out=folder / "out", quiet=True).folder

    outputs, result = out / "b/outputs.jsonl", json.loads((out / "result.json").read_text())
    lines, reply = outputs.read_text().splitlines(), json.dumps("word " * (reply_bytes // 5))
    with outputs.open("w") as file:
        file.writelines(f'{line[:-1]}, "reply": {reply}}}\n' for line in lines)
    result["files"]["b/outputs.jsonl"] = file_digest(outputs)
    (out / "result.json").write_text(json.dumps(result))
    return out


def main(items, reply_bytes=200):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        out = make_run(Path(folder), items, reply_bytes)
        subprocess.run([sys.executable, "-c", WRITE, out], check=True)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto((out / "report.html").as_uri(), timeout=0)
        print(f"open: {time.perf_counter() - started:.1f} s")
        print("search: {:.2f} s, then {:.2f} s".format(*(page.evaluate(SEARCH, words) for words in ("zebra", "yak"))))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
