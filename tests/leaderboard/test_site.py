import csv
import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.leaderboard import fill
from harness.leaderboard.board import shelves, shipped_shelves
from harness.leaderboard.records import Ranks

MARKUP = '=1+1 <img src=x onerror="window.ran = 1">'


@pytest.fixture
def site(board):
    card = board.card(board.systems | {"tfidf": {"kind": "baseline", "method": "majority"}})
    board.add(card, "--notes", MARKUP, "--credit", MARKUP)
    board.add(board.card({name: board.systems[name] for name in ("good", "poor")}, file="other.yaml"))
    board.tables()
    return Path("site").resolve()


def test_systems_that_cannot_be_told_apart_share_a_range_of_ranks(board, site):
    rows = board.tables()["trials", 1]
    ranks = {name: (row["best_rank"], row["worst_rank"]) for name, row in rows.items()}
    assert ranks == {"good": (1, 2), "similar": (1, 2), "poor": (3, 3), "tfidf": (4, 4)}
    gap = rows["good"]["against_reference"]
    assert (gap["low"] < gap["difference"] == pytest.approx(0.96), rows["tfidf"]["against_reference"]) == (True, None)


def test_models_are_compared_only_on_the_tracks_that_they_share(site, page):
    page.goto((site / "index.html").as_uri())
    rows = {
        row.locator("th").get_attribute("data-text"): " ".join(row.locator("td").all_inner_texts())
        for row in page.locator("#models tbody tr").all()
    }
    assert list(rows.items()) == [
        ("good", "2 1 0 0 3 1 0"),
        ("similar", "1 1 0 0 2 1 0"),
        ("poor", "2 1 0 0 1 0 3"),
        ("TF-IDF", "1 – – – 0 0 3"),
    ]
    expect(page.locator("#tracks")).to_contain_text("good scores best (MCC 0.960), but similar could be first.")
    page.locator("#models").get_by_role("link", name="poor", exact=True).first.press("Enter")
    assert page.locator("#rivals tbody tr").nth(0).locator("th, td").all_inner_texts() == [
        "good",
        "–",
        "–",
        "trials; other",
    ]


def test_the_first_page_says_how_llms_fare_and_marks_a_prompt_chosen_on_the_test_items(board, page):
    paper = {"model": "gpt-4o-2024-08-06", "publication": "https://example.org/paper"}
    changes = {"good": paper | {"chosen_on_test": True}, "similar": paper, "poor": {"model": "openai/o3-mini"}}
    systems = {name: board.systems[name] | more for name, more in changes.items()}
    board.add(board.card(systems | {"biolinkbert": board.imported("bert", range(100, 130))}))
    board.tables()
    page.goto(Path("site/index.html").resolve().as_uri())
    expect(page.locator("#findings p")).to_have_text("trials: GPT-4o† beats it; o3-mini trails it.")
    model = page.locator("#models tbody tr", has_text="GPT-4o")
    model.get_by_text("Entries").press("Enter")
    assert model.locator("li a").all_inner_texts() == ["good", "similar"]
    model.get_by_role("link", name="good").press("Enter")
    expect(page.locator(".tiles")).to_contain_text("0.960†")
    expect(page.locator(".hero")).to_contain_text("A study")
    expect(page.get_by_role("link", name=paper["publication"])).to_have_attribute("href", paper["publication"])


def test_the_pair_and_the_sort_survive_going_back(site, page):
    page.goto((site / "tracks/trials/v1/index.html").as_uri())
    page.get_by_role("combobox", name="Entry A").select_option("poor")
    page.get_by_role("combobox", name="Entry B").select_option("similar")
    for _ in range(2):
        page.locator("#table").get_by_role("button", name="Entry").press("Enter")
    address = page.url
    page.locator("#table").get_by_role("link", name="good").press("Enter")
    page.wait_for_url("**/entries/good/index.html")
    for come_back in (page.go_back, lambda: [page.goto(url) for url in ("about:blank", address)]):
        come_back()
        expect(page.locator(".verdict")).to_have_text("poor is clearly worse than similar.")
        assert [menu.input_value() for menu in page.get_by_role("combobox").all()] == ["poor", "similar"]
        assert page.locator("#table tbody th a").all_inner_texts() == ["TF-IDF", "similar", "poor", "good"]


