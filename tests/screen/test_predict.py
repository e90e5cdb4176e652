import json
import sqlite3
from pathlib import Path

import pytest

import harness
from harness.core.errors import InputError
from harness.core.files import home
from harness.data.readers import read_table
from harness.screen import spool
from harness.screen.evidence import Recall, _sentences
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import completion, oracle, prompt_of

RECALL = {"tfidf": {"kind": "baseline", "threshold": {"sensitivity": 0.99}}}
TRIAL, COHORT = "Patients were randomly assigned: gout.", "We followed a cohort: gout."


def column(rows, name):
    return [row[name] for row in rows]


def test_it_gives_the_labels_and_scores_of_a_run(library, monkeypatch):
    monkeypatch.setattr(spool, "BATCH", 3)
    _, rows = library.screen([library.project.folder / "test.csv"], RECALL, min_recall=0.9)
    harness.run(library.card(RECALL), out=library.project.out, quiet=True)
    ran = [(o["item"], o["label"], o["score"]) for o in library.project.outputs("tfidf")]
    assert [(row["id"], row["label"], float(row["score"])) for row in rows] == ran
    assert column(rows, "decision") == ["include", "exclude"] * 5


def test_a_record_without_text_is_left_to_a_person_and_sent_nowhere(library, server):
    records = [{"title": "", "abstract": "", "note": "a"}, {"title": "NA", "abstract": "-", "note": "b"}]
    result, rows = library.screen(records, {"llm": LLM})
    assert [(row["decision"], row["label"], row["reason"]) for row in rows] == [("review", "", "no text")] * 2
    assert (result.review, server.requests) == ({"no text": 2}, [])


@pytest.mark.parametrize("blank", ["", "[No abstract available]", "N/A"])
def test_a_title_alone_can_flag_a_record_but_never_rule_it_out(library, blank):
    records = [{"title": title, "abstract": blank} for title in (TRIAL, COHORT)] + [{"title": "", "abstract": COHORT}]
    result, rows = library.screen(records, min_recall=0.9)
    assert [(row["decision"], row["label"]) for row in rows] == [
        ("include", "true"),
        ("review", ""),
        ("exclude", "false"),
    ]
    assert result.missing == {"abstract": 2}


def test_a_file_without_abstracts_rules_nothing_out_and_says_why(library):
    result, _ = library.screen([{"Title": COHORT, "Summary": COHORT}])
    assert (result.decisions["review"], "--column abstract=" in result.warnings[0]) == (1, True)
    result, _ = library.screen([{"Title": "A", "Summary": COHORT}], columns={"abstract": "summary"}, min_recall=0.9)
    assert result.decisions["exclude"] == 1


def test_columns_can_be_joined_for_a_card_that_reads_one(project, cli, monkeypatch):
    monkeypatch.setattr("harness.screen.watch.FEWEST", 0)
    card = project.card({"tfidf": {"kind": "baseline"}})
    new = project.csv("new.csv", [{"title": "Gout", "abstract": COHORT}, {"title": COHORT, "abstract": ""}])
    refused = cli("predict", card, new, "--out", "out.csv")
    assert (refused.code, "--column text=title,abstract" in refused.err) == (2, True)
    assert (
        cli("predict", card, new, "--out", "out.csv", "--column", "text=title,abstract", "--min-recall", 0.9).code == 0
    )
    assert column(read_table(Path("out.csv")).rows, "decision") == ["exclude", "review"]


def test_an_unreadable_file_is_a_record_and_the_rest_go_on(library):
    library.project.write("in/broken.pdf", "%PDF-1.4 and no more")
    library.project.write("in/good.ris", f"TY  - JOUR\nTI  - A\nAB  - {TRIAL}\nER  - \n")
    result, rows = library.screen([library.project.folder / "in"])
    assert [(row["file"], row["decision"]) for row in rows] == [("broken.pdf", "review"), ("good.ris", "include")]
    assert any("broken.pdf" in warning for warning in result.warnings)


def test_unreadable_and_failed_answers_go_to_a_person_and_a_rerun_asks_only_for_the_failed(library, server, cli):
    odd = {"d1.": "perhaps", "d2.": completion(None, refusal="No."), "d3.": (400, {"error": {"message": "down"}})}
    records = [row | {"title": row["id"] + "."} for row in library.articles(6)]
    server.answer = lambda body: next((odd[key] for key in odd if key in prompt_of(body)), oracle(body))
    command = ["predict", library.card({"llm": LLM}), library.project.csv("new.csv", records), "--out", "out.csv"]
    done = cli(*command, "--json", "--attempts", 1)
    decisions = column(read_table(Path("out.csv")).rows, "decision")
    assert (done.code, done.json["complete"], decisions) == (
        3,
        False,
        ["include", *["review"] * 3, "include", "unlikely"],
    )
    server.take()
    server.answer = oracle
    assert (cli(*command).code, len(server.requests)) == (0, 1)


