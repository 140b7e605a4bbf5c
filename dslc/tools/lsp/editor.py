"""What an editor's open files mean now: their targets, scopes and diagnostics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.errors import CompileError, DslcError
from dslc.model.targets import TargetModel
from dslc.project.analysis import in_order, preparse
from dslc.project.project import TARGETS_FILE, Project, TargetConfig, find_target
from dslc.syntax.files import expansions, read_source
from dslc.syntax.items import Item
from dslc.tools.lsp.incremental import OpsChecker, PassChecker, items_of


class Checked(NamedTuple):
    source: Source
    scope: Scope
    diagnostics: list[Diagnostic]
    stands_over: str | None = None  # the target, for a file that no project lists


class Editor:
    """Paths are resolved ones, and a source is named by its path."""

    def __init__(self, target: str | None = None) -> None:
        """`target` has the ops of files that no project lists."""
        self.buffers: dict[Path, str] = {}
        self._target = target
        self._ops: dict[tuple[Path, str], OpsChecker] = {}
        self._passes: defaultdict[tuple[Path, str, str], PassChecker] = defaultdict(
            PassChecker
        )
        self._read: set[Path] = set()
        self._stamps: dict[Path, object] = {}  # of all that a check has depended on

    def source(self, path: Path) -> Source:
        if path in self.buffers:
            return Source.of(str(path), self.buffers[path])
        self._watch(path)
        source = read_source(path)
        if path not in self._read:
            self._read.add(path)
            preparse(path, source)
        return source

    def text(self, path: Path) -> str:
        """The file as an editor has it, or would on opening it."""
        if path in self.buffers:
            return self.buffers[path]
        return path.read_text("utf-8-sig")

    def disk_has_changed(self) -> bool:
        """Whether a file that a check has read was edited since this was last asked."""
        before, self._stamps = self._stamps, {p: _stamp(p) for p in self._stamps}
        return any(
            before[path] != stamp and path not in self.buffers
            for path, stamp in self._stamps.items()
        )

    def _watch(self, *paths: Path) -> None:
        self._stamps |= {p: _stamp(p) for p in paths if p not in self._stamps}

    def current(self, item: Item) -> Item:
        """A scope outlives edits that only move its items. Find where one is now."""
        items = items_of(self.source(Path(item.source.name)))
        return next((each for each in items if each.text == item.text), item)

    def check(self, path: Path) -> Checked:
        source = self.source(path)
        try:
            checked = self._check(path, source)
        except DslcError as error:
            if isinstance(error, CompileError):
                # The mend may be an edit, or a new file beside the one at fault.
                faulty = Path(error.diagnostics[0].location.file).absolute()
                self._watch(faulty, faulty.parent, path.parent)
            checked = _syntax_only(source, error)
        own = (d for d in checked.diagnostics if d.location.file == source.name)
        return checked._replace(diagnostics=in_order(own))

    def _check(self, path: Path, source: Source) -> Checked:
        project = Project.search(path.parent)
        if project:
            self._watch(project.root / "pyproject.toml", project.rules / TARGETS_FILE)
        own = list(project.targets.values()) if project else []
        for config in own:
            if _lists(config.ops, path):
                model, found = self._declarations(config)
                return Checked(source, model.scope, found)
            for name, paths in config.passes.items():
                if _lists(paths, path):
                    return self._rules(config, name, paths, source)
        if self._target:
            return self._alone(find_target(self._target, path.parent), path, source)
        return self._best_fit([*own, *Project.bundled().targets.values()], path, source)

    def _best_fit(
        self, configs: list[TargetConfig], path: Path, source: Source
    ) -> Checked:
        """The first target that knows all of the file's names, or else the most."""
        tried = []
        for config in configs:
            checked = self._alone(config, path, source)
            errors = errors_in(checked.diagnostics)
            misfits = sum(e.code.startswith(("unknown", "redeclared")) for e in errors)
            if not misfits:
                return checked
            tried.append((misfits, checked))
        return min(tried, key=lambda each: each[0])[1]

    def _alone(self, config: TargetConfig, path: Path, source: Source) -> Checked:
        if path.suffix != ".ops":
            checked = self._rules(config, source.name, [path], source)
            return checked._replace(stands_over=config.name)
        name = f"{config.name}_extended"
        checker = self._ops.setdefault((path, name), OpsChecker(name))
        model, found = checker.check(self._declarations(config)[0], [source])
        return Checked(source, model.scope, found, config.name)

    def _declarations(
        self, config: TargetConfig
    ) -> tuple[TargetModel, list[Diagnostic]]:
        base = self._declarations(config.base)[0] if config.base else None
        checker = self._ops.setdefault(
            (config.root, config.name), OpsChecker(config.name)
        )
        return checker.check(base, self._sources(config.ops))

    def _rules(
        self, config: TargetConfig, name: str, paths: Iterable[Path], source: Source
    ) -> Checked:
        model, _ = self._declarations(config)
        checker = self._passes[config.root, config.name, name]
        return Checked(source, *checker.check(model.scope, self._sources(paths)))

    def _sources(self, paths: Iterable[Path]) -> list[Source]:
        return [self.source(path.resolve()) for path in paths]


def _stamp(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


def _lists(paths: Iterable[Path], path: Path) -> bool:
    return any(each.resolve() == path for each in paths)


def _syntax_only(source: Source, error: DslcError) -> Checked:
    cause = str(error)
    if isinstance(error, CompileError):
        cause = f"{error.diagnostics[0].location}: {error.diagnostics[0].message}"
    message = "only syntax is checked, as the project does not load"
    found = [Diagnostic("config", message, source.locate(0, 0), cause)]
    list(expansions(items_of(source), found))
    return Checked(source, Scope(""), found)
