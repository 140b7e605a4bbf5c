"""The order of a function's blocks, and the removal of edges."""

from __future__ import annotations

from collections.abc import Sequence

from dslc.ssa.ir import Block, Function, release
from dslc.ssa.ops import Dead, Phi


def reverse_postorder(func: Function) -> list[Block]:
    """Return the reachable blocks. A first successor comes before a second."""
    entry = func.blocks[0]
    if not entry.succs:
        return [entry]
    order = []
    seen = {entry}
    stack = [(entry, reversed(entry.succs))]
    while stack:
        block, succs = stack[-1]
        for succ in succs:
            if succ not in seen:
                seen.add(succ)
                if succ.succs:
                    stack.append((succ, reversed(succ.succs)))
                    break
                order.append(succ)
        else:
            order.append(block)
            stack.pop()
    order.reverse()
    return order


def order_blocks(func: Function) -> None:
    """Sort and number the blocks in reverse postorder, and remove unreachable ones."""
    before, func.blocks = func.blocks, reverse_postorder(func)
    func.ordered, func.dominators = True, None
    func.memo.clear()
    for index, block in enumerate(func.blocks):
        block.index = index
    if len(before) != len(func.blocks):
        _remove_unreachable(func, before)


def has_loop_phi(block: Block) -> bool:
    """Whether a back edge leads to a phi of `block`. The blocks must be in order."""
    if block.values and block.values[0].op is Phi:
        for pred in block.preds:
            if pred.index >= block.index:
                return True
    return False


def keep_preds(block: Block, kept: Sequence[int]) -> None:
    """Remove the other edges into `block`, and their phi operands."""
    block.preds = [block.preds[at] for at in kept]
    for phi in block.values:
        if phi.op is Phi:
            phi.become(Phi, tuple([phi.args[at] for at in kept]))


def sweep_out(func: Function) -> None:
    """Take the values that were dropped out of their blocks."""
    for block in func.blocks:
        for value in block.values:
            if value.op is Dead:
                block.values = [kept for kept in block.values if kept.op is not Dead]
                break


def _remove_unreachable(func: Function, blocks: list[Block]) -> None:
    reachable = set(func.blocks)
    for block in blocks:
        if block in reachable:
            kept = [at for at, pred in enumerate(block.preds) if pred in reachable]
            if len(kept) != len(block.preds):
                keep_preds(block, kept)
        else:
            release(block.args)
            for value in block.values:
                value.drop()
    sweep_out(func)
