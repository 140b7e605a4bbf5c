"""Reads a project's files into typed targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from dslc.check.analyze import analyze_ops, analyze_pass
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.errors import CompileError, DslcError
from dslc.model.targets import PassModel, TargetModel
from dslc.project.cache import Cache
from dslc.project.project import Project, TargetConfig, display_name, find_target
from dslc.syntax.files import read_source
from dslc.syntax.items import KNOWN_TREES, split_items
from dslc.syntax.mistake import Mistake

_WORTH_CACHING = 2000  # characters in a source


class Analysis:
    """Checks each part of a project when it is first asked for, and collects the findings."""

    def __init__(self, unsaved: Mapping[Path, str] | None = None) -> None:
        """`unsaved` has texts to take in place of what is on disk."""
        self._unsaved = unsaved or {}
        self._found: list[Diagnostic] = []
        self._sources: dict[Path, Source] = {}
        self._ops: dict[TargetConfig, TargetModel] = {}
        self._whole: dict[TargetConfig, TargetModel] = {}
        self._passes: dict[tuple[TargetConfig, str], PassModel] = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return in_order(self._found)

    def raise_errors(self) -> None:
        if errors_in(self._found):
            raise CompileError(self.diagnostics)

    def sources(self, paths: Iterable[Path]) -> list[Source]:
        return list(map(self._source, paths))

    def _source(self, path: Path) -> Source:
        if path not in self._sources:
            name = display_name(path)
            try:
                text = self._unsaved.get(path)
                source = (
                    read_source(path, name) if text is None else Source.of(name, text)
                )
            except CompileError as error:
                self._found += error.diagnostics
                source = Source(name, "")
            self._sources[path] = source
        return self._sources[path]

    def parsed(self, paths: Sequence[Path]) -> list[Source]:
        for path in paths:
            if path not in self._unsaved:
                preparse(path, self._source(path))
        return self.sources(paths)

    def ops(self, config: TargetConfig) -> TargetModel:
        """The target without its passes, or those of its bases."""
        if config not in self._ops:
            base = self.ops(config.base) if config.base else None
            model = analyze_ops(config.name, base, self.parsed(config.ops), self._found)
            self._ops[config] = replace(model, pipeline=config.pipeline)
        return self._ops[config]

    def extend(self, base: TargetModel, paths: Sequence[Path]) -> TargetModel:
        """A nameless target, for .ops files that are in no project."""
        name = f"{base.name}_extended"
        return analyze_ops(name, base, self.parsed(paths), self._found)

    def rules(self, target: TargetModel, name: str, paths: Sequence[Path]) -> PassModel:
        return analyze_pass(name, target.scope, self.parsed(paths), self._found)

    def one_pass(self, config: TargetConfig, name: str) -> PassModel:
        if (config, name) not in self._passes:
            found = self.rules(self.ops(config), name, config.passes[name])
            self._passes[config, name] = found
        return self._passes[config, name]

    def target(self, config: TargetConfig) -> TargetModel:
        if config not in self._whole:
            base = self.target(config.base) if config.base else None
            passes = {name: self.one_pass(config, name) for name in config.passes}
            self._whole[config] = replace(self.ops(config), base=base, passes=passes)
        return self._whole[config]


def preparse(path: Path, source: Source) -> None:
    """Fill the parser's memo for a file from the cache, parsing only new items."""
    items = split_items(source) if len(source.text) >= _WORTH_CACHING else []
    if all(item.text in KNOWN_TREES for item in items):
        return
    stored = Cache().load("trees", path)
    KNOWN_TREES.update(stored)
    trees = {}
    for item in items:
        with suppress(Mistake):
            trees[item.text] = item.parse()
    if trees.keys() != stored.keys():
        Cache().save("trees", path, trees)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """By file and line, and one a place: a family's alternatives share their mistakes."""
    distinct: dict[tuple[object, ...], Diagnostic] = {}
    for found in diagnostics:
        distinct.setdefault((*found.location[:3], found.code), found)
    return sorted(distinct.values(), key=lambda found: found.location[:3])


@cache
def _bundled_analysis() -> Analysis:
    return Analysis()


def bundled(name: str, passes: bool = True) -> TargetModel:
    """A bundled target's model; without `passes` it is much quicker to make."""
    analysis, config = _bundled_analysis(), Project.bundled().targets[name]
    model = analysis.target(config) if passes else analysis.ops(config)
    analysis.raise_errors()
    return model


def analyze_source(
    source: Source, target: TargetModel
) -> tuple[PassModel, list[Diagnostic]]:
    """Check one file as a pass of its own."""
    found: list[Diagnostic] = []
    rules = analyze_pass(Path(source.name).stem, target.scope, [source], found)
    return rules, in_order(found)


@dataclass(frozen=True, slots=True)
class Selection:
    """What a command was asked to look at."""

    targets: list[
        TargetModel
    ]  # those whose .ops files, and so whose facts, are included
    passes: list[tuple[TargetModel, PassModel]]
    diagnostics: list[Diagnostic]


def select(files: Sequence[Path], target: str | None) -> Selection:
    """With a target, files stand alone over its ops; without, they are the project's."""
    analysis = Analysis()
    targets: list[TargetModel] = []
    passes: list[tuple[TargetModel, PassModel]] = []
    if files and target:
        model = analysis.ops(find_target(target))
        if declarations := [path for path in files if path.suffix == ".ops"]:
            model = analysis.extend(model, declarations)
            targets.append(model)
        for path in dict.fromkeys(path for path in files if path.suffix != ".ops"):
            passes.append((model, analysis.rules(model, path.stem, [path])))
    elif files:
        _select_files(analysis, files, targets, passes)
    else:
        for config in (
            [find_target(target)] if target else Project.find().targets.values()
        ):
            targets.append(model := analysis.ops(config))
            passes += [
                (model, analysis.one_pass(config, name)) for name in config.passes
            ]
    return Selection(targets, passes, analysis.diagnostics)


def _select_files(
    analysis: Analysis,
    files: Sequence[Path],
    targets: list[TargetModel],
    passes: list[tuple[TargetModel, PassModel]],
) -> None:
    analysis.sources(files)  # a missing file is reported as that
    wanted = {path.resolve() for path in files}
    seen: set[Path] = set()

    def among(paths: Iterable[Path]) -> set[str]:
        chosen = [path for path in paths if path.resolve() in wanted]
        seen.update(path.resolve() for path in chosen)
        return set(map(display_name, chosen))

    project = Project.search(files[0].resolve().parent)
    for config in project.targets.values() if project else ():
        if among(config.ops):
            targets.append(analysis.ops(config))
        for name, paths in config.passes.items():
            if names := among(paths):
                whole = analysis.one_pass(config, name)
                rules = tuple(r for r in whole.rules if r.origin.source.name in names)
                passes.append(
                    (analysis.ops(config), replace(whole, rules=rules, whole=whole))
                )
    if strangers := [path for path in files if path.resolve() not in seen]:
        raise DslcError(
            f"no target of a project lists {strangers[0]}; "
            "say whose ops it uses, with `--target`"
        )
