"""What a card needs before it can be a public track: a licence, pinned data, no leak, and enough test items."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from harness.card.model import Card
from harness.core.errors import Problem, count
from harness.core.files import read_text
from harness.data.dataset import Dataset
from harness.data.splitting import OVERLAP
from harness.metrics import find_metric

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


def problems(card: Card, data: Dataset) -> Iterator[Problem]:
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
