"""Curves and the threshold slider's stops, under the metrics' rules for ties, folds and unreadable answers."""

from decimal import ROUND_FLOOR, Decimal
from math import isnan
from typing import Any

import numpy as np

from harness.metrics import find_metric
from harness.metrics.labels import LabelMetric
from harness.metrics.scores import rankings
from harness.stats.answers import UNREADABLE, Answers, Floats, Ints
from harness.stats.exact import clopper_pearson, proportion_interval
from harness.stats.tally import Tally, mean_defined

STEPS = 200
"""A curve has a point at each recall 1/STEPS, 2/STEPS, … 1, so that folds and repeats can be averaged."""
BINS = 10
_SUMMARIES = ("auroc", "average-precision", "brier")


def by_class(answers: Answers) -> list[dict[str, Any]]:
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


def _view(answers: Answers, of_class: int | None, traces: list[Floats]) -> dict[str, Any]:
    view: dict[str, Any] = {"class": of_class, "calibration": _calibration(answers)}
    if traces:
        view |= dict(zip(("false_positives", "precision", "read"), np.mean(traces, 0).round(5).tolist(), strict=True))
    names = (*_SUMMARIES, "wss@95") if answers.binary else _SUMMARIES
    return view | {name: _plain(find_metric(name).value(answers)) for name in names}


def _traces(answers: Answers) -> list[Floats]:
    return [_trace(positive, scores) for _, positive, scores in rankings(answers) if 0 < positive.mean() < 1]


def _trace(positive: Ints, scores: Floats) -> Floats:
    """At each recall: the false positive rate, the precision, and the share of items read."""
    place = np.unique(-scores, return_inverse=True)[1]
    sizes, positives = np.bincount(place), np.bincount(place, positive)
    read, found = sizes.cumsum(), positives.cumsum()
    wanted = np.arange(1, STEPS + 1) * found[-1] / STEPS
    block = np.searchsorted(found, wanted)
    m, q, read, hits = sizes[block], positives[block], read[block], found[block]
    # Tied items are read in random order, as in AUROC and WSS@r.
    false_positives = read - hits - (m - q) * (hits - wanted) / q
    expected = read - m + (np.ceil(wanted) - (hits - q)) * (m + 1) / (q + 1)
    return np.stack([false_positives / (len(scores) - found[-1]), hits / read, expected / len(scores)])


def _calibration(answers: Answers) -> list[dict[str, float]]:
    """Scores in equal bins against what happened. With many classes, the score is that of the likeliest class."""
    assert answers.scores is not None
    if answers.binary:
        scores, happened = answers.scores[..., 1], answers.gold == 1
    else:
        scores, happened = answers.scores.max(axis=-1), answers.scores.argmax(axis=-1) == answers.gold
    bins, points = np.minimum((scores * BINS).astype(int), BINS - 1), []
    for at in np.unique(bins):
        inside = bins == at
        hits, trials = (inside & happened).sum(axis=0), inside.sum(axis=0)
        low, high = proportion_interval(hits, trials, answers.groups)
        point = {"score": scores[inside].mean(), "value": hits.sum() / trials.sum(), "low": low, "high": high}
        points.append({name: round(float(x), 5) for name, x in (point | {"n": trials.sum() / len(bins)}).items()})
    return points


def thresholds(answers: Answers, own: float | None) -> dict[str, Any]:
    """By threshold, what a run of a binary system with that `threshold` would score."""
    assert answers.scores is not None
    readable, positive = answers.labels != UNREADABLE, answers.gold == 1
    stops = _stops(answers.scores[..., 1], readable, positive, own)
    # An unreadable answer is wrong at every threshold.
    scores = np.where(readable, answers.scores[..., 1], np.where(positive, -np.inf, np.inf))
    found, alarms = (
        np.array([side.sum() - np.searchsorted(np.sort(run[side]), stops) for run in scores], dtype=float)
        for side in (positive, ~positive)
    )
    true = np.broadcast_to(np.reshape([np.sum(~positive), positive.sum()], (2, 1, 1)), (2, *found.shape)).astype(float)
    said = found + alarms
    tally = Tally(np.stack([true[0] - alarms, found]), true, np.stack([len(positive) - said, said]))
    columns = {"found": found.mean(axis=0), "alarms": alarms.mean(axis=0), "read": said.mean(axis=0) / len(positive)}
    for name in ("sensitivity", "specificity", "precision", "wss"):
        metric = find_metric(name)
        assert isinstance(metric, LabelMetric)
        columns[name] = mean_defined(metric.formula(tally)[1])
    if positive.any():
        columns["low"], columns["high"] = _sensitivity_intervals(answers, scores, stops, found.sum(axis=0))
    shown = {name: [_plain(x) for x in column.tolist()] for name, column in columns.items()}
    return shown | {"at": stops.tolist(), "own": own, "positives": int(positive.sum())}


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


def _sensitivity_intervals(answers: Answers, scores: Floats, stops: Floats, found: Floats) -> Floats:
    positive = answers.gold == 1
    scores, groups = scores[:, positive], None if answers.groups is None else answers.groups[positive]
    trials = np.full(scores.shape[1], len(scores))
    counts, first, again = np.unique(found, return_index=True, return_inverse=True)
    if len(scores) == 1 and groups is None:
        bounds = [clopper_pearson(count, len(trials)) for count in counts]
    else:
        bounds = [proportion_interval((scores >= stop).sum(axis=0), trials, groups) for stop in stops[first]]
    return np.asarray(bounds)[again].T


def _plain(value: float) -> float | None:
    return None if isnan(value) else value
