"""How many test items it takes to show a difference between two systems that answer the same items."""

from dataclasses import replace
from math import ceil, sqrt
from pathlib import Path
from statistics import NormalDist

import numpy as np
from rich.text import Text

from harness.core.errors import InputError
from harness.core.result import Shown
from harness.metrics import find_metric
from harness.metrics.base import Metric
from harness.metrics.labels import LabelMetric
from harness.scoring.compare import compare_sides, open_system
from harness.scoring.score import ALPHA
from harness.stats.answers import Predictions
from harness.stats.resample import PSEUDO_COUNTS, moments

_POPULATION = 200_000  # Items that stand for stated rates.


class SampleSize(Shown):
    metric: str
    difference: float
    power: float
    items: int
    disagreement: float | None
    """The share of items that one system gets right and the other wrong."""
    pilot_items: int | None = None

    def view(self) -> Text:
        basis = "" if self.pilot_items is None else f" This assumes items like the pilot's {self.pilot_items:,}."
        if self.disagreement is not None:
            basis += f" On {self.disagreement:.1%} of items, one system is right and the other wrong."
        return Text(
            f"To show a difference of {self.difference:g} in {find_metric(self.metric).title}, label about "
            f"{self.items:,} test items. That gives a chance of {self.power:.0%} that the 95% confidence interval "
            f"excludes zero.{basis}"
        )


def size_from_pilot(
    a: str | Path, b: str | Path, difference: float, metric: str | None = None, power: float = 0.8
) -> SampleSize:
    """From two system folders of a small run. By default, on the first metric of its card that fits them."""
    sides = open_system(Path(a)), open_system(Path(b))
    pilot = compare_sides(*sides, [metric] if metric else [])
    name, found = next(iter(pilot.metrics.items()))
    first, second = (side.mark(sides[0].gold).prepared(name) for side in sides)
    if found.difference is None or first is None or second is None:
        raise InputError(f"{find_metric(name).heading} is {found.note} Name another with --metric.")
    size = size_for(sides[0].gold.metric(name), first, second, difference, power)
    return size.model_copy(update={"pilot_items": pilot.n})


def size_from_rates(
    difference: float,
    *,
    prevalence: float,
    sensitivity: float,
    specificity: float,
    disagreement: float,
    metric: str = "mcc",
    power: float = 0.8,
) -> SampleSize:
    """For a binary task, and two systems that have about these rates and disagree on this share of each class."""
    try:
        how = find_metric(metric)
    except ValueError as error:
        raise InputError(f"--metric: {error}") from None
    if not isinstance(how, LabelMetric) or how.of_class:
        raise InputError(f"--metric: {metric} does not follow from these rates. Give two systems of a pilot run.")
    _check_shares(prevalence=prevalence, sensitivity=sensitivity, specificity=specificity, disagreement=disagreement)
    if disagreement > (most := 2 * min(sensitivity, specificity, 1 - sensitivity, 1 - specificity)) + 1e-9:
        raise InputError(f"--disagreement: two systems with these rates can disagree on at most {most:.3g}. Lower it.")
    half, classes = disagreement / 2, ((1 - prevalence, specificity), (prevalence, sensitivity))
    # In each class: both right, only the first, only the second, neither.
    shares = np.array([share * np.array([right - half, half, half, 1 - right - half]) for share, right in classes])
    gold, cell = np.divmod(np.repeat(np.arange(8), np.round(shares.ravel() * _POPULATION).astype(int)), 4)
    a, b = (Predictions(2, True, gold, np.where(right, gold, 1 - gold)[None]) for right in (cell < 2, cell % 2 == 0))
    return size_for(how, a, b, difference, power)


def _check_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 < share < 1:
            raise InputError(f"--{name} is a share between 0 and 1, such as 0.8. It cannot be {share:g}.")


def size_for(metric: Metric, a: Predictions, b: Predictions, difference: float, power: float) -> SampleSize:
    """n = (z₀.₉₇₅ + z_power)² σ² / δ², where σ² is the variance of the paired difference times the number of items."""
    if not 0.5 <= power < 1:
        raise InputError(f"--power is a chance from 0.5 to below 1, such as 0.8. It cannot be {power:g}.")
    if not 0 < difference < getattr(metric, "bounds", (0, 1 if metric.higher_is_better else np.inf))[1]:
        raise InputError(f"--difference cannot be {difference:g}. Write five points as 0.05.")
    n, z = len(a.gold), NormalDist().inv_cdf
    deviation = float(moments(metric.differences(a, b))[1]) * sqrt(n)
    disagreement, allowance = None, 0.0
    if isinstance(metric, LabelMetric):
        right_a, right_b = a.labels[0] == a.gold, b.labels[0] == b.gold
        if not (disagreement := float(np.mean(right_a != right_b))):
            raise InputError("The two systems are right on the very same items. Run a larger pilot, or state rates.")
        # Systems that differ by more than these disagreements could give must also disagree more often.
        better, worse = (np.where(first, a.labels[:1], b.labels[:1]) for first in (right_a, ~right_a))
        reach = abs(metric.value(replace(a, labels=better)) - metric.value(replace(a, labels=worse)))
        more = max(1.0, difference / reach) if reach > 0 else 1.0
        deviation *= sqrt(more)
        allowance = 2 * PSEUDO_COUNTS / (disagreement * more)  # The test's prior shrinks a difference and widens it.
    items = ((z(1 - ALPHA / 2) + z(power)) * deviation / difference) ** 2 + allowance
    return SampleSize(
        metric=metric.name, difference=difference, power=power, items=10 * ceil(items / 10), disagreement=disagreement
    )
