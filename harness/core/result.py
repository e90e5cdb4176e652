"""A run's metrics with their provenance: the contents of result.json, and how they print."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from harness.core.description import Description
from harness.core.items import Shape
from harness.core.labels import Choice, Task
from harness.core.questions import AnyQuestion, FreeText
from harness.core.settings import Settings
from harness.core.tables import as_html, as_text, number, p_value, span, table

FORMAT = 2
_COMMONEST = "commonest answer"
Method = Literal["default", "bootstrap"]


class Record(BaseModel):
    """Its validator is built when it is first used, since most commands use few of these."""

    model_config = ConfigDict(defer_build=True)


class Shown(Record, ABC):
    """Prints as its table, in a notebook too."""

    @abstractmethod
    def view(self) -> RenderableType: ...

    def __str__(self) -> str:
        return as_text(self.view())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return as_html(self.view())


class Estimate(Record):
    """A metric's value and 95% interval. None means undefined, unbounded or unavailable, and `note` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    note: str | None = None
    worst_case: float | None = Field(None, exclude_if=lambda value: value is None)
    """For WSS@r: the value if tied items are read in the worst order."""


class Difference(Record):
    """A minus B on the same items, with its interval and two-sided p-value."""

    difference: float | None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    a: float | None = None
    b: float | None = None
    note: str | None = None


class Pair(Difference):
    """Two of a run's systems on the primary metric."""

    systems: tuple[str, str]
    adjusted_p: float
    """After Holm's correction for all of the run's pairs."""
    better: str | None
    """The better system, if they can be told apart."""


class FactorEffect(Record):
    """A row of a matrix's two-way ANOVA, in which each item is a block."""

    matrix: str
    metric: str
    factor: str
    items: int
    f: float | None
    df: int
    error_df: int
    epsilon: float
    """Greenhouse and Geisser's. `p` is from both degrees of freedom multiplied by it."""
    p: float | None
    partial_eta_squared: float | None


class McNemar(Record):
    """The exact test on items that one system gets right more often than the other."""

    only_a: int
    only_b: int
    p: float
    unit: Literal["item", "group"]


class Comparison(Shown):
    a: str
    b: str
    n: int
    metrics: dict[str, Difference]
    mcnemar: McNemar | None
    """Only for labels of unweighted items."""
    summary: str

    def view(self) -> RenderableType:
        return _comparison_view(self)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each metric: A's and B's values, and their difference with its interval."""
        rows = [(name, d.a, d.b, d.difference, d.low, d.high, d.p) for name, d in self.metrics.items()]
        return _frame(rows, ["metric"], ["a", "b", "difference", "low", "high", "p"])


class Confusion(Record):
    """Gold classes down, answers across, and unreadable answers apart. Counts are means over repeats."""

    classes: list[str]
    counts: list[list[float]]
    low: list[list[float]]
    high: list[list[float]]
    unreadable: list[float]


class Commonest(Record):
    """Always giving each question's commonest answer among the test items."""

    answers: dict[str, str]
    """For the questions that have classes. Other answers are document text."""
    metrics: dict[str, Estimate]
    leads: dict[str, Difference]
    """By system: its score minus this one, on the primary metric."""


class Usage(Record):
    """The requests behind a system's outputs, whenever they were made."""

    requests: int = 0
    cached: int = 0
    """How many of them this run took from the cache."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars, at the prices when each request was made. None means unknown, not free."""
    cached_input_tokens: int = 0
    """How many of the input tokens the provider read from its prompt cache."""
    dates: list[str] = []
    """The days, in UTC, on which the requests were made."""
    off_schema: int = 0
    """Replies that broke the schema that the server had accepted."""
    answered_by: dict[str, int] = {}
    """Requests by the model version that the server named."""
    omitted: list[str] = []
    """Settings that were left out because the model refuses or ignores them."""


class Fitted(Record):
    """What fitting learned, for one fold."""

    fold: int | None = None
    hash: str | None = None
    threshold: float | None = None
    details: dict[str, Any] = {}


def measure_name(name: str) -> str:
    """What a measure is called beside systems, none of which has a space in its name."""
    return f"{name} (measure)"


class Measured(Record):
    """A measure as it was taken. Scores that rest on it are compared only where its hash is the same."""

    hash: str
    settings: dict[str, Any]
    provenance: dict[str, Any]
    usage: Usage | None = None


class RunningCost(Settings):
    """Of 1,000 documents."""

    dollars: float | None = Field(None, ge=0)
    """In US dollars."""
    seconds: float | None = Field(None, ge=0)


