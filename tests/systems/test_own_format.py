"""A prompt and a reply format that are not ours."""

import json

import pytest

import harness
from harness import InputError
from harness.core.errors import UnreadableError
from harness.core.items import Output
from harness.models.chat.messages import Reply, completion
from harness.systems.llm import own_format
from harness.systems.llm.own_format import OwnForm, OwnFormat
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import prompt_of

LABELS = {"INCLUDE": "true", "EXCLUDE": "false"}
DECISION = {"pattern": r"DECISION: (\w+)", "labels": LABELS}
TEXT = documents(1)[0]["text"]


def deciding(body):
    return f"It is plain.\nDECISION: {'INCLUDE' if 'randomly assigned' in prompt_of(body) else 'EXCLUDE'}"


def run(project, prompt="Decide.\n{text}\n", dataset=None, **settings):
    project.write("own.txt", prompt)
    return project.run({"own": LLM | {"prompt": "own.txt", "reply": DECISION} | settings}, dataset).systems["own"]


def first_request(server):
    return next(body for body in server.take() if TEXT in prompt_of(body))


@pytest.mark.parametrize(
    ("settings", "reply", "expected"),
    [
        (DECISION, "So.\nDECISION: INCLUDE\n", ("true", None)),
        (DECISION, "DECISION: EXCLUDE. Again, DECISION: EXCLUDE", ("false", None)),
        (DECISION, "Decision: INCLUDE", "does not match"),
        (DECISION, "DECISION: include", "not in reply.labels"),
        (DECISION, "DECISION: yes", "not in reply.labels"),
        (DECISION, '{"label": true}', "does not match"),
        (DECISION, "DECISION: INCLUDE? No. DECISION: EXCLUDE", "more than one answer"),
        (DECISION | {"match": "first"}, "DECISION: INCLUDE? No. DECISION: EXCLUDE", ("true", None)),
        (DECISION | {"match": "last"}, "DECISION: INCLUDE? No. DECISION: EXCLUDE", ("false", None)),
        (DECISION | {"pattern": r"(?i)DECISION: (\w+)"}, "decision: Exclude", ("false", None)),
        ({"pattern": "<answer>(.*)</answer>"}, "<answer> RCT </answer>", ("true", None)),
        ({"pattern": "(rct)|(other)"}, "It is other.", ("false", None)),
        ({"pattern": ".*"}, "yes", ("true", None)),
        ({"pattern": r"(?P<score>[\d.]+) (so|thus) (?P<label>\w+)"}, "0.2 so no", ("false", 0.2)),
        ({"pattern": r"(?P<score>[\d.]+) (\w+)"}, "80 yes", "not a probability"),
        ({"path": "result.include", "score": "$.p"}, '{"result": {"include": true}, "p": 0.9}', ("true", 0.9)),
        ({"path": "$[-1]['a.b']", "labels": {"2": "rct"}}, '[0, {"a.b": 2}]', ("true", None)),
        ({"path": "a"}, '```json\n{"a": true}\n```', "not valid JSON"),
        ({"path": "a", "pattern": r"(?s)\{.*\}"}, '```json\n{"a": false}\n```', ("false", None)),
        ({"path": "a"}, '{"A": true}', "nothing at a"),
        ({"path": "a[0]"}, '{"a": "yes"}', "nothing at"),
        ({"path": "a"}, '{"a": [true]}', "more than one value"),
        ({"path": "a", "score": "p"}, '{"a": true, "p": NaN}', "not a probability"),
        ({"path": "a"}, "[" * 100_000, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_is_read_as_their_program_reads_it(project, settings, reply, expected):
    task = harness.load(project.card({"a": LLM})).data().task
    form, output = OwnForm(OwnFormat.model_validate(settings), task), Output("1")
    if isinstance(expected, str):
        with pytest.raises(UnreadableError, match=expected):
            form.read(Reply("", completion(reply, "stop")), None, output)
    else:
        form.read(Reply("", completion(reply, "stop")), None, output)
        assert (output.label, output.score) == expected


def test_nothing_of_ours_is_sent_and_a_new_pattern_costs_nothing(project, server):
    server.answer = deciding
    assert run(project).metrics["mcc"].value == 1
    message = {"role": "user", "content": f"Decide.\n{TEXT}\n"}
    assert first_request(server) == {"model": LLM["model"].partition("/")[2], "messages": [message], "temperature": 0}
    assert run(project, reply={"pattern": "VERDICT: (.*)"}).status == {"ok": 0, "unparsable": 10}
    assert server.take() == []


@pytest.mark.parametrize(
    ("prompt", "messages"),
    [
        ('  Say {{"a": {{"b": 1}}}}: {text} ', [f'  Say {{"a": {{"b": 1}}}}: {TEXT} ']),
        ('Say {"a": {"b": 1}} {# x #}: {text}\n\n', [f'Say {{"a": {{"b": 1}}}} {{# x #}}: {TEXT}\n\n']),
        ("[system]\nOn {id}.\n\n[user]\n{text}", ["On d0.\n", TEXT]),
        ("[system]\n Be {brief}.\n[user]\n{{ text }}\n", [" Be {brief}.", f"{TEXT}\n"]),
    ],
)
def test_the_prompt_goes_exactly_as_written(project, server, prompt, messages):
    run(project, prompt, {"fields": ["id"]})
    assert [message["content"] for message in first_request(server)["messages"]] == messages


def test_a_document_cannot_fill_a_field(project, server):
    project.csv("test.csv", [row | {"text": row["text"] + " {id} {{"} for row in documents(4)])
    run(project, "{text}|{id}", {"fields": ["id"]})
    assert prompt_of(first_request(server)) == TEXT + " {id} {{|d0"


@pytest.mark.parametrize("closed", [True, False])
def test_their_schema_is_sent_and_an_edit_to_it_is_a_change(project, server, closed):
    server.answer = lambda body: json.dumps({"rct": "randomly assigned" in prompt_of(body)})
    hashes = set()
    for about in ("A trial?", "An RCT?"):
        schema = {"type": "object", "properties": {"rct": {"type": "boolean", "description": about}}}
        schema |= {"required": ["rct"], "additionalProperties": False} if closed else {}
        project.write("schema.json", json.dumps(schema))
        result = run(project, reply={"path": "rct", "schema": "schema.json"})
        sent = first_request(server)["response_format"]["json_schema"]
        assert (sent["schema"], sent["strict"], result.metrics["mcc"].value) == (schema, closed, 1)
        hashes.add(result.hash)
    assert len(hashes) == 2


def test_a_response_format_goes_as_it_is_and_is_not_dropped_when_the_server_refuses_it(project, server):
    def refusing(body):
        return (400, {"error": {"message": "Invalid response_format"}}) if "response_format" in body else '{"a": true}'

    server.answer = refusing
    project.write("format.json", '{"type": "json_object"}')
    assert not run(project, reply={"path": "a", "schema": "format.json"}).complete
    assert {json.dumps(body["response_format"]) for body in server.requests} == {'{"type": "json_object"}'}


def test_sampling_settings_are_sent_and_are_in_the_cache_key(project, server):
    settings = {"top_p": 0.9, "top_k": 40, "stop": ["END"], "logit_bias": {"15": -100}, "presence_penalty": 0}
    run(project, **settings)
    assert first_request(server).items() >= settings.items()
    run(project, **settings)
    assert server.take() == []
    run(project, **settings | {"top_p": 0.8})
    assert len(server.take()) == 10


def test_a_pattern_cannot_hang_the_run(project, server, monkeypatch):
    monkeypatch.setattr(own_format, "TIMEOUT", 0.05)
    server.answer = lambda body: "a" * 80 + "b"
    with pytest.raises(InputError, match=r"systems\.own\.reply\.pattern: it took over"):
        run(project, reply={"pattern": "(a|aa)+$"})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"reply": {}}, "give `pattern`, `path` or both"),
        ({"reply": {"pattern": "(a"}}, "not a regular expression"),
        ({"reply": {"pattern": "((a{999}){999}){999}"}}, "repeats too much"),
        ({"reply": {"pattern": "(?x)a{9 9#\n9 999 999}"}}, "repeats too much"),
        ({"reply": {"pattern": "(" * 40 + "a" + ")+" * 40}}, "repeats too much"),
        ({"reply": {"path": "a[*].b"}}, "write keys and positions"),
        ({"reply": {"path": "a", "schema": "test.csv"}}, "not valid JSON"),
        ({"reply": {"path": "a", "labels": {"A": "rtc"}}}, "reply.labels.A: 'rtc' is not a label"),
        ({"prompt": "classify.md"}, "our reply format"),
        ({"prompt": None}, "Give `prompt`"),
        ({"rationale": True}, "own.rationale"),
        ({"examples": 2}, "own.examples"),
        ({"model": "hf/a/b", "top_p": 0.5}, "top_p: a model in this process does not take this"),
    ],
)
def test_a_mistake_is_named_before_any_request(project, server, settings, words):
    project.write("own.txt", "{text}")
    with pytest.raises(InputError, match=words):
        project.run({"own": LLM | {"prompt": "own.txt", "reply": DECISION} | settings})
    assert server.requests == []


@pytest.mark.parametrize("field", ["design", "txet"])
def test_a_plain_prompt_cannot_read_the_label_or_a_column_that_is_not_there(project, field):
    with pytest.raises(InputError, match=rf"own.txt:2: a prompt cannot read the column '{field}'"):
        run(project, f"{{text}}\n{{{field}}}")
