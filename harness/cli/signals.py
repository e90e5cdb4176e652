"""Lets a command that is told to stop remove what it had half written."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def unwinding_on_terminate() -> Iterator[None]:
    """A scheduler stops a job with SIGTERM, on which Python would end without running any `finally`."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
