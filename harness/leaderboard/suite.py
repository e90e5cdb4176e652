"""Runs a suite's LLM systems, and places them on each track beside the stored entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError
from rich.console import Group, RenderableType
from rich.text import Text

from harness.card.load import load
from harness.card.model import Card
from harness.card.suite import Suite
from harness.core.errors import InputError, count
from harness.core.files import writing
from harness.core.result import Estimate, Result, Shown
from harness.core.tables import number, span, table
from harness.core.terminal import escaped
from harness.leaderboard.board import HERE, SHIPPED, SUITE, TRACK, Shelf
from harness.leaderboard.compare import track_of
from harness.leaderboard.ranking import by_question, rank, rank_track, stored_rows
from harness.leaderboard.records import Standing
from harness.leaderboard.stored import StoredEntry
from harness.leaderboard.submit import cost_of, name_of
from harness.leaderboard.tracks import changed
from harness.leaderboard.verify import CheckedTrack, check_track
from harness.metrics import find_metric
from harness.models.chat.policy import dollars
from harness.runner.plan import select
from harness.runner.wording import listed
from harness.scoring.folder import RunFolder
from harness.systems.asking import Asking

NEW = "this run"
CORRECTION = (
    "Ranks and verdicts are corrected for the number of comparisons, and intervals are not. "
    "A tie means that the two cannot be told apart."
)
_VERDICTS = {"beats": "wins on {}", "ties": "ties on {}", "trails": "trails on {}", None: "cannot be compared on {}"}
_SHOWN = 20
"""Rows of a track in the terminal, apart from the reference and this run's."""


class Entrant(BaseModel):
    """A system that a suite ran on a track."""

    system: str
    model: str
    standing: Standing


class Placement(BaseModel):
    result: Result
    other_results: list[Result] = []
    """Those of the second and later models."""
    standings: list[Standing]
    reference: str | None
    entrants: list[Entrant]
    notes: list[str]

    @property
    def results(self) -> list[Result]:
        return [self.result, *self.other_results]


class SuiteResult(Shown):
    suite: str
    complete: bool
    folder: Path
    tracks: dict[str, Placement]
    summary: str

    @classmethod
    def of(cls, suite: str, folder: Path, tracks: dict[str, Placement]) -> Self:
        complete = all(result.complete for placed in tracks.values() for result in placed.results)
        return cls(suite=suite, complete=complete, folder=folder, tracks=tracks, summary=_summary(tracks))

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / SUITE).read_bytes())
        except (OSError, ValidationError):
            message = "is not a run folder or a finished suite's. Name a run inside it, or run the suite again."
            raise InputError.at(folder, None, message) from None

    def write(self) -> None:
        with writing(self.folder / SUITE) as file:
            file.write(self.model_dump_json())

    def overview(self) -> tuple[list[str], list[list[str]]]:
        """The headings and rows of one table: tracks down, and models across."""
        entrants = [one for placed in self.tracks.values() for one in placed.entrants]
        models, rows = list(dict.fromkeys(one.model for one in entrants)), []
        for name, placed in self.tracks.items():
            metric, systems = placed.result.metrics[0], dict.fromkeys(one.system for one in placed.entrants)
            found = (row for row in placed.standings if row.name == placed.reference)
            reference = next((f"{row.title} {number(row.metrics[metric].value)}" for row in found), "none")
            for system in systems:
                own = {one.model: one.standing for one in placed.entrants if one.system == system}
                scores = {m: f"{number(row.metrics[metric].value)} {row.verdict or ''}" for m, row in own.items()}
                track = f"{name}: {system}" if len(systems) > 1 else name
                rows.append([track, find_metric(metric).title, reference, *(scores.get(m, "").strip() for m in models)])
        costs = [_cost([one.standing for one in entrants if one.model == model]) or "unknown" for model in models]
        return ["Track", "Metric", "Reference", *models], [*rows, ["API cost", "", "", *costs]]

    def view(self) -> RenderableType:
        tracks = (part for name, placed in self.tracks.items() for part in _view(name, placed))
        return Group(
            *tracks, Text(CORRECTION), Text(), table(*self.overview()), Text(), Text(escaped(self.summary), "bold")
        )


def _cost(rows: Sequence[Standing]) -> str | None:
    return None if any(row.cost is None for row in rows) else dollars(sum(row.cost or 0 for row in rows))


