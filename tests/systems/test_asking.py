import re

import pytest

from harness.core.errors import InputError
from harness.systems.llm.classifier import LLM
from tests import support
from tests.support.project import documents
from tests.support.server import prompt_of


def test_an_llms_settings_keep_the_order_that_stored_hashes_depend_on():
    system = LLM(model="a/b", verifies="c", rationale=True, repeats=2, logprobs=False, max_characters=9, input=["d"])
    expected = ["input", "model", "verifies", "rationale", "repeats", "logprobs", "max_characters"]
    assert list(system.model_dump(mode="json", exclude_defaults=True)) == expected


def test_a_classifiers_prompt_cannot_use_an_extractors_variables(project):
    project.write("own.md", "{{ text }}\n{{ persona }}")
    with pytest.raises(InputError, match=r"own\.md:2: a prompt for `kind: llm` has no 'persona'"):
        project.run({"a": support.LLM | {"prompt": "own.md"}})


@pytest.fixture
def prompts(project, server):
    """The prompts that the model `mock/it` gets, where two rows differ only in their outcome."""
    more = {"title": "A title", "full_text": "The whole article", "blank": "", "drug": "aspirin"}
    project.csv("test.csv", [documents(1)[0] | more | {"id": name, "outcome": name} for name in ("pain", "death")])
    project.csv("train.csv", [row | more | {"outcome": f"sleep {row['id']}"} for row in documents(2, 1000)])

    def run(settings, others=None, **dataset):
        systems = {"it": support.LLM | {"model": "mock/it"} | settings, "first": support.LLM} | (others or {})
        given = {"splits": {"train": "train.csv", "test": "test.csv"}, "extract": {"drug": "drug"}}
        project.run(systems, given | {"fields": ["outcome", "blank"]} | dataset, ["accuracy"])
        return sorted(prompt_of(body) for body in server.take() if body["model"] == "it")

    return run


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"prompt": "classify.md"},
        {"verifies": "first"},
        {"criteria": "treatment.yaml"},
        {"criteria": "treatment.yaml", "verifies": "first"},
        {"kind": "extractor"},
        {"kind": "writer", "explains": "first"},
    ],
)
def test_every_bundled_prompt_shows_the_fields_with_their_names(prompts, settings):
    text = documents(1)[0]["text"]
    for prompt, outcome in zip(prompts(settings), ("death", "pain"), strict=True):
        assert f"{text}\n\noutcome: {outcome}" in prompt
        assert (prompt.count(text), prompt.count("\noutcome:"), prompt.count("blank")) == (1, 1, 0)


@pytest.mark.parametrize("kind", ["llm", "extractor"])
def test_examples_show_their_own_fields(project, prompts, kind):
    shown = re.findall(r"^outcome: (.*)", prompts({"kind": kind, "examples": 2})[0], re.M)
    assert sorted(shown) == ["death", "sleep d1000", "sleep d1001"]
    project.write("train.csv", (project.folder / "train.csv").read_text().replace("sleep", "nausea"))
    assert "outcome: nausea d1000" in prompts({"kind": kind, "examples": 2})[0]


@pytest.mark.parametrize(
    ("settings", "other", "dataset"),
    [
        ({}, {}, {"text": ["title", "text"], "fields": ["outcome", "Title", "outcome"]}),
        ({"input": ["text", "outcome"]}, {}, {}),
        ({}, {"input": ["text", "outcome"]}, {}),
        ({}, {"input": ["full_text", "outcome"]}, {}),
        ({}, {"input": "full_text"}, {"fields": ["outcome", "full_text"]}),
        ({"too_long": {"fallback": "full_text"}}, {}, {"fields": ["outcome", "full_text"]}),
        ({}, {"too_long": {"fallback": "full_text"}}, {"fields": ["outcome", "full_text"]}),
    ],
)
def test_no_column_is_shown_twice_or_because_it_can_stand_in_for_the_text(prompts, settings, other, dataset):
    prompt = prompts(settings, {"other": support.LLM | other}, **dataset)[0]
    assert (prompt.count("death"), prompt.count("whole article")) == (1, 0)
    assert prompt.count("A title") == ("text" in dataset)


def test_a_prompt_of_ones_own_places_the_fields_itself(project, prompts):
    project.write("own.md", "{{ text }} / {{ fields.outcome }}")
    assert prompts({"prompt": "own.md"})[0] == documents(1)[0]["text"] + " / death"
