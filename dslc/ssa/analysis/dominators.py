"""The dominator tree. Hard cases take Lengauer and Tarjan's algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dslc.ssa.ir import Block, Function

_STEPS_PER_BLOCK = 8


class Dominators:
    """The dominator tree of the reachable blocks, given in reverse postorder."""

    def __init__(self, blocks: list[Block]) -> None:
        self.preorder = blocks.copy()
        self.number, self.end = {blocks[0]: 0}, {blocks[0]: 1}
        self.parent: dict[Block, Block] = {}
        if len(blocks) > 1:
            self._build(blocks)

    def _build(self, blocks: list[Block]) -> None:
        parent = _by_climbing(blocks)
        self.parent = parent = _lengauer_tarjan(blocks) if parent is None else parent
        size = dict.fromkeys(blocks, 1)
        for block in blocks[:0:-1]:
            size[parent[block]] += size[block]
        # A block dominates those whose number is in its span.
        number, end = self.number, self.end
        for block in blocks[1:]:
            number[block] = start = end[parent[block]]
            end[parent[block]] += size[block]
            end[block] = start + 1
        # Siblings are in reverse postorder.
        self.preorder.sort(key=number.__getitem__)

    def dominates(self, above: Block, below: Block) -> bool:
        return self.number[above] <= self.number[below] < self.end[above]


def dominators(func: Function) -> Dominators:
    """Return the tree of a function that is in a pass, computing it at most once."""
    if func.dominators is None:
        func.dominators = Dominators(func.blocks)
    return func.dominators


def _by_climbing(blocks: list[Block]) -> dict[Block, Block] | None:
    """Find where the paths up from a block's predecessors meet, in one pass.

    That is quick for most functions. Give up on a loop with two entries, or a long climb.
    """
    parent: dict[Block, Block] = {}
    depth = {blocks[0]: 0}
    back_edges = []
    steps = _STEPS_PER_BLOCK * len(blocks)
    for block in blocks[1:]:
        above = None
        for pred in block.preds:
            if pred not in depth:
                back_edges.append((pred, block))
            elif above is None:
                above = pred
            else:
                while pred is not above:
                    if depth[pred] < depth[above]:
                        pred, above = above, pred
                    pred = parent[pred]
                    if (steps := steps - 1) < 0:
                        return None
        if above is None:
            return None
        parent[block], depth[block] = above, depth[above] + 1
    for pred, header in back_edges:
        while depth.get(pred, 0) > depth[header] and (steps := steps - 1) >= 0:
            pred = parent[pred]
        if pred is not header:
            return None
    return parent


def _lengauer_tarjan(blocks: list[Block]) -> dict[Block, Block]:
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
