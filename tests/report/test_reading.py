"""Searching, filtering, downloading and reading on a phone. The tests share one run with rounds of folds."""

import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from harness.report import write_report
from tests.report.conftest import choose, download, listed, table
from tests.support import LLM
from tests.support.project import Project, documents

LONG = "a-fine-tuned-model-with-a-long-name"
FIRST, SECOND = f"{LONG}-1-of-the-study", f"{LONG}-2-of-the-study"
PHRASES = ["12 months", "12\xa0months", "12\n months", "Crohn\u2019s", "Crohn's", "\u201cusual\u201d follow\u2011up"]


def rows():
    """Of 104 items from the north, 5 are positive. The texts only hint at the labels."""
    for at, row in enumerate(documents(200)):
        positive = at < 5 if at < 104 else at % 3 > 0
        cue = "randomised" if positive != (at % 7 == 0) else "cohort"
        yield row | {
            "text": f"{row['text']} {cue} {PHRASES[at] if at < len(PHRASES) else ''}",
            "design": "rct" if positive else "other",
            "site": "north" if at < 104 else "south",
            "age": "NA" if at >= 160 else at + 1,
            "said": "rct" if positive != (at % 2 == 0) else "other",
            "score": at / 200,
        }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reading"))
    project.csv("test.csv", list(rows()))
    theirs = {"kind": "imported", "source": "test.csv", "join": "id", "label": "said"}
    systems = {
        "tfidf": {"kind": "baseline", "threshold": {"maximise": "mcc"}},
        FIRST: theirs | {"score": "score"},
        SECOND: theirs,
        "third": theirs,
        "fourth": theirs,
        "llm": {"kind": "llm"},
    }
    dataset = {"splits": {"test": "test.csv"}, "folds": {"k": 2, "repeats": 3}, "slices": ["site", "age"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(project.folder / "home"))
        return project.run(systems, dataset, ["mcc", "sensitivity", "specificity"])


@pytest.fixture
def report(page, run):
    page.goto((run.folder / "report.html").as_uri())
    return page


def words(page, figure):
    return " ".join(ElementTree.fromstring(download(page, figure, "SVG")).itertext())


def test_a_search_matches_any_white_space_quote_mark_or_hyphen(report):
    for query, items in {
        '"12 months"': {"d0", "d1", "d2"},
        "crohn's": {"d3", "d4"},
        "\u201c12\xa0months\u201d": {"d0", "d1", "d2"},
        "Crohn\u2019s": {"d3", "d4"},
        "\"'usual' follow-up\"": {"d5"},
    }.items():
        report.get_by_role("searchbox").fill(query)
        expect(report.locator(".item")).to_have_count(len(items))
        assert listed(report) == items


def test_the_scores_are_labelled_and_download_with_the_folds_sd(report, run):
    (row,) = [row for row in table(report, "scores") if row["System"] == "tfidf"]
    assert (float(row["MCC, mean of folds"]), float(row["MCC, SD of folds"])) == run.systems["tfidf"].over_folds["mcc"]
    assert all(line.startswith("(95% CI ") for line in report.locator("#scores td small").all_inner_texts())


def test_a_downloaded_figure_names_its_systems_and_explains_its_colours(report, run):
    for figure, phrases in {
        "overview": ["MCC by system, with 95% confidence intervals", "clearly behind tfidf"],
        "differences": ["minus that of tfidf", "clearly worse"],
        "confusion-tfidf": ["Confusion matrix of tfidf", "wrong"],
        "tfidf-by-site": ["MCC of tfidf by site", "too few to judge by"],
        "threshold": ["tfidf at each threshold", "need no reading"],
        "roc": ["ROC curve", FIRST],
    }.items():
        text = words(report, figure)
        assert [phrase for phrase in [*phrases, report.title()] if phrase not in text] == []


def test_a_numeric_slice_has_four_ranges_and_the_missing(report):
    assert {row["age"]: row["Items"] for row in table(report, "tfidf-by-age")} == dict.fromkeys(
        ["1 to 40", "41 to 80", "81 to 120", "121 to 160", "(missing)"], "40"
    )


def test_a_slice_is_judged_by_the_items_that_its_metric_rests_on(report):
    north = report.locator("[data-name=tfidf-by-site] circle").first
    for metric, basis, colour in [("sensitivity", "5 positive", "quiet"), ("specificity", "99 negative", "series-0")]:
        choose(report, "#slices", Metric=metric)
        expect(north).to_have_text(f"north (104 items, {basis})")
        expect(north).to_have_attribute("fill", f"var(--{colour})")
    assert [row["Positive"] for row in table(report, "tfidf-by-site")] == ["5", "64"]


def test_a_cell_that_is_a_mean_explains_its_longer_list(report):
    cell = max(table(report, "confusion-tfidf"), key=lambda row: float(row["Items"]) % 1)
    report.locator(".pick rect", has_text=re.compile(f"^{cell['True label']}, answered {cell['Answer']}:")).click()
    assert len(listed(report)) > float(cell["Items"])
    expect(report.locator(".repeats")).to_contain_text(re.compile(f"3 times.*here {float(cell['Items']):.1f}"))


def test_back_forward_and_reload_keep_the_view(report):
    status = report.locator("#items .pager span")
    choose(report, "#mistakes", System="third")
    report.locator(".pick rect").first.click()
    report.get_by_role("searchbox").fill("cohort")
    expect(report).to_have_url(re.compile("cohort"))
    report.get_by_role("button", name="Next").click()
    report.get_by_label("Target sensitivity").fill("99")
    report.get_by_role("link", name="Methods").click()
    filtered, threshold = status.inner_text(), report.inner_text("#threshold output")
    assert "showing 21 to" in filtered
    report.reload()
    expect(status).to_have_text(filtered)
    expect(report.locator("#threshold output")).to_have_text(threshold)
    report.go_back()
    report.go_back()
    expect(status).to_contain_text("200 of 200 items")
    expect(report.locator("[data-name=confusion-third] svg")).to_be_in_viewport()
    report.go_forward()
    expect(status).to_have_text(filtered)


def test_an_address_with_unknown_choices_opens_the_plain_view(page, run):
    page.goto((run.folder / "report.html").as_uri() + "#gone?items.system=gone&items.page=x&threshold.system=gone")
    expect(page.locator("#items .pager span")).to_have_text("200 of 200 items, showing 1 to 20")


def test_arrow_keys_reach_every_other_system(report, run):
    choose(report, "#items", System=SECOND)
    other = report.get_by_label("Other system", exact=True)
    other.press("Home")
    reached = {other.input_value()}
    for _ in run.systems:
        other.press("ArrowDown")
        reached.add(other.input_value())
    assert reached == run.systems.keys() - {SECOND}


def test_the_slider_opens_at_the_runs_own_scores_and_takes_a_target(report, run):
    tiles, target = report.locator("#threshold dd"), report.get_by_label("Target sensitivity")
    for name in ("tfidf", FIRST):
        choose(report, "#threshold", System=name)
        expect(report.locator("#threshold output")).to_contain_text("as in this run")
        for at, metric in [(0, "sensitivity"), (3, "specificity")]:
            assert tiles.nth(at).inner_text().startswith(f"{run.systems[name].metrics[metric].value:.1%}")
    target.fill("95")  # It can miss three of 69 positives, and the fourth lowest scores 3 / 200.
    expect(report.locator("#threshold output")).to_have_text(re.compile(r"^0\.01(5|49)$"))
    expect(tiles.first).to_contain_text("3 of 69 positives missed")
    target.fill("101")
    expect(report.locator("#threshold [role=status]")).to_contain_text("No threshold reaches")


def test_the_warnings_say_clearly_worse_and_leave_commands_to_the_methods(report):
    assert report.inner_text(".answer").startswith("On MCC, tfidf")
    warnings = report.locator(".notes li").all_inner_texts()
    assert f"Clearly worse than the baseline tfidf: {FIRST}, {SECOND}, third, fourth." in warnings
    assert "Skipped llm: no model." in warnings
    assert "--model" in report.text_content("#advice")


def test_advice_leaves_the_facts_around_it(project, server, show):
    kept = {
        "2 failed; most often: no reply in 1.5 s. Raise --timeout, or lower --concurrency.": (
            "2 failed; most often: no reply in 1.5 s."
        ),
        "Skipped b: needs a (no model; give one with --model NAME/model).": "Skipped b: needs a (no model).",
        "It was cut. Raise `max_tokens`. 3 count as wrong.": "It was cut. 3 count as wrong.",
    }
    result = project.run({"llm": LLM})
    stored = result.folder / "result.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"warnings": list(kept)}))
    assert show(result).locator(".notes li").all_inner_texts()[: len(kept)] == list(kept.values())


def test_the_methods_can_be_copied(report):
    report.context.grant_permissions(["clipboard-read", "clipboard-write"])
    report.get_by_role("button", name="Copy").click()
    expect(report.locator("#methods [role=status]")).to_have_text("Copied.")
    assert report.evaluate("navigator.clipboard.readText()") == download(report, "methods", "Text")


def test_a_phone_shows_long_names_whole_and_keeps_a_matrixs_row_labels(project, page):
    classes = [f"{LONG}-{at}" for at in range(14)]
    project.csv(
        "test.csv",
        [
            row | {"design": classes[at % 14], "said": classes[at % 14 if at else 1]}
            for at, row in enumerate(documents(28))
        ],
    )
    theirs = {"kind": "imported", "source": "test.csv", "join": "id", "label": "said"}
    result = project.run({FIRST: theirs, SECOND: theirs}, {"splits": {"test": "test.csv"}, "positive": None})
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(write_report(result.folder).as_uri())
    assert page.locator("#overview [aria-label='y-axis tick label'] text").all_text_contents() == [FIRST, SECOND]
    labels = page.locator(".matrix [aria-label='y-axis tick label'] text")
    assert sorted(labels.all_text_contents()) == sorted(classes)
    page.locator(".pick rect").last.scroll_into_view_if_needed()
    assert page.locator(".matrix figcaption + div").evaluate("box => box.scrollLeft") > 100
    expect(labels.last).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
