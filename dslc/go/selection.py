"""Selects Go's own rule files, each over the model of its target."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import Diagnostic
from dslc.errors import DslcError
from dslc.project.analysis import Analysis, Selection, in_order
from dslc.project.inputs import Past
from dslc.project.revision import copied


def select_go(
    files: Sequence[Path],
    target: str | None = None,
    goroot: Path | None = None,
    copy_of: Callable[[Path], Path] = lambda path: path,
) -> Selection:
    """Each .rules file is a pass. Its name gives its target, unless `target` does.

    `copy_of` says where to read a file or a folder, if not in its place.
    """
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_go")):
        raise DslcError(
            "`--go` needs tree-sitter; install it with `pip install tree-sitter tree-sitter-go`"
        )
    from dslc.go.analysis import admit, analyze_file
    from dslc.go.model import Model, check_stem, model_for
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
    passes = []
    for path, source in zip(
        paths, analysis.parsed([*map(copy_of, paths)]), strict=True
    ):
        own = model(target or path.stem, find_package(path, goroot))
        judged = replace(own.target, admit=partial(admit, own))
        passes.append((judged, analyze_file(path.stem, own, source, found)))
    return Selection([], passes, in_order([*analysis.diagnostics, *found]))


class GoInputs(NamedTuple):
    """Go's files, as they are or as they were."""

    files: Sequence[Path]
    target: str | None
    goroot: Path | None

    def present(self) -> Selection:
        return select_go(*self)

    @contextmanager
    def at(self, revision: str) -> Iterator[Past]:
        from dslc.go.tree.package import find_package

        packages = dict.fromkeys(find_package(path, self.goroot) for path in self.files)
        with copied(
            [*self.files, *packages], revision, {".go", ".rules", ".ops"}
        ) as copy_of:
            files = [path for path in self.files if copy_of(path).exists()]
            selection = Selection([], [], [])
            with suppress(DslcError):  # what could not be read then had no findings
                selection = select_go(files, self.target, self.goroot, copy_of)
            yield Past(selection)
