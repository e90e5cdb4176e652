"""Unblinds the ratings of paired explanations, by rater and overall."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from pydantic import BaseModel

from harness.audit.plan import Plan
from harness.audit.review import Review
from harness.audit.store import Audit
from harness.core.errors import count
from harness.core.result import Estimate
from harness.stats.raters import bounded_mean

Pair = tuple[float, float]


class Ratings(BaseModel):
    rater: str | None
    """None for all raters together."""
    n: int
    means: dict[str, Estimate]
    difference: Estimate
    """The first method minus the second, on the same pairs."""


def summarise_ratings(audit: Audit, found: dict[int, Review]) -> list[Ratings]:
    """Overall, each pair's ratings are averaged first: several raters of one pair are not several pairs."""
    methods = audit.plan.methods
    by_rater: dict[str, list[Pair]] = defaultdict(list)
    by_pair: dict[int, list[Pair]] = defaultdict(list)
    for position, shown_first in audit.db.execute("SELECT position, answer FROM sealed"):
        for rater, answer in found[position].readings.items():
            if answer.decided:
                a, b = map(float, answer.labels)
                by_rater[rater].append((a, b) if shown_first == methods[0] else (b, a))
                by_pair[position].append(by_rater[rater][-1])
    overall = [(fmean(a for a, _ in pairs), fmean(b for _, b in pairs)) for pairs in by_pair.values()]
    groups: Iterable[tuple[str | None, list[Pair]]] = [(None, overall), *sorted(by_rater.items())]
    return [
        Ratings(
            rater=rater,
            n=len(pairs),
            means={method: bounded_mean([pair[at] for pair in pairs], 1, 5) for at, method in enumerate(methods)},
            difference=bounded_mean([a - b for a, b in pairs], -4, 4),
        )
        for rater, pairs in groups
        if pairs
    ]


def rating_sentence(plan: Plan, ratings: list[Ratings]) -> str:
    if not ratings:
        return "No pair has been rated yet."
    overall, (first, second) = ratings[0], plan.methods
    low, high = overall.difference.low or 0, overall.difference.high or 0
    finding = f"'{first}' is rated higher" if low > 0 else f"'{second}' is rated higher" if high < 0 else None
    return (
        f"{finding or 'The two cannot be told apart'}: on {count(overall.n, 'pair')}, '{first}' averages "
        f"{overall.means[first].value:.2f} and '{second}' {overall.means[second].value:.2f}, a difference of "
        f"{overall.difference.value:+.2f} (95% interval {low:+.2f} to {high:+.2f})."
    )
