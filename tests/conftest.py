import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from harness.cli import main
from harness.models.chat.providers import PROVIDERS, variable
from tests.support.project import Project
from tests.support.server import ChatServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
MIRROR = os.environ.get("HARNESS_DATA_MIRROR") and Path(os.environ["HARNESS_DATA_MIRROR"]).resolve()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """A cache and working folder of the test's own, and no way to reach a real provider."""
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith("HARNESS_"):
            monkeypatch.delenv(name)
    for name in PROVIDERS:
        monkeypatch.setenv(variable(name, "BASE_URL"), "tests must start a server and set this")
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    # Or every site that a test builds would also write the pages of the shipped tracks.
    monkeypatch.setattr("harness.leaderboard.verify.shipped_shelves", list)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")


@pytest.fixture
def mirror(monkeypatch):
    """The folder of real data."""
    if not MIRROR or not MIRROR.is_dir():
        (pytest.fail if MIRROR else pytest.skip)("needs the real data: see tests/real_data.py")
    monkeypatch.setenv("HARNESS_DATA_MIRROR", str(MIRROR))
    return MIRROR


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def server(monkeypatch):
    """Serves the models `mock/…`."""
    running = ChatServer()
    monkeypatch.setenv("MOCK_BASE_URL", running.url)
    yield running
    running.close()


@pytest.fixture(scope="module")
def browser():
    """Chromium, through Playwright. It keeps an event loop running, so it is not held beyond one module."""
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium: put it on PATH, or set CHROMIUM")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=path)
        yield running
        running.close()


@pytest.fixture
def page(browser):
    """A page that fails the test if it raises an error or asks for anything beyond files and loopback."""
    context, faults = browser.new_context(), []

    def block(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), block)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    yield context.new_page()
    context.close()
    assert faults == []


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["harness", *map(str, arguments)])
        capsys.readouterr()
        umask = os.umask(0o022)
        with pytest.raises(SystemExit) as stopped:
            main()
        os.umask(umask)
        return Finished(int(stopped.value.code or 0), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny_bert():
    """Saves a two-layer BERT with random weights: with a head if it is given label names, and otherwise without."""
    import torch
    import transformers

    from tests.support.project import documents

    words = {word for row in documents(200) for word in row["text"].lower().replace(".", " ").replace(":", " ").split()}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]

    def save(folder, labels=None, reverse=False, seed=0):
        torch.manual_seed(seed)
        config = transformers.BertConfig(
            vocab_size=len(vocabulary),
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=2,
            intermediate_size=64,
            max_position_embeddings=64,
            initializer_range=0.5 if labels else 0.05,
            **({"id2label": dict(enumerate(labels[::-1] if reverse else labels))} if labels else {}),
        )
        model = (transformers.BertForSequenceClassification if labels else transformers.BertModel)(config)
        if reverse:
            for parameter in model.classifier.parameters():
                parameter.data = parameter.data.flip(0)
        model.save_pretrained(folder)
        transformers.BertTokenizer(vocab={word: at for at, word in enumerate(vocabulary)}).save_pretrained(folder)
        return folder.name

    return save
