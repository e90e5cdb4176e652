"""With several questions: how often the 95% intervals hold the true value, and two equal systems are told apart.

python benchmarks/question_intervals.py [RUNS]
"""

import sys

import numpy as np

from harness.core.items import Output
from harness.core.labels import Answer, Choice, Task
from harness.core.questions import Classes
from harness.scoring.score import Gold, GoldItem

SCALE, TOPICS = ("low", "unclear", "high"), ("a", "b", "c", "d", "e")
METRICS = ["accuracy", "weighted-kappa", "macro-f1", "macro-f1/topics", "set-f1", "all-right"]
SETTINGS = {
    # documents, questions on a scale, the chances of knowing an answer in an easy and in a hard document
    "100 documents, 5 scales, answers fail together": (100, 5, (0.9, 0.2)),
    "100 documents, 5 scales, strong model": (100, 5, (0.95, 0.95)),
    "30 documents, 12 scales": (30, 12, (0.7, 0.7)),
}


def simulate(rng, n, scales, chances):
    """Two equally good systems. A tenth of the gold is blank, and one class of each question is rare."""
    questions = [Choice(SCALE, ordered=True, name=f"q{at}") for at in range(scales)]
    task = Task((*questions, Classes(name="topics", classes=TOPICS)), several=True)

    def drawn():
        return rng.choice(SCALE, (n, scales), p=[0.55, 0.35, 0.1]), rng.random((n, 5)) < [0.5, 0.3, 0.2, 0.1, 0.1]

    def answers(steps, topics):
        for own, has in zip(steps.tolist(), topics, strict=True):
            yield dict(zip(task.named, [*own, np.array(TOPICS)[has].tolist()], strict=True))

    truth, chance = drawn(), rng.choice(chances, (n, 1))
    kept = ({name: one for name, one in own.items() if rng.random() > 0.1} for own in answers(*truth))
    gold = Gold([GoldItem(str(at), "", answers=own) for at, own in enumerate(kept)], (), False, task=task)
    for _ in range(2):
        said = (np.where(rng.random(a.shape) < chance, a, b) for a, b in zip(truth, drawn(), strict=True))
        given = ({name: Answer(value) for name, value in own.items()} for own in answers(*said))
        yield gold.mark([Output(str(at), answers=own) for at, own in enumerate(given)])


def main(runs):
    rng = np.random.default_rng(0)
    for name, (n, *setting) in SETTINGS.items():
        everything = next(simulate(rng, 20_000, *setting))
        truth = {metric: everything.gold.metric(metric).value(everything.prepared(metric)) for metric in METRICS}
        counts = np.zeros((len(METRICS), 3))
        for _ in range(runs):
            a, b = simulate(rng, n, *setting)
            for row, metric in zip(counts, METRICS, strict=True):
                found = a.estimate(metric)
                row += found.high < truth[metric], found.low > truth[metric], a.minus(b, metric).p < 0.05
        print(name, flush=True)
        for metric, (below, above, apart) in zip(METRICS, counts / runs, strict=True):
            print(f"  {metric:16} covers {1 - below - above:.1%} (too low {below:.1%}), told apart {apart:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
