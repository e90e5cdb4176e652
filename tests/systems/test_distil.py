from contextlib import closing

import pytest
from sklearn.feature_extraction.text import CountVectorizer

import harness
from harness.core.cache import Cache
from harness.core.items import Item
from harness.core.labels import Task
from harness.data import keywords
from harness.models.runtime import Runtime
from harness.systems.settings.distil import Distil
from tests.support import LLM
from tests.support.project import documents

METHODS = ["keywords", "head", "head-and-tail", "random"]
SHORT = "Adenocarcinoma of the colon. There is no metastasis. Started warfarin 5 mg."
NUMBERED = " ".join(f"w{at}" for at in range(100))
LONG = " ".join(
    f"Block {at}: tan-brown {word}-like tissue, {at}.5 x 2 cm, with no {word}."
    for at, word in enumerate(["asthma", "stroke", "sepsis", "gout", "migraine", "anaemia", "pain"] * 4)
)


def read_by(project, system, text):
    card = harness.load(project.card({"s": system}))
    with closing(Cache()) as cache:
        return (
            card.systems["s"]
            .text_reader(["text"], Runtime(cache), Task(), None, {})
            .text(Item("a", text, {"text": text}))
        )


def test_keywords_come_alone_in_rank_order_and_apart():
    assert Distil(keywords=3).apply(SHORT) == "Started warfarin 5 mg; no metastasis; Adenocarcinoma"


def test_the_note_can_follow_its_keywords():
    assert Distil(keywords=1, with_note=True).apply(SHORT) == f"Keywords: Started warfarin 5 mg\n\nNote: {SHORT}"
    assert Distil(with_note=True).apply("") == ""


def test_the_papers_text_is_words_without_marks():
    assert Distil(paper=True).apply("No metastasis. The colon, 5 cm.") == "metastasis colon"


def test_a_phrase_that_does_not_fit_is_left_out_rather_than_cut():
    assert Distil(tokens=3).apply("Metastasis was not identified. Large tumor.") == "Large tumor"


