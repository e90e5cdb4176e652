import json
from pathlib import Path

from pytest import approx

import harness
from harness.core.sheets import write_sheet
from harness.data.readers import read_table
from tests.docs.examples import ROOT, blocks
from tests.screen.test_answers import lights
from tests.support.pdf import lines, write_pdf


def test_the_examples_work(manual, server):
    def answer(body):
        asked = body["response_format"]["json_schema"]["schema"]["properties"]
        return json.dumps({name: {"quote": "A computer made the list.", "label": "low"} for name in asked})

    server.answer = answer
    Path("trials").mkdir()
    write_pdf(Path("trials/Ng 2020.pdf"), lines(["A computer made the list.", "Patients then took aspirin."] * 9))
    Path("trials/scan.pdf").write_bytes(b"%PDF-1.4 and no more")
    rows = [[f"Trial {at}", ["low", "unclear"][at % 2], ["high", "low"][at % 2]] for at in range(10)]
    write_sheet(Path("judged.csv"), ["text", "Sequence", "Blinding"], rows)
    with manual("docs/appraising.md") as page:
        Path("bias.yaml").write_text(page.block("yaml"))
        for start in ("predict", "figure appraisal", "init", "run", "report", "figure runs", "figure runs"):
            page.run(f"harness {start}")

        Path("ours.yaml").write_text(page.block("yaml", "Our appraisal"))
        own = harness.load("bias.yaml", ["dataset.questions=ours.yaml"])
        assert own.dataset.questions["powered"].ordered

        for name, rows in zip(("gold.csv", "answers.csv"), blocks(ROOT / "docs/appraising.md", "csv"), strict=True):
            Path(name).write_text(rows)
        Path("questions.yaml").write_text(page.block("yaml", "gold.csv"))
        published = page.run("harness run questions.yaml", "--json").json["systems"]["published"]
    names = ("accuracy/size", "accuracy/sequence", "set-f1/drugs", "quotes-found/sequence")
    assert [published["metrics"][name]["value"] for name in names] == approx([1 / 2, 2 / 3, 8 / 9, 2 / 3])
    assert published["flags"] == {"not-in-text": 2}
    found = [(row["study"], row["decision"]) for row in read_table(Path("appraisal.xlsx")).rows]
    assert found == [("Ng 2020", "accept"), ("scan", "review")]
    assert lights("bias.svg")[::7] == ["Ng 2020, Sequence: Low risk of bias", "scan, Sequence: No judgement"]
    assert sum(row["system"] == "classifier" for row in read_table(Path("disagreements.xlsx")).rows) == 10
