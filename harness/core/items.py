"""Items go into a system and outputs come out."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from harness.core.labels import Answer, Question, Task, Value
from harness.core.labels import Status as Status

Split = Literal["train", "validation", "test"]
Shape = Literal["label", "fields", "text", "attributions", "answers"]
"""What a system's outputs hold, and so which metrics apply to it."""
Place = tuple[str, int, int]
"""A column, and a start and end in `Item.fields[column]`."""
Marks = Sequence[Sequence[Place]]
"""For each piece of evidence that a reviewer marked, every place where it occurs."""
NO_SCORE = "no-score"
"""The flag of an answer whose score was filled in."""
FOR_A_PERSON = "person"
"""The flag of an output that is left to a person. On a labelled item, the runner then gives it the gold label."""
_LEFT_OUT: tuple[object, ...] = (None, [], {})


@dataclass(frozen=True, slots=True)
class Item:
    """One document, as a system sees it: without its gold label, and with only the columns that the card names."""

    id: str
    text: str
    fields: Mapping[str, str]
    origin: Split = "test"
    """The given split whose files hold it. Carved splits and folds do not change this."""
    row: int = 0
    """Its place in those files, from 0, before any filter."""
    passages: Mapping[str, str] = field(default_factory=dict)
    """For a system with `passages` and several questions: the part of `text` that was chosen for each."""

    def text_for(self, question: str) -> str:
        return self.passages.get(question, self.text)


@dataclass(frozen=True, slots=True)
class Labelled:
    item: Item
    gold: str
    """Its class; empty in a dataset without labels."""
    group: str | None = None
    slices: Mapping[str, str] = field(default_factory=dict)
    answers: Mapping[str, Value] = field(default_factory=dict)
    """The gold of each field or question, by name. A question that is left out for this item has no entry."""
    weight: float = 1
    """How many items it stands for: the inverse of its chance of having been reviewed."""
    reviews: Mapping[str, tuple[Value, Value]] = field(default_factory=dict)
    """Two reviewers' own answers, for the questions that both answered."""
    evidence: Mapping[str, Marks] = field(default_factory=dict)
    """What reviewers marked in the text, by question."""

    @property
    def extract(self) -> dict[str, str]:
        """The gold answers that are texts, as those of all fields are."""
        return {name: value for name, value in self.answers.items() if isinstance(value, str)}


@dataclass(slots=True)
class Citation:
    """What one answer cites. A system gives `quote`, and the executor fills in the rest."""

    quote: str | None = None
    """As the system wrote it, which may be several quotations or none. None if it does not quote."""
    spans: list[Place] = field(default_factory=list)
    """Where its quotations are."""
    found: list[bool] = field(default_factory=list)
    """If it quotes: whether each quotation is in the text, and then False for each extracted number that is not."""
    missing: list[str] = field(default_factory=list)
    """The quotations and numbers that are not in the text."""

    @property
    def quotes(self) -> bool:
        """False if it only reports numbers, for a system that does not quote."""
        return bool(self.found) or not self.missing

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


