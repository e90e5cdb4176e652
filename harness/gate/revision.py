"""A git revision as a folder of files. Nothing is written to the working tree or to .git."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.core.code import is_installed
from harness.core.errors import InputError
from harness.core.files import BUNDLED, file_digest, home

# An untracked file with one of these suffixes may be a new prompt or card, which must not reach the baseline.
WORDING = {".md", ".yaml", ".yml", ".jinja", ".j2"}
_DEEPEN = "git fetch --unshallow (in GitHub Actions, `fetch-depth: 0`; in GitLab, `GIT_DEPTH: 0`)"


class GitError(InputError):
    pass


def git(folder: Path, *arguments: str, **variables: Path) -> str:
    # A git hook sets these for its own repository, and they would override `folder`.
    inherited = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    env: dict[str, str | Path] = {**inherited, "GIT_OPTIONAL_LOCKS": "0", **variables}
    quietly = ["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"]
    try:
        done = subprocess.run(["git", "-C", folder, *quietly, *arguments], capture_output=True, env=env)
    except FileNotFoundError:
        raise InputError("git is not installed. Install it, or give --against a run folder.") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def listed(output: str) -> list[str]:
    return [name for name in output.split("\0") if name]


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def repository_of(folder: Path) -> Path | None:
    return next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)


def find_commit(repository: Path, ref: str) -> str:
    with suppress(GitError):
        return git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    remedy = "Check the spelling, or run git fetch. A remote's branch is written origin/NAME."
    if git(repository, "rev-parse", "--is-shallow-repository") == "true":
        remedy = f"This is a shallow clone, so it may only be missing here: run {_DEEPEN}."
    elif not git(repository, "rev-list", "--all", "--max-count=1"):
        remedy = "It has no commit yet. Commit the card and its prompt, and then make your change."
    raise InputError(f"--against: '{ref}' is neither a run folder nor a revision of {repository}. {remedy}")


@dataclass(frozen=True)
class Revision:
    name: str
    commit: str
    repository: Path
    root: Path
    """Where its files are."""
    held: frozenset[Path]
    """The files that it tracks, beneath `root`."""
    installed: Path
    """The bundled folder of the working tree."""

    def counterpart(self, path: Path) -> Path | None:
        """The revision's version of a file in the working tree, if it holds one."""
        if not path.is_relative_to(self.repository):
            return None
        then = self.as_it_was(path)
        return then if then in self.held or then.resolve() in self.held else None

    def in_working_tree(self, path: Path) -> Path:
        return self.repository / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    @cached_property
    def files(self) -> list[Path]:
        """Those of the revision and of the working tree that git does not ignore, as paths in the latter."""
        now = listed(git(self.repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
        return sorted({*(self.repository / name for name in now), *map(self.in_working_tree, self.held)})

    def as_it_was(self, path: Path) -> Path:
        """Where a path of the working tree is among the revision's files."""
        return self.root / path.relative_to(self.repository)

    @cached_property
    def differing(self) -> set[Path]:
        """The files that code which runs on the two sides would not find the same."""
        tracked = (path for path in self.files if path not in self.untracked)
        never_added = (path for path in self.files if path in self.untracked and not self.is_library(path))
        return {*never_added, *(path for path in tracked if _contents(self.as_it_was(path)) != _contents(path))}

    @cached_property
    def untracked(self) -> set[Path]:
        """The files of the working tree that neither git nor the revision holds, the ignored ones included."""
        names = listed(git(self.repository, "ls-files", "-z", "--others"))
        return {self.repository / name for name in names} - set(map(self.in_working_tree, self.held))

    @cached_property
    def _shared_folders(self) -> tuple[str, ...]:
        marks = (path for path in self.untracked if path.name == "pyvenv.cfg" or path.match("conda-meta/history"))
        folders = [path.parents[path.name == "history"] for path in marks]
        if self.repository in (cache := home().resolve()).parents:
            folders.append(cache)
        return tuple(f"{folder}{os.sep}" for folder in folders)

    def is_library(self, path: Path) -> bool:
        """Whether it belongs to installed packages, their environment or the cache, which both sides share."""
        return is_installed(path) or str(path).startswith(self._shared_folders)

    def working_folder(self) -> Path:
        """Its version of this process's. One outside the repository is the same for both."""
        here = Path.cwd().resolve()
        if here.is_relative_to(self.repository):
            (here := self.as_it_was(here)).mkdir(parents=True, exist_ok=True)
        return here

    def follow_links(self) -> None:
        """Make each untracked link to tracked files, as `npm link` makes, lead to the revision's version of them."""
        for link in filter(Path.is_symlink, self.untracked):
            target, mirror = link.resolve(), self.as_it_was(link)
            then = self.as_it_was(target) if target.is_relative_to(self.repository) else None
            if then and then.resolve() == then and any(file.is_relative_to(then) for file in self.held):
                for folder in (folder for folder in reversed(mirror.parents) if folder.is_symlink()):
                    real = folder.resolve()
                    folder.unlink()
                    folder.mkdir()
                    for child in real.iterdir():
                        (folder / child.name).symlink_to(child)
                if mirror.is_symlink():
                    mirror.unlink()
                    mirror.symlink_to(then)

    def edited(self, path: Path) -> bool:
        """Whether one of its `files` was added, removed or changed."""
        return _contents(self.counterpart(path)) != _contents(path)

    @property
    def bundled(self) -> Path:
        """The folder of its bundled cards and prompts. In a clone of this project, they are what is being edited."""
        own = self.counterpart(self.installed / "prompts" / "classify.md")
        return own.parent.parent if own else self.installed

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Errors name the revision's files as git does."""
        try:
            yield
        except InputError as error:
            renamed = (
                replace(p, message=self._named(p.message), file=p.file and self._named(str(p.file)))
                for p in error.problems
            )
            raise InputError(*renamed) from None

    def _named(self, text: str) -> str:
        return text.replace(f"{self.root}{os.sep}", f"{self.name}:").replace(str(self.root), self.name)


def _contents(file: Path | None) -> str | Path | None:
    if file and file.is_file():
        return file_digest(file)
    return file.readlink() if file and file.is_symlink() else None


@contextmanager
def checked_out(
    repository: Path, ref: str, allowed: Sequence[Path] = (), bundled: Path = BUNDLED
) -> Iterator[Revision]:
    """The revision in a private folder, with links to what git does not track, such as ignored data."""
    commit = find_commit(repository, ref)
    with tempfile.TemporaryDirectory(prefix="harness-check-") as name:
        # The repository's whole path is repeated, so that ../data leads to a link to the same place as before.
        top = Path(name).resolve()
        root = top / "tree" / repository.relative_to(repository.anchor)
        held = _export(repository, commit, root, top / "index")
        (root / ".git").mkdir()  # A card may read beneath the folder that has one.
        for untracked in listed(git(repository, "ls-files", "-z", "--others", "--directory")):
            _link(repository / untracked, root / untracked, repository)
        for folder in allowed:
            _link(folder, top / "tree" / folder.relative_to(folder.anchor), repository, outside=True)
        yield Revision(ref if ref != commit else commit[:12], commit, repository, root, frozenset(held), bundled)


def _export(repository: Path, commit: str, root: Path, index: Path) -> list[Path]:
    """Unlike `git archive`, this leaves out no file, and converts line ends and LFS pointers as a checkout does."""
    root.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    git(repository, "read-tree", "--no-sparse-checkout", commit, GIT_INDEX_FILE=index)
    # With --prefix in place of a work tree of its own, the change's .gitattributes would convert the files.
    git(repository, "checkout-index", "--all", GIT_INDEX_FILE=index, GIT_WORK_TREE=root)
    held = []
    for entry in listed(git(repository, "ls-tree", "-r", "-z", commit)):
        about, _, name = entry.partition("\t")
        _, kind, sha = about.split()
        if kind == "blob":
            held.append(root / name)
        elif (repository / name / ".git").exists():
            held += _export(repository / name, find_commit(repository / name, sha), root / name, index)
    return held


def _link(real: Path, mirror: Path, repository: Path, outside: bool = False) -> None:
    """Fill in what the mirror lacks. With `outside`, nothing in the repository."""
    if (outside and real.is_relative_to(repository)) or (not outside and real.suffix in WORDING):
        return
    if real.name == "__pycache__":
        return  # Python would take today's bytecode for that of a source of the same size and second.
    if any(parent.is_symlink() or parent.is_file() for parent in mirror.parents):
        return  # Going through a link would write to the user's own folders.
    if not os.path.lexists(mirror):
        mirror.parent.mkdir(parents=True, exist_ok=True)
        mirror.symlink_to(real)
    elif real.is_dir() and mirror.is_dir() and not mirror.is_symlink():
        for child in real.iterdir():
            _link(child, mirror / child.name, repository, outside)
