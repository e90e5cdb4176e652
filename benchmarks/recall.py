"""What `predict` excludes, on real data: python -m benchmarks.recall reviews|coverage [RUNS]|trials"""

import csv
import os
import random
import re
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, redirect_stdout
from math import ceil
from pathlib import Path
from statistics import fmean

import harness
from benchmarks.table import print_table
from harness.cli.cards import init
from harness.core.errors import InputError
from harness.data.download import download_all
from harness.data.file import ReadOptions
from harness.data.readers import read_table

COHEN = "asreview/synergy-dataset/38b35218e4d0f99621cec5a8a25a0147bb88c654/datasets/Cohen_2006/output/local"
DEPRESSION = "youkiti/tiab-review-plugin/ccbc908ea3307b25d64a8ed58f39d5932124fc4f/scripts/asreview-baseline/datasets"
REVIEWS = {
    f"{COHEN}/ADHD.csv": "18d3844ce1a8b526ae056ebde213eced35ef08297c11b39ea47ca8838cc67c99",
    f"{COHEN}/Antihistamines.csv": "b94543e803479e978afe12fa21cd7c6e0e661ed12b6684b3ea867c7748432686",
    f"{COHEN}/Estrogens.csv": "de02bce4f3ff189dd0da32f52d48e1e5f45f3aa039384becc687892d98ba74b3",
    f"{COHEN}/NSAIDS.csv": "198e60d84664838b41c1cc12b9f0693d552643f77016d513c0a2153e74788732",
    f"{COHEN}/SkeletalMuscleRelaxants.csv": "6b280fd6a2c8bfcfc1666be7723a657f13ce4c4891f7cafb7d030d89986694db",
    f"{COHEN}/UrinaryIncontinence.csv": "6ce0c46ea56394979aa9e919448eccaf9241c0c1e228e641f87da0fa854bc491",
    f"{DEPRESSION}/depression_slim_labeled.json": "d51e1a87356ee611b93541db7f006a93e381d984707c749821e2778efbddab17",
}
SENSITIVE = {"systems.tfidf.threshold.sensitivity": 0.95}
SEEDS = 5


def read_reviews():
    """Each review's name and records. A record is a title, an abstract, and 1 if the review included it."""
    for path, sha256 in REVIEWS.items():
        (file,) = download_all({f"https://raw.githubusercontent.com/{path}": sha256})
        rows = read_table(file, path, ReadOptions(format=Path(path).suffix[1:])).rows
        yield Path(path).stem.split("_")[0], [(r["title"], r["abstract"], int(r["label_included"])) for r in rows]


@contextmanager
def workspace():
    """A folder with a cache of its own, so that hundreds of fitted models do not stay in the user's."""
    before = os.environ.copy()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HARNESS_HOME"] = f"{folder}/home"
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


def write(path, records):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("title", "abstract", "included"), *records])
    return path


def screen(labelled, new, overrides):
    """What a user does: `init` on the labelled records, then `predict` on the others. Gives the result and rows."""
    with workspace() as folder:
        with redirect_stdout(None):
            init(write(folder / "sample.csv", labelled), text=["title,abstract"], label=["included"], positive=["1"])
        card, rest = harness.load(folder / "sample.yaml", overrides), write(folder / "rest.csv", new)
        result = harness.predict(card, rest, out=folder / "out.csv", systems="tfidf", quiet=True)
        return result, read_table(result.out).rows


def tally(rows):
    """Counts of all rows and of the included studies, in all and by decision."""
    counts = Counter()
    for row in rows:
        for kind in ("all", "wanted") if row["included"] == "1" else ("all",):
            counts.update([(kind, "any"), (kind, row["decision"])])
    return counts


def share(counts, kind, decision):
    return f"{counts[kind, decision] / counts[kind, 'any']:.1%}" if counts[kind, "any"] else ""


