"""Runs an encoder on pairs of texts, as natural language inference needs."""

from collections.abc import Sequence

import torch

from harness.models.encoder import Encoder


def room_beside(encoder: Encoder, second: str) -> int:
    """The tokens that are left for the first text of a pair."""
    taken = encoder.tokenizer(second, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    return int(encoder.max_tokens - len(taken) - encoder.tokenizer.num_special_tokens_to_add(pair=True))


def pair_probabilities(encoder: Encoder, firsts: Sequence[str], second: str) -> tuple[list[list[float]], list[bool]]:
    """Each pair's class probabilities, and whether its first text was cut to fit. The second is never cut."""
    tokenizer, room = encoder.tokenizer, room_beside(encoder, second)
    alone = tokenizer(
        list(firsts), add_special_tokens=False, truncation=True, max_length=room + 1, split_special_tokens=True
    )
    pairs = tokenizer(
        list(firsts),
        [second] * len(firsts),
        truncation="only_first",
        max_length=encoder.max_tokens,
        split_special_tokens=True,
    )
    rows: dict[int, list[float]] = {}
    with torch.no_grad(), encoder.precision():
        for chosen, inputs in encoder.batches(pairs["input_ids"]):
            if segments := pairs.get("token_type_ids"):  # BERT tells the two texts apart by these.
                width = inputs["input_ids"].shape[1]
                padded = [segments[at] + [0] * (width - len(segments[at])) for at in chosen]
                inputs["token_type_ids"] = torch.tensor(padded, device=encoder.device.name)
            rows.update(zip(chosen, encoder.forward(inputs).float().softmax(dim=-1).tolist(), strict=True))
    return [rows[at] for at in range(len(firsts))], [len(ids) > room for ids in alone["input_ids"]]
