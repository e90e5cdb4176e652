"""Turns the systems of a finished run into entries. Either all of them are added, or nothing changes."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.card.load import load
from harness.card.model import Card
from harness.core.errors import InputError, suggest
from harness.core.result import Result
from harness.data.dataset import Dataset, load_dataset
from harness.leaderboard import tracks
from harness.leaderboard.board import ENTRY, OUTPUTS, RELEASES, SHIPPED, TRACK, Shelf
from harness.leaderboard.entries import Submission, make_entry
from harness.leaderboard.records import Entry, TrackRecord
from harness.metrics.base import VERSION
from harness.scoring.folder import RESULT, RunFolder
from harness.scoring.score import Gold


@dataclass
class Submitted:
    added: list[Path] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    """Systems of the run that the leaderboard already has."""


def submit(folder: Path, board: Path, submission: Submission) -> Submitted:
    """`folder` is a run, one system's folder in a run, or a suite's folder of runs."""
    if (folder.absolute().parent / RESULT).is_file() and not (folder / RESULT).is_file():
        submission = replace(submission, systems=[folder.absolute().name])
        folder = folder.absolute().parent
    runs = [folder] if (folder / RESULT).is_file() else sorted(path.parent for path in folder.glob(f"*/{RESULT}"))
    files: dict[Path, str] = {}
    done = Submitted()
    for run in map(RunFolder.open, runs or [folder]):
        _prepare(run, board, submission, files, done)
    if not done.added:
        raise InputError(*done.present, "Nothing was added: every system is a duplicate.")
    _write_all(board, files)
    return done


def _prepare(run: RunFolder, board: Path, submission: Submission, files: dict[Path, str], done: Submitted) -> None:
    result = run.result
    if refusal := next(_refusals(result), None):
        raise InputError.at(run.path, None, f"cannot be submitted: {refusal}")
    for system in submission.systems:
        if system not in result.systems:
            raise InputError(f"--system: the run has no system '{system}'. {suggest(system, result.systems)}")
    chosen = [name for name in submission.systems or result.systems if result.systems[name].about.role != "stored"]
    if unfit := [name for name in chosen if result.metrics[0] not in result.systems[name].metrics]:
        if submission.systems or unfit == chosen:
            raise InputError(f"{unfit[0]} cannot be ranked on {result.card}: {result.metrics[0]} does not fit it.")
        chosen = [name for name in chosen if name not in unfit]
    if submission.name and len(chosen) > 1:
        raise InputError("--name is for one entry. Choose its system with --system.")

    card = _card_of(result, submission.card, board)
    data = load_dataset(card.dataset)
    if (card.name, card.version, card.metrics, card.intervals, data.hash) != (
        (result.card, result.version, result.metrics, result.intervals, result.data_hash)
    ):
        message = f"was not run on the data, metrics and version that {card.path} has now. Run that card again."
        raise InputError.at(run.path, None, message)
    if refusal := next(_departures(result, card, data, chosen), None):
        raise InputError.at(run.path, None, f"cannot be submitted: {refusal}")
    shelf, record = Shelf(board, card.name, card.version), tracks.record_of(card, data, board, result.measures)
    if not (shelf.path / TRACK).exists():
        files[shelf.path / TRACK] = record.sealed()
    elif problem := tracks.changed(card, TrackRecord.read(shelf.path / TRACK), data):
        raise InputError.at(card.path, None, problem.message)
    elif TrackRecord.read(shelf.path / TRACK).measures != record.measures:
        message = "was measured with another prompt or model than the track's entries. Raise the card's version."
        raise InputError.at(run.path, None, message)

    gold = Gold.of(data, card.intervals)
    shipped = replace(shelf, board=SHIPPED).entries() if record.card == card.name else []
    taken = {Entry.read(path / ENTRY).system_hash: path for path in (*shipped, *shelf.entries())}
    taken |= {json.loads(files[path / ENTRY])["system_hash"]: path for path in done.added if path.parent == shelf.path}
    for system in chosen:
        if twin := taken.get(result.systems[system].hash):
            done.present.append(f"{system} is a duplicate of {twin.as_posix()}.")
            continue
        entry, rows = make_entry(run, system, card, record, gold, submission)
        path = shelf.path / entry.name
        if entry.name.lower() in (TRACK, *(other.name.lower() for other in taken.values())):
            remedy = f"Give this one another name with --system {system} --name NAME, or choose others with --system."
            raise InputError.at(path, None, f"is already taken by a different system. {remedy}")
        files[path / ENTRY] = entry.sealed()
        files[path / OUTPUTS] = "".join(json.dumps(row) + "\n" for row in rows)
        taken[entry.system_hash] = path
        done.added.append(path)


def _refusals(result: Result) -> Iterator[str]:
    if result.limited:
        yield "it is limited to a sample of the test items. Run it again without --limit."
    if not result.complete:
        yield "it is incomplete. Run it again to finish it."
    if not result.ranked or result.card == RELEASES:
        yield f"{result.card} is never ranked."
    if result.versions.get("metrics") != str(VERSION):
        yield "it was scored with another version of the metrics. Run it again; the cache makes that free."


def _departures(result: Result, card: Card, data: Dataset, systems: list[str]) -> Iterator[str]:
    """How a run differs from its card in ways that an entry could not show."""
    if not card.ranked:
        yield f"{card.name} is never ranked."
    if result.restricted != card.restricted:
        yield "only one of the run and its card is restricted. Set `restricted` in the card, and run it again."
    if result.questions != list(data.task.questions if data.task.several else []):
        yield "its questions are not worded as the card's, which every entry must share. Run the card as it is."
    for name in tracks.measures_of(card):
        taken = result.measures.get(name)
        if not taken or taken.settings != card.measure(name).model_dump(mode="json", exclude_none=True):
            yield f"it does not have the card's `measures.{name}`, which every entry must share. Run the card as it is."
    for system in systems:
        own = result.systems[system]
        writes = own.gives == "fields" or any(not question.heads for question in result.questions)
        if writes and card.restricted:
            yield "an entry holds the extracted fields, and this card is restricted."
        if explained := own.about.explains:
            written = card.systems.get(explained)
            if not written or written.model_dump(mode="json", exclude_none=True) != result.systems[explained].settings:
                yield f"{system} explains another encoder than the card's, which every entry must share."
    hashed = {*card.dataset.text, *card.dataset.fields}
    for system in systems:
        reads = [*(result.systems[system].about.input or []), *result.dataset.get("fields", [])]
        if others := [column for column in reads if column not in hashed]:
            yield f"{system} reads '{others[0]}', which the data's hash does not cover. Add it to dataset.fields."


def _card_of(result: Result, given: Path | None, board: Path) -> Card:
    root = board.resolve().parent
    for candidate in filter(None, (given, root / "tasks" / f"{result.card}.yaml", Path(result.card_file or ""))):
        if candidate == given or candidate.is_file():
            return load(candidate, allow_paths=[root])
    with suppress(InputError):
        return load(result.card)
    raise InputError(f"The card '{result.card}' is no longer where it was run from. Name it with --card.")


def _write_all(board: Path, files: dict[Path, str]) -> None:
    """Each new folder is made aside and then moved into place."""
    board.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=board, prefix=".partial-") as aside:
        for path, text in files.items():
            staged = Path(aside, path.relative_to(board))
            staged.parent.mkdir(parents=True, exist_ok=True)
            staged.write_text(text, encoding="utf-8", newline="")
        for path in dict.fromkeys(path if path.name == TRACK else path.parent for path in files):
            path.parent.mkdir(parents=True, exist_ok=True)
            Path(aside, path.relative_to(board)).rename(path)
