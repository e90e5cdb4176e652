"""Runs the changed systems on both sides, on one sample after another, until each has its verdict."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.card.gate import MARGIN
from harness.core.items import Output, by_item
from harness.core.labels import Answer
from harness.core.progress import Progress
from harness.data.dataset import Dataset
from harness.gate import findings
from harness.gate.changes import Quotable, as_sent, diff, flips, merit_by
from harness.gate.outcome import Finding, MetricTest, SystemCheck
from harness.gate.rule import Look, advise, judge, looks, resolvable_margin
from harness.gate.sides import Answered, Baseline, Identity, Live, Stored
from harness.metrics import find_metric
from harness.metrics.questions import misfit
from harness.runner.store import fingerprint
from harness.scoring.paired import Paired
from harness.scoring.score import Gold, ScoredOutputs

_OF_PROBABILITIES = ("auroc", "brier")
Sides = tuple[Mapping[str, Answered], Mapping[str, Answered]]


@dataclass(frozen=True)
class Comparison:
    baseline: Baseline
    candidate: Live
    identities: tuple[Mapping[str, Identity], Mapping[str, Identity]]
    quotable: Quotable
    item_sets: int = 1
    looks_unchanged: Collection[str] = ()
    """Systems of code that may read any file. They are unchanged if they give the same answers."""

    def run(self, names: Sequence[str], size: int, early_stop: bool) -> dict[str, SystemCheck]:
        data, waiting = self.candidate.data, list(names)
        checks: dict[str, SystemCheck] = {}
        progress = Progress(self.candidate.options.quiet)
        for look in looks(size, early_stop, self.item_sets):
            if not waiting:
                break
            progress.note(f"Comparing {', '.join(waiting)} on {look.size:,} items.")
            sample = data.limited(look.size)
            checks |= self._look(waiting, sample, look)
            # A class that has not come up yet may be the one that the change harms.
            seen_all = _classes(sample) == _classes(data)
            undecided = ("inconclusive",) if seen_all else ("inconclusive", "pass")
            waiting = [name for name in waiting if checks[name].verdict in undecided or not checks[name].changed]
        return checks

    def _look(self, names: Sequence[str], sample: Dataset, look: Look) -> dict[str, SystemCheck]:
        # Items that must stay right are always asked. They were not drawn at random, so only the sample is scored.
        ids = {example.item.id for example in sample.test} | set(self.baseline.gate.must_stay_right)
        before, checks = self.baseline.answers(names, ids), {}
        for name in names:
            unfinished = findings.unfinished("baseline", before[name].outputs, self.quotable.items)
            if faults := list(findings.strayed(self.baseline, name)) or list(unfinished):
                checks[name] = SystemCheck(findings=faults)
        rest = [name for name in names if name not in checks]
        after = self.candidate.answers(rest, ids) if rest else {}
        for name in rest:
            broken = list(findings.unfinished("candidate", after[name].outputs, self.quotable.items))
            checks[name] = SystemCheck(findings=broken) if broken else self._judge(name, (before, after), sample, look)
        return checks

    def _judge(self, name: str, sides: Sides, sample: Dataset, look: Look) -> SystemCheck:
        gate, key = self.baseline.gate, Gold.of(sample)
        sampled = {item.id for item in key.items}
        then, now = (side[name] for side in sides)
        scored: list[list[Output]] = [[o for o in one.outputs if o.item in sampled] for one in (then, now)]
        was, gives = (side[name].gives for side in self.identities)
        if was != gives:
            message = f"It gave {was} and now gives {gives}, so it is as good as removed."
            return SystemCheck(findings=[Finding(rule="present", verdict="regression", message=message)])
        # The same answers on a sample do not show that the rest are the same. An early look goes on to the rest.
        limited = look.last and look.size < len(self.candidate.data.test)
        if name in self.looks_unchanged and not limited and _said(then.outputs) == _said(now.outputs):
            same = Finding(rule="unchanged", verdict="pass", message="It gave the same answers on both sides.")
            return SystemCheck(changed=False, n=look.size, findings=[same])
        before, after = (key.mark(outputs, gives) for outputs in scored)
        if not (margins := gate.margins(self.baseline.metrics, gives)):
            message = f"No metric of the baseline's card fits {gives}. Add one."
            return SystemCheck(findings=[Finding(rule="metrics", verdict="inconclusive", message=message)])

        check, merit = (
            self._metrics(before, after, margins, sample, look),
            merit_by(find_metric(next(iter(margins))), sample.task),
        )
        measures = self.identities[0][name].measures, self.identities[1][name].measures
        judges = self.baseline.judged_by, self.candidate.judged_by
        kept = self.candidate.data.only(set(gate.must_stay_right)).test
        check.findings += [
            *findings.floors_and_ceilings(gate, after, look),
            *findings.measured_alike([*margins, *gate.floors, *gate.ceilings], after, measures, judges),
            *self._left_to_a_person(name, sides, scored, before, margins, look),
            *findings.unmeasured(margins, before, after, look),
            *findings.must_stay_right(kept, then.outputs, now.outputs, merit, self.quotable.items),
            *findings.unreadable(gate, scored[1], look),
            *findings.cost(gate, *self._with_upstream(name, sides), look),
            *self._versions(name, sides),
        ]
        if look.last and check.verdict == "inconclusive":
            check.ways_out = list(findings.ways_out(gate, check.metrics))
            if limited and check.ways_out:  # Advice to widen the margin or add items would rest on the sample.
                check.ways_out = []
                check.notes.append(f"Check all {len(self.candidate.data.test):,} test items, without --limit.")
        shown = {example.item.id: example for example in (*sample.test, *kept)}
        # An answer in a model's own words may repeat its prompt.
        quote = self.quotable.items and (self.quotable.wording or gives == "label")
        check.worse, check.better = flips(shown.values(), then.outputs, now.outputs, merit, sample.task, quote)
        # What was sent may hold other columns and training examples.
        if isinstance(self.baseline, Stored) and self.quotable.items and self.quotable.wording:
            sent = diff(*({"prompt as sent": as_sent(side.prompt)} for side in (then, now)))
            # Git may never have held the baseline's prompt, so its removed lines are not quoted.
            check.diff = re.sub(r"(?<=\n)-.*", "-(a line of the earlier prompt)", sent)
        return check

    def _metrics(
        self, before: ScoredOutputs, after: ScoredOutputs, margins: Mapping[str, float], sample: Dataset, look: Look
    ) -> SystemCheck:
        tests = judge(_pairs(before, after, margins), margins, look, self.baseline.gate.clear_loss)
        for name, test in tests.items():
            if look.last and test.verdict == "inconclusive" and test.difference is not None:
                advise(test, look.size, resolvable_margin(sample, name))
        return SystemCheck(
            n=look.size,
            stopped_early=not look.last,
            metrics=tests,
            probabilities=_on_probabilities(before, after, margins, look),
            findings=[findings.about_metric(name, test, self.baseline.gate) for name, test in tests.items()],
            notes=[
                f"{metric.heading} is not tested: "
                + ("neither side gives scores." if metric.needs_scores else f"it is {metric.unavailable}")
                for metric in (after.gold.metric(name) for name in margins if name not in tests)
            ],
        )

    def _left_to_a_person(
        self,
        name: str,
        sides: Sides,
        scored: Sequence[Sequence[Output]],
        before: ScoredOutputs,
        margins: Mapping[str, float],
        look: Look,
    ) -> Iterator[Finding]:
        """A change that leaves more has to pass without gaining anything from the person's extra work."""
        earlier = by_item(scored[0])
        then, now = (findings.for_a_person(side) & earlier.keys() for side in self._with_upstream(name, sides))
        if len(now) > len(then):

            def unaided(output: Output) -> Output:
                own = [one for one in earlier[output.item] if one.fold == output.fold] or earlier[output.item]
                return replace(own[output.repeat % len(own)], fold=output.fold, repeat=output.repeat)

            newly = now - then
            after = before.gold.mark([unaided(one) if one.item in newly else one for one in scored[1]], before.gives)
            tests = judge(_pairs(before, after, margins), margins, look, self.baseline.gate.clear_loss)
            yield findings.left_to_a_person(len(then), len(now), {t.verdict for t in tests.values()} == {"pass"}, look)

    def _with_upstream(self, name: str, sides: Sides) -> tuple[list[Answered], list[Answered]]:
        then, now = self.baseline.with_upstream(name), self.candidate.with_upstream(name)
        return [sides[0][one] for one in then], [sides[1][one] for one in now]

    def _versions(self, name: str, sides: Sides) -> Iterator[Finding]:
        for one in self.candidate.with_upstream(name):
            if one in sides[0]:
                before, after = (
                    findings.versions_of(side[one], identities[one].provenance)
                    for side, identities in zip(sides, self.identities, strict=True)
                )
                same_name = self.identities[0][one].model == self.identities[1][one].model
                # New weights in the user's own folder are the change that is being checked.
                own = getattr(getattr(self.candidate.card.systems[one], "model", None), "folder", None)
                yield from findings.one_version(one, before, after, same_name and not own)


