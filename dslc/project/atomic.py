"""Replaces files so that none is ever half written."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dslc.errors import DslcError

if TYPE_CHECKING:
    from dslc.hosts.host import Contents

TEMPORARY = ".dslc-tmp"


@cache
def writing() -> AbstractContextManager[object]:
    """Return the lock that a user's runs of dslc hold while they write."""
    from filelock import FileLock

    # In a container a user may have no name. On Windows each has a folder of their own.
    user = "" if sys.platform == "win32" else os.getuid()
    return FileLock(Path(tempfile.gettempdir(), f"dslc-{user}.lock"))


def replace_files(texts: Mapping[Path, str | Contents]) -> None:
    """Write every text aside, then move them into place: a full disk changes nothing."""
    with writing():
        _replace(texts)


def write_file(path: Path, contents: str | Contents) -> None:
    with path.open("wb") as file:
        if callable(contents):
            contents(file)
        else:
            file.write(contents.encode() if isinstance(contents, str) else contents)


def _replace(texts: Mapping[Path, str | Contents]) -> None:
    staged: dict[Path, Path] = {}
    made: list[Path] = []
    try:
        for path, text in texts.items():
            path = path.resolve()
            for parent in reversed([p for p in path.parents if not p.exists()]):
                parent.mkdir(exist_ok=True)
                made.append(parent)
            staged[path] = path.with_name(f".{path.name}{TEMPORARY}")
            write_file(staged[path], text)
            if path.exists():
                shutil.copymode(path, staged[path])
        for path, temporary in staged.items():
            temporary.replace(path)
            # Python trusts bytecode for a file of the same size and second.
            for stale in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
                stale.unlink(missing_ok=True)
    except OSError as error:
        raise DslcError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                temporary.unlink()
        for parent in reversed(made):
            with suppress(OSError):
                parent.rmdir()  # only if nothing came of it
