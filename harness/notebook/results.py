"""A run's outputs as a DataFrame."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.items import Output
from harness.core.labels import POSITIVE
from harness.core.result import Result
from harness.core.settings import listed
from harness.scoring.folder import ITEMS, RunFolder

Run = Result | str | Path


def outputs(run: Run, systems: str | Sequence[str] = ()) -> Any:
    """A DataFrame with a row for each system, test item and repeat, from a result or a run's folder.

    In a binary task, `gold` and `label` are booleans, and `score` is the probability of the positive class. The columns
    that the systems read come last. Those that do not apply to the run, such as `fold`, are left out.
    """
    import pandas

    folder = RunFolder.open(path_of(run))
    items = {item["id"]: (at, item) for at, item in enumerate(folder.rows(ITEMS))}
    rows = []
    for name in listed(systems) or folder.result.systems:
        for output, stored in sorted(folder.stored_outputs(name), key=lambda pair: items[pair[0].item][0]):
            item = items[output.item][1]
            row = {"system": name, "id": output.item, **dict(_cells(output, item, bool(folder.result.positive)))}
            row["reply"] = stored.get("reply")
            own = item.get("slices", {}) | item["fields"]
            rows.append(row | {f"input_{key}" if key in row else key: value for key, value in own.items()})
    types: dict[str, Any] = {"reason": "string"}
    if folder.result.positive:
        types |= {"gold": "boolean", "label": "boolean", "correct": "boolean", "score": float}
    elif folder.result.classes:
        types |= {"label": "string", "correct": "boolean"}
    table = pandas.DataFrame(rows)
    return table[[name for name in table if name in types or table[name].notna().any()]].astype(types)


def _cells(output: Output, item: dict[str, Any], binary: bool) -> Iterator[tuple[str, Any]]:
    gold, label = item.get("gold"), output.label if output.status == "ok" else None
    yield "gold", gold and (gold == POSITIVE if binary else gold)
    yield "label", label and (label == POSITIVE if binary else label)
    answers_label = gold and output.status != "failed" and (output.fields, output.text, output.tokens) == (None,) * 3
    yield "correct", label == gold if answers_label else None
    yield "score", output.score
    yield from ((f"score.{name}", score) for name, score in (output.scores or {}).items())
    given = (output.fields or {}) | {name: answer.value for name, answer in (output.answers or {}).items()}
    right = item.get("extract") or item.get("answers", {})
    for name in right | given:
        yield from ((f"gold.{name}", right.get(name)), (f"answer.{name}", given.get(name)))
    yield from {"answer": output.text, "tokens": output.tokens, "attributions": output.attributions}.items()
    yield from {"status": output.status, "reason": output.reason, "repeat": output.repeat, "fold": output.fold}.items()
    yield "flags", " ".join(output.flags) or None
    yield from {"group": item.get("group"), "weight": item.get("weight", 1)}.items()


def path_of(run: object) -> Path:
    if isinstance(run, Result) and run.folder:
        if RunFolder.open(run.folder).result.files != run.files:
            message = "has been replaced by a later run. Open the copy that was kept of it, or give each its own `out`."
            raise InputError.at(run.folder, None, message)
        return run.folder
    if not isinstance(run, str | os.PathLike):
        raise InputError(f"Give a card's result or a folder, not a value of type {type(run).__name__}.")
    return Path(run)
