import json
from collections import Counter

import pytest
from pytest import approx

import harness
from harness import InputError
from harness.runner.api import estimate
from tests.support.explaining import TOOL, asked_for, masks, occluder, rated, size_of, step_of
from tests.support.project import documents
from tests.support.server import completion, prompt_of, tool_calls

EXPLAINER = {
    "kind": "llm-explainer",
    "explains": "bert",
    "model": "mock/small",
    "rounds": 2,
    "masks_per_round": [2, 4],
    "tokens_per_request": 5,
}
ONE = [{"id": "a", "text": "patients were randomly assigned pain dose", "design": "rct"}]
BLANK = [{"id": "blank", "text": "", "design": "other"}]


@pytest.fixture
def card(project, server, tiny_bert):
    tiny_bert(project.folder / "bert", ["false", "true"])
    server.answer = occluder

    def write(rows=ONE, **settings):
        project.csv("test.csv", rows + BLANK)
        systems = {"bert": {"kind": "encoder", "model": "bert"}, "llm": EXPLAINER | settings}
        return project.card(systems, metrics=["accuracy", "modified-aopc"], question="Is it a trial?")

    return write


@pytest.fixture
def explain(project, card):
    """The system's result and its first output."""

    def run(**settings):
        result = harness.run(card(**settings), out=project.out, quiet=True)
        return result.systems["llm"], project.outputs("llm")[0]

    return run


def scripted(**steps):
    return lambda body: steps.get(step_of(body), occluder)(body)


def test_the_conversation_follows_the_protocol_and_the_tool_answers_with_the_encoders_outputs(project, server, explain):
    result, output = explain()
    steps = [step_of(body) for body in server.requests]
    assert steps == ["define", "singles", "round", "round", "revise", "rate", "rate"]
    assert output["details"] == {"calls": 1 + 6 + 2 * 3, "protocol": "tools", "faults": {}}
    assert (output["tokens"], output["label"]) == (ONE[0]["text"].split(), "true")
    assert "revise" in output["reply"]

    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(project.folder / "bert")
    model = transformers.AutoModelForSequenceClassification.from_pretrained(project.folder / "bert")
    words = output["tokens"]
    texts = [" ".join("[MASK]" if at == hidden else word for at, word in enumerate(words)) for hidden in range(-1, 6)]
    with torch.no_grad():
        whole, *alone = model(**tokenizer(texts, return_tensors="pt")).logits.softmax(-1)[:, 1].tolist()
    assert output["attributions"] == approx([whole - p for p in alone], abs=2e-4)
    assert result.metrics["modified-aopc"].value is not None
    assert project.outputs("llm")[1]["flags"] == ["empty", "nothing-to-explain"]


def test_each_batch_of_importances_continues_from_the_revised_definition_alone(server, explain):
    explain()
    revise, *batches = server.requests[-3:]
    assert sorted(map(asked_for, batches)) == [[0, 1, 2, 3, 4], [5]]
    assert batches[0]["messages"][:-1] == batches[1]["messages"][:-1]
    assert batches[0]["messages"][:-2] == revise["messages"] and batches[0]["tool_choice"] == "none"


def test_only_the_token_variant_sees_the_text_the_question_and_the_criteria(server, explain):
    for variant, sees in (("token", True), ("index", False)):
        explain(variant=variant, criteria="treatment.yaml")
        sent = json.dumps(server.take())
        assert [words in sent for words in ("assigned", "Is it a trial?", "English")] == [sees] * 3


