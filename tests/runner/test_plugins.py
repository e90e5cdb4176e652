"""A kind from another package gets routing, caching, dry runs and the gate from the executor."""

import re
import sys

import pytest

import harness
from harness.runner.api import estimate
from harness.runner.fitted import labelled_data
from harness.runner.options import Options
from harness.screen.evidence import plan_evidence
from tests.support import LLM
from tests.support.plugins import from_the_docs
from tests.support.project import documents
from tests.support.server import oracle, prompt_of

UNSURE = {f"d{at}" for at in range(10, 17)}
ROUTED = {
    "cheap": {"kind": "imported", "source": "cheap.csv", "join": "id", "label": "said", "score": "p"},
    "llm": LLM | {"optional": True},
    "router": {"kind": "router", "first": "cheap", "then": "llm"},
}
RULE = """
from harness.core.items import Output
from harness.systems.base import System
from wording import says_trial

CALLS = []

class Rule(System):
    words: str = ""

    def predict(self, artefact, batch, upstream, context):
        CALLS.extend(batch)
        word = open(self.words).read() if self.words else "randomly"
        return [Output(item.id, label="true" if says_trial(item.text, word) else "false") for item in batch]
"""
LEARNER = """
from harness.core.items import Output
from harness.systems.base import System

class Learner(System):
    @property
    def trains(self):
        return True

    def fit(self, train, validation, folder, context):
        return {"label": next(one.gold for one in train if "randomly" in one.item.text)}

    def predict(self, artefact, batch, upstream, context):
        learned = artefact.details["label"] == "true"
        return [Output(item.id, label=str(("randomly" in item.text) == learned).lower()) for item in batch]
"""
ASKER = """
from harness.systems.asking import Asking

class Asker(Asking):
    bundled = property(lambda self: "classify.md")

    def predict(self, artefact, batch, upstream, context):
        def build(item, shown, repeat, most):
            return self.request([{"role": "user", "content": item.text}], None, repeat)

        def read(reply, shown, output):
            output.label = str("true" in reply.text).lower()

        return self.answer_all(batch, upstream, build, read, context)
"""


def mcc(result, name):
    return result.systems[name].metrics["mcc"].value


@pytest.fixture
def routed(project, site):
    """A cheap system that is wrong, and unsure, on 7 of 100 items."""
    site.write("second_opinion", from_the_docs("second_opinion"), router="SecondOpinion")
    project.csv("test.csv", rows := documents(100))
    scores = {
        row["id"]: 0.5 + (0.4 if row["design"] == "rct" else -0.4) * (-0.25 if row["id"] in UNSURE else 1)
        for row in rows
    }
    project.csv("cheap.csv", [{"id": id, "said": "rct" if p > 0.5 else "other", "p": p} for id, p in scores.items()])


@pytest.fixture
def rule(site):
    site.write("wording", "def says_trial(text, word):\n    return word in text\n")
    site.write("rule", RULE, rule="Rule")
    return {"rule": {"kind": "rule"}}


def test_only_the_items_that_a_plugin_routes_are_asked(project, server, routed, monkeypatch):
    assert len(from_the_docs("second_opinion").splitlines()) < 40
    result = project.run(ROUTED)
    assert (len(server.take()), list(result.systems), mcc(result, "router")) == (7, ["cheap", "router"], 1)
    assert {o["item"] for o in project.outputs("router") if o.get("consulted") == ["llm"]} == UNSURE
    monkeypatch.setattr(sys.modules["second_opinion"].SecondOpinion, "predict", None)
    assert (mcc(project.run(ROUTED), "router"), server.requests) == (1, [])


