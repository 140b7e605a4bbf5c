"""Computes flags or a carry again wherever they are overwritten before they are read."""

from __future__ import annotations

from dslc.ssa.analysis import status
from dslc.ssa.analysis.cfg import sweep_out
from dslc.ssa.analysis.status import Holders, Read
from dslc.ssa.ir import Block, Function, Node, Value, release

# For a node that reads both registers, where the maker of one may overwrite the other.
_ATTEMPTS = 3
_Origin = tuple[Value, tuple[int, ...]]  # a maker, and a part of its tuple


def recompute_status(func: Function, blocks: list[Block]) -> None:
    """`blocks` are the reachable ones, in reverse postorder."""
    at_end: dict[Block, Holders] = {}
    repairer = _Repairer()
    for block in blocks:
        # Nothing is kept round a loop: a back edge has no entry yet.
        holders = status.agreed([at_end.get(pred, {}) for pred in block.preds])
        if block.values or block.op.uses_status:
            repairer.repair(block, holders)
        at_end[block] = holders
    if repairer.replaced:
        func.fresh.clear()
        release(tuple(repairer.replaced))
        sweep_out(func)


class _Repairer:
    def __init__(self) -> None:
        # For each copy of a maker: what it repeats, and the operand to use for that.
        self.copies: dict[Node, tuple[_Origin, Value]] = {}
        self.replaced: list[Value] = []  # each has one use too many until the end

    def repair(self, block: Block, holders: Holders) -> None:
        placed: list[Value] = []
        for value in block.values:
            if value.op.uses_status:
                self.supply(value, block, holders, placed)
            placed.append(value)
        if block.op.uses_status:
            self.supply(block, block, holders, placed)
        block.values = placed

    def supply(
        self, user: Node, block: Block, holders: Holders, placed: list[Value]
    ) -> None:
        """Place what `user` needs before it. A link of a carry chain needs the one before."""
        waiting: list[tuple[Node, list[Value], int]] = [(user, [], _ATTEMPTS)]
        while waiting:
            node, values, attempts = waiting.pop()
            reads = status.reads(node)
            lost = reads and [r for r in reads if not self.find(node, r, holders)]
            if lost and attempts:
                made = self.copy(lost[0], block)
                self.repoint(node, lost[0], made[-1])
                waiting += (node, values, attempts - 1), (made[0], made, _ATTEMPTS)
            else:
                status.step(holders, node, reads)
                placed += values

    def find(self, node: Node, read: Read, holders: Holders) -> bool:
        """Whether `read` needs nothing computed. It may take an earlier copy instead."""
        holder = holders.get(read.register)
        if holder is read.maker or not read.can_repeat:
            return True
        if holder in self.copies:
            origin, operand = self.copies[holder]
            if origin == self.origin(read):
                self.repoint(node, read, operand)
                return True
        return False

    def copy(self, read: Read, block: Block) -> list[Value]:
        """Return a new maker, and then its selectors."""
        maker = read.maker
        made = [block.new(maker.op, maker.type, maker.args, maker.auxint, maker.aux)]
        for part in read.selectors:
            made.append(block.new(part.op, part.type, (made[-1],), part.auxint))
        self.copies[made[0]] = self.origin(read), made[-1]
        return made

    def origin(self, read: Read) -> _Origin:
        if read.maker in self.copies:
            return self.copies[read.maker][0]
        return read.maker, read.path

    def repoint(self, node: Node, read: Read, operand: Value) -> None:
        at = read.place
        self.replaced.append(node.args[at])
        node.args = (*node.args[:at], operand, *node.args[at + 1 :])
        operand.uses += 1