def test_wrong_missing_and_repeated_indices_are_handled_and_counted(server, explain):
    def rate(body):
        if asked_for(body) == [0, 1, 2, 3, 4]:
            return rated([(0, 0.5), (0, 0.5), (1, 0.1), (1, -0.1), (2, "high"), (5, 9), (-1, 9), (3, -0.25)])
        return rated([(1, 0.125), (2, 0.75)] if asked_for(body) == [1, 2, 4] else [(5, 1e-3)])

    server.answer = scripted(
        singles=lambda body: masks(body, [[0], [0], [1], [6], [-1], [2, 3], ["four"]]),
        round=lambda body: masks(body, [[1], [2, 1, 1], [1, 2], [3, 99, 4], [], [0, 5], [0, 4], [0, 3]]),
        rate=rate,
    )
    result, output = explain(rounds=1)
    assert output["attributions"] == [0.5, 0.125, 0.75, -0.25, 0, 0.001]
    faults = {"wrong": 3 + 2 + 3, "missing": 4 + 2 + 1, "repeated": 1 + 3 + 2, "excess": 2, "unrated": 1}
    assert (output["details"]["faults"], output["details"]["calls"]) == (faults, 1 + 6 + 4)
    assert "unrated-tokens" in output["flags"]
    singles, chosen = (m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool")
    assert all(f"[{at}] logits" in singles for at in range(6)) and "Added: 4" in singles
    assert [line.partition(" logits")[0] for line in chosen.splitlines()[:4]] == [
        "[1, 2]",
        "[3, 4]",
        "[0, 5]",
        "[0, 4]",
    ]
    assert any("8 of the" in warning and "invalid" in warning for warning in result.warnings)


def test_every_tool_call_is_answered_and_goes_back_in_a_form_that_servers_accept(server, explain):
    def several(body):
        reply = tool_calls(TOOL, {"masks": [[0, 1]]}, '{"masks": [[0,', {"masks": [[2, 3]]}, {"masks": [[4, 5]]})
        calls = reply["choices"][0]["message"]["tool_calls"]
        calls[0]["extra_content"] = {"signature": "kept"}
        calls[3] = {"function": {"name": "another", "arguments": "{}"}}
        return reply

    server.answer = scripted(round=several)
    _, output = explain(rounds=1)
    *_, called, first, second, third, last, _, _, _ = server.requests[-1]["messages"]
    assert [call["id"] for call in called["tool_calls"]] == [m["tool_call_id"] for m in (first, second, third, last)]
    assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in called["tool_calls"])
    assert called["tool_calls"][0]["extra_content"] == {"signature": "kept"}
    assert "[0, 1] logits" in last["content"] and "[2, 3] logits" in last["content"]
    assert output["details"]["faults"] == {"unreadable": 2}


NO_TOOLS = {
    "ollama": (400, {"error": {"message": "small does not support tools"}}),
    "vllm": (400, {"message": '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'}),
    "llama.cpp": (500, {"error": {"message": "tools param requires --jinja flag"}}),
    "ignored": "I cannot call anything.",
    "rambling": completion("Well, well", "length"),
}


@pytest.mark.parametrize("answer", NO_TOOLS.values(), ids=NO_TOOLS)
def test_without_tool_calls_the_same_protocol_runs_over_structured_replies(server, explain, answer):
    _, with_tools = explain(model="mock/able")
    server.answer = lambda body: answer if "tools" in body else occluder(body)
    server.take()
    _, output = explain()
    assert output["attributions"] == with_tools["attributions"]
    assert output["details"] == with_tools["details"] | {"protocol": "structured"}
    assert sum("tools" in body for body in server.requests) == 1
    roles = [message["role"] for message in server.take()[-1]["messages"]]
    assert roles == ["system", *["user", "assistant"] * 5, "user"]
    assert explain()[1] == output and not server.requests


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ({"round": lambda body: completion(None, refusal="No.")}, "refused"),
        ({"rate": lambda body: completion('{"importances": [', "length")}, "cut-off"),
        ({"rate": lambda body: "They all matter."}, "unparsable"),
        ({"revise": lambda body: (400, {"error": {"code": "context_length_exceeded"}})}, "too-long"),
    ],
)
def test_a_text_that_the_model_does_not_explain_gets_a_status_and_a_reason(server, explain, steps, status):
    server.answer = scripted(**steps)
    result, output = explain()
    assert (output["status"], result.complete, "attributions" in output) == (status, True, False) and output["reason"]


