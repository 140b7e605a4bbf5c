"""Checks out a project's sources as they were at a git revision."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dslc.errors import CompileError, DslcError
from dslc.project.project import Project, display_name

# A hook has these set for the folder that it starts in, and they are wrong in any other.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
_SYMLINK, _SUBMODULE = "120000", "160000"  # git's modes


class Revision(NamedTuple):
    project: Project | None  # None if there was none yet
    copy: Path  # where its files are for now
    repository: Path
    outside: list[Path]  # sources beyond the repository, which have no past


class _Repository(NamedTuple):
    top: Path
    env: Mapping[str, str]  # what git needs to find it

    @classmethod
    def around(cls, folder: Path) -> _Repository:
        env = {}
        if "GIT_WORK_TREE" in os.environ and not _has_repository(folder):
            located = _LOCATING & os.environ.keys()
            env = {name: str(Path(os.environ[name]).absolute()) for name in located}
        top = cls(folder, env).git("rev-parse", "--show-toplevel").removesuffix("\n")
        return cls(Path(top).resolve(), env)

    def git(self, *args: str, stdin: str = "", **env: str) -> str:
        inherited = {k: v for k, v in os.environ.items() if k not in _LOCATING}
        try:
            done = subprocess.run(
                ["git", *args],
                cwd=self.top,
                env={**inherited, **self.env, **env},
                input=os.fsencode(stdin),
                capture_output=True,
            )
        except FileNotFoundError:
            raise DslcError("this needs git, which is not on PATH") from None
        if done.returncode:
            cause = os.fsdecode(done.stderr).strip().removeprefix("fatal: ")
            raise DslcError(f"git: {cause}")
        return os.fsdecode(done.stdout)

    def tree(self, revision: str) -> str | None:
        verify = "--verify", "--end-of-options", f"{revision}^{{tree}}"
        try:
            return self.git("rev-parse", *verify).strip()
        except DslcError:
            return None


def _has_repository(folder: Path) -> bool:
    return any((each / ".git").exists() for each in (folder, *folder.parents))


class _Mirror:
    """Old files below a folder, each at its whole path, so that `..` leads where it did."""

    def __init__(self, folder: Path, top: Path, suffixes: Collection[str]) -> None:
        self._files, self._index = folder / "files", str(folder / "index")
        self._top, self._suffixes = top, suffixes
        self.links: list[Path] = []
        self.missing: list[Path] = []  # submodules whose old commit is not at hand

    def place(self, path: Path) -> Path:
        return self._files / path.relative_to(path.anchor)

    def check_out(self, repository: _Repository, tree: str, *only: str) -> None:
        wanted, submodules = [], {}
        listed = repository.git(
            "--literal-pathspecs", "ls-tree", "-rz", tree, "--", *only
        )
        for entry in listed.split("\0")[:-1]:
            mode, _, commit, name = entry.replace("\t", " ", 1).split(" ", 3)
            if mode == _SUBMODULE:
                submodules[repository.top / name] = commit
            elif mode == _SYMLINK or Path(name).suffix in self._suffixes:
                wanted.append(f"{name}\0")
                self.links += [repository.top / name] * (mode == _SYMLINK)
        repository.git("read-tree", tree, GIT_INDEX_FILE=self._index)
        prefix = f"--prefix={self.place(repository.top)}/"
        checkout = "checkout-index", prefix, "-z", "--stdin"
        repository.git(*checkout, stdin="".join(wanted), GIT_INDEX_FILE=self._index)
        Path(self._index).unlink()
        for folder, commit in submodules.items():
            submodule = _Repository(folder, {})
            if (folder / ".git").exists() and (found := submodule.tree(commit)):
                self.check_out(submodule, found)
            else:
                self.missing.append(folder)

    def redirect_links(self) -> None:
        for link in self.links:
            if (place := self.place(link)).is_symlink():
                target = self.counterpart(link.parent / place.readlink())
                place.unlink()
                place.symlink_to(target)

    def reach(self, path: Path) -> None:
        """Link a file that the project finds by a way which git does not record."""
        place = self.place(Path(os.path.normpath(path)))
        target = self.counterpart(path.resolve())
        is_ours = place.resolve().is_relative_to(self._files)
        if is_ours and place.resolve() != target and not os.path.lexists(place):
            place.parent.resolve().mkdir(parents=True, exist_ok=True)
            place.symlink_to(target)

    def counterpart(self, path: Path) -> Path:
        """Map a path in the repository to its old version, and any other to itself."""
        for each in Path(os.path.normpath(path)), path.resolve():
            if each.is_relative_to(self._top):
                return self.place(each)
        return path


@contextmanager
def _mirrored(
    here: Path, revision: str, suffixes: Collection[str], only: Sequence[Path] = ()
) -> Iterator[tuple[_Mirror, Path]]:
    """Yield a copy of the repository around `here`, or of `only` these paths, and its top."""
    repository = _Repository.around(here)
    if not (tree := repository.tree(revision)):
        hint = "name a commit, a branch or a tag"
        if revision == "HEAD":
            hint = "commit first"
        elif repository.git("rev-parse", "--is-shallow-repository").strip() == "true":
            hint = "this clone is shallow: fetch that revision, or run `git fetch --unshallow`"
        raise DslcError(f"git knows no revision `{revision}`; {hint}")
    top = repository.top
    within = [str(path.relative_to(top)) for path in only if path.is_relative_to(top)]
    with TemporaryDirectory(prefix="dslc-") as folder:
        mirror = _Mirror(Path(folder).resolve(), top, suffixes)
        mirror.check_out(repository, tree, *within)
        mirror.redirect_links()
        yield mirror, top


@contextmanager
def copied(
    paths: Sequence[Path], revision: str, suffixes: Collection[str], whole: bool = False
) -> Iterator[Callable[[Path], Path]]:
    """Copy files and folders, or their `whole` repository, aside as they were, and yield a map to the copies.

    The repository is that of the first. A path outside it has no past, and maps to itself.
    """
    paths = [path.resolve() for path in paths]
    here = paths[0] if paths[0].is_dir() else paths[0].parent
    with _mirrored(here, revision, suffixes, () if whole else paths) as (mirror, _):
        for path in paths:
            mirror.reach(path)
        yield lambda path: mirror.counterpart(path.resolve())


@contextmanager
def checked_out(project: Project, revision: str) -> Iterator[Revision]:
    """Copy a revision's sources aside, leaving the index and work tree untouched."""
    here = project.root.resolve()
    files = [here / os.path.relpath(path, project.root) for path in project.files()]
    suffixes = {".rules", ".ops", *(path.suffix for path in files)}
    with _mirrored(here, revision, suffixes) as (mirror, top):
        for path in files:
            mirror.reach(path)
        root = mirror.place(here)
        try:
            found = (
                Project.search(root) if (root / "pyproject.toml").is_file() else None
            )
        except CompileError as error:
            causes = [error.diagnostics[0].message]
            causes += (
                f"the submodule {display_name(each)} lacks its commit of then"
                for each in mirror.missing
            )
            raise DslcError(
                f"the project does not load at {revision}: {'; '.join(causes)}"
            ) from None
        outside = [path for path in files if not path.resolve().is_relative_to(top)]
        past = found if found and found.root == root else None
        yield Revision(past, mirror.place(top), top, outside)
