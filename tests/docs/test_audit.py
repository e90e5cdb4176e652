import csv
from pathlib import Path

from tests.support.project import Project, documents


def fill(here, sheet, label_of):
    with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"label": label_of(row["text"])} for row in csv.DictReader(file)]
    here.csv(sheet, rows)


def test_the_guide_works(manual, monkeypatch):
    def truth(text):
        return "reportable" if "randomly" in text else "benign"

    here = Project(Path.cwd())
    here.csv("production.csv", [{"id": r["id"], "text": r["text"], "label": truth(r["text"])} for r in documents(1600)])
    columns = ["note", "guided", "plain", "extracted", "gold", "field"]
    for name in ("explanations.csv", "pairs.csv"):
        here.csv(name, [{column: f"{column} {at}" for column in columns} for at in range(4)])
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)  # The app itself is driven in tests/audit/test_app.py.
    with manual("docs/audit.md") as page:
        assert "Review 1,506 documents." in page.run("harness audit plan --accuracy").out
        page.run("harness audit plan --reading")
        assert "Drew 1,506 of 1,600" in page.run("harness audit sample").out
        assert page.run("harness audit serve", "--port", 0).out.count("http://127.0.0.1") == 3
        page.run("harness audit export")
        fill(here, "sheet.csv", truth)
        assert "100 new" in page.run("harness audit import").out
        assert "No verdict: look 1 of 12" in page.run("harness audit report", code=3).out
        assert "Wrote 0 notes" in page.run("harness audit notes").out
        page.run("harness audit dataset")
        assert page.run("harness run", "--json").json["systems"]["deployed"]["metrics"]["mcc"]["value"] == 1
        assert "Put 4 pairs" in page.run("harness audit rate").out
        assert "Put 4 pairs" in page.run("harness audit match").out