def test_controls_take_the_start_the_ends_or_words_from_anywhere():
    assert Distil(tokens=3, method="head").apply(NUMBERED) == "w0 w1 w2"
    assert Distil(tokens=5, method="head-and-tail").apply(NUMBERED) == "w0 w1 w2 w98 w99"
    drawn = Distil(tokens=20, method="random").apply(NUMBERED).split()
    assert drawn == [word for word in NUMBERED.split() if word in drawn]
    assert {int(word[1:]) // 25 for word in drawn} == {0, 1, 2, 3}
    assert drawn == Distil(tokens=20, method="random").apply(NUMBERED).split()
    assert drawn != Distil(tokens=20, method="random", seed=1).apply(NUMBERED).split()


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_control_leaves_a_text_that_fits_as_it_is(method):
    assert Distil(tokens=50, method=method).apply("No fever.\n\nMild  cough.") == "No fever.\n\nMild  cough."


@pytest.mark.parametrize("method", METHODS)
def test_tfidf_gets_the_same_number_of_its_own_tokens_from_every_method(method):
    tokens = CountVectorizer(token_pattern=r"\b\w+\b").build_analyzer()
    assert 39 <= len(tokens(Distil(tokens=40, method=method).apply(LONG))) <= 40
    size = len(tokens(Distil(keywords=6).apply(LONG)))
    assert size - 1 <= len(tokens(Distil(keywords=6, method=method).apply(LONG))) <= size


@pytest.mark.parametrize(
    ("system", "budget"),
    [
        ({"kind": "baseline", "distil": {"tokens": 40}}, 40),
        ({"kind": "encoder", "train": {}, "max_tokens": 30, "distil": {"keywords": 512}}, 30),
        ({"kind": "encoder", "train": {}, "distil": {"tokens": 1024}}, 64),  # All that the model can read.
        ({"kind": "entailment", "statements": ["pain", "gout pain"], "max_tokens": 40, "distil": {}}, 37),
    ],
)
def test_an_encoder_gets_its_budget_in_its_own_tokens(project, tiny_bert, system, budget):
    from transformers import AutoTokenizer

    model = tiny_bert(project.folder / "bert")
    tokenizer = AutoTokenizer.from_pretrained(project.folder / model)
    for method in METHODS:
        text = read_by(project, system | {"model": model, "distil": system["distil"] | {"method": method}}, LONG)
        assert budget - 5 <= len(tokenizer(text)["input_ids"]) <= budget, method


def test_the_tail_reaches_an_encoder_uncut(project, tiny_bert):
    project.csv("test.csv", [row | {"text": f"{LONG} {row['text']}"} for row in documents(10)])
    raw = {"kind": "baseline", "model": tiny_bert(project.folder / "bert"), "max_tokens": 32}
    systems = project.run({"raw": raw, "ends": raw | {"distil": {"method": "head-and-tail"}}}).systems
    assert (systems["raw"].flags, systems["ends"].flags) == ({"windows": 10}, {})


def test_a_script_without_spaces_is_cut_too():
    text = "肝脏未见转移，" * 100
    assert 0 < len(Distil(tokens=20, method="head").apply(text)) < len(text) / 4


def test_a_text_is_ranked_once_for_all_budgets_folds_and_runs(project, monkeypatch):
    ranked, rank = [], keywords.keyphrases
    monkeypatch.setattr(keywords, "keyphrases", lambda text, *rest: ranked.append(text) or rank(text, *rest))
    project.csv("all.csv", documents(30))
    grid = {"kind": "baseline", "matrix": {"distil.keywords": [2, 9], "distil.method": ["keywords", "head"]}}
    for _ in range(2):
        project.run({"grid": grid}, {"splits": {"test": "all.csv"}, "folds": {"k": 2}}, metrics=["accuracy"])
    assert sorted(ranked) == sorted(row["text"] for row in documents(30))


@pytest.mark.parametrize(
    "change",
    [{"keywords": 2}, {"tokens": 3}, {"method": "head"}, {"paper": True}, {"min_length": 9}, {"with_note": True}],
)
def test_the_cache_never_answers_for_other_settings(change):
    cache, text = Cache(), f"{SHORT} Large tumor."
    first, second = Distil().apply(text, Runtime(cache)), Distil(**change).apply(text, Runtime(cache))
    cache.close()
    assert first != second == Distil(**change).apply(text)


def test_a_new_version_of_the_algorithm_is_another_system(project, monkeypatch):
    systems = {"plain": {"kind": "baseline"}, "short": {"kind": "baseline", "distil": {"keywords": 5}}}
    before = project.run(systems).systems
    monkeypatch.setattr(keywords, "VERSION", keywords.VERSION + 1)
    monkeypatch.setattr(keywords, "keyphrases", lambda *_: ["same"])
    after = project.run(systems).systems
    assert (after["plain"].hash == before["plain"].hash, after["short"].hash == before["short"].hash) == (True, False)
    assert (before["short"].metrics["mcc"].value, after["short"].metrics["mcc"].value) == (1, 0)


def test_an_llm_is_sent_the_keywords_and_not_the_note(project, server):
    project.csv("test.csv", [row | {"text": f"{SHORT} Case {row['id']}."} for row in documents(2)])
    project.run({"llm": LLM | {"distil": {"keywords": 2}}})
    sent = str(server.requests)
    assert "Started warfarin 5 mg; no metastasis" in sent
    assert "colon" not in sent


def test_the_studys_card_runs_on_a_small_modernbert(project, tiny_bert):
    import transformers

    folder = project.folder / tiny_bert(project.folder / "bert")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    marks = {"pad_token_id": 0, "cls_token_id": 2, "bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3}
    transformers.ModernBertModel(transformers.ModernBertConfig(vocab_size=999, **sizes, **marks)).save_pretrained(
        folder
    )
    rows = [{"bcr_patient_barcode": r["id"], "text": r["text"], "stage_overall": r["design"]} for r in documents(30)]
    changes = {
        "dataset.splits.test": project.csv("reports.csv", rows),
        "dataset.slices": [],
        "systems.modernbert.model": folder,
        "systems.modernbert.train": {"epochs": 1, "batch_size": 32},
        "systems.modernbert.matrix.max_tokens": [50],
    }
    lengths = [s.max_tokens for s in harness.load("distillation-modernbert").systems.values() if s.cell]
    assert lengths == [50, 100, 512, 1024] * 2
    card = harness.load("distillation-modernbert", changes)
    result = harness.run(card, systems=["modernbert"], out=project.out, quiet=True)
    assert result.complete
    assert {name: len(system.fitted) for name, system in result.systems.items()} == {
        "modernbert-raw-max_tokens50": 5,
        "modernbert-distilled-max_tokens50": 5,
    }
