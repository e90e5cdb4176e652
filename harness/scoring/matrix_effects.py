"""The two-way ANOVA of each matrix: its models, or else its first setting, against all its other settings together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from harness.card.model import Card
from harness.core.result import FactorEffect
from harness.metrics import find_metric
from harness.metrics.questions import parts_of
from harness.scoring.score import ScoredOutputs
from harness.stats.anova import two_way_anova
from harness.stats.answers import Floats, Predictions
from harness.stats.counts import ratio


def factor_effects(card: Card, scored: Mapping[str, ScoredOutputs], notices: list[str]) -> list[FactorEffect]:
    """For each metric that is a mean over items, and each of its fields."""
    matrices: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for name in scored:
        if cell := card.systems[name].cell:
            matrices[cell.of][name] = cell.levels
    effects = [effect for of, cells in matrices.items() for effect in _effects(card, of, cells, scored)]
    if not effects:
        notices.append(
            "There is no ANOVA. It needs every system of a matrix that varies two settings or more, "
            "and a metric that is a mean over items."
        )
    return effects


def _effects(
    card: Card, matrix: str, cells: dict[str, dict[str, str]], scored: Mapping[str, ScoredOutputs]
) -> Iterator[FactorEffect]:
    one, levels = next(iter(cells.items()))
    first, *rest = sorted(levels, key=lambda setting: setting != "model")
    grid: dict[str, dict[tuple[str, ...], str]] = defaultdict(dict)
    for name, own in cells.items():
        grid[own[first]][tuple(own[setting] for setting in rest)] = name
    columns = list(dict.fromkeys(column for row in grid.values() for column in row))
    if len(cells) < len(grid) * len(columns):
        return
    second = " + ".join(rest)
    for whole in card.metrics_of(one):
        for metric in (whole, *parts_of(whole, scored[one].gold.task)):
            answers = [scored[row[column]].prepared(metric) for row in grid.values() for column in columns]
            means = [
                _by_paper(own) for own in answers if own and own.terms and not find_metric(metric).too_few_rated(own)
            ]
            if len(means) < len(answers):
                continue
            scores = np.transpose(means).reshape(-1, len(grid), len(columns))
            with suppress(ValueError):  # Too few levels or papers.
                yield from two_way_anova(scores, matrix, metric, first, second)


def _by_paper(answers: Predictions) -> Floats:
    from harness.stats.means import by_unit

    return ratio(*by_unit(answers))
