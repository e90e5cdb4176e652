"""Times every command and feature on a small input and ten times that: python -m benchmarks.width [ITEMS] [WORD...]

The documents are new ones, made of sentences from StudyTypeTeller's abstracts. A command is timed as a whole process.
A Python function is timed with its imports done and a cache of its own. With words, only the steps that start with one
of them are run; some need those before them.
"""

import csv
import json
import os
import random
import shlex
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import harness
from benchmarks import leaderboard, readers
from benchmarks.mock_api import server, timed
from benchmarks.table import headline, print_table
from harness.core.sheets import unguarded
from harness.gate import check
from harness.report import write_report
from harness.screen.rounds import screen

WARM_UP = 100  # Items on which each Python function is first called, so that its imports are done.
ENTRIES = 30  # Test items for each leaderboard entry: 100 entries beside 3,000 items.
# So little of a model that the time is mostly the harness's.
TINY = {"model": "sentence-transformers/all-MiniLM-L6-v2", "layers": 1, "max_tokens": 16, "too_long": "cut"}
AUDIT = "--reading agreement --all-classes --labels-file labels.txt --model one --twice 0"
FEATURES = ("questions", "quotes", "passages", "cascade", "function", "command")  # Each has a card.
RULE = """import json, sys
def classify(text): return "random" in text
if __name__ == "__main__":
    for item in map(json.loads, sys.stdin): print(json.dumps({"id": item["id"], "label": classify(item["text"])}))
"""
run, predict = partial(harness.run, quiet=True), partial(harness.predict, "binary.yaml", systems=["tfidf"], quiet=True)


def steps(items):
    """In order: the name, the command line and the Python call. A step may lack either."""
    yield "list", "list", None
    yield "schema", "schema", None
    yield "init", "init test.csv --text text --label design --out new.yaml", None
    yield "validate", "validate binary.yaml", partial(harness.load, "binary.yaml")
    yield "validate --data", "validate binary.yaml --data", lambda: harness.load("binary.yaml").data()
    yield "data fetch", "data fetch binary.yaml", None
    yield "run --dry-run", "run binary.yaml --system llm --dry-run", None
    llm = partial(run, "binary.yaml", systems=["llm"], out="llm", concurrency=64)
    for state in ("an LLM", "the same, cached"):
        yield f"run: {state}", "run binary.yaml --system llm --out llm --concurrency 64", llm
    for name in ("tfidf", "encoder"):
        line = f"run binary.yaml --system {name} --out {name}"
        yield f"run: fit {name}", line, partial(run, "binary.yaml", systems=[name], out=name)
    yield "export", "export binary.yaml --out model", partial(harness.export, "binary.yaml", out="model", quiet=True)
    for card in ("ranked", "classes"):
        yield f"run: intervals, {card}", f"run {card}.yaml --out {card}", partial(run, f"{card}.yaml", out=card)
    for card in FEATURES:
        call = partial(run, f"{card}.yaml", out=card, concurrency=64, allow_code=True)
        yield f"run: {card}", f"run {card}.yaml --out {card} --concurrency 64 --allow-code", call
    frame = pandas.read_csv("test.csv")
    labelled = {"label": "design", "positive": [name for name in frame.design.unique() if is_trial(name)]}
    systems = {"tfidf": make_pipeline(TfidfVectorizer(), LogisticRegression()), "rule": lambda text: "random" in text}
    fitted = {"train": pandas.read_csv("train.csv"), "systems": systems, "quiet": True}
    yield "evaluate", None, partial(harness.evaluate, frame, text="text", **labelled, **fitted)
    yield "compare: two columns", None, partial(harness.compare, "score0", "score1", frame=frame, **labelled)
    yield "compare", "compare ranked/s0 ranked/s1", partial(harness.compare, "ranked/s0", "ranked/s1")
    yield "report", "report ranked", partial(write_report, Path("ranked"))
    yield "check", "check ranked.yaml --against ranked", partial(check, "ranked.yaml", against="ranked", quiet=True)
    for suffix in ("csv", "ris", "xlsx"):
        line, out = f"predict binary.yaml new.csv --system tfidf --out screened.{suffix}", f"screened.{suffix}"
        yield f"predict: to {suffix}", line, partial(predict, ["new.csv"], out=out)
    for file, what in (("new.csv", "first order"), ("decided.csv", "a tenth decided")):
        yield (
            f"screen: {what}",
            f"screen {file} --out read-{file}",
            partial(screen, [file], out=f"read-{file}", quiet=True),
        )
    for file in ("screened.csv", "screened.ris", "screened.xlsx", "records.nbib", "records.xml"):
        yield f"data show: {file.partition('.')[2]}", f"data show {file}", None
    yield "audit plan", f"audit plan {AUDIT} --size {items} --out audit", None
    yield "audit sample", "audit sample audit test.csv --label said0", None
    yield "audit export", "audit export audit --reviewer first --out sheet.csv", None
    yield "audit import", "audit import audit sheet.csv --reviewer first", None
    yield "audit report", "audit report audit", None
    yield "audit dataset", "audit dataset audit --out reviewed", None
    yield "audit rate", "audit rate new.csv --explanation text,title --out ratings", None
    yield "audit match", "audit match test.csv --candidate said0 --reference design --out matches", None
    for line in ("submit run", "verify", "build --out site", "release 1"):
        yield f"leaderboard {line.split()[0]}", f"leaderboard {line}", None
    yield "cache info", "cache info", None
    yield "cache prune", "cache prune --kind replies --yes", None


