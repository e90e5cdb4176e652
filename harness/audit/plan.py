"""What is fixed before anyone reads a document: an audit's plan, or that of a rating or match study."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from harness.audit.design import Design
from harness.core.errors import InputError, suggest
from harness.core.files import digest
from harness.core.labels import label_key
from harness.core.settings import distinct_labels

FORMAT = 1
UNSURE, SKIPPED = "unsure", "skipped"
UNDECIDED = {"unsure": UNSURE, "skip": SKIPPED, "skipped": SKIPPED}
"""What a reviewer may write in place of a label."""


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
