"""What the leaderboard stores: tracks, entries, ranks and releases. Each file has a format version and a seal."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML

from harness.card.model import Name
from harness.core.errors import InputError
from harness.core.files import digest, read_text
from harness.core.result import Difference, Estimate, Method

FORMAT = 2
Verdict = Literal["beats", "ties", "trails"]
"""A tie means only that the two cannot be told apart."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: int = FORMAT
    seal: str = ""
    """The hash of the rest. It shows that a file was edited; it cannot show who made it."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = json.loads(read_text(path))
            if stored["format"] > FORMAT:
                raise InputError.at(path, None, "was written by a newer clinical-harness. Upgrade to read it.")
            return cls.model_validate(stored)
        except ValidationError as failure:
            first = failure.errors()[0]
            raise InputError.at(
                path, None, f"is malformed: {'.'.join(map(str, first['loc']))}: {first['msg']}."
            ) from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError.at(path, None, "is malformed: it is not a JSON object with a `format`.") from None

    @property
    def intact(self) -> bool:
        return self.seal == _seal_of(self.model_dump(mode="json", exclude_unset=True))

    def as_stored(self) -> str:
        """The text of a file that was read, without any field that a later format added."""
        return json.dumps(self.model_dump(mode="json", exclude_unset=True), indent=1) + "\n"

    def sealed(self, indent: int | None = 1) -> str:
        """The file's text."""
        content = self.model_dump(mode="json")
        return json.dumps(content | {"seal": _seal_of(content)}, indent=indent) + "\n"


def _seal_of(content: dict[str, Any]) -> str:
    return digest(json.dumps(content | {"seal": ""}, sort_keys=True))


class Pinned(BaseModel):
    """A measure, such as a judge, as every entry must have taken it."""

    settings: dict[str, Any]
    hash: str


class TrackRecord(Record):
    """One version of a track, with enough of its card to score its entries after the card has moved on."""

    name: Name
    version: int
    card: str
    """The card's path, relative to the folder that holds the leaderboard."""
    description: str | None
    licence: str | None
    credit: str | None
    datasheet: str | None
    reference: str | None
    restricted: bool
    dataset: dict[str, Any]
    questions: list[str] = []
    """Those of `dataset.questions`."""
    metrics: list[str]
    measures: dict[str, Pinned] = {}
    intervals: Method
    calls: int | None = None
    """The most model calls that an explainer may make for a text."""
    n: int
    definition_hash: str
    """Of the dataset section and its local files, to tell without any download that they are unchanged."""
    data_hash: str


class Entry(Record):
    """One system on one version of a track. It holds no gold label or key, and no text but extracted fields."""

    name: Name
    system: str
    """Its name in the card."""
    track: Name
    track_version: int
    data_hash: str
    metric_version: int
    measures: dict[str, str] = {}
    """The hash of each measure in its outputs."""
    origin: Literal["harness", "imported"]
    credit: str | None
    """Who published the predictions, or who ran the system."""
    what: str | None = None
    """Such as "a language model"."""
    publication: str | None = Field(None, pattern=r"^https?://\S+$")
    chosen_on_test: bool = False
    """Its prompt or settings were chosen by their scores on these test items."""
    notes: str | None
    date: str
    model: str | None
    settings: dict[str, Any]
    system_hash: str
    provenance: dict[str, Any]
    prompt: str | None
    """The template, if it is not one of the card's."""
    thresholds: list[float]
    versions: dict[str, str]
    usage: dict[str, Any] | None
    cost: float | None
    """Of its API requests, in US dollars. None means unknown."""
    command: str
    status: dict[str, int]
    flags: dict[str, int]
    metrics: dict[str, Estimate]
    outputs_hash: str


@cache
def _known() -> dict[str, dict[str, str]]:
    """The names by which readers know models."""
    return dict(YAML(typ="safe").load(Path(__file__).with_name("names.yaml")))


def _key(model: str) -> str:
    return re.sub(r"-20\d\d-?\d\d-?\d\d$", "", model.rpartition("/")[2].lower())


def title_of(name: str, model: str | None) -> str:
    """An entry is known by its model, or else by its own name."""
    return (_known()["llms"] | _known()["others"]).get(_key(model or name), (model or name).rpartition("/")[2])


def is_known_llm(model: str | None) -> bool:
    return _key(model or "") in _known()["llms"]


class Standing(BaseModel):
    """A row of a ranked table."""

    name: str
    model: str | None
    origin: str
    cost: float | None = None
    llm: bool = False
    chosen_on_test: bool = False
    metrics: dict[str, Estimate]
    by_question: dict[str, Estimate] = {}
    """The first metric that has a score for each of several questions, as METRIC/QUESTION."""
    best_rank: int | None = None
    worst_rank: int | None = None
    against_reference: Difference | None = None
    """Its p-value is corrected for all comparisons with the reference. Its interval is not."""
    verdict: Verdict | None = None

    @property
    def title(self) -> str:
        return title_of(self.name, self.model)

    @property
    def rank(self) -> str:
        if self.best_rank is None:
            return "none"
        return str(self.best_rank) if self.best_rank == self.worst_rank else f"{self.best_rank}–{self.worst_rank}"


class Ranks(Record):
    """All that a site or a release shows of how a track's entries compare."""

    basis: str
    """The hash of the track and the entries that were ranked."""
    standings: list[Standing]
    """Best first."""
    reference: str | None
    head_to_head: list[list[list[int | None]]]
    """For each entry with a score, against each lower one: the difference, its bounds and the adjusted p-value in
    thousandths, whether it is clearly better (1) or worse (-1), and the number of items on which each does better."""
    missed: tuple[float, float] | None = None
    """On a screening track: how many studies the best entry missed, and how many there were to include."""

    @property
    def scored(self) -> list[Standing]:
        return self.standings[: len(self.head_to_head)]

    @property
    def reference_row(self) -> Standing | None:
        return next((row for row in self.standings if row.name == self.reference), None)

    @property
    def contenders(self) -> list[Standing]:
        """The entries that neither family of tests rules out of first place."""
        beaten = self.reference if any(row.verdict == "beats" for row in self.standings) else None
        return [row for row in self.scored if row.best_rank == 1 and row.verdict != "trails" and row.name != beaten]

    @property
    def by_model(self) -> dict[str, list[Standing]]:
        """The entries that have a score, best first."""
        models: dict[str, list[Standing]] = {}
        for row in self.scored:
            models.setdefault(row.title, []).append(row)
        return models


class FrozenTrack(BaseModel):
    name: Name
    version: int
    metrics: list[str]
    reference: str | None
    standings: list[Standing]
    seals: dict[Name, str]
    """Of each entry, by name."""


class Release(Record):
    name: Name
    date: str
    version: str
    """Of clinical-harness."""
    tracks: list[FrozenTrack]
