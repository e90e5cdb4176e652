"""The files that a Python module is made of, found by reading its imports. None of it is run."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import distribution, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

from harness.core.files import digest, file_digest

OURS = "harness"


@dataclass
class Code:
    places: list[Path] = field(default_factory=list)
    """The file of each top-level module, or the folder of each package."""
    files: list[Path] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    """Those that it imports, each with its version."""
    missing: set[str] = field(default_factory=set)
    """Those of its imports that cannot be found from here, as when it adds to sys.path or has a Python of its own."""

    @property
    def hash(self) -> str:
        return digest(sorted((file.name, file_digest(file)) for file in self.files), sorted(self.libraries))


def code_of(modules: Iterable[str], folders: Sequence[Path] = (), scripts: Sequence[Path] = ()) -> Code:
    """These top-level modules and scripts, and all that they import. Modules are looked for in `folders` first."""
    code, own = Code([], list(scripts)), list(modules)
    names = [*own, *sorted({name for script in scripts for name in _imports(script)} - set(own))]
    for module in names:
        places = _places(module, folders)
        if module not in own and any(map(is_installed, places)) and (libraries := _libraries(module, own)):
            code.libraries |= libraries
            continue
        if not places and module not in (OURS, "__main__", *sys.stdlib_module_names):
            code.missing.add(module)
        files = [file for place in places for file in files_beneath(place)]
        code.places += places
        code.files += files
        names += sorted({name for file in files for name in _imports(file)} - set(names))
    return code


def modules_in(file: Path) -> set[str]:
    """The top-level modules that a file could be, or be a part of."""
    return {file.stem, *file.parent.parts} if file.suffix == ".py" else set()


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages", "node_modules"} & set(path.parts))


def _libraries(module: str, own: Iterable[str]) -> set[str]:
    """One that was installed from a folder may be the user's own, and can change without a new version."""
    found = _distributions()
    names = set(found.get(module, ())) - {name for one in own for name in found.get(one, ())}
    local = {name for name in names if '"dir_info"' in (distribution(name).read_text("direct_url.json") or "")}
    return {f"{name} {version(name)}" for name in names - local}


@cache
def _distributions() -> Mapping[str, list[str]]:
    return packages_distributions()


def _places(module: str, folders: Sequence[Path]) -> list[Path]:
    # Python's own finders remember a folder's contents, and the user may have changed them since.
    PathFinder.invalidate_caches()
    spec = PathFinder.find_spec(module, list(map(str, folders)))
    if module == "__main__":  # A script has a file but no spec, and a notebook has neither.
        script = Path(getattr(sys.modules[module], "__file__", ""))
        return [script.resolve()] if script.is_file() else []
    if module in (OURS, *sys.stdlib_module_names):
        spec = spec if spec and spec.origin and module != OURS else None
    elif not spec or not spec.origin:  # A plain folder gives way to an installed module of its name.
        with suppress(ValueError):  # For a module that was made in memory.
            spec = find_spec(module) or spec
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place).resolve() for place in places if place and Path(place).exists()]


def files_beneath(place: Path) -> list[Path]:
    def counts(file: Path) -> bool:
        return file.is_file() and not any(
            part.startswith((".", "__pycache__")) for part in file.relative_to(place).parts
        )

    return [place] if place.is_file() else sorted(filter(counts, place.rglob("*")))


def _is_script(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(2) == b"#!"


def _imports(file: Path) -> Iterator[str]:
    if file.suffix != ".py" and (file.suffix or not _is_script(file)):
        return
    with suppress(SyntaxError, ValueError):  # Then it is not Python, or nothing imports it.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
