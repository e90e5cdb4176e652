import shutil
from unittest.mock import patch

import pytest

from harness.core.files import BUNDLED
from tests.support import LLM
from tests.support.project import documents
from tests.support.server import prompt_of


def refused(done, *phrases):
    assert (done.code, done.out) == (2, "")
    assert "Traceback" not in done.err
    for phrase in phrases:
        assert phrase in done.err


def test_an_unknown_revision_is_named(repo, check):
    repo.start(30)
    refused(check(against="mian"), "'mian'", "git fetch")
    refused(check(against="--output=x"), "neither a run folder nor a revision")


def test_a_shallow_clone_is_told_how_to_deepen(repo, check, tmp_path, monkeypatch):
    repo.start(30)
    repo.commit()
    repo.git("clone", "--depth=1", repo.folder.as_uri(), str(tmp_path / "shallow"))
    monkeypatch.chdir(tmp_path / "shallow")
    refused(check(against="HEAD~1"), "shallow clone", "--unshallow", "fetch-depth: 0")
    assert check().code == 0


def test_p20_nothing_to_check_is_never_a_pass(repo, check, cli, project, tmp_path):
    repo.commit()
    repo.llm_card()
    refused(check(), "HEAD has no such card", "Commit the card")
    repo.start(30)
    refused(cli("check", "crad.yaml", "--against", "HEAD"), "Did you mean 'card.yaml'")
    refused(cli("check", "demo", "--against", "HEAD"), "not in your git repository")
    refused(cli("check", project.card({"llm": LLM}), "--against", "HEAD"), "not in your git repository")
    refused(check(against=tmp_path / "runs"), "neither a run folder")
    refused(check("--system", "lmm"), "no system 'lmm'")
    refused(check("--set", "dataset.where.id=none"), "selects none")
    repo.write("test.csv", "id,text,design\n")
    repo.commit()
    refused(check(), "is empty")


def test_a_mistake_in_the_baseline_is_named_as_git_would(repo, check):
    repo.start(30, system={"repaets": 2})
    repo.llm_card()
    refused(check(), "HEAD:card.yaml:", "repeats")


@pytest.mark.parametrize(
    ("file", "change", "what"),
    [
        ("test.csv", {"design": "other"}, "their labels"),
        ("test.csv", {"text": "Study 0. New."}, "the texts"),
        ("train.csv", {"text": "Study 1000. New."}, "training"),
        ("test.csv", {"journal": "B"}, "the values of journal"),
    ],
)
def test_a_run_folder_needs_the_same_data_and_a_revision_the_same_training_items(
    repo, check, cli, tmp_path, file, change, what
):
    starts = {"test.csv": 0, "train.csv": 1000, "validation.csv": 2000}
    rows = {name: [row | {"journal": "A"} for row in documents(20, start)] for name, start in starts.items()}
    for name, own in rows.items():
        repo.csv(name, own)
    repo.llm_card(dataset={"fields": ["journal"]}, others={"tfidf": {"kind": "baseline"}})
    repo.commit()
    cli("run", "card.yaml", "--out", tmp_path / "base")
    repo.csv(file, [rows[file][0] | change, *rows[file][1:]])
    if file == "train.csv":
        refused(check(), "different data", "items of tfidf", "Commit the change of data by itself")
    else:
        assert (check().code, check().card["items"]["corrected"]) == (0, ["row 1"])
    refused(check(against=tmp_path / "base"), "different data", what, "Run the baseline again")


def test_a_folder_cannot_stand_in_for_the_branch_of_its_name(repo, check, cli):
    repo.start(30)
    repo.tell("miss every 3")
    cli("run", "card.yaml", "--out", "main")
    refused(check(against="main"), "both a run folder and a revision")
    assert check(against="./main").code == 0


@pytest.mark.parametrize("folder", ["data", "../data"])
def test_data_that_git_does_not_hold_is_read_as_it_is_now(repo, check, folder):
    (repo.folder / folder).mkdir()
    repo.csv(f"{folder}/test.csv", documents(60))
    repo.write(".gitignore", "data/\n")
    repo.start(dataset={"splits": {"test": f"{folder}/*.csv"}})
    repo.tell("miss every 3")
    assert check("--allow-path", "../data").code == 1
    assert [path.name for path in (repo.folder / folder).iterdir()] == ["test.csv"]


