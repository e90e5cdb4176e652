"""Where things are kept, and how files are read, written and hashed."""

import codecs
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from harness.core.errors import InputError

_PACKAGE = Path(__file__).resolve().parent.parent
# The wheel holds tasks/ and prompts/ inside the package; a checkout holds them beside it.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent
UTF_8 = "utf-8-sig"
"""With or without a byte order mark."""
_WESTERN = "cp1252"
_LEGACY = (_WESTERN, "cp1250", "cp1251", "cp1253", "gb18030", "big5", "cp949", "cp932", "mac-roman")
_SAMPLE = 200_000  # Bytes from which an encoding is guessed.
_COMMON_UTF_8 = re.compile("[\xa0-\xff\u0391-\u03bf\u2010-\u22ff]")  # Accents, Greek, dashes, quotes and signs.
compact_json = json.JSONEncoder(separators=(",", ":")).encode


def home(*parts: str) -> Path:
    """A folder under HARNESS_HOME, which only the user can enter."""
    root = Path(os.environ.get("HARNESS_HOME") or "~/.cache/clinical-harness").expanduser()
    return private_folder(private_folder(root).joinpath(*parts))


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, with its line ends as they were saved."""
    with reading_text(path, encoding or encoding_of(path), newline="") as file:
        return file.read()


def encoding_of(path: Path, given: str | None = None) -> str:
    """What a byte order mark says, or else the user; otherwise UTF-8 if that fits, and chardet's guess if not."""
    with reading(path) as file:
        start = file.read(100)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.startswith(codecs.BOM_UTF8):
        return UTF_8
    if given:
        return given
    if start.count(0) > 1:
        raise InputError.at(path, None, "is not text in a known encoding. Save it as UTF-8.")
    with suppress(UnicodeError), reading(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        while text.read(_SAMPLE):
            pass
        return UTF_8
    return _legacy_encoding(path)


def _legacy_encoding(path: Path) -> str:
    """Judged by the lines that are not UTF-8, wherever they are. A mixture would be garbled, so it is an error."""
    sample, first_line, non_ascii, invalid, has_utf_8 = b"", 0, 0, 0, False
    for at, line in _non_ascii_lines(path):
        non_ascii += len(line) - len(line.encode("ascii", "ignore"))
        raw = line.encode(errors="surrogateescape")
        if escaped := len(raw) - len(line.encode(errors="ignore")):
            first_line, invalid = first_line or at, invalid + escaped
            sample = sample + raw if len(sample) < _SAMPLE else sample
        else:
            has_utf_8 = has_utf_8 or bool(_COMMON_UTF_8.search(line))
    guess = _guess_encoding(sample)
    # East Asian encodings give some valid UTF-8 by chance, but Latin ones hardly ever do.
    if invalid < non_ascii / 2 or (has_utf_8 and guess in (_WESTERN, "cp1250", "mac-roman")):
        remedy = "Correct the line, or export the file again. If none of it is UTF-8, give its `encoding`."
        raise InputError.at(path, first_line, f"this line is not UTF-8, though other parts of the file are. {remedy}")
    return guess


def _non_ascii_lines(path: Path) -> Iterator[tuple[int, str]]:
    """As UTF-8, with any other byte escaped. A long line comes in parts, so that no file is held in memory."""
    with reading(path) as file, io.TextIOWrapper(file, "utf-8", "surrogateescape") as text:
        at = 1
        while line := text.readline(_SAMPLE):
            if not line.isascii():
                yield at, line
            at += line.endswith("\n")


def _guess_encoding(sample: bytes) -> str:
    import chardet

    found = chardet.detect_all(
        sample, ignore_threshold=True, max_bytes=len(sample), include_encodings=_LEGACY, compat_names=False
    )
    confidence = {one["encoding"] or _WESTERN: one["confidence"] for one in found}
    # A few accents fit many encodings about equally well, and Windows-1252 is by far the commonest of them.
    return max(confidence, key=lambda name: confidence[name] * (2 if name == _WESTERN else 1))


@contextmanager
def reading_text(path: Path, encoding: str, newline: str | None = None) -> Iterator[TextIO]:
    try:
        with reading(path) as file, io.TextIOWrapper(file, encoding, newline=newline) as text:
            yield text
    except UnicodeError:
        with reading(path) as file, io.TextIOWrapper(file, encoding, "replace") as text:
            line = next((at for at, one in enumerate(text, 1) if "\ufffd" in one), None)
        message = f"this line is not {encoding.removesuffix('-sig')} text. Correct it, or save the file as UTF-8."
        raise InputError.at(path, line, message) from None


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror or error}.") from None


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A private folder beside `path` for unfinished files. Any that a killed process left there are removed first."""
    from filelock import FileLock

    # `files` is made only once the lock is held, so a folder that has it and is unlocked has no owner.
    for left in list(path.parent.glob(".partial-*/files")):
        with suppress(OSError), FileLock(left.with_name("lock"), timeout=0):
            shutil.rmtree(left.parent)
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-", ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, "lock")),
    ):
        yield private_folder(Path(folder, "files"))


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """Write a private file that appears whole or not at all."""
    with staging(path) as folder:
        handle, temporary = tempfile.mkstemp(dir=folder)
        with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Or a power cut could leave the new name on an empty file.
        Path(temporary).replace(path)


def digest(*values: object) -> str:
    """The SHA-256 of JSON values. Key order counts, because a reply schema's order changes the reply."""
    return hashlib.sha256(compact_json(values).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
