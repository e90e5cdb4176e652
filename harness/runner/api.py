"""Runs a card."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.card.load import load
from harness.card.model import Card
from harness.core.cache import Cache
from harness.core.errors import InputError
from harness.core.progress import Progress
from harness.core.result import Result
from harness.data.dataset import Dataset
from harness.models.chat import Chat
from harness.runner.assemble import assemble
from harness.runner.execute import Execution
from harness.runner.folder import check_writable, write_run
from harness.runner.options import Options
from harness.runner.plan import plan, select


def run(
    card: Card | str | Path,
    *,
    systems: Sequence[str] = (),
    model: str | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    options: Options | None = None,
    **settings: Any,
) -> Result:
    """Run a card's systems on its test items, write the run folder (by default runs/NAME), and return the result.

    `systems` names those to run, with whatever they read; by default, all that are not optional. `limit` takes a seeded
    sample of the test items. Other keywords, such as `budget` and `quiet`, are those of Options; pass one `options` to
    several runs to share a budget. Raises InputError for a mistake. If a server fails, the result's `complete` is false.
    """
    options = replace(options or Options(), **settings)
    if limit is not None and limit < 1:
        raise InputError("The limit must be at least 1.")
    if not isinstance(card, Card):
        card = load(card, model=model)
    elif model is not None:
        raise InputError("This card is already loaded. Pass `model` to harness.load instead.")
    names, skipped = select(card, [systems] if isinstance(systems, str) else systems)
    folder = Path(out) if out is not None else Path("runs", card.name)
    check_writable(folder, names)
    data, progress = card.data(names).limited(limit), Progress(options.quiet)
    for notice in (*skipped, *data.notices):
        progress.note(notice)
    with executing(card, data, names, progress, options) as execution:
        execution.run()
        outputs = {name: execution.outputs(name) for name in names}
        result = assemble(execution, outputs, [*skipped, *data.notices])
        write_run(folder, result, data, outputs, execution.cache)
    return result


@contextmanager
def executing(
    card: Card, data: Dataset, systems: Sequence[str], progress: Progress, options: Options | None = None
) -> Iterator[Execution]:
    """An execution that has passed its preflight, with the cache and chat open."""
    options = options or Options()
    with closing(Cache()) as cache, closing(Chat(cache, progress, options.concurrency, options.attempts)) as chat:
        execution = Execution(card, data, plan(card, data, systems), cache, chat, progress)
        execution.preflight()
        yield execution
