import itertools
import json
import random
import resource
import signal
import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest

from harness.core.files import home
from harness.runner.api import run
from harness.scoring.folder import RunFolder
from tests.support import LLM
from tests.support.project import documents
from tests.support.providers import CUT_OFF, RESET, counted, error, text_of

# The command, without the backoff between attempts.
HASTY = "import random; random.uniform = lambda low, high: 0.001; from harness.cli import main; main()"


def start(project, *options, **more):
    command = [sys.executable, "-c", HASTY, "run", project.folder / "card.yaml", "--out", project.out, *options]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **more)


def fallible(body):
    """Wrong about some items and unreadable on others, always the same ones."""
    lot = random.Random(text_of(body)).random()
    return counted(body, "Hard to say" if lot < 0.05 else '{"label": true}' if lot < 0.3 else None)


def test_faults_and_five_kills_change_no_score_and_repeat_only_what_was_in_flight(project, provider, monkeypatch):
    project.csv("test.csv", documents(2000))
    provider.answer = fallible
    clean, outputs = project.run({"llm": LLM}, concurrency=8).systems["llm"], project.outputs("llm")
    monkeypatch.setenv("HARNESS_HOME", str(project.folder / "another home"))
    faults = [error(429, "Slow down"), error(500, "Oops"), error(503, "Busy"), {"error": "x"}, RESET, CUT_OFF]
    dice, answered, lock = random.Random(0), Counter(), threading.Lock()

    def answer(body):
        with lock:
            if dice.random() < 0.3:
                return dice.choice(faults)
            answered[text_of(body)] += 1
            if answered.total() in (1, 300, 800, 1300, 1900):
                process.kill()
        return fallible(body)

    provider.answer, codes = answer, []
    for _ in range(6):
        process = start(project, "--concurrency", "8")
        process.communicate()
        codes.append(process.returncode)
    assert codes == [-9] * 5 + [0]
    assert RunFolder.open(project.out).result.systems["llm"].metrics == clean.metrics
    assert project.outputs("llm") == outputs and 0.5 < clean.metrics["mcc"].value < 0.9
    assert len(answered) == 2000 and answered.total() <= 2000 + 5 * 8


def test_ctrl_c_keeps_the_replies_that_are_on_their_way(project, provider):
    project.card({"llm": LLM})
    arrived, released = threading.Barrier(5, timeout=120), threading.Event()

    def answer(body):
        arrived.wait()
        released.wait(120)
        return counted(body)

    provider.answer = answer
    process = start(project, "--concurrency", "4", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    arrived.wait()
    process.send_signal(signal.SIGINT)
    next(line for line in process.stderr if "replies on their way" in line)
    released.set()
    said = process.communicate()[1]
    assert "Traceback" not in said and "the same command carries on" in said and process.returncode == 130
    provider.answer = counted
    assert project.run({"llm": LLM}).complete and len(provider.requests) == 10


def test_a_full_disk_stops_the_spending_and_spoils_nothing(project, provider):
    project.csv("test.csv", documents(300))
    before = project.run({"llm": LLM}, limit=5)
    process = start(project, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    said = process.communicate()[1]
    assert (process.returncode, "Free some space" in said, "Traceback" in said) == (3, True, False)
    assert len(provider.requests) < 150 and RunFolder.open(project.out).result.created == before.created
    assert project.run({"llm": LLM}).complete and len(provider.requests) <= 300 + 2 * 16


def test_four_processes_that_share_an_empty_cache_and_a_run_folder_pay_for_each_request_once(project, provider):
    project.csv("test.csv", documents(100))
    project.card({"llm": LLM})
    dice, all_started = random.Random(0), threading.Event()
    provider.answer = lambda body: all_started.wait(120) and json.dumps({"label": dice.random() < 0.5})
    processes = [start(project) for _ in range(4)]
    for process in processes:  # Each has found that the cache lacks every reply.
        next(line for line in process.stderr if "100 new requests" in line)
    all_started.set()
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 4
    outputs = project.outputs("llm")
    assert len(RunFolder.open(project.out).outputs("llm")) == len(provider.requests) == 100
    project.run({"llm": LLM})
    assert (len(provider.requests), project.outputs("llm")) == (100, outputs)
    assert not list(home("claims").iterdir())


@pytest.mark.parametrize(("stop", "options"), [(signal.SIGKILL, []), (signal.SIGSTOP, ["--timeout", "3"])])
def test_a_run_takes_over_the_requests_of_one_that_is_killed_or_suspended(project, provider, stop, options):
    project.card({"llm": LLM})
    arrived, released, numbers = threading.Barrier(11, timeout=120), threading.Event(), itertools.count()

    def answer(body):
        if next(numbers) < 10:
            arrived.wait()
            released.wait(120)
        return counted(body)

    provider.answer, first = answer, start(project)
    arrived.wait()
    second = start(project, *options)
    next(line for line in second.stderr if "10 new requests" in line)
    first.send_signal(stop)
    try:
        second.communicate(timeout=120)
    finally:
        first.kill()
        first.communicate()
        released.set()
    assert (second.returncode, len(provider.requests)) == (0, 20)


def test_ctrl_c_does_not_wait_for_replies_that_another_run_asked_for(project, provider):
    project.card({"llm": LLM})
    arrived, released = threading.Barrier(11, timeout=120), threading.Event()
    provider.answer = lambda body: (arrived.wait(), released.wait(120)) and counted(body)
    first = start(project)
    arrived.wait()
    second = start(project, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    try:
        next(line for line in second.stderr if "another run" in line)
        second.send_signal(signal.SIGINT)
        said = second.communicate(timeout=120)[1]
    finally:
        released.set()
        first.communicate()
    assert (first.returncode, second.returncode, len(provider.requests), "Waiting" in said) == (0, 130, 10, False)


@pytest.mark.parametrize("moves", range(1, 8))
def test_a_stop_at_any_point_in_writing_leaves_one_whole_run(project, provider, monkeypatch, moves):
    project.run({"llm": LLM}, limit=4)
    left, replace = iter(range(moves)), Path.replace

    def failing(path, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", failing)
        project.run({"llm": LLM})
    stored = RunFolder.open(project.out)
    assert len(stored.outputs("llm")) == len(stored.gold.items) == stored.result.n == (4 if moves < 4 else 10)


def test_replies_are_not_held_in_memory(project, provider):
    project.csv("test.csv", documents(200))
    card, peaks = project.card({"llm": LLM | {"rationale": True}}), []
    run(card, limit=2, model="mock/warm-up", quiet=True)
    for size in (0, 50_000):
        reply = json.dumps({"justification": "x" * size, "label": True})
        provider.answer = lambda body, reply=reply: counted(body, reply)
        tracemalloc.start()
        try:
            assert run(card, model=f"mock/{size}", quiet=True, concurrency=4).complete
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200 * 50_000 / 4
