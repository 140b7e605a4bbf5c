"""What a command was asked to look at, as it is or as it was at a git revision."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import Diagnostic
from dslc.errors import DslcError
from dslc.project.analysis import Selection, select
from dslc.project.project import Project
from dslc.project.revision import copied


def _apart_from_its_line(found: Diagnostic) -> Hashable:
    return found.code, found.message, found.location.text.strip()


class Past(NamedTuple):
    selection: Selection
    copy_of: Callable[[Path], Path] = Path  # maps a folder to what it was
    unchecked: Sequence[Diagnostic] = ()  # changes since then that no proof covers

    @contextmanager
    def externs(self) -> Iterator[None]:
        """Let Python find the externs as they were."""
        present = sys.path
        # A folder that git does not track, such as a virtual environment's, has no copy.
        copies = {entry: self.copy_of(Path(entry)) for entry in present}
        sys.path = [str(old) if old.exists() else now for now, old in copies.items()]
        try:
            yield
        finally:
            sys.path = present

    def lacks(self, diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
        """Those of `diagnostics` that are new, and the unchecked changes."""
        known, new = Counter(map(_apart_from_its_line, self.selection.diagnostics)), []
        for found in diagnostics:
            known[key := _apart_from_its_line(found)] -= 1
            new += [found] * (known[key] < 0)
        return [*new, *self.unchecked]


class ProjectInputs(NamedTuple):
    """Files of a project, or all of it; or with a target, files on their own."""

    files: Sequence[Path]
    target: str | None

    def _project(self) -> Project | None:
        own = self.files and not self.target
        return Project.search(self.files[0].resolve().parent if own else Path())

    def present(self) -> Selection:
        selection = select(*self)
        if project := self._project():
            sys.path.append(str(project.root))  # for its externs
        return selection

    @contextmanager
    def at(self, revision: str) -> Iterator[Past]:
        project = self._project()
        paths = [*self.files, *([project.root, *project.files()] if project else ())]
        suffixes = {
            ".py",
            ".toml",
            ".rules",
            ".ops",
            *(path.suffix for path in self.files),
        }
        # The whole repository, since the project may have listed other folders then.
        with copied(paths or [Path()], revision, suffixes, whole=True) as copy_of:
            files = [copy for copy in map(copy_of, self.files) if copy.exists()]
            selection, here = Selection([], [], []), copy_of(Path())
            here.mkdir(parents=True, exist_ok=True)
            # What could not be read then had no findings.
            with chdir(here), suppress(DslcError):
                if not self.target and files:
                    then = Project.find(files[0].parent)
                    files = [
                        path for part in then.parts_with(files) for path in part.paths
                    ]
                if files or not self.files:
                    selection = select(files, self.target)
            yield Past(selection, copy_of)
