"""Limits on data files, far above real use. A table is held in memory, so a file past them is refused early."""

MAX_FILE = 1_000_000_000
"""Bytes, on disk and once unpacked."""
MAX_CELL = 50_000_000
"""Characters."""
MAX_CELLS = 50_000_000
"""Rows times columns."""
MAX_DEPTH = 50
