"""A track's record, which is made from its card and compared with it, and what a card needs to be a public track."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.card.bundled import bundled_cards
from harness.card.load import load
from harness.card.model import Card
from harness.core.errors import InputError, Problem, count
from harness.core.files import BUNDLED, digest, file_digest, read_text
from harness.core.items import Output
from harness.core.result import Measured
from harness.core.settings import LoadContext, Origin, problems_in
from harness.core.yaml import as_written
from harness.data.dataset import Dataset, load_dataset
from harness.data.settings import DatasetSettings
from harness.data.splitting import OVERLAP
from harness.leaderboard.board import HERE, SHIPPED, TRACK, Shelf
from harness.leaderboard.records import Pinned, TrackRecord
from harness.metrics import find_metric

_NOT_MEASURED = {"slices"}
MIN_ITEMS = 200
MIN_RARER_CLASS = 30
MIN_SCORED = 50
"""Where each item gets a graded score or several answers, which says more than right or wrong."""
_SECTIONS = {
    "Who labelled it": "label|rated|annotat",
    "Size": "size",
    "Known weaknesses": "weak|limit",
    "Have LLMs seen it?": "seen",
}
"""A datasheet's headings, each with the words by which it is known."""


def record_of(card: Card, data: Dataset, board: Path, taken: Mapping[str, Measured]) -> TrackRecord:
    root, about = board.resolve().parent, card.track
    dataset = card.dataset.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=_NOT_MEASURED)
    files = {split: [one for s in sources for one in s.standalone(root)] for split, sources in card.dataset.sources()}
    dataset |= {"source": files["test"]} if card.dataset.source else {"splits": files}
    shipped = bundled_cards().get(card.name) == card.path and root != BUNDLED
    return TrackRecord(
        name=card.name,
        version=card.version,
        card=card.name if shipped else Path(os.path.relpath(card.path, root)).as_posix(),
        description=card.description,
        licence=about and about.licence,
        credit=about and about.credit,
        datasheet=about and read_text(about.datasheet).replace("\r\n", "\n"),
        reference=about and about.reference,
        restricted=card.restricted,
        dataset={} if card.restricted else dataset,  # A filter may name patients.
        questions=list(data.task.named) if data.task.several else [],
        metrics=card.metrics,
        measures={name: Pinned(settings=own, hash=taken[name].hash) for name, own in measures_of(card).items()},
        intervals=card.intervals,
        calls=about and about.calls,
        n=len(data.test),
        definition_hash=_definition_hash(card.dataset),
        data_hash=data.hash,
    )


def measures_of(card: Card) -> dict[str, dict[str, Any]]:
    """The settings of the measures behind the scores of its entries."""
    shape, found = find_metric(card.metrics[0]).reads, {}
    for name in {
        metric.measure for metric in map(find_metric, card.metrics) if metric.measure and metric.reads == shape
    }:
        measure = card.measure(name)
        if not measure.not_ready:
            found[name] = measure.model_dump(mode="json", exclude=measure.UNHASHED, exclude_defaults=True)
    return dict(sorted(found.items()))


def _definition_hash(dataset: DatasetSettings) -> str:
    settings = dataset.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_MEASURED)
    contents = [
        sorted(source.pins.values()) or (source.path and [file_digest(path) for path in source.fetch(split)])
        for split, sources in dataset.sources()
        for source in sources
    ]
    return digest(json.dumps(settings, sort_keys=True), contents)


def changed(card: Card, record: TrackRecord, data: Dataset | None = None) -> Problem | None:
    """How a card has come to measure something other than its version's entries were scored on."""
    if card.metrics != record.metrics or card.intervals != record.intervals:
        what = "metrics"
    elif measures_of(card) != {name: pinned.settings for name, pinned in record.measures.items()}:
        what = "measures"
    elif card.restricted != record.restricted:
        what = "restriction"
    elif (card.track and card.track.calls) != record.calls:
        what = "limit on calls"
    elif data is None and _definition_hash(card.dataset) == record.definition_hash:
        return None
    elif (data or load_dataset(card.dataset)).hash != record.data_hash:
        what = "data"
    else:
        return None
    return Problem(
        f"the {what} of {card.name} changed, but its version is still {card.version}, which has leaderboard entries. "
        f"Raise it to {card.version + 1}, so that old and new scores are not ranked together.",
        key=("version",),
    )


def too_many_calls(limit: int | None, outputs: Iterable[Output]) -> str | None:
    """How an explainer breaks its track's limit, within which scores are comparable."""
    if limit is None:
        return None
    calls = [output.details.get("calls") for output in outputs if output.attributions is not None]
    if None in calls:
        return f"does not count its model calls, of which the track allows {limit:,} for a text"
    most = max(filter(None, calls), default=0)
    return f"made {most:,} model calls for a text, and the track allows {limit:,}" if most > limit else None


