"""Seeded resampling of items, for one system or a pair. Every interval without a closed form comes from here.

The default is the Bayesian bootstrap: each item, or group, gets a Gamma(1) weight. Identical items are merged,
so for labels this is a Dirichlet draw on the cell counts, whatever the number of items. A few imaginary items
stand for the outcomes that a small sample happens to lack; without them a perfect score has an interval of no width.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from harness.core.result import Method
from harness.stats.answers import Answers, Floats, Ints

Statistic = Callable[[Answers, Floats], Floats]
"""From answers, and weights by draw and item, to one value per draw."""

IMAGINARY_ITEMS = 2.0
BOOTSTRAP_DRAWS = 1000
_BLOCK = 500_000  # Weights held at once; also the effort spent on a small table.


def draw(
    statistic: Statistic,
    systems: Sequence[Answers],
    method: Method = "default",
    smoothing: float = 1,
    doubt: bool = False,
) -> Floats:
    """The statistic by system and draw. A pair of systems shares its weights.

    With `doubt`, no imaginary item favours the first system, as in an exact one-sided bound.
    """
    if len(systems) == 2 and not doubt and _signature(systems[:1]).tobytes() > _signature(systems[1:]).tobytes():
        return draw(statistic, systems[::-1], method, smoothing)[::-1]  # So that B − A mirrors A − B exactly.

    apart = _resample(statistic, [replace(system, groups=None) for system in systems], method, smoothing, doubt)
    if systems[0].groups is None:
        return apart
    together = _resample(statistic, systems, method, smoothing, doubt)
    # A few groups can agree by luck, but grouping never makes items more informative than independent ones.
    return together if method == "bootstrap" else max(together, apart, key=_spread)


def _resample(
    statistic: Statistic, systems: Sequence[Answers], method: Method, smoothing: float, doubt: bool
) -> Floats:
    groups, firmness = systems[0].groups, 1.0
    if groups is None:
        _, first, counts = np.unique(_signature(systems), return_index=True, return_counts=True)
        systems, unit = [system.take(first) for system in systems], np.arange(len(first))
    else:
        _, unit, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        counts, firmness = np.ones(len(sizes), dtype=np.int64), _firmness(sizes)

    if method == "bootstrap":
        draws, shapes = BOOTSTRAP_DRAWS, counts / counts.sum()
    else:
        systems, added = _with_imaginary_items(systems)
        unit = np.concatenate([unit, len(counts) + np.arange(added)])
        favours = doubt & (systems[0].labels[0, -added:] == systems[0].gold[-added:])
        shapes = np.concatenate([counts * firmness, np.where(favours, 0, smoothing * IMAGINARY_ITEMS / added)])
        draws = int(np.clip(_BLOCK // len(unit), 1000 if len(unit) > 5000 else 2000, 100_000))

    rng, blocks = np.random.default_rng(0), []
    step = max(1, _BLOCK // len(unit))
    for start in range(0, draws, step):
        size = min(step, draws - start)
        if method == "bootstrap":
            weights = rng.multinomial(counts.sum(), shapes, size).astype(float)
        else:
            weights = rng.standard_gamma(shapes, (size, len(shapes)))
            weights[:, : len(counts)] /= firmness
        weights = weights if groups is None else weights[:, unit]
        weights = weights if systems[0].weights is None else weights * systems[0].weights
        blocks.append([statistic(system, weights) for system in systems])
    return np.concatenate(blocks, axis=1)


def _firmness(sizes: Ints) -> float:
    """The Gamma shape for groups' weights. It is below 1, so that few or uneven groups get the width of Student's t.

    With G groups and shape s, a weighted mean's variance is the groups' variance over Gs + 1.
    """
    from harness.stats.exact import few_groups

    effective, widening = few_groups(sizes)
    return max(((effective - 1) / widening - 1) / effective, 0.05)


def _spread(draws: Floats) -> float:
    """Of one system's values, or of a pair's differences."""
    with np.errstate(invalid="ignore"):
        values = draws[0] - draws[1] if len(draws) == 2 else draws[0]
    finite = values[np.isfinite(values)]
    return float(finite.std()) if len(finite) else 0.0


def percentiles(draws: Floats, estimate: float, level: float = 0.95) -> tuple[float, float]:
    """The central interval of the draws, widened to contain the estimate."""
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return np.nan, np.nan
    low, high = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2], method="inverted_cdf")
    return min(float(low), estimate), max(float(high), estimate)


def _signature(systems: Sequence[Answers]) -> np.ndarray:
    """One value per item, equal for items that no statistic can tell apart."""
    n = len(systems[0].gold)
    parts = [part for system in systems for part in (system.labels, system.scores, system.folds) if part is not None]
    parts += [part[None] for s in systems if s.terms for part in (s.terms.sums, s.terms.counts)]
    parts += [] if systems[0].weights is None else [systems[0].weights[None]]
    rows = np.column_stack([systems[0].gold, *(part.swapaxes(0, 1).reshape(n, -1) for part in parts)]).astype(float)
    return np.ascontiguousarray(rows).view(np.dtype((np.void, 8 * rows.shape[1]))).ravel()


def _with_imaginary_items(systems: Sequence[Answers]) -> tuple[list[Answers], int]:
    """For one system, an item in every cell of the confusion matrix; for two, in every cell where one is right."""
    present = np.arange(2) if systems[0].binary else np.unique(systems[0].gold)
    gold, other = (grid.ravel() for grid in np.meshgrid(present, present, indexing="ij"))
    said = [other]
    if len(systems) == 2 and len(present) > 1:
        gold, other = gold[gold != other], other[gold != other]
        gold, said = np.tile(gold, 2), [np.concatenate([gold, other]), np.concatenate([other, gold])]
    elif len(systems) == 2:
        said = [other, other]
    folds = 1 if systems[0].folds is None else int(systems[0].folds.max()) + 1
    fold = np.repeat(np.arange(folds), len(gold))
    grown = [
        _append(s, np.tile(gold, folds), np.tile(labels, folds), fold) for s, labels in zip(systems, said, strict=True)
    ]
    return grown, len(fold)


def _append(answers: Answers, gold: Ints, labels: Ints, folds: Ints) -> Answers:
    def in_every_run(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        return np.concatenate([old, np.broadcast_to(new, (len(old), *new.shape))], axis=1)

    return replace(
        answers,
        gold=np.concatenate([answers.gold, gold]),
        labels=in_every_run(answers.labels, labels),
        scores=None if answers.scores is None else in_every_run(answers.scores, np.eye(answers.classes)[labels]),
        folds=None if answers.folds is None else in_every_run(answers.folds, folds),
        groups=None,
        # An outcome that was not seen is likeliest among the items that were least often reviewed.
        weights=None
        if answers.weights is None
        else np.append(answers.weights, [max(answers.heaviest, answers.weights.max())] * len(gold)),
    )
