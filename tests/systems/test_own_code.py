"""The kinds `python` and `command`."""

import os
import sys
import time

import pytest

import harness
from harness.core.errors import InputError
from harness.runner.api import estimate
from harness.systems.own_code.kinds import Python
from tests.support import LLM
from tests.support.own_code import TRIAGE

FUNCTION = {"kind": "python", "function": "triage:classify"}
PROGRAM = {"kind": "command", "run": [sys.executable, "triage.py"]}
both = pytest.mark.parametrize("system", [FUNCTION, PROGRAM], ids=["python", "command"])


@pytest.fixture
def run(project):
    """Runs a classifier with these lines at the start of its function, and gives its outputs by item."""

    def running(system, *lines, source=TRIAGE, dataset=None):
        project.write("triage.py", source.replace("(text):\n", "(text):\n" + "".join(f"    {one}\n" for one in lines)))
        project.result = project.run({"it": system}, dataset, allow_code=True)
        return {output["item"]: output for output in project.outputs("it")}

    return running


@both
def test_nothing_runs_without_permission_or_in_a_dry_run(project, cli, server, system):
    project.write("triage.py", f"open('ran', 'w').close()\n{TRIAGE}")
    card = project.card({"it": system, "llm": LLM | {"verifies": "it"}})
    refused = cli("run", card)
    assert (refused.code, "--allow-code" in refused.err) == (2, True)
    assert cli("validate", card, "--data").code == 0
    assert estimate(card, allow_code=True).requests == estimate(card).requests == 10
    assert "own code (it)" in cli("run", card, "--dry-run").out
    assert (list(project.folder.glob("ran")), server.requests) == ([], [])
    done = cli("run", card, "--allow-code", "--json")
    assert (done.code, done.json["systems"]["it"]["metrics"]["mcc"]["value"]) == (0, 1)
    assert (project.folder / "ran").exists() and not (project.folder / "__pycache__").exists()


@both
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("raise KeyError('dose')", "KeyError: 'dose'"), ("import os; os._exit(7)", "exit status 7")],
)
def test_an_exception_or_a_crash_fails_one_item(project, run, system, fault, reason):
    outputs = run(system, "print('a log line')", "if 'Study 3.' in text:", f"    {fault}")
    assert (project.result.complete, project.result.systems["it"].status) == (False, {"ok": 9, "failed": 1})
    assert reason in outputs["d3"]["reason"]


@both
def test_a_hang_fails_one_item_and_its_process_is_ended(project, run, system, monkeypatch):
    monkeypatch.setattr("harness.systems.own_code.process._STARTING", 1)
    hang = "    import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(600)"
    outputs = run(system | {"timeout": 1}, "if 'Study 3.' in text:", hang)
    assert [item for item, output in outputs.items() if output["status"] != "ok"] == ["d3"]
    assert "within its `timeout` of 1 s" in outputs["d3"]["reason"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((project.folder / "pid").read_text()), 0)


def test_a_program_may_read_everything_first_and_answer_in_any_order(run):
    source = TRIAGE[: TRIAGE.index("    for item")] + (
        "    items = list(map(json.loads, sys.stdin))[::-1]\n"
        "    print(*[json.dumps({'id': i['id'], 'label': classify(i['text'])}) for i in items], sep='\\n')\n"
    )
    outputs = run(PROGRAM, "assert 'Study 6.' not in text", source=source)
    said = [outputs[f"d{at}"].get("label") for at in range(10)]
    assert said == ["true", "false"] * 3 + [None, "false", "true", "false"]


def test_answers_without_ids_are_never_matched_by_their_order(run):
    outputs = run(PROGRAM, source=TRIAGE.replace('"id": item["id"], ', ""))
    assert all("without the item's `id`" in output["reason"] for output in outputs.values())


