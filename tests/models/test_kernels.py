import copy

import pytest
import torch
from torch.nn.functional import gelu, scaled_dot_product_attention

from harness.models import kernels
from harness.models.encoder.packed import attention

needs_onednn = pytest.mark.skipif(not kernels.has_onednn(torch.ones(1)), reason="needs oneDNN")
TOLERANCE = {torch.float32: 1e-5, torch.bfloat16: 0.03}


@pytest.fixture
def layers():
    """A plain layer and a prepared one with the same weights."""
    torch.manual_seed(0)
    plain = torch.nn.Linear(40, 24)
    kernels.prepare_linear_layers(prepared := copy.deepcopy(plain))
    return plain, prepared


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
def test_a_prepared_layer_gives_the_outputs_and_gradients_of_a_plain_one(layers, monkeypatch, dtype, onednn):
    if not onednn:
        monkeypatch.setattr(kernels, "_types", list)
    (plain, prepared), rows = layers, torch.randn(3, 40, 5).mT
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        fused, found = prepared(rows, gelu=True), prepared(rows.requires_grad_(), gelu=True)
    expected = gelu(plain(rows))
    slopes = [torch.autograd.grad(output.sum(), rows)[0] for output in (found, expected)]
    assert fused.dtype == found.dtype == dtype
    for ours, theirs in [(fused, expected), (found, expected), slopes]:
        assert (ours - theirs).abs().max() < TOLERANCE[dtype]


def test_a_layer_that_is_trained_after_use_computes_with_its_new_weights(layers):
    (plain, prepared), rows = layers, torch.randn(5, 40)
    prepared(rows)
    for layer in layers:
        layer.requires_grad_(True)(rows).sum().backward()
        torch.optim.SGD(layer.parameters(), lr=1).step()
    with torch.no_grad():
        assert torch.allclose(prepared(rows), plain(rows))


@needs_onednn
def test_a_layer_needs_only_its_prepared_weights(layers):
    (plain, prepared), rows = layers, torch.randn(5, 40)
    prepared.discard_original()
    assert prepared.weight.numel() == 0 and torch.allclose(prepared(rows), plain(rows), atol=1e-5)


@pytest.mark.parametrize("width", [7, 200, 1030])
@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
def test_attention_is_torch_s_at_every_length(dtype, width):
    torch.manual_seed(0)
    three = torch.randn(3, 2, width, 2, 8).to(dtype).transpose(2, 3)
    expected = scaled_dot_product_attention(*three.float())
    assert (attention(*three, None, 0) - expected).abs().max() < TOLERANCE[dtype]


@needs_onednn
def test_large_attention_scores_keep_their_digits_in_bf16():
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 2, 30, 8).bfloat16()
    query[..., 0] = key[..., 0] = 30  # It adds 900 to every score, and bf16 would round that to a multiple of 4.
    if not kernels.has_onednn(value):
        value = value.float()
    expected = scaled_dot_product_attention(query.float(), key.float(), value.float(), scale=1)
    assert (kernels.attention_by_head(query, key, value) - expected).abs().max() < 0.03
