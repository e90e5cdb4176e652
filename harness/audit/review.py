"""Reviewers, their answers, and what those settle. Nothing here depends on what the model said."""

import json
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from harness.audit.plan import SKIPPED, UNSURE
from harness.audit.store import Audit
from harness.core.errors import InputError, suggest

LAPSE = 30 * 60
"""Seconds after which a document left open in a browser may go to someone else."""
State = Literal["unread", "awaiting second reading", "disputed", "settled", "unsure", "skipped"]


@dataclass(frozen=True)
class Reviewer:
    name: str
    adjudicates: bool
    token: str


@dataclass(frozen=True)
class Judgement:
    number: int
    labels: tuple[str, ...]
    """One for each thing that the plan asks. An unsure or skipped answer has that word for each."""
    note: str

    @property
    def decided(self) -> bool:
        return not {UNSURE, SKIPPED} & set(self.labels)

    @property
    def skipped(self) -> bool:
        return SKIPPED in self.labels


@dataclass
class Review:
    """The answers that stand for one document."""

    needed: int
    readings: dict[str, Judgement] = field(default_factory=dict)
    """By reviewer, in the order in which they first answered."""
    rulings: dict[str, Judgement] = field(default_factory=dict)
    """By adjudicator."""

    @property
    def answers(self) -> dict[str, Judgement]:
        return self.readings | self.rulings

    def of(self, name: str) -> Judgement | None:
        """This person's answer, unless they have to give it again."""
        answer = self.answers.get(name)
        return None if name in self.rulings and answer and not answer.skipped and self._challenged else answer

    @property
    def consensus(self) -> str | None:
        """The label that every reader chose, if there is one."""
        labels = {answer.labels[0] for answer in self.readings.values()}
        return labels.pop() if len(labels) == 1 and not labels & {UNSURE, SKIPPED} else None

    @property
    def ruling(self) -> Judgement | None:
        """The latest. To skip a document is to put it off, not to rule on it."""
        given = (answer for answer in self.rulings.values() if not answer.skipped)
        return max(given, key=lambda answer: answer.number, default=None)

    @property
    def _challenged(self) -> bool:
        """Whether the readers have come to agree on a label, and an adjudicator has yet to weigh that."""
        if not self.rulings or not self.consensus:
            return False
        if (ruling := self.ruling) is None:
            return True
        return ruling.labels[0] != self.consensus and any(a.number > ruling.number for a in self.readings.values())

    @property
    def _deciding(self) -> list[Judgement]:
        return [ruling] if (ruling := self.ruling) else list(self.readings.values())

    @property
    def state(self) -> State:
        if len(self.readings) < self.needed:
            return "awaiting second reading" if self.readings else "unread"
        labels = {answer.labels[0] for answer in self._deciding}
        if len(labels - {UNSURE, SKIPPED}) > 1 or self._challenged:
            return "disputed"
        return "unsure" if UNSURE in labels else "skipped" if SKIPPED in labels else "settled"

    @property
    def label(self) -> str | None:
        return self._deciding[0].labels[0] if self.state == "settled" else None

    @property
    def needs_ruling(self) -> bool:
        return self.state == "disputed" or (self.state in ("unsure", "skipped") and not self.ruling)


def reviewers(audit: Audit) -> list[Reviewer]:
    rows = audit.db.execute("SELECT name, adjudicates, token FROM reviewers ORDER BY rowid")
    return [Reviewer(name, bool(adjudicates), token) for name, adjudicates, token in rows]


def enrol(audit: Audit, name: str, adjudicates: bool = False) -> Reviewer:
    """The reviewer of this name, who is added if there is none."""
    name = " ".join(name.split())
    if not name or not name.isprintable() or len(name) > 100:
        raise InputError(f"{name[:100]!r} cannot name a reviewer. Give up to 100 printable characters.")
    if adjudicates and audit.plan.mode == "rating":
        raise InputError("Ratings are averaged, not adjudicated. Name each rater with --reviewer.")
    for known in reviewers(audit):
        if known.name.casefold() == name.casefold():
            if known.adjudicates != adjudicates:
                option = "--adjudicator" if known.adjudicates else "--reviewer"
                remedy = f"Use {option} again, or give another name."
                raise InputError(f"'{known.name}' was named with {option}, and cannot have both roles. {remedy}")
            return known
    reviewer = Reviewer(name, adjudicates, secrets.token_urlsafe(24))
    audit.db.execute("INSERT INTO reviewers VALUES (?, ?, ?)", (name, adjudicates, reviewer.token))
    return reviewer


def named(audit: Audit, name: str) -> Reviewer:
    known = {reviewer.name.casefold(): reviewer for reviewer in reviewers(audit)}
    if (found := known.get(" ".join(name.split()).casefold())) is None:
        raise InputError(f"There is no reviewer '{name}'. {suggest(name, (one.name for one in known.values()))}")
    return found


