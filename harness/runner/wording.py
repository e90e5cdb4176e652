"""The sentence that answers the card's question, and the warnings that qualify it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from harness.core.errors import count, some
from harness.core.items import FOR_A_PERSON, NO_SCORE, Output
from harness.core.result import Commonest, Difference, Estimate, Pair, SystemResult
from harness.data.dataset import Dataset
from harness.explain import NOTHING
from harness.metrics import find_metric
from harness.metrics.base import NO_RATING
from harness.runner.sweep import sweep_notices
from harness.scoring.deployment import SIZE, Families
from harness.scoring.score import ALPHA
from harness.systems.base import System
from harness.systems.citations import NOT_IN_TEXT

FEW = 100
"""Test items in the rarer class below which only large differences can show."""
_NAMED = 6  # Systems in one clause.
FLAGS = {
    "cut": "the text was truncated to fit the model",
    "windows": "the text was longer than the model reads at once, so all of it was read in windows",
    "one-window": "the encoder read the text in windows, and the one that most favours its answer is explained",
    "untrained-windows": "the text was read in windows, which the model did not learn to pool",
    "unmatched": "no passage shares a word with a question, so the text's first passages were read for it",
    "fallback": "the text was too long, so the fallback columns were read instead",
    NO_RATING: "the judge gave no rating",
    NO_SCORE: (
        "no probability came with it, so it takes that of the item's other repeats, or else 0 or 1 by its label. "
        "Beyond 5% of the answers, the metrics of scores have no value"
    ),
    FOR_A_PERSON: "a person reads the item, and is taken to give the gold label",
    "empty": "the text that it reads is empty",
    "missing-field": "the reply lacks a field's key, which counts as leaving it empty",
    "planted-rating": "the answer holds the very rating that the judge gave, so it scores 0",
    "bertscore-cut": "BERTScore read only the part that fits its model",
    "empty-side": "one text of the pair is empty",
    NOT_IN_TEXT: "a quotation or an extracted number is not in the text",
    "unrated": "the reply does not rate every criterion",
    NOTHING: "the encoder gave nothing to explain, so the scores leave them out",
    "not-converged": "the attributions miss the change in log odds by more than `tolerance`. Raise `steps`",
    "unrated-tokens": "the model gave some tokens no importance, even when asked again, so theirs is 0",
}


def listed(names: Sequence[str], last: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {last} {names[-1]}"


def summary(systems: Mapping[str, SystemResult], pairs: Mapping[str, Sequence[Pair]]) -> str:
    """A sentence for each metric that leads for some system."""
    if unfinished := [name for name, system in systems.items() if not system.complete]:
        return f"The run is incomplete: {listed(unfinished)} did not finish. Running again asks only for the rest."
    sentences = [_verdict(metric, systems, own) for metric, own in pairs.items()]
    for metric in list(pairs)[:1]:
        typical = Families.of(systems, metric, ()).automatic().typical()
        sentences += _studies_missed({name: systems[name] for name in typical}, metric)
    return " ".join(sentences) or "None of the card's metrics fits these systems."


def _studies_missed(systems: Mapping[str, SystemResult], metric: str) -> list[str]:
    """A card that measures work saved is for screening, where a missed study matters more than any score."""
    values, missed, excluding, positives = dict[str, float](), {}, [], 0.0
    for name, system in systems.items():
        table, found = system.confusion, system.metrics.get(metric)
        if any(own.startswith("wss") for own in system.metrics) and table and len(table.classes) == 2:
            missed[name] = table.counts[1][0] + table.unreadable[1]
            positives = missed[name] + table.counts[1][1]
            excluding += [name] if table.counts[0][0] else []  # It is easy to miss none by including everything.
            values |= {name: found.value} if found and found.value is not None else {}
    if not values:
        return []
    best = sorted(values, key=values.__getitem__, reverse=find_metric(metric).higher_is_better)[0]
    said = f"By its own decisions, {best} missed {missed[best]:,.0f} of the {positives:,.0f} studies to include"
    fewest = min([best, *excluding], key=missed.__getitem__)
    if fewest != best:
        said += f"; {fewest} missed the fewest ({missed[fewest]:,.0f})"
    return [f"{said}."]


def _verdict(metric: str, systems: Mapping[str, SystemResult], pairs: Sequence[Pair]) -> str:
    """Of systems that differ only in seed or wording, the best was lucky, so the typical one stands for them."""
    families = Families.of(systems, metric, pairs).automatic()
    kin = families.typical()
    values = {name: families.value(name) for name in kin}

    def outlasts_luck(other: str) -> bool:
        return len(kin[best] + kin[other]) == 2 or (families.lead(kin[best], kin[other]).low or 0) > 0

    title = find_metric(metric).title
    if not values:
        return f"No system has a value for {title}, so none can be compared."
    best, *rest = sorted(values, key=values.__getitem__, reverse=find_metric(metric).higher_is_better)
    leader = f"{best} (typical of {len(kin[best])} {families.varied(kin[best])})" if kin[best][1:] else best
    score = f"{values[best]:z.3f}"
    if not rest:
        return f"{leader} scores {score} on {title}, and no other system has a score to compare with it."
    beaten = {name for pair in pairs if pair.better == best for name in pair.systems}
    beaten = set(filter(outlasts_luck, beaten.intersection(rest)))
    behind, level = ([name for name in rest if (name in beaten) is side] for side in (True, False))
    behind, level = (own if len(own) <= _NAMED else [*own[:3], f"{len(own) - 3} others"] for own in (behind, level))
    clauses = [f"is clearly better than {listed(behind)}"] if behind else []
    clauses += [f"cannot be told apart from {listed(level, 'or')}"] if level else []
    said = f"On {title}, {leader} scores best ({score}) {'and' if behind else 'but'} {', but '.join(clauses)}."
    if varied := [families.varied(kin[name]) for name in rest if kin[name][1:]]:
        said += f" Of several {varied[0]}, only the typical one is compared."
    return said


def about_the_run(data: Dataset, systems: Mapping[str, SystemResult], pairs: Sequence[Pair]) -> Iterator[str]:
    if data.whole:
        yield f"This is a sample of {len(data.test):,} of the {len(data.whole.test):,} test items."
    sizes = Counter(example.gold for example in data.test)
    if not any(system.gives in ("label", "answers") and system.metrics for system in systems.values()):
        return
    if data.task.binary and (rarer := min(sizes[name] for name in data.task.classes)) < FEW:
        side = "positive" if rarer == sizes[data.task.classes[1]] else "negative"
        few = f"only {count(rarer, f'{side} item')}, so only large differences can be detected"
        yield f"The test set has {few if rarer else f'no {side} items'}."
    elif not data.task.binary and len(data.test) < 2 * FEW:
        yield f"The test set has only {count(len(data.test), 'item')}, so only large differences can be detected."
    for verdict, behind in (("Clearly worse than", True), ("Not shown to be better than", False)):
        found: dict[str, list[str]] = {}
        for pair in pairs:
            for baseline, other in (pair.systems, pair.systems[::-1]):
                is_baseline = systems[baseline].about.role == "baseline" != systems[other].about.role
                is_baseline &= SIZE not in systems[baseline].about.levels  # Its curve says how it compares.
                if is_baseline and pair.better == (baseline if behind else None):
                    found.setdefault(other, []).append(baseline)
        for baselines in dict.fromkeys(map(tuple, found.values())):
            others = [name for name in found if tuple(found[name]) == baselines]
            yield f"{verdict} the baseline {listed(baselines, 'and' if behind else 'or')}: {', '.join(others)}."


def about_the_commonest(commonest: Commonest | None, metric: str) -> Iterator[str]:
    def clearly_ahead(lead: Difference) -> bool:
        return (lead.p or 0) < ALPHA and ((lead.difference or 0) > 0) == find_metric(metric).higher_is_better

    leads = commonest.leads if commonest else {}
    if level := [name for name, lead in leads.items() if lead.p is not None and not clearly_ahead(lead)]:
        yield f"Not shown to be better than always giving the commonest answer: {', '.join(level)}."


def about_a_system(
    system: System,
    result: SystemResult,
    outputs: Sequence[Output],
    mcc: Estimate | None,
    restricted: bool = False,
) -> Iterator[str]:
    def share(number: int) -> str:
        return f"{number:,} of {len(outputs):,} answers ({number / len(outputs):.1%})"

    counted = [output for output in outputs if output.status == "failed" or NOTHING not in output.flags]
    for status, number in Counter(output.status for output in counted).items():
        if status != "ok":
            reason = Counter(output.reason for output in counted if output.status == status).most_common(1)[0][0]
            fate = "are missing because requests failed" if status == "failed" else f"are {status} and count as wrong"
            if restricted:  # A model's or a server's words may quote a document, and warnings get shared.
                reason = _unquoted(status, reason or "")
            yield f"{share(number)} {fate}; most often: {reason}"
    lost = [(name, one) for o in outputs for name, one in (o.answers or {}).items() if one.status != "ok"]
    # Questions that lost as many answers for the same reason share a line: a checklist may have fifty.
    alike: dict[tuple[int, str | None], list[str]] = {}
    for name, number in Counter(name for name, _ in lost).items():
        reason = Counter(one.reason for own, one in lost if own == name).most_common(1)[0][0]
        reason = _unquoted("unparsable", reason or "") if restricted else reason
        alike.setdefault((number, reason), []).append(name)
    for (number, reason), names in alike.items():
        asked = f"each of {some(names)}" if names[1:] else names[0]
        yield f"to {asked}, {share(number)} are unparsable and count as wrong; most often: {reason}"
    for flag, number in result.flags.items():
        yield f"for {share(number)}, {FLAGS.get(flag, flag)}."
    yield from system.notices(result.details)
    yield from sweep_notices(result.fitted)
    if result.usage and result.usage.omitted:
        yield f"the model does not accept {listed(result.usage.omitted, 'or')}, so requests went without."
    if result.usage and (broken := result.usage.off_schema):
        yield f"the server is ignoring the reply's schema: {broken:,} of {result.usage.requests:,} replies break it."
    if result.usage and len(result.usage.answered_by) > 1:
        yield f"more than one version of the model answered: {some(result.usage.answered_by)}."
    if mcc is None:  # It has no labels that were scored.
        return
    labels = {output.label for output in outputs if output.status == "ok"}
    if len(labels) == 1:
        yield f"the answer is the same, '{labels.pop()}', for every item."
    elif mcc.low is not None and mcc.low <= 0:
        yield "not shown to be better than chance."
    yield from system.fitted_notices([one.details for one in result.fitted])


def _unquoted(status: str, reason: str) -> str:
    ours, quotes, _ = reason.partition(": ")
    if status == "failed":
        return f"{ours} (see outputs.jsonl)." if quotes else ours
    return reason if status in ("too-long", "cut-off") and not quotes else "see outputs.jsonl."
