"""Edits to code. A system's is run as each side has it, but an installed copy can be run only as it is today."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.card.model import Card
from harness.core.checkout import Checkout
from harness.core.code import Code, is_installed, modules_in
from harness.core.files import file_digest
from harness.core.settings import Settings
from harness.gate.revision import Revision, shown
from harness.runner.identity import is_plugin, named_files, plugin_code
from harness.systems.own_code.kinds import Command, OwnCode

_PACKAGING = ("pyproject.toml", "setup.cfg", "setup.py")
_RUNNABLE = (".py", ".js", ".mjs", ".cjs", ".node", ".wasm", ".so", ".dylib", ".dll", ".exe", ".jar", ".class", ".sh")
_ENTRY_POINT = re.compile(r"""([\w.-]+)["']? *= *["']?([\w.]+:[\w.]+)""")


@dataclass(frozen=True)
class CodeEdits:
    installed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By system, the changed files of which it runs a copy, and those of the plug-ins that measure or score it."""
    plugins: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By system, the changed files that its plug-in kind runs or reads in the repository itself."""
    own: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By system, the changed files of its function or program."""
    elsewhere: bool = False
    """Whether any file differs other than the card and its test items."""

    def affect(self, card: Card) -> bool:
        unknown = self.elsewhere and any(may_read_anything(card, name) for name in card.systems)
        return unknown or any(any(edited.values()) for edited in (self.installed, self.plugins, self.own))


def may_read_anything(card: Card, name: str) -> bool:
    """Code can open a file or import a module in ways that cannot be seen without running it."""
    systems = (card.systems[one] for one in card.with_upstream(name))
    return any(isinstance(system, OwnCode) and not system.cache_outputs for system in systems)


def code_edits(revision: Revision, before: Card, after: Card) -> CodeEdits:
    def edited(files_of: Callable[[Revision, Card, str], Iterable[Path]]) -> dict[str, list[str]]:
        """By system, with those of the systems that it reads."""
        files = defaultdict[str, set[Path]](set)
        for card in (before, after):
            found = {name: set(map(revision.in_working_tree, files_of(revision, card, name))) for name in card.systems}
            for name in card.systems:
                files[name].update(*(found[one] for one in card.with_upstream(name)))
        return {
            name: sorted(map(shown, filter(revision.edited, own.intersection(revision.files) if own else ())))
            for name, own in files.items()
        }

    named = {revision.in_working_tree(file) for card in (before, after) for file in (card.path, *_test_files(card))}
    elsewhere = any(may_read_anything(after, name) for name in after.systems) and bool(
        _differing(revision, before) - named
    )
    return CodeEdits(edited(_installed_files), edited(_kinds_files), edited(_own_files), elsewhere)


def _is_runnable(file: Path) -> bool:
    return file.suffix in _RUNNABLE if file.suffix else os.access(file, os.X_OK)


def _differing(revision: Revision, before: Card) -> set[Path]:
    """Without the untracked data and weights that the baseline's card names, which both sides are meant to share."""
    named = {file for file in revision.differing & revision.untracked if before.files & {file, *file.parents}}
    return revision.differing - {file for file in named if not _is_runnable(file)}


def checkout_for(revision: Revision, before: Card) -> Checkout:
    """What makes the baseline's own code run as the revision has it, or shows that it did not."""
    revision.follow_links()
    inside = re.compile(rf"(?<![\w./-]){re.escape(str(revision.repository))}(?![\w.-])")
    moved = {name: inside.sub(lambda _: str(revision.root), text) for name, text in os.environ.items()}
    environment = {name: text for name, text in moved.items() if text != os.environ[name]}
    environment["PYTHONPYCACHEPREFIX"] = ""  # So that any bytecode lies beside its source, and is watched.
    return Checkout(_python_path(revision, before), environment, _forbidden(revision, before))


def _forbidden(revision: Revision, before: Card) -> dict[Path, Path]:
    """Today's version of each changed file, its copies, and programs that may have been built from it."""
    if not (changed := _differing(revision, before)):
        return {}
    files = {file for file in changed if file.is_file() and not file.is_symlink()}
    files |= {file for file in revision.untracked if not revision.is_library(file) and _is_runnable(file)}
    # A deleted file cannot be opened, but code that looks for it in the working tree opens those beside it.
    for folder in {next(filter(Path.exists, file.parents)) for file in changed if not file.exists()}:
        files |= {file for file in revision.files if file.parent == folder and file not in revision.untracked}
        files |= set() if any(map(Path.is_file, folder.iterdir())) else {folder}
    found = {file: file for file in files if not file.is_symlink()} | dict(_copies(revision, before, changed))
    imported_from = {before.path.parent, *_python_path(revision, before)}
    imported_from.update(*(file.parents for file in revision.held if file.suffix == ".py"))
    for file in changed & revision.untracked:
        if file.is_symlink() and (then := revision.as_it_was(file).resolve()).is_file():
            found[then] = file
        # Its name alone may count. But Python lists every folder that it imports from.
        folder = revision.as_it_was(file.parent)
        if revision.as_it_was(file).exists() and folder not in imported_from:
            found[folder] = file
    compiled = {
        bytecode: source
        for file, source in found.items()
        if file.suffix == ".py"
        for bytecode in file.parent.glob(f"__pycache__/{file.stem}.*.pyc")
    }
    return {file: source for file, source in found.items() if file.suffix != ".pyc"} | compiled


def _copies(revision: Revision, before: Card, changed: set[Path]) -> Iterator[tuple[Path, Path]]:
    """Of either version of a changed file: among the untracked files, or in the environment of a program."""
    programs = (one.program.resolve() for one in before.systems.values() if isinstance(one, Command) and one.program)
    folders = {*map(Path, os.get_exec_path()), *(program.parent for program in programs)}
    libraries = {site for folder in folders for site in folder.parent.glob("lib/python*/site-packages")}
    untracked = defaultdict(list)
    for file in revision.untracked:
        untracked[file.name].append(file)
    for file in changed - revision.untracked:
        parts = file.relative_to(revision.repository).parts
        installed = (site.joinpath(*parts[at:]) for site in libraries for at in range(len(parts)))
        if namesakes := [one for one in (*untracked[file.name], *installed) if one.is_file() and one.stat().st_size]:
            versions = {file_digest(one) for one in (file, revision.as_it_was(file)) if one.is_file()}
            yield from ((one, file) for one in namesakes if file_digest(one) in versions)


def _test_files(card: Card) -> list[Path]:
    """Those that hold nothing but test items. Code may open the others, to learn from them."""
    sources = () if card.dataset.split else dict(card.dataset.sources()).get("test", ())
    return [file.path for source in sources if source.path for file in source.files("test")]


def shared_code(revision: Revision, card: Card, name: str) -> set[Path]:
    """The files of a baseline's code that are read from the working tree, and that the revision cannot vouch for."""
    installed = _installed_files(revision, card, name) | _kinds_files(revision, card, name)
    files = {file for file in installed if not revision.counterpart(file)}
    own = (file.resolve() for file in _own_files(revision, card, name))
    return files | {file for file in own if file.is_relative_to(revision.repository) and not is_installed(file)}


def _python_path(revision: Revision, card: Card) -> list[Path]:
    """The revision's version of each folder of the working tree that Python imports from, as for `pip install -e`."""
    codes = [system.code() for system in card.systems.values() if isinstance(system, OwnCode)]
    codes.append(plugin_code(card.systems.values()))
    entries = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), *sys.path[1:]]
    folders = [*(Path(entry).resolve() for entry in entries), *(one.parent for code in codes for one in code.places)]
    return [
        revision.as_it_was(folder)
        for folder in dict.fromkeys(folders)
        if folder.is_relative_to(revision.repository) and not is_installed(folder)
    ]


