import asyncio
import json
import stat
import subprocess
import sys

import pytest
from pytest import approx

import harness
from harness import InputError
from harness.core.result import Estimate
from harness.runner.plan import Job, Plan
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import oracle, prompt_of

TFIDF, MAJORITY = {"kind": "baseline"}, {"kind": "baseline", "method": "majority"}
FOLDS = {"splits": {"test": "test.csv"}, "folds": {"k": 2, "repeats": 3}}


def test_the_summary_says_which_systems_can_be_told_apart(project, server):
    project.csv("test.csv", documents(60))
    result = project.run({"tfidf": TFIDF, "llm": LLM, "majority": MAJORITY})
    assert result.summary == (
        "On MCC, tfidf scores best (1.000) and is clearly better than majority, but cannot be told apart from llm."
    )
    assert "Not shown to be better than the baseline tfidf: llm." in result.warnings
    twice = project.run({"tfidf": TFIDF, "again": TFIDF, "llm": LLM, "majority": MAJORITY})
    assert [line for line in twice.warnings if "baseline" in line] == [
        "Not shown to be better than the baseline tfidf or again: llm."
    ]
    assert result.summary in str(result)


def test_a_system_far_below_the_baseline_is_called_clearly_worse(project, server):
    project.csv("test.csv", documents(60))
    server.answer = lambda body: '{"label": true}'
    result = project.run({"tfidf": TFIDF, "llm": LLM})
    assert [line for line in result.warnings if "baseline" in line] == ["Clearly worse than the baseline tfidf: llm."]


def test_the_terminal_labels_an_interval_and_gives_zero_no_sign(project):
    result = project.run({"tfidf": TFIDF})
    result.systems["tfidf"].metrics["mcc"] = Estimate(value=-0.0004, low=-0.0001, high=0.25)
    assert "95% CI 0.000 to 0.250" in str(result)
    assert "-0.000" not in str(result)


def test_lower_is_better_where_the_metric_says_so(project):
    project.csv("test.csv", documents(60))
    result = project.run({"majority": MAJORITY, "tfidf": TFIDF}, metrics=["brier"])
    assert result.summary.startswith("On Brier score, tfidf scores best")
    assert result.pairs[0].better == "tfidf"


def test_optional_systems_and_those_without_a_model_are_skipped(project, server):
    systems = {"tfidf": TFIDF, "extra": MAJORITY | {"optional": True}, "llm": {"kind": "llm"}}
    card = project.card(systems | {"check": {"kind": "llm", "verifies": "extra"}})
    result = harness.run(card)
    assert list(result.systems) == ["tfidf"]
    assert "Skipped llm, check: no model" in result.warnings[0]
    assert list(harness.run(card, model="mock/x").systems) == ["tfidf", "llm"]
    assert list(harness.run(card, model="mock/x", systems=["check"]).systems) == ["extra", "check"]
    with pytest.raises(InputError, match="llm cannot run"):
        harness.run(card, systems=["llm"])


def test_a_larger_limit_reuses_a_smaller_one_and_every_system_gets_the_same_items(project, server):
    project.csv("test.csv", documents(100))
    project.run({"llm": LLM}, limit=20)
    result = project.run({"llm": LLM, "tfidf": TFIDF}, limit=50)
    assert (len(server.requests), result.n, result.limited) == (50, 50, True)
    assert [o["item"] for o in project.outputs("llm")] == [o["item"] for o in project.outputs("tfidf")]


def test_under_folds_only_what_is_fitted_runs_for_each(project, server):
    project.csv("test.csv", documents(40))
    result = project.run({"llm": LLM, "tfidf": TFIDF}, FOLDS, metrics=["mcc", "auroc"])
    assert (len(server.requests), result.systems["llm"].status, result.systems["tfidf"].status) == (
        40,
        {"ok": 40},
        {"ok": 120},
    )
    assert (len(result.systems["tfidf"].fitted), result.systems["tfidf"].metrics["auroc"].value) == (6, 1)
    assert harness.compare(project.out / "llm", project.out / "tfidf").metrics["mcc"].difference == approx(0, abs=0.1)
    assert project.run({"tfidf": TFIDF}, FOLDS, limit=3).n == 3


