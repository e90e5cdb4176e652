"""A mapping from a system's probabilities to ones that can be taken at face value.

It is softmax(slope × log p + intercepts): Platt's scaling for two classes, and for more, temperature scaling with an
intercept for each class. With two classes it keeps the order of the scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.core.errors import InputError
from harness.core.items import Labelled, Output
from harness.core.labels import Task
from harness.stats.answers import Floats

_OFFSETS = (1e-2, 1e-4, 1e-8)
_LEAST_SLOPE = 0.01
_PRIOR_VARIANCE = 4  # Of an intercept. It matters only for a class with few validation items.


@dataclass(frozen=True)
class Calibration:
    slope: float
    intercepts: tuple[float, ...]
    offset: float
    """Added before the logarithm. A stated 0 needs a large one, and a token's probability a small one."""

    @classmethod
    def fit(cls, outputs: Sequence[Output], examples: Sequence[Labelled], task: Task) -> "Calibration":
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        by_id = {example.item.id: example for example in examples}
        readable = sorted((output for output in outputs if output.status == "ok"), key=lambda output: output.item)
        stated, classes = _probabilities(readable, task), len(task.classes)
        gold = np.array([task.classes.index(by_id[output.item].gold) for output in readable], dtype=int)
        if len(set(gold)) < 2:
            message = "the readable answers on validation items cover fewer than two classes, so it cannot be fitted."
            raise InputError.under("calibrate", message=message)
        weights = np.array([by_id[output.item].weight for output in readable], dtype=float)
        weights *= len({output.item for output in readable}) / weights.sum()
        # Platt's targets stop short of certainty, so that a system with no mistake here still gets a finite slope.
        doubt = (1 / (np.bincount(gold) * weights.mean() + 2))[gold, None]
        doubt = doubt if task.binary else np.full_like(doubt, 1 / (weights.sum() + 2))
        targets = weights[:, None] * np.where(np.eye(classes)[gold], 1 - doubt, doubt / (classes - 1))

        def loss(parameters: Floats, logs: Floats) -> tuple[float, Floats]:
            intercepts = parameters[1:]
            fitted = log_softmax(parameters[0] * logs + intercepts, axis=1)
            excess = weights[:, None] * np.exp(fitted) - targets
            gradient = np.append((excess * logs).sum(), excess.sum(axis=0) + intercepts / _PRIOR_VARIANCE)
            return intercepts @ intercepts / (2 * _PRIOR_VARIANCE) - (targets * fitted).sum(), gradient

        start, bounds = np.append(1, np.zeros(classes)), [(_LEAST_SLOPE, None), *[(None, None)] * classes]
        fits = {one: minimize(loss, start, (np.log(stated + one),), jac=True, bounds=bounds) for one in _OFFSETS}
        offset = min(fits, key=lambda one: fits[one].fun)
        slope, *intercepts = fits[offset].x.round(3).tolist()  # Machines differ in the last digits.
        return cls(slope, tuple(intercepts), offset)

    def apply(self, outputs: Sequence[Output], task: Task) -> list[Output]:
        """Each readable answer becomes the class that is now the likeliest."""
        from scipy.special import softmax

        stated = _probabilities([output for output in outputs if output.status == "ok"], task)
        rows = iter(softmax(self.slope * np.log(stated + self.offset) + self.intercepts, axis=1).tolist())

        def mapped(output: Output) -> Output:
            new = task.label.most_probable(next(rows))
            return replace(output, label=new.value, score=new.score, scores=new.scores)

        return [mapped(output) if output.status == "ok" else output for output in outputs]

    def stated(self, score: float) -> float:
        """In a binary task, the system's own score that is mapped to this one."""
        from scipy.special import expit, logit

        share = expit((logit(score) - self.intercepts[1] + self.intercepts[0]) / self.slope)
        return float(np.clip(share * (1 + 2 * self.offset) - self.offset, 0, 1))


def _probabilities(readable: Sequence[Output], task: Task) -> Floats:
    if not all(output.scored for output in readable):
        remedy = "Remove it, or get scores: from `repeats` for an LLM, or `score` for imported predictions."
        raise InputError.under("calibrate", message=f"this system's answers came without scores. {remedy}")
    return np.array([output.probabilities(task) for output in readable]).reshape(-1, len(task.classes))
