"""A metric within each fold, for the mean ± SD that papers report."""

from dataclasses import replace
from math import isfinite
from statistics import fmean, stdev

import numpy as np

from harness.metrics import find_metric
from harness.runner.scoring import Marked


def over_folds(marked: Marked, metric: str) -> tuple[float, float] | None:
    """The mean and sample SD of the folds' values; None without folds, or if any of them has no value.

    It is no interval, because folds share their training items.
    """
    answers, values = marked.answers, []
    if answers.folds is None or marked.gives != "label" or not marked.fits(metric):
        return None
    how = find_metric(metric)
    for runs in np.split(np.arange(len(answers.labels)), len(marked.key.items[0].folds)):  # Each round's repeats.
        scores = None if answers.scores is None else answers.scores[runs]
        own, folds = replace(answers, labels=answers.labels[runs], scores=scores, folds=None), answers.folds[runs[0]]
        for fold in np.unique(folds):
            prepared = how.prepare(own.take(np.flatnonzero(folds == fold)), marked.key.classes)
            values.append(np.nan if prepared is None else how.value(prepared))
    return (fmean(values), stdev(values)) if len(values) > 1 and all(map(isfinite, values)) else None
