"""Thresholds on a system's scores, fixed or fitted on validation items."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from harness.core.settings import Settings
from harness.stats.tally import Tally, f1, mcc


class Threshold(Settings):
    at: float | None = Field(None, ge=0, le=1)
    sensitivity: float | None = Field(None, gt=0, le=1)
    """The highest threshold that finds this share of the validation positives."""
    specificity: float | None = Field(None, gt=0, le=1)
    """The lowest threshold that clears this share of the validation negatives."""
    maximise: Literal["mcc", "f1", "accuracy"] | None = None
    items: int | None = Field(None, ge=2)
    """Fit on a seeded sample of this many validation items, where each one is slow or costs money."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.at, self.sensitivity, self.specificity, self.maximise)) != 1:
            raise ValueError("give a number, or exactly one of sensitivity, specificity and maximise.")
        return self

    def fit(self, scores: Sequence[float], positive: Sequence[bool]) -> float:
        """A threshold midway between two neighbouring scores. Both classes must be present."""
        values, place = np.unique(scores, return_inverse=True)
        is_positive = np.asarray(positive, dtype=float)
        # Candidate i calls an item positive from values[i] up; the last calls none positive.
        tp, fp = (
            np.append(np.bincount(place, side)[::-1].cumsum()[::-1], 0) for side in (is_positive, 1 - is_positive)
        )
        fn, tn = tp[0] - tp, fp[0] - fp
        if self.sensitivity:
            chosen = np.flatnonzero(tp >= ceil(Fraction(str(self.sensitivity)) * int(tp[0])))[-1]
        elif self.specificity:
            chosen = np.flatnonzero(tn >= ceil(Fraction(str(self.specificity)) * int(fp[0])))[0]
        else:
            tally = Tally(np.stack([tn, tp]), np.stack([tn + fp, tp + fn]), np.stack([tn + fn, tp + fp]))
            merit = {"mcc": mcc(tally), "f1": f1(tally)[1], "accuracy": tp + tn}
            chosen = np.argmax(merit[self.maximise or ""])
        if chosen == 0:
            return float(values[0])
        just_above = float(np.nextafter(values[chosen - 1], np.inf))
        return just_above if chosen == len(values) else max(just_above, float(values[chosen - 1 : chosen + 1].mean()))


def _as_rule(value: Any) -> Any:
    return value if isinstance(value, dict | Threshold) else {"at": value}


ThresholdSetting = Annotated[Threshold, BeforeValidator(_as_rule, json_schema_input_type=float | Threshold)]
