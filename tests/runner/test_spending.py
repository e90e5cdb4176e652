import subprocess
import sys
import threading

import pytest
from pytest import approx

import harness
from harness import InputError
from harness.runner.api import estimate
from harness.runner.options import Options
from tests.support import LLM
from tests.support.project import documents
from tests.support.providers import CUT_OFF, PLAYS, counted, text_of

GPT = {"kind": "llm", "model": "openai/gpt-4o"}


class Till:
    """Bills as a provider does, at USD 10 and 100 for a million tokens, and whether or not the reply arrives."""

    def __init__(self, provider, monkeypatch, written=lambda body: 5, loses=lambda number: False):
        monkeypatch.setenv("MOCK_PRICE", "10,100")
        self.written, self.loses, self.bills, self._lock = written, loses, [], threading.Lock()
        provider.answer = self.answer

    def answer(self, body):
        reply = counted(body, written=self.written(body))
        with self._lock:
            self.bills.append((10 * reply["usage"]["prompt_tokens"] + 100 * reply["usage"]["completion_tokens"]) / 1e6)
            return CUT_OFF if self.loses(len(self.bills)) else reply


def test_a_dry_run_counts_only_what_is_not_cached_and_does_nothing(project, provider, cli):
    project.csv("test.csv", documents(40))
    card = project.card({"llm": GPT | {"repeats": 2}, "same": GPT})
    harness.run(card, limit=10, out=project.out, quiet=True)
    provider.requests.clear()
    found = cli("run", card, "--dry-run", "--json").json
    llm = found["systems"]["llm"]
    assert (llm["cached"], llm["requests"], found["requests"], provider.requests) == (20, 60, 60, [])
    assert "60 new requests, at about USD" in cli("run", card, "--dry-run").out
    assert not (project.folder.parent / "cwd" / "runs").exists()
    assert cli("run", card, "--dry-run", "--batch", "--json").json["cost"] == approx(found["cost"] / 2)
    assert found["cost"] == approx(harness.run(card, quiet=True).spent, rel=0.6)
    assert estimate(card).summary == "No new requests."


def test_a_dry_run_estimates_a_verifier_and_a_threshold_without_training(project, provider, monkeypatch):
    verifier = LLM | {"verifies": "tfidf", "repeats": 2, "examples": 2, "threshold": {"maximise": "mcc", "items": 8}}
    systems = {"tfidf": {"kind": "baseline"}, "check": verifier, "again": LLM | {"verifies": "check"}}
    card = project.card(systems)
    with monkeypatch.context() as patch:
        patch.setattr("harness.systems.baseline.Baseline.fit", None)
        expected = estimate(card)
    assert ({name: need.requests for name, need in expected.systems.items()}, expected.cost) == (
        {"check": 36, "again": 20},
        None,
    )
    assert harness.run(card, quiet=True).complete and len(provider.requests) == 56
    assert estimate(card).requests == 0


def test_a_dry_run_of_a_suite_adds_up_its_cards(project, provider, cli):
    for seed, name in enumerate(("one", "two")):
        project.card({"llm": GPT | {"seed": seed}}, name=f"{name}.yaml")
    found = cli("run", project.write("both.yaml", "cards: [one.yaml, two.yaml]"), "--dry-run", "--json").json
    assert (list(found["systems"]), found["requests"], provider.requests) == (["one/llm", "two/llm"], 20, [])


def test_a_dry_run_downloads_no_model(project, provider):
    card = project.card({"bert": {"kind": "encoder", "model": "no-one/absent"}, "llm": LLM | {"verifies": "bert"}})
    with pytest.MonkeyPatch.context() as patch:
        asked = []

        def download(name, local_files_only, **options):
            asked.append(local_files_only)
            raise FileNotFoundError("not here")

        patch.setattr("huggingface_hub.snapshot_download", download)
        assert (estimate(card).requests, asked) == (10, [True])


def test_cost_is_stored_with_each_reply_and_counts_the_prompt_cache(project, provider):
    usage = {"prompt_tokens": 2000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 1000}}
    provider.answer = lambda body: counted(body) | {"usage": usage}
    first, second = project.run({"llm": GPT}), project.run({"llm": GPT})
    listed = 10 * (1000 * 2.5 + 1000 * 1.25 + 100 * 10) / 1e6
    assert (first.spent, second.spent, second.systems["llm"].usage.cost) == (approx(listed), 0, approx(listed))
    script = "import sys, harness; harness.run(sys.argv[1]); sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, project.folder / "card.yaml"]).returncode == 0


@pytest.mark.parametrize("model", ["mock/gpt-4o", "ollama/deepseek-r1:14b", "openai/unheard-of", "azure/gpt-4o"])
def test_an_unknown_price_is_a_notice_and_with_a_budget_an_error(project, provider, cli, model):
    card = project.card({"llm": LLM | {"model": model}})
    done = cli("run", card, "--budget", 100)
    assert (done.code, "_PRICE" in done.err, provider.requests) == (2, True, [])
    done = cli("run", card, "--json")
    assert (done.code, "is unknown" in done.err, done.json["systems"]["llm"]["usage"]["cost"]) == (0, True, None)


