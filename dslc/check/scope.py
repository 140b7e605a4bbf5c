"""The names that a target, or one of its passes, can see."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from dslc.diagnostics import suggest
from dslc.model import types
from dslc.model.declarations import Helper, OpDecl, OptionDecl, Slot
from dslc.model.dialect import NATIVE, Dialect
from dslc.model.expressions import Const, Expr
from dslc.model.structural import STRUCTURAL
from dslc.model.types import ExprType
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types
from dslc.ssa.kinds import Kind
from dslc.syntax import tree
from dslc.syntax.items import Item
from dslc.syntax.mistake import Mistake
from dslc.syntax.printer import show

Namespace: TypeAlias = Literal["type", "constant", "helper", "option", "op", "block"]
TypeVariables: TypeAlias = Mapping[str, Slot]

_TYP = {
    "Int8": "int8", "Int16": "int16", "Int32": "int32", "Int64": "int64", "Int": "int64",
    "UInt8": "uint8", "UInt16": "uint16", "UInt32": "uint32", "UInt64": "uint64",
    "UInt": "uint64", "Uintptr": "uint64", "Bool": "bool", "BytePtr": "ptr",
    "Float32": "float32", "Float64": "float64", "Mem": "mem", "Flags": "flags",
    "Void": "void",
}  # fmt: skip
_EXTRA_TYP = {
    f"typ.{name.title().replace('Bf', 'BF')}": of
    for name, of in ssa_types.EXTRA.items()
    if of is not ssa_types.INDEX
}
# The choices of a type variable that stand for every width, and whether each is signed.
ANY_WIDTH = {"anyint": True, "anyuint": False}


@dataclass(frozen=True, slots=True, eq=False)
class Pending:
    """A declaration that has not been checked yet."""

    item: Item
    tree: Any


class NotYet(Exception):
    """Checking needs another declaration first."""

    def __init__(self, needed: Pending, span: tree.Span) -> None:
        self.needed = needed
        self.span = span


class AlreadyReported(Exception):
    """A name's declaration has a mistake, so its uses need no message of their own."""


def _basic_slots() -> dict[str, Slot]:
    by_name = {kind.name: kind for kind in kinds.BASIC}
    return {
        name: Slot(name, by_name[of.name.removeprefix("u")], of)
        for name, of in types.NAMED.items()
        if of.name.removeprefix("u") in by_name
    }


