"""Orders the values of a block: phis, then by operands, memory and effects."""

from __future__ import annotations

from collections import defaultdict
from heapq import heappop, heappush

from dslc.ssa.analysis.cfg import reverse_postorder
from dslc.ssa.analysis.memory import States, makes_memory
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import SELECTORS, Arg, Copy, MakeTuple, Phi
from dslc.ssa.passes.recompute import recompute_status
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.types import FLAGS, MEM

_Ranks = dict[Value, float]
_AT_ONCE = -1
_PASSING = SELECTORS | {Arg, Copy, MakeTuple}  # the structural ops that may give flags


def schedule(func: Function, progress: Progress) -> None:
    """Move each maker of flags or of a carry next to its users, or else repeat it there."""
    at_risk = False
    for block in func.blocks:
        makers = []
        for value in block.values:
            if (value.op.uses_status or value.op in _PASSING) and _makes_flags(value):
                makers.append(value)
        if len(makers) == 1 and _only_decides_branch(makers[0], block):
            block.values.remove(makers[0])
            block.values.append(makers[0])
        elif makers:
            at_risk = True
            if ranks := _flag_ranks(block, set(makers)):
                order_values(block, ranks)
    if at_risk:
        recompute_status(func, func.blocks if func.ordered else reverse_postorder(func))
    progress.changed(clean=False)
    func.scheduled = True


def _only_decides_branch(maker: Value, block: Block) -> bool:
    """Whether `maker` is the usual compare, which can simply go last."""
    op = maker.op
    is_free = not (op.pinned or op.effect or op.faults)
    return is_free and maker.uses == 1 and maker in block.args


def order_values(block: Block, ranks: _Ranks | None = None) -> None:
    """Give the block a valid order. Of the ready values, the lowest in rank goes first.

    A value that `ranks` does not name has its present position as its rank.
    """
    values = block.values
    order = [value for value in values if value.op is Phi]
    unplaced = {value for value in values if value.op is not Phi}
    earlier = _memory_order(values)
    if ranks:
        rank = [ranks.get(value, at) for at, value in enumerate(values)]
        values = [values[at] for at in sorted(range(len(rank)), key=rank.__getitem__)]
    # A value that is not ready in its turn waits here, for one of those that it needs.
    waiting: dict[Value, list[tuple[int, Value, list[Value]]]] = {}
    for turn, due in enumerate(values):
        if due.op is Phi:
            continue
        if due not in waiting and due not in earlier and unplaced.isdisjoint(due.args):
            unplaced.remove(due)  # the common case, without the heap
            order.append(due)
            continue
        ready = [(turn, due, [*due.args, *earlier.pop(due, ())])]
        while ready:
            _, value, needs = entry = heappop(ready)
            while needs and needs[-1] not in unplaced:
                needs.pop()
            if needs:
                waiting.setdefault(needs[-1], []).append(entry)
                continue
            unplaced.remove(value)
            order.append(value)
            for entry in waiting.pop(value, ()):
                heappush(ready, entry)
    if unplaced:  # a cycle: the function is ill-formed, and the checker can say why
        order += [value for value in block.values if value in unplaced]
    block.values = order


def _memory_order(values: list[Value]) -> dict[Value, list[Value]]:
    """Return what must precede each value, besides its operands.

    Readers of a memory precede the value that ends it. Effects keep their order, and
    an op that faults stays behind them, since a check may be what makes it safe.
    """
    states = States()
    readers: dict[Value, list[Value]] = defaultdict(list)
    earlier = {}
    checks = {}
    last_effect = None
    for value in values:
        if value.op.pinned and value.op is not Phi:
            for arg in value.args:
                if arg.type is MEM and makes_memory(value):
                    earlier[value] = readers[states[arg]]
                elif arg.type is MEM:
                    readers[states[arg]].append(value)
        op = value.op
        if last_effect and (op.effect or (op.faults and not op.pinned)):
            checks[value] = last_effect
        if op.effect:
            last_effect = value
    for value, effect in checks.items():
        earlier[value] = [*earlier.get(value, ()), effect]
    return earlier


def _flag_ranks(block: Block, producers: set[Value]) -> _Ranks:
    """Rank a producer of flags just before its chain's last user, and the users next."""
    due: _Ranks = {arg: len(block.values) for arg in block.args if arg in producers}
    ranks: _Ranks = {}
    for at in range(len(block.values) - 1, -1, -1):
        value = block.values[at]
        if value.op is Phi:
            break
        flags = [arg for arg in value.args if arg in producers]
        if value in due:
            ranks[value] = due[value] - 0.5
        if flags:
            ranks[value] = _AT_ONCE - (value.op in SELECTORS)
        if value in producers or value.op not in SELECTORS:
            for producer in flags:
                due[producer] = max(due.get(producer, 0), due.get(value, at))
    return ranks


def _makes_flags(value: Value) -> bool:
    op = value.op
    if value.type is FLAGS or op.carry or FLAGS in value.type.parts:
        return op is not Phi
    return op in SELECTORS and value.args[0].op.carry and value.selected() == 1
