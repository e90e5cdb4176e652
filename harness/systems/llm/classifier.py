"""An LLM as a classifier, as the answerer of several questions, or as a verifier of another system's answer."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from harness.core.description import Description
from harness.core.errors import Problem
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.chat.messages import Json, Request
from harness.systems.asking import Build, Read, SingleTurn, class_question
from harness.systems.base import SystemName
from harness.systems.context import Context
from harness.systems.llm.forms import (
    AnswerForm,
    CriteriaFile,
    LabelForm,
    Undetermined,
    as_reply,
    put_to,
    summarise_ratings,
)
from harness.systems.llm.own_format import OwnForm, OwnFormat

_FOR_QUESTIONS = ("questions.md", "parts/answer-format.md", "parts/examples.md")
_HASHED_ORDER = (
    "model", "prompt", "verifies", "criteria", "document", "verdict", "undetermined", "rationale", "examples",
    "repeats", "temperature", "seed", "reasoning_effort", "max_tokens", "logprobs", "too_long", "max_characters",
)  # fmt: skip


class LLM(SingleTurn):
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
        """A card's hash depends on the order of the settings, so it must not follow the class that declares them."""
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
                "a verdict from ratings has no score to apply a threshold to. Remove this, or add repeats.",
                key=("threshold",),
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

    def request_builder(self, examples: list[Json], context: Context) -> Build:
        if context.task.several:
            examples = [example | {"label": as_reply(context.task, example["label"])} for example in examples]
        return partial(self._request, examples, self._form(context), context)

    def reply_reader(self, batch: Sequence[Item], context: Context) -> Read:
        if not context.task.several:
            return self._form(context).read
        items = {item.id: item for item in batch}
        return lambda reply, shown, output: self._answer_form(items[output.item], context).read(reply, output)

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        return summarise_ratings(outputs) if self.criteria else {}

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        if contradictions := details.get("contradictions"):
            yield f"its verdict contradicts its own ratings in {contradictions:,} of {details['rated']:,} replies."

    def _form(self, context: Context) -> LabelForm | OwnForm:
        if self.reply:
            return OwnForm(self.reply, context.task)
        return LabelForm(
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
        form: LabelForm | OwnForm,
        context: Context,
        item: Item,
        shown: Output | None,
        repeat: int,
        most: int | None,
    ) -> Request:
        prompt, appraisal = self.template, self.criteria and "Does the article meet every criterion?"
        asked: LabelForm | OwnForm | AnswerForm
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
