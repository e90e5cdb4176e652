"""A named snapshot of the current tracks, which can be cited."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from harness.core.errors import InputError
from harness.core.files import writing
from harness.core.version import __version__
from harness.leaderboard.board import RELEASES
from harness.leaderboard.ranking import rank_track
from harness.leaderboard.records import FrozenTrack, Release
from harness.leaderboard.verify import Verification


def release(name: str, board: Path, verification: Verification) -> Path:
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
