"""Seeded resampling of items, for one system, a pair or many. Every interval without a closed form comes from here.

The default is the Bayesian bootstrap: each item, or group, gets a Gamma(1) weight. Identical items are merged,
so for labels this is a Dirichlet draw on the cell counts, whatever the number of items. Pseudo-counts
stand for the outcomes that a small sample happens to lack; without them a perfect score has an interval of no width.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import erfc, sqrt

import numpy as np

from harness.core.result import Method
from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.counts import ratio
from harness.stats.exact import few_groups

Statistic = Callable[[Predictions, Floats], Floats]
"""From answers, and weights by draw and item, to one value per draw."""

PSEUDO_COUNTS = 2.0
BOOTSTRAP_DRAWS = 1000
_MOST_CELLS = 2048
"""Of a confusion matrix, that get a pseudo-count. With over 45 classes, the diagonal and a seeded sample of the cells
share the same total weight. Nearly all of it falls on a few cells in any one draw, so the intervals are the same."""
_BLOCK = 500_000  # The weights spent on a small table.
_AT_ONCE = 100_000  # Weights, so that they stay in the processor's cache.
_LEAST_AT_ONCE = 16  # Draws, so that a statistic's own set-up is shared between some.
_EFFORT = 200_000_000
"""Draws times items times systems, up to which a small table gets as many draws as one pair would."""


def draw(
    statistic: Statistic,
    systems: Sequence[Predictions],
    method: Method = "default",
    smoothing: float = 1,
    doubt: bool = False,
) -> Floats:
    """The statistic by system and draw. A pair of systems shares its weights.

    With `doubt`, no pseudo-count favours the first system, as in an exact one-sided bound.
    """
    if len(systems) == 2 and not doubt and _signature(systems[:1]).tobytes() > _signature(systems[1:]).tobytes():
        return draw(statistic, systems[::-1], method, smoothing)[::-1]  # So that B − A mirrors A − B exactly.

    drawn = _resample(statistic, systems, method, smoothing, doubt)
    if systems[0].groups is None or method == "bootstrap":
        return drawn
    # A few groups can agree by luck, but grouping never makes items more informative than independent ones.
    apart = _resample(statistic, [replace(system, groups=None) for system in systems], method, smoothing, doubt)
    return max(drawn, apart, key=_spread)


def _resample(
    statistic: Statistic, systems: Sequence[Predictions], method: Method, smoothing: float, doubt: bool
) -> Floats:
    groups = systems[0].groups
    if groups is None:
        first, _, counts = distinct(systems)
        systems, units = [system.take(first) for system in systems], Units(np.arange(len(first)), counts)
    else:
        units = Units.of_groups(groups)
    if method != "bootstrap":
        systems, pseudo_counts = _with_prior(systems, smoothing, doubt)
        units = units.plus(pseudo_counts)

    blocks = []
    for drawn in units.weights(how_many(len(units.of_item), method), method):
        weights = drawn if groups is None else drawn[:, units.of_item]
        weights = weights if systems[0].weights is None else weights * systems[0].weights
        blocks.append([statistic(system, weights) for system in systems])
    return np.concatenate(blocks, axis=1)


def _with_prior(systems: Sequence[Predictions], smoothing: float, doubt: bool) -> tuple[list[Predictions], Floats]:
    """The answers with their pseudo-counts, and the expected weights of those."""
    grown, added = with_pseudo_counts(systems)
    right = grown[0].labels[0, -added:] == grown[0].gold[-added:]
    # Half are right answers. With equal cells and many classes nearly all would be wrong, and the interval too low.
    _, side, sizes = np.unique(right, return_inverse=True, return_counts=True)
    return grown, np.where(doubt & right, 0, smoothing * PSEUDO_COUNTS / (len(sizes) * sizes[side]))


def smoothed(statistic: Statistic, answers: Predictions, smoothing: float) -> float:
    """The statistic at the expected weights of `draw`. How far the draws lie to one side of it shows its bias."""
    (grown,), pseudo_counts = _with_prior([answers], smoothing, doubt=False)
    weights = np.append(np.ones(len(answers.gold)), pseudo_counts) * grown.stands_for
    return float(statistic(grown, weights[None])[0])


def draw_documents(
    statistic: Callable[[Floats, Floats], Floats], answers: Predictions, method: Method, pseudo_counts: Floats
) -> Floats:
    """As `draw`, for answers in parts. The statistic gets the weights of the items and of the pseudo-counts apart."""
    drawn = []
    for units in Units.designs(answers, method):
        blocks, draws = [], how_many(len(answers.gold) * len(answers.parts), method)
        for weights in units.plus(pseudo_counts).weights(draws, method, at_once=4 * _AT_ONCE):
            pseudo = np.zeros((len(weights), 2)) if method == "bootstrap" else weights[:, len(units.counts) :]
            blocks.append(statistic(weights[:, units.of_item], pseudo))
        drawn.append(np.concatenate(blocks, axis=1))
    return max(drawn, key=_spread)


def how_many(items: int, method: Method) -> int:
    """The number of draws for so many distinct items."""
    if method == "bootstrap":
        return BOOTSTRAP_DRAWS
    return int(np.clip(_BLOCK // items, 1000 if items > 5000 else 2000, 100_000))


@dataclass(frozen=True)
class Units:
    """What gets a weight of its own: identical items together, or a group."""

    of_item: Ints
    counts: Ints
    """By unit: how many independent things it holds."""
    gamma_shape: float = 1
    pseudo_counts: Floats = field(default_factory=lambda: np.zeros(0))
    """The expected weights of the pseudo-counts, which come last."""

    @classmethod
    def of_groups(cls, groups: Ints) -> "Units":
        _, of_item, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        return cls(of_item, np.ones_like(sizes), _gamma_shape(sizes))

    @classmethod
    def designs(cls, answers: Predictions, method: Method) -> list["Units"]:
        """The ways to resample, of which the widest counts: by group if there are groups, and then by item."""
        by_item = cls(np.arange(len(answers.gold)), np.ones(len(answers.gold), dtype=np.int64))
        if answers.groups is None:
            return [by_item]
        by_group = cls.of_groups(answers.groups)
        return [by_group] if method == "bootstrap" else [by_group, by_item]

    def plus(self, pseudo_counts: Floats) -> "Units":
        of_item = np.append(self.of_item, len(self.counts) + np.arange(len(pseudo_counts)))
        return replace(self, of_item=of_item, pseudo_counts=pseudo_counts)

    def weights(self, draws: int, method: Method, at_once: int = _AT_ONCE) -> Iterator[Floats]:
        """By draw and unit, some draws at a time."""
        rng, total = np.random.default_rng(0), self.counts.sum()
        shapes = np.append(self.counts * self.gamma_shape, self.pseudo_counts)
        step = max(_LEAST_AT_ONCE, at_once // len(self.of_item))
        for start in range(0, draws, step):
            size = min(step, draws - start)
            if method == "bootstrap":
                yield rng.multinomial(total, self.counts / total, size).astype(float)
                continue
            weights = rng.standard_gamma(shapes, (size, len(shapes)))
            if self.gamma_shape != 1:
                weights[:, : len(self.counts)] /= self.gamma_shape
            yield weights


def _gamma_shape(sizes: Ints) -> float:
    """The Gamma shape for groups' weights. It is below 1, so that few or uneven groups get the width of Student's t.

    With G groups and shape s, a weighted mean's variance is the groups' variance over Gs + 1.
    """
    effective, widening = few_groups(sizes)
    return max(((effective - 1) / widening - 1) / effective, 0.05)


def _spread(draws: Floats) -> float:
    """Of one system's values, or of a pair's differences."""
    with np.errstate(invalid="ignore"):
        return float(moments(draws[0] - draws[1] if len(draws) == 2 else draws[0])[1])


def moments(draws: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each row's finite draws; 0 if it has none."""
    finite = np.isfinite(draws)
    count = np.maximum(finite.sum(axis=-1), 1)
    mean = np.where(finite, draws, 0).sum(axis=-1) / count
    apart = np.where(finite, draws - mean[..., None], 0)
    return mean, np.sqrt(np.vecdot(apart, apart) / count)


