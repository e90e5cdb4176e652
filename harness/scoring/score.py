"""Scores outputs against gold labels. It needs no model, so a stored run can be scored again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from math import isfinite
from statistics import fmean, stdev
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.items import NO_SCORE, Marks, Output, Shape, by_item
from harness.core.labels import Answer, Question, Task, Value
from harness.core.result import Difference, Estimate, McNemar, Method, Pair, Result
from harness.data.dataset import Dataset
from harness.metrics import find_metric
from harness.metrics.answers import AnswerMetric, QuoteMetric, is_right
from harness.metrics.base import MAX_UNRATED, NO_RATING, Metric, finite
from harness.metrics.means import MeanMetric
from harness.metrics.questions import OverQuestions, Piece, for_task, with_parts
from harness.stats.answers import UNREADABLE, Floats, Ints, Predictions
from harness.stats.exact import holm, sign_test
from harness.stats.resample import intervals, p_values, shared_differences

ALPHA = 0.05
_ONE_BY_ONE = 4
"""Up to so many systems, each pair gets the very draws that `compare` gives it. More systems share their draws."""
_TESTED_AGAIN = 25
"""Up to so many systems, a pair with at most ten shared draws beyond zero is tested again alone."""
_FIGURES = ("difference", "low", "high", "p", "a", "b")


@dataclass(frozen=True)
class GoldItem:
    """What scoring needs to know of a test item."""

    id: str
    gold: str
    group: str | None = None
    folds: tuple[int, ...] = ()
    """The fold that holds it out in each round."""
    answers: Mapping[str, Value] = field(default_factory=dict)
    """By field or question."""
    weight: float = 1
    evidence: Mapping[str, Marks] = field(default_factory=dict)

    @classmethod
    def read(cls, row: Mapping[str, Any]) -> "GoldItem":
        """From a line of a run's items.jsonl."""
        folds, answers = tuple(row.get("folds", ())), row.get("extract") or row.get("answers", {})
        weight, evidence = row.get("weight", 1), row.get("evidence", {})
        return cls(row["id"], row.get("gold", ""), row.get("group"), folds, answers, weight, evidence)


