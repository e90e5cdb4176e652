import pytest

from harness.core.errors import InputError
from harness.data.text import LocatedText
from harness.systems.settings.reading import Sections
from tests.support import LLM
from tests.support.server import prompt_of

REPORT = """CLINICAL DIAGNOSIS: mass
  Final Diagnosis
Clear cell carcinoma. Tumor size: 4 cm. This supports the diagnosis.
Gross description: a kidney
Diagnosis: benign node"""


def cut(sections, text):
    return str(sections.select(LocatedText.of(text)))


def test_a_section_runs_from_its_heading_to_the_next_known_one():
    assert cut(Sections(keep=["diagnosis", "final diagnosis"]), REPORT) == (
        "Final Diagnosis\nClear cell carcinoma. Tumor size: 4 cm. This supports the diagnosis.\nDiagnosis: benign node"
    )


def test_headings_are_found_where_ocr_made_full_stops_of_the_line_breaks():
    text = "Preoperative diagnosis: mass. FINAL. DIAGNOSIS. Carcinoma. GROSS DESCRIPTION. A kidney."
    assert cut(Sections(keep="final diagnosis"), text) == "FINAL. DIAGNOSIS. Carcinoma."


def test_a_cards_own_headings_replace_the_usual_ones():
    text = "Befund (1): Karzinom. Comment: kept.\nMakro: Niere"
    assert cut(Sections(keep="befund (1):", others="makro"), text) == "Befund (1): Karzinom. Comment: kept."


def test_a_report_without_the_sections_is_read_whole_only_on_request():
    assert [cut(Sections(keep="impression", missing=rule), REPORT) for rule in ("empty", "whole")] == ["", REPORT]


def test_a_system_sees_only_its_sections_and_reports_without_them_are_counted(project, server):
    rows = [{"id": "a", "text": REPORT, "design": "rct"}, {"id": "b", "text": "No headings.", "design": "other"}]
    project.csv("test.csv", rows)
    project.run({"it": LLM | {"sections": {"keep": "final diagnosis"}}})
    sent = "\n".join(map(prompt_of, server.requests))
    assert "Clear cell" in sent and "a kidney" not in sent and "No headings" not in sent
    assert {output["item"]: output.get("flags") for output in project.outputs("it")} == {"a": None, "b": ["empty"]}


def test_a_blank_heading_is_refused(project):
    with pytest.raises(InputError, match="a heading is blank"):
        project.run({"it": {"kind": "baseline", "sections": {"keep": [":"]}}})
