import json
import re

import pytest
from pytest import approx

import harness
from harness.core.errors import InputError
from harness.scoring.folder import RunFolder
from tests.support.questions import QUESTIONS, asking, right_reply, trials
from tests.support.server import completion, prompt_of

LLM = {"kind": "llm", "model": "mock/a"}
EVERY_METRIC = ["accuracy", "weighted-kappa", "macro-f1", "micro-f1", "set-f1", "overlap-f1", "all-right", "rouge1"]


def replying(rows, change=lambda row: {}):
    def answer(body):
        row = rows[int(re.findall(r"Study (\d+)", prompt_of(body))[-1])]
        return json.dumps(right_reply(row) | change(row))

    return answer


def values(result, system):
    return {name: estimate.value for name, estimate in result.systems[system].metrics.items()}


def test_one_request_answers_every_kind_of_question(project, server):
    server.answer = replying(rows := trials(12))
    result = project.run({"llm": LLM}, asking(project, rows), EVERY_METRIC)
    requests, found = server.take(), values(result, "llm")
    assert len(requests) == 12 and list(found.values()) == approx([1] * len(found))
    assert {name for name in found if name.startswith(("set-f1/", "weighted-kappa/"))} == {
        "set-f1/topics", "set-f1/drugs", "set-f1/arms", "weighted-kappa/sequence", "weighted-kappa/blinded",
        "weighted-kappa/topics",
    }  # fmt: skip
    assert list(requests[0]["response_format"]["json_schema"]["schema"]["properties"]) == list(QUESTIONS)
    assert '"sequence": How was it made? Give one of ["low", "unclear", "high"].' in prompt_of(requests[0])
    assert result.systems["llm"].usage.off_schema == 0
    assert project.outputs("llm")[0]["answers"]["arms"]["value"][0] == {"arm": "placebo", "events": "7"}
    stored = RunFolder.open(project.out).scored("llm")
    assert stored.estimate("macro-f1") == result.systems["llm"].metrics["macro-f1"]


def test_an_unreadable_answer_and_a_blank_gold_each_cost_only_their_question(project, server):
    rows = trials(12)
    server.answer = replying(trials(12), lambda row: {"size": "many"} if row["id"] in ("d0", "d1", "d2") else {})
    rows[0]["n"], rows[5]["n"], rows[6]["rob"] = "NaN", "Not applicable", ""
    result = project.run(
        {"llm": LLM}, asking(project, rows, "sequence", "size"), ["accuracy", "pooled-accuracy", "all-right"]
    )
    assert values(result, "llm") == approx(
        {
            "accuracy": 0.9,
            "accuracy/sequence": 1,
            "accuracy/size": 8 / 10,
            "pooled-accuracy": 19 / 21,
            "all-right": 10 / 12,
        }
    )
    assert any(
        "to size, 3 of 12" in warning and "'many' is not a number" in warning
        for warning in result.systems["llm"].warnings
    )
    assert any("sequence (1 item), size (2 items)" in warning for warning in result.warnings)


def test_a_question_is_scored_as_the_same_label_would_be(project):
    rows, metrics = trials(30), ["mcc", "accuracy", "weighted-kappa"]
    for row in rows[:9]:
        row["rob"] = "high"
    dataset, systems = asking(project, rows, "sequence", "blinded"), {"tfidf": {"kind": "baseline"}}
    several = project.run(systems, dataset, [*metrics, "auroc", "f1/sequence/high"]).systems["tfidf"]
    as_label = {"questions": None, "label": "rob", "classes": QUESTIONS["sequence"]["classes"], "ordered": True}
    alone = project.run(systems, dataset | as_label, [*metrics, "auroc", "f1/high"]).systems["tfidf"]
    assert [several.metrics[f"{name}/sequence"] for name in metrics] == [alone.metrics[name] for name in metrics]
    assert several.metrics["f1/sequence/high"] == alone.metrics["f1/high"]
    assert several.metrics["auroc/sequence"].value == approx(alone.metrics["auroc"].value)
    assert several.confusions["sequence"] == alone.confusion
    assert several.metrics["mcc"].value == approx(
        (alone.metrics["mcc"].value + several.metrics["mcc/blinded"].value) / 2
    )


