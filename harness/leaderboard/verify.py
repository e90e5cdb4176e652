"""Scores every entry again from its outputs, with no model, and compares that with what the entry claims."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from harness.card.model import Card
from harness.core.cache import Cache
from harness.core.errors import InputError, some, suggest
from harness.core.files import digest
from harness.core.items import Output
from harness.core.result import Estimate
from harness.data.dataset import load_dataset
from harness.leaderboard import tracks
from harness.leaderboard.board import (
    ENTRY,
    OUTPUTS,
    RANKS,
    RELEASES,
    SHIPPED,
    TRACK,
    Shelf,
    public_ids,
    read_outputs,
    shelves,
    shipped_shelves,
)
from harness.leaderboard.records import Entry, Ranks, Release, TrackRecord
from harness.metrics import find_metric
from harness.metrics.base import VERSION
from harness.scoring.estimates import estimates
from harness.scoring.score import Gold, ScoredOutputs

_DRAWS_MAY_MOVE = 0.1
"""The share of an interval's width by which another numpy's random draws may move its ends."""
_PRIOR_MAY_MOVE = 1.0
"""The same for an entry of format 1 with more than two classes, whose pseudo-counts held nearly one more error."""
_MAINTAINERS = "The clinical-harness project"
_EDITED = "was edited after it was written: its seal does not match"


@dataclass
class Checked:
    folder: Path
    entry: Entry | None = None
    scored: ScoredOutputs | None = None
    """Set only if the entry was scored again and nothing is wrong with it."""
    metrics: dict[str, Estimate] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


@dataclass
class CheckedTrack:
    shelf: Shelf
    record: TrackRecord | None = None
    card: Card | None = None
    """The card, if this is its current version."""
    faults: list[str] = field(default_factory=list)
    """They apply to all of its entries."""
    lost: str | None = None
    """Why it cannot be scored: it is an old version whose local data has changed."""
    entries: list[Checked] = field(default_factory=list)
    stored: Ranks | None = None
    """The ranks that ship with it, if they stand in for scoring its entries."""

    @property
    def verified(self) -> dict[str, Checked]:
        return {checked.folder.name: checked for checked in self.entries if checked.scored or self.stored}

    @property
    def reference(self) -> str | None:
        about = (self.card and self.card.track) or self.record
        return about.reference if about else None

    @property
    def basis(self) -> str:
        """The hash of all that its ranks depend on. An entry's seal covers its outputs."""
        seals = [one and one.seal for one in (self.record, *(checked.entry for checked in self.entries))]
        return digest(VERSION, self.reference, seals)

    def shipped_ranks(self) -> Ranks | None:
        """Those in its folder, unless they are missing, damaged or out of date."""
        with suppress(InputError):
            if (ranks := Ranks.read(self.shelf.path / RANKS)).intact and ranks.basis == self.basis:
                return ranks
        return None

    def described(self, name: str) -> Entry:
        """A verified entry. One of format 1 says less of itself, so the rest is taken from its card."""
        checked = self.verified[name]
        entry = checked.entry
        assert entry
        if entry.format > 1:
            return entry
        said: dict[str, object] = {}
        if self.card and (system := self.card.systems.get(entry.system)) and system.kind == entry.settings.get("kind"):
            said = system.describe().model_dump(include={"what", "publication", "chosen_on_test"})
        if not entry.credit and checked.folder.resolve().is_relative_to(SHIPPED):
            said["credit"] = _MAINTAINERS
        return entry.model_copy(update=said)

    def outputs(self, name: str) -> list[Output]:
        """A verified entry's, read again: a crowded track's would fill the memory."""
        scored = self.verified[name].scored
        assert scored and self.record
        ids = public_ids(scored.gold, self.record.restricted)
        return read_outputs(self.verified[name].folder, ids, scored.gives)[0]


@dataclass
class Verification:
    tracks: list[CheckedTrack]
    releases: list[Release]
    """All that are as they were written, even if an entry that they cite has changed since."""
    failures: dict[str, list[str]]
    """What is wrong, by the path of the entry or release."""

    @property
    def current(self) -> list[CheckedTrack]:
        """Tracks whose card is still at their version, and that have a verified entry."""
        return [track for track in self.tracks if track.card and track.verified]