@dataclass(frozen=True)
class Gold:
    """The answer key of a test set."""

    items: Sequence[GoldItem]
    """Sorted by id, so that no score depends on a file's order."""
    classes: Sequence[str]
    binary: bool
    method: Method = "default"
    heaviest: float = 1
    """The largest weight in the whole test set, of which these items may be a sample."""
    task: Task = field(default_factory=Task)

    @classmethod
    def of(cls, data: Dataset, method: Method = "default") -> "Gold":
        items = [
            GoldItem(e.item.id, e.gold, e.group, tuple(data.folds.get(e.item.id, ())), e.answers, e.weight, e.evidence)
            for e in data.test
        ]
        return cls(
            sorted(items, key=lambda item: item.id),
            data.task.classes,
            data.task.binary,
            method,
            data.heaviest,
            data.task,
        )

    @classmethod
    def stored(cls, items: Iterable[GoldItem], result: Result) -> "Gold":
        by_id = sorted(items, key=lambda item: item.id)
        return cls(by_id, result.classes, bool(result.positive), result.intervals, result.heaviest_weight, result.task)

    @property
    def fields(self) -> list[str]:
        return [] if self.task.several else list(self.items[0].answers)

    def metric(self, name: str) -> Metric:
        """As it scores this task. With several questions, use this and not `find_metric` on prepared answers."""
        return for_task(find_metric(name), self.task)

    def judged(self, question: str) -> NDArray[np.bool_]:
        """By item: whether it has that question's gold."""
        return np.array([question in item.answers for item in self.items])

    def heads(self, question: Question) -> list["Gold"]:
        """For each of a question's heads, the gold of a task of that one label, on the items that have it."""
        items = [item for item in self.items if question.name in item.answers]
        labels = [question.split(Answer(item.answers[question.name])) for item in items]
        return [
            replace(
                self,
                items=[GoldItem(i.id, own[at].value, i.group, i.folds) for i, own in zip(items, labels, strict=True)],
                classes=head.classes,
                binary=head.binary,
                task=Task.of(head),
            )
            for at, head in enumerate(question.heads if items else ())
        ]

    @cached_property
    def weights(self) -> Floats | None:
        weights = np.array([item.weight for item in self.items], dtype=float)
        return None if self.heaviest == 1 and (weights == 1).all() else weights

    @cached_property
    def _arrays(self) -> tuple[Ints, Ints | None, Ints | None]:
        number = {name: at for at, name in enumerate(self.classes)}
        gold = np.array([number[item.gold] if number else 0 for item in self.items])
        groups = folds = None
        if self.items[0].group is not None:
            groups = np.unique([item.group or "" for item in self.items], return_inverse=True)[1]
        if self.items[0].folds:
            rounds = np.array([item.folds for item in self.items]).T
            folds = np.stack([np.unique(one, return_inverse=True)[1] for one in rounds])
        return gold, groups, folds

    def mark(self, outputs: Sequence[Output], gives: Shape = "label") -> "ScoredOutputs":
        """Raises ValueError unless there is exactly one finished output for every item, round and repeat."""
        gold, groups, folds = self._arrays
        place = {item.id: at for at, item in enumerate(self.items)}
        number = {name: at for at, name in enumerate(self.classes)}
        rounds = 1 if folds is None else len(folds)
        own_rounds = rounds if outputs and outputs[0].fold is not None else 1
        repeats = 1 + max((output.repeat for output in outputs), default=0)
        if len(outputs) != own_rounds * repeats * len(place):
            raise ValueError(
                f"there are {len(outputs):,} outputs where {own_rounds * repeats * len(place):,} are needed"
            )
        unset = UNREADABLE - 1
        labels = np.full((own_rounds, repeats, len(place)), unset)
        gives = "answers" if self.task.several and gives == "label" else gives
        labelled = gives == "label"
        scores = np.zeros((*labels.shape, len(number))) if labelled and _have_scores(outputs) else None
        for output in outputs:
            at = place.get(output.item)
            fits = output.label in number if labelled else getattr(output, gives) is not None
            fits = fits and (gives != "answers" or self.task.named.keys() == (output.answers or {}).keys())
            if at is None or output.status == "failed" or (output.status == "ok" and not fits):
                raise ValueError(f"the output for item '{output.item}' is unfinished, or is not one of this task's")
            cell = (0 if output.fold is None else self.items[at].folds.index(output.fold), output.repeat, at)
            labels[cell] = number.get(output.label or "", 0) if output.status == "ok" else UNREADABLE
            if gives == "answers" and output.status == "ok":
                wanted = self.items[at].answers.items()
                labels[cell] = not all(
                    is_right(self.task.named[name], one, output.answer(name)) for name, one in wanted
                )
            if scores is not None and output.status == "ok":
                score, by_class = output.score or 0, output.scores or {}
                scores[cell] = (1 - score, score) if self.binary else [by_class.get(name, 0) for name in self.classes]
        if (labels == unset).any():
            raise ValueError(f"item '{self.items[np.argwhere(labels == unset)[0][2]].id}' has no output")

        # A system that ran once is still ranked within each fold, as the fitted ones are.
        def by_run(array: np.ndarray) -> np.ndarray:
            return np.broadcast_to(array, (rounds, *array.shape[1:])).reshape(rounds * repeats, *array.shape[2:])

        run_folds = None if folds is None else np.repeat(folds, repeats, axis=0)
        run_scores = None if scores is None else by_run(scores)
        answers = Predictions(
            len(number), self.binary, gold, by_run(labels), run_scores, run_folds, groups, self.weights, self.heaviest
        )
        if unrated := [place[output.item] for output in outputs if NO_RATING in output.flags]:
            answers = replace(answers, unrated=np.bincount(unrated, minlength=len(place)) / (own_rounds * repeats))
        only_labels = labelled and not any(output.citations for output in outputs)
        return ScoredOutputs(self, answers, gives, {} if only_labels else by_item(outputs))


def _have_scores(outputs: Sequence[Output]) -> bool:
    """A few may have been filled in. With more, a metric would describe the filling."""
    readable = [output for output in outputs if output.status == "ok"]
    filled = sum(NO_SCORE in output.flags for output in readable)
    return bool(readable) and all(o.scored for o in readable) and filled <= max(1, MAX_UNRATED * len(readable))


