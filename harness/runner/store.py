"""A system's outputs in the cache, item by item, under a hash of all that they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.items import Item, Output
from harness.systems.base import Upstream


@dataclass(frozen=True)
class StoredOutputs:
    outputs: list[Output]
    """One for each repeat."""
    consulted: dict[str, str]
    """The `fingerprint` of each answer that the system asked for. The entry holds only while those stay the same."""


def fingerprint(outputs: Iterable[Output]) -> str:
    return digest([{name: value for name, value in o.to_json().items() if name not in _UNREAD} for o in outputs])


_UNREAD = ("prompt", "fold")


class Store:
    def __init__(self, cache: Cache, identity: str, items: Sequence[Item], upstream: Upstream) -> None:
        """`identity` covers the system, what it has learned and the task."""

        def key(item: Item) -> str:
            read = [fingerprint(theirs[item.id]) for theirs in upstream.values()]
            return digest(identity, item.id, item.origin, item.row, item.text, dict(item.fields), read)

        self._cache, self._keys = cache, {item.id: key(item) for item in items}

    def load(self) -> dict[str, StoredOutputs]:
        found = ((item, self._cache.get(key)) for item, key in self._keys.items())
        return {
            item: StoredOutputs([Output.from_json(o) for o in stored[0]], stored[1]) for item, stored in found if stored
        }

    def save(self, entries: Mapping[str, StoredOutputs]) -> None:
        """A fault of the network or of a server is never stored."""
        rows = [
            (self._keys[item], [[output.to_json() for output in entry.outputs], entry.consulted])
            for item, entry in entries.items()
            if all(output.status != "failed" for output in entry.outputs)
        ]
        # An entry that is already there rested on a consulted system's answers that have since changed.
        self._cache.put("prediction", rows, replace=any(entry.consulted for entry in entries.values()))
