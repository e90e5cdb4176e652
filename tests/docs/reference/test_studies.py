import json
from pathlib import Path

import pytest

import harness
from tests.docs.examples import ROOT
from tests.support.project import documents


def changed(*changes):
    return [*(f"--set={change}" for change in changes), "--json"]


def test_the_examples_work_with_small_models_standing_in(mirror, manual, here, server, tiny_bert):
    tiny, nli = tiny_bert(Path("tiny")), tiny_bert(Path("nli"), ["contradiction", "neutral", "entailment"])
    reports = [
        {"id": row["id"], "title": "A trial", "abstract": row["text"], "full_text": "All of it.", "rigorous": at % 2}
        | {"bcr_patient_barcode": row["id"], "text": f"Diagnosis: {row['text']}", "stage_overall": row["design"]}
        | {"type_code": ["KIRC", "BRCA"][at % 2]}
        for at, row in enumerate(documents(26))
    ]
    articles, more = here.csv("articles.csv", reports[:20]), here.csv("more.csv", reports[20:])
    kidneys = ["dataset.positive=KIRC", f"dataset.splits.train={articles}", f"dataset.splits.test={more}"]
    stages = [f"dataset.splits.test={articles}", "dataset.slices=[]", "dataset.folds.k=2"]
    with manual("docs/reference/studies.md") as page:

        def run(card, *changes):
            return page.run(f"harness run {card}", *changed(*changes)).json["systems"]

        systems = run("rigour", f"systems.biolinkbert.model={tiny}", "systems.biolinkbert.train.epochs=1")
        assert [system["n"] for system in systems.values()] == [4] * 5
        assert run("audited-encoders", f"systems.opening.model={nli}", *kidneys)["either"]["n"] == 6
        assert run("audited-entailment", f"systems.forest.model={nli}", *kidneys)["forest"]["n"] == 6

        small = [f"systems.modernbert.{one}" for one in (f"model={tiny}", "max_tokens=50", "train.epochs=1")]
        assert list(run("distillation-modernbert", *stages, *small)) == ["modernbert-raw", "modernbert-distilled"]
        one_size = [f"systems.{name}.matrix.distil.tokens=[50]" for name in ("tfidf", "minilm-frozen")]
        assert len(run("distillation --", *stages, *one_size, f"systems.minilm-frozen.model={tiny}")) == 11

        small = [f"minilm.model={tiny}", "minilm.max_tokens=16", "minilm.train={epochs: 1, batch_size: 256}"]
        small += ["smollm2.model=mock/small", "smollm2.threshold=null"]
        systems = run("rct-detection", *(f"systems.{change}" for change in small))
        scores = [systems[name]["metrics"]["mcc"]["value"] for name in ("biolinkbert", "tfidf")]
        assert scores == pytest.approx([0.892, 0.732], abs=1e-3)

        server.answer = lambda body: json.dumps({"score": 0.9})
        systems = run("judge-agreement", f"systems.bertscore.model={tiny}", "systems.smollm2.model=mock/judge")
        assert systems["rouge1"]["metrics"]["auroc"]["value"] == pytest.approx(0.65, abs=0.005)
        assert run("judge-agreement --system judge")["judge"]["status"]["ok"] == 188


def test_the_risk_of_bias_scores_are_those_on_the_page(mirror):
    track = "rob-sequence-generation"
    found = harness.run(track, systems=["words-and-passages"], quiet=True).systems["words-and-passages"].metrics["mcc"]
    assert f"**{found.value:.2f}**" in (ROOT / "docs/reference/studies.md").read_text()
