"""Curves and the threshold slider's stops, under the metrics' rules for ties, folds and unreadable answers."""

from decimal import ROUND_FLOOR, Decimal
from math import isnan
from typing import Any

import numpy as np

from harness.metrics import find_metric
from harness.metrics.labels import LabelMetric
from harness.metrics.scores import BINS, claims, rankings
from harness.stats.answers import UNREADABLE, Floats, Ints, Predictions
from harness.stats.counts import ConfusionCounts, mean_defined
from harness.stats.exact import share_interval

STEPS = 200
"""A curve has a point at each recall 1/STEPS, 2/STEPS, … 1, so that folds and repeats can be averaged."""
_SUMMARIES = ("auroc", "average-precision", "brier", "wss@95")


def by_class(answers: Predictions) -> list[dict[str, Any]]:
    """A binary task's curves; or the mean over classes, and then each class against the rest."""
    whole = answers.with_worst_scores()
    if answers.binary:
        return [_view(whole, None, _traces(whole))]
    views, traces = [], []
    for name in np.unique(answers.gold):
        one = answers.against_rest(name).with_worst_scores()
        views.append(_view(one, int(name), own := _traces(one)))
        traces += own
    return [_view(whole, None, traces), *views]


def _view(answers: Predictions, of_class: int | None, traces: list[Floats]) -> dict[str, Any]:
    view: dict[str, Any] = {"class": of_class, "calibration": _calibration(answers)}
    if traces:
        view |= dict(zip(("false_positives", "precision", "read"), np.mean(traces, 0).round(5).tolist(), strict=True))
    metrics = (metric for metric in map(find_metric, _SUMMARIES) if answers.binary or not metric.binary_only)
    values = {metric.name: _plain(metric.value(answers)) for metric in metrics}
    return view | values | {"titles": {name: find_metric(name).title for name in values}}


def _traces(answers: Predictions) -> list[Floats]:
    ranked = (one for one in rankings(answers) if 0 < one[1].mean() < 1)
    return [_trace(positive, scores, answers.stands_for[items]) for items, positive, scores in ranked]


def _trace(positive: Ints, scores: Floats, weights: Floats) -> Floats:
    """At each recall: the false positive rate, the precision, and the share of items read."""
    place = np.unique(-scores, return_inverse=True)[1]
    sizes, positives = np.bincount(place, weights), np.bincount(place, positive * weights)
    read, found = sizes.cumsum(), positives.cumsum()
    wanted, total = np.minimum(np.arange(1, STEPS + 1) * found[-1] / STEPS, found[-1]), read[-1]
    block = np.searchsorted(found, wanted)
    m, q, read, hits = sizes[block], positives[block], read[block], found[block]
    # Tied items are read in random order, as in AUROC and WSS@r.
    false_positives = read - hits - (m - q) * (hits - wanted) / q
    expected = read - m + (np.minimum(np.ceil(wanted), hits) - (hits - q)) * (m + 1) / (q + 1)
    return np.stack([false_positives / (total - found[-1]), hits / read, expected / total])


def _calibration(answers: Predictions) -> list[dict[str, float]]:
    """Scores in equal bins against what happened."""
    scores, happened = claims(answers)
    bins, points = np.minimum((scores * BINS).astype(int), BINS - 1), []
    for at in np.unique(bins):
        inside = bins == at
        hits, trials = (inside * happened).sum(axis=0), inside.sum(axis=0)
        low, high = share_interval(hits, trials, answers)
        size = trials @ answers.stands_for
        point = {"score": (scores * inside).sum(axis=0) @ answers.stands_for / size, "low": low, "high": high}
        point["value"] = hits @ answers.stands_for / size
        points.append({name: round(float(x), 5) for name, x in (point | {"n": trials.sum() / len(bins)}).items()})
    return points


def _from(stops: Floats, scores: Floats, weights: Floats) -> Floats:
    """The weight of the items that score each stop or more."""
    order = np.argsort(scores)
    return np.asarray(np.append(weights[order][::-1].cumsum()[::-1], 0)[np.searchsorted(scores[order], stops)])


