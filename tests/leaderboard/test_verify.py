import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from harness.core.cache import Cache
from harness.leaderboard.board import SHIPPED, rows_hash
from harness.leaderboard.ranking import rank_track
from harness.leaderboard.records import Entry, TrackRecord
from harness.leaderboard.verify import verify
from harness.scoring.score import ScoredOutputs
from tests.support.project import documents

ENTRY = "poor/entry.json"
RELEASED_LOW = 0.96264  # The lower bound that 0.1.0 gave the MCC of 200 items in ten classes, with one error.


def rewrite_outputs(board, change, reseal=True):
    path = board.folder / "poor/outputs.jsonl"
    rows = change([json.loads(line) for line in path.read_text().splitlines()])
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if reseal:
        board.edit(ENTRY, lambda entry: entry.update(outputs_hash=rows_hash(rows)), Entry)


def flipped(row):
    return row | {"label": "true" if row["label"] == "false" else "false"}


TAMPERING = {
    "edited score": lambda b: b.edit(ENTRY, lambda e: e["metrics"]["mcc"].update(value=0.401), Entry),
    "a low of 0.39": lambda b: b.edit(ENTRY, lambda e: e["metrics"]["mcc"].update(low=0.39), Entry),
    "lists the metrics": lambda b: b.edit(ENTRY, lambda e: e["metrics"].pop("mcc"), Entry),
    "counts by status": lambda b: b.edit(ENTRY, lambda e: e.update(status={"ok": 199}), Entry),
    "missing the item d0": lambda b: rewrite_outputs(b, lambda rows: rows[1:]),
    "do not fit": lambda b: rewrite_outputs(b, lambda rows: [*rows, rows[0]]),
    "unfinished": lambda b: rewrite_outputs(b, lambda rows: [rows[0] | {"status": "failed"}, *rows[1:]]),
    "its outputs give": lambda b: rewrite_outputs(b, lambda rows: [flipped(rows[0]), *rows[1:]]),
    "not the file that was submitted": lambda b: rewrite_outputs(b, lambda rows: rows[::-1], reseal=False),
    "outputs.jsonl:1: is malformed": lambda b: rewrite_outputs(
        b, lambda rows: [rows[0] | {"reason": "Text"}, *rows[1:]]
    ),
    "run on other data": lambda b: b.edit(ENTRY, lambda e: e.update(data_hash="0" * 64), Entry),
    "version 0 of the metrics": lambda b: b.edit(ENTRY, lambda e: e.update(metric_version=0), Entry),
    "wrong folder": lambda b: b.edit(ENTRY, lambda e: e.update(track_version=2), Entry),
    "seal does not match": lambda b: b.edit(ENTRY, lambda e: e.update(model="a better one")),
    "malformed: date": lambda b: b.edit(ENTRY, lambda e: e.pop("date")),
    "newer clinical-harness": lambda b: b.edit(ENTRY, lambda e: e.update(format=99)),
    "not a JSON object": lambda b: (b.folder / ENTRY).write_text("{"),
    "cannot be read": lambda b: (b.folder / "poor/outputs.jsonl").unlink(),
    "other files": lambda b: (b.folder / "poor/.items.jsonl").write_text("x"),
}


@pytest.mark.parametrize("reason", TAMPERING)
def test_each_kind_of_tampering_fails_by_name_and_loses_its_rank(board, reason):
    board.add()
    TAMPERING[reason](board)
    done = board.cli("leaderboard", "verify", "--json")
    assert (done.code, list(done.json["failed"])) == (1, ["leaderboard/trials/v1/poor"])
    assert reason in done.err
    assert list(board.tables()["trials", 1]) == ["good", "similar"]


def test_a_copied_entry_is_a_duplicate(board):
    board.add()
    shutil.copytree(board.folder / "good", board.folder / "twin")
    board.edit("twin/entry.json", lambda entry: entry.update(name="twin"), Entry)
    assert "twin: is a duplicate" in board.cli("leaderboard", "verify").err