def test_over_five_dollars_needs_a_budget_or_a_yes(project, provider, monkeypatch, cli):
    monkeypatch.setenv("MOCK_PRICE", "7000,0")
    done = cli("run", project.card({"tfidf": {"kind": "baseline"}, "llm": LLM}))
    assert (done.code, "--budget" in done.err, "Fitting" in done.err, provider.requests) == (2, True, False, [])
    with pytest.raises(InputError, match="over USD 5"):
        project.run({"llm": LLM}, confirm=lambda question: False)
    assert project.run({"llm": LLM}, confirm=lambda question: "USD" in question).complete
    assert project.run({"llm": LLM}).complete
    assert project.run({"llm": LLM | {"seed": 1}}, budget=20).complete


def test_a_run_without_a_budget_stops_when_its_estimate_proves_far_too_low(project, provider, monkeypatch):
    till = Till(provider, monkeypatch, written=lambda body: 40_000)
    result = project.run({"llm": LLM}, concurrency=1)
    assert (result.complete, len(till.bills)) == (False, 3)
    assert "far above its estimate" in result.systems["llm"].warnings[0]


@pytest.mark.parametrize("budget", [0, 0.01, 0.3, 1.5])
@pytest.mark.parametrize("settings", [{}, {"max_tokens": 300}], ids=["uncapped", "capped"])
def test_a_budget_is_never_passed(project, provider, monkeypatch, no_waiting, budget, settings):
    project.csv("test.csv", documents(400))
    till = Till(provider, monkeypatch, lambda body: (5, 5, 40, 700)[len(text_of(body)) % 4], lambda n: n % 25 == 0)
    result = project.run({"a": LLM | settings, "b": LLM | {"model": "mock/b"}}, budget=budget, concurrency=200)
    assert budget / 2 * (budget > 0.01) <= sum(till.bills) <= budget
    assert not result.complete and "budget" in result.systems["b"].warnings[0]


def test_the_cap_that_a_budget_needs_changes_no_answer(project, provider, monkeypatch):
    Till(provider, monkeypatch, written=lambda body: 3000 if "Study 4" in text_of(body) else 5)
    assert project.run({"llm": LLM}, budget=4).systems["llm"].status == {"ok": 10}
    provider.requests.clear()
    assert project.run({"llm": LLM}).complete and provider.requests == []

    monkeypatch.setenv("VLLM_PRICE", "1,1")  # It counts the cap as part of the context.
    provider.answer = PLAYS["vllm"]
    thinker = {"kind": "llm", "model": "vllm/m", "reasoning_effort": "low"}
    assert project.run({"llm": thinker}, budget=4).systems["llm"].status == {"ok": 10}


def test_runs_that_share_options_share_a_budget(project, provider, monkeypatch):
    till, options = Till(provider, monkeypatch), Options(budget=0.025)
    finished = [project.run({"llm": LLM | {"seed": seed}}, options=options).complete for seed in range(3)]
    assert (finished[0], finished[2], options.ledger.spent) == (True, False, approx(sum(till.bills)))
    assert sum(till.bills) <= 0.025


def test_offline_replays_the_cache_and_asks_for_nothing(project, provider, cli):
    card = project.card({"llm": LLM})
    cli("run", card, "--limit", 4)
    assert cli("run", card, "--limit", 4, "--offline").code == 0
    done = cli("run", card, "--offline", "--json")
    assert (done.code, done.json["systems"]["llm"]["status"], len(provider.requests)) == (3, {"ok": 4, "failed": 6}, 4)


def test_verifiers_of_different_systems_are_each_priced(project, server):
    systems = {"a": {"kind": "baseline"}, "b": {"kind": "baseline", "method": "majority"}}
    systems |= {f"of-{name}": LLM | {"verifies": name} for name in systems}
    assert estimate(project.card(systems), quiet=True).requests == 20
    project.run(systems)
    assert len(server.requests) == 20


def test_a_verifier_of_a_vote_is_priced_for_each_of_its_repeats(project, server):
    systems = {"a": LLM | {"repeats": 3}, "b": {"kind": "baseline"}, "vote": {"kind": "ensemble", "of": ["a", "b"]}}
    systems |= {"check": LLM | {"verifies": "vote"}}
    assert estimate(project.card(systems), quiet=True).requests == 60
    project.run(systems)
    assert len(server.requests) == 60


def test_a_verifier_of_imported_repeats_is_priced_for_each(project, server):
    for name in "abc":
        project.csv(f"{name}.csv", [{"said": row["design"]} for row in documents(10)])
    theirs = {"kind": "imported", "source": ["a.csv", "b.csv", "c.csv"], "join": "row", "label": "said"}
    systems = {"theirs": theirs, "check": LLM | {"verifies": "theirs"}}
    assert estimate(project.card(systems), quiet=True).requests == 30
    project.run(systems)
    assert len(server.requests) == 30
