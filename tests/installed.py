"""Checks a base install from outside the checkout. `make check-wheel` runs it with that environment's Python."""

import csv
import importlib.util
import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

support = runpy.run_path(str(Path(__file__).parent / "support/server.py"))


def harness(*arguments, code=0):
    done = subprocess.run([Path(sys.executable).with_name("harness"), *arguments], capture_output=True, text=True)
    assert done.returncode == code, (arguments, done.stdout, done.stderr)
    return done.stdout if code == 0 else done.stderr


def check():
    assert importlib.util.find_spec("torch") is None, "the base install must not bring torch"
    assert "site-packages" in (package := importlib.util.find_spec("harness").origin)
    assert Path(package).with_name("py.typed").is_file()
    assert harness("--version").startswith("clinical-harness ")
    assert "rct-detection" in harness("list")
    harness("validate", "benchmark", "pico-extraction", "faithfulness")

    with Path("trials.csv").open("w", newline="") as file:
        rows = ([f"Study {at}: {'randomly assigned' if at % 2 else 'a cohort'}.", at % 2] for at in range(100))
        csv.writer(file).writerows([["text", "label"], *rows])
    harness("init", "trials.csv")
    result = json.loads(harness("run", "trials.yaml", "--model", "mock/small", "--json"))
    assert [system["metrics"]["mcc"]["value"] for system in result["systems"].values()] == [1, 1]
    assert Path("runs/trials/report.html").is_file()
    harness("predict", "trials.yaml", "trials.csv", "--system", "tfidf", "--out", "screened.xlsx")
    assert len(harness("data", "show", "screened.xlsx", "--json").splitlines()) == 100
    assert "[torch]" in harness("run", "trials.yaml", "--model", "hf/HuggingFaceTB/SmolLM2-135M-Instruct", code=2)
    assert "[ray]" in harness("run", "trials.yaml", "--ray", code=2)


if __name__ == "__main__":
    server = support["ChatServer"]()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(HARNESS_HOME=f"{folder}/home", MOCK_BASE_URL=server.url)
        check()
    server.close()
    print("The install works outside the checkout.")
