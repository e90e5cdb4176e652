"""Reads a reply as the user's own program does: by a pattern, a path into JSON, or both."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from harness.core.errors import InputError, Problem, UnreadableError, suggest
from harness.core.files import read_text
from harness.core.items import Output
from harness.core.labels import Task
from harness.core.settings import Settings, Text, find
from harness.data.settings import DatasetSettings
from harness.models.chat.messages import Json, Reply, Request
from harness.systems.asking import Asking, is_local
from harness.systems.settings.model_name import as_written

TIMEOUT = 2
"""Seconds in which a pattern has to read one reply."""
_MOST_UNROLLED = 100_000
_LARGEST_SCHEMA = 100_000  # Bytes.
_AS_WRITTEN = "with `reply`, the prompt goes as it is written."
_STEP = re.compile(r"""\.([^.\[\]*\s]+(?: [^.\[\]*\s]+)*)|\[(-?\d{1,9})\]|\["([^"]*)"\]|\['([^']*)'\]""")


def _checked_pattern(pattern: str) -> str:
    import regex

    if _unrolled(pattern) > _MOST_UNROLLED:
        raise ValueError("it repeats too much to be compiled. Write * in place of a large count.")
    try:
        re.compile(pattern)  # So that it means what it does in Python.
        regex.compile(str(pattern))
    except (re.error, regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"this is not a regular expression: {error}. In YAML, put it in single quotes.") from None
    return pattern


def _unrolled(pattern: str) -> int:
    """A bound on the copies that `regex` makes of any part, as it writes out each repeat that must match."""
    readings = ["".join(text.split()) for text in (pattern, re.sub(r"\(\?#[^)]*\)|#.*", "", pattern))]
    repeats = [re.findall(r"(\)?)(?:\+|\{(\d+))", text) for text in readings]
    return max(
        prod(int(n or 1) + 1 for group, n in own if group)
        * sum(int(n or 1) for group, n in [*own, ("", 1)] if not group)
        for own in repeats
    )


def _steps(path: str) -> list[str | int]:
    rest = path[1:] if re.match(r"\$($|[.\[])", path) else path if path.startswith((".", "[")) else f".{path}"
    if _STEP.sub("", rest):
        raise ValueError("write keys and positions, such as result.decision or $.answers[0].label.")
    return [int(at) if at else "".join(keys) for key, at, *quoted in _STEP.findall(rest) for keys in [(key, *quoted)]]


def _checked_path(path: str) -> str:
    _steps(path)
    return path


@dataclass(frozen=True)
class Schema:
    written: str
    response_format: Json = field(repr=False)
    content: Any = field(repr=False)
    """The schema itself, if there is one."""


def _find_schema(written: Any, info: ValidationInfo) -> Schema:
    if isinstance(written, Schema):
        return written
    files = find(written, info) if isinstance(written, str) else []
    if len(files) != 1 or not files[0].is_file() or files[0].stat().st_size > _LARGEST_SCHEMA:
        raise ValueError(f"name a JSON file beside the card, of at most {_LARGEST_SCHEMA:,} bytes.")
    try:
        content = json.loads(read_text(files[0]))
    except (InputError, ValueError, RecursionError) as error:
        raise ValueError(f"{written} is not valid JSON: {error}.") from None
    if not isinstance(content, dict) or not content:
        raise ValueError(f"{written} must hold a JSON Schema, or a request's whole `response_format`.")
    if content.get("type") in ("json_schema", "json_object"):
        inner = content.get("json_schema")
        return Schema(str(written), content, inner.get("schema") if isinstance(inner, dict) else None)
    described = {"name": "reply", "strict": _is_closed(content), "schema": content}
    return Schema(str(written), {"type": "json_schema", "json_schema": described}, content)