def verify(board: Path, to_rank: bool = False, afresh: bool = True, only: Sequence[str] = ()) -> Verification:
    """`to_rank` adds the tracks and entries that ship in the package, and `only` names the tracks to check. Unless
    `afresh`, the intervals that this machine has already made from the same answers are reused.
    """
    own = shelves(board) if board.exists() or not (to_rank or only) else []
    shipped = _shipped_beside(own) if to_rank or only else []
    if only:
        known = {shelf.track for shelf in (*own, *shipped)}
        for name in set(only) - known:
            raise InputError(f"There is no track '{name}' in {board} or in the package. {suggest(name, known)}")
        own, shipped = ([shelf for shelf in some_of if shelf.track in only] for some_of in (own, shipped))
    checked = [check_track(shelf, to_rank and _on_shipped_card(shelf), afresh) for shelf in own]
    checked += [_as_shipped(shelf, afresh) if to_rank else check_track(shelf, False, afresh) for shelf in shipped]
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
            faults = list(_release_faults(release, board, seals, only))
            releases += [release] if release.intact else []
        except InputError as error:
            faults = [str(error)]
        if faults:
            failures[path.as_posix()] = faults
    return Verification(checked, releases, failures)


def _shipped_beside(own: Sequence[Shelf]) -> list[Shelf]:
    """The package's versions of tracks that the board lacks. A user's own track hides ours of the same name."""
    hidden = {shelf.track for shelf in own if not _on_shipped_card(shelf)}
    here = {(shelf.track, shelf.version) for shelf in own}
    return [one for one in shipped_shelves() if one.track not in hidden and (one.track, one.version) not in here]


def _as_shipped(shelf: Shelf, afresh: bool) -> CheckedTrack:
    """A track to which nothing was added has the ranks that ship with it, so its data is neither fetched nor read."""
    record = TrackRecord.read(shelf.path / TRACK)
    card = tracks.card_of(record, shelf.board)
    entries = [Checked(folder, Entry.read(folder / ENTRY)) for folder in shelf.entries()]
    track = CheckedTrack(shelf, record, card if card and card.version == record.version else None, entries=entries)
    track.stored = track.shipped_ranks()
    return track if track.stored else check_track(shelf, False, afresh)


def _on_shipped_card(shelf: Shelf) -> bool:
    """In a clone the card is the clone's own, and an entry that was removed there must stay away."""
    with suppress(InputError):
        return TrackRecord.read(shelf.path / TRACK).card == shelf.track
    return False


def check_track(shelf: Shelf, beside_shipped: bool, afresh: bool = False) -> CheckedTrack:
    track, gold = CheckedTrack(shelf), None
    try:
        gold = _open(track)
    except InputError as error:
        track.faults.append(str(error))
    shipped = replace(shelf, board=SHIPPED).entries() if beside_shipped else []
    own = {folder.name.lower(): folder for folder in shelf.entries()}
    # The shipped ones come first, so that in a clash it is the entry made here that is at fault.
    folders = [own.pop(one.name.lower()) if _same_system(one, own.get(one.name.lower())) else one for one in shipped]
    with closing(Cache()) as cache:
        score = partial(estimates, cache=cache, afresh=afresh)
        track.entries = [_check_entry(folder, track, gold, score) for folder in (*folders, *own.values())]
    by_hash: dict[str, Path] = {}
    by_name: dict[str, Path] = {}
    for checked in track.entries:
        folder = checked.folder
        if checked.entry and (twin := by_hash.setdefault(checked.entry.system_hash, folder)) != folder:
            checked.faults.append(f"is a duplicate: '{twin.name}' is the same system")
        elif by_name.setdefault(folder.name.lower(), folder) != folder:
            checked.faults.append("has the name of another system's entry. Remove it, and submit it with --name")
        checked.scored = None if checked.faults else checked.scored
    return track


def _same_system(first: Path, second: Path | None) -> bool:
    with suppress(InputError):
        return second is not None and Entry.read(first / ENTRY).system_hash == Entry.read(second / ENTRY).system_hash
    return False


