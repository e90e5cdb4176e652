"""Metrics of the confusion matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.metrics.base import Metric
from harness.stats.answers import Floats, Ints, Predictions
from harness.stats.counts import ConfusionCounts, f1, mcc, mean_defined, ratio

_MOST_DENSE = 24  # Classes. With more, sparse matrices are faster.


@dataclass(frozen=True, kw_only=True)
class LabelMetric(Metric):
    formula: Callable[[ConfusionCounts], Floats]
    """Gives a value by draw, or with `macro`, by class and draw."""
    all_classes: bool = False
    """Average over both classes of a binary task too."""

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        if __name__ not in answers.memo:
            answers.memo[__name__] = _members(answers)
        (gold, by_run), by_item, runs = answers.memo[__name__], weights.T, []
        true = gold @ by_item
        for correct, predicted in by_run:
            value = self.formula(ConfusionCounts(correct @ by_item, true, predicted @ by_item))
            if value.ndim == 2:
                value = value[1] if answers.binary and not self.all_classes else self.over_classes(value, true)
            runs.append(value)
        return mean_defined(runs)

    def for_one_class(self) -> Metric:
        return replace(self, all_classes=False)

    def over_classes(self, values: Floats, true: Floats) -> Floats:
        return mean_defined(values)


def _members(answers: Predictions) -> tuple[Any, list[tuple[Any, Any]]]:
    """Matrices of 0 and 1 by class and item: of the gold, and for each run of its correct answers and all of them."""

    def matrix(labels: Ints) -> Any:
        if answers.classes <= _MOST_DENSE:
            return (labels == np.arange(answers.classes)[:, None]).astype(float)
        from scipy.sparse import csr_array

        items = np.flatnonzero(labels >= 0)
        return csr_array((np.ones(len(items)), (labels[items], items)), (answers.classes, len(labels)))

    return matrix(answers.gold), [
        (matrix(np.where(run == answers.gold, run, -1)), matrix(run)) for run in answers.labels
    ]


def _kappa(counts: ConfusionCounts) -> Floats:
    """Cohen's: (observed - chance agreement) / (1 - chance agreement), with both multiplied by n squared."""
    chance = (counts.predicted * counts.true).sum(axis=0)
    value = ratio(counts.correct.sum(axis=0) * counts.total - chance, counts.total**2 - chance)
    return np.where((counts.true > 0).sum(axis=0) > 1, value, np.nan)


METRICS = {
    "mcc": LabelMetric(
        title="MCC",
        meaning="The Matthews correlation between answers and labels: 1 is perfect, and 0 is no better than chance.",
        formula=mcc,
        undefined="undefined: all test items have one label.",
    ),
    "kappa": LabelMetric(
        title="kappa",
        meaning="Cohen's agreement with the labels beyond chance: 1 is perfect.",
        formula=_kappa,
        undefined="undefined: all test items have one label.",
    ),
    "f1": LabelMetric(
        title="F1", meaning="The harmonic mean of sensitivity and precision: 1 is perfect.", formula=f1, macro=True
    ),
    "macro-f1": LabelMetric(
        title="macro F1",
        meaning="The mean of each class's F1, so that rare classes count as much as common ones.",
        formula=f1,
        all_classes=True,
    ),
}
