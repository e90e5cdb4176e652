import pytest

from harness.core.field_values import as_stated
from harness.systems.llm.replies import objects_in


@pytest.mark.parametrize(
    "words",
    [
        "Not stated in the provided text",
        "Not reported in abstract",
        "Not specified in the title or abstract.",
        "Not found in the text",
        "No information provided",
    ],
)
def test_saying_that_a_field_is_not_stated_is_not_an_answer(words):
    assert as_stated(words) == ""


def test_a_nested_answer_keeps_its_keys_as_they_were_written():
    ((reply, _, _),) = objects_in('{"f": {"ER status": "positive", "PR": {"value": "negative"}, "HER2": null}}')
    assert as_stated(reply["f"]) == "ER status: positive; PR: negative"
