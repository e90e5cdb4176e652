"""What a run lets local models use: its cache, the network and a device."""

from dataclasses import dataclass, field, replace

from harness.core.cache import Cache
from harness.core.checkout import Checkout
from harness.models.device import Device, Precision, pick_device


@dataclass(frozen=True)
class Runtime:
    cache: Cache
    offline: bool = False
    """No model may be downloaded."""
    wanted: str | Device = "auto"
    """A kind of device. A Device is one that a Ray worker will use, which this machine need not have."""
    checkout: Checkout = field(default_factory=Checkout)

    def device(self, precision: Precision = "auto") -> Device:
        if isinstance(self.wanted, str):
            return pick_device(self.wanted, precision)
        return self.wanted if precision == "auto" else replace(self.wanted, precision=precision)
