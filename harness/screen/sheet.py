"""The spreadsheet that `screen` writes and reads back, whatever people and Excel have done to it in between.

All that the next round relies on is in one cell of each row, `screen_key`, which has a checksum. Only `my_decision`
is taken from the reader. So the sheet can be sorted, renamed, mailed or saved in another format.
"""

import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import InputError, count, some
from harness.core.files import file_digest, private_folder, staging
from harness.core.labels import label_key
from harness.core.sheets import Cell, unguarded
from harness.data.readers import open_records
from harness.data.table import Row, repeated_name
from harness.screen import output
from harness.screen.stopping import BLANK, DUPLICATE, EXCLUDED, INCLUDED, MAYBE, NEW

DECISION, NOTES, TITLE, ABSTRACT = TYPED = ("my_decision", "my_notes", "title", "abstract")
STATUS, ORDER, SCORE, HISTORY, KEY = "screen_status", "reading_order", "model_score", "earlier_decisions", "screen_key"
FIRST = (*TYPED, STATUS, ORDER, SCORE, HISTORY, output.DUPLICATE_OF, output.NUMBER)
LAST = (output.PLACE, output.BY, KEY)
WRITTEN = (".xlsx", ".csv", ".tsv")
_SAVED = (*WRITTEN, ".xls", ".xlsm", ".ods", ".txt")
_NOT_PLAIN = bytes(code for code in range(256) if not bytes([code]).isalnum())
_OURS = {label_key(name): name for name in (*FIRST, *LAST)}
WORDS = {
    INCLUDED: ("include", "included", "incl", "inc", "in", "i", "yes", "y", "1", "true", "relevant"),
    EXCLUDED: ("exclude", "excluded", "excl", "exc", "ex", "out", "e", "no", "n", "0", "false", "irrelevant"),
    MAYBE: ("maybe", "unsure", "not sure", "unclear", "?"),
    DUPLICATE: ("duplicate", "dup"),
    BLANK: ("",),
}
_DECISIONS = {label_key(word): decision for decision, words in WORDS.items() for word in words}


@lru_cache(1000)
def _decision(typed: str) -> str:
    return _DECISIONS.get(label_key(typed.rstrip(". ")), "")


class Round(NamedTuple):
    """What every row of one sheet has in common."""

    review: str
    number: int
    stamp: str
    """Tells apart two rounds of one number that were made from different copies."""
    records: int
    recall: float
    confidence: float


@dataclass(slots=True)
class Record:
    number: int
    cells: Row
    found_at: str
    """The file and line that it was read from in this round."""
    source: str
    """A hash of its cells in its export."""
    export: str = ""
    """A hash of that export's name, and then its number among the exports."""
    duplicate_of: int = 0
    place: int = 0
    turn: str = NEW
    history: str = ""
    """The decisions that earlier rounds saw, oldest first."""
    score: float | None = None

    @property
    def decision(self) -> str:
        """Empty if what was typed is not a decision."""
        return _decision(self.cells.get(DECISION, ""))

    @property
    def story(self) -> str:
        """Its history, and then the decision that it has now if that is new."""
        decision = self.decision
        return self.history if decision == (self.history or BLANK)[-1] else self.history + decision


def key_of(record: Record, round_: Round) -> str:
    origin = (record.number, record.source, record.export, record.duplicate_of)
    state = (record.place, record.turn, record.story, "" if record.score is None else record.score)
    text = "_".join(map(str, (*round_, *origin, *state, _title_code(record))))
    return f"{text}_{_checksum(text)}"


def _from_key(cells: Row, found_at: str) -> tuple[Round, Record, str]:
    """With the code of the title that the key was written beside."""
    text, _, checksum = cells[KEY].casefold().rpartition("_")
    if not text or checksum != _checksum(text):
        remedy = "Undo the change, or delete the row. To add a record, name a file that holds it beside the sheet."
        raise InputError(f"{found_at}: this row's {KEY} is missing or has been changed. {remedy}")
    review, round_, stamp, records, recall, confidence, *own = text.split("_")
    number, source, export, duplicate_of, place, turn, history, score, title = own
    record = Record(int(number), cells, found_at, source, export, int(duplicate_of), int(place), turn, history)
    record.score = float(score) if score else None
    return Round(review, int(round_), stamp, int(records), float(recall), float(confidence)), record, title


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"


def _title_code(record: Record) -> str:
    """Of its plain letters and digits, which survive any encoding."""
    plain = record.cells[TITLE][:200].lower().encode().translate(None, _NOT_PLAIN).decode()
    return _checksum(plain) if plain else ""


def check_decisions(records: Sequence[Record]) -> None:
    remedy = f"Write include, exclude, maybe or duplicate, and put any reason under {NOTES}."
    wrong = [f"{one.found_at}: {DECISION} is {one.cells[DECISION][:40]!r}" for one in records if not one.decision]
    if wrong:
        raise InputError(*(f"{typed}, which is not a decision. {remedy}" for typed in wrong[:20]))


def our_name(column: str) -> str:
    """`My decision` is my_decision."""
    return _OURS.get(label_key(column), column)


class Copy(NamedTuple):
    """A record as one sheet has it."""

    round: Round
    record: Record
    typed: bool
    """False in the backup of what was last written."""


