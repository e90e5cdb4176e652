import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx


def test_the_published_plan_needs_1506_documents_and_calculating_writes_nothing(cli):
    options = ["--accuracy", 0.98, "--margin", 0.02, "--alpha", 0.05, "--beta", 0.025]
    figures = cli("audit", "plan", *options, "--json").json
    assert (figures["n"], len(figures["looks"])) == (1506, 12)
    assert (figures["power"], figures["hours"]) == approx((0.994, 1506 * 1.1 / 60), abs=1e-3)
    assert "Review 670 documents" in cli("audit", "plan", "--margin", 0.03).out
    assert not list(Path().iterdir())


def test_freezing_asks_for_every_choice_in_plain_words(cli):
    done = cli("audit", "plan", "--out", "audit")
    assert done.code == 2 and not Path("audit").exists()
    for words in ("taken to be right", "can be wrong too", "--class NAME", "--model", "--labels"):
        assert words in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--accuracy 98", "--accuracy is 98"),
        ("--accuracy 1", "below 1"),
        ("--margin 0", "--margin is 0"),
        ("--alpha nan", "--alpha is nan"),
        ("--accuracy 0.3 --margin 0.4", "every model would pass"),
        ("--margin 0.0001", "Widen --margin"),
        pytest.param(f"--size {10**400}", "Give a smaller --size", id="huge size"),
        ("--looks 0", "--looks is 0"),
        ("--accuracy 0.999", "such as --size"),
        ("--twice 2", "--twice is 2"),
        ("--reading paired --twice 0.5", "every document read twice"),
        ("--labels A", "would match the same answers"),
        ("--labels Unsure", "cannot be a label"),
        ("--prevalence 0.5", "go together"),
        ("--class a", "Say which class"),
    ],
)
def test_an_impossible_plan_is_refused_and_writes_nothing(cli, options, message):
    sound = ["--all-classes", "--model", "v1", "--labels", "a,b"]
    sound += [] if "--reading" in options else ["--reading", "agreement"]
    done = cli("audit", "plan", "--out", "audit", *sound, *options.split())
    assert done.code == 2 and message in done.err and not list(Path().iterdir())


def test_a_frozen_plan_is_private_and_can_be_neither_replaced_nor_edited(registry, cli):
    frozen = registry.plan()
    before = registry.files()
    assert [path.stat().st_mode & 0o077 for path in (registry.folder, *registry.folder.iterdir())] == [0] * 3
    again = cli("audit", "plan", "--out", "audit", "--reading=paired", "--all-classes", "--model=x", "--labels=a,b")
    assert "never replaced" in again.err and registry.files() == before
    assert frozen["hash"] in registry("report").out and frozen["hash"] in Path("audit/report.html").read_text()
    plan = Path("audit/plan.json")
    plan.write_text(plan.read_text().replace('"margin": 0.12', '"margin": 0.3'))
    assert "has changed since it was frozen" in registry("report").err


def test_a_folder_of_the_first_format_still_opens_and_a_newer_one_is_refused(registry):
    stored = Path(__file__).with_name("format-1")
    registry.folder.mkdir()
    shutil.copy(stored / "plan.json", registry.folder)
    with closing(sqlite3.connect("audit/audit.sqlite")) as db:
        db.executescript((stored / "audit.sql").read_text())
    report = registry.report()
    assert (report["verdict"], report["looks"][0]["right"], report["agreement"]["n"]) == ("continue", 4, 3)
    assert len(registry.review()) == 2
    with closing(sqlite3.connect("audit/audit.sqlite")) as db, closing(sqlite3.connect(":memory:")) as old:
        old.executescript((stored / "audit.sql").read_text())
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'frozen'"):
            assert set(old.execute(f"SELECT * FROM {table}")) <= set(db.execute(f"SELECT * FROM {table}"))
        assert db.execute("SELECT * FROM frozen").fetchall() == [(*old.execute("SELECT * FROM frozen").fetchone(), 0)]
        assert "Wrote 1 note" in registry("notes", "--out", "notes.csv").out
        db.execute("PRAGMA user_version=3")
        assert "audit.sqlite: was written by a newer" in registry("report").err
        db.execute("PRAGMA user_version=2")

    plan = Path("audit/plan.json")
    plan.write_text(plan.read_text().replace('"format": 1', '"format": 2'))
    assert "newer clinical-harness" in registry("report").err


def test_a_missing_or_damaged_audit_is_named(registry):
    assert "is not an audit" in registry("report").err
    registry.plan()
    assert "has no documents yet" in registry("serve", "--port", 0).err
    Path("audit/audit.sqlite").write_text("Not a database, though long enough to be read as one." * 9)
    assert "missing or damaged" in registry("report").err