def test_line_endings_from_git_and_a_resaved_data_file_change_nothing(board):
    board.add()
    for path, content in board.files().items():
        path.write_bytes(content.replace(b"\n", b"\r\n") + b"\r\n")
    board.project.csv("test.csv", documents(200)[::-1])
    assert (board.cli("leaderboard", "verify").code, board.cli("validate", "trials.yaml").code) == (0, 0)


@pytest.mark.parametrize("what", ["data", "metrics"])
def test_changing_what_a_card_measures_needs_a_new_version(board, what):
    board.add()
    more = {"metrics": ["accuracy"]} if what == "metrics" else {}
    if what == "data":
        board.project.csv("test.csv", [documents(1)[0] | {"design": "other"}, *documents(199, 1)])
    invalid = board.cli("validate", board.card(**more))
    assert (invalid.code, f"the {what} of trials changed" in invalid.err) == (2, True)
    stale = board.cli("leaderboard", "verify")
    assert (stale.code, "v1/good: has a stale hash" in stale.err) == (1, True)
    assert board.tables() == {}

    card = board.card({"good": board.systems["good"]}, version=2, **more)
    assert (board.cli("validate", card).code, board.add(card).code, board.cli("leaderboard", "verify").code) == (
        0,
        0,
        0,
    )
    assert {track: list(rows) for track, rows in board.tables().items()} == {("trials", 2): ["good"]}
    old = Path("site/tracks/trials/v1/index.html").read_text()
    assert all(part in old for part in ("earlier version", "similar", "0.940"))
    assert ("could not be checked" in old) == (what == "data")


def test_a_track_record_cannot_make_verify_read_outside_the_repository(board, tmp_path):
    board.add()
    shutil.copy(board.project.folder / "test.csv", tmp_path)
    (board.project.folder / "trials.yaml").unlink()
    assert board.cli("leaderboard", "verify").code == 0
    board.edit("track.json", lambda track: track["dataset"]["splits"].update(test="../test.csv"), TrackRecord)
    assert "is outside" in board.cli("leaderboard", "verify").err


def test_a_release_is_frozen(board):
    board.add()
    assert board.cli("leaderboard", "release", "2027.1").code == 0
    assert "never changes" in board.cli("leaderboard", "release", "2027.1").err
    board.add(board.card(board.systems | {"later": board.imported("later", [])}))
    assert "later" in board.tables()["trials", 1]
    page = Path("site/releases/2027.1.html").read_text()
    assert ("similar" in page, "entries/later" in page) == (True, False)
    shutil.rmtree(board.folder / "poor")
    assert "2027.1.json: includes trials/v1/poor" in board.cli("leaderboard", "verify").err


def test_the_shipped_leaderboard_verifies_and_has_the_ranks_that_ship_with_it(mirror):
    """After a change to how ranks are computed, remove each ranks.json and run `harness leaderboard build`."""

    def figures(ranks):
        scores = [(row.metrics | row.by_question).values() for row in ranks.standings]
        return [getattr(one, part) for own in scores for one in own for part in ("value", "low", "high")]

    found = verify(SHIPPED)
    assert found.failures == {}
    assert sum(len(track.verified) for track in found.tracks) == len(list(SHIPPED.glob("*/v*/*/entry.json"))) > 30
    for track in found.tracks:
        ranks, shipped = rank_track(track), track.shipped_ranks()
        ours, theirs = ([(row.name, row.rank, row.verdict) for row in one.standings] for one in (ranks, shipped))
        assert (ours, ranks.missed) == (theirs, shipped.missed), track.shelf
        assert figures(ranks) == pytest.approx(figures(shipped), abs=1e-6), track.shelf
        assert ranks.head_to_head == shipped.head_to_head, track.shelf


def test_shipped_entries_are_sealed_and_their_cards_unchanged_even_without_the_data(cli):
    assert all(Entry.read(path).intact for path in SHIPPED.glob("*/v*/*/entry.json"))
    assert cli("validate", "benchmark").code == 0


