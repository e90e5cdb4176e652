"""The gate never passes an edit to code without having run both versions of it."""

import py_compile
import shutil
import sys
import venv

import pytest

from harness import gate
from tests.runner.test_plugins import RULE
from tests.support.own_code import TRIAGE
from tests.support.plugins import Site
from tests.support.project import documents

WORDING = "def says_trial(text, word):\n    return word in text\n"
PACKAGING = '[project]\nentry-points."harness.systems".rule = "rule:Rule"\n'


@pytest.fixture(params=["src", ".venv/site-packages"], ids=["editable", "copied"])
def plugin(request, repo, monkeypatch):
    """A committed plug-in, and a function that edits a file and installs it again."""
    site = Site(repo.folder / request.param)
    monkeypatch.syspath_prepend(site.folder)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    for module, code in (("wording", WORDING), ("rule", RULE)):
        site.write(module, code, **({"rule": "Rule"} if module == "rule" else {}))
        repo.write(f"src/{module}.py", code)
    for name, text in ((".gitignore", ".venv"), ("word.txt", "randomly"), ("pyproject.toml", PACKAGING)):
        repo.write(name, text)
    repo.csv("test.csv", documents(200))
    repo.card({"rule": {"kind": "rule", "words": "word.txt"}})
    repo.commit()

    def edit(name, old, new):
        path = repo.write(name, (repo.folder / name).read_text().replace(old, new))
        if path.suffix == ".py" and path.parent != site.folder:
            shutil.copy(path, site.folder)
        site.unload()

    yield edit
    site.unload()


@pytest.mark.parametrize(
    "edit",
    [("src/wording.py", " in ", " not in "), ("word.txt", "randomly", "cohort"), ("pyproject.toml", ":Rule", ":Other")],
)
def test_an_edit_to_an_installed_plugin_never_passes_against_a_revision(repo, plugin, cli, edit):
    repo.write("notes.txt", "An edit to something else.")
    assert "Unchanged" in cli("check", "card.yaml", "--against", "HEAD").out
    assert "affects no card" in cli("check", "--against", "HEAD").out
    plugin(*edit)
    for card in (["card.yaml"], []):
        done = cli("check", *card, "--against", "HEAD", "--json")
        (finding,) = done.json["cards"][0]["systems"]["rule"]["findings"]
        assert (done.code, edit[0] in finding["message"], "--out DIR" in finding["message"]) == (4, True, True)


@pytest.mark.parametrize(
    ("edit", "editable", "copied"),
    [
        (("src/wording.py", " in ", " not in "), 1, 4),
        (("src/wording.py", "word in text", "text.count(word) > 0"), 0, 4),
        (("word.txt", "randomly", "cohort"), 1, 1),
    ],
)
def test_with_permission_each_side_runs_its_own_editable_plugin(plugin, cli, request, edit, editable, copied):
    plugin(*edit)
    done = cli("check", "--against", "HEAD", "--allow-code")
    assert (done.code, edit[0] in done.out) == (
        editable if "editable" in request.node.name.split("[")[1] else copied,
        True,
    )


@pytest.mark.parametrize("plugin", ["src"], indirect=True)
def test_a_plugin_that_reaches_todays_code_never_passes(repo, plugin, cli):
    plugin("src/rule.py", "from wording", f"import sys\nsys.path.insert(0, '{repo.folder}/src')\nfrom wording")
    repo.commit()
    plugin("src/wording.py", " in ", " not in ")
    done = cli("check", "--against", "HEAD", "--allow-code")
    assert (done.code, "read src/wording.py" in done.out) == (4, True)


@pytest.mark.parametrize("plugin", ["src"], indirect=True)
def test_what_a_plugin_answered_from_todays_files_is_never_used_again(repo, plugin, cli):
    plugin("src/rule.py", "open(self.words)", f"open('{repo.folder}/' + self.words)")
    repo.commit()
    plugin("word.txt", "randomly", "cohort")
    assert [cli("check", "--against", "HEAD", "--allow-code").code for _ in range(2)] == [4, 4]
    plugin("word.txt", "cohort", "randomly")
    assert cli("run", "card.yaml", "--json").json["systems"]["rule"]["metrics"]["mcc"]["value"] == 1


@pytest.mark.parametrize("plugin", ["src"], indirect=True)
def test_a_cache_in_the_repository_is_no_part_of_the_change(repo, plugin, cli, monkeypatch):
    monkeypatch.setenv("HARNESS_HOME", ".cache/harness")
    cli("run", "card.yaml")
    plugin("src/wording.py", "word in text", "text.count(word) > 0")
    assert cli("check", "--against", "HEAD", "--allow-code").code == 0


