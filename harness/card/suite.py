"""A suite: cards that are run together."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, ValidationError

from harness.card.bundled import find_card, is_suite
from harness.card.load import Overrides, load, root_of
from harness.card.model import Card
from harness.core.errors import InputError, Problem
from harness.core.settings import Settings, check_allowed, problems_in
from harness.core.yaml import locate, read_yaml


class _SuiteFile(Settings):
    description: str | None = None
    cards: list[str] = Field(min_length=1)


@dataclass(frozen=True)
class Suite:
    name: str
    cards: list[Card]


def load_any(
    name: str | Path, overrides: Overrides = (), *, model: str | None = None, allow_paths: Iterable[str | Path] = ()
) -> Card | Suite:
    """Like `load`, for a file that may be a suite. The overrides and the model apply to each of its cards."""
    path, allowed = find_card(name), [Path(folder).expanduser().resolve() for folder in allow_paths]
    if not is_suite(path):
        return load(path, overrides, model=model, allow_paths=allowed)
    problems: list[Problem] = []
    cards: dict[str, Card] = {}
    tree = read_yaml(path, problems)
    try:
        members = _SuiteFile.model_validate(tree).cards
    except ValidationError as failure:
        raise InputError(*problems, *(locate(tree, problem) for problem in problems_in(failure))) from None
    for at, member in enumerate(members):
        try:
            check_allowed([file := find_card(member, path.parent)], [root_of(path), *allowed])
            card = load(file, overrides, model=model, allow_paths=allowed)
            if cards.setdefault(card.name, card) is not card:
                raise ValueError(f"a card named '{card.name}' is already in the suite. Remove or rename one.")
        except InputError as error:
            problems += [p if p.file else locate(tree, Problem(p.message, key=("cards", at))) for p in error.problems]
        except ValueError as error:
            problems.append(locate(tree, Problem(str(error), key=("cards", at))))
    if problems:
        raise InputError(*problems)
    return Suite(path.stem, list(cards.values()))