def test_a_prompt_that_git_does_not_hold_has_no_baseline(repo, check):
    repo.write(".gitignore", "private/\n")
    repo.write("private/prompt.txt", "{{ text }}")
    repo.start(30, system={"prompt": "private/prompt.txt"})
    refused(check(), "private/prompt.txt", "Commit it")


def test_a_full_path_cannot_bring_the_new_prompt_into_the_baseline(repo, check):
    repo.start(30, system={"prompt": str(repo.folder / "prompt.md")})
    repo.tell("miss every 3")
    refused(check(), "full path")


def test_a_new_file_that_hides_a_bundled_prompt_is_a_change(repo, check):
    repo.start(60, system={"prompt": "classify.md"})
    repo.write("classify.md", "miss every 3 {{ text }}")
    assert check().code == 1


def test_predictions_that_git_does_not_hold_never_pass_as_unchanged(repo, check):
    repo.write(".gitignore", "theirs.csv\n")
    repo.csv("theirs.csv", [{"id": row["id"], "said": row["design"]} for row in documents(10)])
    repo.card({"llm": {"kind": "imported", "source": "theirs.csv", "join": "id", "label": "said"}})
    repo.commit()
    repo.csv("theirs.csv", [{"id": row["id"], "said": "rct"} for row in documents(10)])
    done = check()
    assert (done.code, "theirs.csv" in done.rules["baseline"]["message"]) == (4, True)


def test_a_prompt_in_a_submodule_is_read_as_it_was(repo, check, tmp_path):
    inner = type(repo)(tmp_path / "inner")
    inner.git("init")
    inner.tell("")
    inner.commit()
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.folder), "shared")
    repo.start(60, system={"prompt": "shared/prompt.md"})
    repo.write("shared/prompt.md", "miss every 3 {{ text }}")
    assert check().code == 1


@pytest.mark.parametrize("file", ["prompts/classify.md", "prompts/parts/reply-format.md", "tasks/demo.yaml"])
def test_in_a_clone_of_the_project_the_bundled_files_have_a_history(repo, cli, file):
    shutil.copytree(BUNDLED / "prompts", repo.folder / "prompts")
    shutil.copytree(BUNDLED / "tasks" / "demo", repo.folder / "tasks" / "demo")
    repo.csv("tasks/demo/test.csv", [row | {"title": "", "abstract": row["text"]} for row in documents(60)])
    repo.write("tasks/demo.yaml", (BUNDLED / "tasks" / "demo.yaml").read_text())
    repo.write("tasks/mine.yaml", "extends: demo\nsystems: {llm: {kind: llm, model: mock/small}}\n")
    repo.commit()
    text = (repo.folder / file).read_text()
    repo.write(file, text.replace("Does this", "miss every 3") if "demo" in file else f"{text}miss every 3\n")
    with patch("harness.gate.api.BUNDLED", repo.folder):
        assert cli("check", "mine", "--against", "HEAD", "--system", "llm").code == 1


@pytest.mark.parametrize(("file", "words"), [("fields.yaml", "design: Be brief."), ("reply-format.md", "Be brief.")])
def test_in_a_clone_of_the_project_an_extractors_bundled_wording_has_a_history(repo, check, server, file, words):
    shutil.copytree(BUNDLED / "prompts", repo.folder / "prompts")
    repo.card({"llm": LLM | {"kind": "extractor"}}, dataset={"extract": {"design": "design"}}, metrics=["rouge1"])
    repo.commit()
    repo.write(f"prompts/extraction/{file}", f"{(BUNDLED / 'prompts/extraction' / file).read_text()}{words}\n")
    with patch("harness.gate.api.BUNDLED", repo.folder):
        assert check().llm["changed"]
    assert {"Be brief." in prompt_of(body) for body in server.take()} == {True, False}


