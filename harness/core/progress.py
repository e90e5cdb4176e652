"""How a run says what it is doing. All of it goes to standard error."""

import time
from typing import TYPE_CHECKING

from harness.core.terminal import Terminal

if TYPE_CHECKING:
    from rich import progress as bars

_LOG_EVERY = 30  # Seconds between lines where there is no terminal to redraw.


def printable(text: str) -> str:
    """A server's or a model's words on one line, with nothing that a terminal would obey or UTF-8 cannot hold."""
    line = " ".join(text[:2000].split())
    return line if line.isprintable() else "".join(c if c.isprintable() else "?" for c in line)


class Progress:
    """One step at a time: a bar in a terminal, and an occasional line in a log or notebook."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Terminal(stderr=True, quiet=quiet, soft_wrap=True)
        self._bar: bars.Progress | None = None
        self._step, self._done, self._total, self._logged = "", 0, 0, 0.0

    def note(self, message: str) -> None:
        self._console.print(message)

    def start(self, step: str, total: int) -> None:
        self.stop()
        self._step, self._done, self._total, self._logged = step, 0, total, time.monotonic()
        if self._console.is_terminal and not self._console.quiet:
            from rich import progress as bars

            columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn())
            label = bars.TextColumn("{task.description}", markup=False)
            self._bar = bars.Progress(label, *columns, console=self._console, transient=True, redirect_stdout=False)
            self._bar.add_task(step, total=total or None)
            self._bar.start()

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if bar := self._bar:
            bar.update(bar.task_ids[0], completed=self._done)
        elif time.monotonic() - self._logged > _LOG_EVERY:
            self._logged = time.monotonic()
            self.note(f"{self._step}: {self._done:,} of {self._total:,}")

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None
