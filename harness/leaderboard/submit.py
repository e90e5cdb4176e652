"""Turns the systems of a finished run into entries. Either all of them are added, or nothing changes."""

import json
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.card.bundled import bundled_cards
from harness.card.load import load
from harness.card.model import Card, Name
from harness.core.errors import InputError, suggest
from harness.core.items import FOR_A_PERSON
from harness.core.result import Result, SystemResult
from harness.data.dataset import Dataset, load_dataset
from harness.leaderboard import tracks
from harness.leaderboard.board import (
    ENTRY,
    OUTPUTS,
    RELEASES,
    SHIPPED,
    TRACK,
    Shelf,
    output_rows,
    public_ids,
    rows_hash,
)
from harness.leaderboard.records import Entry, TrackRecord
from harness.leaderboard.tracks import too_many_calls
from harness.metrics import find_metric
from harness.metrics.base import VERSION
from harness.scoring.folder import RESULT, RunFolder
from harness.scoring.score import Gold
from harness.systems.llm.prompt import read_prompt

_PRIVATE = {"address"}
"""Provenance that describes the submitter's network."""


@dataclass(frozen=True)
class Submission:
    systems: Sequence[str] = ()
    name: str | None = None
    credit: str | None = None
    notes: str | None = None
    card: Path | None = None
    publication: str | None = None
    chosen_on_test: bool = False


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


def make_entry(
    run: RunFolder, system: str, card: Card, record: TrackRecord, gold: Gold, submission: Submission
) -> tuple[Entry, list[dict[str, Any]]]:
    result, own, outputs = run.result, run.result.systems[system], run.outputs(system)
    credit = own.about.credit or submission.credit
    stages = [result.all_systems[name] for name in result.with_upstream(system)]
    if any(FOR_A_PERSON in stage.flags for stage in stages):
        raise InputError(f"{system} takes gold labels in a person's place, so it cannot be ranked. Use --system.")
    if own.about.role == "imported" and not credit:
        raise InputError(
            f"{system} is imported, so its entry must say whose work it is. Give --credit, or set `credit`."
        )
    if submission.publication and not re.fullmatch(r"https?://\S+", submission.publication):
        raise InputError("--publication: give a web address, such as https://doi.org/10.1000/182.")
    if excess := too_many_calls(record.calls, outputs):
        raise InputError(
            f"{system} cannot be submitted: it {excess}. Lower its `calls`, or leave it out with --system."
        )
    scored, changes = gold.mark(outputs, own.gives), _changes(result, system, card)
    class_scores = any(find_metric(metric).needs_scores for metric in card.metrics)
    outputs = [replace(o, measures={k: v for k, v in o.measures.items() if k in record.measures}) for o in outputs]
    rows = output_rows(outputs, public_ids(gold, card.restricted), class_scores, own.gives)
    model = own.about.model and _without_folders(own.about.model)
    name = submission.name or name_of(result, system, card)
    try:
        TypeAdapter(Name).validate_python(name)
    except ValidationError as failure:
        raise InputError(f"--name: {failure.errors()[0]['msg'].removeprefix('Value error, ')}") from None
    sets = [word for setting, value in changes.items() for word in ("--set", f"{setting}={_as_yaml(value)}")]
    named = card.name if bundled_cards().get(card.name) == card.path else record.card
    entry = Entry(
        name=name,
        system=system,
        track=card.name,
        track_version=card.version,
        data_hash=result.data_hash,
        metric_version=VERSION,
        measures={name: result.measures[name].hash for name in record.measures},
        origin="imported" if own.about.role == "imported" else "harness",
        credit=credit,
        what=own.about.what,
        publication=own.about.publication or submission.publication,
        chosen_on_test=submission.chosen_on_test or any(stage.about.chosen_on_test for stage in stages),
        notes=submission.notes or own.about.notes,
        date=result.created[:10],
        model=model,
        settings=_without_folders(own.settings),
        system_hash=own.hash,
        provenance={name: value for name, value in own.provenance.items() if name not in _PRIVATE},
        prompt=_own_prompt(changes, own.about.prompt, own.provenance.get("prompt"), card),
        thresholds=[fitted.threshold for fitted in own.fitted if fitted.threshold is not None],
        versions=result.versions,
        usage=own.usage
        and own.usage.model_dump(include={"requests", "input_tokens", "output_tokens", "answered_by", "omitted"}),
        cost=cost_of(own),
        command=shlex.join(["harness", "run", named, "--system", system, *sets]),
        status=own.status,
        flags=own.flags,
        metrics={metric: scored.estimate(metric) for metric in card.metrics},
        outputs_hash=rows_hash(rows),
    )
    return entry, rows


def cost_of(own: SystemResult) -> float | None:
    """What its own API requests cost: nothing if it made none, and unknown if someone else did."""
    if own.about.role == "imported":
        return None
    if own.about.consults:  # A cascade makes none itself, so it shows those of its stages.
        dollars = own.per_1000.dollars if own.per_1000 else None
        return dollars and dollars * own.n / 1000
    return own.usage.cost if own.usage and "address" in own.provenance else 0.0


def name_of(result: Result, system: str, card: Card) -> str:
    """The system's name, and its model's if the card has another or none."""
    model = result.systems[system].about.model
    if not model or f"systems.{system}.model" not in _changes(result, system, card):
        return system
    return f"{system}-{re.sub(r'[^A-Za-z0-9.]+', '-', Path(model).name).strip('-.')}"[:100]


def _changes(result: Result, system: str, card: Card) -> dict[str, Any]:
    """The overrides that turn the card's system, and those that it reads, into the run's."""
    ran, about = result.all_systems[system].settings, result.all_systems[system].about
    changes: dict[str, Any] = {}
    if about.asks_llm and result.question != card.question:
        changes["question"] = result.question
    if about.asks_llm and result.definitions != card.definitions:
        changes["definitions"] = dict.fromkeys(card.definitions) | result.definitions
    for other in about.dependencies:
        changes |= _changes(result, other, card)
    written = card.systems[system].model_dump(mode="json", exclude_none=True) if system in card.systems else {}
    if about.role == "stored" and written.get("kind") not in (None, "stored"):
        return changes
    if written.get("kind") != ran["kind"]:
        return changes | {f"systems.{system}": _without_folders(ran)}
    different = (key for key in {**written, **ran} if written.get(key) != ran.get(key))
    return changes | {f"systems.{system}.{key}": _without_folders(ran.get(key)) for key in different}


def _as_yaml(value: Any) -> str:
    return value if isinstance(value, str) and value[:1].isalnum() and value != "null" else json.dumps(value)


def _without_folders(value: Any) -> Any:
    """An absolute path would name the submitter's folders, and is of no use to anyone else."""
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each) for each in value]
    if isinstance(value, str) and (path := re.fullmatch(r"(hf/)?(?:[/~]|[A-Za-z]:\\).*[/\\](.+)", value)):
        return (path[1] or "") + path[2]
    return value


def _own_prompt(changes: dict[str, Any], written: str | None, expected: str | None, card: Card) -> str | None:
    """The text of a prompt that came from the command line, since no one else has that file."""
    if not written or not changes:
        return None
    for path in (card.path.parent / written, Path(written)):
        if (
            path.is_file()
            and path.resolve() not in card.files
            and (prompt := read_prompt(path, written)).hash == expected
        ):
            return prompt.source
    return None
