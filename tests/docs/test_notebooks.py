import ast
import json

from pytest import approx

from tests.docs.examples import ROOT


def test_the_examples_work(manual, tutorial):
    tutorial(30)
    with manual("docs/notebooks.md") as page:
        names = page.python("harness.evaluate")
        for words in ("to_pandas", "frame=", "card = ", "Options"):
            names = page.python(words, **names)
    assert (list(names["scores"].value), len(names["answers"]), len(names["mistakes"])) == ([1] * 4, 60, 0)
    assert list(names["difference"].difference) == [0, 0]
    assert list(names["new"].decision) == ["include"]
    assert 0 < names["shared"].ledger.spent == approx(sum(result.spent for result in names["results"]))


def test_the_example_notebook_runs_and_each_cell_ends_in_a_table():
    cells = json.loads((ROOT / "examples/compare.ipynb").read_text())["cells"]
    names, pages = {}, []
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        *steps, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(steps, []), "cell", "exec"), names)
        pages.append(eval(ast.unparse(last), names)._repr_html_())
    assert len(pages) > 4 and all("<table" in page for page in pages)
    assert names["result"].complete and names["result"].n == 108
    assert list(names["judged"].label) == [True, False]
