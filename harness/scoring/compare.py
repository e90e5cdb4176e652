"""Compares two systems from stored runs, item by item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.core.errors import InputError
from harness.core.result import Comparison, Difference
from harness.core.tables import span
from harness.metrics import find_metric
from harness.metrics.questions import misfit, parts_of
from harness.scoring.folder import RESULT, RunFolder
from harness.scoring.score import ALPHA, Gold, ScoredOutputs


@dataclass(frozen=True)
class Side:
    name: str
    path: Path
    gold: Gold
    mark: Callable[[Gold], ScoredOutputs]
    """Scores its outputs. Two cards may number the same classes differently, so both sides take one gold."""
    metrics: Sequence[str]
    """Those of its card."""
    measures: Mapping[str, str]
    """The hash of each measure that was taken of it."""
    test_hash: str | None = None
    judges: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each measure, the versions of the model that answered, where that is known."""


def open_system(path: Path) -> Side:
    """From a system's folder in a run."""
    run, name = _open(path)
    result = run.result
    measures = {measure: taken.hash for measure, taken in result.measures.items()}
    judges = {measure: frozenset(taken.usage.answered_by) for measure, taken in result.measures.items() if taken.usage}
    return Side(name, path, run.gold, partial(run.scored, name), result.metrics, measures, result.test_hash, judges)


def compare_sides(one: Side, other: Side, metrics: Sequence[str] = ()) -> Comparison:
    """The first minus the second. By default, on the metrics of their cards."""
    a, b, gold = one.path, other.path, one.gold
    hashes = {one.test_hash, other.test_hash} - {None}
    if len(hashes) > 1 or gold.items != other.gold.items:
        limits = one.test_hash and one.test_hash == other.test_hash
        cause = "with different limits" if limits else "on different test items, labels or folds"
        raise InputError(f"{a} and {b} were run {cause}, so they cannot be paired. Run both on the same ones.")
    first, second = one.mark(gold), other.mark(gold)
    if first.gives != second.gives:
        raise InputError(f"{a} gives {first.gives} and {b} gives {second.gives}, so no metric fits both.")
    names = list(dict.fromkeys(metrics or filter(first.fits, [*one.metrics, *other.metrics])))
    if not names:
        raise InputError(f"None of the cards' metrics fits {first.gives}. Name one with --metric.")
    for name in names:
        try:
            if why := misfit(find_metric(name), gold.task):
                raise ValueError(why)
            if not first.fits(name):
                raise ValueError(f"'{name}' does not fit systems that give {first.gives}.")
        except ValueError as error:
            raise InputError(f"--metric: {error}") from None
    if gold.task.several and not metrics:
        names = list(dict.fromkeys([*names, *parts_of(names[0], gold.task)]))
    differences = {name: first.minus(second, name) for name in names}
    for name in names:
        measure = find_metric(name).measure or ""
        if len({side.measures.get(measure) for side in (one, other)} - {None}) > 1:
            note = f"measured differently in the two runs. Give both the same `measures.{measure}`."
            differences[name] = Difference(difference=None, note=note)
        elif len({versions for side in (one, other) if (versions := side.judges.get(measure))}) > 1:
            note = "rated by different versions of the judge in the two runs. Put both systems in one card, and run it."
            differences[name] = Difference(difference=None, note=note)
    label_a, label_b = (one.name, other.name) if one.name != other.name else (str(a), str(b))
    summary = _summary(label_a, label_b, names[0], differences[names[0]])
    return Comparison(
        a=label_a, b=label_b, n=len(gold.items), metrics=differences, mcnemar=first.mcnemar(second), summary=summary
    )


def _open(path: Path) -> tuple[RunFolder, str]:
    if (path / RESULT).is_file():
        run = RunFolder.open(path)
        if len(run.result.systems) > 1:
            raise InputError.at(
                path, None, f"is a whole run. Name one of its systems: {', '.join(run.result.systems)}."
            )
        return run, next(iter(run.result.systems))
    if not (path.absolute().parent / RESULT).is_file():
        raise InputError.at(
            path, None, "is not a system's folder in a run, such as runs/demo/tfidf, or an entry. Run the card first."
        )
    return RunFolder.open(path.absolute().parent), path.absolute().name


def _summary(a: str, b: str, metric: str, found: Difference) -> str:
    title = find_metric(metric).title
    if found.difference is None or found.p is None:
        return f"{a} and {b} cannot be compared on {title}: it is {found.note}"
    figures = f"{found.difference:+z.3f}, 95% confidence interval {span(found.low, found.high)}"
    if found.p >= ALPHA:
        return f"On {title}, {a} and {b} cannot be told apart ({figures})."
    better = (found.difference > 0) == find_metric(metric).higher_is_better
    return f"On {title}, {a} is clearly {'better' if better else 'worse'} than {b} ({figures})."
