"""Compares two systems, whether their answers are in results, in folders or in DataFrames."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, count, some, suggest
from harness.core.items import Output
from harness.core.labels import NEGATIVE, POSITIVE, Choice, Task
from harness.core.result import Comparison, Result
from harness.core.settings import listed
from harness.data.frame import column_name, is_frame
from harness.leaderboard.compare import SuiteComparison
from harness.leaderboard.compare import compare as compare_folders
from harness.notebook.results import Run, outputs, path_of
from harness.scoring.compare import Side, compare_sides, open_system
from harness.scoring.folder import RunFolder
from harness.scoring.score import Gold, GoldItem

_METRICS = ["mcc", "accuracy"]
_COLUMNS = 'To compare two columns of a DataFrame, write compare("old", "new", frame=frame, label="gold").'


def compare(
    a: Any,
    b: Any,
    metrics: str | Sequence[str] = (),
    *,
    run: Run | None = None,
    frame: Any = None,
    label: Any = None,
    positive: Any = None,
    group: Any = None,
    threshold: float = 0.5,
) -> Comparison | SuiteComparison:
    """A minus B on the same items. By default, on the metrics of their cards, or else on MCC and accuracy.

    Each is a system's folder, such as runs/demo/tfidf, a leaderboard entry, the result of a run of one system, or one
    system's rows of `harness.outputs`. With `run`, a result or its folder, they are the names of two of its systems.

    With `frame` and `label`, its column of gold labels, they are two more of its columns. Each holds labels, or
    probabilities that are positive from `threshold` up; {"label": COLUMN, "score": COLUMN} gives both. `positive` and
    `group` are as for `evaluate`. Without `label`, `frame` holds rows of `harness.outputs`, and they name two systems.
    """
    metrics = listed(metrics)
    if frame is None and is_frame(run):
        frame, run = run, None
    if frame is not None and (run is not None or not is_frame(frame)):
        raise InputError("frame: give a pandas DataFrame, and no `run`.")
    if frame is not None and label is not None:
        return _compare_columns(frame, (a, b), metrics, label, positive, group, threshold)
    if any(given is not None for given in (label, positive, group)) or any(hasattr(one, "dtype") for one in (a, b)):
        raise InputError(_COLUMNS)
    if frame is not None:
        names = _outputs_in(frame).system.unique()
        return _compare_outputs([frame[frame.system == _system(one, names)] for one in (a, b)], metrics)
    if run is not None:
        folder = RunFolder.open(path_of(run))
        first, second = (folder.path / _system(one, folder.result.systems) for one in (a, b))
        return compare_folders(first, second, metrics)
    if is_frame(a) or is_frame(b):
        return _compare_outputs([_outputs_in(one) if is_frame(one) else outputs(one) for one in (a, b)], metrics)
    return compare_folders(path_of(a), path_of(b), metrics)


def _system(name: object, systems: Any) -> str:
    if not isinstance(name, str) or name not in systems:
        raise InputError(f"Name two of the systems. {suggest(str(name)[:100], systems)}")
    return name


def _compare_columns(
    frame: Any, sides: Sequence[Any], metrics: Sequence[str], label: Any, positive: Any, group: Any, threshold: float
) -> Comparison:
    """They are run as imported systems, so that they get every check of labels and scores."""
    from harness.card.load import load
    from harness.notebook.evaluate import column_of, positive_of
    from harness.runner.api import run

    columns = dict(zip(map(column_name, frame.columns), (values for _, values in frame.items()), strict=True))

    def known(argument: str, given: object) -> str:
        if (name := column_of(argument, given)) not in columns:
            raise InputError(f"{argument}: the DataFrame has no column '{name}'. {suggest(name, columns)}")
        return name

    label = known("label", label)
    if blank := int(columns[label].isna().sum()):
        raise InputError(f"label: '{label}' is blank in {count(blank, 'row')}. Correct or drop those rows.")
    digits = {"1": "true", "0": "false"} if columns[label].dtype.kind == "b" else {}
    positive = positive_of(frame, label) if positive is None else positive
    table = frame.assign(_row=range(len(frame)))  # A dataset needs a text, though nothing here reads it.
    dataset = {"splits": {"test": table}, "text": "_row", "label": label, "positive": positive}
    systems, names = {}, []
    for side, given in zip("ab", sides, strict=True):
        settings = dict(given) if isinstance(given, Mapping) else {"label": known(side, given)}
        if not isinstance(given, Mapping) and _are_probabilities(columns[settings["label"]]):
            settings = {"score": settings["label"]}
        if "score" in settings and positive is None:
            raise InputError(f"{side}: probabilities need a binary task. Name the positive label in `positive`.")
        cutoff = {} if settings.keys() & {"label", "reply"} else {"threshold": threshold}
        systems[side] = {"kind": "imported", "source": table, "join": "row", "labels": digits, **cutoff, **settings}
        names.append(str(settings.get("label") or settings.get("score") or side))
    scored = ["auroc"] if all("score" in one for one in systems.values()) else []
    dataset["group"] = None if group is None else known("group", group)
    card = load({"dataset": dataset, "systems": systems, "metrics": [*_METRICS, *scored]})
    with tempfile.TemporaryDirectory() as folder:
        result = run(card, out=Path(folder, "run"), quiet=True)
        _refuse_unread(result, sides, names)
        first, second = (
            replace(open_system(Path(folder, "run", side)), name=name, path=Path(side))
            for side, name in zip("ab", names, strict=True)
        )
        return compare_sides(first, second, metrics)


def _are_probabilities(column: Any) -> bool:
    return column.dtype.kind == "f" and bool((column.dropna() % 1 != 0).any())


def _refuse_unread(result: Result, sides: Sequence[Any], names: Sequence[str]) -> None:
    """A run would count them as wrong and say so, but a comparison has no place to say it."""
    for system, given, name in zip(result.systems.values(), sides, names, strict=True):
        if (unread := system.n - system.status["ok"]) and not isinstance(given, Mapping):
            raise InputError(
                f"'{name}' is blank or holds no known label in {count(unread, 'row')}. Correct or drop those rows. "
                f"To count them as wrong, give {{'label': '{name}'}} in place of the column's name."
            )


def _outputs_in(frame: Any) -> Any:
    if missing := [name for name in ("system", "id", "gold", "label", "status") if name not in frame.columns]:
        raise InputError(
            f"The DataFrame lacks {some(missing)}, which `harness.outputs` gives for a task of one label. "
            f"For questions, fields or texts, compare results. {_COLUMNS}"
        )
    return frame


def _compare_outputs(frames: Sequence[Any], metrics: Sequence[str]) -> Comparison:
    """On the items that the frames hold, with the groups, folds and weights that they had in their run."""
    binary = all(frame.gold.dtype.kind == "b" for frame in frames)
    sides = [_rows(_outputs_in(frame), binary) for frame in frames]
    first, second = ({row["id"]: (row["gold"], row.get("group"), row.get("weight", 1)) for row in own} for own in sides)
    if differing := sorted(item for item in first | second if first.get(item) != second.get(item)):
        raise InputError(
            f"The two sides differ in their items or gold labels, such as {some(differing)}. Keep the same."
        )
    folds = defaultdict(set)
    for row in (row for own in sides for row in own if "fold" in row):
        folds[row["id"]].add(int(row["fold"]))
    items = [
        GoldItem(item, gold, group, tuple(sorted(folds[item])), weight=weight)
        for item, (gold, group, weight) in sorted(first.items())
    ]
    seen = {row[key] for own in sides for row in own for key in ("gold", "label") if key in row}
    seen |= {name for own in sides for row in own for name in _scores(row)}
    label = Choice((NEGATIVE, POSITIVE), (POSITIVE,)) if binary else Choice(tuple(sorted(seen)))
    key = Gold(items, label.classes, binary, heaviest=max(item.weight for item in items), task=Task.of(label))
    marks = (partial(Gold.mark, outputs=list(map(_output, own))) for own in sides)
    one, other = (
        Side(own[0]["system"], Path(side), key, mark, _METRICS, {})
        for side, own, mark in zip("ab", sides, marks, strict=True)
    )
    try:
        return compare_sides(one, other, metrics)
    except ValueError as error:
        raise InputError(f"Each item needs one finished row for every repeat, but {error}.") from None


def _rows(frame: Any, binary: bool) -> list[dict[str, Any]]:
    """Without their blank cells, and with the labels that the run gave them."""
    if len(names := frame.system.unique()) != 1:
        raise InputError(f"Each side needs the rows of one system, but one has {some(names) or 'no rows'}.")
    blank = frame.isna().to_dict("records")
    rows = [
        {k: v for k, v in row.items() if not na[k]} for row, na in zip(frame.to_dict("records"), blank, strict=True)
    ]
    for row in rows:
        if not row.keys() >= {"id", "gold", "status"}:
            raise InputError("Every row needs its id, gold label and status. Drop the rows that lack one.")
        for key in row.keys() & {"id", "group", "gold", "label"}:
            row[key] = str(row[key]).lower() if binary and key in ("gold", "label") else str(row[key])
    return rows


def _scores(row: Mapping[str, Any]) -> dict[str, float]:
    return {key.removeprefix("score."): value for key, value in row.items() if str(key).startswith("score.")}


def _output(row: Mapping[str, Any]) -> Output:
    output = Output(
        row["id"], row["status"], label=row.get("label"), score=row.get("score"), scores=_scores(row) or None
    )
    output.repeat, output.fold = int(row.get("repeat", 0)), int(row["fold"]) if "fold" in row else None
    output.flags = row.get("flags", "").split()
    return output
