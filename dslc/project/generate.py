"""Generates the text of a project's modules, and reuses what is cached."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.emit import modules
from dslc.emit.layout import lay_out
from dslc.emit.names import module_name
from dslc.errors import CompileError
from dslc.project.analysis import Analysis, in_order
from dslc.project.cache import Cache, digest
from dslc.project.output import HEADER
from dslc.project.project import Project, TargetConfig

_LAYOUTS = "layouts"


class _Unit(NamedTuple):
    """Modules that are made together, and all that they depend on."""

    key: str
    sources: list[Source]
    analyze: Callable[[], object]
    render: Callable[[], dict[str, str]]  # by path within the output folder


def generate(project: Project) -> tuple[dict[Path, str], list[Diagnostic]]:
    """Return the text of every generated file, and the warnings. Errors are raised."""
    analysis = Analysis()
    units = [
        u
        for config in project.targets.values()
        for u in _units(project, config, analysis)
    ]
    made = Cache().load("generated", project.root)
    stale = [unit for unit in units if unit.key not in made]
    for unit in stale:
        unit.analyze()
    earlier = (
        found for unit in units if unit.key in made for found in made[unit.key][1]
    )
    diagnostics = in_order([*analysis.diagnostics, *earlier])
    if errors_in(diagnostics):
        raise CompileError(diagnostics)
    layouts = made.get(_LAYOUTS, {})
    for unit in stale:
        texts = {name: lay_out(text, layouts) for name, text in unit.render().items()}
        names = {source.name for source in unit.sources}
        made[unit.key] = texts, [d for d in diagnostics if d.location.file in names]
    if stale:
        current = {unit.key: made[unit.key] for unit in units}
        Cache().save("generated", project.root, {_LAYOUTS: layouts} | current)
    files = {project.output / "__init__.py": f"{HEADER}\n"}
    for unit in units:
        files |= {
            project.output / name: text for name, text in made[unit.key][0].items()
        }
    return files, diagnostics


def _units(
    project: Project, config: TargetConfig, analysis: Analysis
) -> Iterator[_Unit]:
    own = project.targets.values()
    packages = {
        each.name: f"..{each.name}" if each in own else f"dslc.generated.{each.name}"
        for each in config.lineage()
    }

    def tables() -> dict[str, str]:
        target, folder = analysis.ops(config), config.name
        return {
            f"{folder}/__init__.py": modules.package_module(
                target, list(config.passes), packages, config.host
            ),
            f"{folder}/ops.py": modules.ops_module(target, packages, config.host),
            f"{folder}/meanings.py": modules.meanings_module(target, packages),
        }

    def one_pass(name: str) -> dict[str, str]:
        text = modules.pass_module(
            analysis.ops(config), analysis.one_pass(config, name), packages, config.host
        )
        return {f"{config.name}/{module_name(name)}.py": text}

    declarations = [analysis.sources(each.ops) for each in config.lineage()]
    ops_key = digest(packages, config.host, declarations)
    key = digest(ops_key, list(config.passes), config.pipeline)
    yield _Unit(key, declarations[-1], partial(analysis.ops, config), tables)
    for name, paths in config.passes.items():
        sources = analysis.sources(paths)
        analyze = partial(analysis.one_pass, config, name)
        yield _Unit(
            digest(ops_key, name, sources), sources, analyze, partial(one_pass, name)
        )
