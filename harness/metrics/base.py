"""What a metric is. One pure function, `score`, gives its value, its interval and its paired differences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np
from numpy.typing import NDArray

from harness.core.errors import suggest
from harness.core.items import Shape
from harness.core.labels import Question, label_key
from harness.core.result import Difference, Estimate, Method
from harness.stats.answers import Floats, Predictions
from harness.stats.resample import (
    BOOTSTRAP_DRAWS,
    draw,
    p_values,
    percentiles,
    smoothed,
    with_bias_correction,
    with_pseudo_counts,
)

VERSION = 1
"""Raised whenever a change can move any metric's value, so that old and new scores are never ranked together."""

NO_SCORES = "unavailable without scores."
BIAS_CORRECTED = ", and were extended to contain the bias-corrected intervals"
MAX_UNRATED = 0.05
"""The share of answers that a judge may fail to rate. Beyond it, the rest cannot stand for the whole."""
NO_RATING = "no-rating"
"""The flag of an output for which a system that is itself a judge gave no rating."""


@dataclass(frozen=True)
class Design:
    """What decides how a test set's intervals are made."""

    method: Method
    binary: bool
    weighted: bool
    grouped: bool

    @property
    def bootstrap(self) -> str:
        if self.method == "bootstrap":
            return f"seeded percentile bootstrap of {BOOTSTRAP_DRAWS:,} draws"
        name = "seeded Bayesian bootstrap of at least 1,000 draws, with a weak prior"
        return f"{name}, widened as Student's t is for the number of groups" if self.grouped else name


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    name: str = ""
    title: str = ""
    """As it is written within a sentence, such as "MCC" or "average precision". Default: its name."""
    meaning: str = ""
    """A sentence for a reader who does not know it."""
    of_class: str | None = None
    """The class, field or question that follows the slash in its name."""
    reads: Shape = "label"
    """It applies to the systems that give this."""
    beside: tuple[str, ...] = ()
    """Metrics, such as a control, that a card with this one always reports too."""
    measure: str | None = None
    """The measure that it needs in each output's `measures`."""
    higher_is_better: bool = True
    ranks: bool = True
    """Whether a system can be best on it. A count or a control only helps to read other scores."""
    needs_scores: bool = False
    binary_only: bool = False
    whole_answers: bool = False
    """It asks only whether an answer is right, so it applies to every kind of question."""
    macro: bool = False
    """With more than two classes, it is the mean over classes of each against the rest."""
    undefined: str = "undefined: the test items lack a class."
    smoothing: float = 1
    """How much the pseudo-counts of `harness.stats.resample` weigh in its intervals."""

    @abstractmethod
    def score(self, answers: Predictions, weights: Floats) -> Floats:
        """The value under each row of item weights, averaged over runs; NaN where it is undefined."""

    @property
    def heading(self) -> str:
        """The title, to head a column or begin a sentence."""
        return self.title[:1].upper() + self.title[1:]

    @property
    def explanation(self) -> str:
        """Its meaning, and which way is better."""
        sentences = [self.meaning]
        if self.of_class and self.reads == "label":
            sentences.append(f"Here {self.of_class} is positive, and every other class negative.")
        if self.ranks:
            sentences.append("Higher is better." if self.higher_is_better else "Lower is better.")
        return " ".join(sentences).strip()

    def at(self, setting: str) -> "Metric":
        """The metric that `NAME@setting` means."""
        raise ValueError(f"this metric takes no setting. Remove '@{setting}'.")

    def fits(self, gives: Shape) -> bool:
        """Whether it can score a system with such outputs. Answers to questions may hold labels and fields."""
        return self.reads in (("answers", "label", "fields") if gives == "answers" else (gives,))

    def applies_to(self, question: Question) -> bool:
        """For a metric of labels, the question is a choice of one class."""
        return self.reads == "label" or question.kind == "text"

    def averages_classes(self, binary: bool) -> bool:
        """Whether its value is a mean over more than two classes."""
        return self.macro and not binary and self.of_class is None

    def for_one_class(self) -> "Metric":
        """As it scores the yes or no to each of several classes, before their mean is taken."""
        return self

    def with_pseudo_counts(self, systems: Sequence[Predictions]) -> tuple[list[Predictions], NDArray[np.bool_]]:
        """The answers with their pseudo-counts, and whether each of those favours the first system."""
        grown, added = with_pseudo_counts(systems)
        return grown, grown[0].labels[0, -added:] == grown[0].gold[-added:]

    def misfit(self, classes: Sequence[str], binary: bool, fields: Sequence[str] = ()) -> str | None:
        """Why the metric cannot be used on a task, if it cannot."""
        if self.of_class is None:
            if self.binary_only and not binary:
                return f"'{self.name}' needs a binary task. Set dataset.positive, or name a class: {self.name}/CLASS."
        elif binary:
            return f"'{self.name}' names a class, but the task is binary. Remove '/{self.of_class}'."
        elif label_key(self.of_class) not in map(label_key, classes):
            return f"'{self.of_class}' is not a class. {suggest(self.of_class, classes)}"
        return None

    def prepare(self, answers: Predictions, classes: Sequence[str]) -> Predictions | None:
        """The answers as `score` wants them, unreadable ones counted as wrong; None if they lack what it needs."""
        if self.of_class is not None:
            answers = answers.against_rest([label_key(name) for name in classes].index(label_key(self.of_class)))
        if not self.needs_scores:
            return answers.with_wrong_labels()
        return None if answers.scores is None else answers.with_worst_scores()

    def too_few_rated(self, answers: Predictions | None) -> str | None:
        """Why there is no value and the run is incomplete, if that is so."""
        unrated, total = (0, 0) if answers is None else self.count_unrated(answers)
        if unrated <= MAX_UNRATED * total:
            return None
        return (
            f"not reported, because {unrated:,.0f} of {total:,.0f} answers got no rating, and the limit is "
            f"{MAX_UNRATED:.0%}. If a judge rates them, raise its `max_tokens` or use another model."
        )

    def count_unrated(self, answers: Predictions) -> tuple[float, float]:
        """The ratings that are missing, and all that were needed."""
        return 0 if answers.unrated is None else float(answers.unrated.sum()), len(answers.gold)

    def value(self, answers: Predictions) -> float:
        return nan if self.too_few_rated(answers) else float(self.score(answers, answers.stands_for[None])[0])

    def why_no_value(self, *sides: Predictions | None) -> str:
        """For answers of which at least one has no value."""
        if any(side is None for side in sides):
            return self.unavailable
        return next(filter(None, map(self.too_few_rated, sides)), self.undefined)

    def merit(self, answers: Predictions) -> Floats:
        """By item, how well it was answered."""
        return np.asarray((answers.labels == answers.gold).mean(axis=0))

    def comparable(self, a: Predictions, b: Predictions) -> tuple[Predictions, Predictions]:
        """The items on which two systems can be paired."""
        return a, b

    @property
    def unavailable(self) -> str:
        if self.reads == "label":
            return NO_SCORES
        return f"unavailable without the measure '{self.measure}'." if self.measure else f"only for {self.reads}."

    def exact_interval(self, answers: Predictions, level: float) -> tuple[float, float] | None:
        """An interval that is better than resampling, for a metric that has one."""
        return None

    def exact_method(self, design: Design) -> str | None:
        """The name of the method behind `exact_interval`; None where that gives no interval."""
        return None if type(self).exact_interval is Metric.exact_interval else "the metric's own method"

    def interval_method(self, design: Design) -> str:
        """Completes "The intervals came from"."""
        if design.method == "default" and self.averages_classes(design.binary):
            return f"a {design.bootstrap}{BIAS_CORRECTED}"
        return (design.method == "default" and self.exact_method(design)) or f"a {design.bootstrap}"

    def paired_test(self, design: Design) -> str:
        """Completes "Systems were compared with a paired"."""
        return design.bootstrap

    def estimate(self, answers: Predictions | None, method: Method = "default", level: float = 0.95) -> Estimate:
        """The value and interval of prepared answers."""
        if answers is None or not isfinite(value := self.value(answers)):
            return Estimate(value=None, note=self.why_no_value(answers))
        bounds = self.exact_interval(answers, level) if method == "default" else None
        low, high = bounds or self._resampled_interval(answers, value, method, level)
        note = "the mean over classes." if self.macro and not answers.binary else None
        return Estimate(value=value, low=finite(min(low, value)), high=finite(max(high, value)), note=note)

    def _resampled_interval(
        self, answers: Predictions, value: float, method: Method, level: float
    ) -> tuple[float, float]:
        draws = draw(self.score, [answers], method, self.smoothing)[0]
        if method == "default" and self.averages_classes(answers.binary):
            return with_bias_correction(draws, smoothed(self.score, answers, self.smoothing), level)
        return percentiles(draws, value, level)

    def differences(self, a: Predictions, b: Predictions, method: Method = "default", doubt: bool = False) -> Floats:
        """Resampled values of A minus B."""
        first, second = draw(self.score, [a, b], method, self.smoothing, doubt)
        with np.errstate(invalid="ignore"):
            return np.asarray(first - second)

    def compare(
        self, a: Predictions | None, b: Predictions | None, method: Method = "default", level: float = 0.95
    ) -> Difference:
        """A minus B, for prepared answers to the same items."""
        first, second = (None if side is None else finite(self.value(side)) for side in (a, b))
        if a is None or b is None or first is None or second is None:
            return Difference(difference=None, a=first, b=second, note=self.why_no_value(a, b))
        difference, draws = first - second, self.differences(a, b, method)
        low, high = percentiles(draws, difference, level)
        p = float(p_values(draws[None], np.array([difference]))[0])
        return Difference(difference=difference, low=finite(low), high=finite(high), p=p, a=first, b=second)


def finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None
