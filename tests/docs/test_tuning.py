import socket
from pathlib import Path

from harness.runner.ray.connection import disconnect


def test_the_examples_work(manual, here, tutorial):
    tutorial(40)
    rows = [{"id": at, "title": f"Trial {at}", "abstract": "pain " * 130, "relevant": at % 2} for at in range(40)]
    here.csv("articles.csv", rows)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Held, and not listening.
        with manual("docs/tuning.md", **{"HEAD:6379": f"127.0.0.1:{ours.getsockname()[1]}"}) as page:
            Path("tuned.yaml").write_text(page.block("yaml"))
            two = ["--set", "dataset.folds.k=2", "--json"]
            try:
                on_ray = page.run("harness run tuned.yaml --ray  ", *two, "--system", "tfidf")
            finally:
                disconnect()
            assert "Ray" in on_ray.err

            systems = page.run("harness run tuned.yaml", *two).json["systems"]
            assert list(systems)[-4:] == ["sensitive", "half-part1", "half-part2", "either"]
            assert len(systems["sensitive"]["fitted"][0]["details"]["sweep"]["trials"]) == 3
            # Work that the cache holds is not sent, so this joins nothing.
            again = page.run("harness run tuned.yaml --ray HEAD", *two).json["systems"]
            assert again["tfidf"]["metrics"] == on_ray.json["systems"]["tfidf"]["metrics"]

            page.run("harness run surveillance", "--dry-run")