def is_trial(design):
    return design.startswith("Human-RCT")


def documents(items, dice):
    """Rows with a real class's sentences, and eight systems' answers, of which the later are worse."""
    sentences = defaultdict(list)
    for example in harness.load("study-type").data(["tfidf"]).partitions[0].train:
        sentences[example.gold] += example.item.text.split(". ")
    classes = sorted(sentences)
    for at, design in enumerate(dice.choices(classes, [len(sentences[name]) for name in classes], k=items)):
        title, *rest = dice.choices(sentences[design], k=10)
        row = {"id": f"d{at}", "title": title, "text": ". ".join([title, *rest]), "design": design}
        row["subjects"] = "humans" if design.startswith("Human") else "others"
        for system in range(8):
            row[f"said{system}"] = said = dice.choice(classes) if dice.random() < 0.1 + system / 50 else design
            row[f"score{system}"] = round((dice.random() + is_trial(said)) / 2, 6)
        yield row


def write_rows(path, rows):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def prepare(items, rows):
    for at, name in enumerate(("train", "test", "new")):
        write_rows(f"{name}.csv", rows[at * items : (at + 1) * items])
    write_rows("validation.csv", rows[3 * items : 3 * items + max(items // 4, 100)])
    decisions = ["include" if is_trial(row["design"]) else "exclude" for row in rows[: items // 10]] + [""] * items
    write_rows("decided.csv", [row | {"my_decision": one} for row, one in zip(rows[:items], decisions, strict=False)])
    Path("rule.py").write_text(RULE)
    for suffix in ("nbib", "xml"):
        readers.write(Path(f"records.{suffix}"), suffix, items)
    classes = sorted({row["design"] for row in rows[items : 2 * items]})
    Path("labels.txt").write_text("\n".join(sorted({row["design"] for row in rows})))
    dataset = {"splits": {"test": "test.csv"}, "id": "id", "text": "text", "label": "design"}
    binary = dataset | {"positive": [name for name in classes if is_trial(name)]}
    imported = {f"s{at}": {"kind": "imported", "source": "test.csv", "join": "id"} for at in range(8)}
    said = {name: own | {"label": f"said{name[1]}"} for name, own in imported.items()}
    llm, tfidf = {"kind": "llm", "model": "mock/small"}, {"kind": "baseline"}
    trained = {"train": "train.csv", "test": "test.csv"}
    questions = {
        "design": {"ask": "What is the study's design?", "label": "design"},
        "subjects": {"ask": "Were the subjects human patients?", "label": "subjects", "positive": ["humans"]},
    }
    asked = {"splits": {"test": "test.csv"}, "id": "id", "text": "text", "questions": questions}
    cascade = {"kind": "cascade", "first": "tfidf", "then": "llm", "share": 0.2}
    cards = {
        "questions": {"dataset": asked, "systems": {"llm": llm}},
        "quotes": {"dataset": asked, "systems": {"llm": llm | {"quotes": True}}},
        "passages": {"dataset": asked | {"splits": trained}, "systems": {"tfidf": tfidf | {"passages": 3}}},
        "cascade": {
            "question": "Is this a randomised trial in humans?",  # So that no reply is in the cache already.
            "dataset": binary | {"splits": trained | {"validation": "validation.csv"}},
            "systems": {"tfidf": tfidf | {"calibrate": True}, "llm": llm | {"optional": True}, "both": cascade},
        },
        "function": {"dataset": binary, "systems": {"rule": {"kind": "python", "function": "rule:classify"}}},
        "command": {"dataset": binary, "systems": {"rule": {"kind": "command", "run": [sys.executable, "rule.py"]}}},
        "binary": {
            "dataset": binary | {"splits": trained},
            "systems": {
                "llm": llm,
                "tfidf": tfidf,
                "encoder": {"kind": "encoder", "train": {"epochs": 1, "batch_size": 256}} | TINY,
            },
            "metrics": ["mcc", "sensitivity", "specificity"],
        },
        "ranked": {
            "dataset": binary,
            "systems": {name: own | {"score": f"score{name[1]}"} for name, own in said.items()},
            "metrics": ["mcc", "sensitivity", "specificity", "auroc", "wss@95"],
        },
        "classes": {"dataset": dataset, "systems": said, "metrics": ["mcc", "accuracy", "f1"]},
    }
    for name, card in cards.items():
        Path(f"{name}.yaml").write_text(json.dumps(card))


def review(rows):
    """Fills in the exported sheet, always agreeing with the model."""
    said = {" ".join(row["text"].split()): row["said0"] for row in rows}
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        sheet = list(csv.DictReader(file))
    write_rows("sheet.csv", [row | {"label": said[" ".join(unguarded(row["text"]).split())]} for row in sheet])


def measure(items, rows, words, python):
    """Each step's timing: as a command, or in seconds as a Python call."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["HARNESS_HOME"] = f"{folder}/home"
        prepare(items, rows)
        for name, line, call in steps(items):
            if (words and not name.startswith(words)) or not (call if python else line):
                continue
            if name == "audit import":
                review(rows)
            if name == "leaderboard submit":
                leaderboard.fill(Path(folder), items // ENTRIES)
            if python:
                started = time.perf_counter()
                call()
                found[name] = time.perf_counter() - started
            else:
                found[name] = timed([sys.executable, "-m", "harness", *shlex.split(line)], folder)
    return found


def main(items=300, *words):
    sizes = int(items), 10 * int(items)
    rows = list(documents(4 * sizes[1], random.Random(7)))
    with server() as (os.environ["MOCK_BASE_URL"], _):
        usual, large = (measure(size, rows, words, python=False) for size in sizes)
        _, *calls = (measure(size, rows, words, python=True) for size in (WARM_UP, *sizes))
    table = [["Command", *(f"{size:,} items" for size in sizes), "Growth", "Peak memory"]]
    table[0] += [f"Python, {size:,}" for size in sizes]
    growth = {name: large[name].seconds / usual[name].seconds for name in usual}
    for name in usual | calls[0]:
        as_command = [""] * 4
        if name in usual:
            as_command = [f"{each[name].seconds:.1f} s" for each in (usual, large)]
            as_command += [f"{growth[name]:.1f}×", f"{large[name].megabytes:,.0f} MB"]
        table.append([name, *as_command, *(f"{each[name]:.2f} s" if name in each else "" for each in calls)])
    print_table(*table)
    if not (worst := max(growth, key=growth.get, default=None)):
        return
    ours, beside = (f"{each[worst].seconds:.3g} s" for each in (large, usual))
    headline(f"Ten times the input, at worst (`{worst}`)", ours, f"a tenth, {beside}", growth[worst], 11, at_most=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