def revoke(audit: Audit, name: str) -> None:
    """End a reviewer's link, and free the documents that were set aside for them. Their answers stay.

    The claims lapse and are not removed, so that a sheet which is already filled in can still be imported.
    """
    name = named(audit, name).name
    audit.db.execute("UPDATE reviewers SET token = ? WHERE name = ?", (secrets.token_urlsafe(24), name))
    audit.db.execute("UPDATE claims SET at = 0, sheet = 0 WHERE reviewer = ?", (name,))


def reviews(audit: Audit, only: int | None = None) -> dict[int, Review]:
    """By position, in order: every document, or `only` one."""
    wanted = "position = coalesce(?, position)"
    rows = audit.db.execute(f"SELECT position, twice FROM documents WHERE {wanted} ORDER BY position", (only,))
    found = {position: Review(1 + twice) for position, twice in rows}
    standing = audit.db.execute(
        "SELECT position, reviewer, adjudicates, number, labels, note FROM answers JOIN"
        f" (SELECT min(number) AS first, max(number) AS number FROM answers WHERE {wanted} GROUP BY position, reviewer)"
        " USING (number) JOIN reviewers ON name = reviewer WHERE labels IS NOT NULL ORDER BY first",
        (only,),
    )
    for position, name, adjudicates, number, labels, note in standing:
        review = found[position]
        (review.rulings if adjudicates else review.readings)[name] = Judgement(number, tuple(json.loads(labels)), note)
    return found


def queue(audit: Audit, reviewer: Reviewer, found: dict[int, Review]) -> list[int]:
    """What is open to a reviewer: what they hold, latest first; the rest in the sample's order; what they skipped.

    That order is kept because a look counts the first documents of the sample, not the first to be finished.
    """
    held: dict[int, float] = {}
    skipped: dict[int, float] = {}
    taken: Counter[int] = Counter()
    claims = "SELECT position, reviewer, at, sheet FROM claims JOIN reviewers ON name = reviewer WHERE adjudicates = ?"
    for position, name, at, sheet in audit.db.execute(claims, (reviewer.adjudicates,)):
        if answer := found[position].of(name):
            if answer.skipped and name == reviewer.name:
                skipped[position] = at
        elif sheet or time.time() - at < LAPSE:
            if name == reviewer.name:
                held[position] = at
            else:
                taken[position] += 1

    def is_open(position: int, review: Review) -> bool:
        others = 0 if position in held else taken[position]
        if reviewer.adjudicates:
            return review.needs_ruling and not others
        if reviewer.name in review.readings:
            return position in skipped and not review.ruling
        return audit.plan.mode == "rating" or position in held or len(review.readings) + others < review.needed

    waiting = (at for at, review in found.items() if is_open(at, review))
    return sorted(waiting, key=lambda at: (at in skipped, skipped.get(at, 0), -held.get(at, 0), at))


def claim(audit: Audit, reviewer: Reviewer, positions: Sequence[int], sheet: bool = False) -> None:
    now = time.time()
    audit.db.executemany(
        "INSERT INTO claims VALUES (?, ?, ?, ?) ON CONFLICT (position, reviewer)"
        " DO UPDATE SET at = excluded.at, sheet = max(sheet, excluded.sheet)",
        [(position, reviewer.name, now, sheet) for position in positions],
    )


def given_to(audit: Audit, reviewer: Reviewer) -> set[int]:
    return {row[0] for row in audit.db.execute("SELECT position FROM claims WHERE reviewer = ?", (reviewer.name,))}


def record(audit: Audit, reviewer: Reviewer, position: int, labels: Sequence[str] | None, note: str, via: str) -> None:
    """Append an answer. None takes the last one back."""
    audit.db.execute(
        "INSERT INTO answers (position, reviewer, labels, note, via) VALUES (?, ?, ?, ?, ?)",
        (position, reviewer.name, labels and json.dumps(list(labels)), note, via),
    )


def version(audit: Audit, reviewer: Reviewer, position: int) -> int:
    """How often the answers that this person is shown for a document have changed. An adjudicator is shown all."""
    rows = "SELECT count(*) FROM answers WHERE position = ? AND (reviewer = ? OR ?)"
    return int(audit.db.execute(rows, (position, reviewer.name, reviewer.adjudicates)).fetchone()[0])


def last_given(audit: Audit, reviewer: Reviewer, position: int) -> Judgement | None:
    """Even if it was taken back."""
    row = audit.db.execute(
        "SELECT number, labels, note FROM answers WHERE position = ? AND reviewer = ? AND labels IS NOT NULL"
        " ORDER BY number DESC",
        (position, reviewer.name),
    ).fetchone()
    return Judgement(row["number"], tuple(json.loads(row["labels"])), row["note"]) if row else None


def readings_shown(review: Review) -> list[str]:
    """For an adjudicator: what the readers said, without their names or their order."""
    return sorted(answer.labels[0] + (f": {answer.note}" if answer.note else "") for answer in review.readings.values())
