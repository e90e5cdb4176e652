"""From a system's raw outputs to its final labels: votes over repeats, and thresholds."""

from collections import Counter
from dataclasses import replace
from math import inf, nextafter

from harness.core.errors import InputError
from harness.core.items import Output, by_item
from harness.core.labels import NEGATIVE, POSITIVE, Task
from harness.systems.ensemble import vote


def settle_repeats(outputs: list[Output], combine: str, task: Task) -> list[Output]:
    """Where repeats lack scores, the share of them that gave each label is the score. `vote` makes them one output."""
    if not any(output.repeat for output in outputs):
        return outputs
    by_id = by_item(outputs)
    # All or none: probabilities and vote shares are not on one scale.
    if not all(output.scored for output in outputs if output.status == "ok"):
        for repeats in by_id.values():
            readable = [output for output in repeats if output.status == "ok"]
            labels = Counter(output.label for output in readable)
            for output in readable:
                output.set_probabilities(task, [labels[name] / len(readable) for name in task.classes])
    if combine != "vote":
        return outputs
    return [
        vote(
            Output(item, details={"votes": [o.label for o in repeats]}, call=repeats[0].call, prompt=repeats[0].prompt),
            repeats,
            task,
        )
        for item, repeats in by_id.items()
    ]


def cut_at(outputs: list[Output], threshold: float | None, above: bool = False) -> list[Output]:
    """The outputs, positive from the threshold up, or only above it."""
    if threshold is None:
        return outputs
    if any(output.status == "ok" and output.score is None for output in outputs):
        remedy = "Remove the threshold, or get scores: from `repeats` for an LLM, or `score` for imported predictions."
        raise InputError.under("threshold", message=f"this system's answers came without scores. {remedy}")
    least = nextafter(threshold, inf) if above else threshold
    return [
        replace(output, label=POSITIVE if (output.score or 0) >= least else NEGATIVE)
        if output.status == "ok"
        else output
        for output in outputs
    ]
