"""A text file a line at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

from harness.core.files import encoding_of, reading


class Lines:
    """Can be read any number of times. Each line ends in a line feed, however it was saved."""

    def __init__(self, path: Path, newline: str | None = None) -> None:
        self._path, self._encoding, self._newline = path, encoding_of(path), newline

    def __iter__(self) -> Iterator[str]:
        with reading(self._path) as file, io.TextIOWrapper(file, self._encoding, newline=self._newline) as text:
            yield from text