def test_a_router_is_described_and_gated_with_the_system_that_it_consults(project, server, routed, cli):
    result = project.run(ROUTED)
    assert (result.consulted["llm"].n, result.consulted["llm"].usage.requests) == (7, 7)
    page = (project.out / "report.html").read_text()
    assert "router was a rule that asks a second system about the items on which a first is unsure" in page
    assert "It was asked about only the 7 items that were passed on to it." in page
    assert cli("check", project.card(ROUTED), "--against", project.out).code == 0
    server.answer = lambda body: str("cohort" in prompt_of(body)).lower()
    other = project.card(ROUTED | {"llm": ROUTED["llm"] | {"model": "mock/other"}})
    assert (cli("check", other, "--against", project.out).code, len(server.requests)) == (1, 14)


def test_a_plugin_s_setting_is_not_mistaken_for_one_of_ours(project, site, rule):
    site.edit("rule", 'words: str = ""', 'words: str = ""\n    source: str = "answers.csv"\n    of: str = "rule"')
    about = project.run(rule).systems["rule"].about
    assert (about.repeats, about.dependencies) == (1, [])
    assert not re.search(r"answered each item \w", (project.out / "report.html").read_text())


def test_a_router_follows_a_change_to_the_system_that_it_consults(project, server, routed):
    project.run(ROUTED)
    server.answer = lambda body: '{"label": false}'
    other = ROUTED | {"llm": ROUTED["llm"] | {"model": "mock/other"}}
    assert estimate(project.card(other), quiet=True).requests == 7
    assert mcc(project.run(other), "router") < 1
    assert (mcc(project.run(ROUTED), "router"), len(server.requests)) == (1, 14)


def test_a_dry_run_prices_every_item_until_the_routes_are_known(project, server, routed):
    first = estimate(project.card(ROUTED), quiet=True)
    assert first.requests == 100 and any("llm is an upper bound" in notice for notice in first.notices)
    project.run(ROUTED)
    assert estimate(project.card(ROUTED), quiet=True).requests == 0


def test_a_failed_request_fails_the_routed_item_whatever_the_plugin_does(project, server, site, routed):
    site.edit("second_opinion", "(second.get(item.id) or answers[item.id])", "answers[item.id]")
    server.answer = lambda body: (400, {"error": {"message": "no"}}) if "Study 10" in prompt_of(body) else oracle(body)
    assert project.run(ROUTED).systems["router"].status == {"ok": 99, "failed": 1}
    server.answer = oracle
    assert project.run(ROUTED).complete


def test_routed_items_go_in_one_batch(project, provider, no_waiting, routed):
    result = project.run(ROUTED | {"llm": ROUTED["llm"] | {"model": "openai/gpt-4o"}}, batch=True)
    assert (mcc(result, "router"), len(provider.batches), len(provider.batched)) == (1, 1, 7)


def test_a_router_s_threshold_is_fitted_in_each_fold(project, server, routed):
    router = {"kind": "router", "first": "tfidf", "then": "llm", "band": 0, "threshold": {"maximise": "mcc"}}
    systems = {"tfidf": {"kind": "baseline"}, "llm": ROUTED["llm"], "router": router}
    result = project.run(systems, {"splits": {"test": "test.csv"}, "folds": {"k": 2}})
    assert (len(result.systems["router"].fitted), server.requests) == (2, [])


def test_a_dry_run_calls_no_plugin(project, server, rule):
    assert estimate(project.card(rule | {"llm": LLM | {"verifies": "rule"}}), quiet=True).requests == 10
    assert sys.modules["rule"].CALLS == []


def test_a_plugin_that_asks_is_priced_without_being_called(project, server, site, monkeypatch):
    site.write("asker", ASKER, asker="Asker")
    systems = {"asker": LLM | {"kind": "asker", "repeats": 2}}
    card = harness.load(project.card(systems))
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["asker"].Asker, "predict", None)
        assert estimate(card, quiet=True).requests == 20
    assert (mcc(project.run(systems), "asker"), len(server.take())) == (1, 20)
    assert estimate(card, quiet=True).requests == 0
    assert (project.run(systems).systems["asker"].usage.cached, server.requests) == (20, [])