def test_two_systems_leave_their_disagreements_to_a_person(library, server):
    server.answer = lambda body: '{"label": true}'
    result, rows = library.screen(library.articles(2), RECALL | {"llm": LLM})
    shown = [[row[name] for name in ("decision", "label", "tfidf_label", "llm_label")] for row in rows]
    assert shown == [["include", "true", "true", "true"], ["review", "", "false", "true"]]
    assert result.review == {"the systems disagree": 1}


def test_repeats_that_disagree_go_to_a_person(library, server):
    server.answer = lambda body: json.dumps({"label": body["seed"] == 0})
    assert library.screen(library.articles(1), {"llm": LLM | {"repeats": 2, "seed": 0}})[0].review == {
        "the repeats disagree": 1
    }


def test_a_verifier_reads_its_upstream_systems_answers(library, server):
    systems = RECALL | {"check": LLM | {"verifies": "tfidf"}}
    new = library.project.csv("new.csv", library.articles(2, 500))
    harness.predict(library.card(systems), new, out="out.csv", systems="check", quiet=True)
    assert sorted(("randomly" in prompt_of(body), "answered true" in prompt_of(body)) for body in server.requests) == [
        (False, False),
        (True, True),
    ]


def test_spending_follows_the_rules_of_a_run(library, server, monkeypatch, cli):
    monkeypatch.setenv("MOCK_PRICE", "2000,0")
    monkeypatch.setattr(spool, "BATCH", 2)  # No one batch is over USD 5.
    new = library.project.csv("new.csv", library.articles(40))
    command = ["predict", library.card({"llm": LLM}), new, "--out", "out.csv", "--json"]
    assert cli(*command, "--dry-run").json["requests"] == 40
    refused = cli(*command)
    assert (refused.code, "over USD 5" in refused.err, server.requests, Path("out.csv").exists()) == (
        2,
        True,
        [],
        False,
    )
    stopped = cli(*command, "--budget", 3)
    assert (stopped.code, stopped.json["n"]) == (3, 40)
    assert 0 < stopped.json["spent"] <= 3
    assert stopped.json["decisions"]["review"] == 40 - len(server.requests)


def test_a_restricted_cards_records_go_to_no_unapproved_host(library, server, monkeypatch, cli):
    monkeypatch.setattr("harness.models.chat.providers.Endpoint.keeps_text_here", lambda self, model: False)
    new = library.project.csv("new.csv", library.articles(2))
    done = cli("predict", library.card({"llm": LLM}, restricted=True), new, "--out", "out.csv")
    assert (done.code, "--approve" in done.err, server.requests) == (2, True, [])


def test_it_says_what_recall_the_threshold_was_fitted_for(library):
    result, _ = library.screen(library.articles(2), RECALL)
    recall = result.systems["tfidf"].recall
    assert (recall.target, recall.positives, recall.at_least) == (0.99, 55, pytest.approx(0.05 ** (1 / 55)))
    assert "fitted for 99% recall" in str(result)
    assert "showing 95% recall takes 59 labelled positives, and there are 55" in recall.statement


@pytest.mark.parametrize("misses", [0, 8])
def test_it_says_so_when_the_threshold_misses_its_target(misses):
    recall = Recall(threshold=0.3, target=0.99, positives=100, flagged=1 - misses / 100)
    assert ("falls short" in " ".join(_sentences("tfidf", recall, trusted=False))) is bool(misses)


@pytest.mark.parametrize("threshold", [{}, {"threshold": 0.3}, {"threshold": {"maximise": "mcc"}}])
def test_it_says_plainly_when_no_recall_was_fitted_for(library, threshold):
    recall = library.screen(library.articles(2), {"tfidf": {"kind": "baseline"} | threshold})[0].systems["tfidf"].recall
    assert (recall.target, "not fitted for any recall" in recall.statement) == (None, True)


def test_unlike_scores_are_a_warning_and_like_ones_are_not(library):
    assert not library.screen(library.articles(200, 3000))[0].systems["tfidf"].drifted
    result, _ = library.screen([{"title": f"Fossil {at}", "abstract": "A dinosaur's scales."} for at in range(30)])
    assert any("than those it was tested on" in warning for warning in result.warnings)
    copies = library.articles(60, 3000) + library.articles(1, 3000) * 200
    assert not library.screen(copies)[0].systems["tfidf"].drifted


def test_sorting_puts_all_that_must_be_read_first(library):
    records = [*library.articles(8), {"id": "x", "title": "", "abstract": "", "design": ""}]
    _, rows = library.screen(records, sort=True, min_recall=0.9)
    assert column(rows, "decision") == ["include"] * 4 + ["review"] + ["exclude"] * 4
    scores = [float(score) for score in column(rows, "score") if score]
    assert scores == sorted(set(scores), reverse=True)
    assert [records[int(row["record_number"]) - 1]["id"] for row in rows] == column(rows, "id")


