"""How a run is carried out. Apart from the device's precision, none of it changes an answer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from harness.core.errors import InputError
from harness.models.ledger import Ledger


@dataclass(frozen=True)
class Options:
    """Executions that are given the same Options, or a `dataclasses.replace` of it, share one budget."""

    concurrency: int = 16
    """The most requests in flight. Fewer are sent while a server asks for that."""
    attempts: int = 8
    """The most times that one request is sent."""
    budget: float | None = None
    """The most to spend, in US dollars."""
    offline: bool = False
    """Send and download nothing. What the cache lacks leaves the run incomplete."""
    batch: bool = False
    """Use the provider's Batch API."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""
    approve: Sequence[str] = ()
    """Hosts that may get a restricted card's text, beside those in HARNESS_APPROVED_HOSTS."""
    quiet: bool = False
    confirm: Callable[[str], bool] | None = None
    """Asks the user a yes-or-no question. Without it, the answer is no."""
    ledger: Ledger = field(default_factory=Ledger, compare=False)

    def __post_init__(self) -> None:
        if self.concurrency < 1 or self.attempts < 1:
            raise InputError("The concurrency and the attempts must be at least 1.")
        if self.budget is not None and not (math.isfinite(self.budget) and self.budget >= 0):
            raise InputError("--budget must be a number of US dollars, 0 or more.")
