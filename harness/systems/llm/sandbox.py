"""Jinja for prompts from strangers. Its own sandbox stops a template reaching Python; this also bounds its work.

Every value that a template computes is measured and charged to an allowance. Whatever could make a large value out of
small ones in a single step is either left out, or charged its worst case before it runs.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from string import Formatter
from types import BuiltinMethodType
from typing import Any

from jinja2 import StrictUndefined, Template, Undefined, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from harness.core.errors import suggest

MAX_SOURCE = 200_000
"""Bytes in a prompt file."""
MAX_CHARACTERS = 20_000_000
"""In all the values computed for one item, beside eight times those that it is given."""
MAX_SECONDS = 2.0
"""Of processor time for one item."""
_ITEM = 16  # Characters charged for each member of a list.
# What these give and do is in proportion to their input. Those that multiply can reach input times arguments.
_LINEAR = (
    "abs", "capitalize", "casefold", "count", "d", "default", "dictsort", "endswith", "find", "first", "float", "get",
    "index", "int", "isdigit", "items", "keys", "last", "length", "list", "lower", "map", "max", "min", "partition",
    "reject", "rejectattr", "reverse", "rpartition", "rsplit", "select", "selectattr", "sort", "split", "splitlines",
    "startswith", "string", "sum", "title", "truncate", "unique", "upper", "values", "wordcount",
)  # fmt: skip
_MULTIPLYING = (
    "format", "indent", "join", "lstrip", "replace", "round", "rstrip", "strip", "tojson", "trim", "wordwrap",
)  # fmt: skip
_FORMAT_SPEC = re.compile(r"%(?:\(\w*\))?([^a-zA-Z%]*)")


@dataclass
class _Allowance:
    characters: float
    until: float
    unmeasured: Mapping[str, Any]
    """The variables, which add to the allowance. Measuring them takes longer than most prompts, so it is put off."""


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


@contextmanager
def allowance(variables: Mapping[str, Any]) -> Iterator[None]:
    token = _allowance.set(_Allowance(MAX_CHARACTERS, time.thread_time() + MAX_SECONDS, variables))
    try:
        yield
    finally:
        _allowance.reset(token)


def _check(characters: float) -> None:
    left = _allowance.get()
    if characters > left.characters and (given := left.unmeasured):
        before, left.characters, left.unmeasured = left.characters, float("inf"), {}
        left.characters = before + 8 * _size(given)
    if characters > left.characters:
        raise SecurityError(f"it would build more than {MAX_CHARACTERS:,} characters of text")
    if time.thread_time() > left.until:
        raise SecurityError(f"it takes more than {MAX_SECONDS:g} seconds")


def _size(value: Any) -> int:
    """About as long as it would be written out. A list that holds another twice counts it twice."""
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | bytes):
            size += len(value)
        elif isinstance(value, int) and value.bit_length() > 64:
            raise SecurityError("it computes a number of over 64 bits")
        elif isinstance(value, Namespace):
            waiting.append(object.__getattribute__(value, "_Namespace__attrs"))
        elif isinstance(value, list | tuple | dict | set | range | MappingView):
            _check(size := size + _ITEM * (1 + len(value)))
            waiting += value.items() if isinstance(value, dict) else value  # type: ignore[arg-type]
    return size


def _charged(value: Any) -> Any:
    if isinstance(value, Iterator) and not isinstance(value, LoopContext):
        return _each(value)
    _check(size := _size(value) + 1)
    _allowance.get().characters -= size
    return value


def _each(values: Iterable[Any]) -> Iterator[Any]:
    return (_charged(value) for value in values)


def _specs(template: str) -> Iterator[str | None]:
    """The widths and precisions in a format string of either style."""
    yield from _FORMAT_SPEC.findall(template)
    with suppress(ValueError):  # Formatting stops at the same place.
        yield from (spec for _, _, spec, _ in Formatter().parse(template))


def _foresee(name: str, subject: Any, arguments: list[Any]) -> None:
    if name not in (*_LINEAR, *_MULTIPLYING):
        raise SecurityError(f"'{name}' cannot be used in a prompt")
    if name == "format" and any(re.search(r"[(*{]|\d{4}", spec or "") for spec in _specs(str(subject))):
        raise SecurityError("a format is too wide")
    if name == "wordwrap" and re.search(r"\S{10000}", str(subject)):
        raise SecurityError("a word is too long to wrap")
    widths = name in ("indent", "round", "tojson")
    weight = sum(abs(value) if widths and isinstance(value, int) else 1 + _size(value) for value in arguments)
    if name == "sum" and not all(isinstance(value, int | float | str) for value in arguments):
        raise SecurityError("only numbers can be summed")
    if name in ("round", "tojson") and weight > 16:
        raise SecurityError(f"'{name}' takes a number up to 16")
    # How many times over the arguments can count: once for each match, line or member.
    times = _size(subject) if name in _MULTIPLYING else 1
    if name == "replace" and isinstance(subject, str):
        times = max((subject.count(str(value)) for value in arguments), default=0)
    elif name == "format":
        times, weight = sum(1 for _ in _specs(str(subject))), weight + 1000
    elif name in ("indent", "wordwrap", "join") and isinstance(subject, str | list | tuple):
        times = len(subject.splitlines()) if name == "indent" and isinstance(subject, str) else len(subject)
    _check(_size(subject) + times * weight)


class Sandbox(ImmutableSandboxedEnvironment):
    """Enough for the bundled prompts."""

    def __init__(self, **options: Any) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, **options)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`fields.items` is the column named "items", and `fields.titel` says which columns there are."""
        if not isinstance(obj, dict):
            return super().getattr(obj, attribute)
        if attribute in obj:
            return obj[attribute]
        if attribute in ("items", "keys", "values", "get"):
            return super().getattr(obj, attribute)
        return self.undefined(f"there is no '{attribute}' here. {suggest(attribute, obj)}")

    def build(self, source: str) -> tuple[nodes.Template, Template]:
        tree = self.parse(source)
        return tree, self.from_string(tree)


