"""A source's `records`, `unpack` and `where`: cells of JSON spread over rows or columns, and conditions on rows."""

import ast
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.core.errors import InputError
from harness.core.labels import label_key
from harness.core.settings import Settings, Texts
from harness.data.formats.objects import flatten
from harness.data.table import Row, Table, check_size

_UNFIT = (ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError, MemoryError)


def listed_records(table: Table, name: str) -> Table:
    """A row for each object in a column's lists. It also gets the other cells of the row that held it."""
    column, records = table.column(name), Table(table.name, [], notices=table.notices)
    for line, row in table:
        outer = {key: cell for key, cell in row.items() if key != column}
        try:
            for record in _decoded(row[column]):
                records.add(line, outer | dict(flatten(record)))
        except _UNFIT:
            message = f"'{column}' does not hold a JSON list of objects. Correct the cell, or `records`."
            raise InputError.at(table.name, line, message) from None
    blank = {key: "" for row in records.rows for key in row}
    check_size(table.name, len(records.rows), len(blank))
    return replace(records, columns=list(blank), rows=[blank | row for row in records.rows])


def unpack(table: Table, cells: Mapping[str, str | None]) -> Table:
    """Adds COLUMN.KEY for each key of a cell's object. A list of objects needs the key whose value names each."""
    for name, by in cells.items():
        column, added = table.column(name), []
        for line, row in table:
            try:
                added.append(_spread(row[column], column, by))
            except _UNFIT:
                wanted = f"a list of objects that each have a different '{by}'" if by else "a JSON object"
                remedy = "Correct the cell, or `unpack`. For a list of objects, write `unpack: {COLUMN: KEY}`."
                raise InputError.at(table.name, line, f"'{column}' does not hold {wanted}. {remedy}") from None
        blank = {key: "" for row in added for key in row if key not in table.columns}
        check_size(table.name, len(added), len(table.columns) + len(blank))
        rows = [blank | new | row for row, new in zip(table.rows, added, strict=True)]
        table = Table(table.name, [*table.columns, *blank], rows, table.lines, table.notices)
    return table


def _spread(cell: str, column: str, by: str | None) -> Row:
    if not cell:
        return {}
    value = _decoded(cell)
    if by:
        named = {str(one[by]): one for one in value}
        value = named if len(named) == len(value) else None
    if not isinstance(value, dict):
        raise TypeError
    return dict(flatten({str(key): each for key, each in value.items()}, f"{column}."))


def _decoded(cell: str) -> Any:
    try:
        return json.loads(cell, parse_float=str)
    except ValueError:
        return ast.literal_eval(cell)  # As pandas saves a list or a dictionary.


class Condition(Settings):
    """Values match as labels do. Write "" for a blank cell."""

    one_of: Texts | None = Field(None, alias="in")
    none_of: Texts | None = Field(None, alias="not")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.one_of is None and self.none_of is None:
            raise ValueError("give the values to keep, or {not: VALUES} for those to leave out.")
        return self

    def allows(self, value: str) -> bool:
        key = label_key(value)
        wanted = self.one_of is None or key in map(label_key, self.one_of)
        return wanted and key not in map(label_key, self.none_of or [])


def _as_condition(value: Any) -> Any:
    return value if isinstance(value, dict | Condition) else {"in": value}


Where = Annotated[Condition, BeforeValidator(_as_condition, json_schema_input_type=Texts | Condition)]


def rows_where(table: Table, conditions: Mapping[str, Condition]) -> Table:
    kept = Table(table.name, table.columns, notices=table.notices)
    by_column = [(table.column(name), condition) for name, condition in conditions.items()]
    for line, row in table:
        if all(condition.allows(row[column]) for column, condition in by_column):
            kept.add(line, row)
    if not kept.rows:
        raise InputError.at(table.name, None, "has no row that meets the source's `where`. Check its values.")
    return kept
