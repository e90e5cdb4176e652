"""What an audit, or a rating or match study, has found so far."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from harness.audit.looks import Case, Look, Outcome, accuracy, fails_by_doubt, finished_cases, lock, take_looks
from harness.audit.plan import Plan, percent
from harness.audit.review import Review, given_to, reviewers, reviews
from harness.audit.store import Audit, opened
from harness.core.errors import count, some
from harness.core.result import Estimate
from harness.stats.exact import bounded_mean, kappa

Pair = tuple[float, float]


class ClassScore(BaseModel):
    label: str | None
    """None for all documents together."""
    n: int
    right: int
    accuracy: Estimate
    worst_case: Estimate
    """With the undecided documents placed where they hurt this class most."""
    precision: Estimate


class ReaderAgreement(BaseModel):
    """Between the two readers of a document, before adjudication, where both chose a label."""

    n: int
    agreed: int
    kappa: Estimate


class Ratings(BaseModel):
    rater: str | None
    """None for all raters together."""
    n: int
    means: dict[str, Estimate]
    difference: Estimate
    """The first method minus the second, on the same pairs."""


class Report(BaseModel):
    plan: Plan
    plan_hash: str
    frozen: str
    verdict: Outcome | None = None
    finished: bool = False
    sentence: str = ""
    notes: list[str] = []
    looks: list[Look] = []
    classes: list[ClassScore] = []
    ratings: list[Ratings] = []
    documents: dict[str, int]
    """How many are in each state."""
    undecided: list[dict[str, Any]]
    agreement: ReaderAgreement | None
    reviewers: list[dict[str, Any]]
    draws: list[dict[str, Any]]


def make_report(folder: Path) -> Report:
    with opened(folder) as audit:
        found = reviews(audit)
        report = _progress(audit, found)
        {"audit": _add_verdict, "rating": _add_ratings, "match": _add_matches}[audit.plan.mode](report, audit, found)
    if not report.finished:
        report.notes += [
            f"{count(waiting, 'document')} {remedy}"
            for state, remedy in (
                ("awaiting second reading", "cannot be counted until a second reviewer has answered."),
                ("disputed", "cannot be counted until an adjudicator has ruled (--adjudicator)."),
            )
            if (waiting := report.documents.get(state))
        ]
    return report


def _progress(audit: Audit, found: dict[int, Review]) -> Report:
    entered = Counter(row[0] for row in audit.db.execute("SELECT reviewer FROM answers WHERE labels IS NOT NULL"))
    team = []
    for one in reviewers(audit):
        own = [answer for review in found.values() if (answer := review.answers.get(one.name))]
        doubts = sum(not answer.decided for answer in own)
        counts = {"answers": len(own), "undecided": doubts, "revised": entered[one.name] - len(own)}
        team.append({"name": one.name, "role": "adjudicator" if one.adjudicates else "reviewer", **counts})
    readings = ([a.labels[0] for a in review.readings.values() if a.decided] for review in found.values())
    pairs = [(labels[0], labels[1]) for labels in readings if len(labels) > 1 and audit.plan.mode != "rating"]
    agreed = sum(first == second for first, second in pairs)
    states = {at: _state(audit.plan, review) for at, review in found.items()}
    return Report(
        plan=audit.plan,
        plan_hash=audit.hash,
        frozen=audit.db.execute("SELECT at FROM frozen").fetchone()[0],
        documents=Counter(states.values()),
        undecided=[{"document": at, "state": state} for at, state in states.items() if state in ("unsure", "skipped")],
        agreement=ReaderAgreement(n=len(pairs), agreed=agreed, kappa=kappa(pairs)) if pairs else None,
        reviewers=team,
        draws=[dict(row) for row in audit.db.execute("SELECT number, at, source, sha256, population, size FROM draws")],
    )


def _state(plan: Plan, review: Review) -> str:
    return "rated" if plan.mode == "rating" and any(a.decided for a in review.readings.values()) else review.state


def _add_verdict(report: Report, audit: Audit, found: dict[int, Review]) -> None:
    plan, design = audit.plan, audit.plan.design
    assert design
    cases, set_aside = finished_cases(audit, found)
    looks = take_looks(plan, cases)
    lock(audit, cases[: looks[-1].documents if looks else 0])
    unsettled = {position for position, review in found.items() if review.needs_ruling}
    held = looks.pop() if looks and fails_by_doubt(plan, cases, looks[-1], unsettled) else None
    report.looks = looks
    last, reached = looks[-1] if looks else None, sum(case.counts_for(plan.audited) for case in cases)
    report.finished = bool(last and last.verdict != "continue")
    if held:
        doubts = count(sum(case.position in unsettled for case in cases[: held.documents]), "document")
        report.sentence = (
            f"No verdict: look {held.look} of {design.looks} depends on {doubts} that reviewers were unsure of or "
            "skipped. It waits for an adjudicator (--adjudicator), or for those reviewers to choose a label."
        )
    elif last and (report.finished or reached == last.n):
        report.verdict, report.sentence = last.verdict, _verdict_sentence(plan, last)
    else:
        needs = f"look {len(looks) + 1} of {design.looks} needs the first {_documents(plan, design.sizes[len(looks)])}"
        earlier = f" Look {last.look} said to continue." if last else ""
        report.sentence = f"No verdict: {needs}, and has {reached:,}.{earlier}"
    # An inconclusive audit stays open: settling its unsure and skipped documents may yet decide it.
    audit.db.execute("UPDATE frozen SET ended = ?", (report.verdict in ("pass", "fail"),))
    if not report.finished and not held:
        report.notes.append(_next_step(audit, found, len(cases) + 1))
    if last:
        # While the audit goes on, figures from beyond the last look would be a look that is not paid for.
        shown = cases if report.finished else cases[: last.documents]
        report.classes = _by_class(plan.labels, shown)
        report.notes += _remarks(shown, set_aside)


def _next_step(audit: Audit, found: dict[int, Review], position: int) -> str:
    if position not in found:
        return "No document is waiting. Draw the next ones with `harness audit sample`."
    review = found[position]
    holders = [one.name for one in reviewers(audit) if position in given_to(audit, one) and not review.of(one.name)]
    held = f" It was given to {some(holders)}." if holders else ""
    return f"The first unfinished document is number {position:,}, which is {review.state}.{held}"


def _remarks(cases: Sequence[Case], set_aside: int) -> Iterator[str]:
    if undecided := sum(case.label is None for case in cases):
        yield (
            f"Reviewers were unsure of, or skipped, {count(undecided, 'document')}. "
            "These count against the model until someone gives them a label."
        )
    if unreadable := sum(case.predicted is None for case in cases):
        yield f"The model gave no readable answer for {unreadable:,} of {len(cases):,} documents. These count as wrong."
    if set_aside:
        yield (
            f"Answers for {count(set_aside, 'document')} were changed in the model's favour after a look had counted "
            "them. The earlier answers are used here."
        )
    if any(case.heaviest > 1.001 for case in cases):
        yield "The sample is weighted. Rates are for the population, and intervals are wider than the counts suggest."


def _documents(plan: Plan, n: int) -> str:
    return count(n, "document") + (f" of the class '{plan.audited}'" if plan.audited else "")


def _verdict_sentence(plan: Plan, look: Look) -> str:
    design = plan.design
    assert design
    level, documents = f"{100 * (1 - look.alpha):.4g}% confidence interval", _documents(plan, look.n)
    if design.reading == "paired":
        value, low, high = (f"{100 * share:+.2f}" for share in (look.value, look.low, look.high))
        finding = f"is {value} percentage points from a single reviewer on {documents} ({level} {low} to {high})"
        bar = f"the limit of {-100 * design.margin:g} points"
        worse = "It is worse than a single reviewer" if look.high < 0 else None
    else:
        finding = (
            f"agrees with the reviewers on {look.value:.1%} of {documents} ({level} {look.low:.2%} to {look.high:.2%})"
        )
        bar = f"the required {percent(design.threshold)}"
        worse = f"It is worse than the claimed {percent(design.accuracy)}" if look.high < design.accuracy else None
    meaning = {
        "pass": f"which is above {bar}",
        "fail": f"which is below {bar}",
        "continue": f"which cannot yet be distinguished from {bar}",
        "inconclusive": f"which cannot be distinguished from {bar}, so this is not a pass",
    }[look.verdict]
    if look.verdict == "pass" and design.reading == "paired":
        equivalence = "and equivalent" if look.high < design.margin else "though not shown to be equivalent"
        meaning += f", so it is non-inferior, {equivalence}"
    if worse and look.verdict != "fail":
        extent = "by less than" if look.verdict == "pass" else "not shown to be worse by more than"
        meaning += f". {worse}, but {extent} the margin"
    elif look.verdict == "inconclusive":
        meaning += ". Nor does it show that the model is worse"
    return f"{look.verdict.capitalize()} at look {look.look} of {design.looks}: {plan.model} {finding}, {meaning}."


def _by_class(labels: Sequence[str], cases: Sequence[Case]) -> list[ClassScore]:
    heaviest, scores = max(case.heaviest for case in cases), []
    for label in (None, *labels):
        own = [case for case in cases if label in (None, case.label)]
        predicted = [case for case in cases if case.predicted == label] if label is not None else []
        if own or predicted:
            scores.append(
                ClassScore(
                    label=label,
                    n=len(own),
                    right=sum(case.right for case in own),
                    accuracy=accuracy(own, heaviest),
                    worst_case=accuracy([case for case in cases if case.counts_for(label)], heaviest),
                    precision=accuracy(predicted, heaviest),
                )
            )
    return scores


def _add_ratings(report: Report, audit: Audit, found: dict[int, Review]) -> None:
    report.ratings = _summarise_ratings(audit, found)
    report.sentence = _rating_sentence(audit.plan, report.ratings)
    report.finished = bool(report.reviewers) and all(one["answers"] == len(found) for one in report.reviewers)
    if not report.finished:
        report.notes.append("Not every rater has rated every pair, so these figures will change.")
    if audit.plan.left_out:
        report.notes.append(f"{count(audit.plan.left_out, 'pair')} could not be shortened, and went unrated.")


def _add_matches(report: Report, audit: Audit, found: dict[int, Review]) -> None:
    labels = Counter(review.label for review in found.values() if review.label)
    report.finished = labels.total() + len(report.undecided) == len(found)
    tallies = ", ".join(f"{labels[label]:,} '{label}'" for label in audit.plan.labels)
    report.sentence = f"{labels.total():,} of {count(len(found), 'pair')} are settled: {tallies}."


def _summarise_ratings(audit: Audit, found: dict[int, Review]) -> list[Ratings]:
    """Overall, each pair's ratings are averaged first: several raters of one pair are not several pairs."""
    methods = audit.plan.methods
    by_rater: dict[str, list[Pair]] = defaultdict(list)
    by_pair: dict[int, list[Pair]] = defaultdict(list)
    for position, shown_first in audit.db.execute("SELECT position, answer FROM sealed"):
        for rater, answer in found[position].readings.items():
            if answer.decided:
                a, b = map(float, answer.labels)
                by_rater[rater].append((a, b) if shown_first == methods[0] else (b, a))
                by_pair[position].append(by_rater[rater][-1])
    overall = [(fmean(a for a, _ in pairs), fmean(b for _, b in pairs)) for pairs in by_pair.values()]
    groups: Iterable[tuple[str | None, list[Pair]]] = [(None, overall), *sorted(by_rater.items())]
    return [
        Ratings(
            rater=rater,
            n=len(pairs),
            means={method: bounded_mean([pair[at] for pair in pairs], 1, 5) for at, method in enumerate(methods)},
            difference=bounded_mean([a - b for a, b in pairs], -4, 4),
        )
        for rater, pairs in groups
        if pairs
    ]


def _rating_sentence(plan: Plan, ratings: list[Ratings]) -> str:
    if not ratings:
        return "No pair has been rated yet."
    overall, (first, second) = ratings[0], plan.methods
    low, high = overall.difference.low or 0, overall.difference.high or 0
    finding = f"'{first}' is rated higher" if low > 0 else f"'{second}' is rated higher" if high < 0 else None
    return (
        f"{finding or 'The two cannot be told apart'}: on {count(overall.n, 'pair')}, '{first}' averages "
        f"{overall.means[first].value:.2f} and '{second}' {overall.means[second].value:.2f}, a difference of "
        f"{overall.difference.value:+.2f} (95% confidence interval {low:+.2f} to {high:+.2f})."
    )
