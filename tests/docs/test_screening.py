import shutil
from pathlib import Path

from harness.data.readers import read_table

EXPORTS = [
    "formats-exports/_baseline_pubmed.ris",
    "formats-nbib/pubmed-depression-set.nbib",
    "formats-pubmed-xml/pubmed-29768149.xml",
]


def test_the_examples_work(mirror, manual, tiny_bert):
    shutil.copy(mirror / EXPORTS[0], "pubmed-set.txt")
    shutil.copy(mirror / "cohen-2006/NSAIDS.csv", "sample.csv")
    shutil.copy(mirror / "formats-exports/_baseline_embase.ris", "rest.ris")
    with manual("docs/screening.md") as page:
        done = page.run("harness predict rct-screening", *(mirror / name for name in EXPORTS[1:]), "--json")
        assert done.json["decisions"] == {"include": 1, "review": 1, "unlikely": 52, "exclude": 0}
        assert read_table(Path("screened.xlsx")).rows[0]["pmid"] == "29768149"  # The one trial.
        assert page.python("harness.predict")["result"].n == 50

        page.run("harness init")
        done = page.run("harness predict sample.yaml", "--json")
        assert (done.json["n"], done.json["decisions"]["exclude"]) == (10, 0)

        small = {"model": Path(tiny_bert(Path("tiny"))).resolve(), "max_tokens": 8, "train.batch_size": 512}
        page.run(
            "harness export", "--min-recall=1", *(f"--set=systems.minilm.{key}={value}" for key, value in small.items())
        )
        names = page.python("pipeline", title="Gout", abstract="Patients were randomly assigned.")
        assert names["scores"].keys() == {"true", "false"}
        assert names["flagged"] in (True, False)
