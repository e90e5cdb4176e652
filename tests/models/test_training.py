import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy, scaled_dot_product_attention

from harness.core.progress import Progress
from harness.models.device import Device
from harness.models.encoder.finetune import Examples, TrainingJob, _with_new_head, finetune
from harness.models.encoder.inference import Encoder, Stock
from harness.models.encoder.packed import attention
from harness.models.encoder.recipe import Recipe
from harness.models.weights import Weights
from tests.support.project import documents

CPU = Device("cpu", "fp32")
TEXTS = [" ".join(row["text"].split()[: 4 + at]) for at, row in enumerate(documents(12))]


def test_attention_with_dropout_has_the_mean_and_spread_of_the_stock_one():
    torch.manual_seed(0)
    same = [part.expand(3000, -1, -1, -1) for part in torch.randn(3, 1, 2, 5, 4)]
    ours, theirs = attention(*same, None, 0.2), scaled_dot_product_attention(*same, None, 0.2)
    assert torch.allclose(ours.mean(0), scaled_dot_product_attention(*same)[0], atol=0.04)
    assert torch.allclose(ours.std(0), theirs.std(0), rtol=0.12)


@pytest.mark.parametrize("dropout", ["hidden_dropout_prob", "attention_probs_dropout_prob"])
def test_logits_in_training_vary_as_the_stock_ones_do(tmp_path, tiny_bert, dropout):
    tiny_bert(tmp_path / "bert", ["other", "rct"])
    rates = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "classifier_dropout": 0.0, dropout: 0.2}
    encoder = Encoder("AutoModelForSequenceClassification", tmp_path / "bert", CPU, 64, **rates)
    inputs = {"input_ids": torch.tensor(encoder.tokenize(TEXTS[:1])[0] * 3000)}
    encoder.model.train().requires_grad_(False)
    ours, theirs = encoder.forward(inputs), Stock(encoder.model).logits(inputs)
    assert torch.allclose(ours.std(0), theirs.std(0), rtol=0.08) and theirs.std(0).min() > 0.1
    assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.1 * theirs.std(0)).all()


def test_without_dropout_training_ends_where_a_plain_loop_on_the_stock_pass_does(tmp_path, tiny_bert, monkeypatch):
    tiny_bert(tmp_path / "base")
    transformers.AutoConfig.from_pretrained(tmp_path / "base", hidden_dropout_prob=0.0).save_pretrained(
        tmp_path / "base"
    )
    monkeypatch.setattr(Device, "batch_tokens", 30)  # Several pieces to a batch.
    recipe = Recipe(epochs=1, batch_size=4, learning_rate=0.01, warmup=0, weight_decay=0, attention_dropout=0)
    job = TrainingJob("bert", Weights(tmp_path / "base", ""), ["a", "b"], recipe, 64, CPU)
    examples = Examples(TEXTS, [0, 1] * 6)
    finetune(job, examples, examples, tmp_path / "fitted", Progress(quiet=True))

    torch.manual_seed(recipe.seed)
    plain = _with_new_head(job)
    everything = plain.tokenizer(TEXTS, padding=True, return_tensors="pt")
    before = plain.model(**everything).logits
    optimiser = torch.optim.AdamW(plain.model.parameters(), weight_decay=0)
    for step, batch in enumerate(torch.randperm(12, generator=torch.Generator().manual_seed(recipe.seed)).split(4)):
        optimiser.param_groups[0]["lr"] = recipe.learning_rate * (3 - step) / 3
        cross_entropy(plain.model(**everything).logits[batch], batch % 2).backward()
        torch.nn.utils.clip_grad_norm_(plain.model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    after = plain.model(**everything).logits
    ours = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "fitted")(**everything).logits
    assert (ours - after).abs().max() < 1e-4 < (after - before).abs().max() / 100
