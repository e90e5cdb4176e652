from pathlib import Path


def test_the_examples_work(manual, server, tutorial, tiny_bert):
    tutorial(30)
    Path("trials.yaml").unlink()
    with manual("docs/cards.md") as page:
        page.run("harness init")
        page.run("harness validate")
        page.run("harness run trials.yaml  ")
        assert Path("runs/trials/report.html").is_file() and server.requests == []
        assert list(page.run("harness run trials.yaml --model", "--json").json["systems"]) == ["tfidf", "classifier"]

        Path("compare.yaml").write_text(page.block("yaml", "ensemble"))
        small = [f"--set=systems.minilm.{one}" for one in (f"model={tiny_bert(Path('tiny'))}", "train.epochs=1")]
        systems = page.run("harness run compare.yaml", *small, "--json").json["systems"]
        assert list(systems) == ["tfidf", "search", "minilm", "vote"]
        assert systems["search"]["metrics"]["mcc"]["value"] == 1
        page.run("harness compare")

        Path("variations.yaml").write_text(page.block("yaml", "matrix"))
        assert len(page.run("harness run variations.yaml", "--json").json["systems"]) == 4
        done = page.run("harness run trials.yaml --set", "--limit", 10, "--json")
        assert list(done.json["systems"]["tfidf"]["metrics"]) == ["f1", "ppv", "npv"]
        assert "study-type" in page.run("harness list").out
