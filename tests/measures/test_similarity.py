import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import cohen_kappa_score

import harness
from harness import InputError
from harness.data.adapters import ebmnlp_rated
from harness.measures.similarity import MatchThreshold
from harness.systems.settings.threshold import Threshold
from tests.support import answers, estimate, value
from tests.support.server import completion, prompt_of

ROUGE = {"kind": "similarity", "evaluator": "rouge1", "candidate": "said", "reference": "gold"}
JUDGE = ROUGE | {"evaluator": "judge", "model": "mock/judge"}
DATASET = {"id": None, "text": "said", "label": "match", "positive": "yes"}


def pairs(name, scores, matches):
    """Rows that `parrot` gives these scores."""
    return [
        {
            "gold": f"{name} {at}",
            "said": f"{name} {at} rated {score}",
            "about": "dose",
            "match": "yes" if match else "no",
        }
        for at, (score, match) in enumerate(zip(scores, matches, strict=True))
    ]


def parrot(body):
    score = re.search(r"rated (\S+)", body["messages"][-1]["content"])[1]
    return completion(None, refusal="No.") if score == "None" else score


@pytest.fixture
def rated(project, server):
    server.answer = parrot
    project.csv("validation.csv", pairs("v", [0.1, 0.5, 0.7, 0.9, 1.0], [0, 0, 0, 1, 1]))
    project.csv("test.csv", pairs("t", [0.2, 0.8, 0.81, 0.3, None, *[1] * 15], [0, 0, *[1] * 18]))
    return DATASET | {"splits": {"validation": "validation.csv", "test": "test.csv"}}


def test_the_threshold_is_fitted_on_validation_pairs_and_scored_on_the_others(project, server, rated):
    result = project.run({"it": JUDGE | {"field": {"column": "about"}}}, rated, ["accuracy", "kappa"]).systems["it"]
    assert result.fitted[0].threshold == 0.8
    labels = [output.get("label") for output in project.outputs("it")]
    assert labels == ["false", "false", "true", "false", None, *["true"] * 15]
    assert (result.metrics["accuracy"].value, result.status) == (0.9, {"ok": 19, "refused": 1})
    assert any("add @0.8 to" in warning for warning in result.warnings)
    assert all("same dose" in body["messages"][-1]["content"] for body in server.requests)


def test_a_judge_that_rates_too_few_pairs_has_no_score(project, rated):
    project.csv("test.csv", pairs("t", [0.2, 0.9, None, *[1] * 7], [0, *[1] * 9]))
    result = project.run({"it": JUDGE, "rouge": ROUGE | {"threshold": 0.5}}, rated, ["auroc", "accuracy"])
    assert [score.value for score in result.systems["it"].metrics.values()] == [None, None]
    assert not result.complete and "1 of 10 answers got no rating" in result.summary
    assert harness.compare(project.out / "it", project.out / "rouge").metrics["accuracy"].difference is None


def test_a_threshold_means_what_it_does_in_an_extraction_card(project, server, extraction, rated):
    project.run({"it": JUDGE | {"field": "dose", "threshold": 0.8}}, rated)
    assert [output.get("label") for output in project.outputs("it")][1:3] == ["false", "true"]
    rows = pairs("t", [0.2, 0.8, 0.81, 0.3], [0, 0, 1, 1])
    card = extraction(rows, ["judge@0.8"], {"judge": {"model": "mock/judge"}}, judge=None)
    assert harness.run(card, quiet=True).systems["it"].metrics["judge@0.8"].value == 0.25


@given(
    st.lists(st.tuples(st.floats(0, 1, exclude_min=True), st.booleans()), min_size=2), st.sampled_from(["mcc", "f1"])
)
def test_the_short_threshold_parts_the_pairs_as_the_rule_does(rows, merit):
    scores, matches = map(list, zip(*rows, strict=True))
    assume(len(set(matches)) == 2)
    short, exact = (rule(maximise=merit).fit(scores, matches) for rule in (MatchThreshold, Threshold))
    assert 0 <= short <= 1 and [score > short for score in scores] == [score >= exact for score in scores]


def test_pairs_with_one_long_reference_stay_on_one_side_without_a_group(project):
    rows = [
        {"gold": f"trial {at // 4} " + "of adults " * 12, "said": f"answer {at}", "match": "yes" if at % 2 else "no"}
        for at in range(80)
    ]
    project.csv("pairs.csv", rows)
    dataset = DATASET | {"splits": None, "source": "pairs.csv", "split": {"validation": 0.4, "test": 0.5}}
    (partition,) = harness.load(project.card({"it": ROUGE}, dataset)).data().partitions
    fitted_on, scored_on = ({e.item.fields["gold"] for e in part} for part in (partition.validation, partition.test))
    assert fitted_on and scored_on and not fitted_on & scored_on


