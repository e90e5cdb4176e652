"""What changed in a system and its answers, and how much of that a check may quote."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import unified_diff
from math import nan
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from harness.card.model import Card
from harness.core.errors import InputError, Problem
from harness.core.files import BUNDLED
from harness.core.items import Labelled, Output, by_item, unpack_prompt
from harness.core.labels import Task
from harness.data.sources import Source
from harness.gate.outcome import Flip
from harness.gate.revision import WORDING, GitError, git, listed, repository_of
from harness.metrics.answers import is_right
from harness.metrics.base import Metric
from harness.metrics.means import MeanMetric
from harness.systems.asking import Asking
from harness.systems.llm.prompt import Prompt

SETTINGS = "settings"
PUBLIC_HOSTS = {"raw.githubusercontent.com", "github.com", "gitlab.com", "huggingface.co", "osf.io", "zenodo.org"}
"""Any other name may be a server on the hospital's own network."""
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


@dataclass(frozen=True)
class Quotable:
    items: bool
    """Their ids, texts and labels, and whatever a model or server said about them."""
    wording: bool
    """The prompts and criteria, into which someone may have pasted a note."""

    @classmethod
    def of(cls, card: Card) -> Self:
        sources = [(split, one) for split, given in card.dataset.sources() for one in _with_joined(given)]
        files = {file.path for split, source in sources if source.path for file in source.files(split)}
        public = all(_is_public(source) for _, source in sources if not source.path)
        wording = prompt_files(card) | {file for file in card.files if file.suffix in WORDING} - files
        return cls(
            items=not card.restricted and public and _in_git(files, card, edited=False),
            wording=_in_git(wording, card, edited=True),
        )

    @contextmanager
    def reading_data(self) -> Iterator[None]:
        """An error about the data may name an id or quote a cell, so of private data it gives only the place."""
        try:
            yield
        except InputError as error:
            if self.items:
                raise
            raise InputError(*map(_without_data, error.problems)) from None


def _without_data(problem: Problem) -> Problem:
    in_wording = problem.key[0] != "dataset" if problem.key else Path(problem.file or "").suffix in WORDING
    message = "the data has a mistake. A check does not quote private data: `harness validate CARD --data` shows it."
    return problem if in_wording else replace(problem, message=message)


def _with_joined(sources: Iterable[Source]) -> list[Source]:
    return [one for source in sources for one in (source, *(source.join.texts if source.join else ()))]


def _is_public(source: Source) -> bool:
    """A Hugging Face dataset may be open to the user's token alone, and a query may hold a token."""
    address = urlsplit(source.url or "")
    return address.netloc.lower() in PUBLIC_HOSTS and not address.query


def _in_git(files: Iterable[Path], card: Card, edited: bool) -> bool:
    """Whether each file ships with the harness or is tracked in the card's repository."""
    wanted = {file.resolve() for file in files}
    if not (BUNDLED / ".git").exists():
        wanted = {file for file in wanted if not file.is_relative_to(BUNDLED)}
    for repository in {repository_of(card.path.resolve().parent), BUNDLED}:
        if repository and any(file.is_relative_to(repository) for file in wanted):
            wanted -= _tracked(repository, edited)
    return not wanted


def _tracked(repository: Path, edited: bool) -> set[Path]:
    with suppress(GitError):
        # Any other filter, such as git-crypt, may keep the text from those who can read the repository.
        names = set(listed(git(repository, "ls-files", "-z", "--", ":(attr:!filter)", ":(attr:filter=lfs)")))
        if not edited:
            names -= set(listed(git(repository, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--")))
        return {repository / name for name in names}
    return set()
