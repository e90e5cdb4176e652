"""The `dataset` section of a card."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic_core import InitErrorDetails

from harness.core.errors import InputError, Problem
from harness.core.items import Split
from harness.core.labels import label_key
from harness.core.settings import Settings, Text, Texts, distinct_labels
from harness.data.checklists import Checklist, find_checklist
from harness.data.reshape import Where
from harness.data.sources import Sources

Labels = Annotated[Texts, AfterValidator(distinct_labels)]


def _names_a_folder(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", name):
        raise ValueError(f"'{name}' cannot name a folder. Use lower-case letters and digits, with - or _ between them.")
    return name


class Splits(Settings):
    train: Sources | None = None
    validation: Sources | None = None
    """Default: carved from the training split, for the systems that need it."""
    test: Sources
    other_tests: dict[Annotated[str, AfterValidator(_names_a_folder)], Sources] | None = None
    """Further test sets by name, such as a later year. The same fitted systems are scored on each by itself."""


class Shares(Settings):
    """A seeded split, stratified by label."""

    test: float = Field(0.2, gt=0, lt=1)
    validation: float = Field(0.15, gt=0, lt=1)
    seed: int = 0

    @model_validator(mode="after")
    def _leave_some_for_training(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation leave nothing for training. Make them sum to less than 1.")
        return self


class Folds(Settings):
    k: int = Field(5, ge=2, le=100)
    repeats: int = Field(1, ge=1, le=100)
    seed: int = 0


class Review(Settings):
    """How to weight a test set in which only some items were reviewed. It applies to those that have the column."""

    probability: Text | None = None
    """A column with each item's chance of being reviewed, above 0 and up to 1."""
    sampled_within: Text | None = None
    """A column, such as a screener's decision, within whose values items were drawn. Unreviewed rows have no label."""

    @model_validator(mode="after")
    def _names_one_column(self) -> Self:
        if bool(self.probability) == bool(self.sampled_within):
            raise ValueError("give exactly one of probability and sampled_within.")
        return self

    @property
    def column(self) -> str:
        return self.probability or self.sampled_within or ""


class AnswerSettings(Settings):
    """One class, unless `number` or `text` says otherwise."""

    ask: str | None = None
    """The question, as an LLM is asked it. Default: its name."""
    classes: Labels | None = None
    """Every class there may be, in order. Default: those in the data, sorted."""
    ordered: bool = False
    """The classes are a scale, so that weighted kappa applies."""
    positive: Labels | None = None
    """The labels that count as yes. This makes it a yes or no."""
    labels: Annotated[dict[Text, Text], AfterValidator(distinct_labels)] = {}
    """Renames or merges the data's labels. One that is renamed to "" leaves the question out."""
    definitions: dict[Text, str] = {}
    """What each class means, for the bundled prompt."""
    number: bool = False
    """The answer is a number."""
    text: bool = False
    """The answer is a short text."""
    absent: Texts | None = None
    """Cells, such as "" or x, which mean that the document states none. Leaving it empty is then the right answer."""

    @property
    def kinds(self) -> list[str]:
        """The settings that make it something other than one class."""
        switches = ("number", "text", "multiple", "entities", "options", "rows")
        return [name for name in switches if getattr(self, name, None)]

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if len(self.kinds) > 1:
            raise ValueError(f"a question is of one kind. Keep one of {' and '.join(self.kinds)}.")
        for name, kinds in _ONLY_FOR.items():
            if getattr(self, name, None) and (kind := "".join(self.kinds)) not in kinds:
                raise ValueError(f"`{name}` does not go with {f'`{kind}`' if kind else 'one class'}. Remove it.")
        if self.ordered and not self.classes:
            raise ValueError("`ordered` needs the order. List `classes` from lowest to highest.")
        return self


_ONLY_FOR = {
    "classes": ("", "multiple"),
    "definitions": ("", "multiple"),
    "ordered": ("",),
    "positive": ("",),
    "separator": ("multiple", "entities"),
    "absent": ("number", "text", "multiple", "entities", "rows"),
}


