import subprocess
import sys
from itertools import count

import pytest
from pytest import approx

from harness import InputError
from harness.models.chat.batches import records
from harness.runner.options import Options
from tests.support.project import documents
from tests.support.providers import PLAYS, RESET, counted, error

GPT = {"kind": "llm", "model": "openai/gpt-4o"}
pytestmark = pytest.mark.usefixtures("no_waiting")


def test_a_batch_gives_the_same_answers_at_half_the_price_and_leaves_no_file_behind(project, provider):
    systems = {"llm": GPT, "tuned": GPT | {"repeats": 2, "threshold": {"maximise": "mcc"}}}
    batched = project.run(systems, batch=True)
    assert (len(provider.batches), len(provider.batched), provider.requests, provider.files) == (1, 60, [], {})
    assert (batched.systems["llm"].metrics["mcc"].value, batched.systems["llm"].usage.cached) == (1, 0)
    assert project.run(systems).complete and provider.requests == []
    direct = project.run({"llm": GPT | {"seed": 1}})
    assert batched.systems["llm"].usage.cost == approx(direct.spent / 2)


def test_a_verifier_waits_for_the_batch_that_it_reads(project, provider):
    systems = {
        "tfidf": {"kind": "baseline"},
        "llm": GPT,
        "a": GPT | {"verifies": "llm"},
        "b": GPT | {"verifies": "tfidf"},
    }
    assert project.run(systems, batch=True).complete
    assert (len(provider.batches), len(provider.batched), provider.requests) == (2, 30, [])


@pytest.mark.parametrize("moment", ["POST /files", "POST /batches", "GET /batches/", "GET /files/", "DELETE /files/"])
def test_a_run_killed_at_any_moment_picks_up_its_batch(project, provider, moment):
    def kill(method, path, answer):
        if f"{method} {path}".startswith(moment):
            process.kill()
            process.wait()
        return answer

    provider.hook = kill
    process = subprocess.Popen([sys.executable, "-m", "harness", "run", project.card({"llm": GPT}), "--batch"])
    assert process.wait() == -9
    provider.hook = lambda method, path, answer: answer
    if moment.startswith("GET"):
        with pytest.raises(InputError, match="--batch"):
            project.run({"llm": GPT})
    assert project.run({"llm": GPT}, batch=True, limit=5).complete
    assert project.run({"llm": GPT}, batch=True).complete
    assert (len(provider.batched), len(provider.batches)) == (10, 2 if moment == "POST /files" else 1)
    assert (provider.files, list(records())) == ({}, [])


def test_files_that_could_not_be_deleted_go_with_the_next_run_of_any_kind(project, provider, cli):
    route = provider.route
    provider.route = lambda method, *rest: error(500, "Down") if method == "DELETE" else route(method, *rest)
    done = cli("run", project.card({"llm": GPT}), "--batch")
    assert (done.code, "The provider may still have" in done.err, len(provider.files)) == (0, True, 2)
    provider.route = route
    assert project.run({"llm": GPT}, offline=True).complete and len(provider.files) == 2
    assert project.run({"llm": GPT | {"model": "openai/other"}}).complete
    assert (provider.files, list(records())) == ({}, [])


def test_an_upload_whose_answer_is_lost_leaves_no_second_file(project, provider):
    lost = [RESET]
    provider.hook = lambda method, path, answer: lost.pop() if lost and path == "/files" else answer
    assert (project.run({"llm": GPT}, batch=True).complete, provider.files) == (True, {})


