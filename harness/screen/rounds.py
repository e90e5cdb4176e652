"""One round of screening: read the sheet and any new exports, order what is left, test whether reading may stop."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.card.load import loaded
from harness.card.model import Card
from harness.core.errors import InputError, count, some
from harness.core.files import digest, file_digest
from harness.core.labels import POSITIVE
from harness.core.progress import Progress
from harness.core.result import Shown
from harness.core.sheets import Cell
from harness.core.version import __version__
from harness.data.file import ReadOptions
from harness.data.table import FILE, READ_ERROR
from harness.runner.fitted import fitted_systems, labelled_data
from harness.runner.options import Options
from harness.screen import output, sheet
from harness.screen.evidence import Evidence, chosen
from harness.screen.intake import Files, InputColumns, Intake, Renames, is_blank, paths_of
from harness.screen.output import Prisma
from harness.screen.ranking import Ranker
from harness.screen.sheet import ABSTRACT, TITLE, Record, Round
from harness.screen.spool import BATCH, SpooledRecord, spooling
from harness.screen.stopping import BLANK, EXCLUDED, INCLUDED, Entry, next_order, reading_of
from harness.screen.triage import Judgement
from harness.screen.watch import Watched

if TYPE_CHECKING:
    from rich.console import RenderableType

FORMAT = 1
RECALL = CONFIDENCE = 0.95
MOST_CHANGES = 10
"""More changed decisions than this in one round are more likely a slip, such as sorting one column, than meant."""
_ARTICLE = InputColumns([TITLE, ABSTRACT], {"screen": [TITLE, ABSTRACT]}, [TITLE, ABSTRACT], [])


class ScreeningRound(Shown):
    format: int = FORMAT
    out: Path
    round: int
    stop: bool
    """True once reading may end."""
    statement: str
    more: int
    """How many more must be read, if none of them is included."""
    pending: int
    """Those of them that the test is waiting for: rows that were skipped, marked `maybe` or left to a person."""
    p_value: float | None
    """Of the hypothesis that recall is below the target. None while any are pending."""
    recall: float
    confidence: float
    prisma: Prisma
    methods: str
    complete: bool = True
    """False if a server gave no answer for some records."""
    spent: float = 0
    warnings: list[str] = []

    def view(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        return Group(
            Text(f"Round {self.round}. {self.statement}", "bold"),
            Text(f"\n{self.prisma}"),
            *([Text(f"\nFor your methods: {self.methods}")] if self.stop else []),
            *(Text(f"- {warning}") for warning in self.warnings),
        )


def screen(
    files: Files,
    *,
    out: str | Path | None = None,
    recall: float | None = None,
    confidence: float | None = None,
    card: Card | str | Path | None = None,
    system: str | None = None,
    model: str | None = None,
    accept_changes: bool = False,
    columns: Renames | None = None,
    read_options: ReadOptions | None = None,
    options: Options | None = None,
    **settings: Any,
) -> ScreeningRound:
    """Write the records of some exports and earlier sheets to `out`, in reading order, with every decision so far.

    `out` is by default the sheet among `files`. If it exists, it is read too. `recall` and `confidence` are by default
    the last round's, or 0.95. With a `card`, its system's scores help to order the records, in later rounds too. The
    other arguments are as in `predict`. Raises InputError for a mistake, and then changes nothing.
    """
    options, paths, notices = replace(options or Options(), **settings), paths_of(files), list[str]()
    if card is None and (model or system):
        remedy = "`harness init EXPORT --criteria FILE` writes one."
        raise InputError(f"A model needs your criteria. Name their card with --card. {remedy}")
    card, before = loaded(card, model) if card else None, options.ledger.spent
    for name, share in {"recall": recall, "confidence": confidence}.items():
        if share is not None and not 0.5 < share <= 1:
            raise InputError(f"--{name} must be above 0.5 and at most 1, such as 0.95. It cannot be {share:g}.")
    target = Path(out or paths[0])
    was = file_digest(target) if target.is_file() else None
    opened = {path.resolve(): path for path in (target, *paths)}.values()
    sheets = {path: copies for path in opened if (copies := sheet.read_sheet(path))}
    exports = [path for path in opened if path not in sheets and path.resolve() in map(Path.resolve, paths)]
    _check_target(target, out is not None, list(sheets), exports, card)
    last, records = sheet.merged(sheets, notices) if sheets else (None, [])
    if not sheets and (folder := sheet.backups(target)).exists():
        notices.append(f"This is a new sheet. Any decisions from an earlier sheet of the same name are in {folder}.")
    notices += _changes(records, accept_changes)
    if exports:
        records += _new_records(exports, records, columns, read_options, notices)

    articles, progress = [record for record in records if not record.duplicate_of], Progress(options.quiet)
    entries = _entries(articles, records, notices)
    complete = not card or _score(card, system, articles, entries, progress, options, notices)
    ranker = Ranker([(one.cells[TITLE], one.cells[ABSTRACT]) for one in articles], [one.score for one in articles])
    entries.sort(key=lambda entry: articles[entry.index].place or len(records) + 1)
    order = next_order(entries, partial(ranker.order, [int(one.source, 16) for one in articles]))
    for place, entry in enumerate(order, 1):
        articles[entry.index].place, articles[entry.index].turn = place, entry.turn
    this = Round(
        review=last.review if last else digest([one.source for one in records])[:8],
        number=last.number + 1 if last else 1,
        stamp=digest([(one.source, one.place, one.turn, one.story) for one in records])[:8],
        records=len(records),
        recall=recall or (last.recall if last else RECALL),
        confidence=confidence or (last.confidence if last else CONFIDENCE),
    )
    result = _result(target, this, order, articles)
    sheet.write_sheet(target, this, list(_rows(this, order, articles, records)), was)
    return result.model_copy(update={"complete": complete, "spent": options.ledger.spent - before, "warnings": notices})


def _check_target(target: Path, named: bool, sheets: list[Path], exports: list[Path], card: Card | None) -> None:
    is_sheet = target.resolve() in map(Path.resolve, sheets)
    if not named and not is_sheet:
        raise InputError("Name the sheet to write, as in --out review.xlsx.")
    if target.suffix.lower() not in sheet.WRITTEN:
        raise InputError.at(target, None, f"cannot be written. Give --out a name that ends in {some(sheet.WRITTEN)}.")
    if target.exists() and not is_sheet:
        message = f"has no column {sheet.KEY}, so it is not a sheet to carry on from. Give --out another name."
        raise InputError.at(target, None, message)
    output.check_output(target, exports, card.files if card else ())


def _changes(records: Sequence[Record], accepted: bool) -> list[str]:
    changed = [one for one in records if one.history.endswith((INCLUDED, EXCLUDED)) and one.story != one.history]
    said = f"{count(len(changed), 'decision')} changed since the last round"
    said += f" ({output.NUMBER} {some((one.number for one in changed), MOST_CHANGES)})."
    if len(changed) > MOST_CHANGES and not accepted:
        slip = f"If {sheet.DECISION} was sorted by itself, cleared or pasted over, undo that."
        raise InputError(f"{said} {slip} If you meant them, add --accept-changes.")
    return [f"{said} The column {sheet.HISTORY} has what they were."] if changed else []


def _new_records(
    exports: list[Path], known: list[Record], columns: Renames | None, how: ReadOptions | None, notices: list[str]
) -> list[Record]:
    """Those that are not in the sheet yet. A known record stays what it was, a duplicate or not."""
    ours = [name for name in (*sheet.FIRST, *sheet.LAST) if name not in sheet.TYPED]
    new = dict[int, Record]()
    with spooling() as spool:
        intake = Intake(spool, _ARTICLE, [*ours, *(columns or ())], columns)
        for record in known:
            intake.add_known(record.cells)
        intake.read(exports, how or ReadOptions())
        found = (_as_record(intake, one) for batch in spool.batches() for one in batch)
        for record in _not_yet_added(found, known, notices):
            new[record.number], record.number = record, len(known) + len(new) + 1
        # The copy to read is the one that already has a place, or else one with an abstract.
        tiers = {one.number: 3 if one.duplicate_of else 0 for one in known}
        tiers |= {number: 2 if is_blank(one.cells[ABSTRACT]) else 1 for number, one in new.items()}
        spool.add_verdicts((number, tier, None, []) for number, tier in tiers.items())
        spool.mark_duplicates()
        for number, kept in spool.duplicates():
            if number in new:
                new[number].duplicate_of = new[kept].number if kept in new else kept
    sheet.check_decisions(list(new.values()))
    notices += intake.notices
    if known and any(not record.duplicate_of for record in new.values()):
        added = count(len(new), "record")
        notices.append(f"Added {added}. What you have read says nothing about them, so the test starts again here.")
    return list(new.values())


def _as_record(intake: Intake, found: SpooledRecord) -> Record:
    """Its source is the same whatever its file is called, and however the columns are named or ordered."""
    place, cells = intake.place(found), {sheet.our_name(name): cell for name, cell in intake.cells(found).items()}
    # Two files that cannot be read differ only in their names.
    is_named = FILE in cells and place.endswith(f"{cells[FILE]}:{found.line}") and not cells.get(READ_ERROR)
    values = sorted(set(found.cells) - {"", cells[FILE] if is_named else ""})
    source = hashlib.sha256("\0".join(values).encode()).hexdigest()[:14]
    return Record(found.number, cells | intake.fields(found) | {output.PLACE: place}, place, source)


def _not_yet_added(found: Iterable[Record], known: Sequence[Record], notices: list[str]) -> Iterator[Record]:
    """Without the records of an export that comes again: by its name, or under another, whole, in part or extended.

    Exports that only overlap are different searches. PRISMA counts what they share in both, and once as a duplicate.
    """
    exports, holders = defaultdict[str, Counter[str]](Counter), defaultdict[str, set[str]](set)

    def add(record: Record) -> Record:
        exports[record.export][record.source] += 1
        holders[record.source].add(record.export)
        return record

    earlier = {add(record).export for record in known}
    for path, rows in groupby(found, lambda record: record.found_at.rpartition(":")[0]):
        records, name = list(rows), digest(Path(path).name)[:6]
        own = Counter(record.source for record in records)
        again = {export for source in own for export in holders[source]}
        if not own.keys() <= {source for export in again for source in exports[export]}:
            again = {one for one in again if exports[one] <= own or (one in earlier and one.startswith(name))}
        added = Counter(source for export in again for source in exports[export].elements())
        if repeated := (own & added).total():
            notices.append(f"{path}: {count(repeated, 'record')} had been added before, and will not count twice.")
        export = f"{name}{len(exports)}"
        for record in records:
            added[record.source] -= 1
            if added[record.source] < 0:
                record.export = export
                yield add(record)


def _entries(articles: Sequence[Record], records: Sequence[Record], notices: list[str]) -> list[Entry]:
    """Including a duplicate includes its article. Excluding one may mean no more than that it is a duplicate."""
    wanted = {one.duplicate_of for one in records if one.decision == INCLUDED}
    if mixed := [one.number for one in articles if one.number in wanted and one.decision == EXCLUDED]:
        notices.append(f"A record counts as included if its duplicate is: {output.NUMBER} {some(mixed)}.")
    return [
        Entry(at, INCLUDED if one.number in wanted else one.decision, one.turn, _ARTICLE.is_empty(one.cells))
        for at, one in enumerate(articles)
    ]


def _score(
    card: Card,
    system: str | None,
    articles: Sequence[Record],
    entries: Sequence[Entry],
    progress: Progress,
    options: Options,
    notices: list[str],
) -> bool:
    """Score the unread records, and leave to a person those that the model is unsure of. False if requests failed."""
    names = chosen(card, system or ())
    data, inputs = labelled_data(card, names, options), {one: card.inputs[one] for one in card.with_upstream(*names)}
    read = InputColumns.of(data, inputs)
    if not data.task.binary or card.systems[names[0]].output_type != "label":
        raise InputError(f"--card: {names[0]} must answer yes or no, with yes for a record to include.")
    if others := [name for name in read.visible if name.casefold() not in (TITLE, ABSTRACT)]:
        raise InputError(f"--card: screening reads titles and abstracts, but this card reads {some(others)}.")
    items = [
        read.item(entry.index + 1, {name: articles[entry.index].cells[name.casefold()] for name in read.visible})
        for entry in entries
        if entry.decision == BLANK and not entry.required
    ]
    batches = [items[at : at + BATCH] for at in range(0, len(items), BATCH)]
    with fitted_systems(card, data, names, progress, options, testing=False, new=batches) as (fitted,):
        watched = Watched(fitted, Evidence(data, min_recall=1), lambda item: True)
        progress.start("Scoring", len(items))
        try:
            answers = [answer for batch in batches for answer in watched.judge(batch, [False] * len(batch))]
        finally:
            progress.stop()
        by = f"{card.name}/{fitted.name}@{watched.applied().hash[:12]}"
    for item, answer in zip(items, answers, strict=True):
        at = int(item.id) - 1
        articles[at].score, articles[at].cells[output.BY], entries[at].required = _merit(answer), by, answer.unsure
    notices += [f"{fitted.name}: {warning}" for warning in watched.warnings(card.restricted)]
    return not watched.failure


def _merit(answer: Judgement) -> float | None:
    if answer.doubt:
        return None
    return float(answer.label == POSITIVE) if answer.score is None else float(answer.score)


def _result(out: Path, round_: Round, order: Sequence[Entry], articles: Sequence[Record]) -> ScreeningRound:
    reading, pending = reading_of(order), sum(entry.fixed and entry.undecided for entry in order)
    more = pending + reading.more(round_.recall, round_.confidence)
    screened, unread = sum(one.decision in (INCLUDED, EXCLUDED) for one in order), sum(one.undecided for one in order)
    included = sum(reading.included)
    prisma = Prisma(
        found=round_.records,
        duplicates=round_.records - screened - unread,
        screened=screened,
        left_unread=unread,
        included=included,
    )
    goal = f"{round_.recall * 100:g}% of the relevant records, with {round_.confidence * 100:g}% confidence"
    p_value = None if pending else reading.p_value(round_.recall)
    if not unread:
        statement, ending = "You may stop: every record has been read.", "Every record was read."
    elif not more:
        statement = f"You may stop: you have found at least {goal}."
        ending = (
            "Screening stopped when the hypergeometric test of Callaghan and Müller-Hansen (2020) showed that it had "
            f"found at least {goal} (p = {p_value:.2g}, against a level of "
            f"{reading.level(round_.confidence):.2g}). That left {count(unread, 'record')} unread."
        )
    else:
        first = f" Start with the {count(pending, 'row')} marked 'needs a decision'." if pending else ""
        needed = f"about {more:,}" if more < unread else "all"
        statement = (
            f"Keep reading from the top. The aim is to find {goal}. "
            f"If you include no more, you will need to read {needed} of the {unread:,} left.{first}"
        )
        ending = "Screening is not finished."
    models = sorted({one.cells.get(output.BY) or "a model" for one in articles if one.score is not None})
    methods = (
        f"{prisma.opening} Titles and abstracts were screened in an order set by clinical-harness {__version__}, "
        f"which refits a linear support vector machine to the decisions after each round"
        f"{f', and used the scores of {some(models)}' if models else ''}. Of {count(screened, 'record')} screened, "
        f"{included:,} {'was' if included == 1 else 'were'} included. {ending}"
    )
    return ScreeningRound(
        out=out,
        round=round_.number,
        stop=not more,
        statement=statement,
        more=more,
        pending=pending,
        p_value=p_value,
        recall=round_.recall,
        confidence=round_.confidence,
        prisma=prisma,
        methods=methods,
    )


def _rows(
    round_: Round, order: Sequence[Entry], articles: Sequence[Record], records: Sequence[Record]
) -> Iterator[dict[str, Cell]]:
    """What is left to read comes first, and duplicates last."""
    left = [(articles[one.index], "needs a decision" if one.fixed else "to read") for one in order if one.undecided]
    read = [(articles[one.index], "read") for one in order if not one.undecided]
    for record, status in (*left, *read, *((one, "duplicate") for one in records if one.duplicate_of)):
        yield record.cells | {
            sheet.STATUS: status,
            sheet.ORDER: record.place or None,
            sheet.SCORE: record.score,
            sheet.HISTORY: ", ".join(sheet.WORDS[one][0] or "blank" for one in record.story[:-1]),
            output.DUPLICATE_OF: record.duplicate_of or None,
            output.NUMBER: record.number,
            sheet.KEY: sheet.key_of(record, round_),
        }