def _is_closed(schema: Json) -> bool:
    """Providers enforce a schema only if each of its objects requires all of its keys, and allows no others."""
    parts: list[Any] = [schema]
    for part in parts:
        if isinstance(part, dict) and part.get("type") == "object":
            keys, required = part.get("properties"), part.get("required")
            whole = isinstance(keys, dict) and isinstance(required, list) and all(key in required for key in keys)
            if not whole or part.get("additionalProperties") is not False:
                return False
        parts += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return True


JsonPath = Annotated[str, Field(max_length=1000), AfterValidator(_checked_path)]
SchemaFile = Annotated[Schema, PlainValidator(_find_schema, json_schema_input_type=str), as_written]


class OwnFormat(Settings):
    """How your own program reads a reply. A reply that it could not read counts as wrong."""

    model_config = Settings.model_config | {"serialize_by_alias": True, "validate_by_name": True}

    pattern: Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(_checked_pattern)] | None = None
    """A Python regular expression. The answer is its group named `label`, its first group, or all that it matches."""
    match: Literal["only", "first", "last"] = "only"
    """Which match to take. With `only`, matches that disagree make the reply unparsable."""
    path: JsonPath | None = None
    """Where the answer is, such as result.decision, in a reply that is JSON, or in the JSON that `pattern` finds."""
    score: JsonPath | None = None
    """The path to the probability of the positive class. In a pattern, name a group `score` instead."""
    labels: dict[Text, Text] = {}
    """Each answer, exactly as it is written, and its label. Default: the answer names a label."""
    json_schema: SchemaFile | None = Field(None, alias="schema")
    """A JSON file with the schema, or the whole `response_format`, to send. Default: none is sent."""

    @model_validator(mode="after")
    def _says_how_to_read(self) -> Self:
        if not self.pattern and not self.path:
            raise ValueError("give `pattern`, `path` or both.")
        if self.score and not self.path:
            raise ValueError("`score` goes with `path`. In a pattern, write a group such as (?P<score>[0-9.]+).")
        if self.match != "only" and not self.pattern:
            raise ValueError("`match` goes with `pattern`.")
        return self

    def problems(self, system: Asking, dataset: DatasetSettings) -> Iterator[Problem]:
        """With a format of the user's own, nothing of ours may be added to the prompt."""
        uses = system.template.uses
        if not dataset.label:
            yield Problem("this reads one label from a reply, so it needs dataset.label.", key=("reply",))
        if not system.prompt:
            yield Problem("the bundled prompts ask for another format. Give `prompt` too.", key=("reply",))
        elif "reply_format" in uses:
            yield Problem("its `reply_format` asks for our reply format. Remove that, or `reply`.", key=("prompt",))
        for name in (name for name in ("criteria", "rationale", "quotes") if getattr(system, name, None)):
            yield Problem("this is part of our reply format. Remove it, or `reply`.", key=(name,))
        if system.examples and "examples" not in uses:
            yield Problem(f"{_AS_WRITTEN} Show `examples` in it, or remove this.", key=("examples",))
        if system.upstream and not {"upstream.label", "upstream.score"} & uses.keys():
            yield Problem(f"{_AS_WRITTEN} Show `upstream.label` in it, or remove this.", key=("verifies",))
        if self.json_schema and system.model and is_local(system.address):
            parts = self.json_schema.content.get("properties") if isinstance(self.json_schema.content, dict) else None
            if not isinstance(parts, dict) or not all(isinstance(part, dict) for part in parts.values()):
                message = "a model in this process needs the schema of an object, with `properties` at its top."
                yield Problem(message, key=("reply", "schema"))

    def with_schema(self, request: Request) -> Request:
        """As a setting, so that a server's refusal of it fails the request, as it would fail their program's."""
        if not self.json_schema:
            return request
        if is_local(request.model):
            return replace(request, schema=self.json_schema.content)
        return replace(request, settings={**request.settings, "response_format": self.json_schema.response_format})


