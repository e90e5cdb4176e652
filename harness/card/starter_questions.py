"""For a first card: which columns are the answers to several questions, and what kind of answer each holds."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.core.labels import POSITIVE, YES_NO, label_key
from harness.core.questions import FreeText
from harness.data.formats.columns import labels_in
from harness.data.table import Table

MOST_CLASSES = 40
_SCALES = [
    ("low", "unclear", "high"),
    ("low", "someconcerns", "high"),
    ("low", "moderate", "serious", "critical"),
]
_ONE_REVIEWER = re.compile(r"review|rater|annotat|screener|coder|reader", re.I)
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?")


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
