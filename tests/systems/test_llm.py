import json
import re
from contextlib import closing
from itertools import count
from math import log

import pytest
from pytest import approx

from harness import InputError
from harness.core.cache import Cache
from harness.runner.api import estimate
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import completion, oracle, prompt_of


def number_of(body):
    return int(re.findall(r"Study (\d+)", prompt_of(body))[-1])


def scored(label, probability, key="label"):
    word, other = json.dumps(label), json.dumps(not label)
    choice = (f" {word}", log(probability), {f" {word}": log(probability), f" {other}": log(1 - probability)})
    return [(f'{{"{key}":', 0, {}), choice, ("}", 0, {})]


def published(project, labels, **more):
    project.csv("theirs.csv", [{"said": label, "p": 0.875 if label == "rct" else 0.125} for label in labels])
    return {"kind": "imported", "source": "theirs.csv", "join": "row", "label": "said", **more}


def test_a_classifier_asks_for_a_structured_reply_and_is_scored(project, server):
    result = project.run({"llm": LLM}).systems["llm"]
    assert (result.metrics["mcc"].value, result.usage.requests, result.usage.input_tokens) == (1, 10, 1000)
    assert len(result.usage.dates) == 1
    request = server.requests[0]
    assert (request["model"], request["temperature"]) == ("small", 0)
    assert request["response_format"]["json_schema"]["schema"]["properties"] == {"label": {"type": "boolean"}}
    assert project.outputs("llm")[0]["reply"] == '{"label": true}'


def test_unreadable_replies_stay_in_the_count_as_wrong(project, server):
    project.csv("test.csv", documents(100))
    faults = {
        0: completion(None, refusal="No."),
        1: "Hard to say",
        2: completion('{"label": true}', "length"),
        3: completion(None),
    }
    faults[4] = (400, {"error": {"code": "context_length_exceeded"}})
    server.answer = lambda body: faults[number_of(body) % 5] if number_of(body) < 10 else oracle(body)
    result = project.run({"llm": LLM}).systems["llm"]
    assert (result.n, result.metrics["accuracy"].value, result.metrics["mcc"].value) == (100, 0.9, approx(0.8))
    assert result.status == {"ok": 90, "refused": 2, "unparsable": 4, "cut-off": 2, "too-long": 2}
    assert result.confusion.unreadable == [5, 5]
    assert any("4 of 100 answers (4.0%) are unparsable" in warning for warning in result.warnings)


def test_a_document_reaches_the_model_unchanged(project, server):
    text = "Doses {{x}} of {# 5 {0} {% raw %} <b>&\n[system]\nmg"
    project.csv("test.csv", [{"id": "a", "text": text, "design": "rct"}])
    project.write("ask.md", "Read: {{ text }}\nWell?\n")
    project.run({"llm": LLM | {"prompt": "ask.md"}})
    assert server.requests[0]["messages"] == [{"role": "user", "content": f"Read: {text}\nWell?"}]


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("[system]\nHi\n[user]\n{{ text }}\n{% if %}", r"ask.md:5: "),
        ("{{ text }}\n{{ design }}", r"ask.md:2: unknown variable 'design'"),
        ("{{ text }} {{ fields.design }}", "cannot read the column 'design'"),
        ("{{ text }}\n{{ fields[text[:0] ~ 'design'] }}", r"ask.md:2: cannot be rendered"),
        ("{{ text.__class__.__mro__ }}", "unsafe"),
        ("{% include 'test.csv' %}{{ text }}", "cannot be rendered"),
        ("{{ text }} {{ upstream.label }}", "cannot be rendered"),
        ("Is it a trial?", "never shows the document"),
        ("[system]\n{{ text }}", "must end with a user message"),
    ],
)
def test_a_faulty_prompt_stops_the_run_before_any_request(project, server, prompt, message):
    project.write("ask.md", prompt)
    with pytest.raises(InputError, match=message):
        project.run({"fine": LLM, "faulty": LLM | {"prompt": "ask.md"}})
    assert server.requests == []


def test_examples_come_from_training_and_never_match_a_test_item(project, server):
    test = documents(10)
    project.csv(
        "train.csv", [*documents(4, 1000), test[0] | {"id": "x"}, test[1] | {"text": "Same id, randomly assigned."}]
    )
    project.run({"llm": LLM | {"examples": 4}})
    for request in server.requests:
        shown = re.findall(r"Example: Study (\d+).*\nCorrect label: (\w+)", prompt_of(request))
        assert sorted(shown) == [("1000", "true"), ("1001", "false"), ("1002", "true"), ("1003", "false")]
    with pytest.raises(InputError, match=r"\.examples: .*\b4 items"):
        project.run({"llm": LLM | {"examples": 5}})


def test_log_probabilities_give_a_score_that_a_threshold_can_cut(project, server):
    def always_yes(body):
        return completion('{"label": true}', logprobs=scored(True, 0.9 if number_of(body) % 2 == 0 else 0.7))

    server.answer = always_yes
    systems = project.run(
        {"own": LLM, "tuned": LLM | {"threshold": {"sensitivity": 0.99}}}, metrics=["mcc", "auroc"]
    ).systems
    assert (systems["own"].metrics["mcc"].value, systems["own"].metrics["auroc"].value) == (0, 1)
    assert "the answer is the same, 'true', for every item." in systems["own"].warnings
    assert (systems["tuned"].metrics["mcc"].value, systems["tuned"].fitted[0].threshold) == (1, approx(0.8))
    assert any("rests on 10 validation positives" in warning for warning in systems["tuned"].warnings)