def _summary(tracks: Mapping[str, Placement]) -> str:
    entered: dict[tuple[str, str], dict[str, Standing]] = {}
    for track, placed in tracks.items():
        for one in placed.entrants:
            entered.setdefault((one.model, one.system), {})[track] = one.standing
    several, clauses = len({system for _, system in entered}) > 1, []
    for (model, system), rows in entered.items():
        where = {words: [name for name, row in rows.items() if row.verdict == key] for key, words in _VERDICTS.items()}
        said = [words.format(listed(names)) for words, names in where.items() if names]
        who, cost = f"{model} as {system}" if several and model != system else model, _cost(list(rows.values()))
        clauses.append(f"{who} {', '.join(said)}, {f'for {cost}' if cost else 'at an unknown cost'}")
    sample = ", on a sample" if any(placed.result.limited for placed in tracks.values()) else ""
    return f"Against each track's reference{sample}: {'; '.join(clauses)}." if clauses else "No new system was run."


@dataclass(frozen=True)
class Leg:
    """One card of a suite, ready to run."""

    folder: str
    card: Card
    systems: list[str]
    track: CheckedTrack | None
    notes: list[str]


def legs(suite: Suite, wanted: Sequence[str]) -> list[Leg]:
    """By default a suite runs the LLM systems of cards that have entries, and all systems of those that have none."""
    found, by_name = [], {card.name: card for card in suite.cards}
    if unknown := [name for name in wanted if not any(_named(card, [name]) for card in suite.cards)]:
        raise InputError(f"--system: no card of {suite.name} has a system '{unknown[0]}'.")
    stored = {name: _entries_for(card) for name, card in by_name.items()}
    for folder, card in suite.runs.items():
        track, notes = stored[card.name]
        llms = [name for name, system in card.systems.items() if isinstance(system, Asking) and not system.optional]
        asked = _named(card, wanted) if wanted else llms if track else select(card, ())[0]
        if not wanted and any(card.systems[name].not_ready for name in asked):
            raise InputError(
                f"{suite.name} places a model beside the stored entries. Give one with --model NAME/model."
            )
        if asked:
            found.append(Leg(folder, _with_stored(card, asked, track) if track else card, asked, track, notes))
    if not found:
        raise InputError(f"No card of {suite.name} has an LLM system. Name the systems to run with --system.")
    return found


def _named(card: Card, wanted: Sequence[str]) -> list[str]:
    return [name for name, one in card.systems.items() if name in wanted or (one.cell and one.cell.of in wanted)]


def _entries_for(card: Card) -> tuple[CheckedTrack | None, list[str]]:
    """The verified entries of the card's version, from the leaderboard here and the one in the package."""
    notes = []
    for board in dict.fromkeys([HERE.resolve(), SHIPPED]):
        shelf = Shelf(board, card.name, card.version)
        if (shelf.path / TRACK).is_file():
            track = check_track(shelf, beside_shipped=True)
            notes += [f"{entry.folder} is left out: it {entry.faults[0]}" for entry in track.entries if entry.faults]
            if track.record and changed(card, track.record):
                notes.append(f"The entries in {shelf.path} were scored on other data or metrics, so they are left out.")
            elif track.verified:
                return track, notes
    return None, notes


def _with_stored(card: Card, asked: Sequence[str], track: CheckedTrack) -> Card:
    """Entries hold only test outputs, so a system that fits a threshold still runs those that it reads."""
    systems = dict(card.systems)
    if any(systems[name].needs_validation for name in select(card, asked)[0] if systems[name].upstream):
        return card
    for name in {other for own in asked for other in systems[own].upstream} - set(asked):
        stored, written = track.verified.get(name), systems[name].model_dump(mode="json", exclude_none=True)
        if (
            systems[name].output_type == "label"
            and stored
            and stored.entry
            and all(written.get(key) == value for key, value in stored.entry.settings.items())
        ):
            systems[name] = StoredEntry.of(systems[name], stored.entry, track.outputs(name))
    return card.model_copy(update={"systems": systems})


def entry_beside_reference(entry: Path) -> tuple[Card, list[str]]:
    """The track's card with the entry and the reference as its systems, so that they can be run with no model."""
    track = track_of(entry)
    scored = track.verified[entry.name].scored
    if not track.card or not scored or scored.gives not in ("label", "answers"):
        message = "is not an entry of labels on a current track. `harness leaderboard build` writes its page."
        raise InputError.at(entry, None, message)
    reference, systems = rank_track(track).reference, {}
    for name in dict.fromkeys([entry.name, reference or entry.name]):
        systems[name] = StoredEntry.of(StoredEntry(), track.described(name), track.outputs(name))
    return track.card.model_copy(update={"systems": systems}), list(systems)


