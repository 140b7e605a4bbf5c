"""Runs a function, with the evaluators that are generated from the ops' meanings."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from dslc.diagnostics import count
from dslc.errors import DslcError, Panic
from dslc.ssa import kinds, ops, types
from dslc.ssa.arith import narrow_float32, pattern_of, widen_float32
from dslc.ssa.check.signatures import choose_signature, widths_of
from dslc.ssa.definition import Definition
from dslc.ssa.errors import StepLimit, explained
from dslc.ssa.ir import Block, Function, Node, Value
from dslc.ssa.kinds import Kind
from dslc.ssa.meanings import Evaluator
from dslc.ssa.ops import Arg, BlockExit, BlockPlain, BlockRet, InitMem, Op, Phi
from dslc.ssa.poison import POISON, with_poison
from dslc.ssa.text.printer import format_node
from dslc.ssa.types import Type

_STRUCTURAL: dict[Op, Evaluator] = {
    ops.Copy: lambda auxint, aux, x: x,
    ops.MakeTuple: lambda auxint, aux, *parts: parts,
    ops.MakeResult: lambda auxint, aux, *parts: parts,
    ops.Select0: lambda auxint, aux, parts: parts[0],
    ops.Select1: lambda auxint, aux, parts: parts[1],
    ops.SelectN: lambda auxint, aux, parts: parts[auxint],
    ops.BlockIf: lambda auxint, aux, condition: condition & 0xFF,
    ops.BlockFirst: lambda auxint, aux: True,
}
_NUMERIC = ("int", "ptr", "bool", "float")
_ALL_64 = (1 << 64) - 1
_SCRAMBLE = 0x9E37_79B9_7F4A_7C15  # odd, so that each argument gets its own junk


class Interpreter:
    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        held = {of for register in definition.registers for of in register.types}
        self.adds_junk = types.INT8 in held
        self.widens_floats = types.FLOAT32 in held
        self.by_op = dict(_STRUCTURAL)  # those with one signature
        if definition.has_poison:
            self.by_op = {op: with_poison(op, run) for op, run in _STRUCTURAL.items()}
        self.by_types: dict[Hashable, Evaluator] = {}

    def run(
        self, func: Function, arguments: Sequence[Any], memory: bytearray, steps: int
    ) -> list[Any]:
        if len(arguments) != len(func.params):
            wanted = count(len(func.params), "argument")
            raise DslcError(f"{func.name} takes {wanted}, not {len(arguments)}")
        inputs = [
            self.encode_argument(at, of, arguments[at])
            for at, of in enumerate(func.params)
        ]
        outputs = self.execute(func, inputs, memory, steps)
        return [
            self.decode_result(of, outputs[at]) for at, of in enumerate(func.results)
        ]

    def execute(
        self, func: Function, inputs: list[Any], memory: bytearray, limit: int
    ) -> Any:
        by_op = self.by_op.get
        held: dict[Value, Any] = {}
        block = func.blocks[0]
        steps = limit
        node: Node = block
        try:
            while (steps := steps - len(block.values) - 1) >= 0:
                for node in block.values:
                    evaluate = by_op(node.op)
                    args = node.args
                    if evaluate is None:
                        if node.op is Phi:
                            continue
                        if node.op is Arg:
                            held[node] = inputs[node.auxint]
                            continue
                        if node.op is InitMem:
                            held[node] = memory
                            continue
                        evaluate = self.evaluator(node)
                    # Spelling out the common counts is nearly twice as fast as `*`.
                    arity = len(args)
                    if arity == 2:
                        x, y = args
                        held[node] = evaluate(node.auxint, node.aux, held[x], held[y])
                    elif arity == 1:
                        held[node] = evaluate(node.auxint, node.aux, held[args[0]])
                    elif arity == 0:
                        held[node] = evaluate(node.auxint, node.aux)
                    else:
                        operands = map(held.__getitem__, args)
                        held[node] = evaluate(node.auxint, node.aux, *operands)

                node = block
                if block.op is BlockRet:
                    return held[block.args[0]]
                if block.op is BlockPlain:
                    taken = 0
                elif block.op is BlockExit or not block.succs:
                    raise Panic("the function exits")
                else:
                    evaluate = by_op(block.op) or self.evaluator(block)
                    operands = map(held.__getitem__, block.args)
                    taken = 0 if evaluate(block.auxint, block.aux, *operands) else 1
                source, block = block, block.succs[taken]
                if block.values and block.values[0].op is Phi:
                    _read_phis(block, source.edge(taken), held)
        except Exception as error:
            raise explained(error, format_node(node, labelled=True)) from error
        raise StepLimit(f"{func.name} has not returned after {limit:,} steps")

    def evaluator(self, node: Node) -> Evaluator:
        op = node.op
        if len(op.signatures) == 1 and not op.generic:
            return self.by_op.setdefault(op, self.prepare(node))
        key = (
            op,
            node.aux if op.signatures[0].aux else None,
            node.type,
            *[arg.type for arg in node.args],
        )
        return self.by_types.get(key) or self.by_types.setdefault(
            key, self.prepare(node)
        )

    def prepare(self, node: Node) -> Evaluator:
        op, number = node.op, choose_signature(node)
        evaluate = self.definition.evaluators.get((op, number))
        if evaluate is None:
            target = self.definition.name
            raise DslcError(f"cannot run {node}: {op} has no meaning in {target}")
        signature = op.signatures[number]
        if op.generic:
            evaluate = partial(evaluate, **widths_of(node))
        if self.definition.has_poison:
            evaluate = with_poison(op, evaluate)
        if not self.widens_floats or not any(
            map(_has_float32, (*signature.operands, signature.result))
        ):
            return evaluate

        def on_widened(auxint: Any, aux: Any, *operands: Any) -> Any:
            pairs = zip(signature.operand_kinds(len(operands)), operands, strict=True)
            narrow = [_convert(narrow_float32, kind, x) for kind, x in pairs]
            result = evaluate(auxint, aux, *narrow)
            return _convert(widen_float32, signature.result, result)

        return on_widened

    def encode_argument(self, at: int, of: Type, argument: Any) -> Any:
        if argument is POISON and self.definition.has_poison:
            return argument
        if of.category == "opaque" or (
            of is types.FLAGS and hasattr(argument, "_fields")
        ):
            return argument
        if of.parts and isinstance(argument, tuple) and len(argument) == len(of.parts):
            return tuple(map(partial(self.encode_argument, at), of.parts, argument))
        if of.category not in _NUMERIC:
            raise DslcError(f"argument {at} is no {of}: {argument!r}")
        bits = of.bits
        try:
            if isinstance(argument, float) and of.category == "float":
                argument = pattern_of(argument, types.float_format(of))
            pattern = argument.__index__() & (1 << bits) - 1
        except (AttributeError, OverflowError):
            raise DslcError(f"argument {at} is no {of}: {argument!r}") from None
        if of.category == "float":
            widen = self.widens_floats and of is types.FLOAT32
            return widen_float32(pattern) if widen else pattern
        if of is types.BOOL:
            pattern = int(pattern != 0)
        if self.adds_junk:
            junk = (pattern + at + 1) * _SCRAMBLE >> 7 | 1
            pattern |= junk << bits & _ALL_64
        return pattern

    def decode_result(self, of: Type, result: Any) -> Any:
        if result is POISON:
            return (POISON,) * len(of.parts) or POISON
        if of.parts:
            return tuple(map(self.decode_result, of.parts, result))
        if of.category not in _NUMERIC:
            return result
        if self.widens_floats and of is types.FLOAT32:
            return narrow_float32(result)
        return result & (1 << of.bits) - 1


def _read_phis(block: Block, edge: int, held: dict[Value, Any]) -> None:
    arriving = []
    for phi in block.values:
        if phi.op is not Phi:
            break
        arriving.append((phi, held[phi.args[edge]]))
    held.update(arriving)


def _has_float32(kind: Kind) -> bool:
    return kind == kinds.FLOAT32 or any(map(_has_float32, kind.parts))


def _convert(change: Callable[[int], int], kind: Kind, held: Any) -> Any:
    if held is POISON:
        return held
    if kind.parts:
        pairs = zip(kind.parts, held, strict=True)
        return tuple([_convert(change, part, item) for part, item in pairs])
    return change(held) if kind == kinds.FLOAT32 else held
