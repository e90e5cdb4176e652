"""Writes a first card for a data file: of one label, of several questions, or of criteria without labels."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from jinja2 import Template

from harness.card.load import name_from
from harness.card.model import ARTICLE
from harness.core.errors import InputError, count, some, suggest
from harness.core.labels import POSITIVE, YES_NO, label_key
from harness.core.questions import FreeText
from harness.core.terminal import escaped
from harness.data.checklists import PLAIN, read_criteria
from harness.data.classes import unlabelled
from harness.data.file import ReadOptions
from harness.data.formats.columns import DISAGREED, LABEL_STUDIO, RAYYAN, STANDARD, labels_in
from harness.data.readers import read_table
from harness.data.table import Table

_TEXT_NAMES = ("title", "abstract", "text", "note", "report")
_LABEL_NAMES = re.compile(r"label|class|target|gold|includ|decision|categor|design|outcome|diagnos", re.I)
_ID_NAMES = re.compile(r"(.*[\W_])?(id|pmid|pubmedid|doi)", re.I)
_PATIENT_NUMBERS = re.compile(
    r"(.* )?(patient|subject|participant|person|pat|pt|hospital|nhs|chi|health ?card|med(ical)? ?rec(ord)?|chart) ?"
    r"(id|identifier|no|nr|num|number|key|code|barcode)|(.* )?(e?mpi|mrn|ssn|usubjid)( .*)?|patient|pat|pt|person"
)
_SUBJECTS = ("subject", "participant")
_PERSONAL_DETAILS = re.compile(
    r"(.* )?((encounter|visit|admission|hadm|stay|specimen) ?(id|no|num|number)|csn|dob|date ?of ?birth|birth ?date"
    r"|(patient|pat|pt|first|last|given|family|full) ?name|surname|social ?security.*)"
)
_IDENTIFIER_VALUES = re.compile(r"(mrn|nhs)\W*\d+|\d{3}-\d\d-\d{4}", re.I)
_POSITIVE_NAMES = {"y", "include", "included", "positive", "relevant", "eligible"}
_SCREENING = re.compile(r"includ|inclusion|relevan|eligib|screen|rayyan", re.I)
_BOOKKEEPING = {"annotator", "annotation_id", "created_at", "updated_at", "lead_time", "Comments"}
"""What Label Studio and doccano add to a table."""
_MOST_CODES = 40  # A column with more numbers than this, such as the age at diagnosis, is not guessed to be the label.
_LONG = 5000  # Characters: twice an abstract, and more than an encoder reads at once.
MOST_CLASSES = 40
_SCALES = [
    ("low", "unclear", "high"),
    ("low", "someconcerns", "high"),
    ("low", "moderate", "serious", "critical"),
]
_ONE_REVIEWER = re.compile(r"review|rater|annotat|screener|coder|reader", re.I)
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")
FEW_ITEMS = 1000


@dataclass(frozen=True)
class ColumnRoles:
    """What the user said about the file's columns. The rest is guessed."""

    text: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    """Several, or one of lists, make a card of questions."""
    positive: list[str] = field(default_factory=list)
    id: str | None = None
    group: str | None = None
    other_labels: list[str] = field(default_factory=list)
    """Columns that were as good a guess at the label."""
    identifiers: list[str] = field(default_factory=list)
    """Columns that look like a patient's identifier."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The values that stand for no settled label, each with its number of rows."""
    merged: dict[str, str] = field(default_factory=dict)
    """The values that hold several labels, each with the one that it counts as."""


