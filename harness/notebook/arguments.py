"""Checks the keywords that the command line's parser would, so that a slip in Python gets a clear error too."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from functools import cache, wraps
from inspect import signature
from numbers import Integral, Real
from typing import Any

from harness.core.errors import InputError, suggest
from harness.runner.options import Options

OPTIONS = {"options", *(option.name for option in fields(Options))}
RUN = {"limit", "out", "systems", "model", *OPTIONS}
_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("limit", "concurrency", "attempts"), (Integral, "a whole number")),
    **dict.fromkeys(("budget", "timeout", "min_recall"), (Real, "a number")),
    **dict.fromkeys(("allow_code", "offline", "batch"), (bool, "True or False")),
    "out": (str | os.PathLike, "a path"),
    "systems": (str | Collection, "the names of some of the card's systems"),
    "model": (str | Sequence, "a name such as openai/gpt-5.5"),
}


def check_keywords(function: str, given: Mapping[str, Any], known: Collection[str]) -> None:
    for name, value in given.items():
        if name not in known:
            raise InputError(f"{function} has no argument '{name}'. {suggest(name, sorted(known))}")
        if name in _TYPES and value is not None and not isinstance(value, _TYPES[name][0]):
            raise InputError(f"{name}: give {_TYPES[name][1]}, not a value of type {type(value).__name__}.")


@cache
def checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """`run` or `predict`, which pass on the keywords that they do not name."""
    own = {name for name, about in signature(function).parameters.items() if about.kind != about.VAR_KEYWORD}

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        check_keywords(function.__name__, keywords, own | (RUN if function.__name__ == "run" else OPTIONS))
        return function(*arguments, **keywords)

    return call
