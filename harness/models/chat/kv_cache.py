"""Two key-value caches for a causal model. Both compute only new tokens, so a fixed instruction is read once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from harness.models.device import smaller
from harness.models.kernels import PreparedLinear, attention_by_head, outruns_fused_attention, prepare_linear_layers

FAMILIES = {"granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"}
"""Architectures in which tokens meet only in plain attention, so that several sequences can lie end to end."""
_LEAST = 16  # Tokens: the smallest pass, and the shortest prefix that is worth waiting for.
_QUERIES = 384  # That attend at once on a CPU. Their scores then stay in its cache, and few of them are masked.
_SPARE = 128  # Tokens by which a row's memory grows.
_CAPACITY = 2**30  # Bytes for keys and values, where the device does not say what is free.


@dataclass(eq=False)
class Row:
    """A sequence that waits for the logits of its next token."""

    tokens: list[int]
    logits: Tensor | None = None
    seen: list[int] = field(default_factory=list)
    layers: dict[int, Tensor] = field(default_factory=dict)
    """By layer, the keys and values of `seen`. Rows share them, so they are only ever appended to."""

    def start_from(self, other: "Row") -> None:
        # The slices have no room to spare, so the first write makes a copy.
        count = _reusable(other.seen, self.tokens)
        self.seen, self.layers = other.seen[:count], {at: kept[:, :, :count] for at, kept in other.layers.items()}

    def extend(self, layer: int, new: Tensor) -> Tensor:
        start, kept = len(self.seen), self.layers.get(layer, new[:, :, :0])
        end = start + new.shape[2]
        if kept.shape[2] < end:
            grown = new.new_empty(*new.shape[:2], len(self.tokens) + _SPARE, new.shape[3])
            grown[:, :, :start] = kept[:, :, :start]
            kept = self.layers[layer] = grown
        kept[:, :, start:end] = new
        return kept[:, :, :end]


def _reusable(seen: list[int], tokens: list[int]) -> int:
    """How many tokens they start with in common, leaving one whose logits can be computed."""
    most = min(len(seen), len(tokens) - 1)
    if seen[:most] == tokens[:most]:
        return most
    return next(at for at in range(most) if seen[at] != tokens[at])


def kv_cache_for(model: Any, chunk: int) -> "BatchedCache | StockCache":
    """`chunk` is the most tokens in a pass, which bounds the memory that a long document takes."""
    from transformers import DynamicCache

    # The other kinds of rotation depend on the longest sequence in the pass.
    rotation = (getattr(model.config, "rope_parameters", None) or {}).get("rope_type")
    plain = model.config.model_type in FAMILIES and rotation in ("default", "linear", "llama3", "yarn")
    return (BatchedCache if plain and _keeps_every_token(DynamicCache(config=model.config)) else StockCache)(
        model, chunk
    )


def _keeps_every_token(past: Any) -> bool:
    """Sliding-window and recurrent layers do not, and so cannot be wound back."""
    from transformers.cache_utils import DynamicLayer

    return all(type(layer) is DynamicLayer for layer in past.layers)


class StockCache:
    """The stock pass with the stock cache, for any architecture."""

    def __init__(self, model: Any, chunk: int) -> None:
        self._model, self._chunk = model, chunk
        self._seen: list[int] = []
        self._past: Any = None

    def read(self, rows: Sequence[Row]) -> None:
        """Give the first row its logits, unless memory runs out."""
        try:
            rows[0].logits = self._next_logits(rows[0].tokens)
        except RuntimeError as error:
            self._chunk = smaller(min(self._chunk, len(rows[0].tokens)), error, _LEAST)

    def _next_logits(self, tokens: list[int]) -> Tensor:
        shared = _reusable(self._seen, tokens)
        past, stale = self._past, len(self._seen) - shared
        self._seen, self._past = [], None  # A failure below must not leave a cache that no longer matches.
        if stale and not (shared and _keeps_every_token(past)):
            past, shared = None, 0
        elif stale:
            past.crop(-stale)
        for start in range(shared, len(tokens), self._chunk):
            ids = torch.tensor([tokens[start : start + self._chunk]], device=self._model.device)
            output = self._model(input_ids=ids, cache=past, use_cache=True, logits_to_keep=1)
            past = output.cache
        self._seen, self._past = list(tokens), past
        logits: Tensor = output.logits[0, -1].float().cpu()
        return logits


class Piece(NamedTuple):
    """A row's share of a pass."""

    row: Row
    ids: list[int]


Masks = Callable[[int, int, torch.dtype], Tensor]
"""Gives what hides later keys from so many tokens, the last of so many keys."""


