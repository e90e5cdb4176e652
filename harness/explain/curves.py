"""What the encoder gives as tokens are hidden in the order of their attributions, and the random control."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import ceil

import numpy as np

from harness.explain.engine import Engine, TokenizedText, generator
from harness.stats.answers import Floats

PERCENTS = (1, 5, 10, 20, 50)
"""The shares of the tokens over which comprehensiveness and sufficiency are averaged (DeYoung et al. 2020)."""
_FLAT = 0.02
"""The change in probability that a stretch of a curve may hide though its ends are level."""


def random_ranks(tokenized: TokenizedText, seed: int = 0) -> Floats:
    """Each token's place in the text's one random order.

    It breaks ties. In the text's own order they would earn credit for the title's standing first.
    """
    return np.argsort(generator(tokenized, "control", seed).permutation(len(tokenized.places))).astype(float)


def descending(values: Floats, ties: Floats) -> list[int]:
    """Indices from the highest value down; of equal values, from the lowest of `ties` up."""
    return [int(at) for at in np.lexsort((ties, -values))]


def sides(engine: Engine, attributions: Floats, points: int | None = None) -> dict[str, list[float]]:
    """The modified AOPC's two curves: the positive tokens masked one more at a time, and then the negative ones.

    A curve of more than `points` steps is interpolated between that many, and adds its estimated error to "errors".
    """
    found: dict[str, list[float]] = {}
    for name, sign in (("positive", 1), ("negative", -1)):
        order = descending(sign * attributions, sign * random_ranks(engine.tokenized))
        order = order[: (sign * attributions > 0).sum()]
        if points is None or len(order) <= points:
            found[name] = _cumulative(engine, order)
        else:
            found[name], error = _interpolated(engine, order, points)
            found.setdefault("errors", []).append(error)
    return found


def _interpolated(engine: Engine, order: list[int], points: int) -> tuple[list[float], float]:
    """A cumulative curve from `points` of its steps, and the most by which its mean is wrong if it is monotonic
    between them. Each new point halves the stretch that could hide the largest error."""
    steps, values = [0, len(order)], _probabilities(engine, [[], order])
    while len(steps) <= points:
        at = int(np.argmax((np.diff(steps) - 1) * (np.abs(np.diff(values)) + _FLAT))) + 1
        steps.insert(at, (steps[at - 1] + steps[at]) // 2)
        values[at:at] = _probabilities(engine, [order[: steps[at]]])
    error = (np.diff(steps) - 1) @ np.abs(np.diff(values)) / 2 / len(order)
    return np.interp(np.arange(len(order)) + 1, steps, values).round(7).tolist(), round(float(error), 7)


def curves(
    engine: Engine, attributions: Floats, top: int, words: int, points: int | None = None
) -> dict[str, list[float]]:
    """Probabilities of the explained class, by curve. None includes the whole text's."""
    ties, spelled = random_ranks(engine.tokenized), engine.tokenized.words
    order = descending(attributions, ties)
    sizes = [ceil(engine.size * percent / 100) for percent in PERCENTS]
    sums = np.array([attributions[word].sum() for word in spelled])
    best = [spelled[at] for at in descending(sums, ties[[word[0] for word in spelled]])[:words]]
    return sides(engine, attributions, points) | {
        "top": _cumulative(engine, order[:top]),
        "without": _probabilities(engine, (order[:size] for size in sizes)),
        "only": _probabilities(engine, (order[size:] for size in sizes)),
        "deleted": _probabilities(engine, accumulate(best), delete=True),
    }


def control(tokenized: TokenizedText, signs: Sequence[float] | Floats, seed: int = 0) -> Floats:
    """Random attributions, as many of them positive, zero and negative as `signs` has.

    A text has one random order, whose front is positive and whose back is negative, so that the controls of all
    explainers share their masks.
    """
    size, positive, negative = len(signs), sum(sign > 0 for sign in signs), sum(sign < 0 for sign in signs)
    ranked = [*range(positive, 0, -1), *[0] * (size - positive - negative), *range(-1, -negative - 1, -1)]
    return np.asarray(np.array(ranked)[random_ranks(tokenized, seed).astype(int)] / size)


def _cumulative(engine: Engine, order: list[int]) -> list[float]:
    return _probabilities(engine, accumulate([token] for token in order))


def _probabilities(engine: Engine, hidden: Iterable[Sequence[int]], delete: bool = False) -> list[float]:
    return [round(value, 7) for value in engine.probabilities(engine.masks(hidden), delete).tolist()]
