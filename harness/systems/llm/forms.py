"""The replies that we ask for: each form's schema, the words that ask for it, and how it is read."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, ValidationInfo

from harness.core.errors import InputError, UnreadableError
from harness.core.items import Citation, Item, Output
from harness.core.labels import (
    NEGATIVE,
    POSITIVE,
    YES_NO,
    Answer,
    Choice,
    Question,
    Task,
    Value,
    closed_object,
    label_key,
)
from harness.core.progress import printable
from harness.data.checklists import MET, UNDETERMINED, UNMET, find_checklist
from harness.models.chat.messages import Json, Reply
from harness.systems.llm.logprobs import choice_probabilities
from harness.systems.llm.prompt import Prompt
from harness.systems.llm.replies import answers_in, nothing_in, read_object, without_thinking
from harness.systems.settings.model_name import as_written

_TEXT = {"type": "string"}
_AGREES = Choice((NEGATIVE, POSITIVE), (POSITIVE,), YES_NO)
_LINE = re.compile(r"^([ \t]*)(\w[\w -]*):(.*)$", re.M)
RATINGS = (MET, UNMET, UNDETERMINED)
_SPELLINGS = {label_key(rating): rating for rating in RATINGS} | {"true": MET, "false": UNMET, "notmet": UNMET}
Undetermined = Literal["unmet", "met", "model"]


class _Cell(str):
    """A value that was not written as JSON."""


@dataclass(frozen=True)
class AnswerForm:
    """The reply has a key for each question. Its value is the answer, or an object with that under `key`."""

    questions: Sequence[Question]
    """As they are put to one item."""
    before: Sequence[str]
    """The texts, such as "quote" and "rationale", that come before each answer."""
    wording: Prompt
    key: str = "label"

    @property
    def schema(self) -> Json:
        texts = dict.fromkeys(self.before, _TEXT)
        each = {
            one.name: closed_object(texts | {self.key: one.schema}) if texts else one.schema for one in self.questions
        }
        return closed_object(each)

    @property
    def description(self) -> str:
        """It holds the questions themselves, so that any prompt with `reply_format` asks them."""
        return self.wording.piece({"criteria": self.questions, "fields": self.before})

    def read(self, reply: Reply, output: Output) -> None:
        answers = read_answers(reply.text, self.questions)
        for answer in answers.values() if "quote" in self.before else ():
            answer.quote = answer.quote or ""
        output.set_answers(answers)
        for question in self.questions:
            if isinstance(question, Choice) and (answer := answers[question.name]).status == "ok":
                found = choice_probabilities(reply.tokens, question.name, question.classes, answer.value, self.key)
                if reply.options and question is self.questions[-1]:  # A local model scores the last choice.
                    found = [probability for _, probability in reply.options]
                if found:
                    scored = question.most_probable(found)
                    answer.score, answer.scores = scored.score, scored.scores


def put_to(item: Item, questions: Sequence[Question]) -> list[Question]:
    try:
        return [question.for_item(item.fields) for question in questions]
    except UnreadableError as error:
        raise InputError(f"For item '{item.id}', {error}. {error.remedy}") from None


def as_reply(task: Task, gold: Mapping[str, Value]) -> str:
    """An example's right answers, as a reply would give them."""
    return json.dumps({name: task.named[name].in_reply(value) for name, value in gold.items()}, ensure_ascii=False)


def read_answers(reply: str, questions: Sequence[Question]) -> dict[str, Answer]:
    """An answer to each question. Raises UnreadableError if the reply has none at all."""
    text, keys = without_thinking(reply), [label_key(question.name) for question in questions]
    found = answers_in(text, keys)[0] or [line for line in _lines(text) if not line.keys().isdisjoint(keys)]
    if not found:
        raise nothing_in(text, "questions")
    return answers_among(found, questions)


