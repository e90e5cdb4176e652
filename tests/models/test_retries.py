import asyncio
import threading
import time
from email.utils import formatdate

import pytest
from pytest import approx

from harness.models.chat.faults import fault_of
from harness.models.chat.pacing import Pacer
from tests.support import LLM
from tests.support.project import documents
from tests.support.providers import CUT_OFF, ENDLESS, RESET, STALL, counted, error, text_of


def test_broken_exchanges_are_tried_again(project, provider, no_waiting):
    faults = [RESET, STALL, CUT_OFF, {"error": {"code": 502}}, b"<html>", error(529, "Overloaded")]
    provider.answer = lambda body: faults.pop() if faults else counted(body)
    assert project.run({"llm": LLM}, timeout=2).systems["llm"].metrics["mcc"].value == 1
    assert not faults


@pytest.mark.parametrize("budget", [None, 100])
def test_a_reply_that_comes_too_late_is_counted_as_spent_and_asked_for_only_twice(
    project, provider, no_waiting, monkeypatch, budget
):
    monkeypatch.setenv("MOCK_PRICE", "1000,1000")
    project.csv("test.csv", documents(2))
    provider.answer = lambda body: STALL
    result = project.run({"llm": LLM}, timeout=0.3, budget=budget)
    usual = sum(sum(counted(body)["usage"].values()) for body in provider.requests) / 1000
    assert len(provider.requests) <= 4 and "Raise --timeout" in result.systems["llm"].warnings[0]
    assert usual <= result.spent and result.spent > 0.2


def test_three_attempts_are_three_requests(project, provider, no_waiting, cli):
    project.csv("test.csv", documents(1))
    provider.answer = lambda body: error(500, "Oops")
    assert (cli("run", project.card({"llm": LLM}), "--attempts", 3).code, len(provider.requests)) == (3, 3)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (error(429, "You exceeded your quota", type="insufficient_quota"), "The quota is spent"),
        (error(429, "Quota exceeded", quotaId="GenerateRequestsPerDayPerProject"), "The quota is spent"),
        (error(400, "Your credit balance is too low"), "The quota is spent"),
        (error(400, "You have reached your specified API usage limits."), "The quota is spent"),
        (error(402, "Insufficient credits"), "The quota is spent"),
        ({"error": {"code": 402, "message": "Insufficient credits"}}, "The quota is spent"),
        (error(429, "Slow down", {"Retry-After": 7200}), "a wait of 120 minutes"),
        (error(401, "Incorrect API key"), "Check MOCK_API_KEY"),
        ((400, [{"error": {"message": "API key not valid."}}]), "Check MOCK_API_KEY"),
    ],
)
def test_a_spent_quota_or_a_bad_key_stops_every_model_of_the_provider(project, provider, cli, answer, reason):
    provider.answer = lambda body: answer if len(provider.requests) > 4 else counted(body)
    card = project.card({"a": LLM, "b": LLM | {"model": "mock/other"}})
    done = cli("run", card, "--concurrency", 1, "--json")
    assert (done.code, len(provider.requests), reason in done.err) == (3, 5, True)
    provider.answer = counted
    assert (cli("run", card).code, len(provider.requests)) == (0, 5 + 16)


def test_the_note_that_a_provider_was_given_up_does_not_quote_it(project, provider, capsys):
    provider.answer = lambda body: error(403, f"Forbidden: {text_of(body)}")
    assert "Forbidden" in project.run({"llm": LLM}, quiet=False).systems["llm"].warnings[0]
    (note,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("Stopped"))
    assert "answered 403. Check MOCK_API_KEY" in note and "Study" not in note


def test_endless_429s_end_within_the_attempts_and_the_waits_are_shown(project, provider, no_waiting, cli):
    project.csv("test.csv", documents(200))
    provider.answer = lambda body: error(429, "Rate limit reached", code="rate_limit_exceeded")
    done = cli("run", project.card({"llm": LLM}), "--attempts", 3)
    assert (done.code, "answered 429. Waiting" in done.err) == (3, True)
    assert len(provider.requests) <= 3 * 32