@dataclass(frozen=True)
class ScoredOutputs:
    """One system's answers beside the gold."""

    gold: Gold
    answers: Predictions
    """With several questions, the gold is 0, and so is the label of an output whose answers are all right."""
    gives: Shape = "label"
    outputs: Mapping[str, Sequence[Output]] = field(default_factory=dict)
    """By item, unless they are labels that cite nothing."""
    _prepared: dict[str, Predictions | None] = field(default_factory=dict)
    _heads: dict[str, list["ScoredOutputs"]] = field(default_factory=dict)

    def fits(self, metric: str) -> bool:
        return find_metric(metric).fits(self.gives)

    def heads(self, name: str) -> list["ScoredOutputs"]:
        """One question as tasks of one label: one for a class, one for each of several classes, and otherwise none.

        They hold only the items that have its gold, and there are none if no item has.
        """
        if name not in self._heads:
            question = self.gold.task.named[name]
            items = (item for item in self.gold.items if name in item.answers and question.heads)
            split = [output.labels(question) for item in items for output in self.outputs[item.id]]
            golds = self.gold.heads(question)
            self._heads[name] = [gold.mark([own[at] for own in split]) for at, gold in enumerate(golds)]
        return self._heads[name]

    def take(self, items: Ints) -> "ScoredOutputs":
        """With only the items at these places in the gold."""
        gold = replace(self.gold, items=[self.gold.items[at] for at in items])
        return ScoredOutputs(gold, self.answers.take(items), self.gives, self.outputs)

    def prepared(self, metric: str) -> Predictions | None:
        if metric not in self._prepared:
            self._prepared[metric] = self._prepare(self.gold.metric(metric)) if self.fits(metric) else None
        return self._prepared[metric]

    def _prepare(self, metric: Metric) -> Predictions | None:
        if isinstance(metric, OverQuestions):
            parts = [(self.gold.judged(piece.question.name), self._prepare_piece(piece)) for piece in metric.pieces]
            return with_parts(self.answers, parts)
        if not isinstance(metric, MeanMetric):
            return metric.prepare(self.answers, self.gold.classes)
        items = self.gold.items
        golds: list[Mapping[str, Any]] = [item.answers for item in items]
        if isinstance(metric, QuoteMetric):
            cited = (
                one for own in self.outputs.values() for output in own for one in (output.citations or {}).values()
            )
            if not any(one.quotes for one in cited):
                return None
            golds = [item.evidence for item in items]
        terms = metric.gather([self.outputs[item.id] for item in items], golds)
        return replace(self.answers, terms=terms) if terms else None

    def _prepare_piece(self, piece: Piece) -> Predictions | None:
        question, judged = piece.question, np.flatnonzero(self.gold.judged(piece.question.name))
        if not len(judged):
            return self.answers.take(judged)
        if piece.head is not None:
            return self.heads(question.name)[piece.head]._prepare(piece.metric)
        own = self.take(judged)
        if not isinstance(piece.metric, AnswerMetric):  # A metric of fields.
            outputs = {item.id: [o.about(question) for o in self.outputs[item.id]] for item in own.gold.items}
            return replace(own, outputs=outputs)._prepare(replace(piece.metric, of_class=question.name))
        return own._prepare(piece.metric)

    def estimate(self, metric: str) -> Estimate:
        return self.gold.metric(metric).estimate(self.prepared(metric), self.gold.method)

    def minus(self, other: "ScoredOutputs", metric: str, level: float = 0.95) -> Difference:
        return self.gold.metric(metric).compare(self.prepared(metric), other.prepared(metric), self.gold.method, level)

    def mcnemar(self, other: "ScoredOutputs") -> McNemar | None:
        """With repeats or groups, each item or group counts once, for the system that is right more often on it."""
        if {self.gives, other.gives} != {"label"} or self.answers.weights is not None:
            return None
        ours, theirs = ((side.answers.labels == side.answers.gold).mean(axis=0) for side in (self, other))
        groups = self.answers.groups
        lead = ours - theirs if groups is None else np.bincount(groups, ours - theirs)
        only_a, only_b = int(np.sum(lead > 1e-9)), int(np.sum(lead < -1e-9))
        return McNemar(
            only_a=only_a, only_b=only_b, p=sign_test(only_a, only_b), unit="item" if groups is None else "group"
        )


