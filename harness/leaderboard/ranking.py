"""Ranks by paired tests, so that systems that cannot be told apart share a range of ranks."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from harness.core.errors import InputError
from harness.core.files import writing
from harness.core.result import Difference, Estimate
from harness.core.version import __version__
from harness.leaderboard.board import HERE, RANKS, RELEASES, SHIPPED
from harness.leaderboard.records import FrozenTrack, Ranks, Release, Standing, Verdict, is_known_llm
from harness.leaderboard.verify import CheckedTrack, Verification
from harness.metrics import find_metric
from harness.metrics.questions import parts_of
from harness.scoring.score import ALPHA, Pairs, ScoredOutputs
from harness.stats.answers import Floats
from harness.stats.counts import confusion
from harness.stats.step_down import joint_errors, step_down

DEFAULT_REFERENCES = ("biolinkbert", "biolinkbert-recipe", "tfidf")


@dataclass(frozen=True)
class Ranking:
    standings: list[Standing]
    """Best first."""
    pairs: Pairs
    """Of those that have a score, in the same order."""
    reference: Standing | None


def rank(rows: Sequence[Standing], scored: Mapping[str, ScoredOutputs], metric: str, reference: str | None) -> Ranking:
    """A system's range runs from below those that are clearly better to above those that are clearly worse.

    All pairs are one family of tests. The comparisons with the reference are another.
    """
    sign = 1 if find_metric(metric).higher_is_better else -1
    values = {row.name: value for row in rows if (value := row.metrics[metric].value) is not None}
    reference = next((name for name in (reference, *DEFAULT_REFERENCES) if name and name in values), None)
    standings = sorted(rows, key=lambda row: (row.name not in values, -sign * values.get(row.name, 0), row.name))
    pairs = Pairs.of({row.name: scored[row.name] for row in standings if row.name in values}, metric)
    if not values:
        return Ranking(standings, pairs, None)
    how = scored[pairs.names[0]].gold.metric(metric)
    errors = joint_errors(how.score, [one for name in pairs.names if (one := scored[name].prepared(metric))])
    adjusted = _adjusted(pairs, np.ones_like(pairs.beats), errors)
    pairs = replace(pairs, adjusted_p=adjusted, beats=(sign * pairs.figures["difference"] > 0) & (adjusted < ALPHA))
    is_reference = np.array(pairs.names) == reference
    against = _adjusted(pairs, is_reference | is_reference[:, None], errors)
    for at, (better, worse) in enumerate(zip(pairs.beats.sum(axis=0), pairs.beats.sum(axis=1), strict=True)):
        row = standings[at] = standings[at].model_copy()
        row.best_rank, row.worst_rank = 1 + int(better), len(values) - int(worse)
        if reference and (pair := pairs.pair(at, other := pairs.names.index(reference))):
            p, ahead = float(against[at, other]), sign * (pair.difference or 0) > 0
            row.against_reference = Difference(**pair.model_dump(include=set(Difference.model_fields) - {"p"}), p=p)
            row.verdict = "ties" if p >= ALPHA else "beats" if ahead else "trails"
    return Ranking(standings, pairs, next((row for row in standings if row.name == reference), None))


def _adjusted(pairs: Pairs, family: np.ndarray, errors: Floats) -> Floats:
    """By system and system; NaN outside the family."""
    p = pairs.figures["p"]
    first, second = np.nonzero(np.triu(family & ~np.isnan(p), 1))
    adjusted = np.full_like(p, np.nan)
    adjusted[first, second] = adjusted[second, first] = step_down(p[first, second], first, second, errors)
    return adjusted


def stored_rows(track: CheckedTrack) -> tuple[list[Standing], dict[str, ScoredOutputs]]:
    """The verified entries, not yet ranked, with the scores that their outputs give."""
    rows, scored = [], {}
    for name, checked in track.verified.items():
        assert checked.scored
        entry = track.described(name)
        about = entry.model_dump(include={"name", "model", "origin", "cost", "chosen_on_test"})
        llm, parts = bool(entry.usage) or is_known_llm(entry.model), by_question(checked.scored, entry.metrics)
        rows.append(Standing(**about, llm=llm, metrics=checked.metrics, by_question=parts))
        scored[name] = checked.scored
    return rows, scored


def by_question(scored: ScoredOutputs, metrics: Iterable[str]) -> dict[str, Estimate]:
    """The parts of the first metric that has any. One that takes a document's answers together has none."""
    task = scored.gold.task
    parts = (parts_of(metric, task) for metric in metrics if task.several)
    return {part: scored.estimate(part) for part in next(filter(None, parts), [])}


def rank_track(track: CheckedTrack) -> Ranks:
    if track.stored:
        return track.stored
    assert track.record
    metrics, (rows, scored) = track.record.metrics, stored_rows(track)
    ranking, missed = rank(rows, scored, metrics[0], track.reference), None
    ranked = [scored[name] for name in ranking.pairs.names]
    if ranked and ranked[0].gold.binary and any(metric.startswith("wss") for metric in metrics):
        table = confusion(ranked[0].answers, ranked[0].gold.classes)
        missed = table.counts[1][0] + table.unreadable[1], sum(table.counts[1]) + table.unreadable[1]
    return Ranks(
        basis=track.basis,
        standings=ranking.standings,
        reference=ranking.reference and ranking.reference.name,
        head_to_head=_head_to_head(ranked, ranking.pairs, metrics[0]) if ranked else [],
        missed=missed,
    )