def test_more_classes_give_the_label_and_its_probability(library):
    result, rows = library.screen(
        [*library.articles(2), library.articles(1)[0] | {"abstract": ""}], dataset={"positive": None}
    )
    assert (result.decisions, column(rows, "label")) == ({"accept": 2, "review": 1}, ["rct", "other", ""])
    assert float(rows[1]["score"]) > 0.5


def test_an_extractor_gives_a_column_for_each_field(project, server):
    project.csv("test.csv", [row | {"size": "12"} for row in documents(2)])
    dataset = {"splits": {"test": "test.csv"}, "label": None, "positive": None, "extract": {"size": "size"}}
    card = project.card({"llm": LLM | {"kind": "extractor"}}, dataset, metrics=["rouge1"])
    server.answer = lambda body: '{"size": "40 adults"}'
    harness.predict(card, project.folder / "test.csv", out="out.csv", quiet=True)
    assert [(row["size"], row["input_size"]) for row in read_table(Path("out.csv")).rows] == [("40 adults", "12")] * 2


def test_a_system_that_cannot_judge_new_records_is_refused(library):
    theirs = {"kind": "imported", "source": "test.csv", "join": "row", "label": "design"}
    card = library.card(RECALL | {"theirs": theirs, "other": {"kind": "baseline"}})
    new = library.project.folder / "test.csv"
    with pytest.raises(InputError, match=r"theirs.*imported.*tfidf, other"):
        harness.predict(card, new, out="out.csv", systems="theirs")
    with pytest.raises(InputError, match="Say which system"):
        harness.predict(card, new, out="out.csv")


def test_the_baselines_scores_of_new_records_stay_out_of_the_cache(library):
    def entries():
        with sqlite3.connect(home() / "cache.sqlite") as db:
            return db.execute("SELECT count(*) FROM entries").fetchone()

    library.screen(library.articles(2), RECALL)
    before = entries()
    library.screen(library.articles(50, 5000), RECALL)
    assert entries() == before


def test_a_model_fitted_on_rct_detection_screens_real_pubmed_exports(mirror, cli):
    exports = [mirror / "formats-nbib", mirror / "formats-pubmed-xml/pubmed-29768149.xml"]
    done = cli("predict", "rct-screening", *exports, "--sort", "--out", "out.xlsx", "--json")
    rows = read_table(Path("out.xlsx")).rows
    assert (done.code, column(rows, "decision"), rows[0]["pmid"]) == (0, ["include", *["unlikely"] * 3], "29768149")
    assert all("50 records" in row["reason"] for row in rows[1:])


@pytest.mark.parametrize(
    ("name", "own"),
    {
        "diagnosis": 6,
        "prognosis": 3,
        "prediction-guide": 5,
        "harm": 5,
        "quality-improvement": 5,
        "economics": 4,
        "systematic-review": 4,
    }.items(),
)
def test_each_criteria_set_appraises_and_the_reason_names_what_is_unmet(library, server, name, own):
    systems = {"llm": LLM | {"criteria": f"{name}.yaml", "verdict": "ratings"}}
    keys = list(harness.load(library.card(systems)).systems["llm"].criteria.wording)
    assert (keys[:4], len(keys)) == (["english", "humans", "clinical_topic", "analysis"], 4 + own)
    ratings = {key: {"justification": "", "rating": "unmet" if key == keys[-1] else "met"} for key in keys}
    reply = json.dumps({"criteria": ratings, "justification": "", "label": False})
    server.answer = lambda body: completion(reply) | {"usage": {"prompt_tokens": 900, "completion_tokens": 300}}
    _, (row,) = library.screen(library.articles(1), systems)
    assert (row["decision"], row["reason"].split("; ")[-1]) == ("unlikely", f"{keys[-1]}: unmet")


def test_a_sweeps_winner_is_applied_with_its_own_columns(library):
    sweep = {"over": {"input": ["title", "abstract"]}, "metric": "auroc"}
    result, rows = library.screen(
        [{"abstract": TRIAL}, {"abstract": COHORT}], {"tfidf": RECALL["tfidf"] | {"sweep": sweep}}, min_recall=0.9
    )
    assert column(rows, "decision") == ["include", "exclude"]
    assert result.systems["tfidf"].recall.positives == 55


def test_titles_in_the_place_of_a_cards_text_rule_nothing_out(project, cli):
    new = project.csv("new.csv", [{"title": COHORT, "year": year} for year in (2020, 2021)])
    done = cli(
        "predict", project.card({"tfidf": {"kind": "baseline"}}), new, "--out", "out.csv", "--column", "text=title"
    )
    assert [(row["decision"], row["duplicate_of"]) for row in read_table(Path("out.csv")).rows] == [("review", "")] * 2
    assert "Only the titles" in done.out


@pytest.mark.parametrize(
    "text", ["No abstract is available for this article.", "[Figure not available: see fulltext.]"]
)
def test_a_publishers_placeholder_is_no_abstract(library, text):
    assert library.screen([{"title": COHORT, "abstract": text}])[1][0]["decision"] == "review"