def reviews():
    """Label a random quarter of each review's included studies and of its others, and screen the rest."""
    data, table = dict(read_reviews()), []
    for card, overrides in {"default": {}, "`sensitivity: 0.95`": SENSITIVE}.items():
        total = Counter()
        for name, records in data.items():
            counts = Counter()
            for seed in range(SEEDS):
                shuffled = random.Random(seed).sample(records, len(records))
                classes = [[record for record in shuffled if record[2] == label] for label in (0, 1)]
                labelled = [record for own in classes for record in own[: ceil(len(own) / 4)]]
                new = [record for own in classes for record in own[ceil(len(own) / 4) :]]
                try:
                    counts += tally(screen(labelled, new, overrides)[1])
                    counts["runs"] += 1
                except InputError as error:
                    print(f"{name}, seed {seed}: {error}", file=sys.stderr)
            total += counts
            table.append([card, name, ceil(len(classes[1]) / 4), *outcome(counts)])
        table.append([card, "**All**", "", *outcome(total)])
        assert total["wanted", "exclude"] <= 0.05 * total["wanted", "any"], table
    headers = ["Included: `exclude`", "Included: `unlikely`", "All records: `exclude`"]
    print_table(["Card", "Review", "Labelled positives", "Runs", *headers], *table)


def outcome(counts):
    shares = [("wanted", "exclude"), ("wanted", "unlikely"), ("all", "exclude")]
    return [counts["runs"], *(share(counts, *one) for one in shares)]


def coverage(runs=100, positives=73):
    """Draw a labelled sample, and take the share kept of all the other positives as the true recall."""
    data = harness.load("study-type").data()
    examples = [*data.partitions[0].train, *data.partitions[0].validation, *data.test]
    records = [(e.item.fields["title"], e.item.fields["abstract"], int(e.gold == "Remaining")) for e in examples]
    negative, positive = ([record for record in records if record[2] == label] for label in (0, 1))
    cards = {
        "Folds, no threshold": {},
        "Folds, `sensitivity: 0.95`": SENSITIVE,
        "A test split": {"dataset.folds": None, "dataset.split.test": 0.2},
    }
    table = []
    for card, overrides in cards.items():
        found = []
        for run in range(runs):
            dice = random.Random(run)
            shuffled, others = dice.sample(positive, len(positive)), dice.sample(negative, len(negative))
            sampled = positives * len(negative) // len(positive)
            labelled, new = shuffled[:positives] + others[:sampled], shuffled[positives:] + others[sampled:][:100]
            result, rows = screen(labelled, new, overrides)
            recall = result.systems["tfidf"].recall
            # These records are mostly positives, so the check for drift excludes none. This is the rule before it.
            low = Counter(
                row["included"]
                for row in rows
                if row["label"] == "false" and float(row["score"]) < recall.exclude_below
            )
            found.append((1 - low["1"] / (len(positive) - positives), recall.at_least, low["0"] / 100))
        true, bound, saved = zip(*found, strict=True)
        shares = [[kept >= low for kept, low, _ in found], [kept >= 0.95 for kept in true], saved]
        table.append([card, f"{fmean(bound):.3f}", f"{fmean(true):.3f}", *(f"{fmean(one):.0%}" for one in shares)])
        print(table[-1], file=sys.stderr)
    print_table(["Card", "Mean bound", "Mean recall", "Bound holds", "Recall is 95%", "Negatives excluded"], *table)


def trials():
    """`rct-screening` on each review's search results. A title that says "randomised" stands in for a label."""
    table = []
    for name, records in read_reviews():
        with tempfile.TemporaryDirectory() as folder:
            new, out = write(Path(folder, "search.csv"), records), Path(folder, "out.csv")
            result = harness.predict("rct-screening", new, out=out, quiet=True)
            rows, applied = read_table(out).rows, result.systems["tfidf"]
        named = [row for row in rows if re.search(r"\brandomi[sz]ed", row["title"], re.I)]
        decisions = Counter(row["decision"] for row in named)
        low = sum(row["label"] == "false" and float(row["score"]) < applied.recall.exclude_below for row in named)
        search = [name, f"{result.n:,}", "yes" if applied.drifted else "no", f"{result.decisions['exclude']:,}"]
        table.append([*search, len(named), decisions["unlikely"], low, decisions["exclude"]])
    headers = ['"Randomised" in the title', "Of those: `unlikely`", "Below the cut-off", "`exclude`"]
    print_table(["Search", "Records", "Drifted", "Excluded", *headers], *table)


if __name__ == "__main__":
    {"reviews": reviews, "coverage": coverage, "trials": trials}[sys.argv[1]](*map(int, sys.argv[2:]))
