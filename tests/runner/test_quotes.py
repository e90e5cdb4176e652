import json
import re
import zipfile
from math import log

import pytest
from pytest import approx

import harness
from harness.core.errors import InputError
from harness.models.chat.messages import Token
from harness.scoring.folder import RunFolder
from harness.systems.llm.logprobs import choice_probabilities
from tests.support.project import documents
from tests.support.questions import QUESTIONS, asking, trials
from tests.support.server import prompt_of

LLM = {"kind": "llm", "model": "mock/a", "quotes": True}
INVENTED = "Sealed envelopes were used."


def study(body):
    return int(re.findall(r"Study (\d+)", prompt_of(body))[-1])


def values(result, system):
    return {name: estimate.value for name, estimate in result.systems[system].metrics.items()}


def schema_of(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def one_label(body):
    """Three quotations in ten are invented, and one answer has none."""
    quote = {0: INVENTED, 1: INVENTED, 2: INVENTED, 3: ""}.get(study(body), f"STUDY  {study(body)}")
    return json.dumps({"quote": quote, "label": study(body) % 2 == 0})


@pytest.mark.parametrize("more", [{}, {"repeats": 3, "combine": "vote"}])
def test_one_label_cites_the_document(project, server, more):
    server.answer = one_label
    systems = {"llm": LLM | more, "plain": {"kind": "baseline"}}
    result = project.run(systems, metrics=["accuracy", "quotes-found"])
    request = server.take()[0]
    assert list(schema_of(request)) == ["quote", "label"] and "word for word" in prompt_of(request)
    assert values(result, "llm") == approx({"accuracy": 1, "quotes-found": 6 / 9, "answers-quoted": 6 / 10})
    assert values(result, "plain")["quotes-found"] is None
    assert result.systems["llm"].flags == {"not-in-text": 3}
    cited = {output["item"]: output["citations"][""] for output in project.outputs("llm")}
    assert cited["d0"]["missing"] == [INVENTED] and cited["d5"]["spans"] == [["text", 0, 7]]
    assert RunFolder.open(project.out).scored("llm").estimate("quotes-found").value == approx(6 / 9)


def test_an_ensemble_keeps_quotations_of_a_column_that_only_its_member_read(project, server):
    server.answer = one_label
    project.csv("all.csv", [row | {"text": f"Title {row['id']}", "body": row["text"]} for row in documents(20)])
    systems = {"a": LLM | {"input": "body"}, "b": {"kind": "baseline", "input": "body"}}
    systems["both"] = {"kind": "ensemble", "of": ["a", "b"], "votes": 1}
    dataset = {"splits": None, "source": "all.csv", "folds": {"k": 2}}
    result = project.run(systems, dataset, ["accuracy", "quotes-found"])
    assert [values(result, name)["quotes-found"] for name in ("a", "both")] == approx([16 / 19] * 2)
    assert harness.compare(project.out / "a", project.out / "both")


def test_a_quoted_answer_keeps_its_probability():
    pieces = ['{"a": {"quote": "low', '", "label": "', "low", '"}, "b": {"quote": "", "label": "', "high", '"}}']
    tokens = [Token(text, 0.0, []) for text in pieces]
    tokens[2] = Token("low", log(0.7), [("high", log(0.3))])
    assert choice_probabilities(tokens, "a", ["low", "high"], "low", "label") == approx([0.7, 0.3])


def test_each_question_cites_the_document_and_an_invented_number_counts(project, server):
    rows = trials(4)
    for row in rows:
        row["text"] += " We enrolled one thousand, or 1,001."
    rows[3]["rob"] = ""

    def reply(body):
        at = study(body)
        sequence = {"quote": INVENTED if at == 3 else f"Study {at}", "start": 99, "label": "low"}
        return json.dumps(
            {"sequence": sequence, "size": {"quote": "We enrolled", "label": [987654, 1001, 1000, None][at]}}
        )

    server.answer = reply
    result = project.run(
        {"llm": LLM | {"rationale": True}}, asking(project, rows, "sequence", "size"), ["quotes-found"]
    )
    assert list(schema_of(server.take()[0])["size"]["properties"]) == ["quote", "rationale", "label"]
    found = values(result, "llm")
    assert [found[f"quotes-found{part}"] for part in ("", "/sequence", "/size")] == approx([7 / 9, 3 / 4, 4 / 5])
    outputs = project.outputs("llm")
    assert [output.get("flags") for output in outputs] == [["not-in-text"], None, None, ["not-in-text"]]
    assert outputs[0]["citations"]["size"]["missing"] == ["987654"]


def test_an_invented_number_is_flagged_without_quotes(project, server):
    project.csv("test.csv", [{"id": at, "text": f"Study {at} had twenty-four adults.", "n": "24"} for at in (1, 2)])
    server.answer = lambda body: json.dumps({"size": ["24 adults", "987654 adults"][study(body) - 1]})
    dataset = {"splits": {"test": "test.csv"}, "label": None, "positive": None, "extract": {"size": "n"}}
    project.run({"llm": {"kind": "extractor", "model": "mock/a"}}, dataset, ["rouge1"])
    assert [output.get("flags") for output in project.outputs("llm")] == [None, ["not-in-text"]]


def test_each_criterion_cites_the_document(project, server):
    project.write("c.yaml", "name: Ours\ncriteria: {random: It is randomised., large: It is large.}")
    rated = {"random": {"quote": "Study", "rating": "met"}, "large": {"quote": INVENTED, "rating": "unmet"}}
    server.answer = lambda body: json.dumps({"criteria": rated, "label": False})
    result = project.run({"llm": LLM | {"criteria": "c.yaml"}}, metrics=["accuracy", "quotes-found"])
    each = schema_of(server.take()[0])["criteria"]["properties"]["large"]["properties"]
    assert list(each) == ["quote", "justification", "rating"] and values(result, "llm")["quotes-found"] == 0.5


def test_imported_quotations_are_scored_against_marked_evidence(project):
    rows = trials(3)  # The first begins "Study 0. computer generated".
    for row, marked in zip(rows, ("[[9, 27]]", "somehow", ""), strict=True):
        row["marked"] = marked
    said = ['Quote: "computer" Comment: good.', "Study 1", "alternate"]
    project.csv(
        "theirs.csv", [{"id": row["id"], "sequence": "low", "why": why} for row, why in zip(rows, said, strict=True)]
    )
    dataset = asking(project, rows, sequence=QUESTIONS["sequence"] | {"evidence": "marked"})
    system = {"kind": "imported", "source": "theirs.csv", "join": "id", "quotes": {"sequence": "why"}}
    found = values(project.run({"a": system}, dataset, ["quotes-found", "quote-overlap", "quote-hits"]), "a")
    assert [found[name] for name in ("quotes-found", "quote-overlap", "quote-hits")] == approx([1, 8 / 26, 1 / 2])
    assert RunFolder.open(project.out).scored("a").estimate("quote-overlap").value == approx(8 / 26)
    for change, message in [({"quotes": {"sequense": "why"}}, "Did you mean"), ({"quotes": True}, "sequence_quote")]:
        with pytest.raises(InputError, match=message):
            project.run({"a": system | change}, dataset)
    with pytest.raises(InputError, match="'marked' is the label"):
        harness.load(project.card({"a": system}, dataset | {"fields": ["marked"]}))


@pytest.mark.parametrize("columns", [{"label": "said", "quotes": "quote"}, {"reply": "raw", "quotes": True}])
def test_an_imported_label_carries_a_quotation(project, columns):
    quotes = {f"d{at}": INVENTED if at < 2 else f"Study {at}" for at in range(10)}
    raw = {at: json.dumps({"quote": {"text": quote, "start": 5}, "label": "rct"}) for at, quote in quotes.items()}
    project.csv("theirs.csv", [{"id": at, "said": "rct", "quote": quotes[at], "raw": raw[at]} for at in quotes])
    system = {"kind": "imported", "source": "theirs.csv", "join": "id"} | columns
    assert values(project.run({"a": system}, metrics=["accuracy", "quotes-found"]), "a")["quotes-found"] == 0.8


@pytest.mark.parametrize(
    "said",
    [
        "Invalid schema for response_format 'reply': too many properties.",
        "The specified schema produces a constraint that has too many states for serving.",
        "Schemas contains too many parameters with union types.",
    ],
)
def test_a_schema_that_is_too_large_is_left_out(project, server, said):
    reply = json.dumps({"sequence": {"quote": "Study", "label": "low"}})
    server.answer = lambda body: (400, {"error": {"message": said}}) if "response_format" in body else reply
    result = project.run({"llm": LLM}, asking(project, trials(3), "sequence"), ["quotes-found"])
    assert result.systems["llm"].status == {"ok": 3} and values(result, "llm")["quotes-found"] == 1
    assert '"quote"' in prompt_of(server.take()[-1])


def test_gpts_published_quotations(project, mirror):
    rows = []
    for file in sorted((mirror / "cochrane-rob1-predictions/gpt-5.4").glob("*.json")):
        record = json.loads((mirror / "cochrane-rob1" / file.name).read_text())
        content = (record[0] if isinstance(record, list) else record)["xml_content"]
        row = {"id": file.stem, "text": "\n\n".join(one["text"] for one in content["sections"]), "gold": "low"}
        for name, one in zip("abcde", json.loads(file.read_text())["prediction"]["risk_of_bias"], strict=True):
            row |= {name: "low", f"{name}_quote": one["support_text"]}
        rows.append(row)
    project.csv("all.csv", rows)
    questions = {name: {"label": "gold", "classes": ["low", "high"]} for name in "abcde"}
    dataset = {"splits": {"test": "all.csv"}, "label": None, "positive": None, "questions": questions}
    system = {"kind": "imported", "source": "all.csv", "join": "id", "quotes": True}
    project.run({"gpt": system}, dataset, ["quotes-found"])
    found = [one for output in project.outputs("gpt") for own in output["citations"].values() for one in own["found"]]
    assert (sum(found), len(found)) == (801, 875)


def test_gold_spans_of_real_articles(project, mirror):
    """Quoting the very words that were marked is perfect, where they occur only once."""
    rows = []
    with zipfile.ZipFile(mirror / "spirit-consort-tm/raw_data.zip") as files:
        for name in sorted(name for name in files.namelist() if name.endswith(".ann")):
            text = files.read(name.replace(".ann", ".txt")).decode()
            spans = re.findall(r"\t16a_Randomization_Generation (\d+) (\d+)\t", files.read(name).decode())
            places = [[int(start), int(end)] for start, end in spans]
            places = [[start, end] for start, end in places if text.lower().count(text[start:end].lower()) == 1]
            quote = json.dumps([text[start:end] for start, end in places])
            rows.append(
                {"id": name, "text": text, "gold": "yes", "marked": json.dumps(places), "q": "yes", "q_quote": quote}
            )
    project.csv("all.csv", rows)
    question = {"label": "gold", "classes": ["yes", "no"], "evidence": "marked"}
    dataset = {"splits": {"test": "all.csv"}, "label": None, "positive": None, "questions": {"q": question}}
    system = {"kind": "imported", "source": "all.csv", "join": "id", "quotes": True}
    found = values(project.run({"a": system}, dataset, ["quotes-found", "quote-overlap"]), "a")
    assert (found["quotes-found"], found["quote-overlap"]) == approx((1, 1), abs=0.02)
