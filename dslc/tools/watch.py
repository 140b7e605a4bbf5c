"""Notices when a project's sources are saved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import watchfiles

from dslc.errors import CompileError, DslcError
from dslc.project.project import Project

_SUFFIXES = frozenset({".rules", ".ops", ".toml"})
_TICK_MS = 200


class _Watched(NamedTuple):
    # Folders, since many editors save by putting a new file in the old one's place.
    folders: frozenset[Path]
    suffixes: frozenset[str] = _SUFFIXES
    recursive: bool = False

    def cares(self, _: object, path: str) -> bool:
        if self.recursive and Path(path).is_dir():
            return True  # a new folder's first files come before its own watch
        return Path(path).suffix in self.suffixes and Path(path).name[0] != "."


def saves() -> Iterator[None]:
    """Yield at the start and after each change, also one made while the caller works."""
    watched = _watched(None)
    while True:
        ticks = watchfiles.watch(
            *filter(Path.is_dir, watched.folders),
            watch_filter=watched.cares,
            recursive=watched.recursive,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,  # the first tick shows that the watch is in place
            ignore_permission_denied=True,
        )
        with closing(ticks), suppress(FileNotFoundError):
            for tick, changes in enumerate(ticks):
                if changes or not tick:
                    before, watched = watched, _watched(watched)
                    if watched != before:
                        break
                    yield


def _watched(before: _Watched | None) -> _Watched:
    try:
        files = [path.resolve() for path in Project.find().files()]
    except CompileError as error:
        # The fix may be a new file anywhere below the config that names it.
        config = Path(error.diagnostics[0].location.file).resolve()
        return _Watched(frozenset({config.parent}), recursive=True)
    except DslcError:
        if before is None:
            raise
        return before
    folders = frozenset(path.parent for path in files)
    return _Watched(folders, _SUFFIXES.union(path.suffix for path in files))
