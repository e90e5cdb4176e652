"""The cache: raw replies and predictions in SQLite, and fitted artefacts in folders, each under a hash."""

import json
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.core.errors import InputError
from harness.core.files import home, private_folder

FORMAT = 1


class Cache:
    """Safe to share between threads and processes. What `put` has stored survives the process being killed."""

    def __init__(self) -> None:
        self.path = home() / "cache.sqlite"
        self._lock = threading.Lock()
        # Switching a new database to WAL does not wait for other processes as ordinary statements do.
        with FileLock(home() / "cache.lock", mode=0o600):
            self.path.touch(mode=0o600)
            self._db = sqlite3.connect(self.path, timeout=120, check_same_thread=False)
            try:
                self._prepare()
            except sqlite3.DatabaseError as error:
                message = f"the cache cannot be opened ({error}). Move it away, or point HARNESS_HOME elsewhere."
                raise InputError.at(self.path, None, message) from None

    def _prepare(self) -> None:
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise InputError.at(self.path, None, "was written by a newer clinical-harness. Upgrade to use it.")
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=NORMAL")
        if not found:
            self._db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, kind, value, created)")
            self._db.execute(f"PRAGMA user_version={FORMAT}")

    def get(self, key: str) -> Any:
        """The stored JSON value, or None."""
        with self._lock:
            row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def put(self, kind: str, entries: Iterable[tuple[str, Any]]) -> None:
        """Store JSON values by key. The first value stored under a key stays."""
        rows = [(key, kind, json.dumps(value, separators=(",", ":")), int(time.time())) for key, value in entries]
        with self._lock, self._db:
            self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            self._db.close()


def fitted_folder(key: str, build: Callable[[Path], None]) -> Path:
    """The folder stored under a key. If there is none, `build` fills a new one while other processes wait."""
    folder = home("fitted") / key
    if not folder.is_dir():
        with FileLock(folder.with_suffix(".lock"), mode=0o600):
            if not folder.is_dir():
                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                build(private_folder(partial))
                for file in partial.iterdir():
                    file.chmod(0o600)
                partial.rename(folder)
    return folder
