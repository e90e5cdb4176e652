"""What changes a card's YAML tree before it is checked: inheritance, overrides and matrices."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, Problem, suggest
from harness.core.files import digest
from harness.core.settings import Origin, Written
from harness.core.yaml import parse_yaml
from harness.systems.settings.sweep import flattened, value_at

Tree = dict[Any, Any]
MAX_CELLS = 1000
"""In all of a card's matrices together."""
_FIXED = ("extends", "matrix", "cell")
_LONGEST_PART, _LONGEST_NAME = 40, 100
_CHOICES = {"source", "train", "validation", "test", "threshold"}
_ALTERNATIVES = {"path", "url", "hub", "at", "sensitivity", "specificity", "maximise"}


def merged(base: Any, changes: Any, at: tuple[str, ...] = ()) -> Any:
    """Mappings merge key by key, null removes a key, and anything else replaces what was there."""
    if not isinstance(base, dict) or not isinstance(changes, dict) or _is_another_sort(base, changes, at):
        return changes
    if len(at) == 2 and at[0] == "systems" and isinstance(base.get("matrix"), dict):
        varied = {setting: values for setting, values in base["matrix"].items() if not _fixes(changes, setting, values)}
        base = base | {"matrix": varied}
    if len(at) == 2 and at[0] == "systems" and isinstance(over := flattened(value_at(base, "sweep.over")), dict):
        swept = {setting: values for setting, values in over.items() if not _fixes(changes, setting, values)}
        base = base | {"sweep": base["sweep"] | {"over": swept}}
    if len(at) == 4 and at[0] == "systems" and at[2] == "matrix":  # Named values: a null may be one of them.
        return changes
    newer = {key: key for key in changes}  # A key carries its line, so the overriding one is kept.
    result = {
        newer.get(key, key): merged(value, changes[key], (*at, key)) if key in changes else value
        for key, value in base.items()
        if key not in changes or changes[key] is not None
    }
    return result | {key: value for key, value in changes.items() if key not in base}


def _fixes(changes: Tree, setting: str, values: Any) -> bool:
    """Whether the changes give one value to a setting that an inherited matrix varies, which then no longer does."""
    given: Any = changes
    for key in setting.split("."):
        if not isinstance(given, dict):
            return True
        if key not in given:
            return False
        given = given[key]
    listed = values.values() if isinstance(values, dict) else values if isinstance(values, list) else ()
    # A mapping adds to values that are mappings, unless it sets what they do.
    mappings = [value for value in listed if isinstance(value, dict)]
    if not isinstance(given, dict) or not mappings or setting.rpartition(".")[2] in _CHOICES - {"train"}:
        return True
    return any(key in value for value in mappings for key in given)


def _is_another_sort(base: Tree, changes: Tree, at: tuple[str, ...]) -> bool:
    """A system of another kind, or another sort of source or threshold, keeps nothing of the old one."""
    if len(at) == 2 and at[0] == "systems":
        return "kind" in base and "kind" in changes and base["kind"] != changes["kind"]
    old, new = _ALTERNATIVES & set(base), _ALTERNATIVES & set(changes)
    return bool(at and at[-1] in _CHOICES and old and new and not old & new)


def with_systems_extended(tree: Tree, problems: list[Problem]) -> Tree:
    """Resolve `extends` between systems. One that cannot be resolved is reported and left out."""
    systems = tree.get("systems")
    if not isinstance(systems, dict):
        return tree

    def resolve(name: str, chain: list[str]) -> Any:
        system = systems[name]
        if not isinstance(system, dict) or "extends" not in system:
            return system
        parent, key = system["extends"], ("systems", name, "extends")
        if not isinstance(parent, str) or parent not in systems:
            raise InputError(Problem(f"there is no system '{parent}'. {suggest(str(parent), systems)}", key=key))
        if parent in chain:
            raise InputError(
                Problem(f"systems extend each other in a circle: {' → '.join([*chain, parent])}.", key=key)
            )
        return merged(
            resolve(parent, [*chain, parent]), {k: v for k, v in system.items() if k != "extends"}, ("systems", name)
        )

    resolved = {}
    for name in systems:
        try:
            resolved[name] = resolve(name, [name])
        except InputError as error:
            problems += error.problems
    return {key: resolved if key == "systems" else value for key, value in tree.items()}


