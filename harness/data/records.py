"""JSON Lines, JSON and Parquet files. Nested objects become columns with dotted names."""

import json
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.files import read_text
from harness.data import limits
from harness.data.table import Table, check_size, tidy

_DECODER = json.JSONDecoder(parse_float=Decimal)  # A Decimal keeps the digits as written: 1.10 is not 1.1.
_BATCH = 16  # Rows unpacked at once. A value that Parquet stores once may stand in every row.
_TOO_LARGE = "is too large once unpacked. Split it, and list the parts."


def read_json_lines(path: Path, name: str) -> Table:
    # Not splitlines(): JSON text may hold U+2028 and form feeds.
    lines = enumerate(read_text(path).split("\n"), 1)
    return from_records(name, ((at, _decode(line, name, at)) for at, line in lines if line.strip()))


def read_json(path: Path, name: str) -> Table:
    value = _decode(read_text(path), name, 1)
    return from_records(name, enumerate(value if isinstance(value, list) else [value], 1))


def read_parquet(path: Path, name: str) -> Table:
    import pyarrow
    import pyarrow.parquet

    def records() -> Iterator[Any]:
        file = pyarrow.parquet.ParquetFile(path)
        about = file.metadata
        check_size(name, about.num_rows, about.num_columns)
        if sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups)) > limits.MAX_FILE:
            raise InputError.at(name, None, _TOO_LARGE)
        for batch in file.iter_batches(_BATCH):
            yield from batch.to_pylist()

    try:
        return from_records(name, enumerate(records(), 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError.at(name, None, f"is not a Parquet file that can be read: {error}") from None


def from_records(name: str, records: Iterable[tuple[int, Any]]) -> Table:
    table, size = Table(name, []), 0
    blank: dict[str, str] = {}
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError.at(name, line, 'each record must be an object, such as {"text": "…", "label": "…"}.')
        try:
            row = dict(_flatten(record))
        except RecursionError:
            raise InputError.at(
                name, line, f"this record is nested too deeply: over {limits.MAX_DEPTH} levels."
            ) from None
        if max(map(len, row.values()), default=0) > limits.MAX_CELL:
            raise InputError.at(name, line, f"a cell here is longer than {limits.MAX_CELL:,} characters.")
        if (size := size + sum(map(len, row.values()))) > limits.MAX_FILE:
            raise InputError.at(name, None, _TOO_LARGE)
        table.add(line, row)
        blank.update(dict.fromkeys(row, ""))
        check_size(name, len(table.rows), len(blank))
    if not table.rows:
        raise InputError.at(name, None, "is empty. It needs at least one record.")
    table.columns = list(blank)
    table.rows = [row if len(row) == len(blank) else blank | row for row in table.rows]
    return table


def _decode(text: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        remedy = "A .jsonl file holds one whole object on each line, and a .json file one list of objects."
        message = f"this is not valid JSON ({error.msg}, column {error.colno}). {remedy}"
        raise InputError.at(name, first_line + error.lineno - 1, message) from None
    except (RecursionError, ValueError):
        raise InputError.at(name, first_line, "this JSON is nested too deeply, or holds too long a number.") from None


def _flatten(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    if depth > limits.MAX_DEPTH:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key.strip(), _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        # JSON can escape half of a surrogate pair, which nothing downstream can encode.
        return tidy(value if value.isascii() else value.encode(errors="replace").decode())
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))
    return str(value)
