from pathlib import Path

from tests.gate.conftest import Repository


def test_a_published_prompt_is_a_regression(mirror, manual, cli):
    repo = Repository(Path.cwd())
    repo.git("init", "--initial-branch=main")
    with manual("docs/reference/gate.md") as page:
        repo.write("card.yaml", published := page.block("yaml"))
    repo.commit()
    repo.write("card.yaml", published.replace("P6", "P7"))
    found = cli("check", "card.yaml", "--against", "main", "--system", "gpt-4", "--early-stop", "--json").json
    system = found["cards"][0]["systems"]["gpt-4"]
    assert (system["verdict"], system["n"]) == ("regression", 134)
