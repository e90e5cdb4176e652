import re

from hypothesis import given
from hypothesis import strategies as st

from harness.data.words import words_of


@given(st.text() | st.text(st.characters(codec="ascii")))
def test_words_are_the_same_in_ascii_and_other_text(text):
    assert words_of(text) == re.findall(r"\w+", text.lower())
