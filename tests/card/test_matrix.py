import pytest

import harness
from harness.card.merge import MAX_CELLS
from harness.core.errors import InputError

DATASET = "dataset: {splits: {train: train.csv, test: test.csv}, text: text, label: design, positive: rct}\nsystems:\n"
GRID = """\
  grid:
    kind: llm
    matrix:
      model: [one/small, two/large]
      temperature: [0, 0.5]
"""


@pytest.fixture
def load(project):
    return lambda systems, *overrides, **more: (
        harness.load(project.write("card.yaml", DATASET + systems), overrides, **more).systems
    )


def problems(load, systems, *overrides):
    with pytest.raises(InputError) as raised:
        load(systems, *overrides)
    return raised.value.problems


def test_each_combination_is_a_system_that_knows_its_place(load):
    systems = load("  first: {kind: baseline}\n" + GRID + "  last: {kind: baseline}\n")
    cells = [f"grid-{model}-temperature{t}" for model in ("small", "large") for t in ("0", "0.5")]
    assert list(systems) == ["first", *cells, "last"]
    cell = systems["grid-large-temperature0.5"]
    assert (cell.model.written, cell.temperature) == ("two/large", 0.5)
    assert (cell.cell.of, cell.cell.levels) == ("grid", {"model": "two/large", "temperature": "0.5"})
    assert systems["first"].cell is None


def test_a_dotted_key_changes_one_nested_setting(load):
    systems = load("  e: {kind: encoder, model: a/b, train: {seed: 7}, matrix: {train.epochs: [1, 2]}}\n")
    assert {name: (s.train.epochs, s.train.seed) for name, s in systems.items()} == {
        "e-epochs1": (1, 7),
        "e-epochs2": (2, 7),
    }


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        ("optional: [true, false]", ["optional", "no-optional"]),
        ("examples: [null, 2]", ["no-examples", "examples2"]),
        ("prompt: [classify.md]", ["classify"]),
        ("model: [a/m, b/m, c/other]", ["a-m", "b-m", "other"]),
        ("model: ['ollama/llama3:8b']", ["llama3-8b"]),
        ("input: [[text], [text, id]]", ["text", "text+id"]),
        ("threshold: [0.5, {sensitivity: 0.9}]", ["threshold0.5", "sensitivity0.9"]),
        ("temperature: {cold: 0, very hot: 2}", ["cold", "very-hot"]),
    ],
)
def test_names_are_readable(load, matrix, names):
    assert list(load(f"  s: {{kind: llm, matrix: {{{matrix}}}}}\n")) == [f"s-{name}" for name in names]


def test_any_value_gives_a_short_folder_name_that_other_values_do_not_change(load):
    def names(*values):
        return list(load(f"  {'s' * 80}: {{kind: llm, matrix: {{description: [{', '.join(values)}]}}}}\n"))

    odd = names("'../..'", "癌", "瘤", "a" * 300, "a" * 301)
    assert len(set(odd)) == 5
    assert all(len(name) <= 100 and name.isascii() and "/" not in name for name in odd)
    assert names("瘤") == [odd[2]]


def test_a_child_inherits_the_matrix_less_what_it_sets(load):
    systems = load(GRID + "  hot: {extends: grid, temperature: 2}\n  one: {extends: grid, matrix: null}\n")
    assert list(systems)[4:] == ["hot-small", "hot-large", "one"]
    assert (systems["hot-large"].temperature, systems["hot-large"].cell.of) == (2, "hot")


def test_set_reaches_every_cell_and_fixes_a_varied_setting(load):
    systems = load(GRID, "systems.grid.repeats=5", "systems.grid.temperature=1")
    assert {name: (s.repeats, s.temperature) for name, s in systems.items()} == {
        "grid-small": (5, 1),
        "grid-large": (5, 1),
    }


def test_set_changes_adds_and_removes_factors(load):
    changes = ["matrix.model=null", "matrix.temperature=[1]", "matrix.distil.keywords=[5, 9]"]
    systems = load(GRID, *(f"systems.grid.{change}" for change in changes))
    assert list(systems) == ["grid-temperature1-keywords5", "grid-temperature1-keywords9"]


def test_set_is_never_lost_under_values_that_are_mappings(load):
    card = "  e: {kind: encoder, model: a/b, matrix: {train: {short: {epochs: 1}, long: {epochs: 9}}}}\n"
    assert [(s.train.epochs, s.train.seed) for s in load(card, "systems.e.train.seed=4").values()] == [(1, 4), (9, 4)]
    assert [s.train.epochs for s in load(card, "systems.e.train.epochs=4").values()] == [4]


def test_one_cell_can_be_changed_removed_and_read(load):
    card = GRID + "  grid-small-temperature0: null\n  check: {kind: llm, verifies: grid-large-temperature0}\n"
    systems = load(card, "systems.grid-large-temperature0.repeats=3")
    assert {name: system.repeats for name, system in systems.items()} == {
        "grid-small-temperature0.5": 1,
        "grid-large-temperature0": 3,
        "grid-large-temperature0.5": 1,
        "check": 1,
    }


def test_model_option_leaves_no_cell_named_for_another_model(load):
    systems = load(GRID + "  e: {kind: encoder, train: {}, matrix: {model: [a/b]}}\n", model="new/one")
    assert {name: system.model.written for name, system in systems.items()} == {
        "grid-temperature0": "new/one",
        "grid-temperature0.5": "new/one",
        "e-b": "a/b",
    }


def test_a_bad_value_is_reported_once_at_its_own_line(load):
    (problem,) = problems(load, GRID + "      repeats:\n        - 1\n        - many\n")
    assert (problem.file[-9:], problem.line, problem.key[-1]) == ("card.yaml", 10, "repeats")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("      repeat: [1]", "Did you mean 'repeats'?"),
        ("      repeats: 2", "list the values"),
        ("      repeats: []", "list the values"),
        ("      repeats: [2, 2]", "List each once"),
        ("      extends: [grid]", "cannot vary"),
        ("      distil: [{keywords: 5}, null]\n      distil.tokens: [9]", "bring back"),
        ("  grid-small-temperature1: {repeats: 2}", "Did you mean 'grid-small-temperature0'?"),
        ("  other: {kind: llm, matrix: [a]}", "give each setting its values"),
        ("  grid-small: {kind: llm, matrix: {temperature: [0]}}", "another system's name"),
    ],
)
def test_mistakes_have_a_line_and_a_remedy(load, line, said):
    (problem,) = problems(load, f"{GRID}{line}\n")
    assert said in problem.message
    assert problem.line == 8 + line.count("\n")


def test_a_huge_matrix_is_refused_before_it_is_built(load):
    ten = list(range(1, 11))
    (problem,) = problems(load, GRID + "".join(f"      setting{at}: {ten}\n" for at in range(20)))
    assert f"may make {MAX_CELLS:,}" in problem.message
    assert problem.line == 5


def test_naming_the_matrix_runs_its_cells_as_if_written_out(project):
    systems = {"grid": {"kind": "baseline", "optional": True, "matrix": {"c": [1, 5]}}, "alone": {"kind": "baseline"}}
    cells = harness.run(project.card(systems), systems=["grid"], out=project.out, quiet=True).systems
    assert list(cells) == ["grid-c1", "grid-c5"]
    assert cells["grid-c5"].settings["cell"] == {"of": "grid", "levels": {"c": "5"}}
    assert project.run({"same": {"kind": "baseline", "c": 5}}).systems["same"].hash == cells["grid-c5"].hash
