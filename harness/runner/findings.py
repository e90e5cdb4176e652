"""What an execution's jobs have found so far."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

from harness.core.items import Output
from harness.core.result import Fitted
from harness.runner.choosing import Choice, Scored
from harness.runner.plan import Fit, Job, Lane, Measuring, Predict
from harness.systems.base import Artefact


@dataclass
class Findings:
    done: set[Job] = field(default_factory=set)
    artefacts: dict[Fit, Artefact] = field(default_factory=dict)
    outputs: dict[Predict, list[Output]] = field(default_factory=dict)
    """Before any threshold."""
    measured: dict[Measuring, list[Any]] = field(default_factory=dict)
    tuned: dict[Lane, Fitted] = field(default_factory=dict)
    untuned: dict[Lane, str] = field(default_factory=dict)
    """Why a threshold could not be fitted."""
    scores: dict[Lane, Scored] = field(default_factory=dict)
    choices: dict[Lane, Choice] = field(default_factory=dict)

    def copy(self) -> "Findings":
        return Findings(**{name: copy(found) for name, found in vars(self).items()})

    def take(self, other: "Findings", job: Job) -> None:
        """What one job found there."""
        self.done.add(job)
        for name, found in vars(other).items():
            if name != "done":
                getattr(self, name).update({key: found[key] for key in (job, job.lane) if key in found})
