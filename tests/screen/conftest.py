import pytest

import harness
from harness.data.readers import read_table
from tests.support.project import documents

TFIDF = {"tfidf": {"kind": "baseline"}}


def articles(n, start=0, every=2):
    """Records with a title and an abstract, of which every `every`-th is a trial."""
    return [
        {"id": row["id"], "title": f"Paper {row['id']}", "abstract": row["text"], "design": row["design"]}
        for row in documents(n, start, every)
    ]


class Library:
    """A review team, whose card reads titles and abstracts."""

    articles = staticmethod(articles)

    def __init__(self, project):
        self.project = project
        for name, start, n in (("train", 1000, 40), ("validation", 2000, 60), ("test", 0, 10)):
            project.csv(f"{name}.csv", articles(n, start))

    def card(self, systems=TFIDF, dataset=None, **more):
        return self.project.card(systems, {"text": ["title", "abstract"]} | (dataset or {}), **more)

    def screen(self, records, systems=TFIDF, dataset=None, out="out.csv", **options):
        """The result and the rows written, for rows or for files."""
        files = self.project.csv("new.csv", records) if isinstance(records[0], dict) else records
        options = {"systems": list(systems), "quiet": True} | options
        result = harness.predict(self.card(systems, dataset), files, out=out, **options)
        return result, read_table(result.out).rows


@pytest.fixture
def library(project, monkeypatch):
    """Most tests screen a few records, to show one rule each, so the least size of a file is lifted."""
    monkeypatch.setattr("harness.screen.watch.FEWEST", 0)
    return Library(project)