def check_version(card: Card) -> None:
    """Raise InputError if a leaderboard here, above the card or in the package knows this version as something else."""
    boards = dict.fromkeys([HERE.resolve(), *(folder / HERE for folder in card.path.parents), SHIPPED])
    for board in boards:
        path = Shelf(board, card.name, card.version).path / TRACK
        if path.is_file() and (problem := changed(card, TrackRecord.read(path))):
            error = card.placed(InputError(problem))
            raise error if error.problems[0].file else InputError.at(card.path, 1, problem.message)


def card_of(record: TrackRecord, board: Path) -> Card | None:
    """The track's card, at whatever version it now is, if it is still there."""
    path = board.resolve().parent / record.card
    if not path.is_file() and record.card not in bundled_cards():
        return None
    card = load(path if path.is_file() else bundled_cards()[record.card], allow_paths=[board.resolve().parent])
    return card if card.name == record.name else None


def data_of(record: TrackRecord, board: Path) -> Dataset:
    """The data of a version whose card has moved on. Like a card, a record reads only beneath its repository."""
    if record.restricted:
        raise InputError("a restricted card's dataset is not stored")
    root = board.resolve().parent
    tree: Any = as_written(record.dataset, Origin(TRACK, (root,)))
    try:
        return load_dataset(DatasetSettings.model_validate(tree, context=LoadContext([root], [])))
    except ValidationError as failure:
        raise InputError(*problems_in(failure)) from None


def admission_problems(card: Card, data: Dataset) -> Iterator[Problem]:
    """A public track needs a licence, pinned data, no leak, and enough test items."""
    if card.track is None:
        yield Problem("a track needs `track: {licence: …, credit: …, datasheet: FILE.md}`.", key=("name",))
    elif lacking := _unanswered(read_text(card.track.datasheet)):
        remedy = f"Write a sentence or more under each of these headings: {'; '.join(lacking)}"
        yield Problem(f"the datasheet is unfinished. {remedy}", key=("track", "datasheet"))
    if not card.description:
        yield Problem("a track needs a one-line `description`.", key=("name",))
    if not card.dataset.id:
        yield Problem("a track needs `id`, so that its entries do not depend on the order of rows.", key=("dataset",))
    if card.restricted:
        yield Problem("a track's data must be public, so that anyone can verify it.", key=("restricted",))
    owners = {("dataset",): card.dataset.sources()} | {("systems", n): s.sources() for n, s in card.systems.items()}
    for key, named in owners.items():
        if not all(source.pinned for _, sources in named for source in sources):
            remedy = "Publish each file, and write {url: ADDRESS, sha256: HASH} or {hub: OWNER/NAME, revision: COMMIT}."
            yield Problem(f"a track's files are downloaded, never shipped. {remedy}", key=key)
    for notice in data.notices:
        if notice.startswith(OVERLAP):
            yield Problem(f"the splits leak. {notice} Remove them from the source, or with `where`.", key=("dataset",))
    if card.sample:
        yield Problem("entries are verified without a model, so list a track's items in `where`.", key=("sample",))
    if data.task.several or find_metric(card.metrics[0]).reads != "label":
        if len(data.test) < MIN_SCORED:
            has = count(len(data.test), "item")
            yield Problem(f"the test set has {has}; ranking needs {MIN_SCORED}. Add items.", key=("dataset",))
        return
    for column in _giveaways(data):
        yield Problem(f"the column '{column}' leaks the label: its values settle it. Do not show it.", key=("dataset",))
    sizes = Counter(example.gold for example in data.test)
    rarer = min(sizes[name] for name in data.task.classes) if data.task.binary else MIN_RARER_CLASS
    least = MIN_SCORED if card.track and card.track.small else MIN_ITEMS
    if len(data.test) < least or rarer < MIN_RARER_CLASS:
        has = count(len(data.test), "item") + (f", {rarer} in the rarer class" if data.task.binary else "")
        needs = f"{MIN_ITEMS} ({MIN_SCORED} with `track.small`), and in a binary task {MIN_RARER_CLASS} of each class"
        yield Problem(f"the test set has {has}; ranking needs {needs}. Add items, or use folds.", key=("dataset",))


def _unanswered(datasheet: str) -> list[str]:
    sections = (section.partition("\n") for section in re.split(r"^#+ ", datasheet, flags=re.M)[1:])
    written = [head for head, _, text in sections if len(text.split()) > 1 and not re.search(r"\b(TODO|TBD)\b", text)]
    return [name for name, words in _SECTIONS.items() if not any(re.search(words, head, re.I) for head in written)]


def _giveaways(data: Dataset) -> Iterator[str]:
    """Columns that a system can read, with few values, that all but determine the label."""
    commonest = max(Counter(example.gold for example in data.test).values())
    for column in data.test[0].item.fields:
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for example in data.test:
            labels[example.item.fields[column]][example.gold] += 1
        wrong = len(data.test) - sum(max(seen.values()) for seen in labels.values())
        if len(labels) <= len(data.test) / 5 and wrong < 0.05 * (len(data.test) - commonest):
            yield column
