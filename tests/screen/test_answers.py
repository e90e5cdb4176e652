import json
import re
import zipfile
from xml.etree import ElementTree

import pytest

import harness
from harness.core.errors import InputError
from harness.core.sheets import write_sheet
from harness.data.readers import read_table
from tests.support import LLM
from tests.support.questions import QUESTIONS, asking, right_reply, trials
from tests.support.server import prompt_of

QUOTING = LLM | {"quotes": True, "rationale": True}
DOMAINS = {"text": "text", "questions": "cochrane-rob1", "labels": ["sequence", "concealment"]}
NEW = [{"id": f"t{at}", "text": f"Study {at}. =1+1 was the code. A computer made the list of 120."} for at in range(4)]


def study(body):
    return int(re.findall(r"Study (\d+)", prompt_of(body))[-1])


def predict(project, dataset, systems, records=NEW, out="out.csv", **options):
    card = project.write("card.yaml", json.dumps({"dataset": dataset, "systems": systems}))
    result = harness.predict(card, project.csv("new.csv", records), out=out, systems=[*systems], quiet=True, **options)
    return result, read_table(result.out).rows


def lights(path):
    return [title.text for title in ElementTree.parse(path).findall(".//{*}g/{*}title")]


def judge(body):
    """Study 1 has an invented quotation, study 2 an answer that is no class, and study 3 no JSON."""
    at = study(body)
    first = {"quote": "Envelopes were used." if at == 1 else "A computer made", "rationale": "Chance.", "label": "low"}
    second = {"quote": "=1+1 was the code.", "rationale": "", "label": "dreadful" if at == 2 else "high"}
    return "No." if at == 3 else json.dumps({"sequence": first, "concealment": second})


def test_only_the_answers_in_doubt_are_left_to_a_person(project, server):
    server.answer = judge
    result, rows = predict(project, DOMAINS, {"llm": QUOTING}, figure="bias.svg")
    assert [(row["study"], row["decision"], row["to_check"], row["sequence"], row["concealment"]) for row in rows] == [
        ("t0", "accept", "", "low", "high"),
        ("t1", "review", "sequence", "low", "high"),
        ("t2", "review", "concealment", "low", ""),
        ("t3", "review", "sequence; concealment", "", ""),
    ]
    assert (rows[0]["sequence_quote"], rows[0]["sequence_rationale"]) == ("A computer made", "Chance.")
    assert "Envelopes were used" in rows[1]["reason"] and result.decisions == {"accept": 1, "review": 3}
    assert '"\'=1+1 was the code."' in result.out.read_text()
    assert lights("bias.svg")[2:6] == [
        "t1, Sequence: Low risk of bias (to be checked)",
        "t1, Concealment: High risk of bias",
        "t2, Sequence: Low risk of bias",
        "t2, Concealment: No judgement",
    ]
    assert lights("bias-summary.svg")[:2] == ["Sequence, Low risk of bias: 3", "Sequence, No judgement: 1"]


def test_a_corrected_sheet_is_drawn_again(project, server, cli):
    server.answer = judge
    result, rows = predict(project, DOMAINS, {"llm": QUOTING}, out="out.xlsx")
    assert b"<f>" not in zipfile.ZipFile(result.out).read("xl/worksheets/sheet1.xml")
    rows[1] |= {"study": "Ng <b>&\x01 2020", "sequence": "High risk", "to_check": ""}
    write_sheet(sheet := project.folder / "mended.csv", list(rows[0]), [list(row.values()) for row in rows])
    command = ("figure", sheet, "--card", project.folder / "card.yaml", "--out", "bias.svg")
    assert cli(*command).code == 0
    assert re.fullmatch("Ng <b>&.? 2020, Sequence: High risk of bias", lights("bias.svg")[2])
    sheet.write_text(sheet.read_text().replace("High risk", "hihg"))
    assert "mended.csv:3: under sequence, 'hihg' is not a class" in " ".join(cli(*command).err.split())