class MeteredSandbox(Sandbox):
    """Its templates are rendered within `allowance`."""

    intercepted_binops = frozenset(["*", "**", "%"])

    def __init__(self) -> None:
        super().__init__(optimized=False)  # Or constants would be computed, unmetered, as the template is compiled.
        plain = Sandbox()
        self.globals = {name: self.globals[name] for name in ("range", "dict", "namespace")}
        self.filters = {name: _metered(plain, name) for name in (*_LINEAR, *_MULTIPLYING) if name in plain.filters}
        self.filters["_charged"] = pass_context(lambda context, value: _charged(value))
        self.filters["_each"] = pass_context(lambda context, values: _each(values))

    def build(self, source: str) -> tuple[nodes.Template, Template]:
        tree = _Charging().visit(self.parse(source)).set_environment(self)
        return tree, self.from_string(tree)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            _foresee("format", left, [right])
        elif operator == "**" and abs(right) > 64:
            raise SecurityError("it computes a number of over 64 bits")
        elif operator == "*":
            for many, times in ((left, right), (right, left)):
                _check(_size(many) * times if isinstance(times, int) else 0)
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        args = tuple(list(value) if isinstance(value, Iterator) else value for value in args)
        method = getattr(function, "__wrapped__", function) if not isinstance(function, Undefined) else None
        if isinstance(method, BuiltinMethodType) or isinstance(getattr(method, "__self__", None), str):
            _foresee(method.__name__, method.__self__, [*args, *kwargs.values()])  # type: ignore[union-attr]
        return super().call(context, function, *args, **kwargs)


def _metered(plain: Sandbox, name: str) -> Callable[..., Any]:
    @pass_context
    def apply(context: Context, value: Any, *args: Any, **kwargs: Any) -> Any:
        value = list(value) if isinstance(value, Iterator) else value
        _foresee(name, value, [*args, *kwargs.values()])
        return _charged(plain.call_filter(name, value, args, kwargs, context=context))

    return apply


class _Charging(NodeTransformer):
    """Passes what each expression gives, each piece of output and each turn of a loop through the allowance."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node, *args, **kwargs)
        if isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [_through("_charged", part) for part in node.nodes]
        elif isinstance(node, nodes.For):
            node.iter = _through("_each", node.iter)
        computed = (nodes.BinExpr, nodes.Call, nodes.Compare, nodes.Concat, nodes.Dict, nodes.Getitem, nodes.List)
        if isinstance(node, (*computed, nodes.Test)) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            return _through("_charged", node)
        return node

    def visit_CallBlock(self, node: nodes.CallBlock) -> nodes.Node:
        visited: Any = super().generic_visit(node)
        visited.call = visited.call.node  # Jinja needs the call itself here.
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)
