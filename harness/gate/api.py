"""Checks cards against a git revision or a run folder."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.card.bundled import find_card
from harness.card.load import Overrides, as_assignments, load
from harness.card.model import Card
from harness.core.errors import InputError, some
from harness.core.files import BUNDLED
from harness.gate.card import check_card, not_compared
from harness.gate.code import checkout_for, code_edits
from harness.gate.history import affected_cards, load_at, untracked_files
from harness.gate.items import WHICH_ITEMS
from harness.gate.outcome import CardCheck, Check
from harness.gate.process import InOwnProcess
from harness.gate.revision import Revision, checked_out, find_commit, repository_of, shown
from harness.gate.sides import Baseline, Live, Stored
from harness.models.chat.policy import dollars
from harness.runner.options import Options
from harness.scoring.folder import RESULT
from harness.systems.asking import Asking
from harness.systems.own_code.kinds import OwnCode


@dataclass(frozen=True)
class _Asked:
    systems: Sequence[str]
    model: str | None
    limit: int | None
    early_stop: bool
    overrides: Sequence[str]
    allowed: Sequence[Path]
    options: Options

    def candidate(self, path: Path, model: str | None = None) -> Card:
        return load(path, self.overrides, model=model, allow_paths=self.allowed, bundled=BUNDLED)


def check(
    card: str | Path | None = None,
    *,
    against: str | Path,
    systems: Sequence[str] = (),
    model: str | None = None,
    limit: int | None = None,
    early_stop: bool = False,
    overrides: Overrides = (),
    allow_paths: Iterable[str | Path] = (),
    options: Options | None = None,
    **settings: Any,
) -> Check:
    """Test whether a card's systems are worse than at `against`, a git revision or a run folder.

    Without a card, check every card in this repository that the change affects. `overrides` change the candidate, and
    `model` replaces the LLM on both sides. Other keywords, such as `budget` and `quiet`, are those of Options; one
    budget covers both sides. Raises InputError for a mistake. If a server fails, the verdict is "broken".
    """
    if limit is not None and limit < 1:
        raise InputError("The limit must be at least 1.")
    asked = _Asked(
        [systems] if isinstance(systems, str) else systems,
        model,
        limit,
        early_stop,
        as_assignments(overrides),
        [Path(folder).expanduser().resolve() for folder in allow_paths],
        replace(options or Options(), **settings),
    )
    before = asked.options.ledger.spent
    found = _against(str(against), None if card is None else _as_named(card), asked)
    found.spent = asked.options.ledger.spent - before
    if found.spent:
        found.notes.append(f"New replies cost about {dollars(found.spent)}.")
    return found


def _as_named(card: str | Path) -> Path:
    """The card's path without following links in its repository, because the change may be to where one leads."""
    found, named = find_card(card, bundled=BUNDLED), Path(os.path.abspath(card))  # noqa: PTH100
    repository = repository_of(found.parent)
    return named if repository and named.is_relative_to(repository) and named.resolve() == found else found


def _against(ref: str, path: Path | None, asked: _Asked) -> Check:
    repository = _repository(path)
    if _is_run_folder(ref, repository):
        if path is None:
            raise InputError("Name the card to check against this run folder: harness check CARD --against DIR")
        candidate = asked.candidate(path, asked.model)
        return Check(against=ref, cards=[_check(Stored.open(ref), candidate, path, ref, asked)])
    if repository is None:
        where = f"{shown(path)} is" if path else "this folder is"
        raise InputError(
            f"--against: '{ref}' is not a run folder, and {where} not in your git repository. Commit a card (it may "
            "be just `extends: NAME`), or make a run folder with `harness run CARD --out DIR`."
        )
    if path is None and (asked.overrides or asked.systems):
        raise InputError("--set and --system belong to one card. Name it: harness check CARD --against REF")
    with checked_out(repository, ref, asked.allowed, BUNDLED) as revision:
        found = Check(against=revision.name, commit=revision.commit, cards=[])
        if path is None:
            _check_affected(revision, asked, found)
        else:
            found.cards.append(_check_at(revision, path, asked))
        return found


