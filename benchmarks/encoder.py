"""Times an encoder on real abstracts, beside the transformers pipeline and OpenVINO: PEERS -m benchmarks.encoder

All go from texts to probabilities with the same weights, already loaded, and take turns on each round of texts. The
time that OpenVINO takes to convert the model is not counted. A device with bf16 is also timed in fp32, on half as many.
"""

import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import torch
import transformers

from benchmarks.side_by_side import Stopwatch, abstracts, encoder_work, in_rounds, options
from harness.models.encoder.inference import Encoder

CLASSIFIER = "AutoModelForSequenceClassification"
DEFAULT, TUNED = "the pipeline by default (fp32)", "the pipeline with bf16 weights and eager attention"
TARGETS = {"bf16": {"OpenVINO": 1, DEFAULT: 4, TUNED: None}, "fp32": {"OpenVINO": 1, DEFAULT: None}}


def ours(encoder):
    return lambda texts: encoder.logits(encoder.tokenize(texts)[0]).softmax(-1)


def pipeline(folder, given, **settings):
    """One text at a time, which on a CPU is faster than padded batches."""
    classify = transformers.pipeline("text-classification", str(folder), device=given.device.name, **settings)
    how = {"truncation": True, "max_length": given.max_tokens, "top_k": None}

    def run(texts):
        by_label = [sorted(found, key=lambda one: one["label"]) for found in classify(texts, **how)]
        return torch.tensor([[one["score"] for one in found] for found in by_label])

    return run


def openvino(folder, given):
    """One text at a time, so without padding, in our precision."""
    import openvino

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = getattr(transformers, CLASSIFIER).from_pretrained(folder, return_dict=False)
    example = {"input_ids": torch.ones(1, 9, dtype=torch.long), "attention_mask": torch.ones(1, 9, dtype=torch.long)}
    settings = {"INFERENCE_NUM_THREADS": given.threads, "ENABLE_CPU_PINNING": False}
    settings["INFERENCE_PRECISION_HINT"] = {"bf16": "bf16", "fp32": "f32"}[given.device.precision]
    compiled = openvino.compile_model(openvino.convert_model(model, example_input=example), "CPU", settings)

    def logits(text):
        inputs = tokenizer([text], truncation=True, max_length=given.max_tokens, return_tensors="np")
        return torch.tensor(compiled({name: inputs[name] for name in example})[0][0])

    return lambda texts: torch.stack([logits(text) for text in texts]).softmax(-1)


def compare(given, texts):
    watch, precision = Stopwatch(given), given.device.precision
    with tempfile.TemporaryDirectory() as name:
        torch.manual_seed(0)  # For the head, which is drawn once and saved, so that all have the same.
        encoder, folder = Encoder(CLASSIFIER, given.weights.folder, given.device, given.max_tokens), Path(name)
        for part in (encoder.model, encoder.tokenizer):
            part.save_pretrained(folder)
        runners = {"harness": ours(encoder), DEFAULT: pipeline(folder, given)}
        if given.device.name == "cpu":
            runners["OpenVINO"] = openvino(folder, given)
        if precision == "bf16":
            runners[TUNED] = pipeline(folder, given, dtype="bfloat16", model_kwargs={"attn_implementation": "eager"})
        found = {who: [] for who in runners}
        for run in runners.values():
            run(["This warms it up."])
        for some in in_rounds(texts, given.rounds):
            for who, run in runners.items():
                with watch.timing(who):
                    found[who] += run(some).tolist()
    gaps = {who: float((torch.tensor(found[who]) - torch.tensor(found[DEFAULT])).abs().max()) for who in runners}
    lengths = list(map(len, encoder.tokenize(texts)[0]))
    print(f"\n{given.model} on {len(texts)} abstracts of {sum(lengths) / len(texts):.0f} tokens on average\n")
    work = encoder_work(encoder.model.config, lengths)
    watch.report(len(texts), work, Largest_gap_in_probability={who: f"{gap:.0e}" for who, gap in gaps.items()})
    for peer, target in TARGETS[precision].items():
        if peer in runners:
            watch.against(f"An encoder on {len(texts)} abstracts", peer, target, work)
    assert gaps["harness"] < (1e-5 if precision == "fp32" else 0.02)


def main():
    given = options(__doc__, model="google-bert/bert-base-uncased", items=80, rounds=5, max_tokens=512)
    texts = [example.item.text for example in abstracts("test", given.items)]
    compare(given, texts)
    if given.device.precision == "bf16":
        exact = Namespace(**vars(given) | {"device": replace(given.device, precision="fp32")})
        compare(exact, texts[: len(texts) // 2])


if __name__ == "__main__":
    main()
