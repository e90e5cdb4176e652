"""The offline switch. It is an environment variable, so that every thread and child process obeys it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.core.errors import UnavailableError

_VARIABLE = "HARNESS_OFFLINE"


def is_offline() -> bool:
    return os.environ.get(_VARIABLE, "") not in ("", "0")


@contextmanager
def offline(wanted: bool = True) -> Iterator[None]:
    """Never switches the network on where the user has switched it off."""
    changes = wanted and not is_offline()
    if changes:
        os.environ[_VARIABLE] = "1"
    try:
        yield
    finally:
        if changes:
            os.environ.pop(_VARIABLE, None)


def require_network(needed: str) -> None:
    """Call before any download."""
    if is_offline():
        raise UnavailableError(f"{needed} is not on this machine, and the run is offline. Run once without --offline.")
