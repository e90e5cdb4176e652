from pathlib import Path

import pytest

from tests.docs.examples import ROOT, Page, blocks
from tests.support.project import Project, documents


@pytest.fixture
def manual(cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "for-the-loopback-server")
    return lambda name, **placeholders: Page(name, cli, placeholders)


@pytest.fixture
def here():
    return Project(Path.cwd())


@pytest.fixture
def tutorial(here):
    """Leaves what the tutorial does, with made-up rows on which every system can be right."""

    def write(n):
        rows = [
            {"id": f"demo-{at:03}", "title": f"Report {at}", "abstract": row["text"], "design": row["design"]}
            | {"word_search": "yes" if row["design"] == "rct" else "no"}
            for at, row in enumerate(documents(n), 1)
        ]
        here.csv("trials.csv", rows)
        here.write("trials.yaml", blocks(ROOT / "docs/tutorial.md", "yaml")[0])

    return write
