"""Prompts: sandboxed Jinja files or plain text, divided into messages by lines such as `[system]` and `[user]`."""

import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Self

from jinja2 import Template, TemplateSyntaxError, meta, nodes
from pydantic import PlainValidator, PrivateAttr, ValidationInfo, model_validator

from harness.core.errors import InputError, Problem, suggest
from harness.core.files import BUNDLED, digest, read_text
from harness.core.settings import Settings, bundled_for, find_file
from harness.models.chat.messages import Message
from harness.systems.llm.sandbox import MAX_SOURCE, MeteredSandbox, Sandbox, allowance
from harness.systems.settings.model_name import as_written

VARIABLES = {
    "text", "fields", "question", "binary", "classes", "definitions", "reply_format",
    "examples", "criteria", "document", "upstream",
}  # fmt: skip
EXTRACTORS_VARIABLES = {"extract", "persona", "chain_of_thought"}
_MARKER = re.compile(r"^\[(system|user|assistant)\][ \t]*$\n?", re.M)
_BUNDLED_SANDBOX, _METERED_SANDBOX = Sandbox(), MeteredSandbox()
_MOST_FIELDS = 100
_PLAIN_VARIABLES = ("text", "question", "reply_format")
_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_FIELD_OR_ESCAPE = re.compile(rf"\{{\{{|\}}\}}|{_FIELD.pattern}")
_JINJA = re.compile(r"\{%|\{\{-?\s*(text|fields)\b")


def _looks_plain(source: str) -> bool:
    return bool(_FIELD.search(source)) and not _JINJA.search(source)


def _is_format_string(source: str) -> bool:
    """If so, a doubled brace stands for one. Otherwise, as with a bare example of JSON, every other brace is text."""
    try:
        fields = [field[1:] for field in Formatter().parse(source) if field[1] is not None]
    except ValueError:
        return False
    return all(name and name.isidentifier() and not spec and not conversion for name, spec, conversion in fields)


@dataclass(frozen=True)
class _PlainTemplate:
    """Plain text with `{name}` fields, as a program fills them with `str.format` or `str.replace`."""

    source: str
    escapes: bool

    @property
    def _pattern(self) -> re.Pattern[str]:
        return _FIELD_OR_ESCAPE if self.escapes else _FIELD

    def reads(self) -> Iterator[tuple[str, int]]:
        """Each field as the variable that it stands for, with its line."""
        for line, text in enumerate(self.source.split("\n"), 1):
            for name in filter(None, self._pattern.findall(text)):
                yield from [(name, line)] if name in _PLAIN_VARIABLES else [("fields", line), (f"fields.{name}", line)]

    def render(self, variables: Mapping[str, Any]) -> str:
        """A column named `question` comes before the card's question."""
        values = {**variables, **variables["fields"], "text": variables["text"]}
        return self._pattern.sub(lambda found: str(values[found[1]]) if found[1] else found[0][0], self.source)


@dataclass(frozen=True)
class _Section:
    role: str
    line: int
    template: Template | _PlainTemplate


@dataclass(frozen=True)
class Prompt:
    written: str
    path: Path
    source: str = field(repr=False)
    bundled: bool = False

    @cached_property
    def compiled(self) -> tuple[list[_Section], dict[str, int]]:
        """Raises InputError. It is put off, since a run needs only the hashes of some bundled prompts."""
        sections, uses, problems = _as_jinja(
            self.source, self.path, _BUNDLED_SANDBOX if self.bundled else _METERED_SANDBOX
        )
        if (problems or not uses) and _looks_plain(self.source):
            sections, uses, problems = _as_plain(self.source, self.path)
        if not problems and (not sections or sections[-1].role != "user"):
            problems.append(
                Problem("must end with a user message. Add a [user] line and the text after it.", self.path)
            )
        if problems:
            raise InputError(*problems)
        return sections, uses

    @property
    def uses(self) -> Mapping[str, int]:
        """The variables that it reads, such as "text" and "upstream.label", each with its first line."""
        return self.compiled[1]

    @property
    def hash(self) -> str:
        return digest(self.source)

    def render(self, variables: Mapping[str, Any], exact: bool = False) -> list[Message]:
        """The file is divided before rendering, and values go in once, so a document cannot act as a template.

        With `exact`, and in plain text, a message keeps the white space at its ends.
        """
        with nullcontext() if self.bundled else allowance(variables):
            return self._render(variables, exact)

    def piece(self, variables: Mapping[str, Any]) -> str:
        """The text of a file without role markers, which goes into other prompts."""
        return str(self.render(variables)[0]["content"])

    def _render(self, variables: Mapping[str, Any], exact: bool) -> list[Message]:
        messages, (sections, _) = [], self.compiled
        for section in sections:
            try:
                content = section.template.render(variables)
            except Exception as error:  # A template is the user's code, and may raise anything.
                lines = [
                    frame.lineno
                    for frame in traceback.extract_tb(error.__traceback__)
                    if frame.filename == "<template>"
                ]
                line = section.line + (lines[-1] or 1) - 1 if lines else section.line
                raise InputError.at(self.path, line, f"cannot be rendered: {error}") from None
            last, jinja = section is sections[-1], isinstance(section.template, Template)
            if jinja and not exact:
                content = content.strip()
            elif last and self.source.endswith("\n") and not (jinja and self.source.endswith(("%}\n", "#}\n"))):
                content += "\n"  # Both sorts of template drop the line break that ends their section.
            if content.strip() or last:
                messages.append({"role": section.role, "content": content})
        return messages


