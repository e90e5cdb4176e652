"""What a system does with a document that does not fit its model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationInfo

from harness.core.errors import Problem, suggest
from harness.core.items import Item
from harness.core.settings import Settings, Texts
from harness.data.rows import join_text
from harness.systems.settings.model_name import ModelName


@dataclass(frozen=True)
class Window:
    """An encoder, and how much it reads."""

    model: ModelName
    max_tokens: int
    beside: tuple[str, ...] = ()
    """Texts of which one at a time shares the window with the document."""


class Fallback(Settings):
    fallback: Texts
    """The columns to read instead, such as the title and abstract. If they are empty or too long, the item fails."""

    def of(self, item: Item) -> Item | None:
        text = join_text(item.fields, self.fallback)
        return replace(item, text=text, passages={}) if text else None


def _one_form(words: Sequence[str], value: Any, info: ValidationInfo) -> Any:
    """Otherwise a mistake is reported once for each form that the setting can take."""
    if isinstance(value, dict):
        return Fallback.model_validate(value, context=info.context)
    if not isinstance(value, Fallback) and value not in words:
        raise ValueError(f"write {', '.join(words)} or {{fallback: COLUMNS}}.")
    return value


TooLong = Annotated[Literal["cut", "fail"] | Fallback, BeforeValidator(partial(_one_form, ("cut", "fail")))]
TooLongForEncoder = Annotated[
    Literal["windows", "cut", "fail"] | Fallback, BeforeValidator(partial(_one_form, ("windows", "cut", "fail")))
]


def windows_provenance(rule: TooLongForEncoder) -> dict[str, int]:
    """Raise the version when a text would be split or pooled otherwise."""
    return {"windows": 1} if rule == "windows" else {}


def fallback_problems(rule: TooLongForEncoder | None, columns: Sequence[str]) -> Iterator[Problem]:
    for column in rule.fallback if isinstance(rule, Fallback) else ():
        if column not in columns:
            remedy = f"{suggest(column, columns)} Add others to dataset.fields."
            yield Problem(f"'{column}' is not a column that systems read. {remedy}", key=("too_long", "fallback"))