def _open(track: CheckedTrack) -> Gold | None:
    """Fill in its record and card, and return its answer key unless that is lost."""
    shelf = track.shelf
    record = TrackRecord.read(shelf.path / TRACK)
    if not record.intact or (record.name, record.version) != (shelf.track, shelf.version):
        raise InputError(f"{TRACK} {_EDITED}, or it was moved")
    track.record, card = record, tracks.card_of(record, shelf.board)
    if card and card.version == record.version:
        track.card, data = card, load_dataset(card.dataset)
        if problem := tracks.changed(card, record, data):
            raise InputError(f"has a stale hash: {problem.message}")
        return Gold.of(data, record.intervals)
    try:
        if (data := tracks.data_of(record, shelf.board)).hash != record.data_hash:
            raise InputError("its data has changed")
        return Gold.of(data, record.intervals)
    except InputError as error:
        if not card or card.version < record.version:
            raise InputError(
                f"has a stale hash, and there is no card {record.card} of this or a later version: {error}"
            ) from None
        track.lost = str(error)
        return None


def _check_entry(
    folder: Path, track: CheckedTrack, gold: Gold | None, score: Callable[..., dict[str, Estimate]]
) -> Checked:
    checked, record = Checked(folder, faults=list(track.faults)), track.record
    try:
        gives = "label" if not record else "answers" if record.questions else find_metric(record.metrics[0]).reads
        checked.entry = entry = Entry.read(folder / ENTRY)
        ids = public_ids(gold, record.restricted) if gold and record else None
        outputs, outputs_hash = read_outputs(folder, ids, gives)
    except (InputError, ValueError) as error:
        checked.faults.append(str(error))
        return checked
    faults, scored = checked.faults, None
    if (entry.track, entry.track_version, entry.name) != (track.shelf.track, track.shelf.version, folder.name):
        faults.append(f"is in the wrong folder: it is {entry.name} on {entry.track} v{entry.track_version}")
    if record and entry.data_hash != record.data_hash:
        faults.append("has a stale hash: it was run on other data than this version of the track")
    if entry.metric_version != VERSION:
        faults.append(f"is stale: it was scored with version {entry.metric_version} of the metrics, not {VERSION}")
    if record and entry.measures != {name: pinned.hash for name, pinned in record.measures.items()}:
        faults.append("is stale: it was measured with another judge or model than this version of the track")
    if gold and record:
        if missing := sorted({item.id for item in gold.items} - {output.item for output in outputs}):
            faults.append(f"is missing the item {some((ids or {})[item] for item in missing)}")
        else:
            try:
                found = gold.mark(outputs, gives)
                checked.metrics, scored = score(found, record.metrics), found
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                faults.append(f"has outputs that do not fit the track: {error}")
    if scored:
        old_prior = entry.format == 1 and not scored.gold.binary and gives == "label"
        faults += _score_faults(entry, checked.metrics, outputs, _PRIOR_MAY_MOVE if old_prior else _DRAWS_MAY_MOVE)
        if record and (excess := tracks.too_many_calls(record.calls, outputs)):
            faults.append(excess)
    if outputs_hash != entry.outputs_hash:
        faults.append(f"has a stale hash: {OUTPUTS} is not the file that was submitted")
    if not entry.intact:
        faults.append(_EDITED)
    if extra := sorted({path.name for path in folder.iterdir()} - {ENTRY, OUTPUTS, ".DS_Store"}):
        faults.append(f"holds other files, which could hold documents: {some(extra)}")
    checked.scored = None if faults else scored
    return checked


def _score_faults(entry: Entry, metrics: dict[str, Estimate], outputs: list[Output], may_move: float) -> Iterator[str]:
    if list(entry.metrics) != list(metrics):
        yield f"lists the metrics {some(entry.metrics)}, but the track's are {some(metrics)}"
    if +Counter(entry.status) != Counter(output.status for output in outputs):
        yield "has counts by status that its outputs do not give"
    for name, found in metrics.items():
        claimed = entry.metrics.get(name, found)
        slack = may_move * abs((found.high or 0) - (found.low or 0))
        for part, allowed in (("value", 0.0), ("low", slack), ("high", slack)):
            theirs, ours = getattr(claimed, part), getattr(found, part)
            if (theirs is None) != (ours is None) or abs((theirs or 0) - (ours or 0)) > allowed + 1e-9:
                yield f"has an edited score: it gives {name} a {part} of {theirs}, but its outputs give {ours}"


def _release_faults(release: Release, board: Path, seals: dict[Path, str], only: Sequence[str]) -> Iterator[str]:
    if not release.intact:
        yield _EDITED
    for track in (track for track in release.tracks if not only or track.name in only):
        for name, seal in track.seals.items():
            if seals.get(Shelf(board, track.name, track.version).path / name) != seal:
                yield f"includes {track.name}/v{track.version}/{name}, which has since been changed or removed"
