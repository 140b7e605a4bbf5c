"""Reads a project's files into typed targets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dslc.cache import Cache
from dslc.check.analyze import analyze_ops, analyze_pass
from dslc.diagnostics import Diagnostic, Source, errors_in
from dslc.errors import CompileError, DslcError
from dslc.model.targets import PassModel, TargetModel
from dslc.project.project import Part, Project, TargetConfig, display_name, find_target
from dslc.syntax.files import read_source
from dslc.syntax.items import KNOWN_TREES, split_items
from dslc.syntax.mistake import Mistake

_WORTH_CACHING = 2000  # characters in a source


class Analysis:
    """Checks each part of a project when it is first asked for, and collects the findings."""

    def __init__(self, unsaved: Mapping[Path, str] | None = None) -> None:
        """`unsaved` has texts to take in place of what is on disk."""
        self._unsaved = unsaved or {}
        self.reset()

    def reset(self) -> None:
        """Forget all that was read and found."""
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
        """Check a target's declarations. The model has no passes, nor have its bases."""
        if config not in self._ops:
            base = self.ops(config.base) if config.base else None
            model = self._declare(config.name, base, config.ops, config.host)
            self._ops[config] = replace(model, pipeline=config.pipeline)
        return self._ops[config]

    def extend(self, base: TargetModel, paths: Sequence[Path]) -> TargetModel:
        """Check .ops files that are in no project, as an extension of `base`."""
        return self._declare(f"{base.name}_extended", base, paths, base.host)

    def _declare(
        self, name: str, base: TargetModel | None, paths: Sequence[Path], host: str
    ) -> TargetModel:
        return analyze_ops(name, base, self.parsed(paths), self._found, host)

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
    """Sort by place, without the repeats that the alternatives of one family give."""
    distinct: dict[tuple[object, ...], Diagnostic] = {}
    for found in diagnostics:
        distinct.setdefault((*found.location[:3], found.code), found)
    return sorted(distinct.values(), key=lambda found: found.location[:3])


_BUNDLED = Analysis()


def bundled(name: str, passes: bool = True) -> TargetModel:
    """Return a bundled target's model. Without `passes` this is much quicker."""
    config = Project.bundled().targets[name]
    model = _BUNDLED.target(config) if passes else _BUNDLED.ops(config)
    _BUNDLED.raise_errors()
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

    targets: list[TargetModel]  # whose .ops files, and so whose facts, are included
    passes: list[tuple[TargetModel, PassModel]]
    diagnostics: list[Diagnostic]


def select(files: Sequence[Path], target: str | None) -> Selection:
    """Check `files`, or else all. With a target each stands alone over its ops."""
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
        return Selection(targets, passes, analysis.diagnostics)
    analysis.sources(files)  # a missing file is reported as that
    for config, name, chosen in _parts(files, target):
        model = analysis.ops(config)
        if name is None:
            targets.append(model)
            continue
        found = analysis.one_pass(config, name)
        if files:
            names = set(map(display_name, chosen))
            rules = tuple(r for r in found.rules if r.origin.source.name in names)
            found = replace(found, rules=rules, whole=found)
        passes.append((model, found))
    return Selection(targets, passes, analysis.diagnostics)


def _parts(files: Sequence[Path], target: str | None) -> list[Part]:
    if not files:
        return (find_target(target) if target else Project.find()).parts()
    project = Project.search(files[0].resolve().parent)
    parts = list(project.parts_with(files)) if project else []
    seen = {path.resolve() for part in parts for path in part.paths}
    if unlisted := [path for path in files if path.resolve() not in seen]:
        raise DslcError(
            f"no target of a project lists {unlisted[0]}; "
            "say whose ops it uses, with `--target`"
        )
    return parts
