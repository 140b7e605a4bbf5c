"""A project's generated code, as text."""

from __future__ import annotations

from pathlib import Path

from dslc.build.analysis import Analysis
from dslc.build.output import HEADER
from dslc.build.project import Project, TargetConfig
from dslc.diagnostics import Diagnostic
from dslc.emit import modules
from dslc.emit.layout import lay_out
from dslc.emit.names import module_name


def generate(project: Project) -> tuple[dict[Path, str], list[Diagnostic]]:
    """Return the text of every generated file, and the warnings. Errors are raised."""
    analysis = Analysis()
    for config in project.targets.values():
        analysis.ops(config)
        for name in config.passes:
            analysis.one_pass(config, name)
    analysis.raise_errors()
    files = {project.output / "__init__.py": f"{HEADER}\n"}
    known: dict[str, str] = {}
    for config in project.targets.values():
        target, packages = analysis.ops(config), _packages(project, config)
        texts = {
            "__init__": modules.package_module(target, list(config.passes), packages),
            "ops": modules.ops_module(target, packages),
            "meanings": modules.meanings_module(target, packages),
        }
        for name in config.passes:
            rules = analysis.one_pass(config, name)
            texts[module_name(name)] = modules.pass_module(target, rules, packages)
        for name, text in texts.items():
            files[project.output / config.name / f"{name}.py"] = lay_out(text, known)
    return files, analysis.diagnostics


def _packages(project: Project, config: TargetConfig) -> dict[str, str]:
    own = project.targets.values()
    return {
        each.name: f"..{each.name}" if each in own else f"dslc.generated.{each.name}"
        for each in config.lineage()
    }