@dataclass(frozen=True)
class Pairs:
    """Every two systems on one metric. Each table is by system and system, and NaN where there is no such figure."""

    names: list[str]
    figures: dict[str, Floats]
    """By field of `Difference`, for the row minus the column."""
    adjusted_p: Floats
    """After Holm's correction over all pairs: which is best was not chosen beforehand."""
    beats: NDArray[np.bool_]
    """Whether the row is clearly better than the column."""
    notes: dict[tuple[int, int], str | None]

    @classmethod
    def of(cls, systems: Mapping[str, ScoredOutputs], name: str) -> "Pairs":
        names = [one for one, scored in systems.items() if scored.fits(name)]
        metric = systems[names[0]].gold.metric(name) if names else find_metric(name)
        answers = {at: own for at, one in enumerate(names) if (own := systems[one].prepared(name)) is not None}
        method = systems[names[0]].gold.method if names else "default"
        upper, notes = np.full((len(_FIGURES), len(names), len(names)), np.nan), {}
        together = len(answers) > _ONE_BY_ONE and not isinstance(metric, MeanMetric | OverQuestions)
        for a, b in _resample_together(metric, answers, method, upper) if together else combinations(answers, 2):
            found = metric.compare(answers[a], answers[b], method)
            upper[:, a, b], notes[a, b] = [getattr(found, figure) for figure in _FIGURES], found.note

        difference, low, high, p, first, second = upper
        adjusted, tested = p.copy(), ~np.isnan(p)
        adjusted[tested] = holm(p[tested].tolist())
        mirrored = np.stack([-difference, -high, -low, p, second, first]).swapaxes(1, 2)
        figures = dict(zip(_FIGURES, np.where(tested, upper, mirrored), strict=True))
        adjusted = np.fmin(adjusted, adjusted.T)
        ahead = figures["difference"] * (1 if metric.higher_is_better else -1) > 0
        return cls(names, figures, adjusted, ahead & (adjusted < ALPHA), notes)

    def pair(self, a: int, b: int) -> Pair | None:
        if np.isnan(self.adjusted_p[a, b]):
            return None
        return Pair(
            **{figure: finite(table[a, b]) for figure, table in self.figures.items()},
            note=self.notes.get((min(a, b), max(a, b))),
            systems=(self.names[a], self.names[b]),
            adjusted_p=self.adjusted_p[a, b],
            better=self.names[a] if self.beats[a, b] else self.names[b] if self.beats[b, a] else None,
        )


def _resample_together(
    metric: Metric, answers: Mapping[int, Predictions], method: Method, upper: Floats
) -> list[tuple[int, int]]:
    """Fill in `upper`, and return the pairs to test again alone, because a handful of draws gave their p-value."""
    values = {at: value for at, one in answers.items() if np.isfinite(value := metric.value(one))}
    if len(values) < 2:
        return []
    places, scores, unsure = list(values), np.array(list(values.values())), []
    leads = shared_differences(metric.score, [answers[at] for at in places], method, metric.smoothing)
    for at, draws in enumerate(leads):
        later = scores[at + 1 :]
        lead, own = scores[at] - later, np.full_like(later, scores[at])
        p = p_values(draws, lead)
        upper[:, places[at], places[at + 1 :]] = lead, *intervals(draws, lead), p, own, later
        beyond = np.count_nonzero(np.sign(draws) != np.sign(lead)[:, None], axis=1)
        unsure += [(places[at], places[at + 1 + b]) for b in np.flatnonzero((beyond > 0) & (p * draws.shape[1] <= 20))]
    return unsure if len(places) <= _TESTED_AGAIN else []


def all_pairs(systems: Mapping[str, ScoredOutputs], metric: str) -> list[Pair]:
    """Every pair that has the metric."""
    pairs = Pairs.of(systems, metric)
    return [pair for a, b in combinations(range(len(pairs.names)), 2) if (pair := pairs.pair(a, b))]


def over_folds(scored: ScoredOutputs, metric: str) -> tuple[float, float] | None:
    """The mean and sample SD of the folds' values; None without folds, or if any of them has no value.

    It is no interval, because folds share their training items.
    """
    answers, values = scored.answers, []
    if answers.folds is None or scored.gives != "label" or find_metric(metric).reads != "label":
        return None
    how = find_metric(metric)
    for runs in np.split(np.arange(len(answers.labels)), len(scored.gold.items[0].folds)):  # Each round's repeats.
        scores = None if answers.scores is None else answers.scores[runs]
        own, folds = replace(answers, labels=answers.labels[runs], scores=scores, folds=None), answers.folds[runs[0]]
        for fold in np.unique(folds):
            prepared = how.prepare(own.take(np.flatnonzero(folds == fold)), scored.gold.classes)
            values.append(np.nan if prepared is None else how.value(prepared))
    return (fmean(values), stdev(values)) if len(values) > 1 and all(map(isfinite, values)) else None
