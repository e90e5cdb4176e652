"""Our explainer: it masks the tokens that matter most, and ranks the rest again in the text that is left.

One ranking of the whole text misses evidence that stronger evidence hides: a second "randomised" counts for little
until the first is gone. So two copies of the text are worn down, one losing its support for the class and one its
opposition. Each round takes gradients in both, which rank every token at the price of two calls.
"""

import numpy as np

from harness.explain.engine import GRADIENT, Engine, NotFiniteError
from harness.explain.gradients import slopes
from harness.stats.answers import Floats

ROUNDS = 20
FEWEST_POINTS = 4
"""With a small budget there are fewer rounds, so that each has this many gradients for each copy."""
_GOLDEN = (5**0.5 - 1) / 2
_APART = 1 - 2e-5  # Enough to keep an order in six digits.


def reranking(engine: Engine, calls: int) -> Floats:
    """Each token's effect on the log odds when its turn came, smoothed so that sorting gives the order of masking."""
    rounds = max(1, min(ROUNDS, engine.size, calls // (2 * GRADIENT * FEWEST_POINTS)))
    points = calls // (2 * GRADIENT * rounds)
    orders: dict[int, list[int]] = {1: [], -1: []}
    estimates: dict[int, Floats] = {}
    free, effects = np.ones(engine.size, dtype=bool), np.zeros(engine.size)
    for at, quota in enumerate(_quotas(engine.size, rounds)):
        for sign, order in orders.items():
            # Each estimate samples the path at new places, and half of the last is kept to steady it.
            shift = (0.5 + _GOLDEN * (2 * at + (sign < 0))) % 1
            found = slopes(engine, engine.masks([order])[0], (np.arange(points) + shift) / points)
            estimates[sign] = (found + estimates.get(sign, found)) / 2
        effect = (estimates[1] + estimates[-1]) / 2
        if not np.isfinite(effect).all():
            raise NotFiniteError
        for sign, order in orders.items():
            ranked = np.argsort(-sign * estimates[sign], kind="stable")
            taken = ranked[(free & (sign * effect > 0))[ranked]][:quota]
            order += taken.tolist()
            free[taken], effects[taken] = False, effect[taken]
        if not free.any():
            break
    for sign, order in orders.items():
        effects[order] = sign * _falling(sign * effects[order])
    return effects


def _quotas(size: int, rounds: int) -> list[int]:
    """The tokens that each copy loses in each round: one at a time while they matter most, and at last all."""
    so_far = np.maximum(np.geomspace(1, max(1, size / 2), rounds).round(), np.arange(rounds) + 1)
    return [*np.diff(so_far, prepend=0).astype(int).tolist()[:-1], size]


def _falling(values: Floats) -> Floats:
    """The nearest strictly falling sequence."""
    from scipy.optimize import isotonic_regression

    fitted = isotonic_regression(values, increasing=False).x if len(values) else values
    for at in range(1, len(fitted)):
        fitted[at] = min(fitted[at], fitted[at - 1] * _APART)
    return np.asarray(fitted)
