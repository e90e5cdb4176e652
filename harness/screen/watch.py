"""One fitted system at work: its judgements, and whether its measured recall still applies to the records."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import log, sqrt

import numpy as np
from pydantic import BaseModel

from harness.core.errors import count
from harness.core.files import digest
from harness.core.items import Item, by_item
from harness.core.labels import POSITIVE
from harness.runner.fitted import FittedSystem
from harness.runner.wording import FLAGS
from harness.screen.evidence import Evidence, Recall, Tested, recall_of, taken_on_trust
from harness.screen.triage import FAILED, UNUSABLE, Judgement, judgements

ALPHA = 0.01
"""The most often that records like the held-out ones raise a warning, however few they are."""
LEAST = 0.15
"""The smallest distance worth a warning. With enough records, any trifle is significant."""
FEWEST = 50
"""With fewer new records, the test would usually miss a shift of half a standard deviation."""


class Drift:
    """Whether new scores look unlike those of held-out items, by a Kolmogorov–Smirnov test in constant memory."""

    def __init__(self, reference: Sequence[float]) -> None:
        self._values, counts = np.unique(reference, return_counts=True)
        self._size = len(reference)
        # Cell 2i + 1 counts the scores equal to the i-th value, and cell 2i those between it and the one before.
        self._old, self._new = np.zeros((2, 2 * len(counts) + 1), dtype=np.int64)
        self._old[1::2] = counts

    def add(self, scores: Sequence[float]) -> None:
        cells = np.searchsorted(self._values, scores, "left") + np.searchsorted(self._values, scores, "right")
        self._new += np.bincount(cells, minlength=len(self._new))

    @property
    def seen(self) -> int:
        return int(self._new.sum())

    @property
    def gap(self) -> float:
        """The widest gap between the two cumulative distributions; positive where the new scores are higher."""
        gaps = self._old.cumsum() / self._size - self._new.cumsum() / self.seen
        return float(gaps[np.abs(gaps).argmax()])

    @property
    def unlike(self) -> bool:
        return bool(self.seen) and abs(self.gap) > max(
            LEAST, sqrt(log(2 / ALPHA) / 2 * (1 / self.seen + 1 / self._size))
        )


TOO_HIGH = "its score is too high"
DRIFTED = "the scores of these records are unlike those of the labelled ones"
TOO_FEW = f"fewer than {FEWEST} records are too few to check that they are like the labelled ones"


class Applied(BaseModel):
    """One of the systems."""

    hash: str
    """Of its settings, all that it learned, and the model versions that answered."""
    recall: Recall | None = None
    """In a binary task."""
    drift: float | None = None
    """The Kolmogorov–Smirnov distance between its new scores and those of labelled items; None if not compared."""
    drifted: bool = False


class Watched:
    def __init__(self, fitted: FittedSystem, evidence: Evidence, is_whole: Callable[[Item], bool]) -> None:
        self.name, self._fitted = fitted.name, fitted
        tested = Tested(fitted, evidence)
        self._scoring, self._trusted = tested.scoring, taken_on_trust(fitted.system, evidence.min_recall)
        labels = evidence.data.task.binary and fitted.system.output_type == "label"
        self._recall = recall_of(fitted, evidence, tested) if labels else None
        self._known = [judgement for example, judgement in tested.of(evidence.sample) if is_whole(example.item)]
        reference = self._values(self._known)
        self._drift = Drift(reference) if reference else None
        self._flagged, self._flags = 0, Counter[str]()
        self.failure = tested.failure
        """Why the first request that failed did."""

    def judge(self, items: Sequence[Item], comparable: Sequence[bool]) -> list[Judgement]:
        """Only whole records, each once, are `comparable` with the labelled ones."""
        outputs = self._fitted.apply(items)
        for repeats in by_item(outputs[self.name]).values():
            self._flags.update({flag for output in repeats for flag in output.flags} - UNUSABLE.keys())
        by_id = judgements(self.name, outputs, self._scoring)
        found = [by_id[item.id] for item in items]
        self.failure = self.failure or next((one.detail or FAILED for one in found if one.doubt == FAILED), None)
        if self._drift:
            counted = [one for one, counts in zip(found, comparable, strict=True) if counts and not one.doubt]
            self._drift.add(self._values(counted))
            self._flagged += sum(one.label == POSITIVE for one in counted)
        return found

    def bar(self, judgement: Judgement) -> str:
        """Why its measured recall does not let it exclude a record that it labels negative, if it does not."""
        if not self._recall or self._recall.exclude_below is None:
            return self._recall.not_excluding if self._recall else ""
        return "" if (judgement.score or 0) < self._recall.exclude_below else TOO_HIGH

    @property
    def bar_on_all(self) -> str:
        """Why it may exclude no record after all. That is known only when it has judged them all."""
        if self._drift and self._drift.unlike:
            return DRIFTED
        return TOO_FEW if self._drift and self._drift.seen < FEWEST and not self._trusted else ""

    def applied(self) -> Applied:
        drift = self._drift if self._drift and self._drift.seen else None
        versions = {name: own for name, own in self._fitted.versions.items() if own}
        return Applied(
            hash=digest(self._fitted.hash, versions) if versions else self._fitted.hash,
            recall=self._recall,
            drift=abs(drift.gap) if drift else None,
            drifted=bool(drift and drift.unlike),
        )

    def warnings(self, restricted: bool) -> Iterator[str]:
        if self.failure:
            reason = "" if restricted else f" The first: {self.failure}"
            yield f"some requests failed. Running again sends only those.{reason}"
        for flag, number in self._flags.items():
            yield f"for {count(number, 'record')}, {FLAGS.get(flag, flag)}."
        if self._drift and self._drift.unlike:
            yield self._unlike(self._drift)

    def _values(self, found: Sequence[Judgement]) -> list[float]:
        """What is compared for drift: the scores, or else whether each record is flagged."""
        if self.name in self._scoring:
            return [one.score or 0 for one in found]
        return [float(one.label == POSITIVE) for one in found] if self._recall else []

    def _unlike(self, drift: Drift) -> str:
        said = (
            f"your records score {'higher' if drift.gap > 0 else 'lower'} than those it was tested on "
            f"(Kolmogorov–Smirnov distance {abs(drift.gap):.2f})."
        )
        if not self._recall:
            return f"{said} Its accuracy may differ too, so check a sample of the answers."
        before = sum(one.label == POSITIVE for one in self._known) / len(self._known)
        return (
            f"{said} It flags {self._flagged / drift.seen:.0%} of your records, and {before:.0%} of those it was "
            "tested on. Its recall may differ too, so no record is excluded. To exclude some, label a random sample "
            "of your own records and fit a card to that."
        )
