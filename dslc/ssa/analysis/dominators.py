"""The dominator tree, by Lengauer and Tarjan's algorithm with path compression."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dslc.ssa.ir import Block, Function


class Dominators:
    """The dominator tree of the reachable blocks, given in reverse postorder."""

    def __init__(self, blocks: list[Block]) -> None:
        self.parent = parent = _immediate_dominators(blocks)
        size = dict.fromkeys(blocks, 1)
        for block in blocks[:0:-1]:
            size[parent[block]] += size[block]
        # A block dominates those whose number is in its span.
        self.number = number = {blocks[0]: 0}
        self.end = end = {blocks[0]: 1}
        for block in blocks[1:]:
            number[block] = start = end[parent[block]]
            end[parent[block]] += size[block]
            end[block] = start + 1

    def dominates(self, above: Block, below: Block) -> bool:
        return self.number[above] <= self.number[below] < self.end[above]

    def preorder(self) -> list[Block]:
        """Return the blocks in preorder of the tree, siblings in reverse postorder."""
        return sorted(self.number, key=self.number.__getitem__)


def dominators(func: Function) -> Dominators:
    """Return the tree of a function that is in a pass, computing it at most once."""
    if func.dominators is None:
        func.dominators = Dominators(func.blocks)
    return func.dominators


def _immediate_dominators(blocks: list[Block]) -> dict[Block, Block]:
    if all(len(block.preds) == 1 for block in blocks[1:]):
        return {block: block.preds[0] for block in blocks[1:]}

    number: dict[Block, int] = {}
    parent: list[int] = []
    stack = [(blocks[0], 0)]
    while stack:
        block, above = stack.pop()
        if block not in number:
            number[block] = here = len(parent)
            parent.append(above)
            stack += [(succ, here) for succ in block.succs]

    vertices = list(number)
    semi = list(range(len(vertices)))
    best, ancestor, idom = semi.copy(), parent.copy(), parent.copy()
    buckets: dict[int, list[int]] = {}

    def lowest(v: int, linked: int) -> int:
        """Find the least semidominator's vertex on the path up through those > linked."""
        path = []
        top = v
        while top > linked and ancestor[top] > linked:
            path.append(top)
            top = ancestor[top]
        for below in reversed(path):
            if semi[best[top]] < semi[best[below]]:
                best[below] = best[top]
            ancestor[below] = ancestor[top]
            top = below
        return best[v]

    for w in range(len(vertices) - 1, -1, -1):
        for v in buckets.pop(w, ()):
            u = lowest(v, w)
            idom[v] = u if semi[u] < w else w
        for pred in vertices[w].preds:
            if (v := number.get(pred, w)) > w:
                v = semi[lowest(v, w)]
            semi[w] = min(semi[w], v)
        buckets.setdefault(semi[w], []).append(w)
    for w in range(1, len(vertices)):
        if idom[w] != semi[w]:
            idom[w] = idom[idom[w]]
    return {block: vertices[idom[w]] for w, block in enumerate(vertices) if w}
