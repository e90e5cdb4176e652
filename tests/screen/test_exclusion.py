"""A record is excluded only where the labelled items, or the user, say that it may be."""

import json
import random
import re
from math import log
from pathlib import Path

import pytest

import harness
from harness.core.errors import InputError
from harness.data.readers import read_table
from harness.screen.watch import FEWEST
from tests.support import LLM
from tests.support.server import completion, prompt_of

TFIDF = {"kind": "baseline"}
COHORT = "We followed a cohort: gout."
APPRAISER = LLM | {"criteria": "two.yaml"}


@pytest.fixture
def enough(library):
    """With 73 labelled positives."""
    library.project.csv("train.csv", library.articles(76, 1000))
    library.project.write("two.yaml", json.dumps({"name": "two", "criteria": {"adults": "Adults.", "drug": "A drug."}}))
    return library


def decisions(rows):
    return [row["decision"] for row in rows]


def scored(probability, model="mock-1"):
    """A reply that gives "true" this probability."""
    top = {"true": log(probability), "false": log(1 - probability)}
    said = max(top, key=top.get)
    tokens = [('{"label": ', 0, {}), (said, top[said], top), ("}", 0, {})]
    return completion(f'{{"label": {said}}}', logprobs=tokens, model=model)


def sure(body, model="mock-1"):
    return scored(0.9 if "randomly assigned" in prompt_of(body) else 0.1, model)


def appraisal(label, *ratings):
    rated = {key: {"justification": "", "rating": one} for key, one in zip(("adults", "drug"), ratings, strict=True)}
    reply = json.dumps({"criteria": rated, "justification": "", "label": label})
    return completion(reply) | {"usage": {"prompt_tokens": 500, "completion_tokens": 50}}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "xlsx", "ris"])
def test_with_too_few_positives_a_record_is_unlikely_and_the_file_says_why(library, suffix):
    result, (_, row) = library.screen(library.articles(2), out=f"out.{suffix}")
    assert (row["decision"], row["label"], float(row["score"]) < 0.5) == ("unlikely", "false", True)
    assert "showing 95% recall takes 59 labelled positives, and there are 55" in row["reason"]
    assert result.decisions == {"include": 1, "review": 0, "unlikely": 1, "exclude": 0}


@pytest.mark.parametrize("threshold", [{}, {"threshold": {"sensitivity": 0.95}}], ids=["default", "fitted"])
@pytest.mark.parametrize("split", [{"folds": {"k": 5}}, {"split": {"test": 0.2}}], ids=["folds", "split"])
def test_every_labelled_positive_counts_towards_the_bound(library, split, threshold):
    library.project.csv("sample.csv", library.articles(146, 1000))
    dataset = {"splits": None, "source": "sample.csv"} | split
    result, rows = library.screen(library.articles(2), {"tfidf": TFIDF | threshold}, dataset)
    recall = result.systems["tfidf"].recall
    assert (recall.positives, recall.at_least) == (73, pytest.approx(0.05 ** (1 / 73)))
    assert decisions(rows) == ["include", "exclude"]


def test_splits_that_number_their_items_alike_are_kept_apart(enough):
    recall = enough.screen(enough.articles(2), dataset={"id": None})[0].systems["tfidf"].recall
    assert (recall.positives, recall.flagged) == (73, 1)


def test_a_model_that_has_only_memorised_its_items_excludes_next_to_nothing(library):
    def noise(n, start):
        words = [f"w{at}" for at in range(3000)]
        rows = library.articles(n, start)
        return [row | {"abstract": " ".join(random.Random(row["id"]).choices(words, k=40))} for row in rows]

    library.project.csv("sample.csv", noise(300, 1000))
    dataset = {"splits": None, "source": "sample.csv", "folds": {"k": 5}}
    result, rows = library.screen(noise(400, 5000), dataset=dataset)
    assert result.systems["tfidf"].recall.flagged < 0.7
    wanted = decisions(row for row in rows if row["design"] == "rct")
    assert wanted.count("exclude") <= 0.05 * len(wanted) < wanted.count("unlikely")


