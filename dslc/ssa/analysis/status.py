"""Which values read and write the status registers: the flags and the carry bit.

A machine has one of each, so a value that is kept there lasts only until the next write.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

from dslc.ssa.ir import Node, Value
from dslc.ssa.ops import SELECTORS, Arg, Copy, MakeTuple
from dslc.ssa.types import FLAGS, Type

Register = Literal["flags", "carry"]
Holders = dict[Register, Node]  # the last to write each, where that is known


class Read(NamedTuple):
    """An operand that must be in a status register."""

    register: Register
    place: int  # among the operands
    maker: Value
    selectors: tuple[Value, ...]  # which lead from the maker to the operand

    @property
    def can_repeat(self) -> bool:
        """Whether the maker may run again. If not, a back end has to save what it made."""
        op = self.maker.op
        if self.register == "carry":
            return op.carry and self.path == (1,) and not (op.effect or op.pinned)
        return not (op.effect or op.pinned or op is Arg)

    @property
    def path(self) -> tuple[int, ...]:
        return tuple([selector.selected() for selector in self.selectors])


def reads(node: Node) -> list[Read]:
    found = []
    if node.op.uses_status:
        for place, arg in enumerate(node.args):
            if arg.type is FLAGS:
                found.append(Read("flags", place, *_trace(arg)))
        if node.op.reads_carry and node.args:
            found.append(Read("carry", len(node.args) - 1, *_trace(node.args[-1])))
    return found


def step(holders: Holders, node: Node, its_reads: list[Read]) -> None:
    """Update `holders` to what they are after `node`."""
    op = node.op
    if op.uses_status:
        for read in its_reads:
            if not read.can_repeat:  # loading what a back end has saved is a write too
                holders[read.register] = node
        if op.overwrites_flags or _has_flags(node.type):
            holders["flags"] = node
        if op.overwrites_carry or op.carry:
            holders["carry"] = node


def agreed(arriving: list[Holders]) -> Holders:
    """Return the holders that are the same on all the edges into a block."""
    holders = arriving[0].copy() if arriving else {}
    for other in arriving[1:]:
        holders = {r: node for r, node in holders.items() if other.get(r) is node}
    return holders


def _trace(value: Value) -> tuple[Value, tuple[Value, ...]]:
    """Follow copies and tuples back to the value that computes `value`."""
    selectors: list[Value] = []
    while True:
        if value.op is Copy:
            value = value.args[0]
        elif value.op in SELECTORS:
            selectors.append(value)
            value = value.args[0]
        elif value.op is MakeTuple and selectors:
            value = value.args[selectors.pop().selected()]
        else:
            return value, tuple(reversed(selectors))


def _has_flags(of: Type) -> bool:
    return of is FLAGS or (bool(of.parts) and any(map(_has_flags, of.parts)))
