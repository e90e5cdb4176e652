"""Scores every entry again from its outputs, with no model, and compares that with what the entry claims."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.card.model import Card
from harness.core.errors import InputError, some
from harness.core.items import Output
from harness.core.result import Estimate
from harness.data.dataset import Dataset, load_dataset
from harness.leaderboard import tracks
from harness.leaderboard.board import ENTRY, OUTPUTS, RELEASES, TRACK, Shelf, public_ids, read_outputs, shelves
from harness.leaderboard.records import Entry, Release, TrackRecord
from harness.metrics import find_metric
from harness.metrics.base import VERSION
from harness.runner.scoring import Key, Marked

_DRAWS_MAY_MOVE = 0.1
"""The share of an interval's width by which another numpy's random draws may move its ends."""
_EDITED = "was edited after it was written: its seal does not match"


@dataclass
class Checked:
    folder: Path
    entry: Entry | None = None
    outputs: list[Output] = field(default_factory=list)
    marked: Marked | None = None
    """Set only if the entry was scored again and nothing is wrong with it."""
    metrics: dict[str, Estimate] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


@dataclass
class CheckedTrack:
    shelf: Shelf
    record: TrackRecord | None = None
    card: Card | None = None
    """The card, if this is its current version."""
    data: Dataset | None = None
    faults: list[str] = field(default_factory=list)
    """They apply to all of its entries."""
    lost: str | None = None
    """Why an old version can no longer be scored: its data was local, and has changed."""
    entries: list[Checked] = field(default_factory=list)

    @property
    def verified(self) -> dict[str, Checked]:
        return {checked.folder.name: checked for checked in self.entries if checked.marked}


@dataclass
class Verification:
    tracks: list[CheckedTrack]
    releases: list[Release]
    failures: dict[str, list[str]]
    """What is wrong, by the path of the entry or release."""

    @property
    def current(self) -> list[CheckedTrack]:
        """Tracks whose card is still at their version, and that have a verified entry."""
        return [track for track in self.tracks if track.card and track.verified]


def verify(board: Path) -> Verification:
    checked = [check_track(shelf) for shelf in shelves(board)]
    failures: dict[str, list[str]] = {}
    for track in checked:
        failures |= {entry.folder.as_posix(): entry.faults for entry in track.entries if entry.faults}
        if track.faults and not track.entries:
            failures[track.shelf.path.as_posix()] = track.faults
    seals = {e.folder: e.entry.seal for track in checked for e in track.entries if e.entry}
    releases = []
    for path in sorted((board / RELEASES).glob("*.json")):
        try:
            release = Release.read(path)
            faults = list(_release_faults(release, board, seals))
        except InputError as error:
            faults = [str(error)]
        if faults:
            failures[path.as_posix()] = faults
        else:
            releases.append(release)
    return Verification(checked, releases, failures)


def check_track(shelf: Shelf) -> CheckedTrack:
    track = CheckedTrack(shelf)
    try:
        _open(track)
    except InputError as error:
        track.faults.append(str(error))
    key = Key.of(track.data, track.record.intervals) if track.data and track.record else None
    track.entries = [_check_entry(folder, track, key) for folder in shelf.entries()]
    hashes: dict[str, str] = {}
    for checked in track.entries:
        name = checked.folder.name
        if checked.entry and (first := hashes.setdefault(checked.entry.system_hash, name)) != name:
            checked.faults.append(f"is a duplicate: '{first}' is the same system")
            checked.marked = None
    return track


def _open(track: CheckedTrack) -> None:
    shelf = track.shelf
    record = TrackRecord.read(shelf.path / TRACK)
    if not record.intact or (record.name, record.version) != (shelf.track, shelf.version):
        raise InputError(f"{TRACK} {_EDITED}, or it was moved")
    track.record, card = record, tracks.card_of(record, shelf.board)
    if card and card.version == record.version:
        track.card, data = card, load_dataset(card.dataset)
        if problem := tracks.changed(card, record, data):
            raise InputError(f"has a stale hash: {problem.message}")
        track.data = data
        return
    try:
        if (data := tracks.data_of(record, shelf.board)).hash != record.data_hash:
            raise InputError("its data has changed")
        track.data = data
    except InputError as error:
        if not card or card.version < record.version:
            raise InputError(
                f"has a stale hash, and there is no card {record.card} of this or a later version: {error}"
            ) from None
        track.lost = str(error)


def _check_entry(folder: Path, track: CheckedTrack, key: Key | None) -> Checked:
    checked, record = Checked(folder, faults=list(track.faults)), track.record
    try:
        gives = find_metric(record.metrics[0]).reads if record else "label"
        checked.entry = entry = Entry.read(folder / ENTRY)
        ids = public_ids(key, record.restricted) if key and record else None
        checked.outputs, outputs_hash = read_outputs(folder, ids, gives)
    except (InputError, ValueError) as error:
        checked.faults.append(str(error))
        return checked
    faults, marked = checked.faults, None
    if (entry.track, entry.track_version, entry.name) != (track.shelf.track, track.shelf.version, folder.name):
        faults.append(f"is in the wrong folder: it is {entry.name} on {entry.track} v{entry.track_version}")
    if record and entry.data_hash != record.data_hash:
        faults.append("has a stale hash: it was run on other data than this version of the track")
    if entry.metric_version != VERSION:
        faults.append(f"is stale: it was scored with version {entry.metric_version} of the metrics, not {VERSION}")
    if record and entry.measures != {name: pinned.hash for name, pinned in record.measures.items()}:
        faults.append("is stale: it was measured with another judge or model than this version of the track")
    if key and record:
        if missing := sorted({item.id for item in key.items} - {output.item for output in checked.outputs}):
            faults.append(f"is missing the item {some((ids or {})[item] for item in missing)}")
        else:
            try:
                scored = key.mark(checked.outputs, gives)
                checked.metrics, marked = {name: scored.estimate(name) for name in record.metrics}, scored
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                faults.append(f"has outputs that do not fit the track: {error}")
    if marked:
        faults += _score_faults(entry, checked)
    if outputs_hash != entry.outputs_hash:
        faults.append(f"has a stale hash: {OUTPUTS} is not the file that was submitted")
    if not entry.intact:
        faults.append(_EDITED)
    if extra := sorted({path.name for path in folder.iterdir()} - {ENTRY, OUTPUTS, ".DS_Store"}):
        faults.append(f"holds other files, which could hold documents: {some(extra)}")
    checked.marked = None if faults else marked
    return checked


def _score_faults(entry: Entry, checked: Checked) -> Iterator[str]:
    if list(entry.metrics) != list(checked.metrics):
        yield f"lists the metrics {some(entry.metrics)}, but the track's are {some(checked.metrics)}"
    if +Counter(entry.status) != Counter(output.status for output in checked.outputs):
        yield "has counts by status that its outputs do not give"
    for name, found in checked.metrics.items():
        claimed = entry.metrics.get(name, found)
        slack = _DRAWS_MAY_MOVE * abs((found.high or 0) - (found.low or 0))
        for part, allowed in (("value", 0.0), ("low", slack), ("high", slack)):
            theirs, ours = getattr(claimed, part), getattr(found, part)
            if (theirs is None) != (ours is None) or abs((theirs or 0) - (ours or 0)) > allowed + 1e-9:
                yield f"has an edited score: it gives {name} a {part} of {theirs}, but its outputs give {ours}"


def _release_faults(release: Release, board: Path, seals: dict[Path, str]) -> Iterator[str]:
    if not release.intact:
        yield _EDITED
    for track in release.tracks:
        for name, seal in track.seals.items():
            if seals.get(Shelf(board, track.name, track.version).path / name) != seal:
                yield f"includes {track.name}/v{track.version}/{name}, which has since been changed or removed"
