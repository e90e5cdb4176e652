"""A cheap system answers, and passes on the items that it is least sure of.

Each answer of the first stage has a doubt from 0 to 1. The rule is one number, fitted on validation items: the doubt
from which an item is passed on. So an item's route never depends on the other items.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from harness.core.description import Description
from harness.core.errors import InputError, Problem
from harness.core.items import FOR_A_PERSON, NO_SCORE, Item, Labelled, Output
from harness.core.labels import NEGATIVE, POSITIVE, Task
from harness.core.settings import listed
from harness.data.settings import DatasetSettings
from harness.stats.answers import UNREADABLE, Floats, Ints, Predictions
from harness.stats.counts import ConfusionCounts, mcc
from harness.systems.base import System, SystemName, Upstream, names_a_system, repeats_of
from harness.systems.context import Artefact, Context
from harness.systems.ensemble import vote
from harness.systems.settings.threshold import CONFIDENCE, Threshold, independent_positives, lower_bound, rounded_down

PERSON = "person"
_ALWAYS, _NEVER = 2.0, -1.0
_RULES = ("share", "margin", "sensitivity")
_NO_SCORES = (
    "gives no scores, which a cascade needs to find the least certain items. Get them from `repeats` for an LLM, or "
    "from `score` for imported predictions. Or list two systems, to pass on their disagreements."
)
_Case = tuple[Labelled, Output]


def _names_a_stage(name: str, info: ValidationInfo) -> str:
    return name if name == PERSON else names_a_system(name, info)


class Cascade(System):
    """A cascade."""

    reads_text: ClassVar[bool] = False

    kind: Literal["cascade"] = "cascade"
    first: Annotated[
        list[SystemName], Field(min_length=1), BeforeValidator(listed, json_schema_input_type=str | list[str])
    ]
    """The system that reads every item. With several, the items on which they disagree are passed on."""
    then: Annotated[str, AfterValidator(_names_a_stage)]
    """The system that answers what is passed on; or `person`, who is taken to give the gold label."""
    share: float | None = Field(None, gt=0, le=1)
    """Pass on the least certain items, with the cut-off that passes on this share of the validation items."""
    margin: float | None = Field(None, ge=0, lt=1)
    """Pass on the smallest share from which MCC on validation stays within this of the second system's."""
    sensitivity: float | None = Field(None, gt=0, le=1)
    """Pass on the first system's likeliest misses, until the cascade has this sensitivity on the validation items."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        rules = [name for name in _RULES if getattr(self, name) is not None]
        if len(self.first) == 1 and len(rules) != 1:
            raise ValueError("say what to pass on, with exactly one of share, margin and sensitivity.")
        if len(self.first) > 1 and rules:
            raise ValueError(f"with several first systems, their disagreements are passed on. Remove `{rules[0]}`.")
        if len({*self.first, self.then}) <= len(self.first):
            raise ValueError("a system is named twice. Name each once.")
        return self

    @property
    def upstream(self) -> list[str]:
        return self.first

    @property
    def consults(self) -> list[str]:
        return [] if self.then == PERSON else [self.then]

    @property
    def tuned_on(self) -> list[str]:
        return [] if len(self.first) > 1 else self.first if self.share else self.dependencies

    @property
    def cache_outputs(self) -> bool:
        return False  # Its stages' outputs are cached.

    def describe(self) -> Description:
        what = "the items on which they disagreed" if len(self.first) > 1 else "its least certain items"
        second = "a person, who was taken to be always right" if self.then == PERSON else self.then
        said = f"a cascade in which {' and '.join(self.first)} passed {what} to {second}"
        rule = self.model_dump(include=set(_RULES), exclude_none=True)
        return super().describe().model_copy(update={"what": said, "reported": rule})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if self.sensitivity and not dataset.positive:
            yield Problem("this needs a binary task. Set dataset.positive, or give `share`.", key=("sensitivity",))
        for key in filter(lambda key: getattr(self, key), ("threshold", "calibrate", "input", "sections", "distil")):
            yield Problem("a cascade gives its stages' answers as they are. Set this on a stage.", key=(key,))

    def problems_among(self, systems: Mapping[str, System]) -> Iterator[Problem]:
        if self.then == PERSON and PERSON in systems:
            yield Problem(f"'{PERSON}' means a human reader here. Rename the system of that name.", key=("then",))
        for name in filter(systems.__contains__, self.dependencies):
            key = ("then" if name == self.then else "first",)
            if systems[name].output_type != "label":
                yield Problem(f"{name} gives {systems[name].output_type}. Name a system that gives labels.", key=key)
            elif self.first == [name] and not systems[name].may_give_scores:
                yield Problem(f"{name} {_NO_SCORES}", key=key)

    def tune(self, validation: Sequence[Labelled], context: Context) -> dict[str, Any]:
        first = {self.first[0]: context.outputs(self.first[0], [example.item for example in validation])}
        cases = [(example, own[0]) for example in validation for own in self._repeats(first, example.item, context)]
        doubts = np.array([self._doubt([output], context) for _, output in cases])
        facts: dict[str, Any] = {}
        if self.share:
            cut = _cut_for(doubts, Fraction(str(self.share)))
        elif self.sensitivity:
            cut, facts = self._protect_recall(cases, doubts, context)
        else:
            cut = self._keep_margin(cases, doubts, context)
        passed = float(np.mean(doubts >= cut))
        return {"pass_on_from": cut, "validation_items": len(validation), "validation_passed_on": passed} | facts

    def _keep_margin(self, cases: list[_Case], doubts: Floats, context: Context) -> float:
        classes, second = context.task.classes, self._second_labels(cases, context)

        def numbered(labels: Sequence[str | None]) -> Ints:
            return np.array([classes.index(label) if label else UNREADABLE for label in labels])

        gold, weights = numbered([e.gold for e, _ in cases]), np.array([e.weight for e, _ in cases])
        own, theirs = numbered([_label(output) for _, output in cases]), numbered(second)
        cuts = [_cut_for(doubts, Fraction(percent, 100)) for percent in range(101)]
        routed = np.array([np.where(doubts >= cut, theirs, own) for cut in cuts])
        runs = Predictions(len(classes), context.task.binary, gold, routed).with_wrong_labels().labels

        def count(labels: Ints, among: Any = 1) -> Floats:
            return np.bincount(labels, weights * among, len(classes)).astype(float)

        values = np.array([mcc(ConfusionCounts(count(gold, run == gold), count(gold), count(run))) for run in runs])
        short = np.flatnonzero(values < values[-1] - (self.margin or 0) - 1e-12)
        return cuts[short[-1] + 1 if len(short) else 0]

    def _protect_recall(self, cases: list[_Case], doubts: Floats, context: Context) -> tuple[float, dict[str, Any]]:
        """A positive is found for every cut up to some value, so the cut is a threshold on those values."""
        positive = np.array([example.gold == POSITIVE for example, _ in cases])
        missed = np.flatnonzero(positive & [_label(output) != POSITIVE for _, output in cases])
        caught = [label == POSITIVE for label in self._second_labels([cases[at] for at in missed], context)]
        found_up_to = np.where(positive, _ALWAYS, doubts)
        found_up_to[missed] = np.where(caught, doubts[missed], _NEVER)
        total = int(positive.sum())
        needed = ceil(Fraction(str(self.sensitivity)) * total)
        # If the target is out of reach, a cut of 0 passes on every negative answer, which is all that can be done.
        cut = max(0, Threshold(sensitivity=self.sensitivity).fit(found_up_to.tolist(), positive.tolist(), needed))
        found, n = int(np.sum(found_up_to[positive] >= cut)), independent_positives([e for e, _ in cases])
        # What a stage fitted to these same positives has used up one of them, which therefore counts as missed.
        sure = n * Fraction(min(found, needed), total) - sum(_fits(name, context) for name in self.dependencies)
        low = lower_bound(max(sure, Fraction(0)), n)
        return cut, {"validation_sensitivity": found / total, "sensitivity_lower_bound": low}

    def _second_labels(self, cases: Sequence[_Case], context: Context) -> list[str | None]:
        if self.then == PERSON:
            return [example.gold for example, _ in cases]
        theirs = context.outputs(self.then, list({example.item.id: example.item for example, _ in cases}.values()))
        return [_label(_in_turn(theirs[output.item], output.repeat)) for _, output in cases]

    def _repeats(self, upstream: Upstream, item: Item, context: Context) -> list[list[Output]]:
        """The first stage's answers, for as many repeats as either stage asks for."""
        second = context.peer(self.then).system if self.consults and context.peer else None
        rounds = repeats_of(upstream, item, getattr(second, "repeats", 1) if second and second.combine != "vote" else 1)
        return [[one if one.repeat == at else replace(one, repeat=at) for one in own] for at, own in enumerate(rounds)]

    def _doubt(self, answers: Sequence[Output], context: Context) -> float:
        own = answers[0]
        if any(output.status != "ok" or output.label != own.label for output in answers):
            return _ALWAYS
        if len(answers) > 1 or (self.sensitivity and own.label != NEGATIVE):
            return _NEVER  # To pass on a positive answer could only lose recall.
        if not own.scored:
            raise InputError.under("first", message=f"{self.first[0]} {_NO_SCORES}")
        if NO_SCORE in own.flags:
            return _ALWAYS
        if own.score is None:
            return 1 - max(own.probabilities(context.task))
        if self.sensitivity:
            return own.score
        threshold = context.peer(self.first[0]).threshold if context.peer else None
        threshold = 0.5 if threshold is None else threshold
        # The odds are shifted so that its threshold is at even odds.
        yes, no = own.score * (1 - threshold), (1 - own.score) * threshold
        return min(yes, no) / (yes + no) if yes + no else 0.5

    def _is_passed_on(self, answers: Sequence[Output], artefact: Artefact, context: Context) -> bool:
        cut: float = artefact.details.get("pass_on_from", _ALWAYS)
        return not _any_failed(answers) and self._doubt(answers, context) >= cut

    def passes_on(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Item]:
        """Any item whose route is not known yet counts, since harder items than validation's exceed any `share`."""
        if self.tuned_on and not artefact.details:
            return list(batch)

        def may_pass_on(answers: Sequence[Output]) -> bool:
            return _any_failed(answers) or self._is_passed_on(answers, artefact, context)

        return [item for item in batch if any(map(may_pass_on, self._repeats(upstream, item, context)))]

    def dry_run(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        """Its answers are unknown, but a verifier is asked once for each of their repeats."""
        rounds = ((item, own[0].repeat) for item in batch for own in self._repeats(upstream, item, context))
        return [Output(item.id, "failed", repeat=repeat, reason="not computed yet") for item, repeat in rounds]

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        cases = [(item, own) for item in batch for own in self._repeats(upstream, item, context)]
        routes = [self._is_passed_on(own, artefact, context) for _, own in cases]
        asked = {item.id: item for (item, _), passed in zip(cases, routes, strict=True) if passed}
        second = context.outputs(self.then, list(asked.values())) if self.consults else {}
        context.progress.advance(len(batch))
        outputs = []
        for (item, own), passed in zip(cases, routes, strict=True):
            if not passed:
                answer = own[0] if len(own) == 1 else vote(Output(item.id), own, context.task)
            elif self.consults:
                answer = _with_score(_in_turn(second[item.id], own[0].repeat), context.task)
            else:
                answer = Output(item.id, "refused", reason="it was passed on to a person", flags=[FOR_A_PERSON])
            details = answer.details | {"passed_on": passed}
            outputs.append(replace(answer, repeat=own[0].repeat, details=details, prompt=None))
        return outputs

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        routes = [output.details["passed_on"] for output in outputs if "passed_on" in output.details]
        return {"passed_on": sum(routes) / len(routes)} if routes else {}

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        if "passed_on" in details and self.consults:
            yield f"it passed {details['passed_on']:.1%} of its items to {self.then}."

    def fitted_notices(self, fitted: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        if not (self.sensitivity and fitted):
            return
        where = " in its weakest fold" if len(fitted) > 1 else ""
        if (reached := min(facts["validation_sensitivity"] for facts in fitted)) < self.sensitivity:
            yield (
                f"even with every negative answer passed on, its sensitivity on validation was {reached:.3f}{where}, "
                f"below the {self.sensitivity} asked for. Lower the threshold of {self.then}."
            )
        low = rounded_down(min(facts["sensitivity_lower_bound"] for facts in fitted))
        yield (
            f"its rule was fitted for a sensitivity of {self.sensitivity}. On items like the validation set's, it "
            f"reaches at least {low} with {CONFIDENCE:.0%} confidence{where}."
        )


def _cut_for(doubts: Floats, share: Fraction) -> float:
    """The lowest cut that passes on at most this share. Tied items go or stay together."""
    if share == 1:
        return 0
    ordered = np.sort(doubts)[::-1]
    above = ordered[ordered > ordered[floor(share * len(ordered))]]
    return float(above[-1]) if len(above) else _ALWAYS


def _fits(name: str, context: Context) -> int:
    """How many things a system, and those that it reads, fit or choose on the validation items."""
    assert context.peer
    system = context.peer(name).system
    own = (system.tunes_threshold, system.calibrate, system.sweep, system.tuned_on)
    return sum(map(bool, own)) + sum(_fits(other, context) for other in system.dependencies)


def _any_failed(answers: Sequence[Output]) -> bool:
    return any(output.status == "failed" for output in answers)


def _in_turn(repeats: Sequence[Output], at: int) -> Output:
    return repeats[at % len(repeats)]


def _label(output: Output) -> str | None:
    return output.label if output.status == "ok" else None


def _with_score(output: Output, task: Task) -> Output:
    """An answer without a score counts as certain, so that the cascade can still be ranked."""
    if output.status == "ok" and not output.scored:
        output = replace(output)
        output.set_probabilities(task, [float(name == output.label) for name in task.classes])
    return output
