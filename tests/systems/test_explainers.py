import json

import numpy as np
import pytest
import torch
import transformers
from scipy.special import logit

import harness
from harness.core.errors import InputError
from harness.models.device import Device
from harness.models.encoder import inference as encoder
from harness.models.runtime import Runtime
from tests.support.project import documents

LABELS = ["other", "rct"]
EXPLAINERS = {
    "shap": {"kind": "shap", "explains": "bert", "calls": 40},
    "gradients": {"kind": "integrated-gradients", "explains": "bert", "steps": 8},
    "occlusion": {"kind": "occlusion", "explains": "bert"},
    "lime": {"kind": "lime", "explains": "bert", "calls": 40},
    "focused": {"kind": "lime", "explains": "bert", "calls": 40, "focus": {"keyphrases": 1}},
    "ours": {"kind": "reranking", "explains": "bert", "calls": 40},
    "control": {"kind": "random-attribution", "explains": "bert", "matches": "shap"},
}
TEST_ONLY = {"splits": {"test": "test.csv"}}
OCCLUSION = EXPLAINERS["occlusion"]


@pytest.fixture
def bert(project, tiny_bert):
    project.csv("test.csv", documents(4))
    return {"kind": "encoder", "model": tiny_bert(project.folder / "bert", LABELS), "precision": "fp32"}


def explain(project, bert, systems, dataset=None, metrics=("modified-aopc",), **card):
    path = project.card({"bert": bert} | systems, dataset, metrics=list(metrics), **card)
    return harness.run(path, out=project.out, quiet=True)


def texts(project, *contents):
    rows = [row | {"text": text} for row, text in zip(documents(len(contents)), contents, strict=True)]
    project.csv("test.csv", rows)


def test_every_explainer_is_scored_beside_its_control_and_a_second_run_loads_no_model(project, bert, monkeypatch):
    metrics = ["modified-aopc", "sufficiency", "deletion-auc", "model-calls", "kendall@shap"]
    card = {"metrics": metrics, "measures": {"agreement": {"with": ["shap", "lime"]}}}
    first = explain(project, bert, EXPLAINERS, **card)
    for name in EXPLAINERS:
        scores = first.systems[name].metrics
        assert scores["modified-aopc"].low < scores["modified-aopc"].value < scores["modified-aopc"].high
        assert scores["deletion-auc@control"].value is not None
        assert (scores["kendall@shap"].value is None) == (name == "shap")
        for output in project.outputs(name):
            assert (output["label"], output["tokens"][0]) == ("true", "study")
            assert len(output["attributions"]) == len(output["tokens"])
            assert "study" not in json.dumps(output["measures"])
    shap, control = (first.systems[name].metrics for name in ("shap", "control"))
    assert control["modified-aopc"] == shap["modified-aopc@control"]
    assert (control["model-calls"].value, first.systems["gradients"].metrics["model-calls"].high) == (0, 18)
    assert 0 < first.systems["focused"].details["focus"] < 0.5
    paired = harness.compare(project.out / "shap", project.out / "control").metrics["modified-aopc"]
    assert paired.difference == pytest.approx(shap["modified-aopc"].value - control["modified-aopc"].value)

    monkeypatch.setattr(encoder, "Encoder", None)
    again = explain(project, bert, {name: one for name, one in EXPLAINERS.items() if name != "control"}, **card)
    assert again.systems["ours"].metrics == first.systems["ours"].metrics


def test_occlusion_and_the_curves_match_the_stock_model_on_the_text_that_the_encoder_read(project, bert):
    project.csv("test.csv", [row | {"title": "gout pain dose"} for row in documents(2)])
    explain(project, bert | {"input": "title"}, {"occlusion": OCCLUSION}, TEST_ONLY)
    classify = transformers.pipeline("text-classification", str(project.folder / "bert"), top_k=None, device="cpu")
    variants = ["gout pain dose", "[MASK] pain dose", "gout [MASK] dose", "gout pain [MASK]"]
    whole, *masked = (next(s["score"] for s in scores if s["label"] == "rct") for scores in classify(variants))
    output = project.outputs("occlusion")[0]
    assert output["attributions"] == pytest.approx(logit(whole) - logit(masked), abs=1e-3)
    curves = output["measures"]["masking"]
    assert (curves["whole"], curves["own"]["top"][0]) == pytest.approx((whole, min(masked)), abs=1e-5)


