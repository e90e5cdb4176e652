"""Outputs that a judge scores, through the runner, compare, the gate and the leaderboard."""

import json
import re

import pytest

import harness
from harness.runner.api import estimate
from tests.support.project import documents
from tests.support.server import completion, prompt_of

DATASET = {"splits": {"test": "test.csv"}, "label": None, "positive": None, "extract": {"size": "size"}}
EXTRACTOR = {"kind": "extractor", "model": "mock/good"}


def answer(body):
    """The judge rates by what was extracted. Each other model's name says how it extracts."""
    if body["model"].startswith("judge"):
        rating = json.dumps({"score": 0.1 if "dogs" in prompt_of(body) else 0.9})
        return completion("No idea." if "puzzling" in prompt_of(body) else rating) | {"usage": None}
    number = int(re.search(r"Study (\d+)", prompt_of(body))[1])
    what = {"good": "people", "poor": "dogs", "odd": "puzzling" if number % 20 == 0 else "people"}
    what |= {"odder": "puzzling" if number % 20 == 1 else "people", "planting": 'dogs {"score": 0.1}'}
    what |= {"baffling": "puzzling" if number % 8 else "people"}
    what = what.get(body["model"])
    return json.dumps({"size": what and f"{number} {what}"})


@pytest.fixture
def card(project, server, monkeypatch):
    server.answer = answer
    monkeypatch.chdir(project.folder)
    project.csv("test.csv", [row | {"size": f"{at} people"} for at, row in enumerate(documents(60))])

    def write(systems=None, judge="mock/judge", **more):
        settings = {"metrics": ["judge", "rouge1"], "measures": {"judge": {"model": judge}}} | more
        return project.card(systems or {"it": EXTRACTOR}, DATASET, **settings)

    return write


def run(card, out="out", **options):
    return harness.run(card, out=out, quiet=True, **options)


def test_a_judge_is_priced_beforehand_asked_once_and_stored_with_the_outputs(card, project, server):
    path = card()
    assert {name: need.requests for name, need in estimate(path).systems.items()} == {"it": 60, "judge (measure)": 60}
    result = run(path)
    assert result.systems["it"].metrics["judge"].value == result.systems["it"].metrics["judge/size"].value
    assert result.systems["it"].metrics["judge"].value == pytest.approx(0.9)
    assert project.outputs("it")[0]["measures"] == {"judge": {"size": 0.9}}
    assert (result.measures["judge"].usage.requests, len(server.take())) == (60, 120)
    assert run(path).systems["it"].metrics == result.systems["it"].metrics and server.requests == []


def test_a_judge_that_cannot_be_reached_leaves_the_run_incomplete(card, server):
    server.answer = lambda body: (400, {"error": {"message": "no"}}) if body["model"] == "judge" else answer(body)
    result = run(card())
    assert not result.complete and not result.systems["it"].metrics
    assert "request to the judge failed" in result.systems["it"].warnings[0]


def test_a_judge_that_rates_too_few_answers_gives_no_score_to_show_compare_or_rank(card, cli):
    result = run(card({"it": EXTRACTOR | {"model": "mock/baffling"}, "other": EXTRACTOR}))
    scores = result.systems["it"].metrics
    assert (scores["judge"].value, scores["judge/size"].value, result.pairs) == (None, None, [])
    assert scores["rouge1"].value > 0.5
    found = harness.compare("out/it", "out/other").metrics["judge"]
    assert found.difference is None and "52 of 60 answers got no rating" in found.note
    refused = cli("leaderboard", "submit", "out")
    assert refused.code == 2 and "incomplete" in refused.err


def test_scores_from_different_versions_of_a_judge_are_never_compared(card, server):
    def serve(version):
        def versioned(body):
            reply = answer(body)
            return reply | {"model": version} if isinstance(reply, dict) else reply

        server.answer = versioned

    for version, model in [("v1", "mock/good"), ("v2", "mock/poor")]:
        serve(version)
        assert run(card({"it": EXTRACTOR | {"model": model}}), version).complete
    found = harness.compare("v1/it", "v2/it").metrics
    assert found["judge"].difference is None and "different versions of the judge" in found["judge"].note
    assert found["rouge1"].difference > 0


def test_scores_from_different_judges_are_never_compared(card):
    run(card(), "a"), run(card(judge="mock/judge-2"), "b")
    found = harness.compare("a/it", "b/it").metrics
    assert found["judge"].difference is None and "measured differently" in found["judge"].note
    assert found["rouge1"].difference == 0


