"""What an LLM explainer gets to see of the encoder. Each answer is cached whole, so a replay loads no model."""

import asyncio
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from harness.core.progress import Progress
from harness.data.splitting import lot
from harness.explain.engine import Engine
from harness.systems.context import Context, NotCachedError
from harness.systems.explainers.indices import Mask

_AT_ONCE = 64  # Masks computed between chances to stop.


@dataclass
class Probe:
    identity: object | None
    """Of the encoder, the text and the class. None in a rehearsal that does not have the encoder yet."""
    make_engine: Callable[[], Engine]
    stand_in: list[str]
    """About as many tokens as the encoder would read, for a rehearsal."""
    context: Context
    turn: asyncio.Lock
    """Shared by all conversations, which have one encoder."""
    guessed: bool = False
    """Whether a rehearsal has made anything up."""

    @cached_property
    def _engine(self) -> Engine:
        return self.make_engine()

    async def tokens(self) -> list[str]:
        return await self._remembered("tokens", lambda: self._engine.reading.tokens, self.stand_in)

    async def look(self, masks: Sequence[Mask]) -> list[str]:
        """The logits, that of the explained class first, and its probability, under each mask."""
        # Unlike another text's, so that the two conversations are not priced as one.
        made_up = _line([lot(self.stand_in, 0), -lot(self.stand_in, 1)], lot(self.stand_in, 2))
        lines: list[str] = []
        for start in range(0, len(masks), _AT_ONCE):
            some = masks[start : start + _AT_ONCE]
            lines += await self._remembered(json.dumps(some), partial(self._lines, some), [made_up] * len(some))
        return lines

    def _lines(self, masks: Sequence[Mask]) -> list[str]:
        engine = self._engine
        hidden, order = engine.masks(masks), np.argsort(~engine.in_class, kind="stable")
        return list(map(_line, engine.logits(hidden)[:, order].tolist(), engine.probabilities(hidden).tolist()))

    async def _remembered(self, question: str, compute: Callable[[], list[str]], otherwise: list[str]) -> list[str]:
        quiet = replace(self.context, progress=Progress(quiet=True))
        try:
            if self.identity is None:
                raise NotCachedError
            async with self.turn:  # In a thread, so that replies to other conversations do not time out meanwhile.
                found: list[Any] = await asyncio.to_thread(
                    quiet.remembered, ("probe", self.identity), [question], lambda _: [compute()]
                )
        except NotCachedError:
            self.guessed = True
            return otherwise
        return list(found[0])


def _line(logits: Sequence[float], probability: float) -> str:
    return f"logits {' '.join(f'{logit:.3f}' for logit in logits)} p {probability:.4f}"
