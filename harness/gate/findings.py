"""Each rule of a gate, applied to one system's answers and put in words."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import isnan
from typing import Any

from pydantic import ValidationError

from harness.card.gate import MARGIN, GateSettings
from harness.core.errors import InputError, count, some
from harness.core.items import FOR_A_PERSON, Labelled, Output, by_item
from harness.core.result import Usage
from harness.core.tables import number, span
from harness.gate.changes import Merit
from harness.gate.outcome import Finding, MetricTest, SystemCheck, Verdict, WayOut
from harness.gate.revision import shown
from harness.gate.rule import Look, judge
from harness.gate.sides import Answered, Baseline, Live
from harness.metrics import find_metric
from harness.metrics.means import MeanMetric
from harness.models.chat.prices import given_price, listed_price
from harness.models.chat.providers import find_endpoint
from harness.scoring.paired import Paired
from harness.scoring.score import ScoredOutputs
from harness.stats.exact import clopper_pearson

MORE_FOR_A_PERSON = 0.05
"""The most by which the share of items that are left to a person may rise. No score shows that cost."""


def interval(test: MetricTest) -> str:
    def bound(value: float | None, endless: str) -> str:
        return endless if value is None else number(value, "+")

    return f"{bound(test.low, '−∞')} to {bound(test.high, '∞')}"


def level(test: MetricTest) -> str:
    return f"{100 * (test.level or 0):.4g}%"


def movement(test: MetricTest) -> str:
    """Of a test that has a difference."""
    if not test.difference:
        return f"stayed at {number(test.baseline)}"
    way = "fell" if test.difference < 0 else "rose"
    return f"{way} by {number(abs(test.difference))}, from {number(test.baseline)} to {number(test.candidate)}"


def measured(name: str, test: MetricTest) -> str:
    doubt = f"{level(test)} confidence interval of the change {interval(test)}"
    return f"{find_metric(name).heading} {movement(test)} ({doubt})."


def about_metric(name: str, test: MetricTest, gate: GateSettings) -> Finding:
    if test.difference is None:
        side = "on both sides" if test.baseline == test.candidate else "now" if test.candidate is None else "before"
        message = f"{find_metric(name).heading} cannot be compared, because {side} it is {test.note}"
        return Finding(rule=name, verdict=test.verdict, message=message)
    loss = "loss" if test.higher_is_better else "rise"
    outcome = (
        test.note
        or {
            "pass": f"A {loss} of {test.margin:g} or more is ruled out.",
            "regression": f"That is beyond the margin of {test.margin:g}."
            if abs(test.difference) >= test.margin
            else f"It got worse, and the true {loss} may reach the margin of {test.margin:g}.",
            "inconclusive": f"That is too wide to show a {loss} under {test.margin:g}.",
        }[test.verdict]
    )
    warning = test.verdict == "inconclusive" and gate.inconclusive == "warn"
    return Finding(rule=name, verdict=test.verdict, message=f"{measured(name, test)} {outcome}", warning=warning)


def on_new_items(check: SystemCheck) -> Iterator[Finding]:
    """From a comparison on the items that a change brings. They can fail it, but cannot hold it up or pass it."""
    yield from (finding for finding in check.findings if finding.verdict == "broken")
    for name, test in check.metrics.items():
        if test.difference is not None:
            worse = test.verdict == "regression"
            outcome = "That is a regression." if worse else "That shows no regression."
            message = f"On the {count(check.n, 'item')} as the change has them: {measured(name, test)} {outcome}"
            yield Finding(rule=f"{name} on the new items", verdict="regression" if worse else "pass", message=message)


def ways_out(gate: GateSettings, tests: Mapping[str, MetricTest]) -> Iterator[WayOut]:
    """For tests whose intervals are too wide."""
    if not (wider := {name: test.wider_margin for name, test in tests.items() if test.wider_margin}):
        return
    margins = (gate.metrics or {}) | {name: test.margin for name, test in tests.items()} | wider
    with suppress(ValidationError):  # A margin that would pass anything.
        GateSettings(metrics=margins)
        clear_loss = gate.clear_loss or min(tests[name].margin for name in wider) or MARGIN
        listed = ", ".join(f"{json.dumps(name) if '/' in name else name}: {one:g}" for name, one in margins.items())
        text = f"Widen the margin to one that suits this sample size. A clear loss of {clear_loss:g} still fails."
        yield WayOut(text=text, lines=f"gate:\n  metrics: {{{listed}}}\n  clear_loss: {clear_loss:g}")
    if more := max(test.more_items or 0 for test in tests.values()):
        yield WayOut(text=f"Add about {count(more, 'test item')}, so that most harmless changes pass at this margin.")
    if gate.inconclusive == "fail":
        text = "Let inconclusive changes through with a warning. Then only a loss that these items can show fails."
        yield WayOut(text=text, lines="gate:\n  inconclusive: warn")


def _against_limit(value: float, low: float | None, high: float | None, most: float, look: Look) -> Verdict:
    """Limits are on the measured value. Before the last look, the whole interval must lie on one side."""
    if look.last:
        low = high = value
    most += 1e-9  # So that 99 of 100 meets a floor of 0.99, however it was rounded.
    if high is not None and high <= most:
        return "pass"
    return "regression" if low is not None and low > most else "inconclusive"


def floors_and_ceilings(gate: GateSettings, candidate: ScoredOutputs, look: Look) -> Iterator[Finding]:
    for name, limit in (gate.floors | gate.ceilings).items():
        if not candidate.fits(name):
            continue
        metric = candidate.gold.metric(name)
        kind = "floor" if metric.higher_is_better else "ceiling"
        found = metric.estimate(candidate.prepared(name), level=0.95 if look.last else 1 - 2 * look.alpha)
        if found.value is None:
            message = f"{metric.heading} has a {kind} of {limit:g}, but is {found.note}"
            unrated = look.last and metric.too_few_rated(candidate.prepared(name))
            yield Finding(rule=f"{name} {kind}", verdict="broken" if unrated else "inconclusive", message=message)
            continue
        if metric.higher_is_better:  # A floor is a ceiling on the negated value.
            low, high = (None if bound is None else -bound for bound in (found.high, found.low))
            verdict = _against_limit(-found.value, low, high, -limit, look)
        else:
            verdict = _against_limit(found.value, found.low, found.high, limit, look)
        if verdict == "pass" and isinstance(metric, MeanMetric) and (answers := candidate.prepared(name)):
            worst = metric.value(metric.at_worst(answers))  # What could not be measured must not decide it.
            verdict = "pass" if (worst - limit) * (1 if metric.higher_is_better else -1) > -1e-9 else "inconclusive"
        outcome = {"pass": "meets", "regression": "misses", "inconclusive": "is not shown to meet"}[verdict]
        message = (
            f"{metric.heading} is {found.value:.4f} (confidence interval {span(found.low, found.high)}), "
            f"which {outcome} its {kind} of {limit:g}."
        )
        yield Finding(rule=f"{name} {kind}", verdict=verdict, message=message)


def measured_alike(
    metrics: Iterable[str],
    after: ScoredOutputs,
    hashes: tuple[Mapping[str, str], Mapping[str, str]],
    versions: Sequence[Mapping[str, set[str]]],
) -> Iterator[Finding]:
    """A change cannot choose its own judge."""
    for name in dict.fromkeys(filter(after.fits, metrics)):
        if (measure := find_metric(name).measure) and len({side[measure] for side in hashes if measure in side}) > 1:
            message = f"The change edits `measures.{measure}`, which scores both sides. Commit that edit by itself."
            yield Finding(rule=f"{name} measure", verdict="inconclusive", message=message)
        elif measure and len(seen := {version for side in versions for version in side.get(measure, ())}) > 1:
            message = (
                f"Different versions of the {measure} rated the sides: {some(sorted(seen))}. Run the baseline again."
            )
            yield Finding(rule=f"{name} measure", verdict="inconclusive", message=message)


def for_a_person(systems: Sequence[Answered]) -> set[str]:
    return {output.item for system in systems for output in system.outputs if FOR_A_PERSON in output.flags}


def left_to_a_person(then: int, now: int, passes_unaided: bool, look: Look) -> Finding:
    """For a rise in their number. Such items are given their gold labels, so more of them could hide any loss."""
    bounds = clopper_pearson(now - then, look.size, 1 - 2 * look.alpha)
    if _against_limit((now - then) / look.size, *bounds, MORE_FOR_A_PERSON, look) != "pass":
        passes, outcome = False, f"That is a rise of over {MORE_FOR_A_PERSON:.0%} of the items."
    else:
        passes = passes_unaided
        outcome = (
            f"With the baseline's answers to the newly left items, it {'still passes' if passes else 'does not pass'}."
        )
    message = (
        f"It leaves {count(now, 'item')} to a person, who is taken to be always right, and the baseline left "
        f"{then:,}. {outcome}{'' if passes else ' If you mean it to, merge that change by itself.'}"
    )
    return Finding(rule="person", verdict="pass" if passes else "inconclusive", message=message)


def unmeasured(
    margins: Mapping[str, float], before: ScoredOutputs, after: ScoredOutputs, look: Look
) -> Iterator[Finding]:
    """Nor can it escape with answers that the judge fails on: it has to pass with those at their worst."""
    for name, margin in margins.items():
        metric, then, now = after.gold.metric(name), before.prepared(name), after.prepared(name)
        if isinstance(metric, MeanMetric) and then and then.terms and now and now.terms:
            left_out = int((then.terms.lost + now.terms.lost > 0).sum())
            if left_out and not metric.too_few_rated(then) and not metric.too_few_rated(now):
                pair = Paired.of(metric, then, metric.at_worst(now))
                passes = judge({name: pair}, margins, look)[name].verdict == "pass"
                message = (
                    f"{metric.heading} could not be measured for {left_out:,} of {len(now.gold):,} items, which are "
                    f"left out. With the new answers among them at their worst, a loss of {margin:g} is "
                    f"{'' if passes else 'not '}ruled out."
                )
                yield Finding(rule=f"{name} unmeasured", verdict="pass" if passes else "inconclusive", message=message)


def unreadable(gate: GateSettings, outputs: Sequence[Output], look: Look) -> Iterator[Finding]:
    if gate.max_unreadable is None:
        return
    lost = sum(output.status != "ok" for output in outputs)
    share = lost / len(outputs)
    low, high = clopper_pearson(share * look.size, look.size, 1 - 2 * look.alpha)
    yield Finding(
        rule="max_unreadable",
        verdict=_against_limit(share, low, high, gate.max_unreadable, look),
        message=f"{lost:,} of {len(outputs):,} answers ({share:.1%}) are unreadable; "
        f"the limit is {100 * gate.max_unreadable:g}%.",
    )


def must_stay_right(
    examples: Sequence[Labelled], before: Sequence[Output], after: Sequence[Output], merit: Merit, quote: bool
) -> Iterator[Finding]:
    if not examples:
        return
    then, now = by_item(before), by_item(after)
    shares = {
        e.item.id if quote else f"row {e.item.row + 1}": [merit(side[e.item.id], e) for side in (then, now)]
        for e in examples
    }
    lost = [item for item, (was, right) in shares.items() if right < was - 1e-9]
    already = [item for item, (was, right) in shares.items() if was <= right < 1]
    unknown = [item for item, (was, right) in shares.items() if isnan(right) and not isnan(was)]
    message = f"{len(lost):,} of the {count(len(examples), 'item')} that must stay right went wrong"
    message += f": {some(lost, 20)}." if lost else "."
    message += f" Wrong before the change too: {some(already, 20)}." if already else ""
    message += f" No longer measured: {some(unknown, 20)}." if unknown else ""
    verdict: Verdict = "regression" if lost else "inconclusive" if unknown else "pass"
    yield Finding(rule="must_stay_right", verdict=verdict, message=message)


def _paid(system: Answered, usage: Usage) -> float | None:
    return usage.cost


def _at_list_price(system: Answered, usage: Usage) -> float | None:
    """One side's replies may have come from a batch, at half the price, and the cache does not say which."""
    provider, _, model = (system.model or "").partition("/")
    with suppress(InputError):  # A model without an address has no batches.
        endpoint = find_endpoint(provider)
        if endpoint.provider.batch_endpoint and usage.input_tokens and not given_price(endpoint):
            for price in filter(None, (listed_price(endpoint, name) for name in (*usage.answered_by, model))):
                reading, writing = price.rates(usage.input_tokens // usage.requests, batch=False)
                return reading * usage.input_tokens + writing * usage.output_tokens
    return usage.cost


def _cost(systems: Sequence[Answered], priced: Callable[[Answered, Usage], float | None]) -> float | None:
    """Of the whole test set; None if a price is unknown."""
    costs = [(priced(system, system.usage), system.share) for system in systems if system.usage]
    return None if any(cost is None for cost, _ in costs) else sum((cost or 0) / share for cost, share in costs)


def cost(gate: GateSettings, before: Sequence[Answered], after: Sequence[Answered], look: Look) -> Iterator[Finding]:
    """`before` and `after` are a system and all that it reads."""
    limits: dict[str, tuple[float | None, float | None, str]] = {}
    if gate.max_cost is not None:
        limits["max_cost"] = _cost(after, _paid), gate.max_cost, ""
    if (rise := gate.max_cost_increase) is not None:
        then, now = (_cost(side, _at_list_price) for side in (before, after))
        why = f", {100 * rise:g}% above the baseline, with both at list price"
        limits["max_cost_increase"] = now, None if then is None else then * (1 + rise), why
    for rule, (now, limit, why) in limits.items():
        if now is None or limit is None:
            yield Finding(rule=rule, verdict="inconclusive", message=f"{rule} cannot be checked: a price is unknown.")
        else:
            # A sample that is over the limit may not be once the rest is read, so it does not stop the check.
            verdict = _against_limit(now, 0, now, limit, look)
            message = f"A whole run costs USD {now:.4g}; the limit is USD {limit:.4g}{why}."
            yield Finding(rule=rule, verdict=verdict, message=message)


def unfinished(side: str, outputs: Sequence[Output], quote: bool) -> Iterator[Finding]:
    if failed := [output for output in outputs if output.status == "failed"]:
        # A server's error may quote the text that it was sent.
        why = f"The first: {failed[0].reason}" if quote else "`harness run` shows why."
        message = f"The {side} is incomplete: {len(failed):,} of {len(outputs):,} requests failed. {why}"
        yield Finding(rule="complete", verdict="broken", message=message)


def strayed(baseline: Baseline, name: str) -> Iterator[Finding]:
    """With any of today's code on both sides, a regression would look like no change."""
    read = baseline.options.checkout.strayed if isinstance(baseline, Live) else {}
    if files := {shown(file) for one in baseline.with_upstream(name) for file in read.get(one, ())}:
        message = (
            f"The baseline read {some(sorted(files))} as it is today, so the two versions cannot be compared. "
            "Reach the repository's files by relative paths. If git does not track the file, `git add` it, or "
            "ignore it if it is data for both sides. For a build or an installed copy, check against a run folder. "
            "If an editor or another program opened the file during the check, check again."
        )
        yield Finding(rule="baseline", verdict="inconclusive", message=message)


def versions_of(answered: Answered, provenance: Mapping[str, Any]) -> set[str]:
    named = answered.usage.answered_by if answered.usage else ()
    return set(named) or ({provenance["revision"]} if provenance.get("revision") else set())


def one_version(name: str, before: set[str], after: set[str], same_model: bool) -> Iterator[Finding]:
    """A provider that updates its model between the sides would be taken for the change."""
    if len(before) > 1 or len(after) > 1 or (same_model and len(before | after) > 1):
        message = (
            f"Different versions of the model answered for {name}: {some(sorted(before))} before, and "
            f"{some(sorted(after))} now. Name a dated version in the card, or ask both sides again with an empty "
            "HARNESS_HOME."
        )
        yield Finding(rule="model version", verdict="inconclusive", message=message)
