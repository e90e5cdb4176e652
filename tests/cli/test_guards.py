"""What holds for every command: repeated options, signals, crashes and escape codes."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading

import pytest
import typer

from harness.cli import app
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import oracle

ESCAPES = "\x1b[2J\x1b]0;title\x07\x9b31m\u202e"


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [((*path, name), command)]


def test_every_option_that_takes_one_value_is_refused_twice(cli):
    single = [
        (path, option.opts[0])
        for path, command in commands()
        for option in command.params
        if option.param_type_name == "option" and not option.multiple and not option.is_flag
    ]
    assert {(("run",), "--limit"), (("init",), "--id"), (("audit", "serve"), "--port")} < set(single)
    for path, option in single:
        done = cli(*path, option, "1", f"{option}=2")
        assert (done.code, f"{option} takes one value, and was given 2 times" in done.err) == (2, True), (path, option)


def test_one_setting_cannot_be_given_two_values_but_flags_and_lists_may_repeat(project, cli):
    card = project.card({"a": {"kind": "baseline", "method": "majority"}})
    twice = cli("validate", card, "--set=version=2", "--set=version=3")
    assert (twice.code, "'version'" in twice.err) == (2, True)
    assert cli("validate", card, "--set=version=2", "--set=name=x", "--data", "--data").code == 0


def start(project, hangup=signal.SIG_DFL, **popen):
    command = [sys.executable, "-m", "harness", "run", project.card({"llm": LLM}), "--concurrency", "4"]
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup), **popen)


@pytest.fixture
def held(server):
    """Four requests reach the server together, and are answered once `released` is set."""
    arrived, released = threading.Barrier(5, timeout=120), threading.Event()

    def answer(body):
        if not released.is_set():
            arrived.wait()
            released.wait(120)
        return oracle(body)

    server.answer = answer
    return arrived, released


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_replies_that_are_on_their_way_even_if_it_comes_twice(project, server, held, number):
    arrived, released = held
    process = start(project, stderr=subprocess.PIPE, text=True)
    arrived.wait()
    process.send_signal(number)
    next(line for line in process.stderr if "replies on their way" in line)
    process.send_signal(number)
    released.set()
    said = process.communicate()[1]
    assert process.returncode == 128 + number
    assert "Traceback" not in said and "the same command carries on" in said
    assert project.run({"llm": LLM}).complete and len(server.requests) == 10


def test_a_terminal_that_is_closed_loses_no_reply(project, server, held):
    arrived, released = held
    ours, theirs = pty.openpty()
    process = start(project, stdout=theirs, stderr=theirs)
    arrived.wait()
    os.close(ours)
    os.close(theirs)
    process.send_signal(signal.SIGHUP)
    threading.Timer(1, released.set).start()
    assert process.wait() == 128 + signal.SIGHUP
    assert project.run({"llm": LLM}).complete and len(server.requests) == 10


def test_a_run_under_nohup_goes_on(project, held):
    arrived, released = held
    process = start(project, signal.SIG_IGN, stdout=subprocess.DEVNULL)
    arrived.wait()
    process.send_signal(signal.SIGHUP)
    released.set()
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("crash", "status"),
    [(KeyError(ESCAPES), 3), (SystemExit(1), 3), (SystemExit(0), 3), (EOFError(), 3), (typer.Abort(), 130)],
)
def test_a_crash_never_has_the_status_of_a_verdict(cli, monkeypatch, crash, status):
    def crashing(*arguments):
        raise crash

    monkeypatch.setattr("harness.leaderboard.verify.verify", crashing)
    assert cli("leaderboard", "verify").code == status


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_does_not_have_the_status_of_a_regression(options):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "harness", "list", *options], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, b"Traceback" in done.stderr) == (3, False)


def test_no_escape_code_from_data_a_card_or_a_server_is_printed(project, server, cli):
    rows = [row | {"design": ESCAPES + row["design"], f"c{ESCAPES}": ESCAPES} for row in documents(40)]
    file = project.csv("all.csv", rows)
    dataset = {"splits": None, "source": "all.csv", "positive": None}
    card = project.card({"llm": LLM, "tfidf": {"kind": "baseline"}}, dataset, description=ESCAPES)
    server.answer = lambda body: (400, {"error": {"message": ESCAPES}})
    printed = [
        cli(*command)
        for command in (
            ["data", "show", file],
            ["init", file, "--label", "design"],
            ["validate", card, "--data"],
            ["validate", card, "--set", f"dataset.label={json.dumps(ESCAPES)}", "--data"],
            ["run", card],
            ["run", card, "--json"],
        )
    ]
    for done in printed:
        assert not set(done.out + done.err) & set("\x1b\x07\x9b\u202e")
    assert "\\u001b[2J" in printed[0].out and "\\u001b[2J" in printed[2].out
    assert printed[-1].json["description"] == ESCAPES


def test_an_output_that_cannot_hold_a_character_gets_its_code(project):
    command = [sys.executable, "-m", "harness", "data", "show", project.write("a.csv", "id,age ≥ 65\n1,yes\n")]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (done.returncode, rb"age \u2265 65" in done.stdout) == (0, True)
