"""The kinds `python` and `command`: which code they are, and what its replies mean."""

import json
import os
import re
import shutil
import sys
import uuid
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo

from harness.core.code import Code, code_of, files_beneath, modules_in
from harness.core.errors import InputError, UnreadableError, suggest
from harness.core.files import digest, file_digest
from harness.core.items import Item, Output, most_probable
from harness.core.labels import NEGATIVE, POSITIVE, Task, label_key
from harness.core.settings import Text, existing, find, listed, origin_of
from harness.data.dataset import Dataset
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context, NotCachedError
from harness.systems.llm.forms import put_to, read_answers
from harness.systems.own_code import worker
from harness.systems.own_code.process import Answer, InProcess, Program, Reply, in_shares
from harness.systems.settings.model_name import as_written


@dataclass(frozen=True)
class Located:
    """A setting's text, and what it stands for where it was written."""

    written: str
    folder: Path
    paths: tuple[Path, ...] = ()
    handed: Callable[[str], Any] | None = None


def _function(written: Any, info: ValidationInfo) -> Located:
    if isinstance(written, Located):
        return written
    if callable(written):
        return Located(getattr(written, "__name__", type(written).__name__), Path.cwd(), handed=written)
    if not isinstance(written, str) or not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", written) or ".py:" in written:
        raise ValueError("write MODULE:FUNCTION, such as triage:classify for `classify` in triage.py beside the card.")
    return Located(str(written), origin_of(written).folders[0])


def _argument(written: Any, info: ValidationInfo) -> Located:
    if isinstance(written, Located):
        return written
    if not isinstance(written, str):
        raise ValueError("each argument is one piece of text.")
    path = existing(folder := origin_of(written).folders[0], written)
    own = path and path.is_file() and (not info.context or any(map(path.is_relative_to, info.context.roots)))
    return Located(str(written), folder, (path,) if path and own else ())


def _file(written: Any, info: ValidationInfo) -> Located:
    if isinstance(written, Located):
        return written
    if not isinstance(written, str) or not (paths := find(written, info)):
        raise ValueError(f"there is no file or folder '{written}' beside the card.")
    return Located(str(written), origin_of(written).folders[0], tuple(paths))


Function = Annotated[Located, PlainValidator(_function, json_schema_input_type=str), as_written]
Argument = Annotated[Located, PlainValidator(_argument, json_schema_input_type=Text), as_written]
File = Annotated[Located, PlainValidator(_file, json_schema_input_type=str), as_written]


