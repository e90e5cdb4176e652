"""A small extraction task, and the scores of given fields."""

import json
from pathlib import Path

from harness.core.items import Output
from harness.metrics import find_metric

REFERENCE = json.loads(Path(__file__).with_name("extraction-values.json").read_text())
EXTRACTOR = {"kind": "extractor", "model": "mock/small"}
DATASET = {"label": None, "positive": None, "extract": {"sample size": "n", "drug": "drug"}}
_DRUGS = ["aspirin 75 mg", "oral metformin", ""]


def trials(n, start=0):
    """Rows of which every third names no drug."""
    rows = [{"id": f"t{at}", "n": str(100 + at), "drug": _DRUGS[at % 3]} for at in range(start, start + n)]
    return [row | {"text": f"Trial {row['id']}. We gave {row['n']} adults <{row['drug']}>."} for row in rows]


def right_answer(body):
    text = body["messages"][-1]["content"]
    size, drug = text.split("We gave ")[1].split(">.")[0].split(" adults <")
    return {"sample size": size, "drug": drug}


def terms(metric, gold, fields, status="ok", **measures):
    """`gold` and `fields` are each one text, or a mapping of fields."""
    gold, fields = ({"f": side} if isinstance(side, str) else side for side in (gold, fields))
    return list(find_metric(metric).terms(Output("1", status, fields=fields, measures=measures), gold))