class Interval(Record):
    """A value and its 95% confidence interval."""

    value: float
    low: float | None
    high: float | None


class Spread(Record):
    """The systems of a matrix that differ only in their seed or in the wording of their prompt."""

    name: str
    over: str
    """Such as "seeds"."""
    metric: str
    values: dict[str, float]
    typical: str
    """The system in the middle; of two, the worse."""
    mean: Interval
    """The interval covers the luck of the items and that of the seeds or wordings."""
    sd: float
    flips: Interval | None
    """The share of items on which two of them, taken at random, give different labels."""


class CurvePoint(Record):
    at: float
    systems: list[str]
    mean: Interval


class Crossing(Record):
    """The fewest training labels from which a curve stays so, against another system. None if no size tried does."""

    rival: str
    value: float
    """The rival's."""
    within_margin: int | None
    """Shown to be at most the margin behind."""
    level: int | None
    """Its mean is at least as good."""
    ahead: int | None
    """Shown to be better."""


class Curve(Record):
    """A metric against the number of training labels, or against the share that a cascade passed on."""

    name: str
    against: str
    metric: str
    points: list[CurvePoint]
    crossings: list[Crossing] = []
    sentence: str = ""


class Deployment(Record):
    """The cheapest system that is shown to be within a margin of the best."""

    metric: str
    margin: float
    best: str
    choice: str | None
    """None if no system of known cost is shown to be."""
    candidates: list[str]
    frontier: dict[str, list[str]]
    """For dollars and for seconds, the systems that no cheaper one outscores, cheapest first."""
    sentence: str


class SystemResult(Record):
    kind: str
    about: Description
    gives: Shape = "label"
    hash: str
    """Of all that can change the system's outputs, other than the data."""
    settings: dict[str, Any]
    provenance: dict[str, Any]
    """Hashes of prompts and weights, the model's revision, device and precision."""
    n: int
    complete: bool
    status: dict[str, int]
    """Outputs by status; with repeats, each item has several."""
    flags: dict[str, int] = {}
    metrics: dict[str, Estimate] = {}
    """Those that fit what it gives, with each field or question also as METRIC/NAME."""
    over_folds: dict[str, tuple[float, float]] = {}
    """By metric, the mean and SD of its values within each fold."""
    confusion: Confusion | None = None
    confusions: dict[str, Confusion] = {}
    """For each of several questions whose answer is one class."""
    agreement: dict[str, Difference] = {}
    """By metric: its mean agreement with each of two reviewers (`a`), minus theirs with each other (`b`)."""
    details: dict[str, Any] = {}
    fitted: list[Fitted] = []
    calibration: dict[str, tuple[Estimate, Estimate]] = {}
    """With `calibrate`: by metric, its value before and after."""
    usage: Usage | None = None
    per_1000: RunningCost | None = None
    """In a run of several systems: what it costs to answer, with all that it reads."""
    seconds: float = 0
    warnings: list[str] = []