def test_a_broken_run_resumes_at_its_step_and_a_replay_loads_no_model(server, explain, monkeypatch):
    server.answer = scripted(revise=lambda body: (400, {"error": {"message": "not today"}}))
    result, output = explain()
    assert (result.complete, output["status"]) == (False, "failed")
    server.answer = occluder
    server.take()
    result, output = explain()
    assert result.complete and [step_of(body) for body in server.take()] == ["revise", "rate", "rate"]
    monkeypatch.setattr("harness.models.encoder.inference.Encoder", None)
    again, replayed = explain()
    assert (replayed, server.requests, again.usage.requests, again.usage.cached) == (output, [], 7, 7)


def billed(body):
    """Charges for a token for every three characters, which is about right for numbers."""
    reply = occluder(body)
    reply = completion(reply) if isinstance(reply, str) else reply
    return reply | {"usage": {"prompt_tokens": len(json.dumps(body)) // 3, "completion_tokens": 40}}


def test_a_dry_run_prices_every_step_and_the_budget_stops_a_run_that_then_resumes(server, card, monkeypatch):
    monkeypatch.setenv("MOCK_PRICE", "10,10")
    server.answer, path = billed, card(rows=[row | {"text": row["text"].replace(".", "")} for row in documents(4)])
    with monkeypatch.context() as patch:
        patch.setattr("harness.models.encoder.inference.Encoder", None)
        expected = estimate(path)
    assert not server.requests

    first = harness.run(path, budget=expected.cost / 2, quiet=True)
    assert not first.complete and 0 < first.spent <= expected.cost / 2
    left, sent = estimate(path), len(server.requests)
    second = harness.run(path, quiet=True)
    assert second.complete and max(Counter(map(json.dumps, server.requests)).values()) == 1
    assert (expected.requests, left.requests) == (
        approx(len(server.requests), abs=3),
        approx(len(server.requests) - sent, abs=3),
    )
    assert expected.cost == approx(first.spent + second.spent, rel=0.3)
    assert estimate(path).requests == 0


def test_one_importance_for_every_token_is_pointed_out(server, explain):
    assert not any("equally important" in warning for warning in explain()[0].warnings)
    server.answer = scripted(rate=lambda body: rated((at, 0.9) for at in asked_for(body)))
    assert any("in 1 text all tokens are equally" in warning for warning in explain(model="mock/dull")[0].warnings)


@pytest.mark.models
def test_a_local_model_is_held_to_the_protocol(card):
    settings = {"model": "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "rounds": 0, "variant": "index"}
    result = harness.run(card(rows=[ONE[0] | {"text": "pain dose"}], **settings), quiet=True).systems["llm"]
    assert (result.status["ok"], result.details["protocols"], result.details["model_calls"]) == (
        1,
        {"structured": 1},
        3,
    )


def test_repeats_are_separate_conversations(project, server, explain):
    explain(repeats=2)
    assert len(server.requests) == 14 and [o["repeat"] for o in project.outputs("llm")] == [0, 1, 0, 1]
    assert {size_of(body) for body in server.requests} == {6}


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ({"masks_per_round": [4, 2]}, {}, "the fewest and then the most"),
        ({"too_long": "cut"}, {}, "Lower that one's max_tokens"),
        ({"examples": 2}, {}, "no right answers"),
        ({}, {"batch": True}, "Run without it"),
    ],
)
def test_mistakes_are_found_before_any_request(server, card, settings, options, words):
    with pytest.raises(InputError, match=words):
        harness.run(card(**settings), quiet=True, **options)
    assert not server.requests


def test_the_model_option_sets_its_model(server, card):
    harness.run(card(model=None), model="mock/other", quiet=True)
    assert {body["model"] for body in server.requests} == {"other"} and "0 to 5" in prompt_of(server.requests[0])
