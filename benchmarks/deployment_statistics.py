"""Simulates the coverage of the diagnostic, calibration and matrix intervals, the power of `harness size`, and the
error rates of the choice of what to deploy and of a cascade's bound on recall.

python -m benchmarks.deployment_statistics
"""

from itertools import product
from math import sqrt
from statistics import stdev
from types import SimpleNamespace

import numpy as np
from scipy.special import expit, stdtrit

from harness.core.items import Item, Labelled, Output
from harness.core.result import Estimate, RunningCost
from harness.metrics import find_metric
from harness.scoring.deployment import Families, deployment, flips, with_luck
from harness.scoring.score import Gold, ScoredOutputs
from harness.scoring.size import size_for, size_from_rates
from harness.stats.answers import Predictions
from harness.systems.baseline import Baseline
from harness.systems.cascade import Cascade
from harness.systems.context import Artefact, Peer
from harness.systems.settings.threshold import Threshold

RUNS = 200
rng = np.random.default_rng(0)


def labelled(gold, right):
    return Predictions(2, True, gold, np.where(right, gold, 1 - gold)[None])


def covers(found, truth):
    return (found.low is None or found.low <= truth + 1e-9) and (found.high is None or truth <= found.high)


def coverage(name, sample, n, truth=None):
    metric = find_metric(name)
    truth = metric.value(sample(400_000)) if truth is None else truth
    found = [one for _ in range(RUNS) if (one := metric.estimate(sample(n))).value is not None]
    return f"{np.mean([covers(one, truth) for one in found]):.1%}"


def diagnostic():
    def sample(n):
        gold = (rng.random(n) < 0.15).astype(int)
        return labelled(gold, rng.random(n) < np.where(gold, 0.9, 0.8))

    for name in ("npv", "balanced-accuracy", "positive-lr", "negative-lr", "ppv@2%", "npv@2%"):
        print(name, {n: coverage(name, sample, n) for n in (100, 1000)}, flush=True)


def calibration():
    for slope in (1, 0.5):

        def sample(n, slope=slope):
            stated = rng.normal(-1, 2, n)
            gold, p = (rng.random(n) < expit(slope * stated)).astype(int), expit(stated)
            return Predictions(2, True, gold, np.zeros((1, n), dtype=int), np.stack([1 - p, p], axis=-1)[None])

        for name, truth in (("ece", 0 if slope == 1 else None), ("calibration-slope", slope)):
            print(name, f"true slope {slope}", {n: coverage(name, sample, n, truth) for n in (100, 500)}, flush=True)


def luck():
    """Items differ in difficulty and wordings in quality. The truth is over all items and all wordings."""
    accuracy = find_metric("accuracy")

    def sample(n, k):
        right = rng.random((k, n)) < expit(rng.normal(1.5, 2, n) + rng.normal(0, 0.5, (k, 1)))
        return [labelled(np.ones(n, dtype=int), own) for own in right]

    chance = expit(rng.normal(1.5, 2, (4000, 1)) + rng.normal(0, 0.5, 1000)).mean(axis=1)
    for n, k in ((200, 3), (2000, 3), (2000, 8)):
        covered = []
        for family in (sample(n, k) for _ in range(RUNS)):
            own = [accuracy.estimate(one) for one in family]
            spread = stdtrit(k - 1, 0.975) * stdev(one.value for one in own) / sqrt(k)
            mean = with_luck([(one.value, one.low, one.high) for one in own], spread)
            best = max(own, key=lambda one: one.value)
            flipped = covers(flips(family), np.mean(2 * chance * (1 - chance)))
            covered.append([covers(mean, chance.mean()), flipped, covers(best, chance.mean())])
        print(f"{k} wordings, {n} items: mean, flips, the best wording alone", np.mean(covered, axis=0), flush=True)


