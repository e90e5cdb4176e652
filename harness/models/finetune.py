"""Fine-tunes a sequence classifier."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn.functional import cross_entropy

from harness.core.errors import InputError
from harness.core.progress import Progress
from harness.models.device import Device
from harness.models.encoder import Encoder, Tokens
from harness.models.recipe import Recipe
from harness.models.weights import Weights


class Examples(NamedTuple):
    texts: Sequence[str]
    labels: Sequence[int]


class Job(NamedTuple):
    name: str
    base: Weights
    classes: Sequence[str]
    recipe: Recipe
    max_tokens: int
    device: Device


def finetune(job: Job, train: Examples, validation: Examples, folder: Path, progress: Progress) -> dict[str, Any]:
    """Save the best epoch in `folder` as an ordinary Hugging Face model, and return the history."""
    recipe = job.recipe
    with torch.random.fork_rng():
        torch.manual_seed(recipe.seed)  # Before the new head is drawn.
        encoder = _with_new_head(job)
        (tokens, cut), (held_out, _) = encoder.tokenize(train.texts), encoder.tokenize(validation.texts)
        labels, held_out_labels = torch.tensor(train.labels), torch.tensor(validation.labels)
        weights = _class_weights(labels, len(job.classes), recipe)
        optimiser, schedule = _optimiser(
            encoder.model, recipe, recipe.epochs * math.ceil(len(tokens) / recipe.batch_size)
        )
        shuffler = torch.Generator().manual_seed(recipe.seed)
        losses: list[float] = []
        for epoch in range(1, recipe.epochs + 1):
            progress.start(f"{job.name}: training, epoch {epoch} of {recipe.epochs}", len(tokens))
            encoder.model.train()
            for batch in torch.randperm(len(tokens), generator=shuffler).split(recipe.batch_size):
                _accumulate(encoder, [tokens[at] for at in batch], labels[batch], weights)
                torch.nn.utils.clip_grad_norm_(encoder.model.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
                progress.advance(len(batch))
            encoder.model.eval()
            losses.append(float(cross_entropy(encoder.logits(held_out), held_out_labels, weights)))
            if not math.isfinite(losses[-1]):
                raise InputError.under("train", "learning_rate", message="training diverged. Lower the learning rate.")
            progress.note(f"{job.name}: epoch {epoch}, validation loss {losses[-1]:.4f}")
            best = losses.index(min(losses)) + 1
            if best == epoch:
                encoder.model.save_pretrained(folder)
            elif epoch - best >= recipe.patience:
                break
    encoder.tokenizer.save_pretrained(folder)
    return {"epoch": best, "validation_losses": losses, "training_items": len(tokens), "training_items_cut": sum(cut)}


def _with_new_head(job: Job) -> Encoder:
    names = dict(enumerate(job.classes))
    options: dict[str, Any] = {"id2label": names, "label2id": {name: at for at, name in names.items()}}
    if job.recipe.attention_dropout is not None:
        keys = {"attention_probs_dropout_prob", "attention_dropout"} & set(job.base.config)
        if not keys:
            raise InputError.under("train", "attention_dropout", message="this model has no such setting. Remove it.")
        options |= dict.fromkeys(keys, job.recipe.attention_dropout)
    options |= {"problem_type": "single_label_classification", "ignore_mismatched_sizes": True}
    encoder = Encoder("AutoModelForSequenceClassification", job.base.folder, job.device, job.max_tokens, **options)
    # A checkpoint's own head may have the right size and still mean other classes.
    output = [module for module in encoder.model.modules() if isinstance(module, torch.nn.Linear)][-1]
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


def _accumulate(encoder: Encoder, tokens: list[Tokens], labels: torch.Tensor, weights: torch.Tensor) -> None:
    """One batch's gradient, summed over pieces of similar length: little padding, and the batch is still random."""
    for chosen, inputs in encoder.batches(tokens):
        with encoder.precision():
            logits = encoder.model(**inputs).logits.float()
        loss = cross_entropy(logits, labels[chosen].to(logits.device), weights.to(logits.device), reduction="sum")
        (loss / len(tokens)).backward()
