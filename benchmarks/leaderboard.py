"""Times the leaderboard's commands on one crowded track, or counts how often equal entries are told apart.

python -m benchmarks.leaderboard [ENTRIES ...]
python -m benchmarks.leaderboard ties
"""

import csv
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import harness
from benchmarks.mock_api import timed
from benchmarks.table import print_table
from harness.core.files import digest
from harness.core.items import Output
from harness.core.result import Estimate
from harness.leaderboard.board import ENTRY, OUTPUTS, rows_hash
from harness.leaderboard.ranking import rank
from harness.leaderboard.records import Entry, Standing
from harness.leaderboard.submit import Submission, submit
from harness.metrics import find_metric
from harness.scoring.folder import RunFolder
from harness.scoring.score import Gold, ScoredOutputs
from harness.stats.answers import Predictions

COMMANDS = ("submit run", "verify", "build --out site")


def fill(folder, entries, items=534, metrics=("mcc", "sensitivity", "specificity", "auroc")):
    """Give `folder` a made-up track, `crowded`, with so many entries, and one more run to submit, in `run`."""
    rng, board = np.random.default_rng(0), folder / "leaderboard"
    gold, hardness = rng.random(items) < 0.3, rng.normal(size=items)

    def scores(skill):
        """Systems find the same items hard, as real ones do."""
        return (1 / (1 + np.exp(-np.where(gold, skill, -skill) - hardness - rng.normal(size=items)))).round(4).tolist()

    columns = {"id": range(items), "text": [f"Study {at}." for at in range(items)], "trial": gold}
    for name, own in {"first": scores(1.5), "newcomer": scores(2.5)}.items():
        columns |= {name: [score >= 0.5 for score in own], f"{name} score": own}
    with (folder / "crowded.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    imported = {"kind": "imported", "source": "crowded.csv", "join": "id", "credit": "Made up"}
    card = {
        "dataset": {
            "splits": {"test": "crowded.csv"},
            "id": "id",
            "text": "text",
            "label": "trial",
            "positive": "True",
        },
        "systems": {name: imported | {"label": name, "score": f"{name} score"} for name in ("first", "newcomer")},
        "metrics": metrics,
    }
    (folder / "crowded.yaml").write_text(json.dumps(card))
    run = RunFolder.open(harness.run(folder / "crowded.yaml", out=folder / "run", quiet=True).folder)
    (first,) = submit(run.path, board, Submission(["first"])).added

    like = Entry.read(first / ENTRY)
    for name in (f"system-{at}" for at in range(1, entries)):
        own = enumerate(scores(rng.uniform(0.5, 3)))
        rows = [{"item": str(at), "label": str(score >= 0.5).lower(), "score": score} for at, score in own]
        marked = run.gold.mark([Output(**row) for row in rows])
        changes = {"name": name, "system_hash": digest(name), "outputs_hash": rows_hash(rows)}
        changes |= {
            "origin": "harness",
            "cost": rng.exponential(3),
            "metrics": {m: marked.estimate(m) for m in metrics},
        }
        (path := first.with_name(name)).mkdir()
        (path / ENTRY).write_text(like.model_copy(update=changes).sealed())
        (path / OUTPUTS).write_text("".join(json.dumps(row) + "\n" for row in rows))


def ranked(skills, rng, items, metric):
    """The ranking of made-up entries, of which the first is the reference."""
    gold, key = (rng.random(items) < 0.3).astype(int), Gold([], ["false", "true"], True)
    noise = rng.normal(size=items) + rng.normal(size=(len(skills), 1, items))
    scores = 1 / (1 + np.exp((1 - 2 * gold) * np.reshape(skills, (-1, 1, 1)) - noise))
    given = (Predictions(2, True, gold, (own >= 0.5).astype(int), np.dstack([1 - own, own])) for own in scores)
    marked, how = {str(at): ScoredOutputs(key, answers) for at, answers in enumerate(given)}, find_metric(metric)
    values = {name: {metric: Estimate(value=how.value(one.prepared(metric)))} for name, one in marked.items()}
    rows = [Standing(name=name, model=None, origin="made up", metrics=own) for name, own in values.items()]
    return rank(rows, marked, metric, "0")


def ties(boards=300):
    """On what share of boards any two equally good entries are told apart. The tests' level allows 5%."""
    rng, rows, total = np.random.default_rng(1), [], np.zeros(2)
    for metric, items, skills in [
        ("mcc", 60, [1] * 8),
        ("mcc", 500, [1] * 8),
        ("auroc", 200, [1] * 4),
        ("mcc", 300, [1.5] * 4 + [0.5] * 4),
    ]:
        wrong = np.zeros(2)
        for _ in range(boards):
            found = ranked(skills, rng, items, metric)
            own = np.array([skills[int(name)] for name in found.pairs.names])
            verdicts = [row.verdict for row, skill in zip(found.standings, own, strict=True) if skill == skills[0]]
            wrong += (found.pairs.beats & (own == own[:, None])).any(), bool({"beats", "trails"} & set(verdicts))
        entries = " and ".join(str(skills.count(skill)) for skill in set(skills))
        rows.append([metric, items, entries, *(f"{share:.1%}" for share in wrong / boards)])
        total += wrong
    rows.append(["All", "", "", *(f"{share:.1%}" for share in total / (boards * len(rows)))])
    print_table(["Metric", "Items", "Equal entries", "In the ranks", "Against the reference"], *rows)


def main(*sizes):
    rows = []
    for entries in sizes or (50, 500):
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder), int(entries))
            lines = ([sys.executable, "-m", "harness", "leaderboard", *command.split()] for command in COMMANDS)
            rows.append([entries, *(f"{timed(line, folder).seconds:.1f} s" for line in lines)])
    print_table(["Entries", *(f"`{command.split()[0]}`" for command in COMMANDS)], *rows)


if __name__ == "__main__":
    ties() if sys.argv[1:] == ["ties"] else main(*sys.argv[1:])