def _names_questions(questions: Mapping[str, Any]) -> Any:
    for name in questions:
        if not label_key(name) or "/" in name:
            raise ValueError(f"'{name}' cannot name a question. Use a name that is not blank and has no slash.")
    return distinct_labels(questions)


class QuestionSettings(AnswerSettings):
    """One class, unless `multiple`, `entities`, `number`, `text`, `options` or `rows` says otherwise."""

    label: Text = ""
    """The column with the right answer. A blank or "not applicable" one leaves the question out. Default: its name."""
    multiple: bool = False
    """The answer is any number of the classes."""
    entities: bool = False
    """The answer is any number of short texts."""
    separator: str | None = Field(None, min_length=1)
    """Between the classes or entities in a cell. Default: the cell is a JSON list."""
    options: Texts | None = None
    """For multiple choice: the columns that hold an item's own options, or one that holds a list of them."""
    rows: Annotated[dict[Text, AnswerSettings], AfterValidator(_names_questions)] | None = Field(None, min_length=1)
    """The answer is any number of rows with these columns. The cell is a JSON list of objects."""
    reviewers: list[Text] | None = Field(None, min_length=2, max_length=2)
    """The columns with two reviewers' own answers, to compare a system's agreement with theirs."""
    evidence: Text | None = None
    """The column with what reviewers marked in the text: their words, or a JSON list of [START, END]."""

    @property
    def gold_columns(self) -> list[str]:
        return list(dict.fromkeys([self.label, *(self.reviewers or ())]))

    @model_validator(mode="after")
    def _has_two_reviewers(self) -> Self:
        if self.reviewers and len({column.strip().casefold() for column in self.reviewers}) < 2:
            raise ValueError("`reviewers` names one column twice. Name each reviewer's own.")
        return self


def _with_own_columns(questions: Any) -> Any:
    if not isinstance(questions, dict):
        return questions
    return {name: {"label": name} | one if isinstance(one, dict) else one for name, one in questions.items()}


_ByName = dict[Text, QuestionSettings]
_Questions = Annotated[
    _ByName, BeforeValidator(_with_own_columns, json_schema_input_type=_ByName | str), AfterValidator(_names_questions)
]
_Renames = Annotated[
    dict[Text, Text],
    BeforeValidator(lambda value: value, json_schema_input_type=dict[Text, Text | QuestionSettings] | list[Text]),
    AfterValidator(distinct_labels),
]


