from math import log

import pytest
from pytest import approx

from harness.core.labels import Task, label_key
from harness.models.messages import Token
from harness.systems.logprobs import choice_probabilities
from harness.systems.replies import UnreadableError, read_label

CLASSES = ("include", "exclude", "HER2+", "HER2-", "1")
TASK = Task(CLASSES, spellings={label_key(name): name for name in CLASSES})


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"label": "exclude"}', "exclude"),
        ('```json\n{"Label": "EXCLUDE"}\n```', "exclude"),
        ('Here it is: {"why": {"label": "include"}, "label": "exclude"} Done.', "exclude"),
        ("Exclude.", "exclude"),
        ('"exclude"', "exclude"),
        ("```\nexclude\n```", "exclude"),
        ("<think>include</think>exclude", "exclude"),
        ('{"label": "include"}</think>\n{"label": "exclude"}', "exclude"),
        ('{"why": "it says <think>", "label": "exclude"}', "exclude"),
        ('{"label": 1.0}', "1"),
        ("her2-", "HER2-"),
    ],
)
def test_a_clear_answer_is_read(reply, label):
    assert read_label(reply, "label", TASK) == label


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '<think>{"label": "include"}',
        "<think>include</think>",
        '{"include"}',
        "I would not include it",
        '{"label": "included"}',
        '{"label": "HER2"}',
        '{"label": -1}',
        '{"label": null}',
        '{"label": ["include"]}',
        '{"answer": "include"}',
        '{"label": "include"} or {"label": "exclude"}',
        '{"label": "include", "LABEL": "exclude"}',
        '{"draft": {"label": "include"}, "label": "excl',
    ],
)
def test_anything_else_is_unreadable(reply):
    with pytest.raises(UnreadableError):
        read_label(reply, "label", TASK)


def tokens(*parts):
    """Each part is a certain token, or a mapping of probabilities whose first key was written."""
    spread = [{part: 1.0} if isinstance(part, str) else part for part in parts]
    return [
        Token(next(iter(one)), log(next(iter(one.values()))), [(t, log(p)) for t, p in one.items()]) for one in spread
    ]


@pytest.mark.parametrize(
    "written",
    [
        tokens('{"', "label", '":', {" true": 0.6, " false": 0.1, " False": 0.1, " maybe": 0.2}, "}"),
        tokens('{"label"', {":true": 0.75, ":false": 0.25}, "}"),
        tokens({"true": 0.75, "false": 0.25}),
        tokens('{"why": "', {"true": 0.5, "false": 0.5}, '", "label":', " ", {"tr": 0.75, "f": 0.25}, "ue", "}"),
    ],
)
def test_a_binary_score_comes_from_the_token_of_the_answer(written):
    assert choice_probabilities(written, "label", ["false", "true"], "true") == approx([0.25, 0.75])


def test_an_unlisted_answer_gets_no_more_than_is_left():
    written = tokens('{"label":', {" false": 0.97, " no": 0.02}, "}")
    assert choice_probabilities(written, "label", ["false", "true"], "false") == approx([0.97 / 0.98, 0.01 / 0.98])


def test_classes_that_start_alike_are_followed_token_by_token():
    written = tokens('{"label": "', {"Stage": 0.8, "None": 0.2}, {" I": 0.5, " II": 0.5}, {'"}': 0.75, "V": 0.25})
    found = choice_probabilities(written, "label", ["Stage I", "Stage II", "Stage IV", "None"], "Stage I")
    assert found == approx([0.3, 0.4, 0.1, 0.2])


def test_there_is_no_score_without_log_probabilities():
    assert choice_probabilities([], "label", ["false", "true"], "true") is None
    assert choice_probabilities([Token("true", 0.0, [])], "label", ["false", "true"], "true") is None
