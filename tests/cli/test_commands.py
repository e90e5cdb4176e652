import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.metrics import find_metric
from tests.support import LLM
from tests.support.project import documents


def test_the_installed_command_prints_only_json_when_asked(project):
    command = [
        Path(sys.executable).with_name("harness"),
        "run",
        project.card({"tfidf": {"kind": "baseline"}}),
        "--json",
    ]
    system = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["systems"]["tfidf"]
    assert (system["n"], system["status"], system["metrics"]["mcc"]["value"]) == (10, {"ok": 10}, 1)
    assert Path("runs/card/result.json").is_file()


def test_help_loads_nothing_heavy():
    script = "import sys, harness.cli; print(sorted({'numpy', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "study-typo"], "Did you mean 'study-type'?"),
        (["run", "demo", "--system", "tfdif"], "Did you mean 'tfidf'?"),
        (["run", "demo", "--set", "dataset.where.design=none"], "selects none"),
        (["run", "demo", "--set", "dataset.splits.test=empty.csv"], "no rows of data"),
        (["run", "demo", "--out", "empty.csv"], "not a folder"),
        (["validate", "demo", "missing.yaml"], "neither a file nor a bundled card"),
        (["validate", "~nobody-at-all.yaml"], "neither a file"),
        (["run", "demo", "--set", f"dataset.splits.test={'a' * 300}"], "no file"),
        (["init", "."], "is not a file"),
        (["compare", "a", "b"], "Run the card first"),
        (["data", "show", "missing.csv"], "no such file"),
        (["init", "empty.csv"], "no rows of data"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(cli, arguments, cause):
    Path("empty.csv").write_text("id,title,abstract,design\n")
    done = cli(*arguments)
    assert (done.code, cause in done.err) == (2, True), done.err


def test_a_missing_extra_is_named_with_its_install_command(cli, project, monkeypatch):
    from harness.models.device import pick_device

    pick_device.cache_clear()
    monkeypatch.setattr("harness.core.errors.find_spec", lambda name: None)
    done = cli("run", project.card({"bert": {"kind": "encoder", "model": "org/bert"}}))
    assert (done.code, 'pip install "clinical-harness[torch]"' in done.err) == (2, True)


def test_init_writes_a_card_that_runs_and_never_overwrites_one(cli, project):
    rows = [
        {"PMID": row["id"], "Abstract": row["text"], "Include: y/n": "yes" if row["design"] == "rct" else "no"}
        for row in documents(60)
    ]
    data = project.csv("my [new] trials.csv", [*rows, {"PMID": "x", "Abstract": "Unread.", "Include: y/n": ""}])
    assert "Text: Abstract; label: Include: y/n; positive: yes" in cli("init", data).out
    tfidf = cli("run", data.with_suffix(".yaml"), "--json").json["systems"]["tfidf"]
    assert (tfidf["n"], tfidf["metrics"]["auroc"]["value"]) == (60, 1)
    assert "already exists" in cli("init", data).err


def test_validate_checks_the_data_only_when_asked(cli, project):
    project.csv("train.csv", documents(40, 8))
    card = project.card(
        {"llm": LLM, "theirs": {"kind": "imported", "source": "train.csv", "join": "row", "label": "design"}}
    )
    assert cli("validate", card).code == 0
    done = cli("validate", card, "--data")
    assert (done.code, "Overlap: 2 train items" in done.out, "has 40 rows" in done.err) == (2, True, True)


def test_data_show_prints_what_was_read(cli, project):
    rows = [{"id": "007", "text": "[bold]x[/bold] \x1b[2J"}]
    path = project.csv("a.csv", rows)
    assert [json.loads(line) for line in cli("data", "show", path, "--json").out.splitlines()] == rows
    assert r"[bold]x[/bold] \x1b[2J" in cli("data", "show", path).out


def test_list_and_schema(cli):
    assert {"demo", "rigour", "study-type", "rct-detection"} <= set(cli("list", "--json").json["cards"])
    listed = cli("list").out
    assert "synthetic" in listed
    assert [find_metric(name).name for name in re.findall(r"\w+@[\d.]*\d", listed)] == [
        "wss@95",
        "specificity@99",
        "judge@0.8",
    ]
    settings = cli("schema").json["$defs"]["LLM"]["properties"]
    assert (
        "Default: 0" in settings["temperature"]["description"],
        "--system" in settings["optional"]["description"],
    ) == (True, True)


def test_a_narrow_terminal_cuts_no_number(project):
    from rich.console import Console

    result = project.run({"tfidf": {"kind": "baseline"}}, metrics=["mcc", "sensitivity", "specificity", "f1", "auroc"])
    console = Console(width=50, record=True)
    console.print(result.view())
    page = console.export_text()
    assert all(f"{found.low:.3f} to {found.high:.3f}" in page for found in result.systems["tfidf"].metrics.values())


def test_init_groups_by_a_repeated_patient_and_takes_the_rarer_label_as_positive(cli, project):
    labels = ["fall"] * 20 + ["none"] * 79 + ["None"]
    rows = [{"patient_id": at // 5, "note": f"Note {at}", "label": label} for at, label in enumerate(labels)]
    assert "positive: fall; grouped by: patient_id" in cli("init", project.csv("notes.csv", rows)).out
