import re
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from harness.core.sheets import guarded, unguarded, write_sheet, write_workbook
from harness.data.readers import read_table


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "  =1", "\n=1", "＝1"])
def test_text_that_would_be_a_formula_is_marked_as_text(tmp_path, text):
    write_sheet(tmp_path / "out.csv", ["=name", "number"], [[text, -0.5]])
    assert read_table(tmp_path / "out.csv").rows == [{"'=name": f"'{text}", "number": "-0.5"}]


@given(st.text("'=+ \ta1"))
def test_the_mark_comes_off_again(text):
    assert unguarded(guarded(text)) == text


def test_a_negative_number_is_no_formula_and_stays_as_it_is():
    assert [guarded(text) for text in ("-1", "-2.5", "-1+1", "-1\n")] == ["-1", "-2.5", "'-1+1", "'-1\n"]


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_a_workbook_holds_text_as_text(tmp_path):
    texts = ["=1+1", "{=SUM(A1)}", "007", "https://example.org", "<r><t>x</t></r>", "_x0041_", "a & b"]
    write_workbook(tmp_path / "out.xlsx", ["=name", "number"], [[text, -0.5] for text in texts])
    header, *rows = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0).to_python()
    assert (header, [(text.strip(), number) for text, number in rows]) == (
        ["=name", "number"],
        [(text, -0.5) for text in texts],
    )
    with ZipFile(tmp_path / "out.xlsx") as book:
        assert not re.search(r"<f[ >]|<hyperlink", book.read("xl/worksheets/sheet1.xml").decode())


def test_a_cell_that_excel_would_cut_leaves_no_workbook(tmp_path):
    with pytest.raises(ValueError, match="row 2, column 1"):
        write_workbook(tmp_path / "out.xlsx", ["text"], [["a" * 40_000]])
    assert not [path for path in tmp_path.iterdir() if path.is_file()]
