"""Replaces a value by an equal one that dominates it."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from dslc.ssa.analysis.cfg import sweep_out
from dslc.ssa.analysis.dominators import dominators
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import SELECTORS, Forwarded, Op, Phi
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.types import INDEX, MEM, Type


def cse(func: Function, progress: Progress) -> None:
    # This runs several times in a pipeline, so its common cases are spelled out.
    progress.order()
    tree, entry, types_matter = dominators(func), func.blocks[0], func.types_matter
    # In preorder, a value that does not dominate the present block dominates no later one.
    latest: dict[Hashable, Value] = {}
    claim = latest.setdefault
    phis = []
    shared = moved = phis_changed = False
    key: Hashable
    for block in tree.preorder:
        leaving = False
        for value in block.values:
            op, args = value.op, value.args
            if shared:
                for arg in args:
                    if arg.op is Forwarded:
                        args = value.args = value.operands()
                        phis_changed |= op is Phi
                        break
            if op.untyped and not types_matter:
                if op.commutative and args[0].id > args[1].id:
                    args = args[1::-1] + args[2:]
                key = op, args, value.auxint, value.aux
                if (equal := claim(key, value)) is value and args:
                    continue
            elif op.effect or (value.type is MEM and op.pinned and op is not Phi):
                continue  # a store ends its memory, so no later one is equal
            else:
                if op is Phi:
                    phis.append(value)
                key = _key(value, types_matter)
                try:
                    equal = claim(key, value)
                except TypeError:  # an opaque aux that cannot be hashed
                    equal = value
            if equal is not value:
                if equal.op is op and (
                    equal.block is block or tree.dominates(equal.block, block)
                ):
                    _replace(value, equal)
                    shared = leaving = True
                    continue
                latest[key] = value
            # Constants go to the entry and selectors to their tuple, where all can share them.
            if not args:
                if block is not entry and not op.faults:
                    moved = leaving = _move(value, entry)
            elif op in SELECTORS and args[0].block is not block:
                moved = leaving = _move(value, args[0].block)
        if leaving:
            block.values = [
                value
                for value in block.values
                if value.block is block and value.op is not Forwarded
            ]
        for arg in block.args:
            if arg.op is Forwarded:
                block.args = block.operands()
    if shared:
        for phi in phis:
            before, phi.args = phi.args, phi.operands()
            phis_changed |= phi.args != before
        if not progress.clean:
            sweep_out(func)
    if shared or moved:
        # A phi may now be trivial, or equal to another.
        progress.changed(progress.clean and not (phis_changed or types_matter))
    if not (phis_changed or types_matter):
        progress.finished.add(cse)


def _replace(value: Value, equal: Value) -> None:
    if value.type.size > equal.type.size:
        equal.type = value.type
    equal.uses += 1  # it must outlive `value`, even if nothing uses either
    value.forward(equal)
    equal.uses -= 1


def _move(value: Value, block: Block) -> bool:
    value.block = block
    block.values.append(value)
    return True


def _key(value: Value, types_matter: bool) -> Hashable:
    op, args, aux = value.op, value.args, value.aux
    if op.commutative and len(args) > 1 and args[0].id > args[1].id:
        args = (args[1], args[0], *args[2:])
    if op is Phi:
        aux = value.block
    elif op.opaque:  # where 1 == True, and 0.0 == -0.0
        aux = aux, repr(aux), repr(value.auxint)
    family = (op, value.type) if types_matter else _family(op, value.type)
    return family, args, value.auxint, aux


@lru_cache(1 << 12)
def _family(op: Op, of: Type) -> Hashable:
    """The op, and what of a value's type matters to the bits that it has."""
    if len(op.signatures) == 1 and op.signatures[0].result.register:
        return op
    parts = of.parts or (of,)
    return op, *[
        p.bits if p.category in ("int", "ptr") and p is not INDEX else p for p in parts
    ]
