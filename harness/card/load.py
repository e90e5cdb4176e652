"""From a file or a dictionary to a checked Card, with every mistake reported at once."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from harness.card.bundled import find_card
from harness.card.merge import Tree, merged, with_matrices_expanded, with_override, with_systems_extended
from harness.card.model import AnySystem, Card, problems_between
from harness.core.errors import InputError, Key, Problem
from harness.core.files import BUNDLED
from harness.core.settings import LoadContext, Origin, Written, check_allowed, problems_in
from harness.core.yaml import MAX_DEPTH, locate, read_yaml
from harness.data.frame import Frame, column_name, is_frame
from harness.data.settings import DatasetSettings
from harness.metrics import find_metric
from harness.systems import KINDS
from harness.systems.base import System

NAME = "card"
_SYSTEMS = (
    "Give a function of the text, a scikit-learn estimator, or settings such as {'kind': 'llm', 'model': 'NAME/model'}."
)
T = TypeVar("T")
Overrides = Iterable[str] | Mapping[str, Any]


def load(
    card: str | Path | Mapping[str, Any],
    overrides: Overrides = (),
    *,
    model: str | None = None,
    allow_paths: Iterable[str | Path] = (),
    bundled: Path = BUNDLED,
) -> Card:
    """Read a card from a path, a bundled name or a dictionary. Raises InputError with every mistake in it.

    `overrides` are "KEY=VALUE" strings or a mapping, such as {"systems.classifier.repeats": 5}. `model` replaces the
    model of every LLM system. `allow_paths` are further folders that the card may read. `bundled` holds the
    bundled cards and prompts.
    """
    if not isinstance(card, str | os.PathLike | Mapping):
        raise InputError(f"A card is a path, a name or a dictionary, not a value of type {type(card).__name__}.")
    if not isinstance(model, str | None):
        raise InputError("model: a card takes one. For several, give its system a `matrix` of models.")
    given = as_tree(card) if isinstance(card, Mapping) else None
    path = Path.cwd() / NAME if isinstance(card, Mapping) else find_card(card, bundled=bundled)
    reading = LoadContext(
        [root_of(path), *(Path(folder).expanduser().resolve() for folder in allow_paths)], [], bundled=bundled
    )
    problems: list[Problem] = []
    written = _read(path, [], reading, problems, given)
    for assignment in as_assignments(overrides):
        written = with_override(written, assignment, path, problems)
    extended = with_systems_extended(written, problems)
    problems = [locate(written, problem) for problem in problems]
    # Before, so that a matrix stops varying the model; and after, for a cell whose kind or model is its own.
    tree = _with_model(with_matrices_expanded(_with_model(extended, model), problems), model)
    problems = [locate(extended, problem) for problem in problems]
    unresolved = [name for name in _systems(written) if name not in _systems(extended)]
    reading.systems = [*_systems(tree), *unresolved]
    if model is not None and _systems(tree) and not any(map(_asks, _systems(tree).values())):
        raise InputError("--model: this card has no LLM system. Add one, such as `classifier: {kind: llm}`.")

    try:
        checked = Card.model_validate(tree, context=reading)
        problems += checked.problems()
    except ValidationError as failure:
        problems += [*problems_in(failure), *problems_between(*_valid_parts(tree, reading))]
    if problems:
        placed = [locate(tree, problem) for problem in problems]
        file, line = (path, 1) if given is None else (NAME, None)
        placed = [p if p.file else Problem(p.message, file, line, p.key) for p in placed]
        # A mistake that other systems inherit is still one mistake.
        once: dict[object, Problem] = {}
        for problem in placed:
            once.setdefault((problem.file, problem.line, problem.message, problem.key[-1:]), problem)
        raise InputError(*sorted(once.values(), key=lambda p: (str(p.file) != str(path), str(p.file), p.line or 0)))
    checked._path, checked._tree, checked._files = path, tree, reading.files
    return checked


def loaded(card: T | str | Path | Mapping[str, Any], model: Any, read: Callable[..., T] = load) -> T:  # type: ignore[assignment]
    """For a function that takes a card, its name or its dictionary."""
    if isinstance(card, str | os.PathLike):
        return read(card, model=model)
    if not isinstance(card, Card) and not hasattr(card, "cards"):  # A suite has them.
        return cast(T, load(cast(Any, card), model=model))
    if model is not None:
        raise InputError("This card is already loaded. Pass `model` to harness.load instead.")
    return cast(T, card)


def as_assignments(overrides: Overrides) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    return list(overrides)


def name_from(path: Path) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path.stem).strip("-")[:100] or "card"


def root_of(path: Path) -> Path:
    """The card's repository, or its own folder. A home folder under git does not count: it holds everything."""
    repositories = (folder for folder in path.parents if (folder / ".git").exists() and folder != Path.home().resolve())
    return next(repositories, path.parent)