def test_only_new_items_are_given_to_a_plugin(project, rule):
    project.run(rule, limit=4)
    project.run(rule)
    assert len(sys.modules["rule"].CALLS) == 10


@pytest.mark.parametrize(
    ("module", "old", "new"), [("rule", "if says", "if not says"), ("wording", " in ", " not in ")]
)
def test_the_gate_fails_a_plugin_whose_code_was_inverted(project, site, rule, cli, module, old, new):
    project.csv("test.csv", documents(100))
    assert mcc(project.run(rule), "rule") == 1
    assert cli("check", project.card(rule), "--against", project.out).code == 0
    site.edit(module, old, new)
    assert cli("check", project.card(rule), "--against", project.out).code == 1


def test_an_edit_to_a_plugin_s_fit_trains_it_again(project, site):
    site.write("learner", LEARNER, learner="Learner")
    assert mcc(project.run({"it": {"kind": "learner"}}), "it") == 1
    site.edit("learner", 'train if "randomly" in', 'train if "randomly" not in')
    assert mcc(project.run({"it": {"kind": "learner"}}), "it") == -1


def test_an_edit_to_a_file_that_a_setting_names_is_seen(project, rule):
    systems = {"rule": {"kind": "rule", "words": str(project.write("word.txt", "randomly"))}}
    assert mcc(project.run(systems), "rule") == 1
    project.write("word.txt", "cohort")
    assert mcc(project.run(systems), "rule") == -1


def test_an_edit_to_a_file_that_the_code_names_is_seen(project, site, rule):
    site.edit("rule", '"randomly"', '__import__("pathlib").Path(__file__).with_name("word.txt").read_text()')
    for word, expected in [("randomly", 1), ("cohort", -1)]:
        (site.folder / "word.txt").write_text(word)
        assert mcc(project.run(rule), "rule") == expected


def test_a_plugin_is_fitted_again_for_another_question(project, site):
    site.write("learner", LEARNER.replace('train if "randomly"', "train if context.question"), learner="Learner")
    for word, expected in [("randomly", 1), ("cohort", -1)]:
        card = project.card({"it": {"kind": "learner"}}, question=word)
        assert mcc(harness.run(card, quiet=True), "it") == expected


def test_a_plugin_that_edits_the_outputs_it_is_shown_changes_no_other_score(project, server, site, routed):
    edit = '        for (one,) in answers.values():\n            one.label = "true"\n        unsure = '
    site.edit("second_opinion", "        unsure = ", edit)
    vote = {"kind": "ensemble", "of": ["router", "cheap"], "votes": 2}
    project.run(ROUTED | {"router": ROUTED["router"] | {"band": 0}, "vote": vote})
    assert [{o["label"] for o in project.outputs(name)} for name in ("router", "cheap", "vote")] == [
        {"true"},
        {"true", "false"},
        {"true", "false"},
    ]


def test_a_plugin_whose_replies_were_pruned_is_priced_again(project, server, site, cli):
    site.write("asker", ASKER, asker="Asker")
    project.run(systems := {"asker": LLM | {"kind": "asker"}})
    assert cli("cache", "prune", "--model", LLM["model"], "--yes").code == 0
    assert estimate(project.card(systems), quiet=True).requests == 10


def test_a_router_s_recall_rests_on_no_item_that_a_consulted_system_learned_from(project, server, routed):
    project.csv("train.csv", documents(200, 1000))
    systems = {"llm": LLM, "tfidf": {"kind": "baseline"}, "router": {"kind": "router", "first": "llm", "then": "tfidf"}}
    card = harness.load(project.card(systems, {"splits": {"train": "train.csv", "test": "test.csv"}}))
    evidence = plan_evidence(card, labelled_data(card, ["router"], Options()), ["router"], 0.95)
    assert evidence.data.partitions[0].validation
    assert {example.item.origin for fold, example in evidence.positives if not fold} == {"test"}
