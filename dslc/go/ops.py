"""Fits the declared ops to the tables of a Go tree."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from dslc.go.library import Library
from dslc.go.tree.expressions import Untranslatable
from dslc.go.tree.tables import GoOp, Table
from dslc.model import types
from dslc.model.declarations import Instance, OpDecl, PayloadDecl, Slot
from dslc.model.types import ExprType
from dslc.ssa import kinds
from dslc.ssa import types as ssa_types

_ANY = Slot("x", kinds.ANY, types.ANY)


class Ops:
    """Go's ops for one target. Those whose declaration does not fit have no meaning."""

    def __init__(self, tables: list[Table], library: Library) -> None:
        self.tables, self._library = tables, library
        self.values = {name: op for table in tables for name, op in table.ops.items()}
        self.blocks = {name: op for t in tables for name, op in t.blocks.items()}
        self.misfits: dict[str, str] = {}  # why a declaration does not describe Go's op
        self._opaque: dict[str, ExprType] = {}
        declared = library.scope.ops
        for name, op in declared.items():
            if op.target and (actual := self.values.get(name)):
                if misfit := self._misfit(op, actual):
                    self.misfits[name] = misfit
                elif op.commutative != actual.commutative:
                    declared[name] = replace(
                        op, attributes=op.attributes ^ {"commutative"}
                    )

    def declared(self, op: GoOp) -> OpDecl | None:
        scope = self._library.scope
        if op is self.blocks.get(op.name):
            return scope.blocks.get(op.name)
        found = scope.ops.get(scope.dialect.structural_prefix + op.name)
        return None if op.name in self.misfits else found or scope.ops.get(op.name)

    def _misfit(self, op: OpDecl, actual: GoOp) -> str:
        arity = None if op.variadic else len(op.instances[0].operands)
        if arity != actual.arity and actual.arity is not None:
            return (
                f"`{op}` takes {actual.arity} operands in this tree, unlike its model"
            )
        if (
            op.auxint
            and actual.auxint
            and op.auxint.type is not self._type(actual.auxint)
        ):
            return f"`{op}` has an auxint of {actual.auxint} in this tree, unlike its model"
        return ""

    def _type(self, word: str) -> ExprType:
        """The type of a payload. The tables spell one in a case of their own."""
        library = self._library
        if word not in self._opaque:
            self._opaque[word] = types.OpaqueType(word)
            named = (n for n in library.package.types if n.lower() == word.lower())
            basic = types.NAMED.get(word) or types.NAMED.get(word.lower())
            with suppress(Untranslatable):
                self._opaque[word] = basic or library.named_type(next(named, word))
        return self._opaque[word]

    def stand_in(self, op: GoOp) -> OpDecl:
        """A declaration with no meaning, against which rules can still be checked."""
        auxint, aux = (
            PayloadDecl(name, self._type(word)) if word else None
            for name, word in (("auxint", op.auxint), ("aux", op.aux))
        )
        operands = (_ANY,) * (1 if op.arity is None else op.arity)
        return OpDecl(
            op.name,
            self._library.scope.target,
            (Instance(operands, _ANY),),
            auxint,
            aux,
            ssa_types.VOID,
            variadic=op.arity is None,
        )
