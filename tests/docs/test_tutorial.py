import re
import shutil
from pathlib import Path

import harness
from tests.docs.examples import ROOT


def test_the_tutorial_prints_what_it_shows(manual, server):
    shutil.copy(ROOT / "examples/trials.csv", ".")
    with manual("docs/tutorial.md") as page:
        assert re.search(r"false +63\s+true +45", page.run("harness init").out)
        Path("trials.yaml").write_text(page.block("yaml"))
        page.shows(page.run("harness run trials.yaml"), "sensitivity")
        page.shows(page.run("harness compare"), "+0.238")
        assert page.run("harness run trials.yaml --model", "--json").json["requests"] == 108
    assert server.requests == [] and Path("runs/trials/report.html").is_file()
    answers = harness.outputs("runs/trials").query("system == 'tfidf' and gold")
    assert (answers.correct.sum(), len(answers)) == (34, 45)
