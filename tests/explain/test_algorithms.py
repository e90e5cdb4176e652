import numpy as np
import pytest

from harness.explain import gradients
from harness.explain.gradients import integrated_gradients, reranking
from harness.explain.perturbation import lime, occlusion, owen_values
from tests.support.toy import toy

WEIGHTS = [0.5, -0.75, 0.1, 1.0, 0.25, -0.2, -0.45, 0.7]
EXACT = {
    "shap": lambda engine, calls: owen_values(engine, calls, 0),
    "integrated-gradients": lambda engine, calls: integrated_gradients(engine, min(30, calls // 2 - 1), "pad")[0],
    "occlusion": occlusion,
    "reranking": reranking,
}
ALL = EXACT | {"lime": lambda engine, calls: lime(engine, engine.tokenized.words, calls, 0)}


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("reverse", [False, True])
def test_enough_calls_recover_the_order_and_signs_of_known_weights_under_either_label_order(name, reverse):
    values = ALL[name](toy(WEIGHTS, -0.5, reverse), 1000)
    assert list(np.argsort(values)) == list(np.argsort(WEIGHTS))
    assert list(np.sign(values)) == list(np.sign(WEIGHTS))


@pytest.mark.parametrize("name", EXACT)
def test_an_additive_models_weights_are_recovered_exactly_and_negated_for_the_other_class(name):
    assert EXACT[name](toy(WEIGHTS), 1000) == pytest.approx(WEIGHTS, abs=1e-5)
    assert -EXACT[name](toy(WEIGHTS, target=0), 1000) == pytest.approx(WEIGHTS, abs=1e-5)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("calls", [7, 20, 33])
def test_no_explainer_spends_more_than_its_calls(name, calls):
    engine = toy(np.linspace(-1, 1.2, 40).tolist())
    assert len(ALL[name](engine, calls)) == 40
    assert calls / 2 < engine.calls <= calls


@pytest.mark.parametrize("name", ALL)
def test_a_text_of_one_token_is_explained(name):
    assert ALL[name](toy([1.5]), 100)[0] > 0


def test_shap_out_of_calls_still_gives_all_the_credit_to_the_texts_own_tokens():
    weights = np.linspace(-1, 2, 40).tolist()
    assert owen_values(toy(weights), 10, 0).sum() == pytest.approx(sum(weights), abs=1e-4)


def test_shap_is_repeatable_and_leaves_numpys_generator_alone():
    np.random.seed(5)
    expected = np.random.random()
    np.random.seed(5)
    first = owen_values(toy([1.0] * 9 + [-1.0] * 9), 30, 0)
    assert np.random.random() == expected
    assert list(first) == list(owen_values(toy([1.0] * 9 + [-1.0] * 9), 30, 0))


def test_lime_never_masks_a_word_outside_its_focus_and_gives_it_nothing():
    engine = toy(WEIGHTS)
    values = lime(engine, [[1], [3], [4]], 200, 0)
    assert list(np.sign(values)) == [0, -1, 0, 1, 1, 0, 0, 0]
    assert values[3] > values[4]
    assert {at - 1 for row in engine.subject.load().rows for at, token in enumerate(row) if token == 4} == {1, 3, 4}


def test_lime_masks_a_words_pieces_together():
    engine = toy({"dex": 1.0, "##tro": 0.5, "pain": -1.0}, text="dextro pain")
    values = lime(engine, engine.tokenized.words, 100, 0)
    assert values[0] == values[1] > 0 > values[2]
    assert all((row[1] == 4) == (row[2] == 4) for row in engine.subject.load().rows)


def test_reranking_finds_evidence_that_stronger_evidence_hides(monkeypatch):
    """The first two words say the same thing, so the second counts for nothing while the first is there."""
    engine = toy([4.0, 3.0, 1.0, *[0.1] * 17])

    def forward(inputs):
        words = engine.subject.load().model.get_input_embeddings()(inputs["input_ids"])[:, 1:-1, 0]
        odds = words[:, :2].amax(dim=1) + words[:, 2:].sum(dim=1)
        return odds[:, None]

    monkeypatch.setattr(engine.subject.load(), "forward", forward)
    assert integrated_gradients(engine, 30, "mask")[0][1] == 0
    assert list(np.argsort(-reranking(engine, 100))[:3]) == [0, 1, 2]


def test_gradients_that_run_out_of_memory_are_taken_in_smaller_batches(monkeypatch):
    real, refused = gradients.log_odds, []

    def log_odds(engine, embeddings):
        if len(embeddings) > 2:
            refused.append(len(embeddings))
            raise RuntimeError("CUDA out of memory")
        return real(engine, embeddings)

    monkeypatch.setattr(gradients, "log_odds", log_odds)
    assert EXACT["integrated-gradients"](toy(WEIGHTS), 1000) == pytest.approx(WEIGHTS, abs=1e-5)
    assert refused
