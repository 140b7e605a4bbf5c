"""Generates the text of a project's modules, and reuses what is cached."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dslc.cache import Cache, digest
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.emit import modules
from dslc.emit.layout import lay_out
from dslc.emit.names import module_name
from dslc.errors import CompileError
from dslc.project.analysis import Analysis, in_order
from dslc.project.output import HEADER
from dslc.project.project import Project, TargetConfig

_LAYOUTS = "layouts"
_CHARACTERS_PER_PROCESS = 40_000  # of sources: about a quarter of a second


class _Unit(NamedTuple):
    """Modules that are made together, and all that they depend on."""

    key: str
    config: TargetConfig
    sources: list[Source]
    analyze: Callable[[], object]
    render: Callable[[], dict[str, str]]  # by path within the output folder


class _Made(NamedTuple):
    texts: dict[str, str]
    diagnostics: list[Diagnostic]  # all that its process has found so far
    layouts: dict[str, str]  # the new ones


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
    layouts = made.get(_LAYOUTS, {})
    for unit in stale:  # before any fork, so that it is done once
        analysis.ops(unit.config)
    results = _make_all(stale, partial(_make, analysis=analysis, layouts=layouts))
    earlier = (
        found for unit in units if unit.key in made for found in made[unit.key][1]
    )
    later = (found for result in results for found in result.diagnostics)
    diagnostics = in_order([*analysis.diagnostics, *later, *earlier])
    if errors_in(diagnostics):
        raise CompileError(diagnostics)
    for unit, result in zip(stale, results, strict=True):
        names = {source.name for source in unit.sources}
        made[unit.key] = result.texts, [
            d for d in diagnostics if d.location.file in names
        ]
        layouts |= result.layouts
    if stale:
        current = {unit.key: made[unit.key] for unit in units}
        Cache().save("generated", project.root, {_LAYOUTS: layouts} | current)
    files = {project.output / "__init__.py": f"{HEADER}\n"}
    for unit in units:
        files |= {
            project.output / name: text for name, text in made[unit.key][0].items()
        }
    return files, diagnostics


def _make(unit: _Unit, analysis: Analysis, layouts: dict[str, str]) -> _Made:
    unit.analyze()
    found, known = analysis.diagnostics, len(layouts)
    rendered = {} if errors_in(found) else unit.render()
    texts = {name: lay_out(text, layouts) for name, text in rendered.items()}
    return _Made(texts, found, dict(islice(layouts.items(), known, None)))


def _make_all(units: list[_Unit], make: Callable[[_Unit], _Made]) -> list[_Made]:
    """Use several processes if there is enough to do."""
    sizes = [sum(len(source.text) for source in unit.sources) for unit in units]
    count = min(len(units), sum(sizes) // _CHARACTERS_PER_PROCESS)
    done: dict[int, _Made] = {}
    # A fork is unsafe beside other threads, and Windows has none.
    if count > 1 and hasattr(os, "fork") and threading.active_count() == 1:
        from dslc.project.workers import cores, spread

        def attempt(at: int) -> _Made | None:
            with suppress(Exception):  # it is made again below, and raises there
                return make(units[at])
            return None

        order = sorted(range(len(units)), key=sizes.__getitem__)  # the last goes first
        tasks = [partial(attempt, at) for at in range(len(units))]
        if (count := min(count, cores())) > 1:
            with suppress(OSError):  # no more processes are allowed
                results = spread(tasks, order, count, seconds=0)
                done = {at: each for at, each in results if isinstance(each, _Made)}
    return [done.get(at) or make(unit) for at, unit in enumerate(units)]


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
    yield _Unit(key, config, declarations[-1], partial(analysis.ops, config), tables)
    for name, paths in config.passes.items():
        sources = analysis.sources(paths)
        analyze = partial(analysis.one_pass, config, name)
        yield _Unit(
            digest(ops_key, name, sources),
            config,
            sources,
            analyze,
            partial(one_pass, name),
        )
