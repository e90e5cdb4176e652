"""Times the harness and lm-eval on the same items and server: python -m benchmarks.beside_lm_eval LM_EVAL [ROUNDS]"""

import json
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.mock_api import run_card, server, timed, write_card
from benchmarks.table import against, print_table

ITEMS = 2000
WORK = {
    "uncached": (f"{ITEMS:,} API items", "lm-eval", 4),
    "hosted": ("The same, cached, from a hosted provider", "lm-eval", 12),
    "cached": ("The same, cached, from a server of your own", "lm-eval", 12),
    "help": ("`--help`", "lm-eval", 1),
    "validate": ("`validate`", "lm-eval's `--help`", 0.5),
}


def run_peer(program, folder, address, cache):
    """The timing and the accuracy. Like the harness, it keeps a cache and writes each item's reply."""
    model = f"model=small,base_url={address}/chat/completions,num_concurrent=64"
    command = [program, "run", "--model", "local-chat-completions", "--model_args", model, "--apply_chat_template"]
    command += ["--tasks", "task/trials.yaml", "--use_cache", cache, "--output_path", "peer", "--log_samples"]
    shutil.rmtree(folder / "peer", ignore_errors=True)
    timing = timed(command, folder, HF_HOME=str(folder / "hf"), HF_HUB_OFFLINE="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
    (stored,) = (folder / "peer").rglob("results*.json")
    return timing, json.loads(stored.read_bytes())["results"]["trials"]["exact_match,label"]


def main(program, rounds=7):
    program, timings = str(Path(program).absolute()), defaultdict(list)
    with tempfile.TemporaryDirectory() as name, server() as (address, counts):
        folder = Path(name)
        (folder / "task").mkdir()
        shutil.copy(Path(__file__).with_name("lm_eval_task.yaml"), folder / "task/trials.yaml")
        write_card(folder, ITEMS)
        runners = {
            "ours": lambda cache: run_card(folder, address, cache),
            "peer": lambda cache: run_peer(program, folder, address, cache),
        }
        run_card(folder, address, "hosted", provider="openai")
        for at in range(int(rounds)):
            for state in ("uncached", "cached"):
                for who, run in runners.items():
                    before = counts[0]
                    timing, accuracy = run(f"{who}-{at}")
                    assert (counts[0] - before, accuracy) == (ITEMS * (state == "uncached"), 0.9), (who, state)
                    timings[state, who].append(timing)
            before = counts[0]
            timing, accuracy = run_card(folder, address, "hosted", provider="openai")
            assert (counts[0], accuracy) == (before, 0.9)
            timings["hosted", "ours"].append(timing)
        ours, home = [sys.executable, "-m", "harness"], {"HARNESS_HOME": str(folder / "ours-0")}
        starts = {
            ("help", "ours"): [*ours, "--help"],
            ("help", "peer"): [program, "--help"],
            ("validate", "ours"): [*ours, "validate", "rct-detection"],
        }
        for _ in range(3 * int(rounds)):
            for key, command in starts.items():
                timings[key].append(timed(command, folder, **home))
    timings["validate", "peer"], timings["hosted", "peer"] = timings["help", "peer"], timings["cached", "peer"]
    rows = []
    for state, (work, peer, target) in WORK.items():
        seconds, cpu = ([median(one[clock] for one in timings[state, who]) for who in runners] for clock in (0, 1))
        ours, theirs = ([one.seconds for one in timings[state, who]] for who in runners)
        against(work, ours, peer, theirs, target)
        rows.append([work, *(f"{one:.2f} s" for one in (*seconds, *cpu))])
    print_table(["", "harness", "lm-eval", "harness, CPU", "lm-eval, CPU"], *rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
