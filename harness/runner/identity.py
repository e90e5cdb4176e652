"""Each system as it runs, and the hashes that identify it.

Our own kinds and measures have a VERSION that we raise. Nobody can be relied on to do that for a plug-in, so its code
is hashed, with the files that it or its settings name.
"""

import ast
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.card.sweeps import choosing_metric, trial_problems
from harness.core.code import OURS, Code, code_of
from harness.core.errors import InputError
from harness.core.files import digest, file_digest
from harness.core.settings import Settings, existing
from harness.measures.base import Measure
from harness.metrics import METRICS
from harness.systems.base import DECIDING, System
from harness.systems.settings.sweep import Trial, value_at

_FILE_NAME = re.compile(r".{1,250}\.\w{1,12}")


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


def is_plugin(settings: Settings) -> bool:
    return _package(type(settings)) != OURS


def plugin_provenance(settings: Settings, folders: Sequence[Path]) -> dict[str, str]:
    """Empty for one of ours. `folders` are where a relative path in its settings may start."""
    if not is_plugin(settings):
        return {}
    named = list(dict.fromkeys(map(file_digest, named_files(settings, folders))))
    return {"code": _code_hash(type(settings))} | ({"files": digest(named)} if named else {})


def named_files(settings: Settings, folders: Sequence[Path]) -> list[Path]:
    """Those that a plug-in's settings or code name."""
    if not is_plugin(settings):
        return []
    names = [(value, folders) for value in _leaves(settings.model_dump())]
    names += [(name, [source.parent, Path(), *folders]) for source, name in _names_in_code(type(settings))]
    return [file for name, starts in names for file in _files_named(name, starts)]


def plugin_code(settings: Iterable[Settings], metrics: Iterable[str] = ()) -> Code:
    """The code behind those of these systems, measures and metrics that are not ours."""
    names = {re.split("[@/]", name)[0] for name in metrics}
    modules = [entry.module for entry in entry_points(group=METRICS.group) if entry.name in names] if names else []
    modules += [type(one).__module__ for one in settings]
    return code_of(sorted({module.partition(".")[0] for module in modules} - {OURS}))


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


@cache  # For the class, since an edit takes effect only when the module is loaded again.
def _code_hash(kind: type) -> str:
    # A class from a notebook has no file to compare, so nothing that it made earlier is trusted.
    return code.hash if (code := code_of([_package(kind)])).files else uuid.uuid4().hex


@cache
def _names_in_code(kind: type) -> list[tuple[Path, str]]:
    """Each string in its code that looks like a file's name, such as that of a word list or a saved model."""
    found = []
    for file in (file for file in code_of([_package(kind)]).files if file.suffix == ".py"):
        with suppress(SyntaxError, ValueError):  # Then nothing imports it.
            values = (node.value for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Constant))
            found += [(file, value) for value in values if isinstance(value, str) and _FILE_NAME.fullmatch(value)]
    return found


def _leaves(value: Any) -> Iterator[str | Path]:
    if isinstance(value, dict | list | tuple):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _leaves(one)
    elif isinstance(value, str | Path) and value:
        yield value


def _files_named(value: str | Path, folders: Sequence[Path]) -> Iterator[Path]:
    """A file, or the files directly in a folder, as those of a saved model are."""
    for path in dict.fromkeys(filter(None, (existing(folder, value) for folder in folders))):
        yield from (file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.is_file())
