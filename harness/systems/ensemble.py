"""A vote among other systems."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import ClassVar, Literal

from pydantic import Field

from harness.core.errors import Problem
from harness.core.items import Item, Output
from harness.core.labels import NEGATIVE, POSITIVE, Answer, Question, Task
from harness.data.settings import DatasetSettings
from harness.systems.base import System, SystemName, Upstream, repeats_of
from harness.systems.citations import of_the_majority
from harness.systems.context import Artefact, Context


class Ensemble(System):
    """A vote."""

    answers_questions: ClassVar[bool] = True
    reads_text: ClassVar[bool] = False

    kind: Literal["ensemble"] = "ensemble"
    of: list[SystemName] = Field(min_length=2)
    """The systems that vote."""
    votes: int | None = Field(None, ge=1)
    """In a binary task, how many members must say positive. Default: more than half."""
    average: bool = False
    """In a task of one label, give the class with the highest mean probability, in place of the commonest."""

    @property
    def upstream(self) -> list[str]:
        return self.of

    @property
    def cache_outputs(self) -> bool:
        return False  # A vote is quicker than a look in the cache.

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if len(set(self.of)) < len(self.of):
            yield Problem("a member is listed twice. List each once.", key=("of",))
        if self.votes and self.votes > len(self.of):
            yield Problem(f"{len(self.of)} members cannot cast {self.votes} votes. Lower it.", key=("votes",))
        if self.votes and not dataset.positive:
            yield Problem("votes needs a binary task. Without it, the commonest answer wins.", key=("votes",))
        if self.average and (self.votes or dataset.questions):
            yield Problem("this needs a task of one label, and no `votes`. Remove one of them.", key=("average",))
        if self.votes and self.threshold:
            remedy = "Remove one of them. To vote at thresholds, give those to the members."
            yield Problem(f"the threshold on the members' mean score would overrule this. {remedy}", key=("votes",))

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        context.progress.advance(len(batch))
        outputs = [
            vote(Output(item.id, repeat=repeat), members, context.task, self.votes)
            for item in batch
            for repeat, members in enumerate(repeats_of(upstream, item))
        ]
        for output in outputs:
            if self.average and output.status == "ok":
                output.label = context.task.label.most_probable(output.probabilities(context.task)).value
        return outputs

    # It only counts its members' votes.
    dry_run = predict  # type: ignore[pydantic-field]


def vote(output: Output, members: Sequence[Output], task: Task, needed: int | None = None) -> Output:
    """Fill `output` with the members' verdict. Its score is their mean score if all have one, or else the vote share.

    An unreadable member abstains. In a binary task the verdict is unreadable if the abstainers could have turned it.
    With more classes a tie goes to the member listed first.
    """
    readable = [member for member in members if member.status == "ok"]
    lost = sorted((member for member in members if member.status != "ok"), key=lambda m: m.status != "failed")
    counts = Counter(member.label for member in readable)
    needed = needed or len(members) // 2 + 1
    undecided = counts[POSITIVE] < needed <= counts[POSITIVE] + len(lost) if task.binary else not readable
    if lost and (undecided or not readable or lost[0].status == "failed"):
        output.status, output.reason = lost[0].status, lost[0].reason
        return output
    output.flags = sorted({flag for member in members for flag in member.flags})
    if task.several:
        output.set_answers({name: _vote_on(question, members) for name, question in task.named.items()})
        output.citations = of_the_majority(output, members)
        return output
    output.label = (
        (POSITIVE if counts[POSITIVE] >= needed else NEGATIVE) if task.binary else counts.most_common(1)[0][0]
    )
    output.citations = of_the_majority(output, members)
    if not all(member.scored for member in readable):
        output.set_probabilities(task, [counts[name] / len(readable) for name in task.classes])
    elif task.binary:
        output.score = fmean(member.score or 0 for member in readable)
    else:
        output.scores = {name: fmean((member.scores or {})[name] for member in readable) for name in task.classes}
    return output


def _vote_on(question: Question, members: Sequence[Output]) -> Answer:
    """Each head is a vote on one label. The verdict keeps the evidence of the first member that agrees with it."""
    given = [member.answer(question.name) for member in members]
    readable = [answer for answer in given if answer.status == "ok"]
    by_head = zip(question.heads, *(member.labels(question) for member in members), strict=True)
    verdicts = [vote(Output(""), labels, Task.of(head)) for head, *labels in by_head]
    if not readable or any(verdict.status != "ok" for verdict in verdicts):
        return next(answer for answer in given if answer.status != "ok")
    heads = [Answer(verdict.label, score=verdict.score, scores=verdict.scores) for verdict in verdicts]
    agreed = question.join(heads) if heads else Answer(question.consensus([answer.value for answer in readable]))
    first = next((answer for answer in readable if question.right(agreed.value, answer.value)), agreed)
    return replace(first, score=agreed.score, scores=agreed.scores)