def _read(
    path: Path, chain: list[Path], reading: LoadContext, problems: list[Problem], given: Tree | None = None
) -> Tree:
    """A card's tree, merged over those that it extends."""
    tree = read_yaml(path, problems) if given is None else given
    if not isinstance(tree, dict):
        raise InputError.at(
            path, 1, "is not a card: a card is a mapping with `dataset` and `systems`. Try `harness init`."
        )
    if "cards" in tree and "systems" not in tree:
        raise InputError.at(path, 1, "is a suite, which only `run` and `validate` take. Name one of its cards.")
    if given is None:
        reading.files.add(path)
    tree.setdefault("name", name_from(path))
    if (parent := tree.pop("extends", None)) is None:
        return tree
    try:
        if not isinstance(parent, Written):
            raise ValueError("name one card, by its path or its bundled name.")
        base = find_card(parent, path.parent, other_than=path, bundled=reading.bundled)
        if parent.origin.typed:  # Its caller chose that card, which may read what it could if it were run itself.
            reading.roots.append(root_of(base))
        check_allowed([base], reading.roots, reading.bundled)
        if base in chain:
            raise ValueError("cards extend each other in a circle. Break it.")
    except (InputError, ValueError) as error:
        raise InputError(Problem(str(error), path, getattr(parent, "line", None), ("extends",))) from None
    inherited = _read(base, [*chain, path], reading, problems)
    inherited.pop("track", None)
    return dict(merged(inherited, tree))


def _systems(tree: Tree) -> Tree:
    return dict(tree["systems"]) if isinstance(tree.get("systems"), dict) else {}


def _asks(system: Any) -> bool:
    """Whether its `model` is the chat model under test. A judge's is not."""
    from harness.systems.asking import Asking

    try:
        return isinstance(system, dict) and issubclass(KINDS.load(str(system.get("kind"))), Asking)
    except ValueError:
        return False


def _with_model(tree: Tree, model: str | None) -> Tree:
    if model is None:
        return tree
    origin = Origin("--model", (Path.cwd(),), typed=True)
    change = {Written("model", origin): Written(model, origin)}
    changes = {name: change for name, system in _systems(tree).items() if _asks(system)}
    return dict(merged(tree, {"systems": changes})) if changes else tree


def _valid_parts(tree: Tree, reading: LoadContext) -> tuple[DatasetSettings | None, dict[str, System], list[str]]:
    """Those parts of a faulty card that are valid alone, so that mistakes between them are reported too."""
    dataset, systems, metrics = None, {}, []
    with suppress(ValidationError):
        dataset = DatasetSettings.model_validate(tree.get("dataset"), context=reading)
    adapter: TypeAdapter[System] = TypeAdapter(AnySystem)
    for name in reading.systems:
        with suppress(ValidationError):
            systems[name] = adapter.validate_python(tree["systems"].get(name), context=reading)
    for name in tree["metrics"] if isinstance(tree.get("metrics"), list) else []:
        metrics.append("")
        with suppress(ValueError):
            metrics[-1] = find_metric(str(name)).name
    return dataset, systems, metrics


def as_tree(card: Mapping[str, Any]) -> Tree:
    """Its paths start from the working folder. Its caller wrote it, so it may name any file."""
    origin = Origin(NAME, (Path.cwd(),), typed=True)

    def build(value: Any, key: Key) -> Any:
        if len(key) > MAX_DEPTH:
            raise InputError.at(NAME, None, f"is nested more than {MAX_DEPTH} levels deep, or holds itself.")
        if len(key) == 2 and key[0] == "systems":
            value = _as_settings(value, key)
        if is_frame(value):
            return Frame.of(value)
        if hasattr(value, "tolist") and not callable(value):  # From NumPy, or a pandas Index.
            value = value.tolist()
        if isinstance(value, bool):
            return Written(str(value).lower(), origin)
        if isinstance(value, str | Number | os.PathLike):
            return Written(os.fspath(value) if isinstance(value, os.PathLike) else str(value), origin)
        if isinstance(value, Mapping):
            return {Written(_as_key(name), origin): build(one, (*key, _as_key(name))) for name, one in value.items()}
        if isinstance(value, Sequence | Set) and not isinstance(value, bytes) and not hasattr(value, "fit"):
            members = sorted(value, key=str) if isinstance(value, Set) else value
            return [build(one, (*key, at)) for at, one in enumerate(members)]
        return value

    return dict(build(card, ()))


def _as_key(name: object) -> str:
    return str(name).lower() if isinstance(name, bool) else name if isinstance(name, str) else column_name(name)


def _as_settings(system: Any, key: Key) -> Any:
    """An estimator or a function stands for a system of its kind."""
    if isinstance(system, type):
        raise InputError.under(*key, message=f"this is a class. Give an instance, as in {system.__name__}().")
    if system is None or isinstance(system, Mapping | System):
        return system
    if hasattr(system, "fit") and hasattr(system, "get_params"):
        return {"kind": "estimator", "estimator": system}
    if callable(system):
        return {"kind": "python", "function": system}
    raise InputError.under(*key, message=f"a value of type {type(system).__name__} is not a system. {_SYSTEMS}")
