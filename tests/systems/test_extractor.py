import json
from types import SimpleNamespace

import pytest
from pytest import approx

import harness
from harness.core.errors import InputError, UnreadableError
from harness.core.items import Item, Output
from harness.core.labels import Task
from harness.core.questions import FreeText
from harness.stats.exact import holm
from harness.systems.llm.extractor import Extractor
from harness.systems.llm.replies import read_fields
from tests.support.extraction import DATASET, EXTRACTOR, REFERENCE, right_answer, trials
from tests.support.server import completion, prompt_of

IMPORTED = {"kind": "imported-fields", "source": "theirs.csv", "join": "id"}


@pytest.fixture
def run(project, server):
    project.csv("train.csv", trials(6, 300))
    project.csv("test.csv", trials(6))
    server.answer = lambda body: json.dumps(right_answer(body))

    def run(systems, metrics=("rouge1",), **dataset):
        splits = {"splits": {"train": "train.csv", "test": "test.csv"}}
        return project.run(systems, DATASET | splits | dataset, metrics).systems

    return run


def values(system, *names):
    return [system.metrics[name].value for name in names]


def fields_in(reply):
    output = Output("1")
    read_fields(reply, ["sample size", "drug"], output)
    return [*output.fields.values(), *output.flags]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('Here:\n```json\n{"Sample_Size": 1.50, "DRUG": " aspirin ", "other": 1}\n```', ["1.50", "aspirin"]),
        ('<think>{"drug": "x"}</think>{"sample size": null, "drug": "Not reported."}', ["", ""]),
        (
            '{"sample size": {"a": 55, "b": [57]}, "drug": ["aspirin", null, "placebo"]}',
            ["a: 55; b: 57", "aspirin; placebo"],
        ),
        ('{"sample size": NaN, "drug": []}', ["", ""]),
        ('{"sample size": false, "drug": "阿司匹林\\ud800"}', ["false", "阿司匹林?"]),
        ('{"drug": "none"}', ["", "none", "missing-field"]),
        ("{}", ["", "", "missing-field"]),
    ],
)
def test_any_json_value_becomes_text(reply, expected):
    assert fields_in(reply) == expected


@pytest.mark.parametrize(
    "reply", ["", "aspirin", '{"label": true}', '{"drug": "a"', '{"drug": "a"} or {"drug": "b"}', "<think>{}"]
)
def test_a_reply_without_one_answer_is_unreadable(reply):
    with pytest.raises(UnreadableError):
        fields_in(reply)


def test_fields_are_scored_overall_and_one_by_one(run, server, project):
    server.answer = lambda body: json.dumps(right_answer(body) | {"drug": "aspirin 75 mg"})
    system = run({"a": EXTRACTOR}, ["rouge1", "hallucination-rate"])["a"]
    assert values(system, "rouge1", "rouge1/sample size", "rouge1/drug") == approx([8 / 12, 1, 2 / 6])
    assert values(system, "hallucination-rate", "presence-sensitivity") == approx([1, 8 / 10])
    assert project.outputs("a")[0]["fields"] == {"sample size": "100", "drug": "aspirin 75 mg"}


def test_an_extractor_that_says_nothing_does_not_look_good(run, server):
    server.answer = lambda body: '{"sample size": "", "drug": ""}'
    names = ["rouge1", "exact-match", "rouge1@0.5", "changed-facts"]
    system = run({"mute": EXTRACTOR}, [*names, "presence-specificity"])["mute"]
    assert values(system, *names, "presence-specificity", "presence-sensitivity") == [0, 0, 0, None, 1, 0]


def test_bad_replies_count_as_wrong_and_never_fail_the_batch(run, server):
    bad = {"100": "I cannot say.", "101": completion("{", "length"), "102": completion(None, refusal="No.")}
    server.answer = lambda body: bad.get(right_answer(body)["sample size"]) or json.dumps(right_answer(body))
    system = run({"a": EXTRACTOR})["a"]
    assert system.status == {"ok": 3, "unparsable": 1, "cut-off": 1, "refused": 1}
    assert values(system, "rouge1") == [approx(5 / 11)]


