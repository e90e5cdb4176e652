"""Extractions that someone else made, joined and scored like imported labels."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from harness.core.errors import InputError, Problem, suggest
from harness.core.files import digest
from harness.core.items import Output, Shape
from harness.core.settings import Text
from harness.core.stated import as_stated
from harness.data.dataset import Dataset
from harness.data.rows import Rows
from harness.data.settings import DatasetSettings
from harness.data.table import Table
from harness.systems.context import Context
from harness.systems.extraction.reading import read_fields
from harness.systems.imported import Imported
from harness.systems.replies import UnreadableError

_FOR_LABELS = ("validation", "label", "key", "score", "labels")


class ImportedFields(Imported):
    GIVES: ClassVar[Shape] = "fields"

    kind: Literal["imported-fields"] = "imported-fields"  # type: ignore[assignment]
    columns: dict[Text, Text] = {}
    """Their column for each field. Default: the one with the field's name."""

    @model_validator(mode="after")
    def _has_answers(self) -> Self:
        for name in _FOR_LABELS:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` is for imported labels. Remove it, or write `kind: imported`.")
        if self.reply and self.columns:
            raise ValueError("give `columns` (one for each field) or `reply` (a column of raw replies), not both.")
        return self

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        for name in self.columns:
            if name not in dataset.extract:
                yield Problem(f"this is not a field. {suggest(name, dataset.extract)}", key=("columns", name))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        super().preflight(data, splits, context)
        given = [sorted((output.item, output.fields) for output in run.values()) for run in context.memo["test"]]
        return {"predictions": digest(given)}

    def _read(self, table: Table, data: Dataset, ours: Rows, needed: set[int]) -> dict[int, Output]:
        joined = self.joined(table, ours, needed)
        names, replies = data.task.fields, self.reply and table.column(self.reply)
        columns = {} if replies else {name: table.column(self.columns.get(name, name)) for name in names}
        outputs = {}
        for row in sorted(needed):
            cells, output = table.rows[joined[row]], Output(ours.ids[row])
            outputs[row] = output
            if not replies:
                output.fields = {name: as_stated(cells[column]) for name, column in columns.items()}
                continue
            output.details["reply"] = cells[replies]
            try:
                read_fields(cells[replies], names, output)
            except UnreadableError as error:
                output.status, output.reason = "unparsable", str(error)
        if all(output.status != "ok" for output in outputs.values()):
            message = f"no reply is a JSON object with any of the keys {', '.join(names)}. Check `reply`."
            raise InputError.at(table.name, None, message)
        return outputs