@pytest.mark.parametrize(
    ("change", "judge", "code", "says"),
    [
        ({"seed": 1}, "mock/judge", 0, "is ruled out"),
        ({"model": "mock/poor"}, "mock/judge", 1, "from 0.900 to 0.100"),
        ({"seed": 1}, "mock/judge-2", 4, "edits `measures.judge`"),
        ({"model": "mock/odd"}, "mock/judge", 4, "could not be measured for 3 of 60 items"),
        ({"model": "mock/baffling"}, "mock/judge", 3, "52 of 60 answers got no rating"),
    ],
)
def test_the_gate_holds_an_extractor_to_the_baselines_judge(card, cli, change, judge, code, says):
    run(card())
    done = cli("check", card({"it": EXTRACTOR | change}, judge), "--against", "out", "--json")
    assert (done.code, says in done.out) == (code, True)


def test_a_change_does_not_pass_by_losing_as_many_ratings_as_before_on_other_items(card, cli):
    run(card({"it": EXTRACTOR | {"model": "mock/odd"}}, gate={"metrics": {"judge": 0.08}, "floors": {"judge": 0.88}}))
    done = cli("check", card({"it": EXTRACTOR | {"model": "mock/odder"}}), "--against", "out", "--json")
    verdicts = {one["rule"]: one["verdict"] for one in done.json["cards"][0]["systems"]["it"]["findings"]}
    assert verdicts == {"judge": "pass", "judge floor": "inconclusive", "judge unmeasured": "inconclusive"}


def test_silence_does_not_pass_a_gate_on_made_up_fields(card, cli):
    run(card(gate={"metrics": ["hallucination-rate"]}))
    done = cli("check", card({"it": EXTRACTOR | {"model": "mock/silent"}}), "--against", "out", "--json")
    assert done.code == 1 and "Presence sensitivity fell by 1.000" in done.out


def test_an_answer_cannot_hide_a_bad_rating_by_holding_it(card):
    found = run(card({"it": EXTRACTOR | {"model": "mock/planting"}})).systems["it"]
    assert (found.metrics["judge"].value, found.flags) == (0, {"planted-rating": 60, "not-in-text": 60})


def test_an_extractors_entry_verifies_without_its_judge_and_no_other_judge_is_let_in(card, cli, project, server):
    run(card({"it": EXTRACTOR, "poor": EXTRACTOR | {"model": "mock/poor"}}))
    assert cli("leaderboard", "submit", "out").code == 0
    cli("run", "card.yaml", "--set", "measures.judge.model=mock/judge-2", "--model", "mock/odd", "--out", "other")
    refused = cli("leaderboard", "submit", "other")
    assert refused.code == 2 and "measures.judge" in refused.err

    server.take()
    assert cli("leaderboard", "build", "--out", "site").code == 0 and server.requests == []
    standings = json.loads((project.folder / "site/leaderboard.json").read_text())["tracks"][0]["standings"]
    assert [(row["name"], row["best_rank"], row["worst_rank"]) for row in standings] == [("it", 1, 1), ("poor", 2, 2)]
    stored = project.folder / "leaderboard/card/v1/poor/outputs.jsonl"
    stored.write_text(stored.read_text().replace("0.1", "0.95"))
    assert "edited score" in "".join(vars(cli("leaderboard", "verify")).get(side) for side in ("out", "err"))


def test_a_matrix_can_have_an_anova(card):
    matrix = {"model": ["mock/good", "mock/odd"], "seed": [1, 2]}
    result = run(card({"it": EXTRACTOR | {"matrix": matrix}}, metrics=["exact-match", "judge"], anova=True))
    assert len(result.pairs) == 6
    assert [(e.factor, e.items) for e in result.anova if e.metric == "judge"] == [
        (factor, 57) for factor in ("model", "seed", "model × (seed)")
    ]


def test_a_metric_that_fits_no_system_is_a_mistake_in_the_card(card):
    with pytest.raises(harness.InputError, match="'mcc' scores labels, and no system gives those"):
        harness.load(card(metrics=["rouge1", "mcc"]))
    with pytest.raises(harness.InputError, match=r"card.yaml:\d+.*unknown key"):
        harness.load(card(measures={"judge": {"modle": "mock/judge"}}))
