import json

import pytest

import harness
from harness.core.errors import InputError
from tests.support import LLM
from tests.support.server import prompt_of

WRITER = {"kind": "writer", "model": "mock/writer"}


@pytest.fixture
def run(project, server):
    """The classifier calls everything a trial, and the judge gives 4 and 2."""
    replies = {"writer": "<think>Hm.</think> It says so.", "small": "true", "judge": '{"clarity": 4, "relevance": 2}'}
    server.answer = lambda body: replies[body["model"]]

    def run(systems, **changed):
        replies.update(changed)
        card = project.card(
            systems,
            metrics=["rubric", "clarity"] + ["mcc"] * ("classifier" in systems),
            measures={"rubric": {"model": "mock/judge"}},
        )
        return harness.run(card, out=project.out, quiet=True).systems

    return run


def asked(server, model="writer"):
    return [prompt_of(body) for body in server.requests if body["model"] == model]


def test_it_explains_the_predicted_label_and_not_the_gold(run, server, project):
    system = run({"classifier": LLM, "why": WRITER | {"explains": "classifier", "repeats": 2}})["why"]
    assert ["A model answered: true" in prompt for prompt in asked(server)] == [True] * 20
    assert {output["text"] for output in project.outputs("why")} == {"It says so."}
    assert (system.metrics["rubric"].value, system.metrics["clarity"].value) == (3, 4)


def test_keywords_go_to_the_writer_and_the_judge_sees_the_note(run, server):
    run({"why": WRITER | {"distil": {"keywords": 2, "with_note": True}}})
    assert all("Keywords: " in prompt and "A model answered" not in prompt for prompt in asked(server))
    assert ["Keywords: " not in prompt and "Study " in prompt for prompt in asked(server, "judge")] == [True] * 10
    assert not any("response_format" in body for body in server.requests if body["model"] == "writer")


@pytest.mark.parametrize("changed", [{"writer": " "}, {"small": json.dumps({"no": "label"})}])
def test_no_explanation_or_nothing_to_explain_gets_the_lowest_rating(run, server, changed):
    system = run({"classifier": LLM, "why": WRITER | {"explains": "classifier"}}, **changed)["why"]
    assert (system.status["unparsable"], system.metrics["rubric"].value, asked(server, "judge")) == (10, 1, [])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"examples": 2}, "no right answers to show"),
        ({"explains": "other"}, "other gives"),
        ({"explains": "other", "prompt": "own.md"}, "never shows the label"),
        ({"prompt": "gold.md"}, "cannot read the column 'design'"),
    ],
)
def test_a_mistake_in_the_card_stops_the_run_before_any_request(run, server, project, settings, message):
    project.write("own.md", "{{ text }}")
    project.write("gold.md", "{{ text }} {{ fields.design }}")
    with pytest.raises(InputError, match=message):
        run({"other": WRITER, "why": WRITER | settings})
    assert server.requests == []