def test_a_retry_comes_no_sooner_than_the_server_asked(project, provider, no_waiting):
    project.csv("test.csv", documents(1))
    times = []

    def answer(body):
        times.append(time.monotonic())
        return counted(body) if times[1:] else error(429, "Wait", {"retry-after-ms": 300})

    provider.answer = answer
    assert project.run({"llm": LLM}).complete and times[1] - times[0] >= 0.3


def test_every_form_of_wait_is_understood():
    def wait(said="", **headers):
        return fault_of("host", 429, said, {name.replace("_", "-"): value for name, value in headers.items()}).wait

    assert (wait(retry_after="1.5"), wait(retry_after_ms="20", retry_after="1"), wait()) == (1.5, 0.02, None)
    assert (wait('{"retryDelay": "7s"}'), wait(retry_after="soon")) == (7, None)
    assert wait(retry_after=formatdate(time.time() + 200, usegmt=True)) == approx(200, abs=30)


@pytest.mark.parametrize("busy", [error(429, "Busy"), error(500, "Context size has been exceeded.")])
def test_concurrency_falls_to_what_the_server_takes(project, provider, no_waiting, busy):
    project.csv("test.csv", documents(150))
    slots = threading.Semaphore(3)

    def answer(body):
        if not slots.acquire(blocking=False):
            return busy
        time.sleep(0.01)
        slots.release()
        return counted(body)

    provider.answer = answer
    assert project.run({"llm": LLM}, concurrency=32).complete
    assert len(provider.requests) < 150 + 32 + 75  # Were the concurrency to stay, it would be many times the items.


@pytest.mark.parametrize(("kind", "allowed"), [("requests", 3), ("tokens", 1)])
def test_no_request_goes_while_the_limit_headers_leave_no_room(kind, allowed):
    async def admitted():
        pacer = Pacer(100, lambda wait: None)
        told = {"limit": "1000", "remaining": "3", "reset": "600h0m0s"}
        pacer.leave(await pacer.enter(2), 200, {f"x-ratelimit-{name}-{kind}": value for name, value in told.items()})
        waiting = [asyncio.create_task(pacer.enter(2)) for _ in range(10)]
        for _ in range(50):
            await asyncio.sleep(0)
        return sum(task.done() for task in waiting)

    assert asyncio.run(admitted()) == allowed


@pytest.mark.parametrize(("wait", "replies", "allowed"), [(None, 10, 31), (1e-9, 0, 31), (600, 0, 1)])
def test_concurrency_comes_back_quickly_after_429s_and_at_once_when_their_wait_is_over(wait, replies, allowed):
    async def admitted():
        pacer = Pacer(32, lambda wait: None)
        for place in [await pacer.enter(1) for _ in range(32)]:
            pacer.leave(place, 429, {}, wait)
        for _ in range(replies):
            pacer.leave(await pacer.enter(1), 200, {})
        waiting = [asyncio.create_task(pacer.enter(1)) for _ in range(32)]
        for _ in range(100):
            await asyncio.sleep(0)
        return sum(task.done() for task in waiting)

    assert asyncio.run(admitted()) == allowed


def test_an_endless_or_compressed_reply_fails_only_its_item(project, provider):
    odd = {"Study 0.": ENDLESS, "Study 1.": (200, b"bomb", {"Content-Encoding": "gzip"})}
    provider.answer = lambda body: next((odd[name] for name in odd if name in text_of(body)), None) or counted(body)
    assert project.run({"llm": LLM}).systems["llm"].status == {"ok": 8, "failed": 2}
    first, second, *_ = project.outputs("llm")
    assert "over 32 MB" in first["reason"] and "compressed" in second["reason"]
