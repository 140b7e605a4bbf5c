"""Turns a model of a match into a runtime function, with inputs for it."""

from __future__ import annotations

from typing import Any, NamedTuple

from dslc.model import types
from dslc.model.structural import COPY, PHI, SELECTORS
from dslc.prove.matching import Match
from dslc.prove.nodes import Node, any_poison, is_integral
from dslc.prove.slots import slots_of
from dslc.smt import floats
from dslc.smt.solver import Model, is_true_in
from dslc.ssa import ops
from dslc.ssa import types as ssa_types
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.poison import POISON
from dslc.ssa.target import Target
from dslc.ssa.types import Type
from dslc.verify.counterexample.concrete import Concrete

_LARGEST_MEMORY = 1 << 20
_MOST_USES = 8
_Returned = list[tuple[Value, Type]]  # each value with the type to return it as


class Example(NamedTuple):
    """`target.run(function, arguments, memory)` returns what `root` holds.

    If the root is a block, it returns 1 from the first successor and 2 from the second.
    Flags and opaque values come in as arguments. `memory` is None if it would be huge.
    """

    target: Target  # with the model's options
    function: Function
    root: Value | Block
    arguments: list[Any]
    memory: bytearray | None
    values: dict[Node, Value]
    invented: bool  # a string, an op or an opaque object in it is a mere stand-in
    exact: bool  # the types, and all that the solver chose, are as in the model


def realize(found: Match, model: Model) -> Example:
    """Build the matched values. Minimize the model first, to have low addresses.

    Values that the model puts in different blocks share one here, and a property sees
    the variables as arguments, so a rule that asks about those may not fire.
    """
    return _ExampleBuilder(Concrete(found.case, model)).example(found.root)


def _is_invented(node: Node) -> bool:
    held = node.slot.type, *(payload.type for payload, _ in node.payloads)
    parts = (part for of in held for part in types.within(of))
    return any(types.is_opaque(of) or of in (types.STRING, types.OP) for of in parts)