def read_prompt(path: Path, written: str, folder: Path = BUNDLED) -> Prompt:
    """Raises InputError for any mistake in it, unless it is a bundled one."""
    if path.is_file() and path.stat().st_size > MAX_SOURCE:
        raise InputError.at(path, None, f"is over {MAX_SOURCE:,} bytes, the most for a prompt. Shorten it.")
    prompt = Prompt(
        written, path, read_text(path).replace("\r\n", "\n"), path.resolve().is_relative_to(folder / "prompts")
    )
    if not prompt.bundled:
        _ = prompt.compiled
    return prompt


_Read = tuple[list[_Section], dict[str, int], list[Problem]]


def _divided(source: str) -> Iterator[tuple[str, int, str]]:
    """Each message's role, first line and text."""
    pieces, line = _MARKER.split(source), 1
    for role, body in zip(["user", *pieces[1::2]], pieces[::2], strict=True):
        yield role, line, body
        line += body.count("\n") + 1


def _as_plain(source: str, path: Path) -> _Read:
    escapes = _is_format_string(source)
    parts = [(role, line, _PlainTemplate(body.removesuffix("\n"), escapes)) for role, line, body in _divided(source)]
    reads = [(name, line + at - 1) for _, line, template in parts for name, at in template.reads()]
    too_many = sum(name != "fields" for name, _ in reads) > _MOST_FIELDS
    problems = [Problem(f"has more than {_MOST_FIELDS} fields. Remove some.", path)] if too_many else []
    return [_Section(*part) for part in parts if part[2].source.strip()], dict(reversed(reads)), problems


def _as_jinja(source: str, path: Path, sandbox: Sandbox) -> _Read:
    sections = []
    uses: dict[str, int] = {}
    problems: list[Problem] = []
    for role, line, body in _divided(source):
        try:
            tree, template = sandbox.build(body)
            template.globals = dict(template.globals)  # Copying Jinja's ChainMap is half of each rendering.
            free = meta.find_undeclared_variables(tree)
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            problems.append(Problem("is nested too deeply, or has too long a number. Simplify it.", path, line))
        except TemplateSyntaxError as error:
            remedy = "To write braces as they are, put them between {% raw %} and {% endraw %}."
            problems.append(Problem(f"{error.message} {remedy}", path, line + error.lineno - 1))
        else:
            for name, at in _reads(tree, free):
                uses.setdefault(name, line + at - 1)
            if _without_comments(body):
                sections.append(_Section(role, line, template))
    for name, at in uses.items():
        if "." not in name and name not in VARIABLES | EXTRACTORS_VARIABLES:
            remedy = f"{suggest(name, sorted(VARIABLES))} A column is fields.NAME; the label is never available."
            problems.append(Problem(f"unknown variable '{name}'. {remedy}", path, at))
    return sections, uses, problems


def _without_comments(body: str) -> str:
    return re.sub(r"\{#.*?#\}", "", body, flags=re.S).strip()


def _reads(tree: nodes.Template, free: set[str]) -> list[tuple[str, int]]:
    found = [(node.name, node.lineno) for node in tree.find_all(nodes.Name) if node.name in free]
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        if (
            isinstance(node, nodes.Getattr | nodes.Getitem)
            and isinstance(node.node, nodes.Name)
            and node.node.name in free
        ):
            part = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
            if part is not None:
                found.append((f"{node.node.name}.{part}", node.lineno))
    return found


@cache
def bundled_prompt(name: str, folder: Path = BUNDLED) -> Prompt:
    return read_prompt(folder / "prompts" / name, name, folder)


def _find_prompt(written: Any, info: ValidationInfo) -> Prompt:
    if isinstance(written, Prompt):
        return written
    try:
        return read_prompt(find_file(written, info, "prompts"), str(written), bundled_for(info))
    except InputError as error:
        raise ValueError(str(error)) from None


PromptFile = Annotated[Prompt, PlainValidator(_find_prompt, json_schema_input_type=str), as_written]


class UsesBundledPrompts(Settings):
    """Settings that keep the bundled folder of the card that they came from."""

    _bundled_folder: Path = PrivateAttr(BUNDLED)

    @model_validator(mode="after")
    def _keep_the_folder(self, info: ValidationInfo) -> Self:
        if info.context:
            self._bundled_folder = bundled_for(info)
        return self

    @property
    def bundled_folder(self) -> Path:
        return self._bundled_folder

    def bundled_prompt(self, name: str) -> Prompt:
        return bundled_prompt(name, self._bundled_folder)

    def part(self, name: str, variables: Mapping[str, Any]) -> str:
        """One of the bundled pieces that are added to prompts."""
        return self.bundled_prompt(f"parts/{name}").piece(variables)
