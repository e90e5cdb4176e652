"""A Hugging Face chat model in this process, as a transport."""

from __future__ import annotations

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from harness.core.cache import Cache
from harness.core.errors import InputError, require
from harness.models.device import pick_device
from harness.models.messages import Json, Request
from harness.models.prices import FREE, Price
from harness.models.weights import find_weights

if TYPE_CHECKING:
    from harness.models.causal import CausalModel


class LocalTransport:
    destination: str | None = None
    price: Price | None = FREE

    def __init__(self, model: str | Path, revision: str | None, cache: Cache) -> None:
        require("torch", "torch", "transformers", "llguidance")
        self._weights, self._device = find_weights(model, revision, cache), pick_device()
        settings = self._weights.folder / "tokenizer_config.json"
        in_settings = settings.is_file() and b'"chat_template"' in settings.read_bytes()
        if not in_settings and not (self._weights.folder / "chat_template.jinja").is_file():
            raise InputError(f"'{model}' has no chat template. Use a chat model, such as its -Instruct version.")
        self.identity: Json = {"revision": self._weights.revision, "precision": self._device.precision}
        self._models: dict[str, CausalModel] = {}
        self._loading = threading.Lock()  # transformers changes global state while it loads.
        self._threads = ThreadPoolExecutor(self._device.copies)
        self._free: asyncio.Queue[str] = asyncio.Queue()
        for place in self._device.places:
            self._free.put_nowait(place)

    async def send(self, request: Request, key: str) -> Json:
        place = await self._free.get()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._complete, place, request, key)
        finally:
            self._free.put_nowait(place)

    def _complete(self, place: str, request: Request, key: str) -> Json:
        from harness.models.causal import CausalModel
        from harness.models.decoding import complete

        with self._loading:
            if place not in self._models:
                self._models[place] = CausalModel(self._weights.folder, self._device, place)
            model = self._models[place]
        return complete(model, request, seed=int(key[:15], 16)) | {"model": self._weights.revision}

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._models = {}
