"""Reads YAML as text. Keys and values are `Written` strings, which pydantic converts only where it wants a number."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.error import YAMLError

from harness.core.errors import InputError, Problem
from harness.core.files import read_text
from harness.core.settings import Origin, Written

MAX_BYTES = 500_000
MAX_VALUES = 200_000
"""After aliases are expanded."""
MAX_DEPTH = 50
_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{name}"
    for name in ("str", "seq", "map", "int", "float", "bool", "null", "timestamp", "merge", "value")
}
_NULL = {"", "~", "null"}


def read_yaml(path: Path, problems: list[Problem]) -> Any:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError.at(path, None, f"is larger than {MAX_BYTES:,} bytes, so it is not read as YAML.")
    return parse_yaml(read_text(path), Origin(str(path), (path.parent,)), problems)


def parse_yaml(text: str, origin: Origin, problems: list[Problem]) -> Any:
    """Mistakes that leave the rest readable are added to `problems`; others raise InputError."""
    try:
        root = YAML(typ="base", pure=True).compose(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        what = " ".join(filter(None, (getattr(error, "context", None), getattr(error, "problem", None)))) or str(error)
        remedy = "Check the indentation, and put quotes around a value that holds ': ' or starts with a symbol."
        raise InputError.at(origin.name, mark and mark.line + 1, f"not valid YAML: {what}. {remedy}") from None
    except RecursionError:
        raise InputError.at(origin.name, None, f"is nested more than {MAX_DEPTH} levels deep.") from None
    remaining = MAX_VALUES

    def build(node: Any, depth: int) -> Any:
        nonlocal remaining
        line = None if origin.typed else node.start_mark.line + 1
        if (remaining := remaining - 1) < 0 or depth > MAX_DEPTH:
            limits = f"more than {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise InputError.at(origin.name, line, f"expands to {limits}. Check its aliases.")
        if str(node.tag) not in _PLAIN_TAGS:
            raise InputError.at(
                origin.name, line, f"the tag '{node.tag}' is not allowed: a card is data only. Remove it."
            )
        if isinstance(node, ScalarNode):
            return None if not node.style and node.value in _NULL else Written(node.value, origin, line)
        if not isinstance(node, MappingNode):
            return [build(child, depth + 1) for child in node.value]
        mapping: dict[Written, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, ScalarNode):
                raise InputError.at(
                    origin.name, line, "a key must be plain text. Put a value with {{ braces }} in quotes."
                )
            build(key_node, depth)
            key = Written(key_node.value, origin, None if origin.typed else key_node.start_mark.line + 1)
            if key in mapping:
                first = next(earlier.line for earlier in mapping if earlier == key)
                problems.append(
                    Problem(f"the key '{key}' is repeated from line {first}. Keep one.", origin.name, key.line)
                )
            else:
                mapping[key] = build(value_node, depth + 1)
        return mapping

    return None if root is None else build(root, 0)


def as_written(value: Any, origin: Origin) -> Any:
    """Stored JSON as a tree that, like a card, may read only where its origin allows."""
    if isinstance(value, dict):
        return {key: as_written(each, origin) for key, each in value.items()}
    if isinstance(value, list):
        return [as_written(each, origin) for each in value]
    return Written(value, origin) if isinstance(value, str) else value


def locate(tree: Any, problem: Problem) -> Problem:
    """The problem with the file and line of its key, or of the nearest enclosing key that is written."""
    place, key = None, []
    for part in problem.key:
        if isinstance(tree, dict) and part in tree:
            place, tree = next(written for written in tree if written == part), tree[part]
            key.append(part)
        elif isinstance(tree, list) and isinstance(part, int) and part < len(tree):
            tree = tree[part]
            place = tree if isinstance(tree, Written) else place
            key.append(part)
        elif isinstance(part, str) and not isinstance(tree, str):  # Otherwise a shorthand was expanded.
            tree = None
            key.append(part)
    if problem.file or not isinstance(place, Written):
        return problem
    return Problem(problem.message, place.origin.name, place.line, tuple(key))
