"""Reviewed documents as a dataset, with a card that runs on it."""

import json
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from harness.audit.pairs import MATCH
from harness.audit.review import reviews
from harness.audit.store import Audit, opened
from harness.core.errors import InputError, count
from harness.core.files import private_folder, writing

DATA, CARD = "reviewed.jsonl", "card.yaml"


def export_dataset(folder: Path, out: Path) -> tuple[int, list[str]]:
    """Write the settled documents and their card. JSON Lines keeps every text as it is, which a safe CSV cannot."""
    with opened(folder) as audit:
        if audit.plan.mode == "rating":
            raise InputError.at(folder, None, "holds ratings, not labels. `harness audit report --json` gives them.")
        for name in (DATA, CARD):
            audit.check_output(out / name)
        found, rows = reviews(audit), []
        for sealed in audit.db.execute("SELECT * FROM sealed ORDER BY position").fetchall():
            if (label := found[sealed["position"]].label) is not None:
                rows.append(_row(audit, sealed, label))
        if not rows:
            raise InputError.at(folder, None, "has no settled document yet. Review some with `harness audit serve`.")
        card = _card(audit, rows)
    left = len(found) - len(rows)
    notices = [f"Left out {count(left, 'document')} without a settled label; these may be the hard ones."] * bool(left)
    if any(abs(row.get("weight", 1) - 1) > 1e-3 for row in rows):
        notices.append("The sample is weighted, and a card's metrics are not: they will describe the sample.")
    card["description"] = " ".join([card["description"], *notices])
    with writing(private_folder(out) / DATA) as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    with writing(out / CARD) as file:
        YAML().dump(card, file)
    return len(rows), notices


def _row(audit: Audit, sealed: Any, label: str) -> dict[str, Any]:
    panes, row = audit.panes(sealed["position"]), {"id": sealed["id"], "label": label}
    if audit.plan.mode == "match":
        return row | dict(panes)
    text = "\n\n".join(text for _, text in panes if text)
    return row | {"text": text, "deployed": sealed["answer"], "stratum": sealed["stratum"], "weight": sealed["weight"]}


def _card(audit: Audit, rows: list[dict[str, Any]]) -> dict[str, Any]:
    plan = audit.plan
    dataset: dict[str, Any] = {"splits": {"test": DATA}, "id": "id", "text": "text", "label": "label"}
    systems: dict[str, Any] = {"llm": {"kind": "llm"}}
    if plan.mode == "match":
        dataset |= {"text": [name for name in rows[0] if name not in ("id", "label")], "positive": MATCH}
    else:
        deployed = {"kind": "imported", "model": plan.model, "source": DATA, "join": "id", "label": "deployed"}
        systems = {"deployed": deployed} | systems
    return {
        "name": "reviewed",
        "description": f"Labelled blind, under the plan {audit.hash}.",
        "restricted": True,  # They are production documents until their owner says otherwise.
        "question": plan.question,
        "dataset": dataset | {"classes": plan.labels},
        "systems": systems,
        "metrics": ["mcc", "accuracy"],
    }
