"""The manual is true to the code: its references are current, its links lead somewhere and its examples work."""

import re
import tomllib
from pathlib import Path

import pytest

from docs.generate import pages
from tests.docs.examples import PAGES, ROOT, blocks, examples


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def test_the_generated_references_are_current():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "Run `make docs`."


@pytest.mark.parametrize("source", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_to_a_file_and_heading(source):
    def anchors(target):
        headings = re.findall(r"^#+ (.*)", prose(target), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(source)):
        name, _, anchor = link.partition("#")
        target = source.parent / name if name else source
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_every_page_with_examples_has_a_test_that_runs_them():
    tests = "".join(path.read_text() for path in Path(__file__).parent.rglob("test_*.py"))
    names = [page.relative_to(ROOT).as_posix() for page in PAGES if any(examples(page).values())]
    assert [name for name in names if not re.search(rf'manual\(\s*"{name}"', tests)] == []


def test_every_benchmark_that_the_manual_names_exists():
    named = {name for page in PAGES for name in re.findall(r"\bbenchmarks[./](\w+)", page.read_text())}
    assert named <= {path.stem for path in (ROOT / "benchmarks").iterdir()}


def test_an_example_that_is_not_run_fails_its_page(manual):
    with pytest.raises(AssertionError, match="harness run"), manual("README.md"):
        pass


def test_a_kind_from_another_package_works_through_its_entry_point(manual, project, tmp_path, monkeypatch):
    with manual("docs/extending.md") as page:
        code, (about,) = page.block("python"), blocks(ROOT / "docs/extending.md", "toml")
        page.excuse("SecondOpinion", "the tests of plug-ins run it")
    ((group, points),) = tomllib.loads(about)["project"]["entry-points"].items()
    installed = tmp_path / "site/word_rule-1.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: word-rule\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, points.items())]))
    (installed.parent / "word_rule.py").write_text(code)
    monkeypatch.syspath_prepend(installed.parent)
    result = project.run({"rule": {"kind": "word-rule", "words": ["RANDOMLY"]}})
    assert result.systems["rule"].metrics["mcc"].value == 1
    assert (project.out / "report.html").is_file()
