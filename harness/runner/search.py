"""Which trials a sweep makes: every combination, or those that optuna picks from the scores so far."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from harness.systems.sweep import Range, Sweep, Trial

Merits = Callable[[Sequence[Trial]], Sequence[float | None] | None]
"""Runs trials, and gives each one's score, higher being better, if it has one. None in place of all ends the search."""
_INSISTENT, _HOPELESS = 10, 500  # Repeated suggestions after which we draw at random, and after which we stop.


def search(sweep: Sweep, whole: Collection[str], merits: Merits) -> None:
    """`whole` are the settings that take whole numbers. The same scores always lead to the same trials."""
    if sweep.search == "grid":
        merits(list(sweep.known_trials()))
        return
    with _quiet_optuna() as optuna:
        # The "constant liar" keeps the trials of one round apart.
        opening = max(sweep.at_once, sweep.size // 4)
        guided = optuna.samplers.TPESampler(seed=sweep.seed, n_startup_trials=opening, constant_liar=True)
        samplers, study = (guided, optuna.samplers.RandomSampler(sweep.seed)), optuna.create_study(direction="maximize")
        tried: dict[Trial, Any] = {}

        def fresh() -> Trial | None:
            for attempt in range(_HOPELESS):
                study.sampler = samplers[attempt >= _INSISTENT]
                asked = study.ask()
                trial = tuple(_suggested(asked, key, values, key in whole) for key, values in sweep.over.items())
                if tried.setdefault(trial, asked) is asked:
                    return trial
                study.tell(asked, state=optuna.trial.TrialState.FAIL)  # Samplers take no notice of these.
            return None

        while trials := [trial for _ in range(min(sweep.at_once, sweep.size - len(tried))) if (trial := fresh())]:
            if (scores := merits(trials)) is None:
                return
            for trial, score in zip(trials, scores, strict=True):
                study.tell(tried[trial], -math.inf if score is None else score)


def _suggested(asked: Any, key: str, values: list[Any] | Range, whole: bool) -> float:
    if not isinstance(values, Range):
        return int(asked.suggest_categorical(key, list(range(len(values)))))
    if whole:
        return int(asked.suggest_int(key, int(values.low), int(values.high), log=values.log))
    # Three figures can be copied into a card, and leave no room for machines to round differently.
    exact = asked.suggest_float(key, values.low, values.high, log=values.log)
    return min(max(float(f"{exact:.3g}"), values.low), values.high)


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(before)
