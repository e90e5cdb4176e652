"""LIME, on every word or on a focus set of keyphrases and entities (Miok et al. 2025)."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from harness.core.errors import InputError, some
from harness.core.items import Output
from harness.core.settings import Settings, Text
from harness.data import keywords
from harness.data.dataset import Dataset
from harness.explain.engine import Engine
from harness.explain.perturbation import lime
from harness.systems.context import Context
from harness.systems.explainers.algorithms import Budgeted
from harness.systems.explainers.base import finish
from harness.systems.settings.model_name import HubModel

_WORD = re.compile(r"\w+")


class Entities(Settings):
    spacy: str | None = None
    """An installed spaCy pipeline, such as en_core_med7_lg."""
    model: HubModel | None = None
    """A Hugging Face token classifier."""
    ignore: list[Text] = ["DOSAGE", "FREQUENCY"]
    """Types of entity to leave out."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.spacy is None) == (self.model is None):
            raise ValueError("give either {spacy: PIPELINE} or {model: TOKEN_CLASSIFIER}.")
        return self

    def version(self, context: Context) -> str:
        if self.model is None:
            # spaCy imports whatever package it is told to load, so a card may name only one that says it is a pipeline.
            installed = {entry.name: entry.dist.version for entry in entry_points(group="spacy_models") if entry.dist}
            if self.spacy not in installed:
                others = f" These are installed: {some(installed)}." if installed else ""
                message = f"'{self.spacy}' is not an installed spaCy pipeline. Install it, and spacy, with pip.{others}"
                raise InputError.under("focus", "entities", "spacy", message=message)
            return installed[self.spacy]
        weights = self.model.weights(context.runtime)
        if not any(name.endswith("ForTokenClassification") for name in weights.config.get("architectures") or []):
            message = f"'{self.model.written}' is not a token classifier. Name one, such as dslim/bert-base-NER."
            raise InputError.under("focus", "entities", "model", message=message)
        return weights.revision

    def of(self, text: str, context: Context) -> list[str]:
        if "entities" not in context.job_state:
            context.job_state["entities"] = self._finder(context)
        ignored = {kind.casefold() for kind in self.ignore}
        return [entity for entity, kind in context.job_state["entities"](text) if kind.casefold() not in ignored]

    def _finder(self, context: Context) -> Callable[[str], list[tuple[str, str]]]:
        """Loads the model. The function gives each entity of a text, with its type."""
        if self.model is None:
            import spacy

            self.version(context)  # Refuses a package that is not a pipeline.
            language = spacy.load(self.spacy or "")
            return lambda text: [(entity.text, entity.label_) for entity in language(text).ents]

        from transformers import TokenClassificationPipeline

        from harness.models.encoder.inference import Encoder

        folder = self.model.weights(context.runtime).folder
        loaded = Encoder("AutoModelForTokenClassification", folder, context.runtime.device("fp32"), 512)
        loaded.tokenizer.model_max_length = loaded.max_tokens  # With a stride, a longer text is read in windows.
        pipeline = TokenClassificationPipeline(
            model=loaded.model,
            tokenizer=loaded.tokenizer,
            device=loaded.model.device,
            aggregation_strategy="first",
            stride=loaded.max_tokens // 8,
        )
        return lambda text: [(text[found["start"] : found["end"]], found["entity_group"]) for found in pipeline(text)]


class Focus(Settings):
    keyphrases: int = Field(512, ge=0)
    """How many of the text's keyphrases. The default suits a long note; about 10 suit an abstract."""
    entities: Entities | None = None

    @model_validator(mode="after")
    def _has_something(self) -> Self:
        if not self.keyphrases and not self.entities:
            raise ValueError("this leaves no word to perturb. Raise keyphrases, or add entities.")
        return self

    def words(self, text: str, context: Context) -> set[str]:
        phrases = keywords.keyphrases(text, self.keyphrases) if self.keyphrases else []
        entities = self.entities.of(text, context) if self.entities else []
        return set(_WORD.findall(" ".join([*phrases, *entities]).casefold()))


class Lime(Budgeted):
    """An explainer that uses LIME."""

    kind: Literal["lime"] = "lime"
    focus: Focus | None = None
    """Perturb only the words of keyphrases and entities. All others get zero."""
    seed: int = 0

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        return super().preflight(data, splits, context) | self._versions(context)

    def method(self, context: Context) -> list[Any]:
        return [*super().method(context), self._versions(context)]

    def attribute(self, engine: Engine, context: Context) -> dict[str, Any]:
        tokenized = engine.tokenized
        if self.focus is None:
            return finish(engine, lime(engine, tokenized.words, self.calls, self.seed))
        focus = self.focus.words(tokenized.text, context)
        spelled = zip(tokenized.words, tokenized.spellings, strict=True)
        words = [word for word, spelling in spelled if focus.intersection(_WORD.findall(spelling.casefold()))]
        share = round(len(words) / len(tokenized.words), 4)
        return finish(engine, lime(engine, words, self.calls, self.seed), focus=share)

    def summarise(self, outputs: Sequence[Output]) -> dict[str, Any]:
        shares = [output.details["focus"] for output in outputs if "focus" in output.details]
        return super().summarise(outputs) | ({"focus": sum(shares) / len(shares)} if shares else {})

    def notices(self, details: Mapping[str, Any]) -> Iterator[str]:
        yield from super().notices(details)
        if "focus" in details:
            yield f"only the focus set was perturbed: {details['focus']:.0%} of a text's words, on average."

    def _versions(self, context: Context) -> dict[str, Any]:
        if self.focus is None:
            return {}
        entities = {"entities": self.focus.entities.version(context)} if self.focus.entities else {}
        return {"keyphrases": keywords.VERSION} | entities
