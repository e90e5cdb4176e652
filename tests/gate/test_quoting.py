"""A check quotes only what the readers of its repository can already see."""

import json

import pytest

import harness
from harness.gate.changes import Quotable
from tests.gate.conftest import obeying
from tests.support.extraction import DATASET, EXTRACTOR, right_answer, trials
from tests.support.project import documents
from tests.support.server import prompt_of

NOTES = [row | {"id": f"MRN{7000 + at}", "text": f"Jane Roe. {row['text']}"} for at, row in enumerate(documents(60))]


@pytest.fixture
def everything(written):
    """All that a check prints and writes, in every format."""
    return lambda **options: "\n".join([*written(**options), written("--json", **options)[0]])


def ignored(repo):
    repo.write(".gitignore", "test.csv\n")


def encrypted(repo):
    repo.write(".gitattributes", "test.csv filter=git-crypt\n")


def linked(repo):
    repo.write(".gitignore", "notes.csv\n")
    (repo.folder / "test.csv").rename(repo.folder / "notes.csv")
    (repo.folder / "test.csv").symlink_to("notes.csv")


@pytest.mark.parametrize("hide", [None, ignored, encrypted, linked])
@pytest.mark.parametrize("against", ["HEAD", "../base"])
def test_texts_and_ids_are_quoted_only_from_a_committed_file(repo, cli, everything, hide, against):
    repo.csv("test.csv", NOTES)
    repo.llm_card({"examples": 2}, gate={"must_stay_right": ["MRN7003"]})
    repo.write("prompt.md", "{% for one in examples %}{{ one.text | length }}{% endfor %}\n{{ text }}")
    hide and hide(repo)
    repo.commit()
    assert cli("run", "card.yaml", "--out", "../base").code == 0
    repo.write("prompt.md", "miss every 3\n" + (repo.folder / "prompt.md").read_text())
    said = everything(against=against)
    assert "20 items got worse" in said
    assert ("Jane Roe" in said, "MRN" in said, "went wrong: row 4." in said) == (not hide, not hide, bool(hide))


def test_rows_that_are_not_committed_yet_are_not_quoted(repo, cli, everything):
    repo.start(60)
    repo.csv("test.csv", NOTES)
    cli("run", "card.yaml", "--out", "../base")
    repo.tell("miss every 3")
    said = everything(against="../base")
    assert "row 4" in said and "Jane Roe" not in said


def test_an_extractors_answers_about_private_notes_are_not_quoted(repo, server, everything):
    ignored(repo)
    for split, start in (("train", 100), ("validation", 200), ("test", 0)):
        repo.csv(f"{split}.csv", trials(9, start))
    server.answer = lambda body: json.dumps(right_answer(body) | ({"drug": "Jane Roe"} if body["model"] == "b" else {}))
    repo.card({"llm": EXTRACTOR}, DATASET, metrics=["rouge1"])
    repo.commit()
    repo.card({"llm": EXTRACTOR | {"model": "mock/b"}}, DATASET, metrics=["rouge1"])
    said = everything()
    assert "got worse" in said and "Jane Roe" not in said and "aspirin" not in said


def test_a_prompt_that_git_does_not_track_is_not_quoted(repo, everything):
    repo.start(60)
    repo.write("new.md", "Jane Roe was in no trial.\n{{ text }}")
    repo.llm_card({"prompt": "new.md"})
    assert "+prompt: new.md" in everything() and "Jane Roe" not in everything()
    repo.git("add", "new.md")
    assert "+Jane Roe" in everything()


def test_a_servers_error_about_a_private_note_is_not_quoted(repo, server, written):
    ignored(repo)
    repo.start(60)
    repo.csv("test.csv", NOTES)
    repo.tell("Be careful.")
    server.answer = lambda b: (400, {"error": {"message": prompt_of(b)}}) if "careful" in prompt_of(b) else obeying(b)
    said = "".join(written())
    assert "requests failed" in said and "Jane Roe" not in said


def test_a_mistake_in_private_data_is_placed_but_not_quoted(repo, check, cli):
    ignored(repo)
    repo.start(60)
    repo.csv("test.csv", [*NOTES, NOTES[0]])
    done = check()
    assert (done.code, "test.csv:62" in done.err, "MRN" in done.err) == (2, True, False)
    assert "MRN7000" in cli("validate", "card.yaml", "--data").err


@pytest.mark.parametrize(
    ("source", "public"),
    [
        ({"url": "https://raw.githubusercontent.com/a/b/c/test.csv"}, True),
        ({"url": "https://raw.githubusercontent.com/a/b/c/test.csv?token=x", "format": "csv"}, False),
        ({"url": "https://files.hospital.example/test.csv"}, False),
        ({"hub": "hospital/notes", "revision": "a" * 40}, False),
    ],
)
def test_a_pinned_address_must_be_public(repo, source, public):
    """Nothing is downloaded to decide it."""
    pinned = source | ({"sha256": "0" * 64} if "url" in source else {})
    assert Quotable.of(harness.load(repo.llm_card(dataset={"splits": {"test": pinned}}))).items == public


def test_a_note_that_was_taken_out_of_a_run_folders_prompt_is_not_quoted(repo, cli, everything):
    repo.llm_card()
    repo.tell("Jane Roe was in no trial.")
    cli("run", "card.yaml", "--out", "../base")
    repo.tell("Be careful.")
    repo.commit()
    said = everything(against="../base")
    assert "+Be careful." in said and "Jane Roe" not in said


def test_an_extractors_answers_about_committed_texts_are_quoted(repo, server, everything):
    for split, start in (("train", 100), ("validation", 200), ("test", 0)):
        repo.csv(f"{split}.csv", trials(9, start))
    server.answer = lambda body: json.dumps(right_answer(body) | ({"drug": "tea"} if body["model"] == "b" else {}))
    repo.card({"llm": EXTRACTOR}, DATASET, metrics=["rouge1"])
    repo.commit()
    repo.card({"llm": EXTRACTOR | {"model": "mock/b"}}, DATASET, metrics=["rouge1"])
    said = everything()
    assert "drug: tea" in said and "drug: aspirin 75 mg" in said
