import hashlib

import pytest

import harness
from harness import InputError
from tests.support.project import documents
from tests.support.server import prompt_of


@pytest.fixture
def suite(board, tiny_bert):
    bert = {"kind": "encoder", "model": tiny_bert(board.project.folder / "bert", ["other", "rct"])}
    llms = {"classifier": {"kind": "llm"}, "verifier": {"kind": "llm", "verifies": "bert"}}
    board.add(board.card(board.systems | {"bert": bert} | llms))
    board.card({"tfidf": {"kind": "baseline"}, "classifier": {"kind": "llm"}}, file="fresh.yaml")
    return board.project.write("suite.yaml", "cards: [trials.yaml, fresh.yaml]")


def test_a_suite_places_a_model_beside_the_entries_without_running_the_encoder(board, suite, server, monkeypatch):
    monkeypatch.setattr("harness.systems.encoder.Encoder.preflight", None)
    done = board.cli("run", suite, "--model", "mock/new", "--out", "placed", "--json")
    rows = {row["name"]: row for row in done.json["tracks"]["trials"]["standings"]}
    assert set(rows) == {"classifier-new", "verifier-new", "good", "similar", "poor", "bert"}
    assert (rows["classifier-new"]["best_rank"], rows["poor"]["best_rank"]) == (1, 5)
    assert any("It put the probability of true at 0." in prompt_of(request) for request in server.requests)
    assert [row["name"] for row in done.json["tracks"]["fresh"]["standings"]] == ["classifier-new", "tfidf"]

    added = board.cli("leaderboard", "submit", "placed")
    assert added.code == 0, added.err
    assert [line.split("leaderboard/")[1] for line in added.out.splitlines() if line.startswith("Added")] == [
        "fresh/v1/tfidf",
        "fresh/v1/classifier-new",
        "trials/v1/classifier-new",
        "trials/v1/verifier-new",
    ]
    assert board.cli("leaderboard", "verify").code == 0


def test_a_limited_suite_scores_the_entries_on_the_same_items_and_ranks_nothing(board, suite, server):
    placed = harness.run(suite, model="mock/new", limit=20, quiet=True)
    rows = {row.name: row for row in placed.tracks["trials"].standings}
    alone = harness.run("trials.yaml", systems=["poor"], limit=20, quiet=True)
    assert rows["poor"].metrics == alone.systems["poor"].metrics
    assert {row.rank for row in rows.values()} == {"none"}
    assert "classifier-new ←" in str(placed)


def test_a_suite_needs_a_model_and_cards_that_exist(board):
    with pytest.raises(InputError, match=r"suite.yaml:3: cards.1: 'missing.yaml' is neither"):
        harness.run(board.project.write("suite.yaml", "cards:\n  - demo\n  - missing.yaml"))
    board.add(board.card(board.systems | {"classifier": {"kind": "llm"}}))
    with pytest.raises(InputError, match="--model"):
        harness.run(board.project.write("suite.yaml", "cards: [trials.yaml]"))


def test_a_public_track_needs_a_licence_pins_no_leak_and_enough_items(board, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA_MIRROR", str(board.project.folder))
    content = board.project.csv("good.csv", documents(200)).read_bytes()
    pinned = {
        "splits": None,
        "folds": {"k": 2},
        "source": {"url": "http://127.0.0.1:9/a.csv", "sha256": hashlib.sha256(content).hexdigest()},
    }
    systems = {"tfidf": {"kind": "baseline"}}
    assert board.cli("validate", "--track", board.card(systems, pinned)).code == 0

    for name, rows in {"test": documents(50), "train": documents(40, 45), "validation": documents(20, 900)}.items():
        board.project.csv(f"{name}.csv", [row | {"type": row["design"].upper()} for row in rows])
    done = board.cli("validate", "--track", board.card(systems, {"fields": ["type"]}, track=None))
    assert done.code == 2
    for reason in ("licence", "never shipped", "the splits leak", "'type' leaks the label", "has 50 items"):
        assert reason in done.err


def test_every_bundled_track_is_admissible(mirror, cli):
    done = cli("validate", "--track", "benchmark")
    assert done.code == 0, done.err
