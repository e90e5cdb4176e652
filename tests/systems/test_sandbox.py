import tracemalloc

import pytest

from harness import InputError
from harness.core.files import BUNDLED
from harness.systems.llm.prompt import bundled_prompt, read_prompt

VARIABLES = {
    "text": "Mice were fed fat.", "fields": {"title": "Fat mice"}, "question": "A trial?", "binary": False,
    "classes": ("a", "b"), "definitions": {"a": "first"}, "reply_format": "JSON.", "criteria": {"one": "It is."},
    "document": "abstract", "upstream": {"label": "a", "score": 0.125, "text": "Mice"}, "examples": [],
}  # fmt: skip
DOUBLING = "{% set n = namespace(a='xx') %}{% for i in range(90) %}{% set n.a = STEP %}{% endfor %}{{ n }}"
GREEDY = [
    "{{ 'x' * 10**10 }}",
    "{{ 10**10 * [text] }}",
    "{{ 9 ** 9 ** 9 }}",
    "{% set n = namespace(a=3) %}{% for i in range(90) %}{% set n.a = n.a * n.a %}{% endfor %}",
    "{{ 'x' | center(9999999999) }}",
    "{{ 'x'.ljust(9999999999) }}",
    "{{ 'x\ny' | indent(9999999999) }}",
    "{{ ['x\ny'] | map('indent', 9999999999) | list }}",
    "{{ '%9999999999s' % 'x' }}",
    "{{ '%(s)9999999999s' % {'s': 'x'} }}",
    "{{ '%*s' | format(9999999999, 'x') }}",
    "{{ '{:9999999999}'.format('x') }}",
    "{{ '{0[}]:9999999999}'.format({'}': 'x'}) }}",
    "{{ ('{0:999}' * 200000).format(1) }}",
    "{{ '{:{}}'.format('x', 9999999999) }}",
    "{{ ('x' * 99999) | replace('x', 'y' * 99999) }}",
    "{{ ('x' * 99999).join(range(4999) | map('string')) }}",
    "{{ ('x' * 99999).join(*[range(4999) | map('string')]) }}",
    "{{ 5 | round(-999999999) }}",
    "{{ [1] | tojson(indent=9999999999) }}",
    "{{ (1).to_bytes(9999999999, 'big') }}",
    "{{ lipsum(9999999) }}",
    "{% for a in range(999) %}{% for b in range(999) %}{% for c in range(999) %}{% endfor %}{% endfor %}{% endfor %}",
    "{% for a in range(9999) %}" + "x" * 99_999 + "{% endfor %}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    *(DOUBLING.replace("STEP", step) for step in ("n.a ~ n.a", "n.a + n.a", "[n.a, n.a]", "dict(a=n.a, b=n.a)")),
    "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
    "x" * 200_001,
]


def render(tmp_path, source):
    (path := tmp_path / "ask.md").write_text(source)
    return read_prompt(path, "ask.md").render(VARIABLES)


@pytest.mark.parametrize("source", GREEDY, ids=lambda source: source[:70])
def test_a_greedy_template_is_refused_within_a_little_memory(tmp_path, monkeypatch, source):
    monkeypatch.setattr("harness.systems.llm.sandbox.MAX_SECONDS", 0.2)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"ask\.md"):
            render(tmp_path, source)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["classify.md", "verify.md", "appraise.md"])
def test_a_copy_of_a_bundled_prompt_says_the_same(tmp_path, name):
    assert render(tmp_path, (BUNDLED / "prompts" / name).read_text()) == bundled_prompt(name).render(VARIABLES)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ '%.2f' | format(upstream.score) }} {{ '{:.0%}'.format(0.5) }} {{ '%d%%' % 3 }}", "0.12 50% 3%"),
        ("{{ '{} or {}'.format(*classes) }} {{ '-' * 3 }} {{ text[:4] | upper }}", "a or b --- MICE"),
        ("{{ classes | map('upper') | join(', ') }} {{ text.split() | length }} {{ [1, 2] | sum }}", "A, B 4 3"),
        ("{% for k, v in fields.items() %}{{ loop.index }}/{{ loop.length }} {{ v }}{% endfor %}", "1/1 Fat mice"),
        ("{% macro m() %}<{{ caller() }}>{% endmacro %}{% call m() %}x{% endcall %}", "<x>"),
        ("{% filter upper %}a{% endfilter %}{% set b | trim %} b {% endset %}{{ b }}", "Ab"),
        ("{{ fields.year | default('none') }} {{ fields | tojson }}", 'none {"title": "Fat mice"}'),
        ("{{ (text * 100000) | replace('Mice were fed fat', 'Some rats were fed a fatty diet') | length }}", "3200000"),
    ],
)
def test_ordinary_templates_work(tmp_path, source, expected):
    assert render(tmp_path, source) == [{"role": "user", "content": expected}]


def test_a_long_document_adds_eight_times_its_length_to_the_allowance(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.systems.llm.sandbox.MAX_CHARACTERS", 100)
    (path := tmp_path / "ask.md").write_text("{{ text }}" * 8)
    assert len(read_prompt(path, "ask.md").render({"text": "x" * 1000})[0]["content"]) == 8000
    path.write_text("{{ text }}" * 9)
    with pytest.raises(InputError, match="more than 100 characters"):
        read_prompt(path, "ask.md").render({"text": "x" * 1000})