def test_exports_name_the_entries(site, page):
    page.goto((site / "tracks/trials/v1/index.html").as_uri())
    tables = {}
    for name in ("trials", "head to head"):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Download {name} as CSV").press("Enter")
        tables[name] = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in tables["trials"][1:]] == ["good", "similar", "poor", "tfidf"]
    assert tables["head to head"][0][1::3] == ["good", "TF-IDF"]


def test_on_a_phone_a_long_name_stays_beside_its_score(board, page):
    board.add(board.card(board.systems | {"x" * 41: board.imported("long", [])}))
    board.tables()
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(Path("site/tracks/trials/v1/index.html").resolve().as_uri())
    name, score = (page.locator("#table tbody tr").first.locator("th, td").nth(at) for at in (0, 1))
    before, box = name.bounding_box(), score.bounding_box()
    assert box["x"] + box["width"] <= 390 and page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator("#table .scroll").evaluate("box => box.scrollLeft = 1000")
    assert name.bounding_box()["x"] == before["x"]


def test_a_release_keeps_its_page_when_an_entry_that_it_cites_is_submitted_again(board, site, page):
    assert board.cli("leaderboard", "release", "2027.1").code == 0
    shutil.rmtree(board.folder / "poor")
    board.add(board.card(board.systems | {"poor": board.imported("poor", range(10))}))
    board.tables()
    assert board.cli("leaderboard", "verify").code == 1
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="Releases").press("Enter")
    page.get_by_role("link", name="Release 2027.1").press("Enter")
    row = page.locator("[data-name=trials] tr", has_text="since changed or removed")
    expect(row).to_contain_text("0.400")
    expect(row.get_by_role("link")).to_have_count(0)
    page.get_by_role("button", name="Copy").last.press("Enter")
    assert page.evaluate("navigator.clipboard.readText()").startswith("@misc{clinical-harness-2027.1,")
    Path("leaderboard/releases/2027.1.json").write_text("damaged")
    board.tables()
    assert (site / "releases/2027.1.html").is_file()


def test_a_site_always_has_the_shipped_tracks(board, site, monkeypatch, tmp_path):
    monkeypatch.setattr(
        "harness.leaderboard.verify.shipped_shelves", lambda: shelves(board.project.folder / "leaderboard")
    )
    monkeypatch.chdir(tmp_path / "cwd")
    assert board.cli("leaderboard", "build").code == 0
    assert {path.name for path in Path("site/tracks").iterdir()} == {"trials", "other"}
    assert board.cli("leaderboard", "verify", "other").out == "2 verified, 0 failed.\n"
    assert "Did you mean 'other'?" in board.cli("leaderboard", "verify", "othr").err
    assert board.cli("leaderboard", "release", "first").code == board.cli("leaderboard", "verify").code == 0


def test_the_shipped_tracks_are_ranked_without_their_data(cli, monkeypatch):
    """If this fails after a change to ./leaderboard, run `harness leaderboard build` there to update ranks.json."""
    monkeypatch.setattr("harness.leaderboard.verify.shipped_shelves", shipped_shelves)
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    done = cli("leaderboard", "build")
    assert (done.code, done.err) == (0, "")
    assert "o3-mini scores best (accuracy 0.796)" in Path("site/tracks/pubmedqa/v1/index.html").read_text()
    assert "missed 25 of the 280" in Path("site/tracks/screening-depression/v1/index.html").read_text()


