"""A plan or a report as tables, for the terminal and for the page. Neither holds a document's text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from harness import web
from harness.audit.looks import Look
from harness.audit.plan import Design, percent
from harness.audit.report import Report
from harness.core.errors import InputError, count, some
from harness.core.result import Estimate
from harness.core.tables import number, span, table

HERE = Path(__file__).parent
PAGE = web.Page(HERE / "report.html.jinja", [HERE / "report.js"])
Cell = str | int | Estimate


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    lede: str
    text: Sequence[str]
    numbers: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def plan_view(design: Design, figures: Mapping[str, Any]) -> Iterator[RenderableType]:
    drawn = f" of the audited class, for which about {design.documents:,} are drawn" if design.prevalence < 1 else ""
    yield Text(f"Review {count(design.n, 'document')}{drawn}.", "bold")
    yield f"{count(design.looks, 'look')}, after {some((f'{n:,}' for n in design.sizes), 60)}."
    good, poor = percent(design.accuracy), percent(round(design.accuracy - design.margin, 12))
    for reading, own in figures["readings"].items():
        yield Text(f"\nThe {reading} reading", "bold")
        yield Text(design.explain(reading))
        beside = f", beside a reviewer who is {good} right" if reading == "paired" else ""
        yield f"  Power (a model that is {good} right passes{beside}): {own['power']:.1%}"
        yield f"  False pass (a model that is {poor} right passes{beside}): {own['false_pass']:.1%}"
        yield f"  Reviewing: {own['hours']:,.1f} hours, and any adjudication"
        if own["power"] < 0.8:
            yield "  That power is low: a good model would often not pass. Review more, with --size."


def grids(report: Report) -> Iterator[Grid]:
    plan = report.plan
    if report.looks and plan.design:
        paired = plan.design.reading == "paired"
        yield Grid(
            "looks",
            "Looks",
            "Each look is an interim analysis of the first documents of the sample. Its confidence level is above 95%, "
            "to allow for testing more than once.",
            ["Look", "Verdict", "Level"],
            [
                *("Documents", "Model right"),
                *(["Only model", "Only reviewer", "Difference (percentage points)"] if paired else ["Agreement (%)"]),
            ],
            [
                [
                    *(str(look.look), look.verdict, f"{100 * (1 - look.alpha):.4g}%", look.n, look.right),
                    *([look.only_model or 0, look.only_reader or 0] if paired else []),
                    _in_percent(look),
                ]
                for look in report.looks
            ],
        )
    if report.classes:
        doubt = any(score.worst_case != score.accuracy for score in report.classes)
        scope = "all" if report.finished else "the last look's"
        yield Grid(
            "classes",
            "Accuracy by class",
            f"On {scope} {count(report.classes[0].n, 'finished document')}, by the reviewers' label, with 95% "
            "confidence intervals. These figures are descriptive, and the verdict comes only from the looks. "
            "Precision is how often the model's label is right."
            + (" The worst case puts each unsure or skipped document where it hurts that class most." if doubt else ""),
            ["Class"],
            ["Documents", "Model right", "Accuracy (%)", *(["Worst case (%)"] if doubt else []), "Precision (%)"],
            [
                [
                    *(s.label or "All documents", s.n, s.right),
                    *map(_in_percent, [s.accuracy, *([s.worst_case] if doubt else []), s.precision]),
                ]
                for s in report.classes
            ],
        )
    if report.ratings:
        yield Grid(
            "ratings",
            "Ratings",
            "Means from 1 to 5, with 95% confidence intervals over the pairs. They hold for these raters only.",
            ["Rater"],
            ["Pairs", *plan.methods, "Difference"],
            [[r.rater or "All raters", r.n, *r.means.values(), r.difference] for r in report.ratings],
        )
    if report.documents:
        listed = some((f"{one['document']} ({one['state']})" for one in report.undecided), 30)
        rows = sorted(report.documents.items(), key=lambda pair: -pair[1])
        yield Grid(
            "documents", "Documents", listed and f"Undecided, by number: {listed}.", ["State"], ["Documents"], rows
        )
    if report.reviewers:
        lede = ""
        if both := report.agreement:
            value = f"{number(both.kappa.value)} ({both.kappa.note or span(both.kappa.low, both.kappa.high)})"
            lede = f"Two readers agreed on {both.agreed:,} of {count(both.n, 'document')}; kappa {value}."
        heads = ["Answers", "Unsure or skipped", "Revised"]
        yield Grid("reviewers", "Reviewers", lede, ["Name", "Role"], heads, [[*r.values()] for r in report.reviewers])


def _in_percent(share: Estimate | Look) -> Estimate:
    """The unit of the verdict's sentence and of the chart."""
    value, low, high = (None if part is None else 100 * part for part in (share.value, share.low, share.high))
    return Estimate(value=value, low=low, high=high)


def report_view(report: Report) -> Iterator[RenderableType]:
    def text(cell: Cell) -> str:
        if isinstance(cell, Estimate):
            return number(cell.value) + (f" ({span(cell.low, cell.high)})" if cell.low is not None else "")
        return cell if isinstance(cell, str) else f"{cell:,}"

    yield Text(report.sentence, "bold")
    yield from (Text(f"- {note}") for note in report.notes)
    for grid in grids(report):
        yield Text.assemble((f"\n{grid.title}", "bold"), f". {grid.lede}" if grid.lede else "")
        yield table([*grid.text, *grid.numbers], ([text(cell) for cell in row] for row in grid.rows))
    yield f"\nPlan {report.plan_hash}, frozen {report.frozen} UTC."


def write_page(report: Report, path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError.at(path, None, "the report is a page. Name a file that ends in .html.")
    plan, design = report.plan, report.plan.design
    titles = {"audit": f"Audit of {plan.model}", "rating": "Ratings of explanations", "match": "Match judgements"}
    chart = design and {"sizes": design.sizes, "threshold": design.threshold, "paired": design.reading == "paired"}
    title = titles[plan.mode]
    data = {"title": title, "design": chart, "methods": plan.methods, **report.model_dump(include={"looks", "ratings"})}
    PAGE.write(path, {"title": title, "report": report, "grids": list(grids(report))}, data=data)
