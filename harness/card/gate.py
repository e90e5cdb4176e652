"""The `gate` section of a card."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from harness.core.errors import Problem
from harness.core.items import Shape
from harness.core.labels import Task
from harness.core.settings import Settings, Text, listed
from harness.metrics import find_metric
from harness.metrics.questions import misfit
from harness.systems.base import SystemName

MARGIN = 0.05


def _is_metric(name: str) -> str:
    find_metric(name)
    return name


MetricName = Annotated[str, AfterValidator(_is_metric)]


def _takes_floor(name: str) -> str:
    if not find_metric(name).higher_is_better:
        raise ValueError(f"a lower {name} is better. Put it under `ceilings`.")
    return name


def _takes_ceiling(name: str) -> str:
    if find_metric(name).higher_is_better:
        raise ValueError(f"a higher {name} is better. Put it under `floors`.")
    return name


def _with_margins(value: Any) -> Any:
    """Let names stand for metrics at the default margin."""
    names = listed(value)
    return dict.fromkeys(names, MARGIN) if all(isinstance(name, str) for name in names) else value


def _within_reach(margins: dict[str, float]) -> dict[str, float]:
    for name, margin in margins.items():
        if find_metric(name).higher_is_better and margin >= getattr(find_metric(name), "bounds", (0, 1))[1]:
            raise ValueError(f"a margin of {margin:g} on {name} would pass anything. Write five points as 0.05.")
    return margins


Margins = Annotated[
    dict[MetricName, Annotated[float, Field(ge=0)]],
    Field(min_length=1),
    AfterValidator(_within_reach),
    BeforeValidator(_with_margins, json_schema_input_type=str | list[str] | dict[str, float | None]),
]


class GateSettings(Settings):
    """What `harness check` holds a change to. It is read from the baseline, so a change cannot loosen it."""

    metrics: Margins | None = None
    """Each metric to test, with its non-inferiority margin. Default: the card's first metric, with 0.05."""
    clear_loss: float | None = Field(None, gt=0)
    """A measured loss this large fails even within a wider margin, if it is statistically significant."""
    inconclusive: Literal["fail", "warn"] = "fail"
    """`warn` lets a change through when its confidence interval is too wide. A regression still fails."""
    floors: dict[Annotated[str, AfterValidator(_takes_floor)], float] = {}
    """The lowest score that a changed system may have, such as {sensitivity: 0.99}."""
    ceilings: dict[Annotated[str, AfterValidator(_takes_ceiling)], Annotated[float, Field(ge=0)]] = {}
    """The highest score that a changed system may have, on metrics where lower is better."""
    must_stay_right: Annotated[list[Text], BeforeValidator(listed, json_schema_input_type=Text | list[Text])] = []
    """The ids of test items that a change may not get wrong."""
    max_unreadable: float | None = Field(None, ge=0, lt=1)
    """The largest share of answers that may be refused, unparsable, truncated or too long."""
    max_cost: float | None = Field(None, ge=0)
    """The most US dollars that one system's run on the whole test set may cost, counting cached replies."""
    max_cost_increase: float | None = Field(None, ge=0)
    """The largest allowed rise in cost over the baseline, where 0.2 means 20%."""
    systems: Annotated[list[SystemName], BeforeValidator(listed, json_schema_input_type=str | list[str])] = []
    """The systems to check. Default: all that are not optional."""

    @field_validator("floors")
    @classmethod
    def _can_be_met(cls, floors: dict[str, float]) -> dict[str, float]:
        for name, floor in floors.items():
            if floor > (most := getattr(find_metric(name), "bounds", (0, 1))[1]):
                raise ValueError(f"{name} is at most {most:g}, so it could never reach {floor:g}.")
        return floors

    def margins(self, of_card: Sequence[str], gives: Shape = "label") -> dict[str, float]:
        """For a system that gives this: the gate's metrics that fit it, or else the first of the card's that does."""
        own = {name: margin for name, margin in (self.metrics or {}).items() if find_metric(name).fits(gives)}
        own = own or dict.fromkeys([name for name in of_card if find_metric(name).fits(gives)][:1], MARGIN)
        # Silence is perfect on some metrics of fields, so those are never tested alone.
        metrics = map(find_metric, (*own, *self.floors, *self.ceilings))
        guarded = (metric for metric in metrics if metric.fits(gives) and metric.reads in ("fields", "answers"))
        return own | {other: MARGIN for metric in guarded for other in metric.beside if other not in own}

    def misfits(self, task: Task) -> Iterator[Problem]:
        """Metrics that cannot be used on a task."""
        for section in ("metrics", "floors", "ceilings"):
            for name in getattr(self, section) or ():
                if why := misfit(find_metric(name), task):
                    yield Problem(why, key=("gate", section, name))
