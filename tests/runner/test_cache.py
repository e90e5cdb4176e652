import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

import harness
from harness import InputError
from harness.core.cache import Cache
from harness.core.files import home
from harness.models.chat.batches import pending
from harness.scoring.folder import RunFolder
from tests.support import LLM
from tests.support.providers import PLAYS

SAMPLES = Path(__file__).with_name("samples")
BOTH = {"tfidf": {"kind": "baseline"}, "llm": LLM}


FILLED = [10, 18, 1]  # The predictions include each system's time, two scores and confusion matrix.


def counts(cli):
    found = cli("cache", "info", "--json").json
    return [found[kind]["count"] for kind in ("replies", "predictions", "fitted")]


def test_a_stored_cache_of_format_1_still_answers_its_card(monkeypatch):
    """It also pins the cache key: a change to the key, the bundled prompt or the schema makes users pay again."""
    with closing(sqlite3.connect(home() / "cache.sqlite")) as database:
        database.executescript((SAMPLES / "cache-1.sql").read_text())
    monkeypatch.setenv("SAMPLE_BASE_URL", "http://127.0.0.1:1/v1")
    result = harness.run(SAMPLES / "card.yaml", offline=True, quiet=True).systems["llm"]
    assert (result.usage.cached, result.metrics["accuracy"].value) == (6, approx(5 / 6))


def test_a_stored_run_of_format_1_is_read_and_scored_again():
    stored = RunFolder.open(SAMPLES / "run-1")
    assert stored.scored("llm").estimate("mcc").value == approx(stored.result.systems["llm"].metrics["mcc"].value)
    assert harness.compare(SAMPLES / "run-1/llm", SAMPLES / "run-1/majority").metrics["accuracy"].difference == approx(
        1 / 3
    )


def test_a_stored_batch_record_of_format_1_is_read():
    shutil.copy(SAMPLES / "batch-1.json", home("batches"))
    assert [(record.batch, len(record.lines)) for record in pending()] == [("batch_0", 1)]


def test_a_newer_format_is_refused_and_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(home() / "cache.sqlite")) as database:
        database.execute("PRAGMA user_version=2")
    (tmp_path / "result.json").write_text(json.dumps({"format": 3}))
    for opening in (Cache, lambda: RunFolder.open(tmp_path)):
        with pytest.raises(InputError, match="newer clinical-harness"):
            opening()


def test_prune_spares_replies_unless_they_are_named_and_confirmed(project, provider, cli, monkeypatch):
    project.run(BOTH)
    assert "replies" in cli("cache", "info").out
    for options in ([], ["--older-than", 1], ["--all", "--dry-run"]):
        assert (cli("cache", "prune", *options).code, counts(cli)) == (0, FILLED)
    assert (cli("cache", "prune", "--all").code, cli("cache", "prune", "--kind", "reply").code) == (2, 2)
    later = time.time() + 2 * 86400
    monkeypatch.setattr("time.time", lambda: later)
    assert (cli("cache", "prune", "--older-than", 1).code, counts(cli)) == (0, [10, 0, 0])
    assert (cli("cache", "prune", "--all", "--yes").code, counts(cli)) == (0, [0, 0, 0])
    assert not any(b"label" in path.read_bytes() for path in home().glob("cache.sqlite*"))
    assert project.run(BOTH).complete


def test_prune_can_forget_one_model_or_what_did_not_fit(project, provider, cli):
    provider.answer = lambda body: PLAYS[body["model"]](body)
    project.csv("test.csv", [{"id": n, "text": "pain " * n, "design": "rct"} for n in (5, 5000)])
    project.run({name: LLM | {"model": f"mock/{name}"} for name in ("ollama", "llamacpp")})
    for options, left in [(["--too-long"], 2), (["--model", "mock/ollama"], 1)]:
        assert (cli("cache", "prune", *options, "--yes").code, counts(cli)[0]) == (0, left)


def test_prune_removes_nothing_from_under_a_run(project, provider, cli):
    project.run(BOTH)
    with closing(Cache()):
        done = cli("cache", "prune", "--all", "--yes")
    assert (done.code, "in use by another run" in done.err, counts(cli)) == (3, True, FILLED)


@pytest.mark.parametrize(
    ("old", "new", "checksums"),
    [
        (b'"finish_reason":', b'"finish_reason";', False),
        (b'"finish_reason":', b'"finish\xffreason":', False),
        (b'"choices"', b'"choicez"', False),
        (b'": true}', b'": null}', True),
    ],
)
def test_a_damaged_reply_alone_is_asked_for_again(project, server, cli, old, new, checksums):
    clean = project.run({"llm": LLM}).systems["llm"].metrics
    if not checksums:
        with closing(Cache()) as cache:
            cache.query("DROP TABLE checksums")
    file = home() / "cache.sqlite"
    file.write_bytes(file.read_bytes().replace(old, new, 1))
    server.take()
    assert counts(cli)[0] == 10
    assert cli("cache", "prune", "--too-long", "--model", "mock/small", "--yes").code == 0
    for asked in (1, 0):
        assert (project.run({"llm": LLM}).systems["llm"].metrics, len(server.take())) == (clean, asked)


@pytest.mark.parametrize(
    ("name", "damage", "checksums"),
    [
        ("fit.json", lambda data: b"", False),
        ("head.npz", lambda data: data[:-30], False),
        ("head.npz", lambda data: data[:300] + b"damage" + data[306:], False),
        ("terms.json", lambda data: data.replace(b"randomly", b"randomlx"), True),
        ("head.npz", None, True),
    ],
)
def test_a_damaged_fit_is_made_again(project, cli, name, damage, checksums):
    project.run({"tfidf": BOTH["tfidf"]})
    clean, (file,) = project.outputs("tfidf"), home("fitted").glob(f"*/{name}")
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    if not checksums:
        file.parent.with_suffix(".sums").unlink()
    cli("cache", "prune", "--kind", "predictions")
    assert project.run({"tfidf": BOTH["tfidf"]}).complete and project.outputs("tfidf") == clean


def test_a_database_that_cannot_be_read_is_named_and_left_as_it_is(project, server, cli):
    card, file = project.card({"llm": LLM}), home() / "cache.sqlite"
    file.write_text("Not a database. " * 100)
    done = cli("run", card)
    assert (done.code, "the cache cannot be used" in done.err, file.read_text()) == (2, True, "Not a database. " * 100)
