"""How fast an explanation is beside stock shap, captum and a masking loop, and how faithful reranking is beside SHAP.

python -m benchmarks.explanation

Each round explains the start of one real abstract, by each side in turn, with a loaded model and an empty cache. The
harness runs with its defaults, and on a device with bf16 once more as it would without. A pass is one input through
the model, and a gradient counts as two. Then reranking runs on the faithfulness track, beside SHAP's entry.
"""

import os
import tempfile
from argparse import Namespace
from collections import Counter
from contextlib import closing
from dataclasses import replace
from statistics import fmean

import numpy as np
import shap
import torch
import transformers
from captum.attr import LayerIntegratedGradients
from scipy.stats import ttest_rel

import harness
from benchmarks.side_by_side import Stopwatch, abstracts, encoder_work, options
from benchmarks.table import headline, print_table
from harness.core.cache import Cache
from harness.explain.curves import descending, random_ranks, sides
from harness.explain.engine import GRADIENT, Engine, Subject, tokenize_text
from harness.leaderboard.board import OUTPUTS, SHIPPED
from harness.measures.masking import Masking
from harness.metrics.faithfulness import METRICS
from harness.models.encoder.inference import Encoder
from harness.scoring.folder import read_outputs
from harness.systems.explainers.algorithms import IntegratedGradients, Shap

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PEER, TARGETS = "shap, captum and a loop", {"bf16": 3, "fp32": 1.5}
SHAP, GRADIENTS, CURVES = PARTS = "SHAP", "Integrated gradients", "The AOPC of both"


class Stock:
    """The libraries as their guides show them."""

    def __init__(self, given, tokenized):
        pipeline = transformers.pipeline(
            "text-classification", str(given.weights.folder), top_k=None, device=given.device.name
        )
        self._model, self._tokenizer, self._tokenized, self.passes = pipeline.model, pipeline.tokenizer, tokenized, 0
        self._ids = torch.tensor([tokenized.ids], device=given.device.name)
        logits = shap.models.TransformersPipeline(pipeline, rescale_to_logits=True)
        self._shap = shap.Explainer(logits, self._tokenizer, seed=0)
        self._model.register_forward_hook(self._count)

    def _count(self, _model, _inputs, output):
        self.passes += len(output.logits) * (GRADIENT if output.logits.requires_grad else 1)

    def shap(self):
        return self._shap([self._tokenized.text], silent=True).values[0, 1:-1, 1]

    def gradients(self):
        blank = self._ids.clone()
        blank[0, 1:-1] = self._tokenizer.pad_token_id
        table = self._model.get_input_embeddings()
        method = LayerIntegratedGradients(lambda ids: self._model(ids).logits.diff()[:, 0], table)
        return method.attribute(self._ids, blank, n_steps=30).sum(dim=-1)[0, 1:-1].cpu().numpy()

    def aopc(self, values):
        values = np.array([float(f"{value:.6g}") for value in values])  # As ours, or rounding errors would break ties.
        whole, ties, terms = self._probability([]), random_ranks(self._tokenized), []
        for sign in (1, -1):
            order = descending(sign * values, sign * ties)[: (sign * values > 0).sum()]
            terms += [sign * (whole - self._probability(order[: k + 1])) for k in range(len(order))]
        return fmean(terms)

    def _probability(self, hidden):
        masked = self._ids.clone()
        masked[0, [at + 1 for at in hidden]] = self._tokenizer.mask_token_id
        with torch.no_grad():
            return self._model(masked).logits.softmax(1)[0, 1].item()


class Ours:
    def __init__(self, tokenized, encoder, cache):
        precision = encoder.device.precision
        self._engine = Engine(Subject(precision, lambda: encoder, [0, 1], precision == "fp32"), tokenized, 1, cache)

    @property
    def passes(self):
        return self._engine.calls

    def shap(self):
        return Shap(explains="model").attribute(self._engine, None)["attributions"]

    def gradients(self):
        return IntegratedGradients(explains="model").attribute(self._engine, None)["attributions"]

    def aopc(self, values):
        whole = self._engine.probabilities(self._engine.masks([[]]))[0]
        return fmean(METRICS["modified-aopc"].steps(whole, sides(self._engine, np.array(values), Masking().points)))


