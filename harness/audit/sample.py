"""Reads production documents with a deployed model's answers, and draws a seeded random sample of them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path

from harness.audit.plan import MOST_DOCUMENTS, Plan
from harness.audit.store import Audit, Document, Draw, Pane, opened
from harness.core.errors import InputError, count, some, suggest
from harness.core.files import digest, file_digest
from harness.core.labels import YES_NO, Choice, Task, label_key
from harness.data.file import DETECT, ReadOptions
from harness.data.join import rows_by_id
from harness.data.readers import read_table
from harness.data.splitting import lot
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


@dataclass(frozen=True)
class Drawn:
    size: int
    population: int
    """The table's documents, less those drawn before."""
    total: int
    planned: int
    notices: list[str]


def draw_sample(
    folder: Path,
    path: Path,
    columns: ProductionColumns,
    *,
    answers: Path | None = None,
    model: str | None = None,
    size: int | None = None,
    chunk: bool = False,
    weights: Mapping[str, float] | None = None,
    options: ReadOptions = DETECT,
) -> Drawn:
    """`size` documents; or with `chunk`, enough for the next look; or else all that the plan still needs."""
    with opened(folder) as audit:  # A large table is read outside the transaction, so reviewers do not wait.
        plan = audit.plan
    if plan.design is None:
        raise InputError.at(folder, None, f"is a {plan.mode} study, which got its documents when it was made.")
    if weights and not columns.stratify:
        raise InputError("--weight needs --stratify, to name the column that holds those values.")
    production, source = read_production(plan, path, answers, columns, options), file_digest(path)
    with opened(folder) as audit:
        _check_model(audit, production.models, model)
        fresh, notices = _not_yet_drawn(audit, production)
        size = _size(audit, size, chunk)
        if size > len(fresh):
            raise InputError.at(
                path,
                None,
                f"has {count(len(fresh), 'document')} not yet drawn, and the sample needs {size:,}. Add documents, or "
                "draw fewer now with --chunk or --size.",
            )
        chosen, heaviest = choose(fresh, size, weights or {}, (plan.seed, audit.drawn))
        audit.add(Draw(path.name, source, production.id_column, len(fresh), chosen, heaviest))
        if heaviest > 1.001:
            least = min(document.weight for document in chosen) / heaviest
            notices.append(
                f"For the verdict, a document of the most densely drawn stratum counts as {least:.2g} of one, "
                "so the power is below the plan's."
            )
        return Drawn(size, len(fresh), audit.drawn, plan.design.documents, [*production.notices, *notices])


def _size(audit: Audit, size: int | None, chunk: bool) -> int:
    design, drawn = audit.plan.design, audit.drawn
    assert design
    if size and chunk:
        raise InputError("Give --size or --chunk, not both.")
    # How many are of the audited class is known only once they are read, so such an audit may need more than planned.
    room = (MOST_DOCUMENTS if audit.plan.audited else design.documents) - drawn
    if size and size > room:
        raise InputError(f"--size is {size:,}, but the plan has room for {count(room, 'more document')}.")
    goals = [goal for n in design.sizes if (goal := design.documents_for(n)) > drawn]
    if not size and not goals:
        remedy = " If too few were of the audited class, draw more with --size." if audit.plan.audited else ""
        raise InputError.at(audit.folder, None, f"already has the {design.documents:,} documents of its plan.{remedy}")
    return size or goals[0 if chunk else -1] - drawn


def _check_model(audit: Audit, listed: set[str], stated: str | None) -> None:
    planned = audit.plan.model or ""
    names = (listed | {stated or ""}) - {""}
    if others := sorted(name for name in names if name.strip().casefold() != planned.casefold()):
        raise InputError(
            f"These answers are from {some(map(repr, others))}, and this audit is of '{planned}'. "
            "A change of model starts a new audit: make one with `harness audit plan --out`."
        )
    if audit.drawn and "" in listed and not stated:
        raise InputError(f"Say which model gave these answers, with --model. So far this audit is of '{planned}'.")