def test_gold_may_be_a_list_empty_or_in_any_script(run, server, project):
    golds = [["aspirin", "placebo"], [], None, "阿司匹林"]
    project.write(
        "gold.jsonl",
        "\n".join(json.dumps({"id": at, "text": f"<{at}>", "n": "", "drug": drug}) for at, drug in enumerate(golds)),
    )
    server.answer = lambda body: json.dumps(
        {"drug": next(g for at, g in enumerate(golds) if f"<{at}>" in prompt_of(body))}
    )
    system = run({"a": EXTRACTOR}, ["exact-match", "rouge1", "hallucination-rate"], splits={"test": "gold.jsonl"})["a"]
    assert values(system, "exact-match", "rouge1", "hallucination-rate", "rouge1/sample size") == [1, 1, 0, None]
    assert system.flags == {"missing-field": 4}


def test_the_three_switches_make_eight_prompts(run, server):
    matrix = {"persona": [False, True], "chain_of_thought": [False, True], "examples": [0, 2]}
    systems = run({"a": EXTRACTOR | {"matrix": matrix}})
    assert [system.metrics["rouge1"].value for system in systems.values()] == [1] * 8
    seen = set()
    for body in (body for body in server.requests if "Trial t0." in prompt_of(body)):
        first_key = next(iter(body["response_format"]["json_schema"]["schema"]["properties"]))
        assert (first_key == "reasoning") == ("step by step" in prompt_of(body))
        seen.add(("epidemiologist" in prompt_of(body), first_key, len(body["messages"])))
    assert len(seen) == 8


def test_examples_are_training_items_with_their_gold_and_never_a_test_item(run, server, project):
    project.csv("train.csv", [*trials(2, 301), trials(1)[0] | {"id": "copy"}])
    run({"a": EXTRACTOR | {"examples": 2}})
    shown = [json.loads(m["content"]) for m in server.requests[0]["messages"] if m["role"] == "assistant"]
    assert sorted(shown, key=str) == [
        {"sample size": "401", "drug": "oral metformin"},
        {"sample size": "402", "drug": ""},
    ]
    with pytest.raises(InputError, match=r"\.examples: .*\b2 items"):
        run({"a": EXTRACTOR | {"examples": 3}})


def test_the_card_describes_a_field_in_place_of_the_bundled_words(run, server, project):
    run({"a": EXTRACTOR})
    assert "- sample size: the total number of participants\n- drug\n" in prompt_of(server.requests[-1])
    card = project.card(
        {"a": EXTRACTOR},
        DATASET | {"splits": {"test": "test.csv"}},
        metrics=["rouge1"],
        definitions={"sample size": "how many"},
    )
    harness.run(card, out=project.out, quiet=True)
    assert "- sample size: how many\n" in prompt_of(server.requests[-1])


def test_a_field_named_reasoning_is_not_the_chain_of_thought(run, server):
    server.answer = lambda body: json.dumps({"own reasoning": "Hm.", "reasoning": right_answer(body)["drug"]})
    assert values(run({"a": EXTRACTOR | {"chain_of_thought": True}}, extract={"reasoning": "drug"})["a"], "rouge1") == [
        1
    ]
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["own reasoning", "reasoning"]


@pytest.mark.parametrize(
    ("prompt", "settings", "dataset", "message"),
    [
        ("{{ text }}", {"persona": True}, {}, "own.md never reads this"),
        ("{{ text }} {{ fields.drug }}", {}, {}, "cannot read the column 'drug'"),
        ("{{ text }} {{ examples }}", {}, {}, "`kind: extractor` has no 'examples'"),
        ("{{ text }}", {"input": "drug"}, {}, "'drug' is the label"),
        ("{{ text }}", {}, {"extract": {"the drug": "drug", "the_drug": "n"}}, "the_drug"),
        ("{{ text }}", {"examples": 1}, {"splits": {"test": "test.csv"}}, "has only a test split"),
    ],
)
def test_a_mistake_in_the_card_stops_the_run_before_any_request(
    run, server, project, prompt, settings, dataset, message
):
    project.write("own.md", prompt)
    with pytest.raises(InputError, match=message):
        run({"a": EXTRACTOR | {"prompt": "own.md"} | settings}, **dataset)
    assert server.requests == []


def test_the_reference_proportion_correct(run, server, project):
    example = REFERENCE["p_correct"]
    project.csv("test.csv", trials(3))

    def answer(body):
        if "score" not in body["response_format"]["json_schema"]["schema"]["properties"]:
            return json.dumps(
                {"n": f"rate {example['scores'][int(right_answer(body)['sample size']) - 100][body['seed']]} so"}
            )
        return json.dumps({"score": float(prompt_of(body).split("rate ")[-1].split(" so")[0])})

    server.answer, name = answer, f"judge@{example['threshold']}"
    dataset = DATASET | {"splits": {"test": "test.csv"}, "extract": {"n": "n"}}
    card = project.card(
        {"a": EXTRACTOR | {"repeats": 5, "seed": 0}},
        dataset,
        metrics=[name],
        measures={"judge": {"model": "mock/judge"}},
    )
    assert values(harness.run(card, quiet=True).systems["a"], name) == [approx(example["value"], abs=1e-6)]