@dataclass(frozen=True)
class OwnForm:
    """What an LLM system needs of a reply's form, for one that the card describes."""

    settings: OwnFormat
    task: Task
    description: str = ""

    def __post_init__(self) -> None:
        for answer, label in self.settings.labels.items():
            if self.task.match(label) is None:
                message = f"'{label}' is not a label. {suggest(label, self.task.classes)}"
                raise InputError.under("reply", "labels", answer, message=message)
        if not self.task.binary and (self.settings.score or (self._pattern and "score" in self._pattern.groupindex)):
            message = "a score is the probability of the positive class, so it needs dataset.positive."
            raise InputError.under("reply", message=message)

    @property
    def schema(self) -> Json | None:
        return self.settings.json_schema.response_format if self.settings.json_schema else None

    @cached_property
    def _pattern(self) -> Any:
        import regex

        return self.settings.pattern and regex.compile(str(self.settings.pattern))

    def read(self, reply: Reply, shown: Output | None, output: Output) -> None:
        """Fill in the output, or raise UnreadableError. Nothing is tidied first, since their program would not."""
        answer, score = self._matched(reply.text) if self._pattern else (reply.text, None)
        if self.settings.path:
            try:
                document = json.loads(answer)
            except (ValueError, RecursionError):
                raise UnreadableError("the reply is not valid JSON") from None
            answer = _at(document, self.settings.path)
            score = _at(document, self.settings.score) if self.settings.score else score
        output.label, output.score = self._label(answer), None if score is None else _probability(score)

    def _matched(self, text: str) -> tuple[str, str | None]:
        try:
            found = list(self._answers(text))
        except TimeoutError:
            remedy = "Simplify it; a repeat inside a repeat, as in (a+)+, is the usual cause. The replies are cached."
            message = f"it took over {TIMEOUT} s to read one reply. {remedy}"
            raise InputError.under("reply", "pattern", message=message) from None
        if not found:
            raise UnreadableError("the reply does not match the pattern")
        if self.settings.match == "only" and len({(self._folded(answer), score) for answer, score in found}) > 1:
            raise UnreadableError("the pattern finds more than one answer")
        return found[-1 if self.settings.match == "last" else 0]

    def _answers(self, text: str) -> Iterator[tuple[str, str | None]]:
        named = self._pattern.groupindex
        others = [at for at in range(1, self._pattern.groups + 1) if at != named.get("score")]
        groups = [named["label"]] if "label" in named else others or [0]
        for found in self._pattern.finditer(text, timeout=TIMEOUT):
            answer = next((found[at] for at in groups if found[at] is not None), "")
            if found[0]:
                yield answer.strip(), found["score"] if "score" in named else None

    def _folded(self, answer: str) -> str:
        """Case counts, unless the pattern says that it does not."""
        return answer.casefold() if self._pattern and self._pattern.flags & re.IGNORECASE else answer

    def _label(self, answer: str) -> str:
        renamed = {self._folded(written): label for written, label in self.settings.labels.items()}
        name = renamed.get(self._folded(answer)) if renamed else answer
        if name is None or len(name) > 1000 or (label := self.task.match(name)) is None:
            raise UnreadableError(f"'{answer[:80]}' is not {'in reply.labels' if renamed else 'a label'}")
        return label


def _at(document: Any, path: str) -> str:
    """A value other than text comes as JSON writes it."""
    for step in _steps(path):
        if isinstance(step, int):
            present = isinstance(document, list) and -len(document) <= step < len(document)
        else:
            present = isinstance(document, dict) and step in document
        if not present or (document := document[step]) is None:
            raise UnreadableError(f"the JSON has nothing at {path}")
    if isinstance(document, dict | list):
        raise UnreadableError(f"the JSON has more than one value at {path}")
    return document if isinstance(document, str) else json.dumps(document)


def _probability(written: str) -> float:
    try:
        if 0 <= (score := float(written)) <= 1:
            return score
    except ValueError:
        pass
    raise UnreadableError(f"the score '{written[:80]}' is not a probability from 0 to 1")
