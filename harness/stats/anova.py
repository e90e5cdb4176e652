"""Two-way analysis of variance, with the paper as a block.

Every system reads the same papers, and a model may suit one paper better than another. So each effect is tested
against its own interaction with the paper, as in a repeated-measures design; against one pooled residual, a model
effect that is not there would be found far too often.
"""

from typing import NamedTuple

import numpy as np

from harness.stats.answers import Floats

_ROUNDING = 1e-24  # A sum of squares below this, for each score, is floating-point error.


class Effect(NamedTuple):
    f: float | None
    """None, like `p`, where the papers do not differ in this effect at all."""
    df: int
    error_df: int
    epsilon: float
    """Greenhouse and Geisser's. `p` is from both degrees of freedom multiplied by it."""
    p: float | None
    partial_eta_squared: float | None


class Anova(NamedTuple):
    papers: int
    effects: tuple[Effect, Effect, Effect]
    """The first factor, the second, and their interaction."""


def two_way_anova(scores: Floats) -> Anova:
    """From scores by paper, level of the first factor and level of the second. Papers with a NaN are left out."""
    scores = scores[~np.isnan(scores).any(axis=(1, 2))]
    if min(scores.shape) < 2:
        raise ValueError("an ANOVA needs two levels of each factor, and two papers that every system has a score for.")
    centred = scores - scores.mean(axis=(1, 2), keepdims=True)
    first, second = centred.mean(axis=2, keepdims=True), centred.mean(axis=1, keepdims=True)
    papers, rows, columns = scores.shape
    effects = (
        _effect(first, rows - 1),
        _effect(second, columns - 1),
        _effect(centred - first - second, (rows - 1) * (columns - 1)),
    )
    return Anova(papers, effects)


def _effect(by_paper: Floats, df: int) -> Effect:
    from scipy.special import fdtrc

    papers = len(by_paper)
    mean = by_paper.mean(axis=0)
    residuals = (by_paper - mean).reshape(papers, -1)
    explained, error, error_df = papers * float((mean**2).sum()), float((residuals**2).sum()), df * (papers - 1)
    if error <= _ROUNDING * residuals.size:
        return Effect(None, df, error_df, 1.0, None, None)
    f = (explained / df) / (error / error_df)
    epsilon = min(1.0, error**2 / (df * float(((residuals.T @ residuals) ** 2).sum())))
    p = float(fdtrc(df * epsilon, error_df * epsilon, f))
    return Effect(f, df, error_df, epsilon, p, explained / (explained + error))
