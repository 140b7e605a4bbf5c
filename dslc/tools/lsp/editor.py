"""Checks an editor's open files, as a project's analysis does but incrementally."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.errors import CompileError, DslcError
from dslc.model.targets import TargetModel
from dslc.project.analysis import Analysis, in_order, preparse
from dslc.project.project import (
    TARGETS_FILE,
    Part,
    Project,
    TargetConfig,
    candidate_targets,
    find_target,
)
from dslc.syntax.files import expansions, read_source
from dslc.syntax.items import Item
from dslc.tools.lsp.incremental import OpsChecker, PassChecker, items_of


class Checked(NamedTuple):
    source: Source
    scope: Scope
    diagnostics: list[Diagnostic]
    target: str | None = None  # the target, for a file that no project lists


class Editor(Analysis):
    """Paths are resolved ones, and a source is named by its path."""

    def __init__(self, target: str | None = None) -> None:
        """`target` has the ops of files that no project lists."""
        super().__init__()
        self.buffers: dict[Path, str] = {}
        self._target = target
        self._op_checkers: dict[tuple[object, ...], OpsChecker] = {}
        self._pass_checkers: dict[object, PassChecker] = defaultdict(PassChecker)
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
        """Return the file as an editor has it, or would on opening it."""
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
        """Find where an item is now: a scope outlives edits that only move its items."""
        items = items_of(self.source(Path(item.source.name)))
        return next((each for each in items if each.text == item.text), item)

    def check(self, path: Path) -> Checked:
        source = self.source(path)
        try:
            return self._check(path, source)
        except DslcError as error:
            if isinstance(error, CompileError):
                # The fix may be an edit, or a new file beside the one at fault.
                faulty = Path(error.diagnostics[0].location.file).absolute()
                self._watch(faulty, faulty.parent, path.parent)
            return _syntax_only(source, error)

    def _check(self, path: Path, source: Source) -> Checked:
        if project := Project.search(path.parent):
            self._watch(project.root / "pyproject.toml", project.rules / TARGETS_FILE)
            if part := next(project.parts_with([path]), None):
                return self._check_over(part.config, source, part)
        if self._target:
            return self._check_over(find_target(self._target, path.parent), source)
        # Take the first target that knows all of the file's names, or else the most.
        tried = []
        for config in candidate_targets(project):
            tried.append(checked := self._check_over(config, source))
            if not _unknown_names(checked):
                break
        return min(tried, key=_unknown_names)

    def _check_over(
        self, config: TargetConfig, source: Source, part: Part | None = None
    ) -> Checked:
        """Check a file within the part that lists it, or else alone."""
        self.reset()
        model, path = self.ops(config), Path(source.name)
        scope, name = model.scope, part.pass_name if part else source.name
        if not part and path.suffix == ".ops":
            scope = self.extend(model, [path]).scope
        elif name:
            checker = self._pass_checkers[config.root, config.name, name]
            paths = config.passes[name] if part else [path]
            scope, self._found = checker.check(scope, self.parsed(paths))
        own = [each for each in self.diagnostics if each.location.file == source.name]
        return Checked(source, scope, own, None if part else config.name)

    def parsed(self, paths: Sequence[Path]) -> list[Source]:
        return [self.source(path.resolve()) for path in paths]

    def _declare(
        self, name: str, base: TargetModel | None, paths: Sequence[Path], host: str
    ) -> TargetModel:
        key = name, host, *paths
        checker = self._op_checkers.setdefault(key, OpsChecker(name, host))
        model, found = checker.check(base, self.parsed(paths))
        self._found += found
        return model


def _unknown_names(checked: Checked) -> int:
    errors = errors_in(checked.diagnostics)
    return sum(each.code.startswith(("unknown", "redeclared")) for each in errors)


def _stamp(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino


def _syntax_only(source: Source, error: DslcError) -> Checked:
    cause = str(error)
    if isinstance(error, CompileError):
        cause = f"{error.diagnostics[0].location}: {error.diagnostics[0].message}"
    message = "only syntax is checked, as the project does not load"
    found = [Diagnostic("config", message, source.locate(0, 0), cause)]
    list(expansions(items_of(source), found))
    return Checked(source, Scope(""), in_order(found))