def test_integrated_gradients_match_captum_on_the_stock_models_word_embeddings(project, bert):
    from captum.attr import LayerIntegratedGradients

    texts(project, "gout pain dose", "asthma")
    explain(project, bert, {"gradients": EXPLAINERS["gradients"]}, TEST_ONLY, ["model-calls"])
    stock = transformers.pipeline("text-classification", str(project.folder / "bert"), device="cpu")
    ids, blank = stock.tokenizer(["gout pain dose", "[PAD] [PAD] [PAD]"], return_tensors="pt")["input_ids"].split(1)
    method = LayerIntegratedGradients(lambda x: stock.model(x).logits.diff()[:, 0], stock.model.get_input_embeddings())
    expected = method.attribute(ids, blank, n_steps=8).sum(dim=-1)[0, 1:-1].tolist()
    assert project.outputs("gradients")[0]["attributions"] == pytest.approx(expected, abs=1e-3)


def test_a_long_text_is_explained_as_far_as_the_model_read_and_says_so(project, bert):
    texts(project, "pain dose " * 1000, "gout")
    result = explain(project, bert | {"too_long": "cut"}, {name: EXPLAINERS[name] for name in ("shap", "gradients")})
    for name in ("shap", "gradients"):
        long, short = project.outputs(name)
        assert (long["tokens"], len(long["attributions"])) == (["pain", "dose"] * 31, 62)
        assert "cut" in long["flags"] and "cut" not in short.get("flags", [])
        assert result.systems[name].flags["cut"] == 1


def test_the_error_of_interpolated_curves_is_reported_and_exact_ones_are_not_taken_from_their_cache(project, bert):
    texts(project, "pain dose gout asthma " * 15, "gout pain " * 25)
    systems, metrics = {"occlusion": OCCLUSION}, ["modified-aopc", "faithfulness"]
    rough, exact = (
        explain(project, bert, systems, TEST_ONLY, metrics, measures={"masking": settings}).systems["occlusion"]
        for settings in ({}, {"points": "all"})
    )
    error = rough.details["aopc_error"]
    assert 0 < abs(rough.metrics["modified-aopc"].value - exact.metrics["modified-aopc"].value) <= error["mean"]
    assert any(f"{error['largest']:.3f}" in warning for warning in rough.warnings)
    assert rough.metrics["faithfulness"] == exact.metrics["faithfulness"]
    assert "aopc_error" not in exact.details


def test_with_bf16_occlusion_stays_in_fp32_and_the_others_are_not_taken_from_an_fp32_run(project, bert, monkeypatch):
    def run(native):
        def device(_, precision="auto"):
            return Device("cpu", native if precision == "auto" else precision)

        monkeypatch.setattr(Runtime, "device", device)
        result = explain(project, bert | {"precision": "auto"}, systems, TEST_ONLY)
        precisions = [result.systems[name].provenance.get("precision") for name in systems]
        return precisions, {name: project.outputs(name)[0] for name in systems}

    systems = {name: EXPLAINERS[name] for name in ("occlusion", "shap", "ours")}
    (_, exact), (precisions, fast) = run("fp32"), run("bf16")
    assert precisions == [None, "bf16", "bf16"]
    assert [fast[name]["attributions"] == exact[name]["attributions"] for name in systems] == [True, False, False]
    wholes = {one["measures"]["masking"]["whole"] for one in fast.values()}
    assert len(wholes) == 1 and exact["shap"]["measures"]["masking"]["whole"] not in wholes


def test_the_fallback_is_explained_when_the_encoder_read_that(project, bert):
    project.csv("test.csv", [row | {"text": "pain " * 100, "title": "gout dose"} for row in documents(2)])
    explain(
        project, bert | {"too_long": {"fallback": "title"}}, {"occlusion": OCCLUSION}, TEST_ONLY | {"fields": ["title"]}
    )
    output = project.outputs("occlusion")[0]
    assert (output["tokens"], len(output["measures"]["masking"]["own"]["top"])) == (["gout", "dose"], 2)