def test_a_threshold_is_fitted_behind_the_model_that_is_tested_on_items_that_it_never_saw(project):
    card = harness.load(
        project.card({"tfidf": TFIDF, "llm": LLM | {"verifies": "tfidf", "threshold": {"maximise": "mcc"}}}, FOLDS)
    )
    plan = Plan(card, card.data(), ["llm"])
    learned = [plan.training(Job("tfidf", 0, split), plan.variants.get("tfidf"))[0] for split in ("validation", "test")]
    assert learned == [plan.data.partitions[0].train] * 2


def test_test_labels_change_nothing_that_is_fitted(project):
    systems = {"tfidf": TFIDF | {"threshold": {"sensitivity": 0.9}}}
    before = project.run(systems).systems["tfidf"]
    project.csv("test.csv", [row | {"design": "other" if row["design"] == "rct" else "rct"} for row in documents(10)])
    after = project.run(systems).systems["tfidf"]
    assert (after.fitted, after.metrics["mcc"].value) == (before.fitted, -before.metrics["mcc"].value)


def test_a_failure_on_validation_leaves_the_system_incomplete(project, server):
    server.answer = lambda body: (400, {"error": "no"}) if "Study 2003" in prompt_of(body) else oracle(body)
    result = project.run({"llm": LLM | {"repeats": 2, "threshold": {"maximise": "mcc"}}})
    assert not result.complete
    assert "threshold could not be fitted" in result.systems["llm"].warnings[0]


def test_a_card_gives_the_same_result_from_any_folder(project, tmp_path, monkeypatch):
    project.card({"tfidf": TFIDF})
    found = set()
    for folder, path in [
        (project.folder, "card.yaml"),
        (tmp_path, "project/card.yaml"),
        (tmp_path / "cwd", "../project/card.yaml"),
    ]:
        monkeypatch.chdir(folder)
        result = harness.run(path)
        found.add((result.card_hash, result.data_hash, result.systems["tfidf"].hash))
    assert len(found) == 1


def test_the_api_works_where_an_event_loop_is_running_as_in_a_notebook(project, server):
    async def cell():
        return project.run({"llm": LLM})

    assert asyncio.run(cell()).systems["llm"].metrics["mcc"].value == 1


def test_a_run_replaces_only_its_own_files_and_keeps_them_private(project):
    project.run({"tfidf": TFIDF, "majority": MAJORITY})
    notes = project.write("out/notes.txt", "mine")
    project.run({"tfidf": TFIDF})
    assert (notes.read_text(), (project.out / "majority").exists()) == ("mine", False)
    home = project.folder.parent / "home"
    for path in [*project.out.rglob("*.json*"), home, *(file for file in home.rglob("*") if file.is_file())]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
    project.write("data/items.jsonl", "mine")
    with pytest.raises(InputError, match="is in the way"):
        project.run({"tfidf": TFIDF}, out=project.folder / "data")


def test_an_incomplete_run_does_not_replace_a_complete_one(project, server):
    project.run({"llm": LLM})
    server.answer = lambda body: (401, {"error": "bad key"})
    assert project.run({"llm": LLM | {"seed": 1}}).folder.name == "out.incomplete"
    assert json.loads((project.out / "result.json").read_text())["complete"]


def test_an_api_run_loads_no_heavy_library_and_a_cached_one_not_even_the_client(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # A server of one's own is asked in every run what it serves.
    hosted = LLM | {"model": "openai/gpt-5.5"}
    script = (
        f"import sys, harness; harness.run({str(project.card({'llm': hosted}))!r}); "
        "heavy = {'torch', 'transformers', 'sklearn', 'pandas', 'scipy', 'scipy.stats', 'openai'}; "
        "heavy |= {f'harness.systems.{kind}' for kind in ('baseline', 'ensemble', 'imported', 'own_code.kinds')}; "
        "print(sorted(heavy & set(sys.modules)))"
    )
    loaded = [subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout for _ in range(2)]
    assert loaded == ["['openai', 'scipy']\n", "[]\n"]
