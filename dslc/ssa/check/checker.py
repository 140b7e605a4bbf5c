"""Checks that a function is well-formed SSA.

The stages run in order, and each relies on the earlier ones having found nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from dslc.diagnostics import count
from dslc.ssa.analysis.cfg import reverse_postorder
from dslc.ssa.analysis.dominators import Dominators
from dslc.ssa.analysis.memory import States, makes_memory
from dslc.ssa.check.status import check_status
from dslc.ssa.check.typecheck import TypeChecker
from dslc.ssa.errors import Fault, InvalidFunction
from dslc.ssa.ir import Block, Function, Node, Value
from dslc.ssa.ops import InitMem, Phi
from dslc.ssa.types import MEM

MAX_FAULTS = 20


def check_function(func: Function, types: TypeChecker, scheduled: bool) -> None:
    """Raise `InvalidFunction` with the faults of the first stage that finds any."""
    heading = f"{func.name} is not well-formed"
    if not func.blocks:
        raise InvalidFunction(f"{heading}, having no blocks", ())
    reachable = reverse_postorder(func)
    for stage in (
        chain(_check_edges(func), _check_membership(func)),
        chain(types.check(func), _check_dominance(reachable)),
        chain(types.check_flags(func), _check_memory(reachable)),
        check_status(reachable) if scheduled else (),
    ):
        if faults := list(islice(stage, MAX_FAULTS)):
            raise InvalidFunction(heading, faults)


def _check_edges(func: Function) -> Iterator[Fault]:
    sources: dict[Block, list[Block]] = {}
    numbers = set()
    for block in func.blocks:
        if block.id in numbers:
            yield Fault("edges", block, f"two blocks are named {block}")
        numbers.add(block.id)
        sources[block] = []
    for block in func.blocks:
        wanted = block.op.successors
        if wanted is None:
            yield Fault("arity", block, f"{block.op} is no block kind")
        elif len(block.succs) != wanted:
            has = count(wanted, "successor")
            yield Fault("arity", block, f"{block.op} has {has}, not {len(block.succs)}")
        for succ in block.succs:
            if succ in sources:
                sources[succ].append(block)
            else:
                yield Fault("successor", block, f"{succ} is not in the function")
    for block, actual in sources.items():
        if actual != block.preds and Counter(actual) != Counter(block.preds):
            listed, real = _names(block.preds), _names(actual)
            message = (
                f"{block} lists {listed} before it, but its edges come from {real}"
            )
            yield Fault("edges", block, message)
    if sources[entry := func.blocks[0]]:
        yield Fault("edges", entry, "no edge may lead to the entry block")


def _names(blocks: list[Block]) -> str:
    return " ".join(map(str, blocks[:20])) or "no block"


def _check_membership(func: Function) -> Iterator[Fault]:
    """Check that each value is in one block, phis first, and has the right use count."""
    values: list[Value] = []
    operands: list[Value] = []
    for block in func.blocks:
        values += block.values
        operands += block.args
        past_phis = False
        for value in block.values:
            operands += value.args
            if value.block is not block:
                yield Fault(
                    "block", value, f"it is in {block}, but names {value.block}"
                )
            if value.op is not Phi:
                past_phis = True
            elif past_phis:
                yield Fault("phi", value, "phis must come first in their block")
            elif len(value.args) != len(block.preds) or not value.args:
                counts = f"{len(block.preds)}, not {len(value.args)}"
                message = f"a phi has an operand for each predecessor: {counts}"
                yield Fault("phi", value, message)
    if len({value.id for value in values}) != len(values):
        named = Counter(value.id for value in values)
        for value in values:
            if named.pop(value.id, 0) > 1:
                yield Fault("duplicate", value, f"{value} is defined twice")
        return
    uses = Counter(operands)
    for value in values:
        if value.uses != (actual := uses.pop(value, 0)):
            yield Fault("uses", value, f"it counts {value.uses} uses, but has {actual}")
    if uses:
        for node in func.nodes():
            for arg in node.args:
                if arg in uses:
                    yield Fault("undefined", node, f"{arg} is not in the function")


def _check_dominance(blocks: list[Block]) -> Iterator[Fault]:
    dominators = Dominators(blocks)
    number, end = dominators.number, dominators.end

    def unavailable(node: Node, arg: Value, at: Block) -> Fault:
        message = f"{arg} is in {arg.block}, which does not dominate {at}"
        return Fault("dominance", node, message)

    for block in blocks:
        here = number[block]
        defined = set()
        nodes: list[Any] = [*block.values, block]
        for node in nodes:
            if node.op is Phi:
                for arg, pred in zip(node.args, block.preds, strict=True):
                    if pred in number and not (
                        arg.block in number and dominators.dominates(arg.block, pred)
                    ):
                        yield unavailable(node, arg, pred)
            else:
                for arg in node.args:
                    if arg in defined:
                        continue
                    source = arg.block
                    if source is block:
                        message = f"{arg} is used before it is defined"
                        yield Fault("dominance", node, message)
                    elif (
                        source not in number or not number[source] < here < end[source]
                    ):
                        yield unavailable(node, arg, block)
            defined.add(node)


def _check_memory(blocks: list[Block]) -> Iterator[Fault]:
    """Check that each memory operand is the one state that is live at that point."""
    states = States()
    # None is for no memory yet, or for paths that joined with different ones.
    at_start: dict[Block, Value | None] = {}
    at_end: dict[Block, Value | None] = {}
    phis: dict[Block, Value] = {}
    initial = None

    def stale(node: Node, arg: Value, live: Value | None) -> Fault:
        reason = f"{live} has replaced it" if live else "a phi must join the memories"
        return Fault("memory", node, f"memory {arg} is no longer live: {reason}")

    for block in blocks:
        arriving = {at_end[pred] for pred in block.preds if pred in at_end}
        live = at_start[block] = arriving.pop() if len(arriving) == 1 else None
        for value in block.values:
            op = value.op
            if op is Phi:
                if makes_memory(value):
                    if phis.setdefault(block, value) is not value:
                        yield Fault("memory", value, f"{block} has two phis of memory")
                    live = value
            elif op.pinned:
                for arg in value.args:
                    if arg is not live and arg.type is MEM and states[arg] is not live:
                        yield stale(value, arg, live)
                if makes_memory(value):
                    live = value
            elif value.type is MEM and makes_memory(value):
                if op is InitMem and (initial := initial or value) is not value:
                    yield Fault("memory", value, f"{initial} is the initial memory")
                live = value
        for arg in block.args:
            if arg.type is MEM and states[arg] is not live:
                yield stale(block, arg, live)
        at_end[block] = live

    for block in blocks:
        if phi := phis.get(block):
            for arg, pred in zip(phi.args, block.preds, strict=True):
                if pred in at_end and states[arg] is not at_end[pred]:
                    yield stale(phi, arg, at_end[pred])
        elif len(block.preds) > 1 and (live := at_start[block]):
            for pred in block.preds:
                if at_end.get(pred, live) is not live:
                    message = f"{block} needs a phi: the loop replaces memory {live}"
                    yield Fault("memory", pred, message)
