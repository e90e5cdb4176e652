"""An entry's outputs standing in for its system, so that what builds on an encoder needs neither weights nor a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field, PrivateAttr

from harness.core.description import Description
from harness.core.errors import InputError, Problem, suggest
from harness.core.items import Item, Output, Split, by_item
from harness.data.dataset import Dataset
from harness.data.settings import DatasetSettings
from harness.data.sources import Sources
from harness.leaderboard.board import ENTRY, HERE, SHIPPED, TRACK, public_ids, read_outputs
from harness.leaderboard.records import Entry, TrackRecord
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context


class StoredEntry(System):
    """A leaderboard entry."""

    answers_by_fold: ClassVar[bool] = True

    kind: Literal["stored"] = "stored"
    entry: str = Field("", pattern=r"^\w[\w.+-]*/\w[\w.+-]*$")
    """TRACK/NAME of an entry of labels, in ./leaderboard or in the package."""
    _given: tuple[Entry, Sequence[Output]] | None = PrivateAttr(None)

    @classmethod
    def of(cls, system: System, entry: Entry, outputs: Sequence[Output]) -> "StoredEntry":
        """In place of a system of the track's own card."""
        reading = {key: getattr(system, key) for key in ("input", "sections", "passages", "distil")}
        stored = cls.model_validate({"entry": f"{entry.track}/{entry.name}"}).model_copy(update=reading)
        stored._given = entry, outputs
        return stored

    @property
    def cache_outputs(self) -> bool:
        return False  # They are read from its file.

    def sources(self) -> Iterator[tuple[Split, Sources]]:
        yield "test", []  # It answers for that split alone, with nothing to fetch.

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if not self.entry:
            yield Problem("this is required. Name one, such as study-type/biolinkbert.", key=("entry",))

    def describe(self) -> Description:
        return super().describe().model_copy(update={"role": "stored"})

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        entry, outputs = self._given or self._read(data.whole or data)
        context.run_state["outputs"] = found = by_item(outputs)
        validation = {example.item.id for partition in data.partitions for example in partition.validation}
        # A model that was fitted for another fold has learned from this fold's test items.
        if "validation" in splits and not (data.folds and all(found[one][0].fold is None for one in validation)):
            remedy = "Run the system itself, or use it as a cascade's `then` with `share`."
            raise InputError.under("entry", message=f"it has no answers on validation items to fit a rule to. {remedy}")
        return {"entry": entry.name, "outputs": entry.outputs_hash}

    def _read(self, data: Dataset) -> tuple[Entry, Sequence[Output]]:
        from harness.scoring.score import Gold

        track, name = self.entry.split("/")
        files = [file for board in (HERE, SHIPPED) for file in sorted(board.glob(f"{track}/v*/*/{ENTRY}"))]
        if not (named := [file for file in files if file.parent.name == name]):
            known = suggest(name, [file.parent.name for file in files]) if files else "Check the track's name."
            raise InputError.under("entry", message=f"the leaderboard has no '{self.entry}'. {known}")
        for file in named:
            if (entry := Entry.read(file)).data_hash == data.hash:
                restricted = TrackRecord.read(file.parent.parent / TRACK).restricted
                outputs, digest = read_outputs(file.parent, public_ids(Gold.of(data), restricted))
                if digest != entry.outputs_hash:
                    raise InputError.at(file, None, "does not match its outputs, which were edited. Restore them.")
                return entry, outputs
        message = f"this entry was made on other data. Use the track's own, with `extends: {track}`."
        raise InputError.under("entry", message=message)

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        context.progress.advance(len(batch))
        found = context.run_state["outputs"]
        return [replace(output) for item in batch for output in found[item.id] if output.fold in (None, context.fold)]

    dry_run = predict  # type: ignore[pydantic-field]
