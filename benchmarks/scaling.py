"""Time and memory for ten times the items, and for ten times the classes: python -m benchmarks.scaling"""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.mock_api import run_card, server, timed, write_card
from benchmarks.table import headline, print_table


def measure(items, padding):
    with tempfile.TemporaryDirectory() as name, server(padding=padding) as (address, counts):
        write_card(Path(name), items)
        timing, accuracy = run_card(Path(name), address)
    assert (counts[0], accuracy) == (items, 0.9)
    return timing


def measure_classes(classes, items=2000):
    """Two systems that are right on about 70% of the items. The fastest of three runs, each with an empty cache."""
    dice, lines = random.Random(0), ["id,text,gold,a,b"]
    for at in range(items):
        said = (at % classes if dice.random() < 0.7 else dice.randrange(classes) for _ in "ab")
        lines.append(",".join([str(at), f"text {at}", *(f"c{label}" for label in (at % classes, *said))]))
    card = {
        "dataset": {"splits": {"test": "test.csv"}, "id": "id", "text": "text", "label": "gold"},
        "systems": {name: {"kind": "imported", "source": "test.csv", "join": "id", "label": name} for name in "ab"},
        "metrics": ["mcc", "accuracy", "macro-f1"],
    }
    with tempfile.TemporaryDirectory() as name:
        Path(name, "test.csv").write_text("\n".join(lines))
        Path(name, "card.yaml").write_text(json.dumps(card))
        command = [sys.executable, "-m", "harness", "run", "card.yaml", "--out"]
        return min(timed([*command, f"out{at}"], name, HARNESS_HOME=f"{name}/home{at}") for at in range(3))


def rows_of(name, sizes, small, large):
    for size, one in zip(sizes, (small, large), strict=True):
        yield [name, f"{size:,}", f"{one.seconds:.1f} s", f"{one.cpu:.1f} s", f"{one.megabytes:.0f} MB"]
    yield ["", "ratio", *(f"{more / less:.1f}×" for less, more in zip(small, large, strict=True))]


def main():
    rows = []
    for replies, padding, items in [("short", 0, 3000), ("50 kB", 50_000, 500)]:
        small, large = measure(items, padding), measure(10 * items, padding)
        rows += rows_of(f"Items, {replies} replies", (items, 10 * items), small, large)
        work, growth = f"A run of {10 * items:,} API items, {replies} replies", large.seconds / small.seconds
        headline(work, f"{large.seconds:.3g} s", f"a tenth, {small.seconds:.3g} s", growth, 11, at_most=True)
    few, many = measure_classes(20), measure_classes(200)
    rows += rows_of("Classes", (20, 200), few, many)
    ours, beside = f"{many.seconds:.3g} s", f"20 classes, {few.seconds:.3g} s"
    headline("A run of 2,000 items in 200 classes", ours, beside, many.seconds / few.seconds, 4, at_most=True)
    print_table(["What grows", "Size", "Time", "CPU time", "Peak memory"], *rows)


if __name__ == "__main__":
    main()
