"""Digests of all that a verdict depends on, and of nothing else. None of this needs z3."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields
from functools import cache
from typing import Any

from dslc.cache import digest
from dslc.model.declarations import Helper, Instance, OpDecl
from dslc.model.expressions import Option, Var
from dslc.model.rules import Rule
from dslc.model.targets import TargetModel
from dslc.model.types import ExprType, RecordType
from dslc.prove.slots import slots_of
from dslc.ssa.kinds import Kind
from dslc.verify.sources import module_digest

# No verdict reads these.
_IGNORED = {
    OpDecl: {"asm", "origin", "default_type"},
    Instance: {"encodes"},
    Helper: {"origin", "symbol", "traits"},
    Rule: {"origin", "alternative"},
}
_RUNTIMES = {"onnx": ["onnx", "onnx_ir", "onnxruntime"]}
_DECLARATIONS = (OpDecl, Helper, ExprType)


@cache
def _field_names(of: type) -> tuple[str, ...]:
    return tuple(f.name for f in fields(of) if f.name not in _IGNORED.get(of, ()))


class CacheKeys:
    """Digests rules and declarations of one target."""

    def __init__(self, target: TargetModel) -> None:
        self._target = target
        self._known: dict[Any, str] = {}
        self._module = cache(module_digest)
        # A base's registers say what `contents` means in its contracts.
        registers = (tuple(slots_of(each).registers) for each in target.lineage())
        # A rule is fired on the host too, if that is there.
        modules = _RUNTIMES.get(target.host, [target.host.partition(":")[0]])
        host = target.host and "".join(map(self._module, modules))
        dialect = target.scope.dialect
        byte_order = target.scope.constants.get(dialect.big_endian)
        self._registers = self._describe((dialect, byte_order, *registers)) + host
        self._kinds = digest(self._describe(tuple(slots_of(target).all)))

    def of(self, *things: Any) -> str:
        """Digest any parts of the typed model, with all that they use."""
        return digest(self._registers, *map(self._describe, things))

    def with_every_kind(self, *things: Any) -> str:
        """As `of`, for a claim about values of any kind that the target has."""
        return self.of(self._kinds, *things)

    def _describe(self, thing: Any) -> str:
        kind = type(thing)
        if kind is tuple:
            return f"[{self._each(thing)}]"
        if kind is Var:
            return f"{thing.name}:{self._describe(thing.type)}"
        if isinstance(thing, _DECLARATIONS):
            if thing not in self._known:
                self._known[thing] = self._declaration(thing)
            return self._known[thing]
        if kind is Option:
            option = self._target.scope.options[thing.name]
            return self._describe((option.name, option.values, option.default))
        if kind is Kind:
            held = sorted(map(repr, thing.types))
            return self._describe((thing.name, *held, *thing[2:]))
        if hasattr(kind, "__dataclass_fields__"):
            return self._fields(thing)
        return repr(sorted(thing) if kind is frozenset else thing)

    def _each(self, things: Iterable[Any]) -> str:
        # Not `map`: from Python 3.12 on, calls through C nest only so deep.
        return ",".join([self._describe(thing) for thing in things])

    def _fields(self, thing: Any) -> str:
        kind: type = type(thing)
        parts: Iterable[Any] = (getattr(thing, name) for name in _field_names(kind))
        return f"{kind.__name__}({self._each(parts)})"

    def _declaration(self, thing: OpDecl | Helper | ExprType) -> str:
        if isinstance(thing, RecordType):
            own = tuple(thing.fields.items())
            return digest(
                self._describe((thing.name, own, thing.base, thing.invariants))
            )
        if isinstance(thing, OpDecl) and thing.target is None:
            # A structural op takes values of any kind.
            return digest(thing.name, self._kinds)
        if isinstance(thing, Helper) and thing.extern:
            module = thing.extern.partition(":")[0]
            return digest(self._fields(thing), self._module(module))
        return digest(self._fields(thing))[:16]
