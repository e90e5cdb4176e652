"""Metrics of several questions against scikit-learn, and their intervals in simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sk

from harness.core.items import Output
from harness.core.labels import Answer, Choice, Task
from harness.core.questions import Classes, Entities, Number
from harness.scoring.score import Gold, GoldItem

SCALE = ("a", "b", "c", "d")
SEEDS = st.integers(0, 2**32)


def scored(questions, gold, given, groups=None):
    """`gold` and `given` are by question and item. None is a blank gold, or an unreadable answer."""
    names, items, outputs = [question.name for question in questions], [], []
    for at, (wanted, said) in enumerate(zip(zip(*gold, strict=True), zip(*given, strict=True), strict=True)):
        answers = {name: value for name, value in zip(names, wanted, strict=True) if value is not None}
        items.append(GoldItem(str(at), "", groups and str(groups[at]), answers=answers))
        own = [Answer(value, "unparsable" if value is None else "ok") for value in said]
        outputs.append(Output(str(at), answers=dict(zip(names, own, strict=True))))
    return Gold(items, (), False, task=Task(tuple(questions), several=True)).mark(outputs)


def value(outputs, metric):
    return outputs.gold.metric(metric).value(outputs.prepared(metric))


def scales(n):
    return [Choice(SCALE, ordered=True, name=f"q{at}") for at in range(n)]


def as_sets(table):
    return [[name for name, has in zip(SCALE, row, strict=True) if has] for row in table]


@given(SEEDS)
@settings(max_examples=25)
def test_classes_with_gaps(seed):
    rng = np.random.default_rng(seed)
    gold, said = rng.choice(SCALE, (2, 3, 40))
    judged = rng.random(gold.shape) < 0.8
    outputs = scored(scales(3), np.where(judged, gold, None).tolist(), said.tolist())
    pairs = [(wanted[kept], own[kept]) for wanted, own, kept in zip(gold, said, judged, strict=True)]
    for metric, theirs in {
        "weighted-kappa": lambda *pair: sk.cohen_kappa_score(*pair, labels=SCALE, weights="linear"),
        "micro-f1": lambda *pair: sk.f1_score(*pair, average="micro"),
        "macro-f1": lambda *pair: sk.f1_score(*pair, average="macro"),
        "accuracy": sk.accuracy_score,
    }.items():
        each = [theirs(*pair) for pair in pairs]
        assert [value(outputs, name) for name in (metric, f"{metric}/q1")] == approx([np.mean(each), each[1]])
    assert value(outputs, "pooled-accuracy") == approx(sk.accuracy_score(gold[judged], said[judged]))
    assert value(outputs, "all-right") == approx(((gold == said) | ~judged).all(axis=0)[judged.any(axis=0)].mean())


@given(SEEDS)
@settings(max_examples=25)
def test_several_classes_and_entities(seed):
    rng = np.random.default_rng(seed)
    gold, said = rng.random((2, 15, 4)) < [0.6, 0.3, 0.1, 0.02]
    shuffled = [[name.upper() for name in rng.permutation(names)] for names in as_sets(said)]
    questions = [Classes(name="topics", classes=SCALE), Entities(name="drugs")]
    outputs = scored(questions, [as_sets(gold)] * 2, [as_sets(said), shuffled])
    micro = sk.f1_score(gold, said, average="micro")
    assert [value(outputs, name) for name in ("micro-f1", "set-f1/drugs", "overlap-f1")] == approx([micro] * 3)
    assert value(outputs, "macro-f1") == approx(sk.f1_score(gold, said, average="macro", zero_division=np.nan))
    assert value(outputs, "f1/topics/a") == approx(sk.f1_score(gold[:, 0], said[:, 0]))
    assert value(outputs, "accuracy") == approx(sk.accuracy_score(gold, said))


def test_one_long_entity_matches_only_one_by_overlap():
    gold = [["oral aspirin", "aspirin", "statin"], ["use of insulin"]]
    outputs = scored([Entities(name="q")], [gold], [[["aspirin with oral statin", "oral"], ["lack of sleep"]]])
    assert (value(outputs, "set-f1"), value(outputs, "overlap-f1")) == (0, approx(2 * 2 / 7))


@pytest.mark.parametrize("metric", ["weighted-kappa", "accuracy", "macro-f1/topics", "micro-f1", "set-f1/drugs"])
def test_an_unreadable_answer_never_beats_an_empty_or_wrong_one(metric):
    questions = [*scales(1), Classes(name="topics", classes=SCALE), Entities(name="drugs")]
    gold = [list("aabcd"), *[[["a"], [], ["b"], ["a", "b"], []]] * 2]
    unreadable, wrong = (
        value(scored(questions, gold, [[*first, *own[2:]] for first, own in zip(starts, gold, strict=True)]), metric)
        for starts in ([[None, None]] * 3, ["bb", [[], []], [[], []]])
    )
    assert unreadable < wrong or (metric == "accuracy" and unreadable <= wrong)


def test_a_mean_never_drops_a_question_because_of_the_answers():
    questions = [Choice(("false", "true"), ("yes",), name=name) for name in "xy"]
    mixed, no = ["true", "false"] * 3, ["false"] * 6
    assert scored(questions, [mixed, mixed], [mixed, no]).estimate("precision").value is None
    estimate = scored(questions, [mixed, no], [mixed, mixed]).estimate("kappa")
    assert (estimate.value, estimate.note) == (1, "leaves out y, where it is undefined.")


@pytest.mark.parametrize(
    ("cell", "number"),
    [("1,200", "1200"), ("1 200.50", "1200.5"), ("−0,5", "-0.5"), ("12.0", "12"), ("1e-3", "0.001"), ("NR", "")],
)
def test_numbers_are_read_by_value(cell, number):
    assert Number().gold(cell) == number


def test_copies_of_a_question_add_no_certainty():
    rng = np.random.default_rng(0)
    gold = rng.choice(SCALE, 200)
    said = np.where(rng.random(200) < 0.6, gold, "a")
    one, ten = (scored(scales(n), [gold] * n, [said] * n).estimate("kappa") for n in (1, 10))
    assert (ten.low, ten.high) == approx((one.low, one.high), abs=0.015)


def test_items_can_be_taken_with_their_questions():
    outputs = scored(scales(2), [["a", None, "b"], [None, "c", "d"]], [list("aaa"), list("ccc")])
    metric, answers = outputs.gold.metric("accuracy"), outputs.prepared("accuracy")
    assert metric.value(answers.take(np.array([2, 1, 1, 0]))) == approx((1 / 2 + 2 / 3) / 2)
    assert metric.merit(answers).tolist() == [1, 1, 0]


def test_intervals_cover_when_a_documents_answers_fail_together():
    def sample(rng, n):
        gold = rng.choice(SCALE, (3, n))
        right = rng.random((3, n)) < rng.choice([0.3, 0.95], n)
        return scored(scales(3), gold.tolist(), np.where(right, gold, rng.choice(SCALE, (3, n))).tolist())

    rng = np.random.default_rng(0)
    truth = {"weighted-kappa": 0.625, "micro-f1": 0.625 + 0.375 / 4}
    samples = [sample(rng, 60) for _ in range(60)]
    for metric, true in truth.items():
        assert np.mean([(found := one.estimate(metric)).low <= true <= found.high for one in samples]) >= 0.9
