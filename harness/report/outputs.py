"""What a system's outputs say over all items: the spread of scores, an explainer's trends, a verifier's changes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.core.items import Output
from harness.core.result import Result
from harness.metrics import find_metric
from harness.metrics.means import per_field
from harness.report.documents import Items
from harness.scoring.score import ScoredOutputs
from harness.stats.answers import Floats
from harness.stats.counts import ratio

QUANTILES = 101
FREQUENCIES = (1, 10, 100)
STRONGEST = 10
_SHARES = np.linspace(0, 1, 51)


def spreads(scored: ScoredOutputs, result: Result, items: Items) -> dict[str, Any]:
    """By metric, the percentiles of the items' scores; and on the system's first metric, each item's score."""
    scores = {name: own for name in _fitting(scored, result) if (own := _by_item(scored, name)) is not None}
    known = {name: own[~np.isnan(own)] for name, own in scores.items()}
    # Few items are kept as they are, since percentiles of them would repeat some more than others.
    shares = np.linspace(0, 1, QUANTILES)
    found: dict[str, Any] = {
        "values": {
            name: _rounded(np.sort(own) if len(own) <= QUANTILES else np.quantile(own, shares, method="nearest"))
            for name, own in known.items()
        }
    }
    if first := next(iter(scores), None):
        place = {item.id: at for at, item in enumerate(scored.gold.items)}
        order = [place[item.id] for item in items.rows]
        parts = (name for name in scores if name.partition("/")[0] == first or name == first)
        found |= {"first": first, "items": {name: _rounded(scores[name][order]) for name in parts}}
    return found


def _fitting(scored: ScoredOutputs, result: Result) -> list[str]:
    whole = [name for name in result.metrics if scored.fits(name)]
    return [*whole, *(part for name in whole for part in per_field(find_metric(name), result.fields))]


def _by_item(scored: ScoredOutputs, metric: str) -> Floats | None:
    answers = scored.prepared(metric)
    return ratio(answers.terms.sums, answers.terms.counts) if answers and answers.terms else None


def _rounded(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else round(float(value), 3) for value in values]


def overview(scored: ScoredOutputs) -> dict[str, Any]:
    outputs = [output for own in scored.outputs.values() for output in own if output.attributions]
    masked = [taken for output in outputs if (taken := output.measures.get("masking"))]
    curves = {
        name: {side: _mean_curve(masked, side, name) for side in ("own", "control")}
        for name in ("positive", "negative", "deleted")
    }
    by_class: dict[str, list[Output]] = defaultdict(list)
    for output in outputs:
        by_class[output.label or ""].append(output)
    return {"curves": curves, "tokens": {name: _strongest(own) for name, own in sorted(by_class.items())}}


def _mean_curve(masked: Sequence[dict[str, Any]], side: str, name: str) -> list[float]:
    """The change in probability at each share of a curve's steps, since texts have different numbers of them."""
    changes = [
        np.interp(_SHARES, np.linspace(0, 1, len(steps) + 1), [taken["whole"], *steps]) - taken["whole"]
        for taken in masked
        if (steps := taken[side][name])
    ]
    return list(np.mean(changes, axis=0).round(4).tolist()) if changes else []


def _strongest(outputs: Sequence[Output]) -> dict[int, dict[str, list[tuple[str, float, int]]]]:
    """For each least frequency, the tokens with the highest and lowest mean attribution. Repeats count once."""
    values: dict[str, list[float]] = defaultdict(list)
    places: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for output in outputs:
        for at, (token, value) in enumerate(zip(output.tokens or (), output.attributions or (), strict=False)):
            values[token].append(value)
            places[token].add((output.item, at))
    rows = sorted(
        ((token, sum(own) / len(own), len(places[token])) for token, own in values.items()), key=lambda r: -r[1]
    )
    found = {}
    for least in FREQUENCIES:
        common = [row for row in rows if row[2] >= least]
        found[least] = {
            "for": [row for row in common if row[1] > 0][:STRONGEST],
            "against": [row for row in reversed(common) if row[1] < 0][:STRONGEST],
        }
    return found


@dataclass(frozen=True)
class Changes:
    """Numbers of items, as means over repeats and rounds of folds, and weighted as the scores are."""

    verifier: str
    checked: str
    among: str
    fixed: float
    caused: float
    left_wrong: float
    left_right: float


def changes(result: Result, scored: Mapping[str, ScoredOutputs]) -> list[Changes]:
    found = []
    for name, own in scored.items():
        if (checked := result.systems[name].about.verifies or "") not in scored:
            continue
        gold, rounds = own.answers.gold, len(own.gold.items[0].folds) or 1
        sides = [(side.answers.labels == gold).reshape(rounds, -1, len(gold)) for side in (scored[checked], own)]
        # Each repeat is paired with the one that it was shown; the side with fewer is used again in turn.
        turns = np.arange(max(side.shape[1] for side in sides))
        before, after = (side[:, turns % side.shape[1]] for side in sides)
        parts = {"all": gold >= 0} | ({"positive": gold == 1, "negative": gold == 0} if own.gold.binary else {})
        for among, items in parts.items():
            cells = (~before & after, before & ~after, ~before & ~after, before & after)
            weights = own.answers.stands_for * items
            found.append(Changes(name, checked, among, *(float((cell @ weights).mean()) for cell in cells)))
    return found
