"""A system's `train_on` setting: which of the training items it learns from."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.errors import InputError
from harness.core.items import Item, Labelled
from harness.core.labels import NEGATIVE, POSITIVE
from harness.core.settings import Settings
from harness.data.splitting import lot, sample_order


class Balanced(Settings):
    """All of the minority class, and one part of the majority class. No two parts share an item."""

    part: int = Field(1, ge=1)
    of: int | None = Field(None, ge=2)
    """How many equal parts the majority class is split into. Default: each part is as large as the minority class."""
    seed: int = 0

    @model_validator(mode="after")
    def _is_one_of_the_parts(self) -> Self:
        if self.of and self.part > self.of:
            raise ValueError(f"there is no part {self.part} of {self.of}. Parts count from 1.")
        return self

    def take(self, examples: Sequence[Labelled]) -> list[Labelled]:
        sizes = Counter(example.gold for example in examples)
        common, size = max((NEGATIVE, POSITIVE), key=sizes.__getitem__), min(sizes[NEGATIVE], sizes[POSITIVE])
        # By content, so that neither the file's order nor the system changes the parts.
        many = sorted((e for e in examples if e.gold == common), key=lambda e: lot(self.seed, "balanced", e.item.text))
        part = many[self.part - 1 :: self.of] if self.of else many[(self.part - 1) * size : self.part * size]
        if size and len(part) < (1 if self.of else size):
            message = f"{len(many):,} items of the majority class are too few for part {self.part}. Use fewer parts."
            raise InputError.under("train_on", "balanced", message=message)
        return [example for example in examples if example.gold != common] + part


def _as_balanced(value: Any) -> Any:
    return {"true": {}, "false": None}.get(str(value).lower(), value)


class TrainOn(Settings):
    balanced: Annotated[
        Balanced | None, BeforeValidator(_as_balanced, json_schema_input_type=bool | Balanced | None)
    ] = None
    """In a binary task, undersample the majority class: true, or a part of it such as {part: 1, of: 4}."""
    min_words: int = Field(0, ge=0)
    """Leave out shorter texts, before balancing."""
    items: int | None = Field(None, ge=2)
    """Learn from a stratified sample of this many items. A larger sample includes a smaller one."""
    seed: int = 0
    """The random seed of that sample."""

    def take(self, examples: Sequence[Labelled], text_of: Callable[[Item], str]) -> list[Labelled]:
        kept = [e for e in examples if not self.min_words or len(text_of(e.item).split()) >= self.min_words]
        if lost := sorted({example.gold for example in examples} - {example.gold for example in kept}):
            which = f"of the class '{lost[0]}' " if kept else ""
            message = f"no training text {which}has {self.min_words:,} words. Lower it."
            raise InputError.under("train_on", "min_words", message=message)
        kept = self.balanced.take(kept) if self.balanced else kept
        if self.items is None:
            return kept
        if self.items > len(kept):
            message = f"there are only {len(kept):,} training items to take {self.items:,} from. Lower it."
            raise InputError.under("train_on", "items", message=message)
        sample = sample_order(kept, lambda example: example.item.text + example.gold, self.seed)[: self.items]
        if len({example.gold for example in sample}) < min(2, len({example.gold for example in kept})):
            raise InputError.under("train_on", "items", message=f"these {self.items} are all of one class. Raise it.")
        return sample