def answers_among(
    objects: Sequence[Mapping[str, Any]], questions: Sequence[Question], key: str = "label"
) -> dict[str, Answer]:
    """From JSON objects whose keys are `label_key`s. `key` holds the answer where that comes with other texts."""
    values = ([one[name] for one in objects if name in one] for name in (label_key(one.name) for one in questions))
    return {question.name: _answer(question, own, key) for question, own in zip(questions, values, strict=True)}


def quote_in(answer: Mapping[str, Any]) -> str | None:
    """A list of quotations is kept as JSON. Any offsets beside the words are ignored."""
    if (given := answer.get("quote")) is None:
        return None
    listed = (
        one.get("text") if isinstance(one, dict) else one for one in (given if isinstance(given, list) else [given])
    )
    texts = [one.encode(errors="replace").decode() for one in listed if isinstance(one, str)]
    return json.dumps(texts, ensure_ascii=False) if len(texts) > 1 else "".join(texts)


def _answer(question: Question, values: Sequence[Any], key: str) -> Answer:
    try:
        answers = [_unwrapped(question, value, key) for value in values]
        if len({question.key(answer.value) for answer in answers}) != 1:
            raise UnreadableError("more than one answer" if answers else "the reply does not answer it")
    except UnreadableError as error:
        return Answer(None, "unparsable", printable(str(error)))
    return answers[-1]


def _unwrapped(question: Question, value: Any, key: str) -> Answer:
    if isinstance(value, _Cell):
        return Answer(question.read_cell(value))
    if not isinstance(value, Mapping) or key not in value:
        return Answer(question.read(value))
    rationale = text if isinstance(text := value.get("rationale"), str) else None
    return Answer(question.read(value[key]), rationale=rationale, quote=quote_in(value))


def _lines(text: str) -> list[dict[str, Any]]:
    """Each `name: value` line, as in YAML. The name of an indented line begins with its heading's."""
    found, heading = [], ""
    for indent, name, rest in _LINE.findall(text):
        if value := rest.partition(" #")[0].strip().strip("\"'"):
            found.append({label_key(f"{heading} {name}" if indent else name): _Cell(value)})
        else:
            heading = name
    return found


@dataclass(frozen=True)
class _Criterion(Choice):
    full_text: bool = False
    """The whole article settles it, so the model is asked for true or false."""

    @property
    def schema(self) -> dict[str, Any]:
        return {"type": "boolean"} if self.full_text else super().schema


@dataclass(frozen=True)
class Criteria:
    written: str
    wording: Mapping[str, str]

    def questions(self, full_text: bool) -> list[Choice]:
        return [_Criterion(RATINGS, spellings=_SPELLINGS, name=name, full_text=full_text) for name in self.wording]


def implied_verdict(ratings: Mapping[str, str]) -> str | None:
    """The label that the ratings settle, or None if it hangs on those that could not be determined."""
    values = set(ratings.values())
    return NEGATIVE if UNMET in values else None if UNDETERMINED in values else POSITIVE


def summarise_ratings(outputs: Sequence[Output]) -> dict[str, Any]:
    """How often each criterion got each rating, and how often the model's verdict went against its own ratings."""
    rated = [output.details for output in outputs if "ratings" in output.details]
    counts = {
        key: Counter(details["ratings"][key] for details in rated) for key in (rated[0]["ratings"] if rated else ())
    }
    return {
        "rated": len(rated),
        "criteria": {key: {rating: seen[rating] for rating in RATINGS} for key, seen in counts.items()},
        "contradictions": sum(
            "verdict" in details and implied_verdict(details["ratings"]) not in (None, details["verdict"])
            for details in rated
        ),
    }


def _find_criteria(written: Any, info: ValidationInfo) -> Criteria:
    if isinstance(written, Criteria):
        return written
    if not (wording := find_checklist(written, info).criteria):
        raise ValueError(f"'{written}' has questions, which give no verdict. Name it as dataset.questions.")
    return Criteria(str(written), wording)


CriteriaFile = Annotated[Criteria, PlainValidator(_find_criteria, json_schema_input_type=str), as_written]


