"""A project: where its rules and its output are, and which targets it has."""

from __future__ import annotations

import keyword
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import suggest
from dslc.emit.names import module_name
from dslc.errors import DslcError
from dslc.hosts.target import BUNDLED as HOSTS
from dslc.hosts.target import CLEANUPS as HOST_CLEANUPS
from dslc.project.config import Table
from dslc.ssa.target import CLEANUPS

TARGETS_FILE = "targets.toml"
_TARGET_NAME = re.compile(r"[A-Za-z]\w{0,63}", re.ASCII)
_PASS_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
_CLASS_PATH = re.compile(r"\w+(\.\w+)*:\w+")
_MAX_LINEAGE, _MAX_PIPELINE = 32, 1000
# A generated package has these names, so no pass's module may.
_RESERVED_MODULES = (
    "ops", "meanings", "load", "define", "base", "definition", "package_modules",
)  # fmt: skip


@dataclass(frozen=True, slots=True, eq=False)
class TargetConfig:
    name: str
    root: Path  # of its project
    base: TargetConfig | None
    ops: tuple[Path, ...]
    passes: dict[str, tuple[Path, ...]]  # its own
    pipeline: tuple[str, ...]  # with those of other targets spelled out
    host: str = ""  # whose IR its passes run on, if not dslc's own

    def lineage(self) -> list[TargetConfig]:
        return [*(self.base.lineage() if self.base else ()), self]

    def parts(self) -> list[Part]:
        passes = (Part(self, name, paths) for name, paths in self.passes.items())
        return [Part(self, None, self.ops), *passes]

    def rules_file(self, file: Path) -> Path | None:
        """Return the rules file, of this target or a base, that is or ends with `file`."""
        paths = [
            p for each in self.lineage() for ps in each.passes.values() for p in ps
        ]
        if file.exists():
            return next((path for path in paths if path.samefile(file)), None)
        ends = (p for p in reversed(paths) if p.parts[-len(file.parts) :] == file.parts)
        return next(ends, None)


