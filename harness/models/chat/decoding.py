"""A local chat model and its replies, held to the schema, so that even a small model always gives a valid answer."""

import copy
import json
import re
from collections import defaultdict
from collections.abc import Generator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from jinja2 import TemplateError

from harness.core.errors import InputError
from harness.models.chat.kv_cache import Row, kv_cache_for
from harness.models.chat.messages import Json, Message, Request, completion
from harness.models.device import Device
from harness.models.loading import load_pretrained, moved

_CHUNK = 2048  # The most tokens in a pass.
MAX_NUMBER = 10**15
MAX_STRING = 400
"""Characters in a justification. A small model may never close one."""
_UNBOUNDED_REPLY = 1024  # Tokens, for a reply with no schema and no max_tokens.

T = TypeVar("T")
Steps = Generator[list[int], torch.Tensor, T]
"""Yields tokens, and is sent the logits of the next one. So many replies can wait on one pass of the model."""


class _Fp32Head(torch.nn.Module):
    """The output layer in fp32. In bf16 the logits would come in steps of 0.125, and most scores would tie."""

    def __init__(self, head: torch.nn.Linear) -> None:
        super().__init__()
        self.linear = copy.deepcopy(head).float()  # A copy, since the embeddings may share its weights.

    @property
    def weight(self) -> torch.Tensor:
        """Some architectures look at its type."""
        return self.linear.weight

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        with torch.autocast(states.device.type, enabled=False):
            logits: torch.Tensor = self.linear(states.float())
        return logits


class CausalModel:
    def __init__(self, folder: Path, device: Device, place: str | None = None) -> None:
        dtype = torch.bfloat16 if device.precision == "bf16" else torch.float32
        self.tokenizer, model, _ = load_pretrained("AutoModelForCausalLM", folder, dtype=dtype)
        if device.precision == "bf16":
            model.set_output_embeddings(_Fp32Head(model.get_output_embeddings()))
        self._model = moved(model, place or device.name)
        self._kv_cache = kv_cache_for(self._model, min(_CHUNK, device.batch_tokens))
        config = model.config.get_text_config()
        self.window: int = getattr(config, "max_position_embeddings", None) or self.tokenizer.model_max_length
        self._vocabulary: int = config.vocab_size
        special = [str(token) for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)) or "(?!)")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def prompt(self, messages: list[Message]) -> list[int]:
        """A zero-width space breaks any control token in a document, so that it cannot end its own turn."""
        plain = [
            message | {"content": self._special.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", message["content"])}
            for message in messages
        ]
        try:
            options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
            return self.encode(self.tokenizer.apply_chat_template(plain, **options))
        except TemplateError as error:
            raise InputError.under("prompt", message=f"the model refuses these messages: {error}") from None

    @cached_property
    def grammar_tokenizer(self) -> Any:
        import llguidance.hf

        return llguidance.hf.from_tokenizer(self.tokenizer, n_vocab=max(self._vocabulary, len(self.tokenizer)))

    def read(self, rows: Sequence[Row]) -> None:
        """Make a pass for these rows, the earlier first. Those that it finishes get their logits."""
        with torch.inference_mode():
            self._kv_cache.read(rows)


class Draft:
    """A reply that is being written. It has a grammar and random numbers of its own."""

    def __init__(self, model: CausalModel, request: Request, seed: int) -> None:
        self.row, self._steps = Row([]), _reply(model, request, seed)
        self.outcome: Json | InputError | None = None

    def resume(self) -> None:
        """Go on until the model is needed again."""
        try:
            logits, self.row.logits = self.row.logits, None
            self.row.tokens = next(self._steps) if logits is None else self._steps.send(logits)
        except StopIteration as finished:
            self.outcome = finished.value
        except InputError as error:
            self.outcome = error

    def result(self) -> Json:
        if isinstance(self.outcome, InputError):
            raise self.outcome
        assert self.outcome
        return self.outcome


def advance(model: CausalModel, drafts: Sequence[Draft]) -> None:
    """Take unfinished drafts one pass of the model further."""
    for draft in drafts:
        if not draft.row.tokens:
            draft.resume()
    if rows := [draft.row for draft in drafts if draft.outcome is None]:
        model.read(rows)
    for draft in drafts:
        if draft.row.logits is not None:
            draft.resume()


def _reply(model: CausalModel, request: Request, seed: int) -> Steps[Json]:
    settings = {**request.defaults, **request.settings}
    temperature, generator = settings.get("temperature", 0), torch.Generator().manual_seed(seed)
    prompt = model.prompt(request.messages)
    if request.schema and len(request.schema["properties"]) == 1 and (choice := _final_choice(request.schema)):
        replies = choice.replies(model, "{")
        if len(prompt) + max(map(len, replies.values())) > model.window:
            body, written = completion(None, "too_long"), 0
        else:
            body, written = yield from _choose(prompt, choice, replies, temperature, generator)
    else:
        limit = settings.get("max_tokens") or (model.window if request.schema else _UNBOUNDED_REPLY)
        body, written = yield from _generate(model, prompt, request.schema, limit, temperature, generator)
    return body | {"usage": {"prompt_tokens": len(prompt), "completion_tokens": written}}


class _Choice(NamedTuple):
    """The last key of a reply, with its few possible values."""

    key: str
    values: list[Any]

    def opening(self, written: str) -> str | None:
        """The reply up to this key, if it has got that far."""
        before, found, _ = written.rpartition(f", {json.dumps(self.key, ensure_ascii=False)}: ")
        try:
            json.loads(before + "}")  # It fails at a key of the same name in an inner object.
        except ValueError:
            return None
        return f"{before}, " if found else None

    def replies(self, model: CausalModel, opening: str) -> dict[str, list[int]]:
        """The whole reply for each value, with its tokens."""
        texts = [opening + json.dumps({self.key: value}, ensure_ascii=False)[1:] for value in self.values]
        return {text: model.encode(text) for text in texts}


def _final_choice(schema: Json | None) -> _Choice | None:
    if not schema or not schema["properties"]:
        return None
    *_, (key, about) = schema["properties"].items()
    values = [False, True] if about.get("type") == "boolean" else about.get("enum")
    return _Choice(key, values) if values else None


def _pick(logits: torch.Tensor, temperature: float, generator: torch.Generator) -> int:
    if not temperature:
        return int(logits.argmax())
    return int(torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator))