class OwnCode(System):
    UNHASHED: ClassVar[set[str]] = System.UNHASHED | {"concurrency", "timeout", "cache"}
    answers_questions: ClassVar[bool] = True

    labels: dict[Text, Text] = {}
    """Renames its answers to the dataset's labels."""
    concurrency: int = Field(1, ge=1, le=256)
    """How many processes share the items."""
    timeout: float = Field(300, gt=0)
    """Seconds to wait for one answer."""
    files: Annotated[list[File], BeforeValidator(listed, json_schema_input_type=str | list[str])] = []
    """Files and folders that the code reads, other than the Python modules that it imports."""
    cache: bool = False
    """true if its answers depend only on the text, its modules and `files`. They are then computed only once."""

    @property
    def cache_outputs(self) -> bool:
        """An edit to a module that cannot be found would go unseen, unless `files` has it."""
        return self.cache and self.code().missing <= {name for file in self.listed_files for name in modules_in(file)}

    @property
    def needs_permission(self) -> bool:
        return True

    @abstractmethod
    def code(self, python_path: Sequence[Path] = ()) -> Code:
        """What can be told of it without running it."""

    @abstractmethod
    def _answering(self, environment: dict[str, str]) -> Answer: ...

    @property
    def listed_files(self) -> list[Path]:
        return [file for one in self.files for path in one.paths for file in files_beneath(path)]

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        for answer, label in self.labels.items():
            if data.task.match(label) is None:
                message = f"'{label}' is not a label. {suggest(label, data.task.classes)}"
                raise InputError.under("labels", answer, message=message)
        files = [(file.name, file_digest(file)) for file in self.listed_files]
        return {"code": self.code(context.runtime.checkout.python_path).hash} | (
            {"files": digest(files)} if files else {}
        )

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        if context.cached_only:
            raise NotCachedError
        outputs: dict[str, Output] = {}

        def hear(item: Item, reply: Reply) -> None:
            outputs[item.id] = self._read(item, reply, context.task)
            context.progress.advance(1)

        # It runs in another folder, so relative entries are made absolute.
        inherited = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        checkout = context.runtime.checkout
        path = os.pathsep.join(map(str, [*checkout.python_path, *inherited]))
        python = {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        environment = {name: value for name, value in os.environ.items() if name != "PWD"}
        with checkout.watching(context.name):
            in_shares(self._answering({**environment, **checkout.environment, **python}), batch, hear, self.concurrency)
        if context.name in checkout.strayed:  # These are not the revision's answers, so they must not be cached.
            return [Output(item.id, "failed", reason="it read a file of the working tree") for item in batch]
        return [outputs[item.id] for item in batch]

    def _read(self, item: Item, reply: Reply, task: Task) -> Output:
        if error := reply.get("error"):
            return Output(item.id, "failed", reason=str(error)[:1000])
        if task.several:
            return _answers(item, reply.get("answers"), task)
        try:
            probabilities, said = _probabilities(reply, task), reply.get("label")
        except ValueError as fault:
            return Output(item.id, "unparsable", reason=str(fault))
        output = most_probable(item, task, probabilities) if probabilities else Output(item.id)
        if said is not None or not probabilities:
            output.label = self._label(str(said), task) if isinstance(said, str | int | float) else None
        if not output.label and task.binary and isinstance(said, float) and 0 < said < 1:
            # To count it as wrong would give a good model a poor score.
            remedy = f'Give a probability as {{"score": {said:.2g}}}.'
            return Output(item.id, "failed", reason=f"{said:.2g} is not a label. {remedy}")
        return output if output.label else Output(item.id, "unparsable", reason=f"{said!r:.100} is not a label")

    def _label(self, said: str, task: Task) -> str | None:
        """1 and 0 mean positive and negative, unless the data has a label of either name."""
        said = {label_key(answer): label for answer, label in self.labels.items()}.get(label_key(said), said)
        digits = task.binary and not (task.match("0") or task.match("1"))
        return task.match(said) or ({"0": NEGATIVE, "1": POSITIVE}.get(label_key(said)) if digits else None)


def _answers(item: Item, answers: Any, task: Task) -> Output:
    output = Output(item.id)
    try:
        if not isinstance(answers, dict):
            raise UnreadableError("it gave no dictionary of answers by question")
        output.set_answers(read_answers(json.dumps(answers), put_to(item, task.questions)))
    except UnreadableError as fault:
        output.status, output.reason = "unparsable", str(fault)
    return output


def _probabilities(reply: Reply, task: Task) -> list[float] | None:
    """One for each class. A lone score says nothing of the other classes, unless there is only one other."""

    def checked(value: Any) -> float:
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise ValueError(f"the score {value!r:.100} is not a probability from 0 to 1")
        return float(value)

    if task.binary and (score := reply.get("score")) is not None:
        return [1 - checked(score), checked(score)]
    if (scores := reply.get("scores")) is None:
        return None
    shares = dict.fromkeys(task.classes, 0.0)
    for label, value in scores.items() if isinstance(scores, dict) else ():
        if (name := task.match(label)) is None:
            raise ValueError(f"{label!r:.100} in `scores` is not a label")
        shares[name] += checked(value)
    if abs((total := sum(shares.values())) - 1) > 0.02:
        raise ValueError("`scores` must give each label's probability, and add up to 1")
    return [share / total for share in shares.values()]


class Python(OwnCode):
    """A Python function."""

    kind: Literal["python"] = "python"
    function: Function
    """MODULE:FUNCTION, beside the card. It gets the text, and returns a label, a boolean, or `label` and `score`."""

    @property
    def needs_permission(self) -> bool:
        """A caller who hands over the function itself has chosen to run it."""
        return self.function.handed is None

    def code(self, python_path: Sequence[Path] = ()) -> Code:
        modules = [] if self.function.handed else re.split("[.:]", self.function.written)[:1]
        return code_of(modules, [self.function.folder, *python_path])

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        provenance = super().preflight(data, splits, context)
        if self.function.handed:  # It may rest on anything in memory, so nothing that it made earlier is trusted.
            return provenance | {"code": uuid.uuid4().hex}
        if provenance["code"] == Code().hash:
            message = f"the module of {self.function.written} is not in {self.function.folder}, and is not installed."
            raise InputError.under("function", message=message)
        return provenance

    def _answering(self, environment: dict[str, str]) -> Answer:
        if self.function.handed:
            return InProcess(self.function.handed, self.timeout).answer
        arguments = [sys.executable, "-P", worker.__file__, self.function.written]
        return Program(arguments, self.function.folder, environment, self.timeout, is_worker=True).answer


class Command(OwnCode):
    """A program."""

    kind: Literal["command"] = "command"
    run: list[Argument] = Field(min_length=1)
    """The program and its arguments. It runs beside the card, without a shell, and reads and writes JSON Lines."""

    @property
    def program(self) -> Path | None:
        name = self.run[0].written
        found = shutil.which(self.run[0].folder / name if Path(name).name != name else name)
        return Path(found) if found else None

    def code(self, python_path: Sequence[Path] = ()) -> Code:
        named = [path for argument in self.run for path in argument.paths]
        modules = [now.written.partition(".")[0] for last, now in pairwise(self.run) if last.written == "-m"]
        folders = [*(file.parent for file in named), self.run[0].folder, *python_path]
        # A console script belongs to its environment, but what it imports may be the user's own.
        launcher = [self.program] if self.program and not self.run[0].paths else []
        code = code_of(filter(str.isidentifier, modules), folders, scripts=[*named, *launcher])
        return replace(code, files=[file for file in code.files if file not in launcher])

    def _answering(self, environment: dict[str, str]) -> Answer:
        return Program([one.written for one in self.run], self.run[0].folder, environment, self.timeout).answer
