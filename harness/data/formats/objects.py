"""JSON Lines, JSON and Parquet files. Nested objects become columns with dotted names."""

import json
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from harness.core.errors import InputError
from harness.data import limits
from harness.data.file import DataFile, Records
from harness.data.formats.columns import label_studio_answers
from harness.data.table import TOO_LARGE, Numbered, tidy

_DECODER = json.JSONDecoder(parse_float=Decimal)  # A Decimal keeps the digits as written: 1.10 is not 1.1.
_BATCH = 16  # Rows unpacked at once. A value that Parquet stores once may stand in every row.


def read_json_lines(file: DataFile) -> Records:
    def records() -> Iterator[tuple[int, Any]]:
        lines = enumerate(file.lines(newline="\n"), 1)  # Elsewhere in a line, a carriage return is white space.
        return ((at, _decode(line.rstrip("\n"), file.name, at)) for at, line in lines if not line.isspace())

    return Records(file.name, lambda: _rows(file.name, records()), notices=file.notices)


def read_json(file: DataFile) -> Records:
    def rows() -> Numbered:
        limits.check_file(file.path, file.name)
        value = _decode(file.text(), file.name, 1)
        return _rows(file.name, enumerate(value if isinstance(value, list) else [value], 1))

    return Records(file.name, rows, notices=file.notices)


def read_parquet(file: DataFile) -> Records:
    import pyarrow
    import pyarrow.parquet

    def records() -> Iterator[Any]:
        try:
            with pyarrow.parquet.ParquetFile(file.path, buffer_size=1 << 20, pre_buffer=False) as parquet:
                for group in range(parquet.num_row_groups):
                    if parquet.metadata.row_group(group).total_byte_size > limits.MAX_ROW_GROUP:
                        raise InputError.at(file.name, None, TOO_LARGE)
                    for batch in parquet.iter_batches(_BATCH, [group], use_threads=False):
                        yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError) as error:
            raise InputError.at(file.name, None, f"is not a Parquet file that can be read: {error}") from None

    return Records(file.name, lambda: _rows(file.name, enumerate(records(), 1)))


def _rows(name: str, records: Iterable[tuple[int, Any]]) -> Numbered:
    line = 0
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError.at(name, line, 'each record must be an object, such as {"text": "…", "label": "…"}.')
        try:
            row = dict(flatten(record))
        except RecursionError:
            message = f"this record is nested too deeply: over {limits.MAX_DEPTH} levels."
            raise InputError.at(name, line, message) from None
        if max(map(len, row.values()), default=0) > limits.MAX_CELL:
            raise InputError.at(name, line, f"a cell here is longer than {limits.MAX_CELL:,} characters.")
        yield line, label_studio_answers(record) | row if "annotations" in record else row
    if not line:
        raise InputError.at(name, None, "is empty. It needs at least one record.")


def _decode(text: str, name: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        remedy = "A .jsonl file holds one whole object on each line, and a .json file one list of objects."
        message = f"this is not valid JSON ({error.msg}, column {error.colno}). {remedy}"
        raise InputError.at(name, first_line + error.lineno - 1, message) from None
    except (RecursionError, ValueError):
        raise InputError.at(name, first_line, "this JSON is nested too deeply, or holds too long a number.") from None


def flatten(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    if depth > limits.MAX_DEPTH:
        raise RecursionError
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key.strip(), _as_text(value)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        # JSON can escape half of a surrogate pair, which nothing downstream can encode.
        return tidy(value if value.isascii() else value.encode(errors="replace").decode())
    if isinstance(value, bytes):  # Some programs write Parquet's text without marking it as text.
        return tidy(value.decode(errors="replace"))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool | list):
        return json.dumps(value, ensure_ascii=False, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))
    return str(value)