def test_baselines_and_the_commonest_answer(project):
    systems = {"tfidf": {"kind": "baseline"}, "majority": {"kind": "baseline", "method": "majority"}}
    dataset = asking(project, trials(30))
    result = project.run(systems, dataset, ["accuracy", "macro-f1"])
    learned, constant = values(result, "tfidf"), values(result, "majority")
    assert [learned[f"accuracy/{name}"] for name in ("sequence", "blinded", "topics", "setting")] == [1] * 4
    assert constant["accuracy/sequence"] == result.commonest.metrics["accuracy/sequence"].value == approx(1 / 3)
    assert list(result.commonest.answers) == ["sequence", "blinded", "topics"]
    assert "Primary care" not in (project.out / "result.json").read_text()
    assert "Not shown to be better than always giving the commonest answer: majority." in result.warnings
    assert "commonest answer" in str(result) and "accuracy/arms" in str(result)
    assert values(project.run(systems, dataset, ["accuracy", "macro-f1"]), "tfidf") == learned  # From the cache.
    comparison = harness.compare(project.out / "tfidf", project.out / "majority")
    assert comparison.metrics["accuracy/sequence"].difference == approx(2 / 3)
    assert comparison.metrics["accuracy"].low == result.pairs[0].low > 0


def test_folds_and_sweeps(project):
    dataset = asking(project, trials(45), "sequence", "topics") | {"splits": {"test": "test.csv"}, "folds": {"k": 3}}
    system = {"kind": "baseline", "sweep": {"over": {"c": [1e-9, 10]}}}
    result = project.run({"tfidf": system}, dataset, ["micro-f1", "auroc"])
    assert values(result, "tfidf")["auroc/sequence"] == values(result, "tfidf")["micro-f1/sequence"] == 1


def test_imported_columns_replies_and_their_vote(project):
    rows = trials(9)
    dataset = asking(project, rows, "sequence", "drugs", "size")
    project.csv("a.csv", [{"id": r["id"], "sequence": f"{r['rob']} risk", "drugs": "x", "count": r["n"]} for r in rows])
    project.csv("b.csv", [{"id": r["id"], "raw": json.dumps(right_reply(r) | {"size": 5})} for r in rows])
    as_lines = "```yaml\nsequence: nonsense\ndrugs: {drug_list}\nsize: {n} # in all\n```".format_map
    project.csv(
        "c.csv", [{"id": r["id"], "raw": as_lines(r).replace("nonsense", "low", r["id"] == "d0")} for r in rows]
    )
    renames = {f"{name} risk": name for name in ("low", "unclear", "high")}
    systems = {name: {"kind": "imported", "source": f"{name}.csv", "join": "id", "reply": "raw"} for name in "bc"}
    systems["a"] = {"kind": "imported", "source": "a.csv", "join": "id", "columns": {"size": "count"}}
    with pytest.raises(InputError, match=r"a.csv:2.*9 answers in 'sequence' cannot be read: 'low risk' is not a class"):
        project.run(systems, dataset, ["accuracy"])
    systems["a"]["labels"], systems["vote"] = renames, {"kind": "ensemble", "of": ["a", "b", "c"]}
    result = project.run(systems, dataset, ["accuracy"])
    scores = {name: values(result, name)["accuracy"] for name in systems}
    assert scores == approx({"a": 2 / 3, "b": 2 / 3, "c": (1 / 9 + 2) / 3, "vote": 1})


def test_rationales_examples_and_a_vote_over_repeats(project, server):
    rows, turns = trials(3), iter(range(100))

    def answer(body):
        label = "low" if body["seed"] else "high"
        return json.dumps(
            {"sequence": {"rationale": f"Reason {next(turns)}.", "label": label}, "size": {"label": None}}
        )

    server.answer = answer
    system = LLM | {"rationale": True, "examples": 1, "repeats": 3, "seed": 0, "combine": "vote"}
    project.run({"llm": system}, asking(project, rows, "sequence", "size"), ["accuracy"])
    answers = project.outputs("llm")[0]["answers"]
    assert (answers["sequence"]["value"], answers["size"]["value"]) == ("low", "")
    assert answers["sequence"]["scores"]["low"] == approx(2 / 3) and answers["sequence"]["rationale"].startswith(
        "Reason"
    )
    assert re.search(r'Correct label: \{"sequence": "\w+", "size": 100[01]\}', prompt_of(server.take()[0]))


def test_log_probabilities_score_each_question(project, server):
    tokens = [('{"blinded": ', 0, {}), ("true", -0.2231, {"false": -1.6094}), (', "size": 5}', 0, {})]
    server.answer = lambda body: completion('{"blinded": true, "size": 5}', logprobs=tokens)
    project.run({"llm": LLM}, asking(project, trials(4), "blinded", "size"), ["accuracy"])
    assert project.outputs("llm")[0]["answers"]["blinded"]["score"] == approx(0.8, abs=1e-3)


