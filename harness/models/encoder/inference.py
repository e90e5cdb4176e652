"""Runs an encoder on texts, in batches of similar length."""

import copy
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import torch

from harness.core.errors import InputError
from harness.models.device import Device, smaller
from harness.models.encoder.packed import Inputs, Packed, covers
from harness.models.kernels import prepare_linear_layers
from harness.models.loading import load_pretrained, moved

Tokens = list[int]
_AT_ONCE = 512
OVERLAP = 8
"""Neighbouring windows share one part in this many, so that a sentence at the edge of one is whole in the next."""


class TextWindow(NamedTuple):
    """As much of a text as the model reads at once."""

    tokens: Tokens
    span: tuple[int, int] | None = None
    """Where it starts and ends, in characters, if the text has other windows too."""


class Stock:
    """The model's own forward pass, for architectures that `Packed` does not cover."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def logits(self, inputs: Inputs) -> torch.Tensor:
        logits: torch.Tensor = self._model(**inputs).logits
        return logits

    def summed_states(self, inputs: Inputs) -> torch.Tensor:
        states: torch.Tensor = self._model(**inputs).last_hidden_state
        return (states * inputs["attention_mask"][..., None]).sum(dim=1)


Forward = Callable[[Packed | Stock, Inputs], torch.Tensor]


def output_layer(classifier: Any) -> torch.nn.Linear:
    return [module for module in classifier.modules() if isinstance(module, torch.nn.Linear)][-1]


def _again_in_fp32(layer: Any, inputs: tuple[torch.Tensor], _: torch.Tensor) -> torch.Tensor:
    """bf16 has too few digits for logits: the scores of confident answers would tie."""
    with torch.autocast(inputs[0].device.type, enabled=False):
        return torch.nn.functional.linear(inputs[0].float(), layer.weight, layer.bias)


class Encoder:
    def __init__(self, auto_class: str, folder: Path, device: Device, max_tokens: int, **options: Any) -> None:
        self.tokenizer, model, self.missing = load_pretrained(auto_class, folder, dtype=torch.float32, **options)
        if auto_class == "AutoModelForSequenceClassification":
            output_layer(model).register_forward_hook(_again_in_fp32)
        prepare_linear_layers(model)
        self.model, self.device = moved(model, device.name), device
        self.batch_tokens = device.batch_tokens
        """Halved whenever memory runs out."""
        self._pass: Any = Packed if covers(model) else Stock
        self._copies = {device.places[0]: self.model}
        positions = getattr(model.config, "max_position_embeddings", None) or max_tokens
        # RoBERTa and its relatives start counting positions after the padding index.
        table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
        reserved = 0 if getattr(table, "padding_idx", None) is None else getattr(table, "padding_idx", 0) + 1
        self.max_tokens: int = min(max_tokens, self.tokenizer.model_max_length, positions - reserved)
        if self.tokenizer.pad_token_id is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
            self.model.config.pad_token_id = self.tokenizer.pad_token_id

    def tokenize(self, texts: Sequence[str]) -> tuple[list[Tokens], list[bool]]:
        """Each text's tokens, and whether it was truncated. "[SEP]" in a document stays text."""

        def encode(batch: Sequence[str], limit: int) -> list[Tokens]:
            how = {"truncation": True, "max_length": limit, "split_special_tokens": True}
            # A few at a time, because the tokenizer also holds all that it cuts off.
            parts = (list(batch[start : start + _AT_ONCE]) for start in range(0, len(batch), _AT_ONCE))
            return [ids for part in parts for ids in self.tokenizer(part, **how)["input_ids"]]

        # One token more than fits shows which texts are too long.
        tokens = encode(texts, self.max_tokens + 1)
        cut = [len(ids) > self.max_tokens for ids in tokens]
        if long := [at for at, is_cut in enumerate(cut) if is_cut]:
            for at, ids in zip(long, encode([texts[at] for at in long], self.max_tokens), strict=True):
                tokens[at] = ids
        return tokens, cut

    def read(self, texts: Sequence[str], whole: bool) -> tuple[list[list[TextWindow]], list[bool]]:
        """Each text's windows, and whether it is longer than one. Without `whole`, only its first window."""
        if not (whole and self.tokenizer.is_fast):
            tokens, cut = self.tokenize(texts)
            if whole and any(cut):
                raise _no_windows()
            return [[TextWindow(ids)] for ids in tokens], cut
        found = []
        for text in texts:
            read = self.tokenizer(text, truncation=True, return_offsets_mapping=True, **self.overflow(self.max_tokens))
            spans = [[pair for pair in offsets if pair[1]] for offsets in read["offset_mapping"]]
            places = [(own[0][0], own[-1][1]) if own and len(spans) > 1 else None for own in spans]
            found.append(list(map(TextWindow, read["input_ids"], places)))
        return found, [len(own) > 1 for own in found]

    def overflow(self, room: int) -> dict[str, Any]:
        """Has the tokenizer give every window of a text that may take up `room` tokens."""
        how = {"return_overflowing_tokens": True, "stride": room // OVERLAP, "split_special_tokens": True}
        return how | {"max_length": self.max_tokens}

    def batches(
        self, tokens: Sequence[Tokens], most: int | None = None, segments: Sequence[Tokens] = ()
    ) -> Iterator[tuple[list[int], Inputs]]:
        """Positions in `tokens`, longest first, with the model's inputs. `segments` tell a pair's two texts apart."""
        order = sorted(range(len(tokens)), key=lambda at: -len(tokens[at]))
        start = 0
        while start < len(order):
            width = max(1, len(tokens[order[start]]))
            chosen = order[start : start + min(most or len(order), max(1, self.batch_tokens // width))]
            start += len(chosen)
            inputs = {
                "input_ids": self._padded([tokens[at] for at in chosen], width, self.tokenizer.pad_token_id),
                "attention_mask": self._padded([[1] * len(tokens[at]) for at in chosen], width, 0),
            }
            if segments:
                inputs["token_type_ids"] = self._padded([segments[at] for at in chosen], width, 0)
            yield chosen, inputs

    def _padded(self, rows: list[Tokens], width: int, padding: int) -> torch.Tensor:
        return torch.tensor([row + [padding] * (width - len(row)) for row in rows], device=self.device.name)

    def precision(self, exact: bool = False) -> AbstractContextManager[Any]:
        exact = exact or self.model.config.model_type == "deberta"  # The first DeBERTa's mask overflows in bf16.
        return torch.autocast(self.device.name, torch.bfloat16, enabled=self.device.precision == "bf16" and not exact)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        """A classifier's logits for one batch, with gradients."""
        logits: torch.Tensor = self._pass(self.model).logits(inputs)
        return logits

    def logits(
        self, tokens: Sequence[Tokens], most: int | None = None, exact: bool = False, segments: Sequence[Tokens] = ()
    ) -> torch.Tensor:
        """A classifier's logits. `exact` computes them in fp32 whatever the device's precision."""
        return self._map(self._pass.logits, tokens, most, exact, segments)

    def embeddings(self, texts: Sequence[Sequence[TextWindow]]) -> torch.Tensor:
        """The mean of the last hidden states in all of each text's windows, at unit length."""
        tokens = [window.tokens for windows in texts for window in windows]
        summed = self._map(self._pass.summed_states, tokens)
        by_text = [own.sum(dim=0) for own in summed.split(list(map(len, texts)))]
        return torch.nn.functional.normalize(torch.stack(by_text), dim=-1)

    def window_logits(
        self, texts: Sequence[Sequence[TextWindow]], most: int | None = None, exact: bool = False
    ) -> Sequence[torch.Tensor]:
        """For each text, a row for each of its windows."""
        tokens = [window.tokens for windows in texts for window in windows]
        return torch.split(self.logits(tokens, most, exact), list(map(len, texts)))

    def shrink(self, inputs: Inputs, error: RuntimeError) -> None:
        """After these inputs ran out of memory, make batches half their size. Any other error is raised again."""
        rows, width = inputs["input_ids"].shape
        self.batch_tokens = min(self.batch_tokens, smaller(rows, error) * width)

    def _map(
        self,
        forward: Forward,
        tokens: Sequence[Tokens],
        most: int | None = None,
        exact: bool = False,
        segments: Sequence[Tokens] = (),
    ) -> torch.Tensor:
        rows: dict[int, torch.Tensor] = {}

        def work(place: str, share: list[int]) -> None:
            model = self._pass(self._copies[place])
            while share := [at for at in share if at not in rows]:
                batches = self.batches([tokens[at] for at in share], most, segments and [segments[at] for at in share])
                with torch.no_grad(), self.precision(exact):
                    for chosen, inputs in batches:
                        try:
                            found = forward(model, {k: v.to(place) for k, v in inputs.items()})
                        except RuntimeError as error:
                            self.shrink(inputs, error)
                            break
                        rows.update(zip((share[at] for at in chosen), found.float().cpu(), strict=True))

        places, everything = self.device.places, list(range(len(tokens)))
        if len(places) == 1:
            work(places[0], everything)
        else:
            for place in set(places) - set(self._copies):
                self._copies[place] = moved(copy.deepcopy(self.model), place)
            everything.sort(key=lambda at: len(tokens[at]))  # Dealt out by length, so that the shares are even.
            with ThreadPoolExecutor(len(places)) as pool:
                list(pool.map(work, places, (everything[at :: len(places)] for at in range(len(places)))))
        return torch.stack([rows[at] for at in range(len(tokens))])


def room_beside(encoder: Encoder, second: str) -> int:
    """The tokens that are left for the first text of a pair."""
    taken = encoder.tokenizer(second, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    return int(encoder.max_tokens - len(taken) - encoder.tokenizer.num_special_tokens_to_add(pair=True))


def _no_windows() -> InputError:
    message = (
        "a text is too long, and this model's tokenizer cannot split it. Use `passages`, or write `too_long: cut`."
    )
    return InputError.under("model", message=message)


def pair_probabilities(
    encoder: Encoder, firsts: Sequence[str], second: str, whole: bool = False
) -> tuple[list[list[float]], list[bool]]:
    """Each pair's class probabilities, and whether its first text is too long. The second is never truncated.

    A long text is truncated; or with `whole`, each class gets the highest probability that any window gives it.
    """
    tokenizer, room = encoder.tokenizer, room_beside(encoder, second)
    alone = tokenizer(
        list(firsts), add_special_tokens=False, truncation=True, max_length=room + 1, split_special_tokens=True
    )
    long = [len(ids) > room for ids in alone["input_ids"]]
    how = {"max_length": encoder.max_tokens, "split_special_tokens": True}
    if whole and any(long):
        if not tokenizer.is_fast:
            raise _no_windows()
        how = encoder.overflow(room)
    pairs = tokenizer(list(firsts), [second] * len(firsts), truncation="only_first", **how)
    texts, highest = pairs.get("overflow_to_sample_mapping", range(len(firsts))), dict[int, torch.Tensor]()
    found = encoder.logits(pairs["input_ids"], segments=pairs.get("token_type_ids", ())).softmax(dim=-1)
    for text, row in zip(texts, found, strict=True):
        highest[text] = row.maximum(highest.get(text, row))
    return [highest[at].tolist() for at in range(len(firsts))], long
