"""From the systems' outputs for one record to a decision. Whatever is in doubt goes to a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.core.items import Output
from harness.core.labels import NEGATIVE, POSITIVE
from harness.systems.criteria import MET

INCLUDE, REVIEW, ACCEPT, EXCLUDE = DECISIONS = ("include", "review", "accept", "exclude")
"""In the order of a sorted file. `accept` is for a task that has no positive class."""
_BY_LABEL = {POSITIVE: INCLUDE, NEGATIVE: EXCLUDE}
NO_TEXT, UNREADABLE, FAILED = "no text", "the file cannot be read", "no answer could be had"
WRITTEN = "answer"
_UNTRUSTED = {"empty": NO_TEXT, "server-cut": "the server cut the prompt"}


@dataclass(slots=True)
class Answer:
    """One system's answer, over all its repeats."""

    label: str | None = None
    score: float | None = None
    """The probability of the positive class; with more classes, that of its label."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """What an extractor found, or what a system wrote."""
    doubt: str = ""
    """Why it cannot be used, in a few words that quote nothing."""
    detail: str = ""
    """More on that; or the criteria that it did not find met."""


@dataclass(slots=True)
class Verdict:
    decision: str
    cause: str = ""
    """Why it goes to a person. Records are counted by this."""
    reason: str = ""
    """The same in full, for the record's own row."""
    answers: Mapping[str, Answer] = field(default_factory=dict)

    @property
    def first(self) -> Answer:
        return next(iter(self.answers.values()), None) or Answer()


def answer_of(repeats: Sequence[Output]) -> Answer:
    for output in repeats:
        if output.status != "ok":
            doubt = FAILED if output.status == "failed" else f"the answer was {output.status}"
            return Answer(doubt=doubt, detail=output.reason or "")
        for flag in output.flags:
            if flag in _UNTRUSTED:
                return Answer(doubt=_UNTRUSTED[flag])
    first = repeats[0]
    scores = [output.scores[output.label or ""] if output.scores else output.score for output in repeats]
    score = None if None in scores else sum(filter(None, scores)) / len(scores)
    if any(output.label != first.label or output.fields != first.fields for output in repeats):
        return Answer(score=score, doubt="the repeats disagree")
    texts = first.fields or ({WRITTEN: first.text} if first.text else {})
    ratings = first.details.get("ratings", {})
    remarks = ["only its start was read"] * ("cut" in first.flags) + [
        f"{k}: {v}" for k, v in ratings.items() if v != MET
    ]
    return Answer(first.label, score, texts, detail="; ".join(remarks))


def unjudged(cause: str, detail: str = "") -> Verdict:
    return Verdict(REVIEW, cause, f"{cause}: {detail}" if detail else cause)


def decide(answers: Mapping[str, Answer], lacking: str, binary: bool) -> Verdict:
    """`lacking` names the column, such as the abstract, that should hold most of the record's text and is blank."""
    for name, answer in answers.items():
        if answer.doubt:
            reason = ": ".join(filter(None, (name * (len(answers) > 1), answer.doubt, answer.detail)))
            return Verdict(REVIEW, answer.doubt, reason, answers)
    labels = {answer.label for answer in answers.values()}
    if len(labels) > 1:
        said = ", ".join(f"{name} says {answer.label}" for name, answer in answers.items())
        return Verdict(REVIEW, "the systems disagree", f"the systems disagree: {said}", answers)
    verdict = Verdict(_BY_LABEL.get(labels.pop() or "", ACCEPT) if binary else ACCEPT, answers=answers)
    verdict.reason = verdict.first.detail
    if lacking:
        verdict.reason = f"no {lacking}"
        # A title can show that a record is wanted, but its silence shows nothing: the threshold was fitted on more.
        if verdict.decision != INCLUDE:
            verdict.decision, verdict.cause = REVIEW, verdict.reason
            if label := verdict.first.label:
                score = "" if verdict.first.score is None else f" ({verdict.first.score:.3g})"
                verdict.reason += f"; the rest alone gives {label}{score}"
    return verdict