def read_sheet(path: Path, typed: bool = True) -> list[Copy] | None:
    """None if the file is not one of our sheets."""
    if not path.is_file() or path.suffix.lower() not in _SAVED:
        return None
    table = open_records(path)
    names = {column: our_name(column) for column in table.columns}
    if KEY not in names.values():
        return None
    for name in (DECISION, TITLE, ABSTRACT):
        if sum(label_key(own) in (label_key(name), label_key(repeated_name(name, 2))) for own in names) != 1:
            raise InputError.at(path, None, f"needs exactly one column called {name}. Put its heading back.")
    rows = [_from_key({names[c]: unguarded(row[c]) for c in names}, f"{path}:{line}") for line, row in table]
    if not rows:
        raise InputError.at(path, None, f"has no rows. Put back the newest copy from {backups(path)}.")
    titles = {title for *_, title in rows} - {""}
    if len(moved := [one for _, one, title in rows if _title_code(one) != title and _title_code(one) in titles]) > 1:
        message = (
            f"{count(len(moved), 'title')} are next to another record's {KEY}, as if only some columns were sorted. "
            f"Undo that, or put back the newest copy from {backups(path)}."
        )
        raise InputError(f"{moved[0].found_at}: {message}")
    check_decisions([record for _, record, _ in rows])
    return [Copy(round_, record, typed) for round_, record, _ in rows]


def merged(sheets: Mapping[Path, list[Copy]], notices: list[str]) -> tuple[Round, list[Record]]:
    """The newest round, and its records by number, with the decisions from every copy."""
    copies = [copy for own in sheets.values() for copy in own]
    if len({copy.round.review for copy in copies}) > 1:
        raise InputError(f"{some(sheets)}: these rows are from different reviews. Screen each in a sheet of its own.")
    newest = max((copy.round for copy in copies), key=lambda round_: round_.number)
    present = {copy.record.number for copy in copies if copy.round == newest}
    for number, path in (found for sheet in sheets for found in _last_written(sheet, newest.review)):
        if number > newest.number or (number == newest.number and len(present) < newest.records):
            copies += (kept := read_sheet(path, typed=False) or [])
            if kept and number > newest.number:
                newest = kept[0].round
                notices.append(f"The sheet is older than round {number}, so it was combined with that round's backup.")
    base = {copy.record.number: copy for copy in reversed(copies) if copy.round == newest}
    if lost := [number for number in range(1, newest.records + 1) if number not in base]:
        remedy = "Put those rows back, or name an untouched copy of the same round's sheet beside this one."
        raise InputError(f"{some(sheets)}: the rows with {output.NUMBER} {some(lost)} have been deleted. {remedy}")
    if deleted := len(base.keys() - {copy.record.number for copy in copies if copy.typed}):
        notices.append(f"Put back from the backup: {count(deleted, 'row')} that the sheet did not have.")
    for copy in copies:
        own = base.get(copy.record.number)
        if own is None or own.record.source != copy.record.source:
            remedy = "Add records to one copy only, and copy the other's decisions into it."
            raise InputError(f"{copy.record.found_at}: this record was not added to the other copy. {remedy}")
        if copy.typed and own is not copy:
            base[copy.record.number] = _combined(own, copy.record)
    return newest, [base[number].record for number in sorted(base)]


def _combined(base: Copy, other: Record) -> Copy:
    """A decision that follows from the other copy's wins. Two that were made apart must agree."""
    own = base.record
    stale = own.story.startswith(other.story)
    if not stale and base.typed and not other.story.startswith(own.story) and own.decision != other.decision:
        remedy = "Agree on one, and write it in both."
        raise InputError(f"{own.found_at} and {other.found_at} give one record different decisions. {remedy}")
    typed = (own if stale else other).cells[DECISION]
    under, over = (other, own) if base.typed else (own, other)
    own.cells = under.cells | {name: cell for name, cell in over.cells.items() if cell} | {DECISION: typed}
    return base if stale else base._replace(typed=True)


def backups(sheet: Path) -> Path:
    return sheet.with_name(f"{sheet.stem}-backups")


def _last_written(sheet: Path, review: str) -> Iterator[tuple[int, Path]]:
    for path in sorted(backups(sheet).glob(f"{review}-written-*")):
        if found := re.fullmatch(rf"{review}-written-(\d+)", path.stem):
            yield int(found[1]), path


def write_sheet(out: Path, round_: Round, rows: Sequence[Mapping[str, Cell]], was: str | None) -> None:
    """`was` is the hash of the file that `out` replaces, as it was read. That file is kept, and so is the new one."""
    names = [name for name in dict.fromkeys(chain(FIRST, *rows)) if name not in LAST]
    columns = {
        name: max((len(cell) for row in rows if isinstance(cell := row.get(name), str)), default=0) for name in names
    }
    columns |= dict.fromkeys(LAST, 0)
    output.check_size(out, len(rows), columns)
    folder, older = private_folder(backups(out)), [path for _, path in _last_written(out, round_.review)]
    written = folder / f"{round_.review}-written-{round_.number}{out.suffix}"
    with staging(out) as unfinished:
        output.WRITERS[out.suffix.lower()](new := unfinished / out.name, columns, rows)
        kept = Path(shutil.copy(new, unfinished / written.name))
        if was:
            saved = Path(shutil.copy(out, unfinished / f"before-round-{round_.number}-{was[:8]}{out.suffix}"))
            saved.replace(folder / saved.name)
        if was != (file_digest(out) if out.exists() else None):
            raise InputError.at(out, None, "was saved again during this round, and is left as it is. Run it again.")
        try:
            new.replace(out.resolve())
        except PermissionError:
            raise InputError.at(out, None, "cannot be replaced. Save it, close it, and run this again.") from None
        kept.replace(written)
    for path in set(older) - {written}:
        path.unlink()
