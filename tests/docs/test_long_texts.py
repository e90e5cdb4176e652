from pathlib import Path


def test_the_card_works(manual, here, tiny_bert):
    here.card({"words": {"kind": "baseline"}}, name="articles.yaml")
    with manual("docs/long-texts.md") as page:
        here.write("long.yaml", page.block("yaml"))
        done = page.run("harness run", "--set", f"systems.whole.model={tiny_bert(Path('tiny'))}", "--json")
    assert len(done.json["systems"]) == 7
