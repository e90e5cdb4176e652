"""The bf16 paths, forced on whatever CPU this is."""

import asyncio
import json
from contextlib import closing

import numpy as np
import pytest
import torch
import transformers
from pytest import approx

from harness.core.cache import Cache
from harness.core.files import digest
from harness.core.labels import closed_object
from harness.explain.engine import Engine, Subject, tokenize_text
from harness.models.chat.decoding import CausalModel
from harness.models.chat.local import LocalTransport
from harness.models.chat.messages import Reply, Request
from harness.models.device import Device
from harness.models.encoder.inference import Encoder
from harness.models.runtime import Runtime
from harness.models.weights import find_weights
from tests.support.local import complete, next_logits, save_chat_model
from tests.support.project import documents

FP32, BF16 = Device("cpu", "fp32"), Device("cpu", "bf16")
CLASSIFIER = "AutoModelForSequenceClassification"
TEXTS = [row["text"] for row in documents(24)]
TEXT, BOOLEAN = {"type": "string"}, {"type": "boolean"}


@pytest.fixture(autouse=True)
def short_strings(monkeypatch):
    monkeypatch.setattr("harness.models.chat.decoding.MAX_STRING", 6)


def rounded_to_bf16(values):
    return torch.equal(values, values.bfloat16().float())


def ask(text, properties, **settings):
    return Request("", [{"role": "user", "content": text}], closed_object(properties), settings)


@pytest.mark.parametrize("kind", ["llama", "qwen3", "gpt2", "gemma2"])
def test_a_local_llm_s_logits_keep_the_digits_of_fp32(tmp_path, kind):
    folder = save_chat_model(tmp_path / "chat", kind)
    exact, fast = (next_logits(CausalModel(folder, device), list(range(10, 40))) for device in (FP32, BF16))
    assert not rounded_to_bf16(fast) and not torch.equal(fast, exact)
    assert fast.tolist() == approx(exact.tolist(), abs=0.15)


@pytest.mark.parametrize("device", [FP32, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize("label", [BOOLEAN, {"enum": ["Stage I", "Stage II", "no stage"]}], ids=["boolean", "classes"])
def test_a_label_after_a_rationale_is_the_most_probable_one(tmp_path, device, label):
    model = CausalModel(save_chat_model(tmp_path / "chat"), device)
    # An inner key of the same name is not the verdict.
    properties = {"inner": closed_object({"why": TEXT, "label": BOOLEAN}), "why": TEXT, "label": label}
    for text in TEXTS[:8]:
        reply = Reply("", complete(model, ask(text, properties), 0))
        answer, chances = json.loads(reply.text), dict(reply.options)
        assert list(answer) == list(properties) and sum(chances.values()) == approx(1)
        assert answer["label"] == max(chances, key=chances.get)


def test_a_verdict_that_does_not_fit_in_max_tokens_is_cut_off(tmp_path):
    model, properties = CausalModel(save_chat_model(tmp_path / "chat"), FP32), {"why": TEXT, "label": BOOLEAN}
    _, written = Reply("", complete(model, ask(TEXTS[0], properties), 0)).usage
    assert Reply("", complete(model, ask(TEXTS[0], properties, max_tokens=written - 1), 0)).finish == "length"


def test_replies_stored_with_bf16_logits_are_not_reused_and_fp32_ones_are(tmp_path):
    folder = save_chat_model(tmp_path / "chat")
    with closing(Cache()) as cache:
        revision = find_weights(folder, None, cache).revision
        exact, fast = (LocalTransport.at(f"{folder}#{precision}", Runtime(cache)) for precision in ("fp32", "bf16"))
    assert exact.identity == {"revision": revision, "precision": "fp32"}
    assert fast.identity["precision"] == "bf16" and fast.identity != {"revision": revision, "precision": "bf16"}


@pytest.mark.models
def test_a_real_model_s_scores_do_not_tie():
    texts = list(dict.fromkeys(TEXTS))

    async def send(transport):
        replies = [transport.send(ask(f"Is it a trial? {text}", {"label": BOOLEAN}), digest(text)) for text in texts]
        return [dict(Reply("", body).options)[True] for body in await asyncio.gather(*replies)]

    with closing(Cache()) as cache:
        scores = asyncio.run(send(LocalTransport.at("HuggingFaceTB/SmolLM2-135M-Instruct#bf16", Runtime(cache))))
    assert len(set(scores)) == len(texts) > 12


@pytest.mark.parametrize("kind", ["bert", "electra"], ids=["our pass", "the stock pass"])
def test_an_encoder_s_logits_keep_the_digits_of_fp32(tmp_path, tiny_bert, kind):
    tiny_bert(tmp_path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(kind, vocab_size=999, initializer_range=0.2, **sizes)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path)
    encoder = Encoder(CLASSIFIER, tmp_path, BF16, 64)
    tokens, _ = encoder.tokenize(TEXTS)
    fast, exact = encoder.logits(tokens), encoder.logits(tokens, exact=True)
    assert not rounded_to_bf16(fast) and not torch.equal(fast, exact)
    assert torch.allclose(fast, exact, atol=0.05)


def test_fine_tuning_learns(project, tiny_bert):
    train = {"epochs": 8, "learning_rate": 0.003, "batch_size": 4, "patience": 8}
    bert = {"kind": "encoder", "model": tiny_bert(project.folder / "base"), "train": train, "precision": "bf16"}
    assert project.run({"bert": bert}).systems["bert"].metrics["mcc"].value == 1


@pytest.mark.parametrize("kind", ["occlusion", "integrated-gradients"])
def test_an_explanation_is_close_to_that_in_fp32(project, tiny_bert, kind):
    model, found = tiny_bert(project.folder / "ready", ["other", "rct"]), {}
    for precision in ("fp32", "bf16"):
        bert = {"kind": "encoder", "model": model, "precision": precision}
        project.run({"bert": bert, "why": {"kind": kind, "explains": "bert"}}, metrics=["modified-aopc"], limit=3)
        found[precision] = np.concatenate([output["attributions"] for output in project.outputs("why")])
    assert 0.98 < np.corrcoef(found["fp32"], found["bf16"])[0, 1] < 1


@pytest.mark.parametrize("exact", [True, False], ids=["fp32", "bf16"])
def test_a_masked_text_has_one_answer_whatever_is_asked_with_it(tmp_path, tiny_bert, exact):
    tiny_bert(tmp_path, ["other", "rct"])
    encoder = Encoder(CLASSIFIER, tmp_path, BF16, 64)
    with closing(Cache()) as cache:
        first, second = (
            Engine(Subject(name, lambda: encoder, [0, 1], exact), tokenize_text(encoder, TEXTS[0]), 1, cache)
            for name in "ab"
        )
        masks = np.tri(first.size, dtype=bool)
        assert first.logits(masks).tolist() == [second.logits(mask[None])[0].tolist() for mask in masks]


def test_a_card_chooses_a_local_llm_s_precision(project):
    save_chat_model(project.folder / "chat")
    systems = {name: {"kind": "llm", "model": "hf/chat", "precision": name} for name in ("fp32", "bf16")}
    result = project.run(systems, limit=4)
    assert [result.systems[name].provenance["precision"] for name in systems] == list(systems)
    exact, fast = ([output["score"] for output in project.outputs(name)] for name in systems)
    assert fast != exact and fast == approx(exact, abs=0.03)