def starter_card(
    data: Path, card: Path, given: ColumnRoles, options: ReadOptions, gate: bool = False, model: str | None = None
) -> tuple[str, ColumnRoles]:
    """The text of a card to be saved at `card`, and the columns that it uses. For a `gate`, all rows are tested."""
    table = read_table(data, options=options)
    if not table.rows:
        raise InputError.at(data, None, "has a header but no rows of data.")
    named = _columns(table, given.labels)
    text = _columns(table, given.text) or _guess_text(table, named)
    several = named if named[1:] else [] if named or given.positive else _question_columns(table, text)
    label, *other_labels = several or _label_columns(table, "".join(named), text)
    if several and given.positive:
        raise InputError("--positive is for one label. Leave it out, and give a question `positive` in the card.")
    if not several and not given.positive and _has_several_labels(table, label):
        several = [label]
    identifiers = [column for column in table.columns if _identifies_patients(table, column)]
    taken = [*text, *(several or [label])]
    chosen = replace(
        given,
        text=text,
        labels=several or [label],
        other_labels=[column for column in other_labels if column not in several],
        identifiers=identifiers,
        # Ids are shown in reports and in the comments of the gate.
        id=table.column(given.id) if given.id else _guess_id(table, [*taken, *identifiers]),
        group=table.column(given.group) if given.group else _guess_group(table, taken),
    )
    path = _relative(data, card)
    settings = {key: value for key, value in asdict(options).items() if value}
    source = {"path": path, **settings} if settings else path
    values = {"name": name_from(card), "source": source, "text": text, "id": chosen.id, "group": chosen.group}
    values["model"] = model
    is_long = median(sum(len(row[column]) for column in text) for row in table.rows) > _LONG
    about = {"gate": gate, "restricted": identifiers, "long": is_long}
    if not several:
        return _one_label(table, chosen, values, about)
    questions = questions_for(table, several)
    folds = min(5, len(table.rows)) if len(table.rows) < FEW_ITEMS else None
    asked = {"questions": {_quoted(name): _quoted(one) for name, one in questions.items()}}
    about["classes_only"] = all(one.keys().isdisjoint(("entities", "number", "text")) for one in questions.values())
    return _render(
        "starter", values, **about, **asked, folds=folds, metrics=metrics_for(list(questions.values()))
    ), chosen


def _one_label(
    table: Table, given: ColumnRoles, values: Mapping[str, Any], about: Mapping[str, Any]
) -> tuple[str, ColumnRoles]:
    (label,) = given.labels
    written = Counter(row[label] for row in table.rows)
    unsettled = ["", "[]", DISAGREED, *(["Maybe"] if label == RAYYAN and "Maybe" not in given.positive else [])]
    left_out = {value: written.pop(value) for value in unsettled if value in written and value not in given.positive}
    renames = _unwrapped(written, given.positive, table.name)
    labels = Counter[str]()
    spelling: dict[str, str] = {}
    for value, times in written.most_common():
        name = renames.get(value, value)
        labels[spelling.setdefault(label_key(name), name)] += times
    for mark in unlabelled(labels, binary=False):  # Loading the card asks the user what these are.
        del labels[mark]
    merged = {value: name for value, name in renames.items() if len(labels_in(value)) > 1}
    chosen = replace(given, left_out=left_out, merged=merged, positive=given.positive or _guess_positive(labels))
    topic = label.removeprefix(LABEL_STUDIO).removeprefix("rayyan.")
    asked = (
        f"Is the {topic} of this text {' or '.join(chosen.positive)}?"
        if chosen.positive
        else f"What is the {topic} of this text?"
    )
    own = {"question": asked, "label": label, "positive": chosen.positive, "renames": renames, "left_out": [*left_out]}
    folds = max(2, min(5, *labels.values())) if labels and labels.total() < FEW_ITEMS else None
    screening = bool(chosen.positive and _SCREENING.search(" ".join([label, *chosen.positive])))
    rows_left_out = count(sum(left_out.values()), "row")
    return _render(
        "starter", {**values, **own}, **about, folds=folds, screening=screening, rows_left_out=rows_left_out
    ), chosen


def _relative(file: Path, card: Path) -> str:
    return Path(os.path.relpath(file.resolve(), card.resolve().parent)).as_posix()


def _render(name: str, values: Mapping[str, Any], **about: Any) -> str:
    source = Path(__file__).with_name(f"{name}.yaml.jinja").read_text(encoding="utf-8")
    template: Template = Template(source, trim_blocks=True, keep_trailing_newline=True)
    return template.render({key: value and _quoted(value) for key, value in values.items()}, **about)


