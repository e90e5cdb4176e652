"""From a card's settings and the gold answers in its data to a task: its questions, and the classes of each."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.core.errors import InputError, UnreadableError, count, some, suggest
from harness.core.items import Labelled
from harness.core.labels import NEGATIVE, POSITIVE, YES_NO, Choice, Question, Task, label_key
from harness.core.questions import Classes, Entities, FreeText, ItemOptions, Number, Rows
from harness.data.settings import AnswerSettings, DatasetSettings, QuestionSettings

MAX_CLASSES = 200
_Settings = DatasetSettings | AnswerSettings
_At = tuple[str, ...]
"""Where in the card the settings are."""
_INITIALS = {"y": POSITIVE, "n": NEGATIVE}
_NO_LABEL = re.compile(r"\[\]|nan|null|<na>|#n/a|(un|not)(labell?ed|annotated|screened|reviewed)|reviewersdisagree")
_PERHAPS_NO_LABEL = re.compile(r"n/?a|\?|\.|missing|pending|todo|maybe")
"""These can be classes, such as "not applicable", but must not pass unseen for negative."""
_NEGATIVE_NUMBER = re.compile(r"-[\d.]+")


def renamed(label: str, renames: Mapping[str, str]) -> str:
    return next((new for old, new in renames.items() if label_key(old) == label_key(label)), label)


def build_task(settings: DatasetSettings, labels: Counter[str]) -> Task:
    """The task whose data holds these labels, after renaming. A label that is not among `classes` will not match."""
    label = [build_choice(settings, labels)] if settings.label else []
    return Task((*label, *(FreeText(name=name) for name in settings.extract)))


def class_names(settings: _Settings, labels: Counter[str], at: _At) -> list[str]:
    spellings: dict[str, list[str]] = defaultdict(list)
    for label in sorted(labels, key=lambda label: (-labels[label], label)):
        spellings[label_key(label)].append(label)
    return settings.classes or sorted(_one_spelling(found, settings, at) for found in spellings.values())


def build_choice(settings: _Settings, labels: Counter[str], at: _At = ("dataset",)) -> Choice:
    names = class_names(settings, labels, at)
    if settings.positive:
        return _binary(settings.positive, names, at)
    if len(names) > MAX_CLASSES:
        message = f"this column has {len(names):,} different values, and a task may have {MAX_CLASSES} classes."
        raise InputError.under(*at, "label", message=f"{message} Is it the right column?")
    if len(names) < 2:
        remedy = f"Check the column, or list all labels in {'.'.join(at)}.classes."
        message = f"every item has the label '{names[0]}'. {remedy}"
        raise InputError.under(*at, "label", message=message)
    return Choice(tuple(names), spellings={label_key(name): name for name in names}, ordered=bool(settings.ordered))


def _one_spelling(found: list[str], settings: _Settings, at: _At) -> str:
    """Case, and a spreadsheet's 1.0 for 1, are slips. Any other difference could be meant."""
    matters = not settings.positive or label_key(found[0]) in map(label_key, settings.positive)
    if matters and len({" ".join(label.casefold().split()).removesuffix(".0") for label in found}) > 1:
        message = (
            f"the labels {some(map(repr, found))} would match the same answers. If they are one class, name it in "
            f"{'.'.join(at)}.labels or {'.'.join(at)}.classes; if not, rename them in the data."
        )
        raise InputError.under(*at, "label", message=message)
    return found[0]


def _binary(positive: list[str], names: list[str], at: _At) -> Choice:
    def meaning(label: str) -> str:
        """In a column of yes and no, 1, yes and true are one answer."""
        return YES_NO.get(label_key(label), label_key(label))

    for place, label in enumerate(positive):
        if meaning(label) not in map(meaning, names):
            message = f"no item has the label '{label}'. {suggest(label, names)}"
            raise InputError.under(*at, "positive", place, message=message)
    wanted = set(map(meaning, positive))
    given = {label_key(name): POSITIVE if meaning(name) in wanted else NEGATIVE for name in (*names, *positive)}
    if given.get(POSITIVE) == NEGATIVE or given.get(NEGATIVE) == POSITIVE:
        message = "in a reply, true means positive, but here it is a negative label. Rename both with `labels`."
        raise InputError.under(*at, "positive", message=message)
    # A bare 0 or 1 could be a class number, so it counts only where the data itself uses it.
    words = {word: answer for word, answer in YES_NO.items() if word.isalpha()}
    return Choice((NEGATIVE, POSITIVE), tuple(positive), words | given)