class DatasetSettings(Settings):
    splits: Splits | None = None
    """Files that are already split."""
    source: Sources | None = None
    """Files to divide with `split` or `folds`."""
    split: Shares | None = None
    """The shares of a `source` to test and validate on. It is the default, without `folds`."""
    folds: Folds | None = None
    """Cross-validation of a `source`, or of a lone test split."""
    id: Text | None = None
    """The column that identifies an item. Default: its row number, from 1."""
    text: Texts
    """The columns that systems read, joined by a blank line."""
    label: Text | None = None
    """The column with the right answer. A blank one is an error."""
    extract: dict[Text, Text] = {}
    """For extraction: each field's name, and the column that holds its gold text. A blank cell means not stated."""
    questions: _Questions | None = None
    """Several questions by name, or a checklist's name or file, in place of `label` and `extract`."""
    positive: Labels | None = None
    """The labels that count as positive. This makes the task binary; without it every label is a class."""
    classes: Labels | None = None
    """Every label there may be, in the order to show them. Default: those in the data, sorted."""
    ordered: bool | None = None
    """The `classes` are a scale, so that weighted kappa applies."""
    labels: _Renames = {}
    """Renames or merges the data's labels. With a checklist: the questions to ask, each with its column."""
    where: dict[Text, Where] = {}
    """Keeps only the rows that meet a condition on each of these columns."""
    group: Text | None = None
    """A column, such as the patient, whose items stay on one side of a split and are resampled together."""
    fields: list[Text] = []
    """Further columns that bundled prompts show after the text, and that yours may use as `fields.NAME`."""
    review: Review | None = None
    """Weights for a test set of which only a sample was reviewed."""
    slices: list[Text] = []
    """Columns, such as sex or journal, by which the report breaks scores down. No system sees them."""

    _checklist: Checklist | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _from_checklist(cls, value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Self:
        if not isinstance(value, dict) or not isinstance(value.get("questions"), str):
            return cast(Self, validate(value))
        try:
            checklist = find_checklist(value["questions"], info)
            checked: Self = validate(value | {"questions": checklist.with_columns(value.get("labels")), "labels": {}})
        except ValidationError:
            raise
        except (InputError, ValueError) as error:
            problems = error.problems if isinstance(error, InputError) else [Problem(str(error), key=("questions",))]
            details = [
                InitErrorDetails(type="value_error", loc=one.key, input=value, ctx={"error": ValueError(one.message)})
                for one in problems
            ]
            raise ValidationError.from_exception_data(cls.__name__, details) from None
        checked._checklist = checklist
        return checked

    @property
    def checklist(self) -> Checklist | None:
        """The one that the questions came from."""
        return self._checklist

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.label and not self.extract and not self.questions:
            raise ValueError(
                "give `label`, the column with each item's class, or `extract` for fields to extract, or `questions`."
            )
        if self.questions and (self.label or self.extract):
            raise ValueError("`questions` takes the place of `label` and `extract`. Make each of those a question.")
        if self.ordered and not self.classes:
            raise ValueError("`ordered` needs the order. List `classes` from lowest to highest.")
        if not self.label and (self.positive or self.classes or self.labels or self.review):
            raise ValueError("positive, classes, labels and review describe the `label` column. Name it.")
        if len({name.strip().casefold() for name in self.extract} - {""}) < len(self.extract):
            raise ValueError("a reply could not tell the fields of `extract` apart. Give each a name of its own.")
        if self.review and (self.source or self.folds):
            raise ValueError("`review` weights a held-out test set. Use `splits`, without folds.")
        if self.folds and self.splits and self.splits.other_tests:
            raise ValueError("folds fit many models, and other_tests needs one. Give a training split, or remove one.")
        if self.splits and self.source:
            raise ValueError("give `splits` (files that are already split) or `source` (files to divide), not both.")
        if self.split and (self.splits or self.folds):
            raise ValueError("`split` divides a `source`, and cannot go with `splits` or `folds`.")
        if self.folds and self.splits and (self.splits.train or self.splits.validation):
            raise ValueError("`folds` needs a dataset with only a test split. Remove train and validation, or folds.")
        for column in filter(self.is_label, (*self.text, *self.fields, *self.option_columns)):
            raise ValueError(f"'{column}' is the label, so systems cannot read it. Remove it from text and fields.")
        return self

    def is_label(self, column: str) -> bool:
        """Whether a column holds gold answers."""
        return column.strip().casefold() in (name.strip().casefold() for name in self.gold_columns)

    @property
    def gold_columns(self) -> list[str]:
        asked = (column for one in (self.questions or {}).values() for column in (*one.gold_columns, one.evidence))
        return list(filter(None, (self.label, *self.extract.values(), *asked)))

    @property
    def option_columns(self) -> list[str]:
        return [column for question in (self.questions or {}).values() for column in question.options or ()]

    @property
    def trainable(self) -> bool:
        return bool(self.splits is None or self.folds or self.splits.train)

    @property
    def has_validation(self) -> bool:
        return self.trainable or bool(self.splits and self.splits.validation)

    @property
    def other_tests(self) -> dict[str, Sources]:
        return (self.splits and self.splits.other_tests) or {}

    def sources(self) -> Iterator[tuple[Split, Sources]]:
        """The given splits. A `source` counts as the test split's files."""
        if self.source:
            yield "test", self.source
        elif self.splits:
            split: Split
            for split in ("train", "validation", "test"):
                if given := getattr(self.splits, split):
                    yield split, given