def test_each_evaluator_scores_empty_texts_without_a_model(project, server, tiny_bert):
    tiny_bert(project.folder / "bert")
    texts = [("pain dose", "pain dose", "yes"), ("", "pain", "no"), ("pain", "Not reported", "no"), ("", "none", "yes")]
    project.csv("test.csv", [dict(zip(("gold", "said", "match"), row, strict=True)) for row in texts])
    server.answer = lambda body: "1"
    systems = {"rouge": ROUGE, "judge": JUDGE, "bert": ROUGE | {"evaluator": "bertscore", "model": "bert"}}
    project.run(
        {name: one | {"threshold": 0.5} for name, one in systems.items()}, DATASET | {"splits": {"test": "test.csv"}}
    )
    for name in systems:
        assert [output["score"] for output in project.outputs(name)] == approx([1, 0, 0, 1], abs=1e-5)
    assert len(server.requests) == 1


def test_the_model_option_leaves_it_alone_and_a_document_is_shown_only_if_named(project, server, rated):
    server.answer = lambda body: parrot(body) if body["model"] == "judge" else "true"
    project.run({"it": JUDGE | {"document": "about"}, "llm": {"kind": "llm"}}, rated, model="mock/new")
    judged = [body for body in server.requests if body["model"] == "judge"]
    assert len(judged) == 25 and all(re.search(r"<document-\w+>\ndose\n", prompt_of(body)) for body in judged)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"evaluator": "rogue1"}, "Did you mean 'rouge1'"),
        ({"model": "some/model"}, "rouge1 has no use for this"),
        ({"evaluator": "judge", "model": "gpt"}, r"it.model: write NAME/model"),
        ({"candidate": "gold"}, "the reference's column too"),
        ({"candidate": "match"}, "is the label"),
        ({"candidate": "sed"}, "has no column 'sed'"),
        ({"input": "gold"}, "Remove input"),
        ({"evaluator": "judge"}, "set the judge's `model`"),
    ],
)
def test_mistakes_are_explained(project, rated, settings, words):
    with pytest.raises(InputError, match=words):
        project.run({"it": ROUGE | settings}, rated)


def test_without_validation_pairs_no_threshold_is_fitted(project, rated):
    with pytest.raises(InputError, match="never fitted on test items"):
        project.run({"it": ROUGE}, DATASET | {"splits": {"test": "test.csv"}})


@pytest.mark.parametrize("classes", [2, 4])
def test_kappa_equals_scikit_learns(classes):
    random = np.random.default_rng(0)
    gold = random.integers(classes, size=200)
    said = np.where(random.random(200) < 0.6, gold, random.integers(classes - 1, size=200))
    given = answers(gold, said, classes=classes if classes > 2 else None)
    assert value("kappa", given) == approx(cohen_kappa_score(gold, said))
    assert estimate("kappa", given).low < value("kappa", given) < estimate("kappa", given).high
    assert estimate("kappa", answers([1, 1], [1, 0])).value is None


def test_the_adapter_gives_a_row_for_each_field_and_names_a_bad_line(project):
    fields = {"P": "Participants", "I": "Intervention/Control", "O": "Outcomes"}
    header = f"ID,Abstract,{','.join(f'{k}_labels,{k}_Prediction,{name}' for k, name in fields.items())},Notes"
    good = f"""{header}\n007,Text,"['men .', 'men', 'boys']",males,C,['tea'],coffee,I,,pain,P,wrong drink\n"""
    rows = ebmnlp_rated({"rated.csv": project.write("rated.csv", good)}, "rated.csv").rows
    assert [(row["id"], row["reference"], row["rating"]) for row in rows] == [
        ("007-participants", "men; boys", "complete"),
        ("007-interventions", "tea", "incorrect"),
        ("007-outcomes", "", "partial"),
    ]
    assert "wrong drink" not in str(rows)
    with pytest.raises(InputError, match=r"rated.csv:2: the annotated spans"):
        ebmnlp_rated({"rated.csv": project.write("rated.csv", good.replace("['tea']", "open('x')"))}, "rated.csv")


@pytest.mark.parametrize(("card", "size"), [("judge-agreement", 293), ("judge-agreement-summaries", 264)])
def test_the_tracks_keep_each_document_on_one_side(mirror, card, size):
    (partition,) = harness.load(card).data().partitions
    assert len(partition.train + partition.validation + partition.test) == size
    assert not {example.group for example in partition.validation} & {example.group for example in partition.test}
