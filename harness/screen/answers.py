"""The answers to several questions in `predict`'s spreadsheet, and that spreadsheet read back for a figure."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.card.model import Card
from harness.core.errors import InputError, UnreadableError, some
from harness.core.findings import Finding, finding
from harness.core.labels import NEGATIVE, POSITIVE, Question, Task, Value, label_key
from harness.core.questions import Number, Rows
from harness.core.sheets import Cell, unguarded
from harness.data.checklists import UNDETERMINED
from harness.data.dataset import without_labels
from harness.data.readers import open_records
from harness.data.table import FILE, READ_ERROR
from harness.screen.output import ABOUT, DUPLICATE_OF, NUMBER
from harness.screen.triage import ACCEPT, REVIEW, Verdict, remarks
from harness.systems.llm.forms import implied_verdict
from harness.web.figures import Study, check_figure, domains, write_figures

STUDY, TO_CHECK = "study", "to_check"
_FIRST = ("decision", STUDY, TO_CHECK, "reason")
_VERDICT = "all_criteria_met"
_VERDICTS = {POSITIVE: "yes", NEGATIVE: "no", None: "cannot be determined"}
_ARTICLES = ("pdf", "docx", "txt", "md", "xml", "nxml")
_EXACT_DIGITS = 15  # Of a spreadsheet's numbers.


@dataclass(frozen=True)
class AnswerLayout:
    task: Task
    passages: bool = False
    """The first system reads passages, which are then written too."""
    criteria: bool = False
    """The questions are all of a checklist's criteria, so their answers imply a verdict."""

    @cached_property
    def _names(self) -> dict[str, str]:
        """Each question's column. It has the question's own name, unless another column has that."""
        parts = (f"{name}_{part}" for name in self.task.named for part in ("quote", "rationale", "passages"))
        taken = set(map(label_key, (*_FIRST, _VERDICT, *ABOUT, *parts)))
        return {name: f"answer_{name}" if label_key(name) in taken else name for name in self.task.named}

    @cached_property
    def in_rows(self) -> dict[str, dict[str, Question]]:
        """By the column of each question that is answered in rows, the columns that take its place."""
        rows = {self._names[one.name]: one for one in self.task.questions if isinstance(one, Rows)}
        return {name: {f"{name}/{part.name}": part for part in one.columns} for name, one in rows.items()}

    @cached_property
    def judged(self) -> list[str]:
        """The columns that `cells` fills."""
        parts = ["", "_quote", "_rationale", *(["_passages"] if self.passages else [])]
        answers = (name + part for name in self._names.values() for part in parts)
        return [*_FIRST, *([_VERDICT] if self.criteria else []), *answers]

    @property
    def written(self) -> list[str]:
        """Those of the file."""
        return [part for name in self.judged for part in self.in_rows.get(name, [name])]

    def cells(self, verdict: Verdict, study: str, fields: Mapping[str, str]) -> tuple[Verdict, list[Cell]]:
        """One answer in doubt sends the record to a person. Its answers stay, and `to_check` names those in doubt."""
        cells: list[Cell] = []
        doubts: dict[str, Finding] = {}
        outputs, ratings = verdict.first.outputs, {}
        for name, question in self.task.named.items():
            found = self._finding(question, verdict) if outputs else Finding()
            if found.doubt:
                doubts[self._names[name]] = found
            ratings[name] = UNDETERMINED if found.doubt or found.value is None else found.value
            cells += [_cell(question, found.value), found.quote, found.rationale]
            if self.passages:
                spans = sorted((outputs[0].evidence or {}).get(name, ())) if outputs else []
                cells.append("\n".join(fields[column][start:end] for column, start, end in spans))
        if self.criteria:
            cells.insert(0, _VERDICTS[implied_verdict(ratings) if verdict.decision == ACCEPT else None])
        to_check = list(doubts) if verdict.decision == ACCEPT else list(self._names.values())
        if doubts and any(output.status == "ok" for output in outputs):
            each = (": ".join(filter(None, (name, one.doubt, one.detail))) for name, one in doubts.items())
            cause = verdict.cause or next(iter(doubts.values())).doubt
            verdict = replace(verdict, decision=REVIEW, cause=cause, reason=remarks(verdict.reason, *each))
        return verdict, [verdict.decision, study, "; ".join(to_check), verdict.reason, *cells]

    def _finding(self, question: Question, verdict: Verdict) -> Finding:
        """The first system's, which is in doubt if another's is, or if they differ."""
        found = {name: finding(question, one.outputs) for name, one in verdict.judgements.items()}
        first = next(iter(found.values()))
        if doubtful := next((one for one in found.values() if one.doubt), None):
            return replace(first, doubt=doubtful.doubt, detail=doubtful.detail)
        if all(question.right(first.value, one.value) for one in found.values()):
            return first
        said = ", ".join(f"{name} says {question.show(one.value)}" for name, one in found.items())
        return replace(first, doubt="the systems disagree", detail=said)

    def spread(self, record: Mapping[str, Cell]) -> Iterator[dict[str, Cell]]:
        """A row for each row of its answers. Two questions' rows are not put side by side, since they are no pairs."""
        shared = {name: cell for name, cell in record.items() if name not in self.in_rows}
        rows = [
            {column: _cell(part, row[part.name]) for column, part in columns.items()}
            for name, columns in self.in_rows.items()
            for row in json.loads(str(record.get(name) or "[]"))
        ]
        return (shared | row for row in rows or [{}])

    def studies(self, rows: Iterable[tuple[str, Mapping[str, Cell]]]) -> list[Study]:
        """From the rows of the file, each after its place. A duplicate is left out, and a record's rows count once."""
        found: dict[object, Study] = {}
        for place, row in rows:
            if row.get(DUPLICATE_OF):
                continue
            unchecked = {label_key(name) for name in str(row.get(TO_CHECK) or "").split(";")}
            judgements: dict[str, str | None] = {}
            for question in domains(self.task):
                cell = str(row[column := self._names[question.name]] or "")
                try:
                    judgements[question.name] = question.match(cell) or question.gold(cell)
                except UnreadableError as error:
                    raise InputError(f"{place}: under {column}, {error}. {error.remedy}") from None
            pending = [name for name in judgements if label_key(self._names[name]) in unchecked]
            study = Study(str(row[STUDY]), judgements, pending)
            if found.setdefault((row.get(NUMBER) or place, study.name), study).judgements != judgements:
                raise InputError(f"{place}: an earlier row of this record has other judgements. Make them the same.")
        return list(found.values())

    def read(self, sheet: Path) -> list[Study]:
        """As a person has left it."""
        table = open_records(sheet)
        needed = [STUDY, *(self._names[question.name] for question in domains(self.task))]
        if absent := [name for name in needed if name not in table.columns]:
            raise InputError.at(
                sheet, None, f"has no column {some(absent)}. Name a sheet that `predict` wrote with this card."
            )
        rows = ((f"{sheet}:{line}", {name: unguarded(cell) for name, cell in row.items()}) for line, row in table)
        if not (studies := self.studies(rows)):
            raise InputError.at(sheet, None, "has no studies to draw.")
        return studies


def write_sheet_figures(card: Card, sheet: Path, out: Path) -> list[Path]:
    task = (without_labels(card.dataset, []) or card.data()).task
    check_figure(out, task)
    return write_figures(out, task, AnswerLayout(task).read(sheet), "")


def study_name(cells: Mapping[str, str], id_column: str | None, number: int) -> str:
    """What a reader would know the record by."""
    own = {name.casefold().removeprefix("input_"): cell for name, cell in cells.items()}
    stem, _, ending = own.get(FILE, "").rpartition(".")
    is_article = ending.casefold() in _ARTICLES and (own.get("full_text") or own.get(READ_ERROR))
    file = stem if is_article else ""  # An export's many records cannot share its name.
    names = (own.get(STUDY), own.get((id_column or "id").casefold()), file, own.get("title"))
    return next(filter(None, names), f"Record {number}")[:200]


def _cell(question: Question, value: Value) -> Cell:
    if value is None:
        return ""
    if isinstance(question, Rows):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(question, Number) and 0 < len(value) <= _EXACT_DIGITS:
        return float(value) if "." in value else int(value)
    return question.show(value)
