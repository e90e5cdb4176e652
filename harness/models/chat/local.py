"""A Hugging Face chat model in this process, as a transport."""

from __future__ import annotations

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, cast

from harness.core.errors import InputError, require
from harness.models.chat.messages import Json, Request
from harness.models.chat.prices import FREE, Price
from harness.models.device import Precision
from harness.models.runtime import Runtime
from harness.models.weights import find_weights

if TYPE_CHECKING:
    from harness.models.chat.decoding import CausalModel, Draft


@dataclass
class _Lane:
    """One device, with its copy of the model and the replies that it is writing."""

    place: str
    requests: int = 0
    model: asyncio.Future[CausalModel] | None = None
    drafts: list[Draft] = field(default_factory=list)
    step: asyncio.Future[None] | None = None


class LocalTransport:
    destination: str | None = None
    price: Price | None = FREE

    def __init__(
        self, model: str | Path, revision: str | None, runtime: Runtime, precision: Precision = "auto"
    ) -> None:
        require("torch", "torch", "transformers", "llguidance")
        self._weights = find_weights(model, revision, runtime.cache, runtime.offline)
        if precision == "auto" and runtime.device().name != "cpu":
            precision = "bf16"  # Even where it is emulated, since few chat models fit on such a GPU in fp32.
        self._device = runtime.device(precision)
        settings = self._weights.folder / "tokenizer_config.json"
        in_settings = settings.is_file() and b'"chat_template"' in settings.read_bytes()
        if not in_settings and not (self._weights.folder / "chat_template.jinja").is_file():
            raise InputError(f"'{model}' has no chat template. Use a chat model, such as its -Instruct version.")
        self.identity: Json = {"revision": self._weights.revision, "precision": self._device.precision}
        if self._device.precision == "bf16":
            self.identity["logits"] = "fp32"  # Replies stored without this have logits that were rounded to bf16.
        self._lanes = [_Lane(place) for place in self._device.places]
        self._loading = threading.Lock()  # transformers changes global state while it loads.
        self._threads = ThreadPoolExecutor(self._device.copies)

    @classmethod
    def at(cls, address: str, runtime: Runtime) -> LocalTransport:
        """`address` is an absolute folder or NAME[@REVISION], and may end in #fp32 or #bf16."""
        model = re.sub(r"#(fp32|bf16)$", "", address)
        precision = cast(Precision, address[len(model) + 1 :] or "auto")
        if Path(model).is_absolute():
            return cls(Path(model), None, runtime, precision)
        name, _, revision = model.partition("@")
        return cls(name, revision or None, runtime, precision)

    async def send(self, request: Request, key: str) -> Json:
        lane = min(self._lanes, key=lambda lane: lane.requests)
        lane.requests += 1
        try:
            return await self._write(lane, request, seed=int(key[:15], 16)) | {"model": self._weights.revision}
        finally:
            lane.requests -= 1

    async def _write(self, lane: _Lane, request: Request, seed: int) -> Json:
        from harness.models.chat.decoding import Draft, advance

        loop = asyncio.get_running_loop()
        lane.model = lane.model or loop.run_in_executor(self._threads, self._load, lane.place)
        model = await asyncio.shield(lane.model)
        lane.drafts.append(draft := Draft(model, request, seed))
        try:
            # Whichever request wakes first starts the next pass for all, so requests join and leave between passes.
            while draft.outcome is None:
                if lane.step is None or lane.step.done():
                    unfinished = [other for other in lane.drafts if other.outcome is None]
                    lane.step = loop.run_in_executor(self._threads, advance, model, unfinished)
                await asyncio.shield(lane.step)
        finally:
            lane.drafts.remove(draft)
        return draft.result()

    def _load(self, place: str) -> CausalModel:
        from harness.models.chat.decoding import CausalModel

        with self._loading:
            return CausalModel(self._weights.folder, self._device, place)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._lanes = [_Lane(lane.place) for lane in self._lanes]
