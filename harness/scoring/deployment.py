"""What to deploy: a matrix's spread over seeds or wordings, its curves over sizes or shares, and the cheapest system
that is shown to be within a margin of the best."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import hypot, inf, sqrt
from statistics import fmean, stdev

import numpy as np

from harness.core.errors import some
from harness.core.items import FOR_A_PERSON
from harness.core.result import (
    Crossing,
    Curve,
    CurvePoint,
    Deployment,
    Interval,
    Pair,
    RunningCost,
    Spread,
    SystemResult,
)
from harness.metrics import find_metric
from harness.models.chat.policy import dollars
from harness.scoring.paired import Paired
from harness.scoring.score import ALPHA, ScoredOutputs
from harness.stats.answers import Predictions
from harness.stats.exact import proportion_interval, student

_INCIDENTAL = {"seed": "seeds", "prompt": "wordings"}
SIZE, _SHARE = "train_on.items", "share"
_Bounded = tuple[float, float | None, float | None]


def _incidental(setting: str) -> str | None:
    return _INCIDENTAL.get(setting.rpartition(".")[2])


@dataclass(frozen=True)
class Families:
    """A run's systems on one metric. A family differs only in seed or wording. Any other system is a family of one."""

    systems: Mapping[str, SystemResult]
    metric: str
    pairs: Mapping[tuple[str, str], Pair]

    @classmethod
    def of(cls, systems: Mapping[str, SystemResult], metric: str, pairs: Sequence[Pair]) -> "Families":
        found = {name: one for name, one in systems.items() if metric in one.metrics}
        scored = {name: one for name, one in found.items() if one.metrics[metric].value is not None}
        return cls(scored, metric, {pair.systems: pair for pair in pairs})

    def automatic(self) -> "Families":
        """Without those that took gold labels in a person's place. They cannot be the best, or the one to run."""

        def is_helped(system: SystemResult) -> bool:
            others = (self.systems[name] for name in system.about.dependencies if name in self.systems)
            return FOR_A_PERSON in system.flags or any(map(is_helped, others))

        return replace(self, systems={name: one for name, one in self.systems.items() if not is_helped(one)})

    @property
    def sign(self) -> int:
        return 1 if find_metric(self.metric).higher_is_better else -1

    def value(self, name: str) -> float:
        return self.systems[name].metrics[self.metric].value or 0

    def members(self, apart_from: str = "") -> dict[str, list[str]]:
        """By the name of each family: its matrix, with the levels of its other settings."""
        found = defaultdict(list)
        for name, system in self.systems.items():
            about = system.about
            kept = [
                f"{key} {level}" for key, level in about.levels.items() if not _incidental(key) and key != apart_from
            ]
            alone = len(kept) == len(about.levels)
            found[name if alone else f"{about.matrix} ({', '.join(kept)})" if kept else str(about.matrix)].append(name)
        return found

    def typical(self) -> dict[str, list[str]]:
        """Each family, by the name of its middle system."""
        sign = self.sign
        ordered = (sorted(own, key=lambda name: sign * self.value(name)) for own in self.members().values())
        return {own[(len(own) - 1) // 2]: own for own in ordered}

    def varied(self, family: Sequence[str]) -> str:
        return " and ".join(dict.fromkeys(filter(None, map(_incidental, self.systems[family[0]].about.levels))))

    def luck(self, family: Sequence[str]) -> float:
        """Half the width of Student's interval for their mean, on these items."""
        return student(len(family) - 1) * stdev(map(self.value, family)) / sqrt(len(family)) if len(family) > 1 else 0

    def mean(self, family: Sequence[str]) -> Interval:
        estimates = (self.systems[name].metrics[self.metric] for name in family)
        return with_luck([(one.value or 0, one.low, one.high) for one in estimates], self.luck(family))

    def lead(self, ours: Sequence[str], theirs: Sequence[str]) -> Interval:
        """By how much one family's mean is better than another's."""
        better = self.sign

        def lead(a: str, b: str) -> _Bounded:
            pair, sign = (self.pairs[a, b], better) if (a, b) in self.pairs else (self.pairs.get((b, a)), -better)
            bounds = (pair.low, pair.high)[::sign] if pair else (None, None)
            low, high = (None if bound is None else sign * bound for bound in bounds)
            return better * (self.value(a) - self.value(b)), low, high

        return with_luck([lead(a, b) for a in ours for b in theirs], hypot(self.luck(ours), self.luck(theirs)))

    def spreads(self, scored: Mapping[str, ScoredOutputs]) -> Iterator[Spread]:
        for (name, family), typical in zip(self.members().items(), self.typical(), strict=True):
            if len(family) > 1:
                yield Spread(
                    name=name,
                    over=self.varied(family),
                    metric=self.metric,
                    values={one: self.value(one) for one in family},
                    typical=typical,
                    mean=self.mean(family),
                    sd=stdev(map(self.value, family)),
                    flips=flips([scored[one].answers for one in family]) if scored[typical].gives == "label" else None,
                )

    def curves(self, margin: float, validation: Mapping[str, int]) -> Iterator[Curve]:
        """A learning curve is set against each LLM, and each system whose answers were made elsewhere.

        `validation` is the number of validation labels, for each system that uses them.
        """
        rivals = {
            rival: family
            for rival, family in self.members().items()
            if (about := self.systems[family[0]].about).asks_llm or about.role in ("imported", "stored")
            if SIZE not in about.levels
        }
        for name, points in self._along(SIZE, lambda system: system.settings.get("train_on", {}).get("items")):
            found = [self._crossing(points, rival, family, margin) for rival, family in rivals.items()]
            said = " ".join(_crossing_in_words(name, one, round(points[-1].at), margin) for one in found)
            if found and (more := validation.get(points[0].systems[0])):
                said += f" At every size, it also used up to {more:,} validation labels."
            yield Curve(
                name=name, against="training labels", metric=self.metric, points=points, crossings=found, sentence=said
            )
        for name, points in self._along(_SHARE, lambda system: system.details.get("passed_on")):
            yield Curve(name=name, against="share passed on", metric=self.metric, points=points)

    def _along(
        self, setting: str, place: Callable[[SystemResult], float | None]
    ) -> Iterator[tuple[str, list[CurvePoint]]]:
        for name, cells in self.members(apart_from=setting).items():
            steps = defaultdict(list)
            for cell in cells:
                if setting in self.systems[cell].about.levels and place(self.systems[cell]) is not None:
                    steps[self.systems[cell].about.levels[setting]].append(cell)
            points = [
                CurvePoint(at=fmean(place(self.systems[one]) or 0 for one in own), systems=own, mean=self.mean(own))
                for own in steps.values()
            ]
            if len(points) > 1:
                yield name, sorted(points, key=lambda point: point.at)

    def _crossing(self, points: Sequence[CurvePoint], rival: str, family: Sequence[str], margin: float) -> Crossing:
        leads = [self.lead(point.systems, family) for point in points]

        def since(holds: Callable[[Interval], bool]) -> int | None:
            """Going down from the largest size, each is tested only if all above it held, which needs no correction."""
            start = max((at + 1 for at, lead in enumerate(leads) if not holds(lead)), default=0)
            return round(points[start].at) if start < len(points) else None

        return Crossing(
            rival=rival,
            value=fmean(map(self.value, family)),
            within_margin=since(lambda lead: lead.low is not None and lead.low > -margin),
            level=since(lambda lead: lead.value >= 0),
            ahead=since(lambda lead: lead.low is not None and lead.low > 0),
        )


def _crossing_in_words(name: str, found: Crossing, largest: int, margin: float) -> str:
    if found.level is None and found.within_margin is None:
        return f"{name} still scores below {found.rival} at {largest:,} training labels."
    start = f"scores at least as well as {found.rival} from {found.level:,}" if found.level else None
    start = start or f"still scores below {found.rival} at {largest:,}"
    shown = [f"at most {margin:g} behind from {found.within_margin:,}"] if found.within_margin else []
    shown += [f"better from {found.ahead:,}"] if found.ahead else []
    end = f"It is shown to be {', and '.join(shown)}" if shown else f"No size is shown to be at most {margin:g} behind"
    return f"{name} {start} training labels. {end}."


def flips(family: Sequence[Predictions]) -> Interval:
    """Of each system's first repeat. The variation among systems is by the jackknife, which needs three or more."""
    labels, k = np.array([one.labels[0] for one in family]), len(family)
    weights = family[0].stands_for / family[0].stands_for.mean()
    against_others = np.array([(own != labels).sum(axis=0) for own in labels]) * weights
    shares = against_others.mean(axis=1)
    value, luck = float(shares.sum() / (k * (k - 1))), 0.0
    if k > 2:
        without_each = (shares.sum() - 2 * shares) / ((k - 1) * (k - 2))
        luck = student(k - 1) * sqrt((k - 1) * without_each.var())
    bounds = proportion_interval(against_others.sum(axis=0), k * (k - 1) * weights, family[0].groups)
    found = with_luck([(value, *bounds)], luck)
    return Interval(value=value, low=max(0, found.low or 0), high=min(1, found.high or 0))


def with_luck(estimates: Sequence[_Bounded], luck: float) -> Interval:
    """The items' part is the mean of the members' own, as if their errors were the same. The two add as variances."""
    values, *sides = zip(*estimates, strict=True)
    value = fmean(values)
    low, high = (
        None if None in side else value + sign * hypot(fmean(side) - value, luck)
        for sign, side in zip((-1, 1), sides, strict=True)
    )
    return Interval(value=value, low=low, high=high)


def deployment(families: Families, scored: Mapping[str, ScoredOutputs], margin: float) -> Deployment | None:
    """Of a family, only the typical system is a candidate."""
    metric, kin = next(iter(scored.values())).gold.metric(families.metric), families.typical()
    costs = {name: families.systems[name].per_1000 or RunningCost() for name in kin}
    merit = {name: families.sign * families.value(name) for name in kin}
    priced = sorted((name for name in kin if costs[name].dollars is not None), key=lambda name: _expense(costs[name]))
    if len(kin) < 2 or not priced or not metric.ranks:
        return None
    best = max([*priced, *kin], key=merit.__getitem__)
    cheaper = [name for name in priced if _expense(costs[name]) < _expense(costs[best])]
    tail = ALPHA / max(2, len(cheaper))

    def is_within_margin(name: str) -> bool:
        """Of every system that scores as well. Any of the cheaper ones could pass by luck, so they share alpha."""
        for other in sorted((one for one in kin if one != name and merit[one] >= merit[name]), key=lambda o: -merit[o]):
            if (lead := families.lead(kin[name], kin[other]).value) <= -margin:
                return False
            pair = Paired.of(metric, *(scored[one].prepared(metric.name) for one in (other, name)))
            if None in pair.values:
                return False
            reach = pair.gain - pair.bounds(tail, tail)[0]
            if not lead - hypot(reach, families.luck(kin[name]), families.luck(kin[other])) > -margin:
                return False
        return True

    choice = next(filter(is_within_margin, cheaper), best if best in priced else None)
    within = f"shown to be within {margin:g} of the best {metric.title}"
    if choice is None:
        sentence = f"{best} scores best, and no system of known cost is shown to be within {margin:g} of it."
    elif choice != best:
        against = f", against {_in_words(costs[best])} for {best}" if best in priced else f"; the best is {best}"
        price = f"{_in_words(costs[choice])} per 1,000 documents"
        sentence = f"{choice} is the cheapest system that is {within}: {price}{against}."
    elif not cheaper:
        sentence = (
            f"{best} has the best {metric.title} and the lowest cost: {_in_words(costs[best])} per 1,000 documents."
        )
    else:
        sentence = f"No system that is cheaper than {best} ({_in_words(costs[best])} per 1,000 documents) is {within}."
    if unknown := [name for name in kin if name not in priced]:
        sentence += f" The cost of {some(unknown)} is unknown; state it with `per_1000`."
    return Deployment(
        metric=metric.name,
        margin=margin,
        best=best,
        choice=choice,
        candidates=list(kin),
        frontier={unit: _frontier(merit, costs, unit) for unit in RunningCost.model_fields},
        sentence=sentence,
    )


def _expense(cost: RunningCost) -> tuple[float, float]:
    """Money first, and at equal money, time."""
    return inf if cost.dollars is None else cost.dollars, inf if cost.seconds is None else cost.seconds


def _in_words(cost: RunningCost) -> str:
    money = dollars(cost.dollars or 0)
    return money if cost.seconds is None else f"{money} and {cost.seconds:,.{1 if cost.seconds < 10 else 0}f} s"


def _frontier(merit: Mapping[str, float], costs: Mapping[str, RunningCost], unit: str) -> list[str]:
    known = [(cost, -merit[name], name) for name in merit if (cost := getattr(costs[name], unit)) is not None]
    found: list[str] = []
    for *_, name in sorted(known):
        if not found or merit[name] > merit[found[-1]]:
            found.append(name)
    return found
