import asyncio
import json
from contextlib import closing

import pytest
import torch
from pytest import approx

from harness import InputError
from harness.core.cache import Cache
from harness.core.errors import UnavailableError
from harness.core.files import digest
from harness.models.chat import kv_cache
from harness.models.chat.decoding import CausalModel
from harness.models.chat.kv_cache import BatchedCache, Row, StockCache, kv_cache_for
from harness.models.chat.local import LocalTransport
from harness.models.chat.messages import Reply, Request
from harness.models.device import Device
from harness.models.runtime import Runtime
from tests.support.local import complete, save_chat_model, tiny
from tests.support.project import documents

PREFIX = list(range(10, 70))
TEXTS = [row["text"] for row in documents(6)]


def finish(cache, rows):
    while waiting := [row for row in rows if row.logits is None]:
        cache.read(waiting)


def agree(rows, model):
    return all(torch.allclose(row.logits, model(torch.tensor([row.tokens])).logits[0, -1], atol=1e-4) for row in rows)


def watch(model, most=10**6):
    """The number of tokens in each pass. Memory runs out half way through one of more than `most`."""
    passes = []

    def note(module, inputs):
        passes.append(inputs[0].shape[1])
        if passes[-1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.base_model.layers[0].mlp.register_forward_pre_hook(note)
    return passes


def five_rows():
    return [Row(PREFIX + [100 + at] * (at + 3)) for at in range(5)]


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        *((kind, {"sliding_window": None}, BatchedCache) for kind in sorted(kv_cache.FAMILIES)),
        ("mistral", {"sliding_window": 8}, StockCache),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}, StockCache),
        ("gpt2", {}, StockCache),
    ],
)
def test_rows_that_grow_and_wind_back_get_the_logits_of_a_fresh_pass(kind, settings, expected):
    cache, stock = kv_cache_for(tiny(kind, **settings), 25), tiny(kind, **settings)
    rows = [*five_rows(), Row([5]), Row(PREFIX[:30]), Row(PREFIX + [100] * 3)]
    assert type(cache) is expected
    for change in (lambda ids: ids, lambda ids: [*ids, 7], lambda ids: [*ids[:20], 8, 9], lambda ids: ids + PREFIX * 3):
        for row in rows:
            row.tokens, row.logits = change(row.tokens), None
        finish(cache, rows)
        assert agree(rows, stock)


@pytest.mark.parametrize("by_head", [False, kv_cache.outruns_fused_attention(torch.ones(1))])
def test_a_row_that_attends_in_several_parts_gets_the_logits_of_a_fresh_pass(monkeypatch, by_head):
    monkeypatch.setattr(kv_cache, "outruns_fused_attention", lambda values: by_head)
    monkeypatch.setattr(kv_cache, "_QUERIES", 14)
    rows = [Row(PREFIX), Row(PREFIX + PREFIX[:29])]
    finish(kv_cache_for(tiny(), 1000), rows)
    assert agree(rows, tiny())


def test_a_shared_prefix_is_computed_once_and_rows_then_share_each_pass():
    model, rows = tiny(), five_rows()
    cache, passes = kv_cache_for(model, 1000), watch(model)
    finish(cache, rows)
    for row in rows:
        row.tokens, row.logits = [*row.tokens, 7], None
    finish(cache, rows)
    finish(cache, [Row([*PREFIX, 1, 2])])
    assert passes == [60 + 3, 4 + 5 + 6 + 7, 5, 2]


def test_rows_wait_their_turn_when_memory_would_not_hold_them_all(monkeypatch):
    monkeypatch.setattr(kv_cache, "_CAPACITY", 140 * (2 * 2 * 16 * 4))  # 140 tokens.
    model, rows = tiny(), five_rows()
    cache, passes = kv_cache_for(model, 1000), watch(model)
    finish(cache, rows)
    assert passes == [63, 4 + 5, 6 + 7] and agree(rows, tiny())


@pytest.mark.parametrize("cache", [BatchedCache, StockCache])
def test_passes_get_smaller_when_memory_runs_out(cache):
    model, rows = tiny(), [Row([3] * 30), *five_rows()]
    passes = watch(model, most=20)
    finish(cache(model, 1000), rows)
    assert max(passes) > 20 and agree(rows, tiny())
    watch(model, most=0)
    with pytest.raises(UnavailableError, match="even for the smallest batch"):
        finish(cache(model, 1000), five_rows())


@pytest.fixture
def folder(tmp_path):
    return save_chat_model(tmp_path / "chat")


def form(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def ask(text, schema, **settings):
    return Request("", [{"role": "user", "content": f"Read this text with care, and answer. {text}"}], schema, settings)


def send_at_once(folder, requests):
    async def send(transport):
        replies = [transport.send(request, digest(at)) for at, request in enumerate(requests)]
        return await asyncio.gather(*replies, return_exceptions=True)

    with closing(Cache()) as cache:
        return asyncio.run(send(LocalTransport(folder, None, Runtime(cache), "fp32")))


@pytest.fixture(autouse=True)
def short_strings(monkeypatch):
    monkeypatch.setattr("harness.models.chat.decoding.MAX_STRING", 12)


@pytest.mark.parametrize("temperature", [0, 1])
def test_replies_written_together_are_those_written_one_at_a_time(folder, monkeypatch, temperature):
    schemas = [form(label={"enum": ["I", "II", "III", "no"]}), form(why={"type": "string"}, label={"type": "boolean"})]
    requests = [ask(text, schema, temperature=temperature) for text in TEXTS[:3] for schema in schemas]
    requests.append(ask(TEXTS[3], None, temperature=temperature, max_tokens=9))
    sizes, read = [], BatchedCache.read
    monkeypatch.setattr(BatchedCache, "read", lambda self, rows: (sizes.append(len(rows)), read(self, rows)))
    together = [Reply("", body) for body in send_at_once(folder, requests)]
    assert max(sizes) == len(requests) and len({reply.text for reply in together}) > 4

    monkeypatch.setattr(kv_cache, "FAMILIES", set())
    model = CausalModel(folder, Device("cpu", "fp32"))
    for at, (request, ours) in enumerate(zip(requests, together, strict=True)):
        alone = Reply("", complete(model, request, int(digest(at)[:15], 16)))
        assert (ours.text, ours.finish, ours.usage) == (alone.text, alone.finish, alone.usage)
        assert dict(ours.options or []) == approx(dict(alone.options or []), abs=1e-5)


def test_a_request_that_fails_leaves_the_others_their_replies(folder):
    good = ask(TEXTS[0], form(why={"type": "string"}))
    first, failed, last = send_at_once(folder, [good, ask(TEXTS[1], form(why={"type": "no such type"})), good])
    assert isinstance(failed, InputError)
    assert list(json.loads(Reply("", first).text)) == ["why"] and Reply("", last).text == Reply("", first).text
