"""From the systems' outputs for one record to a decision. A record is excluded only if nothing speaks against it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.findings import NOT_FOUND, not_found
from harness.core.items import FOR_A_PERSON, Output, by_item
from harness.core.labels import NEGATIVE, POSITIVE
from harness.data.checklists import MET, UNDETERMINED
from harness.runner.fitted import Outputs
from harness.systems.citations import NOT_IN_TEXT
from harness.systems.llm.forms import implied_verdict

INCLUDE, REVIEW, ACCEPT, UNLIKELY, EXCLUDE = DECISIONS = ("include", "review", "accept", "unlikely", "exclude")
"""In the order of a sorted file. `accept` is for a task that has no positive class."""
NO_TEXT, UNREADABLE, FAILED = "no text", "the file cannot be read", "the request failed"
UNSURE = "the model is unsure"
WRITTEN = "answer"
_UNSCORED = "an answer came without a score"
UNUSABLE = {"empty": NO_TEXT, "no-score": _UNSCORED}
"""Flags that send a record to a person."""
_PARTIAL = {
    "cut": "only the start of its text was read",
    "fallback": "its text was too long, so other columns were read instead",
    "unmatched": "no passage matched the question, so only the start of its text was read",
    "untrained-windows": "its text is longer than any that the model learned from",
    "unrated": "not every criterion was rated",
}
"""Flags that keep a record from being excluded."""


@dataclass(slots=True)
class Judgement:
    """One system's answer for one record, over all its repeats."""

    label: str | None = None
    score: float | None = None
    """The probability of the positive class; with more classes, that of its label."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """What an extractor found, or what a system wrote."""
    doubt: str = ""
    """Why it cannot be used, in a few words that quote nothing."""
    caveat: str = ""
    """Why it cannot exclude the record."""
    unsure: bool = False
    """No criterion is unmet, and some could not be determined."""
    detail: str = ""
    """More on the doubt; or the criteria that it did not find met."""
    outputs: Sequence[Output] = ()
    """Its repeats."""


@dataclass(slots=True)
class Verdict:
    decision: str
    cause: str = ""
    """Why it is under review, or unlikely rather than excluded. Records are counted by this."""
    reason: str = ""
    """The same in full, for the record's own row."""
    judgements: Mapping[str, Judgement] = field(default_factory=dict)

    @property
    def first(self) -> Judgement:
        return next(iter(self.judgements.values()), None) or Judgement()


def scoring_systems(parts: Sequence[Outputs]) -> set[str]:
    """The systems that gave most of their readable answers a score."""
    lead: dict[str, int] = {}
    for outputs in parts:
        for name, own in outputs.items():
            lead[name] = lead.get(name, 0) + sum(1 if one.scored else -1 for one in own if one.status == "ok")
    return {name for name in lead if lead[name] > 0}


def judgements(name: str, outputs: Outputs, scoring: Collection[str]) -> dict[str, Judgement]:
    """A system's, by item. An answer without a score is in doubt if it comes from one of the `scoring` systems."""
    grouped = {system: by_item(own) for system, own in outputs.items()}
    found = {item: _judgement(name, {s: own[item] for s, own in grouped.items()}, scoring) for item in grouped[name]}
    for item, judgement in found.items():
        judgement.outputs = grouped[name][item]
    return found


