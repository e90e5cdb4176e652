from pathlib import Path

from tests.support.project import Project, documents


def test_the_examples_work(manual, cli):
    project = Project(Path.cwd())
    about = ({"sex": "FM"[at % 3 == 0], "age": 20 + at % 2, "journal": "Trials"} for at in range(20))
    project.csv(
        "test.csv", [row | more | {"said": row["design"]} for row, more in zip(documents(20), about, strict=True)]
    )
    project.card(
        {"theirs": {"kind": "imported", "source": "test.csv", "join": "id", "label": "said"}},
        {"splits": {"test": "test.csv"}},
        name="base.yaml",
    )
    with manual("docs/report.md") as page:
        project.write("card.yaml", "extends: base.yaml\n" + page.block("yaml", "slices"))
        assert cli("run", "card.yaml", "--out", "runs/trials").code == 0
        written = Path("runs/trials/report.html")
        written.unlink()
        page.run("harness report runs/trials")
        page.run("harness report runs/trials --out")
        assert "Scores by sex, age, journal" in written.read_text()
        assert Path("review.html").read_text() == written.read_text()