class Scope:
    def __init__(self, target: str, dialect: Dialect = NATIVE) -> None:
        self.target = target
        self.dialect = dialect
        self.host = ""  # whose IR its passes run on, if not dslc's own
        self.lineage: tuple[str, ...] = (target,)
        self.types: dict[str, ExprType] = dict(types.NAMED)
        self.slots = _basic_slots()  # the types that an operand or a result may have
        self.type_sets: dict[str, tuple[tree.Name, ...]] = {}
        self.constants: dict[str, Expr] = {
            "true": Const(types.BOOL, True),
            "false": Const(types.BOOL, False),
            "nil": Const(types.UNTYPED_NIL, None),
        }
        for name, basic in _TYP.items():
            self.constants[f"typ.{name}"] = Const(types.TYPE, ssa_types.BASIC[basic])
        self.helpers: dict[str, tuple[Helper, ...]] = {}
        self.symbols: dict[str, Helper] = {}  # every helper, dependencies first
        self.options: dict[str, OptionDecl] = {}
        self.ops = {op.name: op for op in STRUCTURAL.values() if not op.is_block}
        self.blocks = {op.name: op for op in STRUCTURAL.values() if op.is_block}
        self.origins: dict[tuple[Namespace, str], Item] = {}
        self.pending: dict[tuple[Namespace, str], list[Pending]] = {}
        self.broken: set[tuple[Namespace, str]] = set()
        self.has_generics = False  # whether some op has integers of any width
        self.memo: dict[Any, Any] = {}  # results that depend on this scope alone

    def extended(self, target: str | None = None) -> Scope:
        """A scope for a target that extends this one, or with None for one pass."""
        child = copy(self)
        vars(child).update({key: copy(table) for key, table in vars(self).items()})
        child.memo = {}
        if target:
            child.target, child.lineage = target, (*self.lineage, target)
        return child

    def wait_for(self, namespace: Namespace, name: str, span: tree.Span) -> None:
        """Call when a look-up fails, before blaming the name."""
        if waiting := self.pending.get((namespace, name)):
            raise NotYet(waiting[0], span)
        if (namespace, name) in self.broken:
            raise AlreadyReported

    def op_named(self, name: str) -> str | None:
        """The op that `name` stands for in an expression; Go puts `Op` before it."""
        prefixes = ("", "Op", *(f"Op{target}" for target in self.lineage))
        for bare in (name.removeprefix(prefix) for prefix in prefixes):
            if bare in self.ops or ("op", bare) in self.origins:
                return bare
        return None

    def op(self, name: tree.Name, blocks: bool = False) -> OpDecl:
        """Look up an op, or with `blocks` first a block kind."""
        found = (blocks and self.blocks.get(name.text)) or self.ops.get(name.text)
        if name.text in STRUCTURAL:  # these cannot be declared anew
            found = self.ops.get(self.dialect.structural_prefix + name.text, found)
        if found:
            return found
        self.wait_for("op", name.text, name.span)
        self.wait_for("block", name.text, name.span)
        if name.text in self.blocks:
            message = f"`{name.text}` is a block kind, and a value is needed here"
            raise Mistake("unknown-op", name.span, message, "use an op")
        known = [*self.ops, *(self.blocks if blocks else ())]
        hint = suggest(name.text, known, "declare it in an .ops file")
        message = f"{self.target} has no op named `{name.text}`"
        raise Mistake("unknown-op", name.span, message, hint)

    def type(
        self, syntax: tree.Expr, variables: TypeVariables | None = None
    ) -> ExprType:
        if isinstance(syntax, tree.Group):
            return types.tuple_of(*(self.type(p, variables) for p in syntax.parts))
        if isinstance(syntax, tree.ListOf):
            return types.list_of(self.type(syntax.element, variables))
        name = show(syntax)
        if variables and name in variables:
            return variables[name].type
        if name not in self.types:
            self.wait_for("type", name, syntax.span)
            if name in types.EXTRA and name not in self.type_sets:
                return types.EXTRA[name]
            hint = suggest(name, self.types, "declare it in an .ops file")
            if name in self.type_sets or name in ANY_WIDTH:
                hint = f"this is a set of types: write `where T: {name}`"
            raise Mistake("unknown-type", syntax.span, f"no type named `{name}`", hint)
        return self.types[name]

    def slot(self, name: str, syntax: tree.Expr, variables: TypeVariables) -> Slot:
        """An operand or a result whose kind is written `syntax`."""
        contents = self.type(syntax, variables)
        if isinstance(syntax, tree.Group):
            parts = (self.slot(name, part, variables).kind for part in syntax.parts)
            return Slot(name, kinds.tuple_of(*parts), contents)
        found = variables.get(show(syntax)) or self.slots.get(show(syntax))
        return Slot(name, (found or self._new_slot(syntax, contents)).kind, contents)

    def _new_slot(self, syntax: tree.Expr, of: ExprType) -> Slot:
        """These kinds join a target only once an op uses them."""
        if of.name in self.slots and self.slots[of.name].type is of:
            return self.slots[of.name]
        if types.EXTRA.get(of.name) is of:
            kind = kinds.named(of.name.removeprefix("u"))
        elif of is types.BIGINT or isinstance(of, types.RecordType | types.EnumType):
            if types.contains(of, lambda p: p in (types.MEM, types.VALUE, types.BLOCK)):
                raise _unholdable(syntax, of)
            kind = kinds.opaque(of.name)
            constant = Const(types.TYPE, ssa_types.opaque(of.name))
            self.constants.setdefault(f"typ.{of.name}", constant)
        else:
            raise _unholdable(syntax, of)
        self.slots[of.name] = Slot(of.name, kind, of)
        return self.slots[of.name]

    def extra_constant(self, name: str) -> Const | None:
        """`typ.Int7` or `typ.Float16`, if the target has that type."""
        of = _EXTRA_TYP.get(name)
        if of and (
            of.name in self.slots or (self.has_generics and of.category == "int")
        ):
            return Const(types.TYPE, of)
        return None

    def register_of(self, kind: Kind) -> Kind:
        """The register class that holds values of this kind, or else the kind."""
        if "registers" not in self.memo:
            self.memo["registers"] = [
                slot.kind for slot in self.slots.values() if slot.kind.register
            ]
        held = (
            r for r in self.memo["registers"] if kind.types and kind.types <= r.types
        )
        return next(held, kind)


def _unholdable(syntax: tree.Expr, of: ExprType) -> Mistake:
    hint = "use a number, `bool`, `mem`, a register, a record or a declared `type`"
    return Mistake("type", syntax.span, f"no value can hold a `{of}`", hint)
