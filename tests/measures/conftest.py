import json

import pytest

from tests.support.server import prompt_of


@pytest.fixture
def extraction(project, server):
    """Writes a card whose extractor gives each row's `said`, and whose judge answers with `judge(body)`."""

    def write(rows, metrics, measures, judge=None, systems=None):
        said = {f"Document {at}.": row["said"] for at, row in enumerate(rows)}
        project.csv("test.csv", [{"text": text, "gold": row["gold"]} for text, row in zip(said, rows, strict=True)])

        def answer(body):
            if body["model"] == "judge":
                return judge(body)
            return json.dumps({"dose": next(value for text, value in said.items() if text in prompt_of(body))})

        server.answer = answer
        dataset = {"splits": {"test": "test.csv"}, "id": None, "label": None, "positive": None}
        systems = systems or {"it": {"kind": "extractor", "model": "mock/extractor"}}
        return project.card(systems, dataset | {"extract": {"dose": "gold"}}, metrics=metrics, measures=measures)

    return write