def _own_code(revision: Revision, card: Card, name: str) -> Code:
    if not isinstance(system := card.systems[name], OwnCode):
        return Code()
    return system.code(_python_path(revision, card) if card.path.is_relative_to(revision.root) else ())


def _own_files(revision: Revision, card: Card, name: str) -> list[Path]:
    system = card.systems[name]
    return [*_own_code(revision, card, name).files, *system.listed_files] if isinstance(system, OwnCode) else []


def _kinds_files(revision: Revision, card: Card, name: str) -> set[Path]:
    return _plugin_files(revision, card, [card.systems[name]])


def _installed_files(revision: Revision, card: Card, name: str) -> set[Path]:
    """A change cannot choose how it is scored, so the plug-ins that do that count even where they could be run."""
    system, own, metrics = card.systems[name], _own_code(revision, card, name), card.all_metrics
    measures = list(card.measures_of(name).values())
    return _plugin_files(revision, card, measures, metrics).union(
        _originals(revision, plugin_code([system, *measures], metrics)),
        _originals(revision, own),
        _installed_elsewhere(revision, own),
        _rewired(revision, system.kind) if is_plugin(system) else (),
    )


def _plugin_files(
    revision: Revision, card: Card, settings: Sequence[Settings], metrics: Sequence[str] = ()
) -> set[Path]:
    """The repository's files, now or then, that plug-ins name or are imported from."""
    code = plugin_code(settings, metrics)
    files = {file for one in settings for file in named_files(one, card.folders)}
    for place in (place for place in code.places if not is_installed(place)):
        files.update(file for file in (*code.files, *revision.files) if file.is_relative_to(place))
    return {file for file in files if file.is_relative_to(revision.repository)}


def _originals(revision: Revision, code: Code) -> Iterator[Path]:
    """For the modules that pip has copied, the repository's files of the same names."""
    for place in filter(is_installed, code.places):
        names = {file.relative_to(place.parent).parts for file in code.files if file.is_relative_to(place)}
        lengths = set(map(len, names))
        yield from (file for file in revision.files if any(file.parts[-n:] in names for n in lengths))


def _installed_elsewhere(revision: Revision, code: Code) -> list[Path]:
    """The repository's modules that a program gets from an environment of its own, which is today's on both sides."""
    if not code.missing or any(b"sys.path" in file.read_bytes() for file in code.files if file.suffix == ".py"):
        return []
    return [file for file in revision.files if modules_in(file.relative_to(revision.repository)) & code.missing]


def _rewired(revision: Revision, kind: str) -> Iterator[Path]:
    """The packaging files in which this kind has come to name another class."""
    for now in (file for file in revision.files if file.name in _PACKAGING and file.is_file()):
        if then := revision.counterpart(now):
            before, after = (set(_ENTRY_POINT.findall(file.read_text(errors="replace"))) for file in (then, now))
            if any(name.rpartition(".")[2] == kind for name, _ in before ^ after):
                yield now