def _quoted(value: Any) -> str:
    """JSON is YAML, and its quotes keep any column name or label as text."""
    return escaped(json.dumps(value, ensure_ascii=False))


def _columns(table: Table, names: list[str]) -> list[str]:
    """A comma divides names, unless it is part of one."""
    parts = (name for one in names for name in ([one] if one in table.columns else one.split(",")))
    return list(dict.fromkeys(map(table.column, parts)))


def _question_columns(table: Table, text: list[str]) -> list[str]:
    """The domains of a risk-of-bias tool; or columns with the same answers, if none is named like a label."""
    others = [column for column in table.columns if column not in {*text, *_BOOKKEEPING}]
    if "label" in map(str.casefold, others):
        return []
    few = [column for column in others if _holds_classes(table, column)]
    return domain_columns(table, others) or ([] if any(map(_LABEL_NAMES.search, few)) else alike_columns(table, few))


def _has_several_labels(table: Table, column: str) -> bool:
    """Not where an annotation tool's list holds one class, and otherwise only tags that never stand alone."""
    if not (kind := as_list(table, column)):
        return False
    lists = [set(map(label_key, labels_in(row[column]))) for row in table.rows if row[column]]
    alone = set().union(*(own for own in lists if len(own) == 1))
    return kind.get("separator", "#") != "#" or any(len(own & alone) != 1 for own in lists if len(own) > 1)


def _unwrapped(values: Collection[str], positive: list[str], file: str) -> dict[str, str]:
    """The label that each list stands for: the positive one in it, or else the one that other rows have alone."""
    lists = {value: labels_in(value) for value in values if value not in positive}
    alone = {label_key(labels[0]) for labels in lists.values() if len(labels) == 1}
    wanted = set(map(label_key, positive))
    renames = {}
    for value, labels in lists.items():
        held = [label for label in labels if label_key(label) in wanted][:1]
        held = held or [label for label in labels if label_key(label) in alone]
        if len(held) == 1 and held != [value]:
            renames[value] = held[0]
        elif len(held) > 1 and not positive:
            message = f"some rows have several labels, such as {some(held)}. Name the one to look for with --positive."
            raise InputError.at(file, None, message)
    return renames


def _guess_text(table: Table, labels: list[str]) -> list[str]:
    """Only well-known names, or the one longest column: any other could give the label away."""
    shown = [column for column in table.columns if column.startswith("data.") and "annotations" in table.columns]
    columns = shown or [column for column in table.columns if RAYYAN not in table.columns or column != "notes"]
    names = {column: column.casefold().removeprefix("data.") for column in columns if column not in labels}
    named = [column for wanted in _TEXT_NAMES for column, name in names.items() if name == wanted]
    longest = max(columns, key=lambda column: (column not in labels, sum(len(row[column]) for row in table.rows)))
    return named if {names[column] for column in named} - {"title"} else list(dict.fromkeys([*named, longest]))


def _label_columns(table: Table, given: str | None, text: list[str]) -> list[str]:
    """The likeliest first."""
    annotated = [c for c in table.columns if c == RAYYAN or c.startswith(LABEL_STUDIO)]
    annotated = [column for column in annotated if any(row[column] for row in table.rows)]
    if given and not (annotated and table.column(given) in ("annotations", "notes", "N1")):
        return [table.column(given)]
    few = [c for c in table.columns if c not in {*text, *_BOOKKEEPING} and _holds_classes(table, c)]
    likely = (
        [c for c in few if c.casefold() == "label" and not given]
        or annotated
        or [c for c in few if _LABEL_NAMES.search(c)]
        or few[: len(few) == 1]
    )
    if not likely:
        message = (
            f"it is not clear which column holds the label. Name it with --label. {suggest('', few or table.columns)}"
        )
        raise InputError.at(table.name, None, message)
    return likely