def _head_to_head(scored: Sequence[ScoredOutputs], pairs: Pairs, name: str) -> list[list[list[int | None]]]:
    """Whole numbers keep the page small."""
    metric = scored[0].gold.metric(name)
    answers = [one.answers if one.gives == "label" else one.prepared(name) for one in scored]
    merits = np.array([metric.merit(one) for one in answers if one])
    wins = np.array([(own > merits + 1e-9).sum(axis=1) for own in merits])
    figures = [*(pairs.figures[figure] for figure in ("difference", "low", "high")), pairs.adjusted_p]
    table = np.dstack([*np.round(1000 * np.array(figures)), 1 * pairs.beats - pairs.beats.T, wins, wins.T])
    cells = np.where(np.isfinite(table), np.nan_to_num(table, posinf=0, neginf=0).astype(int), np.array(None))
    return [row[at + 1 :].tolist() for at, row in enumerate(cells)]


def ship_ranks(track: CheckedTrack, ranks: Ranks) -> None:
    """In a clone, bring a track's ranks.json up to date. It spares users the download and scoring of every track."""
    is_whole = len(track.verified) == len(track.entries)
    if is_whole and HERE.resolve() == SHIPPED.resolve() and not track.shipped_ranks():
        (track.shelf.path / RANKS).write_text(ranks.sealed(indent=None), encoding="utf-8", newline="")


def against_reference(entries: Sequence[Standing]) -> Verdict | None:
    """A model beats the reference if any of its entries does, and trails it if all do."""
    verdicts = {row.verdict for row in entries}
    order: tuple[Verdict, ...] = ("beats", "ties", "trails")
    return next((verdict for verdict in order if verdict in verdicts), None)


@dataclass(frozen=True)
class ModelRecord:
    """A model's wins, ties and losses. Only shared tracks count, so one that it has not entered costs it nothing."""

    title: str
    entries: dict[str, list[Standing]]
    """By track, best first."""
    references: dict[str, Verdict]
    """By track, unless it is the reference there."""
    rivals: dict[str, dict[str, Verdict]]
    """By other model, and track that they share."""

    @property
    def against_references(self) -> Counter[Verdict]:
        return Counter(self.references.values())

    @property
    def against_rivals(self) -> Counter[Verdict]:
        return Counter(verdict for tracks in self.rivals.values() for verdict in tracks.values())


def model_records(rankings: Mapping[str, Ranks]) -> list[ModelRecord]:
    """Those with the most wins over losses come first.

    A model wins a track if one of its entries is clearly better than all of the other's. The ranks' correction covers
    every pair of entries, so choosing that entry afterwards flatters nobody.
    """
    records: dict[str, ModelRecord] = {}
    for track, ranking in rankings.items():
        models, place = ranking.by_model, {row.name: at for at, row in enumerate(ranking.scored)}
        reference, beats = ranking.reference_row, np.zeros((len(place), len(place)), dtype=bool)
        beats[np.triu_indices(len(place), 1)] = [pair[4] == 1 for row in ranking.head_to_head for pair in row]
        places = {title: [place[row.name] for row in rows] for title, rows in models.items()}
        beaten = {title: beats[:, own].all(axis=1) for title, own in places.items()}
        wins = {(a, b) for b, by in beaten.items() for a in (ranking.standings[at].title for at in np.flatnonzero(by))}
        for title, rows in models.items():
            record = records.setdefault(title, ModelRecord(title, {}, {}, {}))
            record.entries[track] = rows
            if reference and reference.title != title and (verdict := against_reference(rows)):
                record.references[track] = verdict
            for other in models.keys() - {title}:
                result: Verdict = "beats" if (title, other) in wins else "trails" if (other, title) in wins else "ties"
                record.rivals.setdefault(other, {})[track] = result

    def merit(record: ModelRecord) -> tuple[int, int, str]:
        first, second = record.against_references, record.against_rivals
        return first["trails"] - first["beats"], second["trails"] - second["beats"], record.title

    return sorted(records.values(), key=merit)


def release(name: str, board: Path, verification: Verification) -> Path:
    """Write a named snapshot of the current tracks' ranks, which can be cited."""
    frozen = []
    for track in verification.current:
        assert track.record
        ranking = rank_track(track)
        own = [one for one in track.entries if one.folder.parents[2] == board]  # An upgrade changes the others.
        frozen.append(
            FrozenTrack(
                **track.record.model_dump(include={"name", "version", "metrics"}),
                reference=ranking.reference,
                standings=ranking.standings,
                seals={one.entry.name: one.entry.seal for one in own if one.entry},
            )
        )
    try:
        made = Release(name=name, date=datetime.now(UTC).date().isoformat(), version=__version__, tracks=frozen)
    except ValidationError as failure:
        raise InputError(failure.errors()[0]["msg"].removeprefix("Value error, ")) from None
    path = board / RELEASES / f"{name}.json"
    if path.exists() or not frozen:
        raise InputError.at(path, None, "already exists, and never changes." if frozen else "would be empty.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as file:
        file.write(made.sealed())
    return path
