"""Whether reading may stop: the hypergeometric test of Callaghan and Müller-Hansen (2020), and what it is shown.

No way of reading the sheet can bring the stop forward. A record's place is fixed once the reader has reached it, and
the test sees the fixed places only. What was read out of turn is fixed too, but its exclusion is no evidence about the
rest: the reader may have picked easy ones.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate

import numpy as np

EARLY = 0.4
"""Inclusions come early if their mean place, as a share of what has been read, is two standard errors below this."""
STRICTER = 5


@dataclass(frozen=True)
class Reading:
    """The records that have been read, in the order in which they were offered."""

    included: Sequence[bool]
    in_turn: Sequence[bool]
    """False for a record that the order did not choose. Its exclusion says nothing about the unread ones."""
    unread: int
    start: int = 0
    """How many had been read when records were last added. Those are no sample of the records that are here now."""

    def p_value(self, recall: float) -> float:
        """The chance of so few inclusions among the last records read, if recall were below the target.

        Each run of last records is taken as a random sample of those that were unread before it, and the least chance
        is given. That is conservative as long as the order is better than chance.
        """
        included = np.array(self.included, dtype=bool)
        drawn = included | np.array(self.in_turn, dtype=bool)
        found = int(included.sum())
        fewest_missed = found // Fraction(str(recall)) + 1 - found
        if self.unread < fewest_missed:
            return 0
        if not found:  # Nothing shows that the order is better than chance.
            return 1
        from scipy.stats import hypergeom

        included, drawn = included[self.start :], drawn[self.start :]
        # A run is always stronger with the record before it, if that was excluded in turn.
        starts = np.flatnonzero(drawn & np.r_[True, included | ~drawn][:-1])
        hits, draws = (np.cumsum(flags[::-1])[::-1][starts] for flags in (included, drawn))
        pool = len(drawn) - starts + self.unread
        # A run with more inclusions than expected has a chance above a half, which is slow to compute and of no use.
        low = hits * pool <= (hits + fewest_missed) * draws
        return float(hypergeom.cdf(hits[low], pool[low], hits[low] + fewest_missed, draws[low]).min(initial=1))

    def level(self, confidence: float) -> float:
        """The p-value below which reading may stop.

        Trying every run in every round makes the test err three times too often if the order is random. A good order
        more than makes up for that, so the level is lowered until the inclusions have clearly come early.
        """
        included = np.array(self.included, dtype=bool)[np.array(self.in_turn, dtype=bool)]
        places = (np.flatnonzero(included) + 0.5) / max(1, len(included))
        # In a random order they are uniform, with a mean of a half and a variance of a twelfth.
        early = len(places) and places.mean() + 2 * (12 * len(places)) ** -0.5 < EARLY
        return 1 - confidence if early else (1 - confidence) / STRICTER

    def may_stop(self, recall: float, confidence: float) -> bool:
        return self.p_value(recall) < self.level(confidence) - 1e-9  # So that rounding never decides a tie.

    def more(self, recall: float, confidence: float, most: int | None = None) -> int:
        """How many more must be read before it may stop, if none of them is included; or `most`, if that is fewer."""

        def enough(n: int) -> bool:
            included, in_turn = [*self.included, *[False] * n], [*self.in_turn, *[True] * n]
            return replace(self, included=included, in_turn=in_turn, unread=self.unread - n).may_stop(
                recall, confidence
            )

        most = min(self.unread, most or self.unread)
        return bisect_left(range(most), True, key=enough) if most and enough(most - 1) else most


INCLUDED, EXCLUDED, MAYBE, DUPLICATE, BLANK = "iemdb"
"""A person's decisions. Single letters, so that a record's history is a word."""
NEW, WAITING, IN_TURN, OUT_OF_TURN, EARLIER = "nwtoe"
"""A record's turn. The last three are fixed; EARLIER is for a place fixed before more records were added."""

Rank = Callable[[Sequence[int], Sequence[int], Sequence[int]], list[int]]
"""Orders the unread records, given the included and the excluded ones."""


@dataclass(slots=True)
class Entry:
    index: int
    decision: str = BLANK
    turn: str = NEW
    required: bool = False
    """A person must decide it, whatever the test says."""

    @property
    def fixed(self) -> bool:
        return self.turn not in (NEW, WAITING)

    @property
    def undecided(self) -> bool:
        return self.decision in (BLANK, MAYBE)


def next_order(order: Sequence[Entry], rank: Rank) -> list[Entry]:
    """Sets each entry's turn. `order` is the last round's, with its decisions, and then any new entries."""
    waiting, new = ([entry for entry in order if entry.turn == turn] for turn in (WAITING, NEW))
    reached = _reached(waiting)
    for entry in waiting[:reached]:
        entry.turn = IN_TURN
    fixed, rest = [entry for entry in order if entry.fixed], [*waiting[reached:], *new]
    for entry in fixed if new else ():
        entry.turn = EARLIER
    for entry in rest:
        entry.turn = OUT_OF_TURN if entry.required or entry.decision != BLANK else WAITING
    # The reader may have paused at a record because it is hard. It stays next, so that no refit can bury it.
    paused_at = [entry for entry in waiting[reached:] if not entry.fixed][:1] if fixed else []
    by_index = {entry.index: entry for entry in rest if entry not in paused_at}
    included, excluded = ([entry.index for entry in order if entry.decision == own] for own in (INCLUDED, EXCLUDED))
    ranked = [
        by_index[at] for at in rank([at for at in by_index if by_index[at].decision == BLANK], included, excluded)
    ]
    decided = [entry for entry in rest if entry.decision != BLANK]
    required, free = ([entry for entry in ranked if entry.required is own] for own in (True, False))
    return [*fixed, *decided, *required, *paused_at, *free]


def _reached(waiting: Sequence[Entry]) -> int:
    """How far the reader got from the top, if they skipped at most one row in four. Any answer would be safe."""
    leads = [0, *accumulate(-3 if entry.decision == BLANK else 1 for entry in waiting)]
    return max(reversed(range(len(leads))), key=leads.__getitem__)


def reading_of(order: Sequence[Entry]) -> Reading:
    """What the stopping test sees. It holds only once every fixed entry is decided."""
    fixed = [entry for entry in order if entry.fixed]
    return Reading(
        included=[entry.decision == INCLUDED for entry in fixed],
        in_turn=[entry.turn == IN_TURN and entry.decision != DUPLICATE for entry in fixed],
        unread=len(order) - len(fixed),
        start=sum(entry.turn == EARLIER for entry in fixed),
    )
