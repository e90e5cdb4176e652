"""Reads token indices out of an LLM's replies. What is wrong, missing or repeated is counted, and never guessed at."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any

from harness.systems.replies import UnreadableError, read_object

Mask = tuple[int, ...]
FAULTS = ("wrong", "missing", "repeated", "excess", "short", "unreadable", "unrated")


def list_in(text: Any, key: str, faults: Counter[str]) -> list[Any]:
    """The list under a key of a reply, or of a tool call's arguments."""
    with suppress(UnreadableError):
        if isinstance(text, str) and isinstance(found := read_object(text, key)[key], list):
            return found
    faults["unreadable"] += 1
    return []


def _index(value: Any, allowed: Collection[int]) -> int | None:
    """Numbers are read from replies as text. -1 is wrong, and not the last token."""
    whole = re.fullmatch(r"([0-9]{1,9})(\.0*)?", value) if isinstance(value, str) else None
    return int(whole[1]) if whole and int(whole[1]) in allowed else None


def new_masks(given: Sequence[Any], size: int, done: Collection[Mask], faults: Counter[str]) -> list[Mask]:
    """The lists that have not been masked yet, each in order and without its wrong and repeated indices."""
    masks: dict[Mask, None] = {}
    for written in given:
        indices = [_index(value, range(size)) for value in (written if isinstance(written, list) else [written])]
        valid = [index for index in indices if index is not None]
        mask = tuple(sorted(set(valid)))
        faults["wrong"] += len(indices) - len(valid) + (not indices)
        faults["repeated"] += len(valid) - len(mask) + (mask in done or mask in masks)
        if mask and mask not in done:
            masks[mask] = None
    return list(masks)


def importances(given: Sequence[Any], wanted: Collection[int], faults: Counter[str]) -> dict[int, float]:
    """The importance of those wanted indices that were given one. An index that was given two has none."""
    found: dict[int, set[float]] = {}
    for entry in given:
        parts = entry if isinstance(entry, dict) else {}
        index, value = _index(parts.get("index"), wanted), _number(parts.get("importance"))
        if index is None or value is None:
            faults["wrong"] += 1
        else:
            faults["repeated"] += index in found
            found.setdefault(index, set()).add(value)
    faults["missing"] += len(wanted) - len(found)
    return {index: values.pop() for index, values in found.items() if len(values) == 1}


def _number(value: Any) -> float | None:
    with suppress(ValueError):
        if isinstance(value, str) and isfinite(number := float(value)):
            return number
    return None
