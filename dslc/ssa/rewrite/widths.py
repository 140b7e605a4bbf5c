"""Restores exact operand widths in a partly lowered function.

On a machine, a rule may drop a truncation, and leave an operand of another width. But a
base target's rules were proved for exact widths, and the checker asks for them until the
function has a machine op. So a value of the right type is put on each such edge.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dslc.ssa import kinds, types
from dslc.ssa.check.signatures import alike, choose_signature, fits
from dslc.ssa.definition import Definition
from dslc.ssa.ir import Function, Node, Value
from dslc.ssa.kinds import Kind
from dslc.ssa.ops import SELECTORS, Copy, MakeResult, MakeTuple, Op, Phi, Signature
from dslc.ssa.types import Type

# Like a `Copy`, but no rule matches it, no property sees through it, and the driver keeps it.
_Resize = Op("Resize", Signature((kinds.ANY,), kinds.ANY))
_PASSING = SELECTORS | {Copy, Phi, MakeTuple, MakeResult}


def is_lowered(func: Function, definition: Definition) -> bool:
    """Whether `func` has an op of the machine."""
    machine = definition.machine_ops
    for block in func.blocks:
        for value in block.values:
            if value.op in machine:
                return True
    return not machine.isdisjoint([block.op for block in func.blocks])


def is_exact(func: Function, definition: Definition) -> bool:
    """Whether a well-formed function has exact widths, and no clean-up can change that."""
    machine = definition.machine_ops
    for block in func.blocks:
        if block.op in machine:
            return False
        for value in block.values:
            op = value.op
            if op in machine or (op.survives and value.args and _is_loose(value)):
                return False
    return True


def _is_loose(value: Value) -> bool:
    """Whether an operand has the wrong width. Most have the very type that is wanted."""
    op, of = value.op, value.type
    if op is Phi or op is Copy:
        for arg in value.args:
            if arg.type is not of:
                break
        else:
            return False
    elif op is MakeResult and tuple([arg.type for arg in value.args]) == of.parts:
        return False
    return any(_wrong_widths(value))


def make_exact(func: Function, definition: Definition) -> None:
    """Put a `Copy` wherever the checker would find an operand of the wrong width."""
    if not is_lowered(func, definition):
        _convert(func, Copy, lambda op: not op.survives)


@contextmanager
def exact_widths(func: Function, owner: Definition) -> Iterator[None]:
    """Give the ops of `owner` operands of their declared widths, for the duration."""
    own = {*owner.ops.values(), *owner.blocks.values()}
    _convert(func, _Resize, own.__contains__)
    try:
        yield
    finally:
        for value in func.values():
            if value.op is _Resize:
                value.op = Copy


def _convert(func: Function, op: Op, wants_exact: Callable[[Op], bool]) -> None:
    made: dict[Value, dict[Type, Value]] = {}
    for node in func.nodes():
        for at, wanted in _wrong_widths(node) if wants_exact(node.op) else ():
            arg = node.args[at]
            converted = made.setdefault(arg, {})
            if wanted not in converted:
                converted[wanted] = arg.block.new(op, wanted, (arg,))
            node.args = (*node.args[:at], converted[wanted], *node.args[at + 1 :])
            converted[wanted].uses += 1
            arg.uses -= 1
    func.fresh.clear()
    for block in {value.block for value in made}:
        order = [x for v in block.values for x in (v, *made.get(v, {}).values())]
        block.values = sorted(order, key=lambda value: value.op is not Phi)


def _wrong_widths(node: Node) -> Iterator[tuple[int, Type]]:
    """Yield the place of each operand of the wrong width, and the type that it should have."""
    op, of, args = node.op, node.type, node.args
    if op not in _PASSING:
        signature = op.signatures[choose_signature(node)]
        for at, kind in enumerate(signature.operand_kinds(len(args))):
            if not fits(kind, args[at].type, ()):
                yield at, _some_type(kind)
        return
    wanted = of.parts or (of,) if op in (MakeTuple, MakeResult) else (of,) * len(args)
    if isinstance(node, Value) and op in SELECTORS:
        parts = list(args[0].type.parts)
        parts[node.selected()] = of
        wanted = (types.tuple_of(*parts),)
    for at, arg in enumerate(args):
        if not alike(wanted[at], arg.type, ()):
            yield at, wanted[at]


def _some_type(kind: Kind) -> Type:
    if kind.parts:
        return types.tuple_of(*map(_some_type, kind.parts))
    return max(kind.types, key=lambda of: of.name)
