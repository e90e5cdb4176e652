"""What is fixed before anyone reads a document: an audit's plan, or that of a rating or match study."""

import json
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from harness.core.errors import InputError, count, suggest
from harness.core.files import digest
from harness.core.labels import label_key
from harness.core.settings import distinct_labels
from harness.stats.exact import clopper_pearson
from harness.stats.sequential import agreement_chances, look_alphas, look_sizes, paired_chances, sample_size, tango

Reading = Literal["agreement", "paired"]
MOST_DOCUMENTS, MOST_LOOKS = 100_000, 60
FORMAT = 1
UNSURE, SKIPPED = "unsure", "skipped"
UNDECIDED = {"unsure": UNSURE, "skip": SKIPPED, "skipped": SKIPPED}
"""What a reviewer may write in place of a label."""


@dataclass(frozen=True)
class Design:
    """The numbers of an audit: its size, looks, power and reviewing hours."""

    accuracy: float = 0.98
    margin: float = 0.02
    alpha: float = 0.05
    beta: float = 0.025
    looks: int = 12
    size: int | None = None
    """In place of the formula's."""
    reading: Reading | None = None
    prevalence: float = 1
    """The audited class's expected share of the documents."""

    def __post_init__(self) -> None:
        shares = {"accuracy": (1, 0.98), "margin": (1, 0.02), "alpha": (0.5, 0.05), "beta": (0.5, 0.025)}
        for name, (limit, example) in shares.items():
            if not 1e-9 < (value := getattr(self, name)) < limit:
                raise InputError(f"--{name} is {value:g}. Give a number above 0 and below {limit}, such as {example}.")
        if self.margin >= self.accuracy:
            raise InputError("--margin is not below --accuracy, so every model would pass. Give a smaller margin.")
        if not 1e-9 < self.prevalence <= 1:
            raise InputError(f"--prevalence is {self.prevalence:g}. Give a number above 0 and at most 1, such as 0.35.")
        if self.size and self.size > MOST_DOCUMENTS:
            raise InputError(f"An audit holds {MOST_DOCUMENTS:,} documents. Give a smaller --size.")
        if self.documents > MOST_DOCUMENTS:
            raise InputError(
                f"This plan needs {self.documents:,} documents, and an audit holds {MOST_DOCUMENTS:,}. Widen --margin."
            )
        most = min(MOST_LOOKS, self.n)
        if not 1 <= self.looks <= most:
            raise InputError(f"--looks is {self.looks}. With {count(self.n, 'document')}, give from 1 to {most}.")
        if not self._could_pass(self.n):
            remedy = "Widen --margin"
            if enough := next(filter(self._could_pass, (self.n * 2**times for times in range(1, 12))), None):
                remedy += f", or review more with --size, such as --size {enough}"
            raise InputError(f"With {count(self.n, 'document')} even a model with no errors could not pass. {remedy}.")

    @property
    def n(self) -> int:
        """Documents of the audited class at the last look."""
        return self.size or sample_size(self.accuracy, self.margin, self.alpha, self.beta)

    @property
    def documents(self) -> int:
        return self.documents_for(self.n)

    def documents_for(self, n: int) -> int:
        """How many to draw in order to expect `n` of the audited class."""
        return ceil(round(n / self.prevalence, 6))

    @property
    def sizes(self) -> list[int]:
        return look_sizes(self.n, self.looks)

    @property
    def alphas(self) -> list[float]:
        return look_alphas(self.alpha, self.looks)

    @property
    def threshold(self) -> float:
        """What an interval has to lie above."""
        return -self.margin if self.reading == "paired" else round(self.accuracy - self.margin, 12)

    def _could_pass(self, n: int) -> bool:
        level = 1 - self.alphas[-1]
        return (tango(0, 0, n, level) if self.reading == "paired" else clopper_pearson(n, n, level))[0] > self.threshold

    def chances(self, reading: Reading) -> dict[str, float]:
        """Of a pass: for a model of the claimed accuracy, and for one that is worse by the margin."""
        good, poor, looks = self.accuracy, self.accuracy - self.margin, (self.sizes, self.alphas)
        if reading == "agreement":
            power, false_pass = (agreement_chances(truth, poor, *looks)[0] for truth in (good, poor))
        else:  # Beside an expert of the claimed accuracy, whose errors are independent of the model's.
            power, false_pass = (
                paired_chances(truth * (1 - good), good * (1 - truth), self.margin, *looks)[0] for truth in (good, poor)
            )
        return {"power": power, "false_pass": false_pass}

    def explain(self, reading: Reading) -> str:
        bar, points = percent(self.accuracy - self.margin), f"{100 * self.margin:g} percentage points"
        if reading == "paired":
            return (
                f"Reviewers can be wrong too. The model passes if it is less than {points} behind a single reviewer, "
                "or ahead by any amount: this tests non-inferiority, not two-sided equivalence. "
                "To tell who was right, two people read every document and a third settles their differences."
            )
        both = self.accuracy**2 + (1 - self.accuracy) ** 2
        return (
            f"The reviewers are taken to be right. The model passes if it agrees with them on more than {bar} of "
            f"documents. Their errors count against it: a model and a reviewer who are each {percent(self.accuracy)} "
            f"right on a yes-or-no question, independently, agree on about {both:.1%}."
        )

    def figures(self, twice: float, minutes: float) -> dict[str, Any]:
        """What `audit plan` prints. Until a reading is chosen, the figures at the top are for agreement."""
        if not 0 < minutes <= 600:
            raise InputError(f"--minutes is {minutes:g}. Give the minutes that one document takes, up to 600.")
        kinds: list[Reading] = [self.reading] if self.reading else ["agreement", "paired"]
        readings = {
            kind: self.chances(kind) | {"hours": self.documents * (2 if kind == "paired" else 1 + twice) * minutes / 60}
            for kind in kinds
        }
        looks = [{"n": n, "alpha": alpha} for n, alpha in zip(self.sizes, self.alphas, strict=True)]
        return {"n": self.n, "documents": self.documents, **readings[kinds[0]], "readings": readings, "looks": looks}