class _ExampleBuilder:
    def __init__(self, concrete: Concrete) -> None:
        self.concrete = concrete
        self.builder = concrete.target.builder("example", (), ())
        self.entry = self.builder.block
        self.arguments: list[Any] = []
        self.initial_memory: Value | None = None
        self.bytes: dict[int, int] = {}
        self.values: dict[Node, Value] = {}

    def example(self, root: Node) -> Example:
        concrete, builder = self.concrete, self.builder
        assert root.op
        below = root.walk()[:-1]
        # Inputs first, since they belong in the entry.
        for node in sorted(below, key=lambda node: bool(node.args)):
            self.value(node)
        made: Value | Block
        if root.op.is_block:
            made = self.block_end(root)
        else:
            made = self.value(root)
            self.finish(self.observed(root, made), self.spare_uses())
        # IDs are compared, so they must come in the model's order.
        ranked = [self.values[n] for n in self.values if "ID" in n.attributes]
        wanted = {self.values[n]: concrete.attribute(n, "ID", 0) for n in self.values}
        distinct = sorted(set(ranked), key=wanted.__getitem__)
        for value, number in zip(distinct, sorted(v.id for v in distinct), strict=True):
            value.id = number
        size = max(map(concrete.number, concrete.case.addresses), default=0) + 16
        memory = None
        if size <= _LARGEST_MEMORY:
            memory = bytearray(self.bytes.get(at, 0) for at in range(size))
        function = builder.finish(check=False)
        invented = any(map(_is_invented, root.walk()))
        return Example(
            concrete.target,
            function,
            made,
            self.arguments,
            memory,
            self.values,
            invented,
            exact=not invented and self.is_exact(),
        )

    def is_exact(self) -> bool:
        case = self.concrete.case
        if case.limits or case.missing or case.calls.keys() - {"address"}:
            return False
        return all(
            value.type is self.concrete.type(node.type) and "ID" not in node.attributes
            for node, value in self.values.items()
        )

    def argument(self, of: Type, given: Any) -> Value:
        self.builder.func.params += (of,)
        self.arguments.append(given)
        return self.builder.arg(len(self.arguments) - 1)

    def value(self, node: Node) -> Value:
        if node not in self.values:
            key = self.concrete.identity(node)
            twins = (
                n for n in self.concrete.case.nodes if self.concrete.identity(n) == key
            )
            first = max(twins, key=lambda twin: twin.op is not None)
            self.values[node] = self.make(node) if first is node else self.value(first)
        return self.values[node]

    def make(self, node: Node) -> Value:
        concrete, builder = self.concrete, self.builder
        of = concrete.type(node.type)
        if node.op is None or node.op.name in ("Arg", "InitMem"):
            return self.input(node, of)
        args = [self.value(arg) for arg in node.args]
        if node.op is PHI:
            return self.phi(of, args, node.taken)
        auxint, aux = concrete.payloads(node)
        if node.op.target is None and args[0].type.parts and node.op is not COPY:
            of = args[0].type.parts[SELECTORS.get(node.op, auxint)]
        return builder.value(node.op.name, of, *args, auxint=auxint, aux=aux)

    def input(self, node: Node, of: Type) -> Value:
        concrete = self.concrete
        if node.slot.type is types.MEM:
            self.bytes |= concrete.memory(node.stored).nonzero()
            if self.initial_memory is None:
                self.initial_memory = self.builder.value(ops.InitMem, of)
            return self.initial_memory
        if is_true_in(concrete.model, any_poison(node.poison)):
            return self.argument(of, POISON)
        if isinstance(node.stored, floats.Float):
            of = ssa_types.FLOAT32 if node.stored.width == 32 else of
            held = floats.convert(node.stored, ssa_types.float_format(of))
            return self.argument(of, concrete.number(held.bits))
        return self.argument(of, concrete.value(node.slot.type, node.stored))

    def phi(self, of: Type, args: list[Value], taken: int) -> Value:
        """Fan out to one predecessor for each operand, and join them again."""
        builder, incoming = self.builder, {}
        arms = []
        for i, arg in enumerate(args):
            arms.append(builder.new_block())
            incoming[arms[-1]] = arg
            if i == len(args) - 1:
                builder.jump(arms[-1])
            else:
                rest = builder.new_block()
                builder.end(
                    ops.BlockFirst, to=[arms[-1], rest][:: 1 if i == taken else -1]
                )
                builder.block = rest
        join = builder.new_block()
        for builder.block in arms:
            builder.jump(join)
        builder.block = join
        phi = builder.phi(of)
        builder.incoming(phi, incoming)
        return phi

    def observed(self, root: Node, value: Value) -> _Returned:
        """The values that show what the root holds."""
        holder = slots_of(self.concrete.case.target).holder(root.slot)
        if not value.type.parts:
            whole = root.slot.kind.register and is_integral(holder)
            return [(value, ssa_types.UINT64 if whole else value.type)]
        return [
            (self.builder.value(ops.SelectN, part, value, auxint=i), part)
            for i, part in enumerate(value.type.parts)
        ]

    def spare_uses(self) -> _Returned:
        """Extra results, which give each value as many uses as the model asks for."""
        return [
            (value, value.type)
            for node, value in self.values.items()
            for _ in range(
                value.uses, min(self.concrete.attribute(node, "Uses", 0), _MOST_USES)
            )
            if node.name != "v" and value.type.size
        ]

    def finish(self, results: _Returned, spare: _Returned) -> None:
        memories = [value for value, of in results if of is ssa_types.MEM]
        shown = [pair for pair in results if pair[1] is not ssa_types.MEM] + spare
        self.builder.func.results = tuple(of for _, of in shown)
        self.builder.ret(*(value for value, _ in shown), *memories)

    def block_end(self, root: Node) -> Block:
        builder = self.builder
        assert root.op and root.op.successors is not None
        block, builder.block = builder.block, self.entry
        count = root.op.successors
        marks = [self.argument(ssa_types.INT64, i + 1) for i in range(count)]
        builder.block = block
        successors = [builder.new_block() for _ in marks]
        auxint, aux = self.concrete.payloads(root)
        controls = map(self.value, root.args)
        builder.end(root.op.name, *controls, to=successors, auxint=auxint, aux=aux)
        spare = self.spare_uses()
        for builder.block, mark in zip(successors, marks, strict=True):
            self.finish([(mark, mark.type)], spare)
        return block
