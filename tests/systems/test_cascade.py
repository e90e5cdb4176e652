import json
import random
import re

import pytest

import harness
from harness.core.errors import InputError
from harness.runner.api import estimate
from harness.systems.settings.threshold import lower_bound
from tests.support import LLM
from tests.support.project import documents
from tests.support.providers import no_waiting, provider  # noqa: F401
from tests.support.server import completion, oracle, prompt_of

ASKED = LLM | {"optional": True}
CASCADE = {"kind": "cascade", "first": "cheap", "then": "llm"}
CHEAP = {"kind": "imported", "source": "test.csv", "validation": "validation.csv", "join": "id"}
CHEAP |= {"label": "said", "score": "p", "per_1000": {"dollars": 0}}


def scored(rows):
    """The score of the i-th of 100 is i/100 + 0.004. Its label is wrong from 0.4 to 0.6, and for two low positives."""
    for at, row in enumerate(rows):
        trial = (at >= 50) != (40 <= at < 60) or at in (10, 25)
        text = f"Study {row['id']}. {'Patients were randomly assigned' if trial else 'We followed a cohort'}."
        said, p = "rct" if at >= 50 else "other", at / 100 + 0.004
        yield row | {"text": text, "design": "rct" if trial else "other", "said": said, "p": p}


@pytest.fixture
def staged(project, server):
    project.csv("validation.csv", list(scored(documents(100, 2000))))
    project.csv("test.csv", list(scored(documents(100))))
    server.answer = oracle
    return lambda **rule: {"cheap": CHEAP, "llm": ASKED, "it": CASCADE | rule}


def passed_on(project):
    return sorted(int(output["item"][1:]) for output in project.outputs("it") if output["details"]["passed_on"])


def test_only_the_least_certain_items_are_asked_and_the_dry_run_counts_the_same(project, server, staged):
    systems = staged(share=0.2)
    assert estimate(project.card(systems), quiet=True).requests == 20
    result = project.run(systems)
    assert passed_on(project) == list(range(40, 60)) and len(server.take()) == 20
    assert result.systems["it"].metrics["accuracy"].value == 0.98
    assert (result.systems["it"].details, result.consulted["llm"].n) == ({"passed_on": 0.2}, 20)
    assert estimate(project.card(systems), quiet=True).requests == 0
    assert project.run(systems).systems["it"].metrics == result.systems["it"].metrics and not server.requests


def test_the_rule_comes_from_validation_so_a_sample_routes_each_item_alike(project, staged):
    project.csv("test.csv", list(scored(documents(100)))[30:70])
    project.run(staged(share=0.2))
    assert passed_on(project) == list(range(40, 60))
    project.run(staged(share=0.2), limit=10)
    assert all(o["details"]["passed_on"] == (40 <= int(o["item"][1:]) < 60) for o in project.outputs("it"))


def test_each_output_has_its_route_and_cost(project, staged):
    systems = staged(share=0.2) | {"llm": ASKED | {"per_1000": {"dollars": 5, "seconds": 100}}}
    systems["cheap"] = CHEAP | {"per_1000": {"dollars": 1, "seconds": 2}}
    result = project.run(systems)
    found = {(*output["details"]["route"], output["details"]["cost"]) for output in project.outputs("it")}
    assert found == {("cheap", 0.001), ("cheap", "llm", 0.006)}
    assert result.systems["it"].per_1000.model_dump() == pytest.approx({"dollars": 2, "seconds": 22})


def test_a_margin_takes_the_smallest_share_that_stays_within_it(project, server, staged):
    project.run(staged(margin=0.05))
    assert passed_on(project) == list(range(40, 60)) and len(server.take()) == 100 + 20
    project.run(staged(margin=0))
    assert passed_on(project) == list(range(10, 90))


@pytest.mark.parametrize(("target", "lowest"), [(0.95, 40), (0.98, 25), (1, 10)])
def test_a_recall_target_passes_on_only_negative_answers(project, server, staged, target, lowest):
    result = project.run(staged(sensitivity=target), metrics=["sensitivity"])
    assert passed_on(project) == list(range(lowest, 50))
    assert len(server.requests) == 12 + 50 - lowest  # On validation, only the positives that the first missed.
    assert result.systems["it"].metrics["sensitivity"].value >= target


def test_a_recall_target_allows_for_the_second_systems_misses(project, server, staged):
    server.answer = lambda body: json.dumps({"label": False})
    result = project.run(staged(sensitivity=0.95))
    assert passed_on(project) == list(range(50))
    assert any("below the 0.95 asked for" in warning for warning in result.systems["it"].warnings)


def test_a_stage_that_was_fitted_to_the_same_positives_lowers_the_bound_on_recall(project, staged):
    def bound(**second):
        systems = staged(sensitivity=0.9, then="second") | {"second": CHEAP | second}
        return project.run(systems).systems["it"].fitted[0].details["sensitivity_lower_bound"]

    assert bound(threshold=0) == pytest.approx(lower_bound(47, 52))
    assert bound(threshold={"sensitivity": 1}) == pytest.approx(lower_bound(46, 52))


