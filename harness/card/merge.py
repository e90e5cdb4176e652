"""Inheritance and overrides, on the YAML tree before it is checked."""

from pathlib import Path
from typing import Any

from harness.core.errors import InputError, Problem, suggest
from harness.core.settings import Origin, Written
from harness.core.yaml import parse_yaml
from harness.systems.settings.sweep import flattened, value_at

Tree = dict[Any, Any]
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
