"""Whether new scores look unlike those of held-out items, by a Kolmogorov–Smirnov test in constant memory."""

from collections.abc import Sequence
from math import log, sqrt

import numpy as np

ALPHA = 0.01
"""The most often that records like the held-out ones raise a warning, however few they are."""
LEAST = 0.15
"""The smallest distance worth a warning. With enough records, any trifle is significant."""


class Drift:
    def __init__(self, reference: Sequence[float]) -> None:
        self._values, counts = np.unique(reference, return_counts=True)
        self._size = len(reference)
        # Cell 2i + 1 counts the scores equal to the i-th value, and cell 2i those between it and the one before.
        self._old, self._new = np.zeros((2, 2 * len(counts) + 1), dtype=np.int64)
        self._old[1::2] = counts

    def add(self, scores: Sequence[float]) -> None:
        cells = np.searchsorted(self._values, scores, "left") + np.searchsorted(self._values, scores, "right")
        self._new += np.bincount(cells, minlength=len(self._new))

    @property
    def seen(self) -> int:
        return int(self._new.sum())

    @property
    def gap(self) -> float:
        """The widest gap between the two cumulative distributions; positive where the new scores are higher."""
        gaps = self._old.cumsum() / self._size - self._new.cumsum() / self.seen
        return float(gaps[np.abs(gaps).argmax()])

    @property
    def unlike(self) -> bool:
        return bool(self.seen) and abs(self.gap) > max(
            LEAST, sqrt(log(2 / ALPHA) / 2 * (1 / self.seen + 1 / self._size))
        )
