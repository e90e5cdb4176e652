"""One system's answers beside the gold labels, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
UNREADABLE = -1
T = TypeVar("T")


@dataclass(frozen=True)
class Terms:
    """For a metric that is a mean: by item, the sum and number of its terms, and how many could not be measured."""

    sums: Floats
    counts: Floats
    lost: Floats
    yes_or_no: bool
    """Every term is 0 or 1."""

    def take(self, items: Ints) -> Self:
        return replace(self, sums=self.sums[items], counts=self.counts[items], lost=self.lost[items])


@dataclass(frozen=True)
class Part:
    """The answers to one of several questions."""

    judged: NDArray[np.bool_]
    """By item: whether it has this question's gold."""
    answers: "Predictions"
    """Of those items."""

    def take(self, items: Ints) -> "Part":
        judged, place = self.judged[items], np.cumsum(self.judged) - 1
        return Part(judged, self.answers.take(place[items][judged]))


@dataclass(frozen=True)
class Predictions:
    """Classes are numbered, and 1 is positive. A run is one answer for each item: a repeat, or a round of folds."""

    classes: int
    binary: bool
    gold: Ints
    """By item."""
    labels: Ints
    """By run and item."""
    scores: Floats | None = None
    """By run, item and class."""
    folds: Ints | None = None
    """By run and item: the fold, within its round, that held the item out."""
    groups: Ints | None = None
    """By item. Items of one group are resampled together."""
    weights: Floats | None = None
    """By item: how many it stands for, in a test set of which only part was reviewed."""
    heaviest: float = 1
    """The most that an item could weigh, even if it is not among these."""
    terms: Terms | None = None
    unrated: Floats | None = None
    """By item, where the system is itself a judge: the share of its runs in which it gave no rating."""
    parts: tuple[Part, ...] = ()
    """For a metric that is a mean over questions."""

    @cached_property
    def _cache(self) -> dict[str, Any]:
        return {}

    def cached(self, name: str, compute: Callable[[Self], T]) -> T:
        """For what a metric works out once and needs for every block of draws. A changed copy starts without it."""
        if name not in self._cache:
            self._cache[name] = compute(self)
        return cast(T, self._cache[name])

    @property
    def stands_for(self) -> Floats:
        return np.ones(len(self.gold)) if self.weights is None else self.weights

    def take(self, items: Ints) -> Self:
        return replace(
            self,
            gold=self.gold[items],
            labels=self.labels[:, items],
            scores=None if self.scores is None else self.scores[:, items],
            folds=None if self.folds is None else self.folds[:, items],
            groups=None if self.groups is None else self.groups[items],
            weights=None if self.weights is None else self.weights[items],
            terms=self.terms and self.terms.take(items),
            unrated=None if self.unrated is None else self.unrated[items],
            parts=tuple(part.take(items) for part in self.parts),
        )

    def against_rest(self, positive: int) -> Self:
        """The binary task of telling one class from all others."""
        labels = np.where(self.labels == UNREADABLE, UNREADABLE, self.labels == positive)
        scores = None if self.scores is None else self.scores[..., positive]
        return replace(
            self,
            classes=2,
            binary=True,
            gold=(self.gold == positive).astype(np.int64),
            labels=labels,
            scores=None if scores is None else np.stack([1 - scores, scores], axis=-1),
        )

    def with_wrong_labels(self) -> Self:
        """Only the labels, with each unreadable answer put in a wrong class."""
        labels = np.stack([_fill(self.gold, run, self.classes) for run in self.labels])
        return replace(self, labels=labels, scores=None, folds=None)

    def with_worst_scores(self) -> Self:
        """Only the scores, with each unreadable answer given the worst ones for its gold label."""
        assert self.scores is not None
        worst = 1 - np.eye(self.classes)[self.gold]
        scores = np.where((self.labels == UNREADABLE)[..., None], worst, self.scores)
        return replace(self, labels=np.zeros_like(self.labels), scores=scores)


def _fill(gold: Ints, labels: Ints, classes: int) -> Ints:
    """Put unreadable answers in the wrong classes that lower MCC most, so that refusing never pays.

    Each starts in the commonest class other than its own; then the best single move is made while MCC falls.
    """
    unreadable = np.flatnonzero(labels == UNREADABLE)
    if not len(unreadable):
        return labels
    true = np.bincount(gold, minlength=classes).astype(float)
    first, second = np.argsort(-true, kind="stable")[:2]
    labels = labels.copy()
    labels[unreadable] = np.where(gold[unreadable] == first, second, first)
    if classes == 2:
        return labels

    n, hits = len(gold), np.sum(gold == labels)
    predicted = np.bincount(labels, minlength=classes).astype(float)
    placed = np.zeros((classes, classes), dtype=np.int64)
    np.add.at(placed, (gold[unreadable], labels[unreadable]), 1)
    while True:
        # MCC up to its constant factor, after moving one answer from the row's class to the column's.
        covariance = hits * n - predicted @ true + true[:, None] - true[None, :]
        spread = n * n - predicted @ predicted - 2 * (predicted[None, :] - predicted[:, None] + 1 - np.eye(classes))
        after = np.where(spread > 0, covariance / np.sqrt(np.maximum(spread, 1)), 0)
        now = after[0, 0]
        after[placed.sum(axis=0)[:, None] == placed.T] = np.inf  # Nothing there that would stay wrong in the new class.
        source, target = np.unravel_index(np.argmin(after), after.shape)
        if after[source, target] >= now - 1e-12:
            break
        owner = next(g for g in np.flatnonzero(placed[:, source]) if g != target)
        placed[owner, source] -= 1
        placed[owner, target] += 1
        predicted[source] -= 1
        predicted[target] += 1
    by_gold = unreadable[np.argsort(gold[unreadable], kind="stable")]
    labels[by_gold] = np.repeat(np.tile(np.arange(classes), classes), placed.ravel())
    return labels
