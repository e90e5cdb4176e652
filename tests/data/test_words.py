import re

from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from harness.data.words import Vocabulary, words_of

TERMS = ["a", "a a", "a b", "b é", "c_1", "é", "é a"]


@given(st.text() | st.text(st.characters(codec="ascii")))
def test_words_are_the_same_in_ascii_and_other_text(text):
    assert words_of(text) == re.findall(r"\w+", text.lower())


@given(st.lists(st.lists(st.sampled_from(["a", "A", "b", "c_1", "é", "unknown", "-"])).map(" ".join), min_size=1))
def test_the_counts_are_those_of_scikit_learn(texts):
    expected = CountVectorizer(vocabulary=TERMS, ngram_range=(1, 2), token_pattern=r"\w+").transform(texts)
    assert Vocabulary(TERMS).counts(map(words_of, texts)).toarray().tolist() == expected.toarray().tolist()
