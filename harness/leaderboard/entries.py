"""What an entry says about a system, and the command that makes it again."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.card.bundled import bundled_cards
from harness.card.model import Card, Name
from harness.core.errors import InputError
from harness.core.items import FOR_A_PERSON
from harness.core.result import Result, SystemResult
from harness.leaderboard.board import output_rows, public_ids, rows_hash
from harness.leaderboard.records import Entry, TrackRecord
from harness.leaderboard.tracks import too_many_calls
from harness.metrics import find_metric
from harness.metrics.base import VERSION
from harness.scoring.folder import RunFolder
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