@both
def test_concurrency_runs_that_many_processes_at_once(project, run, system):
    meet = "while len(glob.glob('*.pid')) < 3: time.sleep(0.01)"
    run(system | {"concurrency": 3, "timeout": 60}, "import glob, os, time; open(f'{os.getpid()}.pid', 'w')", meet)
    assert (project.result.complete, len(list(project.folder.glob("*.pid")))) == (True, 3)


def test_what_a_function_may_return(run):
    values = (
        "['rct', 'Other', numpy.bool_(True), {'label': 'INCLUDE', 'score': numpy.float32(0.25)}, {'score': 0.5},"
        " None, 'maybe', {'label': True, 'score': 7}, {'label': True, 'score': float('nan')}, object()]"
    )
    outputs = run(FUNCTION | {"labels": {"include": "rct"}}, "import numpy", f"return {values}[int(text[6])]")
    assert [outputs[f"d{at}"].get("label") for at in range(5)] == ["true", "false", "true", "true", "true"]
    assert {outputs[f"d{at}"]["status"] for at in range(5, 10)} == {"unparsable"}
    assert outputs["d3"]["score"] == 0.25


def test_an_async_function_may_give_each_class_a_probability(run):
    source = "async def classify(text):\n    return {'scores': {'rct': 0.75, 'other': 0.25}}\n"
    first = run(FUNCTION, source=source, dataset={"positive": None})["d0"]
    assert (first["label"], first["scores"]) == ("rct", {"other": 0.25, "rct": 0.75})


@both
def test_answers_are_used_again_only_if_the_card_says_that_they_may_be(project, run, system):
    def mcc(word, **settings):
        project.write("word.txt", word)
        run(system | settings, "open('calls', 'a').write('.')", "return open('word.txt').read() in text")
        return project.result.systems["it"].metrics["mcc"].value, len((project.folder / "calls").read_text())

    assert [mcc("randomly"), mcc("cohort")] == [(1, 10), (-1, 20)]
    cached = {"cache": True, "files": "word.txt"}
    assert [mcc(word, **cached) for word in ("randomly", "randomly", "cohort")] == [(1, 30), (1, 30), (-1, 40)]


@pytest.mark.parametrize(
    ("system", "source", "message"),
    [
        (FUNCTION | {"function": "triage.py"}, TRIAGE, "write MODULE:FUNCTION"),
        (FUNCTION | {"function": "absent:classify"}, TRIAGE, "and is not installed"),
        (FUNCTION | {"function": "triage:absent"}, TRIAGE, "has no attribute 'absent'"),
        (FUNCTION, "import absent", "No module named 'absent' (triage.py, line 1)"),
        (FUNCTION | {"labels": {"x": "trial"}}, TRIAGE, "'trial' is not a label"),
        (PROGRAM | {"run": ["./absent"]}, TRIAGE, "could not be started"),
    ],
)
def test_a_mistake_is_placed_in_the_card(run, system, source, message):
    with pytest.raises(InputError, match=r"card\.yaml:\d+: systems\.it") as raised:
        run(system, source=source)
    assert message in str(raised.value)


def test_a_function_that_is_handed_over_runs_here_and_is_never_cached(project):
    def run(function):
        card = harness.load(project.card({"it": FUNCTION}))
        card = card.model_copy(update={"systems": {"it": Python(function=function, timeout=1, cache=True)}})
        return harness.run(card, out=project.out, quiet=True).systems["it"]

    assert [run(lambda text, word=word: word in text).metrics["mcc"].value for word in ("randomly", "cohort")] == [
        1,
        -1,
    ]
    faulty = run(lambda text: time.sleep(5) if "Study 1." in text else 1 / ("Study 2." not in text))
    assert faulty.status == {"ok": 8, "failed": 2}


def test_bare_probabilities_are_not_scored_as_wrong_labels(project, run):
    outputs = run(FUNCTION, "return 1.0 if 'randomly' in text else 0.2")
    assert not project.result.complete and '{"score": 0.2}' in outputs["d1"]["reason"]