def test_signs_follow_the_named_class_under_either_label_order(project, bert, tiny_bert):
    systems = {"reversed": bert | {"model": tiny_bert(project.folder / "reversed", LABELS, reverse=True)}}
    for kind in ("occlusion", "gradients"):
        systems |= {kind: EXPLAINERS[kind], f"{kind}-reversed": EXPLAINERS[kind] | {"explains": "reversed"}}
        systems[f"{kind}-other"] = EXPLAINERS[kind] | {"target": "other"}
    explain(project, bert, systems, metrics=["model-calls"])
    for kind in ("occlusion", "gradients"):
        plain, flipped, other = (project.outputs(kind + end)[0] for end in ("", "-reversed", "-other"))
        assert [one["label"] for one in (plain, flipped, other)] == ["true", "true", "false"]
        assert flipped["attributions"] == pytest.approx(plain["attributions"], abs=1e-3)
        assert -np.array(other["attributions"]) == pytest.approx(plain["attributions"], abs=1e-3)


def test_with_three_classes_the_predicted_one_is_explained(project, tiny_bert):
    classes = ["cohort", "rct", "review"]
    project.csv("test.csv", [row | {"design": classes[at % 3]} for at, row in enumerate(documents(9))])
    bert = {"kind": "encoder", "model": tiny_bert(project.folder / "three", classes[::-1], seed=1)}
    systems = {"shap": EXPLAINERS["shap"], "ours": EXPLAINERS["ours"], "review": OCCLUSION | {"target": "Review"}}
    explain(project, bert | {"precision": "fp32"}, systems, TEST_ONLY | {"positive": None})
    for answer, *explained, review in zip(*map(project.outputs, ["bert", *systems]), strict=True):
        assert [one["label"] for one in (*explained, review)] == [answer["label"], answer["label"], "review"]
        for one in (*explained, review):
            assert one["measures"]["masking"]["whole"] == pytest.approx(answer["scores"][one["label"]], abs=1e-4)


def test_a_fine_tuned_encoder_is_explained_as_fitted(project, tiny_bert):
    tuned = {"kind": "encoder", "model": tiny_bert(project.folder / "base"), "train": {"epochs": 1}, "layers": 1}
    explain(project, tuned | {"precision": "fp32"}, {"occlusion": OCCLUSION})
    wholes = [output["measures"]["masking"]["whole"] for output in project.outputs("occlusion")]
    assert wholes == pytest.approx([output["score"] for output in project.outputs("bert")], abs=1e-5)


def test_the_convergence_gap_is_stored_and_flagged(project, bert):
    steps = {name: EXPLAINERS["gradients"] | {"steps": n} for name, n in {"rough": 2, "fine": 400}.items()}
    result = explain(project, bert, steps, metrics=["model-calls"])
    for output in project.outputs("rough"):
        details = output["details"]
        assert details["gap"] == pytest.approx(sum(output["attributions"]) - details["change"], abs=1e-3)
        assert ("not-converged" in output.get("flags", [])) == (abs(details["gap"] / details["change"]) > 0.05)
    assert result.systems["rough"].flags["not-converged"] > result.systems["fine"].flags.get("not-converged", 0)
    assert any("Raise `steps`" in warning for warning in result.systems["rough"].warnings)


def other_architecture(project, model_type, **sizes):
    """In place of the tiny BERT, with its tokenizer."""
    folder = project.folder / "bert"
    words = transformers.AutoConfig.from_pretrained(folder).vocab_size
    shared = {"vocab_size": words, "id2label": dict(enumerate(LABELS)), "pad_token_id": 0, "eos_token_id": 3}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **shared, **sizes)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    texts(project, "gout pain dose", "asthma")


@pytest.mark.parametrize(("model_type", "own"), [("longformer", {"attention_window": 4}), ("modernbert", {})])
def test_gradients_add_up_to_what_masking_changes_in_other_architectures(project, bert, model_type, own):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    other_architecture(project, model_type, initializer_range=0.3, **sizes, **own)
    systems = {"gradients": EXPLAINERS["gradients"] | {"baseline": "mask", "steps": 40}}
    explain(project, bert, systems | {name: EXPLAINERS[name] for name in ("shap", "ours")}, TEST_ONLY, ["model-calls"])
    gradients, shap, ours = (project.outputs(name)[0]["attributions"] for name in ("gradients", "shap", "ours"))
    assert sum(gradients) == pytest.approx(sum(shap), rel=0.01)
    assert all(ours)