def percentiles(draws: Floats, estimate: float, level: float = 0.95) -> tuple[float, float]:
    """The central interval of the draws, widened to contain the estimate."""
    low, high = intervals(draws[None], np.array([estimate]), level)
    return float(low[0]), float(high[0])


def with_bias_correction(draws: Floats, estimate: float, level: float = 0.95) -> tuple[float, float]:
    """`percentiles`, widened to contain Efron's bias-corrected interval.

    A mean over many classes or questions has little variance, but all the bias that each term has in a small sample.
    """
    from scipy.special import ndtr, ndtri

    draws = draws[~np.isnan(draws)]
    bias = ndtri(np.mean(np.sign(estimate - draws) + 1) / 2)
    ends = ndtr(2 * bias + ndtri([(1 - level) / 2, (1 + level) / 2]))
    (low, high), corrected = percentiles(draws, estimate, level), np.quantile(draws, ends, method="inverted_cdf")
    return min(low, float(corrected[0])), max(high, float(corrected[1]))


def intervals(draws: Floats, estimates: Floats, level: float = 0.95) -> tuple[Floats, Floats]:
    """`percentiles` for each row. np.quantile cannot skip undefined draws in many rows at once."""
    ordered, defined = np.sort(draws), np.count_nonzero(~np.isnan(draws), axis=1, keepdims=True)
    places = np.ceil(defined * np.array([(1 - level) / 2, (1 + level) / 2]) - 1).astype(int)
    low, high = np.take_along_axis(ordered, places, axis=1).T
    return np.minimum(low, estimates), np.maximum(high, estimates)


