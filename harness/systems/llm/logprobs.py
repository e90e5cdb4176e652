"""A score for each label, from the log-probabilities of a reply's tokens."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

from harness.models.chat.messages import Token
from harness.systems.llm.replies import REASONING_END

_PLACEHOLDER = -9000  # OpenAI gives -9999 for a token that it did not score.
_RAW_SPACES = str.maketrans("▁Ġ", "  ")  # Some servers send tokens as the tokenizer spells them.
_AFTER_A_LABEL = re.compile(r'\s*(["},\n]|\.\s*$|<[|/]|<e[on])')


def choice_probabilities(
    tokens: Sequence[Token], key: str, choices: Sequence[str], chosen: str, inner: str | None = None
) -> list[float] | None:
    """The probability of each choice, from the tokens with which the reply names `chosen`; None if they do not say.

    Along the reply's own tokens, each alternative's probability goes to the choices that it leads to. If the key's
    value is an object, `inner` is the key of the choice in that.
    """
    text = "".join(token.text for token in tokens).translate(_RAW_SPACES)
    start, names = _answer_start(text, key), [choice.casefold() for choice in choices]
    if inner and text.startswith("{", start) and (found := _before_a_value(inner).search(text, start)):
        start = found.end()
    if not text[start:].casefold().startswith(answer := chosen.casefold()):
        return None

    mass, along, informed = dict.fromkeys(names, 0.0), 1.0, False
    possible: list[str] = names
    for token, end in zip(tokens, accumulate(len(token.text) for token in tokens), strict=True):
        if end <= start:
            continue
        informed = informed or (token.logprob > _PLACEHOLDER and (bool(token.alternatives) or token.logprob < 0))
        begins = end - len(token.text)
        listed = _continuations(token, text[begins:start].strip(' "'), text[start:begins])
        own, targets = next(iter(listed)), _targets(listed, possible)
        for written, probability in listed.items():
            for name in targets[written] if written != own else ():
                mass[name] += along * probability / len(targets[written])
        if unlisted := set(possible).difference([answer], *targets.values()):
            # What the server did not list has at most the remaining mass, and no more than its last listed token.
            ceiling = min(max(0.0, 1 - sum(listed.values())) / len(unlisted), *listed.values())
            for name in unlisted:
                mass[name] += along * ceiling
        along *= listed[own]
        if (possible := [name for name in possible if _leads_to(own, name)]) == [answer]:
            break
    mass[answer] += along
    total = sum(mass.values())
    return [mass[name] / total for name in names] if informed and total > 0 else None


def _answer_start(text: str, key: str) -> int:
    """The tokens may include the reasoning, and a draft in it."""
    final = max((found.end() for found in REASONING_END.finditer(text)), default=0)
    keys = list(_before_a_value(key).finditer(text, final))
    return keys[-1].end() if keys else len(text) - len(text[final:].lstrip())


def _before_a_value(key: str) -> re.Pattern[str]:
    return re.compile(rf"\"{re.escape(key)}\"\s*:\s*\"?", re.I)


def _continuations(token: Token, lead: str, so_far: str) -> dict[str, float]:
    """The probability of each way in which the label could read after this token. The reply's own comes first."""
    listed: dict[str, float] = defaultdict(float)
    for piece, logprob in [(token.text, token.logprob), *(one for one in token.alternatives if one[0] != token.text)]:
        piece = piece.translate(_RAW_SPACES)
        written = so_far + (piece.lstrip().removeprefix(lead) if lead else piece)
        listed[written.casefold().lstrip(' "')] += math.exp(logprob)
    return listed


def _leads_to(written: str, name: str) -> bool:
    if name.startswith(written):
        return bool(written)
    return written.startswith(name) and (written.rstrip() == name or bool(_AFTER_A_LABEL.match(written, len(name))))


def _targets(listed: Mapping[str, float], names: Sequence[str]) -> dict[str, list[str]]:
    """The classes behind each listed continuation.

    A tokenizer takes the longest piece that it has. So where " II" is listed, " I" is not the start of stage II.
    """
    begun = {written: [name for name in names if _leads_to(written, name)] for written in listed}
    targets = {}
    for written, own in begun.items():
        longer = [other for other in listed if other != written and other.startswith(written) and begun[other]]
        taken = {name for other in longer for name in begun[other] if name != written}
        if written in own and _same_word(written, longer):
            # The tokenizer keeps this word whole, so a longer class that is not listed has a token of its own too.
            taken.update(_same_word(written, own))
        targets[written] = [name for name in own if name not in taken] or own
    return targets


def _same_word(written: str, texts: Iterable[str]) -> list[str]:
    """Those that go on where `written` ends, with more letters or with more digits."""
    joints = ((text, text[len(written) - 1 : len(written) + 1]) for text in texts if len(text) > len(written))
    return [text for text, joint in joints if joint.isalpha() or joint.isdigit()]