def power():
    """Both classes are answered equally well, and one system is right more often by `lead`."""

    def pair(n, prevalence, disagreement, lead):
        gold, draw = (rng.random(n) < prevalence).astype(int), rng.random(n)
        both = (draw >= disagreement) & (draw < 0.85 + disagreement / 2)
        only_a = draw < (disagreement + lead) / 2
        return labelled(gold, both | only_a), labelled(gold, both | ((draw < disagreement) & ~only_a))

    for name, *rates in (("accuracy", 0.5, 0.2, 0.05), ("mcc", 0.15, 0.1, 0.025), ("sensitivity", 0.15, 0.1, 0.07)):
        metric, (a, b) = find_metric(name), pair(400_000, *rates)
        difference, (prevalence, disagreement, _) = metric.value(a) - metric.value(b), rates
        given = {"prevalence": prevalence, "sensitivity": 0.85, "specificity": 0.85, "disagreement": disagreement}
        stated = size_from_rates(difference, metric=name, **given).items
        piloted = [size_for(metric, *pair(300, *rates), difference, 0.8).items for _ in range(RUNS)]
        shown = [
            np.mean([metric.compare(*pair(n, *rates)).low > 0 for n in sizes]) for sizes in ([stated] * RUNS, piloted)
        ]
        print(f"{name} {difference:.3f}: {stated} items; power from rates and from pilots of 300", shown, flush=True)


def choice(runs=200):
    """Every cheaper system is exactly the margin behind. It shares the best one's mistakes, or makes its own."""
    margin, about = 0.05, SimpleNamespace(levels={})
    for name, n, cheaper, shared in product(("accuracy", "sensitivity"), (200, 600), (1, 4), (True, False)):
        key, named = Gold([], ("false", "true"), True), 0
        for _ in range(runs):
            gold, draw = (np.arange(n) % 3 == 0).astype(int), rng.random((1 + cheaper, n))
            right = [draw[0] < 0.9]
            right += [right[0] & (own > margin / 0.9) if shared else own < 0.9 - margin for own in draw[1:]]
            scored = {f"s{at}": ScoredOutputs(key, labelled(gold, own)) for at, own in enumerate(right)}
            systems = {
                system: SimpleNamespace(
                    about=about,
                    per_1000=RunningCost(dollars=9 - at),
                    metrics={name: Estimate(value=find_metric(name).value(own.answers))},
                )
                for at, (system, own) in enumerate(scored.items())
            }
            named += "is the cheapest" in deployment(Families.of(systems, name, ()), scored, margin).sentence
        print(f"{name}, {n} items, {cheaper} cheaper, shared mistakes {shared}: {named / runs:.1%}", flush=True)


def recall_bound(runs=1000, n=60):
    """How often a cascade's recall is below its bound, when the second stage's threshold is fitted too."""
    examples = [Labelled(Item(str(at), "", {}), "true" if at < n else "false") for at in range(2 * n)]
    for target, second_target in ((0.9, 0.9), (0.9, 0.95), (0.95, 0.95)):
        rule, below = Threshold(sensitivity=second_target), 0
        cascade = Cascade.model_construct(first=["a"], then="b", sensitivity=target)
        stages = {"a": Baseline.model_construct(), "b": Baseline.model_construct(threshold=rule)}
        peer = {name: Peer(stage, Artefact()) for name, stage in stages.items()}.get
        for _ in range(runs):
            # Positives' scores are uniform from 0 to 0.55 in the first stage, and to 1 in the second.
            scores = rng.random((2, 2 * n)) * [[0.55], [1]]
            threshold = rule.fit(scores[1].tolist(), [at < n for at in range(2 * n)])
            own, theirs = (
                {str(at): [Output(str(at), label=str(p >= cut).lower(), score=p)] for at, p in enumerate(row.tolist())}
                for row, cut in zip(scores, (0.5, threshold), strict=True)
            )
            context = SimpleNamespace(outputs={"a": own, "b": theirs}.get, peer=peer)
            facts = cascade.tune(examples, context)
            passed = (0.5 - min(facts["pass_on_from"], 0.5)) / 0.55
            below += 0.05 / 0.55 + passed * (1 - threshold) < facts["sensitivity_lower_bound"]
        print(f"cascade for {target}, onto a threshold for {second_target}: {below / runs:.1%}", flush=True)


if __name__ == "__main__":
    for study in (calibration, luck, power, diagnostic, choice, recall_bound):
        study()