def _judgement(name: str, outputs: Outputs, scoring: Collection[str]) -> Judgement:
    repeats, behind = outputs[name], [output for own in outputs.values() for output in own]
    if any(FOR_A_PERSON in output.flags for output in behind):  # On a labelled item, that answer is the gold label.
        return Judgement(doubt="it was passed on to a person")
    if lost := next((output for output in repeats if output.status != "ok"), None):
        doubt = FAILED if lost.status == "failed" else f"the answer was {lost.status}"
        return Judgement(doubt=doubt, detail=lost.reason or "")
    if doubt := next((UNUSABLE[flag] for output in behind for flag in output.flags if flag in UNUSABLE), ""):
        return Judgement(doubt=doubt)
    if any(output.status == "ok" and not output.scored for system in scoring for output in outputs[system]):
        return Judgement(doubt=_UNSCORED)
    first = repeats[0]
    scores = [output.scores[output.label or ""] if output.scores else output.score for output in repeats]
    score = None if None in scores else sum(filter(None, scores)) / len(scores)
    texts = first.fields or ({WRITTEN: first.text} if first.text else {})
    if any(output.label != first.label or output.fields != first.fields for output in repeats):
        return Judgement(score=score, doubt="the repeats disagree")
    missing = not_found(repeats)
    # Of several questions, only those that cite it are in doubt. After a vote, it is not known which did.
    if any(NOT_IN_TEXT in output.flags for output in repeats) and not (first.answers and missing):
        return Judgement(score=score, texts=texts, doubt=NOT_FOUND, detail=missing)
    unmet = "; ".join(f"{key}: {rating}" for key, rating in first.details.get("ratings", {}).items() if rating != MET)
    caveat = next((caveat for output in behind for caveat in _caveats(output)), "")
    rated = (details.get("ratings") for output in behind for details in _each_repeat(output))
    unsure = any(ratings and implied_verdict(ratings) is None for ratings in rated)
    return Judgement(first.label, score, texts, caveat=caveat, unsure=unsure, detail=unmet)


def _each_repeat(output: Output) -> tuple[Mapping[str, Any], ...]:
    return output.details, *output.details.get("repeats", ())


def _caveats(output: Output) -> Iterator[str]:
    if output.status != "ok":
        yield "a system that this one reads gave no answer"
    yield from (_PARTIAL[flag] for flag in output.flags if flag in _PARTIAL)
    for details in _each_repeat(output):
        if ratings := details.get("ratings"):
            if UNDETERMINED in ratings.values():
                yield "a criterion could not be determined"
            elif details.get("verdict") not in (None, implied_verdict(ratings)):
                yield "the verdict contradicts the ratings"


def unjudged(cause: str, detail: str = "") -> Verdict:
    return Verdict(REVIEW, cause, f"{cause}: {detail}" if detail else cause)


def decide(answers: Mapping[str, Judgement], bars: Mapping[str, str], lacking: str, binary: bool) -> Verdict:
    """`bars` says why each system's measured recall does not let it exclude this record, if it does not.

    `lacking` names the column, such as the abstract, that should hold most of the record's text and is blank.
    """

    def named(name: str, *parts: str) -> str:
        return ": ".join(filter(None, (name if len(answers) > 1 else "", *parts)))

    for name, answer in answers.items():
        if answer.doubt:
            return Verdict(REVIEW, answer.doubt, named(name, answer.doubt, answer.detail), answers)
    if len({answer.label for answer in answers.values()}) > 1:
        said = ", ".join(f"{name} says {answer.label}" for name, answer in answers.items())
        return Verdict(REVIEW, "the systems disagree", f"the systems disagree: {said}", answers)
    first = next(iter(answers.values()))
    flagged = binary and first.label == POSITIVE
    # A title can show that a record is wanted, but its silence shows nothing: the threshold was fitted on more.
    if lacking and not flagged:
        score = "" if first.score is None else f" ({first.score:.3g})"
        alone = f"; the rest alone gives {first.label}{score}" if first.label else ""
        return Verdict(REVIEW, f"no {lacking}", f"no {lacking}{alone}", answers)
    if not (binary and first.label == NEGATIVE):
        reason = f"no {lacking}" if lacking else remarks(first.caveat, first.detail)
        return Verdict(INCLUDE if flagged else ACCEPT, "", reason, answers)
    for name, answer in answers.items():
        if answer.unsure:
            return Verdict(REVIEW, UNSURE, named(name, UNSURE, answer.detail), answers)
    for name, answer in answers.items():
        if cause := answer.caveat or bars[name]:
            return Verdict(UNLIKELY, cause, remarks(not_excluded(named(name, cause)), first.detail), answers)
    return Verdict(EXCLUDE, "", first.detail, answers)


def not_excluded(cause: str) -> str:
    return f"not shown to be safe to skip: {cause}"


def remarks(*parts: str) -> str:
    return "; ".join(filter(None, parts))
