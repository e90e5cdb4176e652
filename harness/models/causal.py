"""A causal language model that computes only what differs from the last sequence it saw."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from jinja2 import TemplateError

from harness.core.errors import InputError
from harness.models.device import Device, smaller
from harness.models.loading import load_pretrained, moved
from harness.models.messages import Message

_CHUNK = 2048  # Tokens read at once, which bounds the memory that a long document takes.


class CausalModel:
    def __init__(self, folder: Path, device: Device, place: str | None = None) -> None:
        dtype = torch.bfloat16 if device.precision == "bf16" else torch.float32
        self.tokenizer, model, _ = load_pretrained("AutoModelForCausalLM", folder, dtype=dtype)
        self._model = moved(model, place or device.name)
        self._chunk = _CHUNK
        config = model.config.get_text_config()
        self.window: int = getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        self._vocabulary: int = config.vocab_size
        self._seen: list[int] = []
        self._past: Any = None
        special = [str(token) for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def prompt(self, messages: list[Message]) -> list[int]:
        """A zero-width space breaks any control token in a document, so that it cannot end its own turn."""
        plain = [
            message | {"content": self._special.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", message["content"])}
            for message in messages
        ]
        try:
            options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
            return self.encode(self.tokenizer.apply_chat_template(plain, **options))
        except TemplateError as error:
            raise InputError.under("prompt", message=f"the model refuses these messages: {error}") from None

    @cached_property
    def grammar_tokenizer(self) -> Any:
        import llguidance.hf

        return llguidance.hf.from_tokenizer(self.tokenizer, n_vocab=max(self._vocabulary, len(self.tokenizer)))

    def next_logits(self, tokens: list[int]) -> torch.Tensor:
        """The logits for the token after these. A fixed instruction at the start is thus read once for a whole run."""
        while True:
            try:
                return self._next_logits(tokens)
            except RuntimeError as error:
                self._chunk = smaller(min(self._chunk, len(tokens)), error, least=16)

    def _next_logits(self, tokens: list[int]) -> torch.Tensor:
        from transformers.cache_utils import DynamicLayer

        differing = (at for at, (old, new) in enumerate(zip(self._seen, tokens, strict=False)) if old != new)
        shared = min(next(differing, len(self._seen)), len(tokens) - 1)
        past, stale = self._past, len(self._seen) - shared
        self._seen, self._past = [], None  # A failure below must not leave a cache that no longer matches.
        with torch.inference_mode():
            # Sliding-window and recurrent layers cannot be wound back.
            if stale and not (shared and all(type(layer) is DynamicLayer for layer in past.layers)):
                past, shared = None, 0
            elif stale:
                past.crop(-stale)
            for start in range(shared, len(tokens), self._chunk):
                ids = torch.tensor([tokens[start : start + self._chunk]], device=self._model.device)
                output = self._model(input_ids=ids, cache=past, use_cache=True, logits_to_keep=1)
                past = output.cache
        self._seen, self._past = list(tokens), past
        logits: torch.Tensor = output.logits[0, -1].float().cpu()
        return logits