def _holds_classes(table: Table, column: str) -> bool:
    values = {row[column] for row in table.rows} - {""}
    is_quantity = len(values) > _MOST_CODES and all(re.fullmatch(r"[\d.,-]+", value) for value in values)
    if 2 <= len(values) <= max(2, min(100, len(table.rows) // 2)):
        return not is_quantity
    return bool(_LABEL_NAMES.search(column)) and "multiple" in as_list(table, column)


def _guess_positive(labels: Counter[str]) -> list[str]:
    if len({YES_NO.get(label_key(label), label_key(label)) for label in labels}) != 2:
        return []
    rarest_first = [label for label, _ in reversed(labels.most_common())]
    plain = [
        name for name in rarest_first if YES_NO.get(label_key(name)) == POSITIVE or label_key(name) in _POSITIVE_NAMES
    ]
    return (plain or rarest_first)[:1]


def _guess_id(table: Table, taken: list[str]) -> str | None:
    unique = (c for c in table.columns if len({row[c] for row in table.rows} - {""}) == len(table.rows))
    return next((column for column in unique if column not in taken and _ID_NAMES.fullmatch(column)), None)


def _guess_group(table: Table, taken: list[str]) -> str | None:
    """An id that repeats, such as the patient's. Its rows on both sides of a split would flatter a fitted system."""
    patients = [c for c in table.columns if _PATIENT_NUMBERS.fullmatch(_words(c)) or _words(c) in _SUBJECTS]
    for column in (*patients, *filter(_ID_NAMES.fullmatch, table.columns)):
        values = [row[column] for row in table.rows if row[column]]
        if column not in taken and 5 <= len(set(values)) < len(values):
            return column
    return None


def _identifies_patients(table: Table, column: str) -> bool:
    name, names = _words(column), set(map(_words, table.columns))
    # In a table of articles, these are a topic and a database's number.
    clinical = names.isdisjoint(STANDARD) and (name in _SUBJECTS or name.startswith("accession"))
    named = _PATIENT_NUMBERS.fullmatch(name) or _PERSONAL_DETAILS.fullmatch(name)
    return bool(clinical or named) or any(_IDENTIFIER_VALUES.fullmatch(row[column]) for row in table.rows)


def _words(column: str) -> str:
    """`PatientID`, `patient_id` and `Patient Id.` are all "patient id", and `Chart #` is "chart no"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).replace("#", " no")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _cells(table: Table, column: str) -> list[str]:
    return list(filter(FreeText().applies, (row[column] for row in table.rows)))


def _step(cell: str) -> str:
    return re.sub("risk(ofbias)?$", "", label_key(cell))


def _scale(cells: Sequence[str]) -> tuple[str, ...]:
    """The scale of risk that they are on. Low and high alone may be anything."""
    steps = set(map(_step, cells))
    if steps <= {"low", "moderate", "high"} and not all("risk" in cell.casefold() for cell in cells):
        return ()
    return next((scale for scale in _SCALES if steps and steps <= set(scale)), ())


def domain_columns(table: Table, candidates: Sequence[str]) -> list[str]:
    """Two or more columns of judgements of risk."""
    cells = {column: list(dict.fromkeys(_cells(table, column))) for column in candidates}
    on_scale = [c for c, own in cells.items() if any(set(map(_step, own)) <= set(scale) for scale in _SCALES) and own]
    on_scale = [column for column in on_scale if not _ONE_REVIEWER.search(column)]
    return on_scale if len(on_scale) > 1 and _scale([cell for one in on_scale for cell in cells[one]]) else []


def alike_columns(table: Table, candidates: Sequence[str]) -> list[str]:
    """The candidates, if they all have the same answers, as a checklist's items do, and are no reviewers' own."""
    answers = {frozenset(map(label_key, _cells(table, column))) for column in candidates}
    widest = max(answers, key=len, default=frozenset())
    alike = all(own <= widest for own in answers) and not any(map(_ONE_REVIEWER.search, candidates))
    return list(candidates) if alike and len(candidates) > 2 else []


def as_list(table: Table, column: str) -> dict[str, Any]:
    """The settings of a question whose cells are lists; none if they are not."""
    cells = _cells(table, column)
    if any(cell.startswith("{") for cell in cells):
        return {}
    in_json = any(cell.startswith("[") and labels_in(cell) != [cell] for cell in cells)
    for separator in [None] if in_json else [";", "|", "#"]:
        lists = [[one.strip() for one in cell.split(separator)] if separator else labels_in(cell) for cell in cells]
        members = Counter(label_key(member) for own in lists for member in own)
        alone = {label_key(own[0]) for own in lists if len(own) == 1}
        # A sign that divides a list is told from one within a label by members that also stand alone.
        if any(len(own) > 1 and (in_json or not alone.isdisjoint(map(label_key, own))) for own in lists):
            kind = "multiple" if len(members) <= min(MOST_CLASSES, members.total() / 2) else "entities"
            return {kind: True} | ({"separator": separator} if separator else {})
    return {}


def questions_for(table: Table, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Each column's question, by a name that a metric can follow."""
    judgements = [cell for column in domain_columns(table, columns) for cell in _cells(table, column)]
    questions: dict[str, dict[str, Any]] = {}
    for column in columns:
        name = "_".join(re.findall(r"[^\W_]+", column.casefold())) or "question"
        while label_key(name) in map(label_key, questions):
            name += "_again"
        kind = as_list(table, column) or _single(_cells(table, column), judgements)
        topic = column.replace("_", " ")
        ask = f"What is the risk of bias in this domain: {topic}?" if "ordered" in kind else f"What is the {topic}?"
        questions[name] = {"ask": f"Does this apply: {topic}?" if "positive" in kind else ask, "label": column} | kind
    return questions


def _single(cells: Sequence[str], judgements: Sequence[str]) -> dict[str, Any]:
    """`judgements` are those of all the domains, so that a class which one of them lacks is still offered."""
    keys, pooled = set(map(label_key, cells)), [*cells, *judgements]
    if scale := _scale(pooled) if cells else ():
        names = {step: step.replace("someconcerns", "some concerns") for step in scale}
        renames = {label_key(cell): (cell, names[_step(cell)]) for cell in pooled if label_key(cell) not in names}
        return {"classes": list(names.values()), "ordered": True} | (
            {"labels": dict(renames.values())} if renames else {}
        )
    if keys and keys <= YES_NO.keys() and (yes := [cell for cell in cells if YES_NO[label_key(cell)] == POSITIVE]):
        return {"positive": list({label_key(cell): cell for cell in yes}.values())}
    if len(keys) <= min(MOST_CLASSES, max(2, len(cells) // 2)):
        return {}
    return {"number": True} if all(map(_NUMBER.fullmatch, cells)) else {"text": True}


def metrics_for(questions: Sequence[dict[str, Any]]) -> list[str]:
    """The first applies to every question, and if it can be, is one that no constant answer does well on."""
    switches = ("ordered", "multiple", "entities", "number", "text")
    kinds = {next(filter(question.get, switches), "class") for question in questions}
    fitting = {
        "weighted-kappa": {"ordered"},
        "kappa": {"class", "ordered", "multiple"},
        "set-f1": {"multiple", "entities"},
    }
    first = next((metric for metric, scored in fitting.items() if kinds <= scored), "accuracy")
    lists = ["set-f1"] if kinds & fitting["set-f1"] else []
    return list(dict.fromkeys([first, "accuracy", *lists]))


def unlabelled_card(
    export: Path, card: Path, criteria: Path, text: list[str], options: ReadOptions
) -> tuple[str, dict[str, str]]:
    """The text of a card to be saved at `card`, and the criteria as a model will be asked them."""
    if criteria.suffix.lower() not in PLAIN:
        raise InputError.at(criteria, None, "save the criteria as plain text, in a file whose name ends in .txt.")
    wording, table = read_criteria(criteria), read_table(export, options=options)
    columns = [table.column(name) for name in text]
    restricted = set(ARTICLE).isdisjoint(map(str.casefold, table.columns))
    if restricted and not columns:
        message = f"has no titles or abstracts. Name the column to read with --text: {some(table.columns, 30)}."
        raise InputError.at(export, None, message)
    values = {"name": name_from(card), "criteria": _relative(criteria, card), "text": columns}
    return _render("unlabelled", values, restricted=restricted), wording
