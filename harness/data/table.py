"""A file as rows of text. Nothing is converted, so `007` and `NA` stay as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.core.errors import InputError, suggest
from harness.data import limits

Row = dict[str, str]


@dataclass
class Table:
    name: str
    """The path or address to name in messages."""
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The line, or in a format without lines the record, at which each row starts."""
    notices: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        return zip(self.lines, self.rows, strict=True)

    def add(self, line: int, row: Row) -> None:
        self.lines.append(line)
        self.rows.append(row)

    def column(self, wanted: str) -> str:
        """The table's own spelling of a column's name. Case is ignored unless it tells two columns apart."""
        alike = [name for name in self.columns if name.casefold() == wanted.strip().casefold()]
        matches = [wanted] if wanted in alike else alike
        if not matches:
            raise InputError.at(self.name, None, f"has no column '{wanted}'. {suggest(wanted, self.columns)}")
        if len(matches) > 1 or repeated_name(matches[0], 2) in self.columns:
            raise InputError.at(self.name, None, f"has more than one column named '{wanted}'. Rename all but one.")
        return matches[0]


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > limits.MAX_CELLS:
        message = f"has more than {limits.MAX_CELLS:,} cells. Split it, or remove the columns that are not needed."
        raise InputError.at(name, None, message)


def repeated_name(name: str, occurrence: int) -> str:
    return name if occurrence == 1 else f"{name} (repeat {occurrence})"


def tidy(cell: str) -> str:
    """A cell with the line ends and outer spaces that depend on how it was saved made uniform."""
    return (cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell).strip()
