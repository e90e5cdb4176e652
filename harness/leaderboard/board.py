"""A leaderboard folder: TRACK/vN/track.json, TRACK/vN/ENTRY/{entry.json,outputs.jsonl} and releases/NAME.json."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.core.errors import InputError
from harness.core.files import BUNDLED, digest
from harness.core.items import Output, Shape
from harness.core.labels import Answer

if TYPE_CHECKING:
    from harness.scoring.score import Gold

TRACK, ENTRY, OUTPUTS, RELEASES = "track.json", "entry.json", "outputs.jsonl", "releases"
SUITE, RANKS = "suite.json", "ranks.json"
HERE, SHIPPED = Path("leaderboard"), BUNDLED / "leaderboard"
_KEPT = ("item", "status", "label", "score", "scores", "repeat", "fold")
"""A reason or a reply could quote the document."""
_KEPT_OF: dict[Shape, tuple[str, ...]] = {
    "label": (*_KEPT, "citations"),
    "fields": (*_KEPT, "fields", "measures"),
    "answers": (*_KEPT, "answers", "citations"),
    "text": (*_KEPT, "measures"),
    "attributions": (*_KEPT, "attributions", "measures", "flags", "details"),
}
_KEPT_OF_AN_ANSWER = {"value", "status", "score", "scores"}
_KEPT_OF_A_CITATION = {"spans", "found"}


@dataclass(frozen=True)
class Shelf:
    """The folder of one version of a track."""

    board: Path
    track: str
    version: int

    @property
    def path(self) -> Path:
        return self.board / self.track / f"v{self.version}"

    def entries(self) -> list[Path]:
        return _folders(self.path)


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("*") if path.is_dir() and not path.name.startswith("."))


def shelves(board: Path) -> list[Shelf]:
    if not board.is_dir():
        raise InputError.at(board, None, "no such folder. `harness leaderboard submit` makes it with the first entry.")
    found = []
    for track in _folders(board):
        for folder in _folders(track):
            if not re.fullmatch(r"v(0|[1-9]\d*)", folder.name):
                raise InputError.at(folder, None, "does not belong here: a track holds v1, v2 and so on. Remove it.")
            found.append(Shelf(board, track.name, int(folder.name[1:])))
    return sorted(found, key=lambda shelf: (shelf.track, -shelf.version))


def shipped_shelves() -> list[Shelf]:
    return shelves(SHIPPED)


def find_entry(named: Path) -> Path | None:
    """An entry's folder, from its path or from TRACK/NAME, which means the latest version here or in the package."""
    if named.exists():
        return named.resolve() if (named / ENTRY).is_file() else None
    boards = [board for board in (HERE, SHIPPED) if board.is_dir() and len(named.parts) == 2]
    versions = [shelf for board in boards for shelf in shelves(board) if shelf.track == named.parts[0]]
    folders = (shelf.path / named.name for shelf in sorted(versions, key=lambda shelf: -shelf.version))
    return next((folder.resolve() for folder in folders if (folder / ENTRY).is_file()), None)


def shelf_of(entry: Path) -> Shelf:
    if not (entry.parent / TRACK).is_file() or not re.fullmatch(r"v\d+", entry.parent.name):
        raise InputError.at(entry, None, "is an entry outside its leaderboard. Put it back in TRACK/vN.")
    return Shelf(entry.parents[2], entry.parents[1].name, int(entry.parent.name[1:]))


def public_ids(gold: "Gold", restricted: bool) -> dict[str, str]:
    """What an entry calls each item. A restricted card's ids may identify patients, so it uses their places."""
    return {item.id: str(at) if restricted else item.id for at, item in enumerate(gold.items, 1)}


def output_rows(
    outputs: Iterable[Output], ids: dict[str, str], class_scores: bool, gives: Shape
) -> list[dict[str, Any]]:
    """In a fixed order and without defaults, so that two entries can be compared line by line."""
    place = {item: at for at, item in enumerate(ids)}
    rows = []
    for output in sorted(outputs, key=lambda o: (place[o.item], o.fold or 0, o.repeat)):
        shown = replace(output, item=ids[output.item], details=_numbers(output.details))
        row = {name: value for name, value in shown.to_json().items() if name in _KEPT_OF[gives]}
        unneeded = {"status": output.status == "ok", "repeat": not output.repeat, "scores": not class_scores}
        if output.answers:
            kept = _KEPT_OF_AN_ANSWER - (set() if class_scores else {"scores"})
            row["answers"] = {
                name: {key: value for key, value in answer.items() if key in kept and (key, value) != ("status", "ok")}
                for name, answer in row["answers"].items()
            }
        if quoting := [name for name, citation in (output.citations or {}).items() if citation.quotes]:
            cited = row["citations"]
            row["citations"] = {
                name: {key: cited[name][key] for key in sorted(_KEPT_OF_A_CITATION)} for name in quoting
            }
        else:
            row.pop("citations", None)
        rows.append({name: value for name, value in row.items() if not unneeded.get(name)})
    return rows


def _numbers(details: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in details.items() if isinstance(value, int | float)}


def _has_no_text(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not isinstance(value, str) and all(map(_has_no_text, parts))


def rows_hash(rows: Sequence[Any]) -> str:
    """Of the content, so that git's line endings do not change it."""
    return digest(rows)


def read_outputs(entry: Path, ids: dict[str, str] | None = None, gives: Shape = "label") -> tuple[list[Output], str]:
    """An entry's outputs under the dataset's own ids, and their hash."""
    from harness.scoring import folder  # Only now, since `validate` needs this module and not numpy.

    own = {public: item for item, public in (ids or {}).items()}
    rows, outputs, allowed = [], [], dict.fromkeys(_KEPT_OF[gives]).keys()
    for number, (output, row) in enumerate(folder.read_outputs(entry / OUTPUTS), 1):
        given: list[Output | Answer] = [output, *(output.answers or {}).values()]
        probabilities = [p for one in given for p in (one.score or 0, *(one.scores or {}).values())]
        has_text = (output.measures or output.details) and not _has_no_text([output.measures, output.details])
        has_text = has_text or any(one.keys() - _KEPT_OF_AN_ANSWER for one in (row.get("answers") or {}).values())
        has_text = has_text or any(one.keys() - _KEPT_OF_A_CITATION for one in (row.get("citations") or {}).values())
        if has_text or not row.keys() <= allowed or output.repeat < 0 or not all(0 <= p <= 1 for p in probabilities):
            message = f"is malformed: a line is a JSON object of {', '.join(allowed)}, with scores from 0 to 1."
            raise InputError.at(entry / OUTPUTS, number, message)
        rows.append(row)
        output.item = own.get(output.item, output.item)
        output.text = "" if gives == "text" else None  # It could quote the document, so only its measures are kept.
        outputs.append(output)
    return outputs, rows_hash(rows)
