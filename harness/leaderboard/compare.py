"""Compares systems wherever their outputs are stored: in a run, in a suite's runs or on the leaderboard."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from harness.core.errors import InputError
from harness.core.result import Comparison, Shown
from harness.leaderboard.board import find_entry, shelf_of
from harness.scoring.compare import Side, compare_sides, open_system
from harness.scoring.folder import RESULT, RunFolder
from harness.scoring.score import Gold

if TYPE_CHECKING:
    from harness.leaderboard.verify import CheckedTrack


class SuiteComparison(Shown):
    tracks: dict[str, Comparison]
    """By CARD/SYSTEM."""

    def view(self) -> RenderableType:
        return Group(*(part for name, one in self.tracks.items() for part in (Text(name, "bold"), one.view(), Text())))


def compare(a: str | Path, b: str | Path, metrics: Sequence[str] = ()) -> Comparison | SuiteComparison:
    """A minus B, by default on the metrics of their cards.

    Each is a system's folder in a run, such as runs/demo/tfidf, or a leaderboard entry, such as study-type/biolinkbert.
    Two suites' folders are compared on every card and system that both have.
    """
    a, b = Path(a), Path(b)
    if not (is_suite_run(a) or is_suite_run(b)):
        return compare_sides(_side(a), _side(b), metrics)
    first, second = _systems_in(a), _systems_in(b)
    shared = {
        name: compare_sides(_side(path), _side(second[name]), metrics) for name, path in first.items() if name in second
    }
    if not shared:
        raise InputError(f"{a} and {b} have no card and system in common. Run the same suite into both.")
    return SuiteComparison(tracks=shared)


def is_suite_run(folder: Path) -> bool:
    return not (folder / RESULT).exists() and any(folder.glob(f"*/{RESULT}"))


def _systems_in(folder: Path) -> dict[str, Path]:
    if not is_suite_run(folder):
        raise InputError.at(folder, None, "is not a suite's folder. Compare two suites, or two single systems.")
    found: dict[str, Path] = {}
    for run in (RunFolder.open(file.parent) for file in sorted(folder.glob(f"*/{RESULT}"))):
        for name, own in run.result.systems.items():
            path = run.path / name
            wanted = own.complete and own.metrics and own.about.role != "stored"
            if wanted and (other := found.setdefault(f"{run.result.card}/{name}", path)) != path:
                message = f"holds several runs of {run.result.card}. Name two systems, such as {other} and {path}."
                raise InputError.at(folder, None, message)
    return found


def _side(path: Path) -> Side:
    if not (folder := find_entry(path)):
        return open_system(path)
    track = track_of(folder)
    checked = track.verified[folder.name]
    assert track.record and checked.entry and checked.scored
    mark = partial(Gold.mark, outputs=track.outputs(folder.name), gives=checked.scored.gives)
    return Side(folder.name, path, checked.scored.gold, mark, track.record.metrics, checked.entry.measures)


def track_of(entry: Path) -> "CheckedTrack":
    """Raises InputError unless the entry holds."""
    from harness.leaderboard.verify import check_track

    track = check_track(shelf_of(entry), beside_shipped=False)
    if entry.name not in track.verified:
        faults = next(one.faults for one in track.entries if one.folder.name == entry.name)
        raise InputError.at(entry, None, f"cannot be scored: {faults[0] if faults else track.lost}")
    return track
