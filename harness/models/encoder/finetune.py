"""Fine-tunes a sequence classifier, which may have several heads and read a text in several windows.

The heads lie side by side in its last layer. A text's logit for a class is the log-sum-exp of its windows' logits, a
smooth maximum, so that one telling window can decide and the model learns which that is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch.nn.functional import cross_entropy

from harness.core.cache import CHECKPOINT
from harness.core.errors import InputError, UnavailableError
from harness.core.progress import Progress
from harness.models.device import Device, smaller
from harness.models.encoder.checkpoint import Checkpoint, Position, random_state, set_random_state
from harness.models.encoder.inference import Encoder, TextWindow, output_layer
from harness.models.encoder.packed import Inputs
from harness.models.encoder.recipe import Recipe
from harness.models.weights import Weights

BLANK = -100
"""In place of a class that is not known. It is what `cross_entropy` ignores."""


class Examples(NamedTuple):
    texts: Sequence[str]
    labels: Sequence[int] | Sequence[Sequence[int]]
    """Each text's class; or with several heads, its class in each."""


class TrainingJob(NamedTuple):
    name: str
    base: Weights
    classes: Sequence[str]
    """Those of all heads, in order."""
    recipe: Recipe
    max_tokens: int
    device: Device
    whole: bool = False
    """Read a long text in windows, rather than truncate it."""
    heads: Sequence[int] = ()
    """How many classes each has, if there are several."""


def finetune(
    job: TrainingJob, train: Examples, validation: Examples, folder: Path, progress: Progress
) -> dict[str, Any]:
    """Save the best epoch in `folder` as an ordinary Hugging Face model, and return the history."""
    recipe, device = job.recipe, job.device.name
    with torch.random.fork_rng(devices=[0] if device == "cuda" else []):
        torch.manual_seed(recipe.seed)  # Before the new head is drawn.
        encoder = _with_new_head(job)
        model = encoder.model
        (tokens, long), (held_out, _) = (encoder.read(part.texts, job.whole) for part in (train, validation))
        labels, held_out_labels = (torch.tensor(part.labels).view(len(part.texts), -1) for part in (train, validation))
        sizes = job.heads or [len(job.classes)]
        weights = [_class_weights(own[own != BLANK], size, recipe) for own, size in zip(labels.T, sizes, strict=True)]
        optimiser, schedule = _optimiser(model, recipe, recipe.epochs * math.ceil(len(tokens) / recipe.batch_size))
        parts = {"model": model, "optimiser": optimiser, "schedule": schedule}
        checkpoint = Checkpoint(folder / CHECKPOINT, device, parts)
        if now := checkpoint.load():
            progress.note(f"{job.name}: resuming from the checkpoint in epoch {min(now.epoch, recipe.epochs)}.")
        now = now or Position(batch_tokens=encoder.batch_tokens)
        encoder.batch_tokens = now.batch_tokens
        shuffler = torch.Generator().manual_seed(recipe.seed)
        for epoch in range(1, recipe.epochs + 1):
            batches = torch.randperm(len(tokens), generator=shuffler).split(recipe.batch_size)
            if epoch < now.epoch:
                continue
            if now.losses and epoch - 1 - _best_epoch(now.losses) >= recipe.patience:
                break
            progress.start(f"{job.name}: training, epoch {epoch} of {recipe.epochs}", len(tokens))
            progress.advance(sum(map(len, batches[: now.step])))
            model.train()
            for batch in batches[now.step :]:
                _accumulate(encoder, [tokens[at] for at in batch], labels[batch], weights)
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                _step(optimiser, schedule)
                now.step, now.batch_tokens = now.step + 1, encoder.batch_tokens
                checkpoint.save_if_due(now)
                progress.advance(len(batch))
            model.eval()
            now.losses.append(_validation_loss(encoder, held_out, held_out_labels, weights))
            if not math.isfinite(now.losses[-1]):
                raise InputError.under("train", "learning_rate", message="training diverged. Lower the learning rate.")
            if _best_epoch(now.losses) == epoch:
                now.best = {name: value.to("cpu", copy=True) for name, value in model.state_dict().items()}
            now.epoch, now.step, now.batch_tokens = epoch + 1, 0, encoder.batch_tokens
            if epoch < recipe.epochs:  # After the last, the model itself is saved, at a quarter of the size.
                checkpoint.save_if_due(now)
            progress.note(f"{job.name}: epoch {epoch}, validation loss {now.losses[-1]:.4f}")
    model.load_state_dict(now.best)
    try:
        model.save_pretrained(folder)
    except SafetensorError as error:
        raise UnavailableError(f"Could not save the model in {folder} ({error}). Free some space there.") from None
    encoder.tokenizer.save_pretrained(folder)
    history = {"epoch": _best_epoch(now.losses), "validation_losses": now.losses}
    return history | {
        "training_items": len(tokens),
        "training_items_in_windows" if job.whole else "training_items_cut": sum(long),
    }


