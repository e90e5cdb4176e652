"""The manual is true to the code: its references are current, its links lead somewhere and its examples work."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

from docs.generate import pages
from harness.cli import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def test_the_generated_references_are_current():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "Run `make docs`."


@pytest.mark.parametrize("source", PAGES, ids=lambda page: page.name)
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


@pytest.mark.parametrize("source", PAGES, ids=lambda page: page.name)
def test_every_command_shown_is_one_that_the_program_takes(source):
    lines = (line for block in blocks(source, "sh") for line in block.replace("\\\n", " ").splitlines())
    for line in (line for line in lines if line.startswith("harness ")):
        command, words = typer.main.get_command(app), shlex.split(line.partition(" > ")[0], comments=True)[1:]
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)} | {"--help"}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_a_kind_from_another_package_works_through_its_entry_point(project, tmp_path, monkeypatch):
    (code,), (about,) = (blocks(ROOT / "docs/extending.md", language) for language in ("python", "toml"))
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
