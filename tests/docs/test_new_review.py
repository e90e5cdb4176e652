import json
import shutil
from operator import itemgetter
from pathlib import Path

from harness.data.readers import read_table
from tests.docs.examples import ROOT, blocks
from tests.screen.test_rounds import decide, rows_of

SHEET = Path("review.xlsx")


def test_the_examples_work(mirror, manual, server, cli):
    shutil.copy(mirror / "cohen-2006/NSAIDS.csv", "pubmed.txt")
    shutil.copy(mirror / "formats-exports/_baseline_embase.ris", "embase.ris")
    _, criteria = blocks(ROOT / "docs/new-review.md", "text")
    with manual("docs/new-review.md") as page:
        page.run("harness screen pubmed.txt")
        decide(itemgetter(slice(50)), SHEET, lambda row: row["label_included"] or "exclude")
        assert cli("screen", SHEET).code == 0
        decide(itemgetter(slice(50)), SHEET, lambda row: row["label_included"] or "exclude")
        page.shows(page.run("harness screen review.xlsx"), "Round 3")

        def answer(body):
            schema = body["response_format"]["json_schema"]["schema"]["properties"]["criteria"]
            rated = {key: {"justification": "", "rating": "met"} for key in schema["properties"]}
            return json.dumps({"criteria": rated, "justification": "", "label": True})

        server.answer = answer
        Path("criteria.txt").write_text(criteria)
        assert "does not apply: A study in animals" in page.run("harness init").out
        page.run("harness screen review.xlsx --card")
        assert rows_of(SHEET)[0]["model_score"] == "1"
        prisma = page.python("screen(")["result"].prisma
        assert (prisma.screened, prisma.found) == (100, 393 + len(read_table(Path("embase.ris")).rows))