def test_a_group_counts_once_and_is_never_on_both_sides_of_a_fold(library):
    rows = library.articles(400, 1000)
    patients = [row | {"patient": f"p{at % 100}", "abstract": f"p{at % 100} seen"} for at, row in enumerate(rows)]
    library.project.csv("sample.csv", [row | {"title": f"Visit x{at}"} for at, row in enumerate(patients)])
    dataset = {"splits": None, "source": "sample.csv", "folds": {"k": 5}, "group": "patient"}
    result, _ = library.screen(library.articles(2), dataset=dataset)
    recall = result.systems["tfidf"].recall
    assert (recall.positives, recall.flagged < 0.9, result.decisions["exclude"]) == (50, True, 0)


def test_positives_that_were_likelier_to_be_reviewed_do_not_pass_for_a_fair_sample(library):
    rows = [row | {"chance": 1 if at < 190 else 0.05} for at, row in enumerate(library.articles(200, 3000))]
    library.project.csv("test.csv", rows)
    dataset = {"splits": {"train": "train.csv", "test": "test.csv"}}
    assert library.screen(library.articles(2), dataset=dataset)[0].systems["tfidf"].recall.positives == 20 + 100
    result, rows = library.screen(library.articles(2), dataset=dataset | {"review": {"probability": "chance"}})
    assert (20 + 5 <= result.systems["tfidf"].recall.positives < 40, decisions(rows)) == (True, ["include", "unlikely"])


def test_only_scores_below_those_of_the_labelled_positives_are_excluded(enough, server):
    def answer(body):
        given = re.search(r"score (0\.\d+)", prompt_of(body))
        return scored(float(given[1])) if given else scored(0.2) if "Paper d1000" in prompt_of(body) else sure(body)

    server.answer = answer
    records = [{"title": "A", "abstract": f"score {score}"} for score in (0.19, 0.2, 0.4, 0.6)]
    result, rows = enough.screen(records, {"llm": LLM}, sort=True)
    assert decisions(rows) == ["include", "unlikely", "unlikely", "exclude"]
    assert result.systems["llm"].recall.exclude_below == pytest.approx(0.2)


@pytest.mark.parametrize(("missed", "decision"), [("none", "exclude"), ("Paper d1000", "unlikely")])
def test_a_system_without_scores_excludes_only_if_its_labels_reach_the_bound(enough, server, missed, decision):
    server.answer = lambda b: json.dumps({"label": "randomly assigned" in prompt_of(b) and missed not in prompt_of(b)})
    assert decisions(enough.screen(enough.articles(2, 500), {"llm": LLM})[1]) == ["include", decision]


def test_the_user_can_ask_for_another_recall_or_give_the_threshold(library, cli):
    new = library.project.csv("new.csv", library.articles(2))

    def second(*options):
        assert cli("predict", library.card(), new, "--out", "out.csv", *options).code == 0
        return read_table(Path("out.csv")).rows[1]["decision"]

    assert [second("--min-recall", share) for share in (0, 0.9, 0.95, 1)] == ["exclude"] * 2 + ["unlikely"] * 2
    assert second("--set", "systems.tfidf.threshold=0.3") == "exclude"
    with pytest.raises(InputError, match="from 0 to 1"):
        harness.predict(library.card(), new, out="out.csv", min_recall=95)


def test_with_two_systems_each_must_allow_it(library):
    result, rows = library.screen(library.articles(2), {"given": TFIDF | {"threshold": 0.5}, "other": TFIDF})
    assert (decisions(rows), "other: showing 95% recall" in rows[1]["reason"]) == (["include", "unlikely"], True)
    assert list(result.unlikely.values()) == [1]


