"""Prints tables, and gathers each benchmark's main figure for the one table of `make bench`.

A benchmark prints what it likes, then calls `against`, `headline` or `Stopwatch.against` for each figure that matters.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

GATHERED = "BENCHMARK_HEADLINES"  # Names the file that they are added to.


class Headline(NamedTuple):
    work: str
    ours: str
    beside: str
    ratio: float
    target: float | None = None
    """The least that the ratio should be, or the most if `at_most`."""
    limit: float | None = None
    """The ratio that the device's arithmetic would allow."""
    at_most: bool = False
    rounds: Sequence[float] = ()
    """The ratio in each round, of which the table shows the range."""

    def cells(self):
        target = spread = ""
        if len(self.rounds) > 1:
            spread = f" ({min(self.rounds):.2f} to {max(self.rounds):.2f} in {len(self.rounds)} rounds)"
        if self.target:
            met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
            target = f"{'at most ' if self.at_most else ''}{self.target:g}×: {'met' if met else '**missed**'}"
        return [
            self.work,
            self.ours,
            self.beside,
            f"{self.ratio:.2f}×{spread}",
            target,
            f"{self.limit:.2f}×" if self.limit else "",
        ]


def headline(*fields, **named):
    if path := os.environ.get(GATHERED):
        with Path(path).open("a") as file:
            print(json.dumps(Headline(*fields, **named)), file=file)


def against(work, ours, peer, theirs, target=None, fastest=None):
    """A headline from seconds: the harness's, the peer's, and the fewest that the arithmetic allows.

    `ours` and `theirs` may be lists with the seconds of each round. The headline then has their medians.
    """
    rounds = []
    if isinstance(ours, Sequence):
        rounds = [other / own for own, other in zip(ours, theirs, strict=True)]
        ours, theirs = median(ours), median(theirs)
    limit = fastest and theirs / fastest
    headline(work, f"{ours:.3g} s", f"{peer}, {theirs:.3g} s", theirs / ours, target, limit, rounds=rounds)


def print_table(*rows):
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(f"| {' | '.join(map(str, row))} |")