def _not_yet_drawn(audit: Audit, production: Production) -> tuple[list[Document], list[str]]:
    first = audit.db.execute("SELECT id_column FROM draws").fetchone()
    if first and (first[0] or "").casefold() != (production.id_column or "").casefold():
        raise InputError(f"Give `--id {first[0] or NO_COLUMN}`, as before, so that no document can be drawn twice.")
    if first and not first[0] and len(audit.panes(1)) != len(production.documents[0].panes):
        raise InputError(
            "Give --text as before. Without ids a document is known by its text, and could be drawn twice."
        )
    earlier = {row["id"]: row for row in audit.db.execute("SELECT id, position, answer FROM sealed")}
    again = [document for document in production.documents if document.id in earlier]
    texts = {name: _text(audit.panes(row["position"])) for name, row in earlier.items()}
    same = [document for document in again if _text(document.panes) == texts[document.id]]
    if 2 * len(same) < len(again):
        raise InputError(
            f"{len(again) - len(same):,} of the {len(again):,} ids here that were drawn before now have another text. "
            "If the ids are row numbers, make them differ from those of earlier files; otherwise check --text."
        )
    if changed := [document.id for document in same if document.answer != earlier[document.id]["answer"]]:
        raise InputError(
            f"The answer has changed for {count(len(changed), 'document')} drawn before ({some(changed)}). "
            "Check the options that read the answers. A change of model starts a new audit."
        )
    _check_renamed(texts, production.documents)
    notices = [f"Left out {count(len(again), 'document')} drawn before."] if again else []
    return [document for document in production.documents if document.id not in earlier], notices


def _check_renamed(earlier: Mapping[str, tuple[str, ...]], documents: Sequence[Document]) -> None:
    """Reports from a template repeat, so only texts that occur once count, and it takes most of the sample."""
    before, now = Counter(earlier.values()), Counter(_text(document.panes) for document in documents)
    renamed = [d.id for d in documents if d.id not in earlier and before[_text(d.panes)] == now[_text(d.panes)] == 1]
    if len(renamed) > max(len(earlier) / 2, 4):
        raise InputError(
            f"{count(len(renamed), 'document')} drawn before now have other ids ({some(renamed)}), and could be drawn "
            "twice. Write the ids as before: a spreadsheet may have dropped their leading zeros."
        )


def _text(panes: Sequence[Pane]) -> tuple[str, ...]:
    return tuple(text for _, text in panes)


def choose(
    population: Sequence[Document], size: int, weights: Mapping[str, float], seed: object
) -> tuple[list[Document], float]:
    """The sample, weighted by the inverse of each document's chance, and the largest weight in the design.

    A stratum of weight 3 is drawn three times as densely as one of weight 1.
    """
    strata: dict[str, list[Document]] = defaultdict(list)
    for document in population:
        strata[label_key(document.stratum or "")].append(document)
    for name, weight in weights.items():
        if label_key(name) not in strata:
            names = [members[0].stratum or "" for members in strata.values()]
            raise InputError(f"--weight: no document is in the stratum '{name}'. {suggest(name, names)}")
        if not 0 < weight < inf:
            raise InputError(
                f"--weight: '{name}' has {weight:g}. Give a number above 0: every document needs a chance."
            )
    density = dict.fromkeys(strata, 1.0) | {label_key(name): weight for name, weight in weights.items()}
    total = sum(density[key] * len(members) for key, members in strata.items())
    scale = total / len(population)  # So that the weights average 1.

    # Shares are rounded up or down by lot, so that each document's chance is exact however small its stratum.
    chosen: list[Document] = []
    reached = lot(seed, "rounding")
    for key, members in sorted(strata.items()):
        due = size * density[key] * len(members) / total
        if due > len(members) + 1e-9:
            raise InputError(
                f"The stratum '{members[0].stratum}' has {count(len(members), 'document')}, and its weight asks for "
                f"{due:,.1f}. Lower its --weight, or draw fewer."
            )
        reached += due
        ranked = sorted(members, key=lambda document: lot(seed, "draw", document.id))
        chosen += [replace(document, weight=scale / density[key]) for document in ranked[: int(reached) - len(chosen)]]
    return chosen, scale / min(density.values())
