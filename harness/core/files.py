"""Where things are kept, and how files are read, written and hashed."""

import codecs
import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from harness.core.errors import InputError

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
    with reading(path) as file:
        raw = file.read()
    return raw.decode(_encoding(io.BytesIO(raw), path))


def encoding_of(path: Path) -> str:
    """The encoding that `read_text` would use, found without holding the file in memory."""
    with reading(path) as file:
        return _encoding(file, path)


def _encoding(file: BinaryIO, path: Path) -> str:
    """The first that fits the whole file. Libraries that judge by content take a UTF-8 "≥65" for Windows-1252."""
    marked = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    for name in ["utf_16"] if marked else ["utf_8_sig", "cp1252"]:
        file.seek(0)
        decoder = codecs.getincrementaldecoder(name)()
        with suppress(UnicodeError):
            if "\0" not in decoder.decode(file.read(400))[:100]:
                while chunk := file.read(1 << 20):
                    decoder.decode(chunk)
                decoder.decode(b"", final=True)
                return name
    raise InputError.at(path, None, "is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror or error}.") from None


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
