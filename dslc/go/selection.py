"""Selects Go's own rule files, each over the model of its target."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from dslc.diagnostics import Diagnostic
from dslc.errors import DslcError
from dslc.project.analysis import Analysis, Selection, in_order
from dslc.project.inputs import Past
from dslc.project.revision import copied

if TYPE_CHECKING:
    from dslc.go.model import Model


def select_go(
    files: Sequence[Path], target: str | None = None, goroot: Path | None = None
) -> Selection:
    """Each .rules file is a pass. Its name gives its target, unless `target` does."""
    return _read(files, target, goroot)[0]


def _read(
    files: Sequence[Path],
    target: str | None,
    goroot: Path | None,
    copy_of: Callable[[Path], Path] = lambda path: path,
) -> tuple[Selection, dict[Path, Model]]:
    """Return each file's model too. `copy_of` says where to read a file or a folder."""
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_go")):
        raise DslcError(
            "`--go` needs tree-sitter; install it with `pip install tree-sitter tree-sitter-go`"
        )
    from dslc.go.analysis import admit, analyze_file
    from dslc.go.model import check_stem, model_for
    from dslc.go.tree.package import Package, find_package

    paths = list(dict.fromkeys(path for path in files if path.suffix != ".ops"))
    if not paths:
        raise DslcError("`--go` needs a FILE, such as Go's generic.rules")
    for path in paths:
        check_stem(target or path.stem)
    analysis = Analysis()
    extra = analysis.sources(copy_of(path) for path in files if path.suffix == ".ops")
    package_in = cache(lambda folder: Package(copy_of(folder), folder))

    @cache
    def model(stem: str, folder: Path) -> Model:
        return model_for(stem, package_in(folder), extra)

    found: list[Diagnostic] = []
    passes, models = [], {}
    for path, source in zip(
        paths, analysis.parsed([*map(copy_of, paths)]), strict=True
    ):
        own = models[path] = model(target or path.stem, find_package(path, goroot))
        judged = replace(own.target, admit=partial(admit, own))
        passes.append((judged, analyze_file(path.stem, own, source, found)))
    return Selection([], passes, in_order([*analysis.diagnostics, *found])), models


@dataclass
class GoInputs:
    """Go's files, as they are or as they were."""

    files: Sequence[Path]
    target: str | None
    goroot: Path | None

    @cached_property
    def _present(self) -> tuple[Selection, dict[Path, Model]]:
        return _read(self.files, self.target, self.goroot)

    def present(self) -> Selection:
        return self._present[0]

    @contextmanager
    def at(self, revision: str) -> Iterator[Past]:
        from dslc.go.tree.package import find_package
        from dslc.go.unchecked import unchecked

        packages = dict.fromkeys(find_package(path, self.goroot) for path in self.files)
        with copied(
            [*self.files, *packages], revision, {".go", ".rules", ".ops"}
        ) as copy_of:
            files = [path for path in self.files if copy_of(path).exists()]
            selection = Selection([], [], [])
            then: dict[Path, Model] = {}
            with suppress(DslcError):  # what could not be read then had no findings
                selection, then = _read(files, self.target, self.goroot, copy_of)
            present, now = self._present
            passes = [rules for _, rules in present.passes]
            found = (
                d for path in then for d in unchecked(now[path], then[path], passes)
            )
            yield Past(selection, unchecked=in_order([*dict.fromkeys(found)]))
