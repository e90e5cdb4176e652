"""Scores of the masking curves. `NAME@control` is the same score for sign-matched random attributions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from harness.core.items import Output
from harness.metrics.faithfulness.base import AttributionMetric

Curves = Mapping[str, Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class Faithfulness(AttributionMetric):
    measure: str | None = "masking"
    bounds: tuple[float, float] = (-1, 1)
    steps: Callable[[float, Curves], Sequence[float]]
    """What a text's score is the mean of, given the whole text's probability and the curves."""
    if_none: tuple[float, ...] = ()
    """The terms of a text without any steps."""
    side: str = "own"

    def at(self, setting: str) -> "Faithfulness":
        if setting != "control":
            raise ValueError("the only setting is @control. The curves' depths go in measures.masking.")
        return replace(self, side="control", beside=())

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        # An explainer that fails must not drag down the control that it is judged against.
        return [] if self.side == "control" and output.status != "ok" else super().terms(output, gold)

    def explained(self, output: Output) -> Sequence[float | None]:
        if not (measured := output.measures["masking"]):
            return [None]
        steps = self.steps(measured["whole"], measured[self.side])
        return [fmean(steps)] if steps else self.if_none


def _drops(name: str) -> Callable[[float, Curves], list[float]]:
    return lambda whole, curves: [whole - masked for masked in curves[name]]


def _rises(whole: float, curves: Curves) -> list[float]:
    return [masked - whole for masked in curves["negative"]]


def _trapezoids(whole: float, curves: Curves) -> list[float]:
    return [(left + right) / 2 for left, right in pairwise([whole, *curves["deleted"]])]


# Zhou 2025, equation 3-2. Attributions that are all zero move nothing, and score 0.
MODIFIED_AOPC = Faithfulness(
    steps=lambda whole, curves: _drops("positive")(whole, curves) + _rises(whole, curves),
    if_none=(0,),
    beside=("modified-aopc@control",),
)
POSITIVE_AOPC = Faithfulness(steps=_drops("positive"), beside=("positive-aopc@control",))
NEGATIVE_AOPC = Faithfulness(steps=_rises, beside=("negative-aopc@control",))
AOPC = Faithfulness(steps=_drops("top"), beside=("aopc@control",))
COMPREHENSIVENESS = Faithfulness(steps=_drops("without"), beside=("comprehensiveness@control",))
SUFFICIENCY = Faithfulness(steps=_drops("only"), higher_is_better=False, beside=("sufficiency@control",))
DELETION_AUC = Faithfulness(steps=_trapezoids, bounds=(0, 1), higher_is_better=False, beside=("deletion-auc@control",))
