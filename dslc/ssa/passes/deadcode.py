"""Removes dead edges, blocks and values, copies and trivial phis, and merges blocks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from dslc.ssa.analysis.cfg import has_loop_phi, keep_preds
from dslc.ssa.ir import Block, Function, Value
from dslc.ssa.ops import BlockFirst, BlockPlain, Phi
from dslc.ssa.rewrite.driver import rewrite
from dslc.ssa.rewrite.progress import Progress
from dslc.ssa.ruleset import RuleSet

_NO_RULES = RuleSet("deadcode")


def deadcode(func: Function, progress: Progress) -> None:
    for block in func.blocks:
        if block.op is BlockFirst:
            _cut_dead_edges(func)
            progress.changed(clean=False)
            break
    progress.order()
    if not progress.clean:  # the driver drops all that use counts can show
        rewrite(func, _NO_RULES, None, None, progress)
    headers, can_merge = [], False
    for block in func.blocks:
        if len(block.preds) > 1:
            if has_loop_phi(block):
                headers.append(block)
        elif block.preds and block.preds[0].op is BlockPlain:
            can_merge = True
    if headers and _remove_dead_cycles(func, headers):
        progress.changed(clean=True)
    if can_merge:
        _merge_blocks(func)
        progress.changed(clean=True)
    progress.finished.add(deadcode)


def _cut_dead_edges(func: Function) -> None:
    func.ordered = False
    losing: dict[Block, set[Block]] = defaultdict(set)
    for block in func.blocks:
        if block.op is BlockFirst:
            block.op = BlockPlain
            losing[block.succs.pop()].add(block)
    for block, sources in losing.items():
        # The dead edge is the last one from its source.
        last = {pred: at for at, pred in enumerate(block.preds) if pred in sources}
        keep_preds(block, [at for at, p in enumerate(block.preds) if last.get(p) != at])


def _remove_dead_cycles(func: Function, headers: list[Block]) -> bool:
    """Return whether there were any. Each goes through a phi of a loop's header."""
    doubted = {v for block in headers for v in block.values if v.op is Phi}
    live: set[Value] = set()
    for roots in _roots(func):
        live.update(roots)
        for value in roots:
            if value.op is Phi:
                doubted.discard(value)
                if not doubted:
                    return False
            for arg in value.args:
                if arg not in live:
                    live.add(arg)
                    roots.append(arg)
    for block in func.blocks:
        for value in block.values:
            if value not in live:
                value.drop()
        block.values = [value for value in block.values if value in live]
    return True


def _roots(func: Function) -> Iterator[list[Value]]:
    """The values that are live in themselves. The blocks' ends mostly reach every phi."""
    yield [arg for block in func.blocks for arg in block.args]
    yield [v for block in func.blocks for v in block.values if v.op.effect]


def _merge_blocks(func: Function) -> None:
    """Join each plain block with a successor that nothing else leads to."""
    merged: dict[Block, Block] = {}  # into which block
    for block in func.blocks:
        if block in merged:
            continue
        while block.op is BlockPlain and len((succ := block.succs[0]).preds) == 1:
            if succ.index <= block.index:
                break
            for value in succ.values:
                value.block = block
            block.values += succ.values
            block.op, block.args, block.succs = succ.op, succ.args, succ.succs
            block.auxint, block.aux = succ.auxint, succ.aux
            merged[succ] = block
    if merged:
        func.dominators = None
        func.blocks = [block for block in func.blocks if block not in merged]
        for index, block in enumerate(func.blocks):
            block.index = index
            block.preds = [merged.get(pred, pred) for pred in block.preds]
