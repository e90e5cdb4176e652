"""The rules under which requests are sent, and the ledger of what they cost. None of them is in a cache key."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.core.errors import InputError

UNASKED = 5.0
"""What a run may be estimated to cost without a budget or a yes."""


def dollars(amount: float) -> str:
    return f"USD {amount:,.2f}" if amount >= 0.1 or not amount else f"USD {amount:.2g}"


@dataclass
class Ledger:
    spent: float = 0
    """By the servers' own token counts, and by an estimate where a reply was lost or came without them."""
    doubtful: float = 0
    """How much more than that estimate those requests may have cost."""
    accepted: float = UNASKED
    """The estimate that the user has said yes to."""
    _reservations: int = 0
    _reserved: float = 0
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def reserve(self, amount: float, budget: float) -> bool:
        """Set aside the most that a request can cost, if that fits in the budget. `charge` must follow."""
        with self._lock:
            if amount and amount + self._reserved > self.left(budget):
                return False
            self._reservations, self._reserved = self._reservations + 1, self._reserved + amount
            return True

    def charge(self, reserved: float | None, spent: float = 0, doubtful: float = 0) -> None:
        with self._lock:
            self.spent, self.doubtful = self.spent + spent, self.doubtful + doubtful
            if reserved is not None:
                self._reservations -= 1
                self._reserved = self._reserved - reserved if self._reservations else 0

    def accept(self, estimate: float, confirm: Callable[[str], bool] | None, smaller: str) -> None:
        """Without a budget, raise InputError unless the estimate is small or the user says yes to it."""
        if estimate and (total := self.spent + estimate) > self.accepted:
            warning = f"This would cost about {dollars(total)}, which is over {dollars(UNASKED)}."
            if not (confirm and confirm(f"{warning} Continue?")):
                raise InputError(f"{warning} Nothing more was sent. Give a --budget, or a smaller {smaller}.")
            self.accepted = total

    def left(self, budget: float) -> float:
        return budget - self.spent - self.doubtful

    @property
    def idle(self) -> bool:
        """Whether nothing is reserved, so that waiting will free no money."""
        return not self._reservations

    @property
    def overrun(self) -> bool:
        """Hidden reasoning can make an estimate far too low, so a run without a budget has a limit too."""
        return self.spent > 2 * self.accepted


@dataclass
class VersionInUse:
    """The version of a model that a command's scores rest on so far."""

    version: tuple[str, int] | None = None
    day: str | None = None
    """When it answered, if nothing but a cached reply speaks for it."""
    notes: set[str] = field(default_factory=set)
    """For each of the command's runs, the key under which the next such run finds the version to use."""


@dataclass(frozen=True)
class Policy:
    concurrency: int = 16
    """The most requests in flight. Fewer are sent while a server asks for that."""
    attempts: int = 10
    """The most times that one request may fail. A 429 does not count while other requests are getting through."""
    timeout: float = 600
    """Seconds to wait for one reply."""
    budget: float | None = None
    """The most to spend, in US dollars."""
    offline: bool = False
    """Send and download nothing. What the cache lacks leaves the run incomplete."""
    batch: bool = False
    """Use the provider's Batch API."""
    approve: Sequence[str] = ()
    """Hosts that may get a restricted card's text, beside those in HARNESS_APPROVED_HOSTS."""
    device: str = "auto"
    """Where local models run: auto, cpu, mps or cuda."""
    ledger: Ledger = field(default_factory=Ledger, compare=False)
    versions: dict[str, VersionInUse] = field(default_factory=dict, compare=False, repr=False)
    """By model. Like the ledger, it is shared by a suite's cards, a card's test sets and both sides of a gate."""

    def __post_init__(self) -> None:
        if self.concurrency < 1 or self.attempts < 1 or not self.timeout > 0:
            raise InputError("The concurrency and the attempts must be at least 1, and the timeout above 0.")
        if self.budget is not None and not (math.isfinite(self.budget) and self.budget >= 0):
            raise InputError("--budget must be a number of US dollars, 0 or more.")
