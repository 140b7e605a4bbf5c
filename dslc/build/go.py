"""Selects Go's own rule files, each over the model of its target."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from dslc.build.analysis import Analysis, Selection, in_order
from dslc.build.config import Table
from dslc.build.project import Project
from dslc.diagnostics import Diagnostic, suggest
from dslc.errors import CompileError, DslcError
from dslc.model.go import analyze_file, analyze_layers
from dslc.model.targets import TargetModel


@cache
def _models() -> tuple[Path, Table]:
    folder = Project.bundled().rules / "go"
    return folder, Table.read(folder / "go.toml", "go.toml")


@cache
def go_target(name: str) -> TargetModel:
    """A bundled target's ops, as Go has them."""
    folder, models = _models()
    if name not in models.data:
        hint = suggest(name, models.data, f"there are {', '.join(models.data)}")
        raise DslcError(f"`--go` has no model of a target named `{name}`; {hint}")
    lineage = Project.bundled().targets[name].lineage()
    layers = [[path for target in lineage for path in target.ops]]
    layers += [[folder / file] for file in models.table(name).strings("ops")]
    found: list[Diagnostic] = []
    model = analyze_layers(name, list(map(Analysis().parsed, layers)), found)
    if found:
        raise CompileError(in_order(found))
    return model


def _target_of(path: Path) -> str:
    _, models = _models()
    stems = {
        s: name for name in models.data for s in models.table(name).strings("files")
    }
    if path.stem not in stems:
        raise DslcError(
            f"`--go` takes the target from the file's name, and has no model for {path.name}; "
            f"it knows {', '.join(stems)}, or say whose ops the file uses, with `--target`"
        )
    return stems[path.stem]


def select_go(files: Sequence[Path], target: str | None = None) -> Selection:
    """Each file is a pass. Its name gives its target, unless `target` does."""
    if not files:
        raise DslcError("`--go` needs a FILE, such as Go's generic.rules")
    analysis, paths = Analysis(), list(dict.fromkeys(files))
    found: list[Diagnostic] = []
    passes = []
    for path, source in zip(paths, analysis.parsed(paths), strict=True):
        model = go_target(target or _target_of(path))
        passes.append((model, analyze_file(path.stem, model.scope, source, found)))
    return Selection([], passes, in_order([*analysis.diagnostics, *found]))
