"""BERTScore over a matrix, beside `bert_score.score` for each system: python -m benchmarks.bertscore [SYSTEMS]

The references and extractions are those of the judge-agreement card. Each system adds a number of its own, so that no
extraction is shared: real systems often agree, which favours the harness more. Each system is a round, and only in
the first does the harness load the model and embed the references.
"""

import os
import sys
import tempfile
import time
from contextlib import closing

import bert_score
import torch

import harness
from benchmarks.table import Headline, headline, print_table
from harness.core.cache import Cache
from harness.core.progress import Progress
from harness.measures.bertscore import BERTScore
from harness.measures.text_pairs import TextPair
from harness.models.chat.api import Chat
from harness.models.runtime import Runtime
from harness.systems.context import Context

PAIRS = 100


def matrix(data, systems):
    """Each system's pairs."""
    rows = [example.item.fields for example in data.sample(data.test, PAIRS)]
    return [[TextPair(row["reference"], f"{row['candidate']} ({at})") for row in rows] for at in range(systems)]


def main(systems=8):
    torch.set_num_threads(1)
    data, measure, quiet = harness.load("judge-agreement").data(), BERTScore(), Progress(quiet=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESS_HOME"] = home
        with closing(Cache()) as cache, closing(Chat(cache, quiet)) as chat:
            context = Context("bertscore", data.task, None, {}, {}, Runtime(cache), chat, quiet)
            folder = measure.model.weights(context.runtime).folder

            def ours(pairs):
                return [verdict.score for verdict in measure.compare(pairs, context)]

            def peer(pairs):
                sides = [pair.candidate for pair in pairs], [pair.reference for pair in pairs]
                return bert_score.score(*sides, model_type=str(folder), num_layers=6, device="cpu")[2].tolist()

            peer([TextPair("warm", "up")])
            seconds, gap = {ours: [], peer: []}, 0.0
            for pairs in matrix(data, int(systems)):
                scores = []
                for score in seconds:  # In turn, so that both meet the same load.
                    started = time.process_time()
                    scores.append(score(pairs))
                    seconds[score].append(time.process_time() - started)
                gap = max(gap, *(abs(a - b) for a, b in zip(*scores, strict=True)))
    assert gap < 1e-5, gap
    own, theirs = sum(seconds[ours]), sum(seconds[peer])
    rounds = [other / one for one, other in zip(seconds[ours], seconds[peer], strict=True)]
    work = f"BERTScore of {systems} systems on {PAIRS} pairs (fp32, 1 thread)"
    row = Headline(work, f"{own:.3g} s", f"bert-score, {theirs:.3g} s", theirs / own, rounds=rounds)
    print_table(["Work", "harness", "Beside", "Ratio", "Largest difference"], [*row.cells()[:4], f"{gap:.0e}"])
    headline(*row)


if __name__ == "__main__":
    main(*sys.argv[1:])