def with_override(tree: Tree, assignment: str, card: Path, problems: list[Problem]) -> Tree:
    """Apply one KEY=VALUE. The value is YAML, and a path in it is relative to the card or to the working folder."""
    dotted, equals, text = assignment.partition("=")
    if not equals or not dotted.strip():
        raise InputError(f"--set {assignment}: write KEY=VALUE, such as systems.classifier.repeats=5.")
    origin = Origin(f"--set {dotted}", (card.parent, Path.cwd()), typed=True)
    structured = text.lstrip().startswith(("[", "{", '"', "'")) or text.strip() in ("", "null")
    value = parse_yaml(text, origin, problems) if structured else Written(text, origin)

    keys: list[str] = []
    rest = dotted.strip()
    node: Any = tree
    while rest:  # A name may hold dots, as gpt-3.5 does, so the longest existing key is tried first.
        existing = [key for key in node if rest == key or rest.startswith(f"{key}.")] if isinstance(node, dict) else []
        in_matrix = len(keys) == 3 and keys[0] == "systems" and keys[2] == "matrix"  # Its keys are dotted themselves.
        key = rest if in_matrix else max(existing, key=len, default=rest.partition(".")[0])
        existing = [] if in_matrix else existing
        keys.append(key if existing and rest != key else Written(key, origin))
        node, rest = node[key] if existing else None, rest[len(key) + 1 :]
    for key in reversed(keys):
        value = {key: value}
    return dict(merged(tree, value))


@dataclass(frozen=True)
class _Level:
    setting: Written
    value: Any
    text: str
    """As the result shows it."""
    part: str
    """Of the cell's name."""


def with_matrices_expanded(tree: Tree, problems: list[Problem]) -> Tree:
    """A system whose matrix has a mistake is reported, and stays as it would be without one.

    An entry with a cell's name and no `kind` changes that cell, and null removes it.
    """
    systems = tree.get("systems")
    if not isinstance(systems, dict):
        return tree
    expanded: Tree = {}
    made: list[str] = []
    for name, system in systems.items():
        if not isinstance(system, dict) or "matrix" not in system:
            if name not in made:
                expanded[name] = system
            continue
        plain = {key: value for key, value in system.items() if key != "matrix"}
        try:
            cells = _cells(name, plain, system["matrix"], MAX_CELLS - len(made))
            for cell in cells if name not in cells else ():
                if cell in made or (isinstance(systems.get(cell), dict) and "kind" in systems[cell]):
                    raise InputError(f"this makes '{cell}', which is another system's name. Rename one.")
        except InputError as error:
            problems += [Problem(p.message, key=("systems", name, "matrix", *p.key)) for p in error.problems]
            cells = {name: plain}
        for cell, settings in cells.items():
            expanded.pop(cell, None)
            if (changes := systems.get(cell, {}) if cell != name else {}) is not None:
                expanded[cell] = merged(settings, changes)
        made += cells
    for name in [name for name in expanded if name not in made and _is_meant_for_a_cell(name, systems)]:
        problems.append(Problem(f"no matrix makes this system. {suggest(name, made)}", key=("systems", name)))
        del expanded[name]
    return {key: expanded if key == "systems" else value for key, value in tree.items()}


def _is_meant_for_a_cell(name: str, systems: Tree) -> bool:
    bases = (base for base, system in systems.items() if isinstance(system, dict) and "matrix" in system)
    return "kind" not in (systems[name] or {}) and any(name.startswith(f"{base}-") for base in bases)


