import json
from pathlib import Path

import harness
from harness.core.sheets import write_workbook
from tests.docs.examples import ROOT, blocks
from tests.support.project import documents


def test_the_examples_work(manual, here):
    here.card({"tfidf": {"kind": "baseline"}})
    here.write("search.ris", blocks(ROOT / "docs/reference/data.md", "text")[0])
    written = {str(pmid): (row["design"], row["text"]) for pmid, row in enumerate(documents(20), 100)}
    for pmid, (_, text) in written.items():
        here.write(f"articles/{pmid}.txt", text)
    write_workbook(Path("labels.xlsx"), ["pmid", "design"], [[int(pmid), own[0]] for pmid, own in written.items()])
    here.csv("2022.csv", documents(10, 100))
    here.csv("prospective.csv", [row | {"chance_of_review": 0.5} for row in documents(10, 200)])
    with manual("docs/reference/data.md") as page:
        cells = harness.load(here.write("matrix.yaml", "extends: card.yaml\n" + page.block("yaml", "matrix:"))).systems
        assert sum(bool(system.cell) for system in cells.values()) == 7

        further = here.write("further.yaml", "extends: card.yaml\n" + page.block("yaml", "other_tests"))
        assert list(harness.run(further, quiet=True).test_sets) == ["next-year", "prospective"]

        assert "decision 1 1 include" in " ".join(page.run("harness data show search.ris").out.split())
        printed = page.run("harness data show articles").out
        assert [json.loads(line)["file"] for line in printed.splitlines()] == [f"{pmid}.txt" for pmid in written]

        card = here.write("joined.yaml", page.block("yaml", "join:") + "systems: {tfidf: {kind: baseline}}\n")
        test = harness.load(card).data().test
        assert test
        assert all((one.gold, one.item.text) == written[one.item.id] for one in test)