@dataclass(slots=True)
class Output:
    """One system's answer for one item and repeat."""

    item: str
    status: Status = "ok"
    label: str | None = None
    score: float | None = None
    """In a binary task, the probability of the positive class."""
    scores: dict[str, float] | None = None
    """In any other task, the probability of each class."""
    repeat: int = 0
    fold: int | None = None
    reason: str | None = None
    """Why the status is not "ok"."""
    flags: list[str] = field(default_factory=list)
    """What the reader should know about this answer, such as "cut". Each flag is counted in the result."""
    details: dict[str, Any] = field(default_factory=dict)
    call: str | None = None
    """The cache key of the reply behind it. Replies can be long, so they stay in the cache until written out."""
    prompt: str | None = None
    """What the model was sent, as `pack_prompt` stores it."""
    fields: dict[str, str] | None = None
    """From an extractor: the text of each field; empty where it found none."""
    text: str | None = None
    """From a system that writes, such as an explanation."""
    attributions: list[float] | None = None
    """From an explainer: one for each token that the encoder read, special tokens aside. `label` is their class."""
    tokens: list[str] | None = None
    """Those tokens. They are document text, so the leaderboard leaves them out."""
    measures: dict[str, Any] = field(default_factory=dict)
    """What metrics need from a model, such as a judge's ratings, by the name of the measure."""
    consulted: list[str] = field(default_factory=list)
    """The systems that it chose to ask about this item."""
    answers: dict[str, Answer] | None = None
    """In a task of several questions: one for each, by name."""
    evidence: dict[str, list[list[Any]]] | None = None
    """With `passages`: those that it read, best first, each as the column, start and end of a span in `Item.fields`.

    They are listed by the name of the question, which is empty for that of `dataset.label`.
    """
    citations: dict[str, Citation] | None = None
    """By the name of the question, field or criterion, as for `evidence`. They hold document text."""

    def answer(self, question: str) -> Answer:
        """An output that is unreadable as a whole gives an unreadable answer to every question."""
        return (
            self.answers[question] if self.answers and self.status == "ok" else Answer(None, self.status, self.reason)
        )

    def labels(self, question: Question) -> list["Output"]:
        """For each of a question's heads, the output that a task of that one label would have."""
        return [
            Output(self.item, one.status, one.value, one.score, one.scores, self.repeat, self.fold, one.reason)
            for one in question.split(self.answer(question.name))
        ]

    def about(self, question: Question) -> "Output":
        """With one question's answer alone, which is also there as the text of a field."""
        answer = self.answer(question.name)
        fields = {question.name: question.show(answer.value)} if answer.status == "ok" else None
        return replace(self, status=answer.status, reason=answer.reason, fields=fields, answers={question.name: answer})

    def set_answers(self, answers: dict[str, Answer]) -> None:
        """One unreadable answer costs only its question. The output is unreadable if they all are."""
        lost = [answer for answer in answers.values() if answer.status != "ok"]
        if len(lost) == len(answers):
            self.status, self.reason = lost[0].status, lost[0].reason
        else:
            self.answers = answers

    @property
    def scored(self) -> bool:
        return self.score is not None or self.scores is not None

    def probabilities(self, task: Task) -> list[float]:
        """One for each class, of an output that has scores."""
        score, scores = self.score or 0, self.scores or {}
        return [1 - score, score] if task.binary else [scores[name] for name in task.classes]

    def set_probabilities(self, task: Task, probabilities: Sequence[float]) -> None:
        """Take scores from one probability per class."""
        if task.binary:
            self.score = probabilities[1]
        else:
            self.scores = dict(zip(task.classes, probabilities, strict=True))

    def to_json(self) -> dict[str, Any]:
        stored = {name: value for name in self.__slots__ if (value := getattr(self, name)) or value not in _LEFT_OUT}
        if self.answers:
            stored["answers"] = {name: answer.to_json() for name, answer in self.answers.items()}
        if self.citations:
            stored["citations"] = {name: citation.to_json() for name, citation in self.citations.items()}
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Output":
        answers = {name: Answer(**answer) for name, answer in stored.get("answers", {}).items()}
        citations = {name: Citation(**citation) for name, citation in stored.get("citations", {}).items()}
        return cls(**{**stored, "answers": answers or None, "citations": citations or None})


def by_item(outputs: Iterable[Output]) -> dict[str, list[Output]]:
    found = defaultdict(list)
    for output in outputs:
        found[output.item].append(output)
    return found


def most_probable(item: Item, task: Task, probabilities: Sequence[float]) -> Output:
    """The output of a system that gives one probability per class. A binary tie is positive."""
    answer = task.label.most_probable(probabilities)
    return Output(item.id, label=answer.value, score=answer.score, scores=answer.scores)


def pack_prompt(messages: Sequence[Mapping[str, str]], text: str) -> str:
    """Messages without the item's text, so that items with one prompt share one string."""
    return sys.intern(json.dumps([(m["role"], m["content"].split(text) if text else [m["content"]]) for m in messages]))


def unpack_prompt(packed: str, text: str) -> list[dict[str, str]]:
    return [{"role": role, "content": text.join(parts)} for role, parts in json.loads(packed)]
