import pytest
import torch
import transformers

from harness.models.device import Device
from harness.models.encoder import packed
from harness.models.encoder.inference import Encoder, Stock, TextWindow

CLASSIFIER = "AutoModelForSequenceClassification"
LENGTHS = [3, 40, 17, 17, 1, 40, 17, 9]


@pytest.fixture(params=[False, True], ids=["packed", "padded as on a gpu"])
def layout(request, monkeypatch):
    monkeypatch.setattr(packed, "_keeps_padding", lambda states: request.param)


@pytest.fixture
def load(tmp_path, tiny_bert):
    def load(kind, auto_class=CLASSIFIER, precision="fp32", layers=2, **settings):
        tiny_bert(tmp_path / kind)  # For its tokenizer, and its seed.
        sizes = {"hidden_size": 32, "num_hidden_layers": layers, "num_attention_heads": 4, "num_labels": 3}
        sizes["hidden_dim" if kind == "distilbert" else "intermediate_size"] = 48
        config = transformers.AutoConfig.for_model(kind, vocab_size=50, pad_token_id=0, **sizes, **settings)
        model = getattr(transformers, auto_class).from_config(config)
        for parameter in model.parameters():  # Biases start at zero, which would hide a mistake in them.
            parameter.data += 0.2 * torch.randn_like(parameter)
        model.save_pretrained(tmp_path / kind)
        return Encoder(auto_class, tmp_path / kind, Device("cpu", precision), 64)

    return load


def rows():
    return [torch.randint(1, 50, (length,)).tolist() for length in LENGTHS]


def one_by_one(encoder, tokens):
    with torch.no_grad():
        return [encoder.model(input_ids=torch.tensor([row])) for row in tokens]


def stock_probabilities(encoder, tokens):
    return torch.cat([output.logits for output in one_by_one(encoder, tokens)]).softmax(-1)


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("kind", packed.FAMILIES)
def test_the_fast_pass_gives_the_probabilities_of_the_stock_one(load, layout, kind, layers):
    encoder, tokens = load(kind, layers=layers), rows()
    expected = stock_probabilities(encoder, tokens)
    encoder.model.forward = None
    assert (encoder.logits(tokens).softmax(-1) - expected).abs().max() < 1e-5 < expected.std(dim=0).min() / 100


@pytest.mark.parametrize("kind", [*packed.FAMILIES, "electra"])
def test_embeddings_are_the_mean_of_the_stock_hidden_states(load, layout, kind):
    encoder, tokens = load(kind, "AutoModel"), rows()
    means = torch.cat([output.last_hidden_state.mean(dim=1) for output in one_by_one(encoder, tokens)])
    assert torch.allclose(
        encoder.embeddings([[TextWindow(ids)] for ids in tokens]), means / means.norm(dim=-1, keepdim=True), atol=1e-5
    )


@pytest.mark.parametrize(
    ("kind", "settings"), [("electra", {}), ("bert", {"is_decoder": True}), ("bert", {"hidden_act": "relu"})]
)
def test_another_architecture_keeps_its_own_pass(load, kind, settings):
    encoder, tokens = load(kind, **settings), rows()
    assert torch.allclose(encoder.logits(tokens).softmax(-1), stock_probabilities(encoder, tokens), atol=1e-5)


def test_a_model_that_cannot_compute_in_bf16_still_runs_on_a_device_that_has_it(load):
    encoder, tokens = load("deberta", precision="bf16"), rows()
    assert torch.allclose(encoder.logits(tokens).softmax(-1), stock_probabilities(encoder, tokens), atol=1e-5)


def test_bf16_stays_near_fp32_and_exact_is_fp32(load, layout):
    encoder, tokens = load("bert", precision="bf16"), rows()
    expected = stock_probabilities(encoder, tokens)
    assert 1e-5 < (encoder.logits(tokens).softmax(-1) - expected).abs().max() < 0.02
    assert torch.allclose(encoder.logits(tokens, exact=True).softmax(-1), expected, atol=1e-5)


@pytest.mark.parametrize("kind", packed.FAMILIES)
def test_gradients_are_those_of_the_stock_pass(load, layout, kind):
    encoder = load(kind)
    ((_, inputs),) = encoder.batches(rows())
    encoder.model.requires_grad_(True)
    wanted = [encoder.model.get_input_embeddings().weight, *encoder.model.parameters()]
    ours, theirs = (
        torch.autograd.grad(forward(inputs)[:, 0].sum(), wanted, materialize_grads=True)
        for forward in (encoder.forward, Stock(encoder.model).logits)
    )
    assert ours[0].abs().max() > 0.01
    assert all(torch.allclose(*pair, atol=1e-4) for pair in zip(ours, theirs, strict=True))


def test_the_second_text_of_a_pair_keeps_its_token_type(load, layout):
    encoder = load("bert")
    ((_, inputs),) = encoder.batches(rows())
    inputs["token_type_ids"] = inputs["input_ids"] % 2
    assert torch.allclose(encoder.forward(inputs), encoder.model(**inputs).logits, atol=1e-5)
