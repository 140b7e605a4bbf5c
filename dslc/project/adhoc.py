"""Compiles one rules file in memory, for `dslc.compile_rules`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from dslc.diagnostics import Source, errors_in
from dslc.errors import CompileError
from dslc.model.targets import TargetModel
from dslc.project.analysis import Analysis, analyze_source, bundled
from dslc.project.live import MODEL, LiveTarget, load_config
from dslc.project.project import Project, find_target
from dslc.ssa.definition import Definition
from dslc.ssa.target import Pass, Target, bundled_definition
from dslc.syntax.files import read_source


def compile_rules(
    path: str | os.PathLike[str] | None = None,
    target: str | Target = "generic",
    *,
    text: str | None = None,
    **options: Any,
) -> Pass:
    """Compile a rules file, or `text`, over a target's ops.

    Calling the result rewrites a function to a fixpoint. Mistakes raise `CompileError`.
    """
    if text is not None:
        source = Source.of(os.fspath(path or "rules"), text)
    elif path is not None:
        source = read_source(Path(path))
    else:
        raise TypeError("compile_rules needs a path or a text")
    if isinstance(target, str):
        target = _named(target).load(**options)
    elif options:
        target = target.definition.load(**{**target.options, **options})
    model = _model_of(target)
    rules, diagnostics = analyze_source(source, model)
    if errors_in(diagnostics):
        raise CompileError(diagnostics)
    return target.bind(LiveTarget(model, target.definition).compile(rules))


def _named(name: str) -> Definition:
    """Find a target. A project's is compiled, unless its package is imported."""
    if definition := bundled_definition(name):
        return definition
    config = find_target(name)
    package = Project.find(config.root).output / name / "__init__.py"
    for path, module in list(sys.modules.items()):
        if (
            path.endswith(f".{name}")
            and Path(module.__file__ or "").absolute() == package
        ):
            imported: Definition = module.DEFINITION
            return imported
    return load_config(config)


def _model_of(target: Target) -> TargetModel:
    """Return the declarations behind a loaded target, without its passes."""
    table = target.definition.modules("ops")
    if MODEL in table:
        model: TargetModel = table[MODEL]
        return model
    if table["__name__"].startswith("dslc."):
        return bundled(target.name, passes=False)
    analysis = Analysis()
    model = analysis.ops(find_target(target.name, Path(table["__file__"]).parent))
    analysis.raise_errors()
    return model