def percent(share: float) -> str:
    return f"{100 * share:g}%"


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: int = FORMAT
    mode: Literal["audit", "rating", "match"]
    question: str
    labels: list[str]
    """What reviewers choose from. It never comes from the model's answers, which it would give away."""
    seed: int = 0
    twice: float = 0
    """The share of documents that two reviewers read."""
    design: Design | None = None
    model: str | None = None
    """The audited model, or the LLM that shortened the explanations."""
    audited: str | None = None
    """The audited class. None means all documents together."""
    methods: list[str] = []
    """In a rating study, what made the two explanations."""
    left_out: int = 0
    """In a rating study, the pairs that could not be shortened."""

    @property
    def asks(self) -> list[str]:
        """What each document needs a label for. These name a sheet's columns."""
        return ["rating of A", "rating of B"] if self.mode == "rating" else ["label"]

    def find(self, label: str) -> str | None:
        return next((own for own in self.labels if label_key(own) == label_key(label)), None)


@dataclass(frozen=True)
class Choices:
    """What the user has to decide before a plan is frozen."""

    model: str | None
    labels: list[str]
    audited: str | None
    all_classes: bool
    question: str = "Which label fits this document?"
    seed: int = 0


def share_read_twice(design: Design | None, given: float | None) -> float:
    if given is not None and not 0 <= given <= 1:
        raise InputError(f"--twice is {given:g}. Give a share from 0 to 1, such as 0.1.")
    if design and design.reading == "paired":
        if given not in (None, 1):
            raise InputError("The paired reading needs every document read twice. Leave out --twice.")
        return 1
    return 0.1 if given is None else given


def audit_plan(design: Design, twice: float, choices: Choices) -> Plan:
    """Raises one error that names every choice still to be made."""
    problems = []
    if design.reading is None:
        problems.append(
            f"Choose what a pass means.\n  --reading agreement: {design.explain('agreement')}\n"
            f"  --reading paired: {design.explain('paired')}"
        )
    if (choices.audited is not None) == choices.all_classes:
        problems.append(
            "Say which class is audited: a model can be accurate on one class and not overall, or the reverse.\n"
            "  --class NAME: the documents that reviewers give this label.\n  --all-classes: all documents together."
        )
    elif choices.all_classes != (design.prevalence == 1):
        problems.append("--class and --prevalence go together: the class's expected share sets how many to draw.")
    if not (choices.model or "").strip():
        problems.append("Name the model and its version with --model. A change of model starts a new audit.")
    plan = Plan(
        mode="audit",
        question=choices.question,
        labels=choices.labels,
        seed=choices.seed,
        twice=twice,
        design=design,
        model=(choices.model or "").strip(),
    )
    audited = None if choices.audited is None else plan.find(choices.audited)
    if problem := _problem_with(choices.labels):
        problems.append(problem)
    elif choices.audited is not None and audited is None:
        remedy = f"{suggest(choices.audited, plan.labels)} For all documents together, give --all-classes."
        problems.append(f"--class: '{choices.audited}' is not one of the labels. {remedy}")
    if problems:
        raise InputError(*problems)
    return plan.model_copy(update={"audited": audited})


def _problem_with(labels: list[str]) -> str | None:
    if len(labels) < 2:
        return "List at least two labels for reviewers to choose from: --labels A,B or --labels-file FILE."
    if taken := [label for label in labels if label_key(label) in UNDECIDED or not label_key(label)]:
        return f"--labels: '{taken[0]}' cannot be a label. Reviewers can always answer 'unsure' or 'skip'. Rename it."
    try:
        distinct_labels(labels)
    except ValueError as error:
        return f"--labels: {error}"
    return None


def plan_hash(text: str) -> str:
    """Of the stored values, so that neither line ends nor a later version's defaults change it."""
    return digest(json.loads(text))


def read_plan(path: Path) -> tuple[Plan, str]:
    try:
        text = path.read_text(encoding="utf-8")
        if json.loads(text)["format"] > FORMAT:
            raise InputError.at(path, None, "was written by a newer clinical-harness. Upgrade to read it.")
        return Plan.model_validate_json(text), plan_hash(text)
    except (FileNotFoundError, NotADirectoryError):
        message = f"is not an audit: it has no {path.name}. `harness audit plan --out` starts one."
        raise InputError.at(path.parent, None, message) from None
    except (ValueError, LookupError, TypeError):
        raise InputError.at(path, None, "is not an audit's plan, or is damaged. Restore it from a copy.") from None