@pytest.mark.parametrize("plugin", ["src"], indirect=True)
def test_what_a_baseline_spends_in_its_own_process_counts(repo, plugin, cli, server, monkeypatch):
    monkeypatch.setenv("MOCK_PRICE", "1,1")
    repo.llm_card(others={"rule": {"kind": "rule"}})
    repo.commit()
    repo.tell("Read with care.")
    plugin("src/wording.py", "word in text", "text.count(word) > 0")
    found = gate.check("card.yaml", against="HEAD", allow_code=True, quiet=True, limit=100)
    assert found.cards[0].requests == len(server.take()) == 200
    repo.tell("Read with zeal.")  # Only the candidate is new, so this costs half as much.
    again = gate.check("card.yaml", against="HEAD", allow_code=True, quiet=True, limit=100)
    assert again.spent == pytest.approx(found.spent / 2, rel=0.1) and again.spent


FUNCTION = {"kind": "python", "function": "triage:classify"}
PROGRAM = {"kind": "command", "run": [sys.executable, "triage.py"]}
HELPED = TRIAGE.replace('"randomly" in text', 'says_trial(text, open("word.txt").read())').replace(
    "import sys", "import sys\nfrom wording import says_trial"
)


@pytest.fixture
def own(repo, cli):
    """Commits a system whose helper module is in a folder of that name, and gives a function that checks it."""

    def start(system, folder="."):
        for name, text in (("triage.py", HELPED), (f"{folder}/wording.py", WORDING), ("word.txt", "randomly")):
            repo.write(name, text)
        repo.csv("test.csv", documents(60))
        repo.card({"it": system})
        repo.commit()
        return lambda *card: cli("check", *card, "--against", "HEAD", "--allow-code")

    return start


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("system", [FUNCTION, PROGRAM], ids=["python", "command"])
def test_each_side_runs_its_own_helper_module(repo, cli, own, system, cache):
    check = own(system | {"cache": cache})
    assert (check("card.yaml").code, "affects no card" in check().out) == (0, True)
    repo.write("wording.py", WORDING.replace(" in ", " not in "))
    assert "--allow-code" in cli("check", "card.yaml", "--against", "HEAD").err
    for done in (check("card.yaml"), check()):
        assert done.code == 1
        assert "Regression: MCC of it fell by 2.000" in done.out and "What changed: wording.py." in done.out
    assert repo.git("status", "--porcelain") == "M wording.py"


@pytest.mark.parametrize("system", [FUNCTION, PROGRAM], ids=["python", "command"])
def test_a_module_that_is_imported_from_elsewhere_in_the_repository_has_a_history(repo, own, system, monkeypatch):
    monkeypatch.syspath_prepend(repo.folder / "src")
    monkeypatch.setenv("PYTHONPATH", "src")
    check = own(system, "src")
    assert check("card.yaml").code == 0
    repo.write("src/wording.py", WORDING.replace(" in ", " not in "))
    assert check().code == 1


def test_a_file_that_the_code_opens_is_a_change_and_any_other_is_not(repo, own, cli, tmp_path):
    check = own(FUNCTION)
    cli("run", "card.yaml", "--allow-code", "--out", tmp_path / "base")
    repo.write("prompt.md", "An edit to something else.")
    done = check()
    assert (done.code, "gave the same answers: it." in done.out) == (0, True)
    assert cli("check", "card.yaml", "--against", tmp_path / "base", "--allow-code", "--early-stop").code == 0
    repo.write("word.txt", "cohort")
    assert check().code == cli("check", "card.yaml", "--against", tmp_path / "base", "--allow-code").code == 1


def test_a_prompt_that_the_code_shares_with_another_system_is_a_change_to_both(repo, own):
    check = own(FUNCTION)
    repo.write(
        "triage.py", TRIAGE.replace('"randomly" in text', '("randomly" in text) != ("Not" in open("prompt.md").read())')
    )
    repo.llm_card(others={"it": FUNCTION})
    repo.commit()
    repo.tell("Not so.")
    assert check("card.yaml", "--system", "it").code == 1


def test_a_module_that_git_does_not_hold_never_passes_as_unchanged(repo, own):
    repo.write(".gitignore", "wording.py")
    done = own(FUNCTION)("card.yaml")
    assert (done.code, "wording.py" in done.out) == (4, True)


