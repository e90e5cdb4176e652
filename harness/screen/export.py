"""A fine-tuned encoder as an ordinary Hugging Face folder, with its threshold and a model card."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template
from pydantic import BaseModel

from harness.card.load import loaded
from harness.card.model import Card
from harness.core.errors import InputError, some
from harness.core.files import private_folder, staging, writing
from harness.core.markdown import as_plain_markdown
from harness.core.progress import Progress
from harness.core.result import Estimate
from harness.core.tables import number, span
from harness.core.version import __version__
from harness.data.dataset import Dataset
from harness.runner.fitted import FittedSystem, fitted_systems, labelled_data
from harness.runner.options import Options
from harness.scoring.score import Gold
from harness.screen.evidence import MIN_RECALL, Evidence, Recall, Tested, chosen, plan_evidence, recall_of
from harness.systems.encoder import Encoder

FORMAT = 1
_OURS = "fit.json"


class Exported(BaseModel):
    """The contents of threshold.json."""

    format: int = FORMAT
    card: str
    system: str
    hash: str
    classes: list[str]
    threshold: float | None
    """In a binary task, the probability of "true" from which a text is positive."""
    exclude_below: float | None = None
    """In a binary task, the probability below which a text may be excluded. It is 0 if none may."""
    text: list[str]
    """The columns to join with a blank line."""
    max_tokens: int
    overlap: int | None = None
    """If it reads a longer text in windows, the tokens that neighbouring ones share."""
    recall: Recall | None
    metrics: dict[str, Estimate]
    """On the test split; empty for a card with folds, whose every item was learned from."""
    warnings: list[str]


def export(
    card: Card | str | Path,
    *,
    out: str | Path,
    system: str | None = None,
    min_recall: float = MIN_RECALL,
    options: Options | None = None,
    **settings: Any,
) -> Exported:
    """Fit an encoder if it must be, and save it in the new folder `out`, which appears whole or not at all.

    `system` is by default the card's only fine-tuned encoder. `min_recall` is as in `predict`. Other keywords are the
    fields of Options.
    """
    options, card, out = replace(options or Options(), **settings), loaded(card, None), Path(out)
    name = _encoder(card, system)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError.at(out, None, "is already there. Name a new or empty folder, so that nothing is overwritten.")
    data, progress = labelled_data(card, [name], options), Progress(options.quiet)
    evidence = plan_evidence(card, data, [name], min_recall)
    if not data.task.binary:  # There is no recall to bound.
        evidence = Evidence(data, min_recall)
    for notice in evidence.notices:
        progress.note(notice)
    with fitted_systems(card, evidence.data, [name], progress, options, testing=evidence.testing) as (fitted,):
        encoder = fitted.system
        assert isinstance(encoder, Encoder)
        private_folder(out.resolve().parent)
        with staging(out.resolve()) as unfinished:
            folder = private_folder(unfinished / "model")
            for path in fitted.artefact.folder.iterdir():
                if path.is_file() and path.name != _OURS:
                    shutil.copy(path, folder)
            exported = _described(card, data, evidence, fitted, encoder)
            # So that a pipeline reads a text just as it was read here.
            reading = {"model_max_length": exported.max_tokens, "split_special_tokens": True}
            _amend(folder / "tokenizer_config.json", reading)
            if exported.recall:
                cuts = {"threshold": exported.threshold, "exclude_below": exported.exclude_below}
                _amend(folder / "config.json", cuts)
            _amend(folder / "threshold.json", exported.model_dump(mode="json"))
            with writing(folder / "README.md") as file:
                file.write(_model_card(card, data, fitted, encoder, exported))
            folder.replace(out.resolve())
    return exported


def _encoder(card: Card, name: str | None) -> str:
    if card.dataset.questions:
        raise InputError("Only a model for one label can be exported. Use `harness predict` for dataset.questions.")
    encoders = [name for name, one in card.systems.items() if isinstance(one, Encoder) and one.trains]
    names = chosen(card, name) if name else encoders
    if len(names) != 1 or names[0] not in encoders:
        remedy = f"Name one with --system: {some(encoders, 30)}." if encoders else "This card has none."
        raise InputError(f"Only an encoder with `train` can be exported. {remedy}")
    if card.systems[names[0]].calibrate:
        remedy = "Remove `calibrate`, or use `harness predict`."
        raise InputError(f"An exported model gives the encoder's own scores, without calibration. {remedy}")
    return names[0]


def _described(card: Card, data: Dataset, evidence: Evidence, fitted: FittedSystem, encoder: Encoder) -> Exported:
    from harness.models.encoder.inference import Encoder as Model

    name, threshold = fitted.name, fitted.artefact.threshold
    recall, exclude_below, metrics = None, None, {}
    if data.task.binary:
        recall = recall_of(fitted, evidence, Tested(fitted, evidence))
        threshold = 0.5 if threshold is None else threshold
        exclude_below = threshold if recall.exclude_below is None else min(threshold, recall.exclude_below)
    if not data.settings.folds:
        outputs = fitted.apply([example.item for example in data.test])[name]
        marked = Gold.of(data, card.intervals).mark([replace(output, fold=None) for output in outputs])
        metrics = {metric: marked.estimate(metric) for metric in card.metrics_of(name)}
    model = Model(
        "AutoModelForSequenceClassification", fitted.artefact.folder, fitted.runtime.device(), encoder.max_tokens
    )
    return Exported(
        card=card.name,
        system=name,
        hash=fitted.hash,
        classes=list(data.task.classes),
        threshold=threshold,
        exclude_below=0 if recall and recall.not_excluding else exclude_below,
        text=fitted.inputs[name],
        max_tokens=model.max_tokens,
        overlap=model.overflow(model.max_tokens)["stride"] if encoder.too_long == "windows" else None,
        recall=recall,
        metrics={metric: estimate for metric, estimate in metrics.items() if estimate.value is not None},
        warnings=list(_warnings(card, encoder)),
    )


def _warnings(card: Card, encoder: Encoder) -> Iterator[str]:
    steps: dict[str, object] = {"sections": encoder.sections, "passages": encoder.passages, "distil": encoder.distil}
    steps["too_long"] = encoder.too_long not in ("windows", "cut")
    for step in filter(steps.get, steps):
        yield f"The system's setting '{step}' is not part of the model. Apply it first, or the scores will differ."
    if card.restricted:
        yield "The card is restricted. Weights can reveal their training text, so protect them as you do that text."


def _amend(path: Path, changes: dict[str, Any]) -> None:
    written = json.loads(path.read_bytes()) if path.exists() else {}
    with writing(path) as file:
        file.write(json.dumps(written | changes, indent=2) + "\n")


def _model_card(card: Card, data: Dataset, fitted: FittedSystem, encoder: Encoder, exported: Exported) -> str:
    source = Path(__file__).with_name("model-card.md.jinja").read_text(encoding="utf-8")
    template: Template = Template(source, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    base, settings = encoder.model, encoder.model_dump(mode="json", exclude_none=True)
    settings |= card.systems[exported.system].model_dump(mode="json", include={"sweep"}, exclude_none=True)
    return template.render(
        exported=exported,
        card=card,
        data=data,
        # A folder's path says where the user keeps things, and means nothing to others.
        base=base.folder.name if base.folder else base.written.partition("@")[0],
        on_hub=base.folder is None,
        revision=fitted.provenance["revision"],
        recipe=settings["train"] | {key: json.dumps(settings[key]) for key in ("train_on", "sweep") if key in settings},
        history=fitted.artefact.details,
        version=__version__,
        plain=as_plain_markdown,
        number=number,
        span=span,
    )