def doubtful_labels(settings: _Settings, labels: Counter[str], at: _At = ("dataset",)) -> dict[str, str]:
    """Labels that would be scored as something they may not be, each with the cause and the remedy.

    A card that lists its `classes` has said what every label is.
    """
    if settings.classes:
        return {}
    positive, own = settings.positive or [], ".".join(at)
    meant = "negative" if positive else "one class"
    otherwise = f"If it is {meant}, list every label in {own}.classes."
    doubts = {}
    for label in _strays(positive, labels):
        remedy = f"Correct it, map it in {own}.labels, or leave it out with dataset.where."
        doubts[label] = f"is not how this column writes yes or no. {remedy}"
    present = set(map(label_key, labels))
    for label in labels:
        if alike := [one for one in positive if label_key(one) in present and _look_alike(label, one)]:
            doubts[label] = f"would count as negative, though it is like '{alike[0]}'. Add it to {own}.positive."
    for label, held in _compounds(positive, labels):
        cause = f"would count as negative, though it holds '{held}'" if positive else "holds several labels"
        remedy = f"Add it to {own}.positive" if positive else f"Give each item one, or map it to one in {own}.labels"
        doubts[label] = f"{cause}. {remedy}."
    for label in unlabelled(labels, binary=bool(positive)):
        where = f'labels: {{{json.dumps(label)}: ""}}'
        if isinstance(settings, DatasetSettings):
            where = f"where: {{{settings.label}: {{not: {json.dumps(label)}}}}}"
        doubts[label] = f"usually marks an item that nobody has labelled. Leave such rows out with `{where}`."
    named = set(map(label_key, positive))
    return {label: f"{why} {otherwise}" for label, why in doubts.items() if label_key(label) not in named}


def unlabelled(labels: Collection[str], binary: bool) -> set[str]:
    """The values that programs write in place of a label, as ASReview does -1 and doccano an empty list."""
    keys = {label: label_key(label) for label in labels}
    codes = set(filter(_NEGATIVE_NUMBER.fullmatch, keys.values()))
    return {
        label
        for label, key in keys.items()
        if _NO_LABEL.fullmatch(key)
        or (binary and _PERHAPS_NO_LABEL.fullmatch(key))
        or (key in codes and not {"-1", "-2"} <= codes)  # With -2, it is a point on a scale.
    }


def _strays(positive: list[str], labels: Counter[str]) -> set[str]:
    """Values that must not pass for no in a column of yes and no: any third answer, and another way of writing yes."""
    wanted = set(map(label_key, positive or [""]))
    words = next((words for words in (YES_NO, _INITIALS, YES_NO | _INITIALS) if wanted <= words.keys()), None)
    if words is None:
        return set()
    others = {label for label in labels if label_key(label) not in words}
    answers = {words[label_key(label)] for label in labels.keys() - others}
    # Beside 0 and 1, other numbers that are common are further classes.
    numbered = sum(labels[label] for label in others if label_key(label).isdigit()) >= labels.total() / 4
    if len(answers) == 2 and not numbered:
        return others
    return {label for label in others if (YES_NO | _INITIALS).get(label_key(label)) in map(words.get, wanted)}


