import numpy as np
import pytest
from scipy.stats import binom

import harness
from harness.runner.fitted import labelled_data
from harness.runner.options import Options
from harness.screen.evidence import equated, plan_evidence
from harness.systems.settings.threshold import allowed_misses
from tests.support import LLM


@pytest.mark.parametrize("positives", [0, 58, 59, 92, 93, 215, 1000])
def test_the_misses_allowed_are_those_that_a_recall_of_95_percent_would_rarely_give(positives):
    rare = np.flatnonzero(binom.cdf(np.arange(positives + 1), positives, 0.05) <= 0.05)
    assert allowed_misses(positives, 0.95) == (rare[-1] if len(rare) else None)


def test_equating_undoes_a_change_of_scale():
    scores = np.linspace(0, 1, 101)
    for score in (0, 0.013, 0.5, 0.777, 1):
        assert equated(score**3, list(scores**3), list(scores)) == pytest.approx(score, abs=0.002)


def test_a_tied_score_takes_its_lowest_rank():
    assert equated(0.5, [0, 0.5, 0.5, 1], [0, 0.1, 0.9, 1]) == 0.1
    assert equated(1, [0, 0.5, 1, 1], [0, 0.1, 0.9, 1]) == 1  # Or a cascade's certain answers would seem to drift.


@pytest.mark.parametrize(
    ("second", "dataset"),
    [
        ({"kind": "baseline", "threshold": {"sensitivity": 0.5}}, {}),
        ({"kind": "baseline"}, {"splits": {"train": "train.csv", "test": "test.csv"}}),
    ],
    ids=["tuned on them", "trained on them"],
)
def test_recall_is_not_bounded_on_items_that_a_consulted_system_learned_from(library, server, second, dataset):
    systems = {"a": LLM, "b": LLM | {"seed": 1}, "second": second}
    card = harness.load(
        library.card(systems | {"top": {"kind": "cascade", "first": ["a", "b"], "then": "second"}}, dataset)
    )
    data = labelled_data(card, ["top"], Options())
    applied = plan_evidence(card, data, ["top"], min_recall=0.5).data.partitions[0]
    assert applied.validation and applied.test
    assert not {example.item.text for example in applied.validation} & {example.item.text for example in applied.test}
