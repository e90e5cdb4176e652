import pytest

from harness.core.errors import InputError
from harness.systems.llm import LLM
from tests import support


def test_an_llms_settings_keep_the_order_that_stored_hashes_depend_on():
    system = LLM(model="a/b", verifies="c", rationale=True, repeats=2, logprobs=False, max_characters=9, input=["d"])
    expected = ["input", "model", "verifies", "rationale", "repeats", "logprobs", "max_characters"]
    assert list(system.model_dump(mode="json", exclude_defaults=True)) == expected


def test_a_classifiers_prompt_cannot_use_an_extractors_variables(project):
    project.write("own.md", "{{ text }}\n{{ persona }}")
    with pytest.raises(InputError, match=r"own\.md:2: a prompt for `kind: llm` has no 'persona'"):
        project.run({"a": support.LLM | {"prompt": "own.md"}})
