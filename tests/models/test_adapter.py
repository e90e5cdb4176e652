import pytest
import torch
import transformers

from harness.core.errors import InputError
from harness.core.files import file_digest
from harness.models.adapter import save_adapter
from tests.support.project import documents

VALUE = "bert.encoder.layer.0.attention.self.value.weight"


@pytest.fixture
def tensors():
    torch.manual_seed(0)
    head = {"classifier.weight": torch.randn(2, 32), "classifier.bias": torch.randn(2)}
    return head | {f"{VALUE}.up": torch.randn(32, 2), f"{VALUE}.down": torch.randn(2, 32)}


@pytest.fixture
def run(project, tiny_bert):
    def with_adapter(tensors, **changes):
        path = project.folder / "adapter.safetensors"
        save_adapter(path, tensors, ["rct", "other"]) if tensors else path.write_text("not tensors")
        adapter = {"path": path.name, "sha256": file_digest(path)}
        system = {"kind": "encoder", "model": "base", "layers": 1, "adapter": adapter, "precision": "fp32"} | changes
        project.run({"bert": {key: value for key, value in system.items() if value is not None}})
        return [output["score"] for output in project.outputs("bert")]

    tiny_bert(project.folder / "base")
    return with_adapter


def test_it_is_the_first_layers_with_the_update_and_head_and_another_adapter_is_another_model(project, run, tensors):
    folder = project.folder / "base"
    model = transformers.BertForSequenceClassification.from_pretrained(folder, num_hidden_layers=1).eval()
    model.load_state_dict(tensors, strict=False)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(documents(1)[0]["text"], return_tensors="pt")
    with torch.no_grad():
        model.get_parameter(VALUE).add_(tensors[f"{VALUE}.up"] @ tensors[f"{VALUE}.down"])
        expected = model(**inputs).logits.softmax(1)[0, 0].item()
    assert run(tensors)[0] == pytest.approx(expected, abs=1e-5)
    assert run(tensors | {f"{VALUE}.up": torch.zeros(32, 2)})[0] != pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("changed", "settings", "message"),
    [
        ({"classifier.bias": None}, {}, "lacks classifier.bias"),
        ({f"{VALUE}.up": None}, {}, "does not fit the model"),
        ({f"{VALUE}.up": torch.zeros(32, 3)}, {}, "does not fit the model"),
        ({"bert.encoder.layer.1.output.dense.bias": torch.zeros(32)}, {}, "does not fit the model"),
        ({"classifier.bias": torch.full([2], torch.nan)}, {}, "not numbers"),
        ({}, {"layers": 3}, "layers: the model has 2 layers"),
        ({}, {"adapter": None}, "layers: .*Add `train` or an `adapter`"),
        ({}, {"train": {}}, "already trained"),
        ({}, {"adapter": {"path": "adapter.safetensors", "sha256": "0" * 64}}, "has the SHA-256"),
        ({}, {"adapter": {"path": "lost.safetensors", "sha256": "0" * 64}}, "no file 'lost.safetensors'"),
    ],
)
def test_what_does_not_fit_is_refused(run, tensors, changed, settings, message):
    with pytest.raises(InputError, match=message):
        run({name: tensor for name, tensor in (tensors | changed).items() if tensor is not None}, **settings)


def test_another_kind_of_file_is_refused(run):
    with pytest.raises(InputError, match="is not an adapter"):
        run(None)
