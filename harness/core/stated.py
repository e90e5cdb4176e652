"""What the value of an extracted field states, whichever way a person or a model wrote it down."""

import json
import re
from contextlib import suppress
from typing import Any

SEPARATOR = "; "
"""Between the values of a field that has several."""

_AROUND = " \t\n.()[]<>\"'*"
_NOT_STATED = re.compile(
    r"n/a|null|unspecified|(not|none) (\w+ly )?(stated|reported|specified|mentioned|given|provided|available|applicable"
    r"|described)( in the (text|title|abstract|article|paper|document|study|note|report))?",
    re.I,
)
_PERHAPS_NOTHING = {"", "none", "unknown", "absent", "not found", "na", "nr", "nan", "-", "–", "—"}


def as_stated(value: Any) -> str:
    """A cell or a JSON value as one text: a list is joined, and words such as "not reported" are nothing."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value, parse_float=str, parse_int=str)
    texts, waiting = [], [value]
    while waiting:
        one = waiting.pop()
        if isinstance(one, list | dict):
            waiting += reversed(one.values() if isinstance(one, dict) else one)
        elif isinstance(one, str | int):  # Numbers are read as text, so a float is JSON's NaN.
            texts.append(one.strip() if isinstance(one, str) else json.dumps(one))
    joined = SEPARATOR.join(text for text in texts if text and not _NOT_STATED.fullmatch(text.strip(_AROUND)))
    return joined.encode(errors="replace").decode()  # JSON can escape half of a surrogate pair.


def may_mean_nothing(text: str) -> bool:
    """Words such as "none" and "NR" (not reached) can be a finding, so only the gold can tell what they mean."""
    return text.strip(_AROUND).casefold() in _PERHAPS_NOTHING
