"""Which system to run: the cheapest that is shown to be within a margin of the best."""

from collections.abc import Mapping
from math import hypot, inf

from harness.core.deployment import Deployment, RunningCost
from harness.core.errors import some
from harness.scoring.families import Families
from harness.scoring.paired import Paired
from harness.scoring.score import ALPHA, ScoredOutputs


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
    money = f"${cost.dollars:.2g}" if 0 < (cost.dollars or 0) < 0.1 else f"${cost.dollars:,.2f}"
    return money if cost.seconds is None else f"{money} and {cost.seconds:,.{1 if cost.seconds < 10 else 0}f} s"


def _frontier(merit: Mapping[str, float], costs: Mapping[str, RunningCost], unit: str) -> list[str]:
    known = [(cost, -merit[name], name) for name in merit if (cost := getattr(costs[name], unit)) is not None]
    found: list[str] = []
    for *_, name in sorted(known):
        if not found or merit[name] > merit[found[-1]]:
            found.append(name)
    return found
