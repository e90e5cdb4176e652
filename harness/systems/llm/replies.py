"""Reads the answer out of an LLM's reply. Nothing here guesses: what is not clearly one answer is unreadable."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import Any

from harness.core.errors import UnreadableError
from harness.core.field_values import as_stated
from harness.core.items import Output
from harness.core.labels import label_key
from harness.models.chat.messages import Json, Reply

_REASONING_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_REASONING_MARKERS = {
    f"<{_REASONING_TAG}>": f"</{_REASONING_TAG}>",
    r"\[THINK\]": r"\[/THINK\]",  # Magistral
    "<unused94>": "<unused95>",  # MedGemma
    r"<\|channel>thought": r"<channel\|>",  # Gemma
    r"<\|channel\|>analysis": r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>",  # gpt-oss
    "^analysis(?=(?-i:[A-Z]))": "assistantfinal",  # gpt-oss, from a server that drops special tokens
    r"<\|START_THINKING\|>": r"<\|END_THINKING\|>",  # Command
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",  # OpenThinker
    "◁think▷": "◁/think▷",  # Kimi
}
_REASONING_START = re.compile("|".join(_REASONING_MARKERS), re.I)
REASONING_END = re.compile("|".join(_REASONING_MARKERS.values()), re.I)
_WRAPPER = (
    r"</?(?:answer|final|final_answer|json|output|response|result|s|eos|end_of_turn)>"
    r"|<\|(?:(?:start|end)_response|(?:begin|end)_of_(?:solution|box)|return|end|im_end|eot_id|endoftext)\|>"
)
_WRAPPERS_AT_THE_ENDS = re.compile(rf"\A(?:{_WRAPPER})|(?:{_WRAPPER})\Z", re.I)
# What may start or end reasoning in a family of models that is not listed above.
_UNKNOWN_MARKER = re.compile(rf"(?!{_WRAPPER})(?:<{{1,3}}[/|]?[^\W\d][^\s<>]{{0,40}}>{{1,3}}|\[/\w+\]|\A\[\w+\])", re.I)
_CLAUSE_END = re.compile(r"[^\w \t+.'-]|\.(?!\d)")
_ANNOUNCEMENT = re.compile(r"\b(?:answer|label|verdict|score|rating)(?: is\b|\**:)", re.I)
_COMMON_IN_PROSE = re.compile(r"[\d.]+|yes|no", re.I)
_FENCED = re.compile(r"```(?:[\w-]*[ \t]*\n|json)?(.*)```", re.S)
_OPENING = re.compile(r'\{\s*"')
_MOST_OBJECTS = 100
_EMPTY_OBJECT = re.compile(r"(```\w*\s*)?\{\s*\}(\s*```)?")
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,), "array": (list,), "string": (str,), "boolean": (bool,), "integer": (int,),
    "number": (int, float), "null": (type(None),),
}  # fmt: skip


class _Key(str):
    """A key in the form in which it is matched, which remembers how it was written."""

    written: str


def _fold_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    folded: dict[str, Any] = {}
    for key, value in pairs:
        matched = _Key(label_key(key))
        matched.written = key
        if folded.setdefault(matched, value) != value:
            raise UnreadableError(f"'{key[:80]}' is given twice")
    return folded


_DECODER = json.JSONDecoder(
    object_pairs_hook=_fold_keys, parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
)


def without_thinking(reply: str) -> str:
    """What follows the reasoning. Some templates put its opening marker in the prompt, so that may be missing."""
    text = reply.strip()
    if _is_one_object(text):
        return text
    text = REASONING_END.split(text)[-1].strip()
    if _REASONING_START.search(text):
        raise UnreadableError("the reasoning block is never closed")
    return _WRAPPERS_AT_THE_ENDS.sub("", text).strip()


def _is_one_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def objects_in(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """The outermost JSON objects in a text, each with its start and end."""
    position = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            raise UnreadableError("the JSON is broken") from None
        yield value, opening.start(), position
    raise UnreadableError("too many JSON objects")


def answers_in(text: str, keys: Collection[str]) -> tuple[list[dict[str, Any]], str]:
    """The objects that have any of the keys, and the text after the last.

    Raises UnreadableError if markers that we do not know suggest that one of them is a draft.
    """
    found = [(value, start, end) for value, start, end in objects_in(text) if not value.keys().isdisjoint(keys)]
    if not found:
        return [], text
    (last, start, end), before = found[-1], text[: found[-1][1]]
    opened, later = _UNKNOWN_MARKER.match(text), _UNKNOWN_MARKER.search(text, end)
    if (
        (opened and not _UNKNOWN_MARKER.search(before, opened.end()))
        or (later and (opened or re.search(r"\w", text[later.end() :])))
        or any(value != last and _UNKNOWN_MARKER.search(text, stop, start) for value, _, stop in found)
    ):
        raise UnreadableError("the answer may be a draft: the reply has reasoning markers that are not known")
    return [value for value, _, _ in found], text[end:]


def nothing_in(text: str, wanted: str) -> UnreadableError:
    """Why a reply has no object with any of the `wanted` keys."""
    if not text:
        return UnreadableError("the reply is empty")
    return UnreadableError(
        f"the JSON has none of the {wanted}" if any(objects_in(text)) else "the reply has no JSON object"
    )


def read_object(reply: str, key: str, read: Callable[[Any], object] | None = None) -> dict[str, Any]:
    """The reply's JSON object that has the key, with keys as `label_key`s. A bare answer is that key's value.

    `read` turns a value into an answer, or raises UnreadableError. With it, the object is taken for a draft if
    the words after it give another answer.
    """
    text, key = without_thinking(reply), label_key(key)
    found, after = answers_in(text, [key])
    if not found:
        if _OPENING.search(text):
            raise UnreadableError(f"the JSON has no '{key}'")
        fenced = _FENCED.fullmatch(text)
        return {key: (fenced[1] if fenced else text).strip().removesuffix(".").strip("\"'`*").removesuffix(".")}
    if any(value[key] != found[0][key] for value in found) or (read and _overruled(found[0][key], after, read)):
        raise UnreadableError("more than one answer")
    return found[-1]


def _overruled(value: Any, after: str, read: Callable[[Any], object]) -> bool:
    """Whether the text announces another answer, ends with one, or has one as a whole clause."""
    clauses = _clauses(after)
    announced = [first for rest in _ANNOUNCEMENT.split(after)[1:] for first in _clauses(rest)[:1]]
    last_word = " ".join(clauses[-1:]).split()[-1:]
    for words in [*announced, *clauses[-1:], *filterfalse(_COMMON_IN_PROSE.fullmatch, clauses + last_word)]:
        with suppress(UnreadableError):
            if read(words) != read(value):
                return True
    return False


def _clauses(text: str) -> list[str]:
    return [words for clause in _CLAUSE_END.split(text) if (words := clause.strip(" \t'_"))]


def read_fields(reply: str, names: Sequence[str], output: Output) -> None:
    """Fill in the output, or raise UnreadableError. A field without a key is empty, and flagged."""
    text, keys = without_thinking(reply), {name: label_key(name) for name in names}
    found = [{}] if _EMPTY_OBJECT.fullmatch(text) else answers_in(text, keys.values())[0]
    if not found:
        raise nothing_in(text, "fields")
    fields: dict[str, str] = {}
    for name, key in keys.items():
        if len(values := {as_stated(one[key]) for one in found if key in one}) > 1:
            raise UnreadableError("more than one answer")
        fields[name] = "".join(values)
    output.fields = fields
    if not all(any(key in one for one in found) for key in keys.values()):
        output.flags.append("missing-field")


def breaks(reply: Reply, schema: Json) -> bool:
    """Whether the server ignored the schema, as some do. A refusal or an unfinished reply shows nothing either way."""
    if reply.finish != "stop" or not (text := reply.text) or reply.refusal:
        return False
    try:
        return not _follows(json.loads(without_thinking(text), strict=False), schema)
    except (ValueError, RecursionError, UnreadableError):
        return True


def _follows(value: Any, schema: Json) -> bool:
    """Only what every provider's schemas can say: types, enums and required keys."""
    kinds = [kind] if isinstance(kind := schema.get("type", []), str) else kind
    if (kinds and not any(type(value) in _TYPES[kind] for kind in kinds)) or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, dict):
        parts = schema.get("properties", {})
        present = value.keys() >= set(schema.get("required", ()))
        return present and all(_follows(value[key], part) for key, part in parts.items() if key in value)
    return not isinstance(value, list) or all(_follows(member, schema.get("items", {})) for member in value)
