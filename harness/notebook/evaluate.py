"""Scores systems on a DataFrame, by writing the card that says so and running it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

from harness.api import run
from harness.card.load import load
from harness.card.model import Card
from harness.core.errors import InputError
from harness.core.labels import NEGATIVE, POSITIVE, YES_NO, label_key
from harness.core.result import Result
from harness.core.settings import listed
from harness.data.frame import column_name, is_frame
from harness.data.settings import DatasetSettings
from harness.notebook.arguments import RUN, check_keywords

_DATASET = DatasetSettings.model_fields.keys() - {"source", "splits"}
_CARD = Card.model_fields.keys() - {"dataset"}


def evaluate(
    frame: Any,
    *,
    text: Any,
    systems: Mapping[str, Any] | Sequence[Any],
    label: Any = None,
    metrics: str | Sequence[str] | None = None,
    train: Any = None,
    validation: Any = None,
    model: str | None = None,
    **settings: Any,
) -> Result:
    """Score systems on every row of a DataFrame, write a new folder under runs/, and return the result.

    `text` and `label` name columns. A system is a function of the text, a scikit-learn pipeline, or the settings that a
    card would give it. Systems that learn are fitted on the DataFrame `train`, or else cross-validated in five `folds`.
    Other keywords are those of a card, such as `question`; of its dataset, such as `positive` and `group`; and of
    `run`, such as `budget`. Labels of 1 and 0, true and false, or yes and no need no `positive`.

    Raises InputError for a mistake. If a server fails or a function raises, the result's `complete` is false.
    """
    splits = {name: one for name, one in [("train", train), ("validation", validation)] if one is not None}
    for name, given in {"frame": frame, **splits}.items():
        if not is_frame(given):
            raise InputError(f"{name}: give a pandas DataFrame, not a value of type {type(given).__name__}.")
    check_keywords("evaluate", settings | {"model": model}, {*_DATASET, *_CARD, *RUN, "train", "validation"})
    dataset, card, options = ({k: v for k, v in settings.items() if k in own} for own in (_DATASET, _CARD, RUN))
    dataset["text"] = [column_of("text", one) for one in (text if isinstance(text, list) else [text])]
    if label is not None:
        dataset["label"] = column_of("label", label)
        if not {"positive", "classes", "labels"} & dataset.keys():
            dataset["positive"] = positive_of(frame, dataset["label"])
    if isinstance(dataset.get("folds"), int):
        dataset["folds"] = {"k": dataset["folds"]}
    card = {"name": "evaluation", "systems": _named(systems)} | card
    card |= {} if metrics is None else {"metrics": listed(metrics)}

    if "split" in dataset and not splits:
        checked = load(card | {"dataset": dataset | {"source": frame}}, model=model)
    else:
        dataset["splits"] = splits | {"test": frame}
        folds = {} if splits or {"folds", "review"} & dataset.keys() else {"folds": dict[str, int]()}
        checked = load(card | {"dataset": dataset | folds}, model=model)
        if folds and not any(one.trains or one.tunes_threshold or one.sweep for one in checked.systems.values()):
            checked = load(card | {"dataset": dataset}, model=model)
    result = run(checked, out=options.pop("out", None) or _new_folder(checked.name), **options)
    assert isinstance(result, Result)
    _check_answers(result)
    return result


def column_of(argument: str, name: object) -> str:
    if not isinstance(name, str | int | float | tuple):
        raise InputError(f"{argument}: give the name of a column, not a value of type {type(name).__name__}.")
    return column_name(name)


def positive_of(frame: Any, label: str) -> str | None:
    """The way in which a column of yes and no writes yes."""
    found = [at for at, name in enumerate(frame.columns) if column_name(name).casefold() == label.casefold()]
    values = [value for at in found for value in frame.iloc[:, at].dropna().map(str).unique() if value.strip()]
    meanings = {YES_NO.get(label_key(value)): value for value in values}
    return meanings[POSITIVE] if meanings.keys() == {NEGATIVE, POSITIVE} else None


def _named(systems: Any) -> Mapping[str, Any]:
    """Those in a list are named after their function, class or kind."""
    if isinstance(systems, Mapping) and not isinstance(systems.get("kind"), str):
        return systems
    named, seen = {}, Counter[str]()
    for system in listed(systems):
        name = system.get("kind") if isinstance(system, Mapping) else getattr(system, "__name__", None)
        name = str(name or type(system).__name__).strip("<_>").lower()
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name}-{seen[name]}"] = system
    return named


def _new_folder(name: str) -> Path:
    """So that a result keeps its outputs when its cell is run again."""
    first = Path("runs", f"{name}.{datetime.now():%Y-%m-%dT%H%M%S}").absolute()
    return next(path for path in chain([first], (Path(f"{first}-{n}") for n in count(2))) if not path.exists())


def _check_answers(result: Result) -> None:
    """A function that never gives a label has been misunderstood, and its score would say nothing of it."""
    for name, system in result.systems.items():
        if system.kind == "python" and system.complete and not system.status["ok"]:
            classes = "True or False" if result.positive else f"one of {', '.join(result.classes[:30])}"
            remedy = "" if result.positive else " To return True or False, name the positive label in `positive`."
            raise InputError.under("systems", name, message=f"it never returned a label. Return {classes}.{remedy}")
