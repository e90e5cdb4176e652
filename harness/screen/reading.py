"""Which columns of a new record the systems read, and whether it holds enough for them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.core.items import Item
from harness.data.dataset import Dataset
from harness.data.rows import join_text

# What databases and spreadsheets put where there is nothing.
_PLACEHOLDER = re.compile(
    r"\W*((no abstract( is| was)?( available| provided| found)?"
    r"|(an? |the )?(abstract |figure )?(is )?(not |un)available)"
    r"( for this \w+|\W+see full ?text)?|n/?a|nan|none|null)?\W*",
    re.I,
)
_LONGEST_PLACEHOLDER = 80


@dataclass(frozen=True)
class Reading:
    text: Sequence[str]
    """The dataset's text columns."""
    inputs: Mapping[str, Sequence[str]]
    """The columns that each system reads."""
    visible: Sequence[str]
    """All that a system or its prompt can reach."""
    bulk: Sequence[str]
    """Of each system that reads several columns, the one that holds most of the text in the card's data."""

    @classmethod
    def of(cls, data: Dataset, inputs: Mapping[str, Sequence[str]]) -> "Reading":
        def size(column: str) -> int:
            return sum(len(example.item.fields.get(column, "")) for example in data.test)

        visible = [*data.settings.text, *data.settings.fields, *(c for columns in inputs.values() for c in columns)]
        bulk = [max(columns, key=size) for columns in inputs.values() if len(columns) > 1]
        return cls(data.settings.text, inputs, list(dict.fromkeys(visible)), list(dict.fromkeys(bulk)))

    def item(self, number: int, fields: Mapping[str, str]) -> Item:
        return Item(str(number), join_text(fields, self.text), fields, row=number - 1)

    def is_empty(self, fields: Mapping[str, str]) -> bool:
        """Whether some system would have nothing to read."""
        return any(all(is_blank(fields[column]) for column in columns) for columns in self.inputs.values())

    def lacking(self, fields: Mapping[str, str]) -> str:
        """The column, such as the abstract, that should hold most of the text and is blank."""
        return next((column for column in self.bulk if is_blank(fields[column])), "")


def is_blank(cell: str) -> bool:
    return len(cell) <= _LONGEST_PLACEHOLDER and _PLACEHOLDER.fullmatch(cell) is not None
