"""Times each piece of our own model code beside the libraries' code for that job: python -m benchmarks.ablation

A piece is worth keeping only at 1.25 times their speed. Each row replaces one piece and leaves all else as it is.
"""

from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from benchmarks.side_by_side import Stopwatch, abstracts, in_rounds, options
from benchmarks.table import print_table
from harness.core.cache import Cache
from harness.models import kernels
from harness.models.chat import kv_cache
from harness.models.chat.decoding import CausalModel
from harness.models.encoder import inference
from harness.models.weights import find_weights

WITHOUT = {
    "packed forward pass": partial(patch.object, inference, "covers", lambda model: False),
    "oneDNN products": partial(patch.object, kernels, "_types", list),
    "batched key-value cache": partial(patch.object, kv_cache, "FAMILIES", set()),
}


def predicting(folder, device):
    encoder = inference.Encoder("AutoModelForSequenceClassification", folder, device, 512)
    most = None if inference.covers(encoder.model) else 1  # For the library's pass, that is faster than padding.
    return lambda texts: encoder.logits(encoder.tokenize(texts)[0], most)


def training(folder, device):
    encoder = inference.Encoder("AutoModelForSequenceClassification", folder, device, 512)
    encoder.model.train().requires_grad_(True)

    def run(texts):
        for _, inputs in encoder.batches(encoder.tokenize(texts)[0]):
            with encoder.precision():
                logits = encoder.forward(inputs)
            logits.sum().backward()

    return run


def answering(folder, device, reply_tokens):
    model = CausalModel(folder, device)

    def run(texts):
        rows = [kv_cache.Row(model.encode(text)) for text in texts]
        # Like a reply, each row stays unfinished until it has all of its tokens.
        ends = {row: len(row.tokens) + reply_tokens for row in rows}
        while waiting := [row for row in rows if len(row.tokens) < ends[row]]:
            model.read(waiting)
            for row in waiting:
                if row.logits is not None:
                    row.tokens, row.logits = [*row.tokens, int(row.logits.argmax())], None

    return run


def compare(given, work, load, pieces):
    sides = {"harness": nullcontext} | {piece: WITHOUT[piece] for piece in pieces}
    watch, runners = Stopwatch(given), {}
    for who, change in sides.items():
        with change():
            runners[who] = load(device=given.device)
            runners[who](["This warms it up."])
    for texts in in_rounds([example.item.text for example in abstracts("test", given.items)], given.rounds):
        for who, change in sides.items():
            with change(), watch.timing(who):
                runners[who](texts)
    return [watch.beside(work, piece).cells()[:4] for piece in pieces]


def main():
    sizes = {"items": 18, "rounds": 3}
    given = options(__doc__, model="google-bert/bert-base-uncased", llm="HuggingFaceTB/SmolLM2-135M-Instruct", **sizes)
    with closing(Cache()) as cache:
        encoder, llm = given.weights.folder, find_weights(given.llm, None, cache).folder
    forward, batched = ["packed forward pass", "oneDNN products"], ["batched key-value cache"]
    rows = [
        *compare(given, "Predicting", partial(predicting, encoder), forward),
        *compare(given, "Training", partial(training, encoder), ["packed forward pass"]),
        *compare(given, "A local LLM's label", partial(answering, llm, reply_tokens=1), [*batched, "oneDNN products"]),
        *compare(given, "A local LLM's reply of 30 tokens", partial(answering, llm, reply_tokens=30), batched),
    ]
    if given.device.precision == "bf16":
        given.device = replace(given.device, precision="fp32")
        rows += compare(given, "Predicting", partial(predicting, encoder), forward)
    print_table(["Work", "harness", "Without our", "Ratio"], *rows)


if __name__ == "__main__":
    main()