def test_an_installed_copy_of_an_edited_module_never_passes(repo, own, monkeypatch):
    repo.write(".gitignore", ".venv")
    copy = repo.write(".venv/site-packages/wording.py", WORDING)
    monkeypatch.syspath_prepend(copy.parent)
    check = own(FUNCTION, "src")
    shutil.copy(repo.write("src/wording.py", WORDING.replace(" in ", " not in ")), copy)
    assert (check().code, "src/wording.py" in check().out) == (4, True)


@pytest.mark.parametrize("files", [[], ["src"]], ids=["unlisted", "listed"])
def test_a_module_that_is_reached_through_sys_path_is_never_stale(repo, own, files):
    check = own(FUNCTION | {"cache": True, "files": files}, "src")
    repo.write("triage.py", HELPED.replace("import sys", "import sys\nsys.path.append('src')"))
    repo.commit()
    assert check("card.yaml").code == 0
    repo.write("src/wording.py", WORDING.replace(" in ", " not in "))
    assert check("card.yaml").code == check().code == 1


def test_a_module_that_a_program_has_installed_for_itself_never_passes(repo, own, tmp_path, monkeypatch):
    python = tmp_path / "environment/bin/python"
    venv.create(python.parents[1], symlinks=True)
    (next(python.parents[1].rglob("site-packages")) / "editable.pth").write_text(str(repo.folder / "src"))
    check = own({"kind": "command", "run": [str(python), "triage.py"]}, "src")
    assert check("card.yaml").code == 0
    repo.write("src/wording.py", WORDING.replace(" in ", " not in "))
    done = check()
    assert (done.code, "src/wording.py" in done.out) == (4, True)
    monkeypatch.syspath_prepend(repo.folder / "src")
    monkeypatch.setenv("PYTHONPATH", "src")
    assert check().code == 1


def test_the_same_answers_on_a_sample_are_not_a_pass(repo, own):
    check = own(FUNCTION)
    repo.write("prompt.md", "An edit that the code might read.")
    sample = check("card.yaml", "--limit", "6")
    assert (check("card.yaml").code, sample.code, "--limit" in sample.out) == (0, 4, True)


def test_an_edit_to_training_items_that_the_code_opens_is_a_change(repo, own):
    check = own(FUNCTION)
    repo.write("triage.py", TRIAGE.replace(" in text", ' in text and "randomly" in open("train.csv").read()'))
    repo.commit()
    repo.write("train.csv", (repo.folder / "train.csv").read_text().replace("randomly", "duly"))
    assert check("card.yaml").code == 1


INVERTED = WORDING.replace(" in ", " not in ")
GLOBBING = TRIAGE.replace(
    '"randomly" in text', '("randomly" in text) != any(open(rule).read() == "not" for rule in glob.glob(RULES))'
).replace("import sys", "import glob, sys\nRULES = 'rules/*.txt'")


@pytest.mark.parametrize("cached", [{}, {"cache": True, "files": "src"}], ids=["uncached", "cached"])
def test_a_full_path_on_sys_path_never_passes(repo, own, cached):
    check = own(FUNCTION | cached, "src")
    repo.write("triage.py", HELPED.replace("import sys", f"import sys\nsys.path.append('{repo.folder}/src')"))
    repo.commit()
    repo.write("prompt.md", "An edit to something else.")
    assert cached or check("card.yaml").code == 0
    py_compile.compile(repo.write("src/wording.py", INVERTED))  # Python then opens only the bytecode.
    for done in (check("card.yaml"), check()):  # The second would find the first one's answers in the cache.
        assert (done.code, "read src/wording.py" in done.out) == (4, True)


def test_a_full_path_in_an_environment_variable_leads_to_each_sides_own_file(repo, own, monkeypatch):
    monkeypatch.setenv("WORD", str(repo.folder / "word.txt"))
    check = own(FUNCTION)
    repo.write("triage.py", HELPED.replace('"word.txt"', 'os.environ["WORD"]').replace("import sys", "import os, sys"))
    repo.commit()
    repo.write("word.txt", "cohort")
    assert check("card.yaml").code == 1


