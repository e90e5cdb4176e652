"""A Hugging Face chat model in this process, as a transport."""

from __future__ import annotations

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.cache import Cache
from harness.core.errors import InputError, require
from harness.models.device import pick_device
from harness.models.messages import Json, Request
from harness.models.weights import find_weights

if TYPE_CHECKING:
    from harness.models.causal import CausalModel


class LocalTransport:
    destination: str | None = None

    def __init__(self, model: str | Path, revision: str | None, cache: Cache) -> None:
        require("torch", "torch", "transformers", "llguidance")
        self._weights, self._device = find_weights(model, revision, cache), pick_device()
        settings = self._weights.folder / "tokenizer_config.json"
        in_settings = settings.is_file() and b'"chat_template"' in settings.read_bytes()
        if not in_settings and not (self._weights.folder / "chat_template.jinja").is_file():
            raise InputError(f"'{model}' has no chat template. Use a chat model, such as its -Instruct version.")
        self.identity: Json = {"revision": self._weights.revision, "precision": self._device.precision}
        self._model: CausalModel | None = None
        self._turn = asyncio.Lock()

    async def send(self, request: Request, key: str) -> Json:
        from harness.models.causal import CausalModel
        from harness.models.decoding import complete

        async with self._turn:
            await asyncio.sleep(0)  # Lets the last answer be stored, and Ctrl-C take effect, between items.
            self._model = self._model or CausalModel(self._weights.folder, self._device)
            return complete(self._model, request, seed=int(key[:15], 16)) | {"model": self._weights.revision}

    async def close(self) -> None:
        self._model = None