class BatchedCache:
    """Every row's new tokens in one pass, end to end. Writing a token costs little more than fetching the weights from
    memory, and the rows share that cost."""

    def __init__(self, model: Any, chunk: int) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register("harness_rows", _attend)
        model.set_attn_implementation("harness_rows")
        # The layers' outputs are then summed in fp32, which halves the error of bf16 at no cost in time.
        model.get_input_embeddings().register_forward_hook(lambda _table, _ids, embedded: embedded.float())
        prepare_linear_layers(model)
        for module in model.modules():
            if isinstance(module, PreparedLinear):
                module.discard_original()
        self._model, self._chunk, self._last = model, chunk, Row([])
        config = model.config
        self._group: int = config.num_attention_heads // config.num_key_value_heads
        free = torch.cuda.mem_get_info(model.device)[0] // 2 if model.device.type == "cuda" else _CAPACITY
        width = config.num_key_value_heads * model.base_model.layers[0].self_attn.head_dim
        self._capacity: int = free // (2 * config.num_hidden_layers * width * model.dtype.itemsize)
        """Tokens in all of the rows that are under way."""

    def read(self, rows: Sequence[Row]) -> None:
        """Make one pass. The rows that it brings to their end get their logits."""
        pieces = self._plan(rows)
        try:
            self._pass(pieces)
        except RuntimeError as error:
            started = [row for row in rows if row.seen or row in (piece.row for piece in pieces)]
            if len(started) == 1:
                self._chunk = smaller(len(pieces[0].ids), error, _LEAST)
            else:
                self._capacity = smaller(sum(len(row.tokens) for row in started), error)
            for row in rows:
                if row is not started[0]:
                    row.seen, row.layers = [], {}

    def _plan(self, rows: Sequence[Row]) -> list[Piece]:
        pieces: list[Piece] = []
        started, left = [row for row in rows if row.seen], self._chunk
        for row in rows:
            if not left:
                break
            if not row.seen:
                if started and sum(len(other.tokens) for other in [*started, row]) > self._capacity:
                    continue
                source = max([self._last, *started], key=lambda other: _reusable(other.seen, row.tokens))
                ready = _reusable(source.seen, row.tokens)
                if any(_reusable(piece.row.tokens, row.tokens) >= ready + _LEAST for piece in pieces):
                    continue  # This pass computes a prefix that it can then use.
                row.start_from(source)
                started.append(row)
            elif _reusable(row.seen, row.tokens) < len(row.seen):
                row.start_from(row)
            ids = row.tokens[len(row.seen) :][:left]
            pieces.append(Piece(row, ids))
            left -= len(ids)
        return pieces

    def _pass(self, pieces: list[Piece]) -> None:
        ids: list[int] = []
        positions: list[int] = []
        ends = []
        for row, new in pieces:
            ids += new
            positions += range(len(row.seen), len(row.seen) + len(new))
            ends.append(len(ids) - 1)
        device = self._model.device
        with torch.autocast(device.type, torch.bfloat16, enabled=self._model.dtype == torch.bfloat16):
            logits = self._model(
                input_ids=torch.tensor([ids], device=device),
                position_ids=torch.tensor([positions], device=device),
                logits_to_keep=torch.tensor(ends, device=device),
                use_cache=False,
                pieces=pieces,
                masks=cache(self._mask),  # Every layer uses the same ones.
            ).logits[0]
        for (row, new), found in zip(pieces, logits.float().cpu(), strict=True):
            row.seen = row.seen + new
            if len(row.seen) == len(row.tokens):
                row.logits, self._last = found, row

    def _mask(self, tokens: int, keys: int, dtype: torch.dtype) -> Tensor:
        hidden = torch.full((tokens, keys), -torch.inf, dtype=dtype, device=self._model.device)
        return hidden.triu(keys - tokens + 1).repeat_interleave(self._group, dim=0)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _: Any,
    *,
    scaling: float,
    pieces: list[Piece],
    masks: Masks,
    **rest: Any,
) -> tuple[Tensor, None]:
    """In the form that transformers calls. Each row attends to its own keys and values."""
    sizes, attended = [len(piece.ids) for piece in pieces], list[Tensor]()
    both = torch.cat([key.to(value.dtype), value])  # Rotation leaves the keys in fp32.
    # Heads that share their keys ask as one head with more queries, which saves copying the keys for each.
    grouped = query[0].mul_(scaling).unflatten(0, (key.shape[1], -1)).transpose(1, 2)
    for piece, queries, new in zip(pieces, grouped.split(sizes, 1), both.split(sizes, 2), strict=True):
        keys, values = piece.row.extend(module.layer_idx, new)
        attended += _causal_attention(queries, keys, values, masks)
    return torch.cat([part.transpose(0, 1) for part in attended]).view(1, sum(sizes), query.shape[1], -1), None


def _causal_attention(query: Tensor, key: Tensor, value: Tensor, masks: Masks) -> Iterator[Tensor]:
    """For the last tokens of a sequence, in parts. Queries and parts are by key head, token, query head and feature."""
    _, new, group, _ = query.shape
    by_head = new >= _LEAST and outruns_fused_attention(value)
    end = key.shape[1] - new
    for part in query.split(max(1, _QUERIES // group) if by_head else new, dim=1):
        end += (count := part.shape[1])
        queries, keys, values = part.flatten(1, 2), key[:, :end], value[:, :end]
        if by_head:
            found = attention_by_head(queries, keys, values, masks(count, count, torch.float32))
        else:
            mask = masks(count, end, value.dtype) if count > 1 else None
            found = scaled_dot_product_attention(queries[None], keys[None], values[None], mask, scale=1)
        yield found.reshape(part.shape)
