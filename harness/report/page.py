"""Gathers a run folder into the report. The module of a view is imported only for a run that has the view."""

import tempfile
from pathlib import Path
from typing import Any

from harness import web
from harness.core.result import Result, SystemResult
from harness.report import scores
from harness.report.documents import Documents
from harness.report.methods import methods
from harness.report.outputs import changes, overview, spreads
from harness.scoring.folder import RunFolder
from harness.scoring.score import ScoredOutputs

REPORT = "report.html"
_HERE = Path(__file__).parent
_UNGRADED = ("label", "answers")
_SCRIPTS = {
    "curves": ("classifiers",),
    "browser": ("classifiers",),
    "deployment": ("deployment", "lengths"),
    "explanations": ("explained",),
    "answers": ("graded", "others"),
    "questions": ("questions",),
}
"""A page needs each if it has anything for one of these views."""


def write_report(folder: Path, out: Path | None = None) -> Path:
    """Write a run folder's report, by default as its report.html, and return the path.

    If `out` names a spreadsheet, it gets the answers on which the systems and the reviewers disagree.
    """
    run = RunFolder.open(folder)
    out = Path(out or run.path / REPORT)
    if out.suffix.lower() in (".xlsx", ".csv", ".tsv"):
        from harness.report.questions import write_disagreements

        return write_disagreements(run, out)
    web.check_report_path(out)
    # Texts wait in a file, because the page's numbers come before them and are known only once all are read.
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=out.parent) as spool:
        return _write(run.result, Documents(run, spool), out)


def _write(result: Result, documents: Documents, out: Path) -> Path:
    context = scores.context(result)
    # An encoder that is there only to be explained has no scores, and so no views of its own.
    shown = [name for name, system in context["systems"].items() if system.metrics or not system.complete]
    shown = shown or list(context["systems"])
    items, answers, scored = documents.add_items(), {}, {}
    for name, system in context["systems"].items():
        outputs, answers[name] = documents.add_outputs(name)
        if system.complete and name in shown:
            scored[name] = items.gold.mark(outputs, system.gives)
    classifiers = [name for name in shown if result.systems[name].gives == "label"]
    views: dict[str, Any] = {  # The template and the scripts both read these.
        "shown": shown,
        "classifiers": classifiers,
        "others": [name for name in shown if name not in classifiers and not result.questions],
        "questions": None,
        "graded": {name: spreads(one, result, items) for name, one in scored.items() if one.gives not in _UNGRADED},
        "explained": {name: overview(one) for name, one in scored.items() if one.gives == "attributions"},
        "deployment": scores.what_to_deploy(result),
        "lengths": scores.against_length(result),
        "slices": [],
        "averaged": [name for name, one in scored.items() if len(one.answers.labels) > 1],
        "weighted": items.gold.weights is not None,
    }
    if result.task.several:
        from harness.report import questions

        views["questions"] = questions.view(result, items.rows, scored)
    if items.slices:
        from harness.report.slices import slice_scores

        views["slices"] = slice_scores(result, items, scored)
    test_sets = result.dataset.get("splits", {}).get("other_tests", ())
    context |= views | {
        "methods": methods(result, items.gold),
        "changes": changes(result, scored),
        "cost": scores.cost_table(context["systems"] | result.consulted, result.measures),
        "finished": list(scored),
        "test_sets": [name for name in test_sets if (out.parent / f"@{name}" / REPORT).is_file()],
        "scored": [name for name, one in scored.items() if one.answers.scores is not None],
        "shortened": documents.shortened,
        "blocks": documents.blocks(),
    }
    data = views | {
        "card": result.card,
        "text": result.dataset["text"],
        "labels": result.classes,
        "primary": result.metrics[0],
        "pairs": [pair.model_dump() for pair in result.pairs],
        "binary": bool(result.positive),
        "classes": context["classes"],
        "metrics": context["metrics"],
        "fields": result.fields,
        "systems": {name: _system(system, scored.get(name)) | answers[name] for name, system in result.systems.items()},
        "items": items.columns(),
    }
    scripts = ["report", "documents", "scores", *(name for name, own in _SCRIPTS.items() if any(map(views.get, own)))]
    page = web.Page(_HERE / "report.html.jinja", [_HERE / f"{name}.js" for name in scripts], [_HERE / "report.css"])
    return page.write(out, context, data=data)


def _system(system: SystemResult, scored: ScoredOutputs | None) -> dict[str, Any]:
    shown = system.model_dump(mode="json", include={"metrics", "confusion", "gives"})
    shown |= system.about.model_dump(include={"input", "verifies"})
    shown["criteria"] = system.details.get("criteria")
    if scored and scored.answers.scores is not None:
        from harness.report import curves

        shown["curves"] = curves.by_class(scored.answers)
        if scored.gold.binary:
            shown["thresholds"] = curves.thresholds(scored.answers, _threshold(system), system.about.strict_threshold)
    return shown


def _threshold(system: SystemResult) -> float | None:
    """The one threshold that a system used, if it was given or fitted one."""
    fitted = {one.threshold for one in system.fitted} - {None}
    return fitted.pop() if len(fitted) == 1 else system.about.threshold.get("at")
