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
from harness.core.network import offline
from harness.core.progress import Progress
from harness.core.result import Result
from harness.data.dataset import Dataset
from harness.models.chat import Chat
from harness.models.device import using_device
from harness.runner.assemble import assemble
from harness.runner.folder import check_writable, write_run
from harness.runner.forecast import Forecast
from harness.runner.options import Options
from harness.runner.plan import plan, select
from harness.runner.spending import CostedExecution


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
    several runs to share a budget. Raises InputError for a mistake. If a server fails, `complete` is false.
    """
    options = replace(options or Options(), **settings)
    card, names, skipped = _chosen(card, systems, model, limit)
    folder = Path(out) if out is not None else Path("runs", card.name)
    check_writable(folder, names)
    with offline(options.offline):
        data, progress = card.data(names).limited(limit), Progress(options.quiet)
    for notice in (*skipped, *data.notices):
        progress.note(notice)
    before = options.ledger.spent
    with executing(card, data, names, progress, options) as execution:
        execution.run()
        outputs = {name: execution.outputs(name) for name in names}
        result = assemble(execution, outputs, [*skipped, *data.notices])
        result.spent = options.ledger.spent - before
        write_run(folder, result, data, outputs, execution.cache)
    return result


def estimate(
    card: Card | str | Path,
    *,
    systems: Sequence[str] = (),
    model: str | None = None,
    limit: int | None = None,
    options: Options | None = None,
    **settings: Any,
) -> Forecast:
    """What `run` would ask for and cost, beyond what is cached. No model is asked, trained or downloaded."""
    options = replace(options or Options(), **settings)
    card, names, skipped = _chosen(card, systems, model, limit)
    with offline(options.offline):
        data = card.data(names).limited(limit)
    with executing(card, data, names, Progress(options.quiet), options, downloading=False) as execution:
        expected = execution.forecast()
    expected.notices += skipped
    return expected


def _chosen(
    card: Card | str | Path, systems: Sequence[str], model: str | None, limit: int | None
) -> tuple[Card, list[str], list[str]]:
    if limit is not None and limit < 1:
        raise InputError("The limit must be at least 1.")
    if not isinstance(card, Card):
        card = load(card, model=model)
    elif model is not None:
        raise InputError("This card is already loaded. Pass `model` to harness.load instead.")
    return card, *select(card, [systems] if isinstance(systems, str) else systems)


@contextmanager
def executing(
    card: Card,
    data: Dataset,
    systems: Sequence[str],
    progress: Progress,
    options: Options | None = None,
    downloading: bool = True,
) -> Iterator[CostedExecution]:
    """An execution that has passed its preflight, and that keeps to the rules on privacy and money."""
    options = options or Options()
    with (
        offline(options.offline),
        using_device(options.device),
        closing(Cache()) as cache,
        closing(Chat(cache, progress, options, card.restricted)) as chat,
    ):
        execution = CostedExecution(card, data, plan(card, data, systems), cache, chat, progress, options)
        execution.preflight(downloading)
        yield execution
