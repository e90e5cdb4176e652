"""The `gate` section of a card."""

from harness.core.settings import Settings


class GateSettings(Settings):
    """What `harness check` holds a change to."""