def _cells(name: Written, plain: Tree, matrix: Any, room: int) -> Tree:
    if matrix in (None, {}):
        return {name: plain}
    if not isinstance(matrix, dict):
        raise InputError("give each setting its values, such as {temperature: [0, 1], train.epochs: [1, 3]}.")
    factors = [_levels(setting, values) for setting, values in matrix.items() if values is not None]
    if (size := math.prod(map(len, factors))) > room:
        raise InputError(f"this makes {size:,} systems; a card's matrices may make {MAX_CELLS:,} in all. List fewer.")
    cells: Tree = {}
    for levels in product(*factors):
        cell = _shortened("-".join([name, *(level.part for level in levels)]), _LONGEST_NAME)
        if cell in cells:
            raise InputError(f"two of its systems would be named '{cell}'. Name the values: {{NAME: VALUE, …}}.")
        about = {"of": str(name), "levels": {str(level.setting): level.text for level in levels}}
        cells[Written(cell, name.origin, name.line)] = _with_levels(plain, levels) | ({"cell": about} if levels else {})
    return cells


def _with_levels(system: Tree, levels: tuple[_Level, ...]) -> Tree:
    for level in sorted(levels, key=lambda level: level.setting.count(".")):
        for outer in levels:
            if outer.value is None and level.value is not None and level.setting.startswith(f"{outer.setting}."):
                message = f"this would bring back the {outer.setting} that '{outer.part}' removes. Use two systems."
                raise InputError.under(level.setting, message=message)
        path, change = level.setting.split("."), level.value
        node: Any = system
        for key in path:
            node = node.get(key) if isinstance(node, dict) else None
        if change is None and node is None:  # The default, which there is no need to write.
            continue
        place = change if isinstance(change, Written) else level.setting
        for key in reversed(path):
            change = {Written(key, place.origin, place.line): change}
        system = merged(system, change)
    return system


def _levels(setting: Written, values: Any) -> list[_Level]:
    """`values` is a list, or a mapping from names of the user's choosing to values."""
    if not all(setting.split(".")) or setting.partition(".")[0] in _FIXED:
        raise InputError.under(setting, message="a matrix cannot vary this. Name a setting, such as train.epochs.")
    if not isinstance(values, list | dict) or not values:
        raise InputError.under(setting, message="list the values to try, such as [a, b].")
    if isinstance(values, dict):
        levels = [_Level(setting, value, str(name), _safe(name)) for name, value in values.items()]
    else:
        key = setting.rpartition(".")[2]
        short = [_part(key, value, brief=True) for value in values]
        alike = Counter(part.lower() for part in short)
        parts = [
            part if alike[part.lower()] == 1 else _part(key, value, brief=False)
            for part, value in zip(short, values, strict=True)
        ]
        levels = [_Level(setting, value, _text(value), part) for value, part in zip(values, parts, strict=True)]
    for part, times in Counter(level.part.lower() for level in levels).items():
        if times > 1:
            message = f"two values would be named '{part}'. List each once, or name them: {{NAME: VALUE, …}}."
            raise InputError.under(setting, message=message)
    return levels


def _text(value: Any) -> str:
    return "none" if value is None else str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _part(key: str, value: Any, brief: bool) -> str:
    """A word stands for itself, but a number or a switch says nothing without its key: gpt-5.5, epochs3, no-persona."""
    if isinstance(value, list):
        words = "+".join(_part(key, each, brief) for each in value)
    elif isinstance(value, dict):
        words = "+".join(_part(inner, each, brief) for inner, each in value.items())
    elif value is None or value.lower() in ("false", "none"):
        words = f"no-{key}"
    elif value.lower() == "true":
        words = key
    elif re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", value):
        words = key + value
    else:
        words = re.sub(r"^.*/(?=.)|\.(md|ya?ml|csv|jsonl?)$", "", value) if brief else value
    return _safe(words or key)


def _safe(words: str) -> str:
    """Fit for a folder's name on any computer. A hash stands in for letters that have to go."""
    safe = re.sub(r"[^A-Za-z0-9_.+-]+", "-", words).strip(".-")
    return _shortened(safe if words.isascii() and safe else f"{safe}-{digest(words)[:6]}".lstrip("-"), _LONGEST_PART)


def _shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - 7]}-{digest(name)[:6]}"
