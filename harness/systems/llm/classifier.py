"""An LLM as a classifier, as the answerer of several questions, or as a verifier of another system's answer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from harness.core.description import Description
from harness.core.errors import Problem, UnreadableError
from harness.core.files import digest
from harness.core.items import Citation, Item, Labelled, Output
from harness.core.labels import NEGATIVE, POSITIVE, YES_NO, Choice, Task, closed_object
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.chat.messages import Json, Reply, Request
from harness.systems.asking import Asking, class_question
from harness.systems.base import SystemName, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.llm.forms import (
    AnswerForm,
    Criteria,
    CriteriaFile,
    Undetermined,
    answers_among,
    as_reply,
    implied_verdict,
    put_to,
    quote_in,
    summarise_ratings,
)
from harness.systems.llm.logprobs import choice_probabilities
from harness.systems.llm.own_format import OwnForm, OwnFormat
from harness.systems.llm.prompt import Prompt
from harness.systems.llm.replies import read_object

_TEXT = {"type": "string"}
_AGREES = Choice((NEGATIVE, POSITIVE), (POSITIVE,), YES_NO)
_FOR_QUESTIONS = ("questions.md", "parts/answer-format.md", "parts/examples.md")
_HASHED_ORDER = (
    "model", "prompt", "verifies", "criteria", "document", "verdict", "undetermined", "rationale", "examples",
    "repeats", "temperature", "seed", "reasoning_effort", "max_tokens", "logprobs", "too_long", "max_characters",
)  # fmt: skip


@dataclass(frozen=True)
class ReplyForm:
    """The shape of a reply: its schema, the words that ask for it, and how it becomes an output."""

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


class LLM(Asking):
    """A language model."""

    answers_questions: ClassVar[bool] = True

    kind: Literal["llm"] = "llm"
    verifies: SystemName | None = None
    """The system whose answer it is shown."""
    criteria: CriteriaFile | None = None
    """A file of criteria, each of which the model justifies and rates before its verdict."""
    document: Literal["abstract", "full-text"] = "abstract"
    """With criteria: from an abstract a criterion may be undetermined; from full text it is true or false."""
    verdict: Literal["model", "ratings"] = "model"
    """With criteria: take the model's own verdict, or derive it from the ratings. Changing it makes no request."""
    undetermined: Undetermined = "unmet"
    """What "cannot be determined" counts as in a derived verdict; `model` defers to the model's own."""
    rationale: bool = False
    """Ask for a justification before the label, or before the answer to each question."""
    quotes: bool | None = None
    """Ask for a quotation before each answer, and look it up in the document."""
    logprobs: bool = True
    """Ask for log-probabilities, which give a score, where the model has them. Not with `reply`."""
    reply: OwnFormat | None = None
    """How your own program reads the reply to your `prompt`. Nothing of ours is then added to the request."""

    @model_serializer(mode="wrap")
    def _in_hashed_order(self, serialise: SerializerFunctionWrapHandler) -> Json:
        """Stored hashes depend on the order of the settings, so it must not follow the class that declares them."""
        settings = serialise(self)
        last = {name: settings.pop(name) for name in _HASHED_ORDER if name in settings}
        return {**settings, **last}

    @property
    def upstream(self) -> list[str]:
        return [self.verifies] if self.verifies else []

    @property
    def bundled(self) -> str:
        return "appraise.md" if self.criteria else "verify.md" if self.verifies else "classify.md"

    def describe(self) -> Description:
        return super().describe().model_copy(update={"verifies": self.verifies})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        yield from self.reply.problems(self, dataset) if self.reply else ()
        if self.criteria and not dataset.positive:
            yield Problem("criteria give a yes or no, so they need dataset.positive.", key=("criteria",))
        if self.verifies and dataset.questions:
            yield Problem("a verifier is shown one label, and the card has questions. Remove it.", key=("verifies",))
        if self.examples and dataset.option_columns:
            yield Problem("an example would be shown without its options. Remove it.", key=("examples",))
        if self.verdict == "ratings" and not self.criteria:
            yield Problem("there are no ratings without `criteria`. Add that, or remove this.", key=("verdict",))
        if self.verdict == "ratings" and self.threshold and self.repeats == 1:
            yield Problem(
                "a verdict from ratings has no score to cut. Remove this, or add repeats.", key=("threshold",)
            )

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        provenance, first, form = super().preflight(data, splits, context), data.test[0], self._form(context)
        examples = [{"text": "An example.", "label": first.gold}] if self.examples else []
        # A prompt that cannot be rendered fails here.
        self.trial_request(first.item, partial(self._request, examples, form, context), context)
        if context.task.several:
            wording = [self.bundled_prompt(name).hash for name in _FOR_QUESTIONS]
            asked = digest(context.question, dict(context.definitions), context.task.identity, wording)
            return provenance | {"instructions": asked}
        told = [context.question, dict(context.definitions), form.schema, self.criteria and dict(self.criteria.wording)]
        parts = [self.bundled_prompt(f"parts/{name}.md").hash for name in ("examples", "upstream")]
        return provenance | {"instructions": digest(told, form.description, parts)}

    def best_first(self, shuffled: list[Labelled], context: Context) -> list[Labelled]:
        """The classes in turn, or those with the most answers."""
        if context.task.several:
            return sorted(shuffled, key=lambda example: -len(example.answers))
        turn = {name: iter(range(len(shuffled))) for name in context.task.classes}
        return sorted(shuffled, key=lambda example: next(turn[example.gold]))

    def as_example(self, example: Labelled) -> Json:
        return {"text": example.item.text, "label": example.gold or example.answers}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        form = self._form(context)
        examples, read = self.examples_in(artefact), form.read
        if context.task.several:
            items = {item.id: item for item in batch}
            for example in examples:
                example["label"] = as_reply(context.task, example["label"])

            def read(reply: Reply, shown: Output | None, output: Output) -> None:
                self._answer_form(items[output.item], context).read(reply, output)

        return self.answer_all(batch, upstream, partial(self._request, examples, form, context), read, context)

    # Against the cache alone, it sends and computes nothing.
    dry_run = predict  # type: ignore[pydantic-field]

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        return summarise_ratings(outputs) if self.criteria else {}

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        if contradictions := details.get("contradictions"):
            yield f"its verdict contradicts its own ratings in {contradictions:,} of {details['rated']:,} replies."

    def _form(self, context: Context) -> ReplyForm | OwnForm:
        if self.reply:
            return OwnForm(self.reply, context.task)
        return ReplyForm(
            context.task,
            self.criteria,
            full_text=self.document == "full-text",
            agrees=bool(self.criteria and self.verifies),
            rationale=self.rationale,
            undetermined=self.undetermined if self.verdict == "ratings" else None,
            wording=self.bundled_prompt("parts/reply-format.md"),
            quotes=bool(self.quotes),
        )

    def _answer_form(self, item: Item, context: Context) -> AnswerForm:
        before = [name for name, wanted in (("quote", self.quotes), ("rationale", self.rationale)) if wanted]
        return AnswerForm(put_to(item, context.task.questions), before, self.bundled_prompt("parts/answer-format.md"))

    def _request(
        self,
        examples: list[Any],
        form: ReplyForm | OwnForm,
        context: Context,
        item: Item,
        shown: Output | None,
        repeat: int,
        most: int | None,
    ) -> Request:
        prompt, appraisal = self.template, self.criteria and "Does the article meet every criterion?"
        asked: ReplyForm | OwnForm | AnswerForm
        asked, question = form, context.question or appraisal or class_question(context)
        if context.task.several:
            asked, question = self._answer_form(item, context), context.question or ""
            prompt = self.prompt or self.bundled_prompt("questions.md")
        variables = self.variables(item, context, most) | {
            "question": question,
            "examples": examples,
            "criteria": dict(self.criteria.wording) if self.criteria else {},
            "document": self.document,
            "reply_format": asked.description,
            "upstream": self.upstream_variable(shown, item, context, most),
        }
        messages = prompt.render(variables, exact=bool(self.reply))
        if self.reply:
            return self.reply.with_schema(self.request(messages, None, repeat))
        if (context.task.several or self.quotes) and "reply_format" not in prompt.uses:
            messages[-1]["content"] += f"\n\n{asked.description}"
        if examples and "examples" not in prompt.uses:
            messages[-1]["content"] = f"{self.part('examples.md', variables)}\n\n{messages[-1]['content']}"
        if shown and not {"upstream.label", "upstream.score"} & set(prompt.uses):
            messages[-1]["content"] += f"\n\n{self.part('upstream.md', variables)}"
        return self.request(messages, asked.schema, repeat, **({"logprobs": True} if self.logprobs else {}))
