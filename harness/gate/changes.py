"""What changed in a system, and which answers changed with it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import unified_diff
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.items import Labelled, Output, unpack_prompt
from harness.gate.outcome import Flip
from harness.systems.llm import LLM
from harness.systems.prompt import Prompt, bundled_prompt

SETTINGS = "settings"
_EXCERPT = 200  # Characters.


def _parts() -> list[Prompt]:
    """The pieces that are added to any prompt."""
    folder = bundled_prompt("classify.md").path.parent / "parts"
    return [bundled_prompt(f"parts/{path.name}") for path in sorted(folder.glob("*.md"))]


def prompt_files(card: Card) -> set[Path]:
    """Including those that the card uses without naming them."""
    templates = [system.template for system in card.systems.values() if isinstance(system, LLM)]
    return {prompt.path for prompt in ([*templates, *_parts()] if templates else [])}


def wording_of(card: Card, name: str) -> dict[str, str]:
    """All that a system is told, by heading."""
    system = card.systems[name]
    if not isinstance(system, LLM):
        return {}
    return {
        "prompt": system.template.source,
        "criteria": as_lines(system.criteria.wording if system.criteria else {}),
        "question": f"{card.question or ''}\n{as_lines(card.definitions)}",
        "fields": "\n".join(card.dataset.fields),
        **{part.written: part.source for part in _parts()},
    }


def as_lines(settings: Mapping[str, Any]) -> str:
    def shown(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return "\n".join(f"{key}: {shown(value)}" for key, value in settings.items())


def as_sent(packed: str | None) -> str:
    messages = unpack_prompt(packed, "{{ text }}") if packed else []
    return "\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)


def diff(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """A unified diff of the texts that both sides have."""
    lines: list[str] = []
    for heading in [heading for heading in before if heading in after]:
        then, now = before[heading].splitlines(), after[heading].splitlines()
        context = 0 if heading == SETTINGS else 3  # A setting's neighbours say nothing about it.
        lines += unified_diff(then, now, f"{heading}, before", f"{heading}, now", n=context, lineterm="")
    return "\n".join(lines)


def flips(
    examples: Iterable[Labelled], before: Sequence[Output], after: Sequence[Output], restricted: bool
) -> tuple[list[Flip], list[Flip]]:
    """The items that got worse, and those that got better."""
    then, now = answers_by_item(before), answers_by_item(after)
    worse: list[Flip] = []
    better: list[Flip] = []
    for example in sorted(examples, key=lambda example: example.item.id):
        item, gold = example.item, example.gold
        if gain := share_right(now[item.id], gold) - share_right(then[item.id], gold):
            flip = Flip(id=item.id)
            if not restricted:
                flip.gold, flip.baseline, flip.candidate = gold, _said(then[item.id]), _said(now[item.id])
                flip.text = _excerpt(item.text)
            (better if gain > 0 else worse).append(flip)
    return worse, better


def answers_by_item(outputs: Sequence[Output]) -> dict[str, list[Output]]:
    by_item = defaultdict(list)
    for output in outputs:
        by_item[output.item].append(output)
    return by_item


def share_right(outputs: Sequence[Output], gold: str) -> float:
    return sum(output.status == "ok" and output.label == gold for output in outputs) / len(outputs)


def _said(outputs: Sequence[Output]) -> str:
    said = Counter(output.label if output.status == "ok" else f"({output.status})" for output in outputs)
    return ", ".join(f"{answer} ×{times}" if len(said) > 1 else f"{answer}" for answer, times in said.most_common())


def _excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT].rstrip()}…"