class Profile:
    """One side's explanations and their scores, with the seconds and passes of each part, over all rounds."""

    def __init__(self, given):
        self.watch, self.passes, self.rounds = Stopwatch(given), Counter(), []
        self.values, self.scores = {SHAP: [], GRADIENTS: []}, {SHAP: [], GRADIENTS: []}

    def add_round(self, side):
        def run(part, work, *arguments):
            before = side.passes
            with self.watch.timing(part):
                found = work(*arguments)
            self.passes[part] += side.passes - before
            return found

        for part, explain in ((SHAP, side.shap), (GRADIENTS, side.gradients)):
            self.values[part].append(values := run(part, explain))
            self.scores[part].append(run(CURVES, side.aopc, values))
        self.rounds.append(sum(self.watch.seconds.values()) - sum(self.rounds))

    def cells(self):
        texts, seconds = len(self.rounds), self.watch.seconds
        parts = [f"{seconds[part] / texts:.3g} s, {self.passes[part] / texts:.0f} passes" for part in PARTS]
        return [*parts, f"{fmean(self.rounds):.3g} s", ", ".join(f"{fmean(own):.3f}" for own in self.scores.values())]


def speed(given, cache):
    devices = {name: replace(given.device, precision=name, copies=1) for name in (given.device.precision, "fp32")}
    encoders = {
        name: Encoder("AutoModelForSequenceClassification", given.weights.folder, device, given.tokens)
        for name, device in devices.items()
    }
    texts = (tokenize_text(encoders["fp32"], example.item.text) for example in abstracts("test", 100))
    texts = [one for one in texts if one.truncated][: given.texts]

    def add_round(profiles, tokenized):
        for name, profile in profiles.items():
            profile.add_round(Stock(given, tokenized) if name == PEER else Ours(tokenized, encoders[name], cache))

    # shap compiles on first use, and a GPU warms up.
    add_round({name: Profile(given) for name in (PEER, *devices)}, tokenize_text(encoders["fp32"], "Fine."))
    profiles = {PEER: Profile(given)}
    profiles |= {name: Profile(Namespace(**vars(given) | {"device": device})) for name, device in devices.items()}
    for tokenized in texts:
        add_round(profiles, tokenized)

    title, peer = f"SHAP, integrated gradients and AOPC on {given.tokens} tokens, by default", profiles[PEER]
    work, theirs = encoder_work(encoders["fp32"].model.config, [given.tokens]), fmean(peer.rounds)
    for name in devices:
        own = profiles[name]
        ours, fastest = fmean(own.rounds), own.passes.total() / len(texts) * work / own.watch.product_rate
        rounds = [other / mine for other, mine in zip(peer.rounds, own.rounds, strict=True)]
        cells = f"{title} ({own.watch.setting})", f"{ours:.3g} s", f"{PEER}, {theirs:.3g} s"
        headline(*cells, theirs / ours, TARGETS[name], theirs / fastest, rounds=rounds)
    print(f"{title}: the mean of {len(texts)} texts\n")
    print_table(
        ["", *PARTS, "All", "Modified AOPC of each", "Ratio"],
        *([name, *own.cells(), f"{theirs / fmean(own.rounds):.2f}×"] for name, own in profiles.items()),
    )
    for part in (SHAP, GRADIENTS) if "bf16" in profiles else ():
        pairs = zip(profiles["bf16"].values[part], profiles["fp32"].values[part], strict=True)
        correlations = ", ".join(f"{np.corrcoef(*pair)[0, 1]:.3f}" for pair in pairs)
        print(f"\n{part} in bf16 correlates with that in fp32 by {correlations}.")


def faithfulness(folder):
    """The curves that this score does not read are kept short."""
    card = harness.load("faithfulness", ["measures.masking={top: 1, words: 1, points: 2}"])
    result = harness.run(card, systems=["reranking"], out=folder, quiet=True)

    def scores(path):
        outputs = sorted((output for output, _ in read_outputs(path / OUTPUTS)), key=lambda output: output.item)
        return [METRICS["faithfulness"].terms(output, {})[0] for output in outputs]

    ours, theirs = scores(result.folder / "reranking"), scores(SHIPPED / f"faithfulness/v{card.version}/shap")
    calls, (low, high) = (
        result.systems["reranking"].details["model_calls"],
        ttest_rel(ours, theirs).confidence_interval(),
    )
    difference = f"{fmean(ours) - fmean(theirs):+.3f} (95% confidence interval {low:+.3f} to {high:+.3f})"
    title = f"Faithfulness of reranking on {len(ours)} texts: a paired difference of {difference}"
    cells = f"{fmean(ours):.3f} in {calls:.0f} calls", f"SHAP, {fmean(theirs):.3f} in 1,000 calls"
    headline(title, *cells, fmean(ours) / fmean(theirs), 1)
    print(f"\n{title}. {'; '.join(cells)}.")


def main():
    given = options(__doc__, model=MODEL, tokens=151, texts=2)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HARNESS_HOME"] = home
        with closing(Cache()) as cache:
            speed(given, cache)
        faithfulness(f"{home}/run")


if __name__ == "__main__":
    main()
