from collections import defaultdict
from statistics import mean, stdev

import pytest
from sklearn.metrics import f1_score

from harness.runner.folder import RunFolder
from harness.runner.folds import over_folds
from tests.support.project import documents


def test_mean_and_sd_are_those_of_every_fold_of_every_round(project):
    rows = [row | {"design": "rct"} if at % 7 == 0 else row for at, row in enumerate(documents(60))]
    project.csv("all.csv", rows)
    dataset = {"splits": {"test": "all.csv"}, "folds": {"k": 3, "repeats": 2}, "positive": None}
    project.run({"tfidf": {"kind": "baseline"}}, dataset)
    gold, folds = {row["id"]: row["design"] for row in rows}, defaultdict(list)
    for output in project.outputs("tfidf"):
        folds[output["fold"]].append((gold[output["item"]], output["label"]))
    values = [f1_score(*zip(*pairs, strict=True), average="macro") for pairs in folds.values()]
    assert (len(values), stdev(values) > 0) == (6, True)
    marked = RunFolder.open(project.out).marked("tfidf")
    assert over_folds(marked, "macro-f1") == pytest.approx((mean(values), stdev(values)))


def test_there_is_none_without_folds(project):
    project.run({"tfidf": {"kind": "baseline"}})
    assert over_folds(RunFolder.open(project.out).marked("tfidf"), "mcc") is None
