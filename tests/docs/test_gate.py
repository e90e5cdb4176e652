import shlex
from pathlib import Path

from ruamel.yaml import YAML

from tests.gate.conftest import PROMPT, Repository, obeying


def test_the_examples_work(manual, tutorial, cli, server):
    repo, server.answer = Repository(Path.cwd()), obeying
    repo.git("init", "--initial-branch=main")
    tutorial(60)
    Path("trials.yaml").unlink()
    with manual("docs/gate.md") as page:
        page.run("harness init")
        card = YAML().load(Path("card.yaml"))
        card.update(YAML().load(page.block("yaml", "gate:")))
        card["systems"]["classifier"]["prompt"] = "prompt.md"
        YAML().dump(card, Path("card.yaml"))
        repo.write("prompt.md", PROMPT)
        base = repo.commit()
        assert "margin" in page.run("harness validate").out
        cli("run", "card.yaml", "--out", "runs/before")

        repo.tell("miss every 3")
        for start in ("harness check card.yaml --against main", "harness check card.yaml --against runs"):
            assert "demo-001" in page.run(start, code=1).out
        page.run("harness check --against main", code=1)
        assert "## Regression" in Path("check.md").read_text()

        job = YAML().load(page.block("yaml", "GIT_DEPTH"))["check"]
        assert len(list(Path().glob(job["script"][0].removeprefix("pip install ")))) == 1
        assert cli(*shlex.split(job["script"][-1].replace("$CI_MERGE_REQUEST_DIFF_BASE_SHA", base))[1:]).code == 1
        assert "<failure" in Path(job["artifacts"]["reports"]["junit"]).read_text()
