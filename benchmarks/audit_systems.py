"""Runs the two audited systems on a few real reports: small enough for one CPU core, too small to rank anything."""

import json
import tempfile
import time
from pathlib import Path

import harness
from harness.core.labels import POSITIVE
from harness.data.splitting import lot

RUNS = {  # Card: its system, the reports in each split, and the settings that make it small.
    "audited-encoders": ("either", (200, 40, 100), ["opening.max_tokens=128", "opening.train.epochs=1"]),
    "audited-entailment": ("forest", (14, 6, 12), ["forest.max_tokens=96"]),
}


def small_splits(card: str, sizes: tuple[int, int, int], folder: Path) -> list[str]:
    """Settings for seeded splits that are half kidney cancers, or hold all that are left."""
    data = harness.load(card).data()
    train, validation, test = sizes
    learning = data.partitions[0].train + data.partitions[0].validation
    settings = ["dataset.positive=kidney"]
    for split, pool, skip, size in (
        ("validation", learning, 0, validation),
        ("train", learning, validation, train),
        ("test", data.test, 0, test),
    ):
        ordered = sorted(pool, key=lambda example: lot(0, example.item.id))
        rows = [
            {"bcr_patient_barcode": example.item.id, "text": example.item.text, "type_code": label}
            for label, wanted in (("kidney", True), ("other", False))
            for example in [e for e in ordered if (e.gold == POSITIVE) == wanted][skip // 2 : (skip + size) // 2]
        ]
        (path := folder / f"{split}.json").write_text(json.dumps(rows))
        settings.append(f"dataset.splits.{split}={path}")
    return settings


for card, (system, sizes, settings) in RUNS.items():
    with tempfile.TemporaryDirectory() as name:
        small = [*small_splits(card, sizes, Path(name)), *(f"systems.{setting}" for setting in settings)]
        started = time.process_time()
        result = harness.run(harness.load(card, small), systems=[system], out=Path(name, "out"))
        print(result, f"{time.process_time() - started:.0f} s of CPU", sep="\n", flush=True)