DAMAGE = {
    "an error": lambda whole: {"error": {"message": "upstream timed out"}},
    "cut within a line": lambda whole: whole[: len(whole) // 2 + 9],
    "cut between lines": lambda whole: b"\n".join(whole.splitlines()[:4]),
    "empty": lambda whole: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_download_deletes_nothing_and_nothing_is_paid_for_twice(project, provider, damage):
    numbers = count()
    provider.answer = lambda body: counted(body) | {"id": f"reply-{next(numbers)}"}
    provider.hook = lambda method, path, answer: DAMAGE[damage](answer) if path.endswith("/content") else answer
    first = project.run({"llm": GPT}, batch=True, attempts=2)
    assert (first.complete, len(provider.files)) == (False, 2)
    assert "Nothing was deleted" in first.systems["llm"].warnings[0]
    bad = [DAMAGE[damage]]
    provider.hook = lambda method, path, answer: bad.pop()(answer) if bad and path.endswith("/content") else answer
    second = project.run({"llm": GPT}, batch=True)
    assert (second.complete, len(provider.batched), provider.files) == (True, 10, {})
    assert first.spent + second.spent == approx(second.systems["llm"].usage.cost)


def test_azure_gets_a_batch_only_once_it_has_processed_the_file(project, provider):
    provider.file_checks = 3
    assert project.run({"llm": GPT | {"model": "azure/mine"}}, batch=True).complete


def test_a_submission_whose_answer_is_lost_is_not_made_again(project, provider):
    provider.hook = lambda method, path, answer: RESET if (method, path) == ("POST", "/batches") else answer
    assert project.run({"llm": GPT}, batch=True).complete and len(provider.batches) == 1


def test_an_expired_batch_keeps_what_it_finished(project, provider):
    provider.state = "expired"
    first = project.run({"llm": GPT}, batch=True).systems["llm"]
    assert (first.status, "batch_expired" in first.warnings[0]) == ({"ok": 5, "failed": 5}, True)
    provider.state = "completed"
    assert project.run({"llm": GPT}, batch=True).complete and len(provider.batched) == 10


def test_a_batch_that_fails_or_is_turned_down_leaves_nothing_pending(project, provider, cli):
    provider.state = "failed"
    assert "is failed" in project.run({"llm": GPT}, batch=True).systems["llm"].warnings[0]
    provider.hook = lambda method, path, answer: error(400, "No") if (method, path) == ("POST", "/batches") else answer
    assert not project.run({"llm": GPT}, batch=True).complete
    assert (cli("cache", "info", "--json").json["batches"], provider.files) == ([], {})


@pytest.mark.parametrize("model", ["openai/gpt-5.5", "azure/gpt-5-nano"])
def test_refused_defaults_are_learned_from_one_ordinary_request(project, provider, model):
    provider.answer = PLAYS["openai"]
    result = project.run({"llm": GPT | {"model": model}}, batch=True).systems["llm"]
    assert (result.complete, result.usage.omitted) == (True, ["logprobs", "temperature"])
    assert (len(provider.requests), len(provider.batches), len(provider.batched)) == (3, 1, 9)


def test_a_deployment_that_takes_only_batches_shows_its_refusals_once(project, provider, capsys):
    provider.answer, systems = PLAYS["openai"], {"llm": GPT | {"model": "azure/gpt-5.5"}}
    provider.respond = lambda body, headers: error(400, "It does not work here.", code="OperationNotSupported")
    assert project.run(systems, batch=True, quiet=False).complete and len(provider.batches) == 3
    assert "Another batch is needed for 10 requests" in capsys.readouterr().err
    project.csv("test.csv", documents(10, 50))
    assert project.run(systems, batch=True).complete and len(provider.batches) == 4


@pytest.mark.parametrize("fails_fast", [False, True])
def test_a_batch_too_large_for_the_accounts_queue_goes_in_parts(project, provider, fails_fast):
    provider.queue, provider.fails_fast, options = 3, fails_fast, Options(batch=True, budget=1)
    assert project.run({"llm": GPT}, options=options).complete
    assert (len(provider.batched), provider.files, options.ledger.doubtful, options.ledger.idle) == (10, {}, 0, True)
    provider.queue = 0
    project.csv("test.csv", documents(64))
    provider.paths.clear()
    assert "queue has no room" in project.run({"llm": GPT | {"seed": 1}}, batch=True).systems["llm"].warnings[0]
    assert provider.paths.count("/v1/files") == 7  # Of 64, 32, … and 1.


def test_batches_grow_again_once_the_queue_has_room(project, provider):
    project.csv("test.csv", documents(64))
    provider.queue, route = 0, provider.route

    def freeing(*request):
        provider.queue = 64 * (provider.paths.count("/v1/files") > 6)
        return route(*request)

    provider.route = freeing
    assert project.run({"llm": GPT}, batch=True).complete
    assert provider.paths.count("/v1/files") == 6 + 7  # Then 1, 2, … 32, and the last one.


def test_batches_keep_to_a_budget(project, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_PRICE", "10,100")
    project.csv("test.csv", documents(60))
    provider.answer = lambda body: counted(body, written=400)
    result = project.run({"llm": GPT}, batch=True, budget=1)
    usages = [provider.answer(body)["usage"] for body in provider.batched]
    billed = sum(10 * usage["prompt_tokens"] + 100 * usage["completion_tokens"] for usage in usages) / 1e6
    assert (result.complete, result.spent) == (False, approx(billed)) and 0.8 < billed <= 1
    assert result.systems["llm"].status.keys() == {"ok", "failed"}


def test_a_provider_without_a_batch_api_is_refused(project, provider):
    with pytest.raises(InputError, match="no Batch API"):
        project.run({"llm": GPT | {"model": "anthropic/claude"}}, batch=True)
