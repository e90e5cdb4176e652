"""What all explainers share: which encoder, text and class they explain, and what they store."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import Any, ClassVar

from harness.core.description import Description
from harness.core.errors import InputError, Problem, suggest
from harness.core.items import Item, Output, Shape
from harness.core.labels import POSITIVE
from harness.core.settings import Text
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.explain import NOTHING
from harness.explain.engine import Engine, NotFiniteError, Subject, tokenize_text
from harness.stats.answers import Floats
from harness.systems.base import System, SystemName, Upstream
from harness.systems.context import Artefact, Context, NotCachedError
from harness.systems.encoder import Encoder

PREDICTED = "predicted"
NO_TOKENS: dict[str, Any] = {"status": "refused", "reason": "the text has no tokens", "flags": [NOTHING]}
NOT_FINITE: dict[str, Any] = {"status": "unparsable", "reason": "the encoder's output or gradient is not a number"}


class Explainer(System):
    output_type: ClassVar[Shape] = "attributions"
    REPORTED: ClassVar[set[str]] = {"calls", "steps", "variant", "focus"}
    TAKES_GRADIENTS: ClassVar[bool] = False
    NEEDS_FP32: ClassVar[bool] = False
    """It reads the effects of single tokens, which bf16 rounds away, so it uses bf16 only if the card names that."""

    explains: SystemName
    """The name of the system to explain, which must be an encoder in this card."""
    target: Text | None = None
    """The class to explain, or `predicted`. Default: the positive class, or with more classes the predicted one."""

    @property
    def upstream(self) -> list[str]:
        return [self.explains]

    def describe(self) -> Description:
        return super().describe().model_copy(update={"explains": self.explains})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        for key in ("input", "sections", "passages", "distil"):
            if getattr(self, key):
                yield Problem(f"an explainer reads what its encoder read. Move this to '{self.explains}'.", key=(key,))

    def problems_among(self, systems: Mapping[str, System]) -> Iterator[Problem]:
        if (other := systems.get(self.explains)) and not isinstance(other, Encoder):
            message = f"'{self.explains}' is of kind {other.kind}, and has no tokens to mask."
            yield Problem(f"{message} Name a system of kind encoder.", key=("explains",))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        encoder, task = self._encoder(context)[0], context.task
        if self.target not in (None, PREDICTED) and task.match(self.target or "") is None:
            choices = suggest(self.target or "", [*task.classes, PREDICTED])
            raise InputError.under("target", message=f"'{self.target}' is not a class. {choices}")
        weights = encoder.weights(context.runtime)
        if not encoder.has_mask_token(context.runtime):
            message = (
                f"the tokenizer of '{encoder.model.written}' has no mask token to put in a token's place. "
                "Explain a model that was trained with one, such as BERT, RoBERTa or ModernBERT."
            )
            raise InputError.under("explains", message=message)
        if self.TAKES_GRADIENTS and weights.config.get("is_encoder_decoder"):
            message = (
                f"'{encoder.model.written}' reads a text twice, in its encoder and its decoder, so a token has no one "
                "gradient. Use shap, occlusion or lime."
            )
            raise InputError.under("kind", message=message)
        provenance = {"encoder": weights.revision, "max_tokens": encoder.max_tokens}
        return provenance if self._in_fp32(context) else provenance | {"precision": "bf16"}

    def subject(self, context: Context, scoring: bool = False) -> Subject:
        """Its encoder. For `scoring`, all explainers get it at the same precision."""
        encoder, artefact = self._encoder(context)
        return encoder.subject(artefact, context, self._in_fp32(context, scoring))

    def text_read(self, item: Item, output: Output, context: Context) -> str:
        """The text that an output of this system explains: what the encoder read, or one window of that."""
        other = self._encoder(context)[0].fallback(item) if "fallback" in output.flags else None
        text = other.text if other else context.readers[self.explains](item)
        start, end = output.details.get("window") or (0, len(text))
        return text[start:end]

    def begin(self, item: Item, upstream: Upstream, context: Context) -> Output:
        """An output that names its class and awaits `finish`; or, if its status is not "ok", a final one."""
        answer, task = upstream[self.explains][item.id][0], context.task
        if answer.status != "ok":
            reason = f"{self.explains} gave no answer: {answer.reason}"
            return Output(item.id, answer.status, reason=reason, flags=[NOTHING])
        wanted = self.target or (POSITIVE if task.binary else PREDICTED)
        label = answer.label if wanted == PREDICTED else task.match(wanted) or wanted
        if window := answer.details.get("window"):
            return Output(item.id, label=label, flags=["one-window"], details={"window": window})
        return Output(item.id, label=label, flags=[flag for flag in answer.flags if flag in ("cut", "fallback")])

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        calls = [output.details["calls"] for output in outputs if "calls" in output.details]
        summary = {"explains": self.explains, "model_calls": fmean(calls) if calls else None}
        measured = filter(None, (output.measures.get("masking") for output in outputs))
        errors = [max([0, *one["own"].get("errors", []), *one["control"].get("errors", [])]) for one in measured]
        return summary | ({"aopc_error": {"mean": fmean(errors), "largest": max(errors)}} if any(errors) else {})

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        if error := details.get("aopc_error"):
            yield (
                f"long masking curves were interpolated, which may move a text's modified AOPC by {error['mean']:.3f} "
                f"on average, and by up to {error['largest']:.3f}. `measures.masking.points: all` avoids that."
            )

    def _in_fp32(self, context: Context, scoring: bool = False) -> bool:
        precision = self._encoder(context)[0].precision
        if self.NEEDS_FP32 and not scoring:
            return precision != "bf16"
        return context.runtime.device(precision).precision == "fp32"

    def _encoder(self, context: Context) -> tuple[Encoder, Artefact]:
        assert context.peer
        peer = context.peer(self.explains)
        if not isinstance(peer.system, Encoder):
            raise InputError(*self.problems_among({self.explains: peer.system}))
        return peer.system, peer.artefact


def engine_for(subject: Subject, text: str, label: str | None, context: Context) -> Engine:
    """For one text and class, with no calls counted yet. In a dry run it only gives what the cache holds."""

    def refuse_dry_run() -> None:
        if context.cached_only:
            raise NotCachedError

    if (target := context.task.classes.index(label or "")) not in subject.classes:
        raise InputError.under("target", message=f"the encoder has no output for '{label}'. Name another class.")
    return Engine(subject, tokenize_text(subject.load(), text), target, context.cache, refuse_dry_run)


def finish(engine: Engine, attributions: Floats | Sequence[float], **details: Any) -> dict[str, Any]:
    """The fields of an explained text's output, as JSON."""
    if not engine.size:
        return NO_TOKENS
    if not all(map(isfinite, attributions)):
        raise NotFiniteError
    rounded = [float(f"{value:.6g}") for value in attributions]
    return {"attributions": rounded, "tokens": engine.tokenized.tokens, "details": {"calls": engine.calls, **details}}