def test_a_dry_run_gives_an_upper_bound_until_the_first_stage_has_answered(project, server):
    # The test items lack the words that tell the classes apart, so far more than the share are passed on.
    project.csv(
        "validation.csv", [row | {"text": row["text"][: 25 + at]} for at, row in enumerate(documents(60, 2000))]
    )
    project.csv("test.csv", [row | {"text": row["text"][:10]} for row in documents(20)])
    server.answer = lambda body: json.dumps({"label": True})
    systems = {"cheap": {"kind": "baseline"}, "llm": ASKED, "it": CASCADE | {"share": 0.3}}
    for limit in (4, None):
        expected = estimate(project.card(systems), limit=limit, quiet=True)
        assert any("llm is an upper bound" in notice for notice in expected.notices)
        project.run(systems, limit=limit)
        assert expected.requests >= len(server.take()) > 0.3 * expected.requests
    done = estimate(project.card(systems), quiet=True)
    assert (done.requests, done.notices) == (0, [])


def test_a_dry_run_counts_a_verifier_for_each_repeat_of_the_second_stage(project, server, staged):
    systems = staged(share=0.2) | {"llm": ASKED | {"repeats": 2}, "check": LLM | {"verifies": "it"}}
    expected = estimate(project.card(systems), quiet=True).requests
    project.run(systems)
    assert expected == len(server.requests) == 2 * (20 + 100)


def test_only_routed_items_go_in_a_batch(project, provider, no_waiting, staged):  # noqa: F811
    project.run(staged(share=0.2) | {"llm": ASKED | {"model": "openai/gpt-4o"}}, batch=True)
    assert (passed_on(project), len(provider.batches), len(provider.batched)) == (list(range(40, 60)), 1, 20)


@pytest.mark.parametrize("then", ["llm", "person"])
def test_predict_finds_no_drift_in_what_a_cascade_passes_on(project, server, then):
    def vague(rows):
        short = [row | {"text": row["text"][:10] + row["text"][-20:]} for row in rows]
        return [one if random.Random(one["id"]).random() < 0.6 else row for one, row in zip(short, rows, strict=True)]

    project.csv("validation.csv", vague(documents(60, 2000)))
    project.csv("train.csv", vague(documents(60, 1000)))
    server.answer = lambda body: json.dumps({"label": int(re.findall(r"Study (\d+)", prompt_of(body))[-1]) % 2 == 0})
    rule = {"sensitivity": 0.95} if then == "llm" else {"then": then, "share": 0.6}
    card = project.card({"cheap": {"kind": "baseline"}, "llm": ASKED, "it": CASCADE | rule})
    new = project.csv("new.csv", [{"id": row["id"], "text": row["text"]} for row in vague(documents(100, 5000))])
    applied = harness.predict(card, new, systems="it", min_recall=0.8, quiet=True).systems["it"]
    assert not applied.drifted
    assert applied.recall.statement.startswith("it was fitted for 95% recall.") is (then == "llm")


def test_doubt_is_measured_from_the_first_systems_threshold(project, staged):
    project.run(staged(share=0.1) | {"cheap": CHEAP | {"threshold": 0.2}})
    assert passed_on(project) == list(range(16, 26))


def test_disagreements_are_passed_on_with_no_validation_items(project, server, staged):
    first = {key: value for key, value in CHEAP.items() if key != "validation"}
    systems = staged(first=["cheap", "strict"]) | {"cheap": first, "strict": first | {"threshold": 0.7}}
    project.run(systems, {"splits": {"test": "test.csv"}})
    assert passed_on(project) == list(range(50, 70)) and len(server.requests) == 20


def test_repeats_of_the_second_stage_are_all_scored(project, server, staged):
    project.run(staged(share=0.2) | {"llm": ASKED | {"repeats": 2, "temperature": 1}})
    assert len(project.outputs("it")) == 200 and len(server.requests) == 40


@pytest.mark.parametrize("rule", [{"share": 0.2}, {"margin": 0.05}])
def test_a_failed_request_leaves_the_run_incomplete_and_is_asked_again(project, server, staged, rule):
    server.answer = lambda body: 500 if re.search(r"d(20)?45\.", prompt_of(body)) else oracle(body)
    assert not project.run(staged(**rule), attempts=1).systems["it"].complete
    server.answer = oracle
    assert project.run(staged(**rule)).systems["it"].metrics["accuracy"].value == 0.98


def test_an_unreadable_second_answer_counts_as_wrong(project, server, staged):
    server.answer = lambda body: completion("I cannot say.")
    assert project.run(staged(share=0.2)).systems["it"].status == {"ok": 80, "unparsable": 20}


