"""Selects Go's own rule files, each over the model of its target."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from dslc.diagnostics import Diagnostic
from dslc.errors import CompileError, DslcError
from dslc.go.analysis import analyze_file, analyze_layers
from dslc.model.targets import TargetModel
from dslc.project.analysis import Analysis, Selection, in_order
from dslc.project.config import Table
from dslc.project.project import Project


def _folder() -> Path:
    return Project.bundled().rules / "go"


def _model_for(name: str) -> TargetModel:
    """The model for Go's file with this stem."""
    models = Table.read(_folder() / "go.toml", "go.toml")
    if name not in models.data:
        raise DslcError(
            f"`--go` has no model for `{name}`; name the file, or give `--target`, "
            f"as one of {', '.join(models.data)}"
        )
    table = models.table(name)
    return _laid_over(table.string("target", ""), tuple(table.strings("ops")))


@cache
def _laid_over(name: str, files: tuple[str, ...]) -> TargetModel:
    lineage = Project.bundled().targets[name].lineage()
    layers = [[path for target in lineage for path in target.ops]]
    layers += [[_folder() / file] for file in files]
    found: list[Diagnostic] = []
    model = analyze_layers(name, list(map(Analysis().parsed, layers)), found)
    if found:
        raise CompileError(in_order(found))
    return model


def select_go(files: Sequence[Path], target: str | None = None) -> Selection:
    """Each file is a pass. Its name gives its target, unless `target` does."""
    if not files:
        raise DslcError("`--go` needs a FILE, such as Go's generic.rules")
    analysis, paths = Analysis(), list(dict.fromkeys(files))
    found: list[Diagnostic] = []
    passes = []
    for path, source in zip(paths, analysis.parsed(paths), strict=True):
        model = _model_for(target or path.stem)
        passes.append((model, analyze_file(path.stem, model.scope, source, found)))
    return Selection([], passes, in_order([*analysis.diagnostics, *found]))