def test_the_reference_paired_test_and_its_correction(run, server, project):
    example = REFERENCE["paired_t"]
    project.csv("test.csv", trials(8))

    def answer(body):
        size = right_answer(body)["sample size"]
        return json.dumps({"n": size if body["seed"] < round(5 * example[body["model"]][int(size) - 100]) else "0"})

    server.answer = answer
    five = EXTRACTOR | {"repeats": 5, "seed": 0}
    run({name: five | {"model": f"mock/{name}"} for name in "ab"}, ["rouge1@0.8"], extract={"n": "n"})
    found = harness.compare(project.out / "a", project.out / "b").metrics["rouge1@0.8"]
    expected = [example["difference"], example["p"], *example["interval_95"]]
    assert [found.difference, found.p, found.low, found.high] == approx(expected, abs=1e-6)
    assert list(holm(REFERENCE["holm"]["p"])) == approx(REFERENCE["holm"]["adjusted"])


def test_the_bundled_design_is_two_models_by_eight_prompts_by_five_repeats(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    done = cli("run", "seven-fields", "--dry-run", "--set", "metrics=[rouge1]")
    assert (done.code, server.requests) == (0, [])
    assert f"{2 * 8 * 5 * 12} new requests, at about USD" in done.out


def test_the_trivial_extractors(run, project):
    drugs = ["oral aspirin", "aspirin", "aspirin tablets", "placebo", ""]
    project.csv(
        "train.csv",
        [row | {"n": "9" * (not drug), "drug": drug} for row, drug in zip(trials(5, 300), drugs, strict=True)],
    )
    run({"typical": {"kind": "trivial-extractor"}, "first": {"kind": "trivial-extractor", "answer": "first-sentence"}})
    assert project.outputs("typical")[0]["fields"] == {"sample size": "", "drug": "aspirin"}
    assert project.outputs("first")[0]["fields"] == {"sample size": "Trial t0.", "drug": "Trial t0."}


def test_a_draft_of_the_fields_is_never_read():
    assert fields_in('[THINK]{"drug": "aspirin"}[/THINK]{"sample size": "9"}') == ["9", "", "missing-field"]
    with pytest.raises(UnreadableError, match="may be a draft"):
        fields_in('<muse>{"drug": "aspirin"}</muse>{"sample size": "9"}')


def test_imported_fields_are_joined_by_id_from_columns_or_replies(run, project):
    rows = [row | {"said": json.dumps({"drug": row["drug"]}) if row["id"] != "t0" else "?"} for row in trials(6)]
    project.csv("theirs.csv", [row | {"sample size": row["n"], "their drug": row["drug"]} for row in rows[::-1]])
    by_column = IMPORTED | {"columns": {"drug": "their drug"}}
    systems = run({"columns": by_column, "replies": IMPORTED | {"reply": "said"}})
    assert values(systems["columns"], "rouge1") == [1]
    assert (systems["replies"].status, values(systems["replies"], "rouge1/drug")) == (
        {"ok": 5, "unparsable": 1},
        [0.75],
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"drug": "text"}}, "has no column 'sample size'"),
        ({"columns": {"sample size": "text"}}, "'drug' has the name and every value of the dataset's gold column"),
        ({"columns": {"drugs": "drug"}}, "Did you mean 'drug'"),
        ({"label": "drug"}, "is for imported labels"),
        ({"reply": "text"}, "no reply is a JSON object"),
        ({"reply": "text", "join": "row", "check": {"id": "id"}}, "do not line up"),
    ],
)
def test_an_import_that_cannot_be_right_is_refused(run, project, settings, message):
    project.csv("theirs.csv", trials(6)[::-1])
    with pytest.raises(InputError, match=message):
        run({"theirs": IMPORTED | settings})


@pytest.mark.parametrize(("model", "types"), [("hf/owner/name", ["string", "number"]), ("mock/small", "string")])
def test_only_a_local_model_may_write_a_bare_number(model, types):
    context = SimpleNamespace(task=Task((FreeText(name="n"),)), question=None, definitions={}, run_state={})
    request = Extractor(model=model).request_builder([], context)(Item("1", "Text.", {}), None, 0, None)
    assert request.schema["properties"]["n"]["type"] == types
