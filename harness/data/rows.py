"""From a split's tables to labelled items."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from harness.core.errors import InputError, Problem, UnreadableError, count, suggest
from harness.core.field_values import as_stated
from harness.core.items import Item, Labelled, Split
from harness.core.labels import Task, Value, label_key
from harness.data.classes import renamed
from harness.data.settings import DatasetSettings
from harness.data.table import Table

_SHOWN = 10  # Mistakes listed for one split.
_UNFAIR = (
    "this split was reviewed only in part, so a threshold fitted on it would promise more recall than it gives. "
    "Give a validation split that was reviewed whole."
)


@dataclass(slots=True)
class _Kept:
    item: Item
    label: str
    group: str | None
    slices: dict[str, str]
    file: str
    line: int
    extract: dict[str, str]
    review: str | None
    """Its value in the column that `review` names, where that applies."""
    cells: dict[str, str]
    """Its gold and options for `dataset.questions`, by column."""


class Rows:
    """One given split: every row of its files, and the items that the filter keeps."""

    def __init__(self, split: Split, tables: list[Table], settings: DatasetSettings, inputs: Sequence[str]) -> None:
        self.split, self.tables, self._settings = split, tables, settings
        self.ids: list[str] = []
        """Of every row, kept or not."""
        self._kept: list[_Kept] = []
        review = settings.review
        has = (name.casefold() for table in tables for name in table.columns)
        self.review = review if review and review.column.strip().casefold() in has else None
        given = settings.splits and settings.splits.validation
        self._tunes = split == "validation" or (split == "train" and not given)
        self.unreviewed: Counter[str] = Counter()
        """Rows without a label, by their value in the column that was sampled within."""
        visible = list(dict.fromkeys([*settings.text, *settings.fields, *settings.option_columns, *inputs]))
        problems = [problem for table in tables for problem in self._read(table, visible)]
        raise_if_any(problems or list(self._check()))

    def column(self, name: str) -> list[str]:
        """A column's value in every row, kept or not."""
        return [row[own] for table in self.tables for own in [table.column(name)] for row in table.rows]

    def labels(self) -> Counter[str]:
        return Counter(kept.label for kept in self._kept)

    def items(self, ids: Sequence[str]) -> list[Item]:
        by_id = {kept.item.id: kept.item for kept in self._kept}
        return [by_id[one] for one in ids]

    def cells(self) -> list[dict[str, str]]:
        return [kept.cells for kept in self._kept]

    def with_labels(self, faults: Mapping[str, str]) -> list[Problem]:
        """A problem at the first row with each of these labels. `faults` says what is wrong with each."""
        first: dict[str, _Kept] = {}
        for kept in self._kept:
            if kept.label in faults:
                first.setdefault(kept.label, kept)
        return [Problem(f"the label '{label}' {faults[label]}", kept.file, kept.line) for label, kept in first.items()]

    def labelled(self, task: Task) -> list[Labelled]:
        gold = {label: task.match(label) if task.classes else "" for label in self.labels()}
        classes = self._settings.classes or []
        unknown = (label for label, match in gold.items() if match is None)
        raise_if_any(self.with_labels({one: f"is not in dataset.classes. {suggest(one, classes)}" for one in unknown}))
        examples = [
            Labelled(kept.item, gold[kept.label] or "", kept.group, kept.slices, kept.extract, weight)
            for kept, weight in zip(self._kept, self._weights(), strict=True)
        ]
        if task.several:
            problems: dict[str, Problem] = {}
            examples = [self._answered(*both, task, problems) for both in zip(examples, self._kept, strict=True)]
            raise_if_any(list(problems.values()))
        return examples

    def _answered(self, example: Labelled, kept: _Kept, task: Task, problems: dict[str, Problem]) -> Labelled:
        """With the gold of each question. `problems` gets the first place of each cell that cannot be read."""
        from harness.data.quotations import Document

        answers, reviews, evidence = {}, {}, {}
        document = Document(kept.item.fields, self._settings.text)
        for name, settings in (self._settings.questions or {}).items():
            gold: dict[str, Value] = {}
            for column in filter(None, (*settings.gold_columns, settings.evidence)):
                try:
                    if column in settings.gold_columns:
                        gold[column] = task.named[name].for_item(kept.cells).gold(kept.cells[column])
                    if column == settings.evidence and (marks := document.marked(kept.cells[column])):
                        evidence[name] = marks
                except UnreadableError as error:
                    message = f"in '{column}', for the question '{name}': {error}. {error.remedy}".strip()
                    problems.setdefault(message, Problem(message, kept.file, kept.line))
            if gold.get(settings.label) is not None:
                answers[name] = gold[settings.label]
            if settings.reviewers and None not in (both := list(map(gold.get, settings.reviewers))):
                reviews[name] = both[0], both[1]
        return replace(example, answers=answers, reviews=reviews, evidence=evidence)

    def _weights(self) -> list[float]:
        if self.review is None or self.split != "test":
            return [1] * len(self._kept)
        values = [kept.review or "" for kept in self._kept]
        if self.review.probability:
            return [1 / _chance(value) for value in values]
        reviewed = Counter(map(label_key, values))
        if never := [value for value in self.unreviewed if value not in reviewed]:
            message = f"no row with '{never[0]}' in '{self.review.column}' has a label, so none can stand for them."
            raise InputError.at(self.tables[0].name, None, f"{message} Review a random sample of them.")
        return [1 + self.unreviewed[key] / reviewed[key] for key in map(label_key, values)]

    def _read(self, table: Table, visible: list[str]) -> Iterator[Problem]:
        settings, own = self._settings, {}
        wanted = {
            *visible,
            *settings.gold_columns,
            *settings.where,
            *settings.slices,
            *filter(None, (settings.id, settings.group, self.review.column if self.review else None)),
        }
        for name in sorted(wanted):
            try:
                own[name] = table.column(name)
            except InputError as error:
                if "," in name and {part.strip() for part in name.split(",")} <= set(table.columns):
                    yield Problem(f"'{name}' is read as one column. Write a list: [{name}].", key=("dataset",))
                else:
                    yield from error.problems
        if len(own) < len(wanted):
            return
        asked = [*settings.gold_columns, *settings.option_columns] if settings.questions else []
        rename = cache(partial(renamed, renames=settings.labels))
        sampled = self.split == "test" and self.review and self.review.sampled_within
        # A filter on the label must not hide the rows that the reviewed ones stand for.
        but_label = {name: condition for name, condition in settings.where.items() if not settings.is_label(name)}
        for line, row in table:
            self.ids.append(row[own[settings.id]] if settings.id else str(len(self.ids) + 1))
            label = row[own[settings.label]] if settings.label else ""
            where = but_label if (unreviewed := sampled and not label) else settings.where
            if where and not all(condition.allows(row[own[name]]) for name, condition in where.items()):
                continue
            review = row[own[self.review.column]] if self.review else None
            if unreviewed:
                self.unreviewed[label_key(review or "")] += 1
                continue
            extract = {name: as_stated(row[own[column]]) for name, column in settings.extract.items()}
            fields = {name: row[own[name]] for name in visible}
            item = Item(self.ids[-1], join_text(fields, settings.text), fields, self.split, len(self.ids) - 1)
            group = row[own[settings.group]] if settings.group else None
            slices = {name: row[own[name]] for name in settings.slices}
            cells = {name: row[own[name]] for name in asked}
            self._kept.append(_Kept(item, rename(label), group, slices, table.name, line, extract, review, cells))

    def _check(self) -> Iterator[Problem]:
        settings, name = self._settings, self.tables[0].name
        if not self.ids:
            yield Problem("is empty: it has a header but no rows of data.", name)
        elif not self._kept:
            message = f"this filter selects none of the {count(len(self.ids), 'row')} in {name}. Check its values."
            yield Problem(message, key=("dataset", "where"))
        first: dict[str, _Kept] = {}
        for kept in self._kept:
            if self.review and self.review.probability and not 0 < _chance(kept.review or "") <= 1:
                message = f"'{kept.review}' is not a probability of review. Write a number above 0 and up to 1."
                yield Problem(message, kept.file, kept.line)
            elif self.review and self.review.probability and self._tunes and _chance(kept.review or "") < 1:
                yield Problem(_UNFAIR, kept.file, kept.line)
            if settings.label and not kept.label and self.review and self.review.sampled_within and self._tunes:
                yield Problem(_UNFAIR, kept.file, kept.line)
            elif settings.label and not kept.label:
                remedy = f'Fill it in, or leave such rows out with `where: {{{settings.label}: {{not: ""}}}}`.'
                yield Problem(f"the label is blank. {remedy}", kept.file, kept.line)
            if kept.group == "":
                yield Problem(f"the group ('{settings.group}') is blank. Fill it in.", kept.file, kept.line)
            if not kept.item.id:
                yield Problem("the id is blank. Fill it in, or remove dataset.id.", kept.file, kept.line)
            elif (earlier := first.setdefault(kept.item.id, kept)) is not kept:
                message = f"the id '{kept.item.id}' is also at {earlier.file}:{earlier.line}. Ids must be unique"
                yield Problem(f"{message}: remove the repeat, or remove dataset.id.", kept.file, kept.line)


def _chance(cell: str) -> float:
    try:
        return float(cell.removesuffix("%")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        return 0


def join_text(fields: Mapping[str, str], columns: Sequence[str]) -> str:
    return "\n\n".join([fields[column] for column in columns if fields[column]])


def raise_if_any(problems: list[Problem]) -> None:
    if problems:
        more = [f"… and {count(len(problems) - _SHOWN, 'more mistake')}."] if len(problems) > _SHOWN else []
        raise InputError(*problems[:_SHOWN], *more)
