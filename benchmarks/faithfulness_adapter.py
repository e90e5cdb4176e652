"""Trains the faithfulness track's adapter: python benchmarks/faithfulness_adapter.py OUT.safetensors

The encoder is the first two layers of MiniLM. The first stays as it is, so it is computed once for each text. The
second and the pooler get low-rank updates, and a new head reads the first token. The epoch with the lowest validation
loss is kept, and no test item is read. Another processor may round differently, and so give another hash.
"""

import sys
from pathlib import Path

import torch
import transformers
from torch import nn
from torch.nn.utils import parametrize

import harness
from harness.core.files import file_digest
from harness.data.dataset import load_dataset
from harness.models.adapter import save_adapter

MODEL, LAYERS, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 2, 256
RANK, EPOCHS, BATCH, RATE = 16, 12, 32, 1e-3


class LowRank(nn.Module):
    def __init__(self, rows, columns):
        super().__init__()
        self.up = nn.Parameter(torch.zeros(rows, RANK))
        self.down = nn.Parameter(torch.randn(RANK, columns) / columns**0.5)

    def forward(self, weight):
        return weight + self.up @ self.down


def first_layer(model, tokenizer, examples):
    """Its output for each text, padded; which positions are real; and the classes."""
    states = torch.zeros(len(examples), TOKENS, model.config.hidden_size, dtype=torch.float16)
    real = torch.zeros(len(examples), TOKENS, dtype=torch.bool)
    with torch.no_grad():
        for at, example in enumerate(examples):
            ids = tokenizer(example.item.text, truncation=True, max_length=TOKENS, return_tensors="pt")["input_ids"]
            states[at, : ids.shape[1]] = model.bert.encoder.layer[0](model.bert.embeddings(ids))[0]
            real[at, : ids.shape[1]] = True
    return states, real, torch.tensor([example.gold == "true" for example in examples]).long()


def logits(model, states, real):
    """The second layer for the first token alone, and the head."""
    layer, heads, states = model.bert.encoder.layer[1], model.config.num_attention_heads, states.float()
    own, first = layer.attention.self, states[:, :1]
    query = own.query(first).view(len(states), heads, -1)
    key, value = (part.weight.view(heads, -1, states.shape[2]) for part in (own.key, own.value))
    scores = torch.einsum("bhd,hde->bhe", query, key) @ states.mT / query.shape[2] ** 0.5
    read = scores.masked_fill(~real[:, None], -torch.inf).softmax(-1) @ states
    attended = layer.attention.output(
        torch.einsum("bhe,hde->bhd", read, value).flatten(1)[:, None] + own.value.bias, first
    )
    return model.classifier(model.bert.pooler(layer.output(layer.intermediate(attended), attended)))


def main(out):
    torch.manual_seed(0)
    data = load_dataset(harness.load("rct-detection").dataset).partitions[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.BertForSequenceClassification.from_pretrained(MODEL, num_hidden_layers=LAYERS).eval()
    train, validation = (first_layer(model, tokenizer, part) for part in (data.train, data.validation))

    model.bert.requires_grad_(False)
    trained = dict(model.classifier.named_parameters("classifier"))
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and name.startswith(("bert.encoder.layer.1.", "bert.pooler.")):
            parametrize.register_parametrization(module, "weight", update := LowRank(*module.weight.shape))
            trained |= dict(update.named_parameters(f"{name}.weight"))
    optimiser = torch.optim.AdamW(trained.values(), RATE)
    loss = nn.CrossEntropyLoss(weight=1 / train[2].bincount())

    best = torch.inf
    for epoch in range(1, EPOCHS + 1):
        model.train()
        for batch in torch.randperm(len(train[2])).split(BATCH):
            optimiser.zero_grad()
            loss(logits(model, train[0][batch], train[1][batch]), train[2][batch]).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            found = loss(logits(model, *validation[:2]), validation[2]).item()
        print(f"epoch {epoch}: validation loss {found:.4f}", flush=True)
        if found < best:
            best = found
            save_adapter(out, trained, ["false", "true"])
    print(f"sha256: {file_digest(out)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