def _choose(
    prompt: list[int], choice: _Choice, encoded: dict[str, list[int]], temperature: float, generator: torch.Generator
) -> Steps[tuple[Json, int]]:
    """Score every possible reply, and pick by those scores, so that the label and the score cannot disagree.

    The model is asked only where the replies part, so yes or no takes one forward pass.
    """
    texts, replies = list(encoded), list(encoded.values())
    logprobs = torch.zeros(len(replies), dtype=torch.float64)

    def descend(alike: list[int]) -> Steps[None]:
        columns = zip(*(replies[at] for at in alike), strict=False)
        depth = next(depth for depth, column in enumerate(columns) if len(set(column)) > 1)
        branches: dict[int, list[int]] = defaultdict(list)
        for at in alike:
            branches[replies[at][depth]].append(at)
        logits = (yield prompt + replies[alike[0]][:depth])[list(branches)]
        for members, logprob in zip(branches.values(), logits.double().log_softmax(-1), strict=True):
            logprobs[members] += logprob
            if len(members) > 1:
                yield from descend(members)

    if len(replies) > 1:
        yield from descend(list(range(len(replies))))
    chosen = _pick(logprobs, temperature, generator)
    options = list(zip(choice.values, logprobs.exp().tolist(), strict=True))
    return completion(texts[chosen], "stop", options=options), len(replies[chosen])


def _generate(
    model: CausalModel,
    prompt: list[int],
    schema: Json | None,
    limit: int,
    temperature: float,
    generator: torch.Generator,
) -> Steps[tuple[Json, int]]:
    from llguidance import LLMatcher

    if len(prompt) >= model.window:
        return completion(None, "too_long"), 0
    layout: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
    grammar = (
        LLMatcher.grammar_from_json_schema(_bounded(schema), layout)
        if schema
        else LLMatcher.grammar_from_regex("(?s).*")
    )
    vocabulary = model.grammar_tokenizer
    matcher = LLMatcher(vocabulary, grammar, log_level=0)
    ids: list[int] = []
    choice, room = _final_choice(schema), min(limit, model.window - len(prompt))
    while not matcher.is_stopped() and len(ids) < room:
        written = (vocabulary.decode_bytes(ids) + matcher.compute_ff_bytes()).decode(errors="replace")
        if choice and (opening := choice.opening(written)):
            replies = choice.replies(model, opening)
            if max(map(len, replies.values())) > room:
                return completion(written, "length"), len(ids)
            return (yield from _choose(prompt, choice, replies, temperature, generator))
        if not (new := matcher.compute_ff_tokens()):  # Keys and punctuation are forced, and read in one pass.
            logits = yield prompt + ids
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[: len(logits)]
            logprobs = logits.masked_fill(allowed == 0, -torch.inf).log_softmax(-1)
            new = [_pick(logprobs, temperature, generator)]
            if new == [vocabulary.eos_token]:
                break
        matcher.consume_tokens(new)
        ids += new
    if matcher.is_error():
        raise InputError(f"The local model cannot be held to this reply's schema: {matcher.get_error()[:200]}")
    ended = matcher.is_stopped() or len(ids) < room
    return completion(vocabulary.decode_str(ids), "stop" if ended else "length"), len(ids)


def _bounded(schema: Any) -> Any:
    """A small model may never end a text, number or list, and the reply's other answers would be lost with it."""
    if not isinstance(schema, dict):
        return schema
    bounds: Json = {}
    if schema.get("type") == "string" and "enum" not in schema:
        bounds = {"maxLength": MAX_STRING}
    elif schema.get("type") == ["number", "null"]:
        bounds = {"minimum": -MAX_NUMBER, "maximum": MAX_NUMBER}
    elif schema.get("type") == "array" and "maxItems" not in schema and "enum" in schema.get("items", {}):
        bounds = {"maxItems": len(schema["items"]["enum"])}
    return {key: _bounded(value) for key, value in schema.items()} | bounds
