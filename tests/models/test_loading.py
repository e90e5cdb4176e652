"""Folders in the shapes in which biomedical models are published."""

import json
import os
from contextlib import closing

import pytest
import sentencepiece
import torch
import transformers

from harness import InputError
from harness.core.cache import Cache
from harness.models import weights
from harness.models.loading import load_pretrained, load_tokenizer
from harness.models.runtime import Runtime
from harness.systems.settings import model_name
from harness.systems.settings.distil import counter_for
from harness.systems.settings.model_name import ModelName
from harness.systems.settings.too_long import Window
from tests.support.local import save_chat_model
from tests.support.project import documents

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
SPECIAL = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
UNCASED = ["all", "in", "aid", "##s"]
WORDS = sorted({word.strip(".:") for row in documents(60) for word in row["text"].split()})
CASED = list(dict.fromkeys([*UNCASED, "ALL", "AIDS", *WORDS]))
TRAINED = {"kind": "encoder", "model": "old", "train": {"epochs": 1}}


def edit_config(folder, *dropped, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if k not in dropped} | changes))


def old_bert(folder, words, *dropped):
    """Only config.json, pytorch_model.bin and vocab.txt."""
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(SPECIAL + words), id2label={0: "other", 1: "rct"}, **SIZES)
    config.architectures, config.initializer_range = ["BertForSequenceClassification"], 0.5
    config.save_pretrained(folder)
    torch.save(transformers.BertForSequenceClassification(config).state_dict(), folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(SPECIAL + words))
    edit_config(folder, *dropped)
    return folder


@pytest.mark.parametrize(
    ("words", "settings", "expected"),
    [
        (CASED, None, "ALL in AIDS"),
        (CASED, {"model_max_length": 512}, "ALL in AIDS"),
        (CASED, {"do_lower_case": True}, "all in aid ##s"),
        (UNCASED, None, "all in aid ##s"),
        ([*UNCASED, "COVID", *("x" * size for size in range(1, 200))], None, "all in aid ##s"),
    ],
)
def test_a_vocabulary_with_capitals_keeps_them_unless_its_settings_say_otherwise(tmp_path, words, settings, expected):
    folder = old_bert(tmp_path, words)
    if settings:
        (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    assert load_tokenizer(folder).tokenize("ALL in AIDS") == expected.split()
    with closing(Cache()) as cache:
        counter = counter_for(Window(ModelName("old", folder), 512), Runtime(cache))
    assert counter.count("ALL in AIDS") == len(expected.split())


def test_a_saved_tokenizer_without_its_settings_keeps_its_case(tmp_path):
    load_tokenizer(old_bert(tmp_path, CASED)).save_pretrained(tmp_path)
    for name in ("vocab.txt", "tokenizer_config.json"):
        (tmp_path / name).unlink(missing_ok=True)
    assert load_tokenizer(tmp_path).tokenize("ALL in AIDS") == ["ALL", "in", "AIDS"]


@pytest.mark.parametrize("system", [TRAINED, {"kind": "encoder", "model": "old"}], ids=["fits", "outputs"])
def test_what_was_made_from_lower_cased_text_is_not_reused(project, monkeypatch, system):
    def scores():
        project.run({"bert": system})
        return [output["score"] for output in project.outputs("bert")]

    old_bert(project.folder / "old", CASED)
    with monkeypatch.context() as unaware:
        unaware.setattr("harness.models.loading.cased_without_saying", lambda folder: False)
        unaware.setattr(model_name, "find_weights", lambda *how: weights.Weights(*weights._locate(*how)))
        lower_cased = scores()
    assert scores() != lower_cased


def test_a_config_without_a_model_type_is_fine_tuned_as_bert_and_stays_cased(project):
    old_bert(project.folder / "old", CASED, "model_type", "architectures", "id2label", "label2id")
    assert project.run({"bert": TRAINED, "short": TRAINED | {"layers": 1}}).complete
    saved = [path.parent for path in project.folder.parent.glob("home/**/tokenizer.json")]
    assert len(saved) == 3 and all(load_tokenizer(folder).tokenize("AIDS") == ["AIDS"] for folder in saved)


def test_any_other_config_without_a_model_type_is_an_error(tmp_path):
    with pytest.raises(InputError, match="model_type"):
        load_pretrained("AutoModel", old_bert(tmp_path, CASED, "model_type", "type_vocab_size"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_deberta_v3_is_fine_tuned_from_its_sentencepiece_model(project, precision):
    folder = project.folder / "old"
    relative = {"relative_attention": True, "pos_att_type": "p2c|c2p", "position_biased_input": False}
    transformers.DebertaV2Model(
        transformers.DebertaV2Config(vocab_size=100, pooler_hidden_size=16, **relative, **SIZES)
    ).save_pretrained(folder)
    pieces = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    with (folder / "spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*(row["text"] for row in documents(60)), "ALL in AIDS"]),
            model_writer=file,
            vocab_size=70,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
            **{f"{name}_id": at for at, name in enumerate(pieces)},
            **{f"{name}_piece": piece for name, piece in pieces.items()},
        )
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    theirs = sentencepiece.SentencePieceProcessor(str(folder / "spm.model")).encode("ALL in AIDS")
    assert load_tokenizer(folder).encode("ALL in AIDS", add_special_tokens=False) == theirs
    assert project.run({"deberta": TRAINED | {"precision": precision}}).systems["deberta"].status == {"ok": 10}


def test_no_kernel_is_looked_up_on_the_hub(tmp_path, monkeypatch):
    looked_up = []
    monkeypatch.setenv("USE_HUB_KERNELS", "1")
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda model, **how: looked_up.append(how))
    _, model, _ = load_pretrained("AutoModel", old_bert(tmp_path, UNCASED))
    model.train().eval()
    assert (looked_up, model.use_kernels) == ([], False)


@pytest.mark.parametrize("change", [{"model_type": "yoso"}, {"quantization_config": {"quant_method": "mxfp4"}}])
def test_a_model_that_cannot_run_without_a_downloaded_kernel_is_refused(tmp_path, change):
    edit_config(old_bert(tmp_path, UNCASED), **change)
    with pytest.raises(InputError, match="downloads code to run"):
        load_pretrained("AutoModel", tmp_path)


def test_weights_swapped_under_one_name_are_asked_again(project):
    def scores():
        result = project.run({"llm": {"kind": "llm", "model": "hf/chat"}}, limit=2)
        return result.systems["llm"].usage.cached, [output["score"] for output in project.outputs("llm")]

    file = save_chat_model(project.folder / "chat") / "model.safetensors"
    (_, first), before = scores(), file.stat()
    assert scores() == (2, first)
    file.write_bytes((save_chat_model(project.folder / "other", seed=1) / file.name).read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # As `cp -p` would leave it.
    cached, second = scores()
    assert (file.stat().st_size, cached) == (before.st_size, 0) and second != first


def test_only_a_cased_model_s_revision_says_so(tmp_path):
    with closing(Cache()) as cache:
        found = [
            weights.find_weights(old_bert(tmp_path / name, words), None, cache)
            for name, words in (("a", CASED), ("b", UNCASED))
        ]
    assert [one.revision.endswith("+cased") for one in found] == [True, False]
