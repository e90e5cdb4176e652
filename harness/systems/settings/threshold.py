"""Thresholds on a system's scores, fixed or fitted on validation items, and confidence bounds on their sensitivity."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import ceil, floor, log
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from harness.core.errors import InputError, count
from harness.core.items import Labelled, Output
from harness.core.labels import POSITIVE
from harness.core.settings import Settings
from harness.stats.counts import ConfusionCounts, f1, mcc

CONFIDENCE = 0.95
"""Of the lower bound on sensitivity, where the card asks for no other."""


class Threshold(Settings):
    at: float | None = Field(None, ge=0, le=1)
    """A fixed threshold."""
    sensitivity: float | None = Field(None, gt=0, le=1)
    """Take the highest threshold that has this sensitivity on the validation items."""
    confidence: float | None = Field(None, ge=0.5, lt=1)
    """With `sensitivity`: lower the threshold until it meets that target on new items with this confidence."""
    specificity: float | None = Field(None, gt=0, le=1)
    """Take the lowest threshold that has this specificity on the validation items."""
    maximise: Literal["mcc", "f1", "accuracy"] | None = None
    """Take the threshold at which this metric is highest on the validation items."""
    items: int | None = Field(None, ge=2)
    """Fit on a seeded sample of this many validation items, where each one is slow or costs money."""

    _trials: int = PrivateAttr(1)

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.at, self.sensitivity, self.specificity, self.maximise)) != 1:
            raise ValueError("give a number, or exactly one of sensitivity, specificity and maximise.")
        if self.confidence and not self.sensitivity:
            raise ValueError(
                "`confidence` is the confidence level for a target `sensitivity`. Add that, or remove this."
            )
        if self.confidence and self.sensitivity == 1:
            raise ValueError("no number of positives can show a sensitivity of 1. Ask for less, such as 0.99.")
        return self

    def among(self, trials: int) -> Self:
        """The rule for one of this many trials, of which the same validation items will choose the best."""
        rule = self.model_copy()
        rule._trials = trials
        return rule

    @property
    def _level(self) -> float:
        """The winner's luck flatters it, so the bound has to hold for every trial at once (Bonferroni)."""
        return 1 - (1 - (self.confidence or CONFIDENCE)) / self._trials

    def check(self, validation: Sequence[Labelled]) -> None:
        """Raise InputError if these items are too few for the confidence asked for, whatever their scores."""
        if self.sensitivity and self.confidence:
            have, enough = independent_positives(validation), positives_needed(self.sensitivity, self._level)
            if have < enough:
                most = rounded_down(lower_bound(have, have, self._level))
                message = (
                    f"a sensitivity of {self.sensitivity} with {self.confidence * 100:g}% confidence takes {enough:,} "
                    f"or more validation positives{_swept(self._trials)}, "
                    f"and there are {have:,}{_grouped(validation)}. "
                    f"{'Raise `items`' if self.items == len(validation) else 'Label more'}, "
                    f"ask for {most} at most, or remove `confidence`."
                )
                raise InputError.under("threshold", message=message)

    def tune(self, outputs: Sequence[Output], validation: Sequence[Labelled]) -> float:
        """The threshold for a system's scored outputs on the validation items."""
        self.check(validation)
        positive = {example.item.id: example.gold == POSITIVE for example in validation}
        readable = [output for output in outputs if output.status == "ok"]
        scores, labels = [output.score or 0 for output in readable], [positive[output.item] for output in readable]
        if len(set(labels)) < 2:
            message = "no validation item of one class got a readable answer, so the threshold cannot be fitted."
            raise InputError.under("threshold", message=message)
        if not self.confidence:
            return self.fit(scores, labels)
        total = sum(positive[output.item] for output in outputs)
        needed = ceil(self._share(independent_positives(validation)) * total)
        if needed > sum(labels):
            message = (
                f"{total - sum(labels):,} of the {total:,} answers on validation positives are unreadable, and this "
                f"confidence allows {total - needed:,} to be missed. Lower `sensitivity`, or remove `confidence`."
            )
            raise InputError.under("threshold", message=message)
        return self.fit(scores, labels, needed)

    def _share(self, positives: int) -> Fraction:
        """The share of this many positives that the threshold must find."""
        assert self.sensitivity
        if not self.confidence:
            return Fraction(str(self.sensitivity))
        return Fraction(positives - (allowed_misses(positives, self.sensitivity, self._level) or 0), positives)

    def fit(self, scores: Sequence[float], positive: Sequence[bool], needed: int | None = None) -> float:
        """A threshold midway between two neighbouring scores. Both classes must be present.

        `needed` is how many positives to find, if these are not all of them or are not independent.
        """
        values, place = np.unique(scores, return_inverse=True)
        is_positive = np.asarray(positive, dtype=float)
        # Candidate i calls an item positive from values[i] up; the last calls none positive.
        tp, fp = (
            np.append(np.bincount(place, side)[::-1].cumsum()[::-1], 0) for side in (is_positive, 1 - is_positive)
        )
        fn, tn = tp[0] - tp, fp[0] - fp
        if self.sensitivity:
            chosen = np.flatnonzero(tp >= (needed or ceil(self._share(int(tp[0])) * int(tp[0]))))[-1]
        elif self.specificity:
            chosen = np.flatnonzero(tn >= ceil(Fraction(str(self.specificity)) * int(fp[0])))[0]
        else:
            counts = ConfusionCounts(np.stack([tn, tp]), np.stack([tn + fp, tp + fn]), np.stack([tn + fn, tp + fp]))
            merit = {"mcc": mcc(counts), "f1": f1(counts)[1], "accuracy": tp + tn}
            chosen = np.argmax(merit[self.maximise or ""])
        if chosen == 0:
            return float(values[0])
        just_above = float(np.nextafter(values[chosen - 1], np.inf))
        return just_above if chosen == len(values) else max(just_above, float(values[chosen - 1 : chosen + 1].mean()))

    def facts(self, threshold: float, outputs: Sequence[Output], validation: Sequence[Labelled]) -> dict[str, Any]:
        """How the fitted threshold did on the validation items. An unreadable answer is wrong."""
        positive = {example.item.id: example.gold == POSITIVE for example in validation}
        positives, negatives = ([o for o in outputs if positive[o.item] is side] for side in (True, False))
        found = sum(o.status == "ok" and (o.score or 0) >= threshold for o in positives)
        cleared = sum(o.status == "ok" and (o.score or 0) < threshold for o in negatives)
        n, level = independent_positives(validation), self._level
        if self.sensitivity:
            # The rank was set before the scores were seen, so the bound is exact. Ties that find more earn nothing.
            among = len(positives) if self.confidence else sum(o.status == "ok" for o in positives)
            low = lower_bound(n * Fraction(ceil(self._share(n) * among), len(positives)), n, level)
        else:
            # The scores chose the rank, so the bound has to hold at all n ranks at once (Bonferroni).
            low = lower_bound(n * Fraction(found, len(positives)), n, 1 - (1 - level) / n)
        return {
            "validation_items": len(positive),
            "validation_positives": sum(positive.values()),
            "validation_sensitivity": found / len(positives),
            "validation_specificity": cleared / len(negatives),
            "independent_positives": n,
            "sensitivity_lower_bound": low,
            "confidence": self.confidence or CONFIDENCE,
        } | ({"bound_covers_trials": self._trials} if self._trials > 1 else {})

    def notices(self, fitted: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        """What a reader should know of a threshold for a target sensitivity, from the `facts` of each fold."""
        if not fitted or not (target := self.sensitivity):
            return
        if (reached := min(facts["validation_sensitivity"] for facts in fitted)) < target:
            yield (
                f"unreadable answers held its sensitivity on validation to {reached:.3f}, below the {target} asked for."
            )
        worst = min(fitted, key=lambda facts: facts["sensitivity_lower_bound"])
        yield (
            f"its threshold was fitted for a sensitivity of {target}. On items like the validation set's, it reaches "
            f"at least {rounded_down(worst['sensitivity_lower_bound'])} with {worst['confidence'] * 100:g}% confidence"
            f"{' in its weakest fold' if len(fitted) > 1 else ''}."
        )
        yield from self.too_few(min(fitted, key=lambda facts: facts["independent_positives"]))

    def too_few(self, facts: Mapping[str, Any]) -> Iterator[str]:
        """A notice if even finding all of the validation positives would not show that the target is met."""
        target = 0.999 if self.sensitivity == 1 else self.sensitivity
        positives, trials = facts["independent_positives"], facts.get("bound_covers_trials", 1)
        if target and positives < (enough := positives_needed(target, self.among(trials)._level)):
            yield (
                f"its threshold rests on {count(positives, 'validation positive')}, which is too few: "
                f"showing a sensitivity of {target} takes {enough:,} or more{_swept(trials)}."
            )


def lower_bound(found: float | Fraction, positives: int, confidence: float = CONFIDENCE) -> float:
    """The one-sided Clopper–Pearson bound on sensitivity.

    It is exact for a threshold at the `found`-th highest positive score too: whatever the scores' distribution, the
    share of new positives above that order statistic is Beta(found, positives − found + 1).
    """
    from scipy.special import betaincinv

    return float(betaincinv(float(found), float(positives - found + 1), 1 - confidence)) if found else 0.0


def positives_needed(sensitivity: float, confidence: float) -> int:
    """Even with no miss, n positives show only that sensitivity is above (1 − confidence)^(1/n)."""
    return ceil(log(1 - confidence) / log(sensitivity) - 1e-9)


def allowed_misses(positives: int, sensitivity: float, confidence: float = CONFIDENCE) -> int | None:
    """The most of these positives that can be missed while the bound still reaches the target. None if too few."""
    short = (lower_bound(found, positives, confidence) < sensitivity for found in range(positives, -1, -1))
    first = next((misses for misses, is_short in enumerate(short) if is_short), positives + 1)
    return first - 1 if first else None


def independent_positives(examples: Sequence[Labelled]) -> int:
    """Positives of one group, such as a patient's, may all be missed together, so they count once."""
    return len({example.group or example.item.id for example in examples if example.gold == POSITIVE})


def rounded_down(bound: float) -> float:
    """To three places. Rounding a lower bound up would claim more than was shown."""
    return floor(bound * 1000) / 1000


def _swept(trials: int) -> str:
    return f" when they also choose among {trials:,} trials" if trials > 1 else ""


def _grouped(examples: Sequence[Labelled]) -> str:
    return ", counting each group once" if any(example.group for example in examples) else ""


def as_rule(value: Any) -> Any:
    return value if isinstance(value, dict | Threshold) else {"at": value}


ThresholdSetting = Annotated[Threshold, BeforeValidator(as_rule, json_schema_input_type=float | Threshold)]