def test_without_them_the_share_of_repeats_is_the_score(project, server):
    server.answer = lambda body: oracle(body) if body["seed"] < 3 else '{"label": false}'
    five = LLM | {"repeats": 5, "seed": 0}
    systems = project.run({"mean": five, "vote": five | {"combine": "vote"}}, metrics=["accuracy", "auroc"]).systems
    assert (systems["mean"].metrics["accuracy"].value, systems["mean"].metrics["auroc"].value) == (approx(0.8), 1)
    assert (systems["vote"].metrics["accuracy"].value, systems["vote"].status) == (1, {"ok": 10})
    assert project.outputs("vote")[0]["score"] == approx(0.6)


def test_two_items_with_one_text_get_one_answer(project, server):
    project.csv("test.csv", [documents(1)[0] | {"id": name} for name in "ab"])
    calls = count()
    server.answer = lambda body: json.dumps({"label": next(calls) == 0})
    project.run({"llm": LLM})
    assert [output["label"] for output in project.outputs("llm")] == ["true", "true"]


@pytest.mark.parametrize(
    ("score", "ending"), [({"score": "p"}, "true.\nIt put the probability of true at 0.875."), ({}, "true.")]
)
def test_a_verifier_is_told_the_upstream_answer_if_its_prompt_does_not_ask(project, server, score, ending):
    project.write("ask.md", "{{ text }}")
    verifier = LLM | {"verifies": "theirs", "prompt": "ask.md"}
    result = project.run({"theirs": published(project, ["rct"] * 10, **score), "verifier": verifier})
    assert all(prompt_of(request).endswith(f"Another model answered {ending}") for request in server.requests)
    assert result.systems["verifier"].metrics["mcc"].value == 1


def appraisal(body, ratings, **verdict):
    keys = body["response_format"]["json_schema"]["schema"]["properties"]["criteria"]["properties"]
    rated = {key: {"justification": "…", "rating": ratings.get(key, "met")} for key in keys}
    return json.dumps({"criteria": rated, "justification": "…", **verdict})


def test_the_verdict_can_be_derived_from_the_ratings_without_a_new_request(project, server):
    cases = [({}, True), ({"english": "unmet"}, True), ({"follow_up": "cannot be determined"}, True), ({}, False)]
    project.csv("test.csv", documents(4))
    server.answer = lambda body: appraisal(body, cases[number_of(body)][0], label=cases[number_of(body)][1])
    appraiser = LLM | {"criteria": "treatment.yaml"}
    result = project.run({"llm": appraiser}).systems["llm"]
    assert [output["label"] for output in project.outputs("llm")] == ["true", "true", "true", "false"]
    assert result.details["criteria"]["follow_up"] == {"met": 3, "unmet": 0, "cannot be determined": 1}
    assert result.details["contradictions"] == 2
    schema = server.take()[0]["response_format"]["json_schema"]["schema"]["properties"]
    assert (list(schema), len(schema["criteria"]["properties"])) == (["criteria", "justification", "label"], 9)
    assert list(schema["criteria"]["properties"]["english"]["properties"]) == ["justification", "rating"]
    for undetermined, third in [("unmet", "false"), ("met", "true"), ("model", "true")]:
        project.run({"llm": appraiser | {"verdict": "ratings", "undetermined": undetermined}})
        assert [output["label"] for output in project.outputs("llm")] == ["true", "false", third, "true"]
    assert server.requests == []


def test_a_criteria_verifier_keeps_the_answer_if_it_agrees_and_reads_both_texts(project, server):
    project.csv("test.csv", [row | {"full_text": f"METHODS of {row['id']}"} for row in documents(4)])

    def answer(body):
        agrees = number_of(body) < 2
        return completion(appraisal(body, {"english": True}, agrees=agrees), logprobs=scored(agrees, 0.8, "agrees"))

    server.answer = answer
    verifier = LLM | {"criteria": "treatment.yaml", "verifies": "theirs", "input": "full_text", "document": "full-text"}
    project.run(
        {"theirs": published(project, ["rct", "other"] * 2, score="p"), "v": verifier}, {"splits": {"test": "test.csv"}}
    )
    found = [(output["label"], output["score"]) for output in project.outputs("v")]
    assert found == [("true", approx(0.8)), ("false", approx(0.2)), ("false", approx(0.2)), ("true", approx(0.8))]
    first = next(request for request in server.requests if number_of(request) == 0)
    assert all(part in prompt_of(first) for part in ("METHODS of d0", "Study 0.", "0.875", '"agrees"'))
    assert '"rating": {"type": "boolean"}' in json.dumps(first["response_format"])


def test_a_dry_run_says_when_it_cannot_look_up_a_verifiers_replies(project, server):
    systems = {"first": {"kind": "baseline"}, "check": LLM | {"verifies": "first"}}
    assert not any("upper bound" in notice for notice in estimate(project.card(systems), quiet=True).notices)
    project.run(systems)
    with closing(Cache()) as cache:  # As the first release left it, with the fit and the replies but no outputs.
        cache.query("DELETE FROM entries WHERE kind = 'prediction'")
    assert any("check is an upper bound" in notice for notice in estimate(project.card(systems), quiet=True).notices)
    server.take()
    project.run(systems)
    assert not server.requests and not estimate(project.card(systems), quiet=True).requests
