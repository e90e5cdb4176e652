"""An NLI model scores how far a text entails each of a list of statements, and a random forest reads the scores."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.core.errors import InputError, Problem, some
from harness.core.items import Item, Labelled, Output, most_probable
from harness.core.labels import label_key
from harness.core.settings import Text
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.models.device import Precision
from harness.stats.forest import fit_forest, forest_probabilities
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.encoder import BF16
from harness.systems.settings.model_name import HubModel
from harness.systems.settings.too_long import Window, windows_provenance


class Entailment(System):
    """A random forest on an entailment model's scores."""

    REPORTED: ClassVar[set[str]] = {"max_tokens", "too_long", "trees", "seed"}
    runs_remotely: ClassVar[bool] = True

    kind: Literal["entailment"] = "entailment"
    model: HubModel
    """A model trained for natural language inference: a Hub name, optionally with @COMMIT, or a folder."""
    statements: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1)
    """Sentences that a text may entail. Each gives the forest one feature."""
    entails: Text = "entailment"
    """The model's own name for its entailment label."""
    max_tokens: int = Field(512, ge=8)
    """The most tokens in a text and a statement together."""
    too_long: Literal["windows", "cut"] = "windows"
    """With `windows`, a statement gets its highest score in any part of a longer text. `cut` truncates the text."""
    trees: int = Field(200, ge=1, le=5000)
    seed: int = Field(0, ge=0, lt=2**32)
    precision: Precision = "fp32"
    """bf16 is faster, but its rounding can send an item down another branch of a tree."""

    @property
    def trains(self) -> bool:
        return True

    @property
    def window(self) -> Window:
        return Window(self.model, self.max_tokens, tuple(self.statements))

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if len(set(self.statements)) < len(self.statements):
            yield Problem("a statement is listed twice. List each once.", key=("statements",))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        device, weights = context.runtime.device(self.precision), self.model.weights(context.runtime)
        self._column(weights.config)
        provenance = {"revision": weights.revision, "device": device.name, "precision": device.precision}
        return provenance | windows_provenance(self.too_long)

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        classes = context.task.classes
        context.progress.start(f"{context.name}: scoring the training items", len(train))
        scores, _ = self._scores([example.item.text for example in train], context)
        forest = fit_forest(scores, [classes.index(e.gold) for e in train], len(classes), self.trees, self.seed)
        np.savez(folder / "forest.npz", allow_pickle=False, **forest)
        importance = dict(zip(self.statements, forest["importance"].tolist(), strict=True))
        return {"training_items": len(train), "importance": importance}

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        scores, cut = self._scores([item.text for item in batch], context)
        with np.load(artefact.folder / "forest.npz") as stored:
            probabilities = forest_probabilities(dict(stored), scores).tolist()
        outputs = [most_probable(item, context.task, row) for item, row in zip(batch, probabilities, strict=True)]
        for output, own, was_cut in zip(outputs, scores.tolist(), cut, strict=True):
            output.details["entailment"] = own
            output.flags += [self.too_long] if was_cut else []
        return outputs

    def _scores(self, texts: list[str], context: Context) -> tuple[np.ndarray, list[bool]]:
        """Texts by statements. Each pair is cached, so a new statement costs only its own column."""
        weights, device = self.model.weights(context.runtime), context.runtime.device(self.precision)
        column, scores, cut = self._column(weights.config), [], []
        precision = BF16 if device.precision == "bf16" else "fp32"
        windows = windows_provenance(self.too_long)
        for at, statement in enumerate(self.statements):
            context.progress.advance(-len(texts) if at else 0)  # The bar counts items, once for each statement.
            under = ("pair", weights.revision, self.max_tokens, precision, statement, *windows.items())
            stored = context.cached(under, texts, partial(self._compute, at, context), chunk=16)
            scores.append([probabilities[column] for probabilities, _ in stored])
            cut.append([was_cut for _, was_cut in stored])
        return np.array(scores).T, [any(own) for own in zip(*cut, strict=True)]

    def _compute(self, at: int, context: Context, texts: list[str]) -> list[tuple[list[float], bool]]:
        from harness.models.encoder.inference import Encoder, pair_probabilities, room_beside

        if "encoder" not in context.job_state:
            folder, device = self.model.weights(context.runtime).folder, context.runtime.device(self.precision)
            encoder = Encoder("AutoModelForSequenceClassification", folder, device, self.max_tokens)
            if encoder.missing:
                message = f"the checkpoint lacks {some(sorted(encoder.missing))}. Choose a model trained for NLI."
                raise InputError.under("model", message=message)
            for number, statement in enumerate(self.statements):
                if room_beside(encoder, statement) < 1:
                    message = f"this leaves no room for the text in {encoder.max_tokens} tokens. Shorten it."
                    raise InputError.under("statements", number, message=message)
            context.job_state["encoder"] = encoder
        found = pair_probabilities(context.job_state["encoder"], texts, self.statements[at], self.too_long == "windows")
        return list(zip(*found, strict=True))

    def _column(self, config: dict[str, Any]) -> int:
        """Which of the model's outputs is entailment. Models differ in the order, so it goes by name."""
        names = config.get("id2label") or {}
        found = [int(number) for number, name in names.items() if label_key(str(name)) == label_key(self.entails)]
        if len(found) != 1 or len(names) < 2:
            message = (
                f"'{self.model.written}' has no label '{self.entails}' (its labels: {some(names.values()) or 'none'}). "
                "Choose a model trained for NLI, or name its entailment label with `entails`."
            )
            raise InputError.under("model", message=message)
        return found[0]
