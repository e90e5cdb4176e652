"""What `predict` costs, and whether what it says is true: python -m benchmarks.screening scale|bound|drift"""

import csv
import json
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit, logit, ndtr

from benchmarks.mock_api import timed
from benchmarks.table import headline, print_table
from harness.core.items import Item, Labelled, Output
from harness.screen.watch import Drift
from harness.systems.settings.threshold import Threshold

WORDS = [f"{stem}{at}" for stem in ("gout", "pain", "dose", "ward") for at in range(250)]
RUNS = 2000


def write_records(path, n, start):
    """Short records whose texts all differ. One in ten is a trial, and one in fifty repeats another's DOI and title."""
    dice = random.Random(start)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["doi", "title", "abstract", "design"])
        for at in range(start, start + n):
            trial = at % 10 == 0
            abstract = f"{'Randomly assigned' if trial else 'A cohort'}: {' '.join(dice.choices(WORDS, k=12))}."
            article = at - 10 if at % 50 == 49 else at
            rows.writerow([f"10.1000/{article}", f"Study {article}", abstract, "rct" if trial else "no"])


def scale(small=50_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_records(folder / "labelled.csv", 2000, 0)
        dataset = {"source": "labelled.csv", "text": ["title", "abstract"], "label": "design", "positive": "rct"}
        tfidf = {"kind": "baseline", "threshold": {"sensitivity": 0.99}}
        (folder / "card.yaml").write_text(json.dumps({"dataset": dataset, "systems": {"tfidf": tfidf}}))

        def screen(n):
            write_records(folder / "new.csv", n, 10_000)
            command = [sys.executable, "-m", "harness", "predict", "card.yaml", "new.csv", "--sort", "--out", "out.csv"]
            timing = timed(command, folder, HARNESS_HOME=str(folder / "home"), OMP_NUM_THREADS="1")
            with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
                counts = [0, 0, 0]
                for row in csv.DictReader(file):
                    facts = (1, bool(row["duplicate_of"]), (row["label"] == "true") == (row["design"] == "rct"))
                    counts = [count + fact for count, fact in zip(counts, facts, strict=True)]
            assert counts[:2] == [n, n // 50] and counts[2] > 0.99 * n, counts
            cache = sum(path.stat().st_size for path in (folder / "home").glob("cache.sqlite*"))
            return timing.cpu, timing.megabytes, cache / 1e6

        screen(100)  # Fits the model, so that neither figure includes that.
        less, more = screen(small), screen(10 * small)
    rows = [
        [f"{n:,}", *"{:.1f} s|{:.0f} MB|{:.2f} MB".format(*one).split("|")]
        for n, one in ((small, less), (10 * small, more))
    ]
    ratios = [f"{b / a:.2f}×" for a, b in zip(less, more, strict=True)]
    print_table(["Records", "CPU time", "Peak memory", "Cache"], *rows, ["ratio", *ratios])
    for at, (what, unit, target) in enumerate([("CPU time", "s", 11), ("peak memory", "MB", 1.1)]):
        work, beside = f"`predict` on {10 * small:,} records: {what}", f"a tenth of them, {less[at]:.0f} {unit}"
        headline(work, f"{more[at]:.0f} {unit}", beside, more[at] / less[at], target, at_most=True)


def bound():
    """Positives' logits are N(2, 1) and negatives' N(0, 1), so a threshold's true sensitivity is known."""
    settings = [
        ({"sensitivity": 0.99}, 44),
        ({"sensitivity": 0.99}, 500),
        ({"sensitivity": 0.99, "confidence": 0.95}, 500),
        ({"sensitivity": 0.9, "confidence": 0.95}, 44),
        ({"maximise": "mcc"}, 44),
    ]
    rng, rows = np.random.default_rng(0), []
    for written, positives in settings:
        rule, found = Threshold(**written), []
        examples = [Labelled(Item(str(at), "", {}), str(at < positives).lower()) for at in range(positives + 200)]
        for _ in range(RUNS):
            scores = expit(rng.normal(size=len(examples)) + 2 * (np.arange(len(examples)) < positives))
            outputs = [Output(str(at), score=score) for at, score in enumerate(scores.tolist())]
            threshold = rule.tune(outputs, examples)
            found.append(
                (ndtr(2 - logit(threshold)), rule.facts(threshold, outputs, examples)["sensitivity_lower_bound"])
            )
        true, low = np.array(found).T
        met = f"{np.mean(true >= rule.sensitivity):.1%}" if rule.sensitivity else ""
        name = ", ".join(f"{key}: {value}" for key, value in written.items())
        rows.append([f"`{{{name}}}`", positives, met, f"{low.mean():.3f}", f"{np.mean(true >= low):.1%}"])
    print_table(["Threshold", "Positives", "Target truly met", "Mean bound", "Bound holds"], *rows)


def drift():
    """How often drift is found, beside 500 labelled scores, when new ones are shifted by some SDs."""
    rng, shifts, rows = np.random.default_rng(0), (0, 0.1, 0.5, 1), []

    def warns(size, shift):
        found = Drift(rng.normal(size=500))
        found.add(np.sort(rng.normal(shift, size=size)))
        return found.unlike

    for size in (5, 50, 500, 20_000):
        rows.append([f"{size:,}", *(f"{np.mean([warns(size, shift) for _ in range(RUNS)]):.1%}" for shift in shifts)])
    print_table(["New records", *(f"{shift} SD" if shift else "No shift" for shift in shifts)], *rows)


if __name__ == "__main__":
    {"scale": scale, "bound": bound, "drift": drift}[sys.argv[1]](*map(int, sys.argv[2:]))