def test_a_clone_keeps_its_shipped_ranks_up_to_date_and_never_reads_them_itself(board, site, monkeypatch, tmp_path):
    package, stored = board.project.folder / "leaderboard", board.folder / "ranks.json"
    assert not stored.exists()
    monkeypatch.setattr("harness.leaderboard.ranking.SHIPPED", package)
    monkeypatch.setattr("harness.leaderboard.verify.shipped_shelves", lambda: shelves(package))

    def entries_seen_from(folder):
        monkeypatch.chdir(folder)
        assert board.cli("leaderboard", "build").code == 0
        tracks = json.loads(Path("site/leaderboard.json").read_text())["tracks"]
        return next([row["name"] for row in track["standings"]] for track in tracks if track["name"] == "trials")

    names = entries_seen_from(board.project.folder)
    board.edit("ranks.json", lambda ranks: ranks["standings"].reverse(), Ranks)
    assert (entries_seen_from(tmp_path / "cwd"), entries_seen_from(board.project.folder)) == (names[::-1], names)
    shutil.rmtree(board.folder / "poor")
    assert entries_seen_from(tmp_path / "cwd") == ["good", "similar", "tfidf"]
    assert entries_seen_from(board.project.folder) == [row.name for row in Ranks.read(stored).standings]


def test_a_track_page_sorts_plots_and_compares_by_keyboard(site, page):
    page.goto((site / "index.html").as_uri())
    page.locator("#tracks").get_by_role("link", name="trials").press("Enter")
    expect(page.locator("#intervals svg circle")).to_have_count(4)
    expect(page.locator("#cost")).to_have_count(0)
    page.locator("#table").get_by_role("button", name="Entry").press("Enter")
    assert page.locator("#table tbody th a").all_inner_texts() == ["good", "poor", "similar", "TF-IDF"]
    page.get_by_role("combobox", name="Entry B").select_option("similar")
    expect(page.locator(".verdict")).to_have_text("good and similar cannot be told apart.")
    page.get_by_role("combobox", name="Entry A").select_option("poor")
    expect(page.locator(".verdict")).to_have_text("poor is clearly worse than similar.")
    expect(page.locator("#head-to-head")).to_contain_text("-0.540")
    expect(page.locator("#head-to-head")).to_contain_text("poor does better on 0 items, and similar on 54.")


def test_a_crowded_track_plots_its_first_entries_and_finds_the_others(board, page):
    fill(board.project.folder, 30, items=100, metrics=["brier"])
    assert len(board.tables()["crowded", 1]) == 30
    page.goto(Path("site/tracks/crowded/v1/index.html").resolve().as_uri())
    expect(page.locator("#intervals svg circle")).to_have_count(25)
    expect(page.locator("#cost svg circle")).to_have_count(29)
    names = [name.bounding_box() for name in page.locator("#cost svg text", has_text="system-").all()]
    assert names and all(abs(a["y"] - b["y"]) >= a["height"] for a, b in combinations(names, 2))
    page.get_by_role("searchbox").fill("System-29")
    assert page.locator("#table tbody th a:visible").all_inner_texts() == ["system-29"]


def test_every_page_fits_a_phone_has_a_dark_mode_and_links_only_to_what_exists(site, page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for path in site.rglob("*.html"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
        assert page.evaluate("window.ran") is None
        for link in page.locator("a:not([href^=https])").evaluate_all(
            "links => links.map(link => decodeURIComponent(link.pathname))"
        ):
            assert Path(link).is_file(), (path, link)


def test_notes_and_datasheets_stay_text_in_pages_and_sheets(site, page):
    page.goto((site / "tracks/trials/v1/entries/tfidf/index.html").as_uri())
    expect(page.locator(".hero .text")).to_have_text(MARKUP)
    expect(page.locator("#reproduce pre")).to_have_text("harness run trials.yaml --system tfidf")
    page.goto((site / "tracks/trials/v1/index.html").as_uri())
    expect(page.locator(".datasheet")).to_contain_text("<script>")
    with (site / "tracks/trials/v1/table.csv").open(encoding="utf-8-sig") as file:
        assert {row["notes"] for row in csv.DictReader(file)} == {f"'{MARKUP}"}


def test_building_replaces_only_an_earlier_site(board, site):
    shutil.rmtree(board.folder / "poor")
    (site / "CNAME").write_text("mine")
    board.tables()
    assert ((site / "tracks/trials/v1/entries/poor").exists(), (site / "CNAME").exists()) == (False, True)
    board.project.write("docs/index.html", "mine")
    assert board.cli("leaderboard", "build", "--out", "docs").code == 2