@pytest.mark.parametrize("gold", [["B", "C"], ["A", "O"]], ids=["letters", "texts"])
def test_options_that_differ_by_item(project, server, gold):
    options = [["B", "A"], ["AB", "A", "O"]]  # Blood groups, which look like the options' letters.
    rows = [
        row | {"choices": json.dumps(own), "right": one} for row, own, one in zip(trials(2), options, gold, strict=True)
    ]
    dataset = asking(project, rows, group={"label": "right", "options": "choices"}) | {"splits": {"test": "test.csv"}}
    server.answer = lambda body: '{"group": "B"}' if "Study 0" in prompt_of(body) else '{"group": "O"}'
    assert values(project.run({"llm": LLM}, dataset, ["accuracy"]), "llm")["accuracy"] == 1
    first = next(body for body in server.take() if "Study 0" in prompt_of(body))
    assert "- A: B\n- B: A\n" in prompt_of(first)
    assert first["response_format"]["json_schema"]["schema"]["properties"]["group"]["enum"] == ["A", "B"]


def test_agreement_with_two_reviewers(project, server):
    from sklearn.metrics import cohen_kappa_score as kappa

    rows = [row | {"second": "yes" if at % 9 == 0 else row["blind"]} for at, row in enumerate(trials(80))]
    rows[0]["second"] = ""
    server.answer = replying(rows, lambda row: {"blinded": True} if int(row["id"][1:]) % 3 else {})
    dataset = asking(project, rows, blinded=QUESTIONS["blinded"] | {"reviewers": ["blind", "second"]})
    result = project.run({"llm": LLM}, dataset, ["accuracy"])
    first, second = ([row[column] for row in rows[1:]] for column in ("blind", "second"))
    model = ["yes" if at % 3 else row["blind"] for at, row in enumerate(rows)][1:]
    found = result.systems["llm"].agreement["kappa/blinded"]
    assert (found.a, found.b) == approx(((kappa(first, model) + kappa(second, model)) / 2, kappa(first, second)))
    assert found.high < 0 and "agrees less" in str(result)


@pytest.mark.parametrize(
    ("cells", "question", "message"),
    [
        ({"rob": "lwo"}, QUESTIONS["sequence"], r"test.csv:3: in 'rob', .*'lwo' is not a class. Did you mean 'low'"),
        ({}, {"label": "robb"}, r"no column 'robb'.*'rob'"),
        ({}, {"classes": ["a", "b"]}, r"has no column 'q'"),
        ({"n": "12 patients"}, QUESTIONS["size"], r"test.csv:3: .*'12 patients' is not a number"),
        ({}, {"label": "drug_list", "entities": True}, r"may be one answer or several.*`separator`"),
        ({"arm_rows": "[1]"}, QUESTIONS["arms"], r"test.csv:3: .*'1' is not a row"),
        ({"rob": "-1"}, {"label": "rob"}, r"'-1' usually marks an item that nobody has labelled"),
        ({}, {"label": "rob", "ordered": True}, r"`ordered` needs the order"),
        ({}, {"label": "n", "number": True, "multiple": True}, r"Keep one of number and multiple"),
        ({}, {"label": "text", "text": True}, r"'text' is the label, so systems cannot read it"),
    ],
)
def test_bad_gold_is_named_with_its_place(project, cells, question, message):
    rows = trials(4)
    rows[1] |= cells
    with pytest.raises(InputError, match=message):
        project.run({"b": {"kind": "baseline"}}, asking(project, rows, q=question), ["accuracy"])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("weighted-kappa", r"does not apply to q \(class\).*`ordered: true`"),
        ("accuracy/qq", r"'qq' is no question"),
        ("set-f1", r"does not apply to q"),
        ("all-right/q", r"has no parts"),
    ],
)
def test_a_metric_that_fits_no_question_is_refused(project, metric, message):
    with pytest.raises(InputError, match=message):
        project.run({"b": {"kind": "baseline"}}, asking(project, trials(4), q={"label": "rob"}), [metric])


def test_classes_in_no_order_have_no_weighted_kappa(project):
    dataset = asking(project, trials(4)) | {"questions": None, "label": "rob"}
    with pytest.raises(InputError, match="needs ordered classes"):
        project.run({"b": {"kind": "baseline"}}, dataset, ["weighted-kappa"])
