"""The two-way ANOVA of each matrix: its models, or else its first setting, against all its other settings together.


The paper is a block. Every system reads the same papers, and a model may suit one paper better than another. So
each effect is tested against its own interaction with the paper, as in a repeated-measures design; against one pooled
residual, a model effect that is not there would be found far too often.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from harness.card.model import Card
from harness.core.result import FactorEffect
from harness.metrics import find_metric
from harness.metrics.questions import parts_of
from harness.scoring.score import ScoredOutputs
from harness.stats.answers import Floats
from harness.stats.counts import ratio
from harness.stats.exact import by_unit

_ROUNDING = 1e-24  # A sum of squares below this, for each score, is floating-point error.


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
            rated = (own for own in answers if own and own.terms and not find_metric(metric).too_few_rated(own))
            means = [ratio(*by_unit(own)) for own in rated]
            if len(means) < len(answers):
                continue
            scores = np.transpose(means).reshape(-1, len(grid), len(columns))
            with suppress(ValueError):  # Too few levels or papers.
                yield from two_way_anova(scores, matrix, metric, first, second)


def two_way_anova(scores: Floats, matrix: str, metric: str, first: str, second: str) -> list[FactorEffect]:
    """Of each factor and their interaction, from scores by paper and the two levels. Papers with a NaN are left out."""
    scores = scores[~np.isnan(scores).any(axis=(1, 2))]
    if min(scores.shape) < 2:
        raise ValueError("an ANOVA needs two levels of each factor, and two papers that every system has a score for.")
    centred = scores - scores.mean(axis=(1, 2), keepdims=True)
    by_first, by_second = centred.mean(axis=2, keepdims=True), centred.mean(axis=1, keepdims=True)
    _, rows, columns = scores.shape
    return [
        _effect(by_first, rows - 1, matrix, metric, first),
        _effect(by_second, columns - 1, matrix, metric, second),
        _effect(centred - by_first - by_second, (rows - 1) * (columns - 1), matrix, metric, f"{first} × ({second})"),
    ]


def _effect(by_paper: Floats, df: int, matrix: str, metric: str, factor: str) -> FactorEffect:
    from scipy.special import fdtrc

    papers = len(by_paper)
    mean = by_paper.mean(axis=0)
    residuals = (by_paper - mean).reshape(papers, -1)
    explained, error, error_df = papers * float((mean**2).sum()), float((residuals**2).sum()), df * (papers - 1)
    row = partial(FactorEffect, matrix=matrix, metric=metric, factor=factor, items=papers, df=df, error_df=error_df)
    if error <= _ROUNDING * residuals.size:  # The papers do not differ in this effect at all.
        return row(f=None, epsilon=1.0, p=None, partial_eta_squared=None)
    f = (explained / df) / (error / error_df)
    epsilon = min(1.0, error**2 / (df * float(((residuals.T @ residuals) ** 2).sum())))
    p = float(fdtrc(df * epsilon, error_df * epsilon, f))
    return row(f=f, epsilon=epsilon, p=p, partial_eta_squared=explained / (explained + error))