@pytest.mark.parametrize("system", [TFIDF, TFIDF | {"threshold": 0.5}, LLM], ids=["bound", "number", "llm"])
def test_nothing_is_excluded_when_the_scores_have_drifted(enough, server, system, monkeypatch):
    monkeypatch.setattr("harness.screen.spool.BATCH", 2)  # The first batch alone shows no drift.
    result, rows = enough.screen(enough.articles(40, 501, every=1000), {"one": system})
    assert (set(decisions(rows)), result.decisions["exclude"], result.systems["one"].drifted) == ({"unlikely"}, 0, True)
    assert all("unlike those of the labelled ones" in row["reason"] for row in rows)
    assert enough.screen(enough.articles(40, 501), {"one": system})[0].decisions["exclude"] == 20


def test_nothing_is_excluded_from_a_file_too_small_for_drift_to_show(enough, monkeypatch):
    monkeypatch.setattr("harness.screen.watch.FEWEST", FEWEST)
    result, rows = enough.screen(enough.articles(49, 500))
    assert (result.decisions["exclude"], result.decisions["unlikely"]) == (0, 24)
    assert all("50 records" in row["reason"] for row in rows if row["decision"] == "unlikely")
    assert enough.screen(enough.articles(50, 500))[0].decisions["exclude"] == 25
    assert enough.screen(enough.articles(2), min_recall=0)[0].decisions["exclude"] == 1


def chains(inner):
    """A system used alone, and in each way that another can read it."""
    return {
        "alone": {"top": inner},
        "vote": {"top": inner | {"repeats": 3, "combine": "vote", "seed": 0}},
        "ensemble": {"inner": inner, "tfidf": TFIDF, "top": {"kind": "ensemble", "of": ["tfidf", "inner"], "votes": 1}},
        "verifier": {"inner": inner, "top": LLM | {"verifies": "inner", "model": "mock/verifier"}},
    }


def last_two(library, systems, abstract):
    """The rows of a plain negative and of one with this abstract, from the system `top`."""
    new = library.project.csv("new.csv", [{"title": "A", "abstract": text} for text in (COHORT, abstract)])
    result = harness.predict(library.card(systems), new, out="out.csv", systems="top", min_recall=0, quiet=True)
    return read_table(result.out).rows


@pytest.mark.parametrize("how", chains({}))
def test_a_truncated_text_is_never_excluded(library, server, how):
    rows = last_two(library, chains(LLM | {"too_long": "cut", "max_characters": 200})[how], f"{COHORT} " * 10)
    assert (decisions(rows), "only the start" in rows[1]["reason"]) == (["exclude", "unlikely"], True)


@pytest.mark.parametrize("too_long", ["cut", "windows"])
def test_nor_is_a_long_one_by_an_encoder_that_learned_from_short_ones(library, tiny_bert, too_long):
    model = tiny_bert(library.project.folder / "base")
    bert = {"kind": "encoder", "model": model, "train": {"epochs": 1}, "max_tokens": 30, "threshold": 1}
    assert decisions(last_two(library, {"top": bert | {"too_long": too_long}}, f"{COHORT} " * 10)) == [
        "exclude",
        "unlikely",
    ]


@pytest.mark.parametrize("how", chains({}))
@pytest.mark.parametrize(
    ("rating", "decision", "why"),
    [("cannot be determined", "review", "the model is unsure"), ("met", "unlikely", "contradicts the ratings")],
)
def test_a_doubtful_appraisal_never_excludes(enough, server, how, rating, decision, why):
    def answer(body):
        trial = "Patients were randomly assigned" in prompt_of(body)
        if body["model"] == "verifier":
            return json.dumps({"label": trial})
        doubtful = "Doubtful" in prompt_of(body) and body.get("seed", 2) == 2
        return appraisal(trial, "met", "met" if trial else rating if doubtful else "unmet")

    server.answer = answer
    rows = last_two(enough, chains(APPRAISER)[how], f"Doubtful. {COHORT}")
    assert (decisions(rows), why in rows[1]["reason"]) == (["exclude", decision], True)