def _pairs(before: ScoredOutputs, after: ScoredOutputs, metrics: Collection[str]) -> dict[str, Paired]:
    """A metric applies to the systems whose outputs it fits, but some metric must."""
    pairs = {name: Paired.of(after.gold.metric(name), before.prepared(name), after.prepared(name)) for name in metrics}
    return {name: pair for name, pair in pairs.items() if pair.baseline or pair.candidate} or pairs


def _classes(data: Dataset) -> set[object]:
    """Those that its test items have, of the label and of each question."""
    named = data.task.named
    asked = ((named[name], Answer(value)) for example in data.test for name, value in example.answers.items())
    heads = {(one.name, at, head.value) for one, gold in asked for at, head in enumerate(one.split(gold))}
    return {*heads, *(example.gold for example in data.test)}


def _said(outputs: Sequence[Output]) -> dict[tuple[str, int | None, int], str]:
    return {(output.item, output.fold, output.repeat): fingerprint([output]) for output in outputs}


def _on_probabilities(
    before: ScoredOutputs, after: ScoredOutputs, gated: Collection[str], look: Look
) -> dict[str, MetricTest]:
    """A label changes only where a probability crosses the threshold, so these see more in the same items."""
    tests: dict[str, MetricTest] = {}
    for name in _OF_PROBABILITIES:
        if name not in gated and after.fits(name) and not misfit(find_metric(name), after.gold.task):
            pair = Paired.of(after.gold.metric(name), before.prepared(name), after.prepared(name))
            tests |= {} if None in pair.values else judge({name: pair}, {name: MARGIN}, replace(look, item_sets=1))
    return tests