def filled(begun: Output, fields: Mapping[str, Any]) -> Output:
    """An output from `begin`, with what `finish` gave."""
    both = {"flags": [*begun.flags, *fields.get("flags", [])], "details": begun.details | fields.get("details", {})}
    return Output(begun.item, label=begun.label, **{**fields, **both})


class Algorithm(Explainer):
    """An explainer that needs only the encoder. Each text is cached as soon as it is explained."""

    runs_remotely: ClassVar[bool] = True

    @abstractmethod
    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        """What `finish` gives, for a text with at least one token."""

    def method(self, context: Context) -> list[Any]:
        """All but the encoder, the class and the text that can change an explanation."""
        ignored = self.UNHASHED | {"explains", "target"}
        return [self.kind, self.VERSION, self.model_dump(mode="json", exclude=ignored, exclude_defaults=True)]

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        def explain(question: str) -> dict[str, Any]:
            text, label = json.loads(question)
            engine = engine_for(subject, text, label, context)
            try:
                return self.attribute(engine, context) if engine.size else NO_TOKENS
            except NotFiniteError:
                return NOT_FINITE

        outputs = [self.begin(item, upstream, context) for item in batch]
        asked = {
            at: json.dumps([self.text_read(item, output, context), output.label])
            for at, (item, output) in enumerate(zip(batch, outputs, strict=True))
            if output.status == "ok"
        }
        context.progress.advance(len(batch) - len(asked))
        subject = self.subject(context)
        under = ("attributions", self.method(context), subject.identity, subject.classes, context.task.classes)
        found = context.cached(under, list(asked.values()), lambda some: list(map(explain, some)), chunk=1)
        for at, fields in zip(asked, found, strict=True):
            outputs[at] = filled(outputs[at], fields)
        return outputs
