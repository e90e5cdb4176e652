"""The replies that we ask for: each form's schema, the words that ask for it, and how it is read."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import PlainValidator, ValidationInfo

from harness.core.errors import InputError, UnreadableError
from harness.core.items import Item, Output
from harness.core.labels import NEGATIVE, POSITIVE, Answer, Choice, Question, Task, Value, closed_object, label_key
from harness.core.progress import printable
from harness.data.checklists import MET, UNDETERMINED, UNMET, find_checklist
from harness.models.chat.messages import Json, Reply
from harness.systems.llm.logprobs import choice_probabilities
from harness.systems.llm.prompt import Prompt
from harness.systems.llm.replies import answers_in, objects_in, without_thinking
from harness.systems.settings.model_name import as_written

_LINE = re.compile(r"^([ \t]*)(\w[\w -]*):(.*)$", re.M)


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
        texts = {name: {"type": "string"} for name in self.before}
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
        lack = "the JSON answers none of the questions" if any(objects_in(text)) else "the reply has no JSON object"
        raise UnreadableError(lack if text else "the reply is empty")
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


RATINGS = (MET, UNMET, UNDETERMINED)
_SPELLINGS = {label_key(rating): rating for rating in RATINGS} | {"true": MET, "false": UNMET, "notmet": UNMET}
Undetermined = Literal["unmet", "met", "model"]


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
