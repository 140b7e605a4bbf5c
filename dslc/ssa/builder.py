"""Builds a function from Python, value by value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from dslc.diagnostics import suggest
from dslc.errors import DslcError
from dslc.ssa import ops, types
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import Op
from dslc.ssa.types import Type

if TYPE_CHECKING:
    from dslc.ssa.target import Target


class Builder:
    """Appends to `self.block`, which starts as the entry. Ops and types may be names."""

    def __init__(
        self,
        target: Target,
        name: str,
        params: Iterable[Type | str],
        results: Iterable[Type | str],
    ) -> None:
        self.target = target
        self.func = Function(
            name, tuple(map(self._type, params)), tuple(map(self._type, results))
        )
        self.func.types_matter = target.definition.types_matter
        self.block = self.new_block()
        self._incoming: dict[Value, Mapping[Block, Value]] = {}

    def new_block(self) -> Block:
        """Add a block. Assign it to `self.block` to fill it."""
        block = Block(self.func, len(self.func.blocks) + 1)
        block.index = len(self.func.blocks)
        self.func.blocks.append(block)
        return block

    def value(
        self,
        op: Op | str,
        of: Type | str,
        *args: Value,
        auxint: Any = 0,
        aux: Any = None,
    ) -> Value:
        op = self._op(op, self.target.ops, "op")
        if aux is None and op.aux:
            aux = op.aux.default
        self.block.new(op, self._type(of), args, auxint, aux)
        value = self.func.fresh.pop()
        self.block.values.append(value)
        return value

    def arg(self, index: int, name: str | None = None) -> Value:
        if not 0 <= index < len(self.func.params):
            raise DslcError(f"{self.func.name} has no parameter number {index}")
        return self.value(ops.Arg, self.func.params[index], auxint=index, aux=name)

    def phi(self, of: Type | str) -> Value:
        """Add a phi, before the block's other values. `incoming` gives it operands."""
        phi = self.value(ops.Phi, of)
        values = self.block.values
        if len(values) > 1 and values[-2].op is not ops.Phi:
            values.sort(key=lambda value: value.op is not ops.Phi)
        return phi

    def incoming(self, phi: Value, operands: Mapping[Block, Value]) -> None:
        """Say what `phi` is on the edge from each predecessor."""
        self._incoming[phi] = {**self._incoming.get(phi, {}), **operands}

    def end(
        self,
        kind: Op | str,
        *controls: Value,
        to: Iterable[Block] = (),
        auxint: Any = 0,
        aux: Any = None,
    ) -> None:
        block = self.block
        if block.succs or block.op is not ops.BlockPlain:
            raise DslcError(f"{block} has ended already")
        block.become(self._op(kind, self.target.blocks, "block"), controls, auxint, aux)
        block.succs = list(to)
        for succ in block.succs:
            succ.preds.append(block)

    def jump(self, to: Block) -> None:
        self.end(ops.BlockPlain, to=[to])

    def branch(self, condition: Value, yes: Block, no: Block) -> None:
        self.end(ops.BlockIf, condition, to=[yes, no])

    def ret(self, *results: Value) -> None:
        """Return the results. Memory comes last, if the function has any."""
        parts = [
            *self.func.results,
            *[r.type for r in results[len(self.func.results) :]],
        ]
        of = types.tuple_of(*parts) if parts[1:] else parts[0] if parts else types.VOID
        self.end(ops.BlockRet, self.value(ops.MakeResult, of, *results))

    def finish(self, check: bool = True) -> Function:
        for phi, operands in self._incoming.items():
            for pred in phi.block.preds:
                if pred not in operands:
                    raise DslcError(f"the phi {phi} has no operand for {pred}")
            phi.become(ops.Phi, tuple([operands[pred] for pred in phi.block.preds]))
        self._incoming.clear()
        if check:
            self.target.check(self.func)
        return self.func

    def _op(self, op: Op | str, known: Mapping[str, Op], noun: str) -> Op:
        if isinstance(op, Op):
            return op
        if op not in known:
            message = f"{self.target.name} has no {noun} named `{op}`"
            raise DslcError(f"{message}; {suggest(op, known)}".removesuffix("; "))
        return known[op]

    def _type(self, of: Type | str) -> Type:
        try:
            return of if isinstance(of, Type) else self.target.definition.type_named(of)
        except ValueError as error:
            message = f"`{of}` is no type of {self.target.name}; {error}"
            raise DslcError(message) from None
