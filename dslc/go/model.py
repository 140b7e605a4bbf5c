"""What one of Go's rule files is checked against: declared meanings, and a Go tree."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from dslc.check.declarations.declare import declare_layers
from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source
from dslc.errors import CompileError, DslcError
from dslc.go.dialect import GO
from dslc.go.library import Library
from dslc.go.ops import Ops
from dslc.go.tree.machines import configuration
from dslc.go.tree.package import Package
from dslc.go.tree.tables import read_table
from dslc.model.targets import TargetModel
from dslc.project.analysis import Analysis, in_order
from dslc.project.config import Table
from dslc.project.project import Project
from dslc.syntax.items import split_items


class Model(NamedTuple):
    target: TargetModel
    library: Library
    ops: Ops
    conventions: dict[str, Any]
    is_lowered: bool  # whether the file is applied after lowering


def _folder() -> Path:
    return Project.bundled().rules / "go"


def _settings(name: str) -> dict[str, Any]:
    return Table.read(_folder() / name, name).data


def check_stem(stem: str) -> None:
    if stem not in (known := _settings("go.toml")):
        raise DslcError(
            f"`--go` has no model for `{stem}`; name the file, or give `--target`, "
            f"as one of {', '.join(known)}"
        )


def model_for(stem: str, package: Package, extra: Sequence[Source] = ()) -> Model:
    """The model for Go's file with this stem. `extra` is laid over the bundled declarations."""
    row, analysis = _settings("go.toml")[stem], Analysis()
    # A file of a machine's is named after it. The others are about generic ops.
    machine = stem.removesuffix("latelower").removesuffix("splitload")
    arch = machine if machine[0].isupper() else "generic"
    lineage = Project.bundled().targets[row["target"]].lineage()
    bundled = analysis.parsed([path for target in lineage for path in target.ops])
    layers = [analysis.parsed([_folder() / file]) for file in row["ops"]]
    layers = [[configuration(package, arch, stem)], *layers, list(extra)]
    scope = _declared(arch, tuple(map(tuple, [bundled, *layers]))).extended()

    # Rules see Go's names. The bundled helpers serve only the meanings of ops.
    own = {source.name for layer in layers for source in layer}
    models = {
        name: helpers
        for name, helpers in scope.helpers.items()
        if helpers[0].origin.source.name in own
    }
    scope.helpers = {}
    library = Library(package, scope, models, _settings("digests.toml"))
    tables = [
        read_table(package.folder, each) for each in dict.fromkeys(["generic", arch])
    ]
    properties = (helper.name for helper in scope.symbols.values() if helper.depth)
    target = TargetModel(arch, None, scope, dict.fromkeys(properties, ()), {}, ())
    conventions = _settings("conventions.toml")
    return Model(target, library, Ops(tables, library), conventions, stem != machine)


@lru_cache(maxsize=16)
def _declared(name: str, layers: Sequence[Sequence[Source]]) -> Scope:
    """One flat scope. Go's rules ask for no property, so it has no facts."""
    scope, found = Scope(name, GO), list[Diagnostic]()
    items = [
        [item for source in layer for item in split_items(source)] for layer in layers
    ]
    wanted = ([i for i in layer if not i.text.startswith("fact")] for layer in items)
    declare_layers(scope, wanted, found)
    if found:
        raise CompileError(in_order(found))
    return scope
