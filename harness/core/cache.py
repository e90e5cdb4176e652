"""The cache: raw replies and predictions in SQLite, and fitted artefacts in folders, each under a hash."""

import json
import shutil
import sqlite3
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from harness.core.errors import InputError, UnavailableError
from harness.core.files import compact_json, file_digest, home, private_folder, writing

T = TypeVar("T")
FORMAT = 1
CHECKPOINT = "checkpoint"
"""The subfolder of a fit that outlasts an interruption. It is removed once the fit is whole."""
CHECKSUMS = ".sums"
"""The suffix of the file beside a fitted folder that says what the folder held."""
_HASHED = 1 << 24  # Bytes. Of a larger file only the size is checked, since a rerun may not otherwise read it.
_ENTRY = "SELECT CAST(value AS BLOB), kind = 'reply', crc FROM entries LEFT JOIN checksums USING (key) WHERE key = ?"
_TABLES = """
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, kind, value, created);
CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS claims (key TEXT PRIMARY KEY, run) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS deleted AFTER DELETE ON entries BEGIN DELETE FROM checksums WHERE key = old.key; END;
CREATE TRIGGER IF NOT EXISTS edited AFTER UPDATE ON entries BEGIN DELETE FROM checksums WHERE key = old.key; END;
"""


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
        message = (
            f"the cache cannot be used ({error}). Move it away, or point HARNESS_HOME elsewhere. If it is damaged, "
            "this saves the replies that can still be read: sqlite3 MOVED_FILE .recover | sqlite3 cache.sqlite"
        )
        return InputError.at(self.path, None, message)

    def _prepare(self) -> None:
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise InputError.at(self.path, None, "was written by a newer clinical-harness. Upgrade to use it.")
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=NORMAL")
        self._db.executescript(_TABLES)
        if not found:
            self._db.execute(f"PRAGMA user_version={FORMAT}")

    def _transaction(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._lock, self._db:
                return work(self._db)
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from None

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        return self._transaction(lambda db: db.execute(sql, values).fetchall())

    def claim(self, key: str, run: str) -> bool:
        """Note that a run is about to ask for this reply, unless another already is."""
        insert = "INSERT OR IGNORE INTO claims VALUES (?, ?)"
        return self._transaction(lambda db: db.execute(insert, (key, run)).rowcount > 0)

    def get(self, key: str) -> Any:
        """The stored JSON value, or None. A damaged entry is removed, so that it can be made again."""
        for stored, is_reply, crc in self.query(_ENTRY, (key,)):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                value = json.loads(stored.decode())
                if crc is None:  # An entry from before there were checksums.
                    if not is_reply or isinstance(value["choices"][0]["message"], dict):
                        return value
                elif crc == zlib.crc32(stored):
                    return value
            self.query("DELETE FROM entries WHERE key = ? AND CAST(value AS BLOB) IS ?", (key, stored))
        return None

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def put(self, kind: str, entries: Iterable[tuple[str, Any]], replace: bool = False) -> int:
        """Store JSON values by key, and return how many were new. Without `replace`, a key keeps its first value."""
        rows = [(key, kind, compact_json(value), int(time.time())) for key, value in entries]
        insert = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO entries VALUES (?, ?, ?, ?)"

        def store(db: sqlite3.Connection) -> int:
            new = [(row[0], zlib.crc32(row[2].encode())) for row in rows if db.execute(insert, row).rowcount]
            db.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", new)
            return len(new)

        return self._transaction(store)

    def close(self) -> None:
        with self._lock:
            self._db.close()


def is_fitted(key: str) -> bool:
    """Whether a folder is stored under the key, and is as it was written."""
    folder = home("fitted") / key
    with suppress(FileNotFoundError, ValueError, zipfile.BadZipFile):
        if (checksums := folder.with_suffix(CHECKSUMS)).exists():
            stored = dict(json.loads(checksums.read_bytes()))
            return folder.is_dir() and stored == {name: _checksum(folder / name) for name in stored}
        # A folder from before there were checksums is checked as far as its formats allow.
        for file in folder.glob("*.json"):
            json.loads(file.read_bytes())
        for file in folder.glob("*.npz"):
            with zipfile.ZipFile(file) as arrays:
                if arrays.testzip():
                    return False
        return any(folder.iterdir())
    return False


def _checksum(file: Path) -> str | int:
    size = file.stat().st_size
    return size if size > _HASHED else file_digest(file)


def fitted_folder(key: str, build: Callable[[Path], None]) -> Path:
    """The folder stored under a key. If it is missing or damaged, `build` fills a new one while others wait."""
    folder = home("fitted") / key
    if not is_fitted(key):
        with FileLock(folder.with_suffix(".lock"), mode=0o600):
            if not is_fitted(key):
                shutil.rmtree(folder, ignore_errors=True)
                partial = folder.with_suffix(".partial")
                for left in private_folder(partial).iterdir():
                    if left.name != CHECKPOINT:
                        shutil.rmtree(left) if left.is_dir() else left.unlink()
                build(partial)
                shutil.rmtree(partial / CHECKPOINT, ignore_errors=True)
                made = list(partial.rglob("*"))
                for path in made:
                    path.chmod(0o700 if path.is_dir() else 0o600)
                with writing(folder.with_suffix(CHECKSUMS)) as file:
                    json.dump({p.relative_to(partial).as_posix(): _checksum(p) for p in made if p.is_file()}, file)
                partial.rename(folder)
    return folder
