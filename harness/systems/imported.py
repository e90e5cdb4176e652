"""Predictions and extractions that someone else made, scored like any other system's."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from statistics import median
from typing import Any, ClassVar, Literal, Self
from urllib.parse import unquote

from pydantic import Field, model_validator

from harness.core.description import Description
from harness.core.errors import InputError, Problem, UnreadableError, count, suggest
from harness.core.field_values import as_stated
from harness.core.files import digest
from harness.core.items import Citation, Item, Output, Shape, Split
from harness.core.labels import NEGATIVE, POSITIVE, YES_NO, Answer, Question, Task, label_key
from harness.core.settings import Text
from harness.data.dataset import Dataset
from harness.data.join import align
from harness.data.rows import Rows
from harness.data.settings import DatasetSettings
from harness.data.sources import Sources
from harness.data.table import FILE, Table
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.llm.forms import put_to, quote_in, read_answers
from harness.systems.llm.replies import read_fields, read_object

_ENOUGH_TO_SHOW_A_THRESHOLD = 5  # Answers on each side of it.
_FOR_LABELS = ("validation", "label", "key", "score", "labels")
_NO_ANSWER = Answer(None, "unparsable", "no answer")
Reader = Callable[[str, Output], None]
"""Fills in an output from a cell, or raises UnreadableError."""


class Imported(System):
    """A set of imported predictions."""

    UNHASHED: ClassVar[set[str]] = System.UNHASHED | {"model", "credit", "publication", "chosen_on_test"}
    answers_questions: ClassVar[bool] = True
    reads_text: ClassVar[bool] = False

    kind: Literal["imported"] = "imported"
    source: Sources
    """Predictions for the test split: one file for each repeat, or a folder with one file for each item."""
    validation: Sources | None = None
    """Predictions for a given validation split, for fitting a threshold, a calibration or a cascade."""
    join: Text
    """`row` (the source's order, before any filter or limit), or their column that holds the id."""
    join_to: Text | None = None
    """Our column that `join` matches, if it is not the id. Items with the same value in it get the same answer."""
    label: Text | None = None
    """Their column of answers."""
    reply: Text | None = None
    """Their column of raw LLM replies, in place of `label`."""
    key: Text = "label"
    """The key that holds the answer in those replies."""
    score: Text | None = None
    """Their column with the probability of the positive class. Without `label` or `reply`, it needs `threshold`."""
    missing: Literal["unanswered"] | None = None
    """Counts an item with no row, or with only a blank score, as wrong. Default: that is an error."""
    labels: dict[Text, Text | None] = {}
    """Renames their answers, before dataset.positive applies. null marks an answer as unparsable."""
    check: dict[Text, Text] = {}
    """Checks the join: each of these columns of theirs must equal that column of ours."""
    model: Text | None = None
    """The model that made the predictions."""
    credit: str | None = None
    """Who published them."""
    publication: str | None = Field(None, pattern=r"^https?://\S+$")
    """The address of their paper or repository."""
    chosen_on_test: bool | None = None
    """They chose the prompt or settings by their scores on these test items, which flatters the scores."""
    columns: dict[Text, Text] | None = None
    """Their column for each of dataset.questions, in place of `reply`. Default: the one with the question's name."""
    quotes: bool | Text | dict[Text, Text] | None = Field(None, union_mode="left_to_right")
    """Their column of quotations, or one for each question. true reads `quote` or `QUESTION_quote`, or the replies."""

    @property
    def cache_outputs(self) -> bool:
        return False  # They are read from its files.

    @property
    def may_give_scores(self) -> bool:
        return bool(self.score) or len(self.source) > 1

    def sources(self) -> Iterator[tuple[Split, Sources]]:
        yield "test", self.source
        yield "validation", self.validation or []

    def describe(self) -> Description:
        reported = {"credit": self.credit} if self.credit else {}
        about = {"credit": self.credit, "publication": self.publication, "chosen_on_test": bool(self.chosen_on_test)}
        return super().describe().model_copy(update={"role": "imported", "reported": reported, **about})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if self.output_type == "label":
            yield from self._problems_with_questions(dataset) if dataset.questions else self._problems_with_a_label()
        yield from self._problems_with_quotes(dataset) if self.quotes else ()
        if self.score and not dataset.positive:
            yield Problem(
                "a score is the probability of the positive class, so it needs dataset.positive.", key=("score",)
            )
        if self.missing and self.join == "row" and (self.label or self.reply or dataset.questions):
            yield Problem("only ids can show which rows are missing. Join by a column of ids.", key=("missing",))
        if self.join_to and self.join == "row":
            yield Problem("this needs `join` to name their column. Name it, or remove `join_to`.", key=("join_to",))
        if self.join != "row" and not (dataset.id or self.join_to):
            yield Problem("joining by a column needs dataset.id. Set that, or write `join: row`.", key=("join",))

    def _problems_with_a_label(self) -> Iterator[Problem]:
        if (self.label and self.reply) or not (self.label or self.reply or (self.score and self.threshold)):
            yield Problem(
                "give exactly one of `label` (a column of answers) and `reply` (a column of raw replies), "
                "or only `score` and `threshold`."
            )
        if self.columns:
            yield Problem("this is for dataset.questions. Name the column of answers with `label`.", key=("columns",))

    def _problems_with_questions(self, dataset: DatasetSettings) -> Iterator[Problem]:
        if self.label or (self.reply and (self.columns or self.labels)):
            yield Problem("give `columns` (one for each question) and any `labels`, or only `reply` (raw replies).")
        yield from _unknown("question", self.columns or {}, dataset.questions or {}, "columns")

    def _problems_with_quotes(self, dataset: DatasetSettings) -> Iterator[Problem]:
        questions = dataset.questions or {}
        if not questions and not dataset.label:
            yield Problem("extracted fields have no quotations. Use dataset.questions, or remove it.", key=("quotes",))
        elif isinstance(self.quotes, str) and len(questions) > 1:
            yield Problem("name a column for each question, as in {QUESTION: COLUMN}.", key=("quotes",))
        elif isinstance(self.quotes, dict) and not questions:
            yield Problem("the card has one label, so name one column.", key=("quotes",))
        elif isinstance(self.quotes, dict):
            yield from _unknown("question", self.quotes, questions, "quotes")

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        needed: dict[Split, set[int]] = {}
        for partition in (data.whole or data).partitions:
            for example in partition.test + (partition.validation if "validation" in splits else []):
                needed.setdefault(example.item.origin, set()).add(example.item.row)
        for origin, rows in needed.items():
            sources = dict(self.sources()).get(origin)
            if not sources:
                message = "a threshold, calibration or cascade needs predictions on dataset.splits.validation too."
                raise InputError.under("validation", message=message)
            offline = context.runtime.offline
            tables = [run for one in sources for run in _as_runs(data.read_beside(one, origin, offline), one.name)]
            context.run_state[origin] = [
                self._outputs(table, data, data.rows[origin], sorted(rows)) for table in tables
            ]
        given = [
            [
                sorted((out.item, out.label or "", out.score, *_answers(out)) for out in run.values())
                for run in context.run_state[origin]
            ]
            for origin in sorted(needed)
            if origin == "test" or self.needs_validation
        ]
        return {"predictions": digest(given)}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        context.progress.advance(len(batch))
        return [
            replace(run[item.row], repeat=at) for item in batch for at, run in enumerate(context.run_state[item.origin])
        ]

    # It only looks up the answers that `preflight` read.
    dry_run = predict  # type: ignore[pydantic-field]

    def _outputs(self, table: Table, data: Dataset, ours: Rows, needed: list[int]) -> dict[int, Output]:
        """Their outputs, by our row."""
        keys = ours.column(self.join_to) if self.join_to else ours.ids
        absent = _without_a_row(table, self.join, keys, needed) if self.missing and self.join != "row" else set()
        needed = [row for row in needed if row not in absent]

        def our_column(name: str) -> list[str]:
            values = ours.column(name)
            return [values[row] for row in needed]

        table = in_order(table, self.join, ours.tables[0].name, keys, needed)
        for theirs, own in self.check.items():
            _check_the_join(table, theirs, our_column(own), own)
        for name in filter(data.settings.is_label, self._answer_columns(data.task)):
            _refuse_the_gold(table, name, our_column(name))
        outputs = self._read(table, data, ours, [ours.ids[row] for row in needed])
        if self.quotes and not (self.quotes is True and self.reply):
            _add_quotes(table, self.quotes, data.task, outputs)
        if replies := self.reply and table.column(self.reply):
            for output, row in zip(outputs, table.rows, strict=True):
                output.details["reply"] = row[replies]
        return dict(zip(needed, outputs, strict=True)) | {row: _unanswered(ours.ids[row]) for row in absent}

    def _answer_columns(self, task: Task) -> list[str]:
        if task.several and not self.reply:
            return [(self.columns or {}).get(name, name) for name in task.named]
        return [name for name in (self.label, self.reply, self.score) if name]

    def _read(self, table: Table, data: Dataset, ours: Rows, ids: list[str]) -> list[Output]:
        """An output for each row of a table that is in the order of `ids`."""
        if data.task.several and self.reply:
            return self._read_replies(table, table.column(self.reply), data.task, ours.items(ids))
        if data.task.several:
            return self._read_columns(table, data.task, ours.items(ids))
        if self.score and not (self.label or self.reply):
            return self._read_scores(table, table.column(self.score), ids)
        read = label_reader(self._vocabulary(data, ours), self.key if self.reply else None, self.quotes is True)
        outputs = read_column(table, table.column(self.label or self.reply or ""), ids, read)
        if scores := self.score and table.column(self.score):
            for output, (line, row) in zip(outputs, table, strict=True):
                output.score = _probability(row[scores], table.name, line) if output.status == "ok" else None
        self._refuse_other_names(table, data, outputs)
        if scores:
            _refuse_other_scores(table, scores, outputs)
        return outputs

    def _read_replies(self, table: Table, column: str, task: Task, items: list[Item]) -> list[Output]:
        """Each answers several questions."""
        by_id = {item.id: item for item in items}

        def read(reply: str, output: Output) -> None:
            output.set_answers(read_answers(reply, put_to(by_id[output.item], task.questions)))

        outputs = read_column(table, column, [item.id for item in items], read)
        for name in task.named:
            if outputs and all(output.answer(name).status != "ok" for output in outputs):
                message = f"no reply has a readable answer to '{name}' ({outputs[0].answer(name).reason})."
                raise InputError.at(table.name, None, f"{message} Check `reply`, and the question's name and classes.")
        return outputs

    def _read_columns(self, table: Table, task: Task, items: list[Item]) -> list[Output]:
        """There is one for each question. `labels` renames their answers before a question's own renaming does."""
        labels = {label_key(old): new for old, new in self.labels.items()}
        columns = zip(task.questions, self._answer_columns(task), strict=True)
        by_question = {one.name: _answers_to(one, table, column, items, labels) for one, column in columns}
        outputs = [Output(item.id) for item in items]
        for at, output in enumerate(outputs):
            output.set_answers({name: answers[at] for name, answers in by_question.items()})
        return outputs

    def _read_scores(self, table: Table, column: str, ids: list[str]) -> list[Output]:
        """The threshold replaces these labels."""
        outputs = []
        for item, (line, row) in zip(ids, table, strict=True):
            if row[column]:
                score = _probability(row[column], table.name, line)
                outputs.append(Output(item, label=POSITIVE if score >= 0.5 else NEGATIVE, score=score))
            elif self.missing:
                outputs.append(_unanswered(item))
            else:
                message = f"'{column}' is blank. Fill it in, or write `missing: unanswered` to count it as wrong."
                raise InputError.at(table.name, line, message)
        return outputs

    def _vocabulary(self, data: Dataset, ours: Rows) -> Task:
        """The task as they spell it. Their renaming comes first, and then the dataset's."""
        shared = {label_key(old): new for old, new in data.settings.labels.items()}
        own = {label_key(old): new and shared.get(label_key(new), new) for old, new in self.labels.items()}
        spellings: dict[str, str | None] = dict(data.task.spellings)
        if self.label and any(YES_NO.get(label_key(label)) == NEGATIVE for label in data.task.positive):
            # With "no" or 0 as the positive label, their "true" could mean our label or the positive class.
            spellings |= dict.fromkeys(YES_NO.keys() - set(map(label_key, ours.labels())))
        spellings |= {key: data.task.match(new or "") for key, new in (shared | own).items()}
        return Task.of(replace(data.task.label, spellings={key: name for key, name in spellings.items() if name}))

    def _refuse_other_names(self, table: Table, data: Dataset, outputs: Sequence[Output]) -> None:
        """An answer that is no label counts as wrong, unless it looks like their name for one of our classes."""
        column = table.column(self.label or self.reply or "")
        no_answer = {"", *(label_key(old) for old, new in self.labels.items() if not new)}
        unread = (row[column] for row, output in zip(table.rows, outputs, strict=True) if output.status != "ok")
        strange = Counter(cell for cell in unread if label_key(cell) not in no_answer)
        said = {output.label for output in outputs} - {None}
        never = sorted({example.gold for example in (data.whole or data).test} - said)
        if self.reply and strange and not said:
            message = (
                f"no reply has a label under the key '{self.key}'. Check `key`, and map other names with `labels`."
            )
            raise InputError.at(table.name, None, message)
        if self.label and strange and (never or 2 * strange.total() > len(outputs)):
            value = strange.most_common(1)[0][0]
            line = next(line for line, row in table if row[column] == value)
            message = (
                f"{count(strange.total(), 'answer')} such as '{value}' are not the card's labels. Map each with "
                f"`labels: {{'{value}': CLASS}}`, or to null if it means no answer. "
                + suggest(value, never or data.task.classes)
            )
            raise InputError.at(table.name, line, message)


class ImportedFields(Imported):
    """A set of imported extractions."""

    output_type: ClassVar[Shape] = "fields"
    answers_questions: ClassVar[bool] = False

    kind: Literal["imported-fields"] = "imported-fields"  # type: ignore[assignment]
    columns: dict[Text, Text] = {}
    """Their column for each field. Default: the one with the field's name."""

    @model_validator(mode="after")
    def _has_answers(self) -> Self:
        for name in _FOR_LABELS:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` is for imported labels. Remove it, or write `kind: imported`.")
        if self.reply and self.columns:
            raise ValueError("give `columns` (one for each field) or `reply` (a column of raw replies), not both.")
        return self

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        yield from _unknown("field", self.columns, dataset.extract, "columns")

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        super().preflight(data, splits, context)
        given = [sorted((output.item, output.fields) for output in run.values()) for run in context.run_state["test"]]
        return {"predictions": digest(given)}

    def _answer_columns(self, task: Task) -> list[str]:
        return [self.reply] if self.reply else [self.columns.get(name, name) for name in task.fields]

    def _read(self, table: Table, data: Dataset, ours: Rows, ids: list[str]) -> list[Output]:
        names, columns = data.task.fields, [table.column(name) for name in self._answer_columns(data.task)]
        if not self.reply:
            cells = ([as_stated(row[column]) for column in columns] for row in table.rows)
            return [Output(at, fields=dict(zip(names, own, strict=True))) for at, own in zip(ids, cells, strict=True)]
        outputs = read_column(table, columns[0], ids, lambda reply, output: read_fields(reply, names, output))
        if all(output.status != "ok" for output in outputs):
            message = f"no reply is a JSON object with any of the keys {', '.join(names)}. Check `reply`."
            raise InputError.at(table.name, None, message)
        return outputs


def _unknown(noun: str, names: Iterable[str], known: Collection[str], key: str) -> Iterator[Problem]:
    return (
        Problem(f"this is not a {noun}. {suggest(name, known)}", key=(key, name)) for name in names if name not in known
    )


def _answers(output: Output) -> list[object]:
    stored = output.to_json() if output.answers or output.citations else {}
    return [stored[part] for part in ("answers", "citations") if part in stored]


def _unanswered(item: str) -> Output:
    return Output(item, status="unparsable", reason="no answer")


def _refuse_the_gold(table: Table, name: str, gold: list[str]) -> None:
    column = table.column(name)
    if any(gold) and all(label_key(row[column]) == label_key(own) for row, own in zip(table.rows, gold, strict=True)):
        message = (
            f"'{column}' has the name and every value of the dataset's gold column, so it would score perfectly. "
            "Name the column that holds the predictions. If this is that column, rename it."
        )
        raise InputError.at(table.name, None, message)


def _refuse_other_scores(table: Table, column: str, outputs: Sequence[Output]) -> None:
    """Files often hold the confidence in whichever class was predicted, or the probability of the other class."""
    yes, no = ([o.score for o in outputs if o.label == name and o.score is not None] for name in (POSITIVE, NEGATIVE))
    if min(len(yes), len(no)) >= _ENOUGH_TO_SHOW_A_THRESHOLD and max(no) <= min(yes):
        return
    if (no and median(no) > 0.5) or (yes and median(yes) < (median(no) if no else 0.5)):
        looks = "the other class" if yes and median(yes) < 0.5 else "whichever class was predicted"
        message = f"'{column}' looks like the probability of {looks}. `score` must be that of the positive class."
        raise InputError.at(table.name, None, f"{message} Convert it, or remove `score`.")


def _probability(cell: str, file: str, line: int) -> float:
    try:
        value = float(cell.replace(",", "."))  # Between 0 and 1, a comma can only be a decimal point.
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise InputError.at(
            file, line, f"the score '{cell}' is not a probability from 0 to 1. Correct it, or remove `score`."
        )
    return value


def _check_the_join(table: Table, theirs: str, values: list[str], own: str) -> None:
    column = table.column(theirs)
    rows = zip(table, values, strict=True)
    wrong = [(line, row[column], value) for (line, row), value in rows if label_key(row[column]) != label_key(value)]
    if wrong:
        line, their_value, value = min(wrong)
        message = (
            f"'{theirs}' is '{their_value[:80]}' where the dataset's '{own}' is '{value[:80]}', and "
            f"{len(wrong):,} of {len(values):,} rows differ. The rows do not line up: check `join` and the file."
        )
        raise InputError.at(table.name, line, message)


def _as_runs(tables: list[Table], name: str) -> list[Table]:
    """Each file is a run, unless each holds one answer. Then they are one run, and `file` holds their stems."""
    if len(tables) < 2 or any(len(table.rows) != 1 for table in tables):
        return tables
    blank = {column: "" for table in tables for column in table.columns} | {FILE: ""}
    run = Table(name, list(blank))
    for at, table in enumerate(tables, 1):
        run.add(at, blank | table.rows[0] | {FILE: unquote(PurePosixPath(table.name).stem)})
    return [run]


def _without_a_row(answers: Table, join: str, keys: Sequence[str], needed: Sequence[int]) -> set[int]:
    """Those of our rows whose key is not in their column `join`."""
    column = answers.column(join)
    absent = {keys[row] for row in needed} - {row[column] for row in answers.rows}
    if 2 * len(absent) > len(needed):
        message = f"has no row for {len(absent):,} of {len(needed):,} items, which is too many to be unanswered."
        raise InputError.at(answers.name, None, f"{message} Check `join`, or keep only their items with `where`.")
    return {row for row in needed if keys[row] in absent}


def in_order(answers: Table, join: str, name: str, ids: Sequence[str], needed: Collection[int]) -> Table:
    """One row of answers for each needed row of the documents, in their order. `name` is the documents' file."""
    joined = align(answers, join, name, ids, needed)
    order = [joined[row] for row in sorted(needed)]
    return replace(answers, rows=[answers.rows[at] for at in order], lines=[answers.lines[at] for at in order])


def read_column(answers: Table, column: str, ids: Sequence[str], read: Reader) -> list[Output]:
    """An output for each row. One whose cell cannot be read is unparsable."""
    outputs = [Output(name) for name in ids]
    for output, row in zip(outputs, answers.rows, strict=True):
        try:
            read(row[column], output)
        except UnreadableError as error:
            output.status, output.reason = "unparsable", str(error)
    return outputs


def label_reader(task: Task, key: str | None, quotes: bool = False) -> Reader:
    """For cells that hold a label, or, with a key, an LLM's raw reply. With `quotes`, that gives a quotation too."""

    def read_cell(cell: str, output: Output) -> None:
        output.label = task.match(cell)
        if output.label is None:
            raise UnreadableError(f"'{cell[:80]}' is not a label" if cell else "no answer")

    def read_reply(key: str, reply: str, output: Output) -> None:
        answer = read_object(reply, key, task.label.read)
        output.label = task.label.read(answer[label_key(key)])
        if quotes:
            output.citations = {"": Citation(quote_in(answer) or "")}

    return read_cell if key is None else partial(read_reply, key)


def _answers_to(
    question: Question, table: Table, name: str, items: Sequence[Item], labels: Mapping[str, str | None]
) -> list[Answer]:
    """An answer that cannot be read counts as wrong, unless it looks like another way of writing ours."""
    column, answers, strange = table.column(name), [], []
    renames = {old: question.renamed(new) for old, new in labels.items() if new is not None}
    question = replace(question, renames={**question.renames, **renames})
    for item, (line, row) in zip(items, table, strict=True):
        cell, asked = row[column], question.for_item(item.fields)
        try:
            answers.append(_NO_ANSWER if labels.get(label_key(cell), "") is None else Answer(asked.read_cell(cell)))
        except UnreadableError as error:
            answers.append(Answer(None, "unparsable", str(error)))
            strange += [(line, error)] if asked.applies(cell) else []
    said = {answer.value for answer in answers if isinstance(answer.value, str)}
    unused = question.kind == "class" and not said >= set(question.heads[0].classes)
    if strange and (unused or 2 * len(strange) > len(answers)):
        line, first = strange[0]
        message = (
            f"{count(len(strange), 'answer')} in '{column}' cannot be read: {first}. {first.remedy} "
            "Map their names with `labels`, or to null where one means no answer."
        )
        raise InputError.at(table.name, line, message)
    return answers


def _add_quotes(table: Table, columns: bool | str | Mapping[str, str], task: Task, outputs: Sequence[Output]) -> None:
    names = list(task.named) if task.several else [""]
    if isinstance(columns, bool):
        columns = {name: f"{name}_quote" if name else "quote" for name in names}
    for name, written in (dict.fromkeys(names, columns) if isinstance(columns, str) else columns).items():
        column = table.column(written)
        for output, row in zip(outputs, table.rows, strict=True):
            if output.answers:  # Unreadable answers may be one object, shared between outputs.
                if output.answers[name].status == "ok":
                    output.answers[name].quote = row[column]
            elif output.status == "ok":
                output.citations = {name: Citation(row[column])}
