"""Times distillation beside rakun2 on the cancer-stage reports: python -m benchmarks.distillation RAKUN_PYTHON

Both sides are timed in CPU seconds of one thread, after their imports and without a cache.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean, median

import harness
from benchmarks.table import against, print_table
from harness.data.keywords import PAPERS_STOP_WORDS, Ranking, keyphrases
from harness.data.phrases import class_of
from harness.systems.settings.distil import Distil

ROUNDS = 3
# Asked for 1,024 keywords, rakun2 skips PageRank for all but the longest reports. Asked for 50, it ranks.
PEERS = {
    "a detector for each report": {"keywords": 1024, "reuse": False},
    "one detector, 1,024 keywords": {"keywords": 1024, "reuse": True},
    "one detector, 50 keywords": {"keywords": 50, "reuse": True},
}


def ours(texts, distil):
    class_of.cache_clear()
    started = time.process_time()
    for text in texts:
        distil.apply(text)
    return time.process_time() - started


def peer(python, texts, **job):
    done = subprocess.run(
        [python, Path(__file__).with_name("rakun_peer.py")],
        input=json.dumps({"texts": texts, **job}),
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def overlap(first, second, top, by_word=False):
    """The mean share of the longer of two lists that both have."""
    shares = []
    for lists in zip(first, second, strict=True):
        a, b = (set(" ".join(one[:top]).lower().split() if by_word else map(str.lower, one[:top])) for one in lists)
        shares.append(len(a & b) / max(len(a), len(b), 1))
    return f"{mean(shares):.0%}"


def main(python):
    texts = [example.item.text for example in harness.load("distillation").data(["tfidf-whole"]).test]
    own = {"the paper's settings": Distil(keywords=512, paper=True), "default": Distil(keywords=512)}
    ours(texts[:1], own["default"])
    seconds = {name: [] for name in (*own, *PEERS)}
    for _ in range(ROUNDS):
        for name, distil in own.items():
            seconds[name].append(ours(texts, distil))
        for name, job in PEERS.items():
            seconds[name].append(peer(python, texts, **job)["seconds"])
    took = {name: median(times) for name, times in seconds.items()}
    print_table(
        [f"rakun2 on {len(texts):,} reports", "CPU", *(f"harness, {name}: {took[name]:.2f} s" for name in own)],
        *([name, f"{took[name]:.2f} s", *(f"{took[name] / took[one]:.1f}×" for one in own)] for name in PEERS),
    )
    for name in list(PEERS)[:2]:
        against(f"Keywords of {len(texts):,} reports", took["default"], f"rakun2, {name}", took[name])

    paper, default = ([keyphrases(text, 512, Ranking(paper=flag)) for text in texts] for flag in (True, False))
    theirs = peer(python, texts, keywords=50, reuse=True)["keywords"]
    alike = peer(python, texts, keywords=50, reuse=True, stopwords=sorted(PAPERS_STOP_WORDS))["keywords"]
    cases = {
        "The paper's settings; rakun2 given our stop words": (paper, alike),
        "The paper's settings; rakun2's own stop words": (paper, theirs),
        "Default; rakun2's own stop words": (default, theirs),
    }
    print()
    print_table(
        ["Overlap", "top 10 phrases", "top 50 phrases", "words of the top 50"],
        *([name, overlap(*two, 10), overlap(*two, 50), overlap(*two, 50, True)] for name, two in cases.items()),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
