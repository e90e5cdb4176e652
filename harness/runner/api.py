"""Runs a card."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.card.load import loaded
from harness.card.model import Card
from harness.core.cache import Cache
from harness.core.errors import InputError, UnavailableError, some
from harness.core.items import Output
from harness.core.progress import Progress
from harness.core.result import Result
from harness.data.dataset import Dataset
from harness.models.chat.api import Chat
from harness.models.runtime import Runtime
from harness.runner.assemble import assemble
from harness.runner.contexts import Contexts
from harness.runner.cost import CostEstimate, authorise, estimate_cost
from harness.runner.execute import Executor
from harness.runner.measure import measured_test_outputs
from harness.runner.options import Options
from harness.runner.plan import Plan, select
from harness.runner.preflight import preflight, refuse_code
from harness.runner.sweep import choose
from harness.runner.workers import Workers
from harness.scoring.folder import check_writable, write_run
from harness.systems.context import NotCachedError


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
    progress, before = Progress(options.quiet), options.ledger.spent
    whole = read_data(card, names, options)
    sets = _test_sets(card, whole, names, limit)
    for name, (_, chosen) in sets.items():
        check_writable(folder / f"@{name}", chosen)
    for notice in (*skipped, *whole.notices):
        progress.note(notice)
    if sets and not options.offline:  # All that the test sets cost is agreed to before any is paid for.
        with executing(card, whole.limited(limit), names, progress, options) as executor:
            authorise(executor, estimate(card, systems=systems, limit=limit, options=options), options)
    result = _run(card, whole.limited(limit), names, skipped, folder, options)
    for name, (data, chosen) in sets.items():
        imported = sorted(set(names) - set(chosen))
        absent = [f"Not run here, as they were imported for the main test set: {some(imported)}."] if imported else []
        unsampled = card.model_copy(update={"sample": None})
        result.test_sets[name] = _run(unsampled, data, chosen, absent, (result.folder or folder) / f"@{name}", options)
    result.complete &= all(own.complete for own in result.test_sets.values())
    result.spent = options.ledger.spent - before
    return result


def _run(card: Card, data: Dataset, names: list[str], notices: list[str], folder: Path, options: Options) -> Result:
    before = options.ledger.spent
    with executing(card, data, names, Progress(options.quiet), options) as executor:
        outputs = run_all(executor, options)
        result = assemble(executor, outputs, [*notices, *data.notices])
        result.spent = options.ledger.spent - before
        write_run(folder, result, data, outputs, executor.contexts.runtime.cache)
    return result


def run_all(executor: Executor, options: Options) -> dict[str, list[Output]]:
    """Each scored system's test outputs. Unless the cache has them all, the cost is agreed to before any work."""
    with suppress(NotCachedError):
        return measured_test_outputs(executor)
    authorise(executor, estimate_cost(executor), options)
    return measured_test_outputs(executor)


def read_data(card: Card, systems: Sequence[str], options: Options) -> Dataset:
    """The card's data for these systems. With a `sample`, the system that chooses it is run first."""
    choosing = select(card, [card.sample.by])[0] if card.sample else []
    data = card.data(card.with_upstream(*systems, *choosing), options.offline)
    if not card.sample:
        return data
    with executing(card, data, choosing, Progress(options.quiet), options) as executor:
        outputs = run_all(executor, options)[card.sample.by]
    if failed := [output for output in outputs if output.status == "failed"]:
        raise UnavailableError(f"The sample cannot be chosen until {card.sample.by} has answered: {failed[0].reason}")
    try:
        ids, notice = card.sample.choose(data.test, outputs)
    except InputError as error:
        raise card.placed(error) from None
    return replace(data.only(ids), whole=None, notices=[notice, *data.notices])


def _test_sets(card: Card, data: Dataset, names: list[str], limit: int | None) -> dict[str, tuple[Dataset, list[str]]]:
    """Each further test set, with the systems that can answer on it."""
    chosen = [name for name in names if not any(any(card.systems[one].sources()) for one in card.with_upstream(name))]
    return {name: (own.limited(limit), chosen) for name, own in data.other_tests.items() if chosen}


def estimate(
    card: Card | str | Path,
    *,
    systems: Sequence[str] = (),
    model: str | None = None,
    limit: int | None = None,
    options: Options | None = None,
    **settings: Any,
) -> CostEstimate:
    """What `run` would ask for and cost, beyond what is cached. No model is asked, trained or downloaded."""
    options = replace(options or Options(), **settings)
    card, names, skipped = _chosen(card, systems, model, limit)
    choosing = select(card, [card.sample.by])[0] if card.sample else []
    whole = card.data(card.with_upstream(*names, *choosing), options.offline)

    def cost_of(data: Dataset, chosen: list[str]) -> CostEstimate:
        with executing(card, data, chosen, Progress(options.quiet), options, downloading=False) as executor:
            return estimate_cost(executor)

    # Which items a `sample` takes is not known until a system has answered them all, but how many is.
    expected = cost_of(whole.limited(min(limit or card.sample.most, card.sample.most) if card.sample else limit), names)
    expected.systems |= cost_of(whole, choosing).systems if choosing else {}
    parts = {name: cost_of(*own) for name, own in _test_sets(card, whole, names, limit).items()}
    for name, part in parts.items():
        expected.systems |= {f"{system} on {name}": need for system, need in part.systems.items()}
        expected.n += part.n
    expected.notices += skipped
    return expected


def _chosen(
    card: Card | str | Path, systems: Sequence[str], model: str | None, limit: int | None
) -> tuple[Card, list[str], list[str]]:
    if limit is not None and limit < 1:
        raise InputError("The limit must be at least 1.")
    card = loaded(card, model)
    return card, *select(card, [systems] if isinstance(systems, str) else systems)


@contextmanager
def executing(
    card: Card,
    data: Dataset,
    systems: Sequence[str],
    progress: Progress,
    options: Options | None = None,
    downloading: bool = True,
) -> Iterator[Executor]:
    """An executor that has passed its preflight. It spends nothing until it is authorised."""
    options = options or Options()
    with (
        closing(Cache()) as cache,
        closing(Chat(cache, progress, options, card.restricted, dry_run=not downloading)) as chat,
        closing(_workers(card, progress, options)) as workers,
    ):
        runtime = Runtime(cache, options.offline or not downloading, options.device, options.checkout)
        contexts = Contexts(Plan(card, data, systems), runtime, chat, workers)
        if downloading and not options.allow_code:
            refuse_code(contexts.plan)
        preflight(contexts, downloading)
        yield Executor(contexts, choose)


def _workers(card: Card, progress: Progress, options: Options) -> Workers:
    if not options.ray:
        return Workers(progress)
    from harness.runner.ray.remote import RayWorkers

    return RayWorkers(progress, options, card.restricted, card.dataset.text)
