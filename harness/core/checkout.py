"""Keeps the code of an earlier revision to that revision's files.

Code has too many routes back to the working tree to close them all: full paths, links, other environments. So the
files that it must not read are watched while it runs, whichever process opens them and by whatever name.
"""

import os
import struct
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import InputError

_READ, _ONCE, _OVERFLOW = 0x1 | 0x10, 0x80000000, 0x4000  # IN_ACCESS | IN_CLOSE_NOWRITE and the like, of inotify(7).
_DAY = 86_400 * 10**9  # Nanoseconds.
_UNWATCHED = "The check cannot watch which files the baseline's code reads: {}. Give --against a run folder."


@dataclass(frozen=True)
class Checkout:
    """Where the user's own code runs. By default, that is the working tree as it is."""

    python_path: Sequence[Path] = ()
    """Folders in which it looks for modules before any that are installed."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """The variables that differ from this process's."""
    forbidden: Mapping[Path, Path] = field(default_factory=dict)
    """The files that would give it something of today's, each with the file of the working tree that it stands for."""
    strayed: dict[str, set[Path]] = field(default_factory=dict)
    """By system, which of those it has read."""
    salt: str = ""
    """Added to each plug-in's hash, where what it stores in the cache may prove to rest on a forbidden file."""

    @contextmanager
    def watching(self, *systems: str) -> Iterator[None]:
        read: set[Path] = set()
        if self.forbidden:
            with (by_inotify if sys.platform == "linux" else by_access_time)(self.forbidden) as read:
                yield
        else:
            yield
        for system in systems if read else ():
            self.strayed.setdefault(system, set()).update(self.forbidden[file] for file in read)


@contextmanager
def by_inotify(files: Collection[Path]) -> Iterator[set[Path]]:
    """Once the block ends, the set holds the files that were read in it, and the folders that were listed."""
    import ctypes

    def checked(result: int) -> int:
        if result < 0:
            raise InputError(_UNWATCHED.format(f"inotify failed ({os.strerror(ctypes.get_errno())})"))
        return result

    libc, read = ctypes.CDLL(None, use_errno=True), set[Path]()
    with open(checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)), "rb", buffering=0) as events:
        watches = {}
        for file in (file for file in files if os.access(file, os.R_OK)):
            mask = _READ if file.is_dir() else _READ | _ONCE
            watches[checked(libc.inotify_add_watch(events.fileno(), bytes(file), mask))] = file
        yield read
        raw = events.read() or b""
    at = 0
    while at < len(raw):
        watch, happened, _, name_length = struct.unpack_from("iIII", raw, at)
        at += 16 + name_length
        if happened & _OVERFLOW:
            read.update(files)
        elif happened & _READ and not name_length:  # With a name, it is about a file in a watched folder.
            read.add(watches[watch])


@contextmanager
def by_access_time(files: Collection[Path]) -> Iterator[set[Path]]:
    """The same without inotify. A read updates a file's access time only if that is old, so each is set back."""

    def set_back(file: Path) -> int:
        modified = file.stat().st_mtime_ns
        os.utime(file, ns=(modified - _DAY, modified))
        return file.stat().st_atime_ns

    def was_read(file: Path, accessed: int) -> bool:
        with suppress(FileNotFoundError):
            return file.stat().st_atime_ns != accessed
        return False

    for probe in [file for file in files if file.is_file() and file.stat().st_size][:1]:
        accessed = set_back(probe)
        with probe.open("rb") as stream:
            stream.read(1)
        if not was_read(probe, accessed):
            raise InputError(_UNWATCHED.format("this disk keeps no access times"))
    times, read = {file: set_back(file) for file in files if file.exists()}, set[Path]()
    yield read
    read.update(file for file, accessed in times.items() if was_read(file, accessed))