class Part(NamedTuple):
    """Files that are checked together: a target's declarations, or one of its passes."""

    config: TargetConfig
    pass_name: str | None
    paths: tuple[Path, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Project:
    root: Path
    rules: Path
    output: Path
    targets: dict[str, TargetConfig] = field(default_factory=dict)  # bases first

    @staticmethod
    def search(start: Path) -> Project | None:
        """Read the nearest pyproject.toml, upwards, that has `[tool.dslc]`."""
        start = start.absolute()
        for folder in (start, *start.parents):
            path = folder / "pyproject.toml"
            if path.is_file() and b"dslc" in path.read_bytes():
                tool = Table.read(path, display_name(path)).table("tool")
                if "dslc" in tool.data:
                    return _read_project(folder, tool.table("dslc"))
        return None

    @staticmethod
    def find(start: Path | None = None) -> Project:
        if project := Project.search(start or Path.cwd()):
            return project
        raise DslcError(
            "no pyproject.toml with a [tool.dslc] table is here or above; "
            "`dslc init DIR` makes a project, and `--target` takes a file on its own"
        )

    @staticmethod
    @cache
    def bundled() -> Project:
        spec = find_spec("dslc.rules")
        assert spec and spec.origin
        rules = Path(spec.origin).parent
        project = Project(rules.parent, rules, rules.with_name("generated"))
        _read_targets(project, {})
        return project

    def parts(self) -> list[Part]:
        return [part for config in self.targets.values() for part in config.parts()]

    def parts_with(self, files: Iterable[Path]) -> Iterator[Part]:
        """Yield the parts that list any of `files`, each with only those paths."""
        wanted = {path.resolve() for path in files}
        for part in self.parts():
            if paths := tuple(path for path in part.paths if path.resolve() in wanted):
                yield part._replace(paths=paths)

    def files(self) -> list[Path]:
        """Return every source of the project's own targets, the config included."""
        found = [self.root / "pyproject.toml", self.rules / TARGETS_FILE]
        found += (path for part in self.parts() for path in part.paths)
        return list(dict.fromkeys(found))


def display_name(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def find_target(name: str, start: Path | None = None) -> TargetConfig:
    """Return a target of the project around `start`, or else a bundled one."""
    project = Project.search(start or Path.cwd())
    known = Project.bundled().targets | (project.targets if project else {})
    if name not in known:
        hint = suggest(name, known, f"there are {', '.join(known)}")
        raise DslcError(f"no target is named `{name}`; {hint}")
    return known[name]


def choose_target(name: str | None, file: Path | None = None) -> TargetConfig:
    """Return the named target, or the one whose passes have `file`, or else the first."""
    if name:
        return find_target(name)
    known = candidate_targets(Project.search(Path.cwd()))
    return next((each for each in known if file and each.rules_file(file)), known[0])


def candidate_targets(project: Project | None) -> list[TargetConfig]:
    """Return the project's own targets, and then the bundled ones."""
    projects = filter(None, (project, Project.bundled()))
    return [config for each in projects for config in each.targets.values()]


def _read_project(root: Path, settings: Table) -> Project:
    settings.only(("rules", "output"))
    rules, output = (
        Path(os.path.normpath(root / settings.string(key, default)))
        for key, default in (("rules", "rules"), ("output", "generated"))
    )
    if not os.path.isfile(rules / TARGETS_FILE):  # noqa: PTH113 - False on any error
        message = f"{display_name(rules)} has no {TARGETS_FILE}"
        raise settings.mistake("rules", message, "name the folder that has it")
    if rules.is_relative_to(output) or root.is_relative_to(output):
        message = "this folder holds the project's sources"
        raise settings.mistake("output", message, "give the output a folder of its own")
    project = Project(root, rules, output)
    _read_targets(project, Project.bundled().targets)
    return project


def _read_targets(project: Project, bundled: dict[str, TargetConfig]) -> None:
    path = project.rules / TARGETS_FILE
    file = Table.read(path, display_name(path))
    waiting = {name: file.table(name) for name in file.data}
    if not waiting:  # or an emptied file would have `gen` remove everything
        raise file.mistake("", "there is no target", "add a table for one")
    folded: set[str] = set()
    for name, table in waiting.items():
        table.only(("extends", "ops", "host", "passes", "pipeline"))
        if (
            not _TARGET_NAME.fullmatch(name)
            or keyword.iskeyword(name)
            or name in CLEANUPS
        ):
            raise table.mistake(
                "", "not a target's name", "use letters, digits and `_`"
            )
        if name.lower() in folded:
            raise table.mistake("", "only case tells this from another", "rename it")
        folded.add(name.lower())
    while waiting:
        bases = {name: table.string("extends", "") for name, table in waiting.items()}
        name = next((n for n, base in bases.items() if base not in waiting), "")
        if not name:
            table = next(iter(waiting.values()))
            raise table.mistake("extends", "a target extends itself", "break the cycle")
        table, known = waiting.pop(name), bundled | project.targets
        base = known.get(bases[name])
        if bases[name] and not base:
            hint = suggest(bases[name], known, f"there are {', '.join(known)}")
            raise table.mistake("extends", "no such target", hint, bases[name])
        lineage = [each.name for each in base.lineage()] if base else []
        if name in lineage or len(lineage) >= _MAX_LINEAGE:
            message = (
                f"a line of targets needs distinct names, and at most {_MAX_LINEAGE}"
            )
            raise table.mistake("extends", message, "rename or merge some")
        project.targets[name] = _read_target(project, name, table, base)


def _read_target(
    project: Project, name: str, table: Table, base: TargetConfig | None
) -> TargetConfig:
    folder = project.rules
    lineage = base.lineage() if base else []
    steps = {each.name: each.pipeline for each in lineage}
    steps |= {step: (step,) for each in lineage for step in each.passes}
    steps |= {step: (step,) for step in CLEANUPS}
    listed = table.table("passes")
    modules = set(_RESERVED_MODULES)
    for step in listed.data:
        if not _PASS_NAME.fullmatch(step):
            raise listed.mistake(
                step, "not a pass's name", "use letters, digits, `_` and `-`"
            )
        if step in steps or step == name or module_name(step).lower() in modules:
            raise listed.mistake(step, "this name is taken", "rename the pass")
        modules.add(module_name(step).lower())
        steps[step] = (step,)
    passes = {step: _paths(folder, listed, step) for step in listed.data}
    pipeline: list[str] = []
    host = _host(table, base)
    if host:
        steps = {s: steps[s] for s in steps if s in HOST_CLEANUPS or s not in CLEANUPS}
    for step in table.strings("pipeline", [*([base.name] if base else []), *passes]):
        if step not in steps:
            hint = suggest(step, steps, f"there are {', '.join(steps)}")
            raise table.mistake("pipeline", f"no pass is named `{step}`", hint, step)
        pipeline += steps[step]
        if len(pipeline) > _MAX_PIPELINE:
            message = f"more than the limit of {_MAX_PIPELINE} steps"
            raise table.mistake("pipeline", message, "shorten it")
    ops = _paths(folder, table, "ops")
    return TargetConfig(name, project.root, base, ops, passes, tuple(pipeline), host)


def _host(table: Table, base: TargetConfig | None) -> str:
    host = table.string("host", base.host if base else "")
    if base and host != base.host:
        message = (
            f"{base.name} runs on {base.host or 'the IR of dslc'}, and so must this"
        )
        raise table.mistake("host", message, "remove `host`, or `extends`")
    if host and host not in HOSTS and not _CLASS_PATH.fullmatch(host):
        hint = suggest(host, HOSTS, f'write {", ".join(HOSTS)} or "module:Class"')
        raise table.mistake("host", "no such host", hint, host)
    return host


def _paths(folder: Path, table: Table, key: str) -> tuple[Path, ...]:
    names = table.strings(key)
    for i, name in enumerate(names):
        if not os.path.isfile(folder / name):  # noqa: PTH113 - False on any error
            near = [p.relative_to(folder).as_posix() for p in folder.rglob("*.*")]
            hint = suggest(name, near, f"paths start from {display_name(folder)}")
            raise table.mistake(key, f"there is no file `{name}`", hint, name)
        if name in names[:i]:
            raise table.mistake(key, f"`{name}` stands twice", "remove one", name)
    return tuple(folder / name for name in names)
