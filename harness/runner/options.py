"""How a run is carried out. Apart from the device's precision, none of it changes an answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

from harness.core.checkout import Checkout
from harness.core.errors import require
from harness.models.chat.policy import Policy
from harness.models.device import check_device_name


@dataclass(frozen=True)
class Options(Policy):
    """Runs that are given the same Options, or a `dataclasses.replace` of it, share a budget and model versions."""

    ray: str | bool | None = None
    """The address of a Ray cluster to train and predict on; True or "local" starts one on this machine."""
    quiet: bool = False
    confirm: Callable[[str], bool] | None = None
    """Asks the user a yes-or-no question. Without it, the answer is no."""
    allow_code: bool = False
    """Run the card's `python` and `command` systems. No budget or restriction can govern what they do."""
    checkout: Checkout = field(default_factory=Checkout, repr=False)
    """Set by the gate, to run those systems as an earlier revision has them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_device_name(self.device)
        if self.ray:
            require("ray", "ray")