def thresholds(answers: Predictions, own: float | None, above: bool = False) -> dict[str, Any]:
    """By threshold, what a run of a binary system with that `threshold` would score. `above` makes it strict.

    The stop `start` is the run as it was scored. If no one threshold gives its labels, that stop's `at` is None.
    """
    assert answers.scores is not None
    readable, positive = answers.labels != UNREADABLE, answers.gold == 1
    stops = _stops(answers.scores[..., 1], readable, positive, own)
    cuts = np.nextafter(stops, np.inf) if above else stops
    # An unreadable answer is wrong at every threshold.
    wrong = np.where(positive, -np.inf, np.inf)
    scores, labels = np.where(readable, answers.scores[..., 1], wrong), np.where(readable, answers.labels, wrong)
    columns = _figures(answers, scores, cuts) | {"at": stops.tolist()}
    start = columns["at"].index(0.5 if own is None else own)
    if not np.array_equal(scores >= cuts[start], labels >= 1):
        run = _figures(answers, labels, np.ones(1)) | {"at": [None]}
        start = sum(read > run["read"][0] for read in columns["read"])
        columns = {name: [*column[:start], *run[name], *column[start:]] for name, column in columns.items()}
    positives, negatives = (float(answers.stands_for[side].sum()) for side in (positive, ~positive))
    return columns | {"start": start, "above": above, "positives": positives, "negatives": negatives}


def _figures(answers: Predictions, scores: Floats, cuts: Floats) -> dict[str, list[Any]]:
    positive = answers.gold == 1
    weights, sides = answers.stands_for, (positive, ~positive)
    found, alarms = (np.array([_from(cuts, run[side], weights[side]) for run in scores]) for side in sides)
    positives, negatives = (float(weights[side].sum()) for side in sides)
    true, total = np.broadcast_to(np.reshape([negatives, positives], (2, 1, 1)), (2, *found.shape)), weights.sum()
    predicted = found + alarms
    counts = ConfusionCounts(np.stack([true[0] - alarms, found]), true, np.stack([total - predicted, predicted]))
    columns = {"found": found.mean(axis=0), "alarms": alarms.mean(axis=0), "read": predicted.mean(axis=0) / total}
    for name in ("sensitivity", "specificity", "precision", "wss"):
        metric = find_metric(name)
        assert isinstance(metric, LabelMetric)
        columns[name] = mean_defined(metric.formula(counts)[1])
    if positive.any():
        columns["low"], columns["high"] = _sensitivity_intervals(answers, scores, cuts, found.sum(axis=0))
    return {name: [_plain(x) for x in column.tolist()] for name, column in columns.items()}


def _stops(scores: Floats, readable: Any, positive: Any, own: float | None) -> Floats:
    """Every hundredth, and short decimals just below the scores, which for an LLM crowd at 0 and 1."""
    stops = {at / 100 for at in range(101)} | ({own} if own is not None else set())
    for side, most in ((positive, 100), (~positive, 20)):
        distinct = np.unique(scores[readable & side])
        # The lowest positives decide a high sensitivity, so each of them has a stop.
        for score in (*distinct[: most // 2], *distinct[:: len(distinct) // most + 1]):
            exact = Decimal(repr(float(score)))
            digit = Decimal(1).scaleb(min(exact, 1 - exact).adjusted() - 2)
            stops.add(float(exact.quantize(digit, ROUND_FLOOR)))
    return np.array(sorted(stops))


def _sensitivity_intervals(answers: Predictions, scores: Floats, stops: Floats, found: Floats) -> Floats:
    positive = answers.gold == 1
    trials = positive * len(scores)
    _, first, again = np.unique(found, return_index=True, return_inverse=True)
    bounds = [share_interval((scores >= stop).sum(axis=0) * positive, trials, answers) for stop in stops[first]]
    return np.asarray(bounds)[again].T


def _plain(value: float) -> float | None:
    return None if isnan(value) else value
