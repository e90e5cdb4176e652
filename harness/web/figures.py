"""A review's two figures, as stand-alone SVG: a traffic light for each study and domain, and a summary.

Every judgement has a sign as well as a colour, so both can be read in black and white.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

from harness.core.errors import InputError, count
from harness.core.files import private_folder, writing
from harness.core.labels import POSITIVE, Choice, Task, label_key
from harness.web.page import HERE, environment

MOST_CLASSES = 8
_CELL, _BAR, _LINE, _MARGIN, _LETTER = 30, 480, 22, 16, 7.4  # Pixels.
_LONGEST_NAME = 48
_NOT_XML = re.compile("[\0-\x08\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Mark:
    sign: str
    fill: str
    ink: str = "#000000"
    words: str = ""


# The colours are Okabe and Ito's, which people with colour blindness can tell apart.
_GOOD, _DOUBTFUL, _BAD = Mark("+", "#009e73"), Mark("?", "#f0e442"), Mark("−", "#d55e00")
_NO_ANSWER = Mark("", "#ffffff", words="No judgement")
_VERDICTS = {
    **dict.fromkeys(("met", "done", "adequate", "good"), _GOOD),
    **dict.fromkeys(("unclear", "cannotbedetermined", "notstated", "notreported", "fair"), _DOUBTFUL),
    **dict.fromkeys(("unmet", "notmet", "notdone", "inadequate", "poor"), _BAD),
}
_RISKS = {"low": _GOOD, "high": _BAD, "serious": _BAD, "critical": Mark("!", "#7a1f00", "#ffffff")} | dict.fromkeys(
    ("unclear", "someconcerns", "moderate"), _DOUBTFUL
)
_PLAIN = ("#dbe9f6", "#bad6eb", "#89bedc", "#62a8d2", "#2171b5", "#125ca4", "#08488e", "#08306b")


@dataclass(frozen=True)
class Study:
    name: str
    judgements: Mapping[str, str | None]
    """The class for each question."""
    unchecked: Collection[str] = ()
    """The questions whose judgement is in doubt."""


def domains(task: Task) -> list[Choice]:
    """The questions that a figure can show."""
    return [
        one for one in task.questions if task.several and isinstance(one, Choice) and len(one.classes) <= MOST_CLASSES
    ]


def check_figure(out: Path, task: Task) -> None:
    if out.suffix.lower() != ".svg" or out.is_dir() or summary_path(out).is_dir():
        raise InputError.at(out, None, "cannot hold the figure. Name a file that ends in .svg.")
    if not domains(task):
        raise InputError(
            f"A figure shows those of dataset.questions whose answer is one of up to {MOST_CLASSES} classes, "
            "and this card has none."
        )


def summary_path(out: Path) -> Path:
    return out.with_stem(f"{out.stem}-summary")


def write_figures(out: Path, task: Task, studies: Sequence[Study], by: str) -> list[Path]:
    """The traffic lights in `out`, and the summary beside it. `by` says whose judgements they are."""
    check_figure(out, task)
    private_folder(out.parent)
    for path, draw in ((out, traffic_lights), (summary_path(out), summary)):
        with writing(path) as file:
            file.write(draw(task, studies, by))
    return [out, summary_path(out)]


def marks(question: Choice) -> dict[str, Mark]:
    """Green and red only where the classes' own words say which is good: low is good for risk, and bad for quality."""
    classes, keys = question.classes, list(map(label_key, question.classes))
    if question.binary:
        yes, no = Mark("Y", _PLAIN[4], "#ffffff", "Yes"), Mark("N", _PLAIN[0], words="No")
        return {name: yes if name == POSITIVE else no for name in reversed(classes)}
    said = " ".join([question.name, question.ask or "", *classes]).casefold()
    is_risk = re.search("risk|bias|unclear|concerns", said) and not re.search("quality|certainty|confidence", said)
    known = [(_RISKS if is_risk else {}).get(re.sub("risk(ofbias)?$", "", key)) or _VERDICTS.get(key) for key in keys]
    chosen = [mark for mark in known if mark]
    if len(set(chosen)) < len(classes):
        shades = [at * (len(_PLAIN) - 1) // max(len(classes) - 1, 1) for at in range(len(classes))]
        chosen = [Mark(str(n), _PLAIN[at], "#ffffff" if at > 3 else "#000000") for n, at in enumerate(shades, 1)]
    bias = " risk of bias" if "risk of bias" in said and set(keys) <= {"low", "unclear", "high"} else ""
    return {name: replace(mark, words=_heading(name) + bias) for name, mark in zip(classes, chosen, strict=True)}


def traffic_lights(task: Task, studies: Sequence[Study], by: str) -> str:
    shown = {one.name: marks(one) for one in domains(task)}
    heads, names = [_heading(name) for name in shown], [_short(study.name) for study in studies]
    rows = [
        [
            (own.get(study.judgements.get(name) or "", _NO_ANSWER), _awaits(study, name), head)
            for (name, own), head in zip(shown.items(), heads, strict=True)
        ]
        for study in studies
    ]
    slant = round(0.71 * _width(heads))  # The headings stand at 45 degrees.
    left, top = _MARGIN + _width(names) + 8, _MARGIN + slant + 14
    notes = ["* In doubt, and left for a person to check."] if _unchecked(studies, shown) else []
    size = left + _CELL * len(heads) + slant, top + _CELL * len(rows)
    drawn = {"heads": heads, "rows": list(zip(names, rows, strict=True)), "left": left, "top": top}
    return _render("Each study's judgement in each domain", size, shown, studies, notes, by, drawn)


def summary(task: Task, studies: Sequence[Study], by: str) -> str:
    shown, bars = {one.name: marks(one) for one in domains(task)}, []
    for name, own in shown.items():
        tally = Counter(own.get(study.judgements.get(name) or "", _NO_ANSWER) for study in studies)
        start, parts = 0.0, []
        for mark in filter(tally.get, (*own.values(), _NO_ANSWER)):
            parts.append((mark, tally[mark], round(start, 2), round(width := _BAR * tally[mark] / len(studies), 2)))
            start += width
        bars.append((_heading(name), parts))
    left = _MARGIN + _width([head for head, _ in bars]) + 8
    notes = [f"The numbers in brackets count studies, of {len(studies):,} in all."]
    if unchecked := _unchecked(studies, shown):
        notes.append(f"This includes {count(unchecked, 'judgement')} in doubt, left for a person to check.")
    size, drawn = (left + _BAR + 16, _MARGIN + _CELL * len(bars) + 24), {"bars": bars, "left": left, "bar": _BAR}
    return _render("The share of studies with each judgement", size, shown, studies, notes, by, drawn)


def _awaits(study: Study, question: str) -> bool:
    return question in study.unchecked and study.judgements.get(question) is not None


def _unchecked(studies: Sequence[Study], questions: Collection[str]) -> int:
    return sum(_awaits(study, name) for study in studies for name in questions)


def _render(
    title: str,
    size: tuple[int, int],
    shown: Mapping[str, Mapping[str, Mark]],
    studies: Sequence[Study],
    notes: Sequence[str],
    by: str,
    drawn: Mapping[str, Any],
) -> str:
    """The drawing, of this size, above a key for each scale and the notes."""
    scales: dict[tuple[Mark, ...], list[str]] = {}
    for question, own in shown.items():
        scales.setdefault(tuple(own.values()), []).append(_heading(question))
    width = max(size[0], 400) + _MARGIN
    letters = int((width - 2 * _MARGIN) / _LETTER)
    key: list[tuple[Mark | None, str]] = []
    for scale, heads in scales.items():
        key += [(None, line) for line in wrap(f"{', '.join(heads)}:", letters) if len(scales) > 1]
        key += [(mark, mark.words) for mark in scale]
    if any(study.judgements.get(question) is None for study in studies for question in shown):
        key.append((_NO_ANSWER, _NO_ANSWER.words))
    key += [(None, line) for note in (*notes, by) for line in wrap(note, letters)]
    frame = {"title": title, "width": width, "below": size[1] + 14, "height": size[1] + _LINE * len(key) + 24}
    template = environment(HERE).get_template("figure.svg.jinja")
    return _NOT_XML.sub("\ufffd", template.render(drawn, key=key, cell=_CELL, line=_LINE, margin=_MARGIN, **frame))


def _heading(name: str) -> str:
    return _short(name[:1].upper() + name[1:].replace("_", " "))


def _short(name: str) -> str:
    """Names often differ only at one end, so the middle goes."""
    name, half = " ".join(name.split()), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _width(texts: Sequence[str]) -> int:
    def letters(text: str) -> float:
        return sum(1.8 if east_asian_width(one) in "WF" else 1.3 if one.isupper() else 1 for one in text)

    return round(_LETTER * max(map(letters, texts), default=0))
