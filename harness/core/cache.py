"""The cache: raw replies and predictions in SQLite, and fitted artefacts in folders, each under a hash."""

import json
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from harness.core.errors import InputError, UnavailableError
from harness.core.files import home, private_folder

FORMAT = 1
CHECKPOINT = "checkpoint"
"""The subfolder of a fit that outlasts an interruption. It is removed once the fit is whole."""


class Cache:
    """Safe to share between threads and processes. What `put` has stored survives the process being killed."""

    def __init__(self, alone: bool = False) -> None:
        """`alone` keeps every other process out until it is closed, and fails if one has the cache open."""
        self.path = home() / "cache.sqlite"
        self._lock = threading.Lock()
        # Switching a new database to WAL does not wait for other processes as ordinary statements do.
        with FileLock(home() / "cache.lock", mode=0o600):
            if not self.path.exists():  # Closing any handle on the file would drop this process's locks on it.
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(self.path, timeout=0 if alone else 600, check_same_thread=False)
            try:
                if alone:
                    self._db.execute("PRAGMA locking_mode=EXCLUSIVE")
                self._prepare()
            except sqlite3.DatabaseError as error:
                self._db.close()
                raise self._explained(error) from None

    def _explained(self, error: sqlite3.DatabaseError) -> Exception:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return UnavailableError(f"{self.path} is in use by another run. Try again when that has finished.")
        if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            remedy = "Free some space there and run again; what it holds is safe."
            return UnavailableError(f"{self.path} cannot be written ({error}). {remedy}")
        message = f"the cache cannot be used ({error}). Move it away, or point HARNESS_HOME elsewhere."
        return InputError.at(self.path, None, message)

    def _prepare(self) -> None:
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise InputError.at(self.path, None, "was written by a newer clinical-harness. Upgrade to use it.")
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=NORMAL")
        if not found:
            self._db.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, kind, value, created)")
            self._db.execute(f"PRAGMA user_version={FORMAT}")

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            with self._lock, self._db:
                return self._db.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def get(self, key: str) -> Any:
        """The stored JSON value, or None."""
        rows = self.query("SELECT value FROM entries WHERE key = ?", (key,))
        return json.loads(rows[0][0]) if rows else None

    def has(self, key: str) -> bool:
        return bool(self.query("SELECT 1 FROM entries WHERE key = ?", (key,)))

    def put(self, kind: str, entries: Iterable[tuple[str, Any]]) -> int:
        """Store JSON values by key, and return how many were new. The first value stored under a key stays."""
        rows = [(key, kind, json.dumps(value, separators=(",", ":")), int(time.time())) for key, value in entries]
        try:
            with self._lock, self._db:
                return self._db.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows).rowcount
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def close(self) -> None:
        with self._lock:
            self._db.close()


def is_fitted(key: str) -> bool:
    return (home("fitted") / key).is_dir()


def fitted_folder(key: str, build: Callable[[Path], None]) -> Path:
    """The folder stored under a key. If there is none, `build` fills a new one while other processes wait."""
    folder = home("fitted") / key
    if not folder.is_dir():
        with FileLock(folder.with_suffix(".lock"), mode=0o600):
            if not folder.is_dir():
                partial = folder.with_suffix(".partial")
                for left in private_folder(partial).iterdir():
                    if left.name != CHECKPOINT:
                        shutil.rmtree(left) if left.is_dir() else left.unlink()
                build(partial)
                shutil.rmtree(partial / CHECKPOINT, ignore_errors=True)
                for made in partial.rglob("*"):
                    made.chmod(0o700 if made.is_dir() else 0o600)
                partial.rename(folder)
    return folder
