"""One fitted system at work: its answers, and the warnings that they come to."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.core.errors import count
from harness.core.items import Item, by_item
from harness.core.labels import POSITIVE
from harness.runner.execute import Execution
from harness.runner.wording import FLAGS
from harness.screen.drift import Drift
from harness.screen.fitted import answered, fitted_hash, known_items, recall_of
from harness.screen.outcome import Applied
from harness.screen.reading import Reading
from harness.screen.triage import FAILED, Answer, answer_of


class Watched:
    def __init__(self, execution: Execution, name: str, reading: Reading) -> None:
        self.name, self._execution = name, execution
        self._split, known = known_items(execution, name)
        outputs = answered(execution, name, self._split, known)
        self._recall = recall_of(execution, name, self._split, known, outputs) if execution.data.task.binary else None
        whole = {example.item.id for example in known if not reading.lacking(example.item.fields)}
        self._known = _scored([answer_of(repeats) for item, repeats in by_item(outputs).items() if item in whole])
        self._drift = Drift([answer.score or 0 for answer in self._known]) if self._known else None
        self._flagged, self._flags = 0, Counter[str]()
        self.failure: str | None = None
        """Why the first answer that could not be had could not."""

    def answers(self, items: Sequence[Item], comparable: Sequence[bool]) -> list[Answer]:
        """Only whole records, each once, are `comparable` with the labelled ones."""
        outputs = by_item(self._execution.apply(self.name, items))
        self._flags.update(flag for repeats in outputs.values() for flag in {f for o in repeats for f in o.flags})
        answers = [answer_of(outputs[item.id]) for item in items]
        self.failure = self.failure or next((a.detail or FAILED for a in answers if a.doubt == FAILED), None)
        if self._drift:
            scored = _scored([answer for answer, counts in zip(answers, comparable, strict=True) if counts])
            self._drift.add([answer.score or 0 for answer in scored])
            self._flagged += sum(answer.label == POSITIVE for answer in scored)
        return answers

    def applied(self) -> Applied:
        drift = self._drift if self._drift and self._drift.seen else None
        return Applied(
            hash=fitted_hash(self._execution, self.name),
            recall=self._recall,
            drift=abs(drift.gap) if drift else None,
            drifted=bool(drift and drift.unlike),
        )

    def warnings(self) -> Iterator[str]:
        system, recall = self._execution.chosen(self.name).system, self._recall
        if self.failure:
            reason = "See the reason column." if self._execution.card.restricted else f"The first: {self.failure}"
            yield f"some answers could not be had; running again asks only for those. {reason}"
        if recall and system.threshold and recall.target:
            yield from system.threshold.too_few(self._execution.fitted(self.name)[0].details)
        elif recall and not (system.threshold and system.threshold.sensitivity):
            setting = f"systems.{self.name}.threshold.sensitivity=0.99"
            yield f"it may miss many records that you want. To fit a threshold for high recall, add --set {setting}."
        for flag, number in self._flags.items():
            yield f"for {count(number, 'record')}, {FLAGS.get(flag, flag)}."
        if self._drift is None and system.GIVES == "label" and not self.failure:
            yield "it has no scores on held-out items at hand, so a change in the kind of records would go unnoticed."
        elif self._drift and self._drift.unlike:
            yield self._unlike(self._drift)

    def _unlike(self, drift: Drift) -> str:
        before = sum(answer.label == POSITIVE for answer in self._known) / len(self._known)
        shares = f" It flags {self._flagged / drift.seen:.0%} of these records, and {before:.0%} of those."
        return (
            f"the new scores look unlike the {self._split} set's: they are {'higher' if drift.gap > 0 else 'lower'} "
            f"(distance {abs(drift.gap):.2f}).{shares * bool(self._recall)} What was measured there may not hold "
            f"here, so check a sample of the {'excluded records' if self._recall else 'answers'}."
        )


def _scored(answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.score is not None]