def test_without_a_card_those_that_the_change_affects_are_checked(repo, cli, server):
    def checked():
        done = cli("check", "--against", "HEAD", "--json")
        return done.code, {card["path"]: card["verdict"] for card in done.json["cards"]}

    repo.write("other.md", "Another question. {{ text }}")
    repo.write("criteria.yaml", "name: mine\ncriteria: {blind: It is blinded.}\n")
    repo.write(".yamllint.yaml", "extends: default\n")
    repo.write("more/child.yml", "extends: ../card.yaml\n")
    repo.card({"llm": LLM | {"prompt": "other.md"}}, name="other.yaml")
    repo.card({"llm": LLM | {"criteria": "criteria.yaml"}}, name="appraise.yaml")
    repo.start(60)
    assert checked() == (0, {})

    repo.tell("miss every 3")
    repo.card({"llm": LLM}, name="new.yaml")
    assert checked() == (1, {"card.yaml": "regression", "more/child.yml": "regression"})
    assert "new.yaml is new" in cli("check", "--against", "HEAD").out
    repo.commit()
    repo.write("criteria.yaml", "name: mine\ncriteria: {blind: It is double-blind.}\n")
    assert list(checked()[1]) == ["appraise.yaml"]
    repo.commit()
    (repo.folder / "other.yaml").unlink()
    assert checked() == (1, {"other.yaml": "regression"})


@pytest.mark.parametrize(("file", "text"), [("prompt.md", "{{ text"), ("card.yaml", "{"), ("card.yaml", "name: x")])
def test_without_a_card_one_that_the_change_breaks_is_not_overlooked(repo, cli, file, text):
    repo.start(30)
    repo.write(file, text)
    refused(cli("check", "--against", "HEAD"), file)


def test_the_changes_attributes_do_not_convert_the_baselines_files(repo, check):
    repo.start(60)
    repo.write(".gitattributes", "prompt.md working-tree-encoding=IBM037\n")
    repo.tell("miss every 3")
    done = check()
    assert (done.code, done.llm["metrics"]["mcc"]["baseline"]) == (1, 1)


@pytest.mark.parametrize(
    ("link", "target", "card"), [("now.yaml", "{}/card.yaml", "now.yaml"), ("now", "{}", "now/card.yaml")]
)
def test_a_link_that_now_leads_to_another_card_is_a_change(repo, cli, link, target, card):
    repo.start(60)
    for folder, words in (("good", ""), ("bad", "miss every 3")):
        repo.write(f"{folder}/card.yaml", "extends: ../card.yaml\nsystems: {llm: {prompt: own.md}}\n")
        repo.write(f"{folder}/own.md", f"{words} {{{{ text }}}}")
    (repo.folder / link).symlink_to(target.format("good"))
    repo.commit()
    (repo.folder / link).unlink()
    (repo.folder / link).symlink_to(target.format("bad"))
    assert cli("check", card, "--against", "HEAD").code == 1


def test_a_link_that_moves_between_two_files_of_one_card_is_a_change(repo, cli):
    repo.start(60)
    repo.write("good.md", "{{ text }}")
    repo.write("bad.md", "miss every 3 {{ text }}")
    others = "a: {extends: llm, prompt: good.md}, b: {extends: llm, prompt: bad.md}"
    repo.write("both.yaml", f"extends: card.yaml\nsystems: {{llm: {{prompt: current.md}}, {others}}}\n")
    (repo.folder / "current.md").symlink_to("good.md")
    repo.commit()
    (repo.folder / "current.md").unlink()
    (repo.folder / "current.md").symlink_to("bad.md")
    assert cli("check", "--against", "HEAD").code == 1


def test_a_folder_cannot_stand_in_for_a_commit_that_was_not_fetched(repo, check, cli):
    repo.start(30)
    cli("run", "card.yaml", "--out", "1f" * 20)
    refused(check(against="1f" * 20), "git fetch")


def test_a_repository_without_commits_is_told_to_make_one(repo, check):
    repo.llm_card()
    refused(check(against="main"), "no commit yet")
