import csv
import json

import pytest
from pytest import approx

import harness
from tests.support import answers, value
from tests.support.project import documents


def test_study_type_gives_the_published_scores(mirror):
    result = harness.run("study-type")
    mcc = {name: system.metrics["mcc"] for name, system in result.systems.items()}
    published = {
        "biolinkbert": 0.8087,
        "biomedbert": 0.8252,
        "bert-base": 0.7727,
        "gpt-4-p6": 0.5650,
        "gpt-4-p7": 0.4483,
    }
    assert {name: mcc[name].value for name in published} == approx(published, abs=5e-5)
    assert (mcc["biolinkbert"].low, mcc["biolinkbert"].high) == approx((0.767, 0.841), abs=0.005)
    assert result.systems["biolinkbert"].metrics["macro-f1"].value == approx(0.8284, abs=5e-5)
    assert mcc["tfidf"].value == approx(0.67, abs=0.03)

    apart = harness.compare(result.folder / "biolinkbert", result.folder / "gpt-4-p6")
    assert (apart.mcnemar.only_a, apart.mcnemar.only_b, apart.mcnemar.p) == (
        167,
        42,
        approx(7.707e-19, rel=1e-3, abs=0),
    )
    assert "clearly better" in apart.summary
    assert "cannot be told apart" in harness.compare(result.folder / "gpt-4-p6", result.folder / "gpt-4-p11-4").summary


def test_rct_detection_gives_the_published_score(mirror):
    result = harness.run("rct-detection", systems=["biolinkbert"])
    assert result.systems["biolinkbert"].metrics["mcc"].value == approx(0.8925, abs=5e-5)


def test_gpt_4_would_lose_by_refusing_its_wrong_answers(mirror):
    with (mirror / "studytypeteller-predictions/gpt-4-turbo-preview.csv").open() as file:
        pairs = [(int(row["multi_label"]), int(row["gpt_predictions_P6_numerical"])) for row in csv.DictReader(file)]
    refusing = answers([gold for gold, _ in pairs], [said if said == gold else -1 for gold, said in pairs], classes=14)
    assert value("mcc", refusing) == approx(0.5260, abs=5e-5)


def test_rigour_runs_its_four_variants_on_a_users_articles(project, server, tiny_bert, cli):
    assert "--set dataset.source=FILE" in cli("run", "rigour").err
    rows = [
        {
            "id": row["id"],
            "title": "Trial",
            "abstract": row["text"],
            "full_text": f"Whole {row['id']}",
            "rigorous": at % 2,
        }
        for at, row in enumerate(documents(40))
    ]
    server.answer = lambda body: json.dumps({"label": True, "agrees": True})
    base = project.folder / tiny_bert(project.folder / "base")
    settings = [
        "--set",
        f"dataset.source={project.csv('articles.csv', rows)}",
        "--set",
        f"systems.biolinkbert.model={base}",
    ]
    systems = cli("run", "rigour", *settings, "--model", "mock/x", "--json").json["systems"]
    assert [system["status"] for system in systems.values()] == [{"ok": 8}] * 5
    assert systems["verifier-full-text"]["confusion"] == systems["biolinkbert"]["confusion"]
    assert len(server.requests) == 32


@pytest.mark.models
def test_the_demo_runs_with_real_models(cli):
    small = ["--model", "hf/HuggingFaceTB/SmolLM2-135M-Instruct", "--set", "systems.classifier.threshold.items=4"]
    done = cli("run", "demo", "--limit", 4, "--set", "systems.minilm.train.epochs=1", *small, "--json")
    assert list(done.json["systems"]) == ["tfidf", "minilm", "classifier", "verifier"]
    assert all(system["status"] == {"ok": 4} for system in done.json["systems"].values())
