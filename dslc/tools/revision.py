"""A project's sources as they were at a git revision."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from dslc.errors import CompileError, DslcError
from dslc.project.project import Project


class Revision(NamedTuple):
    project: Project | None  # None if there was none yet
    copy: Path  # where its files are for now
    repository: Path


@contextmanager
def checked_out(project: Project, revision: str) -> Iterator[Revision]:
    """The repository's own index and files are not touched."""
    here = project.root.resolve()
    repository = Path(_git(here, "rev-parse", "--show-toplevel").removesuffix("\n"))
    try:
        verify = ("--verify", "--end-of-options", f"{revision}^{{tree}}")
        tree = _git(repository, "rev-parse", *verify).strip()
    except DslcError:
        hint = (
            "commit first" if revision == "HEAD" else "name a commit, a branch or a tag"
        )
        raise DslcError(f"git knows no revision `{revision}`; {hint}") from None
    suffixes = {".rules", ".ops", *(path.suffix for path in project.files())}
    with TemporaryDirectory(prefix="dslc-") as folder:
        index, copy = Path(folder, "index"), Path(folder, "files").resolve()
        _git(repository, "read-tree", tree, index=index)
        names = _git(repository, "ls-files", "-z", index=index).split("\0")
        wanted = "".join(f"{n}\0" for n in names if n and Path(n).suffix in suffixes)
        checkout = ("checkout-index", f"--prefix={copy}/", "-z", "--stdin")
        _git(repository, *checkout, index=index, stdin=wanted)
        root = copy / here.relative_to(repository.resolve())
        try:
            found = (
                Project.search(root) if (root / "pyproject.toml").is_file() else None
            )
        except CompileError as error:
            cause = error.diagnostics[0].message
            raise DslcError(
                f"the project does not load at {revision}: {cause}"
            ) from None
        yield Revision(
            found if found and found.root == root else None, copy, repository
        )


def _git(folder: Path, *args: str, index: Path | None = None, stdin: str = "") -> str:
    env = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    try:
        done = subprocess.run(
            ["git", *args],
            cwd=folder,
            env=env,
            input=os.fsencode(stdin),
            capture_output=True,
        )
    except FileNotFoundError:
        raise DslcError("this needs git, which is not on PATH") from None
    if done.returncode:
        raise DslcError(
            f"git: {os.fsdecode(done.stderr).strip().removeprefix('fatal: ')}"
        )
    return os.fsdecode(done.stdout)
