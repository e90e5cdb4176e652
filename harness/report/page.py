"""Gathers a run folder into the report."""

import tempfile
from collections.abc import Sized
from pathlib import Path
from typing import Any

from harness import web
from harness.core.errors import InputError
from harness.core.result import Result
from harness.report import curves, wording
from harness.report.cost import cost_table
from harness.report.documents import Documents
from harness.report.explanations import overview
from harness.report.lengths import against_length
from harness.report.methods import methods
from harness.report.slices import slice_scores
from harness.report.spreads import spreads
from harness.report.verifiers import changes
from harness.runner.folder import RunFolder
from harness.runner.scoring import Marked

REPORT = "report.html"
_HERE = Path(__file__).parent


def _page(scripts: list[str]) -> web.Page:
    files = [_HERE / f"{name}.js" for name in ("report", "documents", "scores", *scripts)]
    return web.Page(_HERE / "report.html.jinja", scripts=files, styles=[_HERE / "report.css"])


def write_report(folder: Path, out: Path | None = None) -> Path:
    """Write a run folder's report, by default as its report.html, and return the path."""
    run = RunFolder.open(folder)
    result, out = run.result, out or run.path / REPORT
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir() or not out.parent.is_dir():
        raise InputError.at(out, None, "cannot hold the report. Name an .html file in a folder that exists.")
    # Texts wait in a file, because the page's numbers come before them and are known only once all are read.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=out.parent) as spool:
        documents = Documents(run, spool)
        items, answers, marked = documents.add_items(), {}, {}
        for name, system in result.systems.items():
            outputs, answers[name] = documents.add_outputs(name)
            if system.complete:
                marked[name] = items.key.mark(outputs, system.gives)
        context = wording.context(result)
        # An encoder that is there only to be explained has no scores, and so no views of its own.
        shown = [name for name, system in context["systems"].items() if system.metrics or not system.complete]
        shown = shown or list(context["systems"])
        classifiers = [name for name in shown if result.systems[name].gives == "label"]
        others = [name for name in shown if name not in classifiers]
        marked = {name: marked[name] for name in shown if name in marked}
        graded = {name: marked[name] for name in others if name in marked}
        explained = {name: one for name, one in graded.items() if one.gives == "attributions"}
        lines = against_length(result)
        context |= {
            "methods": methods(result, items.key),
            "changes": changes(result, marked),
            "cost": cost_table(context["systems"], result.measures),
            "shown": shown,
            "finished": list(marked),
            "classifiers": classifiers,
            "others": others,
            "graded": list(graded),
            "explained": list(explained),
            "lengths": bool(lines),
            "test_sets": [name for name in _test_sets(result) if (out.parent / f"@{name}" / REPORT).is_file()],
            "averaged": any(len(one.answers.labels) > 1 for name, one in marked.items() if name == context["leader"]),
            "scored": [name for name, one in marked.items() if one.answers.scores is not None],
            "slices": list(items.slices),
            "shortened": documents.shortened,
            "blocks": documents.blocks(),
        }
        data = {
            "card": result.card,
            "text": result.dataset["text"],
            "labels": result.classes,
            "primary": result.metrics[0],
            "pairs": [pair.model_dump() for pair in result.pairs],
            "binary": bool(result.positive),
            "classes": context["classes"],
            "metrics": context["metrics"],
            "order": classifiers,
            "shown": shown,
            "others": others,
            "fields": result.fields,
            "graded": {name: spreads(one, result, items) for name, one in graded.items()},
            "explained": {name: overview(one) for name, one in explained.items()},
            "lengths": lines,
            "systems": {name: _system(result, name, marked.get(name)) | answers[name] for name in result.systems},
            "items": items.columns(),
            "slices": slice_scores(result, items, marked),
        }
        scripts: dict[str, Sized] = {
            "curves": classifiers,
            "item": classifiers,
            "browser": classifiers,
            "lengths": lines,
        }
        scripts |= {"spreads": graded, "explanations": explained, "answers": others}
        return _page([name for name, wanted in scripts.items() if wanted]).write(out, context, data=data)


def _test_sets(result: Result) -> list[str]:
    return list(result.dataset.get("splits", {}).get("other_tests", ()))


def _system(result: Result, name: str, marked: Marked | None) -> dict[str, Any]:
    system = result.systems[name]
    shown = system.model_dump(mode="json", include={"metrics", "confusion", "gives"})
    shown["input"] = system.settings.get("input")
    shown["verifies"] = system.settings.get("verifies")
    shown["criteria"] = system.details.get("criteria")
    if marked and marked.answers.scores is not None:
        shown["curves"] = curves.by_class(marked.answers)
        if marked.key.binary:
            shown["thresholds"] = curves.thresholds(marked.answers, wording.threshold(system))
    return shown