def _compounds(positive: list[str], labels: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each value that holds a positive label, or else another of the classes, with the label that it holds."""
    # A comma is often part of a class's name, as in "Carcinoma, NOS".
    separators = "[#|;,]" if positive else "[#|;]"
    parts = {label: _parts(label, separators) for label in (*labels, *positive)}
    if not positive and all(map(_is_list, labels)):
        yield from ((label, label) for label in labels if len(parts[label]) > 1)
        return
    alone = {part: label for label in positive or labels if len(parts[label]) == 1 for part in parts[label]}
    for label in labels:
        if (positive or len(parts[label]) > 1) and (held := sorted(parts[label] & alone.keys())):
            yield label, alone[held[0]]


def _is_list(label: str) -> bool:
    return label.startswith("[") and label.endswith("]")


def _parts(label: str, separators: str) -> set[str]:
    """The labels in a list, as JSON or Python writes it, or between separators."""
    parts = re.split(r""",|(?<=['"])\s+(?=['"])""", label[1:-1]) if _is_list(label) else re.split(separators, label)
    return {label_key(part.strip(" '\"")) for part in parts} - {""}


def _look_alike(first: str, second: str) -> bool:
    """One is the other with an ending, or with two letters swapped. Numbers are never slips for each other."""
    short, long = sorted(map(label_key, (first, second)), key=len)
    ending = long.startswith(short) and long.removeprefix(short) in ("s", "es", "e", "d", "ed", ".")
    swapped = sorted(short) == sorted(long) and sum(a != b for a, b in zip(short, long, strict=True)) == 2
    numerals = short.rstrip("ivx") == long.rstrip("ivx")  # Such as "grade IV" and "grade VI".
    return short.isalpha() and len(short) > 2 and (ending or swapped) and not numerals


Cells = Sequence[Mapping[str, str]]
"""By item, its gold and its options by column."""


def build_questions(settings: Mapping[str, QuestionSettings], cells: Cells) -> Task:
    """A cell that cannot be read is passed over here, and reported with its line when the gold is read."""
    return Task(tuple(_question(name, one, cells) for name, one in settings.items()), several=True)


def _question(name: str, settings: QuestionSettings, cells: Cells) -> Question:
    at, common = ("dataset", "questions", name), _common(name, settings)
    written = Counter(row[column] for row in cells for column in settings.gold_columns)
    if settings.options:
        return _item_options(ItemOptions(columns=tuple(settings.options), **common), cells, written)
    if settings.rows:
        columns = [_single(column, one, Counter(), (*at, "rows", column)) for column, one in settings.rows.items()]
        return Rows(columns=tuple(columns), **common)
    if settings.entities:
        return Entities(separator=settings.separator, **common)
    if settings.multiple:
        return _classes(Classes(separator=settings.separator, **common), settings, written, at)
    return _single(name, settings, written, at)


def _common(name: str, settings: AnswerSettings) -> dict[str, Any]:
    return {
        "name": name,
        "ask": settings.ask,
        "definitions": dict(settings.definitions),
        "renames": {label_key(old): new for old, new in settings.labels.items()},
        "absent": tuple(map(label_key, settings.absent or ())),
    }


def _single(
    name: str, settings: AnswerSettings, written: Counter[str], at: tuple[str, ...]
) -> Choice | FreeText | Number:
    common = _common(name, settings)
    if settings.text or settings.number:
        return FreeText(**common) if settings.text else Number(**common)
    listed = {label_key(label): label for label in (*(settings.classes or ()), *(settings.positive or ()))}
    reader, labels = Choice((), spellings=listed, **common), Counter[str]()
    for cell, times in written.items():
        if reader.applies(cell):
            labels[reader.renamed(cell)] += times
    if not labels and not settings.classes:
        raise InputError.under(*at, message="no item has an answer to learn its classes from. List its `classes`.")
    for label, doubt in doubtful_labels(settings, labels, at).items():
        raise InputError.under(*at, message=f"the label '{label}' {doubt}")
    choice = replace(build_choice(settings, labels, at), **common)
    meanings = {choice.match(label) or label: meaning for label, meaning in settings.definitions.items()}
    for label in meanings.keys() - set(choice.classes):
        message = f"'{label}' is not a class. {suggest(label, choice.classes)}"
        raise InputError.under(*at, "definitions", label, message=message)
    return choice if choice.binary else replace(choice, definitions=meanings)


def _classes(question: Classes, settings: QuestionSettings, written: Counter[str], at: tuple[str, ...]) -> Classes:
    labels = Counter[str]()
    for cell in filter(question.applies, written):
        with suppress(UnreadableError):
            named = (question.renamed(str(one)) for one in question.listed_in(cell) if one is not None)
            labels.update({label: written[cell] for label in named if not question.means_none(label)})
    names = class_names(settings, labels, at)
    if len(names) > MAX_CLASSES:
        message = (
            f"it has {len(names):,} classes, and the limit is {MAX_CLASSES}. For free text, write `entities: true`."
        )
        raise InputError.under(*at, message=message)
    if not names:
        remedy = "Write each cell as a JSON list, or give a `separator`, or list its `classes`."
        raise InputError.under(*at, message=f"no class could be read from '{settings.label}'. {remedy}")
    return replace(question, classes=tuple(names))


def _item_options(question: ItemOptions, cells: Cells, written: Counter[str]) -> ItemOptions:
    letters: set[str] = set()
    for row in cells:
        with suppress(UnreadableError):
            letters.update(question.options(row))
    named = {label_key(question.renamed(cell)) for cell in written if question.applies(cell)}
    return replace(question, letters=tuple(sorted(letters)), by_text=not named <= set(map(label_key, letters)))


def left_out(task: Task, test: Sequence[Labelled]) -> Iterator[str]:
    """A notice of the test items that lack the gold of a question."""
    lacking = {name: sum(name not in example.answers for example in test) for name in task.named if task.several}
    if listed := [f"{name} ({count(number, 'item')})" for name, number in lacking.items() if number]:
        yield (
            f"Where the gold is blank or not applicable, only that question is left out: {some(listed, 10)}. "
            'If a blank means that the document states none, give the question `absent: ""`.'
        )
