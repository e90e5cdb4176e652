"""Metrics of attributions: scores of the masking curves, counts to read them with, and agreement between explainers."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf
from statistics import fmean

from harness.core.items import Output, Shape
from harness.core.result import Estimate, Method
from harness.explain import NOTHING
from harness.metrics.means import MeanMetric
from harness.stats.answers import Predictions

Curves = Mapping[str, Sequence[float]]


@dataclass(frozen=True, kw_only=True)
class AttributionMetric(MeanMetric):
    """One term for each text, and the worst for one that an explainer failed on."""

    reads: Shape = "attributions"

    @abstractmethod
    def explained(self, output: Output) -> Sequence[float | None]:
        """The terms of a readable output."""

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        if output.status == "ok":
            return self.explained(output)
        return [] if NOTHING in output.flags else [self.bounds[not self.higher_is_better]]


@dataclass(frozen=True, kw_only=True)
class CurveScore(AttributionMetric):
    """`NAME@control` is the same score for sign-matched random attributions."""

    measure: str | None = "masking"
    bounds: tuple[float, float] = (-1, 1)
    steps: Callable[[float, Curves], Sequence[float]]
    """What a text's score is the mean of, given the whole text's probability and the curves."""
    if_none: tuple[float, ...] = ()
    """The terms of a text without any steps."""
    side: str = "own"

    def at(self, setting: str) -> "CurveScore":
        if setting != "control":
            raise ValueError(
                "the only setting is @control. To choose how many tokens are masked, use measures.masking."
            )
        meaning = f"{self.heading} for random attributions with the same signs. An explainer has to beat it."
        return replace(self, meaning=meaning, ranks=False, side="control", beside=())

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


def _kept_less_masked(whole: float, curves: Curves) -> list[float]:
    return [kept - masked for kept, masked in zip(curves["only"], curves["without"], strict=True)]


@dataclass(frozen=True, kw_only=True)
class Count(MeanMetric):
    reads: Shape = "attributions"
    bounds: tuple[float, float] = (0, inf)
    ranks: bool = False
    of: Callable[[Output], float | None]

    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        return [count] if output.status == "ok" and (count := self.of(output)) is not None else []

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        """A count that is the same for every text is so by design."""
        found = super().estimate(answers, method, level)
        fixed = found.high is None and not found.note
        return Estimate(value=found.value, low=found.value, high=found.value) if fixed else found


@dataclass(frozen=True, kw_only=True)
class ExplainerAgreement(AttributionMetric):
    """`NAME@SYSTEM` is with that explainer, and `NAME` with all in measures.agreement.with."""

    measure: str | None = "agreement"
    bounds: tuple[float, float] = (-1, 1)
    undefined: str = "undefined: no other explainer of these tokens is both named and in measures.agreement.with."
    statistic: str
    other: str | None = None

    def at(self, setting: str) -> "ExplainerAgreement":
        return replace(self, other=setting)

    def explained(self, output: Output) -> Sequence[float | None]:
        pairs = output.measures["agreement"]
        return [found[self.statistic] for name, found in pairs.items() if self.other in (None, name)]

    def count_unrated(self, answers: Predictions) -> tuple[float, float]:
        """A correlation with constant attributions is undefined, which is no failure to measure it."""
        return 0, 0


_CURVE_SCORES = {
    # Comprehensiveness minus sufficiency. It reads only the order of the tokens, so no choice of signs can raise it.
    "faithfulness": CurveScore(
        title="faithfulness",
        meaning="The probability with only the top tokens kept, minus that with them masked.",
        steps=_kept_less_masked,
    ),
    # Zhou 2025, equation 3-2. Attributions that are all zero move nothing, and score 0.
    "modified-aopc": CurveScore(
        title="modified AOPC",
        meaning="How far the probability moves, the way the explanation says, under masking.",
        steps=lambda whole, curves: _drops("positive")(whole, curves) + _rises(whole, curves),
        if_none=(0,),
    ),
    "positive-aopc": CurveScore(
        title="positive AOPC",
        meaning="The mean fall in probability as tokens for the class are masked in order.",
        steps=_drops("positive"),
    ),
    "negative-aopc": CurveScore(
        title="negative AOPC",
        meaning="The mean rise in probability as tokens against the class are masked in order.",
        steps=_rises,
    ),
    "aopc": CurveScore(
        title="AOPC",
        meaning="The mean fall in probability as the top tokens are masked in order.",
        steps=_drops("top"),
    ),
    "comprehensiveness": CurveScore(
        title="comprehensiveness",
        meaning="The fall in probability without the top 1% to 50% of tokens.",
        steps=_drops("without"),
    ),
    "sufficiency": CurveScore(
        title="sufficiency",
        meaning="The fall in probability with only the top 1% to 50% of tokens.",
        steps=_drops("only"),
        higher_is_better=False,
    ),
    "deletion-auc": CurveScore(
        title="deletion AUC",
        meaning="The area under the probability as the top words are deleted.",
        steps=_trapezoids,
        bounds=(0, 1),
        higher_is_better=False,
    ),
}
METRICS = {name: replace(score, beside=(f"{name}@control",)) for name, score in _CURVE_SCORES.items()} | {
    "positive-tokens": Count(
        title="positive tokens",
        meaning="How many tokens of a text count for the class.",
        of=lambda output: sum(value > 0 for value in output.attributions or ()),
    ),
    "negative-tokens": Count(
        title="negative tokens",
        meaning="How many tokens of a text count against the class.",
        of=lambda output: sum(value < 0 for value in output.attributions or ()),
    ),
    "model-calls": Count(
        title="model calls",
        meaning="The forward passes that an explanation took.",
        of=lambda output: output.details.get("calls"),
        higher_is_better=False,
    ),
    "pearson": ExplainerAgreement(
        title="Pearson", meaning="The linear correlation with another explainer's attributions.", statistic="pearson"
    ),
    "spearman": ExplainerAgreement(
        title="Spearman", meaning="The rank correlation with another explainer's attributions.", statistic="spearman"
    ),
    "kendall": ExplainerAgreement(
        title="Kendall", meaning="Kendall's tau with another explainer's attributions.", statistic="kendall"
    ),
    "wasserstein": ExplainerAgreement(
        title="Wasserstein",
        meaning="The distance between two explainers' distributions of attributions.",
        statistic="wasserstein",
        bounds=(0, 2),
        higher_is_better=False,
    ),
}
