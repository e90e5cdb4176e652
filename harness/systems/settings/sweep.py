"""A system's `sweep` setting: the values to try, and the system that each trial makes."""

import math
from collections.abc import Iterator, Mapping
from itertools import permutations, product
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from harness.core.settings import LoadContext, Settings

S = TypeVar("S", bound=Settings)
Trial = tuple[float, ...]
"""For each swept setting, a number from its range or a place in its list."""
MAX_TRIALS = 1000
_FIXED = ("kind", "extends", "matrix", "cell", "sweep", "optional", "description", "threshold")


class Range(Settings):
    low: float
    high: float
    log: bool = False
    """Search on a logarithmic scale, as suits a learning rate."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log`.")
        return self


def _is_range(value: Any) -> bool:
    return isinstance(value, Range) or (isinstance(value, dict) and bool(value.keys() & Range.model_fields.keys()))


def _as_values(value: Any) -> list[Any] | Range:
    if _is_range(value):
        return Range.model_validate(value)
    if not isinstance(value, list) or not value:
        raise ValueError("list the values to try, such as [a, b], or give a range, such as {low: 1, high: 5}.")
    if any(one in value[:at] for at, one in enumerate(value[:MAX_TRIALS])):
        raise ValueError("a value is listed twice. List each once.")
    return value


def flattened(over: Any) -> Any:
    """{train: {epochs: …}} means {train.epochs: …}, and a setting with null is not swept."""
    if not isinstance(over, dict):
        return over
    flat: dict[str, Any] = {}
    for key, values in over.items():
        nested = isinstance(values, dict) and values and not _is_range(values)
        flat |= {f"{key}.{inner}": own for inner, own in flattened(values).items()} if nested else {key: values}
    return {key: values for key, values in flat.items() if values is not None}


Values = Annotated[
    list[Any] | Range,
    PlainValidator(_as_values, json_schema_input_type=list[Any] | Range),
    PlainSerializer(lambda values: values.model_dump() if isinstance(values, Range) else values),
]


class Sweep(Settings):
    over: Annotated[dict[str, Values], BeforeValidator(flattened)]
    """Settings, such as model or train.epochs, each with a list of values or a range."""
    metric: str | None = None
    """What to choose by, on the validation items. Default: the first of the card's metrics that fits the system."""
    search: Literal["grid", "bayesian"] = Field(
        default_factory=lambda given: "bayesian" if any(map(_is_range, given.get("over", {}).values())) else "grid"
    )
    """Default: bayesian if there is a range, and otherwise grid."""
    trials: int = Field(20, ge=1, le=MAX_TRIALS)
    """The most that a Bayesian search tries."""
    at_once: int = Field(4, ge=1)
    """A Bayesian search picks this many trials before it sees their scores, however many workers there are."""
    seed: int = Field(0, ge=0, lt=2**32)
    items: int | None = Field(None, ge=2)
    """Score trials on a seeded sample of this many validation items, where each one is slow or costs money."""

    _reading: LoadContext | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _is_coherent(self, info: ValidationInfo) -> Self:
        self._reading = self._reading or info.context  # Trials are held to the card's limits on what it may read.
        for key in self.over:
            if not all(key.split(".")) or key.partition(".")[0] in _FIXED:
                raise ValueError(f"a sweep cannot vary '{key}'. Name a setting, such as train.epochs.")
        for outer, inner in permutations(self.over, 2):
            if inner.startswith(f"{outer}."):
                raise ValueError(f"'{inner}' is part of '{outer}'. Sweep only one of them.")
        if self.search == "grid":
            if any(map(_is_range, self.over.values())):
                raise ValueError("a grid takes lists. List the values, or use `search: bayesian`.")
            if self.model_fields_set & {"trials", "at_once", "seed"}:
                raise ValueError("a grid tries every combination. For trials, at_once or seed, add `search: bayesian`.")
            if self.size > MAX_TRIALS:
                raise ValueError(f"a grid may have {MAX_TRIALS:,} trials, not {self.size:,}. Use `search: bayesian`.")
        return self

    @property
    def size(self) -> int:
        """The most trials that it makes."""
        sizes = [self.trials if isinstance(values, Range) else len(values) for values in self.over.values()]
        return math.prod(sizes) if self.search == "grid" else min(self.trials, math.prod(sizes))

    def known_trials(self) -> Iterator[Trial]:
        """A grid's trials. For a Bayesian search, enough to show each listed value and each end of a range."""
        options = [[one.low, one.high] if isinstance(one, Range) else range(len(one)) for one in self.over.values()]
        if self.search == "grid":
            return product(*options)
        first = tuple(own[0] for own in options)
        return iter(
            dict.fromkeys((*first[:at], one, *first[at + 1 :]) for at, own in enumerate(options) for one in own)
        )

    def applied(self, system: S, trial: Trial) -> S:
        """The system as a card would make it with these values written in. Raises ValidationError."""
        settings = with_value(system, "sweep", None)
        for (key, values), number in zip(self.over.items(), trial, strict=True):
            settings = with_value(settings, key, number if isinstance(values, Range) else values[int(number)])
        return type(system).model_validate(settings, context=self._reading)


def with_value(settings: Any, key: str, value: Any) -> dict[str, Any]:
    """The settings that were given, with a dotted key set, or removed by None."""
    if isinstance(settings, BaseModel):
        settings = {name: own for name, own in settings if name in settings.model_fields_set}
    given = dict(settings) if isinstance(settings, dict) else {}
    name, _, rest = key.partition(".")
    inner = given.pop(name, None)
    if value is None and (inner is None or not rest):
        return given
    return given | {name: with_value(inner, rest, value) if rest else value}


def value_at(settings: Any, key: str) -> Any:
    for name in key.split("."):
        settings = settings.get(name) if isinstance(settings, Mapping) else None
    return settings


def with_first_values(written: Any) -> Any:
    """A system need not repeat what it sweeps, even its model. A sweep with nothing left to vary is none."""
    over = flattened(value_at(written, "sweep.over"))
    if over == {}:
        return with_value(written, "sweep", None)
    for key, values in over.items() if isinstance(over, dict) else ():
        first = next(iter(values), None) if isinstance(values, list) else value_at(values, "low")
        if value_at(written, key) is None and all(key.split(".")) and key.partition(".")[0] not in _FIXED:
            written = with_value(written, key, first)
    return written
