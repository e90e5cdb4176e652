"""Each system as it runs: as the card has it, or with a trial's settings. And the hashes that identify it."""

import json
from dataclasses import dataclass, field
from typing import Any

from harness.card.model import Card
from harness.card.sweeps import choosing_metric, trial_problems
from harness.core.errors import InputError
from harness.core.files import digest
from harness.measures.base import Measure
from harness.systems.base import DECIDING, System
from harness.systems.settings.sweep import Trial, value_at


@dataclass
class Variant:
    name: str
    """For a trial, with its settings. No system has a space in its name."""
    system: System
    columns: list[str]
    """Those that it reads."""
    values: dict[str, Any] = field(default_factory=dict)
    """Of the swept settings."""
    provenance: dict[str, Any] | None = None
    """None until it has passed its preflight."""
    run_state: dict[str, Any] = field(default_factory=dict)

    @property
    def identity(self) -> str:
        """Of all that can change what it fits and answers."""
        # Defaults are left out, so that a setting added by a later version does not empty the cache.
        settings = self.system.model_dump(mode="json", exclude=self.system.UNHASHED, exclude_defaults=True)
        described = [self.system.kind, self.system.VERSION, settings, self.provenance, self.columns]
        return digest(json.dumps(described, sort_keys=True))


class Variants:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._made: dict[tuple[str, Trial | None], Variant] = {}
        self._asks: dict[str, bool] = {}

    def get(self, name: str, trial: Trial | None = None) -> Variant:
        if (name, trial) not in self._made:
            self._made[name, trial] = self._make(name, trial)
        return self._made[name, trial]

    def _make(self, name: str, trial: Trial | None) -> Variant:
        system, values, text = self._card.systems[name], {}, self._card.dataset.text
        if trial is not None and (sweep := system.sweep):
            if problems := trial_problems(system, trial, self._card.dataset):  # Of values that are each valid alone.
                raise InputError(*problems)
            system = sweep.applied(system, trial)
            given = system.model_dump(mode="json", exclude_unset=True)
            values = {key: value_at(given, key) for key in sweep.over}
            name = f"{name} ({in_words(values)})"
        return Variant(name, system, system.input or text, values)

    def known_trials(self, name: str) -> list[Trial | None]:
        sweep = self._card.systems[name].sweep
        return [*sweep.known_trials()] if sweep else [None]

    def known(self, name: str) -> list[Variant]:
        """What a system may turn out to be, as far as that is known beforehand."""
        return [self.get(name, trial) for trial in self.known_trials(name)]

    def asks(self, name: str) -> bool:
        if name not in self._asks:
            self._asks[name] = any(variant.system.asks for variant in self.known(name))
        return self._asks[name]

    def ready(self, name: str) -> bool:
        return all(variant.provenance is not None for variant in self.known(name))

    def provenance(self, name: str) -> dict[str, Any]:
        """A ready system's. With a sweep, what its trials have in common, and a hash of the rest."""
        first, *rest = known = [variant.provenance or {} for variant in self.known(name)]
        if not (sweep := self._card.systems[name].sweep):
            return first
        shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in rest)}
        if sweep.search == "bayesian":
            from importlib.metadata import version

            shared["optuna"] = version("optuna")  # Another version may pick other trials.
        self.get(name).provenance = provenance = shared | {"trials": digest(json.dumps(known, sort_keys=True))}
        return provenance

    def trial_facts(self, name: str, trial: Variant, fitted: str | None) -> dict[str, Any]:
        """What a result says of a trial, beside its score."""
        shared = self.get(name).provenance or {}
        own = {key: value for key, value in (trial.provenance or {}).items() if key not in shared}
        return {"settings": trial.values} | {key: fact for key, fact in (("hash", fitted), ("provenance", own)) if fact}

    def hash(self, name: str) -> str:
        """Of all that can change a system's outputs, other than the data."""
        own = self.get(name)
        deciding = own.system.model_dump(mode="json", include=DECIDING, exclude_defaults=True)
        if own.system.window and deciding.get("too_long") == "cut":  # Windows are in an encoder's provenance instead.
            del deciding["too_long"]
        if own.system.sweep:
            deciding["chosen_by"] = choosing_metric(own.system, self._card.metrics).name
        return digest(own.identity, deciding, [self.hash(other) for other in own.system.dependencies])


def measure_hash(name: str, measure: Measure, provenance: dict[str, Any]) -> str:
    settings = measure.model_dump(mode="json", exclude=measure.UNHASHED, exclude_defaults=True)
    return digest(json.dumps([name, measure.VERSION, settings, provenance], sort_keys=True))


def in_words(values: dict[str, Any]) -> str:
    shown = {key: one if isinstance(one, str) else json.dumps(one, ensure_ascii=False) for key, one in values.items()}
    return ", ".join(f"{key}={value}" for key, value in shown.items())
