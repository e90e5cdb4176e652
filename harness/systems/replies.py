"""Reads the answer out of an LLM's reply. Nothing here guesses: what is not clearly one answer is unreadable."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from harness.core.labels import Task, label_key

_THINKING = re.compile(r"<(/?)(?:think|thinking|reasoning)>", re.I)
_FENCED = re.compile(r"```(?:[\w-]*[ \t]*\n|json)?(.*)```", re.S)
_OPENING = re.compile(r'\{\s*"')
_MOST_OBJECTS = 100


class UnreadableError(Exception):
    """The reply holds no answer, or more than one."""


class _Key(str):
    """A key in the form in which it is matched, which remembers how it was written."""

    written: str


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in pairs:
        matched = _Key(label_key(key))
        matched.written = key
        if folded.setdefault(matched, value) != value:
            raise UnreadableError(f"'{key[:80]}' is given twice")
    return folded


_DECODER = json.JSONDecoder(
    object_pairs_hook=_fold_keys, parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
)


def without_thinking(reply: str) -> str:
    """What follows the reasoning. Some templates put the opening tag in the prompt, so it may be missing."""
    tags = list(_THINKING.finditer(reply))
    if not tags or _is_one_object(reply.strip()):
        return reply.strip()
    if not tags[-1][1]:
        raise UnreadableError("the reasoning block is never closed")
    return reply[tags[-1].end() :].strip()


def _is_one_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def objects_in(text: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects in a text."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            raise UnreadableError("the JSON is broken") from None
        yield value
    raise UnreadableError("too many JSON objects")


def read_object(reply: str, key: str) -> dict[str, Any]:
    """The reply's JSON object that has the key, with keys as `label_key`s. A bare answer is that key's value."""
    text, key = without_thinking(reply), label_key(key)
    if not (objects := list(objects_in(text))):
        fenced = _FENCED.fullmatch(text)
        return {key: (fenced[1] if fenced else text).strip().removesuffix(".").strip("\"'`*").removesuffix(".")}
    found = [value for value in objects if key in value]
    if not found:
        raise UnreadableError(f"the JSON has no '{key}'")
    if any(value[key] != found[0][key] for value in found):
        raise UnreadableError("more than one answer")
    return found[-1]


def as_choice(value: Any, spellings: Mapping[str, str]) -> str:
    """The choice that a JSON value names."""
    text = json.dumps(value) if not isinstance(value, str) else value
    if value is None or len(text) > 1000 or (choice := spellings.get(label_key(text))) is None:
        raise UnreadableError(f"'{text[:80]}' is not a label" if text else "the reply is empty")
    return choice


def read_label(reply: str, key: str, task: Task) -> str:
    return as_choice(read_object(reply, key)[label_key(key)], task.spellings)
