"""bert-score's matching of tokens, with each distinct text embedded once however many systems and repeats give it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from bert_score.utils import bert_encode, greedy_cos_idf, model2layers, sent_encode

from harness.models.device import Device
from harness.models.encoder.inference import Encoder

_KEPT = 2**27  # Numbers in the vectors that stay in memory: 512 MB.


class _Embedded(NamedTuple):
    vectors: torch.Tensor
    weights: torch.Tensor
    cut: bool
    illegible: bool
    """It is in a script that the tokenizer lacks."""


class Matcher:
    def __init__(self, folder: Path, name: str, layer: int | None, max_tokens: int, device: Device) -> None:
        name = name.partition("@")[0]
        layer = layer or model2layers.get(name) or model2layers.get(name.rpartition("/")[2])
        # The library's own loader would follow a checkpoint's wishes for code and kernels.
        depth = {"num_hidden_layers": layer} if layer else {}
        self._encoder = Encoder("AutoModel", folder, device, max_tokens, **depth)
        model = self._encoder.model
        self._model = model.encoder if model.config.is_encoder_decoder else model
        self._embedded: dict[str, _Embedded] = {}

    def f1(self, pairs: Sequence[Sequence[str]]) -> Iterator[tuple[float, bool]]:
        """For each reference and candidate, the score and whether either was truncated."""
        texts = dict.fromkeys(text for pair in pairs for text in pair)
        known = {text: self._embedded.pop(text) for text in texts if text in self._embedded}
        self._forget()
        self._embedded |= known
        self._embed([text for text in texts if text not in self._embedded])
        for reference, candidate in pairs:
            sides = self._embedded[reference], self._embedded[candidate]
            # Every unknown character is one and the same token, so any two such texts would match.
            unknown = all(side.illegible for side in sides) and reference != candidate
            empty = not all(side.weights.any() for side in sides)
            yield 0.0 if unknown or empty else _match(sides), any(side.cut for side in sides)

    def _forget(self) -> None:
        """Those that were used longest ago go first."""
        size = sum(one.vectors.numel() for one in self._embedded.values())
        while size > _KEPT:
            size -= self._embedded.pop(next(iter(self._embedded))).vectors.numel()

    def _tokens(self, text: str, limit: int) -> list[int]:
        tokenizer = self._encoder.tokenizer
        tokenizer.model_max_length = limit  # The library cuts here, and overflows where no limit is declared.
        return list(sent_encode(tokenizer, text))

    def _embed(self, texts: list[str]) -> None:
        encoder, tokenizer, limit = self._encoder, self._encoder.tokenizer, self._encoder.max_tokens
        longer = [self._tokens(text, limit + 1) for text in texts]
        tokens = [ids if len(ids) <= limit else self._tokens(t, limit) for t, ids in zip(texts, longer, strict=True)]
        framing, unknown = {tokenizer.cls_token_id, tokenizer.sep_token_id}, tokenizer.unk_token_id
        for chosen, inputs in encoder.batches([ids or [tokenizer.pad_token_id] for ids in tokens]):
            vectors = bert_encode(self._model, inputs["input_ids"], inputs["attention_mask"]).cpu()
            for at, rows in zip(chosen, vectors, strict=True):
                weights = [float(token not in framing) for token in tokens[at]]
                illegible = not texts[at].isascii() and 2 * tokens[at].count(unknown) > sum(weights)
                self._embedded[texts[at]] = _Embedded(
                    rows[: len(weights)].clone(), torch.tensor(weights), len(longer[at]) > limit, illegible
                )


def _match(sides: Sequence[_Embedded]) -> float:
    """One pair at a time, since the library lets padding stand in for a token's best match where that is negative."""
    # Copies, because the library scales its arguments in place.
    parts = ((side.vectors.clone(), torch.ones(len(side.weights)), side.weights.clone()) for side in sides)
    _, _, f1 = greedy_cos_idf(*(tensor[None] for part in parts for tensor in part))
    return min(1.0, max(0.0, float(f1)))
