"""Replaces a value by an equal one that dominates it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache

from dslc.ssa.analysis.cfg import order_blocks, sweep_out
from dslc.ssa.analysis.dominators import Dominators
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import SELECTORS, Forwarded, Op, Phi
from dslc.ssa.types import Type


def cse(func: Function) -> None:
    order_blocks(func)
    dominators = Dominators(func.blocks)
    # In preorder, a value that does not dominate the present block dominates no later one.
    families: dict[Hashable, dict[Hashable, Value]] = defaultdict(dict)
    phis = []
    for block in dominators.preorder():
        staying = []
        for value in block.values:
            op = value.op
            for arg in value.args:
                if arg.op is Forwarded:
                    value.args = value.operands()
                    break
            if op is Phi:
                phis.append(value)
            if op.effect:
                staying.append(value)
                continue
            latest = families[_family(op, value.type)]
            key = (_key(value), value.type) if func.types_matter else _key(value)
            try:
                equal = latest.get(key)
            except TypeError:  # an opaque aux that cannot be hashed
                key, equal = value, None
            if equal and equal.op is op and dominators.dominates(equal.block, block):
                if value.type.size > equal.type.size:
                    equal.type = value.type
                equal.uses += 1  # it must outlive `value`, even if nothing uses either
                value.forward(equal)
                equal.uses -= 1
                continue
            latest[key] = value
            if value.args and op not in SELECTORS:
                staying.append(value)
            else:
                value.block = target = _target_block(value)
                (staying if target is block else target.values).append(value)
        block.values = staying
        block.args = block.operands()
    for phi in phis:
        phi.args = phi.operands()
    sweep_out(func)


def _key(value: Value) -> Hashable:
    """Return what distinguishes the values of one family."""
    op, args, aux = value.op, value.args, value.aux
    if op.commutative and len(args) > 1 and args[0].id > args[1].id:
        args = (args[1], args[0], *args[2:])
    if op is Phi:
        aux = value.block
    elif op.opaque:  # where 1 == True, and 0.0 == -0.0
        aux = aux, repr(aux), repr(value.auxint)
    elif op.auxint is None and aux is None:
        return args
    return value.auxint, aux, args


@lru_cache(1 << 12)
def _family(op: Op, of: Type) -> Hashable:
    """The op, and what of a value's type matters to the bits that it has."""
    if len(op.signatures) == 1 and op.signatures[0].result.register:
        return op
    parts = of.parts or (of,)
    return op, *[p.size if p.category in ("int", "ptr") else p for p in parts]


def _target_block(value: Value) -> Block:
    """Constants go to the entry and selectors to their tuple, where all can share them."""
    if value.args:
        return value.args[0].block
    return value.block if value.op.faults else value.block.func.blocks[0]
