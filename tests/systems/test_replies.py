from math import log

import pytest
from pytest import approx

from harness.core.errors import UnreadableError
from harness.core.items import Output
from harness.core.labels import Choice, Task, label_key
from harness.models.chat.messages import Token
from harness.systems.imported import label_reader
from harness.systems.llm.logprobs import choice_probabilities

CLASSES = ("include", "exclude", "HER2+", "HER2-", "1")
TASK = Task.of(Choice(CLASSES, spellings={label_key(name): name for name in CLASSES}))


def label_in(reply):
    label_reader(TASK, "label")(reply, output := Output("a"))
    return output.label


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
        ('{"label": "exclude"}\nI would not include it, since p < 0.05.', "exclude"),
        ('<muse>Perhaps.</muse> So: {"label": "exclude"}', "exclude"),
        ('<think>include</think><answer>{"label": "exclude"}</answer> It is a review.', "exclude"),
        ('{"label": "exclude"}<|im_end|>', "exclude"),
        ('Here: {"label": "exclude"}\nReasons:\n1. It is a review.\n2. See table 1.', "exclude"),
    ],
)
def test_a_clear_answer_is_read(reply, label):
    assert label_in(reply) == label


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
        label_in(reply)


KNOWN = [
    ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("◁think▷", "◁/think▷"),
]
UNKNOWN = [("<muse>", "</muse>"), ("<|a|>", "<|b|>"), ("[PONDER]", "[DONE]"), ("<<muse>>", "<<done>>")]
DRAFT = 'Draft: {"label": "include"}. Hmm.'
FINALS = ["exclude", '{"label": "exclude"}', "Exclude, since it is a review."]


@pytest.mark.parametrize(("start", "end"), KNOWN)
def test_the_answer_is_what_follows_the_reasoning(start, end):
    for final in FINALS[:2]:
        assert label_in(start + DRAFT + end + final) == "exclude"
        assert label_in(DRAFT + end + final) == "exclude"
    for unfinished in (start + DRAFT, start + DRAFT + end):
        with pytest.raises(UnreadableError):
            label_in(unfinished)


@pytest.mark.parametrize(
    "reply",
    [
        *(start + DRAFT + end + final for start, end in UNKNOWN for final in [*FINALS, "", "It is a review."]),
        *(start + DRAFT for start, _ in UNKNOWN),
        *(
            DRAFT + end + final
            for end in ("</muse>", "\n", "§§", "Final answer: ", " So I say ")
            for final in FINALS[:2]
        ),
        DRAFT + " **Label**: 1, on reflection.",
        DRAFT + " No, the answer is exclude, since it is a review.",
    ],
)
def test_with_unknown_markers_a_draft_is_never_the_answer(reply):
    with pytest.raises(UnreadableError):
        label_in(reply)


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


STAGES = ["Stage I", "Stage II", "Stage III", "Stage IV"]
WHOLE = {" II": 0.45, " I": 0.4, " III": 0.1, " IV": 0.05}


@pytest.mark.parametrize(
    ("written", "chosen", "expected"),
    [
        (tokens('{"label": "', "Stage", WHOLE, '"}'), 1, [0.4, 0.45, 0.1, 0.05]),
        (tokens('{"label": "', "Stage", {" I": 0.4} | WHOLE, '"}'), 0, [0.4, 0.45, 0.1, 0.05]),
        (tokens("Stage", {t.replace(" ", "▁"): p for t, p in WHOLE.items()}), 1, [0.4, 0.45, 0.1, 0.05]),
        (tokens('{"label": "', {"Stage": 0.6, "stage": 0.3}, WHOLE, '"}'), 1, [0.4, 0.45, 0.1, 0.05]),
        (tokens('{"label": "', "Stage", {" II": 0.6, " I": 0.3, " III": 0.1}, '"}'), 1, [0.3, 0.6, 0.1, 0]),
        (tokens('{"label": "', "Stage", {' II"': 0.6, ' I"': 0.3, " IV": 0.1}, "}"), 1, [0.3, 0.6, 0, 0.1]),
        (
            tokens('{"label": "', "Stage ", "I", {"I": 0.55, '"': 0.4, "V": 0.05}, {'"': 9 / 11, "I": 2 / 11}, "}"),
            1,
            [0.4, 0.45, 0.1, 0.05],
        ),
        (tokens("Stage ", "I", {"V": 0.7, "<|im_end|>": 0.3}), 3, [0.3, 0, 0, 0.7]),
    ],
)
def test_classes_that_begin_one_another_get_the_servers_probabilities(written, chosen, expected):
    assert choice_probabilities(written, "label", STAGES, STAGES[chosen]) == approx(expected, abs=1e-9)


def test_a_token_that_begins_several_classes_is_shared_if_nothing_tells_them_apart():
    written = tokens({"benign": 0.6, "carcinoma": 0.4})
    classes = ["benign", "carcinoma", "carcinoma in situ"]
    assert choice_probabilities(written, "label", classes, "benign") == approx([0.6, 0.2, 0.2])


def test_the_score_is_not_that_of_a_draft():
    written = tokens('[THINK]{"label":', {" true": 0.6, " false": 0.4}, "}[/THINK]", {"true": 0.9, "false": 0.1})
    assert choice_probabilities(written, "label", ["false", "true"], "true") == approx([0.1, 0.9])


def test_there_is_no_score_without_log_probabilities():
    assert choice_probabilities([], "label", ["false", "true"], "true") is None
    assert choice_probabilities([Token("true", 0.0, [])], "label", ["false", "true"], "true") is None
