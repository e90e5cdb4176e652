"""An evaluator as a classifier of pairs, so that calibrating it against people's ratings is fitting a threshold."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from math import nextafter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from harness.core.description import Description
from harness.core.errors import InputError, Problem, suggest
from harness.core.field_values import as_stated, may_mean_nothing
from harness.core.items import Item, Labelled, Output
from harness.core.labels import NEGATIVE, POSITIVE
from harness.core.settings import LoadContext, Settings, Text
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.measures.bertscore import BERTScore
from harness.measures.judges import Judge
from harness.measures.text_pairs import PairMeasure, PairScore, TextPair
from harness.metrics.base import NO_RATING
from harness.metrics.base import VERSION as METRICS_VERSION
from harness.metrics.extraction.text_scores import PAIR_SCORES
from harness.models.device import Precision
from harness.systems.asking import ChatModel, Effort
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.llm.prompt import PromptFile, UsesBundledPrompts
from harness.systems.settings.model_name import HubModel, ModelName, as_written
from harness.systems.settings.threshold import Threshold, as_rule

_WITH_A_MODEL: dict[str, type[PairMeasure]] = {"bertscore": BERTScore, "judge": Judge}
_THEIR_SETTINGS = ("model", "layer", "max_tokens", "prompt", "temperature", "reasoning_effort", "precision")


class MatchThreshold(Threshold):
    """A threshold that matches lie strictly above."""

    def fit(self, scores: Sequence[float], positive: Sequence[bool], needed: int | None = None) -> float:
        """A number short enough to copy, in the middle of the gap between the scores that the rule parts."""
        cut = super().fit(scores, positive, needed)
        if cut == 0 and self.sensitivity:
            message = "too many matching pairs score 0, which is above no threshold. Lower `sensitivity`."
            raise InputError.under("threshold", message=message)
        low, high = max((s for s in scores if s < cut), default=0.0), min((s for s in scores if s >= cut), default=1.0)
        return next((short for digits in range(2, 16) if low < (short := round((low + high) / 2, digits)) < high), low)

    def facts(self, threshold: float, outputs: Sequence[Output], validation: Sequence[Labelled]) -> dict[str, Any]:
        return super().facts(nextafter(threshold, 2), outputs, validation) | {"above": threshold}

    def notices(self, fitted: Sequence[Mapping[str, Any]]) -> Iterator[str]:
        yield from super().notices(fitted)
        if len(fitted) == 1 and fitted[0]["above"] < 1:  # Folds have one each, and none of them is the one to copy.
            above = f"{Decimal(str(fitted[0]['above'])):f}"
            yield f"a match scores above {above}. In an extraction card, add @{above} to the metric's name."


class Column(Settings):
    column: Text


def _is_evaluator(name: str) -> str:
    if name not in (known := [*PAIR_SCORES, *_WITH_A_MODEL]):
        raise ValueError(f"unknown evaluator '{name}'. {suggest(name, known)}")
    return name


def _find_model(written: Any, info: ValidationInfo) -> ModelName:
    kind: Any = ChatModel if info.data.get("evaluator") == "judge" else HubModel
    found: ModelName = TypeAdapter(kind).validate_python(written, context=info.context)
    return found


class Similarity(System, UsesBundledPrompts):
    """An evaluator of pairs of texts."""

    VERSION: ClassVar[int] = METRICS_VERSION  # Its scores are a metric's.
    strict_threshold: ClassVar[bool] = True

    kind: Literal["similarity"] = "similarity"
    evaluator: Annotated[str, AfterValidator(_is_evaluator)]
    """An extraction metric that scores one pair, such as rouge1, bertscore or judge."""
    candidate: Text
    """The column of extracted texts."""
    reference: Text
    """The column of gold texts."""
    field: Text | Column | None = None
    """For a judge: the name of the field that the pairs are about, or {column: NAME} where each row says."""
    document: Text | None = None
    """For a judge: a column with the document, to show it as `sees_document` does."""
    model: Annotated[ModelName, PlainValidator(_find_model, json_schema_input_type=str), as_written] | None = None
    """This and the settings that follow are the evaluator's, as under `measures`. --model never changes it."""
    layer: int | None = Field(None, ge=1)
    max_tokens: int | None = Field(None, ge=3)
    prompt: PromptFile | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    reasoning_effort: Effort | None = None
    precision: Precision | None = None
    threshold: Annotated[MatchThreshold, BeforeValidator(as_rule, json_schema_input_type=float | MatchThreshold)] = (
        MatchThreshold(maximise="mcc")
    )
    """The score above which a pair is a match, as in `judge@0.8`: a number, or a rule to fit on validation."""

    @model_validator(mode="after")
    def _reads_its_columns(self) -> Self:
        named = [self.document, self.field.column if isinstance(self.field, Column) else None]
        columns = [column for column in (*named, self.reference, self.candidate) if column]
        if self.input not in (None, columns) or self.sections or self.passages or self.distil:
            raise ValueError(
                "it reads `candidate` and `reference` as they are. Remove input, sections, passages and distil."
            )
        self.__dict__["input"] = columns  # So that the card need not list them again.
        return self

    @property
    def asks(self) -> bool:
        return self.evaluator == "judge"

    @property
    def not_ready(self) -> str | None:
        return (
            "no model; set the judge's `model`, which --model never changes" if self.asks and not self.model else None
        )

    @property
    def linking_columns(self) -> list[str]:
        return [column for column in (self.document, self.reference) if column]

    @property
    def _measure(self) -> PairMeasure | None:
        if (kind := _WITH_A_MODEL.get(self.evaluator)) is None:
            return None
        given = {name: getattr(self, name) for name in _THEIR_SETTINGS} | {"sees_document": bool(self.document)}
        own = {name: value for name, value in given.items() if name in kind.model_fields and value is not None}
        return kind.model_validate(own, context=LoadContext([], [], bundled=self.bundled_folder))

    def describe(self) -> Description:
        return super().describe().model_copy(update={"role": "evaluator"})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        for problem in super().problems(dataset):
            yield Problem(problem.message) if problem.key == ("input",) else problem
        if self.candidate == self.reference:
            yield Problem("this is the reference's column too. Name the extracted texts' column.", key=("candidate",))
        measure = self._measure
        usable = [*(type(measure).model_fields if measure else ()), *(("field", "document") if self.asks else ())]
        for name in (*_THEIR_SETTINGS, "field", "document"):
            if getattr(self, name) is not None and name not in usable:
                yield Problem(f"{self.evaluator} has no use for this. Remove it.", key=(name,))
        yield from measure.problems(dataset, {}) if measure else ()

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        if (measure := self._measure) is None:
            return {}
        where = context.chat.transport(measure.address).identity if isinstance(measure, Judge) else {}
        return measure.preflight(context) | where | {"evaluator": measure.VERSION}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        pairs = [self._pair(item) for item in batch]
        groups = [[pair] if pair.reference and pair.candidate else [] for pair in pairs]
        if measure := self._measure:
            verdicts = measure.verdicts(groups, context)
        else:
            score = PAIR_SCORES[self.evaluator]
            verdicts = [[PairScore(score(pair.reference, pair.candidate)) for pair in group] for group in groups]
            context.progress.advance(len(batch))
        outputs = []
        for item, pair, found in zip(batch, pairs, verdicts, strict=True):
            # Two empty texts agree, and one alone does not.
            one = found[0] if found else PairScore(float(pair.reference == pair.candidate), flags=("empty-side",))
            label = None if one.score is None else POSITIVE if one.score > 0.5 else NEGATIVE
            flags = list(one.flags) if one.status in ("ok", "failed") else [*one.flags, NO_RATING]
            about: dict[str, Any] = {"reason": one.reason, "flags": flags, "call": one.call}
            outputs.append(Output(item.id, one.status, label, one.score, **about))
        return outputs

    # Against the cache alone, it sends and computes nothing.
    dry_run = predict  # type: ignore[pydantic-field]

    def _pair(self, item: Item) -> TextPair:
        field = item.fields[self.field.column] if isinstance(self.field, Column) else self.field or ""
        document = item.fields[self.document] if self.document else ""
        reference, candidate = (as_stated(item.fields[column]) for column in (self.reference, self.candidate))
        return TextPair(reference, "" if not reference and may_mean_nothing(candidate) else candidate, field, document)