def test_a_site_outside_a_clone_ranks_its_entries_beside_the_shipped_ones(mirror, board):
    guess = "systems.guess={kind: baseline, method: majority}"
    assert board.add("rct-detection", run=["--set", guess, "--system", "guess"]).code == 0
    rows = board.tables()["rct-detection", 1]
    assert (next(iter(rows)), rows["guess"]["best_rank"] > 10) == ("biolinkbert", True)
    assert board.cli("leaderboard", "release", "one").code == 0
    assert board.cli("leaderboard", "verify").out == "1 verified, 0 failed.\n"


def test_an_entry_made_outside_a_clone_never_takes_a_shipped_ones_place(mirror, board):
    def submit(system, name):
        return board.cli("leaderboard", "submit", "both", "--system", system, "--name", name)

    guess = "systems.guess={kind: baseline, method: majority}"
    board.cli("run", "rct-detection", "--set", guess, "--system", "guess,biolinkbert", "--out", "both")
    assert "is a duplicate of" in submit("biolinkbert", "mine").err
    assert "is already taken" in submit("guess", "BioLinkBERT").err

    # As if a later package had come to ship that name.
    assert submit("guess", "mine").code == 0
    folder = Path("leaderboard/rct-detection/v1/mine").rename("leaderboard/rct-detection/v1/biolinkbert")
    entry = Entry.read(folder / "entry.json").model_copy(update={"name": "biolinkbert"})
    (folder / "entry.json").write_text(entry.sealed())
    done = board.cli("leaderboard", "release", "one")
    assert (done.code, "has the name of another system's entry" in done.err) == (1, True)
    assert board.tables()["rct-detection", 1]["biolinkbert"]["metrics"]["mcc"]["value"] > 0.89


def test_a_release_trusts_no_cached_interval_and_pruning_removes_them(board):
    board.add()
    board.tables()
    with closing(Cache()) as cache:
        cache.query("UPDATE entries SET value = json_set(value, '$.value', 0.123) WHERE kind = 'estimate'")
    assert board.cli("leaderboard", "release", "one").code == 0
    assert "edited score" in board.cli("leaderboard", "build").err
    board.cli("cache", "prune", "--kind", "predictions")
    assert board.cli("leaderboard", "build").err == ""


def test_a_site_reuses_this_machines_intervals_but_verification_never_does(board, monkeypatch):
    board.add()
    before, made, estimate = board.tables(), [], ScoredOutputs.estimate
    monkeypatch.setattr(ScoredOutputs, "estimate", lambda *given: made.append(given) or estimate(*given))
    assert (board.tables(), made) == (before, [])
    assert (board.cli("leaderboard", "verify").code, len(made)) == (0, 6)


@pytest.mark.parametrize(
    ("stored_format", "low", "accepted"), [(1, RELEASED_LOW, True), (2, RELEASED_LOW, False), (1, 0.9, False)]
)
def test_an_entry_of_format_1_with_many_classes_keeps_its_lower_interval_and_its_rank(
    board, stored_format, low, accepted
):
    rows = [row | {"design": f"class {at % 10}"} for at, row in enumerate(documents(200))]
    board.project.csv("test.csv", rows)
    board.project.csv("said.csv", [{"said": row["design"]} for row in rows[:-1]] + [{"said": "class 0"}])
    system = board.systems["poor"] | {"source": "said.csv"}
    board.add(board.card({"poor": system}, {"positive": None, "splits": {"test": "test.csv"}}))
    now = Entry.read(board.folder / ENTRY).metrics["mcc"].low

    def as_released(entry):
        entry["format"], entry["metrics"]["mcc"]["low"] = stored_format, low

    board.edit(ENTRY, as_released, Entry)
    assert (board.cli("leaderboard", "verify").code == 0) == accepted
    if accepted:
        assert board.tables()["trials", 1]["poor"]["metrics"]["mcc"]["low"] == now > low