@dataclass(frozen=True)
class LabelForm:
    """The reply gives one label, after any quotation, justification or ratings of criteria."""

    task: Task
    criteria: Criteria | None
    full_text: bool
    agrees: bool
    """It ends with whether the model agrees with the answer that it was shown, not with a label."""
    rationale: bool
    undetermined: Undetermined | None
    """Set when the verdict is derived from the ratings."""
    wording: Prompt
    quotes: bool = False

    @cached_property
    def _checklist(self) -> AnswerForm | None:
        """The criteria, which are answered as any questions are."""
        if not self.criteria:
            return None
        before = ["quote", "justification"] if self.quotes else ["justification"]
        return AnswerForm(self.criteria.questions(self.full_text), before, self.wording, "rating")

    @property
    def key(self) -> str:
        return "agrees" if self.agrees else "label"

    @cached_property
    def schema(self) -> Json:
        """Keys are written in this order, so each justification comes before what it justifies."""
        properties: Json = {}
        if self._checklist:
            properties["criteria"] = self._checklist.schema
        elif self.quotes:
            properties["quote"] = _TEXT
        if self.criteria or self.rationale:
            properties["justification"] = _TEXT
        properties[self.key] = self.task.label.schema
        return closed_object(properties)

    @cached_property
    def description(self) -> str:
        """Some servers enforce a schema without showing it to the model, so prompts describe it too."""
        variables = {
            "binary": self.task.binary,
            "criteria": dict(self.criteria.wording) if self.criteria else {},
            "document": "full-text" if self.full_text else "abstract",
            "fields": [*self.schema["properties"], *(["quote"] if self.quotes else [])],
        }
        return self.wording.piece(variables)

    def read(self, reply: Reply, shown: Output | None, output: Output) -> None:
        """Fill in the output, or raise UnreadableError. `shown` is the answer that a verifier was asked about."""
        choose = (_AGREES if self.agrees else self.task.label).read
        answer = read_object(reply.text, "criteria") if self.undetermined else read_object(reply.text, self.key, choose)
        # "I agree" with a negative, and "I disagree" with a positive, both mean negative.
        flipped = self.agrees and shown is not None and shown.label == NEGATIVE
        try:
            said = choose(answer.get(self.key))
            own = (NEGATIVE if said == POSITIVE else POSITIVE) if flipped else said
        except UnreadableError:
            if not self.undetermined:
                raise
            said = own = ""
        if self._checklist:
            self._rate(self._checklist, answer.get("criteria"), own, output)
        elif self.quotes:
            output.citations = {"": Citation(quote_in(answer) or "")}
        if self.undetermined:
            otherwise = {"met": POSITIVE, "unmet": NEGATIVE, "model": own}[self.undetermined]
            if not (label := implied_verdict(output.details["ratings"]) or otherwise):
                raise UnreadableError(f"the JSON has no '{self.key}'")
            output.label = label
            return
        output.label = own
        if reply.options:
            probabilities: list[float] | None = [probability for _, probability in reply.options]
        else:
            probabilities = choice_probabilities(reply.tokens, self.key, self.task.classes, said)
        if probabilities:
            output.set_probabilities(self.task, probabilities[::-1] if flipped else probabilities)

    def _rate(self, checklist: AnswerForm, given: Any, verdict: str, output: Output) -> None:
        answers = answers_among([given] if isinstance(given, dict) else [], checklist.questions, checklist.key)
        if unrated := [name for name, one in answers.items() if one.status != "ok"]:
            if self.undetermined:
                raise UnreadableError(f"criterion '{unrated[0]}' is not rated")
            output.flags.append("unrated")
        else:
            output.details["ratings"] = {name: one.value for name, one in answers.items()}
            output.details |= {"verdict": verdict} if verdict else {}
        if self.quotes:
            output.citations = {name: Citation(one.quote or "") for name, one in answers.items()}
