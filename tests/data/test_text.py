from hypothesis import given
from hypothesis import strategies as st

from harness.data.text import Span, join_columns
from harness.systems.settings.reading import Sections

WORDS = ["Diagnosis:", "FINDINGS.", "History:", "benign", "é😀", " ", "  ", "\n", "\t", ". "]
CELLS = st.lists(st.sampled_from(WORDS), max_size=12).map("".join)
FIELDS = st.fixed_dictionaries({"a": CELLS, "b": CELLS, "c": CELLS})
COLUMNS = st.lists(st.sampled_from("abc"), max_size=4)
PLACES = st.integers(0, 120)


def origins(text):
    """For each character, its column and offset; None for a separator."""
    spans = (text.locate(at, at + 1) for at in range(len(str(text))))
    return [(found[0].column, found[0].start) if found else None for found in spans]


def test_a_quotation_from_the_kept_sections_points_into_its_column():
    fields = {"title": "History: cough.", "note": "", "report": "Gross: grey.\n  Diagnosis: benign cyst. \n"}
    text = Sections(keep=["history", "diagnosis"]).select(join_columns(fields, list(fields)))
    assert str(text) == "History: cough.\nDiagnosis: benign cyst."
    assert text.locate(27, 33) == [Span("report", 26, 32)]
    assert text.locate(9, 25) == [Span("title", 9, 15), Span("report", 15, 24)]


@given(FIELDS, COLUMNS)
def test_joined_columns_know_where_each_character_came_from(fields, columns):
    text = join_columns(fields, columns)
    assert str(text) == "\n\n".join(fields[column] for column in columns if fields[column])
    cells = [[(column, at) for at in range(len(fields[column]))] for column in columns if fields[column]]
    assert origins(text) == [place for cell in cells for place in (None, None, *cell)][2:]


@given(FIELDS, COLUMNS, PLACES, PLACES)
def test_a_slice_and_its_spans_hold_the_same_characters(fields, columns, start, end):
    text = join_columns(fields, columns)
    part, places = text.slice(start, end), origins(text)[start:end]
    assert (str(part), origins(part)) == (str(text)[start:end], places)
    covered = [(span.column, at) for span in text.locate(start, end) for at in range(span.start, span.end)]
    assert covered == list(filter(None, places))


@given(FIELDS, COLUMNS, st.sampled_from(["empty", "whole"]))
def test_every_character_of_the_kept_sections_is_found_in_its_column(fields, columns, missing):
    text = Sections(keep=["diagnosis", "findings"], missing=missing).select(join_columns(fields, columns))
    for character, place in zip(str(text), origins(text), strict=True):
        assert character == (fields[place[0]][place[1]] if place else "\n")
