"""Replays a review's decisions until the stopping test passes.

As a script, it does so with ASReview's default model, for the records and seeds given as JSON on standard input.
It runs in ASReview's own environment, so it imports nothing that needs more than numpy and scipy.
"""

import json
import sys
from functools import partial

import numpy as np

from harness.screen.stopping import EXCLUDED, INCLUDED, Entry, next_order, reading_of

RECALL = CONFIDENCE = 0.95


def lots(records, seed):
    """The same for every ranker, so that all start with the same random records."""
    return np.random.default_rng(seed).integers(2**32, size=records)


def replay(labels, rank, rounds=50):
    """The recall at the stop, and the share left unread. A round is a fiftieth of the records, or what is asked for."""
    order, size = [Entry(at) for at in range(len(labels))], max(10, len(labels) // rounds)
    while True:
        order = next_order(order, rank)
        unread = [entry for entry in order if entry.undecided]
        if not (more := reading_of(order).more(RECALL, CONFIDENCE, size)):
            return 1 - sum(labels[entry.index] for entry in unread) / sum(labels), len(unread) / len(labels)
        for entry in unread[:more]:
            entry.decision = INCLUDED if labels[entry.index] else EXCLUDED


def asreview(records, seeds):
    import pandas as pd
    from asreview.learner import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    cycle, labels = ActiveLearningCycle.from_meta(get_ai_config()["value"]), [label for *_, label in records]
    features = cycle.transform(pd.DataFrame([record[:2] for record in records], columns=["title", "abstract"]))

    def rank(drawn, unread, included, excluded):
        if not (unread and included and excluded):  # As in ASReview, reading is at random until it has one of each.
            return sorted(unread, key=drawn.__getitem__)
        cycle.fit(features[included + excluded], np.array([1] * len(included) + [0] * len(excluded)))
        return [unread[at] for at in cycle.rank(features[unread])]

    return [replay(labels, partial(rank, lots(len(labels), seed))) for seed in range(seeds)]


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps({name: asreview(records, given["seeds"]) for name, records in given["reviews"].items()}))
