"""A Hugging Face sequence classifier, used as it is or fine-tuned, with a head for each question."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from harness.core.errors import InputError, Problem, some, suggest
from harness.core.files import digest, file_digest
from harness.core.items import Item, Labelled, Output
from harness.core.labels import Choice, Task
from harness.core.questions import Classes
from harness.core.settings import Settings, Text, find
from harness.data.classes import renamed
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.explain.engine import Subject
from harness.models.adapter import adapted
from harness.models.device import Precision
from harness.models.encoder.recipe import Recipe
from harness.models.runtime import Runtime
from harness.models.weights import Weights
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.heads import outputs_of, save_commonest, targets
from harness.systems.settings.model_name import HubModel
from harness.systems.settings.too_long import Fallback, TooLongForEncoder, Window, fallback_problems, windows_provenance

NEAR = 0.05
"""bf16 moves a probability by less than this. Closer calls are computed again in fp32, so that labels match."""
BF16 = "bf16, fp32 logits"
"""In cache keys. The last layer is always computed in fp32."""


class _Read(NamedTuple):
    """What the model made of a text."""

    logits: np.ndarray
    """A row for each window that it read."""
    long: bool
    spans: list[list[int] | None]
    """Where those windows start and end."""


class Adapter(Settings):
    path: str
    """A safetensors file beside the card."""
    sha256: Text
    _file: Path = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _find_file(cls, value: Any, validate: Any, info: ValidationInfo) -> Self:
        adapter: Self = validate(value)
        if adapter is not value:
            paths = find(value["path"], info)
            if len(paths) != 1 or not paths[0].is_file():
                raise ValueError(f"no file '{adapter.path}' beside the card.")
            if (found := file_digest(paths[0])) != adapter.sha256.lower():
                raise ValueError(f"'{adapter.path}' has the SHA-256 {found}. Restore the file, or pin that hash.")
            adapter._file = paths[0]
        return adapter


class Encoder(System):
    """An encoder."""

    REPORTED: ClassVar[set[str]] = {"max_tokens", "too_long"}
    runs_remotely: ClassVar[bool] = True
    answers_questions: ClassVar[bool] = True
    UNHASHED: ClassVar[set[str]] = System.UNHASHED | {"batch_size"}

    kind: Literal["encoder"] = "encoder"
    model: HubModel
    """A Hub name, optionally with @COMMIT, or a folder."""
    layers: int | None = Field(None, ge=1)
    """Keep only this many of the model's layers, counting from the first."""
    adapter: Adapter | None = None
    """A low-rank adapter, with a classification head, to add to the model's weights."""
    max_tokens: int = Field(512, ge=8)
    """The most tokens that the model reads at once. The model's own limit applies if it is lower."""
    too_long: TooLongForEncoder = "windows"
    """A longer text is read whole (`windows`), truncated (`cut`), left unanswered (`fail`), or replaced by other
    columns (`{fallback: COLUMNS}`). Training truncates it unless this is `windows`."""
    train: Recipe | None = None
    """How to fine-tune the model. Without this, the model is used as it is."""
    labels: dict[Text, Text] = {}
    """For a model used as it is: the card's label for each of the model's own label names."""
    precision: Precision = "auto"
    """`auto` uses bf16 where the hardware has it, and computes close calls again in fp32."""
    batch_size: int | None = Field(None, ge=1)
    """The most texts in one forward pass when predicting. By default, it depends on the device."""

    @property
    def trains(self) -> bool:
        return self.train is not None

    @property
    def needs_validation(self) -> bool:
        return self.trains or super().needs_validation

    @property
    def window(self) -> Window:
        return Window(self.model, self.max_tokens)

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        yield from fallback_problems(self.too_long, [*dataset.text, *dataset.fields, *(self.input or [])])
        if dataset.questions and not self.train:
            yield Problem("a model gets its head for each question by fine-tuning. Add `train: {}`.", key=("model",))
        if self.train and self.labels:
            yield Problem("fine-tuning makes a new head, so there is nothing to map. Remove it.", key=("labels",))
        if self.train and self.adapter:
            yield Problem("an adapter is already trained. Remove it, or `train`.", key=("adapter",))
        if self.layers and not (self.train or self.adapter):
            message = "the model's head was trained on all of its layers. Add `train` or an `adapter`, or remove this."
            yield Problem(message, key=("layers",))

    def weights(self, runtime: Runtime) -> Weights:
        """Before any fine-tuning."""
        file, sha256 = (self.adapter._file, self.adapter.sha256.lower()) if self.adapter else (None, None)
        return adapted(self.model.weights(runtime), self.layers, file, sha256)

    def has_mask_token(self, runtime: Runtime) -> bool:
        weights = self.weights(runtime)
        if (known := runtime.cache.get(key := digest("mask-token", weights.revision))) is None:
            from harness.models.loading import load_tokenizer

            known = load_tokenizer(weights.folder).mask_token_id is not None
            runtime.cache.put("model", [(key, known)])
        return bool(known)

    def fallback(self, item: Item) -> Item | None:
        return self.too_long.of(item) if isinstance(self.too_long, Fallback) else None

    def subject(self, artefact: Artefact, context: Context, exact: bool) -> Subject:
        """It, as the masking engine needs it: in fp32 if `exact`, and otherwise in bf16."""
        folder, identity, classes = self._fitted(artefact, context)
        key = digest(identity, self.max_tokens, exact or BF16)
        return Subject(key, lambda: self._load(folder, context), classes, exact)

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        device, weights = context.runtime.device(self.precision), self.weights(context.runtime)
        config = weights.config
        if not self.train:
            self._classes_of(config, context.task)
        others = [name for name, one in context.task.named.items() if not isinstance(one, Choice | Classes)]
        if context.task.several and others:
            message = (
                f"an encoder chooses among fixed classes, so it cannot answer {some(map(repr, others))}. "
                "Use `kind: llm`, or give the encoder a card without those questions."
            )
            raise InputError.under("kind", message=message)
        provenance = {"revision": weights.revision, "device": device.name, "precision": device.precision}
        return provenance | windows_provenance(self.too_long)

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        from harness.models.encoder.finetune import BLANK, Examples, TrainingJob, finetune

        assert self.train
        task, heads, parts = context.task, _heads(context.task), []
        for split, examples in (("training", train), ("validation", validation)):
            # Questions that read the same text share one pass through the model.
            rows: dict[tuple[int, str], list[int]] = defaultdict(lambda: [BLANK] * len(heads))
            for at, gold in enumerate(targets(task, examples)):
                for row, label in zip(gold.rows, gold.labels, strict=True):
                    rows[row, examples[row].item.text_for(gold.question)][at] = label
            if not rows:
                raise InputError(f"no {split} item has an answer to any question. Check the label columns.")
            parts.append(Examples([text for _, text in sorted(rows)], [rows[key] for key in sorted(rows)]))
        job = TrainingJob(
            context.name,
            self.weights(context.runtime),
            [f"{head.name}: {name}" if task.several else name for head in heads for name in head.classes],
            self.train,
            self.max_tokens,
            context.runtime.device(self.precision),
            whole=self.too_long == "windows",
            heads=[len(head.classes) for head in heads],
        )
        history = finetune(job, parts[0], parts[1], folder, context.progress)
        save_commonest(task, train, folder)
        return history | {"training_items": len(train)}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        outputs = self._classify(artefact, batch, context)
        if isinstance(self.too_long, Fallback):
            others = {at: self.too_long.of(item) for at, item in enumerate(batch) if "cut" in outputs[at].flags}
            shorter = {at: item for at, item in others.items() if item}
            context.progress.advance(-len(shorter))
            for at, output in zip(shorter, self._classify(artefact, list(shorter.values()), context), strict=True):
                outputs[at] = replace(output, flags=[*output.flags, "fallback"])
        if self.too_long in ("windows", "cut"):
            return outputs
        reason = "the text is longer than the model reads"
        return [Output(o.item, "too-long", reason=reason) if "cut" in o.flags else o for o in outputs]

    def _fitted(self, artefact: Artefact, context: Context) -> tuple[Path, str, list[int]]:
        """The folder of the model that predicts, its hash, and the class of each of its outputs."""
        if self.train:
            return artefact.folder, artefact.hash, list(range(sum(len(head.classes) for head in _heads(context.task))))
        weights = self.weights(context.runtime)
        return weights.folder, weights.revision, self._classes_of(weights.config, context.task)

    def _classify(self, artefact: Artefact, batch: Sequence[Item], context: Context) -> list[Output]:
        # Until the threshold is fitted, any score may turn out to be near it.
        untuned = self.tunes_threshold and artefact.threshold is None
        exact = context.runtime.device(self.precision).precision == "fp32" or untuned
        outputs, close = self._outputs(artefact, batch, exact, context)
        if close and not exact:
            context.progress.advance(-len(close))
            again, _ = self._outputs(artefact, [batch[at] for at in close], True, context)
            for at, output in zip(close, again, strict=True):
                outputs[at] = output
        return outputs

    def _outputs(
        self, artefact: Artefact, items: Sequence[Item], exact: bool, context: Context
    ) -> tuple[list[Output], list[int]]:
        """With the places of those that are close calls."""
        task, classes = context.task, self._fitted(artefact, context)[2]
        texts = list(dict.fromkeys(item.text_for(question.name) for item in items for question in task.questions))
        context.progress.advance(len(items) - len(texts))  # The bar counts items.
        read = dict(zip(texts, self._logits(artefact, texts, exact, context), strict=True))
        probabilities, end = [], 0
        for question in task.questions:
            for head in question.heads:
                own = slice(end, end := end + len(head.classes))
                rows = (read[item.text_for(question.name)].logits for item in items)
                probabilities.append([self._pooled(logits, own, classes) for logits in rows])
        outputs = outputs_of(task, items, probabilities, artefact.folder)
        pooling = "windows" if artefact.details.get("training_items_in_windows") else "untrained-windows"
        flag = pooling if self.too_long == "windows" else "cut"
        for item, output in zip(items, outputs, strict=True):
            if any(read[item.text_for(question.name)].long for question in task.questions):
                output.flags.append(flag)
            if output.flags and flag != "cut" and not task.several:
                of_label = np.array(classes) == task.classes.index(output.label or "")
                support = _softmax(read[item.text].logits) @ of_label
                output.details["window"] = read[item.text].spans[support.argmax()]
        threshold, heads = artefact.threshold, list(zip(_heads(task), probabilities, strict=True))
        return outputs, [at for at in range(len(items)) if any(_is_close(h, by[at], threshold) for h, by in heads)]

    def _pooled(self, logits: np.ndarray, head: slice, classes: list[int]) -> list[float]:
        """One head's probabilities, from a row of logits for each window."""
        if self.train:  # As it was pooled in training.
            return list(_softmax(np.logaddexp.reduce(logits[:, head])).tolist())
        return list(np.minimum(np.bincount(classes, _softmax(logits).mean(axis=0), head.stop), 1).tolist())

    def _logits(self, artefact: Artefact, texts: list[str], exact: bool, context: Context) -> list[_Read]:
        folder, identity, _ = self._fitted(artefact, context)

        def truncated(texts: list[str]) -> list[tuple[Any, ...]]:
            encoder = self._load(folder, context)
            tokens, cut = encoder.tokenize(texts)
            return list(zip(encoder.logits(tokens, self.batch_size, exact).tolist(), cut, strict=True))

        def whole(texts: list[str]) -> list[tuple[Any, ...]]:
            encoder = self._load(folder, context)
            windows, _ = encoder.read(texts, whole=True)
            found = zip(encoder.window_logits(windows, self.batch_size, exact), windows, strict=True)
            return [(logits.tolist(), len(own) > 1, *(window.span for window in own)) for logits, own in found]

        windows = windows_provenance(self.too_long)
        under = ("logits", identity, self.max_tokens, "fp32" if exact else BF16, *windows.items())
        chunk = context.runtime.device(self.precision).chunk
        stored = context.cached(under, texts, whole if windows else truncated, chunk)
        return [
            _Read(np.atleast_2d(logits), long, [span and list(span) for span in spans])
            for logits, long, *spans in stored
        ]

    def _load(self, folder: Path, context: Context) -> Any:
        from harness.models.encoder import inference as encoder

        # An explainer's measure loads the encoders of several systems through one context.
        if (key := f"encoder {folder} {self.max_tokens} {self.precision}") not in context.job_state:
            loaded = encoder.Encoder(
                "AutoModelForSequenceClassification", folder, context.runtime.device(self.precision), self.max_tokens
            )
            if loaded.missing:
                message = (
                    f"the checkpoint lacks {some(sorted(loaded.missing))}, so it would answer at random. Add `train`."
                )
                raise InputError.under("model", message=message)
            context.job_state[key] = loaded
        return context.job_state[key]

    def _classes_of(self, config: dict[str, Any], task: Task) -> list[int]:
        """The class of each of the model's outputs. It goes by name, never by position."""
        if not any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or []):
            message = f"'{self.model.written}' has no classification head. Add `train: {{}}` to fine-tune it."
            raise InputError.under("model", message=message)
        by_number = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        names = [str(by_number[number]) for number in sorted(by_number, key=int)]
        if len(names) == 1 and task.binary:  # One logit: the probability of its one label.
            (only,) = self._match(names, task)
            return [1 - only, only]
        if config.get("problem_type") in ("multi_label_classification", "regression"):
            message = f"this model is for {config['problem_type']}, and does not choose one class. Add `train`."
            raise InputError.under("model", message=message)
        classes = self._match(names, task)
        if len(set(classes)) < 2:
            raise InputError.under("labels", message="all of the model's labels mean one class. Check the mapping.")
        return classes

    def _match(self, names: list[str], task: Task) -> list[int]:
        classes = [task.match(renamed(name, self.labels)) for name in names]
        if unknown := [name for name, found in zip(names, classes, strict=True) if found is None]:
            example = ", ".join(f"{name}: CLASS" for name in unknown[:3])
            message = (
                f"the model's labels {some(map(repr, unknown))} are not the card's. "
                f"Map them with `labels: {{{example}}}`. {suggest(renamed(unknown[0], self.labels), task.classes)}"
            )
            raise InputError.under("labels", message=message)
        return [task.classes.index(found or "") for found in classes]


def _heads(task: Task) -> list[Choice]:
    return [head for question in task.questions for head in question.heads]


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis. A single logit is the log odds of the second of two classes."""
    values = logits if logits.shape[-1] > 1 else np.concatenate([np.zeros_like(logits), logits], axis=-1)
    powers = np.exp(values - values.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def _is_close(head: Choice, probabilities: list[float], threshold: float | None) -> bool:
    if head.binary:
        return abs(probabilities[1] - (0.5 if threshold is None else threshold)) < NEAR
    second, first = sorted([0, *probabilities])[-2:]
    return first - second < 2 * NEAR
