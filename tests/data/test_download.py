import hashlib
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support import LLM

COMMIT = "a" * 40


@pytest.fixture
def site():
    """Serves `site.files` by path, and lists in `site.asked` what was requested."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length") or 0))
            server.asked.append(self.path)
            content = server.files.get(urlsplit(self.path).path)
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
            if content is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            self.wfile.write(content if content and self.command != "HEAD" else b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def pinned_card(project, site):
    content = (project.folder / "test.csv").read_bytes()
    site.files["/data.csv"] = content
    pin = {"url": f"{site.url}/data.csv", "sha256": hashlib.sha256(content).hexdigest()}
    return project.card({"llm": LLM}, {"splits": {"test": pin}})


def test_a_pinned_file_is_downloaded_once(project, site, cli):
    card = pinned_card(project, site)
    assert [cli("data", "fetch", card).code for _ in range(2)] == [0, 0]
    assert site.asked == ["/data.csv"]


def test_the_mirror_is_searched_by_hash_before_any_download(project, site, cli, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA_MIRROR", str(project.folder))
    assert cli("data", "fetch", pinned_card(project, site)).code == 0
    assert site.asked == []


def test_a_changed_file_is_bad_input_and_a_missing_one_is_an_incomplete_run(project, site, cli):
    card = pinned_card(project, site)
    site.files["/data.csv"] += b"x"
    changed = cli("data", "fetch", card)
    assert (changed.code, "but the card pins" in changed.err) == (2, True)
    site.files.clear()
    missing = cli("data", "fetch", card)
    assert (missing.code, "HARNESS_DATA_MIRROR" in missing.err) == (3, True)


def test_a_hub_dataset_is_read_at_its_revision_with_class_names(project, site, tmp_path):
    import datasets
    import pyarrow.parquet

    features = datasets.Features(text=datasets.Value("string"), design=datasets.ClassLabel(names=["other", "rct"]))
    table = pyarrow.table({"text": ["a", "b", "c"], "design": [1, 0, 0]}, schema=features.arrow_schema)
    pyarrow.parquet.write_table(table, parquet := io.BytesIO())
    listing = [{"type": "file", "path": "test.parquet", "size": parquet.tell(), "oid": "b" * 40}]
    about = {"id": "org/trials", "sha": COMMIT, "siblings": [{"rfilename": "test.parquet"}]}
    site.files = {
        "/api/datasets/org/trials": json.dumps(about).encode(),
        f"/api/datasets/org/trials/revision/{COMMIT}": json.dumps(about).encode(),
        f"/api/datasets/org/trials/tree/{COMMIT}": json.dumps(listing).encode(),
        f"/api/datasets/org/trials/paths-info/{COMMIT}": json.dumps(listing).encode(),
        f"/datasets/org/trials/resolve/{COMMIT}/test.parquet": parquet.getvalue(),
    }
    card = project.card({"llm": LLM}, {"splits": {"test": {"hub": "org/trials", "revision": COMMIT}}, "id": None})
    script = f"import harness; print([e.gold for e in harness.load({str(card)!r}).data().test])"
    environment = os.environ | {"HF_ENDPOINT": site.url, "HF_HOME": str(tmp_path / "hf")}
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
        assert done.stdout.strip() == "['true', 'false', 'false']", done.stderr
        site.files.clear()


def test_an_offline_run_downloads_nothing(project, site, server, cli):
    done = cli("run", pinned_card(project, site), "--offline")
    assert (done.code, "the run is offline" in done.err, site.asked) == (3, True, [])


def test_an_endless_download_is_stopped(project, site, cli, monkeypatch):
    monkeypatch.setattr("harness.data.limits.MAX_FILE", 100)
    assert "so it is not downloaded" in cli("data", "fetch", pinned_card(project, site)).err