@pytest.mark.parametrize("wrapped", [False, True], ids=["direct", "wrapped"])
@pytest.mark.parametrize("editable", [False, True], ids=["copied", "editable"])
def test_a_console_script_of_another_environment_never_passes(repo, own, tmp_path, monkeypatch, editable, wrapped):
    venv.create(environment := tmp_path / "environment", symlinks=True)
    site, script = next(environment.rglob("site-packages")), environment / "bin/triage"
    script.write_text(f"#!{environment}/bin/python\n{HELPED}")
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(script.parent), prepend=":")
    check = own(
        {"kind": "command", "run": ["sh", "-c", "triage"] if wrapped else ["triage"], "cache": not wrapped}, "src"
    )
    edited = repo.write("src/wording.py", INVERTED)
    (site / "editable.pth").write_text(str(edited.parent)) if editable else shutil.copy(edited, site)
    done = check("card.yaml")
    assert (done.code, "src/wording.py" in done.out) == (4, True)


MAIN_JS = """
const says = require("wording");
for (const line of require("fs").readFileSync(0, "utf8").trim().split("\\n").map(JSON.parse))
  console.log(JSON.stringify({id: line.id, label: says(line.text)}));
"""
SAYS_JS = 'module.exports = text => text.includes("randomly");'


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(
    ("reached", "status"), [("node_modules/wording", 1), ("node_modules/wording/index.js", 4), ("dist/index.js", 4)]
)
def test_an_npm_link_is_followed_on_each_side_and_a_copy_or_a_build_never_passes(repo, own, reached, status):
    repo.write(".gitignore", "node_modules\ndist")
    repo.write("main.js", MAIN_JS.replace("wording", "./dist") if "dist" in reached else MAIN_JS)
    repo.write("packages/wording/index.js", SAYS_JS)
    check = own({"kind": "command", "run": ["node", "main.js"]})
    edited = repo.write("packages/wording/index.js", SAYS_JS.replace("=> ", "=> !")).read_text()
    if reached.endswith(".js"):
        repo.write(reached, f"{edited}// Built." if "dist" in reached else edited)
    else:
        repo.write("node_modules/other/index.js", "")
        (repo.folder / reached).symlink_to("../packages/wording")
    assert check("card.yaml").code == status
    assert (repo.folder / reached).resolve().is_relative_to(repo.folder)


@pytest.mark.parametrize(
    "code", [GLOBBING, GLOBBING.replace('open(rule).read() == "not"', '"new" in rule')], ids=["read", "listed"]
)
def test_a_file_that_was_never_added_is_neither_a_change_nor_shared_until_git_is_told(repo, own, code):
    check = own(FUNCTION)
    repo.write("triage.py", code)
    repo.write("rules/old.txt", "")
    repo.commit()
    repo.write("notes.txt", "Nothing reads this.")
    assert check("card.yaml").code == 0
    repo.write("rules/new.txt", "not")
    for done in (check("card.yaml"), check()):
        assert (done.code, "rules/new.txt" in done.out, "git add" in done.out) == (4, True, True)
    repo.git("add", "rules")
    assert check("card.yaml").code == 1


def test_a_stray_file_in_a_folder_that_packages_are_imported_from_raises_no_alarm(repo, cli):
    repo.write("app/triage.py", TRIAGE)
    repo.write("evals/entry.py", "import sys\nsys.path.insert(0, '..')\nfrom app.triage import classify")
    system = FUNCTION | {"function": "entry:classify"}
    repo.card({"it": system}, {"splits": {"test": "../test.csv"}}, name="evals/card.yaml")
    repo.commit()
    repo.write("check.log", "")
    done = cli("check", "--against", "HEAD", "--allow-code")
    assert (done.code, "gave the same answers" in done.out) == (0, True)


@pytest.mark.parametrize("others", [[], ["rules/other.txt"]])
def test_a_deleted_file_that_was_found_by_a_full_path_never_passes(repo, own, others):
    check = own(FUNCTION)
    repo.write("triage.py", GLOBBING.replace("rules/", f"{repo.folder}/rules/").replace("!=", "=="))
    for name in others:
        repo.write(name, "")
    rule = repo.write("rules/rule.txt", "not")
    repo.commit()
    rule.unlink()
    assert check("card.yaml").code == 4


def test_a_link_that_now_leads_to_another_folder_is_a_change(repo, own):
    check = own(FUNCTION)
    repo.write("triage.py", GLOBBING)
    repo.write("one/rule.txt", "")
    repo.write("two/rule.txt", "not")
    (link := repo.folder / "rules").symlink_to("one")
    repo.commit()
    link.unlink()
    link.symlink_to("two")
    assert check("card.yaml").code == 1