def test_an_encoder_decoder_is_masked_but_not_differentiated(project, bert):
    other_architecture(project, "bart", d_model=16, encoder_layers=1, decoder_layers=1)
    assert explain(project, bert, {"occlusion": OCCLUSION}, TEST_ONLY).systems["occlusion"].status["ok"] == 2
    for name in ("gradients", "ours"):
        with pytest.raises(InputError, match=r"card.yaml:\d+: .*no one gradient. Use shap"):
            explain(project, bert, {name: EXPLAINERS[name]}, TEST_ONLY)


def test_texts_that_cannot_be_explained_get_a_status_and_the_rest_are_scored(project, bert):
    texts(project, "", "pain " * 100, "gout pain dose", "asthma in children")
    result = explain(project, bert | {"too_long": "fail"}, EXPLAINERS)
    assert result.complete
    for name in EXPLAINERS:
        empty, long, *rest = project.outputs(name)
        assert (empty["status"], empty["reason"], long["status"]) == ("refused", "the text has no tokens", "too-long")
        assert [output["status"] for output in rest] == ["ok", "ok"]
        said = " ".join(result.systems[name].warnings)
        assert "2 of 4 answers (50.0%), the encoder gave nothing to explain" in said
        assert "count as wrong" not in said


def test_an_encoder_that_gives_no_number_under_a_mask_does_not_stop_the_run(project, bert):
    model = transformers.BertForSequenceClassification.from_pretrained(project.folder / "bert")
    with torch.no_grad():
        model.get_input_embeddings().weight[4] = torch.nan
    model.save_pretrained(project.folder / "bert")
    result = explain(project, bert, {name: EXPLAINERS[name] for name in ("occlusion", "ours", "gradients")})
    assert result.systems["occlusion"].status == result.systems["ours"].status == {"ok": 0, "unparsable": 4}
    assert result.systems["gradients"].metrics["modified-aopc"].value is None


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ({"x": OCCLUSION | {"explains": "tfidf"}, "tfidf": {"kind": "baseline"}}, r"x.explains: .*kind encoder"),
        ({"x": OCCLUSION | {"target": "trial"}}, r"x.target: 'trial' is not a class"),
        ({"x": OCCLUSION | {"input": "id"}}, r"x.input: .*Move this to 'bert'"),
        ({"x": EXPLAINERS["control"] | {"matches": "bert"}}, r"x.matches: name an explainer"),
        ({"x": EXPLAINERS["lime"] | {"focus": {"entities": {"spacy": "os"}}}}, "'os' is not an installed spaCy"),
        ({"x": EXPLAINERS["lime"] | {"focus": {"entities": {"model": "bert"}}}}, "not a token classifier"),
    ],
)
def test_mistakes_are_card_errors_with_a_remedy(project, bert, systems, message):
    with pytest.raises(InputError, match=rf"card.yaml:\d+: .*{message}"):
        explain(project, bert, systems)


def test_validate_finds_an_explainer_of_something_that_is_not_an_encoder(project, cli):
    card = project.card({"bert": {"kind": "baseline"}, "occlusion": OCCLUSION}, metrics=["modified-aopc"])
    finished = cli("validate", card)
    assert finished.code == 2
    assert "kind encoder" in " ".join(finished.err.split())


def test_a_tokenizer_without_a_mask_token_is_a_card_error(project, bert):
    transformers.AutoTokenizer.from_pretrained(project.folder / "bert", mask_token=None).save_pretrained(
        project.folder / "bert"
    )
    with pytest.raises(InputError, match=r"explains: .*no mask token.*such as BERT"):
        explain(project, bert, {"occlusion": OCCLUSION})


@pytest.mark.parametrize(("kind", "focused"), [("DRUG", True), ("DOSAGE", False)])
def test_a_token_classifiers_entities_join_the_focus_unless_their_type_is_ignored(project, bert, kind, focused):
    folder = project.folder / "bert"
    model = transformers.BertForTokenClassification(
        transformers.BertConfig.from_pretrained(folder, id2label={0: "O", 1: f"B-{kind}"})
    )
    with torch.no_grad():
        model.classifier.bias[1] = 1000
    model.save_pretrained(project.folder / "ner")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(project.folder / "ner")
    focus = {"keyphrases": 0, "entities": {"model": "ner"}}
    texts(project, "gout pain dose", "asthma " * 100)
    explain(project, bert, {"lime": EXPLAINERS["lime"] | {"focus": focus}})
    assert [any(output["attributions"]) for output in project.outputs("lime")] == [focused] * 2
