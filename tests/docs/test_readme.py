from pathlib import Path


def test_the_run_prints_what_is_shown(mirror, manual, tutorial, cli, tiny_bert):
    tutorial(40)
    with manual("README.md") as page:
        page.shows(page.run("harness run rct-detection"), "On MCC")

        Path("card.yaml").write_text(page.block("yaml"))
        small = [f"systems.biolinkbert.model={tiny_bert(Path('tiny'))}", "systems.biolinkbert.max_tokens=64"]
        done = cli("run", "card.yaml", "--model", "openai/gpt-5.5", "--set", small[0], "--set", small[1], "--json")
        assert (done.code, list(done.json["systems"])) == (0, ["tfidf", "biolinkbert", "classifier"])
