"""What a worker does with a job. It keeps nothing: all that it makes goes back to the driver."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from filelock import FileLock, Timeout

from harness.core.cache import CHECKPOINT, Cache
from harness.core.errors import InputError, UnavailableError
from harness.core.files import home, private_folder
from harness.core.labels import Task
from harness.core.progress import Progress
from harness.core.version import __version__
from harness.models.chat.api import Chat
from harness.models.device import Device, pick_device
from harness.models.runtime import Runtime
from harness.runner.ray.remote_call import Files, RemoteCall, files_in, unpack
from harness.systems.context import Context, Peer


@dataclass(frozen=True)
class Work:
    call: Callable[..., Any]
    """Takes a context, after a folder to fill if it `fits`."""
    fits: bool
    name: str
    task: Task
    question: str | None
    definitions: Mapping[str, str]
    columns: list[str]
    """The dataset's text columns."""
    peers: Mapping[str, Peer]
    known: Mapping[str, Any]
    """What the driver's cache already holds of it."""
    device: Device | None
    threads: int


@dataclass
class Done:
    value: Any = None
    files: Files = field(default_factory=dict)
    entries: list[tuple[str, Any]] = field(default_factory=list)
    """For the driver's cache."""
    notes: list[str] = field(default_factory=list)
    seconds: float = 0
    error: InputError | UnavailableError | None = None


class _Notes(Progress):
    def __init__(self, notes: list[str]) -> None:
        super().__init__(quiet=True)
        self._notes = notes

    def note(self, message: str) -> None:
        self._notes.append(message)

    def advance(self, amount: int = 1) -> None:
        """By the time that the driver heard of it, it would be no news."""


def best_device() -> Device | InputError:
    try:
        return replace(pick_device(), copies=1)
    except InputError as error:
        return error


def perform(version: str, remote_call: RemoteCall) -> Done:
    import ray

    done, started = Done(), time.perf_counter()
    try:
        if version != __version__:
            raise InputError(f"a worker has clinical-harness {__version__}. Install {version} on every node.")
        with _own_home() as folder, closing(Cache()) as cache:
            work: Work = unpack(remote_call, folder / "sent", ray.get)
            cache.put("known", work.known.items())
            _call(work, private_folder(folder / "made"), _runtime(work, cache), done)
            made = cache.query("SELECT key, value FROM entries WHERE kind = 'prediction'")
            done.entries = [(key, json.loads(value)) for key, value in made]
    except (InputError, UnavailableError) as error:
        done.error = error
    done.seconds = time.perf_counter() - started
    return done


def _call(work: Work, folder: Path, runtime: Runtime, done: Done) -> None:
    asked, no_chat = (work.task, work.question, work.definitions), cast(Chat, None)
    readers = {name: one.system.text_reader(work.columns, runtime, *asked).text for name, one in work.peers.items()}
    context = Context(work.name, *asked, readers, runtime, no_chat, _Notes(done.notes), work.peers.__getitem__)
    if not work.fits:
        done.value = work.call(context)
        return
    work.call(folder, context)
    shutil.rmtree(folder / CHECKPOINT, ignore_errors=True)
    done.files = files_in(folder, deep=True)


def _runtime(work: Work, cache: Cache) -> Runtime:
    """The precision that was hashed, whatever this node would pick; and the driver's threads, which order the sums."""
    if work.device:
        pick_device(work.device.name)  # It says so if torch, or the device, is missing here.
        import torch

        torch.set_num_threads(work.threads)
    return Runtime(cache, offline=True, wanted=work.device or "auto")


def clear_leftovers(root: Path) -> None:
    """The folders of jobs whose workers were killed."""
    with FileLock(root / "lock", mode=0o600):
        for left in root.glob("job-*"):
            with suppress(Timeout, OSError), FileLock(left / "lock", timeout=0, mode=0o600):
                shutil.rmtree(left, ignore_errors=True)


@contextmanager
def _own_home() -> Iterator[Path]:
    """A private HARNESS_HOME for one job."""
    clear_leftovers(root := home("work"))
    with FileLock(root / "lock", mode=0o600):
        folder = Path(tempfile.mkdtemp(dir=root, prefix="job-"))
        (lock := FileLock(folder / "lock", mode=0o600)).acquire()
    try:
        with environment({"HARNESS_HOME": str(folder)}):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
