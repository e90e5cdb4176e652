"""A call as it travels to a worker, with every model, artefact and file that it names."""

import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness.core.files import private_folder
from harness.models.runtime import Runtime
from harness.models.weights import Weights
from harness.systems.context import Artefact
from harness.systems.settings.model_name import ModelName

Files = Mapping[str, bytes]


def files_in(path: Path, deep: bool) -> dict[str, bytes]:
    """A file, or a folder's files by relative name. Hidden ones are never part of a model, and may hold keys."""
    if path.is_file():
        return {path.name: path.read_bytes()}
    found = (file for file in path.glob("**/*" if deep else "*") if file.is_file() and not file.name.startswith("."))
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in found}


def write_files(files: Files, folder: Path) -> Path:
    for name, contents in files.items():
        private_folder((folder / name).parent)
        (folder / name).touch(mode=0o600)
        (folder / name).write_bytes(contents)
    return folder


@dataclass(frozen=True)
class RemoteCall:
    pickled: bytes
    files: list[Any]
    """Ray's references to each set of files. A node fetches one only if it is needed, and only once."""


def pack(value: object, runtime: Runtime, put: Callable[[Path, bool, str], Any]) -> RemoteCall:
    """`put` stores a path's files with Ray. It is told whether to go into subfolders, and their version."""
    files: list[Any] = []

    def stored(path: Path, deep: bool, version: str) -> int:
        if (reference := put(path, deep, version)) not in files:
            files.append(reference)
        return files.index(reference)

    class Packer(pickle.Pickler):
        def persistent_id(self, thing: object) -> tuple[Any, ...] | None:
            if isinstance(thing, ModelName):  # From the Hub too, so that workers need no network, and all agree.
                weights = thing.weights(runtime)
                return "model", stored(weights.folder, False, weights.revision), thing.written, weights.revision
            if isinstance(thing, Artefact) and thing.hash:
                return "artefact", stored(thing.folder, True, thing.hash), thing.hash, thing.details, thing.threshold
            if isinstance(thing, Path) and thing.is_file():
                return "file", stored(thing, False, str(thing.stat().st_mtime_ns)), thing.name
            return None

    Packer(buffer := io.BytesIO()).dump(value)
    return RemoteCall(buffer.getvalue(), files)


@dataclass(frozen=True)
class _Sent(ModelName):
    revision: str = ""
    fetch: Callable[[], Path] = field(default=Path, compare=False)

    def weights(self, runtime: Runtime) -> Weights:
        return Weights(self.fetch(), self.revision)


def unpack(remote_call: RemoteCall, folder: Path, get: Callable[[Any], Files]) -> Any:
    @cache
    def fetched(at: int) -> Path:
        return write_files(get(remote_call.files[at]), folder / str(at))

    makers: dict[str, Callable[..., object]] = {
        "model": lambda at, written, revision: _Sent(written, None, revision, partial(fetched, at)),
        "artefact": lambda at, key, *rest: Artefact(key, fetched(at), *rest),
        "file": lambda at, name: fetched(at) / name,
    }

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, mark: tuple[Any, ...]) -> object:
            return makers[mark[0]](*mark[1:])

    return Unpacker(io.BytesIO(remote_call.pickled)).load()
