"""The run folder: result.json, items.jsonl, and each system's outputs.jsonl.

An output's "prompt" is a line, from 0, of the system's prompts.jsonl. That holds each message as its role and the
pieces that, joined by the text that the system read, make its content.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from pydantic import TypeAdapter

from harness.card.model import RUN_FILES
from harness.core.cache import Cache
from harness.core.errors import InputError, suggest
from harness.core.files import digest, file_digest, home, private_folder, reading, writing
from harness.core.items import Output
from harness.core.progress import Progress
from harness.core.result import FORMAT, Result
from harness.data.dataset import Dataset
from harness.models.chat.messages import Reply
from harness.scoring.format_1 import upgraded
from harness.scoring.score import Gold, GoldItem, ScoredOutputs

RESULT, ITEMS, OUTPUTS, PROMPTS = "result.json", "items.jsonl", "outputs.jsonl", "prompts.jsonl"
_READY = ".ready"  # A whole run, part of which has yet to be moved into place.
_OUTPUT = TypeAdapter(Output)


def read_outputs(file: Path) -> Iterator[tuple[Output, dict[str, Any]]]:
    """Each output in a run's or a leaderboard entry's outputs.jsonl, with its line as it is stored."""
    with reading(file) as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                row = json.loads(line)
                output = _OUTPUT.validate_python(row | {"prompt": None})
            except (ValueError, TypeError, RecursionError):
                raise InputError.at(file, number, "is malformed: each line is one output, as a JSON object.") from None
            yield output, row


@dataclass(frozen=True)
class RunFolder:
    """A stored run. Its files are checked against the hashes in its result as they are read."""

    path: Path
    result: Result

    @classmethod
    def open(cls, path: str | Path) -> "RunFolder":
        file = Path(path) / RESULT
        if (Path(path) / _READY).is_dir():
            with _lock(Path(path)):
                _move_in(Path(path))
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError.at(file, None, "was written by a newer clinical-harness. Upgrade to read it.")
            stored = upgraded(stored) if stored["format"] == 1 else stored
            return cls(Path(path), Result.model_validate(stored | {"folder": path}))
        except OSError:
            raise InputError.at(
                path, None, f"is not a run folder: it has no {RESULT}. `harness run --out` writes one."
            ) from None
        except (ValueError, LookupError, TypeError):
            raise InputError.at(
                file, None, "is not a result of this harness, or is damaged. Run the card again."
            ) from None

    def _checked(self, name: str) -> Path:
        file = self.path / name
        if not file.is_file() or file_digest(file) != self.result.files.get(name):
            raise InputError.at(
                file, None, f"is missing, or is not the file that {RESULT} describes. Run the card again."
            )
        return file

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """Of items.jsonl, or a system's prompts.jsonl."""
        with self._checked(name).open("rb") as lines:
            while batch := lines.readlines(1 << 16):  # One call parses many short lines far sooner than one each.
                yield from json.loads(b"[%b]" % b",".join(batch))

    @cached_property
    def gold(self) -> Gold:
        return Gold.stored(map(GoldItem.read, self.rows(ITEMS)), self.result)

    def stored_outputs(self, system: str) -> Iterator[tuple[Output, dict[str, Any]]]:
        if system not in self.result.systems:
            raise InputError.at(
                self.path, None, f"this run has no system '{system}'. {suggest(system, self.result.systems)}"
            )
        return read_outputs(self._checked(f"{system}/{OUTPUTS}"))

    def outputs(self, system: str) -> list[Output]:
        """As the system gave them, each with its prompt."""
        name, outputs = f"{system}/{PROMPTS}", []
        prompts = [json.dumps(row["messages"]) for row in self.rows(name)] if name in self.result.files else []
        for output, row in self.stored_outputs(system):
            output.prompt = prompts[row["prompt"]] if "prompt" in row else None
            outputs.append(output)
        return outputs

    def scored(self, system: str, gold: Gold | None = None) -> ScoredOutputs:
        outputs = self.outputs(system)
        if not self.result.systems[system].complete:
            raise InputError.at(self.path / system, None, "is incomplete, so it has no scores. Run the card again.")
        return (gold or self.gold).mark(outputs, self.result.systems[system].gives)


def _stored(folder: Path) -> Result | None:
    with suppress(InputError):
        return RunFolder.open(folder).result
    return None


