"""Orders the values of a block: phis, then by operands, memory and effects."""

from __future__ import annotations

from heapq import heapify, heappop, heappush
from itertools import pairwise

from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.memory import States, makes_memory
from dslc.ssa.ops import SELECTORS, Phi
from dslc.ssa.types import FLAGS, MEM

_Ranks = dict[Value, float]
_AT_ONCE = -1


def schedule(func: Function) -> None:
    """Bring each maker of flags or of a carry next to its users."""
    for block in func.blocks:
        if ranks := _flag_ranks(block):
            order_values(block, ranks)


def order_values(block: Block, ranks: _Ranks | None = None) -> None:
    """Give the block a valid order. Of the ready values, the lowest in rank goes first.

    A value that `ranks` does not name has its present position as its rank.
    """
    phis = [value for value in block.values if value.op is Phi]
    values = [value for value in block.values if value.op is not Phi]
    ranks = ranks or {}
    rank = [ranks.get(value, at) for at, value in enumerate(values, len(phis))]
    position = {value: at for at, value in enumerate(values)}
    operands = [
        (position[arg], at)
        for at, value in enumerate(values)
        for arg in value.args
        if arg in position
    ]
    # A cycle means an ill-formed function. Keep every value, for the checker to explain.
    for edges in (operands + _memory_edges(values), operands, []):
        if len(order := _sort(rank, edges)) == len(values):
            block.values = phis + [values[at] for at in order]
            return


def _memory_edges(values: list[Value]) -> list[tuple[int, int]]:
    """Readers of a memory precede the value that ends it; other effects keep their order."""
    states = States()
    readers: list[tuple[int, Value]] = []
    enders: dict[Value, int] = {}
    effects = []
    for at, value in enumerate(values):
        if value.op.pinned:
            for arg in value.args:
                if arg.type is MEM and makes_memory(value):
                    enders[states[arg]] = at
                elif arg.type is MEM:
                    readers.append((at, states[arg]))
        elif value.op.effect:
            effects.append(at)
    edges = [(at, enders[state]) for at, state in readers if state in enders]
    return edges + list(pairwise(effects))


def _sort(rank: list[float], edges: list[tuple[int, int]]) -> list[int]:
    followers: list[list[int]] = [[] for _ in rank]
    waiting = [0] * len(rank)
    for before, after in edges:
        followers[before].append(after)
        waiting[after] += 1
    ready = [(rank[at], at) for at, count in enumerate(waiting) if not count]
    heapify(ready)
    order = []
    while ready:
        _, at = heappop(ready)
        order.append(at)
        for follower in followers[at]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heappush(ready, (rank[follower], follower))
    return order


def _flag_ranks(block: Block) -> _Ranks:
    """Hold a maker back until its chain's last user is due; then the users follow at once."""
    makers = {value for value in block.values if _makes_flags(value)}
    if not makers:
        return {}
    due: _Ranks = {arg: len(block.values) for arg in block.args if arg in makers}
    ranks: _Ranks = {}
    for at in range(len(block.values) - 1, -1, -1):
        value = block.values[at]
        if value.op is Phi:
            break
        flags = [arg for arg in value.args if arg in makers]
        if value in due:
            ranks[value] = due[value] - 0.5
        if flags:
            ranks[value] = _AT_ONCE - (value.op in SELECTORS)
        if value in makers or value.op not in SELECTORS:
            for maker in flags:
                due[maker] = max(due.get(maker, 0), due.get(value, at))
    return ranks


def _makes_flags(value: Value) -> bool:
    if value.type is FLAGS or value.op.carry or FLAGS in value.type.parts:
        return value.op is not Phi
    return value.op in SELECTORS and value.args[0].op.carry and value.selected() == 1
