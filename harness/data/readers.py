"""Which reader a file gets."""

from collections.abc import Callable
from pathlib import Path

from harness.core.errors import InputError
from harness.data import limits
from harness.data.delimited import read_delimited
from harness.data.records import read_json, read_json_lines, read_parquet
from harness.data.table import Table

READERS: dict[str, Callable[[Path, str], Table]] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "txt": read_delimited,
    "jsonl": read_json_lines,
    "ndjson": read_json_lines,
    "json": read_json,
    "parquet": read_parquet,
}


def read_table(path: Path, name: str | None = None, file_format: str | None = None) -> Table:
    """Read a file by its format, or else by its suffix. Messages call it `name`."""
    name = name or str(path)
    if not path.is_file():
        raise InputError.at(name, None, "is a folder; name a file in it." if path.is_dir() else "no such file.")
    reader = READERS.get(file_format or path.suffix.lower().lstrip("."))
    if reader is None:
        known = ", ".join(f".{suffix}" for suffix in READERS)
        raise InputError.at(name, None, f"is of a kind that cannot be read. Save it as one of {known}.")
    if path.stat().st_size > limits.MAX_FILE:
        raise InputError.at(name, None, f"is larger than {limits.MAX_FILE:,} bytes. Split it, and list the parts.")
    return reader(path, name)
