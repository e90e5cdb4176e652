"""Where systems fit and predict: here, one job after another. `cluster` has the other place."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from harness.core.cache import fitted_folder
from harness.core.progress import Progress
from harness.runner.plan import Job
from harness.systems.base import System
from harness.systems.context import Context

Shard = Callable[[Context], list[Any]]
Build = Callable[[Path, Context], None]


class PendingError(Exception):
    """The work is under way elsewhere. Ask for it again after `Workers.wait`."""


class Workers:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.seconds: dict[str, float] = defaultdict(float)
        """The time spent on each system, here and elsewhere."""

    def slots(self, system: System) -> int:
        """How many of a system's shards can run at once."""
        return 1

    def shard_size(self, system: System, usual: int) -> int:
        return usual

    def device_for(self, system: System) -> AbstractContextManager[object]:
        """Within this, `pick_device` gives the device that will do the system's work."""
        return nullcontext()

    def fit(self, job: Job, system: System, key: str, build: Build, context: Context) -> Path:
        """The fitted folder with this key."""
        return fitted_folder(key, lambda folder: build(folder, context))

    def map(self, job: Job, system: System, shards: Sequence[Shard], context: Context) -> list[Any]:
        """What the shards give, in order."""
        return [value for shard in shards for value in shard(context)]

    def busy(self, job: Job) -> bool:
        return False

    def wait(self) -> None:
        """Until some pending job has finished."""

    def close(self) -> None:
        """Give up whatever is still under way."""
