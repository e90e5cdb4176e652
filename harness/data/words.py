"""The words of a text, for the baselines, the passages and the screening order."""

import re

_WORD = re.compile(r"\w+")
_SPACES = {code: code if _WORD.match(chr(code)) else ord(" ") for code in range(128)}


def words_of(text: str) -> list[str]:
    """The runs of letters, digits and underscores, in lower case."""
    lower = text.lower()
    return lower.translate(_SPACES).split() if lower.isascii() else _WORD.findall(lower)
