"""The values that a model gives to terms, as generated code holds them."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import z3

from dslc.model import types
from dslc.model.expressions import Construct, Var
from dslc.model.targets import TargetModel
from dslc.model.types import EnumType, ExprType, FloatType, ListType, RecordType
from dslc.project.live import LiveTarget
from dslc.prove import values
from dslc.prove.case import Case
from dslc.prove.nodes import Node
from dslc.smt import integers, memory
from dslc.smt.solver import Model, is_true_in, value_in
from dslc.smt.ssa_types import TypeTerm
from dslc.smt.terms import Bits, Term
from dslc.ssa import ops
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.types import Type


@lru_cache(maxsize=16)
def live_target(target: TargetModel) -> LiveTarget:
    return LiveTarget(target)


class SparseMemory(dict[int, int]):
    """Stands for a bytearray as long as Python allows. Bytes are zero until set."""

    def __len__(self) -> int:
        return sys.maxsize

    def __getitem__(self, span: Any) -> Any:
        return bytes(self.get(at, 0) for at in range(span.start, span.stop))

    def __setitem__(self, span: Any, data: Any) -> None:
        self.update(enumerate(data, span.start))

    def nonzero(self) -> dict[int, int]:
        return {at: byte for at, byte in self.items() if byte}


class Concrete:
    def __init__(self, case: Case, model: Model) -> None:
        self.case = case
        self.model = model
        self.live = live_target(case.target)
        declared = case.target.scope.options
        self.options = {
            name: self.value(declared[name].type, term)
            for name, term in case.options.items()
        }
        self.target = self.live.target(**self.options)
        self._function = Function("example", (), ())
        self._blocks: dict[int, Block] = {}
        self._values: dict[Node | int, Value] = {}

    def number(self, term: Bits) -> int:
        return int(value_in(self.model, term).as_long())

    def type(self, term: TypeTerm) -> Type:
        return next(t for t in term.options if is_true_in(self.model, term.guard(t)))

    def name(self, term: Bits) -> str | None:
        """The string, symbol or op's name that a code stands for."""
        code = self.number(term)
        known = (name for name, number in self.case.codes.items() if number == code)
        return next(known, f"s{code}")

    def value(self, of: ExprType, term: Term) -> Any:
        if isinstance(of, ListType):
            return tuple(self.value(of.element, part) for part in term)
        if (fields := values.field_types(of)) is not None:
            parts = tuple(self.value(*pair) for pair in zip(fields, term, strict=False))
            return self._record(of, parts) if isinstance(of, RecordType) else parts
        if types.is_integer(of):
            found = value_in(self.model, term)
            is_signed = z3.is_bv(found) and integers.is_signed(of)
            return found.as_signed_long() if is_signed else found.as_long()
        if isinstance(of, FloatType):
            return self.number(term.bits)
        if isinstance(of, EnumType):
            return of.members[self.number(term) % len(of.members)]
        match of:
            case types.BOOL:
                return is_true_in(self.model, term)
            case types.TYPE:
                return self.type(term)
            case types.MEM:
                return self.memory(term)
            case types.VALUE:
                return self.stand_in(term)
            case types.BLOCK:
                return self._block(self.number(term))
            case types.OP:
                return self.target.ops.get(self.name(term) or "", ops.Arg)
            case types.STRING:
                return self.name(term) or ""
        return self.name(term)

    def _record(self, of: RecordType, parts: Iterable[Any]) -> Any:
        fields = tuple(Var(field, name) for name, field in of.fields.items())
        bindings = dict(zip(of.fields, parts, strict=True))
        return self.live.evaluate(Construct(of, fields), bindings)

    def memory(self, state: memory.Memory) -> SparseMemory:
        start, stores = memory.history(state)
        found = SparseMemory()
        # The oldest first, so that a later store wins.
        for run in reversed([*(store.write for store in stores), *start.reads]):
            if is_true_in(self.model, run.when):
                data = self.number(run.data).to_bytes(run.size, "little")
                for at, byte in enumerate(data, self.number(run.address)):
                    found.update({at % (1 << 64): byte})
        return found

    def payloads(self, node: Node) -> tuple[Any, Any]:
        auxint, aux = (node.op.auxint, node.op.aux) if node.op else (None, None)
        return (
            self.value(auxint.type, node.auxint) if auxint else 0,
            self.value(aux.type, node.aux) if aux else None,
        )

    def attribute(self, node: Node, name: str, default: int) -> int:
        known = name in node.attributes
        return self.number(node.attributes[name]) if known else default

    def identity(self, node: Node) -> Node | int:
        """A key that nodes share if the model makes them one value."""
        return self.number(node.attributes["ID"]) if "ID" in node.attributes else node

    def _block(self, number: int) -> Block:
        return self._blocks.setdefault(number, Block(self._function, number))

    def stand_in(self, node: Node) -> Value:
        """A value with the node's attributes, for expressions to read."""
        key = self.identity(node)
        if key not in self._values:
            block = self._block(self.attribute(node, "Block", 0))
            self._values[key] = block.new(ops.Arg, self.type(node.type))
        value = self._values[key]
        if node.op and value.op is ops.Arg:
            value.op = self.target.ops[node.op.name]
            value.auxint, value.aux = self.payloads(node)
            value.args = tuple(map(self.stand_in, node.args))
        value.uses = self.attribute(node, "Uses", value.uses)
        value.id = self.attribute(node, "ID", value.id)
        return value