def _repository(card: Path | None) -> Path | None:
    """Where REF is looked up: the card's repository. A bundled card has history only in a clone of this project."""
    here = repository_of(Path.cwd().resolve())
    if card is None:
        return here
    own, bundled = repository_of(card.resolve().parent), BUNDLED
    return own if not card.is_relative_to(bundled / "tasks") or own == here == bundled else None


def _is_run_folder(ref: str, repository: Path | None) -> bool:
    """A change must not be able to add a folder with the revision's name, and be checked against that."""
    if not ref or re.fullmatch("[0-9a-f]{40,64}", ref) or not (Path(ref) / RESULT).is_file():
        return False
    commit = None
    with suppress(InputError):
        commit = repository and find_commit(repository, ref)
    if commit:
        raise InputError(f"--against: '{ref}' is both a run folder and a revision. Write ./{ref} or {commit[:12]}.")
    return True


def _check_affected(revision: Revision, asked: _Asked, found: Check) -> None:
    affected = affected_cards(revision, asked.allowed)
    found.notes += affected.notes
    for path in affected.changed:
        before, after = load_at(revision, path, asked.allowed), asked.candidate(path)
        if not any(before.dataset.sources()):
            found.notes.append(f"{shown(path)} is affected, but names no data to check it on.")
        else:
            found.cards.append(_check_at(revision, path, asked if _models(after) else replace(asked, model=None)))
    for path, card in affected.removed.items():
        removed = not_compared("regression", "present", "Its card was removed, and a removed system never passes.")
        systems = dict.fromkeys(card.systems, removed)
        found.cards.append(CardCheck(card=card.name, path=shown(path), restricted=card.restricted, systems=systems))
    if not found.cards:
        found.notes.append("The change affects no card that can be checked.")


def _models(card: Card) -> dict[str, str | None]:
    return {name: one.model_dump(mode="json")["model"] for name, one in card.systems.items() if isinstance(one, Asking)}


def _check_at(revision: Revision, path: Path, asked: _Asked) -> CardCheck:
    candidate = asked.candidate(path)
    before, notes = load_at(revision, path, asked.allowed), []
    if asked.model is not None:
        then, now = _models(before), _models(candidate)
        if hidden := [name for name in then if then[name] and now.get(name, then[name]) != then[name]]:
            raise InputError(f"--model would hide that the model of {some(hidden)} has changed. Leave it out.")
        candidate = asked.candidate(path, asked.model)
        before = load_at(revision, path, asked.allowed, asked.model) if then else before
        notes.append(f"Both sides use {asked.model}. To compare two models, use --set systems.NAME.model=MODEL.")
    keys = [assignment.partition("=")[0].strip().split(".") for assignment in asked.overrides]
    # Given with --set, these are the ground for both sides, not a change.
    if shared := [key for key in WHICH_ITEMS if ["dataset", key] in (parts[:2] for parts in keys)]:
        dataset = before.dataset.model_copy(update={key: getattr(candidate.dataset, key) for key in shared})
        before = before.model_copy(update={"dataset": dataset})
    if candidate.restricted:
        before = before.model_copy(update={"restricted": True})
    edits, options = code_edits(revision, before, candidate), asked.options
    apart = options.allow_code and any(edits.plugins.values())
    if apart or any(isinstance(system, OwnCode) for system in before.systems.values()):
        options = replace(options, checkout=checkout_for(revision, before))
    parts = before, options, revision.reading, untracked_files(revision, before), edits
    if apart:
        again = partial(load_at, revision, path, asked.allowed, asked.model if _models(before) else None)
        baseline: Live = InOwnProcess(*parts, load=again, folder=revision.working_folder())
    else:
        baseline = Live(*parts)
    found = _check(baseline, candidate, path, revision.name, asked)
    found.notes += notes
    return found


def _check(baseline: Baseline, card: Card, path: Path, against: str, asked: _Asked) -> CardCheck:
    if baseline.restricted:  # A change cannot lift the restriction for its own check either.
        card = card.model_copy(update={"restricted": True})
    found = check_card(baseline, Live(card, asked.options), against, asked.systems, asked.limit, asked.early_stop)
    found.path = shown(path)
    return found
