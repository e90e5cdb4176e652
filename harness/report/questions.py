"""A run of several questions: its views in the report, its traffic lights, and where it differs from the reviewers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.core import sheets
from harness.core.errors import InputError, some
from harness.core.files import private_folder
from harness.core.findings import finding
from harness.core.items import Output, by_item
from harness.core.labels import Choice
from harness.core.questions import Classes
from harness.core.result import Result, as_well
from harness.metrics.answers import is_right
from harness.report.documents import shown
from harness.report.scores import metric_words
from harness.scoring.folder import RunFolder
from harness.scoring.score import GoldItem, ScoredOutputs
from harness.stats.counts import confusion
from harness.web import figures
from harness.web.figures import Study

MOST_LIGHTS = 20_000
"""Over all of its figures. With more, the page offers none. `harness figure` draws any number."""
REVIEWERS = "the reviewers"
_COLUMNS = ("item", "question", "system", "reviewers_answer", "system_answer", "quote", "rationale", "problem", "times")


def view(result: Result, items: Sequence[GoldItem], scored: Mapping[str, ScoredOutputs]) -> dict[str, Any]:
    """What the template and the scripts need."""
    task, drawn = result.task, {}
    if 0 < len(figures.domains(task)) * len(items) * (len(scored) + 1) <= MOST_LIGHTS:
        for name, outputs in {REVIEWERS: None, **{name: one.outputs for name, one in scored.items()}}.items():
            own = task, _studies(result, items, outputs), _credit(name)
            drawn[name] = {"summary": figures.summary(*own), "lights": figures.traffic_lights(*own)}
    return {
        "asked": {name: question.ask for name, question in task.named.items()},
        "commonest": result.commonest and result.commonest.model_dump(),
        "usual": {
            name: shown(task.named[name], answer) if isinstance(task.named[name], Choice) else answer
            for name, answer in (result.commonest.answers if result.commonest else {}).items()
        },
        "unreadable": {name: _unreadable(one) for name, one in scored.items()},
        "matrices": {name: list(_matrices(one)) for name, one in scored.items()},
        "agreement": [
            {"system": name, "metric": metric_words(metric)["label"], "question": question or "all"}
            | {"lead": lead.model_dump(), "verdict": as_well(lead)}
            for name, system in result.systems.items()
            for key, lead in system.agreement.items()
            for metric, _, question in [key.partition("/")]
        ],
        "figures": drawn,
    }


def _unreadable(scored: ScoredOutputs) -> float:
    """The share of answers, since one may be unreadable in a reply whose others are not."""
    outputs = (output for own in scored.outputs.values() for output in own)
    return fmean(output.answer(name).status != "ok" for output in outputs for name in scored.gold.task.named)


def _matrices(scored: ScoredOutputs) -> Iterator[dict[str, Any]]:
    """One for each question of one class, and one for each of a question's several classes."""
    for name, question in scored.gold.task.named.items():
        for head, own in zip(question.heads, scored.heads(name), strict=False):
            matrix = confusion(own.answers, own.gold.classes).model_dump()
            names = {"name": head.name, "question": name, "whole": not isinstance(question, Classes)}
            yield matrix | names | {"classes": [shown(head, one) for one in head.classes]}


def _studies(result: Result, items: Sequence[GoldItem], outputs: Mapping[str, Sequence[Output]] | None) -> list[Study]:
    """A system's judgements, or without `outputs` the reviewers'."""
    if outputs is None:
        return [Study(item.id, item.answers) for item in items]
    studies, domains = [], figures.domains(result.task)
    for item in items:
        found = {question.name: finding(question, outputs[item.id]) for question in domains}
        unchecked = [name for name, one in found.items() if one.doubt]
        studies.append(Study(item.id, {name: one.value for name, one in found.items()}, unchecked))
    return studies


def _credit(name: str) -> str:
    return "Judged by the reviewers." if name == REVIEWERS else f"Judged by a model: {name}."


def write_run_figures(run: RunFolder, out: Path, system: str | None, reviewers: bool) -> list[Path]:
    result = run.result
    figures.check_figure(out, result.task)
    if reviewers and system:
        raise InputError("A figure shows one set of judgements. Give --system or --reviewers, not both.")
    if not (reviewers or system or len(result.systems) == 1):
        raise InputError(
            f"Say whose judgements to draw, with --reviewers or with --system: {some(result.systems, 30)}."
        )
    name = REVIEWERS if reviewers else system or next(iter(result.systems))
    outputs = None if reviewers else run.scored(name).outputs
    return figures.write_figures(out, result.task, _studies(result, run.gold.items, outputs), _credit(name))


def write_disagreements(run: RunFolder, out: Path) -> Path:
    """A row for each different answer that a system gave and the reviewers did not."""
    if not run.result.task.several:
        remedy = "For one label, open the report, and download the items that were answered wrongly."
        raise InputError.at(out, None, f"a sheet of disagreements needs a run with dataset.questions. {remedy}")
    if out.exists():  # It may be the data, or an earlier sheet that holds someone's notes.
        raise InputError.at(out, None, "is already there, and would be overwritten. Give --out another name.")
    rows = list(_disagreements(run))
    private_folder(out.parent)
    if out.suffix.lower() != ".xlsx":
        sheets.write_sheet(out, _COLUMNS, rows)
    elif len(rows) >= sheets.MOST_ROWS or any(len(str(cell)) > sheets.LONGEST_CELL for row in rows for cell in row):
        raise InputError.at(out, None, "these disagreements are too many or too long for Excel. Write .csv.")
    else:
        sheets.write_workbook(out, _COLUMNS, rows, wrapped=("quote", "rationale", "problem"))
    return out


def _disagreements(run: RunFolder) -> Iterator[list[sheets.Cell]]:
    answered = {name: by_item(run.outputs(name)) for name in run.result.systems}
    for item in run.gold.items:
        for question in (one for one in run.result.questions if one.name in item.answers):
            gold = item.answers[question.name]
            for system, outputs in answered.items():
                same: dict[object, list[Output]] = {}
                for output in (one for one in outputs[item.id] if one.status != "failed"):
                    if not is_right(question, gold, answer := output.answer(question.name)):
                        key = question.key(answer.value) if answer.status == "ok" else None
                        same.setdefault(key, []).append(output)
                for own in same.values():
                    found = finding(question, own)
                    said = "" if found.value is None else shown(question, found.value)
                    problem = ": ".join(filter(None, (found.doubt, found.detail)))
                    about = [item.id, question.name, system, shown(question, gold), said]
                    yield [*about, found.quote, found.rationale, problem, len(own)]
