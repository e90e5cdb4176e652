"""Metrics that are a mean of something scored item by item, such as an overlap or a judge's rating."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from harness.core.errors import suggest
from harness.core.items import Output
from harness.core.result import Difference, Estimate, Method
from harness.metrics.base import Design, Metric, finite
from harness.stats.answers import Floats, Predictions, Terms
from harness.stats.counts import ratio
from harness.stats.exact import by_unit, proportion_interval, spread
from harness.stats.resample import PSEUDO_COUNTS, draw, percentiles

_DRAWS = 4000


@dataclass(frozen=True, kw_only=True)
class MeanMetric(Metric):
    bounds: tuple[float, float] = (0, 1)
    """The least and the most that one term can be."""
    undefined: str = "undefined: it applies to none of the test items."

    @abstractmethod
    def terms(self, output: Output, gold: dict[str, str]) -> Sequence[float | None]:
        """What one output adds to the mean, which is over all terms of all items and repeats.

        `gold` is the item's gold fields: only the one that `METRIC/FIELD` names, or else all. Give no term where the
        metric does not apply, and None for one that could not be measured. It is called for unreadable outputs too,
        which have no `measures`; their terms must be the worst, so that refusing never pays. If over 5% of the terms
        are None, the metric has no value and the run is incomplete.
        """

    def misfit(self, classes: Sequence[str], binary: bool, fields: Sequence[str] = ()) -> str | None:
        if self.of_class is None or (self.reads == "fields" and self.of_class in fields):
            return None
        if self.reads == "fields":
            return f"'{self.of_class}' is not a field. {suggest(self.of_class, fields)}"
        return f"'{self.name}' has no parts. Remove '/{self.of_class}'."

    def gather(self, outputs: Sequence[Sequence[Output]], golds: Sequence[Mapping[str, str]]) -> Terms | None:
        """The terms of each item's outputs; None if they lack the measure that it needs."""
        if self.measure and any(o.status == "ok" and self.measure not in o.measures for own in outputs for o in own):
            return None
        rows, whole = [], self.bounds == (0, 1)
        for own, gold in zip(outputs, golds, strict=True):
            wanted = {name: text for name, text in gold.items() if self.of_class in (None, name)}
            terms = [term for output in own for term in self.terms(output, wanted)]
            known = [term for term in terms if term is not None and isfinite(term)]
            whole = whole and all(term in (0, 1) for term in known)
            rows.append((sum(known), len(known), len(terms) - len(known)))
        sums, counts, lost = np.array(rows, dtype=float).T
        return Terms(sums, counts, lost, yes_or_no=whole)

    def score(self, answers: Predictions, weights: Floats) -> Floats:
        assert answers.terms
        return ratio(weights @ answers.terms.sums, weights @ answers.terms.counts)

    def count_unrated(self, answers: Predictions) -> tuple[float, float]:
        assert answers.terms
        lost = float(answers.terms.lost.sum())
        return lost, lost + float(answers.terms.counts.sum())

    def merit(self, answers: Predictions) -> Floats:
        assert answers.terms
        return ratio(answers.terms.sums, answers.terms.counts) * (1 if self.higher_is_better else -1)

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        if answers is None or not isfinite(value := self.value(answers)):
            return Estimate(value=None, note=self.why_no_value(answers))
        assert answers.terms
        lost, known = int(answers.terms.lost.sum()), int(answers.terms.counts.sum())
        note = f"{lost:,} of {lost + known:,} scores could not be measured, and are left out" if lost else None
        low, high = np.clip(self._interval(answers, value, method, level), *self.bounds)
        if lost and all(map(isfinite, self.bounds)):
            low, high = (np.array([low, high]) * known + np.array(self.bounds) * lost) / (known + lost)
            note = f"{note}; the interval allows for any values of them"
        return Estimate(
            value=value, low=finite(min(low, value)), high=finite(max(high, value)), note=note and f"{note}."
        )

    def _interval(self, answers: Predictions, value: float, method: Method, level: float) -> tuple[float, float]:
        assert answers.terms
        if method == "bootstrap":
            return percentiles(draw(self.score, [answers], method)[0], value, level)
        if answers.terms.yes_or_no and answers.weights is None:
            return proportion_interval(answers.terms.sums, answers.terms.counts, answers.groups, level)
        found = spread(answers)
        below, above = (found.reach(level, abs(bound - value)) for bound in self.bounds)
        return value - below, value + above

    def exact_method(self, design: Design) -> str | None:
        if design.weighted:
            return "Student's t over weighted items"
        return "Student's t over items, or the Clopper–Pearson method where every score was 0 or 1"

    def paired_test(self, design: Design) -> str:
        return "t-test" if design.method == "default" else design.bootstrap

    def compare(
        self, a: Predictions | None, b: Predictions | None, method: Method = "default", level: float = 0.95
    ) -> Difference:
        """A paired t-test, on the items that were wholly measured for both."""
        if a is None or b is None:
            return super().compare(a, b, method, level)
        items = len(a.gold)
        a, b = self.comparable(a, b)
        first, second = finite(self.value(a)), finite(self.value(b))
        if first is None or second is None or method == "bootstrap":
            found = super().compare(a, b, method, level)
        else:
            difference, paired = first - second, spread(a, b)
            width = self.bounds[1] - self.bounds[0]
            reach = paired.reach(level, width)
            low, high = finite(max(difference - reach, -width)), finite(min(difference + reach, width))
            found = Difference(difference=difference, low=low, high=high, p=paired.p(difference), a=first, b=second)
        if left_out := items - len(a.gold):
            found.note = (
                found.note or f"{left_out:,} of {items:,} items could not be measured for both, and are left out."
            )
        return found

    def comparable(self, a: Predictions, b: Predictions) -> tuple[Predictions, Predictions]:
        assert a.terms and b.terms
        if self.too_few_rated(a) or self.too_few_rated(b):
            return a, b
        whole = np.flatnonzero(a.terms.lost + b.terms.lost == 0)
        return a.take(whole), b.take(whole)

    def at_worst(self, answers: Predictions) -> Predictions:
        """As if every term that could not be measured were the worst there can be."""
        terms, worst = answers.terms, self.bounds[not self.higher_is_better]
        assert terms
        if not isfinite(worst):
            return answers
        filled = replace(
            terms, sums=terms.sums + worst * terms.lost, counts=terms.counts + terms.lost, lost=0 * terms.lost
        )
        return replace(answers, terms=filled)

    def differences(self, a: Predictions, b: Predictions, method: Method = "default", doubt: bool = False) -> Floats:
        """As for labels, pseudo-counts stand for the large changes that a small sample happens to lack."""
        if method == "bootstrap":
            return super().differences(a, b, method)
        sides = [by_unit(side) for side in (a, b)]
        size, best, worst = self._extremes(sides)
        shapes = np.append(np.ones(len(sides[0][0])), np.array([not doubt, 1]) * self.smoothing * PSEUDO_COUNTS / 2)
        rng, blocks = np.random.default_rng(0), []
        for _ in range(10):
            weights = rng.standard_gamma(shapes, (_DRAWS // 10, len(shapes)))
            first, second = (
                ratio(weights @ np.append(sums, np.multiply(ends, size)), weights @ np.append(counts, [size, size]))
                for (sums, counts), ends in zip(sides, ([best, worst], [worst, best]), strict=True)
            )
            blocks.append(first - second)
        return np.concatenate(blocks)

    def with_pseudo_counts(self, systems: Sequence[Predictions]) -> tuple[list[Predictions], NDArray[np.bool_]]:
        terms = [system.terms for system in systems if system.terms]
        size, *ends = self._extremes([(own.sums, own.counts) for own in terms])
        grown = []
        for system, own, order in zip(systems, terms, (ends, ends[::-1]), strict=False):
            sums, counts = np.append(own.sums, np.multiply(order, size)), np.append(own.counts, [size, size])
            grown.append(replace(system, terms=replace(own, sums=sums, counts=counts)))
        return grown, np.array([True, False])

    def _extremes(self, sides: Sequence[tuple[Floats, Floats]]) -> tuple[float, float, float]:
        """From the sums and numbers of terms: how many a pseudo-count holds, and the best and worst of them."""
        size = max(float(counts[counts > 0].mean()) for _, counts in sides if counts.any())
        seen = np.concatenate([sums[counts > 0] / counts[counts > 0] for sums, counts in sides])
        # A term below zero is possible but rare, and an unbounded one is taken to stay within what was seen.
        least = max(self.bounds[0], min(seen.min(), 0))
        most = self.bounds[1] if isfinite(self.bounds[1]) else seen.max()
        return (size, most, least) if self.higher_is_better else (size, least, most)


def per_field(metric: Metric, fields: Sequence[str]) -> list[str]:
    """The names of a metric's parts."""
    return [f"{metric.name}/{field}" for field in fields] if metric.reads == "fields" and not metric.of_class else []