def check_writable(folder: Path, systems: Iterable[str]) -> None:
    """Refuse, before any work, a place that cannot be written or where a file that is not ours would be replaced."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError.at(existing, None, "is not a folder that can be written to. Choose another --out.")
    earlier = _stored(folder)
    ours = {*RUN_FILES, *earlier.files} if earlier else set()
    for name in (*RUN_FILES, *(f"{system}/{OUTPUTS}" for system in systems)):
        path = folder / name
        if (path.exists() and name not in ours) or path.parent.is_file():
            raise InputError.at(
                path, None, "is in the way and is not from an earlier run. Move it, or choose another --out."
            )


def write_run(
    folder: Path, result: Result, data: Dataset, outputs: Mapping[str, Sequence[Output]], cache: Cache
) -> None:
    """Write the run, and set `result.folder` to where it went.

    An incomplete run never replaces a complete one, and an earlier run that differs is kept in a folder of its own.
    """
    with _lock(folder):
        _write_run(folder, result, data, outputs, cache)


def _lock(folder: Path) -> BaseFileLock:
    return FileLock(home("locks") / digest(str(folder.resolve())), mode=0o600, is_singleton=True)


def _move_in(folder: Path) -> None:
    """The last step of writing a run. If the writer was killed during it, the next reader finishes it."""
    ready = folder / _READY
    files = sorted((path for path in ready.rglob("*") if not path.is_dir()), key=lambda path: path.name == RESULT)
    targets = [folder / file.relative_to(ready) for file in files]
    if any(path.is_symlink() for path in {ready, *files, *(target.parent for target in targets)} - {folder}):
        raise InputError.at(ready, None, "would be moved by way of a link. Remove the link, or choose another --out.")
    for file, target in zip(files, targets, strict=True):
        private_folder(target.parent)
        file.replace(target)
    shutil.rmtree(ready, ignore_errors=True)


def _write_run(
    folder: Path, result: Result, data: Dataset, outputs: Mapping[str, Sequence[Output]], cache: Cache
) -> None:
    earlier = _stored(folder)
    if earlier and earlier.complete and not result.complete:
        named = folder.resolve() if folder.name in ("", "..") else folder
        folder = named.with_name(f"{named.name}.incomplete")
        check_writable(folder, outputs)
        earlier = _stored(folder)
    files: dict[str, Iterable[Any]] = {ITEMS: _item_rows(data)}
    for name, own in outputs.items():
        prompts = {prompt: at for at, prompt in enumerate(dict.fromkeys(o.prompt for o in own if o.prompt))}
        files[f"{name}/{OUTPUTS}"] = _output_rows(own, prompts, cache)
        if prompts:
            files[f"{name}/{PROMPTS}"] = ({"messages": json.loads(prompt)} for prompt in prompts)
    for left in folder.glob(".partial-run-*"):  # From a writer that was killed.
        shutil.rmtree(left, ignore_errors=True)
    # Everything is written aside first, so that a full disk leaves the earlier run as it was.
    with tempfile.TemporaryDirectory(dir=private_folder(folder), prefix=".partial-run-") as aside:
        for name, rows in files.items():
            with writing(private_folder((Path(aside) / name).parent) / Path(name).name) as file:
                file.writelines(json.dumps(row) + "\n" for row in rows)
        result.files = {name: file_digest(Path(aside) / name) for name in files}
        with writing(Path(aside) / RESULT) as file:
            file.write(result.model_dump_json(indent=1, exclude={"folder", "test_sets"}) + "\n")
        if earlier and not _holds_all_of(result, earlier):
            _keep(folder, earlier)
        Path(aside).rename(folder / _READY)
    _move_in(folder)
    for name in set(earlier.files if earlier else ()) - set(files):
        if (stale := folder / name).name in (OUTPUTS, PROMPTS) and stale.resolve().parent.parent == folder.resolve():
            stale.unlink(missing_ok=True)
            with suppress(OSError):  # It holds more.
                stale.parent.rmdir()
    result.folder = folder


def _holds_all_of(result: Result, earlier: Result) -> bool:
    """Whether nothing is lost with the earlier run: this one repeats it, finishes it, or adds systems to it."""

    def contents(run: Result, name: str) -> list[object]:
        system = run.systems[name]
        answers = [run.files.get(f"{name}/{OUTPUTS}"), system.metrics] if earlier.systems[name].complete else []
        return [run.card_hash, run.data_hash, run.files.get(ITEMS), system.hash, *answers]

    return all(name in result.systems and contents(result, name) == contents(earlier, name) for name in earlier.systems)


def _keep(folder: Path, earlier: Result) -> None:
    """Copy the run that is about to be replaced, and move its further test sets with it.

    A run beneath ./runs goes to runs/NAME.TIME. Any other goes inside its own folder, since only that place is known
    to be fit for its text.
    """
    here, runs, time = folder.resolve(), Path("runs").resolve(), re.sub("[^0-9T-]", "", earlier.created[:19])
    beneath = here.parent.is_relative_to(runs)
    first = Path("runs", f"{'-'.join(here.relative_to(runs).parts)}.{time}") if beneath else folder / "runs" / time
    kept = next(path for path in chain([first], (Path(f"{first}-{n}") for n in count(2))) if not path.exists())
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-run-") as copy:
        for name in (*RUN_FILES, *earlier.files):
            file = here / name
            if file.is_file() and file.resolve() == file and here in (file.parent, file.parent.parent):
                shutil.copy(file, private_folder(Path(copy) / file.parent.relative_to(here)))
        private_folder(kept.parent)
        shutil.move(copy, kept)
    for test_set in list(here.glob(f"@*/{RESULT}")):
        shutil.move(test_set.parent, kept)
    Progress().note(f"The earlier run in {folder} differs from this one, and is kept in {kept}")


def _item_rows(data: Dataset) -> Iterator[dict[str, Any]]:
    for example in data.test:
        item = example.item
        row: dict[str, Any] = {
            "id": item.id,
            "gold": example.gold,
            "group": example.group,
            "folds": data.folds.get(item.id),
            "answers" if data.task.several else "extract": dict(example.answers),
            "evidence": dict(example.evidence),
            "weight": example.weight != 1 and example.weight,
        }
        row["slices"] = dict(example.slices)
        yield {name: value for name, value in row.items() if value} | {"fields": item.fields}


def _output_rows(outputs: Sequence[Output], prompts: Mapping[str, int], cache: Cache) -> Iterator[dict[str, Any]]:
    for output in outputs:
        row = output.to_json()
        if output.prompt:
            row["prompt"] = prompts[output.prompt]
        if output.call and (body := cache.get(output.call)):
            row["reply"] = Reply(output.call, body).text
        yield row