class Result(Shown):
    format: int = FORMAT
    card: str
    version: int
    description: str | None = None
    question: str | None = None
    definitions: dict[str, str] = {}
    gate: dict[str, Any] | None = None
    """The card's gate section, which applies when this run is the baseline of a check."""
    sample: dict[str, Any] | None = None
    """The card's sample section, if the test items were chosen by a system's answers."""
    card_file: str | None = None
    """Where the card was, so that `leaderboard submit` can find it."""
    ranked: bool = True
    restricted: bool = False
    dataset: dict[str, Any]
    """The card's dataset section."""
    card_hash: str
    data_hash: str
    """Of every split's ids, texts and labels, before any limit."""
    test_hash: str
    """Of the test items' ids, labels, groups and folds, before any limit."""
    created: str
    versions: dict[str, str]
    n: int
    limited: bool
    heaviest_weight: float = 1
    """The most items that one test item stands for, before any limit."""
    complete: bool
    classes: list[str]
    positive: list[str]
    fields: list[str] = []
    """The fields to extract."""
    questions: list[AnyQuestion] = []
    """Those of dataset.questions."""
    commonest: Commonest | None = None
    metrics: list[str]
    """The first is the primary one."""
    intervals: Method
    systems: dict[str, SystemResult]
    consulted: dict[str, SystemResult] = {}
    """Systems that answered only the items that another passed on to them, and so have no scores."""
    measures: dict[str, Measured] = {}
    pairs: list[Pair] = []
    other_pairs: dict[str, list[Pair]] = {}
    """For systems that the primary metric does not fit, by the first metric that does."""
    anova: list[FactorEffect] = []
    spreads: list[Spread] = []
    curves: list[Curve] = []
    deployment: Deployment | None = None
    test_sets: dict[str, "Result"] = {}
    """The same fitted systems on each further test set. Each is a run of its own, in the folder @NAME."""
    summary: str
    warnings: list[str] = []
    spent: float = 0
    """US dollars that this run paid for new replies, where the price is known."""
    files: dict[str, str] = {}
    """The SHA-256 of each other file that the run wrote."""
    folder: Path | None = None
    """Where the run was written. It is not stored, so that a run folder can move."""

    @property
    def task(self) -> Task:
        """As far as scoring needs it."""
        if self.questions:
            return Task(tuple(self.questions), several=True)
        label = Choice(tuple(self.classes), tuple(self.positive), ordered=bool(self.dataset.get("ordered")))
        return Task((*([label] if self.classes else []), *(FreeText(name=name) for name in self.fields)))

    @property
    def all_systems(self) -> dict[str, SystemResult]:
        return self.systems | self.consulted

    def with_upstream(self, name: str) -> list[str]:
        """A system and all whose outputs reach it, each once."""
        others = self.all_systems[name].about.dependencies
        return list(dict.fromkeys([name, *(one for other in others for one in self.with_upstream(other))]))

    def deployment_tables(self) -> Iterator[tuple[list[str], list[list[str]]]]:
        """The headings and rows of each calibration and curve, and of the spreads."""
        for name, system in self.systems.items():
            if rows := [[metric, *map(_with_interval, both)] for metric, both in system.calibration.items()]:
                yield [name, "before calibration", "after"], rows
        for curve in self.curves:
            rows = [[f"{p.at:,.0f}" if p.at > 1 else f"{p.at:.1%}", _with_interval(p.mean)] for p in curve.points]
            yield [f"{curve.name}: {curve.against}", curve.metric], rows
        for metric in dict.fromkeys(spread.metric for spread in self.spreads):
            rows = [_spread_row(spread) for spread in self.spreads if spread.metric == metric]
            yield ["matrix", "over", f"mean {metric}", "range", "answers that flip"], rows

    def view(self) -> RenderableType:
        return _result_view(self)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each system and metric. The values of an incomplete system are missing."""
        unknown = dict.fromkeys(self.metrics, Estimate(value=None))
        rows = [
            (name, metric, one.value, one.low, one.high)
            for name, system in self.systems.items()
            for metric, one in (system.metrics if system.complete else unknown).items()
        ]
        return _frame(rows, ["system", "metric"], ["value", "low", "high"])


def _frame(rows: Sequence[Sequence[object]], names: list[str], numbers: list[str]) -> Any:
    import pandas

    return pandas.DataFrame(rows, columns=[*names, *numbers]).astype(dict.fromkeys(numbers, float))


class _Scores:
    """Systems by metrics. Metrics that do not fit across the page continue below, so that no number is cut."""

    def __init__(self, result: Result, metrics: Sequence[str]) -> None:
        self.result, self.metrics = result, metrics

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        systems, metrics = self.result.systems, self.metrics
        commonest = self.result.commonest
        names = [*systems, _COMMONEST] if commonest else list(systems)
        column = 3 + max(len("95% CI -0.111 to -0.111"), *map(len, metrics))
        across = max(1, (options.max_width - max(len("system"), *map(len, names))) // column)
        for start in range(0, len(metrics), across):
            shown = metrics[start : start + across]
            rows = [[Text(name), *(_cell(system, metric) for metric in shown)] for name, system in systems.items()]
            if commonest:
                rows.append([Text(_COMMONEST, "italic"), *(_estimate(commonest.metrics[metric]) for metric in shown)])
            if rows := [row for row in rows if any(cell.plain for cell in row[1:])]:
                yield table(["system", *shown], rows)
                yield Text()


def _cell(system: SystemResult, metric: str) -> Text:
    estimate: Estimate | None = system.metrics.get(metric)
    if estimate is None:
        return Text("" if system.complete else "incomplete")
    return _estimate(estimate, system.over_folds.get(metric))


def _estimate(estimate: Estimate, folds: tuple[float, float] | None = None) -> Text:
    below = [] if estimate.low is None else [f"95% CI {span(estimate.low, estimate.high)}"]
    if folds:
        below.append(f"folds {number(folds[0])} ± {number(folds[1])}")
    return Text.assemble((number(estimate.value), "bold"), *((f"\n{line}", "dim") for line in below))


def _result_view(result: Result) -> Group:
    title = f"{result.card} v{result.version}: {result.n:,} test items, with 95% confidence intervals (CI)"
    if any(system.over_folds for system in result.systems.values()):
        title += " and the folds' mean ± SD"
    notes: dict[str, list[str]] = {}
    for name, system in result.systems.items():
        about_metrics: dict[str, list[str]] = {}
        for metric, estimate in system.metrics.items():
            if estimate.note and metric in result.metrics:
                about_metrics.setdefault(estimate.note, []).append(metric)
        for note in [*system.warnings, *(f"{', '.join(names)}: {note}" for note, names in about_metrics.items())]:
            notes.setdefault(note, []).append(name)
    lines = [*result.warnings, *(f"{', '.join(names)}: {note}" for note, names in notes.items())]
    parts = [f"{result.metrics[0]}/{field}" for field in result.fields if result.complete]
    others = [Group(Text(f"\nTest set {name}", "bold"), _result_view(own)) for name, own in result.test_sets.items()]
    return Group(
        Text(title + "\n", "bold"),
        _Scores(result, result.metrics),
        *([_Scores(result, parts)] if len(parts) > 1 else []),
        *_by_question(result),
        *_agreement(result),
        *_anova(result),
        *(part for heads, rows in result.deployment_tables() for part in (table(heads, rows), Text())),
        Text(result.summary, "bold"),
        *(Text(curve.sentence, "bold") for curve in result.curves if curve.sentence),
        *([Text(result.deployment.sentence, "bold")] if result.deployment and _costs_money(result) else []),
        *([Text(), *(Text(f"- {line}") for line in lines)] if lines else []),
        *others,
    )


def _by_question(result: Result) -> Iterator[RenderableType]:
    """Each question on the first metric that applies to it."""
    if not result.commonest:
        return
    named = ([f"{metric}/{question.name}" for metric in result.metrics] for question in result.questions)
    parts = [first for own in named for first in [name for name in own if name in result.commonest.metrics][:1]]
    if parts and len(result.questions) > 1:
        yield _Scores(result, parts)
    if answers := [f"{name}: {answer or 'none'}" for name, answer in result.commonest.answers.items()]:
        yield Text(f"The commonest answers are {'; '.join(answers)}.\n")


def _agreement(result: Result) -> Iterator[RenderableType]:
    rows = [
        [name, metric, number(one.a), number(one.b), span(one.low, one.high), as_well(one)]
        for name, system in result.systems.items()
        for metric, one in system.agreement.items()
    ]
    if rows:
        headers = ["system", "metric", "with the reviewers", "between them", "95% CI of the difference", "verdict"]
        yield from (table(headers, rows), Text())


def as_well(lead: Difference) -> str:
    if lead.low is None or lead.high is None:
        return "unknown"
    return "agrees less" if lead.high < 0 else "agrees more" if lead.low > 0 else "cannot be told apart"


def _costs_money(result: Result) -> bool:
    return any(system.per_1000 and system.per_1000.dollars for system in result.systems.values())


def _with_interval(one: Estimate | Interval) -> str:
    return number(one.value) + ("" if one.low is None else f" ({span(one.low, one.high)})")


def _spread_row(spread: Spread) -> list[str]:
    values, flips = spread.values.values(), spread.flips
    flipped = f"{flips.value:.1%} ({flips.low:.1%} to {flips.high:.1%})" if flips else ""
    over = f"{len(values)} {spread.over}"
    return [spread.name, over, _with_interval(spread.mean), span(min(values), max(values)), flipped]


def _anova(result: Result) -> Iterator[RenderableType]:
    rows = [
        [one.matrix, one.factor, number(one.f), f"{one.df}, {one.error_df}", p_value(one.p)]
        for one in result.anova
        if one.metric == result.anova[0].metric
    ]
    if rows:
        yield from (table([f"ANOVA on {result.anova[0].metric}", "factor", "F", "df", "p"], rows), Text())


def _comparison_view(comparison: Comparison) -> Group:
    rows = (
        [name, number(d.a), number(d.b), number(d.difference, "+"), span(d.low, d.high), p_value(d.p)]
        for name, d in comparison.metrics.items()
    )
    lines = [f"- {name}: {d.note}" for name, d in comparison.metrics.items() if d.note]
    if test := comparison.mcnemar:
        lead = f"A does better on {test.only_a:,} {test.unit}s and B on {test.only_b:,}"
        lines.insert(0, f"McNemar's test: {lead}, p = {test.p:.3g}.")
    return Group(
        Text(f"A = {comparison.a}, B = {comparison.b}, on the same {comparison.n:,} items\n", "bold"),
        table(["metric", "A", "B", "A − B", "95% CI", "p"], rows),
        Text(),
        *map(Text, lines),
        Text(comparison.summary, "bold"),
    )
