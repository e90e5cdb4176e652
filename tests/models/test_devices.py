import threading
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from pytest import approx
from torch.nn.attention import SDPBackend, sdpa_kernel

from harness import InputError
from harness.core.cache import Cache
from harness.core.errors import UnavailableError
from harness.core.files import home
from harness.models.chat.local import LocalTransport
from harness.models.chat.messages import completion
from harness.models.device import Device, pick_device
from harness.models.encoder import finetune
from harness.models.encoder.inference import Encoder, pair_probabilities
from harness.models.loading import moved
from harness.models.runtime import Runtime
from tests.support.project import documents
from tests.support.server import oracle

CPU = Device("cpu", "fp32")
TEXTS = [row["text"] for row in documents(40)]
TRAIN = {"epochs": 4, "learning_rate": 5e-3, "batch_size": 8}
GPU = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
needs_gpu = pytest.mark.skipif(not GPU, reason="needs a GPU")


@pytest.fixture
def load(project, tiny_bert):
    folder = project.folder / tiny_bert(project.folder / "ready", ["other", "rct"])
    return lambda device=CPU: Encoder("AutoModelForSequenceClassification", folder, device, 64)


def with_room_for(encoder, rows, after=0):
    """Makes the model run out of memory on more rows than this, once it has made `after` passes."""
    passes = []

    def check(module, args, inputs):
        passes.append(len(inputs["input_ids"]))
        if len(passes) > after and passes[-1] > rows:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    encoder.model.bert.embeddings.register_forward_pre_hook(check, with_kwargs=True)
    return passes


def test_inference_that_runs_out_of_memory_goes_on_in_smaller_batches(load):
    encoder = load()
    tokens = encoder.tokenize(TEXTS)[0]
    expected, passes = encoder.logits(tokens), with_room_for(encoder, 6)
    assert torch.allclose(encoder.logits(tokens), expected, atol=1e-4) and max(passes) > 6
    with_room_for(encoder, 0)
    with pytest.raises(UnavailableError, match="even for the smallest batch"):
        encoder.logits(tokens)


def test_pairs_that_run_out_of_memory_get_the_probabilities_of_the_stock_pass(load):
    encoder, statement = load(), "patients were randomised"
    pairs = encoder.tokenizer(TEXTS, [statement] * len(TEXTS), padding=True, return_tensors="pt")
    expected, passes = encoder.model(**pairs).logits.softmax(-1), with_room_for(encoder, 6)
    found, _ = pair_probabilities(encoder, TEXTS, statement)
    assert torch.allclose(torch.tensor(found), expected, atol=1e-4) and max(passes) > 6


def test_another_error_is_not_taken_for_a_lack_of_memory(load):
    with pytest.raises(RuntimeError, match="size"):
        load().logits([[1] * 65, [1] * 65])


def test_training_that_runs_out_of_memory_keeps_the_effective_batch(load):
    gradients = []
    for rows in (40, 3):
        encoder = load()
        encoder.model.requires_grad_(True)
        encoder.batch_tokens, passes = 200, with_room_for(encoder, rows, after=1)
        finetune._accumulate(encoder, encoder.read(TEXTS, True)[0], torch.arange(40)[:, None] % 2, [torch.ones(2)])
        gradients.append(torch.cat([p.grad.flatten() for p in encoder.model.parameters() if p.grad is not None]))
    assert torch.allclose(*gradients, atol=1e-4) and passes[-1] <= 3 < passes[1]


def test_several_devices_share_inference_and_give_the_same_answers(load):
    single, triple = load(), load(replace(CPU, copies=3))
    tokens, seen, together = single.tokenize(TEXTS)[0], {}, threading.Barrier(3, timeout=60)

    def note(module, args, inputs):
        together.wait()
        seen[id(module)] = len(inputs["input_ids"])

    triple.model.bert.embeddings.register_forward_pre_hook(note, with_kwargs=True)
    assert torch.allclose(triple.logits(tokens), single.logits(tokens), atol=1e-4)
    assert sorted(seen.values()) == [13, 13, 14]


def test_a_local_chat_model_answers_on_every_device_at_once(project, monkeypatch):
    project.write("model/chat_template.jinja", "")
    together, places = threading.Barrier(2, timeout=60), []

    def reply(place, request, seed):
        together.wait()
        places.append(place)
        return completion(oracle({"messages": request.messages}), "stop")
        yield

    monkeypatch.setattr("harness.models.runtime.pick_device", lambda *asked: Device("cuda", "bf16", copies=2))
    monkeypatch.setattr("harness.models.chat.decoding.CausalModel", lambda folder, device, place: place)
    monkeypatch.setattr("harness.models.chat.decoding._reply", reply)
    assert project.run({"llm": {"kind": "llm", "model": "hf/model"}}).systems["llm"].metrics["mcc"].value == 1
    assert sorted(places) == ["cuda:0"] * 5 + ["cuda:1"] * 5


@pytest.fixture
def gpus(monkeypatch):
    """Pretends to have GPUs of these compute capabilities, and gives `pick_device` without its cache."""

    def pretend(*capabilities, built="sm_75 sm_80 sm_86 sm_90a sm_100"):
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda at: f"card {at}")
        monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
        return pick_device.__wrapped__

    return pretend


