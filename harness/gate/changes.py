"""What changed in a system, and which answers changed with it."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import unified_diff
from math import nan
from pathlib import Path
from typing import Any

from harness.card.model import Card
from harness.core.items import Labelled, Output, by_item, unpack_prompt
from harness.core.labels import Task
from harness.gate.outcome import Flip
from harness.metrics.answers import is_right
from harness.metrics.base import Metric
from harness.metrics.means import MeanMetric
from harness.systems.asking import Asking
from harness.systems.llm.prompt import Prompt

SETTINGS = "settings"
_EXCERPT = 200  # Characters.
Merit = Callable[[Sequence[Output], Labelled], float]
"""How well one item was answered, over its repeats."""


def _parts(system: Asking) -> list[Prompt]:
    """The pieces that are added to any prompt."""
    files = sorted((system.bundled_folder / "prompts" / "parts").glob("*.md"))
    return [system.bundled_prompt(f"parts/{file.name}") for file in files]


def prompt_files(card: Card) -> set[Path]:
    """Including those that the card uses without naming them."""
    files: set[Path] = set()
    for system in card.systems.values():
        if isinstance(system, Asking):
            files |= {prompt.path for prompt in (system.template, *_parts(system))}
            files.update(
                (system.bundled_folder / "prompts" / "extraction").iterdir() if system.output_type == "fields" else ()
            )
    return files


def wording_of(card: Card, name: str) -> dict[str, str]:
    """All that a system is told, by heading."""
    system = card.systems[name]
    if not isinstance(system, Asking):
        return {}
    return {
        "prompt": system.template.source,
        "criteria": as_lines(criteria.wording if (criteria := getattr(system, "criteria", None)) else {}),
        "question": f"{card.question or ''}\n{as_lines(card.definitions)}",
        "questions": as_lines(card.dataset.model_dump(mode="json", exclude_defaults=True).get("questions", {})),
        "fields": "\n".join(card.dataset.fields),
        **{part.written: part.source for part in _parts(system)},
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
    examples: Iterable[Labelled],
    before: Sequence[Output],
    after: Sequence[Output],
    merit: Merit,
    task: Task,
    quote: bool,
) -> tuple[list[Flip], list[Flip]]:
    """The items that got worse, and those that got better."""
    then, now = by_item(before), by_item(after)
    worse: list[Flip] = []
    better: list[Flip] = []
    for example in sorted(examples, key=lambda example: example.item.row):
        item = example.item
        if abs(gain := merit(now[item.id], example) - merit(then[item.id], example)) > 1e-9:
            flip = Flip(row=item.row + 1)
            if quote:
                flip.id = item.id
                sides = then[item.id], now[item.id]
                if task.several:
                    flip.gold, flip.baseline, flip.candidate = _where_they_differ(example, sides, task)
                else:
                    flip.gold = _fields(example.extract) if sides[1][0].fields or not example.gold else example.gold
                    flip.baseline, flip.candidate = (_said(side, merit, example) for side in sides)
                flip.text = _excerpt(item.text)
            (better if gain > 0 else worse).append(flip)
    return worse, better


def _where_they_differ(example: Labelled, sides: Sequence[Sequence[Output]], task: Task) -> list[str]:
    """The gold and each side's answers, to the questions that the sides answer differently."""

    def said(outputs: Sequence[Output], name: str) -> str:
        answers = (output.answer(name) for output in outputs)
        shown = (task.named[name].show(one.value) if one.status == "ok" else f"({one.status})" for one in answers)
        return " or ".join(sorted({text or "none" for text in shown}))

    names = [name for name in example.answers if len({said(side, name) for side in sides}) > 1]
    gold = {name: task.named[name].show(example.answers[name]) or "none" for name in names}
    return [_fields(gold), *(_fields({name: said(side, name) for name in names}) for side in sides)]


def merit_by(metric: Metric, task: Task) -> Merit:
    """The share of right labels or answers, or else the item's mean on a metric; NaN where that does not apply."""

    def share_right(outputs: Sequence[Output], example: Labelled) -> float:
        return sum(output.status == "ok" and output.label == example.gold for output in outputs) / len(outputs)

    def share_of_questions(outputs: Sequence[Output], example: Labelled) -> float:
        asked = example.answers.items()
        right = [is_right(task.named[name], gold, output.answer(name)) for output in outputs for name, gold in asked]
        return sum(right) / len(right) if right else nan

    def mean(outputs: Sequence[Output], example: Labelled) -> float:
        assert isinstance(metric, MeanMetric)
        terms = metric.gather([outputs], [example.extract])
        sign = 1 if metric.higher_is_better else -1
        return float(sign * terms.sums[0] / terms.counts[0]) if terms and terms.counts[0] else nan

    if task.several:
        return share_of_questions
    return mean if isinstance(metric, MeanMetric) else share_right


def _said(outputs: Sequence[Output], merit: Merit, example: Labelled) -> str:
    def answer(output: Output) -> str:
        if output.status != "ok":
            return f"({output.status})"
        if output.attributions is not None:
            return f"score {merit([output], example):+.3f}"
        return output.label or _fields(output.fields or {}) or _excerpt(output.text or "")

    said = Counter(map(answer, outputs))
    return ", ".join(f"{answer} ×{times}" if len(said) > 1 else f"{answer}" for answer, times in said.most_common())


def _fields(fields: Mapping[str, str]) -> str:
    return _excerpt("; ".join(f"{name}: {text}" for name, text in fields.items() if text))


def _excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT].rstrip()}…"
