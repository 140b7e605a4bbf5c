"""Measures how a change of rules affects a set of functions."""

from __future__ import annotations

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import Source
from dslc.errors import CompileError, DslcError
from dslc.hosts.target import HostTarget, UnreadableFile
from dslc.ssa.errors import InvalidFunction
from dslc.ssa.ops import STRUCTURAL
from dslc.ssa.target import Target
from dslc.ssa.text.parser import MAX_BYTES
from dslc.tools.pipeline import files_in, suffixes_of

_FREE = frozenset(STRUCTURAL)


class Output(NamedTuple):
    size: int | None  # None if rewriting fails
    text: str  # or a digest of it; or else why


class Effect(NamedTuple):
    file: str
    old: Output
    new: Output


class Effects(NamedTuple):
    target: str
    changed: list[Effect]  # the worst first
    compared: int
    skipped: int  # those that are functions of this target in neither version
    old_size: int  # of all that both versions rewrite
    new_size: int


def measure(old: Target, new: Target, corpus: Path) -> Effects:
    paths = files_in(corpus, suffixes_of(new))
    outputs = [(str(p), _rewrite(old, p), _rewrite(new, p)) for p in paths]
    effects = [
        Effect(name, before or _UNREADABLE, after or _UNREADABLE)
        for name, before, after in outputs
        if before or after
    ]
    sizes = [(e.old.size, e.new.size) for e in effects]
    both = [(a, b) for a, b in sizes if a is not None and b is not None]
    changed = sorted((e for e in effects if e.old != e.new), key=_growth, reverse=True)
    totals = sum(a for a, _ in both), sum(b for _, b in both)
    return Effects(
        new.name, changed, len(effects), len(outputs) - len(effects), *totals
    )


_UNREADABLE = Output(None, "not a function of this target")


def _growth(effect: Effect) -> float:
    if effect.new.size is None:
        return float("inf")
    return (
        float("-inf") if effect.old.size is None else effect.new.size - effect.old.size
    )


def _rewrite_on_host(target: HostTarget, path: Path) -> Output | None:
    try:
        ir = target.read(path)
    except (CompileError, UnreadableFile):
        return None
    try:
        ir = target.optimize(ir)
        contents = sha256(target.host.comparable(ir)).hexdigest()
    except DslcError as error:
        return Output(None, " ".join(str(error).split()))
    return Output(target.host.size(ir), contents)


def _rewrite(target: Target, path: Path) -> Output | None:
    if isinstance(target, HostTarget):
        return _rewrite_on_host(target, path)
    source = Source.read(path, MAX_BYTES)
    try:
        func = target.parse(source.text, source.name)
        target.check(func)
    except (CompileError, InvalidFunction):
        return None
    try:
        target.optimize(func)
    except DslcError as error:
        return Output(None, " ".join(str(error).split()))
    values = list(func.values())
    for number, value in enumerate(values):
        value.id = number  # so that equal code has equal text
    branches = sum(len(block.succs) > 1 for block in func.blocks)
    return Output(branches + sum(value.op not in _FREE for value in values), str(func))
