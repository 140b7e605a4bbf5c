"""Checks that scheduled code needs only one flags register and one carry bit."""

from __future__ import annotations

from collections.abc import Iterator

from dslc.ssa.analysis import status
from dslc.ssa.analysis.status import Holders
from dslc.ssa.errors import Fault
from dslc.ssa.ir import Block, Node


def check_status(blocks: list[Block]) -> Iterator[Fault]:
    """Check that nothing writes a status register between a maker and its reader."""
    at_end: dict[Block, Holders] = {}

    def walk(block: Block) -> Iterator[Fault]:
        holders = status.agreed([at_end[p] for p in block.preds if p in at_end])
        nodes: list[Node] = [*block.values, block]
        for node in nodes:
            for read in (reads := status.reads(node)):
                holder = holders.get(read.register)
                if holder is not read.maker and read.can_repeat:
                    culprit = f"{holder} = {holder.op}" if holder else "some path"
                    lost = f"the {read.register} of {read.maker}"
                    yield Fault("overwritten", node, f"{culprit} overwrites {lost}")
            status.step(holders, node, reads)
        at_end[block] = holders

    # A back edge is taken to agree until it has been walked.
    while True:
        before = dict(at_end)
        faults = [fault for block in blocks for fault in walk(block)]
        if faults or at_end == before:
            yield from faults
            return
