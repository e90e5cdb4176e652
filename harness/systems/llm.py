"""An LLM as a classifier, or as a verifier of another system's answer; either may appraise against criteria."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator, ValidationInfo

from harness.core.errors import InputError, Problem, suggest
from harness.core.files import digest
from harness.core.items import Item, Labelled, Output, pack_prompt
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.data.splitting import lot
from harness.models.chat import LOCAL
from harness.models.messages import Reply, Request, TransportError
from harness.systems.base import Artefact, System, SystemName, Upstream, repeats_of
from harness.systems.context import Context
from harness.systems.criteria import CriteriaFile, Undetermined, summarise_ratings
from harness.systems.model_name import ModelName, as_written, find_model
from harness.systems.prompt import Prompt, PromptFile, bundled_prompt
from harness.systems.reply_form import ReplyForm
from harness.systems.too_long import Fallback, TooLong, ask_to_fit, fallback_problems


def _find_chat_model(written: Any, info: ValidationInfo) -> ModelName:
    if isinstance(written, ModelName):
        return written
    provider, _, name = written.partition("/") if isinstance(written, str) else ("", "", "")
    if not name or not provider.replace("-", "").replace("_", "").isalnum():
        raise ValueError("write NAME/model, such as openai/gpt-5.5, or hf/OWNER/NAME for a model in this process.")
    return find_model(written, info, skip=len(LOCAL) + 1) if provider == LOCAL else ModelName(str(written))


class LLM(System):
    kind: Literal["llm"] = "llm"
    model: Annotated[ModelName, PlainValidator(_find_chat_model, json_schema_input_type=str), as_written] | None = None
    """NAME/model, or hf/OWNER/NAME. Without one, and without --model, the system is skipped."""
    prompt: PromptFile | None = None
    """Default: the bundled classify.md, verify.md or appraise.md, whichever fits."""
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
    """Ask for a justification before the label."""
    examples: int = Field(0, ge=0, le=1000)
    """How many training items to show, taking the classes in turn."""
    repeats: int = Field(1, ge=1, le=1000)
    temperature: float | None = Field(None, ge=0, le=2)
    """Default: 0, where the model accepts it."""
    seed: int | None = None
    """For the model (each repeat adds 1), and for the choice of examples."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply, hidden reasoning included."""
    logprobs: bool = True
    """Ask for log-probabilities, which give a score, where the model has them."""
    too_long: TooLong | None = None
    """For a text that does not fit: cut, fail, or {fallback: COLUMNS}. Default: fail, unless the server cut it."""
    max_characters: int | None = Field(None, ge=1)
    """A longer text does not fit. Default: the model decides."""

    @property
    def asks(self) -> bool:
        return True

    @property
    def upstream(self) -> list[str]:
        return [self.verifies] if self.verifies else []

    @property
    def trains(self) -> bool:
        return self.examples > 0

    @property
    def not_ready(self) -> str | None:
        return None if self.model else "no model; give one with --model NAME/model"

    @property
    def template(self) -> Prompt:
        return self.prompt or bundled_prompt(
            "appraise.md" if self.criteria else "verify.md" if self.verifies else "classify.md"
        )

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        prompt, columns = self.template, [*dataset.text, *dataset.fields, *(self.input or [])]
        if not {"text", "fields"} & set(prompt.uses):
            yield Problem("never shows the document. Add {{ text }}.", prompt.path)
        for name, line in prompt.uses.items():
            owner, _, column = name.partition(".")
            if owner == "fields" and column not in ("", "items", *columns):
                remedy = "" if dataset.is_label(column) else f"{suggest(column, columns)} Add others to dataset.fields."
                yield Problem(f"a prompt cannot read the column '{column}'. {remedy}", prompt.path, line)
        yield from fallback_problems(self.too_long, columns)
        if isinstance(self.too_long, Fallback) and "text" not in prompt.uses:
            yield Problem("a fallback replaces {{ text }}, which the prompt does not use.", key=("too_long",))
        if self.criteria and not dataset.positive:
            yield Problem("criteria give a yes or no, so they need dataset.positive.", key=("criteria",))
        if self.verdict == "ratings" and not self.criteria:
            yield Problem("there are no ratings without `criteria`. Add that, or remove this.", key=("verdict",))
        if self.verdict == "ratings" and self.threshold and self.repeats == 1:
            yield Problem(
                "a verdict from ratings has no score to cut. Remove this, or add repeats.", key=("threshold",)
            )

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        identity = context.chat.transport(self._model).identity
        first, form = data.test[0], self._form(context)
        examples = [{"text": "An example.", "label": first.gold}] * bool(self.examples)
        answer = Output(first.item.id, label=context.task.classes[0], score=0.5) if self.verifies else None
        self._request(first.item, answer, examples, form, 0, context)  # A prompt that cannot be rendered fails here.
        told = [context.question, dict(context.definitions), form.schema, self.criteria and dict(self.criteria.wording)]
        parts = [bundled_prompt(f"parts/{name}.md").hash for name in ("examples", "upstream")]
        return identity | {"prompt": self.template.hash, "instructions": digest(told, form.description, parts)}

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        usable = sorted((e for e in train if e.item.text), key=lambda e: lot(self.seed, e.item.text))
        if len(usable) < self.examples:
            raise InputError.under(
                "examples", message=f"the training split has only {len(usable)} items. Ask for fewer."
            )
        turn = {name: iter(range(len(usable))) for name in context.task.classes}
        chosen = sorted(usable, key=lambda example: next(turn[example.gold]))[: self.examples]
        chosen.sort(key=lambda example: lot(self.seed, "order", example.item.text))
        (folder / "examples.json").write_text(json.dumps([{"text": e.item.text, "label": e.gold} for e in chosen]))
        return {"examples": [example.item.id for example in chosen]}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        examples = json.loads((artefact.folder / "examples.json").read_text()) if self.examples else []
        form = self._form(context)
        fixed = self._fixed(batch[0], examples, form, context) if batch else 0

        async def answer(job: tuple[Item, int, Output | None]) -> Output:
            item, repeat, shown = job
            output = Output(item.id, repeat=repeat)
            if shown and shown.status != "ok":
                output.status, output.reason = shown.status, f"{self.verifies} gave no answer to verify: {shown.reason}"
            else:

                async def ask(read: Item, most: int | None) -> Reply:
                    request = replace(self._request(read, shown, examples, form, repeat, context, most), fixed=fixed)
                    output.prompt = pack_prompt(request.messages, item.text)
                    return await context.ask(request)

                try:
                    reply, output.flags = await ask_to_fit(item, self.too_long, self.max_characters, ask)
                    if reply:
                        form.read(reply, shown, output)
                    else:
                        output.status, output.reason = "too-long", "the prompt does not fit in the model's context"
                except TransportError as error:
                    output.status, output.reason = "failed", str(error)
            context.progress.advance(repeat == 0)
            return output

        jobs = [
            (item, repeat, shown[0] if shown else None)
            for item in batch
            for repeat, shown in enumerate(repeats_of(upstream, item, self.repeats))
        ]
        return context.chat.map(answer, jobs)

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        return summarise_ratings(outputs) if self.criteria else {}

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        if contradictions := details.get("contradictions"):
            yield f"its verdict contradicts its own ratings in {contradictions:,} of {details['rated']:,} replies."

    @property
    def _model(self) -> str:
        assert self.model
        return f"{LOCAL}/{self.model.folder}" if self.model.folder else self.model.written

    def _form(self, context: Context) -> ReplyForm:
        return ReplyForm(
            context.task,
            self.criteria,
            full_text=self.document == "full-text",
            agrees=bool(self.criteria and self.verifies),
            rationale=self.rationale,
            undetermined=self.undetermined if self.verdict == "ratings" else None,
        )

    def _fixed(self, like: Item, examples: list[Any], form: ReplyForm, context: Context) -> int:
        """The length of the prompt's start, up to a line's end, that two wholly different items share."""
        prompts: list[list[str]] = []
        with suppress(InputError):  # A template may expect more of a column than these have.
            for text, label in zip("AB", context.task.classes, strict=False):
                item = replace(like, text=text, fields=dict.fromkeys(like.fields, text))
                shown = Output(item.id, label=label, score=len(prompts)) if self.verifies else None
                prompts.append([m["content"] for m in self._request(item, shown, examples, form, 0, context).messages])
        shared = 0
        for first, second in zip(*prompts, strict=False) if len(prompts) == 2 else ():
            if first != second:
                lines = zip(first.splitlines(keepends=True), second.splitlines(keepends=True), strict=False)
                return shared + sum(len(line) for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
            shared += len(first)
        return 0

    def _request(
        self,
        item: Item,
        shown: Output | None,
        examples: list[Any],
        form: ReplyForm,
        repeat: int,
        context: Context,
        most: int | None = None,
    ) -> Request:
        """`most` is how many characters to show of the text and of each column."""
        prompt, task = self.template, context.task
        variables: dict[str, Any] = {
            "text": item.text[:most],
            "fields": {name: value[:most] for name, value in item.fields.items()},
            "question": _question(context, self.criteria is not None),
            "binary": task.binary,
            "classes": task.classes,
            "definitions": dict(context.definitions),
            "examples": examples,
            "criteria": dict(self.criteria.wording) if self.criteria else {},
            "document": self.document,
            "reply_format": form.description,
            "upstream": {},
        }
        if shown and self.verifies:
            score = shown.score if task.binary else (shown.scores or {}).get(shown.label or "")
            text = context.readers[self.verifies](item)[:most]
            variables["upstream"] = {"label": shown.label, "score": score and round(score, 3), "text": text}
        messages = prompt.render(variables)
        if examples and "examples" not in prompt.uses:
            messages[-1]["content"] = f"{_part('examples.md', variables)}\n\n{messages[-1]['content']}"
        if shown and not {"upstream.label", "upstream.score"} & set(prompt.uses):
            messages[-1]["content"] += f"\n\n{_part('upstream.md', variables)}"

        seed = None if self.seed is None else self.seed + repeat
        given = {
            "temperature": self.temperature,
            "seed": seed,
            "reasoning_effort": self.reasoning_effort,
            "max_tokens": self.max_tokens,
        }
        settings = {name: value for name, value in given.items() if value is not None}
        defaults = {"temperature": 0.0} if self.temperature is None else {}
        return Request(
            self._model,
            messages,
            form.schema,
            settings,
            defaults | ({"logprobs": True} if self.logprobs else {}),
            repeat,
        )


def _part(name: str, variables: Mapping[str, Any]) -> str:
    return bundled_prompt(f"parts/{name}").render(variables)[0]["content"]


def _question(context: Context, appraises: bool) -> str:
    if context.question:
        return context.question
    if appraises:
        return "Does the article meet every criterion?"
    if not context.task.binary:
        return "Which class does this text belong to?"
    return f"Does this text belong to the class {' or '.join(context.task.positive)}?"
