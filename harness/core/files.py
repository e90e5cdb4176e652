"""Where things are kept, and how files are read, written and hashed."""

import hashlib
import json
import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from harness.core.errors import InputError

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # UTF-16 fits only after its byte order mark.
_PACKAGE = Path(__file__).resolve().parent.parent
# The wheel holds tasks/ and prompts/ inside the package; a checkout holds them beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def home(*parts: str) -> Path:
    """A folder under HARNESS_HOME, which only the user can enter."""
    root = Path(os.environ.get("HARNESS_HOME") or "~/.cache/clinical-harness").expanduser()
    return private_folder(private_folder(root).joinpath(*parts))


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def read_text(path: Path) -> str:
    """A file's text, whichever of UTF-8, UTF-16 and Windows-1252 it was saved in."""
    from charset_normalizer import from_bytes

    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror}.") from None
    # The first encoding that fits. Left to judge by content, the library takes a UTF-8 "≥65" for Windows-1252.
    fitting = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    best = next((match for name in _ENCODINGS for match in fitting if name in match.could_be_from_charset), None)
    if best is None or "\0" in str(best)[:100]:
        raise InputError.at(path, None, "is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(best)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """Write a private file that appears whole or not at all."""
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
    try:
        with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def digest(*values: object) -> str:
    """The SHA-256 of JSON values. Key order counts, because a reply schema's order changes the reply."""
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
