import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.sheets import guarded, unguarded, write_sheet
from harness.data.readers import read_table


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "  =1", "\n=1", "＝1"])
def test_text_that_would_be_a_formula_is_marked_as_text(tmp_path, text):
    write_sheet(tmp_path / "out.csv", ["=name", "number"], [[text, -0.5]])
    assert read_table(tmp_path / "out.csv").rows == [{"'=name": f"'{text}", "number": "-0.5"}]


@given(st.text("'=+ \ta1"))
def test_the_mark_comes_off_again(text):
    assert unguarded(guarded(text)) == text
