import random
from fractions import Fraction
from math import comb, floor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.screen.ranking import Ranker
from harness.screen.stopping import BLANK, EXCLUDED, INCLUDED, Entry, Reading, next_order, reading_of


def in_order(included, unread):
    return Reading(included, [True] * len(included), unread)


def by_definition(included, in_turn, unread, start, recall):
    """Every run of last records, in exact arithmetic."""
    found, chances = sum(included), [1]
    for at in range(start, len(included)):
        k, pool = sum(included[at:]), len(included) - at + unread
        n = sum(one or other for one, other in zip(included[at:], in_turn[at:], strict=True))
        relevant = floor(found / Fraction(recall)) + 1 - (found - k)
        chances.append(sum(comb(relevant, i) * comb(pool - relevant, n - i) for i in range(k + 1)) / comb(pool, n))
    return min(chances)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=60), st.integers(20, 40), st.integers(0, 9))
def test_the_p_value_is_the_least_hypergeometric_tail(draws, unread, start):
    included, in_turn = [True, *(not one for one, _ in draws)], [True, *(bool(other) for _, other in draws)]
    expected = by_definition(included, in_turn, unread, start, "0.8")
    assert min(Reading(included, in_turn, unread, start).p_value(0.8), 0.3) == pytest.approx(min(expected, 0.3))


def test_exactly_the_target_recall_is_enough():
    """With 19 found, one missed gives 95%, so it takes two to fall short."""
    assert in_order([True] * 19 + [False] * 50, 50).p_value(0.95) == pytest.approx(50 / 100 * 49 / 99)
    assert in_order([True] * 18 + [False] * 50, 50).p_value(0.95) == pytest.approx(0.5)


def test_more_is_the_fewest_exclusions_that_let_it_stop():
    reading = in_order([True] * 5, 1000)
    assert reading.more(0.95, 0.95) == 951  # At 950, p is 0.05 exactly.
    assert not in_order([True] * 5 + [False] * 950, 50).may_stop(0.95, 0.95)
    assert in_order([True] * 5 + [False] * 951, 49).may_stop(0.95, 0.95)


def test_the_test_is_stricter_until_the_order_has_shown_its_worth():
    early, spread = [True] * 10 + [False] * 950, ([True] + [False] * 95) * 10
    assert (in_order(early, 40).level(0.95), in_order(spread, 40).level(0.95)) == pytest.approx((0.05, 0.01))
    known = Reading(early, [False] * 10 + [True] * 950, 40)  # The reader, and not the order, found these.
    assert (in_order(early, 40).may_stop(0.95, 0.95), known.may_stop(0.95, 0.95)) == (True, False)


def test_with_nothing_included_everything_is_read():
    assert in_order([False] * 990, 10).more(0.95, 0.95) == 10


def from_the_top(unread, relevant, rng):
    return unread[:40]


def from_the_bottom(unread, relevant, rng):
    return unread[-40:]


def the_easy_ones_first(unread, relevant, rng):
    """After a good start, leaves every relevant record for last."""
    if len(unread) > 320:
        return unread[:40]
    return [one for one in unread if one.index not in relevant][:40] or unread[:1]


def the_easy_ones_anywhere(unread, relevant, rng):
    return the_easy_ones_first(rng.sample(unread, len(unread)), relevant, rng)


def up_to_a_hard_one(unread, relevant, rng):
    return unread[: next((at for at, one in enumerate(unread) if at and one.index in relevant), None)]


@pytest.mark.parametrize(
    "reader", [from_the_top, from_the_bottom, the_easy_ones_first, the_easy_ones_anywhere, up_to_a_hard_one]
)
def test_no_way_of_reading_stops_early(reader):
    """The order is weak and is drawn afresh in each round, which gives a choosy reader the most room."""
    relevant, short = set(range(40)), 0
    for seed in range(10):
        rng, order = random.Random(seed), list(map(Entry, range(400)))

        def rank(unread, *_, rng=rng):
            return sorted(unread, key=lambda at: rng.random() - 0.05 * (at in relevant))

        while True:
            order = next_order(order, rank)
            unread = [one for one in order if one.decision == BLANK]
            if not any(one.fixed for one in unread) and reading_of(order).may_stop(0.95, 0.95):
                break
            for one in reader(unread, relevant, rng):
                one.decision = INCLUDED if one.index in relevant else EXCLUDED
        short += sum(one.index in relevant for one in unread) > 2
    assert short <= 1


def test_the_record_at_which_the_reader_paused_stays_next():
    order = next_order([Entry(at) for at in range(6)], lambda unread, *_: list(unread))
    order[0].decision = EXCLUDED
    assert [one.index for one in next_order(order, lambda unread, *_: unread[::-1])] == [0, 1, 5, 4, 3, 2]


@pytest.mark.parametrize("lacking", ["abstract", "score"])
def test_records_that_cannot_be_ranked_fairly_get_their_share_of_every_stretch(lacking):
    whole, lesser = (
        (("Title", "Text"), 0.9),
        ((("Title", ""), 0) if lacking == "abstract" else (("Title", "Text"), None)),
    )
    articles, scores = zip(*[whole] * 80, *[lesser] * 20, strict=True)
    order = Ranker(articles, scores).order(range(100), list(range(100)), [], [])
    assert [sum(at >= 80 for at in order[start : start + 10]) for start in range(0, 100, 10)] == [2] * 10
