"""Records and their verdicts on disk, so that sorting them and finding duplicates take constant memory."""

import marshal
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from harness.core.errors import UnavailableError
from harness.core.sheets import Cell

BATCH = 2000
BATCH_BYTES = 10_000_000
"""A batch of whole articles ends sooner."""
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE records (number INTEGER PRIMARY KEY, file, line, cells);
CREATE TABLE names (number INTEGER PRIMARY KEY, pmid, title);
CREATE TABLE marks (mark, number);
CREATE TABLE verdicts (number INTEGER PRIMARY KEY, tier, score, cells);
CREATE TABLE copies (number INTEGER PRIMARY KEY, first);
"""
# Without a declared type, SQLite cannot use the index on links, and grouping takes quadratic time.
_LINK = """
CREATE TABLE links (number INTEGER, first INTEGER);
INSERT INTO links SELECT number, first FROM (
    SELECT number, min(number) OVER (PARTITION BY mark) AS first FROM marks
) WHERE number != first;
INSERT INTO links SELECT first, number FROM links;
CREATE INDEX links_by_number ON links (number);
INSERT INTO copies SELECT DISTINCT number, number FROM links;
"""
_LOWEST = """(
    SELECT min(other.first) FROM links CROSS JOIN copies other ON other.number = links.first
    WHERE links.number = copies.number
)"""
# People skip what is marked as a duplicate, so the copy left unmarked is the one most likely to be read.
# The abstracts of one conference can share a DOI: two PMIDs are two articles, and two titles may be.
_CHOOSE = """
CREATE TABLE duplicates (number INTEGER PRIMARY KEY, kept);
INSERT INTO duplicates
SELECT own.number, kept FROM (
    SELECT number, first_value(number) OVER (PARTITION BY first ORDER BY tier, number) AS kept
    FROM copies JOIN verdicts USING (number)
) JOIN names own USING (number) JOIN names theirs ON theirs.number = kept
WHERE own.number != kept AND coalesce(own.pmid = theirs.pmid, own.title = theirs.title, TRUE);
"""


class SpooledRecord(NamedTuple):
    number: int
    """From 1, over all the files."""
    file: int
    line: int
    cells: list[str]
    """In the order of its file's columns."""
    repeated: bool = False
    """An earlier record is a copy of it."""


class Spool:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)

    def add(self, record: SpooledRecord) -> None:
        self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", (*record[:3], marshal.dumps(record.cells)))

    def name(self, number: int, marks: Iterable[bytes], pmid: str = "", title: str = "") -> None:
        """Say what a record's copies are known by."""
        self._db.execute("INSERT INTO names VALUES (?, ?, ?)", (number, pmid or None, title or None))
        self._db.executemany("INSERT INTO marks VALUES (?, ?)", [(mark, number) for mark in marks])

    def find_copies(self) -> None:
        """Group the records that share a mark, directly or through others. Call it once, after the last `add`."""
        self._db.executescript(_LINK)
        while self._db.execute(f"UPDATE copies SET first = {_LOWEST} WHERE first > {_LOWEST}").rowcount:
            pass

    def batches(self, times: int = 1) -> Iterator[list[SpooledRecord]]:
        """`times` the usual size, for that many workers."""
        batch, size = [], 0
        query = "SELECT records.*, first < number FROM records LEFT JOIN copies USING (number) ORDER BY number"
        for number, file, line, cells, repeated in self._db.execute(query):
            batch.append(SpooledRecord(number, file, line, marshal.loads(cells), bool(repeated)))
            if (size := size + len(cells)) > BATCH_BYTES * times or len(batch) == BATCH * times:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def add_verdicts(self, verdicts: Iterable[tuple[int, int, float | None, list[Cell]]]) -> None:
        """Each is a record's number, its decision's place in a sorted file, its score, and the cells that it gains."""
        rows = ((number, tier, score, marshal.dumps(cells)) for number, tier, score, cells in verdicts)
        self._db.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?)", rows)

    def move(self, tier: int, to: int) -> None:
        """Give the records of one tier another."""
        self._db.execute("UPDATE verdicts SET tier = ? WHERE tier = ?", (to, tier))

    def mark_duplicates(self) -> None:
        """Call it once, after the last `add_verdicts`."""
        self._db.executescript(_CHOOSE)

    def tally(self, numbers: range) -> Counter[tuple[int, bool]]:
        """How many of these records there are, by their tier and whether they are duplicates."""
        rows = self._db.execute(
            "SELECT tier, kept IS NOT NULL, count(*) FROM verdicts LEFT JOIN duplicates USING (number) "
            "WHERE number >= ? AND number < ? GROUP BY 1, 2",
            (numbers.start, numbers.stop),
        )
        return Counter({(tier, bool(duplicate)): n for tier, duplicate, n in rows})

    def duplicates(self) -> Iterator[tuple[int, int]]:
        """Each one's number, and that of the record that it duplicates."""
        return self._db.execute("SELECT number, kept FROM duplicates")

    def with_verdicts(self, sort: bool) -> Iterator[tuple[SpooledRecord, list[Cell], int | None]]:
        """Every record, its verdict's cells, and the number of the record that it duplicates."""
        order = "tier, score DESC, number" if sort else "number"
        if sort:  # The index spares SQLite from sorting the texts too.
            self._db.execute(f"CREATE INDEX sorted ON verdicts ({order})")
        for number, file, line, cells, gained, kept in self._db.execute(
            "SELECT records.*, verdicts.cells, kept FROM verdicts CROSS JOIN records USING (number) "
            f"LEFT JOIN duplicates USING (number) ORDER BY {order.replace('number', 'verdicts.number')}"
        ):
            yield SpooledRecord(number, file, line, marshal.loads(cells)), marshal.loads(gained), kept


@contextmanager
def spooling(in_memory: bool = False) -> Iterator[Spool]:
    """A database without a name is a private file that is unlinked at once, so even a kill leaves no text behind."""
    try:
        with closing(sqlite3.connect(":memory:" if in_memory else "")) as db:
            db.execute(f"PRAGMA temp_store={'MEMORY' if in_memory else 'DEFAULT'}")
            yield Spool(db)
    except sqlite3.OperationalError as error:
        remedy = "Free some space for temporary files, or point TMPDIR at a larger disk."
        raise UnavailableError(f"The records could not be written to a temporary file ({error}). {remedy}") from None
