"""Writing the page: the command, bad input, slices, methods and size."""

import json
import tracemalloc
from html import unescape

import pytest

import harness
from harness.report import documents as blocks
from harness.report import write_report
from harness.report.slices import divide
from harness.scoring.score import ScoredOutputs
from tests.support import LLM
from tests.support.project import documents


def test_the_command_writes_a_private_page_from_a_moved_folder_alone(cli, project, server, tmp_path, monkeypatch):
    result = project.run({"llm": LLM})
    moved = project.out.rename(tmp_path / "moved")
    (moved / "report.html").unlink(missing_ok=True)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "empty"))
    assert cli("report", moved).out == f"Written to {moved / 'report.html'}\n"
    assert result.summary in unescape((moved / "report.html").read_text())
    assert (moved / "report.html").stat().st_mode & 0o077 == 0
    assert cli("report", moved, "--out", "copy.html").code == 0
    assert (tmp_path / "cwd/copy.html").read_text() == (moved / "report.html").read_text()


def test_bad_input_is_named_and_harms_no_file(cli, project, server):
    project.run({"llm": LLM})
    write_report(project.out)
    outputs = project.out / "llm/outputs.jsonl"
    outputs.write_text(outputs.read_text().replace('"true"', '"false"'))
    before = {path: path.read_bytes() for path in project.out.rglob("*.*")}
    for arguments, message in [
        ([project.folder], "is not a run folder"),
        ([project.out], "outputs.jsonl: is missing, or is not the file"),
        ([project.out, "--out", project.out / "result.json"], "Name an .html file"),
        ([project.out, "--out", "nowhere/a.html"], "a folder that exists"),
    ]:
        finished = cli("report", *arguments)
        assert (finished.code, message in finished.err) == (2, True)
    assert {path: path.read_bytes() for path in project.out.rglob("*.*")} == before


def test_only_a_restricted_run_says_that_it_is_sensitive(project):
    for restricted in (True, False):
        card = project.card({"most": {"kind": "baseline", "method": "majority"}}, restricted=restricted)
        page = write_report(harness.run(card, out=project.out, quiet=True).folder).read_text()
        assert ("This file holds sensitive text" in page) == restricted


def test_the_methods_state_models_settings_data_and_intervals(mixed):
    change = {"llm": {"repeats": 2, "temperature": 0.5}, "tfidf": {"threshold": {"maximise": "mcc"}}}
    dataset = {"folds": {"k": 2}, "group": "patient"}
    result = mixed("tfidf", "llm", dataset=dataset, change=change, metrics=["mcc", "accuracy", "wss@95"])
    page = unescape(write_report(result.folder).read_text())
    for phrase in (
        "using 60 test items",
        "20 were positive and 40 negative",
        "read from all.csv (test)",
        "2-fold stratified cross-validation in 1 round",
        "30 groups by patient",
        "was fitted on validation items (maximise: mcc)",
        "llm was a language model, mock/small (rationale: true; temperature: 0.5; seed: 1; prompt hash: ",
        "Its replies came from mock-1",
        "It answered each item 2 times, and metrics were averaged",
        f"Of its 120 answers, {result.systems['llm'].status['refused']} could not be read",
        "for MCC came from a seeded Bayesian bootstrap",
        "for accuracy came from the Clopper–Pearson method",
        "for WSS@95 came from binomial order statistics",
        f"scored on {result.created[:10]} with clinical-harness {result.versions['clinical-harness']}",
    ):
        assert phrase in page


@pytest.mark.parametrize(("stored_format", "corrected"), [(2, True), (1, False)])
def test_the_methods_claim_a_correction_for_bias_only_for_a_run_that_had_one(project, stored_format, corrected):
    project.csv(
        "test.csv", [row | {"design": f"class {at % 3}", "said": "class 0"} for at, row in enumerate(documents(30))]
    )
    said = {"kind": "imported", "source": "test.csv", "join": "row", "label": "said"}
    project.run({"said": said}, {"positive": None, "splits": {"test": "test.csv"}}, metrics=["macro-f1"])
    file = project.out / "result.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": stored_format}))
    page = write_report(project.out).read_text()
    assert ("for macro F1 came from" in page, "bias-corrected" in page) == (True, corrected)


@pytest.mark.parametrize(
    ("values", "names", "sizes"),
    [
        (["M", "F", " F", ""], ["F", "M", "(missing)"], [2, 1, 1]),
        (["10", "9", "10"], ["9", "10"], [1, 2]),
        ([*map(str, range(1, 21)), ""], ["1 to 5", "6 to 10", "11 to 15", "16 to 20", "(missing)"], [5, 5, 5, 5, 1]),
        (["1", "2", "3", ">89", "NA", "n/a", ""], ["1", "2", "3", ">89", "(missing)"], [1, 1, 1, 1, 3]),
        (["EU", "NA", "NA"], ["NA", "EU"], [2, 1]),
        ([*"abcdefghijkl" * 2, *"xyz"], [*"abcdefghijkl", "(3 other values)"], [2] * 12 + [3]),
    ],
)
def test_a_column_divides_into_parts_that_hold_every_item(values, names, sizes):
    found, part = divide(values)
    assert (found, [list(part).count(at) for at in range(len(found))]) == (names, sizes)


def test_slices_are_resampled_again_only_when_the_answers_change(mixed, monkeypatch):
    folder = mixed("llm", dataset={"slices": ["sex"]}).folder
    first = write_report(folder).read_text()
    with monkeypatch.context() as patch:
        patch.setattr(ScoredOutputs, "estimate", lambda *_: pytest.fail("resampled again"))
        assert write_report(folder).read_text() == first


def test_long_replies_are_streamed_and_shortened_only_when_the_page_is_full(project, server, monkeypatch):
    project.csv("test.csv", documents(200))
    server.answer = lambda body: json.dumps({"justification": "x" * 50_000, "label": True})
    project.run({"llm": LLM})
    monkeypatch.setattr(blocks, "BLOCK", 5)
    page = write_report(project.out).read_text()
    assert (page.count("x" * 50_000), "more text than a page can hold" in page) == (200, False)

    tracemalloc.start()
    write_report(project.out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * 50_000 / 2

    monkeypatch.setattr(blocks, "ROOM", 1_000_000)
    page = write_report(project.out).read_text()
    assert len(page) < 2_000_000
    assert "more text than a page can hold" in page
    assert page.count("characters left out here are in llm/outputs.jsonl") == page.count('\\"label\\": true}') == 200
    assert all(row["text"] in page for row in documents(200))