def test_every_gpu_is_used_unless_the_cpu_is_asked_for(gpus):
    pick = gpus((8, 9), (9, 0))
    assert (pick().places, pick().precision, pick("cpu", "fp32")) == (["cuda:0", "cuda:1"], "bf16", CPU)
    assert gpus((8, 0), (7, 5))() == Device("cuda", "fp32", 2)


@pytest.mark.parametrize(("capability", "built"), [((7, 0), "sm_70"), ((12, 0), "compute_90"), ((9, 4), "gfx942")])
def test_a_gpu_is_used_only_if_this_torch_has_kernels_for_it(gpus, capability, built):
    assert gpus(capability, built=built)().name == "cuda"
    pick = gpus(capability, built="sm_75 sm_80")
    assert pick().name == "cpu"
    with pytest.raises(InputError, match=r"GPU 0 .*card 0.*{}\.{}".format(*capability)):
        pick("cuda")


def test_an_unusable_gpu_beside_a_usable_one_is_named(gpus):
    with pytest.raises(InputError, match=r"GPU 1 .*CUDA_VISIBLE_DEVICES"):
        gpus((8, 0), (7, 0))()


def test_a_model_on_cuda_does_not_use_cudnn_s_attention():
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]):
        assert moved(SimpleNamespace(to=str), "cuda:1") == "cuda:1"
        assert torch.backends.cuda.flash_sdp_enabled() and not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("device", "asked", "expected"),
    [("cuda", "auto", "bf16"), ("mps", "auto", "bf16"), ("cuda", "fp32", "fp32"), ("cpu", "auto", "fp32")],
)
def test_a_chat_model_takes_half_the_memory_on_a_gpu_without_native_bf16(project, device, asked, expected):
    project.write("model/chat_template.jinja", "")
    with closing(Cache()) as cache:
        transport = LocalTransport(project.folder / "model", None, Runtime(cache, wanted=Device(device, "fp32")), asked)
    assert transport.identity["precision"] == expected


def test_a_device_that_is_not_there_is_an_error(project, tiny_bert, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    bert = {"bert": {"kind": "encoder", "model": tiny_bert(project.folder / "ready", ["other", "rct"])}}
    for device, message in [("cuda", "no such device"), ("cuda:1", "CUDA_VISIBLE_DEVICES"), ("tpu", "must be cpu")]:
        with pytest.raises(InputError, match=message):
            project.run(bert, device=device)


@pytest.mark.parametrize("device", ["cpu", pytest.param(GPU, marks=[pytest.mark.gpu, needs_gpu], id="gpu")])
def test_fine_tuning_that_is_stopped_again_and_again_ends_with_the_same_model(project, tiny_bert, monkeypatch, device):
    systems = {"bert": {"kind": "encoder", "model": tiny_bert(project.folder / "base"), "train": TRAIN}}
    unbroken = project.run(systems, device=device).systems["bert"].fitted[0]
    weights = (home("fitted") / unbroken.hash / "model.safetensors").read_bytes()

    monkeypatch.setenv("HARNESS_HOME", str(project.folder / "another home"))
    monkeypatch.setattr("harness.models.encoder.checkpoint.EVERY", 0)
    monkeypatch.setattr("harness.models.encoder.checkpoint.WORTH", 0)
    steps, step = [], finetune._step

    def stopping(*arguments):
        step(*arguments)
        steps.append(1)
        if len(steps) in (3, 7, 15):  # Within an epoch, just after one, and near the end.
            raise KeyboardInterrupt

    monkeypatch.setattr(finetune, "_step", stopping)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            project.run(systems, device=device)
    resumed = project.run(systems, device=device).systems["bert"].fitted[0]
    assert len(steps) == 5 * len(unbroken.details["validation_losses"]) + 3
    assert resumed.details["validation_losses"] == approx(unbroken.details["validation_losses"], abs=0.02)
    assert not (home("fitted") / resumed.hash / "checkpoint").exists()
    if device == "cpu":  # A GPU's sums come in no fixed order.
        assert (home("fitted") / resumed.hash / "model.safetensors").read_bytes() == weights


@pytest.mark.gpu
@needs_gpu
def test_a_gpu_gives_the_probabilities_of_the_cpu(load):
    ours, theirs = load(pick_device(GPU)), load()
    tokens = ours.tokenize(TEXTS)[0]
    expected = theirs.logits(tokens).softmax(-1)
    assert torch.allclose(ours.logits(tokens, exact=True).softmax(-1), expected, atol=1e-3)
    assert (ours.logits(tokens).softmax(-1) - expected).abs().mean() < 0.02


@pytest.mark.gpu
@pytest.mark.skipif(GPU != "cuda", reason="needs CUDA")
def test_a_real_lack_of_gpu_memory_is_survived(load):
    encoder = load(Device("cuda", "fp32"))
    tokens = encoder.tokenize(TEXTS * 2000)[0]
    encoder.batch_tokens = 10**8
    torch.cuda.set_per_process_memory_fraction(300e6 / torch.cuda.get_device_properties(0).total_memory)
    try:
        assert len(encoder.logits(tokens)) == len(tokens) and encoder.batch_tokens < 10**8
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
