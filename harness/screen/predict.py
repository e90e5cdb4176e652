"""Applies fitted systems to unlabelled files: read everything, fit, judge in batches, write."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PrivateAttr

from harness.card.load import loaded
from harness.card.model import Card
from harness.core.errors import InputError, count
from harness.core.items import Item
from harness.core.progress import Progress
from harness.core.result import Shown
from harness.core.sheets import Cell
from harness.core.version import __version__
from harness.data.dataset import Dataset
from harness.data.file import ReadOptions
from harness.data.frame import Frame, is_frame
from harness.runner.cost import CostEstimate
from harness.runner.fitted import estimate_cost, fitted_systems, labelled_data
from harness.runner.options import Options
from harness.screen import output
from harness.screen.answers import AnswerLayout, study_name
from harness.screen.evidence import MIN_RECALL, chosen, plan_evidence
from harness.screen.intake import Files, InputColumns, Intake, Renames, paths_of
from harness.screen.output import Layout, Prisma, as_frame
from harness.screen.spool import Spool, SpooledRecord, spooling
from harness.screen.triage import (
    ACCEPT,
    DECISIONS,
    EXCLUDE,
    INCLUDE,
    REVIEW,
    UNLIKELY,
    UNREADABLE,
    Verdict,
    decide,
    not_excluded,
    remarks,
)
from harness.screen.watch import Applied, Watched
from harness.web.figures import check_figure, summary_path, write_figures

if TYPE_CHECKING:
    from rich.console import RenderableType

MOST_LISTED = 20
"""Unreadable files that are named in the warnings. The output names them all."""
FORMAT = 1
_MEANINGS = {
    INCLUDE: "flagged: read these",
    ACCEPT: "answered",
    REVIEW: "left to a person",
    UNLIKELY: "not flagged, but not shown to be safe to skip",
    EXCLUDE: "not flagged, and may be skipped",
}


class Screening(Shown):
    format: int = FORMAT
    card: str
    out: Path | None
    figures: list[Path] = []
    n: int
    decisions: dict[str, int]
    review: dict[str, int]
    """The records that are left to a person, by cause."""
    unlikely: dict[str, int] = {}
    """The records that are not flagged and yet not excluded, by cause."""
    duplicates: int
    prisma: Prisma | None = None
    """In a binary task. Unlike `decisions`, it counts no duplicate as screened, left unread or included."""
    methods: str | None = None
    missing: dict[str, int]
    """Records that have some text, by the main column, such as the abstract, that they lack."""
    systems: dict[str, Applied]
    complete: bool
    """False if a server gave no answer for some records. They are left to a person; running again asks for them."""
    spent: float = 0
    warnings: list[str] = []
    _table: Any = PrivateAttr(None)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each record. If the records came in a DataFrame, it has that one's index."""
        if self._table is None:
            raise InputError(f"The records are in {self.out}. To get them as a DataFrame, give `predict` no `out`.")
        return self._table.copy()

    def view(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        from harness.core.tables import table

        rows = []
        for name, n in self.decisions.items():
            causes = {REVIEW: self.review, UNLIKELY: self.unlikely}.get(name, {})
            why = "; ".join(f"{cause} ({number:,})" for cause, number in causes.items())
            rows.append([name, f"{n:,}", f"{_MEANINGS[name]}: {why}" if why else _MEANINGS[name]])
        counted = [f"{count(self.duplicates, 'duplicate')} marked"]
        counted += [f"{count(n, 'record')} with no {column}" for column, n in self.missing.items()]
        flow = []
        if own := self.prisma:
            flow.append(
                f"For PRISMA: {own.found:,} found, {count(own.duplicates, 'duplicate')}, {own.screened:,} to screen "
                f"({own.included:,} flagged), {own.left_unread:,} excluded unread."
            )
        return Group(
            Text(f"{self.card}: {count(self.n, 'record')}, judged by {' and '.join(self.systems)}\n", "bold"),
            table(["decision", "records", ""], rows),
            Text(f"\n{'; '.join(counted)}."),
            *map(Text, flow),
            *(Text(system.recall.statement) for system in self.systems.values() if system.recall),
            *(Text(f"- {warning}") for warning in self.warnings),
            *([Text(f"\nFor your methods: {self.methods}")] if self.methods else []),
        )


def predict(
    card: Card | str | Path | Mapping[str, Any],
    files: Files | Any,
    *,
    out: str | Path | None = None,
    figure: str | Path | None = None,
    systems: str | Sequence[str] = (),
    model: str | None = None,
    sort: bool = False,
    columns: Renames | None = None,
    min_recall: float = MIN_RECALL,
    read_options: ReadOptions | None = None,
    options: Options | None = None,
    **settings: Any,
) -> Screening:
    """Judge every record in some files or folders, and write them to `out` in the format that its suffix names.

    `files` may be a DataFrame. With that, or without `out`, the result's `to_pandas` gives the judged records.
    With several questions, `figure` names an SVG file for the traffic lights, and their summary is written beside it.
    The systems are fitted first if they must be. With several, a record on which they disagree is left to a person.
    `sort` puts the records to read first, by falling score. `columns` gives the files' own column, or columns, for any
    that the card reads. A record is excluded only where the 95% lower bound on recall reaches `min_recall`, or the
    card gives the threshold as a number. `read_options` gives the files' sheet, encoding or delimiter. Other keywords,
    such as `budget` and `quiet`, are the fields of Options.

    Raises InputError for a mistake, and writes nothing. If a server fails, the result's `complete` is false.
    """
    options, card = replace(options or Options(), **settings), loaded(card, model)
    frame, out = files if is_frame(files) else None, None if out is None else Path(out)
    paths = paths_of(files) if frame is None else []
    if out:
        output.check_output(out, paths, card.files)
    before, names, progress = options.ledger.spent, chosen(card, systems), Progress(options.quiet)
    data = labelled_data(card, names, options)
    added = _layout(card, names, data)
    if figure:
        check_figure(figure := Path(figure), data.task)
        for path in (figure, summary_path(figure)):
            output.check_place(path, paths, card.files)
    if out and out.suffix.lower() == ".ris" and isinstance(added, AnswerLayout) and added.in_rows:
        raise InputError.at(out, None, "cannot hold answers that come in rows. Write .xlsx, .csv or .jsonl.")
    with spooling(in_memory=frame is not None) as spool:
        intake = _read(spool, card, names, data, added, files, columns, read_options)
        evidence = plan_evidence(card, data, names, min_recall, chain.from_iterable(intake.items()))
        job = _Job(
            added, spool, intake, isinstance(added, Layout) and data.task.binary and not added.texts, card.dataset.id
        )
        if out:
            output.check_size(out, intake.n, job.columns)
        for notice in evidence.notices:
            progress.note(notice)
        new, testing = intake.items(), evidence.testing
        with fitted_systems(card, evidence.data, names, progress, options, testing=testing, new=new) as fitted:
            # Only now is it known which columns a sweep's winner reads.
            intake.input_columns = input_columns = InputColumns.of(
                data, {n: own for one in fitted for n, own in one.inputs.items()}
            )
            watched = [Watched(one, evidence, lambda item: not input_columns.lacking(item.fields)) for one in fitted]
            job.judge(watched, progress, sum(len(one.inputs) for one in fitted), fitted[0].slots)
            applied = {one.name: one.applied() for one in watched}
            warnings = [f"{one.name}: {warning}" for one in watched for warning in one.warnings(card.restricted)]
        spool.mark_duplicates()
        tally = spool.tally(range(intake.n + 1))
        prisma = (
            _prisma(tally - sum((spool.tally(own) for _, own in intake.repeats), Counter())) if job.binary else None
        )
        by = ", ".join(f"{card.name}/{name}@{one.hash[:12]}" for name, one in applied.items())
        if out:
            output.check_size(out, job.n_rows, job.columns)
            output.WRITERS[out.suffix.lower()](out, job.columns, job.rows(sort, by))
        table = None if out and paths else as_frame(job.columns, job.rows(sort, by), frame, job.binary)
        figures = []
        if figure and isinstance(added, AnswerLayout):
            studies = added.studies((str(row[output.PLACE]), row) for row in job.rows(sort, by))
            figures = write_figures(Path(figure), data.task, studies, f"Judged by a model: {' and '.join(applied)}.")
    possible = (INCLUDE, REVIEW, UNLIKELY, EXCLUDE) if job.binary else (ACCEPT, REVIEW)
    screening = Screening(
        card=card.name,
        out=out,
        figures=figures,
        n=intake.n,
        decisions={decision: job.causes[decision].total() for decision in possible},
        review=dict(job.causes[REVIEW].most_common()),
        unlikely=dict(job.causes[UNLIKELY].most_common()),
        duplicates=sum(n for (_, duplicate), n in tally.items() if duplicate),
        prisma=prisma,
        methods=prisma and _methods(prisma, by, applied),
        missing=job.missing,
        systems=applied,
        complete=not any(one.failure for one in watched),
        spent=options.ledger.spent - before,
        warnings=[*job.notices(), *warnings],
    )
    screening._table = table
    return screening


def _layout(card: Card, names: Sequence[str], data: Dataset) -> Layout | AnswerLayout:
    if not data.task.several:
        return Layout.of(card, names)
    passages, checklist = any(one.passages for one in card.systems[names[0]].candidates), card.dataset.checklist
    return AnswerLayout(data.task, passages, bool(checklist and checklist.criteria.keys() == data.task.named.keys()))


def _prisma(tally: Counter[tuple[int, bool]]) -> Prisma:
    once = Counter({DECISIONS[tier]: n for (tier, duplicate), n in tally.items() if not duplicate})
    return Prisma(
        found=tally.total(),
        duplicates=tally.total() - once.total(),
        screened=once.total() - once[EXCLUDE],
        left_unread=once[EXCLUDE],
        included=once[INCLUDE],
    )


def _methods(prisma: Prisma, by: str, applied: Mapping[str, Applied]) -> str:
    recalls = [one.recall.statement for one in applied.values() if one.recall and prisma.left_unread]
    judged = (
        f"They were classified with clinical-harness {__version__} ({by}), which excluded {prisma.left_unread:,} and "
        f"left {prisma.screened:,} to be screened by hand, of which it flagged {prisma.included:,}."
    )
    return " ".join([prisma.opening, judged, *recalls])


def estimate(
    card: Card,
    files: Files,
    systems: Sequence[str],
    columns: Renames | None,
    min_recall: float,
    read_options: ReadOptions,
    options: Options,
) -> CostEstimate:
    """What `predict` would ask for and cost, beyond what is cached. No model is asked or trained."""
    names = chosen(card, systems)
    data = labelled_data(card, names, options)
    added = _layout(card, names, data)
    with spooling() as spool:
        intake = _read(spool, card, names, data, added, files, columns, read_options)
        evidence = plan_evidence(card, data, names, min_recall, chain.from_iterable(intake.items()))
        expected = estimate_cost(card, evidence.data, names, options, testing=evidence.testing, new=intake.items())
    return expected.model_copy(update={"n": intake.n, "notices": [*evidence.notices, *expected.notices]})


@dataclass
class _Job:
    layout: Layout | AnswerLayout
    spool: Spool
    intake: Intake
    binary: bool
    id_column: str | None
    n_rows: int = 0
    """Of the file. Answers that come in rows give a record several."""
    causes: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The records of each decision, by cause."""
    missing: Counter[str] = field(default_factory=Counter)
    unreadable: list[str] = field(default_factory=list)
    longest: Counter[str] = field(default_factory=Counter)
    """The length of the longest cell in each column that is added."""
    barred: str = ""
    """Why the records that were to be excluded are not."""

    @property
    def columns(self) -> output.ColumnWidths:
        """What a reader needs first comes before the inputs' own columns."""
        added = self.layout.written if isinstance(self.layout, AnswerLayout) else self.layout.judged
        first = {name: self.longest[name] for name in (*added, output.DUPLICATE_OF, output.NUMBER)}
        first["reason"] += len(not_excluded(self.barred)) + len("; ") if self.barred else 0
        return first | self.intake.longest | dict.fromkeys([output.PLACE, output.BY], 0)

    def judge(self, watched: Sequence[Watched], progress: Progress, passes: int, slots: int) -> None:
        progress.start(f"Screening, {passes} passes" if passes > 1 else "Screening", self.intake.n * passes)
        try:
            for batch in self.intake.batches(slots):
                readable = [(record, item) for record, item in batch if isinstance(item, Item)]
                verdicts = [(record, verdict) for record, verdict in batch if isinstance(verdict, Verdict)]
                progress.advance(len(verdicts) * passes)
                verdicts += self._verdicts(readable, watched) if readable else []
                self.spool.add_verdicts(self._counted(record, verdict) for record, verdict in verdicts)
        finally:
            progress.stop()
        self.barred = next((one.bar_on_all for one in watched if one.bar_on_all), "")
        if self.barred and (excluded := self.causes.pop(EXCLUDE, None)):
            self.causes[UNLIKELY][self.barred] = excluded.total()
            self.spool.move(DECISIONS.index(EXCLUDE), DECISIONS.index(UNLIKELY))

    def _verdicts(
        self, batch: list[tuple[SpooledRecord, Item]], watched: Sequence[Watched]
    ) -> list[tuple[SpooledRecord, Verdict]]:
        items = [item for _, item in batch]
        lacking = [self.intake.lacking(record, item.fields) for record, item in batch]
        self.missing.update(filter(None, lacking))
        comparable = [not record.repeated and not column for (record, _), column in zip(batch, lacking, strict=True)]
        judged = [one.judge(items, comparable) for one in watched]
        verdicts = []
        for (record, _), column, *own in zip(batch, lacking, *judged, strict=True):
            answers = {one.name: judgement for one, judgement in zip(watched, own, strict=True)}
            bars = {one.name: one.bar(answers[one.name]) for one in watched}
            verdicts.append((record, decide(answers, bars, column, self.binary)))
        return verdicts

    def _counted(self, record: SpooledRecord, verdict: Verdict) -> tuple[int, int, float | None, list[Cell]]:
        if isinstance(self.layout, AnswerLayout):
            study = study_name(self.intake.cells(record), self.id_column, record.number)
            verdict, cells = self.layout.cells(verdict, study, self.intake.fields(record))
        else:
            cells = self.layout.cells(verdict)
        for row in self._spread(dict(zip(self.layout.judged, cells, strict=True))):
            self.n_rows += 1
            for name, cell in row.items():
                if isinstance(cell, str) and len(cell) > self.longest[name]:
                    self.longest[name] = len(cell)
        self.causes[verdict.decision][verdict.cause] += 1
        if verdict.cause == UNREADABLE and len(self.unreadable) < MOST_LISTED:
            self.unreadable.append(f"{self.intake.place(record).rpartition(':')[0]}: {verdict.reason}")
        return record.number, DECISIONS.index(verdict.decision), verdict.first.score, cells

    def _spread(self, row: dict[str, Cell]) -> Iterable[dict[str, Cell]]:
        return self.layout.spread(row) if isinstance(self.layout, AnswerLayout) else [row]

    def rows(self, sort: bool, by: str) -> Iterator[dict[str, Cell]]:
        names = [*self.layout.judged, *output.ABOUT]
        reason = names.index("reason")
        for record, judged, kept in self.spool.with_verdicts(sort):
            if self.barred and judged[0] == EXCLUDE:
                judged[0], judged[reason] = UNLIKELY, remarks(not_excluded(self.barred), str(judged[reason]))
            ours = zip(names, [*judged, kept, record.number, self.intake.place(record), by], strict=True)
            for row in self._spread(dict(ours)):
                yield row | self.intake.cells(record)  # In RIS, the decision is then the first note.

    def notices(self) -> list[str]:
        more = self.causes[REVIEW][UNREADABLE] - len(self.unreadable)
        rest = [f"And {count(more, 'more file')} that cannot be read; the output lists them."] if more else []
        if self.binary:
            repeats = (name for name, _ in self.intake.repeats)
            rest += [f"{name} has the same records as an earlier file, so PRISMA's counts omit it." for name in repeats]
        return list(dict.fromkeys([*self.intake.notices, *self.unreadable, *rest]))


def _read(
    spool: Spool,
    card: Card,
    names: Sequence[str],
    data: Dataset,
    added: Layout | AnswerLayout,
    files: Files,
    columns: Renames | None,
    read_options: ReadOptions | None,
) -> Intake:
    inputs = {
        name: list(dict.fromkeys(c for one in card.systems[name].candidates for c in one.input or card.dataset.text))
        for name in card.with_upstream(*names)
    }
    ours = [*added.judged, *(added.written if isinstance(added, AnswerLayout) else ["label"]), *output.ABOUT]
    intake = Intake(spool, InputColumns.of(data, inputs), ours, columns)
    given = [Frame.of(files).records(keep_blank=True)] if is_frame(files) else paths_of(files)
    intake.read(given, read_options or ReadOptions())
    return intake