def place(ran: Sequence[tuple[Leg, Result]]) -> Placement:
    """For one card's runs. After a limited run, the entries are scored on the same sample, and nothing gets a rank."""
    (leg, first), notes = ran[0], list(ran[0][0].notes)
    runs = [RunFolder.open(result.folder or "") for _, result in ran]
    rows, scored = stored_rows(leg.track) if leg.track else ([], {})
    if leg.track and first.limited:
        sample = {item.id for item in runs[0].gold.items}
        for row in rows:
            outputs = [output for output in leg.track.outputs(row.name) if output.item in sample]
            scored[row.name] = runs[0].gold.mark(outputs, scored[row.name].gives)
            row.metrics = {metric: scored[row.name].estimate(metric) for metric in first.metrics}
            row.by_question = by_question(scored[row.name], first.metrics)
    written = load(leg.card.path, allow_paths={file.parent for file in leg.card.files})
    # A system that --model does not change is in every model's run.
    systems = {(system, own.hash): run for run in runs for system, own in run.result.systems.items()}
    entered, primary = {}, first.metrics[0]
    for (system, _), run in systems.items():
        own, name = run.result.systems[system], name_of(run.result, system, written)
        while name in scored:
            name = f"{name} ({NEW})"
        notes += [f"{name}: {warning}" for warning in own.warnings if own.about.role != "stored"]
        if system not in leg.systems and leg.track:
            continue
        has_score, asks = primary in own.metrics, own.about.asks_llm
        metrics = {primary: Estimate(value=None, note="unavailable, since the run is incomplete.")}
        if has_score:
            scored[name] = run.scored(system)
            metrics = {metric: own.metrics.get(metric) or scored[name].estimate(metric) for metric in first.metrics}
        elif own.complete:
            continue
        if metrics[primary].value is None:
            notes.append(f"{name} has no rank, because {find_metric(primary).title} is {metrics[primary].note}")
        row = Standing(name=name, model=own.about.model, origin=NEW, llm=asks, cost=cost_of(own), metrics=metrics)
        if has_score:
            row.by_question = by_question(scored[name], first.metrics)
            rows.append(row)
        if leg.track or own.about.role not in ("baseline", "imported"):
            entered[name] = Entrant(system=system, model=own.about.model or system, standing=row)
    ranking = rank(rows, scored, primary, leg.card.track.reference if leg.card.track else None)
    if first.limited:
        notes.append(f"All are scored on the same sample of {first.n:,} items, so there are no ranks.")
    for row in ranking.standings:
        if first.limited:
            row.best_rank = row.worst_rank = None
        if row.name in entered:
            entered[row.name].standing = row
    return Placement(
        result=first,
        other_results=[result for _, result in ran[1:]],
        standings=ranking.standings,
        reference=ranking.reference and ranking.reference.name,
        entrants=list(entered.values()),
        notes=notes,
    )


def _view(name: str, placed: Placement) -> list[RenderableType]:
    metric, rows = placed.result.metrics[0], []
    for at, row in enumerate(placed.standings):
        if at >= _SHOWN and row.origin != NEW and row.name != placed.reference:
            continue
        score, gap = row.metrics[metric], row.against_reference
        against = f"{number(gap.difference, '+')} ({span(gap.low, gap.high)}) {row.verdict}" if gap else ""
        marker = " ←" if row.origin == NEW else ""
        cells = [row.rank, row.name + marker, number(score.value), span(score.low, score.high), against]
        rows.append([Text(cell, "bold" if row.origin == NEW else "") for cell in cells])
    minus = f"minus {placed.reference}" if placed.reference else ""
    heads = ["rank", "system", find_metric(metric).title, "95% CI", minus]
    title = Text(f"{name} v{placed.result.version}: {placed.result.n:,} test items", "bold")
    hidden = len(placed.standings) - len(rows)
    notes = [f"Not shown: {count(hidden, 'lower row')}. --json has them all."] if hidden > 0 else []
    notes += placed.notes
    return [title, table(heads, rows), *(Text(f"- {note}") for note in notes), Text()]
