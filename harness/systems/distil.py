"""A system's `distil` setting."""

from harness.core.cache import Cache
from harness.core.settings import Settings


class Distil(Settings):
    keywords: int

    def apply(self, text: str, cache: Cache | None = None) -> str:
        raise NotImplementedError
