import numpy as np
import pytest
from pytest import approx

import harness
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import oracle, prompt_of

WRONG = {"best": range(20), "close": range(21), "far": range(120), "noisy": range(200, 222)}


@pytest.fixture
def priced(project):
    """Imported systems that are wrong on those of 400 items, at the given prices."""

    def said(at, row, name):
        return (row["design"] == "rct") != (at in WRONG[name])

    rows = [row | {name: said(at, row, name) for name in WRONG} for at, row in enumerate(documents(400))]
    project.csv("test.csv", rows)

    def run(**prices):
        kind = {"kind": "imported", "source": "test.csv", "join": "id"}
        costs = {name: {} if price is None else {"per_1000": {"dollars": price}} for name, price in prices.items()}
        return project.run({name: kind | {"label": name} | cost for name, cost in costs.items()})

    return run


def test_the_cheapest_system_that_is_shown_to_be_within_the_margin_is_named(priced):
    result = priced(best=9, close=2, noisy=1, far=0)
    assert result.systems["noisy"].metrics["mcc"].value > result.systems["best"].metrics["mcc"].value - 0.02
    assert (result.deployment.choice, result.deployment.frontier["dollars"]) == (
        "close",
        ["far", "noisy", "close", "best"],
    )
    assert "close is the cheapest system that is shown to be within 0.05 of the best MCC: USD 2.00" in str(result)


def test_it_says_so_when_none_is(priced):
    assert priced(best=9, noisy=1).deployment.sentence.startswith("No system that is cheaper than best (USD 9.00")
    assert priced(best=1, far=2).deployment.sentence.startswith("best has the best MCC and the lowest cost: USD 1.00")
    found = priced(best=None, far=1).deployment
    assert found.choice is None and "The cost of best is unknown" in found.sentence


def test_one_loss_in_90_does_not_rule_out_a_loss_of_one_in_20(project):
    """The plain bootstrap would rule it out, so the choice must not rest on the card's `intervals`."""
    rows = enumerate(documents(90))
    project.csv("test.csv", [row | {"dear": at % 2 == 0, "cheap": at % 2 == 0 and at > 0} for at, row in rows])
    kind = {"kind": "imported", "source": "test.csv", "join": "id"}
    systems = {
        name: kind | {"label": name, "per_1000": {"dollars": cost}} for name, cost in (("dear", 9), ("cheap", 1))
    }
    card = project.card(systems, metrics=["accuracy"], intervals="bootstrap")
    assert harness.run(card, quiet=True).deployment.choice == "dear"


def test_measured_cost_and_time_survive_the_cache(project, server):
    server.answer = oracle
    systems = {"tfidf": {"kind": "baseline"}, "llm": LLM}
    first, second = ({name: one.per_1000 for name, one in project.run(systems).systems.items()} for _ in range(2))
    assert first == second and first["tfidf"].dollars == 0 and first["llm"].dollars is None
    assert first["tfidf"].seconds > 0 and first["llm"].seconds > 0


def test_the_headline_names_the_typical_wording_and_allows_for_its_luck(project, server):
    project.csv("test.csv", documents(100))
    wrong = {"lucky": 0, "usual": 10, "poor": 40}
    for name in wrong:
        project.write(f"{name}.md", f"{name} {{{{ text }}}}")

    def answer(body):
        at = int(prompt_of(body).split("Study ")[1].split(".")[0])
        mistakes = next(n for name, n in wrong.items() if name in prompt_of(body))
        return f'{{"label": {str((at % 2 == 0) != (at < mistakes)).lower()}}}'

    server.answer = answer
    systems = {"llm": LLM | {"matrix": {"prompt": [f"{name}.md" for name in wrong]}}}
    result = project.run(systems | {"coin": {"kind": "baseline", "method": "majority"}}, metrics=["accuracy"])
    (spread,) = result.spreads
    assert (spread.typical, spread.mean.value, spread.flips.value) == ("llm-usual", approx(2.5 / 3), approx(0.8 / 3))
    assert spread.sd == approx(np.std([1, 0.9, 0.6], ddof=1)) and spread.mean.low < 0.6
    assert result.summary == (
        "On accuracy, llm-usual (typical of 3 wordings) scores best (0.900) but cannot be told apart from coin."
    )


def test_a_learning_curve_says_from_how_many_labels_it_matches_another_system(priced, project):
    priced(far=None)
    systems = {"far": {"kind": "imported", "source": "test.csv", "join": "id", "label": "far"}}
    systems["few"] = {"kind": "baseline", "matrix": {"train_on.items": [30, 10], "train_on.seed": [0, 1, 2]}}
    (curve,) = project.run(systems).curves
    assert [(point.at, len(point.systems)) for point in curve.points] == [(10, 3), (30, 3)]
    assert (curve.crossings[0].level, curve.crossings[0].ahead) == (10, 10)
    assert curve.sentence.startswith("few scores at least as well as far from 10 training labels.")
    assert "validation" not in curve.sentence
    (curve,) = project.run(systems | {"few": systems["few"] | {"threshold": {"maximise": "mcc"}}}).curves
    assert curve.sentence.endswith("At every size, it also used up to 20 validation labels.")


def test_a_cascade_costs_the_replies_that_it_asked_for(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-loopback-server")
    server.answer = oracle
    systems = {"tfidf": {"kind": "baseline"}, "llm": {"kind": "llm", "model": "openai/gpt-4o"}}
    systems["voted"] = systems["llm"] | {"repeats": 3, "temperature": 1, "combine": "vote"}
    found = project.run(systems | {"it": {"kind": "cascade", "first": "tfidf", "then": "llm", "share": 0.5}}).systems
    whole, share = 1000 * found["llm"].usage.cost / 10, found["it"].details["passed_on"]
    assert whole > 0 and 0 < share < 1
    assert [found[name].per_1000.dollars for name in ("llm", "voted", "it")] == approx(
        [whole, 3 * whole, share * whole]
    )