def test_a_person_gives_a_curve_and_is_never_the_best_system(project, staged):
    result = project.run(staged(then="person", matrix={"share": [0.1, 0.2, 1]}), metrics=["accuracy"])
    (curve,) = result.curves
    assert [(point.at, point.mean.value) for point in curve.points] == [(0.1, 0.88), (0.2, 0.98), (1, 1)]
    assert result.summary.startswith("cheap scores 0.780")


@pytest.mark.parametrize("then", ["llm", "person"])
def test_predict_asks_only_about_what_run_passed_on(project, server, cli, then):
    def noisy(rows):
        return [row | {"text": row["text"] + " assigned" * random.Random(row["id"]).randrange(4)} for row in rows]

    project.csv("validation.csv", noisy(documents(40, 2000)))
    project.csv("test.csv", rows := noisy(documents(30)))
    server.answer = oracle
    systems = {"cheap": {"kind": "baseline"}, "llm": ASKED, "it": CASCADE | {"share": 0.3, "then": then}}
    new = project.csv("new.csv", [{"id": row["id"], "text": row["text"]} for row in rows])
    out = project.folder / "judged.csv"
    assert cli("predict", project.card(systems), new, "--system", "it", "--out", out).code == 0
    asked = len(server.take())
    project.run(systems)
    assert 0 < len(passed_on(project)) < 30 and not server.requests
    assert (asked if then == "llm" else out.read_text().count("passed on to a person")) == len(passed_on(project))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cheap": {k: v for k, v in CHEAP.items() if k != "score"}}, "cheap gives no scores.*`score`"),
        ({"it": CASCADE}, "exactly one of share, margin and sensitivity"),
        ({"it": CASCADE | {"share": 0.2, "threshold": 0.3}}, "Set this on a stage"),
        ({"it": CASCADE | {"share": 0.2, "then": "lmm"}}, "there is no system 'lmm'"),
        ({"it": CASCADE | {"share": 0.2, "then": "cheap"}}, "named twice"),
    ],
)
def test_a_mistake_is_a_card_error(project, staged, change, message):
    with pytest.raises(InputError, match=message):
        harness.load(project.card(staged(share=0.2) | change))


def test_a_rule_is_never_fitted_on_test_items(project, staged):
    with pytest.raises(InputError, match=r"systems\.it\.kind: .*dataset\.splits\.validation"):
        harness.load(project.card(staged(share=0.2), {"splits": {"test": "test.csv"}}))


def test_an_llm_without_scores_cannot_come_first(project, staged):
    with pytest.raises(InputError, match=r"systems\.it\.first: llm .*scores"):
        project.run(staged(share=0.2, first="llm", then="cheap") | {"llm": LLM})


def test_an_entry_stands_in_fold_by_fold(project, cli):
    project.csv("test.csv", [row | {"text": row["text"][:9] + row["text"][-25:]} for row in documents(40)])
    dataset, systems = (
        {"splits": {"test": "test.csv"}, "folds": {"k": 2, "repeats": 2}},
        {"tfidf": {"kind": "baseline"}},
    )
    track = {"licence": "CC0", "credit": "Us", "datasheet": project.write("sheet.md", "# Data\n\nMade up.").name}
    card = project.card(systems, dataset, "mine.yaml", metrics=["auroc", "mcc"], track=track)
    own = harness.run(card, out="runs/mine", quiet=True).systems["tfidf"]
    assert cli("leaderboard", "submit", "runs/mine", "--credit", "Us").code == 0
    systems |= {"kept": {"kind": "stored", "entry": "mine/tfidf"}}
    systems["it"] = {"kind": "cascade", "first": "tfidf", "then": "kept", "share": 1}
    result = project.run(systems, dataset, ["auroc", "mcc"])
    assert result.systems["kept"].metrics == result.systems["it"].metrics == own.metrics
    for change, message in [
        ({"it": systems["it"] | {"first": "kept", "then": "tfidf"}}, "no answers on validation items"),
        ({"kept": {"kind": "stored", "entry": "mine/tfdif"}}, "has no 'mine/tfdif'.*tfidf"),
    ]:
        with pytest.raises(InputError, match=message):
            project.run(systems | change, dataset)
    with pytest.raises(InputError, match="made on other data"):
        project.run(systems, dataset | {"folds": {"k": 3}})


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ({"share": 0.2}, {"share": 0.2, "then": "person"}, 4),
        ({"share": 0.1, "then": "person"}, {"share": 0.3, "then": "person"}, 4),
        ({"share": 1, "then": "person"}, {"share": 0.9, "then": "person"}, 0),
    ],
)
def test_a_change_does_not_pass_the_gate_by_leaving_more_to_a_person(project, cli, staged, before, after, code):
    project.run(staged(**before), metrics=["accuracy"])
    done = cli("check", project.card(staged(**after), metrics=["accuracy"]), "--against", project.out, "--json")
    assert (done.code, "to a person, who is taken to be always right" in done.out) == (code, code == 4)
