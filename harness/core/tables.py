"""Tables for the terminal, as plain text, and as HTML for a notebook.

Every cell is `Text`, so that brackets in a name are never read as markup.
"""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from harness.core.terminal import Terminal, escaped

_LEFT = 'style="text-align: left; vertical-align: top"'


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "n/a"
    return f"{value:{sign}z,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 3}f}"


def span(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{number(low)} to {'∞' if high is None else number(high)}"


def p_value(p: float | None) -> str:
    return "n/a" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def table(headers: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        grid.add_column(Text(escaped(header)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(escaped(cell)) if isinstance(cell, str) else cell for cell in row))
    return grid


def as_text(view: RenderableType) -> str:
    page = io.StringIO()
    Terminal(file=page, width=120, color_system=None).print(view)
    return page.getvalue()


def as_html(view: RenderableType) -> str:
    """The classes keep Jupyter from reading the text between two dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{_block(view, Terminal(width=160))}</div>'


def _block(view: Any, console: Terminal) -> str:
    if isinstance(view, Table):
        head = "".join(f"<th {_LEFT}>{_inline(column.header)}</th>" for column in view.columns)
        rows = zip(*(column.cells for column in view.columns), strict=True)
        body = "".join(f"<tr>{''.join(f'<td {_LEFT}>{_inline(cell)}</td>' for cell in row)}</tr>" for row in rows)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    if isinstance(view, Text | str):
        return f"<p>{words}</p>" if (words := _inline(view)) else ""
    return "".join(_block(part, console) for part in view.__rich_console__(console, console.options))


def _inline(text: RenderableType) -> str:
    words = escape(escaped(str(text).strip())).replace("\n", "<br>")
    return f"<b>{words}</b>" if words and isinstance(text, Text) and text.style == "bold" else words
