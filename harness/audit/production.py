"""Reads production documents, and what a deployed model said of each, from one table or two."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.audit.plan import Plan
from harness.audit.store import Document
from harness.core.errors import InputError, count, some, suggest
from harness.core.files import digest
from harness.core.labels import YES_NO, Choice, Task, label_key
from harness.data.file import ReadOptions
from harness.data.join import rows_by_id
from harness.data.readers import read_table
from harness.data.table import Table
from harness.systems.imported import in_order, label_reader, read_column

NO_COLUMN = "none"


@dataclass(frozen=True)
class ProductionColumns:
    text: Sequence[str] = ("text",)
    id: str | None = None
    """Default: `id`, if there is such a column. Without one, a document is known by its text."""
    label: str | None = None
    reply: str | None = None
    key: str = "label"
    join: str | None = None
    renames: Mapping[str, str] = field(default_factory=dict)
    unknown_is_wrong: bool = False
    stratify: str | None = None
    model: str | None = None
    """Names the model that gave each answer. Default: `model`, if there is such a column."""


@dataclass(frozen=True)
class Production:
    documents: list[Document]
    id_column: str | None
    models: set[str]
    """The models that the table itself names, and "" if any row names none."""
    notices: list[str]


def read_production(
    plan: Plan, path: Path, answers: Path | None, columns: ProductionColumns, options: ReadOptions
) -> Production:
    if columns.label and columns.reply:
        raise InputError("Give --label (a column of answers) or --reply (a column of raw LLM replies), not both.")
    if (answers is None) != (columns.join is None):
        raise InputError("--answers and --join go together: `--join row`, or --join and its column that holds the id.")
    table = read_table(path, options=options)
    shown = [table.column(name) for name in columns.text]
    id_column, ids = identify(table, columns.id, shown)
    answered = table
    if answers is not None:
        second = read_table(answers, options=replace(options, sheet=None))
        answered = _aligned(second, columns.join or "", table, id_column, ids)
    column = answered.column(columns.reply or columns.label or "label")
    if answered is table and column in shown:
        raise InputError.at(path, None, f"'{column}' holds the model's answers, so it cannot be shown with --text.")
    labels, notices = _read_answers(plan, answered, column, ids, columns)
    blank = [line for line, row in table if not any(row[name] for name in shown)]
    if len(blank) == len(ids):  # A draw cannot be taken back.
        raise InputError.at(path, None, f"has no text in {some(shown)}. Name the documents' column with --text.")
    if blank:
        notices.append(f"{path}: no text in {count(len(blank), 'row')}, which can still be drawn: line {some(blank)}.")

    strata: Sequence[str | None] = [None] * len(ids)
    if columns.stratify and columns.stratify.casefold() == column.casefold():
        strata = [label or "" for label in labels]
    elif columns.stratify:
        holder = (
            answered if _has_column(answered, columns.stratify) and not _has_column(table, columns.stratify) else table
        )
        strata = _cells(holder, columns.stratify)
    documents = [
        Document(name, [(heading if len(shown) > 1 else "", row[heading]) for heading in shown], label, stratum)
        for name, row, label, stratum in zip(ids, table.rows, labels, strata, strict=True)
    ]
    naming = _optional(answered, columns.model, "model")
    models = set(_cells(answered, naming)) if naming else {""}
    return Production(documents, id_column, models, list(dict.fromkeys([*table.notices, *answered.notices, *notices])))


def _has_column(table: Table, name: str) -> bool:
    return name.casefold() in map(str.casefold, table.columns)


def _optional(table: Table, wanted: str | None, default: str) -> str | None:
    absent = wanted == NO_COLUMN or (wanted is None and not _has_column(table, default))
    return None if absent else table.column(wanted or default)


def _cells(table: Table, name: str) -> list[str]:
    column = table.column(name)
    return [row[column] for row in table.rows]


def identify(table: Table, wanted: str | None, shown: Sequence[str]) -> tuple[str | None, list[str]]:
    """The id column and each row's id. A row's number would not do: next month's file has a row 1 too."""
    if not table.rows:
        raise InputError.at(table.name, None, "has a header and no rows.")
    if (column := _optional(table, wanted, "id")) is None:
        seen: Counter[str] = Counter()
        ids = []
        for row in table.rows:
            seen[text := digest([row[name] for name in shown])[:16]] += 1
            ids.append(f"text-{text}-{seen[text]}")
        return None, ids
    return column, list(rows_by_id(table, column))


def _aligned(answered: Table, join: str, table: Table, id_column: str | None, ids: list[str]) -> Table:
    """The answers, in the order of the documents."""
    if join != "row" and id_column is None:
        raise InputError.at(table.name, None, "needs an id to join by. Name its column with --id, or use `--join row`.")
    return in_order(answered, join, table.name, ids, range(len(ids)))


def _read_answers(
    plan: Plan, answered: Table, column: str, ids: list[str], columns: ProductionColumns
) -> tuple[list[str | None], list[str]]:
    read = label_reader(_task(plan, columns.renames), columns.key if columns.reply else None)
    outputs = read_column(answered, column, ids, read)
    labels = [output.label for output in outputs]
    reasons: dict[str, list[int]] = defaultdict(list)
    for (line, row), output in zip(answered, outputs, strict=True):
        if not output.reason:
            continue
        if (cell := row[column]) and not columns.reply and not columns.unknown_is_wrong:
            message = (
                f"'{cell[:80]}' is not one of the plan's labels. {suggest(cell, plan.labels)} Map it with "
                "--rename THEIRS=LABEL, or count all such answers as wrong with --unknown-is-wrong."
            )
            raise InputError.at(answered.name, line, message)
        reasons[output.reason].append(line)
    if not reasons:
        return labels, []
    reason, lines = max(reasons.items(), key=lambda pair: len(pair[1]))
    if not any(labels):
        remedy = "Check --reply and --key" if columns.reply else "Check --label"
        raise InputError.at(answered.name, lines[0], f"no answer can be read ({reason}). {remedy}, or use --rename.")
    return labels, [
        f"{answered.name}: {labels.count(None):,} of {len(labels):,} answers cannot be read, and count as wrong. "
        f"Most often: {reason} (line {lines[0]})."
    ]


def _task(plan: Plan, renames: Mapping[str, str]) -> Task:
    spellings = {label_key(label): label for label in plan.labels}
    meant = {YES_NO[key]: label for key, label in spellings.items() if key in YES_NO}
    if len(meant) == len(plan.labels):  # `predict` says true where a plan says yes.
        spellings = {word: meant[value] for word, value in YES_NO.items() if word.isalpha()} | spellings
    for theirs, ours in renames.items():
        if (label := plan.find(ours)) is None:
            raise InputError(f"--rename: '{ours}' is not one of the plan's labels. {suggest(ours, plan.labels)}")
        spellings[label_key(theirs)] = label
    return Task.of(Choice(tuple(plan.labels), spellings=spellings))
