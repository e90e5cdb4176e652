"""Seeded orders and splits, and the checks for duplicates and overlap that come before any training or spending.

The orders come from hashes, so neither the file's order nor a library's version moves them.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from harness.core.errors import count, some
from harness.core.items import Labelled
from harness.core.labels import label_key
from harness.data.rows import join_text

Identity = Callable[[Labelled], str]
OVERLAP = "Overlap:"
_LONG = 100  # Characters. A shorter column, such as the journal, repeats without being a copy.
_WIDE_SPACES = "\x85\u1680\u2028\u2029"  # The white space outside ASCII that NFKC leaves.
_MARKS = bytes(code for code in range(128) if chr(code).isspace()) + b".,;:!?\"'()[]{}"


def fingerprint(text: str) -> bytes:
    """Equal for texts that differ only in case, spacing and sentence punctuation; empty for an empty text."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    for space in _WIDE_SPACES:
        plain = plain.replace(space, "")
    letters = plain.encode().translate(None, _MARKS)  # Deleting bytes is many times faster than a pattern.
    return hashlib.sha256(letters).digest() if letters else b""


class Copies:
    """Items are copies if they share their text, or a long text that some system reads in its place."""

    def __init__(self, inputs: Sequence[Sequence[str]] = ()) -> None:
        self._inputs = inputs
        self.fingerprint = cache(fingerprint)
        """Every check, and every fold, asks about the same texts."""

    def __call__(self, example: Labelled) -> set[bytes]:
        """The fingerprints that an item shares with any copy of it."""
        prints = {self.fingerprint(example.item.text)}
        for columns in self._inputs:
            if len(text := join_text(example.item.fields, columns)) >= _LONG:
                prints.add(fingerprint(text))
        return prints - {b""}


def lot(*parts: object) -> float:
    """A number in [0, 1) that depends only on the parts."""
    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:6]) / 2**48


def sample_order(examples: Sequence[Labelled], identity: Identity, seed: object = 0) -> list[Labelled]:
    """An order whose every prefix is a random sample with the classes in proportion."""
    by_class: dict[str, list[Labelled]] = defaultdict(list)
    for example in sorted(examples, key=lambda example: lot(seed, identity(example))):
        by_class[example.gold].append(example)
    placed = [
        ((rank + offset) / len(members), example)
        for gold, members in by_class.items()
        for offset in [lot(seed, gold)]
        for rank, example in enumerate(members)
    ]
    return [example for _, example in sorted(placed, key=lambda pair: pair[0])]


def deal(
    examples: Sequence[Labelled], shares: Sequence[float], identity: Identity, copies: Copies, seed: object
) -> list[list[Labelled]]:
    """Divide examples by shares, stratified by class. A group, and copies of one text, stay together.

    Each block, largest first, goes to the part that is furthest below its share of the block's classes.
    """
    totals = Counter(example.gold for example in examples)
    held, sizes = [dict.fromkeys(totals, 0) for _ in shares], [0] * len(shares)
    part_of: dict[int, int] = {}
    for block in sorted(_blocks(examples, copies), key=lambda b: (-len(b), min(lot(seed, identity(e)) for e in b))):
        classes = sorted(Counter(e.gold for e in block).items()) if len(block) > 1 else [(block[0].gold, 1)]
        *_, part = min(
            (sum(n * (held[at][gold] + n / 2) / totals[gold] for gold, n in classes) / share, sizes[at] / share, at)
            for at, share in enumerate(shares)
        )
        sizes[part] += len(block)
        for example in block:
            held[part][example.gold] += 1
            part_of[id(example)] = part
    return [[example for example in examples if part_of[id(example)] == part] for part in range(len(shares))]


def _blocks(examples: Sequence[Labelled], copies: Copies) -> list[list[Labelled]]:
    """The sets of examples that are linked through a group or a text."""
    parent = list(range(len(examples)))

    def root(at: int) -> int:
        while parent[at] != at:
            parent[at] = parent[parent[at]]
            at = parent[at]
        return at

    first: dict[str | bytes, int] = {}
    for at, example in enumerate(examples):
        for link in (example.group, *copies(example)):
            if link:
                parent[root(at)] = root(first.setdefault(link, at))
    blocks: dict[int, list[Labelled]] = defaultdict(list)
    for at, example in enumerate(examples):
        blocks[root(at)].append(example)
    return list(blocks.values())


def _ids(examples: Sequence[Labelled]) -> str:
    return some(example.item.id for example in examples)


def _numbered(examples: Sequence[Labelled]) -> bool:
    """Whether the ids could be row numbers: each ends in a number that is not far above the count of rows."""
    most = 2 * (1 + max(example.item.row for example in examples))
    numbers = (re.fullmatch(r"\D*(\d{1,12})(\.0)?", example.item.id) for example in examples)
    return all(number and int(number[1]) <= most for number in numbers)


def inspect(name: str, examples: Sequence[Labelled], copies: Copies) -> Iterator[str]:
    """Notices about one split."""
    by_text: dict[bytes, list[Labelled]] = defaultdict(list)
    for example in examples:
        by_text[copies.fingerprint(example.item.text)].append(example)
    if empty := by_text.pop(b"", []):
        yield f"Empty text in {count(len(empty), f'{name} item')}: {_ids(empty)}."
    repeated = [same for same in by_text.values() if len(same) > 1]
    if repeats := [example for same in repeated for example in same[1:]]:
        conflicts = sum(len({example.gold for example in same}) > 1 for same in repeated)
        labels = f" The copies of {count(conflicts, 'text')} have different labels." if conflicts else ""
        yield f"Duplicate text in {count(len(repeats), f'{name} item')}: {_ids(repeats)}.{labels}"


def without_overlap(
    name: str,
    examples: list[Labelled],
    other: str,
    held_out: Sequence[Labelled],
    by_id: bool,
    copies: Copies,
    notices: list[str],
) -> list[Labelled]:
    """The examples that share no id, text or group with those held out. Fitting on one would flatter the score."""
    if not examples or not held_out:
        return examples
    texts = set().union(*map(copies, held_out))
    same_text = [not texts.isdisjoint(copies(example)) for example in examples]
    ids = {example.item.id for example in held_out} if by_id else set()
    id_only = sum(example.item.id in ids and not same for example, same in zip(examples, same_text, strict=True))
    if id_only > max(2, 0.9 * min(len(examples), len(held_out))) and _numbered(examples) and _numbered(held_out):
        notices.append(
            f"The same ids occur in both the {name} and {other} splits, with different texts. They are taken to be "
            "numbered within each file, so overlap is judged by text alone."
        )
        ids = set()
    shared = [example for example, same in zip(examples, same_text, strict=True) if same or example.item.id in ids]
    if shared:
        notices.append(
            f"{OVERLAP} {count(len(shared), f'{name} item')} also in the {other} split, by id or text, and left out "
            f"of the {name} split: {_ids(shared)}."
        )
    dropped = set(map(id, shared))
    kept = [example for example in examples if id(example) not in dropped]
    # One file may have passed through a spreadsheet, which turns patient 007 into 7.
    groups = {label_key(example.group) for example in held_out if example.group}
    if related := [example for example in kept if example.group and label_key(example.group) in groups]:
        n_groups = len({label_key(example.group) for example in related})
        notices.append(  # It names no group, since a group is often a patient's number.
            f"{OVERLAP} {count(n_groups, 'group')} in both the {name} and {other} splits, so "
            f"{count(len(related), 'item')} left out of the {name} split: {_ids(related)}."
        )
    dropped.update(map(id, related))
    return [example for example in kept if id(example) not in dropped]
