"""Encoders that read a text in windows, and that have a head for each question."""

import json
import random

import numpy as np
import pytest
import torch
import transformers
from pytest import approx
from torch.nn.functional import cross_entropy

import harness
from harness.core.errors import InputError
from harness.data.readers import read_table
from harness.leaderboard.board import SHIPPED
from harness.models.device import Device
from harness.models.encoder import finetune
from harness.models.encoder.inference import Encoder
from harness.runner.identity import Variants
from tests.support.project import documents
from tests.support.questions import QUESTIONS, trials

CPU = Device("cpu", "fp32")
TRAIN = {"epochs": 8, "learning_rate": 5e-3, "batch_size": 8}
TEST_ONLY = {"splits": {"test": "test.csv"}}
LABELS = ["other", "rct"]


def filler(seed, words):
    return " ".join(random.Random(seed).choices(["asthma", "stroke", "sepsis", "gout", "pain", "dose"], k=words))


def long_documents(n, start=0):
    """What tells the design comes after the first window of 16 tokens."""
    rows = documents(n, start)
    for at, row in enumerate(rows, start):
        design = "randomly assigned" if row["design"] == "rct" else ""
        row["text"] = f"{filler(at, 15 + at % 23)} {design} {filler(-at, at % 13)} study {at}"
    return rows


def encoder(model, **more):
    return {"kind": "encoder", "model": model, "precision": "fp32", "max_tokens": 16, **more}


def load(folder, max_tokens=16):
    return Encoder("AutoModelForSequenceClassification", folder, CPU, max_tokens)


def windows_by_hand(folder, text, room=14, overlap=2):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(text, add_special_tokens=False)["input_ids"]
    return [[2, *ids[at : at + room], 3] for at in range(0, max(len(ids) - overlap, 1), room - overlap)]


def test_windows_hold_every_token_and_know_their_place(tmp_path, tiny_bert):
    tiny_bert(tmp_path / "bert", LABELS)
    texts, model = [filler(size, size) for size in (0, 14, 15, 26, 27, 3000)], load(tmp_path / "bert")
    found, long = model.read(texts, whole=True)
    assert long == [False, False, True, True, True, True]
    for text, windows in zip(texts, found, strict=True):
        assert [window.tokens for window in windows] == windows_by_hand(tmp_path / "bert", text)
    assert model.tokenize([texts[-1][slice(*window.span)] for window in found[-1]])[0] == [w.tokens for w in found[-1]]


def test_by_default_fine_tuning_and_predict_find_what_lies_beyond_the_first_window(project, tiny_bert):
    for split, rows in {"train": (80, 1000), "validation": (20, 2000), "test": (20, 0)}.items():
        project.csv(f"{split}.csv", long_documents(*rows))
    bert = encoder(tiny_bert(project.folder / "base"), train=TRAIN)
    found = project.run({"bert": bert, "cut": bert | {"too_long": "cut"}}).systems
    assert found["bert"].metrics["mcc"].value == 1 and found["cut"].metrics["mcc"].value < 0.6
    assert (found["bert"].flags, found["cut"].flags) == ({"windows": 20}, {"cut": 20})
    new = project.csv("new.csv", long_documents(6, 500))
    out = harness.predict(project.folder / "card.yaml", new, out="out.csv", systems="bert", quiet=True).out
    assert all((row["label"] == "true") == (row["design"] == "rct") for row in read_table(out).rows)


def test_short_texts_train_the_same_model_in_windows_as_when_cut(project, tiny_bert):
    bert = encoder(tiny_bert(project.folder / "base"), train=TRAIN | {"epochs": 1}, max_tokens=64)
    project.run({"bert": bert, "cut": bert | {"too_long": "cut"}})
    assert project.outputs("bert") == project.outputs("cut")


@pytest.mark.parametrize("batch_size", [1, 50])
def test_a_ready_classifier_gives_the_mean_of_its_windows_in_any_batch(project, tiny_bert, batch_size):
    rows, folder = [*long_documents(6), *documents(2, 50)], project.folder / "ready"
    project.csv("test.csv", rows)
    project.run({"bert": encoder(tiny_bert(folder, LABELS), batch_size=batch_size)}, TEST_ONLY)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    for row, output in zip(rows, project.outputs("bert"), strict=True):
        each = [
            model(torch.tensor([ids])).logits.softmax(-1)[0, 1].item() for ids in windows_by_hand(folder, row["text"])
        ]
        assert output["score"] == approx(np.mean(each), abs=1e-4)


def test_the_gradient_in_pieces_is_that_of_the_pooled_loss_under_the_same_dropout(tmp_path, tiny_bert):
    tiny_bert(tmp_path / "bert", list("abcde"))
    model = load(tmp_path / "bert")
    model.model.train().requires_grad_(True)
    model.batch_tokens = 32
    texts, _ = model.read([row["text"] for row in long_documents(4)], whole=True)
    labels = torch.tensor([[0, 2], [1, finetune.BLANK], [finetune.BLANK, 0], [1, 1]])
    weights = [torch.tensor([1.0, 3.0]), torch.ones(3)]

    def gradient():
        found = torch.cat([p.grad.flatten() for p in model.model.parameters() if p.grad is not None])
        model.model.zero_grad()
        return found

    torch.manual_seed(0)
    finetune._accumulate(model, texts, labels, weights)
    ours, rows = gradient(), {}
    torch.manual_seed(0)
    for chosen, inputs in model.batches([window.tokens for own in texts for window in own]):
        rows.update(zip(chosen, model.forward(inputs), strict=True))
    by_text = torch.stack([rows[at] for at in sorted(rows)]).split(list(map(len, texts)))
    pooled = torch.stack([own.logsumexp(0) for own in by_text])
    heads = zip((pooled[:, :2], pooled[:, 2:]), labels.T, weights, strict=True)
    (sum(cross_entropy(*head, reduction="sum") for head in heads) / 4).backward()
    assert torch.allclose(ours, gradient(), atol=1e-4) and ours.abs().max() > 0.1


