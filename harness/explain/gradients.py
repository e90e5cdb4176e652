"""Explanations from gradients with respect to the word embeddings: integrated gradients, and reranking."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from harness.explain.engine import GRADIENT, Engine, NotFiniteError
from harness.models.device import smaller
from harness.stats.answers import Floats

Baseline = Literal["pad", "mask"]
_FIRST_STEPS = 8
"""Gradients on the straight path from the masked text, which give reranking its first order."""
_OUTERMOST = 0.01
"""The share of the tokens that lies beyond the outermost cut, at each end of the order."""
_SOFTNESS = 0.9
"""How gradually tokens fade out around a cut, on the logit scale of their rank."""
_FAR = 0.02
"""The weight of a gradient for a token far from the cut, where one at the cut has 1."""
_GOLDEN = (5**0.5 - 1) / 2


def endpoints(engine: Engine, baseline: Baseline) -> tuple[Tensor, Tensor]:
    """The text's word embeddings, and those of a blank text of its length with the same special tokens."""
    encoder = engine.subject.load()
    ids = torch.tensor([engine.tokenized.ids], device=encoder.device.name)
    blank = ids.clone()
    blank[0, engine.tokenized.places] = getattr(encoder.tokenizer, f"{baseline}_token_id")
    with torch.no_grad():
        embed = encoder.model.get_input_embeddings()
        return embed(ids), embed(blank)


def log_odds(engine: Engine, embeddings: Tensor) -> Tensor:
    """Of the text with these rows in place of its word embeddings.

    The model still gets the ids, which some need: Longformer finds its global attention by them, and pads them.
    """
    encoder, (rows, width, _) = engine.subject.load(), embeddings.shape
    ids = torch.tensor([engine.tokenized.ids] * rows, device=embeddings.device)
    swap = encoder.model.get_input_embeddings().register_forward_hook(
        lambda _table, _ids, own: torch.cat([embeddings, own[:, width:].detach()], dim=1)
    )
    with swap, encoder.precision(engine.subject.exact):
        logits = encoder.forward({"input_ids": ids, "attention_mask": torch.ones_like(ids)}).float()
    logits = logits if logits.shape[1] > 1 else torch.cat([torch.zeros_like(logits), logits], dim=1)
    inside = torch.tensor(engine.in_class, device=logits.device)
    odds: Tensor = logits[:, inside].logsumexp(dim=1) - logits[:, ~inside].logsumexp(dim=1)
    return odds


def integrated_gradients(engine: Engine, steps: int, baseline: Baseline) -> tuple[Floats, float]:
    """Each token's attribution, and the change in log odds from the baseline that they should sum to."""
    from captum.attr import IntegratedGradients

    text, blank = endpoints(engine, baseline)
    method = IntegratedGradients(lambda embeddings: log_odds(engine, embeddings))
    values = _within_memory(
        engine,
        lambda rows: method.attribute(text, blank, n_steps=steps, method="gausslegendre", internal_batch_size=rows),
    )
    with torch.no_grad():
        whole, nothing = log_odds(engine, torch.cat([text, blank])).tolist()
    engine.gradients += steps + 1  # The two ends cost as much as one more.
    return values[0, engine.tokenized.places].detach().cpu().double().sum(dim=-1).numpy(), whole - nothing


def reranking(engine: Engine, calls: int) -> Floats:
    """Rank the tokens, mask those on one side of a cut in that order, and rank them again in the text that is left.

    One ranking of the whole text misses evidence that stronger evidence hides: a second "randomised" counts for little
    until the first is gone. So each round cuts the order at a new place, and takes one gradient with only the tokens
    above the cut and one with only those below it. The cut is soft, because the gradient at a half-masked token says
    most about the effect of masking it.

    Returns each token's mean effect on the log odds. The mean is weighted towards the cuts that fell near the token,
    and towards later rounds, whose order is better.
    """
    (text, blank), places = endpoints(engine, "mask"), engine.tokenized.places

    def effects(present: Floats) -> Floats:
        shares = torch.ones_like(text[..., :1])
        shares[0, places, 0] = torch.tensor(present).to(shares)
        shares.requires_grad_()
        found = _within_memory(
            engine, lambda _: torch.autograd.grad(log_odds(engine, blank + shares * (text - blank)), shares)[0]
        )
        if not found.isfinite().all():
            raise NotFiniteError
        engine.gradients += 1
        return found[0, places, 0].cpu().double().numpy()

    steps = calls // GRADIENT
    first = min(_FIRST_STEPS, steps)
    sums = np.sum([effects(np.full(engine.size, (at + 0.5) / first)) for at in range(first)], axis=0)
    weights = np.full(engine.size, float(first))
    for step in range(steps - first):
        rounds, keep_top = divmod(step, 2)
        # Steps of the golden ratio spread the cuts evenly. On the logit scale, most fall near the ends of the order.
        cut = logit(_OUTERMOST) * (1 - 2 * ((0.5 + _GOLDEN * rounds) % 1))
        ranks = np.argsort(np.argsort(-sums / weights, kind="stable"))
        top = expit((cut - logit((ranks + 0.5) / engine.size)) / _SOFTNESS)
        weight = (4 * top * (1 - top) + _FAR) * np.sqrt(rounds + 1)
        sums += weight * effects(top if keep_top else 1 - top)
        weights += weight
    return np.asarray(sums / weights)


def _within_memory(engine: Engine, work: Callable[[int], Tensor]) -> Tensor:
    """`work` is given the rows of a batch: half of the usual, because gradients keep every activation, or fewer."""
    encoder, tokens = engine.subject.load(), 2 * len(engine.tokenized.ids)
    while True:
        rows = max(1, encoder.batch_tokens // tokens)
        try:
            return work(rows)
        except RuntimeError as error:
            encoder.batch_tokens = smaller(rows, error) * tokens
