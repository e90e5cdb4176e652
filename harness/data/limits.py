"""Limits on data files, far above real use. A table is held in memory, so a file past them is refused early."""

from pathlib import Path

from harness.core.errors import InputError

MAX_FILE = 1_000_000_000
"""Bytes, on disk and once unpacked. A file that is read a row at a time may be larger."""
MAX_ROW_GROUP = 4_000_000_000
"""Bytes in one row group of a Parquet file, once unpacked."""
MAX_CELL = 50_000_000
"""Characters; also the bytes in one record of an XML file."""
MAX_CELLS = 50_000_000
"""Rows times columns."""
MAX_COLUMNS = 100_000
MAX_DEPTH = 50
MAX_PAGES = 2_000
"""Of a PDF."""
OCR_SECONDS = 1_800
"""For one PDF."""


def check_file(path: Path, name: str) -> None:
    """Before a whole file is taken into memory."""
    if path.stat().st_size > MAX_FILE:
        raise InputError.at(name, None, f"is larger than {MAX_FILE:,} bytes. Split it, and list the parts.")