def _pooled(by_text: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.stack([own.logsumexp(dim=0) for own in by_text])


def _losses(
    logits: torch.Tensor, labels: torch.Tensor, weights: Sequence[torch.Tensor], reduction: str
) -> torch.Tensor:
    """One for each head that has a label here."""
    heads = zip(logits.split(list(map(len, weights)), dim=1), labels.T, weights, strict=True)
    return torch.stack(
        [
            cross_entropy(own, wanted.to(own.device), weight.to(own.device), reduction=reduction)
            for own, wanted, weight in heads
            if (wanted != BLANK).any()
        ]
    )


def _validation_loss(
    encoder: Encoder, texts: list[list[TextWindow]], labels: torch.Tensor, weights: Sequence[torch.Tensor]
) -> float:
    return float(_losses(_pooled(encoder.window_logits(texts)), labels, weights, "mean").mean())


def _best_epoch(losses: list[float]) -> int:
    return losses.index(min(losses)) + 1


def _step(optimiser: torch.optim.AdamW, schedule: torch.optim.lr_scheduler.LambdaLR) -> None:
    try:
        optimiser.step()
    except RuntimeError as error:
        smaller(1, error)  # The optimiser's own state does not fit, and no smaller batch would help.
    schedule.step()
    optimiser.zero_grad()


def _with_new_head(job: TrainingJob) -> Encoder:
    names = dict(enumerate(job.classes))
    options: dict[str, Any] = {"id2label": names, "label2id": {name: at for at, name in names.items()}}
    if job.recipe.attention_dropout is not None:
        keys = {"attention_probs_dropout_prob", "attention_dropout"} & set(job.base.config)
        if not keys:
            raise InputError.under("train", "attention_dropout", message="this model has no such setting. Remove it.")
        options |= dict.fromkeys(keys, job.recipe.attention_dropout)
    options |= {"problem_type": "single_label_classification", "ignore_mismatched_sizes": True}
    alone = replace(job.device, copies=1)  # Copies on other GPUs would not be trained.
    encoder = Encoder("AutoModelForSequenceClassification", job.base.folder, alone, job.max_tokens, **options)
    encoder.model.requires_grad_(True)
    # A checkpoint's own head may have the right size and still mean other classes.
    output = output_layer(encoder.model)
    torch.nn.init.normal_(output.weight, std=0.02)
    if output.bias is not None:
        torch.nn.init.zeros_(output.bias)
    return encoder


def _class_weights(labels: torch.Tensor, classes: int, recipe: Recipe) -> torch.Tensor:
    counts = torch.bincount(labels, minlength=classes)
    return len(labels) / (classes * counts.clamp(min=1)) if recipe.class_weights == "balanced" else torch.ones(classes)


def _optimiser(model: Any, recipe: Recipe, steps: int) -> tuple[torch.optim.AdamW, torch.optim.lr_scheduler.LambdaLR]:
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=recipe.learning_rate, fused=True)
    warm = int(steps * recipe.warmup)
    return optimiser, torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: (step + 1) / (warm + 1) if step < warm else (steps - step) / (steps - warm)
    )


def _accumulate(
    encoder: Encoder, texts: list[list[TextWindow]], labels: torch.Tensor, weights: Sequence[torch.Tensor]
) -> None:
    """One batch's gradient, summed over pieces of similar length: little padding, and the batch is still random.

    A long text's windows may not fit in memory together. So a first pass without gradients finds how the loss depends
    on each window's logits, and a second, with the same dropout, carries that back through the model piece by piece.
    """
    inputs: Inputs | None

    def passes(rows: list[int]) -> Iterator[tuple[list[int], torch.Tensor]]:
        nonlocal inputs
        for chosen, inputs in encoder.batches([window.tokens for row in rows for window in texts[row]]):
            with encoder.precision():
                logits = encoder.forward(inputs).float()
            yield chosen, logits

    def loss(logits: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        return _losses(logits, wanted, weights, "sum").sum() / len(texts)

    short, long = ([row for row, own in enumerate(texts) if (len(own) > 1) == wanted] for wanted in (False, True))
    device, before = encoder.device.name, random_state(encoder.device.name)
    while True:
        inputs = None
        try:
            for chosen, logits in passes(short):
                loss(logits, labels[short][chosen]).backward()
            if long:
                dropout, sizes = random_state(device), [len(texts[row]) for row in long]
                first = torch.empty(sum(sizes), sum(map(len, weights)), device=device)
                with torch.no_grad():
                    for chosen, logits in passes(long):
                        first[chosen] = logits
                (slopes,) = torch.autograd.grad(loss(_pooled(first.requires_grad_().split(sizes)), labels[long]), first)
                set_random_state(device, dropout)
                for chosen, logits in passes(long):
                    logits.backward(slopes[chosen])
            return
        except RuntimeError as error:
            if inputs is None:
                raise
            encoder.shrink(inputs, error)
        # Part of the gradient may have been added, so the whole batch starts again, in smaller pieces.
        encoder.model.zero_grad()
        set_random_state(device, before)