def test_an_invented_number_goes_to_a_person(project, server):
    server.answer = lambda body: json.dumps({"reason": 987654 if study(body) else 120})
    _, rows = predict(project, {"text": "text", "questions": {"reason": {"number": True}}}, {"llm": LLM}, NEW[:2])
    assert [(row["decision"], row["answer_reason"]) for row in rows] == [("accept", "120"), ("review", "987654")]


def test_rows_stay_rows(project, server):
    records = trials(3)
    server.answer = lambda body: json.dumps(right_reply(records[study(body)]) | ({} if study(body) else {"arms": []}))
    dataset = {"text": "text", "questions": {name: QUESTIONS[name] for name in ("sequence", "arms")}}
    new = [{"text": f"{row['text']} 1, 2 and 7 died."} for row in records]
    result, rows = predict(project, dataset, {"llm": LLM}, new, out="out.xlsx", figure="bias.svg")
    assert [(row["record_number"], row["sequence"], row["arms/arm"], row["arms/events"]) for row in rows] == [
        ("1", "low", "", ""),
        ("2", "unclear", "placebo", "7"),
        ("2", "unclear", "active drug", "1"),
        ("3", "high", "placebo", "7"),
        ("3", "high", "active drug", "2"),
    ]
    assert result.n == len(lights("bias.svg")) == 3
    with pytest.raises(InputError, match=r"\.ris: .*rows"):
        predict(project, dataset, {"llm": LLM}, new, out="out.ris")


def test_a_fitted_system_gives_its_passages_and_is_checked_by_another(project, server):
    server.answer = lambda body: json.dumps({"sequence": "low"})
    dataset = {"text": "text"} | {k: v for k, v in asking(project, trials(6), "sequence").items() if v}
    systems = {"tfidf": {"kind": "baseline", "passages": 3}, "llm": LLM}
    _, rows = predict(project, dataset, systems, [{"text": row["text"]} for row in trials(2)])
    assert [(row["sequence"], row["to_check"]) for row in rows] == [("low", ""), ("unclear", "sequence")]
    assert "tfidf says unclear, llm says low" in rows[1]["reason"] and "somehow" in rows[1]["sequence_passages"]


def test_criteria_give_a_verdict_only_from_answers_that_are_not_in_doubt(project, server):
    project.write("two.yaml", "name: two\ncriteria: {a: It was blinded., b: It was complete.}\n")
    said = [("met", ""), ("unmet", "A computer made"), ("unmet", "It was open to all.")]

    def rate(body):
        label, quote = said[study(body)]
        return json.dumps({"a": {"quote": quote, "label": label}, "b": "met"})

    server.answer = rate
    _, rows = predict(project, {"text": "text", "questions": "two.yaml"}, {"llm": QUOTING}, NEW[:3])
    assert [row["all_criteria_met"] for row in rows] == ["yes", "no", "cannot be determined"]


def test_one_label_with_an_invented_quotation_is_not_excluded(library, server):
    server.answer = lambda body: json.dumps({"quote": "It was in mice." if study(body) else "Study 0", "label": False})
    _, rows = library.screen(library.articles(2), {"llm": LLM | {"quotes": True}}, min_recall=0)
    assert (rows[1]["decision"], rows[1]["label"], rows[1]["quote"]) == ("review", "", "It was in mice.")
    assert rows[0]["decision"] != "review"


def test_a_figure_that_cannot_be_drawn_is_refused_before_anything_is_sent(project, server):
    with pytest.raises(InputError, match=r"ends in \.svg"):
        predict(project, DOMAINS, {"llm": LLM}, figure="bias.png")
    with pytest.raises(InputError, match="this card has none"):
        predict(project, {"text": "text", "questions": {"n": {"number": True}}}, {"llm": LLM}, figure="bias.svg")
    assert server.take() == []