@pytest.mark.parametrize("how", chains({}))
@pytest.mark.parametrize("threshold", [{}, {"threshold": {"sensitivity": 0.95}}], ids=["label", "threshold"])
def test_one_reply_without_probabilities_sends_only_its_record_to_a_person(library, server, how, threshold):
    def answer(body):
        bare = "Bare" in prompt_of(body) and body.get("seed", 2) == 2 and body["model"] != "verifier"
        return '{"label": false}' if bare else sure(body)

    server.answer = answer
    rows = last_two(library, chains(LLM | threshold)[how], f"Bare. {COHORT}")
    assert (decisions(rows), "without a score" in rows[1]["reason"]) == (["exclude", "review"], True)


@pytest.mark.parametrize("repeats", [1, 2])
def test_so_does_a_batch_in_which_no_reply_has_them(library, server, repeats):
    server.answer = lambda body: '{"label": false}' if "Bare" in prompt_of(body) else sure(body)
    systems = {"llm": LLM | {"repeats": repeats, "threshold": {"sensitivity": 0.95}}}
    result, _ = library.screen([{"title": "Bare", "abstract": COHORT}], systems, min_recall=0.9)
    assert result.review == {"an answer came without a score": 1}


def test_a_threshold_fitted_on_one_model_version_excludes_nothing_that_another_judged(enough, server):
    systems = {"llm": LLM | {"threshold": {"sensitivity": 0.95}}}
    server.answer = sure
    _, before = enough.screen(enough.articles(2, 500), systems)
    assert decisions(before) == ["include", "exclude"]
    # The new version's scores are all below the old threshold, and two records are too few to show drift.
    server.answer = lambda body: scored(0.3 if "randomly assigned" in prompt_of(body) else 0.05, "mock-2")
    _, after = enough.screen(enough.articles(2, 600), systems)
    assert after[0]["decision"] != "exclude"
    assert after[0]["decision"] == "review" or after[0]["screened_by"] != before[0]["screened_by"]


def test_labelled_items_are_paid_for_only_if_they_could_allow_exclusion_and_the_estimate_counts_them(
    library, server, cli
):
    new = library.project.csv("new.csv", library.articles(2, 500))
    command = ["predict", library.card({"llm": LLM}), new, "--out", "out.csv", "--json"]
    assert cli(*command, "--dry-run").json["requests"] == 2
    expected = cli(*command, "--min-recall", 0.9, "--dry-run").json
    assert cli(*command, "--min-recall", 0.9).json["systems"]["llm"]["recall"]["positives"] == 55
    assert expected["requests"] == len(server.requests) == 2 + 110


def test_the_estimate_says_that_an_encoder_is_fitted_for_each_fold(enough, tiny_bert, cli):
    bert = {"kind": "encoder", "model": tiny_bert(enough.project.folder / "base"), "train": {"epochs": 1}}
    command = ["predict", enough.card({"bert": bert}), enough.project.folder / "test.csv", "--out", "out.csv"]
    assert "fitted 5 more times" in " ".join(cli(*command, "--dry-run").out.split())
    assert cli(*command, "--min-recall", 1).err.count("Fitting") == 1
    assert cli(*command).err.count("Fitting") == 5


def test_a_quarter_of_a_real_review_excludes_some_of_the_rest_and_few_of_its_studies(mirror, project, cli):
    records = json.loads((mirror / "depression-screening/records.json").read_text())
    random.Random(0).shuffle(records)
    assert cli("init", project.csv("sample.csv", records[:500]), "--label", "label_included").code == 0
    rest = project.csv("rest.csv", records[500:])
    result = harness.predict(project.folder / "sample.yaml", rest, out="out.csv", quiet=True)
    included = decisions(row for row in read_table(result.out).rows if row["label_included"] == "1")
    assert result.systems["tfidf"].recall.positives == sum(int(row["label_included"]) for row in records[:500])
    assert (result.decisions["exclude"] > 0, included.count("exclude") <= 0.05 * len(included)) == (True, True)


def test_a_few_held_out_items_do_not_hide_drift(library):
    library.project.csv("train.csv", library.articles(300, 1000))
    library.project.csv("validation.csv", library.articles(4, 2000))
    result, _ = library.screen(library.articles(300, 5000, every=5))
    assert (result.systems["tfidf"].drifted, result.decisions["exclude"]) == (True, 0)