def p_values(draws: Floats, estimates: Floats) -> Floats:
    """For each row of resampled differences, twice the share on the far side of zero.

    Where none is, a normal tail takes over, so that a correction for many tests is not limited by the draws.
    """
    defined = np.count_nonzero(~np.isnan(draws), axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        beyond = np.count_nonzero(draws * np.sign(estimates)[:, None] <= 0, axis=1)
        share, clear = ratio(beyond, defined, otherwise=1), (beyond == 0) & (defined > 0)
        mean, deviation = moments(draws[clear])
        # Draws that are all equal have no tail. A plain bootstrap of two items gives such draws.
        normal = [erfc(z / sqrt(2)) / 2 for z in abs(mean) / deviation]
        tail = np.where(deviation > 1e-12 * abs(mean), normal, 1)
        share[clear] = np.fmin(tail, 1 / defined[clear])
    return np.where(estimates == 0, 1, np.minimum(2 * share, 1))


def distinct(systems: Sequence[Predictions]) -> tuple[Ints, Ints, Ints]:
    """Of the kinds of item that no statistic can tell apart: one of each, each item's kind, and how many there are."""
    _, first, kinds, counts = np.unique(_signature(systems), return_index=True, return_inverse=True, return_counts=True)
    return first, kinds, counts


def _signature(systems: Sequence[Predictions]) -> np.ndarray:
    """All that is known of each item, as one value."""
    n = len(systems[0].gold)
    parts = [part for system in systems for part in (system.labels, system.scores, system.folds) if part is not None]
    parts += [part[None] for s in systems if s.terms for part in (s.terms.sums, s.terms.counts)]
    parts += [] if systems[0].weights is None else [systems[0].weights[None]]
    rows = np.column_stack([systems[0].gold, *(part.swapaxes(0, 1).reshape(n, -1) for part in parts)]).astype(float)
    return np.ascontiguousarray(rows).view(np.dtype((np.void, 8 * rows.shape[1]))).ravel()


def with_pseudo_counts(systems: Sequence[Predictions]) -> tuple[list[Predictions], int]:
    """For one system, an item in every cell of the confusion matrix; for two, in every cell where one is right."""
    present = np.arange(2) if systems[0].binary else np.unique(systems[0].gold)
    cells = len(present) ** 2
    sampled = np.random.default_rng(0).choice(cells, min(cells, _MOST_CELLS), replace=False)
    chosen = np.union1d(sampled, np.arange(0, cells, len(present) + 1))
    gold, other = present[chosen // len(present)], present[chosen % len(present)]
    predicted = [other]
    if len(systems) == 2 and len(present) > 1:
        gold, other = gold[gold != other], other[gold != other]
        gold, predicted = np.tile(gold, 2), [np.concatenate([gold, other]), np.concatenate([other, gold])]
    elif len(systems) == 2:
        predicted = [other, other]
    folds = 1 if systems[0].folds is None else int(systems[0].folds.max()) + 1
    fold = np.repeat(np.arange(folds), len(gold))
    grown = [
        _append(s, np.tile(gold, folds), np.tile(labels, folds), fold)
        for s, labels in zip(systems, predicted, strict=True)
    ]
    return grown, len(fold)


def _append(answers: Predictions, gold: Ints, labels: Ints, folds: Ints) -> Predictions:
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


def shared_differences(
    statistic: Statistic, systems: Sequence[Predictions], method: Method = "default", smoothing: float = 1
) -> Iterator[Floats]:
    """For each system but the last, its resampled lead by later system and draw. Each is resampled only once.

    All systems share one set of weights. A pair's pseudo-counts are items that only one of the two gets right, so each
    system is scored twice: with the first's answers to them, and with the second's. A difference of two such rows then
    has the distribution that `draw` gives that pair.
    """
    drawn = [_both_sides(statistic, systems, units, method, smoothing) for units in Units.designs(systems[0], method)]
    for at in range(len(systems) - 1):
        with np.errstate(invalid="ignore"):
            leads = [first[at] - second[at + 1 :] for first, second in drawn]
        if len(leads) == 2:  # As for one pair, grouping never narrows a difference.
            together, apart = (moments(lead)[1] for lead in leads)
            leads[0][apart > together] = leads[1][apart > together]
        yield leads[0]


def _both_sides(
    statistic: Statistic,
    systems: Sequence[Predictions],
    units: Units,
    method: Method,
    smoothing: float,
) -> tuple[Floats, Floats]:
    """The statistic by system and draw: as the first of a pair, and as the second."""
    from scipy.sparse import csr_array

    merged: list[tuple[Predictions, csr_array]] = []
    for system in systems:
        sides = [replace(system, groups=None)]
        if method != "bootstrap":
            sides, added = with_pseudo_counts(sides * 2)
            if not merged:
                units = units.plus(np.full(added, smoothing * PSEUDO_COUNTS / added))
        for side in sides:
            first, kinds, _ = distinct([side])
            merged.append((side.take(first), csr_array((side.stands_for, (kinds, units.of_item)))))
    # Each pair costs about as much as ten items do.
    size = len(systems) * max(len(units.of_item), 10 * len(systems))
    draws = min(
        how_many(max(len(side.gold) for side, _ in merged), method),
        max(how_many(len(units.of_item), method), _EFFORT // size),
    )
    values, done = np.empty((len(merged), draws)), 0
    for weights in units.weights(draws, method, at_once=1_000_000):
        by_unit = np.ascontiguousarray(weights.T)
        for row, (side, to_kinds) in zip(values, merged, strict=True):
            row[done : done + len(weights)] = statistic(side, (to_kinds @ by_unit).T)
        done += len(weights)
    return (values, values) if method == "bootstrap" else (values[::2], values[1::2])