def test_frozen_embeddings_and_entailment_read_to_the_end_unless_told_to_cut(project, tiny_bert):
    start = filler(0, 40)
    project.csv("test.csv", [row | {"text": f"{start} {row['text']}"} for row in documents(2)])
    nli = tiny_bert(project.folder / "nli", ["contradiction", "entailment"])
    systems = {
        "frozen": {"kind": "baseline", "model": nli, "max_tokens": 16},
        "forest": {"kind": "entailment", "model": nli, "max_tokens": 16, "statements": ["pain", "a cohort", "gout"]},
    }
    project.run(systems | {f"{name}-cut": one | {"too_long": "cut"} for name, one in systems.items()})
    for name in systems:
        for system, flag, distinct in ((name, "windows", 2), (f"{name}-cut", "cut", 1)):
            outputs = project.outputs(system)
            assert len({json.dumps(output.get("details") or output["score"]) for output in outputs}) == distinct
            assert [output["flags"] for output in outputs] == [[flag]] * 2


def test_an_explainer_explains_the_window_that_most_favours_the_answer(project, tiny_bert):
    rows, folder = long_documents(4), project.folder / "ready"
    project.csv("test.csv", rows)
    systems = {"bert": encoder(tiny_bert(folder, LABELS)), "it": {"kind": "occlusion", "explains": "bert"}}
    project.run(systems, TEST_ONLY, ["modified-aopc"])
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    for row, answer, output in zip(rows, project.outputs("bert"), project.outputs("it"), strict=True):
        each = [
            model(torch.tensor([ids])).logits.softmax(-1)[0, 1].item() for ids in windows_by_hand(folder, row["text"])
        ]
        assert output["flags"] == ["one-window"]
        assert output["measures"]["masking"]["whole"] == approx(
            (max if answer["label"] == "true" else min)(each), abs=1e-4
        )


def several(project, *names):
    """Each answer has a word of its own, in a window of its own."""
    cues = {"low": "asthma", "unclear": "gout", "high": "pain", "yes": "stroke", "no": "sepsis"}
    for split, size in {"train": (90, 1000), "validation": (20, 2000), "test": (20, 0)}.items():
        rows = trials(*size)
        for at, row in enumerate(rows):
            row["text"] = f"{cues[row['rob']]} " * 6 + f"{cues[row['blind']]} " * 6 + row["id"]
            row[("rob", "blind", "n")[at // 3 % 3]] = ""
        project.csv(f"{split}.csv", rows)
    return {"label": None, "positive": None, "questions": {name: QUESTIONS[name] for name in names}}


def test_one_model_answers_every_question_though_most_items_lack_one_gold(project, tiny_bert):
    bert = encoder(tiny_bert(project.folder / "base"), train=TRAIN | {"epochs": 12, "patience": 12}, max_tokens=9)
    result = project.run({"bert": bert}, several(project, "sequence", "blinded"), ["accuracy"]).systems["bert"]
    assert result.metrics["accuracy"].value == 1 and result.flags == {"windows": 20}
    assert sum(project.outputs("bert")[0]["answers"]["sequence"]["scores"].values()) == approx(1)


def test_questions_that_an_encoder_cannot_answer_are_refused(project, tiny_bert):
    with pytest.raises(InputError, match="cannot answer 'size'"):
        project.run(
            {"bert": encoder(tiny_bert(project.folder / "base"), train={})}, several(project, "blinded", "size")
        )
    with pytest.raises(InputError, match="Add `train"):
        project.run({"bert": encoder("base")}, several(project, "blinded"))


@pytest.mark.parametrize(("words", "long"), [(20, False), (2000, True)])
def test_a_first_card_truncates_nothing_and_has_a_baseline_for_long_texts(project, cli, words, long):
    data = project.csv("data.csv", [row | {"text": filler(row["id"], words)} for row in documents(20)])
    card = project.folder / "first.yaml"
    assert cli("init", data, "--out", card).code == 0
    systems = harness.load(card).systems
    assert systems["biolinkbert"].too_long == "windows" and ("words" in systems) == long


def test_the_bundled_cards_still_give_the_hashes_of_the_entries_that_truncate():
    entries = [json.loads(path.read_text()) for path in SHIPPED.glob("*/v*/minilm*/entry.json")]
    truncating = [entry for entry in entries if "windows" not in entry["provenance"]]
    for entry in truncating:
        variants = Variants(harness.load(entry["track"]))
        variant = variants.get(entry["system"])
        variant.provenance = entry["provenance"]
        assert (variant.system.too_long, variants.hash(entry["system"])) == ("cut", entry["system_hash"]), entry[
            "track"
        ]
    assert len(truncating) > 10 and harness.load("faithfulness").systems["minilm-2"].too_long == "cut"
